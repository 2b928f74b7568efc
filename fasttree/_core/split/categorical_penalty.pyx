"""Significance penalty, which keeps high-cardinality features from winning splits by chance."""

from libc.math cimport sqrt
from libc.string cimport memset

from ..base.radix_sort cimport make_entry, position_of
from .node_stats cimport MULTICLASS, weight_at

cdef double STANDARD_DEVIATIONS = 3


cdef struct ResidualMoments:  # of one category
    double weight
    double squared_sum  # |sum of a_i|^2
    double squares  # sum of |a_i|^2
    double fourth_powers


cdef Significance compute_significance(
    const NodeStats* stats, const Bin* bins, Py_ssize_t n, double* scratch
) noexcept nogil:
    cdef double explained = 0, excess = 0, variance = 0, purity = 0, inverse
    cdef double only_sum = 0  # stays in a register, unlike `scratch`
    cdef ResidualMoments moments
    cdef Py_ssize_t i
    if n == stats.n_rows:
        return Significance(0, 0)
    memset(scratch, 0, stats.n_sums * sizeof(double))
    for i in range(stats.n_sums):
        purity += (stats.totals[i] / stats.weight) ** 2
    for i in range(n):
        if bins[i].sums != NULL:
            moments = moments_from_sums(stats, bins[i].sums)
        elif stats.kind == MULTICLASS:
            moments = class_moments(stats, &bins[i], purity, scratch)
        elif stats.n_sums == 1:
            moments = output_moments(stats, &bins[i], 1, &only_sum)
        else:
            moments = output_moments(stats, &bins[i], stats.n_sums, scratch)
        inverse = 1 / moments.weight
        explained += moments.squared_sum * inverse
        excess += (moments.squared_sum - moments.squares) * inverse
        variance += 2 * (moments.squares ** 2 - moments.fourth_powers) * inverse ** 2
    excess -= STANDARD_DEVIATIONS * sqrt(max(variance, 0.0))
    return Significance(explained, excess / explained if excess > 1e-9 * explained else 0)


cdef Py_ssize_t build_category_histogram(
    const NodeStats* stats, const uint32_t* codes, CategorySums* categories, SortedEntry* present
) noexcept nogil:
    cdef double weight, y, residual, total = stats.totals[0], inverse = 1 / stats.weight
    cdef const double* weights = stats.weights
    cdef const double* weighted_y = stats.weighted_y
    cdef CategorySums* category
    cdef Py_ssize_t i, n = 0
    for i in range(stats.n_rows):
        weight, y, category = weight_at(weights, i), weighted_y[i], categories + codes[i]
        residual = y - weight * total * inverse
        present[n] = make_entry(codes[i], 0)
        n += category.n_rows == 0
        category.weight += weight
        category.sum_y += y
        category.squares += residual * residual
        category.fourth_powers += (residual * residual) * (residual * residual)
        category.n_rows += 1
    return n


cdef inline ResidualMoments moments_from_sums(
    const NodeStats* stats, const double* sums
) noexcept nogil:
    cdef double weight = 0, squared_sum = 0, inverse = 1 / stats.weight
    cdef Py_ssize_t k, n = stats.n_sums
    if stats.kind != MULTICLASS:
        squared_sum = (sums[1] - sums[0] * stats.totals[0] * inverse) ** 2
        return ResidualMoments(sums[0], squared_sum, sums[2], sums[3])
    for k in range(n):
        weight += sums[k]
    for k in range(n):
        squared_sum += (sums[k] - weight * stats.totals[k] * inverse) ** 2
    return ResidualMoments(weight, squared_sum, sums[n], sums[n + 1])


cdef inline ResidualMoments output_moments(
    const NodeStats* stats, const Bin* bin, Py_ssize_t n_sums, double* sums
) noexcept nogil:
    cdef ResidualMoments moments = ResidualMoments(0, 0, 0, 0)
    cdef Py_ssize_t i, k, position
    cdef double weight, residual, square, inverse = 1 / stats.weight
    for i in range(bin.n_rows):
        position = position_of(bin.entries[i])
        weight, square = weight_at(stats.weights, position), 0
        for k in range(n_sums):
            residual = stats.weighted_y[position * n_sums + k] - weight * stats.totals[k] * inverse
            sums[k] += residual
            square += residual * residual
        moments.weight += weight
        moments.squares += square
        moments.fourth_powers += square * square
    for k in range(n_sums):
        moments.squared_sum += sums[k] ** 2
        sums[k] = 0
    return moments


cdef inline ResidualMoments class_moments(
    const NodeStats* stats, const Bin* bin, double purity, double* class_weights
) noexcept nogil:
    """A residual is a one-hot label minus the probabilities, whose squares sum to `purity`."""
    cdef ResidualMoments moments = ResidualMoments(0, 0, 0, 0)
    cdef Py_ssize_t i, k, position
    cdef double weight, probability, square, inverse = 1 / stats.weight, agreement = 0
    for i in range(bin.n_rows):
        position = position_of(bin.entries[i])
        weight, k = weight_at(stats.weights, position), stats.class_index[position]
        probability = stats.totals[k] * inverse
        square = weight * weight * (1 - 2 * probability + purity)
        moments.weight += weight
        moments.squares += square
        moments.fourth_powers += square * square
        moments.squared_sum += weight * (2 * class_weights[k] + weight)
        class_weights[k] += weight
        agreement += weight * probability
    for i in range(bin.n_rows):
        class_weights[stats.class_index[position_of(bin.entries[i])]] = 0
    moments.squared_sum += moments.weight * (moments.weight * purity - 2 * agreement)
    return moments
