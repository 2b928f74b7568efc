"""Keep many-valued categorical features from winning splits by chance."""

from libc.math cimport sqrt
from libc.string cimport memset

from .sample cimport CLASSES, weight_at
from .sorting cimport make_entry, position_of

cdef double STANDARD_DEVIATIONS = 3


cdef struct Residuals:  # of one category
    double weight
    double squared_sum  # |sum of a_i|^2
    double squares  # sum of |a_i|^2
    double fourth_powers


cdef Explained explain_beyond_chance(
    const Sample* sample, const Group* groups, Py_ssize_t n, double* lanes
) noexcept nogil:
    cdef double explained = 0, between_rows = 0, variance = 0, purity = 0, inverse
    cdef double only_lane = 0  # in a register, unlike `lanes`
    cdef Residuals category
    cdef Py_ssize_t i
    if n == sample.n_rows:
        return Explained(0, 0)
    memset(lanes, 0, sample.n_lanes * sizeof(double))
    for i in range(sample.n_lanes):
        purity += (sample.totals[i] / sample.weight) ** 2
    for i in range(n):
        if groups[i].bucket != NULL:
            category = tallied_residuals(sample, groups[i].bucket)
        elif sample.statistic == CLASSES:
            category = class_residuals(sample, &groups[i], purity, lanes)
        elif sample.n_lanes == 1:
            category = amount_residuals(sample, &groups[i], 1, &only_lane)
        else:
            category = amount_residuals(sample, &groups[i], sample.n_lanes, lanes)
        inverse = 1 / category.weight
        explained += category.squared_sum * inverse
        between_rows += (category.squared_sum - category.squares) * inverse
        variance += 2 * (category.squares ** 2 - category.fourth_powers) * inverse ** 2
    between_rows -= STANDARD_DEVIATIONS * sqrt(max(variance, 0.0))
    return Explained(explained, between_rows / explained if between_rows > 1e-9 * explained else 0)


cdef Py_ssize_t tally_categories(
    const Sample* sample, const uint32_t* codes, Category* categories, Entry* present
) noexcept nogil:
    cdef double weight, amount, residual, total = sample.totals[0], inverse = 1 / sample.weight
    cdef const double* weights = sample.weights
    cdef const double* amounts = sample.amounts
    cdef Category* category
    cdef Py_ssize_t i, n = 0
    for i in range(sample.n_rows):
        weight, amount, category = weight_at(weights, i), amounts[i], categories + codes[i]
        residual = amount - weight * total * inverse
        present[n] = make_entry(codes[i], 0)
        n += category.n_rows == 0
        category.weight += weight
        category.amount += amount
        category.squares += residual * residual
        category.fourth_powers += (residual * residual) * (residual * residual)
        category.n_rows += 1
    return n


cdef inline Residuals tallied_residuals(const Sample* sample, const double* bucket) noexcept nogil:
    cdef double weight = 0, squared_sum = 0, inverse = 1 / sample.weight
    cdef Py_ssize_t lane, n = sample.n_lanes
    if sample.statistic != CLASSES:
        squared_sum = (bucket[1] - bucket[0] * sample.totals[0] * inverse) ** 2
        return Residuals(bucket[0], squared_sum, bucket[2], bucket[3])
    for lane in range(n):
        weight += bucket[lane]
    for lane in range(n):
        squared_sum += (bucket[lane] - weight * sample.totals[lane] * inverse) ** 2
    return Residuals(weight, squared_sum, bucket[n], bucket[n + 1])


cdef inline Residuals amount_residuals(
    const Sample* sample, const Group* group, Py_ssize_t n_lanes, double* sums
) noexcept nogil:
    cdef Residuals category = Residuals(0, 0, 0, 0)
    cdef Py_ssize_t i, lane, position
    cdef double weight, residual, square, inverse = 1 / sample.weight
    for i in range(group.n_rows):
        position = position_of(group.entries[i])
        weight = weight_at(sample.weights, position)
        square = 0
        for lane in range(n_lanes):
            residual = (
                sample.amounts[position * n_lanes + lane] - weight * sample.totals[lane] * inverse
            )
            sums[lane] += residual
            square += residual * residual
        category.weight += weight
        category.squares += square
        category.fourth_powers += square * square
    for lane in range(n_lanes):
        category.squared_sum += sums[lane] ** 2
        sums[lane] = 0
    return category


cdef inline Residuals class_residuals(
    const Sample* sample, const Group* group, double purity, double* class_weights
) noexcept nogil:
    """A residual is a row's class indicator less the shares, whose squares sum to `purity`."""
    cdef Residuals category = Residuals(0, 0, 0, 0)
    cdef Py_ssize_t i, lane, position
    cdef double weight, share, square, inverse = 1 / sample.weight, agreement = 0
    for i in range(group.n_rows):
        position = position_of(group.entries[i])
        weight = weight_at(sample.weights, position)
        lane = sample.lanes[position]
        share = sample.totals[lane] * inverse
        square = weight * weight * (1 - 2 * share + purity)
        category.weight += weight
        category.squares += square
        category.fourth_powers += square * square
        category.squared_sum += weight * (2 * class_weights[lane] + weight)
        class_weights[lane] += weight
        agreement += weight * share
    for i in range(group.n_rows):
        class_weights[sample.lanes[position_of(group.entries[i])]] = 0
    category.squared_sum += category.weight * (category.weight * purity - 2 * agreement)
    return category
