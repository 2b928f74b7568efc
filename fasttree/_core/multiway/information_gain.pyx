"""The information that one branch per value, or per interval, gains."""

from libc.string cimport memmove

from ..base.radix_sort cimport make_entry, position_of
from ..data.encoded_table cimport NO_CODE
from ..grow.node_builder cimport CATEGORIES
from ..split.node_stats cimport SCALAR, weight_at
from ..split.scan_items cimport count_below, count_known, entries_to_bins


cdef inline void tally(const NodeStats* stats, const Bin* group, double* lanes) noexcept nogil:
    cdef Py_ssize_t i, position
    if group.sums == NULL:
        for i in range(group.n_rows):
            position = position_of(group.entries[i])
            lanes[stats.class_index[position]] += weight_at(stats.weights, position)
    elif stats.kind == SCALAR:
        lanes[0] += group.sums[0] - group.sums[1]
        lanes[1] += group.sums[1]
    else:
        for i in range(stats.n_sums):
            lanes[i] += group.sums[i]


cdef inline void take_lane(Mix* mix, const NodeStats* stats, double* lane) noexcept nogil:
    mix.weight += lane[0]
    mix.information -= term(stats, lane[0])
    mix.heaviest = max(mix.heaviest, lane[0])
    lane[0] = 0


cdef Mix mix_of(
    const SplitSearch* search, const Bin* groups, Py_ssize_t n, Py_ssize_t lane
) noexcept nogil:
    cdef const NodeStats* stats = search.stats
    cdef double* lanes = (<Bench*>search.context).lanes
    cdef Py_ssize_t i, n_classes = stats.summary.n_values
    cdef Mix mix
    for i in range(n):
        tally(stats, &groups[i], lanes)
    mix = Mix(0, 0, 0, lanes[lane])
    if n == 1 and groups.sums == NULL and groups.n_rows < n_classes:
        for i in range(groups.n_rows):
            take_lane(&mix, stats, &lanes[stats.class_index[position_of(groups.entries[i])]])
    else:
        for i in range(n_classes):
            take_lane(&mix, stats, &lanes[i])
    mix.information += term(stats, mix.weight)
    return mix


cdef Py_ssize_t as_groups(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    cdef const NodeStats* stats = search.stats
    cdef Bench* bench = <Bench*>search.context
    cdef Bin listed = Bin(0, n, NULL, entries)
    cdef Py_ssize_t lane, place, n_groups = entries_to_bins(entries, n, bench.groups)
    if n == stats.n_rows:
        return n_groups
    tally(stats, &listed, bench.lanes)
    if stats.kind == SCALAR:
        bench.common[0] = stats.weight - bench.lanes[0] - bench.lanes[1]
        bench.common[1] = stats.totals[0] - bench.lanes[1]
    else:
        for lane in range(stats.n_sums):
            bench.common[lane] = stats.totals[lane] - bench.lanes[lane]
    for lane in range(stats.summary.n_values):
        bench.lanes[lane] = 0
    place = count_below(bench.groups, n_groups, column.common_code)
    memmove(bench.groups + place + 1, bench.groups + place, (n_groups - place) * sizeof(Bin))
    bench.groups[place] = Bin(column.common_code, stats.n_rows - n, bench.common, NULL)
    return n_groups + 1


cdef void judge_as_groups(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    cdef Bench* bench = <Bench*>search.context
    bench.judge.on_bins(search, column, bench.groups, as_groups(search, column, entries, n))


cdef void judge_branches(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n,
    const uint32_t* bounds,
) noexcept nogil:
    cdef const NodeStats* stats = search.stats
    cdef Py_ssize_t n_known = count_known(groups, n, column), first = 0, size = 1
    cdef Py_ssize_t n_heavy = 0, n_light = 0
    cdef double least = ((<Bench*>search.context).least_weight - TOLERANCE) * stats.weight_scale
    cdef double gain, split_information = term(stats, stats.weight), known = 0, right = 0
    cdef Mix mix
    if n_known < 2:
        return
    gain = stats.total_impurity
    if n_known < n:
        mix = mix_of(search, groups, n_known, 0)
        gain = mix.information
        split_information -= term(stats, stats.weight - mix.weight)
    while first < n_known:
        if bounds != NULL:
            while bounds[0] < groups[first].code:
                bounds += 1
            size = count_below(groups + first, n_known - first, bounds[0] + 1)
        mix = mix_of(search, groups + first, size, 0)
        gain -= mix.information
        split_information -= term(stats, mix.weight)
        n_heavy += mix.weight >= least
        n_light += mix.weight < least
        known += mix.weight
        right += mix.heaviest
        first += size
    if n_heavy >= 2 and not (n_light and (<Bench*>search.context).weighs_every_branch):
        merit_of(search).gain = max(in_bits(search, gain), 0.0)
        merit_of(search).split_information = in_bits(search, split_information)
        merit_of(search).error = 1 - right / known


cdef void judge_categories(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil:
    cdef Plan* plan = (<Bench*>search.context).question.plan
    cdef Py_ssize_t i
    if plan == NULL:
        judge_branches(search, column, groups, n, NULL)
        return
    plan.test = CATEGORIES
    plan.n_branches = plan.n_entries = count_known(groups, n, column)
    for i in range(plan.n_entries):
        plan.entries[i] = make_entry(groups[i].code, i)


cdef ScanCallbacks judge_of_presence() noexcept:
    return ScanCallbacks(screen_entries, screen_groups, screen_groups)


cdef void screen_entries(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    cdef Bench* bench = <Bench*>search.context
    if bench.tells_presence[search.feature]:
        screen_groups(search, column, bench.groups, as_groups(search, column, entries, n))
    else:
        bench.judge.on_entries(search, column, entries, n)


cdef void screen_groups(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil:
    cdef Bench* bench = <Bench*>search.context
    cdef EncodedColumn all_known
    if bench.tells_presence[search.feature]:
        all_known = column[0]
        all_known.missing_code = NO_CODE
        judge_branches(search, &all_known, groups, n, NULL)
    elif column.view.categorical:
        bench.judge.on_categories(search, column, groups, n)
    else:
        bench.judge.on_bins(search, column, groups, n)
