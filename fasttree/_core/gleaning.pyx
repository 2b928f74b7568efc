"""Make the spans of a node of a sparse table when they are needed."""

from libc.string cimport memset

from .arena cimport arena_take, arena_take_zeroed
from .platform cimport bit_length, prefetch
from .sorting cimport code_of, make_entry, position_of, sort_entries
from .spans cimport drop_constant, set_length, span_start
from .table cimport row_of

cdef enum:
    # In entries of a row that are passed over:
    COST_OF_SORTING = 8
    COST_OF_LISTED = 3  # an entry of a column
    COST_OF_COLUMN = 30

    AHEAD = 6  # rows or columns that are fetched early


cdef int gleaner_allocate(Gleaner* gleaner, Table table, Arena* arena) except -1:
    cdef Py_ssize_t n_rows = table.n_rows, n_columns = table.n_columns
    gleaner.positions = <int32_t*>arena_take(arena, n_rows * sizeof(int32_t))
    gleaner.places = <int32_t*>arena_take(arena, n_columns * sizeof(int32_t))
    gleaner.entries = <Entry*>arena_take(arena, (table.matrix.n_values + 1) * sizeof(Entry))
    gleaner.spare = <Entry*>arena_take(arena, max(n_rows, n_columns) * sizeof(Entry))
    if arena.exhausted:
        raise MemoryError
    if table.by_rows == NULL:
        list_by_rows(table, gleaner.entries)
    memset(gleaner.positions, -1, n_rows * sizeof(int32_t))
    memset(gleaner.places, -1, n_columns * sizeof(int32_t))
    gleaner.columns, gleaner.n_rows = table.columns, n_rows
    gleaner.row_starts, gleaner.by_rows = table.row_starts, table.by_rows
    gleaner.per_row = <double>table.row_starts[n_rows] / n_rows
    gleaner.per_column = <double>table.row_starts[n_rows] / n_columns
    return 0


cdef int list_by_rows(Table table, Entry* scratch) except -1:
    cdef Arena* arena = table.arenas
    cdef int64_t* starts = <int64_t*>arena_take_zeroed(arena, (table.n_rows + 2) * sizeof(int64_t))
    cdef Entry* by_rows = <Entry*>arena_take(arena, table.matrix.n_values * sizeof(Entry))
    cdef const Column* column
    cdef Py_ssize_t feature, i, row
    cdef Span span = Span(0, 0, scratch)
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
        span_start(&span, table.columns + feature, NULL, -1)
        for i in range(span.length):
            row = position_of(scratch[i])
            by_rows[starts[row + 1]] = make_entry(code_of(scratch[i]), feature)
            starts[row + 1] += 1
    table.row_starts, table.by_rows = starts, by_rows
    return 0


cdef Py_ssize_t glean(
    Gleaner* gleaner, const uint32_t* rows, Py_ssize_t n_rows, Span* spans, Py_ssize_t n_spans
) noexcept nogil:
    cdef double in_rows = n_rows * gleaner.per_row, in_columns = n_spans * gleaner.per_column
    if n_spans == 1:  # looking up the lengths of many would cost a small node too much
        in_columns = gleaner.columns[spans.feature].length
    in_rows += COST_OF_SORTING * in_columns * n_rows / gleaner.n_rows
    if COST_OF_LISTED * in_columns + COST_OF_COLUMN * n_spans + n_rows < in_rows:
        glean_columns(gleaner, rows, n_rows, spans, n_spans)
    else:
        glean_rows(gleaner, rows, n_rows, spans, n_spans)
    return drop_constant(spans, n_spans)


cdef Py_ssize_t glean_all(
    Gleaner* gleaner, const uint32_t* rows, Py_ssize_t n_rows, Span* spans
) noexcept nogil:
    cdef Entry* present = gleaner.entries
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
        spans[i].feature = code_of(present[i])
    glean_rows(gleaner, rows, n_rows, spans, n)
    return drop_constant(spans, n)


cdef void glean_columns(
    Gleaner* gleaner, const uint32_t* rows, Py_ssize_t n_rows, Span* spans, Py_ssize_t n_spans
) noexcept nogil:
    cdef Entry* entries = gleaner.entries
    cdef const Column* later
    cdef Py_ssize_t i
    for i in range(n_spans):
        prefetch(&gleaner.columns[spans[i].feature].view.indices)
        prefetch(&gleaner.columns[spans[i].feature].indices)
    for i in range(n_rows):
        gleaner.positions[rows[i]] = i
    for i in range(n_spans):
        later = gleaner.columns + spans[min(i + AHEAD, n_spans - 1)].feature
        prefetch(later.indices)
        prefetch(later.view.indices)
        spans[i].entries = entries
        span_start(spans + i, gleaner.columns + spans[i].feature, gleaner.positions, n_rows)
        entries += spans[i].length
    for i in range(n_rows):
        gleaner.positions[rows[i]] = -1


cdef void glean_rows(
    Gleaner* gleaner, const uint32_t* rows, Py_ssize_t n_rows, Span* spans, Py_ssize_t n_spans
) noexcept nogil:
    cdef Entry* entries = gleaner.entries
    cdef uint32_t* holding = <uint32_t*>gleaner.spare  # positions of rows with wanted entries
    cdef Py_ssize_t i, n_holding = 0
    for i in range(n_spans):
        gleaner.places[spans[i].feature], spans[i].length = i, 0
    for i in range(n_rows):
        prefetch(gleaner.by_rows + gleaner.row_starts[rows[min(i + AHEAD, n_rows - 1)]])
        holding[n_holding] = i
        n_holding += visit_row(gleaner, rows[i], i, spans, False)
    for i in range(n_spans):
        spans[i].entries = entries
        entries += spans[i].length
        spans[i].length = 0
    for i in range(n_holding):
        visit_row(gleaner, rows[holding[i]], holding[i], spans, True)
    for i in range(n_spans):
        gleaner.places[spans[i].feature] = -1
        if spans[i].length > 1:
            sort_span(spans + i, gleaner.spare)
        set_length(spans + i, spans[i].length, n_rows)


cdef inline bint visit_row(
    const Gleaner* gleaner, Py_ssize_t row, uint32_t position, Span* spans, bint writes
) noexcept nogil:
    """Count its entries of the wanted features, perhaps write them, and say if there are any."""
    cdef const Entry* by_rows = gleaner.by_rows
    cdef const int32_t* places = gleaner.places
    cdef Py_ssize_t i, place
    cdef bint holds = False
    cdef Span* span
    for i in range(gleaner.row_starts[row], gleaner.row_starts[row + 1]):
        place = places[position_of(by_rows[i])]
        if place >= 0:
            span, holds = spans + place, True
            if writes:
                span.entries[span.length] = make_entry(code_of(by_rows[i]), position)
            span.length += 1
    return holds


cdef inline void sort_span(Span* span, Entry* spare) noexcept nogil:
    cdef Entry varying = 0
    cdef Py_ssize_t i
    for i in range(span.length):
        varying |= span.entries[i] ^ span.entries[0]
    if code_of(varying):
        sort_entries(span.entries, spare, span.length, bit_length(code_of(varying)))
