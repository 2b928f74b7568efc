"""Build and scan the histograms of several nodes at once, on any number of threads."""

from cpython.time cimport perf_counter_ns
from libc.stdint cimport uint32_t

from ..base.arena cimport Arena, arena_alloc, arena_alloc_aligned, arena_alloc_zeroed
from ..base.fast_paths cimport fast_paths
from .binned_data cimport BinnedData, FeatureGroup, has_sparse_group
from .grower cimport GrowerParams
from .histogram cimport DENSE_RAW_SIZE, PREFETCH_ROWS, raw_histogram_size
from .kernels cimport kernels
from .row_blocks cimport build_raw_histograms, builds_in_blocks
from .row_partition cimport RowRange
from .split_finder cimport is_better

cdef enum:
    MIN_ROWS_PER_SHARD = 2048
    MIN_PARALLEL_WORK = 6000  # less would be done before another thread could start
    MAX_SERIAL_WORK = 10_000_000  # more goes through the thread pool, which checks for Ctrl-C
    STALL_NANOSECONDS = 1_000_000
    BINS_PER_CHUNK = 4096
    MIN_POOLED_HISTOGRAMS = 6
    HISTOGRAM_POOL_BYTES = 1 << 23  # plus one for each addition that the root's histogram takes


cdef class HistogramSearch(LeafwiseGrower):
    def __cinit__(self, BinnedData data, GrowerParams params, _constraints, ThreadPool pool):
        cdef Py_ssize_t i, n_searches, n_tasks, n_nodes = 2 * params.max_leaves
        cdef size_t histogram_bytes = data.histogram_size * sizeof(PackedGradHess)
        cdef size_t raw_bytes = raw_histogram_size(data) * sizeof(PackedGradHess)
        cdef double budget = HISTOGRAM_POOL_BYTES + data.n_train * data.additions_per_row
        cdef Arena* arena = &self.arena
        self.pool, self.n_threads = pool, 1 if pool is None else pool.n_threads
        self.n_unallocated = <Py_ssize_t>max(budget / (histogram_bytes + 8), MIN_POOLED_HISTOGRAMS)
        self.n_shards = max(1, min(self.n_threads, data.n_rows // MIN_ROWS_PER_SHARD))
        self.max_batch = 1
        if self.n_threads > 1 and self.n_unallocated >= n_nodes and fast_paths.leaf_batches:
            self.max_batch = MAX_BATCH_LEAVES
            self.builds_in_blocks = builds_in_blocks(data, data.n_rows // self.n_shards)
        n_searches = self.max_batch + 1
        raw_bytes *= n_searches if self.builds_in_blocks else 1
        n_tasks = n_searches * max(data.n_groups, count_chunks(data, self.n_threads))
        self.shards = <Shard*>arena_alloc_zeroed(arena, self.n_shards * sizeof(Shard))
        self.raw_histograms = <PackedGradHess**>arena_alloc(arena, self.n_threads * sizeof(void*))
        self.free_histograms = <PackedGradHess**>arena_alloc(arena, n_nodes * sizeof(void*))
        self.feature_masks = <uint8_t*>arena_alloc(arena, 2 * n_searches * data.n_features)
        self.tasks = <ScanTask*>arena_alloc(arena, n_tasks * sizeof(ScanTask))
        if arena.exhausted:
            raise MemoryError
        for i in range(n_searches):
            self.searches[i].partials = <PackedGradHess**>arena_alloc_zeroed(
                arena, self.n_shards * sizeof(void*)
            )
        for i in range(self.n_threads):
            self.raw_histograms[i] = <PackedGradHess*>arena_alloc_zeroed(arena, raw_bytes)
        for i in range(self.n_shards):
            allocate_shard(
                &self.shards[i], data.n_rows * i // self.n_shards,
                data.n_rows * (i + 1) // self.n_shards, arena,
            )
        if arena.exhausted:
            raise MemoryError

    cdef void run(self, Job job, void* context, Py_ssize_t n_items, double work) noexcept nogil:
        cdef Py_ssize_t item
        cdef int64_t started
        cdef double min_work = MIN_PARALLEL_WORK if n_items > 1 else MAX_SERIAL_WORK
        if self.pool is not None and work >= min_work:
            started = perf_counter_ns()
            if started >= self.serial_until or work > MAX_SERIAL_WORK:
                self.pool.run(job, context, n_items)
                self.failed |= self.pool.is_stopped()
                self.detect_stall(started, work)
                return
        for item in range(n_items):
            job(context, item, 0)

    cdef void detect_stall(self, int64_t started, double work) noexcept nogil:
        """A thread that keeps being descheduled holds up every step, so go serial for a while."""
        cdef int64_t elapsed = perf_counter_ns() - started, busy = self.pool.idle_since - started
        # A stall takes longer than doing it all serially, or than missing the cache every time.
        if elapsed > STALL_NANOSECONDS + min(<double>self.n_threads * busy, 16 * work):
            if started - self.last_stall < 2 * elapsed:
                self.serial_until = started + min(30 * elapsed, 200 * STALL_NANOSECONDS)
            self.last_stall = started + elapsed

    cdef void add_search(self, GrowingNode* smaller, GrowingNode* larger) noexcept nogil:
        cdef NodeSearch* search = &self.searches[self.n_searches]
        cdef uint8_t* masks = self.feature_masks + 2 * self.n_searches * self.data.n_features
        search.smaller, search.larger, search.work = smaller, larger, 0
        self.sample_features(smaller, masks)
        if larger != NULL:
            self.sample_features(larger, masks + self.data.n_features)
        if smaller.histogram == NULL:  # a node that is searched again may still have it
            smaller.histogram = self.acquire_histogram()
            search.work = 1 + smaller.n_rows * (2 + self.data.additions_per_row)
        search.partials[0] = smaller.histogram
        self.n_searches += 1

    cdef void run_searches(self) noexcept nogil:
        cdef Py_ssize_t i
        self.n_tasks = 0
        self.build_histograms()
        self.scan_partials()
        for i in range(0 if self.failed else self.n_tasks):
            keep_best(self.tasks[i].search.smaller, &self.tasks[i].best[0])
            keep_best(self.tasks[i].search.larger, &self.tasks[i].best[1])
        for i in range(self.n_searches):
            self.finalize_split(self.searches[i].smaller)
            if self.searches[i].larger != NULL:
                self.finalize_split(self.searches[i].larger)
        self.n_searches = 0

    cdef void build_histograms(self) noexcept nogil:
        """Those that are built whole are also scanned."""
        cdef Py_ssize_t i, j, n, first
        cdef double total_work = 0, work = 0
        cdef const FeatureGroup* group
        cdef NodeSearch* search
        self.n_shard_items = 0
        for i in range(self.n_searches):
            total_work += self.searches[i].work + scan_work(self.data)
        for i in range(self.n_searches):
            search = &self.searches[i]
            n = self.count_partials(search.work, total_work) if search.work else 1
            search.n_partials = n
            work += search.work + (n * self.data.histogram_size if n else scan_work(self.data))
            self.n_shard_items = max(self.n_shard_items, self.n_shards if n > 1 else n)
            for j in range(1, n):
                if search.partials[j] == NULL:
                    search.partials[j] = self.allocate_histogram()
            for j in range(0 if n else self.data.n_groups):
                group = &self.data.groups[j]
                first = group.first_feature
                add_task(self, search, j, first, first + group.n_features)
        if not self.failed:
            self.run(build_job, <void*>self, self.n_shard_items + self.n_tasks, work)

    cdef void scan_partials(self) noexcept nogil:
        cdef Py_ssize_t i, j, n_chunks, n_searches = 0, n = self.data.n_features
        self.first_task = self.n_tasks
        for i in range(self.n_searches):
            n_searches += self.searches[i].n_partials > 0
        if n_searches == 0 or self.failed:
            return
        n_chunks = count_chunks(self.data, 1 + (self.n_threads - 1) // n_searches)
        for i in range(self.n_searches):
            for j in range(n_chunks if self.searches[i].n_partials else 0):
                add_task(self, &self.searches[i], -1, n * j // n_chunks, n * (j + 1) // n_chunks)
        self.run(scan_job, <void*>self, n_searches * n_chunks, n_searches * scan_work(self.data))

    cdef Py_ssize_t count_partials(self, double work, double total_work) noexcept nogil:
        """Partial histograms have to be added up, but their rows stay in one thread's cache."""
        cdef double by_work = work / max(2 * self.data.histogram_size, MIN_PARALLEL_WORK // 2)
        if fast_paths.fused_histogram_scan and (
            (by_work < 2 and self.n_searches > 1) or groups_divide_work(self, work, total_work)
        ):
            return 0
        return max(<Py_ssize_t>min(by_work, <double>self.n_shards), 1)

    cdef void build(
        self, const NodeSearch* search, Py_ssize_t group, Py_ssize_t partial, int thread_id
    ) noexcept nogil:
        """One group's part of a partial histogram, or of the whole one."""
        cdef PackedGradHess* raw = self.raw_histograms[thread_id]
        cdef Py_ssize_t shard, n = max(search.n_partials, 1)
        cdef RowRange rows
        for shard in range(self.n_shards * partial // n, self.n_shards * (partial + 1) // n):
            rows = search.smaller.row_ranges[shard].sampled
            kernels.build_histogram(
                &self.data.groups[group], self.shards[shard].sampled + rows.start, rows.n,
                self.grad_hess, raw,
            )
        self.finish(search, group, partial, raw)

    cdef void finish(
        self, const NodeSearch* search, Py_ssize_t group, Py_ssize_t partial, PackedGradHess* raw
    ) noexcept nogil:
        kernels.finish_histogram(
            &self.data.groups[group], self.data.features, raw,
            0 if partial else search.smaller.context.total, search.partials[partial],
        )

    cdef void scan(self, ScanTask* task) noexcept nogil:
        """Add up the partial histograms, subtract, and find splits."""
        cdef const NodeSearch* search = task.search
        cdef Py_ssize_t i, start = self.data.features[task.first].offset
        cdef Py_ssize_t size = self.data.features[task.stop].offset - start
        cdef PackedGradHess* histogram = search.smaller.histogram + start
        cdef SplitInfo[2] best  # the tasks are too close together for threads to work in them
        best[0].gain = best[1].gain = -1
        for i in range(1, search.n_partials):
            kernels.add_histogram(histogram, search.partials[i] + start, size)
        if self.may_split(search.smaller):
            self.scan_features(search.smaller, task.first, task.stop, &best[0])
        if search.larger != NULL and self.may_split(search.larger):
            kernels.subtract_histogram(search.larger.histogram + start, histogram, size)
            self.scan_features(search.larger, task.first, task.stop, &best[1])
        task.best[0], task.best[1] = best[0], best[1]

    cdef PackedGradHess* allocate_histogram(self) noexcept nogil:
        cdef void* histogram = arena_alloc_aligned(&self.arena, self.data.histogram_size * 8)
        self.failed |= histogram == NULL
        return <PackedGradHess*>histogram

    cdef PackedGradHess* acquire_histogram(self) noexcept nogil:
        """If the pool is used up, evict the histogram of the open leaf that gains least."""
        cdef GrowingNode* worst = NULL
        cdef GrowingNode* node
        cdef Py_ssize_t i
        if self.n_free == 0 and self.n_unallocated <= 0:
            for i in range(self.n_nodes):
                node = &self.nodes[i]
                if node.is_open and node.histogram != NULL:
                    worst = node if worst == NULL or node.split.gain < worst.split.gain else worst
        if worst != NULL:
            self.release_histogram(worst)
        if self.n_free:
            self.n_free -= 1
            return self.free_histograms[self.n_free]
        self.n_unallocated -= 1
        return self.allocate_histogram()

    cdef void release_histogram(self, GrowingNode* node) noexcept nogil:
        if node.histogram != NULL:
            self.free_histograms[self.n_free], node.histogram = node.histogram, NULL
            self.n_free += 1


cdef inline bint groups_divide_work(
    HistogramSearch grower, double work, double total_work
) noexcept nogil:
    """Whether one item for each feature group of a search would keep all the threads busy."""
    cdef Py_ssize_t n_groups = grower.data.n_groups, n_threads = grower.n_threads
    cdef Py_ssize_t n_items = n_groups * grower.n_searches
    if n_threads == 1:
        return True
    if has_sparse_group(grower.data):  # which can be most of the work
        return False
    if n_groups >= 8 * n_threads:
        return True
    if work >= 16 * grower.data.histogram_size or work / n_groups > total_work / n_threads:
        return False
    return n_items % n_threads == 0 or n_items > 2 * n_threads


cdef void allocate_shard(Shard* shard, Py_ssize_t first, Py_ssize_t stop, Arena* arena) noexcept:
    cdef Py_ssize_t n = stop - first
    shard.first_row, shard.n_rows = first, n
    shard.sampled = <uint32_t*>arena_alloc_zeroed(arena, 4 * (n + PREFETCH_ROWS + 1))
    shard.unsampled = <uint32_t*>arena_alloc_aligned(arena, 4 * (n + 1))
    shard.scratch = <uint32_t*>arena_alloc_aligned(arena, 4 * (n + 1))


cdef inline Py_ssize_t count_chunks(BinnedData data, Py_ssize_t n_threads) noexcept nogil:
    return min(data.n_features, max(n_threads, data.histogram_size // BINS_PER_CHUNK))


cdef inline double scan_work(BinnedData data) noexcept nogil:
    return 4.0 * data.histogram_size + 50 * data.n_features


cdef inline void add_task(
    HistogramSearch grower, const NodeSearch* search, Py_ssize_t group, Py_ssize_t first,
    Py_ssize_t stop,
) noexcept nogil:
    cdef ScanTask* task = &grower.tasks[grower.n_tasks]
    task.search, task.group, task.first, task.stop = search, group, first, stop
    grower.n_tasks += 1


cdef inline void keep_best(GrowingNode* node, const SplitInfo* split) noexcept nogil:
    if split.gain >= 0 and is_better(split.gain, split.column, &node.split):
        node.split = split[0]


cdef void build_job(void* grower, Py_ssize_t item, int thread_id) noexcept nogil:
    """The first items are shards. A later one is a group, which is scanned while it is cached."""
    cdef ScanTask* task
    if item < (<HistogramSearch>grower).n_shard_items:
        build_partials(<HistogramSearch>grower, item, thread_id)
    else:
        task = &(<HistogramSearch>grower).tasks[item - (<HistogramSearch>grower).n_shard_items]
        (<HistogramSearch>grower).build(task.search, task.group, 0, thread_id)
        (<HistogramSearch>grower).scan(task)


cdef inline void build_partials(
    HistogramSearch grower, Py_ssize_t shard, int thread_id
) noexcept nogil:
    """Those that this shard's item has. Each search starts at another shard, to share the work."""
    cdef const NodeSearch* search
    cdef const NodeSearch* together[MAX_SEARCHES]
    cdef Py_ssize_t i, partial, group, n_together = 0
    for i in range(grower.n_searches):
        search = &grower.searches[i]
        partial = shard
        if search.n_partials < grower.n_shard_items:
            partial = (shard + i * search.n_partials) % grower.n_shard_items
        if grower.builds_in_blocks and search.n_partials == grower.n_shards:
            together[n_together] = search
            n_together += 1
        elif partial < search.n_partials and search.work:
            for group in range(grower.data.n_groups):
                grower.build(search, group, partial, thread_id)
    if n_together:
        build_in_blocks(grower, together, n_together, shard, grower.raw_histograms[thread_id])


cdef void build_in_blocks(
    HistogramSearch grower, const NodeSearch** searches, Py_ssize_t n, Py_ssize_t shard,
    PackedGradHess* raw,
) noexcept nogil:
    """This shard's partial histogram of each search."""
    cdef RowRange[MAX_SEARCHES] rows
    cdef Py_ssize_t i, group
    for i in range(n):
        rows[i] = searches[i].smaller.row_ranges[shard].sampled
    for group in range(grower.data.n_groups):
        build_raw_histograms(
            &grower.data.groups[group], &grower.shards[shard], rows, n, grower.grad_hess, raw
        )
        for i in range(n):
            grower.finish(searches[i], group, shard, raw + i * DENSE_RAW_SIZE)


cdef void scan_job(void* grower, Py_ssize_t item, int _thread_id) noexcept nogil:
    item += (<HistogramSearch>grower).first_task
    (<HistogramSearch>grower).scan(&(<HistogramSearch>grower).tasks[item])
