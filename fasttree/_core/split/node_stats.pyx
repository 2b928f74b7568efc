"""Summarise a node's rows and restate them for the split search."""

from libc.math cimport M_LN2, fabs
from libc.string cimport memcpy, memset

from ..base.arena cimport arena_alloc, arena_alloc_zeroed
from ..base.fast_math cimport snap
from ..base.platform cimport bit_length, lowest_bit
from ..base.radix_sort cimport code_of, double_key, make_entry, position_of, sort_entries, sort_keys
from .criteria cimport ABSOLUTE_ERROR, ENTROPY, GINI, POISSON, half_deviance, uses_entropy, xlogx
from .fenwick cimport fenwick_build
from .targets cimport row_weight

cdef enum:
    FEW_LANES = 16


cdef void node_stats_allocate(
    NodeStats* stats, const TargetData* targets, Py_ssize_t most_rows, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t width = targets.width, n_ranked = (most_rows + 1) * width
    cdef Py_ssize_t n_amounts = most_rows * (1 if targets.labels != NULL else width)
    cdef Py_ssize_t n_sorted = most_rows if targets.criterion == ABSOLUTE_ERROR else width
    stats.targets = targets
    stats.criterion = targets.criterion
    stats.summary.values = <double*>arena_alloc(arena, width * sizeof(double))
    stats.summary.classes = <int32_t*>arena_alloc(arena, (width + 1) * sizeof(int32_t))
    stats.totals = <double*>arena_alloc(arena, width * sizeof(double))
    stats.lowest = <double*>arena_alloc(arena, width * sizeof(double))
    stats.tally = <int64_t*>arena_alloc_zeroed(arena, width * sizeof(int64_t))
    stats.weighted_y = <double*>arena_alloc(arena, n_amounts * sizeof(double))
    stats.entries = <SortedEntry*>arena_alloc(arena, n_sorted * sizeof(SortedEntry))
    stats.spare = <SortedEntry*>arena_alloc(arena, n_sorted * sizeof(SortedEntry))
    stats.weight_room = <double*>arena_alloc(arena, most_rows * sizeof(double))
    if targets.labels != NULL:
        stats.class_index = <int32_t*>arena_alloc(arena, most_rows * sizeof(int32_t))
    if targets.criterion == ABSOLUTE_ERROR:
        stats.keys = <int64_t*>arena_alloc(arena, most_rows * sizeof(int64_t))
        stats.ranking.ranks = <int32_t*>arena_alloc(arena, n_ranked * sizeof(int32_t))
        stats.ranking.residuals = <double*>arena_alloc(arena, n_ranked * sizeof(double))
        stats.ranking.whole = <Sums*>arena_alloc(arena, n_ranked * sizeof(Sums))
        stats.ranking.totals = <double*>arena_alloc(arena, width * sizeof(double))


cdef void node_stats_compute(
    NodeStats* stats, const uint32_t* rows, const double* weights, Py_ssize_t n_rows
) noexcept nogil:
    cdef const double* by_row = stats.targets.weights
    stats.rows = rows
    stats.n_rows = n_rows
    stats.summary.impurity = stats.origin = stats.bound_scale = 0
    if n_rows == 1 and stats.targets.labels == NULL and weights == NULL:
        take_lone_row(stats, rows[0])
        return
    stats.amount_scale = 1
    stats.fractional = weights != NULL or stats.targets.fractional
    stats.weights = NULL if weights == NULL and stats.targets.weights == NULL else stats.weight_room
    stats.weight_scale = 1
    if weights != NULL:
        memcpy(stats.weights, weights, n_rows * sizeof(double))
        by_row = NULL
    if stats.targets.labels != NULL:
        take_labels(stats, by_row)
    else:
        take_values(stats, by_row)


cdef inline void take_lone_row(NodeStats* stats, Py_ssize_t row) noexcept nogil:
    """Half the nodes of a full regression tree."""
    cdef NodeSummary* summary = &stats.summary
    cdef Py_ssize_t output
    summary.pure, summary.weight = True, row_weight(stats.targets, row)
    summary.n_values = stats.targets.width
    for output in range(summary.n_values):
        summary.values[output] = stats.targets.values[row * summary.n_values + output]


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


cdef inline Py_ssize_t count_two_classes(NodeStats* stats, const double* by_row) noexcept nogil:
    """As `count_classes`, with the sums in registers, and the amounts made on the way."""
    cdef const int32_t* labels = stats.targets.labels
    cdef const uint32_t* rows = stats.rows
    cdef double* weights = stats.weights
    cdef double* weighted_y = stats.weighted_y
    cdef int32_t* lanes = stats.class_index
    cdef Py_ssize_t i
    cdef double weight, sum_y, first = 0, second = 0
    cdef int32_t label
    for i in range(stats.n_rows):
        weight = take_weight(by_row, weights, i, rows[i])
        label = labels[rows[i]]
        sum_y = label * weight
        lanes[i], weighted_y[i] = label, sum_y
        first += weight - sum_y
        second += sum_y
    stats.summary.classes[0], stats.summary.classes[1] = first == 0, 1
    stats.totals[0], stats.totals[1] = first, second
    set_weight(stats, first + second)
    return 1 if first == 0 or second == 0 else 2


cdef inline Py_ssize_t count_classes(NodeStats* stats, const double* by_row) noexcept nogil:
    """List the classes present, give each row its lane, and sum their weights into `totals`."""
    cdef const int32_t* labels = stats.targets.labels
    cdef const uint32_t* rows = stats.rows
    cdef double* weights = stats.weights
    cdef int32_t* classes = stats.summary.classes
    cdef int32_t* lanes = stats.class_index
    cdef int64_t* tally = stats.tally
    cdef Py_ssize_t i, lane, n_classes, n_rows = stats.n_rows
    cdef bint whole = not stats.fractional
    cdef uint64_t seen = 0
    cdef double weight
    cdef int32_t label
    for i in range(n_rows):
        weight = take_weight(by_row, weights, i, rows[i])
        label = labels[rows[i]]
        lanes[i] = label
        tally[label] += <int64_t>weight if whole else 1  # sums of integers wait less for each other
        seen |= 1ULL << (label & 63)
    n_classes = list_classes(stats, seen)
    for lane in range(n_classes):
        stats.totals[lane], tally[classes[lane]] = tally[classes[lane]] * whole, lane
    if 1 < n_classes < stats.targets.width or (n_classes == 1 and not whole):
        for i in range(n_rows):
            lanes[i] = tally[lanes[i]]
    if not whole:
        add_up_lanes(stats, n_classes)
    weight = 0
    for lane in range(n_classes):
        tally[classes[lane]] = 0
        weight += stats.totals[lane]
    set_weight(stats, weight)
    return n_classes


cdef inline void add_up_lanes(NodeStats* stats, Py_ssize_t n_sums) noexcept nogil:
    """Few classes get four sums each, since a row's class is often that of the row before."""
    cdef double[FEW_LANES][4] sums
    cdef Py_ssize_t i
    if n_sums > FEW_LANES or stats.n_rows < 8 * FEW_LANES:
        for i in range(stats.n_rows):
            stats.totals[stats.class_index[i]] += stats.weights[i]
        return
    memset(sums, 0, sizeof(sums))
    for i in range(stats.n_rows):
        sums[stats.class_index[i]][i & 3] += stats.weights[i]
    for i in range(n_sums):
        stats.totals[i] = (sums[i][0] + sums[i][1]) + (sums[i][2] + sums[i][3])


cdef inline Py_ssize_t list_classes(NodeStats* stats, uint64_t seen) noexcept nogil:
    """List those with a tally, in order. `seen` has a bit for each, modulo 64."""
    cdef int32_t* classes = stats.summary.classes
    cdef Py_ssize_t i, n = 0, width = stats.targets.width
    cdef int32_t label
    if width <= 64:
        while seen:
            classes[n], seen, n = lowest_bit(seen), seen & (seen - 1), n + 1
        return n
    if width <= 8 * stats.n_rows:
        for label in range(width):
            classes[n] = label
            n += stats.tally[label] > 0
        return n
    for i in range(stats.n_rows):
        stats.entries[i] = make_entry(stats.class_index[i], 0)
    sort_entries(stats.entries, stats.spare, stats.n_rows, bit_length(width))
    for i in range(stats.n_rows):
        classes[n] = code_of(stats.entries[i])
        n += i == 0 or classes[n] != classes[n - 1]
    return n


cdef void take_labels(NodeStats* stats, const double* by_row) noexcept nogil:
    cdef NodeSummary* summary = &stats.summary
    cdef Py_ssize_t i, lane, n_classes
    if stats.targets.width == 2:
        n_classes = count_two_classes(stats, by_row)
    else:
        n_classes = count_classes(stats, by_row)
    summary.n_values = stats.n_sums = n_classes
    summary.pure = n_classes == 1
    if summary.pure:
        summary.values[0] = 1
        return
    for lane in range(n_classes):
        summary.values[lane] = stats.totals[lane] / summary.weight
    if stats.only_summary:
        for lane in range(n_classes):
            stats.totals[lane] *= stats.weight_scale
    elif stats.fractional:
        snap_classes(stats)
    elif n_classes == 2 and stats.targets.width > 2:
        for i in range(stats.n_rows):
            stats.weighted_y[i] = stats.class_index[i] * weight_at(stats.weights, i)
    measure_classes(stats)


cdef inline void snap_classes(NodeStats* stats) noexcept nogil:
    cdef double* weights = stats.weights
    cdef double* weighted_y = stats.weighted_y
    cdef const int32_t* lanes = stats.class_index
    cdef int64_t* tally = stats.tally
    cdef double weight, total = 0, second = 0, weight_scale = stats.weight_scale
    cdef Py_ssize_t i
    if stats.n_sums == 2:  # in registers
        for i in range(stats.n_rows):
            weight = snapped(weights[i], weight_scale)
            weights[i], weighted_y[i] = weight, lanes[i] * weight
            total += weight
            second += lanes[i] * weight
        stats.totals[0], stats.totals[1] = total - second, second
    else:
        for i in range(stats.n_rows):
            weight = snapped(weights[i], weight_scale)
            weights[i] = weight
            tally[lanes[i]] += <int64_t>(weight * (1 / QUANTUM))
        for i in range(stats.n_sums):
            stats.totals[i], tally[i] = tally[i] * QUANTUM, 0
            total += stats.totals[i]
    stats.weight = total


cdef void measure_classes(NodeStats* stats) noexcept nogil:
    cdef double weight = stats.weight, total, mixed = 0, heaviest = 0
    cdef Py_ssize_t lane
    cdef bint two = stats.n_sums == 2, entropy = uses_entropy(stats.criterion)
    stats.terms = stats.total_impurity = 0
    for lane in range(stats.n_sums):
        total = stats.totals[lane]
        mixed += total * (weight - total)
        heaviest = max(heaviest, total)
        if entropy:
            stats.total_impurity -= weight * xlogx(total / weight)
        if not two:
            stats.terms += class_term(stats.targets, total, entropy, stats.fractional)
    stats.gini_mass = mixed / weight
    if not entropy:
        stats.total_impurity = stats.gini_mass if stats.criterion == GINI else weight - heaviest
    stats.summary.impurity = stats.total_impurity / weight / (M_LN2 if entropy else 1)
    if two and stats.criterion == GINI:
        stats.bound_scale = weight / 2
    elif two and stats.criterion == ENTROPY:  # chi-squared bounds the information gain
        stats.bound_scale = stats.gini_mass / 2
    if two:
        stats.reach = max(stats.totals[0], stats.totals[1]) / stats.weight
        stats.totals[0] = stats.totals[1]
        stats.n_sums = 1
    stats.kind = SCALAR if two else MULTICLASS


cdef void take_values(NodeStats* stats, const double* by_row) noexcept nogil:
    cdef NodeSummary* summary = &stats.summary
    cdef Py_ssize_t output, width = stats.targets.width
    cdef double widest = 0, highest = 0, extent
    if stats.fractional:
        scale_weights(stats, by_row)
        by_row = NULL
    for output in range(width):
        extent = gather_output(stats, output, by_row)
        widest = max(widest, extent)
        highest = max(highest, stats.lowest[output] + extent)
    summary.n_values = stats.n_sums = width
    summary.pure = widest == 0
    if summary.pure:
        return

    stats.grid = 3 / scale_below_one(stats.weight)
    if stats.fractional:
        snap_weights(stats)
    stats.amount_scale = scale_below_one(highest if stats.criterion == POISSON else widest)
    stats.reach = stats.amount_scale * max(
        summary.values[0] - stats.lowest[0], stats.lowest[0] + widest - summary.values[0]
    )
    stats.kind = SCALAR if width == 1 else MULTIOUTPUT
    stats.total_impurity = 0
    for output in range(width):
        if stats.criterion == POISSON:
            restate_counts(stats, output)
        elif stats.criterion == ABSOLUTE_ERROR:
            restate_as_ranks(stats, output)
        else:
            restate_as_residuals(stats, output)
    summary.impurity = stats.total_impurity / (stats.weight * width) / stats.amount_scale
    if stats.criterion == POISSON:
        stats.bound_scale = stats.totals[0]
    elif stats.criterion == ABSOLUTE_ERROR:
        stats.kind = MEDIAN
        stats.origin = summary.values[0]
    else:
        summary.impurity /= stats.amount_scale
        stats.bound_scale = stats.weight
        stats.origin = summary.values[0]


cdef inline void scale_weights(NodeStats* stats, const double* by_row) noexcept nogil:
    """First, so that their products with the targets cannot overflow."""
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(stats.n_rows):
        total += take_weight(by_row, stats.weights, i, stats.rows[i])
    set_weight(stats, total)
    for i in range(stats.n_rows):
        stats.weights[i] *= stats.weight_scale


cdef inline void snap_weights(NodeStats* stats) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(stats.n_rows):
        stats.weights[i] = snapped(stats.weights[i], 1)
        total += stats.weights[i]
    stats.weight = total


cdef inline double gather_output(
    NodeStats* stats, Py_ssize_t output, const double* by_row
) noexcept nogil:
    """Copy one output into `weighted_y`, note its mean and minimum, and return its range."""
    cdef Py_ssize_t i, width = stats.targets.width
    cdef const double* values = stats.targets.values + output
    cdef double* weighted_y = stats.weighted_y + output
    cdef double first = values[stats.rows[0] * width], value, total = 0
    cdef double lowest = first, highest = first, weight, total_weight = 0
    cdef const uint32_t* rows = stats.rows
    cdef double* weights = stats.weights
    for i in range(stats.n_rows):
        weight = take_weight(by_row, weights, i, rows[i])
        value = values[rows[i] * width]
        weighted_y[i * width] = value
        lowest = min(lowest, value)
        highest = max(highest, value)
        total += weight * (value - first)
        total_weight += weight
    if not stats.fractional:
        set_weight(stats, total_weight)
    stats.lowest[output] = lowest
    stats.summary.values[output] = min(max(first + total / stats.weight, lowest), highest)
    return highest - lowest


cdef inline void restate_as_residuals(NodeStats* stats, Py_ssize_t output) noexcept nogil:
    cdef Py_ssize_t i, width = stats.n_sums
    cdef double* weighted_y = stats.weighted_y + output
    cdef double mean = stats.summary.values[output], scale = stats.amount_scale
    cdef double grid = stats.grid, residual, weighted, total = 0, squares = 0
    for i in range(stats.n_rows):
        residual = (weighted_y[i * width] - mean) * scale
        weighted = weight_at(stats.weights, i) * residual
        squares += weighted * residual
        weighted = snap(weighted, grid)
        weighted_y[i * width] = weighted
        total += weighted
    stats.totals[output] = total
    stats.total_impurity += squares


cdef inline void restate_counts(NodeStats* stats, Py_ssize_t output) noexcept nogil:
    """Counts are not centred, and a positive one stays positive: a side must not sum to zero."""
    cdef Py_ssize_t i, width = stats.n_sums
    cdef double* weighted_y = stats.weighted_y + output
    cdef double mean = stats.summary.values[output] * stats.amount_scale
    cdef double least = stats.grid / 3 * QUANTUM, count, weight, total = 0, deviance = 0
    for i in range(stats.n_rows):
        count = weighted_y[i * width] * stats.amount_scale
        weight = weight_at(stats.weights, i)
        deviance += weight * half_deviance(count, max(mean, 1e-300))
        weighted_y[i * width] = max(snap(weight * count, stats.grid), least * (count > 0))
        total += weighted_y[i * width]
    stats.totals[output] = total
    stats.total_impurity += max(deviance, 1e-300)


cdef void restate_as_ranks(NodeStats* stats, Py_ssize_t output) noexcept nogil:
    cdef Py_ssize_t i, rank, n_rows = stats.n_rows, width = stats.n_sums
    cdef double* weighted_y = stats.weighted_y + output
    cdef int32_t* ranks = stats.ranking.ranks + output * (n_rows + 1)
    cdef double* residuals = stats.ranking.residuals + output * (n_rows + 1)
    cdef Sums* whole = stats.ranking.whole + output * (n_rows + 1)
    cdef double median, weight, residual, total = 0, signs = 0
    for i in range(n_rows):
        stats.keys[i] = double_key(weighted_y[i * width])
    sort_keys(stats.keys, stats.entries, stats.spare, n_rows)
    median = stats.summary.values[output] = sorted_median(stats, weighted_y)
    for rank in range(n_rows):
        i = position_of(stats.entries[rank])
        ranks[i] = rank
        weight = weight_at(stats.weights, i)
        residual = residuals[rank] = (weighted_y[i * width] - median) * stats.amount_scale
        whole[rank + 1] = Sums(weight, snap(weight * residual, stats.grid))
        total += whole[rank + 1].sum_y
        stats.total_impurity += weight * fabs(residual)
        weighted_y[i * width] = weight * ((residual > 0) - (residual < 0))
        signs += weighted_y[i * width]
    fenwick_build(whole, n_rows)
    stats.ranking.totals[output] = total
    stats.totals[output] = signs


cdef inline double sorted_median(const NodeStats* stats, const double* values) noexcept nogil:
    """The weighted median of `entries`; midway between two values that split the weight evenly."""
    cdef Py_ssize_t rank = 0, width = stats.n_sums
    # Snapping moved each weight by up to a quantum, which must not break an even split.
    cdef double slack = stats.n_rows * QUANTUM * stats.fractional
    cdef double lower, shortfall = stats.weight / 2
    while True:
        shortfall -= weight_at(stats.weights, position_of(stats.entries[rank]))
        if shortfall <= slack:
            break
        rank += 1
    lower = values[position_of(stats.entries[rank]) * width]
    if shortfall < -slack:
        return lower
    return lower / 2 + values[position_of(stats.entries[rank + 1]) * width] / 2
