"""Hand a node's rows and sorted entries down to any number of children, in fractions if need be."""

from libc.stdlib cimport malloc
from libc.string cimport memcpy, memset

from .buds cimport Lot, lot_release
from .items cimport count_below
from .sample cimport weight_at
from .sorting cimport code_of, make_entry, position_of
from .spans cimport drop_constant, move_span, set_length
from .table cimport MOST_COUNTED_CODES
from .targets cimport weight_of_row


cdef inline uint32_t part_of_missing(const Plan* plan) noexcept nogil:
    return plan.n_branches if plan.missing_child < 0 else plan.missing_child


cdef inline uint32_t part_of(const Plan* plan, const Column* column, uint32_t code) noexcept nogil:
    if code == column.missing_code:
        return part_of_missing(plan)
    return position_of(plan.entries[count_below(plan.entries, plan.n_entries - 1, code)])


cdef void choose_parts_counted(
    const Plan* plan, const Column* column, const uint8_t* codes, Py_ssize_t width,
    const Bud* bud, uint32_t* destinations,
) noexcept nogil:
    cdef uint32_t[MOST_COUNTED_CODES] parts
    cdef Py_ssize_t i
    if bud.n_rows < column.length:
        for i in range(bud.n_rows):
            destinations[i] = part_of(plan, column, codes[bud.rows[i] * width])
        return
    for i in range(column.length):
        parts[i] = part_of(plan, column, i)
    for i in range(bud.n_rows):
        destinations[i] = parts[codes[bud.rows[i] * width]]


cdef void choose_parts_listed(
    const Plan* plan, const Column* column, const Span* span, const Bud* bud,
    uint32_t* destinations,
) noexcept nogil:
    cdef uint32_t code, part = part_of(plan, column, column.common_code)
    cdef const Entry* bound = plan.entries
    cdef const Entry* last = plan.entries + plan.n_entries - 1
    cdef Py_ssize_t i
    for i in range(bud.n_rows if span.length < bud.n_rows else 0):
        destinations[i] = part
    for i in range(span.length):
        code = code_of(span.entries[i])
        while bound < last and code_of(bound[0]) < code:
            bound += 1
        part = part_of_missing(plan) if code == column.missing_code else position_of(bound[0])
        destinations[position_of(span.entries[i])] = part


cdef void divide_rows(
    Division* division, Bud* bud, const Sample* sample, uint32_t* destinations, Entry* spill
) noexcept nogil:
    cdef Part* parts = division.parts
    cdef Part* part
    cdef Py_ssize_t i, n = bud.n_rows
    division.n_rows = n
    memset(parts, 0, division.n_parts * sizeof(Part))
    for i in range(n):
        part = &parts[destinations[i]]
        division.moves[i] = make_entry(destinations[i], part.n_rows)
        part.n_rows += 1
        part.weight += weight_at(sample.weights, i)
    for i in range(1, division.n_parts):
        parts[i].start = parts[i - 1].start + parts[i - 1].n_rows
    for i in range(n):
        (<uint32_t*>spill)[new_place(division, i)] = bud.rows[i]
    memcpy(bud.rows, spill, n * sizeof(uint32_t))
    if bud.weights != NULL:
        for i in range(n):
            (<double*>spill)[new_place(division, i)] = bud.weights[i]
        memcpy(bud.weights, spill, n * sizeof(double))
    division.halving.destinations = NULL
    if division.n_parts == 3 and parts[2].n_rows == 0:
        for i in range(n):
            destinations[i] += 2 * position_of(division.moves[i])
        division.halving.destinations = destinations
        division.halving.n_rows[0], division.halving.n_rows[1] = parts[0].n_rows, parts[1].n_rows


cdef inline Py_ssize_t new_place(const Division* division, Py_ssize_t position) noexcept nogil:
    cdef Entry move = division.moves[position]
    return division.parts[code_of(move)].start + position_of(move)


cdef void divide_span(
    const Division* division, const Span* spans, Py_ssize_t index, Entry* spill, int32_t* cursors
) noexcept nogil:
    cdef Span span = spans[index], strays = span
    cdef Py_ssize_t i, start = 0, last = division.n_parts - 1
    cdef const Part* part
    cdef Span[2] halves
    if span.entries != NULL and division.halving.destinations != NULL:
        halves[0] = span
        move_span(&division.halving, &halves[0], &halves[1], spill)
        for i in range(2):
            if division.parts[i].spans != NULL:
                division.parts[i].spans[index] = halves[i]
        return
    if span.entries != NULL:
        scatter(division, span, spill, cursors)
        strays.entries += cursors[last - 1]
        strays.length -= cursors[last - 1]
    for i in range(last):
        part = &division.parts[i]
        if part.spans != NULL:
            part.spans[index] = span
            if division.with_strays:
                part.spans[division.n_spans + index] = strays
        if span.entries == NULL:
            continue
        if part.spans != NULL:
            part.spans[index].entries += start
            part.spans[index].length = cursors[i] - start
            if not division.with_strays:
                set_length(&part.spans[index], cursors[i] - start, part.n_rows)
        start = cursors[i]


cdef inline void scatter(
    const Division* division, Span span, Entry* spill, int32_t* cursors
) noexcept nogil:
    """Sort a span's entries by part, and leave in `cursors` where each part ends."""
    cdef const Entry* moves = division.moves
    cdef Py_ssize_t i
    cdef int32_t count, start = 0
    cdef Entry move
    for i in range(division.n_parts):
        cursors[i] = division.parts[i].n_rows if span.length == division.n_rows else 0
    for i in range(span.length if span.length < division.n_rows else 0):
        cursors[code_of(moves[position_of(span.entries[i])])] += 1
    for i in range(division.n_parts):
        count, cursors[i] = cursors[i], start
        start += count
    for i in range(span.length):
        move = moves[position_of(span.entries[i])]
        start = cursors[code_of(move)]
        cursors[code_of(move)] = start + 1
        spill[start] = make_entry(code_of(span.entries[i]), position_of(move))
    memcpy(span.entries, spill, span.length * sizeof(Entry))


cdef bint take_in_strays(Bud* bud, const Goal* goal) noexcept nogil:
    cdef Py_ssize_t i, old, n_entries = 0, n_rows = bud.n_rows + bud.strays.n_rows
    cdef Span* spans = bud.spans
    cdef Lot* lot
    cdef double* weights
    cdef Entry* entries
    cdef uint32_t* rows
    for i in range(2 * bud.n_spans):
        n_entries += spans[i].length if spans[i].entries != NULL else 0
    lot = <Lot*>malloc(sizeof(Lot) + n_entries * sizeof(Entry) + n_rows * (sizeof(double) + 4))
    if lot == NULL:
        return False
    lot.n_claims = 1
    weights = <double*>(lot + 1)
    entries = <Entry*>(weights + n_rows)
    rows = <uint32_t*>(entries + n_entries)

    for i in range(n_rows):
        old = i if i < bud.n_rows else i - bud.n_rows + bud.strays.offset
        rows[i] = bud.rows[old]
        weights[i] = weight_of_row(goal, rows[i]) if bud.weights == NULL else bud.weights[old]
    for i in range(bud.n_rows, n_rows):
        weights[i] *= bud.strays.share
    for i in range(bud.n_spans):
        if spans[i].entries != NULL:
            n_entries = spans[i].length + spans[bud.n_spans + i].length
            merge(spans[i], spans[bud.n_spans + i], bud.n_rows, entries)
            spans[i].entries = entries
            set_length(&spans[i], n_entries, n_rows)
            entries += n_entries
    lot_release(bud.lot)
    bud.lot, bud.rows, bud.weights = lot, rows, weights
    bud.n_rows, bud.strays.n_rows, bud.n_spans = n_rows, 0, drop_constant(spans, bud.n_spans)
    return True


cdef inline void merge(Span own, Span strays, Entry offset, Entry* merged) noexcept nogil:
    """`offset` is added to the strays' positions."""
    cdef Py_ssize_t i = 0, j = 0
    cdef bint own_first
    while i < own.length and j < strays.length:
        own_first = own.entries[i] < strays.entries[j] + offset
        merged[i + j] = min(own.entries[i], strays.entries[j] + offset)
        i += own_first
        j += not own_first
    memcpy(merged + i + j, own.entries + i, (own.length - i) * sizeof(Entry))
    for i in range(j, strays.length):
        merged[own.length + i] = strays.entries[i] + offset
