"""Lookahead: judge a node's candidate splits by their greedy completions."""

cimport cython
from libc.stdint cimport uint32_t, uint64_t

from ..base.arena cimport arena_alloc_or_raise, arena_reset
from ..base.platform cimport lowest_bit
from ..data.encoded_table cimport CodeView, EncodedColumn, code_at, codes_for_node
from ..split.best_split cimport SplitPoint
from .coarse_table cimport MAX_BINS
from .greedy cimport is_penalized
from .refine cimport is_same_threshold
from .small_tree cimport copy_subtree, start_from, total_gain

cdef enum:
    MAX_OWN_SPLITS = 6  # of those that the subtree has, from its top


@cython.final
cdef class Lookahead:
    """One thread's lookahead, with at most `max_count` candidates asked for at a node."""

    def __cinit__(self, Refiner refiner not None, Py_ssize_t max_count):
        cdef Py_ssize_t n_columns = refiner.grower.table.n_columns
        self.grower, self.refiner = refiner.grower, refiner
        self.trial, self.capacity = self.grower.allocate_tree(True), max_count + MAX_OWN_SPLITS
        self.candidates = <Candidate*>arena_alloc_or_raise(
            &self.grower.arena, (self.capacity + n_columns) * sizeof(Candidate)
        )
        self.best_by_feature = self.candidates + self.capacity

    cdef void list_candidates(
        self, const SmallTree* tree, Py_ssize_t index, Py_ssize_t count
    ) noexcept nogil:
        cdef Candidate* best = self.best_by_feature
        cdef Py_ssize_t i, n_features = 0
        self.n_candidates = 0
        copy_subtree(&self.trial, tree, index)
        for i in range(self.trial.n_nodes):
            if self.trial.nodes[i].left and self.n_candidates < MAX_OWN_SPLITS:
                # A penalty holds only for the rows that it was computed on.
                if i == 0 or self.trial.nodes[i].gain_factor == 1:
                    self.add_candidate(&self.trial.nodes[i])
        self.grower.compute_stats(&self.grower.inner_targets.data, tree, index, False)
        for i in range(self.grower.table.n_columns):
            self.grower.choose_split(&best[n_features].node, i)
            best[n_features].gain = best[n_features].node.split.score
            n_features += best[n_features].gain >= 0
        n_features = select_best(best, n_features, count // 2)
        for i in range(n_features):
            self.add_candidate(&best[i].node)
            self.add_spaced_candidates(
                tree, index, best[i].node,
                (count + MAX_OWN_SPLITS - self.n_candidates + 1) // (n_features - i) - 1,
            )

    cdef void add_candidate(self, const SearchNode* node) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_candidates):
            if is_same_threshold(&node.split, &self.candidates[i].node.split):
                return
        if self.n_candidates < self.capacity:
            self.candidates[self.n_candidates].node = node[0]
            self.n_candidates += 1

    cdef void add_spaced_candidates(
        self, const SmallTree* tree, Py_ssize_t index, SearchNode node, Py_ssize_t count
    ) noexcept nogil:
        """`node` has the feature's best split, whose side for missing values the others share."""
        cdef const EncodedColumn* column = &self.grower.table.columns[node.split.feature]
        cdef uint32_t[MAX_BINS + 1] codes
        cdef Py_ssize_t i, n_codes, n_splits
        cdef uint32_t code
        if is_penalized(column):
            return
        n_codes = list_known_codes(column, tree, index, codes)
        n_splits = n_codes if column.view.categorical and n_codes > 2 else n_codes - 1
        count = min(count, n_splits)
        for i in range(count):
            code = codes[(i + 1) * (n_splits + 1) // (count + 1) - 1]
            node.split.point = SplitPoint(code, code + 1, node.split.point.missing)
            if column.view.categorical:
                node.split.categories = self.grower.allocate_categories(1)
                if node.split.categories == NULL:
                    return
                node.split.categories[0], node.split.n_categories = code, 1
            self.add_candidate(&node)

    cdef void complete(
        self, SmallTree* subtree, const SmallTree* tree, Py_ssize_t index,
        const Candidate* candidate, Py_ssize_t max_leaves,
    ) noexcept nogil:
        start_from(subtree, tree, index)
        subtree.nodes[0].split = candidate.node.split
        subtree.nodes[0].gain_factor = candidate.node.gain_factor
        if self.grower.split_leaf(subtree, 0, max_leaves - 2):
            self.grower.grow(subtree, max_leaves)

    cdef void score(
        self, const SmallTree* tree, Py_ssize_t index, Candidate* candidate, Py_ssize_t max_leaves
    ) noexcept nogil:
        self.grower.category_arena = &self.grower.trial_arena
        self.complete(&self.trial, tree, index, candidate, max_leaves)
        candidate.gain = total_gain(&self.trial)
        arena_reset(&self.grower.trial_arena)
        self.grower.category_arena = &self.grower.arena

    cdef void improve_below_root(self, SmallTree* tree, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i, max_leaves, index = 0
        while index + 1 < tree.n_nodes and not self.grower.pool.is_stopped():
            index += 1
            max_leaves = self.refiner.leaves_allowed(tree, index, self.grower.limits.max_leaves)
            if max_leaves < 3 or tree.nodes[index].depth + 2 > self.grower.limits.max_depth:
                continue
            self.list_candidates(tree, index, count)
            for i in range(self.n_candidates):
                self.score(tree, index, &self.candidates[i], max_leaves)
            if select_best(self.candidates, self.n_candidates, 1):
                self.complete(&self.trial, tree, index, &self.candidates[0], max_leaves)
                self.refiner.refine(&self.trial, max_leaves)
                self.refiner.keep_if_better(tree, index, &self.trial)


cdef Py_ssize_t select_best(Candidate* candidates, Py_ssize_t n, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t first, i, j, best, n_same, min_same
    count = min(count, n)
    for first in range(count):
        best, min_same = first, n
        for i in range(first, n):
            n_same = 0
            for j in range(first):
                n_same += candidates[j].node.split.feature == candidates[i].node.split.feature
            if n_same < min_same or (
                n_same == min_same and candidates[i].gain > candidates[best].gain
            ):
                best, min_same = i, n_same
        for i in range(best, first, -1):  # the others keep their order, which breaks ties
            candidates[i], candidates[i - 1] = candidates[i - 1], candidates[i]
    return count


cdef Py_ssize_t list_known_codes(
    const EncodedColumn* column, const SmallTree* tree, Py_ssize_t index, uint32_t* codes
) noexcept nogil:
    """Those that a node's rows have, in ascending order."""
    cdef const SearchNode* node = &tree.nodes[index]
    cdef CodeView view = codes_for_node(column, node.n_rows)
    cdef uint64_t present = 0
    cdef Py_ssize_t i, n = 0
    for i in range(node.start, node.start + node.n_rows):
        present |= 1ULL << code_at(view, tree.rows[i])
    while present:
        codes[n], present = lowest_bit(present), present & (present - 1)
        n += codes[n] != column.missing_code
    return n
