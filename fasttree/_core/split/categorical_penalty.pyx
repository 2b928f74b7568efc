"""Keep many-valued categorical features from winning splits by chance."""

from libc.math cimport sqrt
from libc.string cimport memset

from ..base.radix_sort cimport make_entry, position_of
from .node_stats cimport MULTICLASS, weight_at

cdef double STANDARD_DEVIATIONS = 3


cdef struct Residuals:  # of one category
    double weight
    double squared_sum  # |sum of a_i|^2
    double squares  # sum of |a_i|^2
    double fourth_powers


cdef Explained explain_beyond_chance(
    const NodeStats* stats, const Bin* groups, Py_ssize_t n, double* lanes
) noexcept nogil:
    cdef double explained = 0, between_rows = 0, variance = 0, purity = 0, inverse
    cdef double only_lane = 0  # in a register, unlike `lanes`
    cdef Residuals category
    cdef Py_ssize_t i
    if n == stats.n_rows:
        return Explained(0, 0)
    memset(lanes, 0, stats.n_sums * sizeof(double))
    for i in range(stats.n_sums):
        purity += (stats.totals[i] / stats.weight) ** 2
    for i in range(n):
        if groups[i].sums != NULL:
            category = tallied_residuals(stats, groups[i].sums)
        elif stats.kind == MULTICLASS:
            category = class_residuals(stats, &groups[i], purity, lanes)
        elif stats.n_sums == 1:
            category = amount_residuals(stats, &groups[i], 1, &only_lane)
        else:
            category = amount_residuals(stats, &groups[i], stats.n_sums, lanes)
        inverse = 1 / category.weight
        explained += category.squared_sum * inverse
        between_rows += (category.squared_sum - category.squares) * inverse
        variance += 2 * (category.squares ** 2 - category.fourth_powers) * inverse ** 2
    between_rows -= STANDARD_DEVIATIONS * sqrt(max(variance, 0.0))
    return Explained(explained, between_rows / explained if between_rows > 1e-9 * explained else 0)


cdef Py_ssize_t tally_categories(
    const NodeStats* stats, const uint32_t* codes, Category* categories, SortedEntry* present
) noexcept nogil:
    cdef double weight, sum_y, residual, total = stats.totals[0], inverse = 1 / stats.weight
    cdef const double* weights = stats.weights
    cdef const double* weighted_y = stats.weighted_y
    cdef Category* category
    cdef Py_ssize_t i, n = 0
    for i in range(stats.n_rows):
        weight, sum_y, category = weight_at(weights, i), weighted_y[i], categories + codes[i]
        residual = sum_y - weight * total * inverse
        present[n] = make_entry(codes[i], 0)
        n += category.n_rows == 0
        category.weight += weight
        category.sum_y += sum_y
        category.squares += residual * residual
        category.fourth_powers += (residual * residual) * (residual * residual)
        category.n_rows += 1
    return n


cdef inline Residuals tallied_residuals(const NodeStats* stats, const double* sums) noexcept nogil:
    cdef double weight = 0, squared_sum = 0, inverse = 1 / stats.weight
    cdef Py_ssize_t lane, n = stats.n_sums
    if stats.kind != MULTICLASS:
        squared_sum = (sums[1] - sums[0] * stats.totals[0] * inverse) ** 2
        return Residuals(sums[0], squared_sum, sums[2], sums[3])
    for lane in range(n):
        weight += sums[lane]
    for lane in range(n):
        squared_sum += (sums[lane] - weight * stats.totals[lane] * inverse) ** 2
    return Residuals(weight, squared_sum, sums[n], sums[n + 1])


cdef inline Residuals amount_residuals(
    const NodeStats* stats, const Bin* group, Py_ssize_t n_sums, double* sums
) noexcept nogil:
    cdef Residuals category = Residuals(0, 0, 0, 0)
    cdef Py_ssize_t i, lane, position
    cdef double weight, residual, square, inverse = 1 / stats.weight
    for i in range(group.n_rows):
        position = position_of(group.entries[i])
        weight = weight_at(stats.weights, position)
        square = 0
        for lane in range(n_sums):
            residual = (
                stats.weighted_y[position * n_sums + lane] - weight * stats.totals[lane] * inverse
            )
            sums[lane] += residual
            square += residual * residual
        category.weight += weight
        category.squares += square
        category.fourth_powers += square * square
    for lane in range(n_sums):
        category.squared_sum += sums[lane] ** 2
        sums[lane] = 0
    return category


cdef inline Residuals class_residuals(
    const NodeStats* stats, const Bin* group, double purity, double* class_weights
) noexcept nogil:
    """A residual is a row's class indicator less the shares, whose squares sum to `purity`."""
    cdef Residuals category = Residuals(0, 0, 0, 0)
    cdef Py_ssize_t i, lane, position
    cdef double weight, share, square, inverse = 1 / stats.weight, agreement = 0
    for i in range(group.n_rows):
        position = position_of(group.entries[i])
        weight = weight_at(stats.weights, position)
        lane = stats.class_index[position]
        share = stats.totals[lane] * inverse
        square = weight * weight * (1 - 2 * share + purity)
        category.weight += weight
        category.squares += square
        category.fourth_powers += square * square
        category.squared_sum += weight * (2 * class_weights[lane] + weight)
        class_weights[lane] += weight
        agreement += weight * share
    for i in range(group.n_rows):
        class_weights[stats.class_index[position_of(group.entries[i])]] = 0
    category.squared_sum += category.weight * (category.weight * purity - 2 * agreement)
    return category
