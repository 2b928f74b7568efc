"""Search a categorical feature for its best division in two."""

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
    may_beat, reset_accumulator, sweep_forget,
)
from .best_split cimport LEFT, RIGHT, UNLEARNT, Cut, Split, contest_aim, contest_offer
from .categorical_penalty cimport explain_beyond_chance
from .criteria cimport GAIN_RATIO, POISSON
from .node_stats cimport MULTICLASS, MULTIOUTPUT, SCALAR, NodeStats, StatsKind, weight_at
from .random_split_kernel cimport number_for_category, threshold_within, ticket_for

cdef enum:
    POWER_ITERATIONS = 4


cdef void categories_allocate(
    CategoryScratch* scratch, Py_ssize_t most_groups, Py_ssize_t most_lanes, Arena* arena
) noexcept nogil:
    scratch.scores = <double*>arena_alloc(arena, most_groups * sizeof(double))
    scratch.keys = <int64_t*>arena_alloc(arena, most_groups * sizeof(int64_t))
    scratch.order = <SortedEntry*>arena_alloc(arena, most_groups * sizeof(SortedEntry))
    scratch.spare = <SortedEntry*>arena_alloc(arena, most_groups * sizeof(SortedEntry))
    scratch.swept = <uint8_t*>arena_alloc(arena, most_groups)
    scratch.chosen = <uint32_t*>arena_alloc(arena, most_groups * sizeof(uint32_t))
    scratch.direction = <double*>arena_alloc(arena, most_lanes * sizeof(double))


cdef void scan_categories(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil:
    cdef const NodeStats* stats = search.stats
    cdef CategoryScratch* scratch = <CategoryScratch*>search.context
    cdef bint exhaustive = column.layout == BYTE_CODES and (n <= 3 or not order_suffices(search))
    if column.layout != BYTE_CODES:
        search.credit = explain_beyond_chance(stats, groups, n, search.scratch.sums).credit
        if search.credit == 0:
            return
    if exhaustive:
        order_by_size(stats, groups, n, scratch)
    else:
        order_by_effect(stats, groups, n, scratch)
    offer_divisions(search, column, groups, n, 1, 1 << (n - 1) if exhaustive else n, exhaustive)


cdef void scan_categories_at_random(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil:
    cdef CategoryScratch* scratch = <CategoryScratch*>search.context
    cdef uint64_t ticket = ticket_for(search.seed, search.feature)
    cdef double threshold, lowest = 1, highest = 0
    cdef Py_ssize_t i, n_low = 0
    for i in range(n):
        scratch.scores[i] = number_for_category(ticket, groups[i].code)
        lowest, highest = min(lowest, scratch.scores[i]), max(highest, scratch.scores[i])
    threshold = threshold_within(lowest, highest, uniform_double(ticket))
    for i in range(n):
        scratch.order[n_low] = scratch.order[n - 1 - i + n_low] = make_entry(0, i)
        n_low += scratch.scores[i] <= threshold
    offer_divisions(search, column, groups, n, n_low, n_low + 1, False)


cdef inline void offer_divisions(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n, Py_ssize_t first,
    Py_ssize_t stop, bint exhaustive,
) noexcept nogil:
    cdef CategoryScratch* scratch = <CategoryScratch*>search.context
    cdef StatsKind kind = search.stats.kind
    if kind == SCALAR:
        sweep_groups(<ScalarAccumulator*>NULL, search, groups, scratch.order, first, stop, exhaustive)
    elif kind == MULTICLASS:
        sweep_groups(<ClassAccumulator*>NULL, search, groups, scratch.order, first, stop, exhaustive)
    elif kind == MULTIOUTPUT:
        sweep_groups(<OutputAccumulator*>NULL, search, groups, scratch.order, first, stop, exhaustive)
    else:
        sweep_groups(<MedianAccumulator*>NULL, search, groups, scratch.order, first, stop, exhaustive)
    if search.best.draw_index == search.draw_index:
        name_lighter_side(search, column, groups, n, scratch, exhaustive)


cdef inline bint order_suffices(const SplitSearch* search) noexcept nogil:
    """With one lane and a concave impurity the best subset is a prefix, unless one is forbidden."""
    return (
        search.stats.kind == SCALAR
        and search.stats.criterion != GAIN_RATIO
        and search.stats.criterion != POISSON
        and search.limits.fewest_rows == 1
        and search.limits.least_weight == 0
    )


cdef inline void sweep_groups(
    Accumulator* kind, SplitSearch* search, const Bin* groups, const SortedEntry* order, Py_ssize_t first,
    Py_ssize_t stop, bint exhaustive,
) noexcept nogil:
    """Move by move through the prefixes of `order`, or its subsets, offering from `first` on."""
    cdef Accumulator acc
    cdef const Bin* group
    cdef Py_ssize_t step, place, n_swept = 0
    cdef uint32_t swept  # the length of the prefix, or the subset as a Gray code
    cdef int sign
    reset_accumulator(&acc, search.stats, search.scratch)
    contest_aim(search, &acc)
    for step in range(1, stop):
        swept, place, sign = step, step - 1, 1
        if exhaustive:
            swept, place = step ^ step >> 1, lowest_bit(step)
            sign = 2 * (swept >> place & 1) - 1
        group = &groups[position_of(order[place])]
        add_bin(&acc, group, sign)
        n_swept += sign * group.n_rows
        if step >= first and may_beat(&acc):
            contest_offer(search, &acc, n_swept, Cut(swept, 0, UNLEARNT))
    sweep_forget(&acc, groups[0].entries, search.stats.n_rows)


cdef void name_lighter_side(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n,
    CategoryScratch* scratch, bint exhaustive,
) noexcept nogil:
    cdef Split* best = &search.best
    cdef bint swept_is_lighter = 2 * best.swept_weight <= search.stats.weight
    cdef bint goes_left
    cdef Py_ssize_t i
    for i in range(n):
        scratch.swept[position_of(scratch.order[i])] = (
            best.cut.low >> i & 1 if exhaustive else i < best.cut.low
        )
    best.categories = scratch.chosen
    best.n_categories = 0
    for i in range(n):
        goes_left = scratch.swept[i] == swept_is_lighter
        if groups[i].code == column.missing_code:
            best.cut.missing = LEFT if goes_left else RIGHT
        else:
            best.categories[best.n_categories] = groups[i].code
            best.n_categories += goes_left


cdef inline void order_by_size(
    const NodeStats* stats, const Bin* groups, Py_ssize_t n, CategoryScratch* scratch
) noexcept nogil:
    """A Gray code moves its first group most often and its last never, so small ones go first."""
    cdef Py_ssize_t i
    cdef bint row_by_row = stats.kind != SCALAR and stats.kind != MULTICLASS
    for i in range(n):
        scratch.order[i] = make_entry(groups[i].n_rows if row_by_row else 0, i)
    if row_by_row:
        sort_entries(scratch.order, scratch.spare, n, 32)


cdef void order_by_effect(
    const NodeStats* stats, const Bin* groups, Py_ssize_t n, CategoryScratch* scratch
) noexcept nogil:
    """Order by mean; with several lanes, along the first principal axis of the means."""
    cdef Py_ssize_t i
    cdef double centre = stats.totals[0] / stats.weight
    if groups[0].sums != NULL and stats.kind == SCALAR:
        for i in range(n):
            scratch.scores[i] = groups[i].sums[1] / groups[i].sums[0] - centre
    elif stats.n_sums == 1:
        scratch.direction[0] = 1
        project(stats, groups, n, scratch.direction, scratch.scores)
    else:
        for i in range(stats.n_sums):  # any start that favours no pair of lanes equally
            scratch.direction[i] = (<uint32_t>(i + 1) * 2654435769U) / 4294967296.0
        project(stats, groups, n, scratch.direction, scratch.scores)
        for _ in range(POWER_ITERATIONS):
            turn_towards_scores(stats, groups, n, scratch.scores, scratch.direction)
            project(stats, groups, n, scratch.direction, scratch.scores)
    for i in range(n):
        scratch.keys[i] = double_key(scratch.scores[i])
    sort_keys(scratch.keys, scratch.order, scratch.spare, n)


cdef void project(
    const NodeStats* stats, const Bin* groups, Py_ssize_t n, const double* direction, double* scores
) noexcept nogil:
    """Score each group by its mean along `direction`, less the node's."""
    cdef Py_ssize_t group, i, lane, position, n_sums = stats.n_sums
    cdef double weight, total, centre = 0
    for lane in range(n_sums):
        centre += stats.totals[lane] * direction[lane] / stats.weight
    for group in range(n):
        weight = total = 0
        for lane in range(n_sums if groups[group].sums != NULL else 0):
            weight += groups[group].sums[lane]
            total += groups[group].sums[lane] * direction[lane]
        for i in range(groups[group].n_rows if groups[group].sums == NULL else 0):
            position = position_of(groups[group].entries[i])
            weight += weight_at(stats.weights, position)
            if stats.kind == MULTICLASS:
                total += weight_at(stats.weights, position) * direction[stats.class_index[position]]
            else:
                for lane in range(n_sums):
                    total += stats.weighted_y[position * n_sums + lane] * direction[lane]
        scores[group] = total / weight - centre


cdef void turn_towards_scores(
    const NodeStats* stats, const Bin* groups, Py_ssize_t n, const double* scores, double* direction
) noexcept nogil:
    """Set `direction` to the covariance of each lane with the groups' scores, scaled to 1."""
    cdef Py_ssize_t group, i, lane, position, n_sums = stats.n_sums
    cdef double longest = 0
    memset(direction, 0, n_sums * sizeof(double))
    for group in range(n):
        for lane in range(n_sums if groups[group].sums != NULL else 0):
            direction[lane] += groups[group].sums[lane] * scores[group]
        for i in range(groups[group].n_rows if groups[group].sums == NULL else 0):
            position = position_of(groups[group].entries[i])
            if stats.kind == MULTICLASS:
                direction[stats.class_index[position]] += (
                    weight_at(stats.weights, position) * scores[group]
                )
            else:
                for lane in range(n_sums):
                    direction[lane] += stats.weighted_y[position * n_sums + lane] * scores[group]
    for lane in range(n_sums):
        longest = max(longest, fabs(direction[lane]))
    for lane in range(n_sums if longest else 0):
        direction[lane] /= longest
