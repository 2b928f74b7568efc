# An extra tree tries one split on each feature. The node's seed gives the feature a ticket, and
# the ticket gives a threshold, spread evenly between the node's lowest and highest value, and a
# side for missing values. Each category, and missing among them, stands for a random number.
#
# A lottery does that for a few columns side by side, and sums the rows that go left.
#
# - Columns are not PRESORTED.
# - Where all known values are equal, they go left and the missing ones right.
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ..base.random cimport splitmix64, uniform_double
from ..base.simd_double cimport (
    N_LANES, SimdDouble, broadcast, load, maximum, minimum, store, where_less, where_nan,
)
from ..data.encoded_table cimport (
    BYTE_CODES, RAW, CodeView, EncodedColumn, code_at, codes_for_node, view_for_node,
)
from ..data.matrix cimport FLOAT32, ColumnView, double_at
from .criteria cimport GINI
from .node_stats cimport MULTICLASS, SCALAR, NodeStats, StatsKind, weight_at


cdef enum:
    TICKETS = 8
    ROWS_AT_ONCE = 128  # stay in the first-level cache while each column is read
    MOST_ROWS_HELD = 8192  # the latest; any before them are read twice


cdef struct Outcomes:  # by column
    double[TICKETS] lowest
    double[TICKETS] highest
    double[TICKETS] thresholds
    double[TICKETS] missing_left  # 1 or 0
    double[TICKETS] n_missing
    double[TICKETS] n_rows
    double[TICKETS] weights
    double[TICKETS] weighted_y  # PAIR
    double[TICKETS] rates  # as in a ledger; infinite if there is no bound, negative if no split


cdef struct Lottery:
    double[MOST_ROWS_HELD][TICKETS] values
    Outcomes outcomes
    double* classes  # CLASSES: by lane, then by column
    const EncodedColumn* columns[TICKETS]
    uint64_t[TICKETS] tickets
    Py_ssize_t n_columns


cdef inline uint64_t ticket_for(uint64_t seed, uint64_t feature) noexcept nogil:
    return splitmix64(seed - (feature + 1 << 32))


cdef inline bint sends_missing_left(uint64_t ticket) noexcept nogil:
    return ticket & 1


cdef inline double number_for_category(uint64_t ticket, uint32_t code) noexcept nogil:
    return uniform_double(splitmix64(ticket + code))


cdef inline double threshold_within(double lowest, double highest, double share) noexcept nogil:
    """At least the lowest and, if they differ, under the highest, even if they are infinite."""
    cdef double[TICKETS] thresholds
    store(thresholds, thresholds_within(broadcast(lowest), broadcast(highest), broadcast(share)))
    return thresholds[0]


cdef inline SimdDouble thresholds_within(SimdDouble lowest, SimdDouble highest, SimdDouble share) noexcept nogil:
    cdef SimdDouble bottom = maximum(lowest, broadcast(-DBL_MAX)), top = minimum(highest, broadcast(DBL_MAX))
    cdef SimdDouble point = maximum(bottom * (broadcast(1.0) - share) + top * share, lowest)
    return where_less(point, highest, point, lowest)


cdef inline bint goes_left(double value, double threshold, double missing_left) noexcept nogil:
    return (value <= threshold) | ((value != value) & (missing_left > 0))


cdef inline void hold_lottery(Lottery* lottery, const NodeStats* stats) noexcept nogil:
    cdef Outcomes* outcomes = &lottery.outcomes
    cdef Py_ssize_t i, n, start = 0, n_rows = stats.n_rows
    cdef Py_ssize_t n_parts = (lottery.n_columns + N_LANES - 1) // N_LANES
    for i in range(TICKETS):
        outcomes.lowest[i], outcomes.highest[i] = INFINITY, -INFINITY
        outcomes.n_missing[i] = outcomes.n_rows[i] = outcomes.weights[i] = outcomes.weighted_y[i] = 0
    for i in range(TICKETS):
        outcomes.thresholds[i] = uniform_double(lottery.tickets[i])
        outcomes.missing_left[i] = sends_missing_left(lottery.tickets[i])
    for i in range(TICKETS * stats.n_sums if stats.kind == MULTICLASS else 0):
        lottery.classes[i] = 0
    while start < n_rows:
        n = read_rows(lottery, stats, start)
        for i in range(n_parts):
            find_extremes(lottery, start % MOST_ROWS_HELD, n, N_LANES * i)
        start += ROWS_AT_ONCE
    for i in range(n_parts):
        draw_thresholds(outcomes, N_LANES * i)
    while start:  # backwards, since the last rows are at hand; the sums are exact in any order
        start -= ROWS_AT_ONCE
        if start + MOST_ROWS_HELD < n_rows:
            read_rows(lottery, stats, start)
        for i in range(n_parts):
            sum_left(lottery, stats, start, N_LANES * i)
    for i in range(n_parts):
        rate_outcomes(lottery, stats, N_LANES * i)


cdef inline Py_ssize_t read_rows(
    Lottery* lottery, const NodeStats* stats, Py_ssize_t start
) noexcept nogil:
    cdef Py_ssize_t i, n = min(stats.n_rows - start, <Py_ssize_t>ROWS_AT_ONCE)
    for i in range(lottery.n_columns):
        read_column(
            lottery.columns[i], lottery.tickets[i], stats.rows + start, n, stats.n_rows,
            &lottery.values[start % MOST_ROWS_HELD][i],
        )
    return n


cdef inline void read_column(
    const EncodedColumn* column, uint64_t ticket, const uint32_t* rows, Py_ssize_t n,
    Py_ssize_t n_in_node, double* values,
) noexcept nogil:
    """Into every TICKETS-th of `values`."""
    cdef CodeView codes = codes_for_node(column, n_in_node)
    cdef const double* of_code = column.values
    cdef double[ROWS_AT_ONCE] numbers
    cdef ColumnView view
    cdef Py_ssize_t i, n_codes
    if column.layout == RAW:
        view = view_for_node(column, n_in_node)
        for i in range(n if view.dtype == FLOAT32 and view.missing_mask == NULL else 0):
            values[TICKETS * i] = (<const float*>(view.data + rows[i] * view.stride))[0]
        for i in range(0 if view.dtype == FLOAT32 and view.missing_mask == NULL else n):
            values[TICKETS * i] = double_at(&column.view, rows[i])
        return
    if column.view.categorical:
        n_codes = column.length if column.layout == BYTE_CODES else column.n_codes
        if 2 * n_codes > n:
            for i in range(n):
                values[TICKETS * i] = number_for_category(ticket, code_at(codes, rows[i]))
            return
        for i in range(n_codes):
            numbers[i] = number_for_category(ticket, i)
        of_code = numbers
    for i in range(n):
        values[TICKETS * i] = of_code[code_at(codes, rows[i])]


# Each of the rest is for the N_LANES columns from `first` on.
cdef inline void find_extremes(
    Lottery* lottery, Py_ssize_t start, Py_ssize_t n, Py_ssize_t first
) noexcept nogil:
    cdef Outcomes* outcomes = &lottery.outcomes
    cdef SimdDouble lowest = load(&outcomes.lowest[first]), highest = load(&outcomes.highest[first])
    cdef SimdDouble values, n_missing = load(&outcomes.n_missing[first])
    cdef SimdDouble one = broadcast(1.0), zero = broadcast(0.0)
    cdef Py_ssize_t row
    for row in range(start, start + n):
        values = load(&lottery.values[row][first])
        lowest, highest = minimum(values, lowest), maximum(values, highest)
        n_missing += where_nan(values, one, zero)
    store(&outcomes.lowest[first], lowest)
    store(&outcomes.highest[first], highest)
    store(&outcomes.n_missing[first], n_missing)


cdef inline void draw_thresholds(Outcomes* outcomes, Py_ssize_t first) noexcept nogil:
    """From the shares that stand in their place."""
    cdef SimdDouble lowest = load(&outcomes.lowest[first]), highest = load(&outcomes.highest[first])
    cdef SimdDouble drawn = thresholds_within(lowest, highest, load(&outcomes.thresholds[first]))
    cdef SimdDouble missing_left = load(&outcomes.missing_left[first])
    store(&outcomes.thresholds[first], where_less(lowest, highest, drawn, broadcast(INFINITY)))
    store(&outcomes.missing_left[first], where_less(lowest, highest, missing_left, broadcast(0.0)))


cdef inline void sum_left(
    Lottery* lottery, const NodeStats* stats, Py_ssize_t start, Py_ssize_t first
) noexcept nogil:
    cdef Outcomes* outcomes = &lottery.outcomes
    cdef SimdDouble thresholds = load(&outcomes.thresholds[first]), one = broadcast(1.0), zero = broadcast(0.0)
    cdef SimdDouble missing_left = load(&outcomes.missing_left[first]), values, left, weight
    cdef SimdDouble n_rows = load(&outcomes.n_rows[first]), weights = load(&outcomes.weights[first])
    cdef SimdDouble weighted_y = load(&outcomes.weighted_y[first])
    cdef const double* row_weights = stats.weights
    cdef const double* row_amounts = stats.weighted_y
    cdef const int32_t* lanes = stats.class_index
    cdef StatsKind kind = stats.kind
    cdef double* classes = lottery.classes + first
    cdef Py_ssize_t row
    cdef double* of_class
    for row in range(start, min(stats.n_rows, start + ROWS_AT_ONCE)):
        values = load(&lottery.values[row & (MOST_ROWS_HELD - 1)][first])
        left = where_nan(values, missing_left, where_less(thresholds, values, zero, one))
        weight = left * broadcast(weight_at(row_weights, row))
        n_rows += left
        weights += weight
        if kind == SCALAR:
            weighted_y += left * broadcast(row_amounts[row])
        elif kind == MULTICLASS:
            of_class = classes + TICKETS * lanes[row]
            store(of_class, load(of_class) + weight)
    store(&outcomes.n_rows[first], n_rows)
    store(&outcomes.weights[first], weights)
    store(&outcomes.weighted_y[first], weighted_y)


cdef inline void rate_outcomes(
    Lottery* lottery, const NodeStats* stats, Py_ssize_t first
) noexcept nogil:
    cdef Outcomes* outcomes = &lottery.outcomes
    cdef SimdDouble weight = load(&outcomes.weights[first]), rest = broadcast(stats.weight) - weight
    cdef SimdDouble part, rate = broadcast(INFINITY), zero = broadcast(0.0), terms = zero, rest_terms = zero
    cdef Py_ssize_t lane
    if stats.kind == SCALAR:
        part = load(&outcomes.weighted_y[first])
        part = part * rest - (broadcast(stats.totals[0]) - part) * weight
        rate = part * part / (weight * rest)
    elif stats.kind == MULTICLASS and stats.criterion == GINI and not stats.fractional:
        for lane in range(stats.n_sums):
            part = load(lottery.classes + TICKETS * lane + first)
            terms += part * part
            part = broadcast(stats.totals[lane]) - part
            rest_terms += part * part
        rate = (terms * rest + rest_terms * weight) / (weight * rest)
    store(&outcomes.rates[first], where_less(zero, weight * rest, rate, broadcast(-1.0)))
