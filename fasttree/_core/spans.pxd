# A node is a slice of an array of rows and, if its search needs them, a span for each feature that
# may still vary in it, in ascending order. Partitions are stable, so that reads by row run forward.
#
# - The span of a LISTED column is the node's own stretch of that column's entries, in ascending
#   order. Positions count from the node's first row. Rows with the common value have no entry.
# - Only the span of a LISTED column has entries.
# - A span of length 0 is known to be constant, and is dropped from the node's children.
from libc.stdint cimport int32_t, uint32_t

from .contest cimport Split
from .sorting cimport Entry, code_of
from .table cimport Column


cdef struct Span:
    int32_t feature
    int32_t length
    Entry* entries


cdef struct Move:  # how a node's rows went to its children
    uint32_t* destinations  # by old position: twice the new position, plus the side
    Py_ssize_t[2] n_rows


# `positions` maps a row to its position, or to -1 to leave it out; NULL keeps all in place.
cdef void span_start(
    Span* span, const Column* column, const int32_t* positions, Py_ssize_t n_rows
) noexcept nogil

# Write each row's side into `destinations`.
cdef void choose_sides_listed(
    const Split* split, const Column* column, const Span* span, Py_ssize_t n_rows,
    uint32_t* destinations,
) noexcept nogil

# Stable partitions. `spill` has room for the right side and one more.
cdef void move_rows(Move* move, uint32_t* rows, Py_ssize_t n_rows, uint32_t* spill) noexcept nogil
# Choose the sides too, on any other column, and keep `destinations` only if they are `wanted`.
# Also turns the codes of a RANKED threshold in `cut` into rows that have them.
cdef void part_rows(
    Move* move, const Split* split, const Column* column, uint32_t* rows, Py_ssize_t n_rows,
    uint32_t* spill, uint32_t* cut, bint wanted,
) noexcept nogil
cdef void move_span(const Move* move, Span* left, Span* right, Entry* spill) noexcept nogil


cdef inline void set_length(Span* span, Py_ssize_t n, Py_ssize_t n_rows) noexcept nogil:
    if n == n_rows and n and code_of(span.entries[0]) == code_of(span.entries[n - 1]):
        n = 0
    span.length = n


cdef inline Py_ssize_t drop_constant(Span* spans, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, n_kept = 0
    for i in range(n):
        spans[n_kept] = spans[i]
        n_kept += spans[n_kept].length != 0
    return n_kept


cdef inline Span* find_span(Span* spans, Py_ssize_t n, int32_t feature) noexcept nogil:
    """The first span at or after `feature`, or the last one."""
    cdef Py_ssize_t half
    while n > 1:
        half = n >> 1
        spans += half if spans[half - 1].feature < feature else 0
        n -= half
    return spans
