"""ROC AUC for many classes, accumulated over blocks of rows."""

from libc.stdint cimport int64_t


def add_concordant_pairs(
    const double[:, :] scores, const int64_t[::1] labels, const double[::1] weights,
    const int64_t[::1] starts, const double[::1] positives, const double[::1] weight_before,
    double[::1] totals,
):
    """For each class, add the weight of the pairs in which one of its rows outscores one of these.

    Only rows of other classes count, and ties count half. Class c's own rows have the ascending
    scores `positives[starts[c]:starts[c + 1]]`. `weight_before` is the cumulative sum of their
    weights, starting from 0, so it is one longer than `positives`.
    """
    cdef Py_ssize_t row, column, below, above, stop
    cdef double score
    with nogil:
        for row in range(scores.shape[0]):
            for column in range(scores.shape[1]):
                if column == labels[row]:
                    continue
                score, stop = scores[row, column], starts[column + 1]
                below = above = bisect(&positives[0], starts[column], stop, score, False)
                if below < stop and positives[below] == score:
                    above = bisect(&positives[0], below, stop, score, True)
                totals[column] += weights[row] * (
                    weight_before[stop] - (weight_before[below] + weight_before[above]) / 2
                )


cdef inline Py_ssize_t bisect(
    const double* values, Py_ssize_t start, Py_ssize_t stop, double limit, bint inclusive
) noexcept nogil:
    """The index after the range's last value that is below `limit`, or equal if `inclusive`."""
    cdef Py_ssize_t middle
    while start < stop:
        middle = (start + stop) >> 1
        if values[middle] < limit or (inclusive and values[middle] == limit):
            start = middle + 1
        else:
            stop = middle
    return start
