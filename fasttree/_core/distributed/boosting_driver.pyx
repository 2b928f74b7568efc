"""The driver's part in distributed boosting: grow a leaf-wise tree from the workers' histograms.

The tree is regrown repeatedly from the reports so far. A split whose children have no report yet is
requested and counted as made, so one pass requests every split that it could need. A pass that
requests nothing has grown the same tree as a single machine would.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

import numpy as np

from ..base.arena cimport arena_alloc_or_raise, arena_alloc_zeroed
from ..boosting.binned_data cimport BinnedData, BinnedFeature
from ..boosting.grower cimport GrowerParams, GrowingNode, LeafwiseGrower, tree_seed
from ..boosting.histogram cimport PackedGradHess, hessian_of
from ..boosting.leaf_values cimport WEIGHT_UNITS, NodeRecord, Shrinkage, apply_shrinkage
from ..boosting.losses cimport GradientSums
from ..boosting.row_partition cimport QuantizationScale, choose_scale
from ..boosting.split_finder cimport SplitInfo, add_bin, goes_right
from ..boosting.vector_steps cimport find_steps, join_records
from .boosting_protocol cimport HEADER_WORDS, ReportHeader, SplitRequest

from ..boosting.booster import NODE_RECORD_DTYPE, vector_record_dtype

REQUEST_DTYPE = np.dtype(
    [("right_bins", "u8", 4), ("node", "i4"), ("column", "i4"), ("side", "i8")]
)


cdef struct RemoteNode:  # a node as the workers know it; it lasts from pass to pass
    const ReportHeader* report  # NULL until it has arrived
    RemoteNode* children  # of its first split, or NULL
    RemoteNode* retried  # in a left child: the children of the parent's next split, or NULL
    int32_t node_id
    bint is_searched, is_open
    SplitInfo split  # its first


cdef struct RemoteLink:  # from a node of the current pass
    RemoteNode* node
    RemoteNode** children  # where those of its next split are, or will be


def choose_quantization_scale(double gradients, double hessians, Py_ssize_t n_rows):
    """Given the sums of absolute gradients and of hessians, and how many terms may be rounded."""
    cdef QuantizationScale scale = choose_scale(GradientSums(gradients, hessians), n_rows)
    return scale.gradient, scale.hessian


def report_size(BinnedData layout not None):
    """The number of int64 words in a report on one node."""
    return HEADER_WORDS + layout.histogram_size


def fit_vector_leaves(
    tree, leaf_sums, const double[:, ::1] scales, GrowerParams params, Shrinkage shrinkage,
    Py_ssize_t round_,
):
    """A tree's records with a step for every output, given `WorkerShard.sum_leaves` of all rows."""
    cdef Py_ssize_t output, n_outputs = len(scales), n_nodes = len(tree)
    cdef uint8_t[:, ::1] copies = np.tile(tree.view(np.uint8), (n_outputs, 1))
    cdef PackedGradHess[:, ::1] sums = np.zeros((n_outputs, 2 * n_nodes), np.int64)
    cdef NodeRecord* copy
    cdef QuantizationScale scale
    records = np.empty(n_nodes, vector_record_dtype(n_outputs))
    cdef uint8_t[::1] out = records.view(np.uint8)
    sums.base[:, 2 * np.flatnonzero(tree["first_child"] == 0)] = leaf_sums
    for output in range(n_outputs):
        copy = <NodeRecord*>&copies[output, 0]
        scale = QuantizationScale(scales[output, 0], scales[output, 1])
        find_steps(copy, n_nodes, &sums[output, 0], scale, &params)
        apply_shrinkage(copy, n_nodes, shrinkage, round_)
    join_records(<NodeRecord*>&copies[0, 0], n_nodes, n_outputs, n_nodes, <char*>&out[0])
    return records


@cython.final
cdef class DriverGrower(LeafwiseGrower):
    """One tree. `layout` is from `make_histogram_layout`. The reports are borrowed."""

    cdef RemoteNode root
    cdef uint8_t* feature_mask
    cdef RemoteLink* links  # by node
    cdef RemoteNode** pending  # for each new request, the parent and then its children
    cdef Py_ssize_t n_requests, n_pending
    cdef SplitRequest[::1] requests
    cdef double squared_gradients
    cdef uint64_t seed
    cdef list reports

    def __cinit__(
        self, BinnedData layout, GrowerParams params, constraints, tuple scale, tuple seeds,
        const int64_t[::1] report, double squared_gradients,
    ):
        cdef Py_ssize_t n = 2 * params.max_leaves
        self.scale = QuantizationScale(scale[0], scale[1])
        self.squared_gradients = squared_gradients
        self.seed = tree_seed(seeds[0], seeds[1], seeds[2])
        self.reports, self.root.report = [report], <const ReportHeader*>&report[0]
        self.requests = np.zeros(params.max_leaves, REQUEST_DTYPE)
        self.feature_mask = <uint8_t*>arena_alloc_or_raise(&self.arena, self.data.n_features + 1)
        self.links = <RemoteLink*>arena_alloc_or_raise(&self.arena, n * sizeof(RemoteLink))
        self.pending = <RemoteNode**>arena_alloc_or_raise(&self.arena, n * sizeof(RemoteNode*))

    @property
    def requested_splits(self):
        """All the requests so far."""
        return self.requests.base[:self.n_requests]

    def request_splits(self):
        """Regrow the tree, request the splits that it lacks, and return their number."""
        if self.n_requests + self.params.max_leaves > len(self.requests):
            self.requests = np.resize(self.requests.base, 2 * len(self.requests))
        self.n_pending, self.links[0] = 0, RemoteLink(&self.root, &self.root.children)
        self.nodes.n_rows = self.root.report.n_rows
        with nogil:
            self.grow_from_root(self.root.report.total, self.squared_gradients, self.seed)
        if self.failed:
            raise MemoryError
        return self.n_pending

    def add_reports(self, const int64_t[:, ::1] reports):
        """One child's for each of the new requests. Its sibling's is found by subtraction."""
        cdef int64_t[:, ::1] siblings = np.empty_like(reports)
        cdef const int64_t* parent
        cdef Py_ssize_t i, word, side
        self.reports.append((reports, siblings))
        for i in range(self.n_pending):
            parent = <const int64_t*>self.pending[2 * i].report
            for word in range(reports.shape[1]):
                siblings[i, word] = parent[word] - reports[i, word]
            side = self.requests[self.n_requests - self.n_pending + i].reported_side
            self.pending[2 * i + 1][side].report = <const ReportHeader*>&reports[i, 0]
            self.pending[2 * i + 1][1 - side].report = <const ReportHeader*>&siblings[i, 0]

    def finish(self, Shrinkage shrinkage, Py_ssize_t round_):
        """Once nothing more is requested: the tree's node records, and the workers' id of each."""
        cdef uint8_t[::1] buffer = np.zeros(self.n_nodes * sizeof(NodeRecord), np.uint8)
        cdef NodeRecord* records = <NodeRecord*>&buffer[0]
        cdef int32_t[::1] node_ids = np.empty(self.n_nodes, np.int32)
        cdef Py_ssize_t i
        for i in range(self.n_nodes):
            self.write_record(i, &records[i])
            node_ids[i] = self.links[i].node.node_id
            if self.nodes[i].n_rows:
                records[i].weight = self.links[i].node.report.weight / <double>WEIGHT_UNITS
        apply_shrinkage(records, self.n_nodes, shrinkage, round_)
        return buffer.base.view(NODE_RECORD_DTYPE), node_ids.base

    cdef bint partition(
        self, GrowingNode* node, GrowingNode* children, PackedGradHess* totals
    ) noexcept nogil:
        cdef RemoteLink* link = &self.links[node - self.nodes]
        cdef RemoteNode* pair = link.children[0]
        cdef int side
        if pair == NULL:
            self.request(&node.split, link, hessian_of(totals[1]) < hessian_of(totals[0]))
            self.max_nodes -= 2
            return False
        link.children = &pair.retried
        for side in range(2):
            self.links[self.n_nodes + side] = RemoteLink(pair + side, &pair[side].children)
            children[side].n_rows, totals[side] = pair[side].report.n_rows, pair[side].report.total
        return True

    cdef void request(self, const SplitInfo* split, RemoteLink* link, int side) noexcept nogil:
        cdef SplitRequest* request = &self.requests[self.n_requests]
        cdef const BinnedFeature* feature = &self.data.features[split.feature]
        cdef RemoteNode* pair = <RemoteNode*>arena_alloc_zeroed(&self.arena, 2 * sizeof(RemoteNode))
        cdef Py_ssize_t bin_
        if pair == NULL:
            self.failed = True
            return
        memset(request.right_bins, 0, sizeof(request.right_bins))
        for bin_ in range(feature.n_bins):
            if goes_right(split, feature, bin_):
                add_bin(request.right_bins, bin_)
        request.node, request.column = link.node.node_id, feature.column
        request.reported_side = side
        pair[0].node_id, pair[1].node_id = 2 * self.n_requests + 1, 2 * self.n_requests + 2
        link.children[0] = pair
        self.pending[2 * self.n_pending], self.pending[2 * self.n_pending + 1] = link.node, pair
        self.n_requests, self.n_pending = self.n_requests + 1, self.n_pending + 1

    cdef void find_split(self, GrowingNode* node) noexcept nogil:
        cdef RemoteLink* link = &self.links[node - self.nodes]
        cdef RemoteNode* remote = link.node
        cdef bint is_first = link.children == &remote.children
        if is_first and remote.is_searched:
            node.split, node.is_open = remote.split, remote.is_open
            return
        node.histogram = <PackedGradHess*>remote.report + HEADER_WORDS
        self.sample_features(node, self.feature_mask)
        self.scan_features(node, 0, self.data.n_features, &node.split)
        self.finalize_split(node)
        if is_first:
            remote.is_searched, remote.split, remote.is_open = True, node.split, node.is_open
