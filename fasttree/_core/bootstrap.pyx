"""Draw rows. Each function returns how often each row is drawn, the same on every platform."""

from libc.math cimport exp
from libc.stdint cimport uint32_t, uint64_t

import numpy as np

from .seeds cimport as_share, below, scramble

cdef enum:
    MOST_DRAWS = 256  # of one row, whose mean is at most 100


def count_draws(Py_ssize_t n_rows, Py_ssize_t n_draws, uint64_t seed):
    """Evenly, with replacement."""
    cdef double[::1] counts = np.zeros(n_rows)
    cdef uint64_t start = scramble(seed)
    cdef Py_ssize_t i
    with nogil:
        for i in range(n_draws):
            counts[below(n_rows, scramble(start + i))] += 1
    return counts.base


def choose_rows(Py_ssize_t n_rows, Py_ssize_t n_draws, uint64_t seed):
    """Evenly, without replacement."""
    cdef double[::1] counts = np.empty(n_rows)
    cdef uint64_t start = scramble(seed)
    cdef Py_ssize_t i, chosen
    with nogil:
        for i in range(n_rows):
            chosen = below(n_rows - i, scramble(start + i)) < n_draws
            counts[i], n_draws = chosen, n_draws - chosen
    return counts.base


def share_by_key(const uint64_t[::1] keys, uint64_t seed):
    """Not a count, but a number from 0 to 1 for each row, wherever it is in the table."""
    cdef double[::1] shares = np.empty(len(keys))
    cdef uint64_t start = scramble(seed)
    cdef Py_ssize_t i
    with nogil:
        for i in range(keys.shape[0]):
            shares[i] = as_share(scramble(keys[i] ^ start))
    return shares.base


def count_draws_by_key(const uint64_t[::1] keys, double mean, uint64_t seed):
    """With replacement, from a table too large to see whole: Poisson's counts."""
    cdef double[::1] counts = share_by_key(keys, seed)
    cdef double[MOST_DRAWS] limits
    cdef double chance = exp(-mean), total = 0
    cdef Py_ssize_t i, count
    for i in range(MOST_DRAWS):
        total += chance
        limits[i], chance = total, chance * mean / (i + 1)
    limits[MOST_DRAWS - 1] = 1
    with nogil:
        for i in range(counts.shape[0]):
            count = (counts[i] >= limits[0]) + (counts[i] >= limits[1]) + (counts[i] >= limits[2])
            while counts[i] >= limits[count]:
                count += 1
            counts[i] = count
    return counts.base


def count_uneven_draws_by_key(const uint64_t[::1] keys, const double[::1] means, uint64_t seed):
    """The same, with a mean for each row."""
    cdef double[::1] counts = share_by_key(keys, seed)
    cdef double chance, total
    cdef Py_ssize_t i, count
    if means.shape[0] != keys.shape[0]:
        raise ValueError("there must be one mean for each key")
    with nogil:
        for i in range(counts.shape[0]):
            count = 0
            total = chance = exp(-means[i])
            while counts[i] >= total and count < MOST_DRAWS - 1:
                count += 1
                chance *= means[i] / count
                total += chance
            counts[i] = count
    return counts.base


def count_weighted_draws(const double[::1] weights, Py_ssize_t n_draws, uint64_t seed):
    """With replacement, in proportion to the weights, at least one of which is positive."""
    cdef Py_ssize_t i, row, n_rows = len(weights)
    cdef double[::1] counts = np.zeros(n_rows), limits = np.cumsum(weights)
    cdef uint32_t[::1] guide = np.zeros(n_rows + 1, np.uint32)  # first row, by n-th of the total
    cdef uint64_t start = scramble(seed)
    cdef double point, total = limits[n_rows - 1]
    with nogil:
        for i in range(n_rows):
            limits[i] = limits[i] / total * n_rows
            guide[<Py_ssize_t>limits[i]] = i + 1
        row = 0
        for i in range(n_rows):
            row, guide[i] = max(row, <Py_ssize_t>guide[i]), row
        for i in range(n_draws):
            point = as_share(scramble(start + i)) * n_rows
            row = guide[<Py_ssize_t>point]
            row += limits[row] <= point  # twice without a branch is nearly always enough
            row += limits[row] <= point
            while limits[row] <= point:
                row += 1
            counts[row] += 1
    return counts.base
