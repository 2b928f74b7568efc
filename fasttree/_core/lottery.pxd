# An extra tree tries one split on each feature. The node's seed gives the feature a ticket, and
# the ticket gives a threshold, spread evenly between the node's lowest and highest value, and a
# side for missing values. Each category, and missing among them, stands for a random number.
#
# A lottery does that for a few columns side by side, and sums the rows that go left.
#
# - Columns are not LISTED.
# - Where all known values are equal, they go left and the missing ones right.
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t

from .criteria cimport GINI
from .lanes cimport N_LANES, Lanes, higher, if_below, if_nan, load, lower, spread, store
from .matrix cimport FLOAT32, View, double_at
from .sample cimport CLASSES, PAIR, Sample, Statistic, weight_at
from .seeds cimport as_share, scramble
from .table cimport COUNTED, RAW, Codes, Column, code_in, codes_for, view_for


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
    double[TICKETS] amounts  # PAIR
    double[TICKETS] rates  # as in a ledger; infinite if there is no bound, negative if no split


cdef struct Lottery:
    double[MOST_ROWS_HELD][TICKETS] values
    Outcomes outcomes
    double* classes  # CLASSES: by lane, then by column
    const Column* columns[TICKETS]
    uint64_t[TICKETS] tickets
    Py_ssize_t n_columns


cdef inline uint64_t ticket_for(uint64_t seed, uint64_t feature) noexcept nogil:
    return scramble(seed - (feature + 1 << 32))


cdef inline bint sends_missing_left(uint64_t ticket) noexcept nogil:
    return ticket & 1


cdef inline double number_for_category(uint64_t ticket, uint32_t code) noexcept nogil:
    return as_share(scramble(ticket + code))


cdef inline double threshold_within(double lowest, double highest, double share) noexcept nogil:
    """At least the lowest and, if they differ, under the highest, even if they are infinite."""
    cdef double[TICKETS] thresholds
    store(thresholds, thresholds_within(spread(lowest), spread(highest), spread(share)))
    return thresholds[0]


cdef inline Lanes thresholds_within(Lanes lowest, Lanes highest, Lanes share) noexcept nogil:
    cdef Lanes bottom = higher(lowest, spread(-DBL_MAX)), top = lower(highest, spread(DBL_MAX))
    cdef Lanes point = higher(bottom * (spread(1.0) - share) + top * share, lowest)
    return if_below(point, highest, point, lowest)


cdef inline bint goes_left(double value, double threshold, double missing_left) noexcept nogil:
    return (value <= threshold) | ((value != value) & (missing_left > 0))


cdef inline void hold_lottery(Lottery* lottery, const Sample* sample) noexcept nogil:
    cdef Outcomes* outcomes = &lottery.outcomes
    cdef Py_ssize_t i, n, start = 0, n_rows = sample.n_rows
    cdef Py_ssize_t n_parts = (lottery.n_columns + N_LANES - 1) // N_LANES
    for i in range(TICKETS):
        outcomes.lowest[i], outcomes.highest[i] = INFINITY, -INFINITY
        outcomes.n_missing[i] = outcomes.n_rows[i] = outcomes.weights[i] = outcomes.amounts[i] = 0
    for i in range(TICKETS):
        outcomes.thresholds[i] = as_share(lottery.tickets[i])
        outcomes.missing_left[i] = sends_missing_left(lottery.tickets[i])
    for i in range(TICKETS * sample.n_lanes if sample.statistic == CLASSES else 0):
        lottery.classes[i] = 0
    while start < n_rows:
        n = read_rows(lottery, sample, start)
        for i in range(n_parts):
            find_extremes(lottery, start % MOST_ROWS_HELD, n, N_LANES * i)
        start += ROWS_AT_ONCE
    for i in range(n_parts):
        draw_thresholds(outcomes, N_LANES * i)
    while start:  # backwards, since the last rows are at hand; the sums are exact in any order
        start -= ROWS_AT_ONCE
        if start + MOST_ROWS_HELD < n_rows:
            read_rows(lottery, sample, start)
        for i in range(n_parts):
            sum_left(lottery, sample, start, N_LANES * i)
    for i in range(n_parts):
        rate_outcomes(lottery, sample, N_LANES * i)


cdef inline Py_ssize_t read_rows(
    Lottery* lottery, const Sample* sample, Py_ssize_t start
) noexcept nogil:
    cdef Py_ssize_t i, n = min(sample.n_rows - start, <Py_ssize_t>ROWS_AT_ONCE)
    for i in range(lottery.n_columns):
        read_column(
            lottery.columns[i], lottery.tickets[i], sample.rows + start, n, sample.n_rows,
            &lottery.values[start % MOST_ROWS_HELD][i],
        )
    return n


cdef inline void read_column(
    const Column* column, uint64_t ticket, const uint32_t* rows, Py_ssize_t n,
    Py_ssize_t n_in_node, double* values,
) noexcept nogil:
    """Into every TICKETS-th of `values`."""
    cdef Codes codes = codes_for(column, n_in_node)
    cdef const double* of_code = column.values
    cdef double[ROWS_AT_ONCE] numbers
    cdef View view
    cdef Py_ssize_t i, n_codes
    if column.layout == RAW:
        view = view_for(column, n_in_node)
        for i in range(n if view.dtype == FLOAT32 and view.gaps == NULL else 0):
            values[TICKETS * i] = (<const float*>(view.data + rows[i] * view.stride))[0]
        for i in range(0 if view.dtype == FLOAT32 and view.gaps == NULL else n):
            values[TICKETS * i] = double_at(&column.view, rows[i])
        return
    if column.view.categorical:
        n_codes = column.length if column.layout == COUNTED else column.n_codes
        if 2 * n_codes > n:
            for i in range(n):
                values[TICKETS * i] = number_for_category(ticket, code_in(codes, rows[i]))
            return
        for i in range(n_codes):
            numbers[i] = number_for_category(ticket, i)
        of_code = numbers
    for i in range(n):
        values[TICKETS * i] = of_code[code_in(codes, rows[i])]


# Each of the rest is for the N_LANES columns from `first` on.
cdef inline void find_extremes(
    Lottery* lottery, Py_ssize_t start, Py_ssize_t n, Py_ssize_t first
) noexcept nogil:
    cdef Outcomes* outcomes = &lottery.outcomes
    cdef Lanes lowest = load(&outcomes.lowest[first]), highest = load(&outcomes.highest[first])
    cdef Lanes values, n_missing = load(&outcomes.n_missing[first])
    cdef Lanes one = spread(1.0), zero = spread(0.0)
    cdef Py_ssize_t row
    for row in range(start, start + n):
        values = load(&lottery.values[row][first])
        lowest, highest = lower(values, lowest), higher(values, highest)
        n_missing += if_nan(values, one, zero)
    store(&outcomes.lowest[first], lowest)
    store(&outcomes.highest[first], highest)
    store(&outcomes.n_missing[first], n_missing)


cdef inline void draw_thresholds(Outcomes* outcomes, Py_ssize_t first) noexcept nogil:
    """From the shares that stand in their place."""
    cdef Lanes lowest = load(&outcomes.lowest[first]), highest = load(&outcomes.highest[first])
    cdef Lanes drawn = thresholds_within(lowest, highest, load(&outcomes.thresholds[first]))
    cdef Lanes missing_left = load(&outcomes.missing_left[first])
    store(&outcomes.thresholds[first], if_below(lowest, highest, drawn, spread(INFINITY)))
    store(&outcomes.missing_left[first], if_below(lowest, highest, missing_left, spread(0.0)))


cdef inline void sum_left(
    Lottery* lottery, const Sample* sample, Py_ssize_t start, Py_ssize_t first
) noexcept nogil:
    cdef Outcomes* outcomes = &lottery.outcomes
    cdef Lanes thresholds = load(&outcomes.thresholds[first]), one = spread(1.0), zero = spread(0.0)
    cdef Lanes missing_left = load(&outcomes.missing_left[first]), values, left, weight
    cdef Lanes n_rows = load(&outcomes.n_rows[first]), weights = load(&outcomes.weights[first])
    cdef Lanes amounts = load(&outcomes.amounts[first])
    cdef const double* row_weights = sample.weights
    cdef const double* row_amounts = sample.amounts
    cdef const int32_t* lanes = sample.lanes
    cdef Statistic statistic = sample.statistic
    cdef double* classes = lottery.classes + first
    cdef Py_ssize_t row
    cdef double* of_class
    for row in range(start, min(sample.n_rows, start + ROWS_AT_ONCE)):
        values = load(&lottery.values[row & (MOST_ROWS_HELD - 1)][first])
        left = if_nan(values, missing_left, if_below(thresholds, values, zero, one))
        weight = left * spread(weight_at(row_weights, row))
        n_rows += left
        weights += weight
        if statistic == PAIR:
            amounts += left * spread(row_amounts[row])
        elif statistic == CLASSES:
            of_class = classes + TICKETS * lanes[row]
            store(of_class, load(of_class) + weight)
    store(&outcomes.n_rows[first], n_rows)
    store(&outcomes.weights[first], weights)
    store(&outcomes.amounts[first], amounts)


cdef inline void rate_outcomes(
    Lottery* lottery, const Sample* sample, Py_ssize_t first
) noexcept nogil:
    cdef Outcomes* outcomes = &lottery.outcomes
    cdef Lanes weight = load(&outcomes.weights[first]), rest = spread(sample.weight) - weight
    cdef Lanes part, rate = spread(INFINITY), zero = spread(0.0), terms = zero, rest_terms = zero
    cdef Py_ssize_t lane
    if sample.statistic == PAIR:
        part = load(&outcomes.amounts[first])
        part = part * rest - (spread(sample.totals[0]) - part) * weight
        rate = part * part / (weight * rest)
    elif sample.statistic == CLASSES and sample.criterion == GINI and not sample.fractional:
        for lane in range(sample.n_lanes):
            part = load(lottery.classes + TICKETS * lane + first)
            terms += part * part
            part = spread(sample.totals[lane]) - part
            rest_terms += part * part
        rate = (terms * rest + rest_terms * weight) / (weight * rest)
    store(&outcomes.rates[first], if_below(zero, weight * rest, rate, spread(-1.0)))
