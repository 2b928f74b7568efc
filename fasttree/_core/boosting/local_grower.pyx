"""The leaf-wise grower for rows on this machine, on any number of threads."""

cimport cython
from cpython.time cimport perf_counter_ns
from libc.stdint cimport uint32_t
from libc.string cimport memset

from ..base.arena cimport Arena, arena_alloc, arena_alloc_aligned, arena_alloc_zeroed
from ..base.fast_paths cimport fast_paths
from ..base.random cimport splitmix64
from .binned_data cimport BinnedData, BinnedFeature, FeatureGroup
from .grower cimport GrowerParams
from .histogram cimport PREFETCH_ROWS, raw_histogram_size
from .kernels cimport kernels
from .row_partition cimport NodeRows, RowRange, choose_scale, partition_node
from .split_finder cimport goes_right, is_better

cdef enum:
    MIN_ROWS_PER_SHARD = 2048
    MIN_PARALLEL_WORK = 6000  # less would be done before another thread could start
    MAX_SERIAL_WORK = 10_000_000  # more goes through the thread pool, which checks for Ctrl-C
    STALL_NANOSECONDS = 1_000_000
    BINS_PER_CHUNK = 4096
    MIN_POOLED_HISTOGRAMS = 6
    HISTOGRAM_POOL_BYTES = 1 << 23  # plus one for each addition that the root's histogram takes


@cython.final
cdef class LocalGrower(LeafwiseGrower):
    def __cinit__(self, BinnedData data, GrowerParams params, _constraints, ThreadPool pool):
        cdef Py_ssize_t i, first, n, n_nodes = 2 * params.max_leaves
        cdef size_t histogram_bytes = data.histogram_size * sizeof(PackedGradHess)
        cdef size_t raw_bytes = raw_histogram_size(data) * sizeof(PackedGradHess)
        cdef double budget = HISTOGRAM_POOL_BYTES + data.n_train * data.additions_per_row
        cdef Arena* arena = &self.arena
        self.pool, self.n_threads = pool, 1 if pool is None else pool.n_threads
        self.n_unallocated = <Py_ssize_t>max(budget / (histogram_bytes + 8), MIN_POOLED_HISTOGRAMS)
        self.n_shards = max(1, min(self.n_threads, data.n_rows // MIN_ROWS_PER_SHARD))
        self.shards = <Shard*>arena_alloc_zeroed(arena, self.n_shards * sizeof(Shard))
        self.workspaces = <HistogramWorkspace*>arena_alloc_zeroed(
            arena, self.n_threads * sizeof(HistogramWorkspace)
        )
        self.partial_histograms = <PackedGradHess**>arena_alloc(
            arena, self.n_shards * sizeof(void*)
        )
        self.free_histograms = <PackedGradHess**>arena_alloc(arena, n_nodes * sizeof(void*))
        self.densified = <uint8_t*>arena_alloc_zeroed(arena, data.n_rows)
        if arena.exhausted:
            raise MemoryError
        for i in range(self.n_threads):
            self.workspaces[i].raw_histogram = <PackedGradHess*>arena_alloc_zeroed(arena, raw_bytes)
        for i in range(self.n_shards):
            first = data.n_rows * i // self.n_shards
            n = data.n_rows * (i + 1) // self.n_shards - first
            self.shards[i].first_row, self.shards[i].n_rows = first, n
            self.shards[i].sampled = <uint32_t*>arena_alloc_zeroed(
                arena, 4 * (n + PREFETCH_ROWS + 1)
            )
            self.shards[i].unsampled = <uint32_t*>arena_alloc_aligned(arena, 4 * (n + 1))
            self.shards[i].scratch = <uint32_t*>arena_alloc_aligned(arena, 4 * (n + 1))
        for i in range(1, self.n_shards):
            self.partial_histograms[i] = <PackedGradHess*>arena_alloc_aligned(
                arena, histogram_bytes
            )
        for i in range(n_nodes):
            self.nodes[i].row_ranges = <NodeRows*>arena_alloc(
                arena, self.n_shards * sizeof(NodeRows)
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

    cdef void grow(
        self, GradHess* grad_hess, GradientSums sums, const uint8_t* held_out,
        const int32_t* sampling_groups, uint64_t seed,
    ) noexcept nogil:
        cdef PackedGradHess total = 0
        cdef int64_t squared_gradients = 0
        cdef Py_ssize_t i
        self.grad_hess = <PackedGradHess*>grad_hess
        self.scale = choose_scale(sums, self.data.n_train)
        self.sampler = Subsampler(
            held_out, sampling_groups, <uint32_t>splitmix64(~seed),
            <uint32_t>(self.params.subsample * 4294967295.0),
        )
        self.run(sample_job, <void*>self, self.n_shards, 2.0 * self.data.n_rows)
        if self.failed:
            return
        for i in range(self.n_shards):
            total += self.shards[i].total
            squared_gradients += self.shards[i].squared_gradients
        count_sampled_rows(self.nodes, self.n_shards)
        self.grow_from_root(total, squared_gradients, seed)

    cdef bint partition(
        self, GrowingNode* node, GrowingNode* children, PackedGradHess* totals
    ) noexcept nogil:
        cdef const BinnedFeature* feature = &self.data.features[node.split.feature]
        cdef Py_ssize_t i
        self.parent, self.split_bins = node, feature.bins
        self.prepare_sides(&node.split)
        if feature.rows != NULL:  # XOR makes the common bin 0, which `densified` is between uses
            self.split_bins = self.densified
            for i in range(feature.n_stored):
                self.densified[feature.rows[i]] = feature.bins[i] ^ feature.common_bin
        self.run(partition_job, <void*>self, self.n_shards, 3.0 * node.n_rows)
        if feature.rows != NULL:
            for i in range(feature.n_stored):
                self.densified[feature.rows[i]] = 0
        if not self.failed:
            count_sampled_rows(children, self.n_shards)
            count_sampled_rows(children + 1, self.n_shards)
        return not self.failed

    cdef void prepare_sides(self, const SplitInfo* split) noexcept nogil:
        cdef const BinnedFeature* feature = &self.data.features[split.feature]
        cdef uint8_t xor = 0 if feature.rows == NULL else feature.common_bin
        cdef Py_ssize_t i
        if feature.categorical or xor or not fast_paths.numeric_side_table:
            for i in range(feature.n_bins):
                self.sides[i ^ xor] = goes_right(split, feature, i)
        else:  # that loop would take longer than partitioning a small node
            memset(self.sides, 0, 256)
            memset(&self.sides[split.threshold_bin + 1], 1, 255 - split.threshold_bin)
            self.sides[feature.n_bins - 1] = split.missing_side

    cdef void find_split(self, GrowingNode* node) noexcept nogil:
        self.find_splits(node, NULL)

    cdef void find_child_splits(
        self, GrowingNode* node, GrowingNode* smaller, GrowingNode* larger
    ) noexcept nogil:
        if node.histogram == NULL or not fast_paths.histogram_subtraction:
            LeafwiseGrower.find_child_splits(self, node, smaller, larger)
        elif self.may_split(smaller) or self.may_split(larger):
            larger.histogram, node.histogram = node.histogram, NULL
            self.find_splits(smaller, larger)

    cdef void close_node(self, GrowingNode* node) noexcept nogil:
        node.is_open = False
        self.release_histogram(node)

    cdef void find_splits(self, GrowingNode* smaller, GrowingNode* larger) noexcept nogil:
        """Search one node, or two siblings of which the larger holds their parent's histogram."""
        cdef Py_ssize_t i, side, size = self.data.histogram_size, n_features = self.data.n_features
        cdef double work = smaller.n_rows * (2 + self.data.additions_per_row)
        cdef GrowingNode* node
        cdef SplitInfo* best
        cdef bint is_scanned = False
        self.smaller, self.larger, self.n_partials = smaller, larger, 1
        for side in range(1 + (larger != NULL)):
            self.sample_features(
                larger if side else smaller, self.feature_masks + side * n_features
            )
            for i in range(self.n_threads):
                self.workspaces[i].best[side].gain = -1

        if smaller.histogram == NULL:  # a node that is searched again may still have it
            self.partial_histograms[0] = smaller.histogram = self.acquire_histogram()
            if self.failed:
                return
            if self.is_parallel_by_group(work):
                self.run(build_and_scan_job, <void*>self, self.data.n_groups, work + 4.0 * size)
                is_scanned = True
            elif self.n_shards > 1 and work > max(4 * size, MIN_PARALLEL_WORK):
                # The shards' histograms have to be added up, but their rows stay in one cache.
                self.n_partials = self.n_shards
                self.run(build_shard_job, <void*>self, self.n_shards, work + size)
            else:
                self.run(build_group_job, <void*>self, self.data.n_groups, work + size)
        if not is_scanned and not self.failed:
            self.n_chunks = min(n_features, max(self.n_threads, size // BINS_PER_CHUNK))
            self.run(scan_job, <void*>self, self.n_chunks, 3.0 * size + 50 * n_features)

        for side in range(1 + (larger != NULL)):
            node = larger if side else smaller
            for i in range(self.n_threads):
                best = &self.workspaces[i].best[side]
                if best.gain >= 0 and is_better(best.gain, best.column, &node.split):
                    node.split = best[0]
            self.finalize_split(node)

    cdef bint is_parallel_by_group(self, double work) noexcept nogil:
        """Whether whole groups balance across threads, and cost less than a histogram per shard."""
        cdef Py_ssize_t n_groups = self.data.n_groups, n = self.n_threads
        cdef bint is_small = work < 16 * self.data.histogram_size
        if not fast_paths.fused_histogram_scan:
            return False
        if n > 1 and self.data.groups[n_groups - 1].dense == NULL:
            return False
        return n_groups >= 8 * n or (n_groups % n == 0 and (n == 1 or is_small))

    cdef void build(self, Py_ssize_t group, Py_ssize_t partial, int thread_id) noexcept nogil:
        """One group's histogram: of one shard if each has its own, and otherwise of them all."""
        cdef PackedGradHess* raw = self.workspaces[thread_id].raw_histogram
        cdef Py_ssize_t shard
        cdef RowRange rows
        for shard in range(partial, partial + 1 if self.n_partials > 1 else self.n_shards):
            rows = self.smaller.row_ranges[shard].sampled
            kernels.build_histogram(
                &self.data.groups[group], self.shards[shard].sampled + rows.start, rows.n,
                self.grad_hess, raw,
            )
        kernels.finish_histogram(
            &self.data.groups[group], self.data.features, raw,
            0 if partial else self.smaller.context.total, self.partial_histograms[partial],
        )

    cdef void scan(self, Py_ssize_t first, Py_ssize_t stop, int thread_id) noexcept nogil:
        """For a range of features: add up the partial histograms, subtract, and find splits."""
        cdef Py_ssize_t i, start = self.data.features[first].offset
        cdef Py_ssize_t size = self.data.features[stop].offset - start
        cdef PackedGradHess* histogram = self.smaller.histogram + start
        for i in range(1, self.n_partials):
            kernels.add_histogram(histogram, self.partial_histograms[i] + start, size)
        if self.may_split(self.smaller):
            self.scan_features(self.smaller, first, stop, &self.workspaces[thread_id].best[0])
        if self.larger != NULL and self.may_split(self.larger):
            kernels.subtract_histogram(self.larger.histogram + start, histogram, size)
            self.scan_features(self.larger, first, stop, &self.workspaces[thread_id].best[1])

    cdef PackedGradHess* acquire_histogram(self) noexcept nogil:
        """If the pool is used up, evict the histogram of the open leaf that gains least."""
        cdef GrowingNode* worst = NULL
        cdef GrowingNode* node
        cdef void* histogram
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
        histogram = arena_alloc_aligned(&self.arena, self.data.histogram_size * 8)
        self.n_unallocated -= 1
        self.failed |= histogram == NULL
        return <PackedGradHess*>histogram

    cdef void release_histogram(self, GrowingNode* node) noexcept nogil:
        if node.histogram != NULL:
            self.free_histograms[self.n_free], node.histogram = node.histogram, NULL
            self.n_free += 1


cdef inline void count_sampled_rows(GrowingNode* node, Py_ssize_t n_shards) noexcept nogil:
    cdef Py_ssize_t i
    node.n_rows = 0
    for i in range(n_shards):
        node.n_rows += node.row_ranges[i].sampled.n


cdef void sample_job(void* grower, Py_ssize_t shard, int _thread_id) noexcept nogil:
    (<LocalGrower>grower).nodes.row_ranges[shard] = kernels.sample_and_quantize(
        &(<LocalGrower>grower).shards[shard], <GradHess*>(<LocalGrower>grower).grad_hess,
        (<LocalGrower>grower).sampler, (<LocalGrower>grower).scale,
    )


cdef void partition_job(void* grower, Py_ssize_t i, int _thread_id) noexcept nogil:
    cdef GrowingNode* children = (<LocalGrower>grower).nodes + (<LocalGrower>grower).n_nodes
    partition_node(
        &(<LocalGrower>grower).shards[i], (<LocalGrower>grower).parent.row_ranges[i],
        (<LocalGrower>grower).split_bins, (<LocalGrower>grower).sides, &children[0].row_ranges[i],
        &children[1].row_ranges[i],
    )


cdef void build_group_job(void* grower, Py_ssize_t group, int thread_id) noexcept nogil:
    (<LocalGrower>grower).build(group, 0, thread_id)


cdef void build_shard_job(void* grower, Py_ssize_t shard, int thread_id) noexcept nogil:
    cdef Py_ssize_t group
    for group in range((<LocalGrower>grower).data.n_groups):
        (<LocalGrower>grower).build(group, shard, thread_id)


cdef void scan_job(void* grower, Py_ssize_t chunk, int thread_id) noexcept nogil:
    cdef Py_ssize_t total = (<LocalGrower>grower).data.n_features
    cdef Py_ssize_t n = (<LocalGrower>grower).n_chunks
    (<LocalGrower>grower).scan(total * chunk // n, total * (chunk + 1) // n, thread_id)


cdef void build_and_scan_job(void* grower, Py_ssize_t index, int thread_id) noexcept nogil:
    """Scan a group's histogram while it is still in the cache."""
    cdef const FeatureGroup* group = &(<LocalGrower>grower).data.groups[index]
    (<LocalGrower>grower).build(index, 0, thread_id)
    (<LocalGrower>grower).scan(
        group.first_feature, group.first_feature + group.n_features, thread_id
    )
