"""Histograms for distributed CART: sums one partition's rows for each pending node."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint16_t, uint32_t

import numpy as np

from ..base.platform cimport prefetch
from ..base.random cimport splitmix64
from ..split.splitter cimport shuffle_step, undo_shuffle

PENDING_NODE = np.dtype(
    [("seed", "u8"), ("scale", "f8"), ("weight", "f8")]
    + [(name, "i4") for name in ("n_rows", "node_id", "depth", "n_features")]
)

ctypedef fused Code:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    PREFETCH_DISTANCE = 8  # rows


cdef struct DrawnFeature:
    double* bins
    int32_t feature
    int32_t bin_size


def group_rows_by_node(
    const cnp.npy_intp[:] leaves, const int32_t[::1] groups, Py_ssize_t n, const double[::1] weights
):
    """The rows of positive weight, sorted by the group of their leaf, and the start of each group.

    There are `n` groups. The rows of a leaf whose group is -1 are omitted.
    """
    cdef int64_t[::1] starts = np.zeros(n + 3, np.int64)
    cdef int32_t[::1] keys = np.empty(len(leaves), np.int32)
    cdef uint32_t[::1] rows = np.empty(len(leaves), np.uint32)
    cdef Py_ssize_t row, i
    with nogil:
        for row in range(leaves.shape[0]):
            i = groups[leaves[row]]
            keys[row] = i if (i >= 0) & (weights[row] > 0) else n
            starts[keys[row] + 2] += 1
        for i in range(n):
            starts[i + 2] += starts[i + 1]
        for row in range(leaves.shape[0]):
            rows[starts[keys[row] + 1]] = row
            starts[keys[row] + 1] += 1
    return rows.base[:starts[n]], starts.base[:n + 1]


@cython.final
cdef class CartHistogramBuilder:
    """For features with these numbers of codes, on one thread. Regression has 0 classes."""

    def __cinit__(self, n_codes, high_cardinality, Py_ssize_t n_classes, bint shuffle_features):
        self.n_codes, self.high_cardinality = n_codes, high_cardinality
        self.n_classes, self.shuffle_features = n_classes, shuffle_features
        self.n_sums = n_classes or 2
        self.header_size = self.n_sums + 2
        identity = np.arange(len(n_codes), dtype=np.int32)
        self.permutation, self.swaps, self.drawn = np.tile(identity, (3, 1))

    def histogram_sizes(self, const PendingNode[::1] nodes):
        """In doubles."""
        cdef int64_t[::1] sizes = np.empty(len(nodes), np.int64)
        cdef Py_ssize_t i
        for i in range(len(nodes)):
            sizes[i] = self.histogram_size(&nodes[i])
        return sizes.base

    def build(
        self, const Code[:, ::1] codes, const double[::1] y, const double[::1] weights,
        const uint32_t[::1] rows, const int64_t[::1] starts, const PendingNode[::1] nodes,
        const double[:, ::1] centres,
    ):
        """The histograms end to end, and each node's maxima of -y and of y."""
        cdef double[::1] sums = np.zeros(self.histogram_sizes(nodes).sum())
        cdef double[:, ::1] extremes = np.full((len(nodes), 2), -INFINITY)
        cdef uint8_t[::1] scratch = np.empty(len(self.n_codes) * sizeof(DrawnFeature), np.uint8)
        cdef DrawnFeature* features = <DrawnFeature*>&scratch[0]
        cdef Py_ssize_t i, j
        cdef const int32_t* drawn
        cdef double* header = &sums[0]
        cdef double* end
        if rows.shape[0] == 0:
            return sums.base, extremes.base
        with nogil:
            for i in range(nodes.shape[0]):
                drawn, end = self.draw_features(&nodes[i]), header + self.header_size
                for j in range(nodes[i].n_features):
                    features[j] = DrawnFeature(end, drawn[j], self.bin_size(drawn[j]))
                    end += <Py_ssize_t>self.n_codes[drawn[j]] * features[j].bin_size
                build_node_histogram(
                    &codes[0, 0], codes.shape[1], &y[0], &weights[0], &rows[0] + starts[i],
                    starts[i + 1] - starts[i], &nodes[i], &centres[i, 0], self.n_classes,
                    features, header, &extremes[i, 0],
                )
                header = end
        return sums.base, extremes.base

    cdef const int32_t* draw_features(self, const PendingNode* node) noexcept nogil:
        cdef int32_t* permutation = &self.permutation[0]
        cdef Py_ssize_t i, n = node.n_features, n_features = self.permutation.shape[0]
        if self.shuffle_features:
            for i in range(n):
                shuffle_step(permutation, &self.swaps[0], i, n_features, splitmix64(node.seed))
                self.drawn[i] = permutation[i]
            undo_shuffle(permutation, &self.swaps[0], n)
        return &self.drawn[0]

    cdef Py_ssize_t bin_size(self, Py_ssize_t feature) noexcept nogil:
        return 1 + self.n_sums + 2 * self.high_cardinality[feature]

    cdef Py_ssize_t histogram_size(self, const PendingNode* node) noexcept nogil:
        cdef const int32_t* drawn = self.draw_features(node)
        cdef Py_ssize_t i, size = self.header_size
        for i in range(node.n_features):
            size += self.n_codes[drawn[i]] * self.bin_size(drawn[i])
        return size


cdef void build_node_histogram(
    const Code* codes, Py_ssize_t stride, const double* y, const double* weights,
    const uint32_t* rows, Py_ssize_t n_rows, const PendingNode* node, const double* centre,
    Py_ssize_t n_classes, const DrawnFeature* features, double* header, double* extremes,
) noexcept nogil:
    cdef Py_ssize_t i, j, row, weight_index = 1, plain_size = 1 + (n_classes or 2)
    cdef double weight, residual, weighted = 0, square, purity = 0
    cdef double* bin
    for i in range(n_classes):
        purity += centre[i] * centre[i]
    for i in range(n_rows):
        row = rows[min(i + PREFETCH_DISTANCE, n_rows - 1)]
        prefetch(codes + row * stride)
        prefetch(y + row)
        prefetch(weights + row)
        row = rows[i]
        weight = weights[row]
        if n_classes:
            weight_index = 1 + <Py_ssize_t>y[row]
            square = weight * weight * (1 - 2 * centre[weight_index - 1] + purity)
        else:
            residual = (y[row] - centre[0]) * node.scale
            weighted = weight * residual
            square = weighted * weighted
            header[2] += weighted
            header[3] += weighted * residual
            extremes[0], extremes[1] = max(extremes[0], -y[row]), max(extremes[1], y[row])
        header[0] += 1
        header[weight_index] += weight
        for j in range(node.n_features):
            bin = features[j].bins
            bin += <Py_ssize_t>codes[row * stride + features[j].feature] * features[j].bin_size
            bin[0] += 1
            bin[weight_index] += weight
            if not n_classes:
                bin[2] += weighted
            if features[j].bin_size > plain_size:
                bin[plain_size] += square
                bin[plain_size + 1] += square * square
