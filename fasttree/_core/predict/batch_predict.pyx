"""Batch prediction: reads blocks of rows, runs an engine on them, and aggregates the leaves.

A thread takes a chunk of rows at a time. A chunk is read in blocks, and each tree in turn is
traversed by a whole block, in batches of BATCH_ROWS.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from ..base.arena cimport Arena, arena_alloc, arena_free
from ..base.fast_math cimport ceil_div
from ..base.fast_paths cimport fast_paths
from ..base.platform cimport prefetch
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport FLOAT64, ColumnView, Matrix, load_doubles, remainder_at
from ..tree.tree_view cimport EVERY_CHILD, TreeNodes
from .aggregate cimport add_fractional_rows, add_leaves, argmax, leaf_class
from .compiled_model cimport GENERIC, PACKED, SPARSE, CompiledModel
from .engine_generic cimport GENERIC_BATCH, DenseBlock, is_block_dtype, traverse_generic
from .engine_packed cimport PACKED_BATCH, PackedBatch
from .engine_sparse cimport traverse_sparse
from .fractional cimport FractionalWorkspace, RowFraction
from .input cimport find_leaf, input_column, matrix_input
from .kernels cimport kernels
from .leaf_vectors cimport LeafVector
from .majority cimport OpenRows, drop_decided_rows, next_check

cnp.import_array()

cdef enum:
    BATCH_ROWS = GENERIC_BATCH  # no more than PACKED_BATCH
    CHUNK_ROWS = 4 * BATCH_ROWS  # for a single tree
    SMALL_BLOCK_BYTES = 1 << 19  # of values and sums, which then stay in the second-level cache
    LARGE_BLOCK_BYTES = 1 << 22  # for an ensemble, whose trees are fetched again for every block
    MAX_ROWS_BY_ROW = 8  # too few rows to overlap their cache misses, so their trees do
    MAX_PREFETCHED_ROW_BYTES = 640  # a traversal reads too little of a longer row


cdef struct PredictWorkspace:  # one thread's, for the block that it is on
    Py_ssize_t first_row, n_rows
    DenseBlock block  # generic engine
    double* converted  # generic engine: the columns that are not read in place
    uint32_t* keys  # packed engine
    int64_t* marks  # sparse engine
    int32_t* sparse_leaves  # sparse engine, by tree and row
    FractionalWorkspace fractional
    double* sums
    int32_t* open_rows  # if the vote stops early: the indices of the rows that are still in it


cdef struct BatchPredictor:  # one call
    const CompiledTrees* model
    Engine engine
    const InputRows* rows
    PredictionKind kind
    void* out
    const uint8_t* in_bag  # or NULL
    void* pool  # the ThreadPool, or NULL
    DenseBlock layout  # what all the generic engine's blocks have in common
    bint in_place  # the generic engine converts no column
    bint adds_vectors  # every leaf's values are added, and there is one for each output
    bint stops_early  # see majority.pxd
    bint prefetches  # a traversal jumps about too much for the hardware prefetcher
    Py_ssize_t block_rows, chunk_rows
    PredictWorkspace* workspaces  # by thread
    Arena arena


def predict_leaves(CompiledModel model not None, Matrix matrix not None, int n_threads):
    """By row and tree, the leaf, or else the internal node that has no single branch for it."""
    return predict(model, matrix, LEAVES, n_threads, None)


def predict_classes(CompiledModel model not None, Matrix matrix not None, int n_threads):
    """The class with the largest mean probability for each row; the first in a tie."""
    return predict(model, matrix, CLASSES, n_threads, None)


def predict_values(
    CompiledModel model not None, Matrix matrix not None, int n_threads, cnp.ndarray in_bag=None
):
    """The model's prediction, by row and output.

    `in_bag` has a contiguous row of little-endian bits for each tree. Given that, the result is the
    out-of-bag sum: over the trees in which the row's bit is clear, and not divided.
    """
    return predict(model, matrix, VALUES, n_threads, in_bag)


cdef cnp.ndarray predict(
    CompiledModel model, Matrix matrix, PredictionKind kind, int n_threads, cnp.ndarray in_bag
):
    cdef const CompiledTrees* trees = &model.compiled
    cdef Py_ssize_t width = trees.n_trees if kind == LEAVES else trees.n_values
    cdef cnp.npy_intp[2] shape = [matrix.n_rows, width]
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(
        1 if kind == CLASSES else 2, shape, cnp.NPY_FLOAT64 if kind == VALUES else cnp.NPY_INTP, 0
    )
    cdef InputRows rows = matrix_input(matrix)
    cdef Engine engine = model.choose_engine(rows.sparse, True)
    cdef BatchPredictor call
    cdef ThreadPool pool
    plan_call(&call, trees, engine, &rows, kind, out.data, n_threads)
    if in_bag is not None:
        call.in_bag, call.adds_vectors = <const uint8_t*>in_bag.data, False
    try:
        if not allocate_workspaces(&call, n_threads):
            raise MemoryError
        if rows.n_rows * trees.n_trees <= CHUNK_ROWS and rows.n_rows <= call.chunk_rows:
            predict_chunk(&call, 0, 0)  # faster than releasing the GIL
        else:
            pool = ThreadPool(n_threads)
            call.pool = <void*>pool
            with pool, nogil:
                pool.run(predict_chunk, &call, ceil_div(rows.n_rows, call.chunk_rows))
    finally:
        arena_free(&call.arena)
    return out


cdef bint predict_rows(
    const CompiledTrees* model, Engine engine, const InputRows* rows, PredictionKind kind, void* out
) noexcept nogil:
    cdef BatchPredictor call
    cdef double[512] first_block  # of the arena, so that a call for one row seldom needs malloc
    cdef Py_ssize_t chunk = 0
    cdef bint has_memory
    plan_call(&call, model, engine, rows, kind, out, 1)
    call.arena = Arena(NULL, NULL, <char*>first_block, sizeof(first_block), 0, 0, False)
    has_memory = allocate_workspaces(&call, 1)
    while has_memory and chunk * call.chunk_rows < rows.n_rows:
        predict_chunk(&call, chunk, 0)
        chunk += 1
    arena_free(&call.arena)
    return has_memory


cdef inline void plan_call(
    BatchPredictor* call, const CompiledTrees* model, Engine engine, const InputRows* rows,
    PredictionKind kind, void* out, int n_threads,
) noexcept nogil:
    memset(call, 0, sizeof(BatchPredictor))
    call.model, call.engine, call.rows, call.kind, call.out = model, engine, rows, kind, out
    call.adds_vectors = model.has_vector_leaves and kind != LEAVES
    call.stops_early = (
        kind == CLASSES and engine == PACKED and rows.n_rows >= BATCH_ROWS
        and fast_paths.early_majority
    )
    call.in_place = engine == GENERIC and can_read_in_place(call)
    if not call.in_place:
        call.layout.dtype, call.layout.stride = FLOAT64, sizeof(double)
    choose_block_sizes(call, n_threads)


cdef inline bint can_read_in_place(BatchPredictor* call) noexcept nogil:
    """Whether all the used columns have one dtype and stride, which are put in the layout."""
    cdef ColumnView column
    cdef Py_ssize_t inner
    if call.model.features.n_inner == 0 or not fast_paths.predict_in_place:
        return False
    column = inner_column(call, 0)
    call.layout.dtype, call.layout.stride = column.dtype, column.stride
    if call.rows.matrix == NULL:  # an array of doubles, which have no remainders
        return True
    for inner in range(call.model.features.n_inner):
        if needs_conversion(call, inner_column(call, inner)):
            return False
    return is_block_dtype(column.dtype)


cdef inline ColumnView inner_column(const BatchPredictor* call, Py_ssize_t inner) noexcept nogil:
    return input_column(call.rows, call.model.features.to_real[inner])


cdef inline bint needs_conversion(const BatchPredictor* call, ColumnView column) noexcept nogil:
    return (
        column.dtype != call.layout.dtype or column.stride != call.layout.stride
        or column.missing_mask != NULL or column.categorical or call.model.has_wide_thresholds
    )


cdef inline void choose_block_sizes(BatchPredictor* call, int n_threads) noexcept nogil:
    cdef Py_ssize_t n_rows = call.rows.n_rows, n_inner = call.model.features.n_inner, n_blocks
    cdef Py_ssize_t row_bytes = call.model.n_values * sizeof(double), stride = call.layout.stride
    cdef bint is_one_tree = call.model.n_trees == 1
    if n_rows == 1:
        call.block_rows = call.chunk_rows = 1
        return
    if call.rows.sparse:
        row_bytes += call.model.n_trees * sizeof(int32_t)
    elif not (is_one_tree and call.in_place):
        row_bytes += n_inner * (sizeof(uint32_t) if call.engine == PACKED else sizeof(double))
    if is_one_tree or call.rows.sparse:
        call.block_rows = min(n_rows, SMALL_BLOCK_BYTES // row_bytes) + 1
        call.block_rows = min(call.block_rows, <Py_ssize_t>BATCH_ROWS)
        call.chunk_rows = CHUNK_ROWS if is_one_tree else call.block_rows
    else:
        n_blocks = n_threads * (1 + n_rows * row_bytes // (n_threads * LARGE_BLOCK_BYTES))
        call.block_rows = call.chunk_rows = 1 + n_rows // n_blocks
    if is_one_tree and n_rows > BATCH_ROWS and fast_paths.predict_prefetch:
        call.prefetches = stride * (n_inner if stride <= 8 else 1) <= MAX_PREFETCHED_ROW_BYTES


cdef inline bint allocate_workspaces(BatchPredictor* call, int n_threads) noexcept nogil:
    """False if memory ran out."""
    cdef const CompiledTrees* model = call.model
    cdef Py_ssize_t thread_id, n_inner = model.features.n_inner, n_rows = call.block_rows
    cdef Py_ssize_t n_converted = n_inner * n_rows * (call.engine == GENERIC and not call.in_place)
    cdef Py_ssize_t n_keys = (n_inner + 1) * n_rows * (call.engine == PACKED)
    cdef Py_ssize_t n_marks = (n_inner + 2) * (call.engine == SPARSE)
    cdef Py_ssize_t n_leaves = model.n_trees * n_rows * (call.engine == SPARSE)
    cdef Py_ssize_t n_sums = model.n_values * n_rows * (call.kind == CLASSES)
    cdef bint is_wide = model.has_wide_thresholds
    cdef Arena* arena = &call.arena
    call.layout.remainder_offset = n_converted * sizeof(double) * is_wide
    call.workspaces = <PredictWorkspace*>arena_alloc(arena, n_threads * sizeof(PredictWorkspace))
    if arena.exhausted:
        return False
    for thread_id in range(n_threads):
        # The 64 bytes keep what two threads write off one cache line.
        call.layout.columns = <const char**>arena_alloc(arena, n_inner * sizeof(char*) + 64)
        call.workspaces[thread_id] = PredictWorkspace(
            0, 0, call.layout,
            <double*>arena_alloc(arena, n_converted * sizeof(double) * (1 + is_wide)),
            <uint32_t*>arena_alloc(arena, n_keys * sizeof(uint32_t)),
            <int64_t*>arena_alloc(arena, n_marks * sizeof(int64_t)),
            <int32_t*>arena_alloc(arena, n_leaves * sizeof(int32_t)),
            FractionalWorkspace(
                <RowFraction*>arena_alloc(arena, model.stack_size * sizeof(RowFraction)),
                <double*>arena_alloc(arena, model.n_values * sizeof(double)),
            ),
            <double*>arena_alloc(arena, n_sums * sizeof(double)),
            <int32_t*>arena_alloc(arena, n_rows * sizeof(int32_t) * call.stops_early),
        )
        if arena.exhausted:
            return False
        if n_marks:
            memset(call.workspaces[thread_id].marks, -1, n_marks * sizeof(int64_t))
    return True


cdef void predict_chunk(void* context, Py_ssize_t chunk, int thread_id) noexcept nogil:
    cdef const BatchPredictor* call = <BatchPredictor*>context
    cdef const CompiledTrees* model = call.model
    cdef PredictWorkspace workspace = call.workspaces[thread_id]  # a copy shares no cache line
    cdef Py_ssize_t stop = min((chunk + 1) * call.chunk_rows, call.rows.n_rows)
    cdef PackedBatch batch  # the other engines use only its positions, for their leaves
    batch.forest, batch.rows, batch.row_offsets = &model.packed, call.rows, NULL
    workspace.first_row = chunk * call.chunk_rows
    while workspace.first_row < stop:
        workspace.n_rows = min(call.block_rows, stop - workspace.first_row)
        if call.engine == GENERIC:
            load_columns(call, &workspace)
        elif call.engine == PACKED:
            batch.has_missing = load_keys(call, &workspace)
        elif call.engine == SPARSE:
            traverse_sparse(
                model.sparse, model.n_trees, &model.features, <Matrix>call.rows.matrix,
                workspace.first_row, workspace.n_rows, workspace.marks + 1, workspace.sparse_leaves,
            )
        predict_block(call, workspace, &batch, thread_id)
        workspace.first_row += workspace.n_rows


cdef void load_columns(const BatchPredictor* call, PredictWorkspace* workspace) noexcept nogil:
    """Point each column of the generic engine's block at the input, or at a converted copy."""
    cdef Py_ssize_t inner, row, start = workspace.first_row, n_rows = workspace.n_rows
    cdef Py_ssize_t stride = call.layout.stride, remainder_offset = call.layout.remainder_offset
    cdef const char** columns = workspace.block.columns
    cdef ColumnView column
    cdef double* converted
    if call.prefetches and stride > 8:  # row-major
        prefetch_range(input_column(call.rows, 0).data + start * stride, n_rows * stride)
    for inner in range(call.model.features.n_inner):
        if call.in_place or not needs_conversion(call, inner_column(call, inner)):
            columns[inner] = inner_column(call, inner).data + start * stride
            if call.prefetches and stride <= 8:
                prefetch_range(columns[inner], n_rows * stride)
            continue
        column, converted = inner_column(call, inner), workspace.converted + inner * call.block_rows
        columns[inner] = <const char*>converted
        load_doubles(&column, start, n_rows, converted)
        if remainder_offset:
            converted = <double*>(columns[inner] + remainder_offset)
            for row in range(n_rows):
                converted[row] = remainder_at(&column, start + row)


cdef inline void prefetch_range(const char* first, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(size // 64):
        prefetch(first + 64 * line)


cdef bint load_keys(const BatchPredictor* call, PredictWorkspace* workspace) noexcept nogil:
    """Write the block's keys for the packed engine. Return whether any number is missing."""
    cdef Py_ssize_t inner, i, n, first = 0, n_inner = call.model.features.n_inner
    cdef uint32_t* keys = workspace.keys
    cdef double[BATCH_ROWS] values
    cdef ColumnView column
    cdef bint has_missing = False
    while first < workspace.n_rows:
        n = min(workspace.n_rows - first, <Py_ssize_t>BATCH_ROWS)
        for inner in range(n_inner):
            column = inner_column(call, inner)
            load_doubles(&column, workspace.first_row + first, n, values)
            has_missing |= kernels.make_keys(
                values, n, call.model.packed.n_categories[inner], keys + inner, n_inner + 1
            )
        for i in range(n):
            keys[i * (n_inner + 1) + n_inner] = 0
        first, keys = first + n, keys + n * (n_inner + 1)
    return has_missing


cdef inline void predict_block(
    const BatchPredictor* call, PredictWorkspace workspace, PackedBatch* batch, int thread_id
) noexcept nogil:
    cdef const CompiledTrees* model = call.model
    cdef Py_ssize_t i, row, start = workspace.first_row, width = model.n_values
    cdef double divisor = model.divisor
    if call.kind == CLASSES and model.n_trees == 1 and fast_paths.single_tree_classes:
        if write_leaf_classes(call, &workspace, batch):
            return
    if call.kind == VALUES:
        workspace.sums = <double*>call.out + start * width
    if call.kind != LEAVES:
        memset(workspace.sums, 0, workspace.n_rows * width * sizeof(double))
    if call.stops_early:
        vote_until_decided(call, &workspace, batch, thread_id)
    elif call.engine == PACKED and workspace.n_rows <= MAX_ROWS_BY_ROW and fast_paths.packed_by_row:
        for i in range(workspace.n_rows):
            predict_by_row(call, &workspace, batch, i)
    else:
        predict_by_tree(call, &workspace, batch, 0, model.n_trees, thread_id)
    if call.kind != LEAVES and divisor != 1 and call.in_bag == NULL:
        for i in range(workspace.n_rows * width):
            workspace.sums[i] /= divisor
    if call.kind == CLASSES:
        for i in range(workspace.n_rows):
            row = start + (workspace.open_rows[i] if call.stops_early else i)
            (<Py_ssize_t*>call.out)[row] = argmax(workspace.sums + i * width, width)


cdef inline void vote_until_decided(
    const BatchPredictor* call, PredictWorkspace* workspace, PackedBatch* batch, int thread_id
) noexcept nogil:
    """Leave in the workspace only the rows that needed all the trees."""
    cdef OpenRows rows = OpenRows(
        workspace.n_rows, workspace.open_rows, workspace.keys, workspace.sums
    )
    cdef Py_ssize_t i, first, stop = 0
    for i in range(rows.size):
        rows.indices[i] = i
    while stop < call.model.n_trees:
        if stop:
            drop_decided_rows(call.model, stop, &rows, <Py_ssize_t*>call.out + workspace.first_row)
        first, stop, workspace.n_rows = stop, next_check(call.model, stop), rows.size
        predict_by_tree(call, workspace, batch, first, stop, thread_id)


cdef inline bint write_leaf_classes(
    const BatchPredictor* call, const PredictWorkspace* workspace, PackedBatch* batch
) noexcept nogil:
    """A single tree's classes need no sums. Return False if a row goes down EVERY_CHILD."""
    cdef const int32_t* best_classes = call.model.best_classes[0]
    cdef Py_ssize_t* classes = <Py_ssize_t*>call.out + workspace.first_row
    cdef Py_ssize_t i, n_rows = workspace.n_rows
    find_leaves(call, workspace, batch, 0, 0, n_rows)
    if call.model.stack_size:
        for i in range(n_rows):
            if call.model.trees[0].missing_child[batch.positions[i]] == EVERY_CHILD:
                return False
    for i in range(n_rows):
        classes[i] = leaf_class(best_classes, batch.positions[i])
    return True


cdef inline void predict_by_tree(
    const BatchPredictor* call, const PredictWorkspace* workspace, PackedBatch* batch,
    Py_ssize_t first_tree, Py_ssize_t stop_tree, int thread_id,
) noexcept nogil:
    cdef Py_ssize_t tree, first, n
    cdef bint may_stop = workspace.n_rows > BATCH_ROWS and call.pool != NULL
    for tree in range(first_tree, stop_tree):
        if may_stop and (<ThreadPool>call.pool).should_stop(thread_id):
            return
        first = 0
        while first < workspace.n_rows:
            n = min(workspace.n_rows - first, <Py_ssize_t>BATCH_ROWS)
            find_leaves(call, workspace, batch, tree, first, n)
            if call.adds_vectors:
                add_vectors(call.model.trees[tree], batch.positions, first, n, workspace.sums)
            else:
                record_leaves(call, workspace, tree, batch.positions, first, n)
            first += n


cdef void add_vectors(
    const TreeNodes* nodes, const int32_t* leaves, Py_ssize_t first, Py_ssize_t n, double* sums
) noexcept nogil:
    """Add one tree's vector leaves to the sums of `n` rows, from `first` on."""
    cdef LeafVector[BATCH_ROWS] vectors
    cdef Py_ssize_t i, width = nodes.n_values
    for i in range(n):
        vectors[i] = nodes.value_data + leaves[i] * width
    kernels.add_leaf_vectors(vectors, 1, n, width, sums + first * width)


cdef inline void find_leaves(
    const BatchPredictor* call, const PredictWorkspace* workspace, PackedBatch* batch,
    Py_ssize_t tree, Py_ssize_t first, Py_ssize_t n,
) noexcept nogil:
    """Write one tree's leaves, for `n` of the block's rows, into the batch's positions."""
    cdef int32_t* leaves = batch.positions
    cdef Py_ssize_t i
    cdef uint32_t root
    if call.engine == GENERIC:
        traverse_generic(call.model.generic + tree, &workspace.block, first, n, leaves)
    elif call.engine == PACKED:
        root, batch.key_stride = batch.forest.roots[tree], call.model.features.n_inner + 1
        batch.keys = workspace.keys + first * batch.key_stride
        batch.first_row = workspace.first_row + first
        if call.stops_early:
            batch.first_row, batch.row_offsets = workspace.first_row, workspace.open_rows + first
        for i in range(n):
            leaves[i] = root
        kernels.traverse_packed(batch, n)
        for i in range(n):
            leaves[i] -= root
    elif call.engine == SPARSE:  # a sparse block is a single batch, and is already traversed
        memcpy(leaves, workspace.sparse_leaves + tree * n, n * sizeof(int32_t))
    else:
        for i in range(n):
            leaves[i] = find_leaf(call.model.trees[tree], 0, call.rows, workspace.first_row + i)


cdef inline void predict_by_row(
    const BatchPredictor* call, const PredictWorkspace* workspace, PackedBatch* batch,
    Py_ssize_t row,
) noexcept nogil:
    """Send one row down many packed trees at once."""
    cdef const uint32_t* roots = batch.forest.roots
    cdef LeafVector[PACKED_BATCH] vectors
    cdef Py_ssize_t i, n, first = 0, n_trees = call.model.n_trees, width = call.model.n_values
    batch.keys, batch.key_stride = workspace.keys + row * (call.model.features.n_inner + 1), 0
    batch.first_row = workspace.first_row + row
    while first < n_trees:
        n = min(n_trees - first, <Py_ssize_t>PACKED_BATCH)
        for i in range(n):
            batch.positions[i] = roots[first + i]
        kernels.traverse_packed(batch, n)
        for i in range(n):
            batch.positions[i] -= roots[first + i]
        if call.adds_vectors:
            for i in range(n):
                vectors[i] = call.model.trees[first + i].value_data + batch.positions[i] * width
            kernels.add_leaf_vectors(vectors, n, 1, width, workspace.sums + row * width)
        else:
            for i in range(n):
                record_leaves(call, workspace, first + i, &batch.positions[i], row, 1)
        first += n


cdef inline void record_leaves(
    const BatchPredictor* call, const PredictWorkspace* workspace, Py_ssize_t tree,
    int32_t* leaves, Py_ssize_t first, Py_ssize_t n,
) noexcept nogil:
    """Write out or add up one tree's leaves, for the block's rows from `first` on."""
    cdef const CompiledTrees* model = call.model
    cdef Py_ssize_t i, start = workspace.first_row + first
    cdef double* sums = workspace.sums + first * model.n_values
    cdef const uint8_t* bits
    if call.kind == LEAVES:
        for i in range(n):
            (<Py_ssize_t*>call.out)[(start + i) * model.n_trees + tree] = leaves[i]
        return
    if call.in_bag != NULL:
        bits = call.in_bag + tree * ((call.rows.n_rows + 7) >> 3)
        for i in range(n):
            leaves[i] |= -(bits[(start + i) >> 3] >> ((start + i) & 7) & 1)
    if model.stack_size:
        add_fractional_rows(model, tree, leaves, n, sums, call.rows, start, workspace.fractional)
    add_leaves(model, tree, leaves, n, sums)
