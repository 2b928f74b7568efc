"""Node statistics: gather a node's targets and weights, and compute its value and impurity."""

from libc.math cimport M_LN2, fabs
from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memset

from ..base.arena cimport arena_alloc, arena_alloc_zeroed
from ..base.fast_math cimport round_to_int
from ..base.fast_paths cimport fast_paths
from ..base.platform cimport bit_length, lowest_bit
from ..base.radix_sort cimport code_of, double_key, make_entry, position_of, sort_entries, sort_keys
from ..base.simd_double cimport round_up_8
from .class_counts_kernel cimport MAX_COUNTED_CLASSES
from .criteria cimport ABSOLUTE_ERROR, ENTROPY, GINI, POISSON, half_deviance, uses_entropy
from .fenwick cimport fenwick_build
from .kernels cimport kernels
from .targets cimport row_weight

cdef enum:
    FEW_CLASSES = 16
    MIN_ROWS_FOR_SIMD = 32


cdef void node_stats_allocate(
    NodeStats* stats, const TargetData* targets, Py_ssize_t max_rows, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t width = targets.width, n_ranks = (max_rows + 1) * width
    cdef Py_ssize_t n_padded = round_up_8(max_rows)
    cdef Py_ssize_t n_y = n_padded * (1 if targets.labels != NULL else width)
    cdef Py_ssize_t n_sorted = max_rows if targets.criterion == ABSOLUTE_ERROR else width
    stats.targets, stats.criterion = targets, targets.criterion
    stats.summary.values = <double*>arena_alloc(arena, width * sizeof(double))
    stats.summary.classes = <int32_t*>arena_alloc(arena, (width + 1) * sizeof(int32_t))
    stats.totals = <double*>arena_alloc(arena, width * sizeof(double))
    stats.min_y = <double*>arena_alloc(arena, width * sizeof(double))
    stats.class_counts = <int64_t*>arena_alloc_zeroed(arena, width * sizeof(int64_t))
    stats.weighted_y = <double*>arena_alloc(arena, n_y * sizeof(double))
    stats.entries = <SortedEntry*>arena_alloc(arena, n_sorted * sizeof(SortedEntry))
    stats.scratch = <SortedEntry*>arena_alloc(arena, n_sorted * sizeof(SortedEntry))
    stats.weight_buffer = <double*>arena_alloc(arena, n_padded * sizeof(double))
    if targets.labels != NULL:
        stats.class_index = <int32_t*>arena_alloc(arena, n_padded * sizeof(int32_t))
    if targets.criterion == ABSOLUTE_ERROR:
        stats.keys = <int64_t*>arena_alloc(arena, max_rows * sizeof(int64_t))
        stats.ranking.ranks = <int32_t*>arena_alloc(arena, n_ranks * sizeof(int32_t))
        stats.ranking.residuals = <double*>arena_alloc(arena, n_ranks * sizeof(double))
        stats.ranking.fenwick = <Sums*>arena_alloc(arena, n_ranks * sizeof(Sums))
        stats.ranking.totals = <double*>arena_alloc(arena, width * sizeof(double))


cdef void node_stats_compute(
    NodeStats* stats, const uint32_t* rows, const double* weights, Py_ssize_t n_rows
) noexcept nogil:
    cdef const double* row_weights = stats.targets.weights
    stats.rows, stats.n_rows = rows, n_rows
    stats.summary.impurity = stats.y_offset = stats.bound_scale = 0
    if n_rows == 1 and stats.targets.labels == NULL and weights == NULL:
        summarize_single_row(stats, rows[0])
        return
    stats.y_scale = stats.weight_scale = 1
    stats.fractional = weights != NULL or stats.targets.fractional
    stats.weights = NULL if weights == NULL and row_weights == NULL else stats.weight_buffer
    if weights != NULL:
        memcpy(stats.weights, weights, n_rows * sizeof(double))
        row_weights = NULL
    if stats.targets.labels != NULL:
        compute_classification(stats, row_weights)
    else:
        compute_regression(stats, row_weights)


cdef inline void summarize_single_row(NodeStats* stats, Py_ssize_t row) noexcept nogil:
    """Half the nodes of a fully grown regression tree have one row."""
    cdef NodeSummary* summary = &stats.summary
    cdef Py_ssize_t output
    summary.pure, summary.weight = True, row_weight(stats.targets, row)
    summary.n_values = stats.targets.width
    for output in range(summary.n_values):
        summary.values[output] = stats.targets.values[row * summary.n_values + output]


cdef inline double gather_weight(
    const double* row_weights, double* weights, Py_ssize_t position, uint32_t row
) noexcept nogil:
    """Weights are gathered in the same pass as the targets; NULL means that they already are."""
    cdef double weight
    if row_weights == NULL:
        return weight_at(weights, position)
    weight = row_weights[row]
    weights[position] = weight
    return weight


cdef void compute_classification(NodeStats* stats, const double* row_weights) noexcept nogil:
    cdef NodeSummary* summary = &stats.summary
    cdef Py_ssize_t i, k, n_classes
    if suits_simd_counts(stats):
        n_classes = count_with_simd(stats)
    else:
        gather_labels(stats, row_weights)
        n_classes = count_two_classes(stats) if stats.targets.width == 2 else count_classes(stats)
    summary.n_values = stats.n_sums = n_classes
    summary.pure = n_classes == 1
    if summary.pure:
        summary.values[0] = 1
        return
    for k in range(n_classes):
        summary.values[k] = stats.totals[k] / summary.weight
    if stats.only_summary:
        for k in range(n_classes):
            stats.totals[k] *= stats.weight_scale
    elif stats.fractional:
        snap_class_weights(stats)
    elif n_classes == 2 and stats.targets.width > 2:
        for i in range(stats.n_rows):
            stats.weighted_y[i] = stats.class_index[i] * weight_at(stats.weights, i)
    compute_class_impurity(stats)


cdef inline bint suits_simd_counts(const NodeStats* stats) noexcept nogil:
    return (
        stats.n_rows >= MIN_ROWS_FOR_SIMD and stats.targets.width <= MAX_COUNTED_CLASSES
        and stats.targets.weighted_labels != NULL and not stats.fractional
        and fast_paths.simd_class_counts
    )


cdef Py_ssize_t count_with_simd(NodeStats* stats) noexcept nogil:
    """As `gather_labels` and then `count_classes`."""
    cdef uint64_t seen = 0
    cdef Py_ssize_t label
    kernels.gather_and_count(stats, stats.class_counts)
    for label in range(stats.targets.width):
        seen |= <uint64_t>(stats.class_counts[label] > 0) << label
    return index_classes(stats, seen)


cdef inline void gather_labels(NodeStats* stats, const double* row_weights) noexcept nogil:
    """Into `class_index`, and with their weights."""
    cdef const uint16_t* combined = stats.targets.weighted_labels
    cdef const int32_t* labels = stats.targets.labels
    cdef const uint32_t* rows = stats.rows
    cdef double* weights = stats.weights
    cdef int32_t* class_index = stats.class_index
    cdef Py_ssize_t i, n_rows = stats.n_rows
    cdef int32_t both
    if combined != NULL and row_weights != NULL:
        for i in range(n_rows):
            both = combined[rows[i]]
            class_index[i], weights[i] = both >> 8, both & 255
        return
    for i in range(n_rows):
        gather_weight(row_weights, weights, i, rows[i])
        class_index[i] = labels[rows[i]]


cdef inline Py_ssize_t count_two_classes(NodeStats* stats) noexcept nogil:
    """As `count_classes`, but keeps the sums in registers and also fills in `weighted_y`."""
    cdef const double* weights = stats.weights
    cdef const int32_t* labels = stats.class_index
    cdef double* weighted_y = stats.weighted_y
    cdef Py_ssize_t i, n_rows = stats.n_rows
    cdef double first = 0, second = 0
    cdef int64_t total = 0, of_second = 0
    if stats.fractional:
        for i in range(n_rows):
            weighted_y[i] = labels[i] * weights[i]
            first += weights[i] - weighted_y[i]
            second += weighted_y[i]
    else:  # sums of integers are vectorised
        for i in range(n_rows):
            weighted_y[i] = labels[i] * weight_at(weights, i)
            total += round_to_int(weight_at(weights, i))
            of_second += round_to_int(weighted_y[i])
        first, second = total - of_second, of_second
    stats.summary.classes[0], stats.summary.classes[1] = first == 0, 1
    stats.totals[0], stats.totals[1] = first, second
    set_weight(stats, first + second)
    return 1 if first == 0 or second == 0 else 2


cdef inline Py_ssize_t count_classes(NodeStats* stats) noexcept nogil:
    """List the classes present, renumber `class_index`, and sum their weights into `totals`."""
    cdef const double* weights = stats.weights
    cdef const int32_t* labels = stats.class_index
    cdef int64_t* counts = stats.class_counts
    cdef Py_ssize_t i
    cdef bint integral = not stats.fractional
    cdef uint64_t seen = 0
    cdef double weight
    cdef int32_t label
    for i in range(stats.n_rows):
        label, weight = labels[i], weight_at(weights, i)
        counts[label] += <int64_t>weight if integral else 1  # integer additions have less latency
        seen |= 1ULL << (label & 63)
    return index_classes(stats, seen)


cdef inline Py_ssize_t index_classes(NodeStats* stats, uint64_t seen) noexcept nogil:
    """The rest of `count_classes`, once `class_counts` is filled in."""
    cdef int32_t* classes = stats.summary.classes
    cdef int32_t* class_index = stats.class_index
    cdef int64_t* counts = stats.class_counts
    cdef Py_ssize_t i, k, n_classes = list_classes(stats, seen), n_rows = stats.n_rows
    cdef bint integral = not stats.fractional
    cdef double weight
    for k in range(n_classes):  # from here on, `counts` maps a label to its index
        stats.totals[k], counts[classes[k]] = counts[classes[k]] * integral, k
    if 1 < n_classes < stats.targets.width or (n_classes == 1 and not integral):
        for i in range(n_rows):
            class_index[i] = counts[class_index[i]]
    if not integral:
        sum_class_weights(stats, n_classes)
    weight = 0
    for k in range(n_classes):
        counts[classes[k]] = 0
        weight += stats.totals[k]
    set_weight(stats, weight)
    return n_classes


cdef inline void sum_class_weights(NodeStats* stats, Py_ssize_t n_classes) noexcept nogil:
    """Few classes get four partial sums each, since consecutive rows often have the same class."""
    cdef double[FEW_CLASSES][4] sums
    cdef Py_ssize_t i
    if n_classes > FEW_CLASSES or stats.n_rows < 8 * FEW_CLASSES:
        for i in range(stats.n_rows):
            stats.totals[stats.class_index[i]] += stats.weights[i]
        return
    memset(sums, 0, sizeof(sums))
    for i in range(stats.n_rows):
        sums[stats.class_index[i]][i & 3] += stats.weights[i]
    for i in range(n_classes):
        stats.totals[i] = (sums[i][0] + sums[i][1]) + (sums[i][2] + sums[i][3])


cdef inline Py_ssize_t list_classes(NodeStats* stats, uint64_t seen) noexcept nogil:
    """List the classes with a count, in order. `seen` has a bit for each, modulo 64."""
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
            n += stats.class_counts[label] > 0
        return n
    for i in range(stats.n_rows):
        stats.entries[i] = make_entry(stats.class_index[i], 0)
    sort_entries(stats.entries, stats.scratch, stats.n_rows, bit_length(width))
    for i in range(stats.n_rows):
        classes[n] = code_of(stats.entries[i])
        n += i == 0 or classes[n] != classes[n - 1]
    return n


cdef inline void snap_class_weights(NodeStats* stats) noexcept nogil:
    cdef double* weights = stats.weights
    cdef double* weighted_y = stats.weighted_y
    cdef const int32_t* class_index = stats.class_index
    cdef int64_t* counts = stats.class_counts
    cdef double weight, total = 0, second = 0, scale = stats.weight_scale
    cdef Py_ssize_t i
    if stats.n_sums == 2:
        for i in range(stats.n_rows):
            weight = snap_weight(weights[i], scale)
            weights[i], weighted_y[i] = weight, class_index[i] * weight
            total += weight
            second += class_index[i] * weight
        stats.totals[0], stats.totals[1] = total - second, second
    else:
        for i in range(stats.n_rows):
            weight = snap_weight(weights[i], scale)
            weights[i] = weight
            counts[class_index[i]] += <int64_t>(weight * (1 / QUANTUM))
        for i in range(stats.n_sums):
            stats.totals[i], counts[i] = counts[i] * QUANTUM, 0
            total += stats.totals[i]
    stats.weight = total


cdef void compute_class_impurity(NodeStats* stats) noexcept nogil:
    cdef double weight = stats.weight, total, gini = 0, majority = 0
    cdef Py_ssize_t k
    cdef bint binary = stats.n_sums == 2, entropy = uses_entropy(stats.criterion)
    stats.terms = stats.total_impurity = 0
    for k in range(stats.n_sums):
        total = stats.totals[k]
        gini += total * (weight - total)
        majority = max(majority, total)
        if entropy:
            stats.total_impurity -= weight * xlogx(total / weight)
        if not binary:
            stats.terms += class_term(stats.targets, total, entropy, stats.fractional)
    stats.total_gini = gini / weight
    if not entropy:
        stats.total_impurity = stats.total_gini if stats.criterion == GINI else weight - majority
    stats.summary.impurity = stats.total_impurity / weight / (M_LN2 if entropy else 1)
    stats.kind = SCALAR if binary else MULTICLASS
    if binary:
        if stats.criterion == GINI:
            stats.bound_scale = weight / 2
        elif stats.criterion == ENTROPY:  # chi-squared bounds the information gain
            stats.bound_scale = stats.total_gini / 2
        stats.max_residual = majority / weight
        stats.totals[0], stats.n_sums = stats.totals[1], 1


cdef void compute_regression(NodeStats* stats, const double* row_weights) noexcept nogil:
    cdef NodeSummary* summary = &stats.summary
    cdef Py_ssize_t output, width = stats.targets.width
    cdef double max_range = 0, max_y = 0, y_range
    if stats.fractional:
        scale_weights(stats, row_weights)
        row_weights = NULL
    for output in range(width):
        y_range = gather_output(stats, output, row_weights)
        max_range = max(max_range, y_range)
        max_y = max(max_y, stats.min_y[output] + y_range)
    summary.n_values = stats.n_sums = width
    summary.pure = max_range == 0
    if summary.pure:
        return

    stats.grid = 3 * power_above(stats.weight)
    if stats.fractional:
        snap_weights(stats)
    stats.y_scale = scale_below_one(max_y if stats.criterion == POISSON else max_range)
    stats.max_residual = stats.y_scale * max(
        summary.values[0] - stats.min_y[0], stats.min_y[0] + max_range - summary.values[0]
    )
    stats.kind = SCALAR if width == 1 else MULTIOUTPUT
    stats.total_impurity = 0
    for output in range(width):
        if stats.criterion == POISSON:
            prepare_poisson(stats, output)
        elif stats.criterion == ABSOLUTE_ERROR:
            prepare_absolute_error(stats, output)
        else:
            prepare_squared_error(stats, output)
    summary.impurity = stats.total_impurity / (stats.weight * width) / stats.y_scale
    if stats.criterion == POISSON:
        stats.bound_scale = stats.totals[0]
    elif stats.criterion == ABSOLUTE_ERROR:
        stats.kind, stats.y_offset = MEDIAN, summary.values[0]
    else:
        summary.impurity /= stats.y_scale
        stats.bound_scale, stats.y_offset = stats.weight, summary.values[0]


cdef inline void scale_weights(NodeStats* stats, const double* row_weights) noexcept nogil:
    """Done first, so that the products of weights and targets cannot overflow."""
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(stats.n_rows):
        total += gather_weight(row_weights, stats.weights, i, stats.rows[i])
    set_weight(stats, total)
    for i in range(stats.n_rows):
        stats.weights[i] *= stats.weight_scale


cdef inline void snap_weights(NodeStats* stats) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(stats.n_rows):
        stats.weights[i] = snap_weight(stats.weights[i], 1)
        total += stats.weights[i]
    stats.weight = total


cdef inline double gather_output(
    NodeStats* stats, Py_ssize_t output, const double* row_weights
) noexcept nogil:
    """Copy one output to `weighted_y` unweighted, store its mean and minimum, return its range."""
    cdef Py_ssize_t i, width = stats.targets.width
    cdef const double* values = stats.targets.values + output
    cdef double* y = stats.weighted_y + output
    cdef double first = values[stats.rows[0] * width], value, total = 0
    cdef double lowest = first, highest = first, weight, total_weight = 0
    cdef const uint32_t* rows = stats.rows
    cdef double* weights = stats.weights
    for i in range(stats.n_rows):
        weight = gather_weight(row_weights, weights, i, rows[i])
        value = values[rows[i] * width]
        y[i * width] = value
        lowest, highest = min(lowest, value), max(highest, value)
        total += weight * (value - first)
        total_weight += weight
    if not stats.fractional:
        set_weight(stats, total_weight)
    stats.min_y[output] = lowest
    stats.summary.values[output] = min(max(first + total / stats.weight, lowest), highest)
    return highest - lowest


# Each of these three rewrites one gathered output in place, and adds to `total_impurity`.
cdef inline void prepare_squared_error(NodeStats* stats, Py_ssize_t output) noexcept nogil:
    cdef Py_ssize_t i, width = stats.n_sums
    cdef double* y = stats.weighted_y + output
    cdef double mean = stats.summary.values[output], scale = stats.y_scale
    cdef double grid = stats.grid, residual, weighted, total = 0, squares = 0
    for i in range(stats.n_rows):
        residual = (y[i * width] - mean) * scale
        weighted = weight_at(stats.weights, i) * residual
        squares += weighted * residual
        weighted = snap(weighted, grid)
        y[i * width] = weighted
        total += weighted
    stats.totals[output] = total
    stats.total_impurity += squares


cdef inline void prepare_poisson(NodeStats* stats, Py_ssize_t output) noexcept nogil:
    """Counts are not centred, and a positive one stays positive: a side must not sum to zero."""
    cdef Py_ssize_t i, width = stats.n_sums
    cdef double* y = stats.weighted_y + output
    cdef double mean = stats.summary.values[output] * stats.y_scale
    cdef double spacing = stats.grid / 3 * QUANTUM, count, weight, total = 0, deviance = 0
    for i in range(stats.n_rows):
        count = y[i * width] * stats.y_scale
        weight = weight_at(stats.weights, i)
        deviance += weight * half_deviance(count, max(mean, 1e-300))
        y[i * width] = max(snap(weight * count, stats.grid), spacing * (count > 0))
        total += y[i * width]
    stats.totals[output] = total
    stats.total_impurity += max(deviance, 1e-300)


cdef void prepare_absolute_error(NodeStats* stats, Py_ssize_t output) noexcept nogil:
    cdef Py_ssize_t i, rank, n_rows = stats.n_rows, width = stats.n_sums
    cdef double* y = stats.weighted_y + output
    cdef int32_t* ranks = stats.ranking.ranks + output * (n_rows + 1)
    cdef double* residuals = stats.ranking.residuals + output * (n_rows + 1)
    cdef Sums* fenwick = stats.ranking.fenwick + output * (n_rows + 1)
    cdef double median, weight, residual, total = 0, signs = 0
    for i in range(n_rows):
        stats.keys[i] = double_key(y[i * width])
    sort_keys(stats.keys, stats.entries, stats.scratch, n_rows)
    median = stats.summary.values[output] = weighted_median(stats, y)
    for rank in range(n_rows):
        i = position_of(stats.entries[rank])
        ranks[i] = rank
        weight = weight_at(stats.weights, i)
        residual = residuals[rank] = (y[i * width] - median) * stats.y_scale
        fenwick[rank + 1] = Sums(weight, snap(weight * residual, stats.grid))
        total += fenwick[rank + 1].sum_y
        stats.total_impurity += weight * fabs(residual)
        y[i * width] = weight * ((residual > 0) - (residual < 0))
        signs += y[i * width]
    fenwick_build(fenwick, n_rows)
    stats.ranking.totals[output], stats.totals[output] = total, signs


cdef inline double weighted_median(const NodeStats* stats, const double* y) noexcept nogil:
    """Of the sorted `entries`; midway between two values that split the weight evenly."""
    cdef Py_ssize_t rank = 0, width = stats.n_sums
    # Snapping moved each weight by up to a quantum, which must not break an even split.
    cdef double tolerance = stats.n_rows * QUANTUM * stats.fractional
    cdef double lower, remaining = stats.weight / 2
    while True:
        remaining -= weight_at(stats.weights, position_of(stats.entries[rank]))
        if remaining <= tolerance:
            break
        rank += 1
    lower = y[position_of(stats.entries[rank]) * width]
    if remaining < -tolerance:
        return lower
    return lower / 2 + y[position_of(stats.entries[rank + 1]) * width] / 2
