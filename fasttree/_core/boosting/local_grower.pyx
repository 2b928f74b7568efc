"""The leaf-wise grower for rows on this machine, on any number of threads."""

cimport cython
from cpython.time cimport perf_counter_ns
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from ..base.arena cimport Arena, arena_alloc, arena_alloc_aligned, arena_alloc_zeroed
from ..base.fast_paths cimport fast_paths
from ..base.partition_8 cimport PERMUTATIONS
from ..base.random cimport splitmix64
from .binned_data cimport BinnedData, BinnedFeature, FeatureGroup
from .grower cimport GrowerParams
from .histogram cimport PREFETCH_ROWS, raw_histogram_size
from .kernels cimport kernels
from .row_partition cimport NodeRows, RowRange, choose_scale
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
        cdef Py_ssize_t i, first, n, n_searches, n_nodes = 2 * params.max_leaves
        cdef size_t histogram_bytes = data.histogram_size * sizeof(PackedGradHess)
        cdef size_t raw_bytes = raw_histogram_size(data) * sizeof(PackedGradHess)
        cdef double budget = HISTOGRAM_POOL_BYTES + data.n_train * data.additions_per_row
        cdef Arena* arena = &self.arena
        self.pool, self.n_threads = pool, 1 if pool is None else pool.n_threads
        self.n_unallocated = <Py_ssize_t>max(budget / (histogram_bytes + 8), MIN_POOLED_HISTOGRAMS)
        self.n_shards = max(1, min(self.n_threads, data.n_rows // MIN_ROWS_PER_SHARD))
        self.shards = <Shard*>arena_alloc_zeroed(arena, self.n_shards * sizeof(Shard))
        self.max_batch = 1
        if self.n_threads > 1 and self.n_unallocated >= n_nodes:  # so that none is ever evicted
            self.max_batch = MAX_BATCH_LEAVES if fast_paths.leaf_batches else 1
        n_searches = self.max_batch + 1
        self.raw_histograms = <PackedGradHess**>arena_alloc(arena, self.n_threads * sizeof(void*))
        self.prepared = <GrowingNode*>arena_alloc_zeroed(arena, 2 * n_nodes * sizeof(GrowingNode))
        self.is_prepared = <uint8_t*>arena_alloc_zeroed(arena, n_nodes)
        self.feature_masks = <uint8_t*>arena_alloc(arena, 2 * n_searches * data.n_features)
        n = max(data.n_groups, count_chunks(data, self.n_threads))
        self.tasks = <ScanTask*>arena_alloc(arena, n_searches * n * sizeof(ScanTask))
        for i in range(n_searches):
            self.searches[i].partials = <PackedGradHess**>arena_alloc_zeroed(
                arena, self.n_shards * sizeof(void*)
            )
        self.free_histograms = <PackedGradHess**>arena_alloc(arena, n_nodes * sizeof(void*))
        self.densified = <uint8_t*>arena_alloc_zeroed(arena, data.n_rows)
        if arena.exhausted:
            raise MemoryError
        for i in range(self.n_threads):
            self.raw_histograms[i] = <PackedGradHess*>arena_alloc_zeroed(arena, raw_bytes)
        for i in range(self.n_shards):
            first = data.n_rows * i // self.n_shards
            n = data.n_rows * (i + 1) // self.n_shards - first
            self.shards[i].first_row, self.shards[i].n_rows = first, n
            self.shards[i].sampled = <uint32_t*>arena_alloc_zeroed(
                arena, 4 * (n + PREFETCH_ROWS + 1)
            )
            self.shards[i].unsampled = <uint32_t*>arena_alloc_aligned(arena, 4 * (n + 1))
            self.shards[i].scratch = <uint32_t*>arena_alloc_aligned(arena, 4 * (n + 8))
        for i in range(3 * n_nodes):
            (self.nodes + i if i < n_nodes else self.prepared + i - n_nodes).row_ranges = (
                <NodeRows*>arena_alloc(arena, self.n_shards * sizeof(NodeRows))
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
        cdef const GrowingNode* prepared = self.children_for(node)
        cdef int side
        if not self.is_prepared[node - self.nodes]:
            self.prepare_leaves(node)
        self.is_prepared[node - self.nodes] = False
        for side in range(2):
            children[side].n_rows = prepared[side].n_rows
            memcpy(
                children[side].row_ranges, prepared[side].row_ranges,
                self.n_shards * sizeof(NodeRows),
            )
        return not self.failed

    cdef void find_split(self, GrowingNode* node) noexcept nogil:
        self.n_searches = 0
        self.add_search(node, NULL)
        self.run_searches()

    cdef void find_child_splits(
        self, GrowingNode* node, GrowingNode* smaller, GrowingNode* larger
    ) noexcept nogil:
        cdef GrowingNode* prepared = self.children_for(node)
        cdef GrowingNode* child = self.nodes + node.first_child
        for _ in range(2):
            child.split, child.is_open = prepared.split, prepared.is_open
            child.histogram, prepared.histogram = prepared.histogram, NULL
            child, prepared = child + 1, prepared + 1

    cdef void close_node(self, GrowingNode* node) noexcept nogil:
        node.is_open = False
        self.release_histogram(node)
        if self.nodes <= node < self.nodes + self.n_nodes:
            self.is_prepared[node - self.nodes] = False
            self.release_histogram(self.children_for(node))
            self.release_histogram(self.children_for(node) + 1)

    cdef inline GrowingNode* children_for(self, const GrowingNode* node) noexcept nogil:
        return self.prepared + 2 * (node - self.nodes)

    cdef void prepare_leaves(self, GrowingNode* best) noexcept nogil:
        cdef GrowingNode* node
        cdef GrowingNode* pair
        cdef PackedGradHess[2] totals
        cdef Py_ssize_t i, side
        self.choose_leaves(best)
        self.partition_leaves()
        self.n_searches = 0
        for i in range(0 if self.failed else self.n_leaves):
            node, pair = self.leaves[i], self.children_for(self.leaves[i])
            self.is_prepared[node - self.nodes] = True
            for side in range(2):
                count_sampled_rows(pair + side, self.n_shards)
            totals[0], totals[1] = node.split.left, node.context.total - node.split.left
            side = self.init_children(node, pair, totals)
            if pair[side].n_rows < self.params.min_samples_leaf or self.n_nodes + 2 >= self.max_nodes:
                continue  # the node will be searched again, or its split is the tree's last
            if node.histogram == NULL or not fast_paths.histogram_subtraction:
                for side in range(2):
                    if self.may_split(pair + side):
                        self.add_search(pair + side, NULL)
            elif self.may_split(pair) or self.may_split(pair + 1):
                pair[1 - side].histogram, node.histogram = node.histogram, NULL
                self.add_search(pair + side, pair + 1 - side)
        self.run_searches()

    cdef void choose_leaves(self, GrowingNode* best) noexcept nogil:
        """A leaf is prepared in vain only if many of the others' descendants gain more."""
        cdef Py_ssize_t i, j, n = 0, n_splits = (self.max_nodes - self.n_nodes) // 2
        cdef Py_ssize_t limit = min(self.max_batch, (n_splits + 1) // 2) - 1
        cdef GrowingNode* node
        cdef GrowingNode** others = &self.leaves[1]
        if self.column_gains != NULL or not fast_paths.histogram_subtraction:
            limit = 0  # those gains must be of the same nodes on any number of threads
        for i in range(self.n_nodes if limit > 0 else 0):  # an insertion sort of the highest gains
            node = &self.nodes[i]
            if not node.is_open or node == best:
                continue
            j, n = n, min(n + 1, limit)
            while j and others[j - 1].split.gain < node.split.gain:
                if j < limit:
                    others[j] = others[j - 1]
                j -= 1
            if j < limit:
                others[j] = node
        self.leaves[0], self.n_leaves = best, 1
        for i in range(n):
            node = self.leaves[self.n_leaves] = others[i]
            self.n_leaves += not self.is_prepared[node - self.nodes] and (
                self.data.features[node.split.feature].rows == NULL  # there is one `densified`
            )

    cdef void partition_leaves(self) noexcept nogil:
        cdef const BinnedFeature* feature = &self.data.features[self.leaves[0].split.feature]
        cdef Py_ssize_t i
        cdef double work = 0
        for i in range(self.n_leaves):
            work += 2.0 * self.leaves[i].n_rows
            describe_split(&self.leaves[i].split, self.data.features, &self.sides[i])
        if feature.rows != NULL:  # XOR makes the common bin 0, which `densified` is between uses
            self.sides[0].bins = self.densified
            for i in range(feature.n_stored):
                self.densified[feature.rows[i]] = feature.bins[i] ^ feature.common_bin
        self.run(partition_job, <void*>self, self.n_shards, work)
        if feature.rows != NULL:
            for i in range(feature.n_stored):
                self.densified[feature.rows[i]] = 0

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
        """First build histograms, and scan those that are whole; then add up and scan the rest."""
        cdef Py_ssize_t i, j, n_chunks, size = self.data.histogram_size, n = self.data.n_features
        cdef double total_work = 0, first_work = 0, second_work = 0, scan_work = 4.0 * size + 50 * n
        cdef const FeatureGroup* group
        cdef NodeSearch* search
        cdef ScanTask* task
        self.n_tasks = self.n_shard_items = self.first_task = 0
        for i in range(self.n_searches):
            total_work += self.searches[i].work + scan_work
        for i in range(self.n_searches):
            search = &self.searches[i]
            search.n_partials = self.count_partials(search.work, total_work) if search.work else 1
            first_work += search.work + (search.n_partials * size if search.n_partials else scan_work)
            self.n_shard_items = self.n_shards if search.n_partials > 1 else max(
                self.n_shard_items, search.n_partials
            )
            for j in range(1, search.n_partials):
                if search.partials[j] == NULL:
                    search.partials[j] = self.allocate_histogram()
            for j in range(0 if search.n_partials else self.data.n_groups):
                group, task = &self.data.groups[j], add_task(self, search)
                task.group, task.first = j, group.first_feature
                task.stop = group.first_feature + group.n_features
        if not self.failed:
            self.run(build_job, <void*>self, self.n_shard_items + self.n_tasks, first_work)

        self.first_task, n_chunks = self.n_tasks, 0
        for i in range(self.n_searches):
            n_chunks += self.searches[i].n_partials > 0
        n_chunks = count_chunks(self.data, 1 + (self.n_threads - 1) // max(n_chunks, 1))
        for i in range(self.n_searches):
            for j in range(n_chunks if self.searches[i].n_partials else 0):
                task = add_task(self, &self.searches[i])
                task.group, task.first, task.stop = -1, n * j // n_chunks, n * (j + 1) // n_chunks
                second_work += scan_work / n_chunks
        if not self.failed:
            self.run(scan_job, <void*>self, self.n_tasks - self.first_task, second_work)

        for i in range(0 if self.failed else self.n_tasks):
            keep_best(self.tasks[i].search.smaller, &self.tasks[i].best[0])
            keep_best(self.tasks[i].search.larger, &self.tasks[i].best[1])
        for i in range(self.n_searches):
            self.finalize_split(self.searches[i].smaller)
            if self.searches[i].larger != NULL:
                self.finalize_split(self.searches[i].larger)

    cdef Py_ssize_t count_partials(self, double work, double total_work) noexcept nogil:
        """Partial histograms have to be added up, but their rows stay in one thread's cache."""
        cdef Py_ssize_t n_groups = self.data.n_groups, n = self.n_threads
        cdef Py_ssize_t size = self.data.histogram_size, n_items = n_groups * self.n_searches
        cdef double by_work = work / max(2 * size, MIN_PARALLEL_WORK // 2)
        cdef bint is_sparse = self.data.groups[n_groups - 1].dense == NULL
        cdef bint is_small = work < 16 * size and work * n <= total_work * n_groups
        if fast_paths.fused_histogram_scan and (n == 1 or not is_sparse) and (
            n == 1 or n_groups >= 8 * n or is_small and (n_items % n == 0 or n_items > 2 * n)
        ):
            return 0
        if by_work < 2 and self.n_searches > 1 and fast_paths.fused_histogram_scan:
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


cdef inline void describe_split(
    const SplitInfo* split, const BinnedFeature* features, SplitSides* out
) noexcept nogil:
    cdef const BinnedFeature* feature = &features[split.feature]
    cdef uint8_t xor = 0 if feature.rows == NULL else feature.common_bin
    cdef Py_ssize_t i
    out.bins, out.permutations = feature.bins, &PERMUTATIONS
    if feature.categorical or xor or not fast_paths.numeric_side_table:
        for i in range(feature.n_bins):
            out.sides[i ^ xor] = goes_right(split, feature, i)
    else:  # that loop would take longer than partitioning a small node
        memset(out.sides, 0, 256)
        memset(&out.sides[split.threshold_bin + 1], 1, 255 - split.threshold_bin)
        out.sides[feature.n_bins - 1] = split.missing_side


cdef inline Py_ssize_t count_chunks(BinnedData data, Py_ssize_t n_threads) noexcept nogil:
    return min(data.n_features, max(n_threads, data.histogram_size // BINS_PER_CHUNK))


cdef inline ScanTask* add_task(LocalGrower grower, const NodeSearch* search) noexcept nogil:
    grower.tasks[grower.n_tasks].search = search
    grower.n_tasks += 1
    return &grower.tasks[grower.n_tasks - 1]


cdef inline void keep_best(GrowingNode* node, const SplitInfo* split) noexcept nogil:
    if split.gain >= 0 and is_better(split.gain, split.column, &node.split):
        node.split = split[0]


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


cdef void partition_job(void* context, Py_ssize_t shard, int _thread_id) noexcept nogil:
    cdef GrowingNode* children
    cdef Py_ssize_t i
    for i in range((<LocalGrower>context).n_leaves):
        children = (<LocalGrower>context).children_for((<LocalGrower>context).leaves[i])
        kernels.partition_node(
            &(<LocalGrower>context).shards[shard], (<LocalGrower>context).leaves[i].row_ranges[shard],
            &(<LocalGrower>context).sides[i], &children[0].row_ranges[shard],
            &children[1].row_ranges[shard],
        )


cdef void build_job(void* grower, Py_ssize_t item, int thread_id) noexcept nogil:
    """The first items are shards. A later one is a group, which is scanned while it is cached."""
    cdef ScanTask* task
    if item < (<LocalGrower>grower).n_shard_items:
        build_partials(<LocalGrower>grower, item, thread_id)
    else:
        task = &(<LocalGrower>grower).tasks[item - (<LocalGrower>grower).n_shard_items]
        (<LocalGrower>grower).build(task.search, task.group, 0, thread_id)
        (<LocalGrower>grower).scan(task)


cdef inline void build_partials(LocalGrower grower, Py_ssize_t shard, int thread_id) noexcept nogil:
    """Those that this shard's item has. Each search starts at another shard, to share the work."""
    cdef const NodeSearch* search
    cdef Py_ssize_t i, partial, group
    for i in range(grower.n_searches):
        search = &grower.searches[i]
        partial = shard
        if search.n_partials < grower.n_shard_items:
            partial = (shard + i * search.n_partials) % grower.n_shard_items
        if partial < search.n_partials and search.work:
            for group in range(grower.data.n_groups):
                grower.build(search, group, partial, thread_id)


cdef void scan_job(void* grower, Py_ssize_t item, int _thread_id) noexcept nogil:
    (<LocalGrower>grower).scan(&(<LocalGrower>grower).tasks[(<LocalGrower>grower).first_task + item])
