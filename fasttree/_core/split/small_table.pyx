"""A compact copy of the rows of one small subtree."""

from libc.string cimport memset

from ..base.arena cimport arena_alloc, arena_alloc_zeroed
from ..base.radix_sort cimport code_of, position_of
from ..data.encoded_table cimport BYTE_CODES, EncodedColumn, code_at
from .criteria cimport GINI
from .random_split_kernel cimport read_column
from .small_node_kernel cimport SMALL_ROWS
from .splitter cimport list_varying_features, shuffle_step, undo_shuffle
from .workspace cimport SplitterWorkspace

cdef enum:
    MAX_RANDOM_KEYS = 40_000


cdef SmallTable* small_table_allocate(
    Splitter splitter, const TargetData* targets, Arena* arena
) noexcept nogil:
    cdef SmallTable* table = <SmallTable*>arena_alloc(arena, sizeof(SmallTable))
    cdef Py_ssize_t n_columns = splitter.table.n_columns, n_groups, n_rows = SMALL_ROWS
    cdef bint is_random = splitter.table.is_raw, draws = splitter.max_features < splitter.n_allowed
    if table == NULL:
        return NULL
    n_groups = min(n_columns, <Py_ssize_t>MAX_SMALL_FEATURES) * (1 if is_random else 2)
    n_groups = (n_groups - 1) // GROUP_LANES + 1
    if is_random and not draws and targets.width <= (2 if targets.criterion == GINI else 1):
        n_rows = min(MAX_RANDOM_KEYS // (GROUP_LANES * n_groups), splitter.table.n_rows)
    table.max_rows, table.is_random, table.all.size = n_rows, is_random, 0
    table.rows = <uint32_t*>arena_alloc(arena, n_rows * sizeof(uint32_t))
    table.ids = <uint16_t*>arena_alloc(arena, n_rows * sizeof(uint16_t))
    table.sides = <uint16_t*>arena_alloc(arena, n_rows * sizeof(uint16_t))
    table.lane_of = <int32_t*>arena_alloc(arena, n_columns * sizeof(int32_t))
    allocate_lanes(&table.all, n_groups + 1, n_rows, arena)  # a constant feature is written too
    allocate_lanes(&table.drawn, n_groups * draws, n_rows, arena)
    if not arena.exhausted:
        memset(table.lane_of, -1, n_columns * sizeof(int32_t))
    return table


cdef void allocate_lanes(
    Lanes* lanes, Py_ssize_t n_groups, Py_ssize_t n_rows, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t i
    lanes.groups = <LaneGroup*>arena_alloc_zeroed(arena, n_groups * sizeof(LaneGroup))
    for i in range(0 if arena.exhausted else n_groups):
        lanes.groups[i].keys = <double*>arena_alloc_zeroed(arena, n_rows * GROUP_LANES * 8)


cdef inline void clear(Lanes* lanes) noexcept nogil:
    lanes.size, lanes.are_all_numeric, lanes.kinds[0] = 0, True, NUMERIC


cdef inline double* add_lane(Lanes* lanes, int32_t feature, LaneKind kind) noexcept nogil:
    """Return its keys."""
    cdef size_t lane = lanes.size
    cdef LaneGroup* group = &lanes.groups[lane // GROUP_LANES]
    lanes.features[lane], lanes.kinds[lane], lanes.kinds[lane + 1] = feature, kind, NUMERIC
    lanes.size, lanes.are_all_numeric = lane + 1, lanes.are_all_numeric & (kind == NUMERIC)
    group.features[lane % GROUP_LANES] = feature
    group.is_categorical[lane % GROUP_LANES] = kind == FEW_CATEGORIES
    group.has_categorical = (lane % GROUP_LANES != 0) & group.has_categorical
    group.has_categorical |= kind == FEW_CATEGORIES
    return keys_of(lanes, lane)


cdef void small_table_fill(
    SmallTable* table, Splitter splitter, int thread_id, const ColumnSlice* slices,
    Py_ssize_t n_slices,
) noexcept nogil:
    cdef const SplitterWorkspace* workspace = splitter.workspaces[thread_id]
    cdef const EncodedColumn* column
    cdef Py_ssize_t i
    for i in range(table.all.size):
        table.lane_of[table.all.features[i]] = -1
    clear(&table.all)
    if slices == NULL:
        slices = table.slices
        n_slices = list_varying_features(
            splitter.table, workspace.codes, table.node.stats, table.slices
        )
    for i in range(n_slices):
        column = &workspace.columns[slices[i].feature]
        if table.is_random:
            add_values(table, slices[i].feature, column)
        else:
            add_codes(table, &slices[i], column)


cdef inline LaneKind kind_of(const EncodedColumn* column) noexcept nogil:
    if not column.view.categorical:
        return NUMERIC
    return FEW_CATEGORIES if column.layout == BYTE_CODES else MANY_CATEGORIES


cdef inline void add_values(
    SmallTable* table, int32_t feature, const EncodedColumn* column
) noexcept nogil:
    cdef Py_ssize_t n_rows = table.node.stats.n_rows
    cdef double* keys
    table.lane_of[feature] = table.all.size
    keys = add_lane(&table.all, feature, kind_of(column))
    if not column.view.categorical:
        read_column(column, 0, table.rows, n_rows, n_rows, keys, GROUP_LANES)


cdef inline void add_codes(
    SmallTable* table, const ColumnSlice* slice, const EncodedColumn* column
) noexcept nogil:
    cdef uint32_t[SMALL_ROWS] codes
    cdef double* keys = keys_of(&table.all, table.all.size)
    cdef uint32_t differences = 0, highest = 0
    cdef Py_ssize_t i, n_rows = table.node.stats.n_rows
    if slice.entries == NULL:
        for i in range(n_rows):
            codes[i] = code_at(column.codes, table.rows[i])
    else:
        for i in range(SMALL_ROWS):
            codes[i] = column.common_code
        for i in range(slice.length):
            codes[position_of(slice.entries[i])] = code_of(slice.entries[i])
    for i in range(n_rows):
        keys[GROUP_LANES * i] = <int32_t>codes[i]
        differences, highest = differences | codes[i] ^ codes[0], max(highest, codes[i])
    if differences == 0:
        return
    table.lane_of[slice.feature] = table.all.size
    add_lane(&table.all, slice.feature, kind_of(column))
    if highest == column.missing_code and not column.view.categorical:
        keys = add_lane(&table.all, slice.feature, MISSING_LEFT)
        for i in range(n_rows):
            keys[GROUP_LANES * i] = -1 if codes[i] == highest else <int32_t>codes[i]


cdef void draw_lanes(SmallTable* table, Splitter splitter, int thread_id) noexcept nogil:
    cdef SplitterWorkspace* workspace = splitter.workspaces[thread_id]
    cdef const uint16_t* ids = table.node.ids
    cdef int32_t[MAX_LANES + 2] chosen
    cdef Py_ssize_t i, j, lane, n = 0
    cdef const double* source
    cdef double* keys
    for i in range(splitter.max_features):
        shuffle_step(workspace.permutation, workspace.swaps, i, splitter.n_allowed, table.node.seed)
        lane = table.lane_of[splitter.allowed[workspace.permutation[i]]]
        chosen[n], chosen[n + 1] = lane, lane + 1
        n += (lane >= 0) + (table.all.kinds[lane + 1] == MISSING_LEFT)
    undo_shuffle(workspace.permutation, workspace.swaps, splitter.max_features)
    clear(&table.drawn)
    for i in range(n):
        source = keys_of(&table.all, chosen[i])
        keys = add_lane(&table.drawn, table.all.features[chosen[i]], table.all.kinds[chosen[i]])
        for j in range(table.node.stats.n_rows):
            keys[GROUP_LANES * ids[j]] = source[GROUP_LANES * ids[j]]
