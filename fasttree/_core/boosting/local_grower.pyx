"""Divide and count the rows of a boosted tree, on any number of threads."""

cimport cython
from cpython.time cimport perf_counter_ns
from libc.stdint cimport uint32_t
from libc.string cimport memset

from ..base.arena cimport Arena, arena_alloc, arena_alloc_aligned, arena_alloc_zeroed
from ..base.random cimport splitmix64
from .binned_data cimport BinnedData, Lane, Slab
from .grower cimport GrowerParams, units_for
from .histogram cimport ROWS_AHEAD, size_of_tray
from .kernels cimport kernels
from .row_partition cimport NodeRows, RowRange, divide_slices
from .split_finder cimport beats, goes_right

cdef enum:
    ROWS_PER_SHARD = 2048
    LEAST_SHARED_WORK = 6000  # in additions to a cell; less is done before a helper could start
    MOST_LONE_WORK = 10_000_000  # the team also looks out for Ctrl-C
    STALL_NANOSECONDS = 1_000_000
    CELLS_PER_PORTION = 4096
    FEWEST_HISTOGRAMS = 6
    HISTOGRAM_BYTES = 1 << 23  # in all, beyond one for each addition that the root takes


@cython.final
cdef class LocalGrower(LeafwiseGrower):
    """Scratch for any number of trees, one at a time."""

    def __cinit__(self, BinnedData bins, GrowerParams shape, _trends, ThreadPool pool):
        cdef Py_ssize_t i, first, n, n_nodes = 2 * shape.max_leaves, n_tray = size_of_tray(bins)
        cdef double room = HISTOGRAM_BYTES + bins.n_train * bins.cells_per_row
        cdef Arena* arena = &self.arena
        self.pool = pool
        self.n_unmade = <Py_ssize_t>max(room / (bins.n_cells + 1) / sizeof(Cell), FEWEST_HISTOGRAMS)
        self.n_members = 1 if pool is None else pool.n_threads
        self.n_shards = max(1, min(self.n_members, bins.n_rows // ROWS_PER_SHARD))
        self.shards = <Shard*>arena_alloc_zeroed(arena, self.n_shards * sizeof(Shard))
        self.desks = <Desk*>arena_alloc_zeroed(arena, self.n_members * sizeof(Desk))
        self.parts = <Cell**>arena_alloc(arena, self.n_shards * sizeof(Cell*))
        self.spare = <Cell**>arena_alloc(arena, n_nodes * sizeof(Cell*))
        self.unpacked = <uint8_t*>arena_alloc_zeroed(arena, bins.n_rows)
        if arena.exhausted:
            raise MemoryError
        for i in range(self.n_members):
            self.desks[i].tray = <Cell*>arena_alloc_zeroed(arena, n_tray * sizeof(Cell))
        for i in range(self.n_shards):
            first = bins.n_rows * i // self.n_shards
            n = bins.n_rows * (i + 1) // self.n_shards - first
            self.shards[i].first_row, self.shards[i].n_rows = first, n
            self.shards[i].sampled = <uint32_t*>arena_alloc_zeroed(arena, 4 * (n + ROWS_AHEAD + 1))
            self.shards[i].unsampled = <uint32_t*>arena_alloc_aligned(arena, 4 * (n + 1))
            self.shards[i].spill = <uint32_t*>arena_alloc_aligned(arena, 4 * (n + 1))
            self.parts[i] = <Cell*>arena_alloc_aligned(arena, (i > 0) * bins.n_cells * sizeof(Cell))
        for i in range(n_nodes):
            self.nodes[i].row_ranges = <NodeRows*>arena_alloc(arena, self.n_shards * sizeof(NodeRows))
        if arena.exhausted:
            raise MemoryError

    cdef void run(self, Job job, void* context, Py_ssize_t n_items, double work) noexcept nogil:
        cdef Py_ssize_t item
        cdef int64_t started
        if self.pool is not None and work >= (LEAST_SHARED_WORK if n_items > 1 else MOST_LONE_WORK):
            started = perf_counter_ns()
            if started >= self.alone_until or work > MOST_LONE_WORK:
                self.pool.run(job, context, n_items)
                self.failed |= self.pool.is_stopped()
                self.note_pace(started, work)
                return
        for item in range(n_items):
            job(context, item, 0)

    cdef void note_pace(self, int64_t started, double work) noexcept nogil:
        """A helper that keeps losing its core holds up every step; do without it for a while."""
        cdef int64_t taken = perf_counter_ns() - started, worked = self.pool.idle_since - started
        # Longer than doing it all alone, or than if every addition had missed the cache.
        if taken > STALL_NANOSECONDS + min(<double>self.n_members * worked, 16 * work):
            if started - self.last_stall < 2 * taken:
                self.alone_until = started + min(30 * taken, 200 * STALL_NANOSECONDS)
            self.last_stall = started + taken

    cdef void grow(
        self, GradHess* slopes, GradientSums sizes, const uint8_t* held_out, uint64_t seed
    ) noexcept nogil:
        cdef Cell total = 0
        cdef int64_t squares = 0
        cdef Py_ssize_t i
        self.of_row, self.units = <Cell*>slopes, units_for(sizes, self.bins.n_train)
        self.draw = Draw(
            self.units, held_out, <uint32_t>splitmix64(~seed),
            <uint32_t>(self.shape.subsample * 4294967295.0),
        )
        self.run(start_job, <void*>self, self.n_shards, 2.0 * self.bins.n_rows)
        if self.failed:
            return
        for i in range(self.n_shards):
            total, squares = total + self.shards[i].total, squares + self.shards[i].squares
        count_rows_of(self.nodes, self.n_shards)
        self.grow_from(total, squares, seed)

    cdef bint divide(self, GrowingNode* node, GrowingNode* children, Cell* totals) noexcept nogil:
        self.parent = node
        self.unpack(&node.offer, False)
        self.run(divide_job, <void*>self, self.n_shards, 3.0 * node.n_rows)
        self.unpack(&node.offer, True)
        if not self.failed:
            count_rows_of(children, self.n_shards)
            count_rows_of(children + 1, self.n_shards)
        return not self.failed

    cdef void unpack(self, const Offer* offer, bint erase) noexcept nogil:
        """Set `lane_bins` and `sides`. Listed bins are spread out, less the common one."""
        cdef const Lane* lane = &self.bins.lanes[offer.lane]
        cdef uint8_t flip = 0 if lane.rows == NULL else lane.common_bin
        cdef Py_ssize_t i
        self.lane_bins = lane.bins if lane.rows == NULL else self.unpacked
        for i in range(0 if lane.rows == NULL else lane.n_listed):
            self.unpacked[lane.rows[i]] = 0 if erase else lane.bins[i] ^ flip
        if erase:
            return
        if lane.categorical or flip:
            for i in range(lane.n_bins):
                self.sides[i ^ flip] = goes_right(offer, lane, i)
        else:  # the same, in less time than a small node takes to divide
            memset(self.sides, 0, 256)
            memset(&self.sides[offer.bin_ + 1], 1, 255 - offer.bin_)
            self.sides[lane.n_bins - 1] = offer.missing_side

    cdef void search(self, GrowingNode* node) noexcept nogil:
        if node.histogram == NULL:
            self.count_and_scan(node, NULL)
            return
        self.n_parts = 1
        self.prepare_offers(node, NULL)
        self.scan_all()
        self.gather_offers()

    cdef void search_children(self, GrowingNode* node, GrowingNode* smaller, GrowingNode* larger) noexcept nogil:
        if node.histogram == NULL:
            LeafwiseGrower.search_children(self, node, smaller, larger)
        elif self.may_split(smaller) or self.may_split(larger):
            larger.histogram, node.histogram = node.histogram, NULL
            self.count_and_scan(smaller, larger)

    cdef void close(self, GrowingNode* node) noexcept nogil:
        node.is_open = False
        self.release(node)

    cdef void count_and_scan(self, GrowingNode* smaller, GrowingNode* larger) noexcept nogil:
        """Count the smaller's histogram, take it from the larger's, and find both their offers."""
        cdef double work = smaller.n_rows * (2 + self.bins.cells_per_row)
        cdef Py_ssize_t n_cells = self.bins.n_cells
        self.prepare_offers(smaller, larger)
        self.parts[0] = smaller.histogram = self.take_histogram()
        if self.failed:
            return
        if self.suits_slabs(work):
            self.n_parts = 1
            self.run(slab_job, <void*>self, self.bins.n_slabs, work + 4.0 * n_cells)
        else:
            # Each shard's own histogram has to be added up, but its rows stay in one cache.
            self.n_parts = self.n_shards if work > max(4 * n_cells, LEAST_SHARED_WORK) else 1
            self.run(
                count_job, <void*>self, self.n_parts if self.n_parts > 1 else self.bins.n_slabs,
                work + n_cells,
            )
            self.scan_all()
        self.gather_offers()

    cdef bint suits_slabs(self, double work) noexcept nogil:
        """Whether whole slabs make even shares, and cost less than a histogram for each shard."""
        cdef Py_ssize_t n_slabs = self.bins.n_slabs, n = self.n_members
        if n > 1 and self.bins.slabs[n_slabs - 1].bytes_ == NULL:
            return False
        return n_slabs >= 8 * n or (n_slabs % n == 0 and (n == 1 or work < 16 * self.bins.n_cells))

    cdef void prepare_offers(self, GrowingNode* smaller, GrowingNode* larger) noexcept nogil:
        cdef Py_ssize_t thread_id, side
        self.smaller, self.larger = smaller, larger
        for side in range(1 + (larger != NULL)):
            self.draw_columns(larger if side else smaller, self.drawn + side * self.bins.n_lanes)
            for thread_id in range(self.n_members):
                self.desks[thread_id].offers[side].gain = -1

    cdef void scan_all(self) noexcept nogil:
        cdef Py_ssize_t n_cells = self.bins.n_cells
        self.n_portions = min(self.bins.n_lanes, max(self.n_members, n_cells // CELLS_PER_PORTION))
        if not self.failed:
            self.run(scan_job, <void*>self, self.n_portions, 3.0 * n_cells + 50 * self.bins.n_lanes)

    cdef void gather_offers(self) noexcept nogil:
        cdef Py_ssize_t thread_id, side
        cdef GrowingNode* node
        cdef Offer* offer
        for side in range(1 + (self.larger != NULL)):
            node = self.larger if side else self.smaller
            for thread_id in range(self.n_members):
                offer = &self.desks[thread_id].offers[side]
                if offer.gain >= 0 and beats(offer.gain, offer.column, &node.offer):
                    node.offer = offer[0]
            self.weigh_offer(node)

    cdef void count(self, Py_ssize_t item, int thread_id) noexcept nogil:
        """All the slabs of one shard if each has a part, and otherwise all the shards of a slab."""
        cdef bint by_shard = self.n_parts > 1
        cdef Cell* tray = self.desks[thread_id].tray
        cdef Py_ssize_t slab, shard
        cdef RowRange rows
        for slab in range(0 if by_shard else item, self.bins.n_slabs if by_shard else item + 1):
            for shard in range(item if by_shard else 0, item + 1 if by_shard else self.n_shards):
                rows = self.smaller.row_ranges[shard].sampled
                kernels.count_rows(
                    &self.bins.slabs[slab], self.shards[shard].sampled + rows.start, rows.n,
                    self.of_row, tray,
                )
            shard = item * by_shard
            kernels.empty_tray(
                &self.bins.slabs[slab], self.bins.lanes, tray,
                0 if shard else self.smaller.question.total, self.parts[shard],
            )

    cdef void scan(self, Py_ssize_t first, Py_ssize_t stop, int thread_id) noexcept nogil:
        cdef Py_ssize_t part
        cdef Py_ssize_t start = self.bins.lanes[first].first_cell
        cdef Py_ssize_t n_cells = self.bins.lanes[stop].first_cell - start
        cdef Cell* cells = self.smaller.histogram + start
        for part in range(1, self.n_parts):
            kernels.add_cells(cells, self.parts[part] + start, n_cells)
        if self.may_split(self.smaller):
            self.offer_lanes(self.smaller, first, stop, &self.desks[thread_id].offers[0])
        if self.larger != NULL and self.may_split(self.larger):
            kernels.subtract_cells(self.larger.histogram + start, cells, n_cells)
            self.offer_lanes(self.larger, first, stop, &self.desks[thread_id].offers[1])

    cdef Cell* take_histogram(self) noexcept nogil:
        """If there is no room for another, that of the open leaf which gains least."""
        cdef GrowingNode* least = NULL
        cdef GrowingNode* node
        cdef Cell* histogram
        cdef Py_ssize_t i
        for i in range(0 if self.n_spare or self.n_unmade > 0 else self.n_nodes):
            node = &self.nodes[i]
            if node.is_open and node.histogram != NULL:
                least = node if least == NULL or node.offer.gain < least.offer.gain else least
        if least != NULL:
            self.release(least)
        if self.n_spare:
            self.n_spare -= 1
            return self.spare[self.n_spare]
        histogram = <Cell*>arena_alloc_aligned(&self.arena, self.bins.n_cells * sizeof(Cell))
        self.n_unmade -= 1
        self.failed |= histogram == NULL
        return histogram

    cdef void release(self, GrowingNode* node) noexcept nogil:
        if node.histogram != NULL:
            self.spare[self.n_spare], node.histogram = node.histogram, NULL
            self.n_spare += 1


cdef inline void count_rows_of(GrowingNode* node, Py_ssize_t n_shards) noexcept nogil:
    cdef Py_ssize_t i
    node.n_rows = 0
    for i in range(n_shards):
        node.n_rows += node.row_ranges[i].sampled.n


cdef void start_job(void* grower, Py_ssize_t shard, int _thread_id) noexcept nogil:
    (<LocalGrower>grower).nodes.row_ranges[shard] = kernels.start_shard(
        &(<LocalGrower>grower).shards[shard], <GradHess*>(<LocalGrower>grower).of_row,
        &(<LocalGrower>grower).draw,
    )


cdef void divide_job(void* grower, Py_ssize_t i, int _thread_id) noexcept nogil:
    cdef GrowingNode* children = (<LocalGrower>grower).nodes + (<LocalGrower>grower).n_nodes
    divide_slices(
        &(<LocalGrower>grower).shards[i], (<LocalGrower>grower).parent.row_ranges[i],
        (<LocalGrower>grower).lane_bins, (<LocalGrower>grower).sides, &children[0].row_ranges[i],
        &children[1].row_ranges[i],
    )


cdef void count_job(void* grower, Py_ssize_t item, int thread_id) noexcept nogil:
    (<LocalGrower>grower).count(item, thread_id)


cdef void scan_job(void* grower, Py_ssize_t portion, int thread_id) noexcept nogil:
    cdef Py_ssize_t n_lanes = (<LocalGrower>grower).bins.n_lanes, n = (<LocalGrower>grower).n_portions
    (<LocalGrower>grower).scan(n_lanes * portion // n, n_lanes * (portion + 1) // n, thread_id)


cdef void slab_job(void* grower, Py_ssize_t place, int thread_id) noexcept nogil:
    """Scan it while its cells are still in the cache."""
    cdef const Slab* slab = &(<LocalGrower>grower).bins.slabs[place]
    (<LocalGrower>grower).count(place, thread_id)
    (<LocalGrower>grower).scan(slab.first_lane, slab.first_lane + slab.n_lanes, thread_id)
