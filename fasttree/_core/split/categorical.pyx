"""Categorical splits: the best subset of categories, or a random one."""

from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memset

from ..base.arena cimport arena_alloc
from ..base.platform cimport lowest_bit
from ..base.radix_sort cimport double_key, make_entry, position_of, sort_entries, sort_keys
from ..base.random cimport uniform_double
from ..data.encoded_table cimport BYTE_CODES
from .accumulator cimport (
    Accumulator, ClassAccumulator, MedianAccumulator, OutputAccumulator, ScalarAccumulator, add_bin,
    clear_accumulator, may_beat,
)
from .best_split cimport (
    LEFT, NO_MISSING_SEEN, RIGHT, Split, SplitPoint, begin_scan, consider_split, is_unconstrained,
)
from .categorical_penalty cimport compute_significance
from .criteria cimport GAIN_RATIO, POISSON
from .node_stats cimport MULTICLASS, MULTIOUTPUT, SCALAR, NodeStats, weight_at
from .random_split_kernel cimport category_value, feature_seed, threshold_within

cdef enum:
    POWER_ITERATIONS = 4


cdef void category_scratch_allocate(
    CategoryScratch* scratch, Py_ssize_t max_bins, Py_ssize_t max_sums, Arena* arena
) noexcept nogil:
    scratch.projections = <double*>arena_alloc(arena, max_bins * sizeof(double))
    scratch.keys = <int64_t*>arena_alloc(arena, max_bins * sizeof(int64_t))
    scratch.order = <SortedEntry*>arena_alloc(arena, max_bins * sizeof(SortedEntry))
    scratch.scratch = <SortedEntry*>arena_alloc(arena, max_bins * sizeof(SortedEntry))
    scratch.in_part = <uint8_t*>arena_alloc(arena, max_bins)
    scratch.chosen = <uint32_t*>arena_alloc(arena, max_bins * sizeof(uint32_t))
    scratch.direction = <double*>arena_alloc(arena, max_sums * sizeof(double))


cdef void scan_categories(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil:
    cdef const NodeStats* stats = search.stats
    cdef CategoryScratch* scratch = <CategoryScratch*>search.context
    cdef bint exhaustive = column.layout == BYTE_CODES and (n <= 3 or not sorting_is_exact(search))
    if column.layout != BYTE_CODES:
        search.score_factor = compute_significance(stats, bins, n, search.scratch.sums).score_factor
        if search.score_factor == 0:
            return
    if exhaustive:
        order_by_size(stats, bins, n, scratch)
    else:
        order_by_mean(stats, bins, n, scratch)
    search_subsets(search, column, bins, n, 1, 1 << (n - 1) if exhaustive else n, exhaustive)


cdef void scan_categories_at_random(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil:
    cdef CategoryScratch* scratch = <CategoryScratch*>search.context
    cdef double* values = scratch.projections
    cdef uint64_t seed = feature_seed(search.seed, search.feature)
    cdef double threshold, lowest = 1, highest = 0
    cdef Py_ssize_t i, n_low = 0
    for i in range(n):
        values[i] = category_value(seed, bins[i].code)
        lowest, highest = min(lowest, values[i]), max(highest, values[i])
    threshold = threshold_within(lowest, highest, uniform_double(seed))
    for i in range(n):
        scratch.order[n_low] = scratch.order[n - 1 - i + n_low] = make_entry(0, i)
        n_low += values[i] <= threshold
    search_subsets(search, column, bins, n, n_low, n_low + 1, False)


cdef inline bint sorting_is_exact(const SplitSearch* search) noexcept nogil:
    """With one sum and a concave impurity the best subset is a prefix, unless one is forbidden."""
    return (
        search.stats.kind == SCALAR and is_unconstrained(&search.limits)
        and search.stats.criterion != GAIN_RATIO and search.stats.criterion != POISSON
    )


cdef inline void search_subsets(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n,
    Py_ssize_t first, Py_ssize_t stop, bint exhaustive,
) noexcept nogil:
    if search.stats.kind == SCALAR:
        scan_subsets(<ScalarAccumulator*>NULL, search, bins, first, stop, exhaustive)
    elif search.stats.kind == MULTICLASS:
        scan_subsets(<ClassAccumulator*>NULL, search, bins, first, stop, exhaustive)
    elif search.stats.kind == MULTIOUTPUT:
        scan_subsets(<OutputAccumulator*>NULL, search, bins, first, stop, exhaustive)
    else:
        scan_subsets(<MedianAccumulator*>NULL, search, bins, first, stop, exhaustive)
    if search.best.draw_index == search.draw_index:
        list_lighter_side(search, column, bins, n, exhaustive)


cdef inline void scan_subsets(
    Accumulator* kind, SplitSearch* search, const Bin* bins, Py_ssize_t first, Py_ssize_t stop,
    bint exhaustive,
) noexcept nogil:
    """Step through the prefixes of `order`, or all its subsets, considering those from `first`."""
    cdef const SortedEntry* order = (<CategoryScratch*>search.context).order
    cdef Accumulator acc
    cdef const Bin* bin
    cdef Py_ssize_t step, index, n_part = 0
    cdef uint32_t subset  # the length of the prefix, or the subset as a Gray code
    cdef int sign
    begin_scan(search, &acc)
    for step in range(1, stop):
        subset, index, sign = step, step - 1, 1
        if exhaustive:
            subset, index = step ^ step >> 1, lowest_bit(step)
            sign = 2 * (subset >> index & 1) - 1
        bin = &bins[position_of(order[index])]
        add_bin(&acc, bin, sign)
        n_part += sign * bin.n_rows
        if step >= first and may_beat(&acc):
            consider_split(search, &acc, n_part, SplitPoint(subset, 0, NO_MISSING_SEEN))
    clear_accumulator(&acc, bins[0].entries, search.stats.n_rows)


cdef void list_lighter_side(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n, bint exhaustive
) noexcept nogil:
    cdef CategoryScratch* scratch = <CategoryScratch*>search.context
    cdef Split* best = &search.best
    cdef bint goes_left, part_is_lighter = 2 * best.part_weight <= search.stats.weight
    cdef Py_ssize_t i
    for i in range(n):
        scratch.in_part[position_of(scratch.order[i])] = (
            best.point.low >> i & 1 if exhaustive else i < best.point.low
        )
    best.categories, best.n_categories = scratch.chosen, 0
    for i in range(n):
        goes_left = scratch.in_part[i] == part_is_lighter
        if bins[i].code == column.missing_code:
            best.point.missing = LEFT if goes_left else RIGHT
        else:
            best.categories[best.n_categories] = bins[i].code
            best.n_categories += goes_left


cdef inline void order_by_size(
    const NodeStats* stats, const Bin* bins, Py_ssize_t n, CategoryScratch* scratch
) noexcept nogil:
    """A Gray code moves its first bin most often and its last never, so small bins go first."""
    cdef Py_ssize_t i
    cdef bint row_by_row = stats.kind != SCALAR and stats.kind != MULTICLASS
    for i in range(n):
        scratch.order[i] = make_entry(bins[i].n_rows if row_by_row else 0, i)
    if row_by_row:
        sort_entries(scratch.order, scratch.scratch, n, 32)


cdef void order_by_mean(
    const NodeStats* stats, const Bin* bins, Py_ssize_t n, CategoryScratch* scratch
) noexcept nogil:
    """With several sums, along the first principal component of the means, by power iteration."""
    cdef double* projections = scratch.projections
    cdef double* direction = scratch.direction
    cdef double mean = stats.totals[0] / stats.weight
    cdef Py_ssize_t i
    if bins[0].sums != NULL and stats.kind == SCALAR:
        for i in range(n):
            projections[i] = bins[i].sums[1] / bins[i].sums[0] - mean
    elif stats.n_sums == 1:
        direction[0] = 1
        project(stats, bins, n, direction, projections)
    else:
        for i in range(stats.n_sums):  # any start with no two components equal
            direction[i] = (<uint32_t>(i + 1) * 2654435769U) / 4294967296.0
        project(stats, bins, n, direction, projections)
        for _ in range(POWER_ITERATIONS):
            update_direction(stats, bins, n, projections, direction)
            project(stats, bins, n, direction, projections)
    for i in range(n):
        scratch.keys[i] = double_key(projections[i])
    sort_keys(scratch.keys, scratch.order, scratch.scratch, n)


cdef void project(
    const NodeStats* stats, const Bin* bins, Py_ssize_t n, const double* direction,
    double* projections,
) noexcept nogil:
    """Project each bin's mean, minus the node's, on `direction`."""
    cdef Py_ssize_t b, i, k, position, n_sums = stats.n_sums
    cdef double weight, total, row_weight, mean = 0
    for k in range(n_sums):
        mean += stats.totals[k] * direction[k] / stats.weight
    for b in range(n):
        weight = total = 0
        if bins[b].sums != NULL:
            for k in range(n_sums):
                weight += bins[b].sums[k]
                total += bins[b].sums[k] * direction[k]
        else:
            for i in range(bins[b].n_rows):
                position = position_of(bins[b].entries[i])
                row_weight = weight_at(stats.weights, position)
                weight += row_weight
                if stats.kind == MULTICLASS:
                    total += row_weight * direction[stats.class_index[position]]
                else:
                    for k in range(n_sums):
                        total += stats.weighted_y[position * n_sums + k] * direction[k]
        projections[b] = total / weight - mean


cdef void update_direction(
    const NodeStats* stats, const Bin* bins, Py_ssize_t n, const double* projections,
    double* direction,
) noexcept nogil:
    """Set `direction` to the covariance of each sum with the projections, with maximum norm 1."""
    cdef Py_ssize_t b, i, k, position, n_sums = stats.n_sums
    cdef double norm = 0
    memset(direction, 0, n_sums * sizeof(double))
    for b in range(n):
        if bins[b].sums != NULL:
            for k in range(n_sums):
                direction[k] += bins[b].sums[k] * projections[b]
            continue
        for i in range(bins[b].n_rows):
            position = position_of(bins[b].entries[i])
            if stats.kind == MULTICLASS:
                k = stats.class_index[position]
                direction[k] += weight_at(stats.weights, position) * projections[b]
            else:
                for k in range(n_sums):
                    direction[k] += stats.weighted_y[position * n_sums + k] * projections[b]
    for k in range(n_sums):
        norm = max(norm, fabs(direction[k]))
    if norm:
        for k in range(n_sums):
            direction[k] /= norm
