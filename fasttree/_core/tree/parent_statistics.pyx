"""The statistics of a binary split, as they follow from those of its children.

Nodes are numbered through all the trees. `lefts` has each one's first child, which comes after it
and is not the last node, or 0 unless it has two. `starts` divides `values` among the nodes.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint32_t

from ..base.fast_math cimport bits_to_double, double_to_bits


def average_children(
    const int64_t[::1] lefts, const int64_t[::1] starts, const double[::1] weight,
    double[::1] values,
):
    """Give each split the weighted mean of its children's values."""
    cdef Py_ssize_t node, i
    with nogil:
        for node in range(lefts.shape[0] - 1, -1, -1):
            if lefts[node]:
                for i in range(starts[node], starts[node + 1]):
                    values[i] = 0
                xor_with_mean(node, lefts[node], &starts[0], &weight[0], &values[0])


def xor_with_estimates(
    const int64_t[::1] lefts, const int64_t[::1] starts, uint32_t[::1] n_samples,
    double[::1] weight, double[::1] values, bint restores,
):
    """Leave only the bits that differ from an estimate; or else, from those, restore the numbers.

    A split's estimates are its children's sums and mean. A leaf's weight is estimated by its rows.
    """
    cdef Py_ssize_t i, node, left, n_nodes = lefts.shape[0]
    with nogil:
        for i in range(n_nodes):  # in the order in which the children hold their true numbers
            node = n_nodes - 1 - i if restores else i
            left = lefts[node]
            if left:
                n_samples[node] ^= n_samples[left] + n_samples[left + 1]
                weight[node] = xor(weight[node], weight[left] + weight[left + 1])
                xor_with_mean(node, left, &starts[0], &weight[0], &values[0])
            else:
                weight[node] = xor(weight[node], n_samples[node])


cdef void xor_with_mean(
    Py_ssize_t node, Py_ssize_t left, const int64_t* starts, const double* weight, double* values
) noexcept nogil:
    cdef Py_ssize_t i, n = starts[node + 1] - starts[node]
    cdef double mean, fraction = weight[left + 1] / (weight[left] + weight[left + 1])
    cdef const double* children = values + starts[left]
    if starts[left + 2] - starts[left] != 2 * n:
        return
    values += starts[node]
    for i in range(n):
        mean = children[i] + (children[n + i] - children[i]) * fraction
        values[i] = xor(values[i], mean if fabs(mean) < INFINITY else 0)  # NaN's bits vary by CPU


cdef inline double xor(double a, double b) noexcept nogil:
    return bits_to_double(double_to_bits(a) ^ double_to_bits(b))
