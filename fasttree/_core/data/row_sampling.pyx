"""Bootstrap and subsampling: how often each row is drawn, the same on every platform."""

from libc.math cimport exp
from libc.stdint cimport uint32_t, uint64_t

import numpy as np

from ..base.random cimport splitmix64, uniform_double, uniform_index

cdef enum:
    MAX_DRAWS = 256  # of one row, whose mean is at most 100


def bootstrap_counts(Py_ssize_t n_rows, Py_ssize_t n_draws, uint64_t seed):
    """Uniformly, with replacement."""
    cdef double[::1] counts = np.zeros(n_rows)
    cdef uint64_t start = splitmix64(seed)
    cdef Py_ssize_t i
    with nogil:
        for i in range(n_draws):
            counts[uniform_index(n_rows, splitmix64(start + i))] += 1
    return counts.base


def subsample_counts(Py_ssize_t n_rows, Py_ssize_t n_draws, uint64_t seed):
    """Uniformly, without replacement."""
    cdef double[::1] counts = np.empty(n_rows)
    cdef uint64_t start = splitmix64(seed)
    cdef Py_ssize_t i, is_drawn
    with nogil:
        for i in range(n_rows):
            is_drawn = uniform_index(n_rows - i, splitmix64(start + i)) < n_draws
            counts[i], n_draws = is_drawn, n_draws - is_drawn
    return counts.base


def uniform_by_key(const uint64_t[::1] keys, uint64_t seed):
    """A number in [0, 1) for each row that depends on its key, and not on its position."""
    cdef double[::1] uniforms = np.empty(len(keys))
    cdef uint64_t start = splitmix64(seed)
    cdef Py_ssize_t i
    with nogil:
        for i in range(keys.shape[0]):
            uniforms[i] = uniform_double(splitmix64(keys[i] ^ start))
    return uniforms.base


def poisson_counts_by_key(const uint64_t[::1] keys, mean, uint64_t seed):
    """Poisson bootstrap, for a table too large to see whole. `mean` is a number, or one per key."""
    cdef const double[:] means = np.broadcast_to(np.asarray(mean, np.float64), keys.shape[0])
    cdef double[::1] counts = uniform_by_key(keys, seed)
    cdef double rate = -1, p0 = 0, p1 = 0, p2 = 0, probability, cdf
    cdef Py_ssize_t i, count
    with nogil:
        for i in range(counts.shape[0]):
            if means[i] != rate:
                rate, p0 = means[i], exp(-means[i])
                p1, p2 = p0 * rate, p0 * rate * rate / 2
            probability, cdf = p2, p0 + p1 + p2
            count = (counts[i] >= p0) + (counts[i] >= p0 + p1)  # the usual counts, without a branch
            while counts[i] >= cdf and count < MAX_DRAWS - 1:
                count += 1
                probability = probability * rate / count
                cdf += probability
            counts[i] = count
    return counts.base


def weighted_bootstrap_counts(const double[::1] weights, Py_ssize_t n_draws, uint64_t seed):
    """With replacement, in proportion to the weights, at least one of which is positive."""
    cdef Py_ssize_t i, row, n_rows = len(weights)
    cdef double[::1] counts = np.zeros(n_rows), cdf = np.cumsum(weights)
    cdef uint32_t[::1] guide = np.zeros(n_rows + 1, np.uint32)  # guide table into the CDF
    cdef uint64_t start = splitmix64(seed)
    cdef double point, total = cdf[n_rows - 1]
    with nogil:
        for i in range(n_rows):
            cdf[i] = cdf[i] / total * n_rows
            guide[<Py_ssize_t>cdf[i]] = i + 1
        row = 0
        for i in range(n_rows):
            row, guide[i] = max(row, <Py_ssize_t>guide[i]), row
        for i in range(n_draws):
            point = uniform_double(splitmix64(start + i)) * n_rows
            row = guide[<Py_ssize_t>point]
            row += cdf[row] <= point  # twice without a branch is nearly always enough
            row += cdf[row] <= point
            while cdf[row] <= point:
                row += 1
            counts[row] += 1
    return counts.base
