"""The search of a small subtree's nodes, on a compact copy of its codes."""

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memset

from ..base.arena cimport arena_alloc, arena_alloc_zeroed
from ..base.radix_sort cimport SortedEntry, code_of, make_entry, position_of, sort_entries
from ..base.random cimport splitmix64
from ..data.encoded_table cimport BYTE_CODES, NO_CODE, RANKS, EncodedColumn, code_at
from .best_split cimport LEFT, NO_MISSING_SEEN, RIGHT, SplitLimits, SplitPoint, begin_search
from .categorical_penalty cimport MIN_SIGNIFICANT_ROWS
from .criteria cimport MAX_SCORE, round_score
from .kernels cimport kernels
from .node_stats cimport SCALAR
from .scan_items cimport entries_to_bins
from .small_node_kernel cimport GROUP_LANES, max_gain_of
from .splitter cimport fallback_rank, list_varying_features, shuffle_step, undo_shuffle
from .workspace cimport SplitterWorkspace


cdef SmallTable* small_table_allocate(Py_ssize_t n_columns, Arena* arena) noexcept nogil:
    cdef SmallTable* table = <SmallTable*>arena_alloc(arena, sizeof(SmallTable))
    cdef size_t n_groups = 2 * min(n_columns, <Py_ssize_t>MAX_SMALL_FEATURES) // GROUP_LANES + 1
    if table != NULL:
        table.all.groups = <LaneGroup*>arena_alloc_zeroed(arena, n_groups * sizeof(LaneGroup))
        table.drawn.groups = <LaneGroup*>arena_alloc_zeroed(arena, n_groups * sizeof(LaneGroup))
        table.lane_of, table.all.size = <int32_t*>arena_alloc(arena, n_columns * 4), 0
        if table.lane_of != NULL:
            memset(table.lane_of, -1, n_columns * 4)
    return table


cdef inline double* keys_of(const Lanes* lanes, size_t lane) noexcept nogil:
    """By id, with a stride of GROUP_LANES."""
    return &lanes.groups[lane // GROUP_LANES].keys[0][lane % GROUP_LANES]


cdef inline double* score_of(const Lanes* lanes, size_t lane) noexcept nogil:
    return &lanes.groups[lane // GROUP_LANES].scores[lane % GROUP_LANES]


cdef inline double* add_lane(Lanes* lanes, int32_t feature, LaneKind kind) noexcept nogil:
    """Return its keys, for the caller to fill in."""
    cdef size_t lane = lanes.size
    cdef LaneGroup* group = &lanes.groups[lane // GROUP_LANES]
    lanes.features[lane], lanes.kinds[lane], lanes.kinds[lane + 1] = feature, kind, NUMERIC
    lanes.size, lanes.are_all_numeric = lane + 1, lanes.are_all_numeric & (kind == NUMERIC)
    group.is_categorical[lane % GROUP_LANES] = kind == FEW_CATEGORIES
    group.has_categorical = (lane % GROUP_LANES != 0) & group.has_categorical
    group.has_categorical |= kind == FEW_CATEGORIES
    return keys_of(lanes, lane)


cdef void small_table_fill(
    SmallTable* table, Splitter splitter, const ColumnSlice* slices, Py_ssize_t n_slices
) noexcept nogil:
    cdef uint32_t[SMALL_ROWS] codes
    cdef const EncodedColumn* column
    cdef Py_ssize_t i, j, n_rows = table.n_rows
    cdef int32_t feature
    for i in range(table.all.size):
        table.lane_of[table.all.features[i]] = -1
    table.all.size, table.all.are_all_numeric, table.all.kinds[0] = 0, True, NUMERIC
    if slices == NULL:
        slices = table.slices
        n_slices = list_varying_features(splitter.table, table.node.stats, table.slices)
    for i in range(n_slices):
        feature = slices[i].feature
        column = &splitter.table.columns[feature]
        if slices[i].entries == NULL:
            for j in range(n_rows):
                codes[j] = code_at(column.codes, table.rows[j])
        else:
            for j in range(SMALL_ROWS):
                codes[j] = column.common_code
            for j in range(slices[i].length):
                codes[position_of(slices[i].entries[j])] = code_of(slices[i].entries[j])
        add_feature(table, feature, column, codes)


cdef inline void add_feature(
    SmallTable* table, int32_t feature, const EncodedColumn* column, const uint32_t* codes
) noexcept nogil:
    cdef double* keys = keys_of(&table.all, table.all.size)
    cdef uint32_t code, differences = 0, highest = 0
    cdef Py_ssize_t i
    for i in range(table.n_rows):
        code = codes[i]
        keys[GROUP_LANES * i] = <int32_t>code
        differences, highest = differences | code ^ codes[0], max(highest, code)
    if differences == 0:
        return
    table.lane_of[feature] = table.all.size
    if column.view.categorical:
        add_lane(
            &table.all, feature, FEW_CATEGORIES if column.layout == BYTE_CODES else MANY_CATEGORIES
        )
        return
    add_lane(&table.all, feature, NUMERIC)
    if highest == column.missing_code:
        keys = add_lane(&table.all, feature, MISSING_LEFT)
        for i in range(table.n_rows):
            keys[GROUP_LANES * i] = -1 if codes[i] == highest else <int32_t>codes[i]


cdef uint32_t find_small_split(
    SmallTable* table, Splitter splitter, uint64_t seed, int thread_id, Split* split
) noexcept nogil:
    cdef SplitterWorkspace* workspace = splitter.workspaces[thread_id]
    cdef Lanes* lanes = &table.all
    cdef Py_ssize_t lane
    cdef double best
    if splitter.max_features < splitter.n_allowed:
        lanes = &table.drawn
        draw_lanes(table, splitter, workspace, seed)
    best = score_features(table, lanes, workspace)
    if best >= 0 and lanes == &table.all and splitter.shuffle_features:
        lane = first_in_draw(table, splitter, workspace, seed, best)
    elif best >= 0:
        lane = first_with_score(lanes, best)
    elif lanes == &table.drawn and score_features(table, &table.all, workspace) >= 0:
        lanes, lane = &table.all, first_in_fallback(&table.all, seed)
    else:
        return 0
    if lanes.kinds[lane] == NUMERIC:
        return make_numeric_split(table, lanes, lane, workspace.columns, split)
    return make_categorical_split(table, lanes, lane, workspace, split)


cdef inline void draw_lanes(
    SmallTable* table, Splitter splitter, SplitterWorkspace* workspace, uint64_t seed
) noexcept nogil:
    cdef const uint8_t* ids = table.node.ids
    cdef int32_t[2 * MAX_SMALL_FEATURES + 2] chosen
    cdef Py_ssize_t i, j, lane, n = 0
    cdef const double* source
    cdef double* keys
    for i in range(splitter.max_features):
        shuffle_step(workspace.permutation, workspace.swaps, i, splitter.n_allowed, seed)
        lane = table.lane_of[splitter.allowed[workspace.permutation[i]]]
        chosen[n], chosen[n + 1] = lane, lane + 1
        n += (lane >= 0) + (table.all.kinds[lane + 1] == MISSING_LEFT)
    undo_shuffle(workspace.permutation, workspace.swaps, splitter.max_features)
    table.drawn.size, table.drawn.are_all_numeric = 0, True
    for i in range(n):
        source = keys_of(&table.all, chosen[i])
        keys = add_lane(&table.drawn, table.all.features[chosen[i]], table.all.kinds[chosen[i]])
        for j in range(table.node.stats.n_rows):
            keys[GROUP_LANES * ids[j]] = source[GROUP_LANES * ids[j]]


cdef inline double score_features(
    const SmallTable* table, Lanes* lanes, SplitterWorkspace* workspace
) noexcept nogil:
    """Leave each feature's score in its first lane, and return the highest."""
    cdef const NodeStats* stats = table.node.stats
    cdef double best = kernels.score_lanes(&table.node, lanes.groups, lanes.size)
    # Only then is the best subset of categories among the splits of their sorted means.
    cdef bint means_suffice = stats.kind == SCALAR and table.node.min_rows == 1
    cdef double* score
    cdef Py_ssize_t lane
    if lanes.are_all_numeric:
        return best
    best = -1
    for lane in range(lanes.size):
        score = score_of(lanes, lane)
        if lanes.kinds[lane] == MISSING_LEFT:
            score_of(lanes, lane - 1)[0] = max(score_of(lanes, lane - 1)[0], score[0])
        elif lanes.kinds[lane] == MANY_CATEGORIES and stats.n_rows < MIN_SIGNIFICANT_ROWS:
            score[0] = -1
        elif lanes.kinds[lane] == MANY_CATEGORIES or (
            lanes.kinds[lane] == FEW_CATEGORIES and not (means_suffice and score[0] > 0)
        ):
            score[0] = scan_categories(table, lanes, lane, workspace)
        best = max(best, score[0])
    return best


cdef double scan_categories(
    const SmallTable* table, const Lanes* lanes, Py_ssize_t lane, SplitterWorkspace* workspace
) noexcept nogil:
    """Search one feature with the general scan, and return its score."""
    cdef const SmallNode* node = &table.node
    cdef SortedEntry* entries = workspace.entries
    cdef SortedEntry differences = 0
    cdef Py_ssize_t i, n = node.stats.n_rows
    for i in range(n):
        entries[i] = make_entry(<int32_t>keys_of(lanes, lane)[GROUP_LANES * node.ids[i]], i)
        differences |= entries[i] ^ entries[0]
    if code_of(differences) == 0:
        return -1
    sort_entries(entries, workspace.scratch, n, 32)
    begin_search(&workspace.search, node.stats, SplitLimits(node.min_rows, 0, 0, 0), 0)
    workspace.search.draw_index, workspace.search.feature = 0, lanes.features[lane]
    workspace.search.monotonic_cst, workspace.search.score_factor = 0, 1
    workspace.callbacks.on_categories(
        &workspace.search, &workspace.columns[lanes.features[lane]], workspace.bins,
        entries_to_bins(entries, n, workspace.bins),
    )
    return workspace.search.best.score


cdef inline Py_ssize_t first_with_score(const Lanes* lanes, double score) noexcept nogil:
    cdef Py_ssize_t lane = 0
    while score_of(lanes, lane)[0] != score:
        lane += 1
    return lane


cdef inline Py_ssize_t first_in_draw(
    const SmallTable* table, Splitter splitter, SplitterWorkspace* workspace, uint64_t seed,
    double score,
) noexcept nogil:
    """Among all the features, which are shuffled only as far as the first with this score."""
    cdef Py_ssize_t n_draws = 0, lane = -1
    while lane < 0 or score_of(&table.all, lane)[0] != score:
        shuffle_step(workspace.permutation, workspace.swaps, n_draws, splitter.n_allowed, seed)
        lane = table.lane_of[splitter.allowed[workspace.permutation[n_draws]]]
        n_draws += 1
    undo_shuffle(workspace.permutation, workspace.swaps, n_draws)
    return lane


cdef inline Py_ssize_t first_in_fallback(const Lanes* lanes, uint64_t seed) noexcept nogil:
    cdef SortedEntry first = -1
    cdef Py_ssize_t lane
    for lane in range(lanes.size):
        first = min(first, fallback_rank(seed, lanes.features[lane], lane) | -<SortedEntry>(
            (score_of(lanes, lane)[0] < 0) | (lanes.kinds[lane] == MISSING_LEFT)
        ))
    return position_of(first)


cdef inline uint32_t make_numeric_split(
    const SmallTable* table, const Lanes* lanes, Py_ssize_t lane, const EncodedColumn* columns,
    Split* split,
) noexcept nogil:
    """As in the partitioner, a threshold on RANKS records rows in place of its codes."""
    cdef const SmallNode* node = &table.node
    cdef const EncodedColumn* column = &columns[lanes.features[lane]]
    cdef const double* keys = keys_of(lanes, lane)
    cdef double score = score_of(lanes, lane)[0]
    cdef uint64_t entry, below = 0, above = -1
    cdef uint32_t code, low = lowest_with_score(node, lanes, lane, score), left = 0, missing = 0
    cdef Py_ssize_t i, id_
    cdef bint missing_goes_left = False
    if lanes.kinds[lane + 1] == MISSING_LEFT:
        for i in range(node.stats.n_rows):
            missing |= <uint32_t>(keys[GROUP_LANES * node.ids[i]] == column.missing_code) << node.ids[i]
        code = lowest_with_score(node, lanes, lane + 1, score)
        missing_goes_left = missing and code < low
        low = min(low, code)
    for i in range(node.stats.n_rows):
        id_ = node.ids[i]
        code = <int32_t>keys[GROUP_LANES * id_]
        entry = make_entry(code, table.rows[id_])
        left |= <uint32_t>(code <= low) << id_
        below = max(below, entry & -<uint64_t>(code <= low))
        above = min(above, entry | -<uint64_t>(code <= low))
    split.feature, split.categories = lanes.features[lane], NULL
    split.point = SplitPoint(low, code_of(above), NO_MISSING_SEEN)
    if column.layout == RANKS:
        split.point.low, split.point.high = position_of(below), position_of(above)
    if code_of(above) == column.missing_code:
        split.point.low, split.point.high = NO_CODE - 1, NO_CODE
    if missing:
        split.point.missing = LEFT if missing_goes_left else RIGHT
    return left | missing if missing_goes_left else left


cdef inline uint32_t lowest_with_score(
    const SmallNode* node, const Lanes* lanes, size_t lane, double score
) noexcept nogil:
    """The lowest code that is a threshold with this score; above all codes if there is none."""
    cdef const double* gains = &lanes.groups[lane // GROUP_LANES].gains[0][lane % GROUP_LANES]
    cdef const double* keys = keys_of(lanes, lane)
    cdef double gain, max_gain = max_gain_of(node.stats)
    cdef uint32_t lowest = -1
    cdef Py_ssize_t i
    for i in range(node.stats.n_rows):
        gain = gains[GROUP_LANES * i]
        lowest = min(lowest, <uint32_t><int32_t>keys[GROUP_LANES * node.ids[i]] | -<uint32_t>(
            (gain == -INFINITY) | (round_score(gain / max_gain * MAX_SCORE) < score)
        ))
    return lowest


cdef uint32_t make_categorical_split(
    const SmallTable* table, const Lanes* lanes, Py_ssize_t lane, SplitterWorkspace* workspace,
    Split* split,
) noexcept nogil:
    cdef uint32_t code, left = 0, missing_code = workspace.columns[lanes.features[lane]].missing_code
    cdef Py_ssize_t i, j
    cdef bint goes_left
    scan_categories(table, lanes, lane, workspace)
    split[0] = workspace.search.best
    for i in range(table.node.stats.n_rows):
        code = <int32_t>keys_of(lanes, lane)[GROUP_LANES * table.node.ids[i]]
        goes_left = (code == missing_code) & (split.point.missing == LEFT)
        for j in range(split.n_categories):
            goes_left |= code == split.categories[j]
        left |= <uint32_t>goes_left << table.node.ids[i]
    return left
