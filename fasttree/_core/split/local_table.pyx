"""A copy of one node's rows that fits in the cache."""

from libc.stdint cimport INT32_MAX, UINT32_MAX, int32_t, uint16_t
from libc.string cimport memcpy

from ..base.arena cimport arena_alloc, arena_alloc_aligned
from ..base.simd_double cimport round_up_8
from ..data.encoded_table cimport (
    BYTE_CODES, PADDING_BYTES, RANKS, RAW, CodeView, code_at, view_for_node,
)
from ..data.matrix cimport FLOAT32, FLOAT64, ColumnView, gather_doubles

cdef enum:
    TILE_ROWS = 256  # of the copy stay in the cache while each column is written


cdef inline bint needs_doubles(const EncodedColumn* column, Py_ssize_t n_rows) noexcept nogil:
    return column.layout != RANKS and view_for_node(column, n_rows).dtype != FLOAT32


cdef Py_ssize_t count_row_bytes(EncodedTable table) noexcept nogil:
    cdef Py_ssize_t i, n_bytes = 0
    for i in range(table.n_byte_columns, table.n_columns):
        n_bytes += 8 if needs_doubles(&table.columns[table.by_layout[i]], table.n_rows) else 4
    return round_up_8(n_bytes)


cdef void local_table_allocate(
    LocalTable* local, EncodedTable table, const TargetData* targets, Py_ssize_t max_rows,
    Arena* arena,
) noexcept nogil:
    cdef TargetData* own = &local.targets
    local.max_rows, local.row_bytes, own[0] = max_rows, count_row_bytes(table), targets[0]
    local.rows = <uint32_t*>arena_alloc(arena, max_rows * sizeof(uint32_t))
    local.columns = <EncodedColumn*>arena_alloc(arena, table.n_columns * sizeof(EncodedColumn))
    local.codes = <uint8_t*>arena_alloc(arena, max_rows * table.n_byte_columns + PADDING_BYTES)
    local.cells = <uint8_t*>arena_alloc_aligned(arena, max_rows * local.row_bytes)
    own.excluded = NULL
    if targets.labels != NULL:
        own.labels = <int32_t*>arena_alloc(arena, max_rows * sizeof(int32_t))
    else:
        own.values = <double*>arena_alloc(arena, max_rows * targets.width * sizeof(double))
    if targets.weights != NULL:
        own.weights = <double*>arena_alloc(arena, max_rows * sizeof(double))
    if targets.weighted_labels != NULL:
        own.weighted_labels = <uint16_t*>arena_alloc(arena, max_rows * sizeof(uint16_t))
    if not arena.exhausted:
        lay_out_columns(local, table)


cdef void local_table_fill(
    LocalTable* local, EncodedTable table, const TargetData* targets, const uint32_t* rows,
    Py_ssize_t n_rows,
) noexcept nogil:
    cdef const TargetData* own = &local.targets
    cdef const EncodedColumn* column
    cdef Py_ssize_t i, start = 0
    memcpy(local.rows, rows, n_rows * sizeof(uint32_t))
    copy_rows(targets.labels, sizeof(int32_t), rows, n_rows, own.labels)
    copy_rows(targets.values, targets.width * sizeof(double), rows, n_rows, own.values)
    copy_rows(targets.weights, sizeof(double), rows, n_rows, own.weights)
    copy_rows(targets.weighted_labels, sizeof(uint16_t), rows, n_rows, own.weighted_labels)
    copy_rows(table.codes, table.n_byte_columns, rows, n_rows, local.codes)
    while start < n_rows:
        for i in range(table.n_columns):
            column = &table.columns[i]
            if column.layout != BYTE_CODES:
                copy_cells(
                    column, rows + start, min(n_rows - start, <Py_ssize_t>TILE_ROWS),
                    &local.columns[i], start,
                )
        start += TILE_ROWS


cdef inline void copy_rows(
    const void* source, size_t size, const uint32_t* rows, Py_ssize_t n_rows, const void* target
) noexcept nogil:
    """Of `size` bytes each, unless the source is NULL."""
    cdef Py_ssize_t i
    for i in range(n_rows if source != NULL and size else 0):
        memcpy(<char*>target + i * size, <const char*>source + rows[i] * size, size)


cdef void lay_out_columns(LocalTable* local, EncodedTable table) noexcept nogil:
    """Point each column at its cells. Doubles come first, so that they are aligned."""
    cdef uint8_t* front = local.cells
    cdef uint8_t* back = local.cells + local.row_bytes
    cdef EncodedColumn* column
    cdef Py_ssize_t i
    for i in range(table.n_columns):
        column = &local.columns[i]
        column[0] = table.columns[i]
        if column.layout == BYTE_CODES:
            column.codes.first = local.codes + column.byte_offset
        elif column.layout == RANKS:
            back -= 4
            column.codes = CodeView(back, local.row_bytes, UINT32_MAX)
        elif needs_doubles(column, table.n_rows):
            column.view.data, column.view.dtype, front = <char*>front, FLOAT64, front + 8
        else:
            back -= 4
            column.view.data, column.view.dtype = <char*>back, FLOAT32
        if column.layout == RAW:
            column.view.stride, column.view.missing_mask = local.row_bytes, NULL
        column.min_rows_for_copy = INT32_MAX


cdef inline void copy_cells(
    const EncodedColumn* source, const uint32_t* rows, Py_ssize_t n, const EncodedColumn* target,
    Py_ssize_t start,
) noexcept nogil:
    cdef CodeView codes = source.codes
    cdef ColumnView view = view_for_node(source, 0)
    cdef double[TILE_ROWS] values
    cdef Py_ssize_t i, stride = target.view.stride if source.layout == RAW else target.codes.stride
    cdef char* cells
    if source.layout == RANKS:
        cells = <char*>target.codes.first + start * stride
        for i in range(n):
            (<uint32_t*>(cells + i * stride))[0] = code_at(codes, rows[i])
        return
    cells = <char*>target.view.data + start * stride
    gather_doubles(&view, rows, n, values)
    for i in range(n):
        if target.view.dtype == FLOAT32:
            (<float*>(cells + i * stride))[0] = <float>values[i]
        else:
            (<double*>(cells + i * stride))[0] = values[i]
