"""Samples that are far smaller than their table: which rows are drawn, and their columns' ranges.

A sample is drawn without replacement, is listed in ascending order, and is the same on every
platform. Unlike those of `data/row_sampling.pyx`, it does not cost a number for each row.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

import numpy as np

from ..base.platform cimport lowest_bit
from ..base.random cimport splitmix64, uniform_double, uniform_index
from ..data.matrix cimport Matrix

cnp.import_array()


def draw_uniformly(Py_ssize_t n_rows, Py_ssize_t n_draws, uint64_t seed):
    """Floyd's algorithm."""
    cdef uint64_t[::1] is_drawn = np.zeros(n_rows // 64 + 1, np.uint64)
    cdef uint64_t start = splitmix64(seed)
    cdef Py_ssize_t last
    for last in range(n_rows - n_draws, n_rows):
        if not set_bit(&is_drawn[0], uniform_index(last + 1, splitmix64(start + last))):
            set_bit(&is_drawn[0], last)
    return list_bits(is_drawn, n_draws)


def draw_by_weight(
    const double[::1] weights, const double[::1] cumulative, Py_ssize_t n_draws, uint64_t seed
):
    """Each draw is in proportion to the weights, which are positive, of the rows that are left."""
    cdef uint64_t[::1] is_drawn = np.zeros(len(weights) // 64 + 1, np.uint64)
    cdef uint64_t counter = splitmix64(seed)
    cdef Py_ssize_t row, last = len(weights) - 1, n_drawn = 0
    cdef double drawn_weight = 0
    while n_drawn < n_draws:
        if drawn_weight > cumulative[last] / 2:  # most draws would now be repeats
            rest = np.array(weights)
            rest[list_bits(is_drawn, n_drawn)] = 0
            cumulative, drawn_weight = np.cumsum(rest), 0
        counter += 1
        row = find_row(cumulative, uniform_double(splitmix64(counter)) * cumulative[last])
        if set_bit(&is_drawn[0], row):
            n_drawn, drawn_weight = n_drawn + 1, drawn_weight + weights[row]
    return list_bits(is_drawn, n_draws)


def find_ranges(Matrix matrix not None, const uint32_t[::1] rows, const uint32_t[::1] columns):
    """For each of some numeric columns: its minimum, its maximum, and how many rows it lacks.

    If it lacks them all, the minimum is infinity and the maximum is minus infinity.
    """
    cdef double[:, ::1] ranges = np.empty((len(columns), 3))
    cdef Py_ssize_t i, j
    cdef double value, lowest, highest, n_missing
    for j in range(columns.shape[0]):
        lowest, highest, n_missing = INFINITY, -INFINITY, 0
        for i in range(rows.shape[0]):
            value = matrix.value_at(rows[i], columns[j]).nearest
            lowest = value if value < lowest else lowest
            highest = value if value > highest else highest
            n_missing += value != value
        ranges[j, 0], ranges[j, 1], ranges[j, 2] = lowest, highest, n_missing
    return ranges.base


cdef inline bint set_bit(uint64_t* bits, Py_ssize_t index) noexcept nogil:
    """Return whether it was clear."""
    cdef uint64_t word = bits[index >> 6]
    bits[index >> 6] |= 1ULL << (index & 63)
    return bits[index >> 6] != word


cdef object list_bits(const uint64_t[::1] bits, Py_ssize_t count):
    cdef cnp.npy_intp size = count
    cdef cnp.ndarray listed = cnp.PyArray_EMPTY(1, &size, cnp.NPY_UINT32, False)
    cdef uint32_t* indices = <uint32_t*>listed.data
    cdef Py_ssize_t i, n = 0
    cdef uint64_t word
    for i in range(bits.shape[0]):
        word = bits[i]
        while word:
            indices[n], word, n = 64 * i + lowest_bit(word), word & (word - 1), n + 1
    return listed


cdef inline Py_ssize_t find_row(const double[::1] cumulative, double point) noexcept nogil:
    """The first row whose running total exceeds the point; the last if there is none."""
    cdef Py_ssize_t half, row = 0, n = cumulative.shape[0]
    while n > 1:
        half = n >> 1
        row += half if cumulative[row + half - 1] <= point else 0
        n -= half
    return row
