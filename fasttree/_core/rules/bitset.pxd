# Bitsets of rows: arrays of words, in which bit b of word w stands for row 64 w + b.
#
# - Bits past the last row are zero.
# - `weights` has one entry per row, or is NULL if every row weighs 1.
from libc.stdint cimport uint64_t

from ..base.platform cimport lowest_bit

ctypedef uint64_t Word

cdef enum:
    WORD_ROWS = 64


cdef struct RuleCounts:  # the weight of some rows, by whether they are of a given class
    double correct
    double wrong


cdef inline Py_ssize_t count_words(Py_ssize_t n_rows) noexcept nogil:
    return (n_rows + WORD_ROWS - 1) // WORD_ROWS


cdef inline Py_ssize_t pop_row(Word* rows, Py_ssize_t word) noexcept nogil:
    """Clear the first row of a non-zero word, and return its number."""
    cdef Py_ssize_t row = word * WORD_ROWS + lowest_bit(rows[0])
    rows[0] &= rows[0] - 1
    return row


cdef inline int popcount(Word rows) noexcept nogil:
    """Sums of 2, 4 and 8 bits in turn, since baseline x86-64 has no instruction for it."""
    rows -= (rows >> 1) & 0x5555555555555555ULL
    rows = (rows & 0x3333333333333333ULL) + ((rows >> 2) & 0x3333333333333333ULL)
    return (((rows + (rows >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56


cdef inline double weight_of(Word rows, Py_ssize_t word, const double* weights) noexcept nogil:
    cdef double total = 0
    if weights == NULL:
        return popcount(rows)
    while rows:
        total += weights[pop_row(&rows, word)]
    return total


cdef inline RuleCounts count_rows(
    Word rows, Word of_class, Py_ssize_t word, const double* weights
) noexcept nogil:
    return RuleCounts(
        weight_of(rows & of_class, word, weights), weight_of(rows & ~of_class, word, weights)
    )


cdef inline RuleCounts add_counts(RuleCounts a, RuleCounts b, double sign) noexcept nogil:
    return RuleCounts(a.correct + sign * b.correct, a.wrong + sign * b.wrong)
