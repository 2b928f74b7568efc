"""The search of one node of a small subtree."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ..base.radix_sort cimport SortedEntry, code_of, make_entry, position_of, sort_in_range
from ..data.encoded_table cimport NO_CODE, RANKS, EncodedColumn, code_at
from ..data.matrix cimport ExactValue
from .best_split cimport (
    LEFT, NO_MISSING_SEEN, RIGHT, SplitLimits, SplitPoint, begin_search, lists_category,
)
from .categorical_penalty cimport MIN_SIGNIFICANT_ROWS
from .criteria cimport MAX_SCORE, round_score
from .kernels cimport kernels
from .node_stats cimport SCALAR, NodeStats
from .random_split_kernel cimport category_value, feature_seed, goes_left
from .scan_items cimport entries_to_bins
from .small_node_kernel cimport GROUP_LANES, LaneGroup, SmallNode, max_gain_of
from .small_table cimport (
    FEW_CATEGORIES, MANY_CATEGORIES, MISSING_LEFT, NUMERIC, Lanes, draw_lanes, keys_of, score_of,
)
from .splitter cimport fallback_rank, shuffle_step, undo_shuffle
from .workspace cimport SplitterWorkspace


cdef bint find_small_split(
    SmallTable* table, Splitter splitter, int thread_id, Split* split
) noexcept nogil:
    cdef SplitterWorkspace* workspace = splitter.workspaces[thread_id]
    cdef Lanes* lanes = &table.all
    cdef Py_ssize_t lane
    cdef double best
    if splitter.max_features < splitter.n_allowed:
        lanes = &table.drawn
        draw_lanes(table, splitter, thread_id)
    best = score_features(table, lanes, workspace)
    if best >= 0 and lanes == &table.all and splitter.shuffle_features:
        lane = first_in_draw(table, splitter, workspace, best)
    elif best >= 0:
        lane = first_with_score(lanes, best)
    elif lanes == &table.drawn and score_features(table, &table.all, workspace) >= 0:
        lanes, lane = &table.all, first_in_fallback(&table.all, table.node.seed)
    else:
        return False
    split.feature, split.categories = lanes.features[lane], NULL
    if lanes.kinds[lane] != NUMERIC:
        make_categorical_split(table, lanes, lane, workspace, split)
    elif table.is_random:
        make_random_split(table, lanes, lane, split)
    else:
        make_numeric_split(table, lanes, lane, &workspace.columns[split.feature], split)
    return True


cdef inline double score_features(
    const SmallTable* table, Lanes* lanes, SplitterWorkspace* workspace
) noexcept nogil:
    """Leave each feature's score in its first lane, and return the highest."""
    cdef const NodeStats* stats = table.node.stats
    # Otherwise the best subset of categories may not be among the splits of their sorted means.
    cdef bint means_suffice = stats.kind == SCALAR and table.node.min_rows == 1
    cdef double* score
    cdef double best
    cdef Py_ssize_t lane
    if table.is_random:
        for lane in range(0 if lanes.are_all_numeric else lanes.size):
            if lanes.kinds[lane] != NUMERIC:
                draw_category_keys(table, lanes, lane, workspace.columns)
        return kernels.score_random_lanes(&table.node, lanes.groups, lanes.size)
    best = kernels.score_lanes(&table.node, lanes.groups, lanes.size)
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


cdef inline uint32_t category_at(
    const SmallTable* table, const Lanes* lanes, Py_ssize_t lane, const EncodedColumn* column,
    Py_ssize_t position,
) noexcept nogil:
    if table.is_random:
        return code_at(column.codes, table.node.stats.rows[position])
    return <int32_t>keys_of(lanes, lane)[GROUP_LANES * table.node.ids[position]]


cdef inline void draw_category_keys(
    const SmallTable* table, const Lanes* lanes, Py_ssize_t lane, const EncodedColumn* columns
) noexcept nogil:
    cdef uint64_t seed = feature_seed(table.node.seed, lanes.features[lane])
    cdef double* keys = keys_of(lanes, lane)
    cdef Py_ssize_t i
    for i in range(table.node.stats.n_rows):
        keys[GROUP_LANES * table.node.ids[i]] = category_value(
            seed, category_at(table, lanes, lane, &columns[lanes.features[lane]], i)
        )


cdef double scan_categories(
    const SmallTable* table, const Lanes* lanes, Py_ssize_t lane, SplitterWorkspace* workspace
) noexcept nogil:
    """Search one feature with the general scan, and return its score."""
    cdef const SmallNode* node = &table.node
    cdef const EncodedColumn* column = &workspace.columns[lanes.features[lane]]
    cdef SortedEntry* entries = workspace.entries
    cdef uint32_t code, lowest = NO_CODE, highest = 0
    cdef Py_ssize_t i, n = node.stats.n_rows
    for i in range(n):
        code = category_at(table, lanes, lane, column, i)
        entries[i], lowest, highest = make_entry(code, i), min(lowest, code), max(highest, code)
    if lowest == highest:
        return -1
    entries = sort_in_range(entries, workspace.scratch, n, lowest, highest)
    begin_search(&workspace.search, node.stats, SplitLimits(node.min_rows, 0, 0, 0), node.seed)
    workspace.search.draw_index, workspace.search.feature = 0, lanes.features[lane]
    workspace.search.monotonic_cst, workspace.search.score_factor = 0, 1
    n = entries_to_bins(entries, n, workspace.bins)
    workspace.callbacks.on_categories(&workspace.search, column, workspace.bins, n)
    return workspace.search.best.score


cdef inline Py_ssize_t first_with_score(const Lanes* lanes, double score) noexcept nogil:
    cdef Py_ssize_t lane = 0
    while score_of(lanes, lane)[0] != score:
        lane += 1
    return lane


cdef inline Py_ssize_t first_in_draw(
    const SmallTable* table, Splitter splitter, SplitterWorkspace* workspace, double score
) noexcept nogil:
    """Among all the features, which are shuffled only as far as the first with this score."""
    cdef Py_ssize_t n_draws = 0, lane = -1
    cdef uint64_t seed = table.node.seed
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


cdef inline void make_random_split(
    SmallTable* table, const Lanes* lanes, size_t lane, Split* split
) noexcept nogil:
    cdef const LaneGroup* group = &lanes.groups[lane // GROUP_LANES]
    cdef double value, threshold = group.thresholds[lane % GROUP_LANES]
    cdef double missing_left = group.missing_left[lane % GROUP_LANES]
    cdef const double* keys = keys_of(lanes, lane)
    cdef bint has_missing = False
    cdef Py_ssize_t i
    for i in range(table.node.stats.n_rows):
        value = keys[GROUP_LANES * table.node.ids[i]]
        table.sides[i] = not goes_left(value, threshold, missing_left)
        has_missing |= value != value
    split.threshold, split.point.missing = ExactValue(threshold, 0), NO_MISSING_SEEN
    if has_missing:
        split.point.missing = LEFT if missing_left else RIGHT


cdef inline void make_numeric_split(
    SmallTable* table, const Lanes* lanes, Py_ssize_t lane, const EncodedColumn* column,
    Split* split,
) noexcept nogil:
    """As in the partitioner, a threshold on RANKS records rows in place of its codes."""
    cdef const SmallNode* node = &table.node
    cdef const double* keys = keys_of(lanes, lane)
    cdef double score = score_of(lanes, lane)[0]
    cdef uint64_t entry, below = 0, above = -1
    cdef uint32_t code, low = lowest_with_score(node, lanes, lane, score), left_code = NO_CODE
    cdef bint has_missing = False
    cdef Py_ssize_t i
    if lanes.kinds[lane + 1] == MISSING_LEFT:
        code = lowest_with_score(node, lanes, lane + 1, score)
        low, left_code = min(low, code), column.missing_code if code < low else NO_CODE
    for i in range(node.stats.n_rows):
        code = <int32_t>keys[GROUP_LANES * node.ids[i]]
        entry = make_entry(code, node.stats.rows[i])
        table.sides[i] = (code > low) & (code != left_code)
        has_missing |= code == column.missing_code
        below = max(below, entry & -<uint64_t>(code <= low))
        above = min(above, entry | -<uint64_t>(code <= low))
    split.point = SplitPoint(low, code_of(above), NO_MISSING_SEEN)
    if column.layout == RANKS:
        split.point.low, split.point.high = position_of(below), position_of(above)
    if code_of(above) == column.missing_code:
        split.point.low, split.point.high = NO_CODE - 1, NO_CODE
    if has_missing:
        split.point.missing = RIGHT if left_code == NO_CODE else LEFT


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


cdef void make_categorical_split(
    SmallTable* table, const Lanes* lanes, Py_ssize_t lane, SplitterWorkspace* workspace,
    Split* split,
) noexcept nogil:
    cdef const EncodedColumn* column = &workspace.columns[lanes.features[lane]]
    cdef Py_ssize_t i
    cdef uint32_t code
    scan_categories(table, lanes, lane, workspace)
    split[0] = workspace.search.best
    for i in range(table.node.stats.n_rows):
        code = category_at(table, lanes, lane, column, i)
        if code == column.missing_code:
            table.sides[i] = split.point.missing == RIGHT
        else:
            table.sides[i] = not lists_category(split, code)
