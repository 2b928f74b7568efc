"""Leaf-wise (best-first) tree grower."""

from libc.math cimport INFINITY, ceil
from libc.string cimport memcpy

from ..base.arena cimport arena_alloc, arena_alloc_zeroed, arena_free
from ..base.random cimport uniform_index
from .binned_data cimport BinnedFeature
from .histogram cimport gradient_of, hessian_of
from .split_finder cimport find_categorical_split, find_numeric_split
from .split_gain cimport Regularization, leaf_gain, leaf_output

cdef enum:
    MAX_RETRIES = 32  # features per node

cdef double MIN_HESSIAN = 1e-3  # of a leaf; a row's is at most about 1
cdef double CATEGORY_L2 = 10
cdef double SIGNIFICANT_GAIN = 16  # times the noise gain: four standard deviations, squared


cdef class LeafwiseGrower:
    """A workspace for any number of trees, one at a time.

    `constraints` are the monotonic ones, and then those on interactions or None.
    """

    def __cinit__(self, BinnedData data not None, GrowerParams params, constraints, *_others):
        cdef Py_ssize_t i, n = 2 * params.max_leaves
        cdef Arena* arena = &self.arena
        self.data, self.params, self.monotonic_cst = data, params, constraints[0]
        if constraints[1] is not None:
            self.interactions = InteractionFilter(data, constraints[1])
        self.nodes = <GrowingNode*>arena_alloc_zeroed(arena, n * sizeof(GrowingNode))
        if params.has_heavy_rows and not arena.exhausted:
            for i in range(n):
                self.nodes[i].retries = <SplitRetry*>arena_alloc(
                    arena, MAX_RETRIES * sizeof(SplitRetry)
                )
        if arena.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef bint partition(
        self, GrowingNode* node, GrowingNode* children, PackedGradHess* totals
    ) noexcept nogil:
        return False

    cdef void find_split(self, GrowingNode* node) noexcept nogil:
        pass

    cdef void find_child_splits(
        self, GrowingNode* node, GrowingNode* smaller, GrowingNode* larger
    ) noexcept nogil:
        if self.may_split(smaller):
            self.find_split(smaller)
        if self.may_split(larger):
            self.find_split(larger)

    cdef void close_node(self, GrowingNode* node) noexcept nogil:
        node.is_open = False

    cdef void grow_from_root(
        self, PackedGradHess total, double squared_gradients, uint64_t seed
    ) noexcept nogil:
        cdef GrowingNode* root = self.nodes
        cdef GrowingNode* leaf
        cdef Py_ssize_t i
        self.n_nodes, self.max_nodes = 1, 2 * self.params.max_leaves - 1
        self.noise_gain = squared_gradients / max(hessian_of(total), 1.0)
        self.max_hessian_per_row = INFINITY
        if self.params.typical_weight < 1:
            self.max_hessian_per_row = (
                self.params.typical_weight * hessian_of(total) / max(root.n_rows, 1)
            )
        root.depth, root.context.reg = 0, Regularization(
            self.params.l1 * self.scale.gradient, self.params.l2 * self.scale.hessian + 1e-9, 1,
            [0, 0], -INFINITY, INFINITY, self.params.l1 == 0 and self.monotonic_cst.shape[0] == 0,
        )
        init_leaf(self, root, total, seed)
        if self.may_split(root):
            self.find_split(root)
        while self.n_nodes < self.max_nodes and not self.failed:
            leaf = find_best_leaf(self.nodes, self.n_nodes)
            if leaf == NULL:
                break
            split_leaf(self, leaf)
        for i in range(self.n_nodes):
            self.close_node(&self.nodes[i])

    cdef int init_children(
        self, GrowingNode* node, GrowingNode* children, const PackedGradHess* totals
    ) noexcept nogil:
        cdef const Regularization* reg = &node.context.reg
        cdef int side, monotonic = sign_of(self, node.split.column)
        cdef double midpoint = 0
        for side in range(2):
            children[side].parent = node
            children[side].depth, children[side].context.reg = node.depth + 1, reg[0]
        if monotonic:
            for side in range(2):
                midpoint += leaf_output(reg, gradient_of(totals[side]), hessian_of(totals[side]))
            midpoint /= 2
            children[monotonic < 0].context.reg.upper = midpoint
            children[monotonic > 0].context.reg.lower = midpoint
        for side in range(2):
            init_leaf(self, &children[side], totals[side], node.context.seed - 1 - side)
        return children[1].n_rows < children[0].n_rows

    cdef void write_record(self, Py_ssize_t node_id, NodeRecord* record) noexcept nogil:
        """Its value is the leaf output before shrinkage, and its weight is the row count."""
        cdef const GrowingNode* node = &self.nodes[node_id]
        cdef PackedGradHess total = node.context.total
        record.node_id, record.n_rows, record.first_child = node_id, node.n_rows, node.first_child
        record.column, record.bin_, record.missing_side = -1, 0, 0
        record.split_gain = record.gain = 0
        record.weight = max(node.n_rows, 1)  # a subsample can be empty
        record.value = leaf_output(&node.context.reg, gradient_of(total), hessian_of(total))
        record.value *= self.scale.hessian / self.scale.gradient
        if node.first_child:
            record.column, record.bin_ = node.split.column, node.split.threshold_bin
            record.missing_side = node.split.missing_side
            record.split_gain = unscale_gain(node.split.gain, self.scale)
            memcpy(record.left_bins, node.split.left_bins, sizeof(record.left_bins))

    cdef bint may_split(self, const GrowingNode* node) noexcept nogil:
        return (
            node.depth < self.params.max_depth and node.n_rows >= 2 * self.params.min_samples_leaf
            and self.n_nodes < self.max_nodes and self.data.n_features > 0
            and hessian_of(node.context.total) >= 2 * node.context.reg.min_hessian
        )

    cdef void sample_features(self, GrowingNode* node, uint8_t* mask) noexcept nogil:
        cdef Py_ssize_t i, n = self.data.n_features
        cdef Py_ssize_t n_drawn = count_drawn_features(
            self.params.max_features, n, self.data.n_columns
        )
        cdef uint64_t seed = splitmix64(~node.context.seed)
        if self.interactions is not None:
            node.feature_mask = mask
            sample_allowed_features(self, node, n_drawn, seed)
            return
        node.feature_mask = mask if n_drawn < n else NULL
        if node.feature_mask != NULL:
            for i in range(n):
                mask[i] = uniform_index(n - i, splitmix64(seed + i)) < n_drawn
                n_drawn -= mask[i]

    cdef void scan_features(
        self, const GrowingNode* node, Py_ssize_t first, Py_ssize_t stop, SplitInfo* best
    ) noexcept nogil:
        cdef const BinnedFeature* feature
        cdef SplitInfo split
        cdef Py_ssize_t i
        cdef bint is_drawn
        for i in range(first, stop):
            feature = &self.data.features[i]
            is_drawn = node.feature_mask == NULL or node.feature_mask[feature.rank]
            if self.column_gains != NULL:
                split.gain, split.column = -1, -1
                scan_feature(self, node, i, &split)
                self.column_gains[feature.column] = max(
                    self.column_gains[feature.column], unscale_gain(split.gain, self.scale)
                )
                is_drawn &= split.gain >= best.gain
            if is_drawn:
                scan_feature(self, node, i, best)

    cdef void finalize_split(self, GrowingNode* node) noexcept nogil:
        """Keep the leaf open only if its best split gains enough."""
        if node.split.gain > 0:
            refine_threshold(self, node)
        node.is_open = node.split.gain > 1e-12 * node.context.leaf_gain and (
            unscale_gain(node.split.gain, self.scale) >= self.params.min_gain
        )
        if not node.is_open:
            self.close_node(node)
        elif node.split.missing_side < 0:  # unsampled rows may have missing values all the same
            node.split.missing_side = (
                hessian_of(node.context.total - node.split.left) > hessian_of(node.split.left)
            )


cpdef Py_ssize_t count_drawn_features(
    Py_ssize_t max_features, Py_ssize_t n_splittable, Py_ssize_t n_features
) noexcept nogil:
    """A node tries the same fraction of the splittable features as `max_features` is of all."""
    return (max_features * n_splittable - 1) // n_features + 1


cdef inline void scan_feature(
    LeafwiseGrower grower, const GrowingNode* node, Py_ssize_t index, SplitInfo* best
) noexcept nogil:
    cdef const BinnedFeature* feature = &grower.data.features[index]
    cdef const PackedGradHess* histogram = node.histogram + feature.offset
    cdef const SplitContext* context = &node.context
    cdef SplitContext scratch
    if node.n_retries:
        context = context_with_retry(node, index, &scratch)
    if feature.categorical:
        find_categorical_split(context, feature, histogram, best)
    else:
        find_numeric_split(context, feature, histogram, sign_of(grower, feature.column), best)
    if best.column == feature.column:
        best.feature = index


cdef void sample_allowed_features(
    LeafwiseGrower grower, GrowingNode* node, Py_ssize_t max_features, uint64_t seed
) noexcept nogil:
    """Draw only from the features that the node's path allows, so that no draw is wasted."""
    cdef const GrowingNode* ancestor = node.parent
    cdef uint8_t* mask = node.feature_mask
    cdef Py_ssize_t i, n_left, n_drawn
    grower.interactions.start_path()
    while ancestor != NULL:
        grower.interactions.add_split(ancestor.split.column)
        ancestor = ancestor.parent
    n_left = grower.interactions.mark_allowed(mask)
    n_drawn = count_drawn_features(max_features, n_left, grower.data.n_features)
    for i in range(grower.data.n_features):
        if mask[i]:
            mask[i] = uniform_index(n_left, splitmix64(seed + i)) < n_drawn
            n_left, n_drawn = n_left - 1, n_drawn - mask[i]


cdef void init_leaf(
    LeafwiseGrower grower, GrowingNode* node, PackedGradHess total, uint64_t seed
) noexcept nogil:
    """The node already has its `n_rows`, `depth` and regularisation."""
    cdef SplitContext* context = &node.context
    cdef double typical_hessian = grower.params.typical_weight * grower.scale.hessian
    node.first_child, node.is_open, node.n_retries = 0, False, 0
    node.histogram, node.split.gain = NULL, -1
    context.seed = splitmix64(seed)
    context.max_thresholds, context.noise_gain = grower.params.max_thresholds, grower.noise_gain
    context.total, context.leaf_gain = total, leaf_gain(&context.reg, total)
    context.hessian_per_row = min(
        hessian_of(total) / max(node.n_rows, 1), grower.max_hessian_per_row
    )
    context.category_l2 = CATEGORY_L2 * typical_hessian
    context.reg.min_hessian = ceil(max(
        (grower.params.min_samples_leaf - 0.5) * context.hessian_per_row,
        MIN_HESSIAN * typical_hessian, 1.0,
    ))


cdef GrowingNode* find_best_leaf(GrowingNode* nodes, Py_ssize_t n_nodes) noexcept nogil:
    cdef GrowingNode* best = NULL
    cdef Py_ssize_t i
    cdef double gain = 0
    for i in range(n_nodes):
        if nodes[i].is_open and nodes[i].split.gain > gain:
            best, gain = &nodes[i], nodes[i].split.gain
    return best


cdef void split_leaf(LeafwiseGrower grower, GrowingNode* node) noexcept nogil:
    cdef GrowingNode* children = grower.nodes + grower.n_nodes
    cdef PackedGradHess[2] totals = [node.split.left, node.context.total - node.split.left]
    cdef int side
    if not grower.partition(node, children, totals):
        grower.close_node(node)
        return
    side = grower.init_children(node, children, totals)
    if children[side].n_rows < grower.params.min_samples_leaf:
        retry_with_higher_min_hessian(grower, node, &children[side], side)
        return
    node.first_child, grower.n_nodes = grower.n_nodes, grower.n_nodes + 2
    grower.find_child_splits(node, &children[side], &children[not side])
    grower.close_node(node)


cdef void retry_with_higher_min_hessian(
    LeafwiseGrower grower, GrowingNode* node, const GrowingNode* too_small, int side
) noexcept nogil:
    """Histograms have no row counts, so a side with enough hessian can turn out to lack rows.

    If that side held a heavy row, asking as much of every side could rule out all splits. In that
    case the minimum rises only for that side of that feature.
    """
    cdef Regularization* reg = &node.context.reg
    cdef SplitRetry* retry = find_retry(node, node.split.feature)
    cdef double hessian = hessian_of(too_small.context.total)
    cdef double n_lacking = grower.params.min_samples_leaf - too_small.n_rows - 0.5
    cdef bint is_heavy = hessian > 2 * reg.min_hessian and node.retries != NULL
    if is_heavy and retry == NULL and node.n_retries < MAX_RETRIES:
        retry, node.n_retries = node.retries + node.n_retries, node.n_retries + 1
        retry[0] = SplitRetry(node.split.feature, [0, 0])
    if is_heavy and retry != NULL:
        hessian = max(hessian - reg.min_hessian, retry.extra_hessian[side])
        retry.extra_hessian[side] = hessian + ceil(n_lacking * node.context.hessian_per_row)
    else:
        reg.min_hessian = min(max(ceil(1.5 * reg.min_hessian), hessian + 1), 2.0 ** 31 - 1)
    node.split.gain = -1
    if grower.may_split(node):
        grower.find_split(node)
    else:
        grower.close_node(node)


cdef SplitRetry* find_retry(const GrowingNode* node, Py_ssize_t feature) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(node.n_retries):
        if node.retries[i].feature == feature:
            return node.retries + i
    return NULL


cdef const SplitContext* context_with_retry(
    const GrowingNode* node, Py_ssize_t feature, SplitContext* scratch
) noexcept nogil:
    """The node's context plus the feature's extra minimums, capped by the node's own hessian."""
    cdef const SplitRetry* retry = find_retry(node, feature)
    cdef double limit = hessian_of(node.context.total) - node.context.reg.min_hessian
    cdef int side
    if retry == NULL:
        return &node.context
    scratch[0] = node.context
    for side in range(2):
        scratch.reg.extra_hessian[side] = min(retry.extra_hessian[side], limit)
    return scratch


cdef void refine_threshold(LeafwiseGrower grower, GrowingNode* node) noexcept nogil:
    """Try the winning feature's skipped thresholds, and take one that is significantly better."""
    cdef const BinnedFeature* feature = &grower.data.features[node.split.feature]
    cdef SplitContext scratch, context = context_with_retry(node, node.split.feature, &scratch)[0]
    cdef SplitInfo split = node.split
    if feature.categorical or feature.n_bins - 2 <= context.max_thresholds:
        return
    context.max_thresholds = feature.n_bins
    split.gain += SIGNIFICANT_GAIN * grower.noise_gain
    find_numeric_split(
        &context, feature, node.histogram + feature.offset, sign_of(grower, feature.column), &split
    )
    if split.left != node.split.left:
        node.split = split


cdef inline int sign_of(LeafwiseGrower grower, Py_ssize_t column) noexcept nogil:
    """The column's monotonic constraint: 1, -1, or 0 for none."""
    return grower.monotonic_cst[column] if grower.monotonic_cst.shape[0] else 0


cdef inline double unscale_gain(double gain, QuantizationScale scale) noexcept nogil:
    return gain * scale.hessian / scale.gradient ** 2
