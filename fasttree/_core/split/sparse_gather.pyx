"""On-demand slices of a sparse table."""

cimport cython
from libc.string cimport memset

from ..base.arena cimport arena_alloc, arena_alloc_zeroed
from ..base.platform cimport bit_length, prefetch
from ..base.radix_sort cimport code_of, make_entry, position_of, sort_entries
from ..data.encoded_table cimport row_of
from .node_columns cimport drop_constant, fill_slice, set_slice_length

cdef enum:
    # Costs, relative to skipping one CSR entry:
    SORT_COST = 8
    COLUMN_ENTRY_COST = 3
    COLUMN_COST = 30

    PREFETCH_DISTANCE = 6  # rows or columns


cdef int gatherer_allocate(SparseGatherer* gatherer, EncodedTable table, Arena* arena) except -1:
    cdef Py_ssize_t n_rows = table.n_rows, n_columns = table.n_columns
    cdef Py_ssize_t n_values = table.matrix.n_values, n_scratch = max(n_rows, n_columns)
    gatherer.positions = <int32_t*>arena_alloc(arena, n_rows * sizeof(int32_t))
    gatherer.slice_index = <int32_t*>arena_alloc(arena, n_columns * sizeof(int32_t))
    gatherer.entries = <SortedEntry*>arena_alloc(arena, (n_values + 1) * sizeof(SortedEntry))
    gatherer.scratch = <SortedEntry*>arena_alloc(arena, n_scratch * sizeof(SortedEntry))
    if arena.exhausted:
        raise MemoryError
    with cython.critical_section(table):
        if table.csr_entries == NULL:
            build_csr(table, gatherer.entries)
    memset(gatherer.positions, -1, n_rows * sizeof(int32_t))
    memset(gatherer.slice_index, -1, n_columns * sizeof(int32_t))
    gatherer.columns, gatherer.n_rows = table.columns, n_rows
    gatherer.indptr, gatherer.csr = table.csr_indptr, table.csr_entries
    gatherer.per_row = <double>table.csr_indptr[n_rows] / n_rows
    gatherer.per_column = <double>table.csr_indptr[n_rows] / n_columns
    return 0


cdef int build_csr(EncodedTable table, SortedEntry* scratch) except -1:
    cdef Arena* arena = table.arenas
    cdef Py_ssize_t feature, i, row, n_values = table.matrix.n_values
    cdef int64_t* indptr = <int64_t*>arena_alloc_zeroed(arena, (table.n_rows + 2) * sizeof(int64_t))
    cdef SortedEntry* csr = <SortedEntry*>arena_alloc(arena, n_values * sizeof(SortedEntry))
    cdef const EncodedColumn* column
    cdef ColumnSlice slice = ColumnSlice(0, 0, scratch)
    if arena.exhausted:
        arena.exhausted = False  # a later splitter may try again
        raise MemoryError
    for feature in range(table.n_columns):
        column = table.columns + feature
        for i in range(column.length):
            indptr[row_of(column, column.indices[i] >> 1) + 2] += 1
    for row in range(table.n_rows):
        indptr[row + 2] += indptr[row + 1]
    for feature in range(table.n_columns):  # indptr[row + 1] is the row's write cursor
        fill_slice(&slice, table.columns + feature, NULL, -1)
        for i in range(slice.length):
            row = position_of(scratch[i])
            csr[indptr[row + 1]] = make_entry(code_of(scratch[i]), feature)
            indptr[row + 1] += 1
    table.csr_indptr, table.csr_entries = indptr, csr
    return 0


cdef Py_ssize_t gather_slices(
    SparseGatherer* gatherer, const uint32_t* rows, Py_ssize_t n_rows, ColumnSlice* slices,
    Py_ssize_t n,
) noexcept nogil:
    cdef double row_cost = n_rows * gatherer.per_row, n_entries = n * gatherer.per_column
    if n == 1:  # looking up the lengths of many columns would cost a small node too much
        n_entries = gatherer.columns[slices.feature].length
    row_cost += SORT_COST * n_entries * n_rows / gatherer.n_rows
    if COLUMN_ENTRY_COST * n_entries + COLUMN_COST * n + n_rows < row_cost:
        gather_from_columns(gatherer, rows, n_rows, slices, n)
    else:
        gather_from_rows(gatherer, rows, n_rows, slices, n)
    return drop_constant(slices, n)


cdef Py_ssize_t gather_all_slices(
    SparseGatherer* gatherer, const uint32_t* rows, Py_ssize_t n_rows, ColumnSlice* slices
) noexcept nogil:
    cdef SortedEntry* present = gatherer.entries
    cdef Py_ssize_t position, i, n = 0
    cdef uint32_t feature, highest = 0
    for position in range(n_rows):
        for i in range(gatherer.indptr[rows[position]], gatherer.indptr[rows[position] + 1]):
            feature = position_of(gatherer.csr[i])
            present[n], highest = make_entry(feature, 0), max(highest, feature)
            n += gatherer.slice_index[feature] < 0
            gatherer.slice_index[feature] = 0
    sort_entries(present, gatherer.scratch, n, bit_length(highest))
    for i in range(n):
        slices[i].feature = code_of(present[i])
    gather_from_rows(gatherer, rows, n_rows, slices, n)
    return drop_constant(slices, n)


cdef void gather_from_columns(
    SparseGatherer* gatherer, const uint32_t* rows, Py_ssize_t n_rows, ColumnSlice* slices,
    Py_ssize_t n,
) noexcept nogil:
    cdef SortedEntry* entries = gatherer.entries
    cdef const EncodedColumn* later
    cdef Py_ssize_t i
    for i in range(n):
        prefetch(&gatherer.columns[slices[i].feature].view.indices)
        prefetch(&gatherer.columns[slices[i].feature].indices)
    for i in range(n_rows):
        gatherer.positions[rows[i]] = i
    for i in range(n):
        later = gatherer.columns + slices[min(i + PREFETCH_DISTANCE, n - 1)].feature
        prefetch(later.indices)
        prefetch(later.view.indices)
        slices[i].entries = entries
        fill_slice(slices + i, gatherer.columns + slices[i].feature, gatherer.positions, n_rows)
        entries += slices[i].length
    for i in range(n_rows):
        gatherer.positions[rows[i]] = -1


cdef void gather_from_rows(
    SparseGatherer* gatherer, const uint32_t* rows, Py_ssize_t n_rows, ColumnSlice* slices,
    Py_ssize_t n,
) noexcept nogil:
    """One pass counts each slice's entries, and a second writes them."""
    cdef SortedEntry* entries = gatherer.entries
    cdef uint32_t* hits = <uint32_t*>gatherer.scratch  # positions of rows with wanted entries
    cdef Py_ssize_t i, n_hits = 0
    for i in range(n):
        gatherer.slice_index[slices[i].feature], slices[i].length = i, 0
    for i in range(n_rows):
        prefetch(gatherer.csr + gatherer.indptr[rows[min(i + PREFETCH_DISTANCE, n_rows - 1)]])
        hits[n_hits] = i
        n_hits += visit_row(gatherer, rows[i], i, slices, False)
    for i in range(n):
        slices[i].entries = entries
        entries += slices[i].length
        slices[i].length = 0
    for i in range(n_hits):
        visit_row(gatherer, rows[hits[i]], hits[i], slices, True)
    for i in range(n):
        gatherer.slice_index[slices[i].feature] = -1
        if slices[i].length > 1:
            sort_slice(slices + i, gatherer.scratch)
        set_slice_length(slices + i, slices[i].length, n_rows)


cdef inline bint visit_row(
    const SparseGatherer* gatherer, Py_ssize_t row, uint32_t position, ColumnSlice* slices,
    bint write,
) noexcept nogil:
    """Count, and perhaps write, its entries of the wanted features. Return whether it has any."""
    cdef const SortedEntry* csr = gatherer.csr
    cdef const int32_t* slice_index = gatherer.slice_index
    cdef Py_ssize_t i, index
    cdef bint found = False
    cdef ColumnSlice* slice
    for i in range(gatherer.indptr[row], gatherer.indptr[row + 1]):
        index = slice_index[position_of(csr[i])]
        if index >= 0:
            slice, found = slices + index, True
            if write:
                slice.entries[slice.length] = make_entry(code_of(csr[i]), position)
            slice.length += 1
    return found


cdef inline void sort_slice(ColumnSlice* slice, SortedEntry* scratch) noexcept nogil:
    cdef SortedEntry varying = 0
    cdef Py_ssize_t i
    for i in range(slice.length):
        varying |= slice.entries[i] ^ slice.entries[0]
    if code_of(varying):
        sort_entries(slice.entries, scratch, slice.length, bit_length(code_of(varying)))
