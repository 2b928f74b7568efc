"""The splitter: draws a node's features and scans them, in parallel if the node is large."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int8_t
from libc.string cimport memcpy, memmove

from ..base.arena cimport arena_alloc, arena_alloc_zeroed, arena_free
from ..base.fast_paths cimport fast_paths
from ..base.platform cimport lowest_bit
from ..base.radix_sort cimport position_of, sort_entries
from ..base.random cimport uniform_index
from ..data.encoded_table cimport PRESORTED
from .best_split cimport SplitSearch, begin_search, is_better
from .criteria cimport MISCLASSIFICATION
from .kernels cimport kernels
from .node_columns cimport find_slice
from .node_stats cimport MEDIAN, MULTIOUTPUT
from .packed_scan cimport allocate_packed_scan, scan_packed_features
from .random_split cimport scan_random_splits
from .sparse_gather cimport gather_all_slices, gather_slices, gatherer_allocate
from .strategy cimport allocate_scan_buffers, scan_features
from .targets cimport Targets
from .workspace cimport BEST_SPLIT, RANDOM_SPLIT

cnp.import_array()

cdef enum:
    ENTRY_COST = 3  # relative to adding one row to a histogram
    CATEGORY_ENTRY_COST = 8
    HISTOGRAMS_PER_CHUNK = 32
    CHUNKS_PER_THREAD = 8
    MIN_FEATURES_PER_GATHERED = 8  # if more are drawn, partitioning every slice is faster
    MAX_SCORES_WITHOUT_SIGNAL_CHECK = 1 << 12
    FEW_CLASSES = 8


@cython.final
cdef class Splitter:
    """Searches the nodes of one table. `monotonic_cst` is an int8 per feature, or None.

    In a raw table it tries one random split per feature, as extra trees do.
    Ties go to the first feature unless features are drawn, shuffled or rotated.
    """

    def __cinit__(
        self, EncodedTable table not None, Targets targets not None, ThreadPool pool not None,
        Py_ssize_t max_features, cnp.ndarray monotonic_cst, bint shuffle_features=False,
    ):
        cdef Py_ssize_t feature, thread_id, n = table.n_columns
        cdef Arena* arena = &self.arena
        cdef SplitterWorkspace* workspace
        self.table, self.pool, self.max_features = table, pool, max_features
        self.shuffle_features = shuffle_features or max_features < n
        self.n_allowed, self.needs_slices = n, not self.shuffle_features
        for feature in range(n):
            self.needs_slices |= table.columns[feature].layout == PRESORTED
        if table.matrix.sparse and MIN_FEATURES_PER_GATHERED * max_features <= n:
            self.gathers_sparse = fast_paths.sparse_gather
        self.needs_slices &= not self.gathers_sparse
        self.owners = targets, monotonic_cst
        self.allowed = <int32_t*>arena_alloc(arena, n * sizeof(int32_t))
        self.chunk_starts = <int32_t*>arena_alloc(arena, (n + 1) * sizeof(int32_t))
        self.workspaces = <SplitterWorkspace**>arena_alloc(arena, pool.n_threads * sizeof(void*))
        for thread_id in range(pool.n_threads):
            workspace = <SplitterWorkspace*>arena_alloc_zeroed(arena, sizeof(SplitterWorkspace))
            if arena.exhausted:
                raise MemoryError
            self.workspaces[thread_id] = workspace
            if table.is_raw:
                workspace.mode = RANDOM_SPLIT
            if monotonic_cst is not None:
                workspace.monotonic_cst = <const int8_t*>monotonic_cst.data
            self.max_bins = allocate_scan_buffers(workspace, table, &targets.data, arena)
            allocate_packed_scan(workspace, table, arena)
            workspace.own_drawn = <ColumnSlice**>arena_alloc(arena, n * sizeof(ColumnSlice*))
            if not self.needs_slices:
                workspace.temporary_slices = <ColumnSlice*>arena_alloc(
                    arena, n * sizeof(ColumnSlice)
                )
            workspace.permutation = <int32_t*>arena_alloc(arena, n * sizeof(int32_t))
            workspace.fallback_order = <SortedEntry*>arena_alloc(arena, 2 * n * sizeof(SortedEntry))
            workspace.swaps = <int32_t*>arena_alloc(arena, max_features * sizeof(int32_t))
            if arena.exhausted:
                raise MemoryError
            if self.gathers_sparse:
                gatherer_allocate(&workspace.gatherer, table, arena)
            for feature in range(n):
                workspace.permutation[feature] = self.allowed[feature] = feature

    def __dealloc__(self):
        arena_free(&self.arena)
        arena_free(&self.idle_arena)
        arena_free(&self.idle_nodes)

    def set_allowed_features(self, const int32_t[::1] features):
        """Restrict the next trees to these features, given in ascending order."""
        cdef Py_ssize_t i
        self.n_allowed, self.needs_slices, self.gathers_sparse = len(features), True, False
        for i in range(self.n_allowed):
            self.allowed[i] = features[i]

    def allowed_features(self):
        """The features that the next tree may use."""
        return [self.allowed[i] for i in range(self.n_allowed)]

    cdef void set_callbacks(self, ScanCallbacks callbacks, void* context, int thread_id) noexcept:
        self.workspaces[thread_id].callbacks = callbacks
        self.workspaces[thread_id].search.context = context

    cdef Split find_best_split(
        self, const NodeStats* stats, SplitLimits limits, ColumnSlice* slices, Py_ssize_t n_slices,
        uint64_t seed, int thread_id, bint parallel,
    ) noexcept nogil:
        cdef SplitterWorkspace* workspace = self.workspaces[thread_id]
        cdef SortedEntry* order = workspace.fallback_order
        cdef Py_ssize_t i, n_drawn
        cdef Split best
        begin_search(&workspace.search, stats, limits, seed)
        pack_if_possible(workspace)
        n_drawn = self.draw_features(workspace, slices, n_slices)
        if parallel:
            best = self.scan_in_parallel(n_drawn)
        else:
            scan_drawn(self.pool, thread_id, workspace, 0, n_drawn)
            best = workspace.search.best
        if best.score >= 0 or self.max_features >= self.n_allowed or self.pool.is_stopped():
            return best

        # No drawn feature can split the node. Use the first that can, in a random order.
        if self.gathers_sparse:
            slices = workspace.temporary_slices
            n_slices = gather_all_slices(&workspace.gatherer, stats.rows, stats.n_rows, slices)
        elif slices == NULL:
            slices = workspace.temporary_slices
            n_slices = list_varying_features(self.table, workspace.codes, stats, slices)
        for i in range(n_slices):
            order[i] = fallback_rank(seed, slices[i].feature, i)
        for i in range(n_slices):
            if i == 0:  # the first usually can, and then the rest need no sorting
                move_minimum_to_front(order, n_slices)
            elif i == 1:
                sort_entries(order + 1, order + n_slices, n_slices - 1, 24)
            self.rescan_feature(&slices[position_of(order[i])], thread_id)
            if workspace.search.best.score >= 0:
                break
        return workspace.search.best

    cdef void rescan_feature(self, ColumnSlice* slice, int thread_id) noexcept nogil:
        """Continue the thread's last search with this feature, at draw index 0."""
        self.workspaces[thread_id].drawn[0] = slice
        if slice.length:
            scan_range(self.workspaces[thread_id], 0, 1)

    cdef const ColumnSlice* gather_slice(
        self, const Split* split, const uint32_t* rows, Py_ssize_t n_rows, int thread_id
    ) noexcept nogil:
        """The slice of a split's feature, if `gathers_sparse`. It may overwrite the last draw."""
        cdef SplitterWorkspace* workspace = self.workspaces[thread_id]
        if workspace.search.stats.rows == rows and workspace.search.stats.n_rows == n_rows:
            return workspace.drawn[split.draw_index]
        workspace.temporary_slices.feature = split.feature
        gather_slices(&workspace.gatherer, rows, n_rows, workspace.temporary_slices, 1)
        return workspace.temporary_slices

    cdef Py_ssize_t draw_features(
        self, SplitterWorkspace* workspace, ColumnSlice* slices, Py_ssize_t n_slices
    ) noexcept nogil:
        """Fill in `drawn`, without the features known to be constant, and return its length."""
        cdef Py_ssize_t i, n_drawn = 0, n_draws = min(self.max_features, self.n_allowed)
        cdef const NodeStats* stats = workspace.search.stats
        cdef int32_t* permutation = workspace.permutation
        cdef ColumnSlice* temporary = workspace.temporary_slices
        cdef ColumnSlice** drawn = workspace.own_drawn
        cdef uint64_t seed = workspace.search.seed
        workspace.drawn = drawn
        if not self.shuffle_features:
            if self.rotate_features:
                draw_rotated(drawn, slices, n_slices, self.table.n_columns, seed)
            else:
                for i in range(n_slices):
                    drawn[i] = &slices[i]
            return n_slices
        for i in range(n_draws):
            shuffle_step(permutation, workspace.swaps, i, self.n_allowed, seed)
            if slices == NULL:
                temporary[i] = ColumnSlice(permutation[i], 1, NULL)
                drawn[i], n_drawn = &temporary[i], n_draws
            else:
                drawn[n_drawn] = find_slice(slices, n_slices, self.allowed[permutation[i]])
                n_drawn += drawn[n_drawn].feature == self.allowed[permutation[i]]
        undo_shuffle(permutation, workspace.swaps, n_draws)
        if self.gathers_sparse:
            return gather_slices(&workspace.gatherer, stats.rows, stats.n_rows, temporary, n_draws)
        return n_drawn

    cdef Split scan_in_parallel(self, Py_ssize_t n_drawn) noexcept nogil:
        cdef SplitterWorkspace* main = self.workspaces[0]
        cdef const SplitSearch* search = &main.search
        cdef const Split* best = &search.best
        cdef Py_ssize_t i, total = 0, cost = 0, n_chunks = 0, chunk_cost
        cdef Py_ssize_t n_threads = self.pool.n_threads
        for i in range(n_drawn):
            total += scan_cost(main, main.drawn[i])
        # Small chunks balance the load best, but histograms are built fastest in wide batches.
        chunk_cost = max(
            total // (CHUNKS_PER_THREAD * n_threads),
            min(total // n_threads, HISTOGRAMS_PER_CHUNK * search.stats.n_rows),
        )
        self.chunk_starts[0] = 0
        for i in range(n_drawn):
            cost += scan_cost(main, main.drawn[i])
            if cost >= chunk_cost or i + 1 == n_drawn:
                n_chunks += 1
                self.chunk_starts[n_chunks], cost = i + 1, 0
        for i in range(1, n_threads):
            self.workspaces[i].drawn, self.workspaces[i].packed = main.drawn, main.packed
            begin_search(&self.workspaces[i].search, search.stats, search.limits, search.seed)
        self.pool.run(scan_job, <void*>self, n_chunks)
        for i in range(1, n_threads):
            if is_better(&self.workspaces[i].search.best, best):
                best = &self.workspaces[i].search.best
        return best[0]


cdef void draw_rotated(
    ColumnSlice** drawn, ColumnSlice* slices, Py_ssize_t n, Py_ssize_t n_features, uint64_t seed
) noexcept nogil:
    """Start at a random feature and go in a random direction, so two tied ones win equally often.

    Unlike a shuffle, this reads a very wide table in memory order.
    """
    cdef uint64_t word = splitmix64(seed)
    cdef Py_ssize_t i, index = 0, first = uniform_index(n_features, word)
    while index < n and slices[index].feature < first:
        index += 1
    for i in range(n):
        index = 0 if index == n else index
        drawn[n - 1 - i if word & 1 else i] = &slices[index]
        index += 1


cdef void scan_job(void* splitter, Py_ssize_t chunk, int thread_id) noexcept nogil:
    cdef const int32_t* starts = (<Splitter>splitter).chunk_starts
    cdef SplitterWorkspace* workspace = (<Splitter>splitter).workspaces[thread_id]
    scan_drawn((<Splitter>splitter).pool, thread_id, workspace, starts[chunk], starts[chunk + 1])


cdef inline void scan_drawn(
    ThreadPool pool, int thread_id, SplitterWorkspace* workspace, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """As `scan_range`, with a check for Ctrl-C before each feature if one feature takes long."""
    cdef Py_ssize_t i
    if workspace.mode == RANDOM_SPLIT or not is_slow_to_scan(workspace.search.stats):
        scan_range(workspace, first, stop)
        return
    for i in range(first, stop):
        if pool.should_stop(thread_id):
            return
        scan_range(workspace, i, i + 1)


cdef inline void scan_range(
    SplitterWorkspace* workspace, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    if workspace.mode == RANDOM_SPLIT:
        scan_random_splits(workspace, first, stop)
    elif workspace.packed != NULL:
        scan_packed_features(workspace, first, stop)
    else:
        scan_features(workspace, first, stop)


cdef inline void pack_if_possible(SplitterWorkspace* workspace) noexcept nogil:
    cdef const SplitSearch* search = &workspace.search
    cdef bint is_packed = (
        (workspace.mode == BEST_SPLIT or workspace.mode == RANDOM_SPLIT and workspace.codes_per_row)
        and workspace.monotonic_cst == NULL and search.stats.n_rows > 2 and fast_paths.packed_sums
        and kernels.pack_node(&workspace.own_packed, search.stats, &search.limits)
    )
    workspace.packed = &workspace.own_packed if is_packed else NULL


cdef inline bint is_slow_to_scan(const NodeStats* stats) noexcept nogil:
    """Criteria without a proxy score every threshold in full, over all outputs or classes."""
    return stats.n_rows * stats.n_sums > MAX_SCORES_WITHOUT_SIGNAL_CHECK and (
        stats.kind == MEDIAN or stats.kind == MULTIOUTPUT
        or (stats.criterion == MISCLASSIFICATION and stats.n_sums > FEW_CLASSES)
    )


cdef inline Py_ssize_t scan_cost(
    const SplitterWorkspace* workspace, const ColumnSlice* slice
) noexcept nogil:
    cdef Py_ssize_t n_rows = workspace.search.stats.n_rows
    if slice.entries == NULL:
        return n_rows
    # Only a full slice can be categorical. Testing that first saves a sparse column's cache miss.
    if slice.length == n_rows and workspace.columns[slice.feature].view.categorical:
        return CATEGORY_ENTRY_COST * <Py_ssize_t>slice.length
    return ENTRY_COST * <Py_ssize_t>slice.length


cdef inline void move_minimum_to_front(SortedEntry* entries, Py_ssize_t n) noexcept nogil:
    """The others keep their order. Each entry's position must be its index."""
    cdef SortedEntry minimum = entries[0]
    cdef Py_ssize_t i
    for i in range(n):
        minimum = min(minimum, entries[i])
    memmove(entries + 1, entries, position_of(minimum) * sizeof(SortedEntry))
    entries[0] = minimum


cdef Py_ssize_t list_varying_features(
    EncodedTable table, const uint8_t* codes, const NodeStats* stats, ColumnSlice* slices
) noexcept nogil:
    cdef Py_ssize_t start, column, n = 0
    cdef Py_ssize_t n_checked = table.n_byte_columns if fast_paths.constant_feature_filter else 0
    cdef uint64_t[2] varying
    cdef uint64_t bits
    cdef int word
    for start in range(0, n_checked, 16):
        compare_rows(stats, codes + start, n_checked, varying)
        for word in range(2):
            bits = ((varying[word] & 0x7F7F7F7F7F7F7F7FULL) + 0x7F7F7F7F7F7F7F7FULL) | varying[word]
            bits &= 0x8080808080808080ULL  # the top bit of each byte that is not zero
            while bits:
                column = start + 8 * word + (lowest_bit(bits) >> 3)
                if column < n_checked:
                    slices[n], n = ColumnSlice(table.by_layout[column], 1, NULL), n + 1
                bits &= bits - 1
    for column in range(n_checked, table.n_columns):
        slices[n], n = ColumnSlice(table.by_layout[column], 1, NULL), n + 1
    return n


cdef inline void compare_rows(
    const NodeStats* stats, const uint8_t* codes, size_t stride, uint64_t* varying
) noexcept nogil:
    """Write a byte for each of the next 16 columns, which is zero if all the rows agree."""
    cdef uint64_t[2] first, other
    cdef Py_ssize_t i
    varying[0] = varying[1] = 0
    memcpy(first, codes + stats.rows[0] * stride, 16)
    for i in range(1, stats.n_rows):
        memcpy(other, codes + stats.rows[i] * stride, 16)
        varying[0] |= first[0] ^ other[0]
        varying[1] |= first[1] ^ other[1]
