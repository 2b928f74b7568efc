# Weighted sums of columns, which are the costly kind of generated feature.
#
# - The terms are added in order, from zero, so that every function here gives the same bits.
# - A NaN among the inputs is replaced by its term's fill, which may be NaN too.
from libc.stdint cimport int32_t

from ..base.simd_double cimport N_LANES, SimdDouble, broadcast, load, store, where_nan

cdef enum:
    ROW_STEP = 32  # four of the widest vectors


cdef struct Terms:
    const int32_t* inputs  # the position of each one's column in a tile
    const double* weights
    const double* fills
    Py_ssize_t n


cdef inline SimdDouble filled(const double* first, SimdDouble fill) noexcept nogil:
    cdef SimdDouble values = load(first)
    return where_nan(values, fill, values)


cdef inline void sum_tile(
    const Terms* terms, const double* tile, Py_ssize_t n_rows, double* sums
) noexcept nogil:
    """The tile is by column and row. `n_rows` is a multiple of `ROW_STEP`."""
    cdef Py_ssize_t block, row, i
    cdef const double* x
    cdef SimdDouble a, b, c, d, weight, fill
    for block in range(n_rows // (4 * N_LANES)):
        row = block * 4 * N_LANES
        a = b = c = d = broadcast(0)
        for i in range(terms.n):
            x = tile + terms.inputs[i] * n_rows + row
            weight, fill = broadcast(terms.weights[i]), broadcast(terms.fills[i])
            a = a + weight * filled(x, fill)
            b = b + weight * filled(x + N_LANES, fill)
            c = c + weight * filled(x + 2 * N_LANES, fill)
            d = d + weight * filled(x + 3 * N_LANES, fill)
        store(sums + row, a)
        store(sums + row + N_LANES, b)
        store(sums + row + 2 * N_LANES, c)
        store(sums + row + 3 * N_LANES, d)


cdef inline double term_at(const Terms* terms, Py_ssize_t i, const double* row) noexcept nogil:
    cdef double value = row[terms.inputs[i]]
    return terms.weights[i] * (value if value == value else terms.fills[i])


cdef inline double sum_row(
    const Terms* terms, const double* row, Py_ssize_t first, double total
) noexcept nogil:
    """Add the terms from `first` on."""
    cdef Py_ssize_t i
    for i in range(first, terms.n):
        total += term_at(terms, i, row)
    return total


cdef inline void sum_row_four_times(
    const Terms* terms, const double* row, double* sums
) noexcept nogil:
    """Each addition waits for the one before it, so four sums advance together."""
    cdef Py_ssize_t i, n = min(terms[0].n, terms[1].n, terms[2].n, terms[3].n)
    cdef double a = 0, b = 0, c = 0, d = 0
    for i in range(n):
        a += term_at(terms, i, row)
        b += term_at(terms + 1, i, row)
        c += term_at(terms + 2, i, row)
        d += term_at(terms + 3, i, row)
    sums[0], sums[1] = sum_row(terms, row, n, a), sum_row(terms + 1, row, n, b)
    sums[2], sums[3] = sum_row(terms + 2, row, n, c), sum_row(terms + 3, row, n, d)
