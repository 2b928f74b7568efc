"""The builder of distributed CART: grows the top of a tree level by level, from histograms."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.stdlib cimport free

import numpy as np

from ..base.arena cimport Arena, arena_free, reserve
from ..base.random cimport splitmix64
from ..base.thread_pool cimport ThreadPool
from ..data.encoded_table cimport EncodedTable
from ..grow.node_builder cimport LinkedNode, TreeSize, children_of, fill_record, flatten
from ..grow.stopping cimport (
    StoppingRules, impurity_decrease, is_worth_splitting, may_split, record_split, split_limits,
)
from ..split.best_split cimport LEFT, Split
from ..split.node_stats cimport NodeStats, NodeSummary, scale_below_one
from .cart_splitter cimport HistogramSplitter
from .cart_worker cimport CartHistogramBuilder, PendingNode

from .cart_worker import PENDING_NODE


@cython.final
cdef class DriverTree:
    """Starts as pending node 0. A pending node is a leaf of no rows, whose one value is its id."""

    cdef HistogramSplitter splitter
    cdef CartHistogramBuilder builder
    cdef StoppingRules rules
    cdef Py_ssize_t max_features
    cdef Arena arena
    cdef TreeSize size
    cdef LinkedNode root
    cdef LinkedNode** records  # by id
    cdef Py_ssize_t capacity
    cdef PendingNode[::1] pending  # the result of the current `split_nodes`
    cdef double[:, ::1] centres
    cdef Py_ssize_t n_pending

    def __cinit__(
        self, HistogramSplitter splitter not None, StoppingRules rules, Py_ssize_t max_features
    ):
        self.splitter, self.builder = splitter, splitter.builder
        self.rules, self.max_features = rules, max_features
        self.reserve_records(1)
        self.add_placeholder(&self.root, 1)

    def __dealloc__(self):
        arena_free(&self.arena)
        free(self.records)

    @property
    def root_weight(self):
        """Valid once the root has been through `split_nodes`."""
        return self.root.weight

    def to_arrays(self, EncodedTable table not None):
        """The tree so far, with thresholds among the values of one of the splitter's tables."""
        if self.arena.exhausted:
            raise MemoryError
        return flatten(&self.root, self.size, self.builder.n_classes > 0, table, ThreadPool(1))

    def split_nodes(
        self, const PendingNode[::1] nodes, const double[:, ::1] centres,
        const double[::1] histograms, const double[:, ::1] extremes,
    ):
        """Record and split pending nodes. Returns the resulting pending nodes and their centres."""
        cdef const double* header = &histograms[0]
        cdef Py_ssize_t i
        self.reserve_records(2 * len(nodes))
        self.pending, self.n_pending = np.zeros(2 * len(nodes), PENDING_NODE), 0
        self.centres = np.zeros((2 * len(nodes), centres.shape[1]))
        for i in range(len(nodes)):
            self.split_node(nodes[i], &centres[i, 0], header, -extremes[i, 0], extremes[i, 1])
            header += self.builder.histogram_size(&nodes[i])
        return self.pending.base[:self.n_pending], self.centres.base[:self.n_pending]

    cdef int reserve_records(self, Py_ssize_t n_more) except -1:
        cdef Py_ssize_t n = self.size.n_nodes + n_more
        if not reserve(<void**>&self.records, &self.capacity, n, sizeof(LinkedNode*)):
            raise MemoryError
        return 0

    cdef Py_ssize_t add_placeholder(self, LinkedNode* record, double weight) noexcept:
        """Make the record that of a pending node, and return its id."""
        cdef double node_id = self.size.n_nodes
        cdef int32_t first_class = 0
        cdef NodeSummary summary = NodeSummary(True, weight, 0, 1, &node_id, &first_class)
        fill_record(record, &summary, True, 0, &self.arena)
        self.records[self.size.n_nodes] = record
        self.size.n_nodes += 1
        self.size.n_values += 1
        return self.size.n_nodes - 1

    cdef int split_node(
        self, PendingNode node, const double* centre, const double* header, double min_y,
        double max_y,
    ) except -1:
        cdef NodeStats* stats = &self.splitter.stats
        cdef bint has_classes = self.builder.n_classes > 0
        cdef LinkedNode* record = self.records[node.node_id]
        cdef Split split
        cdef double fraction
        if has_classes:
            self.splitter.set_class_stats(header)
        else:
            self.splitter.set_regression_stats(header, centre[0], node.scale, min_y, max_y)
            if min_y < max_y and not (
                min_y <= centre[0] <= max_y and (max_y - min_y) * node.scale > 1e-30
            ):  # the centre or scale came from an outlier in the sibling, so the sums are imprecise
                node.scale = scale_below_one(max_y - min_y)
                return self.request_again(node, stats.summary.values)
        fraction = stats.summary.weight / self.root.weight if node.depth else 1
        split.score = -1
        if node.n_features and not stats.summary.pure:
            split = self.splitter.find_best_split(
                &node, header, split_limits(&self.rules, stats, fraction, -INFINITY, INFINITY)
            )
            if split.score < 0 and node.n_features < len(self.builder.n_codes):
                node.n_features = len(self.builder.n_codes)
                return self.request_again(node, centre)
        fill_record(record, &stats.summary, has_classes, stats.n_rows, &self.arena)
        self.size.n_values += stats.summary.n_values - 1
        if split.score >= 0 and is_worth_splitting(
            &self.rules, fraction * impurity_decrease(&split, stats)
        ):
            if not record_split(record, &split, False, &self.size, &self.arena):
                raise MemoryError
            self.add_children(&node, centre, &split, max_y - min_y)
        return 0

    cdef int request_again(self, PendingNode node, const double* centre) except -1:
        cdef Py_ssize_t i
        for i in range(self.centres.shape[1]):
            self.centres[self.n_pending, i] = centre[i]
        self.pending[self.n_pending], self.n_pending = node, self.n_pending + 1
        return 0

    cdef void add_children(
        self, const PendingNode* parent, const double* centre, const Split* split, double y_range
    ) noexcept:
        cdef LinkedNode* records = children_of(self.records[parent.node_id].split)
        cdef PendingNode* child
        cdef double* mean
        cdef Py_ssize_t side, i
        self.sum_children(split)
        for side in range(2):
            child, mean = &self.pending[self.n_pending], &self.centres[self.n_pending, 0]
            for i in range(self.centres.shape[1]):
                mean[i] /= child.weight
            if not self.builder.n_classes:
                mean[0], child.scale = centre[0] + mean[0] / parent.scale, scale_below_one(y_range)
            child.weight /= self.splitter.weight_unit
            child.seed, child.depth = splitmix64(parent.seed) - 1 - side, parent.depth + 1
            child.n_features = self.max_features * may_split(&self.rules, child.depth, child.n_rows)
            child.node_id = self.add_placeholder(records + side, child.weight)
            self.n_pending += 1

    cdef void sum_children(self, const Split* split) noexcept:
        """Add each bin of the split's feature to one of the next two pending nodes and centres."""
        cdef Py_ssize_t n_codes = self.builder.n_codes[split.feature]
        cdef Py_ssize_t code, i, child, cursor = 0, n_classes = self.builder.n_classes
        cdef const double* bin = self.splitter.best_histogram
        cdef bint goes_left
        for code in range(n_codes):
            if code == n_codes - 1:
                goes_left = split.point.missing == LEFT
            elif split.categories == NULL:
                goes_left = code <= split.point.low
            else:
                goes_left = cursor < split.n_categories and split.categories[cursor] == code
                cursor += goes_left
            child = self.n_pending + (not goes_left)
            self.pending[child].n_rows += <int32_t>bin[0]
            for i in range(n_classes or 1):
                self.pending[child].weight += bin[1 + i]
                self.centres[child, i] += bin[1 + i if n_classes else 2]
            bin += self.builder.bin_size(split.feature)
