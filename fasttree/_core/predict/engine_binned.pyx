"""The binned prediction engine: compiles small boosted trees, and bins blocks of rows for them."""

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memset

import numpy as np

from ..base.arena cimport Arena, arena_alloc, arena_alloc_zeroed, arena_free
from ..base.fast_math cimport ceil_div
from ..base.thread_pool cimport ThreadPool
from ..data.bin_mapper cimport BinMapper
from ..data.matrix cimport ColumnView, ExactValue, Matrix, column_at, exact_at
from ..tree.feature_map cimport FeatureMap, add_split_feature, allocate_feature_map
from ..tree.tree_view cimport CATEGORY_SET, LEAF, TreeNodes, TreeView
from .input cimport input_column, matrix_input
from .kernels cimport kernels


cdef struct StoredValue:  # of a sparse matrix
    Py_ssize_t index  # in the matrix's `stored`
    int32_t feature, row  # inner; within the block


cdef struct BinnedWorkspace:
    uint8_t* bins  # for sparse rows, these hold the bin of zero between blocks
    double* sums
    StoredValue* stored


cdef struct BinnedCall:
    void* forest
    InputRows rows
    double* values
    BinnedWorkspace* workspaces  # by thread
    uint8_t* zero_bins  # by inner feature, for sparse rows
    Arena arena


@cython.final
cdef class BinnedForest:
    """Binary trees of at most 256 nodes, each with one child for missing values.

    Each tree has one output, or else all the trees have vector leaves.
    The first child of a categorical split lists its categories, and the second lists none.
    `bin_mapper` has every threshold and every listed category, and no others.
    `sources` ascends, and gives the input column of each feature. Every column has a feature, and
    if it has several, the trees split on them all.
    """

    cdef list views
    cdef BinMapper bin_mapper
    cdef Arena arena
    cdef BinnedTree* trees
    cdef FeatureMap features
    cdef const int32_t[::1] sources
    cdef int32_t* first_inner  # by input column; -1 if it is unused
    cdef readonly Py_ssize_t n_trees
    cdef Py_ssize_t n_outputs, max_features_per_column
    cdef bint has_vector_leaves

    def __cinit__(self, list trees not None, BinMapper bin_mapper not None, sources):
        cdef const TreeNodes* first = &(<TreeView?>trees[0]).nodes
        cdef Py_ssize_t i, run = 0, previous = -1
        self.views, self.bin_mapper, self.sources = list(trees), bin_mapper, sources
        self.n_trees, self.n_outputs = len(trees), first.n_values
        self.has_vector_leaves = first.value_start[first.size] > first.size
        self.trees = <BinnedTree*>arena_alloc(&self.arena, self.n_trees * sizeof(BinnedTree))
        allocate_feature_map(&self.features, first.n_features, &self.arena)
        for i in range(self.n_trees):
            self.compile_tree(self.trees + i, &(<TreeView?>trees[i]).nodes)
        self.first_inner = <int32_t*>arena_alloc(&self.arena, first.n_features * sizeof(int32_t))
        if self.arena.exhausted:
            raise MemoryError
        for i in reversed(range(first.n_features)):
            self.first_inner[self.sources[i]] = self.features.to_inner[i]
            run = run + 1 if self.sources[i] == previous else 1
            previous = self.sources[i]
            self.max_features_per_column = max(self.max_features_per_column, run)

    def __dealloc__(self):
        arena_free(&self.arena)

    def predict_values(self, Matrix matrix not None, int n_threads):
        """The sum of the trees' leaf values, by row and output."""
        cdef double[:, ::1] values = np.empty((matrix.n_rows, self.n_outputs))
        cdef ThreadPool pool = ThreadPool(n_threads)
        cdef BinnedCall call
        try:
            if not self.start_call(&call, matrix_input(matrix), &values[0, 0], n_threads):
                raise MemoryError
            with pool, nogil:
                pool.run(block_job, &call, ceil_div(matrix.n_rows, BINNED_BATCH))
        finally:
            arena_free(&call.arena)
        return values.base

    cdef int compile_tree(self, BinnedTree* tree, const TreeNodes* nodes) except -1:
        cdef Py_ssize_t node, feature, inner, first, i, missing_bin, n_splits = nodes.size // 2
        cdef BinnedSplit* split = <BinnedSplit*>arena_alloc(
            &self.arena, n_splits * sizeof(BinnedSplit)
        )
        cdef uint8_t* left_bins = <uint8_t*>arena_alloc(
            &self.arena, nodes.category_start[nodes.size] + n_splits
        )
        if self.arena.exhausted:
            raise MemoryError
        tree[0] = BinnedTree(split, left_bins, nodes.value_data, n_splits, nodes.value_index[0])
        for node in range(nodes.size):
            if nodes.kind[node] == LEAF:
                continue
            feature, first = nodes.feature[node], nodes.first_child[node]
            inner = add_split_feature(&self.features, nodes, node)
            missing_bin = self.bin_mapper.count_edges(feature) + 1
            split[0] = BinnedSplit(inner, node, first, 0, 0, -1)
            if nodes.kind[node] == CATEGORY_SET:
                split.n_left_bins = 0
                for i in range(nodes.category_start[first], nodes.category_start[first + 1]):
                    left_bins[split.n_left_bins] = self.bin_mapper.value_to_bin(
                        feature, ExactValue(nodes.categories[i], 0)
                    )
                    split.n_left_bins += 1
                if nodes.missing_child[node] == 0:
                    left_bins[split.n_left_bins] = missing_bin
                    split.n_left_bins += 1
                left_bins += split.n_left_bins
            else:
                split.bias = 256 - missing_bin if nodes.missing_child[node] == 0 else 0
                split.threshold = split.bias + self.bin_mapper.value_to_bin(
                    feature, ExactValue(nodes.upper[first], nodes.upper_remainder[first])
                )
            split += 1
        return 0

    cdef bint start_call(
        self, BinnedCall* call, InputRows rows, double* values, int n_threads
    ) noexcept nogil:
        """Allocate the workspaces. False if memory ran out. Either way the arena must be freed."""
        cdef Py_ssize_t thread_id, inner, n_inner = self.features.n_inner
        cdef Py_ssize_t n_stored = max_stored(<Matrix>rows.matrix) if rows.sparse else 0
        n_stored *= self.max_features_per_column
        cdef Py_ssize_t n_sums = 0 if self.has_vector_leaves else BINNED_BATCH * self.n_outputs
        cdef Arena* arena = &call.arena
        memset(arena, 0, sizeof(Arena))
        call.forest, call.rows, call.values = <void*>self, rows, values
        call.zero_bins = <uint8_t*>arena_alloc(arena, n_inner)
        call.workspaces = <BinnedWorkspace*>arena_alloc(arena, n_threads * sizeof(BinnedWorkspace))
        if arena.exhausted:
            return False
        for thread_id in range(n_threads):
            call.workspaces[thread_id] = BinnedWorkspace(
                <uint8_t*>arena_alloc_zeroed(arena, BINNED_BATCH * n_inner),
                <double*>arena_alloc_zeroed(arena, n_sums * sizeof(double)),
                <StoredValue*>arena_alloc(arena, n_stored * sizeof(StoredValue)),
            )
        if rows.sparse and not arena.exhausted:
            for inner in range(n_inner):
                call.zero_bins[inner] = self.bin_mapper.value_to_bin(
                    self.features.to_real[inner], ExactValue(0, 0)
                )
                for thread_id in range(n_threads):
                    memset(
                        call.workspaces[thread_id].bins + inner * BINNED_BATCH,
                        call.zero_bins[inner], BINNED_BATCH,
                    )
        return not arena.exhausted

    cdef void predict_block(
        self, const BinnedCall* call, Py_ssize_t start, int thread_id
    ) noexcept nogil:
        cdef BinnedWorkspace workspace = call.workspaces[thread_id]
        cdef Py_ssize_t n = min(call.rows.n_rows - start, <Py_ssize_t>BINNED_BATCH)
        cdef Py_ssize_t i, feature, n_stored = 0
        cdef ColumnView column
        cdef uint8_t* bins = workspace.bins
        cdef const StoredValue* stored = workspace.stored
        if call.rows.sparse:
            n_stored = self.bin_stored_values(<Matrix>call.rows.matrix, start, n, workspace)
        else:
            for i in range(self.features.n_inner):
                feature = self.features.to_real[i]
                column = input_column(&call.rows, self.sources[feature])
                self.bin_mapper.values_to_bins(feature, &column, start, n, bins + i * BINNED_BATCH)
        self.sum_trees(bins, n, workspace.sums, call.values + start * self.n_outputs)
        for i in range(n_stored):
            feature = stored[i].feature
            bins[feature * BINNED_BATCH + stored[i].row] = call.zero_bins[feature]

    cdef void sum_trees(
        self, const uint8_t* bins, Py_ssize_t n_rows, double* sums, double* values
    ) noexcept nogil:
        """Write a block's `values`, by row and output. `sums` is scratch space."""
        cdef Py_ssize_t i, output, n_outputs = self.n_outputs
        if self.has_vector_leaves:
            memset(values, 0, n_rows * n_outputs * sizeof(double))
            kernels.sum_binned_vectors(self.trees, self.n_trees, bins, n_rows, n_outputs, values)
            return
        memset(sums, 0, BINNED_BATCH * n_outputs * sizeof(double))
        kernels.sum_binned_trees(self.trees, self.n_trees, bins, n_rows, sums)
        for i in range(n_rows):
            for output in range(n_outputs):
                values[i * n_outputs + output] = sums[output * BINNED_BATCH + i]

    cdef Py_ssize_t bin_stored_values(
        self, Matrix matrix, Py_ssize_t start, Py_ssize_t n_rows, BinnedWorkspace workspace
    ) noexcept nogil:
        """List the stored values of the inner features, write their bins, and count them."""
        cdef const int32_t* columns = matrix.stored.indices
        cdef const int32_t* to_inner = self.first_inner
        cdef StoredValue* stored = workspace.stored
        cdef Py_ssize_t row, i, n = 0
        cdef int32_t inner
        cdef uint32_t last_column = matrix.n_columns - 1
        for row in range(n_rows):
            for i in range(matrix.indptr[start + row], matrix.indptr[start + row + 1]):
                inner = to_inner[column_at(columns, i, last_column)]
                stored[n] = StoredValue(i, inner, row)
                n += inner >= 0
        if self.max_features_per_column > 1:
            n = self.list_further_features(stored, n)
        for i in range(n):
            inner = stored[i].feature
            workspace.bins[inner * BINNED_BATCH + stored[i].row] = self.bin_mapper.value_to_bin(
                self.features.to_real[inner], exact_at(&matrix.stored, stored[i].index)
            )
        return n

    cdef Py_ssize_t list_further_features(self, StoredValue* stored, Py_ssize_t n) noexcept nogil:
        """List each value again for every other feature of its column. Returns the new count."""
        cdef Py_ssize_t i = 0, feature, n_features = self.sources.shape[0]
        while i < n:
            feature = self.features.to_real[stored[i].feature] + 1
            if feature < n_features and self.sources[feature] == self.sources[feature - 1]:
                stored[n] = stored[i]
                stored[n].feature = self.features.to_inner[feature]
                n += 1
            i += 1
        return n


cdef bint predict_binned_rows(object forest, const InputRows* rows, double* values) noexcept nogil:
    cdef BinnedCall call
    cdef Py_ssize_t block
    cdef bint has_memory = (<BinnedForest>forest).start_call(&call, rows[0], values, 1)
    if has_memory:
        for block in range(ceil_div(rows.n_rows, BINNED_BATCH)):
            block_job(&call, block, 0)
    arena_free(&call.arena)
    return has_memory


cdef void block_job(void* context, Py_ssize_t block, int thread_id) noexcept nogil:
    cdef const BinnedCall* call = <BinnedCall*>context
    (<BinnedForest>call.forest).predict_block(call, block * BINNED_BATCH, thread_id)


cdef Py_ssize_t max_stored(Matrix matrix) noexcept nogil:
    """One more than any block stores, since values are listed before their features are checked."""
    cdef Py_ssize_t start = 0, stop, n = 0
    while start < matrix.n_rows:
        stop = min(start + BINNED_BATCH, matrix.n_rows)
        n, start = max(n, matrix.indptr[stop] - matrix.indptr[start] + 1), stop
    return n
