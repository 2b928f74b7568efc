"""Local search: refit each split of a small tree with the rest of it fixed."""

cimport cython
from libc.math cimport fabs, log

from ..base.arena cimport Arena, arena_alloc
from ..split.criteria cimport ENTROPY, GINI, MISCLASSIFICATION
from ..split.node_stats cimport NodeSummary, node_stats_allocate, node_stats_compute
from ..split.targets cimport row_weight
from .greedy cimport ANY_UNPENALIZED_FEATURE, MIN_GAIN, is_penalized
from .small_tree cimport (
    SearchNode, copy_rows, copy_subtree, count_leaves, has_two_leaves, prune, renumber,
    replace_subtree, start_from, swap_children, total_gain,
)

cdef enum:
    MAX_SWEEPS = 4
    EXTRA_LEAVES = 2  # a weak split may have a strong one below it
    ABSENT_CLASS_LOSS = 7  # in nats: what a first row of another class adds to a pure leaf of 400


@cython.final
cdef class Refiner:
    """One thread's local search."""

    def __cinit__(self, GreedyGrower grower not None, bint changes_features):
        cdef Py_ssize_t n = grower.table.n_rows + 1
        cdef Arena* arena = &grower.arena
        self.grower, self.changes_features = grower, changes_features
        self.preferences = <double*>arena_alloc(arena, n * sizeof(double))
        self.sides = <int32_t*>arena_alloc(arena, n * sizeof(int32_t))
        self.rows_with_preference = <uint32_t*>arena_alloc(arena, n * sizeof(uint32_t))
        self.weights = <double*>arena_alloc(arena, n * sizeof(double))
        self.class_losses = <double*>arena_alloc(
            arena, grower.final_targets.data.width * sizeof(double)
        )
        self.side_targets = TargetData(
            MISCLASSIFICATION, 2, self.sides, NULL, NULL, 1, True, NULL, NULL, NULL
        )
        node_stats_allocate(&self.side_stats, &self.side_targets, n, arena)
        if arena.exhausted:
            raise MemoryError
        self.trial = grower.allocate_tree(True)
        self.model, self.scratch = grower.allocate_tree(False), grower.allocate_tree(False)

    cdef void refine(self, SmallTree* tree, Py_ssize_t max_leaves) noexcept nogil:
        cdef Py_ssize_t i
        cdef bint has_changed
        renumber(tree, &self.scratch)
        for _ in range(MAX_SWEEPS):
            has_changed = False
            for i in range(tree.n_nodes - 1, -1, -1):
                if tree.nodes[i].left and not self.grower.pool.is_stopped():
                    has_changed |= self.refit_split(
                        tree, i, self.leaves_allowed(tree, i, max_leaves)
                    ) and not has_two_leaves(tree, i)  # that change is seen later in this sweep
            if not (self.move_leaves(tree, max_leaves) or has_changed):
                return

    cdef Py_ssize_t leaves_allowed(
        self, const SmallTree* tree, Py_ssize_t index, Py_ssize_t max_leaves
    ) noexcept nogil:
        copy_subtree(&self.scratch, tree, index)
        return max_leaves - count_leaves(tree) + count_leaves(&self.scratch)

    cdef bint keep_if_better(
        self, SmallTree* tree, Py_ssize_t index, const SmallTree* subtree
    ) noexcept nogil:
        copy_subtree(&self.scratch, tree, index)
        if total_gain(subtree) < total_gain(&self.scratch) + MIN_GAIN:
            return False
        replace_subtree(tree, index, subtree, &self.scratch)
        return True

    cdef bint refit_split(
        self, SmallTree* tree, Py_ssize_t index, Py_ssize_t max_leaves
    ) noexcept nogil:
        cdef SearchNode* node = &tree.nodes[index]
        cdef SmallTree* trial = &self.trial
        cdef const uint32_t* rows = trial.rows + node.start
        cdef Py_ssize_t i, n_left
        cdef Split split
        if has_two_leaves(tree, index):  # the splitter can then choose the predictions too
            if node.is_final:
                return False
            node.is_final = True
            start_from(trial, tree, index)
            self.grower.grow(trial, 2)
            return self.keep_if_better(tree, index, trial)
        if is_penalized(&self.grower.table.columns[node.split.feature]):
            return False  # it would memorise the preferences

        for i in range(node.start, node.start + node.n_rows):
            self.preferences[tree.rows[i]] = 0
        self.add_losses(tree, index, 0)
        self.add_losses(tree, index, 1)
        start_from(trial, tree, index)
        split = self.split_by_preference(
            rows, node.n_rows,
            ANY_UNPENALIZED_FEATURE if self.changes_features else node.split.feature,
        )
        if split.score < 0 or is_same_threshold(&split, &node.split):
            return False
        copy_subtree(&self.model, tree, index)
        self.model.nodes[0].split = trial.nodes[0].split = split
        n_left = self.grower.partition(trial, 0, &self.grower.unused_record)
        if self.is_reversed(rows, node.n_rows, n_left):
            swap_children(&self.model, 0)
        self.grower.apply_splits(trial, &self.model)
        self.grower.grow(trial, min(max_leaves, count_leaves(&self.model)))
        return self.keep_if_better(tree, index, trial)

    cdef bint move_leaves(self, SmallTree* tree, Py_ssize_t max_leaves) noexcept nogil:
        """Grow a little too much, and prune, which may take the leaves from another place."""
        copy_subtree(&self.trial, tree, 0)
        copy_rows(&self.trial, tree, 0)
        self.grower.grow(&self.trial, max_leaves + EXTRA_LEAVES)
        prune(&self.trial, max_leaves, 0, &self.scratch)
        return self.keep_if_better(tree, 0, &self.trial)

    cdef void add_losses(self, const SmallTree* tree, Py_ssize_t index, int side) noexcept nogil:
        """Send all the node's rows down one side, and add their losses to their preferences."""
        cdef SmallTree* routed = &self.trial
        cdef SmallTree* subtree = &self.model
        cdef SearchNode* node
        cdef SearchNode* children
        cdef Py_ssize_t i
        copy_subtree(subtree, tree, tree.nodes[index].left + side)
        copy_subtree(routed, subtree, 0)
        copy_rows(routed, tree, index)
        subtree.rows = tree.rows
        routed.nodes[0].start = tree.nodes[index].start
        routed.nodes[0].n_rows = tree.nodes[index].n_rows
        for i in range(routed.n_nodes):
            node = &routed.nodes[i]
            if node.left:
                children = routed.nodes + node.left
                children[0].start = node.start
                children[0].n_rows = self.grower.partition(routed, i, &self.grower.unused_record)
                children[1].start = node.start + children[0].n_rows
                children[1].n_rows = node.n_rows - children[0].n_rows
            else:
                self.grower.compute_stats(&self.grower.final_targets.data, subtree, i, True)
                add_leaf_losses(self, routed.rows + node.start, node.n_rows, 1 - 2 * side)

    cdef Split split_by_preference(
        self, const uint32_t* rows, Py_ssize_t n_rows, int32_t feature
    ) noexcept nogil:
        cdef Py_ssize_t i, n = 0
        cdef double preference
        for i in range(n_rows):
            preference = self.preferences[rows[i]]
            self.sides[rows[i]] = preference > 0
            self.rows_with_preference[n], self.weights[n] = rows[i], fabs(preference)
            n += preference != 0
        self.side_stats.summary.pure = True
        if n:
            node_stats_compute(&self.side_stats, self.rows_with_preference, self.weights, n)
        return self.grower.find_split(&self.side_stats, 1, feature)

    cdef bint is_reversed(
        self, const uint32_t* rows, Py_ssize_t n_rows, Py_ssize_t n_left
    ) noexcept nogil:
        cdef double excess = 0
        cdef Py_ssize_t i
        for i in range(n_rows):
            excess += self.preferences[rows[i]] if i < n_left else -self.preferences[rows[i]]
        return excess > 0


cdef void add_leaf_losses(
    Refiner refiner, const uint32_t* rows, Py_ssize_t n_rows, double sign
) noexcept nogil:
    """The leaf's predictions are those of the grower's last statistics."""
    cdef const TargetData* targets = &refiner.grower.final_targets.data
    cdef const NodeSummary* leaf = &refiner.grower.stats.summary
    cdef double loss, root_weight = refiner.grower.root_weight
    cdef Py_ssize_t i, k, row
    if targets.labels != NULL:
        compute_class_losses(targets, leaf, refiner.grower.gini_weight, refiner.class_losses)
    for i in range(n_rows):
        row, loss = rows[i], 0
        if targets.labels != NULL:
            loss = refiner.class_losses[targets.labels[row]]
        else:
            for k in range(targets.width):
                loss += (targets.values[row * targets.width + k] - leaf.values[k]) ** 2
        refiner.preferences[row] += sign * loss * (row_weight(targets, row) / root_weight)


cdef void compute_class_losses(
    const TargetData* targets, const NodeSummary* leaf, double gini_weight, double* losses
) noexcept nogil:
    """What a row of each class loses in a leaf. The mean over its own rows is its impurity."""
    cdef double squares = 0, brier_weight = 1 if targets.criterion == GINI else gini_weight
    cdef Py_ssize_t k, majority = 0
    if targets.criterion == ENTROPY:
        for k in range(targets.width):
            losses[k] = ABSENT_CLASS_LOSS
        for k in range(leaf.n_values):
            losses[leaf.classes[k]] = -log(max(leaf.values[k], 1e-300))
        return
    for k in range(leaf.n_values):
        squares += leaf.values[k] ** 2
        majority = k if leaf.values[k] > leaf.values[majority] else majority
    for k in range(targets.width):
        losses[k] = brier_weight * (1 + squares) + (targets.criterion == MISCLASSIFICATION)
    for k in range(leaf.n_values):
        losses[leaf.classes[k]] -= 2 * brier_weight * leaf.values[k]
    losses[leaf.classes[majority]] -= targets.criterion == MISCLASSIFICATION
