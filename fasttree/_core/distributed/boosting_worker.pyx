"""A worker's part in distributed boosting: partition its rows, and report their histograms."""

cimport cython
from libc.math cimport ldexp
from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t

import numpy as np

from ..base.simd_double cimport round_up_8
from ..base.partition_8 cimport PERMUTATIONS
from ..boosting.binned_data cimport BinnedData, BinnedFeature
from ..boosting.gradients cimport Gradients
from ..boosting.grower cimport tree_seed
from ..boosting.histogram cimport (
    DENSE_RAW_SIZE, PREFETCH_ROWS, PackedGradHess, pack_grad_hess, raw_histogram_size,
)
from ..boosting.kernels cimport kernels
from ..boosting.leaf_values cimport quantize_weight
from ..boosting.losses cimport GradHess, GradientSums, LossContext
from ..boosting.row_blocks cimport (
    add_to_scores, build_raw_histograms, builds_in_blocks, count_row_blocks,
)
from ..boosting.row_partition cimport (
    NodeRows, QuantizationScale, RowRange, Shard, SplitSides, Subsampler, choose_scale,
)
from ..boosting.split_finder cimport has_bin
from ..boosting.vector_steps cimport assign_slots, draw_direction
from .boosting_protocol cimport HEADER_WORDS, ReportHeader, SplitRequest


cdef enum:
    MAX_NODES_AT_ONCE = 16


cdef struct RefinedScale:  # a shard's own, and the bits by which it is finer than the tree's
    QuantizationScale scale
    int gradient_shift, hessian_shift


def sketch_gradients(Gradients gradients not None, seed, Py_ssize_t round_):
    """What a tree with vector leaves is grown on: `values` and `sums` as if of one output."""
    cdef const LossContext* loss = &gradients.loss
    cdef float[::1] direction = np.empty(loss.n_outputs, np.float32)
    cdef float[:, ::1] sketch = np.empty((loss.n_rows, 2), np.float32)
    cdef double[:, ::1] sums = np.empty((gradients.n_blocks, 2))
    cdef GradientSums* block_sums = <GradientSums*>&sums[0, 0]
    cdef Py_ssize_t block
    draw_direction(loss, tree_seed(seed, round_, 0), &direction[0])
    with nogil:
        for block in range(gradients.n_blocks):
            block_sums[block] = kernels.sketch_block(
                loss, &direction[0], block, <GradHess*>&sketch[0, 0]
            )
    return sketch.base, sums.base.sum(axis=0)


@cython.final
cdef class ReportWorkspace:
    """For all of a partition's reports. `data` has its rows, and `layout` is the driver's."""

    cdef BinnedData data
    cdef readonly BinnedData layout
    cdef PackedGradHess[:, ::1] raw, built  # for each node that is built at once

    def __cinit__(self, BinnedData data not None, BinnedData layout not None):
        cdef Py_ssize_t n = MAX_NODES_AT_ONCE if builds_in_blocks(data, data.n_rows) else 1
        self.data, self.layout = data, layout
        self.raw = np.zeros((n, raw_histogram_size(data)), np.int64)
        self.built = np.empty((n, data.histogram_size + 1), np.int64)


@cython.final
cdef class WorkerShard:
    """One partition's rows in one tree, from bins of shape (columns, rows).

    `start` begins a tree. Without it, a new shard can replay one tree to update the scores.
    """

    cdef const uint8_t[:, ::1] columns
    cdef uint32_t[:, ::1] rows  # the memory of the shard's three arrays
    cdef Shard shard
    cdef int32_t[:, ::1] row_ranges  # a `NodeRows` for each node
    cdef Py_ssize_t n_applied
    cdef Gradients gradients
    cdef float[:, ::1] values  # the memory of `grad_hess`
    cdef const PackedGradHess* grad_hess
    cdef bint refines
    cdef RefinedScale own

    def __cinit__(self, const uint8_t[:, ::1] columns):
        cdef Py_ssize_t row, n_rows = columns.shape[1]
        self.columns, self.rows = columns, np.zeros((3, n_rows + PREFETCH_ROWS + 1), np.uint32)
        self.shard.n_rows, self.shard.sampled = n_rows, &self.rows[0, 0]
        self.shard.unsampled, self.shard.scratch = &self.rows[1, 0], &self.rows[2, 0]
        self.row_ranges = np.array([[0, n_rows, 0, 0]], np.int32)
        for row in range(n_rows):
            self.shard.sampled[row] = row

    def start(
        self, Gradients gradients not None, float[:, ::1] values, const double[::1] sums,
        tuple tree_scale, bint refines, const uint8_t[::1] left_out,
    ):
        """Quantise in place the `values` of one output or a sketch. Return the sum of squares.

        With `refines`, rows use the finest scale that this shard allows. Only reports are rounded.
        """
        self.gradients, self.values, self.refines = gradients, values, refines
        self.grad_hess, self.n_applied = <PackedGradHess*>&values[0, 0], 0
        self.own = self.choose_own_scale(
            GradientSums(sums[0], sums[1]), QuantizationScale(tree_scale[0], tree_scale[1])
        )
        with nogil:
            self.node(0)[0] = kernels.sample_and_quantize(
                &self.shard, <GradHess*>self.grad_hess,
                Subsampler(&left_out[0], NULL, 0, UINT32_MAX),
                self.own.scale, &PERMUTATIONS,
            )
        return ldexp(self.shard.squared_gradients, -2 * self.own.gradient_shift)

    def apply_splits(self, const SplitRequest[::1] splits):
        """Given all of the tree's requested splits, make those that are new."""
        cdef Py_ssize_t i, bin_, n = len(splits)
        cdef SplitSides split
        if n <= self.n_applied:  # a tree that is grown again repeats its requests
            return
        split.permutations = &PERMUTATIONS
        self.row_ranges = np.resize(self.row_ranges.base, (2 * n + 1, 4))
        with nogil:
            for i in range(self.n_applied, n):
                for bin_ in range(256):
                    split.sides[bin_] = has_bin(splits[i].right_bins, bin_)
                split.bins = &self.columns[splits[i].column, 0]
                kernels.partition_node(
                    &self.shard, self.node(splits[i].node)[0], &split, self.node(2 * i + 1),
                    self.node(2 * i + 2),
                )
        self.n_applied = n

    def add_leaf_values(
        self, const int32_t[::1] leaves, const double[::1] values, double[::1] scores
    ):
        """Add each leaf's value to the scores of its rows."""
        cdef Py_ssize_t block, i, n_blocks = count_row_blocks(self.shard.n_rows)
        with nogil:
            for block in range(n_blocks):
                for i in range(leaves.shape[0]):
                    add_to_scores(
                        &self.shard, self.node(leaves[i])[0], block, n_blocks, values[i], &scores[0]
                    )

    def add_leaf_vectors(
        self, const int32_t[::1] leaves, const double[:, ::1] values, double[:, ::1] scores
    ):
        """Likewise, with `values` by output and leaf, and `scores` by output and row."""
        cdef const int32_t[::1] slots = self.find_slots(leaves)
        cdef const double[:, ::1] by_slot = np.repeat(values, 2, axis=1)
        cdef Py_ssize_t output
        with nogil:
            for output in range(scores.shape[0]):
                kernels.add_by_slot(
                    &by_slot[output, 0], &slots[0], self.shard.n_rows, &scores[output, 0]
                )

    def sum_leaves(self, const int32_t[::1] leaves, const double[:, ::1] scales):
        """For vector leaves: the packed sums by output and leaf, each on its output's scale."""
        cdef const LossContext* loss = &self.gradients.loss
        cdef const int32_t[::1] slots = self.find_slots(leaves)
        cdef PackedGradHess[:, ::1] sums = np.zeros((loss.n_outputs, 2 * len(leaves)), np.int64)
        cdef Py_ssize_t output, slot
        cdef RefinedScale own
        with nogil:
            for output in range(loss.n_outputs):
                own = self.choose_own_scale(
                    self.gradients.output_sums[output],
                    QuantizationScale(scales[output, 0], scales[output, 1]),
                )
                kernels.sum_by_slot(
                    loss.grad_hess + output * loss.n_rows, own.scale, &slots[0], loss.n_rows,
                    &sums[output, 0],
                )
                for slot in range(sums.shape[1]):
                    if sums[output, slot]:
                        sums[output, slot] = to_tree_scale(own, sums[output, slot])
                        # A step divides by the hessian, so that must not be rounded to zero.
                        sums[output, slot] += <int32_t>sums[output, slot] == 0
        return sums.base[:, ::2].copy()

    def report(
        self, ReportWorkspace workspace not None, const int64_t[::1] nodes, int64_t[:, ::1] reports
    ):
        """Write a report on each node."""
        cdef BinnedData data = workspace.data, layout = workspace.layout
        cdef PackedGradHess[:, ::1] raw = workspace.raw, built = workspace.built
        cdef Py_ssize_t i, n, first = 0
        cdef RowRange[MAX_NODES_AT_ONCE] rows
        cdef PackedGradHess[MAX_NODES_AT_ONCE] totals
        cdef ReportHeader* header
        with nogil:
            while first < nodes.shape[0]:
                n = min(raw.shape[0], nodes.shape[0] - first)
                for i in range(n):
                    rows[i] = self.node(nodes[first + i]).sampled
                self.build_histograms(data, rows, n, &raw[0, 0], totals, &built[0, 0])
                for i in range(n):
                    header = <ReportHeader*>&reports[first + i, 0]
                    header[0] = ReportHeader(
                        rows[i].n, self.sum_weights(rows[i]), to_tree_scale(self.own, totals[i])
                    )
                    self.write_histogram(data, layout, &built[i, 0], header)
                first += n

    cdef void build_histograms(
        self, BinnedData data, const RowRange* nodes, Py_ssize_t n, PackedGradHess* raw,
        PackedGradHess* totals, PackedGradHess* histograms,
    ) noexcept nogil:
        """Write each node's total and its histogram, which is followed by one spare entry."""
        cdef bint has_dense_group = data.n_groups > 0 and data.groups[0].dense != NULL
        cdef Py_ssize_t i, group, bin_
        for i in range(n):
            totals[i] = 0 if has_dense_group else self.sum_gradients(nodes[i])
        for group in range(data.n_groups):
            build_raw_histograms(&data.groups[group], &self.shard, nodes, n, self.grad_hess, raw)
            for i in range(n):
                if group == 0 and has_dense_group:  # each row is in one bin of the first byte
                    for bin_ in range(256):
                        totals[i] += raw[i * DENSE_RAW_SIZE + bin_]
                kernels.finish_histogram(
                    &data.groups[group], data.features, raw + i * DENSE_RAW_SIZE, totals[i],
                    histograms + i * (data.histogram_size + 1),
                )

    cdef inline NodeRows* node(self, Py_ssize_t node_id) noexcept nogil:
        return <NodeRows*>&self.row_ranges[node_id, 0]

    cdef int32_t[::1] find_slots(self, const int32_t[::1] leaves):
        """Leaves are numbered by their position in `leaves`."""
        cdef int32_t[::1] slots = np.empty(self.shard.n_rows, np.int32)
        cdef Py_ssize_t i
        with nogil:
            for i in range(leaves.shape[0]):
                assign_slots(&self.shard, self.node(leaves[i])[0], i, &slots[0])
        return slots

    cdef RefinedScale choose_own_scale(
        self, GradientSums sums, QuantizationScale tree_scale
    ) noexcept nogil:
        cdef QuantizationScale finest = choose_scale(sums, self.shard.n_rows)
        cdef RefinedScale own = RefinedScale(tree_scale, 0, 0)
        # A scale too fine for this shard is a wrong guess, which the driver will see and correct.
        own.scale.gradient = min(tree_scale.gradient, finest.gradient)
        own.scale.hessian = min(tree_scale.hessian, finest.hessian)
        if self.refines:
            own.gradient_shift = refine_scale(&own.scale.gradient, finest.gradient)
            own.hessian_shift = refine_scale(&own.scale.hessian, finest.hessian)
        return own

    cdef int64_t sum_weights(self, RowRange rows) noexcept nogil:
        cdef const double* weights = self.gradients.loss.weights
        cdef int64_t total = 0
        cdef Py_ssize_t i
        if weights == NULL:
            return rows.n * quantize_weight(NULL, 0)
        for i in range(rows.start, rows.start + rows.n):
            total += quantize_weight(weights, self.shard.sampled[i])
        return total

    cdef PackedGradHess sum_gradients(self, RowRange rows) noexcept nogil:
        cdef PackedGradHess total = 0
        cdef Py_ssize_t i
        for i in range(rows.start, rows.start + rows.n):
            total += self.grad_hess[self.shard.sampled[i]]
        return total

    cdef void write_histogram(
        self, BinnedData data, BinnedData layout, const PackedGradHess* histogram,
        ReportHeader* header,
    ) noexcept nogil:
        """Copy a histogram after the header, in the driver's layout and scale."""
        cdef PackedGradHess* report = <PackedGradHess*>header + HEADER_WORDS
        cdef PackedGradHess* sums
        cdef const BinnedFeature* feature
        cdef Py_ssize_t i, bin_
        if data.n_features < layout.n_features:  # the dropped columns are constant in this shard
            for i in range(layout.n_features):
                feature = &layout.features[i]
                for bin_ in range(round_up_8(feature.n_bins)):
                    report[feature.offset + bin_] = header.total * (bin_ >= self.columns[i, 0])
        for i in range(data.n_features):
            feature = &data.features[i]
            sums = report + layout.features[feature.column].offset
            for bin_ in range(round_up_8(feature.n_bins)):
                sums[bin_] = to_tree_scale(self.own, histogram[feature.offset + bin_])


cdef inline PackedGradHess to_tree_scale(RefinedScale own, PackedGradHess sums) noexcept nogil:
    return pack_grad_hess(
        rounding_shift(sums >> 32, own.gradient_shift),
        rounding_shift(<int32_t>sums, own.hessian_shift),
    )


cdef inline int64_t rounding_shift(int64_t value, int shift) noexcept nogil:
    return (value + (1 << shift >> 1)) >> shift


cdef int refine_scale(double* scale, double finest) noexcept nogil:
    """Double the scale as often as possible, and return how often."""
    cdef int shift = 0
    while 2 * scale[0] <= finest and shift < 30:
        scale[0], shift = 2 * scale[0], shift + 1
    return shift
