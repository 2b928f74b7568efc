"""Make the spans of a node of a sparse table when they are needed."""

from libc.string cimport memset

from ..base.arena cimport arena_alloc, arena_alloc_zeroed
from ..base.platform cimport bit_length, prefetch
from ..base.radix_sort cimport code_of, make_entry, position_of, sort_entries
from ..data.encoded_table cimport row_of
from .node_columns cimport drop_constant, set_slice_length, span_start

cdef enum:
    # In entries of a row that are passed over:
    COST_OF_SORTING = 8
    COST_OF_LISTED = 3  # an entry of a column
    COST_OF_COLUMN = 30

    AHEAD = 6  # rows or columns that are fetched early


cdef int gleaner_allocate(Gleaner* gleaner, EncodedTable table, Arena* arena) except -1:
    cdef Py_ssize_t n_rows = table.n_rows, n_columns = table.n_columns
    gleaner.positions = <int32_t*>arena_alloc(arena, n_rows * sizeof(int32_t))
    gleaner.places = <int32_t*>arena_alloc(arena, n_columns * sizeof(int32_t))
    gleaner.entries = <SortedEntry*>arena_alloc(arena, (table.matrix.n_values + 1) * sizeof(SortedEntry))
    gleaner.spare = <SortedEntry*>arena_alloc(arena, max(n_rows, n_columns) * sizeof(SortedEntry))
    if arena.exhausted:
        raise MemoryError
    if table.csr_entries == NULL:
        list_by_rows(table, gleaner.entries)
    memset(gleaner.positions, -1, n_rows * sizeof(int32_t))
    memset(gleaner.places, -1, n_columns * sizeof(int32_t))
    gleaner.columns, gleaner.n_rows = table.columns, n_rows
    gleaner.row_starts, gleaner.by_rows = table.csr_indptr, table.csr_entries
    gleaner.per_row = <double>table.csr_indptr[n_rows] / n_rows
    gleaner.per_column = <double>table.csr_indptr[n_rows] / n_columns
    return 0


cdef int list_by_rows(EncodedTable table, SortedEntry* scratch) except -1:
    cdef Arena* arena = table.arenas
    cdef int64_t* starts = <int64_t*>arena_alloc_zeroed(arena, (table.n_rows + 2) * sizeof(int64_t))
    cdef SortedEntry* by_rows = <SortedEntry*>arena_alloc(arena, table.matrix.n_values * sizeof(SortedEntry))
    cdef const EncodedColumn* column
    cdef Py_ssize_t feature, i, row
    cdef ColumnSlice slice = ColumnSlice(0, 0, scratch)
    if arena.exhausted:
        arena.exhausted = False  # a later search may find room
        raise MemoryError
    for feature in range(table.n_columns):
        column = table.columns + feature
        for i in range(column.length):
            starts[row_of(column, column.indices[i] >> 1) + 2] += 1
    for row in range(table.n_rows):
        starts[row + 2] += starts[row + 1]
    for feature in range(table.n_columns):  # which moves each start back to its place
        span_start(&slice, table.columns + feature, NULL, -1)
        for i in range(slice.length):
            row = position_of(scratch[i])
            by_rows[starts[row + 1]] = make_entry(code_of(scratch[i]), feature)
            starts[row + 1] += 1
    table.csr_indptr, table.csr_entries = starts, by_rows
    return 0


cdef Py_ssize_t glean(
    Gleaner* gleaner, const uint32_t* rows, Py_ssize_t n_rows, ColumnSlice* slices, Py_ssize_t n_slices
) noexcept nogil:
    cdef double in_rows = n_rows * gleaner.per_row, in_columns = n_slices * gleaner.per_column
    if n_slices == 1:  # looking up the lengths of many would cost a small node too much
        in_columns = gleaner.columns[slices.feature].length
    in_rows += COST_OF_SORTING * in_columns * n_rows / gleaner.n_rows
    if COST_OF_LISTED * in_columns + COST_OF_COLUMN * n_slices + n_rows < in_rows:
        glean_columns(gleaner, rows, n_rows, slices, n_slices)
    else:
        glean_rows(gleaner, rows, n_rows, slices, n_slices)
    return drop_constant(slices, n_slices)


cdef Py_ssize_t glean_all(
    Gleaner* gleaner, const uint32_t* rows, Py_ssize_t n_rows, ColumnSlice* slices
) noexcept nogil:
    cdef SortedEntry* present = gleaner.entries
    cdef Py_ssize_t position, i, n = 0
    cdef uint32_t feature, highest = 0
    for position in range(n_rows):
        for i in range(gleaner.row_starts[rows[position]], gleaner.row_starts[rows[position] + 1]):
            feature = position_of(gleaner.by_rows[i])
            present[n], highest = make_entry(feature, 0), max(highest, feature)
            n += gleaner.places[feature] < 0
            gleaner.places[feature] = 0
    sort_entries(present, gleaner.spare, n, bit_length(highest))
    for i in range(n):
        slices[i].feature = code_of(present[i])
    glean_rows(gleaner, rows, n_rows, slices, n)
    return drop_constant(slices, n)


cdef void glean_columns(
    Gleaner* gleaner, const uint32_t* rows, Py_ssize_t n_rows, ColumnSlice* slices, Py_ssize_t n_slices
) noexcept nogil:
    cdef SortedEntry* entries = gleaner.entries
    cdef const EncodedColumn* later
    cdef Py_ssize_t i
    for i in range(n_slices):
        prefetch(&gleaner.columns[slices[i].feature].view.indices)
        prefetch(&gleaner.columns[slices[i].feature].indices)
    for i in range(n_rows):
        gleaner.positions[rows[i]] = i
    for i in range(n_slices):
        later = gleaner.columns + slices[min(i + AHEAD, n_slices - 1)].feature
        prefetch(later.indices)
        prefetch(later.view.indices)
        slices[i].entries = entries
        span_start(slices + i, gleaner.columns + slices[i].feature, gleaner.positions, n_rows)
        entries += slices[i].length
    for i in range(n_rows):
        gleaner.positions[rows[i]] = -1


cdef void glean_rows(
    Gleaner* gleaner, const uint32_t* rows, Py_ssize_t n_rows, ColumnSlice* slices, Py_ssize_t n_slices
) noexcept nogil:
    cdef SortedEntry* entries = gleaner.entries
    cdef uint32_t* holding = <uint32_t*>gleaner.spare  # positions of rows with wanted entries
    cdef Py_ssize_t i, n_holding = 0
    for i in range(n_slices):
        gleaner.places[slices[i].feature], slices[i].length = i, 0
    for i in range(n_rows):
        prefetch(gleaner.by_rows + gleaner.row_starts[rows[min(i + AHEAD, n_rows - 1)]])
        holding[n_holding] = i
        n_holding += visit_row(gleaner, rows[i], i, slices, False)
    for i in range(n_slices):
        slices[i].entries = entries
        entries += slices[i].length
        slices[i].length = 0
    for i in range(n_holding):
        visit_row(gleaner, rows[holding[i]], holding[i], slices, True)
    for i in range(n_slices):
        gleaner.places[slices[i].feature] = -1
        if slices[i].length > 1:
            sort_span(slices + i, gleaner.spare)
        set_slice_length(slices + i, slices[i].length, n_rows)


cdef inline bint visit_row(
    const Gleaner* gleaner, Py_ssize_t row, uint32_t position, ColumnSlice* slices, bint writes
) noexcept nogil:
    """Count its entries of the wanted features, perhaps write them, and say if there are any."""
    cdef const SortedEntry* by_rows = gleaner.by_rows
    cdef const int32_t* places = gleaner.places
    cdef Py_ssize_t i, place
    cdef bint holds = False
    cdef ColumnSlice* slice
    for i in range(gleaner.row_starts[row], gleaner.row_starts[row + 1]):
        place = places[position_of(by_rows[i])]
        if place >= 0:
            slice, holds = slices + place, True
            if writes:
                slice.entries[slice.length] = make_entry(code_of(by_rows[i]), position)
            slice.length += 1
    return holds


cdef inline void sort_span(ColumnSlice* slice, SortedEntry* spare) noexcept nogil:
    cdef SortedEntry varying = 0
    cdef Py_ssize_t i
    for i in range(slice.length):
        varying |= slice.entries[i] ^ slice.entries[0]
    if code_of(varying):
        sort_entries(slice.entries, spare, slice.length, bit_length(code_of(varying)))
