"""Summarise a node's rows and restate them for the split search."""

from libc.math cimport M_LN2, fabs
from libc.string cimport memcpy, memset

from .arena cimport arena_take, arena_take_zeroed
from .criteria cimport (
    ABSOLUTE_ERROR, ENTROPY, GINI, POISSON, half_deviance, snap, uses_entropy,
    xlogx,
)
from .fenwick cimport fenwick_build
from .platform cimport bit_length, lowest_bit
from .sorting cimport code_of, key_of_double, make_entry, position_of, sort_entries, sort_keys
from .targets cimport weight_of_row

cdef enum:
    FEW_LANES = 16


cdef void sample_allocate(
    Sample* sample, const Goal* goal, Py_ssize_t most_rows, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t width = goal.width, n_ranked = (most_rows + 1) * width
    cdef Py_ssize_t n_amounts = most_rows * (1 if goal.labels != NULL else width)
    cdef Py_ssize_t n_sorted = most_rows if goal.criterion == ABSOLUTE_ERROR else width
    sample.goal = goal
    sample.criterion = goal.criterion
    sample.summary.values = <double*>arena_take(arena, width * sizeof(double))
    sample.summary.classes = <int32_t*>arena_take(arena, (width + 1) * sizeof(int32_t))
    sample.totals = <double*>arena_take(arena, width * sizeof(double))
    sample.lowest = <double*>arena_take(arena, width * sizeof(double))
    sample.tally = <int64_t*>arena_take_zeroed(arena, width * sizeof(int64_t))
    sample.amounts = <double*>arena_take(arena, n_amounts * sizeof(double))
    sample.entries = <Entry*>arena_take(arena, n_sorted * sizeof(Entry))
    sample.spare = <Entry*>arena_take(arena, n_sorted * sizeof(Entry))
    sample.weight_room = <double*>arena_take(arena, most_rows * sizeof(double))
    if goal.labels != NULL:
        sample.lanes = <int32_t*>arena_take(arena, most_rows * sizeof(int32_t))
    if goal.criterion == ABSOLUTE_ERROR:
        sample.keys = <int64_t*>arena_take(arena, most_rows * sizeof(int64_t))
        sample.ranking.ranks = <int32_t*>arena_take(arena, n_ranked * sizeof(int32_t))
        sample.ranking.residuals = <double*>arena_take(arena, n_ranked * sizeof(double))
        sample.ranking.whole = <Sums*>arena_take(arena, n_ranked * sizeof(Sums))
        sample.ranking.totals = <double*>arena_take(arena, width * sizeof(double))


cdef void sample_take(
    Sample* sample, const uint32_t* rows, const double* weights, Py_ssize_t n_rows
) noexcept nogil:
    cdef const double* by_row = sample.goal.weights
    sample.rows = rows
    sample.n_rows = n_rows
    sample.summary.impurity = sample.origin = sample.spread = 0
    if n_rows == 1 and sample.goal.labels == NULL and weights == NULL:
        take_lone_row(sample, rows[0])
        return
    sample.amount_scale = 1
    sample.fractional = weights != NULL or sample.goal.fractional
    sample.weights = NULL if weights == NULL and sample.goal.weights == NULL else sample.weight_room
    sample.unit = 1
    if weights != NULL:
        memcpy(sample.weights, weights, n_rows * sizeof(double))
        by_row = NULL
    if sample.goal.labels != NULL:
        take_labels(sample, by_row)
    else:
        take_values(sample, by_row)


cdef inline void take_lone_row(Sample* sample, Py_ssize_t row) noexcept nogil:
    """Half the nodes of a full regression tree."""
    cdef Summary* summary = &sample.summary
    cdef Py_ssize_t output
    summary.pure, summary.weight = True, weight_of_row(sample.goal, row)
    summary.n_values = sample.goal.width
    for output in range(summary.n_values):
        summary.values[output] = sample.goal.values[row * summary.n_values + output]


cdef inline double take_weight(
    const double* by_row, double* weights, Py_ssize_t position, uint32_t row
) noexcept nogil:
    """Weights are read in the same pass as the targets, unless they are in place already."""
    cdef double weight
    if by_row == NULL:
        return weight_at(weights, position)
    weight = by_row[row]
    weights[position] = weight
    return weight


cdef inline Py_ssize_t count_two_classes(Sample* sample, const double* by_row) noexcept nogil:
    """As `count_classes`, with the sums in registers, and the amounts made on the way."""
    cdef const int32_t* labels = sample.goal.labels
    cdef const uint32_t* rows = sample.rows
    cdef double* weights = sample.weights
    cdef double* amounts = sample.amounts
    cdef int32_t* lanes = sample.lanes
    cdef Py_ssize_t i
    cdef double weight, amount, first = 0, second = 0
    cdef int32_t label
    for i in range(sample.n_rows):
        weight = take_weight(by_row, weights, i, rows[i])
        label = labels[rows[i]]
        amount = label * weight
        lanes[i], amounts[i] = label, amount
        first += weight - amount
        second += amount
    sample.summary.classes[0], sample.summary.classes[1] = first == 0, 1
    sample.totals[0], sample.totals[1] = first, second
    set_weight(sample, first + second)
    return 1 if first == 0 or second == 0 else 2


cdef inline Py_ssize_t count_classes(Sample* sample, const double* by_row) noexcept nogil:
    """List the classes present, give each row its lane, and sum their weights into `totals`."""
    cdef const int32_t* labels = sample.goal.labels
    cdef const uint32_t* rows = sample.rows
    cdef double* weights = sample.weights
    cdef int32_t* classes = sample.summary.classes
    cdef int32_t* lanes = sample.lanes
    cdef int64_t* tally = sample.tally
    cdef Py_ssize_t i, lane, n_classes, n_rows = sample.n_rows
    cdef bint whole = not sample.fractional
    cdef uint64_t seen = 0
    cdef double weight
    cdef int32_t label
    for i in range(n_rows):
        weight = take_weight(by_row, weights, i, rows[i])
        label = labels[rows[i]]
        lanes[i] = label
        tally[label] += <int64_t>weight if whole else 1  # sums of integers wait less for each other
        seen |= 1ULL << (label & 63)
    n_classes = list_classes(sample, seen)
    for lane in range(n_classes):
        sample.totals[lane], tally[classes[lane]] = tally[classes[lane]] * whole, lane
    if 1 < n_classes < sample.goal.width or (n_classes == 1 and not whole):
        for i in range(n_rows):
            lanes[i] = tally[lanes[i]]
    if not whole:
        add_up_lanes(sample, n_classes)
    weight = 0
    for lane in range(n_classes):
        tally[classes[lane]] = 0
        weight += sample.totals[lane]
    set_weight(sample, weight)
    return n_classes


cdef inline void add_up_lanes(Sample* sample, Py_ssize_t n_lanes) noexcept nogil:
    """Few classes get four sums each, since a row's class is often that of the row before."""
    cdef double[FEW_LANES][4] sums
    cdef Py_ssize_t i
    if n_lanes > FEW_LANES or sample.n_rows < 8 * FEW_LANES:
        for i in range(sample.n_rows):
            sample.totals[sample.lanes[i]] += sample.weights[i]
        return
    memset(sums, 0, sizeof(sums))
    for i in range(sample.n_rows):
        sums[sample.lanes[i]][i & 3] += sample.weights[i]
    for i in range(n_lanes):
        sample.totals[i] = (sums[i][0] + sums[i][1]) + (sums[i][2] + sums[i][3])


cdef inline Py_ssize_t list_classes(Sample* sample, uint64_t seen) noexcept nogil:
    """List those with a tally, in order. `seen` has a bit for each, modulo 64."""
    cdef int32_t* classes = sample.summary.classes
    cdef Py_ssize_t i, n = 0, width = sample.goal.width
    cdef int32_t label
    if width <= 64:
        while seen:
            classes[n], seen, n = lowest_bit(seen), seen & (seen - 1), n + 1
        return n
    if width <= 8 * sample.n_rows:
        for label in range(width):
            classes[n] = label
            n += sample.tally[label] > 0
        return n
    for i in range(sample.n_rows):
        sample.entries[i] = make_entry(sample.lanes[i], 0)
    sort_entries(sample.entries, sample.spare, sample.n_rows, bit_length(width))
    for i in range(sample.n_rows):
        classes[n] = code_of(sample.entries[i])
        n += i == 0 or classes[n] != classes[n - 1]
    return n


cdef void take_labels(Sample* sample, const double* by_row) noexcept nogil:
    cdef Summary* summary = &sample.summary
    cdef Py_ssize_t i, lane, n_classes
    if sample.goal.width == 2:
        n_classes = count_two_classes(sample, by_row)
    else:
        n_classes = count_classes(sample, by_row)
    summary.n_values = sample.n_lanes = n_classes
    summary.pure = n_classes == 1
    if summary.pure:
        summary.values[0] = 1
        return
    for lane in range(n_classes):
        summary.values[lane] = sample.totals[lane] / summary.weight
    if sample.only_summary:
        for lane in range(n_classes):
            sample.totals[lane] *= sample.unit
    elif sample.fractional:
        snap_classes(sample)
    elif n_classes == 2 and sample.goal.width > 2:
        for i in range(sample.n_rows):
            sample.amounts[i] = sample.lanes[i] * weight_at(sample.weights, i)
    measure_classes(sample)


cdef inline void snap_classes(Sample* sample) noexcept nogil:
    cdef double* weights = sample.weights
    cdef double* amounts = sample.amounts
    cdef const int32_t* lanes = sample.lanes
    cdef int64_t* tally = sample.tally
    cdef double weight, total = 0, second = 0, unit = sample.unit
    cdef Py_ssize_t i
    if sample.n_lanes == 2:  # in registers
        for i in range(sample.n_rows):
            weight = snapped(weights[i], unit)
            weights[i], amounts[i] = weight, lanes[i] * weight
            total += weight
            second += lanes[i] * weight
        sample.totals[0], sample.totals[1] = total - second, second
    else:
        for i in range(sample.n_rows):
            weight = snapped(weights[i], unit)
            weights[i] = weight
            tally[lanes[i]] += <int64_t>(weight * (1 / QUANTUM))
        for i in range(sample.n_lanes):
            sample.totals[i], tally[i] = tally[i] * QUANTUM, 0
            total += sample.totals[i]
    sample.weight = total


cdef void measure_classes(Sample* sample) noexcept nogil:
    cdef double weight = sample.weight, total, mixed = 0, heaviest = 0
    cdef Py_ssize_t lane
    cdef bint two = sample.n_lanes == 2, entropy = uses_entropy(sample.criterion)
    sample.terms = sample.mass = 0
    for lane in range(sample.n_lanes):
        total = sample.totals[lane]
        mixed += total * (weight - total)
        heaviest = max(heaviest, total)
        if entropy:
            sample.mass -= weight * xlogx(total / weight)
        if not two:
            sample.terms += term_of(sample.goal, total, entropy, sample.fractional)
    sample.gini_mass = mixed / weight
    if not entropy:
        sample.mass = sample.gini_mass if sample.criterion == GINI else weight - heaviest
    sample.summary.impurity = sample.mass / weight / (M_LN2 if entropy else 1)
    if two and sample.criterion == GINI:
        sample.spread = weight / 2
    elif two and sample.criterion == ENTROPY:  # chi-squared bounds the information gain
        sample.spread = sample.gini_mass / 2
    if two:
        sample.reach = max(sample.totals[0], sample.totals[1]) / sample.weight
        sample.totals[0] = sample.totals[1]
        sample.n_lanes = 1
    sample.statistic = PAIR if two else CLASSES


cdef void take_values(Sample* sample, const double* by_row) noexcept nogil:
    cdef Summary* summary = &sample.summary
    cdef Py_ssize_t output, width = sample.goal.width
    cdef double widest = 0, highest = 0, extent
    if sample.fractional:
        scale_weights(sample, by_row)
        by_row = NULL
    for output in range(width):
        extent = gather_output(sample, output, by_row)
        widest = max(widest, extent)
        highest = max(highest, sample.lowest[output] + extent)
    summary.n_values = sample.n_lanes = width
    summary.pure = widest == 0
    if summary.pure:
        return

    sample.grid = 3 / scale_below_one(sample.weight)
    if sample.fractional:
        snap_weights(sample)
    sample.amount_scale = scale_below_one(highest if sample.criterion == POISSON else widest)
    sample.reach = sample.amount_scale * max(
        summary.values[0] - sample.lowest[0], sample.lowest[0] + widest - summary.values[0]
    )
    sample.statistic = PAIR if width == 1 else OUTPUTS
    sample.mass = 0
    for output in range(width):
        if sample.criterion == POISSON:
            restate_counts(sample, output)
        elif sample.criterion == ABSOLUTE_ERROR:
            restate_as_ranks(sample, output)
        else:
            restate_as_residuals(sample, output)
    summary.impurity = sample.mass / (sample.weight * width) / sample.amount_scale
    if sample.criterion == POISSON:
        sample.spread = sample.totals[0]
    elif sample.criterion == ABSOLUTE_ERROR:
        sample.statistic = MEDIANS
        sample.origin = summary.values[0]
    else:
        summary.impurity /= sample.amount_scale
        sample.spread = sample.weight
        sample.origin = summary.values[0]


cdef inline void scale_weights(Sample* sample, const double* by_row) noexcept nogil:
    """First, so that their products with the targets cannot overflow."""
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(sample.n_rows):
        total += take_weight(by_row, sample.weights, i, sample.rows[i])
    set_weight(sample, total)
    for i in range(sample.n_rows):
        sample.weights[i] *= sample.unit


cdef inline void snap_weights(Sample* sample) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(sample.n_rows):
        sample.weights[i] = snapped(sample.weights[i], 1)
        total += sample.weights[i]
    sample.weight = total


cdef inline double gather_output(
    Sample* sample, Py_ssize_t output, const double* by_row
) noexcept nogil:
    """Copy one output into `amounts`, note its mean and minimum, and return its range."""
    cdef Py_ssize_t i, width = sample.goal.width
    cdef const double* values = sample.goal.values + output
    cdef double* amounts = sample.amounts + output
    cdef double first = values[sample.rows[0] * width], value, total = 0
    cdef double lowest = first, highest = first, weight, total_weight = 0
    cdef const uint32_t* rows = sample.rows
    cdef double* weights = sample.weights
    for i in range(sample.n_rows):
        weight = take_weight(by_row, weights, i, rows[i])
        value = values[rows[i] * width]
        amounts[i * width] = value
        lowest = min(lowest, value)
        highest = max(highest, value)
        total += weight * (value - first)
        total_weight += weight
    if not sample.fractional:
        set_weight(sample, total_weight)
    sample.lowest[output] = lowest
    sample.summary.values[output] = min(max(first + total / sample.weight, lowest), highest)
    return highest - lowest


cdef inline void restate_as_residuals(Sample* sample, Py_ssize_t output) noexcept nogil:
    cdef Py_ssize_t i, width = sample.n_lanes
    cdef double* amounts = sample.amounts + output
    cdef double mean = sample.summary.values[output], scale = sample.amount_scale
    cdef double grid = sample.grid, residual, weighted, total = 0, squares = 0
    for i in range(sample.n_rows):
        residual = (amounts[i * width] - mean) * scale
        weighted = weight_at(sample.weights, i) * residual
        squares += weighted * residual
        weighted = snap(weighted, grid)
        amounts[i * width] = weighted
        total += weighted
    sample.totals[output] = total
    sample.mass += squares


cdef inline void restate_counts(Sample* sample, Py_ssize_t output) noexcept nogil:
    """Counts are not centred, and a positive one stays positive: a side must not sum to zero."""
    cdef Py_ssize_t i, width = sample.n_lanes
    cdef double* amounts = sample.amounts + output
    cdef double mean = sample.summary.values[output] * sample.amount_scale
    cdef double least = sample.grid / 3 * QUANTUM, count, weight, total = 0, deviance = 0
    for i in range(sample.n_rows):
        count = amounts[i * width] * sample.amount_scale
        weight = weight_at(sample.weights, i)
        deviance += weight * half_deviance(count, max(mean, 1e-300))
        amounts[i * width] = max(snap(weight * count, sample.grid), least * (count > 0))
        total += amounts[i * width]
    sample.totals[output] = total
    sample.mass += max(deviance, 1e-300)


cdef void restate_as_ranks(Sample* sample, Py_ssize_t output) noexcept nogil:
    cdef Py_ssize_t i, rank, n_rows = sample.n_rows, width = sample.n_lanes
    cdef double* amounts = sample.amounts + output
    cdef int32_t* ranks = sample.ranking.ranks + output * (n_rows + 1)
    cdef double* residuals = sample.ranking.residuals + output * (n_rows + 1)
    cdef Sums* whole = sample.ranking.whole + output * (n_rows + 1)
    cdef double median, weight, residual, total = 0, signs = 0
    for i in range(n_rows):
        sample.keys[i] = key_of_double(amounts[i * width])
    sort_keys(sample.keys, sample.entries, sample.spare, n_rows)
    median = sample.summary.values[output] = sorted_median(sample, amounts)
    for rank in range(n_rows):
        i = position_of(sample.entries[rank])
        ranks[i] = rank
        weight = weight_at(sample.weights, i)
        residual = residuals[rank] = (amounts[i * width] - median) * sample.amount_scale
        whole[rank + 1] = Sums(weight, snap(weight * residual, sample.grid))
        total += whole[rank + 1].amount
        sample.mass += weight * fabs(residual)
        amounts[i * width] = weight * ((residual > 0) - (residual < 0))
        signs += amounts[i * width]
    fenwick_build(whole, n_rows)
    sample.ranking.totals[output] = total
    sample.totals[output] = signs


cdef inline double sorted_median(const Sample* sample, const double* values) noexcept nogil:
    """The weighted median of `entries`; midway between two values that split the weight evenly."""
    cdef Py_ssize_t rank = 0, width = sample.n_lanes
    # Snapping moved each weight by up to a quantum, which must not break an even split.
    cdef double slack = sample.n_rows * QUANTUM * sample.fractional
    cdef double lower, shortfall = sample.weight / 2
    while True:
        shortfall -= weight_at(sample.weights, position_of(sample.entries[rank]))
        if shortfall <= slack:
            break
        rank += 1
    lower = values[position_of(sample.entries[rank]) * width]
    if shortfall < -slack:
        return lower
    return lower / 2 + values[position_of(sample.entries[rank + 1]) * width] / 2
