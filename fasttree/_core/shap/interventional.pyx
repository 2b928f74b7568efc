"""Interventional SHAP values: chooses a method for each tree, and runs its kernel on the blocks."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from ..base.fast_math cimport ceil_div
from ..data.matrix cimport Matrix
from .compile cimport CONSTANT, ShapMerge, ShapProgram, ShapPrograms, ShapSplit
from .interventional_kernel cimport (
    COMPARE_PAIRS,
    COUNT_PATTERNS,
    LOOK_UP_PATTERNS,
    MAX_TABLE_SLOTS,
    NO_LEAF,
    PATTERN_BITS,
    SPLITS_PER_STEP,
    TABLE_POINTS,
    Descent,
    EdgeRows,
    InterventionalWorkspace,
    LeafTask,
    SlotFractions,
    SplitPlan,
    TreePlan,
    WeightedPattern,
    shapley_weight,
)
from .kernels cimport kernels
from .path_kernel cimport LARGE_BLOCK, LargeBlock, ShapWorkspace, fill
from .path_slots cimport PathSlots, allocate_slots, push_split
from .quadrature cimport find_points
from .tree_shap cimport ShapCall, Sources

cdef enum:  # a pattern takes 16 bytes
    MAX_TREE_PATTERNS = 1 << 22
    BATCH_PATTERNS = 1 << 19  # a batch of trees ends once it has this many, to stay in the cache


def add_interventional_values(
    ShapPrograms programs not None, Matrix matrix not None, Matrix background not None,
    sources not None, double divisor, double[:, :, ::1] out not None, int n_threads,
    str method="auto",
):
    """As `add_shap_values`, against every row of the background.

    Features with the same sources are one player, so a target encoding is known along with its
    column. Tests set `method` to "pairs", or to "tables" for every tree that is small enough.
    """
    cdef InterventionalCall call = InterventionalCall(
        programs, matrix, sources, divisor * background.n_rows, out, out.shape[1], n_threads
    )
    call.background = background
    call.plan_trees({"auto": 1, "tables": INFINITY, "pairs": 0}[method])
    call.allocate_threads()
    with call.pool, nogil:
        call.explain_batches()


@cython.final
@cython.internal
cdef class InterventionalCall(ShapCall):
    cdef Matrix background
    cdef TreePlan* trees
    cdef InterventionalWorkspace* threads
    cdef Py_ssize_t max_table_slots
    cdef double* tables  # of the batch
    cdef Py_ssize_t first_tree, stop_tree  # the batch
    cdef double[TABLE_POINTS] points, weights

    cdef int plan_trees(self, double pair_cost_factor) except -1:
        cdef ShapPrograms programs = self.programs
        cdef Py_ssize_t i, n_levels = programs.n_levels + 1
        cdef const int32_t* players = self.find_players()
        cdef SplitPlan** by_level = <SplitPlan**>self.allocate(n_levels * sizeof(SplitPlan*))
        cdef double* covers = <double*>self.allocate(2 * n_levels * sizeof(double))
        cdef PathSlots path
        cdef TreePlan* tree
        allocate_slots(&path, programs.features.n_inner, n_levels, &self.arena)
        self.trees = <TreePlan*>self.allocate(programs.n_trees * sizeof(TreePlan))
        for i in range(programs.n_trees):
            tree = &self.trees[i]
            tree.program = &programs.programs[i]
            tree.splits = <SplitPlan*>self.allocate(tree.program.n_splits * sizeof(SplitPlan))
            with nogil:
                plan_splits(tree, players, &path, by_level)
                if self.should_tabulate(tree, covers, pair_cost_factor):
                    self.place_tables(tree)
            PyErr_CheckSignals()
        return 0

    cdef int32_t* find_players(self) except? NULL:
        """For each inner feature, the first that has the same sources."""
        cdef Py_ssize_t i, inner, n_inner = self.programs.features.n_inner
        cdef int32_t* players = <int32_t*>self.allocate(n_inner * sizeof(int32_t))
        cdef Sources sources
        cdef dict first_with = {}
        for inner in range(n_inner):
            sources = self.find_sources(inner)
            key = sorted([(sources.columns[i], sources.shares[i]) for i in range(sources.size)])
            players[inner] = first_with.setdefault(tuple(key), inner)
        return players

    cdef bint should_tabulate(
        self, const TreePlan* tree, double* covers, double pair_cost_factor
    ) noexcept nogil:
        """Compare rough times in nanoseconds. They must not depend on the threads or the CPU."""
        cdef double n_blocks = ceil_div(self.matrix.n_rows, LARGE_BLOCK)
        cdef double n_other_blocks = ceil_div(self.background.n_rows, LARGE_BLOCK)
        cdef double n_pairs = <double>self.matrix.n_rows * self.background.n_rows
        cdef double size, reach, n_patterns = 0, by_tables = 0, by_pairs = 0
        cdef const ShapSplit* split
        cdef Py_ssize_t i, side, edge, n_slots
        covers[0] = 1  # by edge: the fraction of the training weight
        for i in range(tree.program.n_splits):
            split, n_slots = &tree.program.splits[i], tree.splits[i].n_slots
            if n_slots > MAX_TABLE_SLOTS:
                return False
            size = 1 << n_slots
            for side in range(2):
                edge = (split.edge_in | 1) + 1 + side
                covers[edge] = covers[split.edge_in] * (
                    1 - split.fraction if side else split.fraction
                )
                if tree.splits[i].leaves[side] == NO_LEAF:
                    continue
                # Two rows agree on about half of the splits, and reach both sides of the rest.
                reach = min(covers[edge] * (1 + size / (1 + n_slots)), 1.0)
                n_patterns += size
                by_tables += size * (n_slots + 8) + n_blocks * 20 * (n_slots + 2)
                by_tables += n_other_blocks * 60
                by_pairs += n_pairs * reach * 6
                by_pairs += min(n_blocks * n_other_blocks, n_pairs * reach) * 120
        return n_patterns <= MAX_TREE_PATTERNS and by_tables < by_pairs * pair_cost_factor

    cdef void place_tables(self, TreePlan* tree) noexcept nogil:
        cdef Py_ssize_t i, side
        cdef SplitPlan* split
        for i in range(tree.program.n_splits):
            split = &tree.splits[i]
            for side in range(2):
                if split.leaves[side] != NO_LEAF:
                    split.leaves[side] = tree.n_patterns
                    tree.n_patterns += 1 << split.n_slots
                    self.max_table_slots = max(self.max_table_slots, split.n_slots)

    cdef int allocate_threads(self) except -1:
        cdef ShapPrograms programs = self.programs
        cdef Py_ssize_t i, n_inner = programs.features.n_inner, n_patterns = 0, largest = 0
        cdef Py_ssize_t n_slots = min(n_inner, programs.n_levels), size = 1 << self.max_table_slots
        cdef double* weights = <double*>self.allocate((PATTERN_BITS + 1) ** 2 * sizeof(double))
        cdef Py_ssize_t n, m, n_bits = min(n_slots, <Py_ssize_t>PATTERN_BITS)
        cdef InterventionalWorkspace* own
        for n in range(n_bits + 1):
            for m in range(n_bits + 1 - n):
                weights[n * (PATTERN_BITS + 1) + m] = shapley_weight(n, m)
        find_points(TABLE_POINTS, self.points, self.weights)
        for i in range(programs.n_trees):
            n_patterns += self.trees[i].n_patterns
            largest = max(largest, self.trees[i].n_patterns)
        n_patterns = min(n_patterns, BATCH_PATTERNS + largest)
        self.tables = <double*>self.allocate(2 * n_patterns * sizeof(double))
        self.block_rows = LARGE_BLOCK
        self.threads = <InterventionalWorkspace*>self.allocate(
            self.n_threads * sizeof(InterventionalWorkspace)
        )
        for i in range(self.n_threads):
            own = &self.threads[i]
            own.rows.block = &self.workspaces[i]
            own.background.block = <ShapWorkspace*>self.allocate(sizeof(ShapWorkspace))
            self.allocate_descent(&own.rows, n_inner * programs.n_outputs)
            self.allocate_descent(&own.background, 0)
            own.shapley_weights = weights
            own.players = <int32_t*>self.allocate(n_slots * sizeof(int32_t))
            own.last_levels = <int32_t*>self.allocate(n_slots * sizeof(int32_t))
            own.credits = <LargeBlock*>self.allocate(n_slots * sizeof(LargeBlock))
            own.fractions = <SlotFractions*>self.allocate(n_slots * sizeof(SlotFractions))
            own.mixture = <WeightedPattern*>self.allocate(size * sizeof(WeightedPattern))
            own.by_point = <double*>self.allocate(size * TABLE_POINTS * sizeof(double))
        return 0

    cdef int allocate_descent(self, Descent* descent, Py_ssize_t n_sums) except -1:
        self.allocate_block(descent.block, LARGE_BLOCK, n_sums)
        descent.levels = <EdgeRows*>self.allocate((self.programs.n_levels + 1) * sizeof(EdgeRows))
        fill(&descent.levels[0].followed, 1)
        return 0

    cdef void explain_batches(self) noexcept nogil:
        cdef Py_ssize_t n_patterns
        while self.stop_tree < self.programs.n_trees and not self.pool.is_stopped():
            self.first_tree, n_patterns = self.stop_tree, 0
            while self.stop_tree < self.programs.n_trees and n_patterns < BATCH_PATTERNS:
                self.trees[self.stop_tree].tables = self.tables + 2 * n_patterns
                n_patterns += self.trees[self.stop_tree].n_patterns
                self.stop_tree += 1
            if n_patterns:
                memset(self.tables, 0, 2 * n_patterns * sizeof(double))
                self.pool.run(tabulate_job, <void*>self, self.n_threads)
            self.explain_rows()

    cdef void tabulate_trees(self, Py_ssize_t part, int thread_id) noexcept nogil:
        """Make the tables of every `n_threads`-th tree. Each counts the background in order."""
        cdef InterventionalWorkspace* own = &self.threads[thread_id]
        cdef Py_ssize_t i, side, first = self.first_tree + part, tree = first
        cdef const SplitPlan* split
        if first >= self.stop_tree:
            return
        if not self.run_background(&own.rows, COUNT_PATTERNS, first, self.n_threads, thread_id):
            return
        while tree < self.stop_tree and not self.pool.should_stop(thread_id):
            for i in range(self.trees[tree].program.n_splits if self.trees[tree].n_patterns else 0):
                split = &self.trees[tree].splits[i]
                for side in range(2):
                    if split.leaves[side] != NO_LEAF:
                        kernels.tabulate(
                            self.trees[tree].tables + 2 * split.leaves[side], split.n_slots,
                            self.points, self.weights, own.by_point,
                        )
            tree += self.n_threads

    cdef bint run_trees(self, Py_ssize_t n_rows, int thread_id) noexcept nogil:
        cdef InterventionalWorkspace* own = &self.threads[thread_id]
        cdef Py_ssize_t tree
        own.rows.n_rows = n_rows
        if not self.run_task(LOOK_UP_PATTERNS, self.first_tree, 1, thread_id):
            return False
        for tree in range(self.first_tree, self.stop_tree):
            if self.trees[tree].program.n_merges and not self.trees[tree].n_patterns:
                return self.run_background(&own.background, COMPARE_PAIRS, tree, 1, thread_id)
        return True

    cdef bint run_background(
        self, Descent* descent, LeafTask task, Py_ssize_t first, Py_ssize_t step, int thread_id
    ) noexcept nogil:
        """Load each block of the background into `descent`, and run the task on it."""
        cdef const Descent* rows = &self.threads[thread_id].rows
        cdef Py_ssize_t row, block, start, n_rows
        for block in range(ceil_div(self.background.n_rows, LARGE_BLOCK)):
            start = block * LARGE_BLOCK
            descent.n_rows = n_rows = min(<Py_ssize_t>LARGE_BLOCK, self.background.n_rows - start)
            self.load_block(descent.block, self.background, start, n_rows)
            for row in range(LARGE_BLOCK):
                rows.levels[0].partners[row] = (
                    <uint32_t>((<uint64_t>1 << n_rows) - 1) if row < rows.n_rows else 0
                )
            if not self.run_task(task, first, step, thread_id):
                return False
            self.mark_categories(descent.block, n_rows, False)
        return True

    cdef bint run_task(
        self, LeafTask task, Py_ssize_t first, Py_ssize_t step, int thread_id
    ) noexcept nogil:
        """Run it on the trees of the batch that need it. Return False if the call was stopped."""
        cdef const TreePlan* tree
        cdef Py_ssize_t i, split, unchecked = 0
        for i in range(ceil_div(self.stop_tree - first, step)):
            tree, split = &self.trees[first + i * step], 0
            if (tree.n_patterns == 0) != (task == COMPARE_PAIRS):
                continue
            while split < tree.program.n_splits:
                unchecked -= split
                split = kernels.descend(&self.threads[thread_id], tree, task, split)
                unchecked += split
                if unchecked >= SPLITS_PER_STEP:
                    unchecked = 0
                    if self.pool.should_stop(thread_id):
                        return False
        return not self.pool.should_stop(thread_id)


cdef void tabulate_job(void* call, Py_ssize_t part, int thread_id) noexcept nogil:
    (<InterventionalCall>call).tabulate_trees(part, thread_id)


cdef void plan_splits(
    TreePlan* tree, const int32_t* players, PathSlots* path, SplitPlan** by_level
) noexcept nogil:
    cdef const ShapProgram* program = tree.program
    cdef const ShapMerge* merge = program.merges
    cdef const ShapSplit* split
    cdef SplitPlan* plan
    cdef Py_ssize_t i, level, depth = 0
    for i in range(program.n_splits):
        split, plan = &program.splits[i], &tree.splits[i]
        for level in range((split.edge_in >> 1) + 1, depth + 1):
            by_level[level].end = i
        push_split(path, split.edge_in, players[split.inner])
        depth = path.depth
        by_level[depth] = plan
        plan.player, plan.slot, plan.n_slots = players[split.inner], path.slots[depth], path.n_slots
        plan.previous, plan.end = path.previous[depth], program.n_splits
        plan.leaves[0] = plan.leaves[1] = NO_LEAF
        tree.divides_rows |= 0 < split.missing < 1
        for _ in range(split.n_merges):
            plan = by_level[merge.level]
            plan.merges, plan.n_merges = merge - plan.n_merges, plan.n_merges + 1
            if merge.left.buffer == CONSTANT and merge.left.mean != 0:
                plan.leaves[0] = 0
            if merge.right.buffer == CONSTANT and merge.right.mean != 0:
                plan.leaves[1] = 0
            merge += 1
