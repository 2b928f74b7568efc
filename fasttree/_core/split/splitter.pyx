"""Find the best split of one node."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int8_t, uint8_t
from libc.string cimport memcpy, memmove

from ..base.arena cimport arena_alloc, arena_alloc_zeroed, arena_free
from ..base.platform cimport lowest_bit
from ..base.radix_sort cimport make_entry, position_of, sort_entries
from ..base.random cimport uniform_index
from ..data.encoded_table cimport PRESORTED
from .best_split cimport SplitSearch, open_contest, outranks
from .criteria cimport MISCLASSIFICATION
from .node_columns cimport find_span
from .node_stats cimport MEDIAN, MULTIOUTPUT
from .sparse_gather cimport glean, glean_all, gleaner_allocate
from .strategy cimport scan_features, scanner_allocate
from .targets cimport Targets
from .workspace cimport AT_RANDOM

cnp.import_array()

cdef enum:
    COST_OF_ENTRY = 3  # in rows counted into buckets
    COST_OF_CATEGORY_ENTRY = 8
    COUNTED_PER_PORTION = 32
    PORTIONS_PER_MEMBER = 8
    COLUMNS_PER_GLEANED = 8  # where more are drawn, handing spans down is quicker
    MOST_SCORES_UNCHECKED = 1 << 12
    FEW_CLASSES = 8


@cython.final
cdef class Splitter:
    """Searches nodes of one table. `trends` is an int8 monotonic constraint per column, or None.

    In a raw table it tries one random split on each column.
    Ties go to the first column unless columns are drawn, shuffled or rotated.
    Tests turn `buckets` off to force BYTE_CODES columns to be sorted.
    """

    def __cinit__(
        self, EncodedTable table not None, Targets targets not None, ThreadPool pool not None,
        Py_ssize_t max_features, cnp.ndarray trends, bint shuffle_features=False, bint buckets=True,
    ):
        cdef Py_ssize_t feature, thread_id, n_columns = table.n_columns
        cdef Arena* arena = &self.arena
        cdef Seeker* seeker
        self.table, self.pool, self.max_features = table, pool, max_features
        self.shuffle_features = shuffle_features or max_features < n_columns
        self.n_allowed, self.needs_spans = n_columns, not self.shuffle_features
        self.allowed = <int32_t*>arena_alloc(arena, n_columns * sizeof(int32_t))
        for feature in range(n_columns):
            self.needs_spans |= table.columns[feature].layout == PRESORTED
        self.gleans = table.matrix.sparse and COLUMNS_PER_GLEANED * max_features <= n_columns
        self.needs_spans &= not self.gleans
        self.owners = targets, trends
        self.portions = <int32_t*>arena_alloc(arena, (n_columns + 1) * sizeof(int32_t))
        self.seekers = <Seeker**>arena_alloc(arena, pool.n_threads * sizeof(Seeker*))
        for thread_id in range(pool.n_threads):
            seeker = <Seeker*>arena_alloc_zeroed(arena, sizeof(Seeker))
            if arena.exhausted:
                raise MemoryError
            self.seekers[thread_id] = seeker
            if table.is_raw:
                seeker.scanner.aim = AT_RANDOM
            scanner_allocate(&seeker.scanner, table, &targets.data, table.n_rows, arena)
            seeker.scanner.bucket_room *= buckets
            self.max_bins = seeker.scanner.most_groups
            if trends is not None:
                seeker.scanner.trends = <const int8_t*>trends.data
            seeker.drawn = <ColumnSlice**>arena_alloc(arena, n_columns * sizeof(ColumnSlice*))
            seeker.stand_ins = <ColumnSlice*>arena_alloc(
                arena, n_columns * sizeof(ColumnSlice) * (not self.needs_spans)
            )
            seeker.deck = <int32_t*>arena_alloc(arena, n_columns * sizeof(int32_t))
            seeker.order = <SortedEntry*>arena_alloc(arena, 2 * n_columns * sizeof(SortedEntry))
            seeker.swaps = <int32_t*>arena_alloc(arena, max_features * sizeof(int32_t))
            if arena.exhausted:
                raise MemoryError
            if self.gleans:
                gleaner_allocate(&seeker.gleaner, table, arena)
            for feature in range(n_columns):
                seeker.deck[feature] = self.allowed[feature] = feature

    def __dealloc__(self):
        arena_free(&self.arena)
        arena_free(&self.idle_workspace)

    def set_allowed_features(self, const int32_t[::1] features):
        """Let the next trees use only these features, which ascend."""
        cdef Py_ssize_t i
        self.n_allowed, self.needs_spans, self.gleans = len(features), True, False
        for i in range(self.n_allowed):
            self.allowed[i] = features[i]

    def allowed_features(self):
        """The features that the next tree may use."""
        return [self.allowed[i] for i in range(self.n_allowed)]

    cdef void set_callbacks(self, ScanCallbacks judge, void* bench, int thread_id) noexcept:
        self.seekers[thread_id].scanner.judge = judge
        self.seekers[thread_id].scanner.search.context = bench

    cdef Split find_best_split(
        self, const NodeStats* stats, SplitLimits limits, ColumnSlice* slices, Py_ssize_t n_slices, uint64_t seed,
        int thread_id, bint parallel,
    ) noexcept nogil:
        cdef Seeker* seeker = self.seekers[thread_id]
        cdef SplitSearch* search = &seeker.scanner.search
        cdef Py_ssize_t i, n_tried, n_drawn = self.draw(seeker, stats, slices, n_slices, seed)
        cdef Split best
        open_contest(search, stats, limits, seed)
        if parallel:
            best = self.scan_together(n_drawn)
        else:
            scan_until_stopped(self.pool, thread_id, &seeker.scanner, seeker.drawn, 0, n_drawn)
            best = search.best
        if best.score >= 0 or self.max_features >= self.n_allowed or self.pool.is_stopped():
            return best

        # No drawn feature can split. Take the first that can, in a random order.
        if self.gleans:
            slices = seeker.stand_ins
            n_slices = glean_all(&seeker.gleaner, stats.rows, stats.n_rows, slices)
        elif slices == NULL:
            slices, n_slices = seeker.stand_ins, list_varying(self.table, stats, seeker.stand_ins)
        for i in range(n_slices):
            seeker.order[i] = make_entry(splitmix64(~seed + slices[i].feature) >> 40, i)
        for n_tried in range(n_slices):
            if n_tried == 0:  # the first usually can, and then the rest need no order
                bring_least_forward(seeker.order, n_slices)
            elif n_tried == 1:
                sort_entries(seeker.order + 1, seeker.order + n_slices, n_slices - 1, 24)
            seeker.drawn[0] = &slices[position_of(seeker.order[n_tried])]
            self.rescan_feature(seeker.drawn[0], thread_id)
            if search.best.score >= 0:
                break
        return search.best

    cdef const ColumnSlice* span_of(self, const OpenNode* node, int thread_id) noexcept nogil:
        """Of the PRESORTED column that splits the bud. It may take the place of the last draw."""
        cdef Seeker* seeker = self.seekers[thread_id]
        cdef const NodeStats* last = seeker.scanner.search.stats
        if not self.gleans:
            return find_span(node.slices, node.n_slices, node.split.feature)
        if last.rows == node.rows and last.n_rows == node.n_rows:
            return seeker.drawn[node.split.draw_index]
        seeker.stand_ins.feature = node.split.feature
        glean(&seeker.gleaner, node.rows, node.n_rows, seeker.stand_ins, 1)
        return seeker.stand_ins

    cdef void rescan_feature(self, ColumnSlice* slice, int thread_id) noexcept nogil:
        """Go on with the member's last search, with this feature in the first turn."""
        if slice.length:
            scan_features(&self.seekers[thread_id].scanner, &slice, 0, 1)

    cdef Py_ssize_t draw(
        self, Seeker* seeker, const NodeStats* stats, ColumnSlice* slices, Py_ssize_t n_slices, uint64_t seed
    ) noexcept nogil:
        cdef Py_ssize_t i, n_drawn = 0, n_draws = min(self.max_features, self.n_allowed)
        cdef int32_t* deck = seeker.deck
        if not self.shuffle_features:
            for i in range(n_slices):
                seeker.drawn[i] = &slices[i]
            if self.rotate_features:
                rotate(seeker.drawn, slices, n_slices, self.table.n_columns, seed)
            return n_slices
        shuffle_deck(deck, seeker.swaps, n_draws, self.n_allowed, seed)
        for i in range(n_draws):
            if slices == NULL:
                seeker.stand_ins[i] = ColumnSlice(deck[i], 1, NULL)
                seeker.drawn[i], n_drawn = &seeker.stand_ins[i], n_draws
            else:
                seeker.drawn[n_drawn] = find_span(slices, n_slices, self.allowed[deck[i]])
                n_drawn += seeker.drawn[n_drawn].feature == self.allowed[deck[i]]
        gather_deck(deck, seeker.swaps, n_draws)
        if self.gleans:
            return glean(&seeker.gleaner, stats.rows, stats.n_rows, seeker.stand_ins, n_draws)
        return n_drawn

    cdef Split scan_together(self, Py_ssize_t n_drawn) noexcept nogil:
        cdef Seeker* leader = self.seekers[0]
        cdef const NodeStats* stats = leader.scanner.search.stats
        cdef const Split* best = &leader.scanner.search.best
        cdef Py_ssize_t i, total = 0, cost = 0, n_portions = 0, portion
        for i in range(n_drawn):
            total += cost_of_scan(leader, leader.drawn[i])
        # Small portions balance best, but counting wants wide batches.
        portion = max(
            total // (PORTIONS_PER_MEMBER * self.pool.n_threads),
            min(total // self.pool.n_threads, COUNTED_PER_PORTION * stats.n_rows),
        )
        self.portions[0] = 0
        for i in range(n_drawn):
            cost += cost_of_scan(leader, leader.drawn[i])
            if cost >= portion or i + 1 == n_drawn:
                n_portions += 1
                self.portions[n_portions] = i + 1
                cost = 0
        for i in range(1, self.pool.n_threads):
            open_contest(
                &self.seekers[i].scanner.search, stats, leader.scanner.search.limits,
                leader.scanner.search.seed,
            )
        self.pool.run(scan_job, <void*>self, n_portions)
        for i in range(1, self.pool.n_threads):
            if outranks(&self.seekers[i].scanner.search.best, best):
                best = &self.seekers[i].scanner.search.best
        return best[0]


cdef void rotate(
    ColumnSlice** drawn, ColumnSlice* slices, Py_ssize_t n_slices, Py_ssize_t n_columns, uint64_t seed
) noexcept nogil:
    """From a random column, in a random direction: either of two tied columns is as likely to win.

    Unlike a shuffle, this reads a very wide table in the order of its memory.
    """
    cdef uint64_t word = splitmix64(seed)
    cdef Py_ssize_t i, place = 0, first = uniform_index(n_columns, word)
    while place < n_slices and slices[place].feature < first:
        place += 1
    for i in range(n_slices):
        place = 0 if place == n_slices else place
        drawn[n_slices - 1 - i if word & 1 else i] = &slices[place]
        place += 1


cdef inline void scan_until_stopped(
    ThreadPool pool, int thread_id, Scanner* scanner, ColumnSlice** drawn, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Where one feature takes long, look for Ctrl-C before each."""
    cdef Py_ssize_t draw_index
    if scanner.aim == AT_RANDOM or not is_slow_to_scan(scanner.search.stats):
        scan_features(scanner, drawn, first, stop)
        return
    for draw_index in range(first, stop):
        if pool.should_stop(thread_id):
            return
        scan_features(scanner, drawn, draw_index, draw_index + 1)


cdef inline bint is_slow_to_scan(const NodeStats* stats) noexcept nogil:
    """Some criteria score every threshold in full, over all the outputs or classes."""
    return stats.n_rows * stats.n_sums > MOST_SCORES_UNCHECKED and (
        stats.kind == MEDIAN or stats.kind == MULTIOUTPUT
        or (stats.criterion == MISCLASSIFICATION and stats.n_sums > FEW_CLASSES)
    )


cdef inline void bring_least_forward(SortedEntry* entries, Py_ssize_t n) noexcept nogil:
    """The others keep their order. Positions are places."""
    cdef SortedEntry least = entries[0]
    cdef Py_ssize_t i
    for i in range(n):
        least = min(least, entries[i])
    memmove(entries + 1, entries, position_of(least) * sizeof(SortedEntry))
    entries[0] = least


cdef Py_ssize_t list_varying(EncodedTable table, const NodeStats* stats, ColumnSlice* slices) noexcept nogil:
    cdef Py_ssize_t start, feature, n = 0
    cdef uint64_t[2] varying
    cdef uint64_t left
    cdef int word
    for start in range(0, table.n_byte_columns, 16):
        compare_rows(stats, table.codes + start, table.n_byte_columns, varying)
        for word in range(2):
            left = ((varying[word] & 0x7F7F7F7F7F7F7F7FULL) + 0x7F7F7F7F7F7F7F7FULL) | varying[word]
            left &= 0x8080808080808080ULL  # the top bit of each byte that is not zero
            while left:
                feature = start + 8 * word + (lowest_bit(left) >> 3)
                if feature < table.n_byte_columns:
                    slices[n], n = ColumnSlice(table.by_layout[feature], 1, NULL), n + 1
                left &= left - 1
    for feature in range(table.n_byte_columns, table.n_columns):
        slices[n], n = ColumnSlice(table.by_layout[feature], 1, NULL), n + 1
    return n


cdef inline void compare_rows(
    const NodeStats* stats, const uint8_t* codes, size_t width, uint64_t* varying
) noexcept nogil:
    """A byte for each of the next 16 columns, which is zero if all the rows agree."""
    cdef uint64_t[2] first, other
    cdef Py_ssize_t i
    varying[0] = varying[1] = 0
    memcpy(first, codes + stats.rows[0] * width, 16)
    for i in range(1, stats.n_rows):
        memcpy(other, codes + stats.rows[i] * width, 16)
        varying[0] |= first[0] ^ other[0]
        varying[1] |= first[1] ^ other[1]


cdef inline Py_ssize_t cost_of_scan(const Seeker* seeker, const ColumnSlice* slice) noexcept nogil:
    cdef Py_ssize_t n_rows = seeker.scanner.search.stats.n_rows
    if slice.entries == NULL:
        return n_rows
    # Categories are listed in full, and asking that first spares a sparse column's cache miss.
    if slice.length == n_rows and seeker.scanner.columns[slice.feature].view.categorical:
        return COST_OF_CATEGORY_ENTRY * <Py_ssize_t>slice.length
    return COST_OF_ENTRY * <Py_ssize_t>slice.length


cdef void scan_job(void* splitter, Py_ssize_t portion, int thread_id) noexcept nogil:
    scan_until_stopped(
        (<Splitter>splitter).pool,
        thread_id,
        &(<Splitter>splitter).seekers[thread_id].scanner,
        (<Splitter>splitter).seekers[0].drawn,
        (<Splitter>splitter).portions[portion],
        (<Splitter>splitter).portions[portion + 1],
    )
