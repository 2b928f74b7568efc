"""Search a categorical feature for its best division in two."""

from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memset

from .arena cimport arena_take
from .chance cimport explain_beyond_chance
from .contest cimport LEFT, RIGHT, UNLEARNT, Cut, Split, contest_aim, contest_offer
from .criteria cimport GAIN_RATIO, POISSON
from .lottery cimport number_for_category, threshold_within, ticket_for
from .platform cimport lowest_bit
from .sample cimport CLASSES, OUTPUTS, PAIR, Sample, Statistic, weight_at
from .seeds cimport as_share
from .sorting cimport key_of_double, make_entry, position_of, sort_entries, sort_keys
from .sweeps cimport (
    ClassSweep, MedianSweep, OutputSweep, PairSweep, Sweep, sweep_forget, sweep_group,
    sweep_may_reach, sweep_start,
)
from .table cimport COUNTED

cdef enum:
    POWER_ITERATIONS = 4


cdef void categories_allocate(
    CategoryScratch* scratch, Py_ssize_t most_groups, Py_ssize_t most_lanes, Arena* arena
) noexcept nogil:
    scratch.scores = <double*>arena_take(arena, most_groups * sizeof(double))
    scratch.keys = <int64_t*>arena_take(arena, most_groups * sizeof(int64_t))
    scratch.order = <Entry*>arena_take(arena, most_groups * sizeof(Entry))
    scratch.spare = <Entry*>arena_take(arena, most_groups * sizeof(Entry))
    scratch.swept = <uint8_t*>arena_take(arena, most_groups)
    scratch.chosen = <uint32_t*>arena_take(arena, most_groups * sizeof(uint32_t))
    scratch.direction = <double*>arena_take(arena, most_lanes * sizeof(double))


cdef void scan_categories(
    Contest* contest, const Column* column, const Group* groups, Py_ssize_t n
) noexcept nogil:
    cdef const Sample* sample = contest.sample
    cdef CategoryScratch* scratch = <CategoryScratch*>contest.bench
    cdef bint exhaustive = column.layout == COUNTED and (n <= 3 or not order_suffices(contest))
    if column.layout != COUNTED:
        contest.credit = explain_beyond_chance(sample, groups, n, contest.scratch.lanes).credit
        if contest.credit == 0:
            return
    if exhaustive:
        order_by_size(sample, groups, n, scratch)
    else:
        order_by_effect(sample, groups, n, scratch)
    offer_divisions(contest, column, groups, n, 1, 1 << (n - 1) if exhaustive else n, exhaustive)


cdef void scan_categories_at_random(
    Contest* contest, const Column* column, const Group* groups, Py_ssize_t n
) noexcept nogil:
    cdef CategoryScratch* scratch = <CategoryScratch*>contest.bench
    cdef uint64_t ticket = ticket_for(contest.seed, contest.feature)
    cdef double threshold, lowest = 1, highest = 0
    cdef Py_ssize_t i, n_low = 0
    for i in range(n):
        scratch.scores[i] = number_for_category(ticket, groups[i].code)
        lowest, highest = min(lowest, scratch.scores[i]), max(highest, scratch.scores[i])
    threshold = threshold_within(lowest, highest, as_share(ticket))
    for i in range(n):
        scratch.order[n_low] = scratch.order[n - 1 - i + n_low] = make_entry(0, i)
        n_low += scratch.scores[i] <= threshold
    offer_divisions(contest, column, groups, n, n_low, n_low + 1, False)


cdef inline void offer_divisions(
    Contest* contest, const Column* column, const Group* groups, Py_ssize_t n, Py_ssize_t first,
    Py_ssize_t stop, bint exhaustive,
) noexcept nogil:
    cdef CategoryScratch* scratch = <CategoryScratch*>contest.bench
    cdef Statistic statistic = contest.sample.statistic
    if statistic == PAIR:
        sweep_groups(<PairSweep*>NULL, contest, groups, scratch.order, first, stop, exhaustive)
    elif statistic == CLASSES:
        sweep_groups(<ClassSweep*>NULL, contest, groups, scratch.order, first, stop, exhaustive)
    elif statistic == OUTPUTS:
        sweep_groups(<OutputSweep*>NULL, contest, groups, scratch.order, first, stop, exhaustive)
    else:
        sweep_groups(<MedianSweep*>NULL, contest, groups, scratch.order, first, stop, exhaustive)
    if contest.best.turn == contest.turn:
        name_lighter_side(contest, column, groups, n, scratch, exhaustive)


cdef inline bint order_suffices(const Contest* contest) noexcept nogil:
    """With one lane and a concave impurity the best subset is a prefix, unless one is forbidden."""
    return (
        contest.sample.statistic == PAIR
        and contest.sample.criterion != GAIN_RATIO
        and contest.sample.criterion != POISSON
        and contest.limits.fewest_rows == 1
        and contest.limits.least_weight == 0
    )


cdef inline void sweep_groups(
    Sweep* kind, Contest* contest, const Group* groups, const Entry* order, Py_ssize_t first,
    Py_ssize_t stop, bint exhaustive,
) noexcept nogil:
    """Move by move through the prefixes of `order`, or its subsets, offering from `first` on."""
    cdef Sweep sweep
    cdef const Group* group
    cdef Py_ssize_t step, place, n_swept = 0
    cdef uint32_t swept  # the length of the prefix, or the subset as a Gray code
    cdef int sign
    sweep_start(&sweep, contest.sample, contest.scratch)
    contest_aim(contest, &sweep)
    for step in range(1, stop):
        swept, place, sign = step, step - 1, 1
        if exhaustive:
            swept, place = step ^ step >> 1, lowest_bit(step)
            sign = 2 * (swept >> place & 1) - 1
        group = &groups[position_of(order[place])]
        sweep_group(&sweep, group, sign)
        n_swept += sign * group.n_rows
        if step >= first and sweep_may_reach(&sweep):
            contest_offer(contest, &sweep, n_swept, Cut(swept, 0, UNLEARNT))
    sweep_forget(&sweep, groups[0].entries, contest.sample.n_rows)


cdef void name_lighter_side(
    Contest* contest, const Column* column, const Group* groups, Py_ssize_t n,
    CategoryScratch* scratch, bint exhaustive,
) noexcept nogil:
    cdef Split* best = &contest.best
    cdef bint swept_is_lighter = 2 * best.swept_weight <= contest.sample.weight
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
    const Sample* sample, const Group* groups, Py_ssize_t n, CategoryScratch* scratch
) noexcept nogil:
    """A Gray code moves its first group most often and its last never, so small ones go first."""
    cdef Py_ssize_t i
    cdef bint row_by_row = sample.statistic != PAIR and sample.statistic != CLASSES
    for i in range(n):
        scratch.order[i] = make_entry(groups[i].n_rows if row_by_row else 0, i)
    if row_by_row:
        sort_entries(scratch.order, scratch.spare, n, 32)


cdef void order_by_effect(
    const Sample* sample, const Group* groups, Py_ssize_t n, CategoryScratch* scratch
) noexcept nogil:
    """Order by mean; with several lanes, along the first principal axis of the means."""
    cdef Py_ssize_t i
    cdef double centre = sample.totals[0] / sample.weight
    if groups[0].bucket != NULL and sample.statistic == PAIR:
        for i in range(n):
            scratch.scores[i] = groups[i].bucket[1] / groups[i].bucket[0] - centre
    elif sample.n_lanes == 1:
        scratch.direction[0] = 1
        project(sample, groups, n, scratch.direction, scratch.scores)
    else:
        for i in range(sample.n_lanes):  # any start that favours no pair of lanes equally
            scratch.direction[i] = (<uint32_t>(i + 1) * 2654435769U) / 4294967296.0
        project(sample, groups, n, scratch.direction, scratch.scores)
        for _ in range(POWER_ITERATIONS):
            turn_towards_scores(sample, groups, n, scratch.scores, scratch.direction)
            project(sample, groups, n, scratch.direction, scratch.scores)
    for i in range(n):
        scratch.keys[i] = key_of_double(scratch.scores[i])
    sort_keys(scratch.keys, scratch.order, scratch.spare, n)


cdef void project(
    const Sample* sample, const Group* groups, Py_ssize_t n, const double* direction, double* scores
) noexcept nogil:
    """Score each group by its mean along `direction`, less the node's."""
    cdef Py_ssize_t group, i, lane, position, n_lanes = sample.n_lanes
    cdef double weight, total, centre = 0
    for lane in range(n_lanes):
        centre += sample.totals[lane] * direction[lane] / sample.weight
    for group in range(n):
        weight = total = 0
        for lane in range(n_lanes if groups[group].bucket != NULL else 0):
            weight += groups[group].bucket[lane]
            total += groups[group].bucket[lane] * direction[lane]
        for i in range(groups[group].n_rows if groups[group].bucket == NULL else 0):
            position = position_of(groups[group].entries[i])
            weight += weight_at(sample.weights, position)
            if sample.statistic == CLASSES:
                total += weight_at(sample.weights, position) * direction[sample.lanes[position]]
            else:
                for lane in range(n_lanes):
                    total += sample.amounts[position * n_lanes + lane] * direction[lane]
        scores[group] = total / weight - centre


cdef void turn_towards_scores(
    const Sample* sample, const Group* groups, Py_ssize_t n, const double* scores, double* direction
) noexcept nogil:
    """Set `direction` to the covariance of each lane with the groups' scores, scaled to 1."""
    cdef Py_ssize_t group, i, lane, position, n_lanes = sample.n_lanes
    cdef double longest = 0
    memset(direction, 0, n_lanes * sizeof(double))
    for group in range(n):
        for lane in range(n_lanes if groups[group].bucket != NULL else 0):
            direction[lane] += groups[group].bucket[lane] * scores[group]
        for i in range(groups[group].n_rows if groups[group].bucket == NULL else 0):
            position = position_of(groups[group].entries[i])
            if sample.statistic == CLASSES:
                direction[sample.lanes[position]] += (
                    weight_at(sample.weights, position) * scores[group]
                )
            else:
                for lane in range(n_lanes):
                    direction[lane] += sample.amounts[position * n_lanes + lane] * scores[group]
    for lane in range(n_lanes):
        longest = max(longest, fabs(direction[lane]))
    for lane in range(n_lanes if longest else 0):
        direction[lane] /= longest
