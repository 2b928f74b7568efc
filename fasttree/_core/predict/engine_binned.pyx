"""The binned prediction engine: bins blocks of rows, and sums small trees over them."""

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

import numpy as np

from ..base.arena cimport Arena, arena_alloc, arena_alloc_aligned, arena_alloc_zeroed, arena_free
from ..base.fast_math cimport ceil_div
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport ColumnView, ExactValue, Matrix, column_at, exact_at
from .binned_kernel cimport BINNED_BATCH, SET_BYTES
from .binned_trees cimport MAX_LEAVES, BinnedTrees
from .input cimport input_column, matrix_input
from .kernels cimport kernels


cdef struct StoredValue:  # of a sparse matrix
    Py_ssize_t index  # in the matrix's `stored`
    int32_t feature, row  # inner; within the block


cdef struct BinnedWorkspace:
    uint8_t* bins  # for sparse rows, these hold the bin of zero between blocks
    void* row_sets
    double* sums
    StoredValue* stored


cdef struct BinnedCall:
    void* forest
    InputRows rows
    double* values
    BinnedWorkspace* workspaces  # by thread
    uint8_t* zero_bins  # by inner feature, for sparse rows
    Arena arena


def predict_in_blocks(BinnedForest forest not None, Matrix matrix not None, int n_threads):
    """The sum of the trees' leaf values, by row and output."""
    cdef double[:, ::1] values = np.empty((matrix.n_rows, forest.compiled.n_outputs))
    cdef ThreadPool pool = ThreadPool(n_threads)
    cdef BinnedCall call
    try:
        if not start_call(forest, &call, matrix_input(matrix), &values[0, 0], n_threads):
            raise MemoryError
        with pool, nogil:
            pool.run(block_job, &call, ceil_div(matrix.n_rows, BINNED_BATCH))
    finally:
        arena_free(&call.arena)
    return values.base


cdef bint predict_binned_rows(
    BinnedForest forest, const InputRows* rows, double* values
) noexcept nogil:
    cdef BinnedCall call
    cdef Py_ssize_t block
    cdef bint has_memory = start_call(forest, &call, rows[0], values, 1)
    if has_memory:
        for block in range(ceil_div(rows.n_rows, BINNED_BATCH)):
            block_job(&call, block, 0)
    arena_free(&call.arena)
    return has_memory


cdef bint start_call(
    BinnedForest forest, BinnedCall* call, InputRows rows, double* values, int n_threads
) noexcept nogil:
    """Allocate the workspaces. False if memory ran out. Either way the arena must be freed."""
    cdef const BinnedTrees* model = &forest.compiled
    cdef Py_ssize_t thread_id, inner, n_inner = forest.features.n_inner
    cdef Py_ssize_t n_stored = max_stored(<Matrix>rows.matrix) if rows.sparse else 0
    cdef Py_ssize_t n_sums = 0 if model.has_vector_leaves else BINNED_BATCH * model.n_outputs
    cdef Arena* arena = &call.arena
    n_stored *= forest.max_features_per_column
    memset(arena, 0, sizeof(Arena))
    call.forest, call.rows, call.values = <void*>forest, rows, values
    call.zero_bins = <uint8_t*>arena_alloc(arena, n_inner)
    call.workspaces = <BinnedWorkspace*>arena_alloc(arena, n_threads * sizeof(BinnedWorkspace))
    if arena.exhausted:
        return False
    for thread_id in range(n_threads):
        call.workspaces[thread_id] = BinnedWorkspace(
            <uint8_t*>arena_alloc_zeroed(arena, BINNED_BATCH * n_inner),
            arena_alloc_aligned(arena, (model.n_conditions + MAX_LEAVES) * SET_BYTES),
            <double*>arena_alloc_zeroed(arena, n_sums * sizeof(double)),
            <StoredValue*>arena_alloc(arena, n_stored * sizeof(StoredValue)),
        )
    if rows.sparse and not arena.exhausted:
        for inner in range(n_inner):
            call.zero_bins[inner] = forest.bin_mapper.value_to_bin(
                forest.features.to_real[inner], ExactValue(0, 0)
            )
            for thread_id in range(n_threads):
                memset(
                    call.workspaces[thread_id].bins + inner * BINNED_BATCH,
                    call.zero_bins[inner], BINNED_BATCH,
                )
    return not arena.exhausted


cdef void block_job(void* context, Py_ssize_t block, int thread_id) noexcept nogil:
    cdef const BinnedCall* call = <BinnedCall*>context
    predict_block(<BinnedForest>call.forest, call, block * BINNED_BATCH, call.workspaces[thread_id])


cdef void predict_block(
    BinnedForest forest, const BinnedCall* call, Py_ssize_t start, BinnedWorkspace workspace
) noexcept nogil:
    cdef Py_ssize_t n = min(call.rows.n_rows - start, <Py_ssize_t>BINNED_BATCH)
    cdef Py_ssize_t i, feature, n_stored = 0
    cdef ColumnView column
    cdef uint8_t* bins = workspace.bins
    cdef const StoredValue* stored = workspace.stored
    if call.rows.sparse:
        n_stored = bin_stored_values(forest, <Matrix>call.rows.matrix, start, n, workspace)
    else:
        for i in range(forest.features.n_inner):
            feature = forest.features.to_real[i]
            column = input_column(&call.rows, forest.sources[feature])
            forest.bin_mapper.values_to_bins(feature, &column, start, n, bins + i * BINNED_BATCH)
    sum_trees(&forest.compiled, workspace, n, call.values + start * forest.compiled.n_outputs)
    for i in range(n_stored):
        feature = stored[i].feature
        bins[feature * BINNED_BATCH + stored[i].row] = call.zero_bins[feature]


cdef void sum_trees(
    const BinnedTrees* model, BinnedWorkspace workspace, Py_ssize_t n_rows, double* values
) noexcept nogil:
    """Write a block's `values`, by row and output."""
    cdef Py_ssize_t i, output, n_outputs = model.n_outputs
    if model.has_vector_leaves:
        memset(values, 0, n_rows * n_outputs * sizeof(double))
        kernels.sum_binned_trees(model, workspace.bins, n_rows, workspace.row_sets, values)
        return
    memset(workspace.sums, 0, BINNED_BATCH * n_outputs * sizeof(double))
    kernels.sum_binned_trees(model, workspace.bins, n_rows, workspace.row_sets, workspace.sums)
    for i in range(n_rows):
        for output in range(n_outputs):
            values[i * n_outputs + output] = workspace.sums[output * BINNED_BATCH + i]


cdef Py_ssize_t bin_stored_values(
    BinnedForest forest, Matrix matrix, Py_ssize_t start, Py_ssize_t n_rows,
    BinnedWorkspace workspace,
) noexcept nogil:
    """List the stored values of the inner features, write their bins, and count them."""
    cdef const int32_t* columns = matrix.stored.indices
    cdef const int32_t* to_inner = forest.first_inner
    cdef StoredValue* stored = workspace.stored
    cdef Py_ssize_t row, i, n = 0
    cdef int32_t inner
    cdef uint32_t last_column = matrix.n_columns - 1
    for row in range(n_rows):
        for i in range(matrix.indptr[start + row], matrix.indptr[start + row + 1]):
            inner = to_inner[column_at(columns, i, last_column)]
            stored[n] = StoredValue(i, inner, row)
            n += inner >= 0
    if forest.max_features_per_column > 1:
        n = list_further_features(forest, stored, n)
    for i in range(n):
        inner = stored[i].feature
        workspace.bins[inner * BINNED_BATCH + stored[i].row] = forest.bin_mapper.value_to_bin(
            forest.features.to_real[inner], exact_at(&matrix.stored, stored[i].index)
        )
    return n


cdef Py_ssize_t list_further_features(
    BinnedForest forest, StoredValue* stored, Py_ssize_t n
) noexcept nogil:
    """List each value again for every other feature of its column. Returns the new count."""
    cdef Py_ssize_t i = 0, feature, n_features = forest.sources.shape[0]
    while i < n:
        feature = forest.features.to_real[stored[i].feature] + 1
        if feature < n_features and forest.sources[feature] == forest.sources[feature - 1]:
            stored[n] = stored[i]
            stored[n].feature = forest.features.to_inner[feature]
            n += 1
        i += 1
    return n


cdef Py_ssize_t max_stored(Matrix matrix) noexcept nogil:
    """One more than any block stores, since values are listed before their features are checked."""
    cdef Py_ssize_t start = 0, stop, n = 0
    while start < matrix.n_rows:
        stop = min(start + BINNED_BATCH, matrix.n_rows)
        n, start = max(n, matrix.indptr[stop] - matrix.indptr[start] + 1), stop
    return n
