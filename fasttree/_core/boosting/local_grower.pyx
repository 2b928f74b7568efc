"""The leaf-wise grower for rows on this machine."""

cimport cython
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

from ..base.arena cimport Arena, arena_alloc, arena_alloc_zeroed
from ..base.fast_paths cimport fast_paths
from ..base.partition_8 cimport PERMUTATIONS
from ..base.random cimport splitmix64
from .binned_data cimport BinnedData, BinnedFeature
from .grower cimport GrowerParams
from .kernels cimport kernels
from .row_partition cimport NodeRows, choose_scale
from .split_finder cimport SplitInfo, goes_right


@cython.final
cdef class LocalGrower(HistogramSearch):
    def __cinit__(self, BinnedData data, GrowerParams params, *_others):
        cdef Py_ssize_t i, n_nodes = 2 * params.max_leaves
        cdef size_t ranges_size = self.n_shards * sizeof(NodeRows)
        cdef Arena* arena = &self.arena
        self.prepared = <GrowingNode*>arena_alloc_zeroed(arena, 2 * n_nodes * sizeof(GrowingNode))
        self.is_prepared = <uint8_t*>arena_alloc_zeroed(arena, n_nodes)
        self.densified = <uint8_t*>arena_alloc_zeroed(arena, data.n_rows)
        for i in range(0 if arena.exhausted else n_nodes):
            self.nodes[i].row_ranges = <NodeRows*>arena_alloc(arena, ranges_size)
            self.prepared[2 * i].row_ranges = <NodeRows*>arena_alloc(arena, ranges_size)
            self.prepared[2 * i + 1].row_ranges = <NodeRows*>arena_alloc(arena, ranges_size)
        if arena.exhausted:
            raise MemoryError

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
        cdef bint is_last = self.n_nodes + 2 >= self.max_nodes
        self.choose_leaves(best)
        self.partition_leaves()
        for i in range(0 if self.failed else self.n_leaves):
            node, pair = self.leaves[i], self.children_for(self.leaves[i])
            self.is_prepared[node - self.nodes] = True
            for side in range(2):
                count_sampled_rows(pair + side, self.n_shards)
            totals[0], totals[1] = node.split.left, node.context.total - node.split.left
            side = self.init_children(node, pair, totals)
            if pair[side].n_rows < self.params.min_samples_leaf or is_last:
                continue  # the node itself will be searched again, or nothing will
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


cdef inline void count_sampled_rows(GrowingNode* node, Py_ssize_t n_shards) noexcept nogil:
    cdef Py_ssize_t i
    node.n_rows = 0
    for i in range(n_shards):
        node.n_rows += node.row_ranges[i].sampled.n


cdef void sample_job(void* grower, Py_ssize_t shard, int _thread_id) noexcept nogil:
    (<LocalGrower>grower).nodes.row_ranges[shard] = kernels.sample_and_quantize(
        &(<LocalGrower>grower).shards[shard], <GradHess*>(<LocalGrower>grower).grad_hess,
        (<LocalGrower>grower).sampler, (<LocalGrower>grower).scale, &PERMUTATIONS,
    )


cdef void partition_job(void* grower, Py_ssize_t shard, int _thread_id) noexcept nogil:
    cdef const GrowingNode* leaf
    cdef GrowingNode* children
    cdef Py_ssize_t i
    for i in range((<LocalGrower>grower).n_leaves):
        leaf = (<LocalGrower>grower).leaves[i]
        children = (<LocalGrower>grower).children_for(leaf)
        kernels.partition_node(
            &(<LocalGrower>grower).shards[shard], leaf.row_ranges[shard],
            &(<LocalGrower>grower).sides[i], &children[0].row_ranges[shard],
            &children[1].row_ranges[shard],
        )
