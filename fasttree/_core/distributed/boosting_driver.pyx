"""Grow a boosted tree from the reports of rows that are elsewhere.

The tree is grown again and again from what is known. A split that is not known yet is asked for
and counted as made, so one run asks for every split that it could want. A run that asks for nothing
has made the tree of a single machine.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

import numpy as np

from ..base.arena cimport arena_alloc, arena_alloc_zeroed
from ..boosting.binned_data cimport BinnedData, Lane
from ..boosting.grower cimport GrowerParams, GrowingNode, LeafwiseGrower, tree_seed, units_for
from ..boosting.histogram cimport Cell, hessian_of
from ..boosting.leaf_values cimport WEIGHT_UNITS, NodeRecord, Shrinkage, apply_shrinkage
from ..boosting.losses cimport GradientSums
from ..boosting.row_partition cimport Units
from ..boosting.split_finder cimport Offer, add_bin, goes_right
from .boosting_protocol cimport HEADING_WORDS, Division, Heading

from ..boosting.booster import NODE_RECORD_DTYPE

DIVISION = np.dtype([("right_bins", "u8", 4), ("node", "i4"), ("column", "i4"), ("side", "i8")])


cdef struct Known:  # a node of the partitions'
    const Heading* report  # NULL until it has come
    Known* children  # of its first division, or NULL
    Known* next_pair  # in a left child: of the parent's next division, or NULL
    int32_t number
    bint is_searched, is_open
    Offer offer  # its first


cdef struct Place:  # of a node of this run
    Known* known
    Known** pair  # where the children of its next division are, or will be


def choose_quantization_scale(double gradients, double hessians, Py_ssize_t n_rows):
    """For slopes of these sizes, each of which may be rounded up."""
    cdef Units units = units_for(GradientSums(gradients, hessians), n_rows)
    return units.per_gradient, units.per_hessian


def report_size(BinnedData outline not None):
    """In one node's."""
    return HEADING_WORDS + outline.n_cells


@cython.final
cdef class DriverGrower(LeafwiseGrower):
    """`outline` has the columns in order, and no rows. Reports are borrowed, and are int64."""

    cdef Known root
    cdef Place* places  # by node
    cdef Known** asked  # the parents and the pairs that await reports, in turn
    cdef Py_ssize_t n_divisions, n_asked
    cdef Division[::1] listed
    cdef double squares
    cdef uint64_t seed
    cdef list reports

    def __cinit__(
        self, BinnedData outline, GrowerParams shape, monotonic_cst, tuple units, tuple seeds,
        const int64_t[::1] report, double squares,
    ):
        self.units, self.squares = Units(units[0], units[1]), squares
        self.seed = tree_seed(seeds[0], seeds[1], seeds[2])
        self.reports, self.root.report = [report], <const Heading*>&report[0]
        self.listed = np.zeros(shape.max_leaves, DIVISION)
        self.places = <Place*>arena_alloc(&self.arena, 2 * shape.max_leaves * sizeof(Place))
        self.asked = <Known**>arena_alloc(&self.arena, 2 * shape.max_leaves * sizeof(Known*))
        if self.arena.exhausted:
            raise MemoryError

    @property
    def requested_splits(self):
        """All that have been asked for."""
        return self.listed.base[:self.n_divisions]

    def request_splits(self):
        """Add the divisions that are wanted next, and say how many."""
        if self.n_divisions + self.shape.max_leaves > len(self.listed):
            self.listed = np.resize(self.listed.base, 2 * len(self.listed))
        self.n_asked, self.places[0] = 0, Place(&self.root, &self.root.children)
        self.nodes.n_rows = self.root.report.n_rows
        with nogil:
            self.grow_from(self.root.report.total, self.squares, self.seed)
        if self.failed:
            raise MemoryError
        return self.n_asked

    def add_reports(self, const int64_t[:, ::1] reports):
        """On the divisions that `request_splits` has just added."""
        cdef int64_t[:, ::1] others = np.empty_like(reports)
        cdef const int64_t* whole
        cdef Py_ssize_t i, word, side
        self.reports.append((reports, others))
        for i in range(self.n_asked):
            whole = <const int64_t*>self.asked[2 * i].report
            for word in range(reports.shape[1]):
                others[i, word] = whole[word] - reports[i, word]
            side = self.listed[self.n_divisions - self.n_asked + i].reported_side
            self.asked[2 * i + 1][side].report = <const Heading*>&reports[i, 0]
            self.asked[2 * i + 1][1 - side].report = <const Heading*>&others[i, 0]

    def finish(self, Shrinkage shrinkage, Py_ssize_t round_):
        """Once `request_splits` adds nothing: the tree's records, and the partitions' number for each."""
        cdef uint8_t[::1] room = np.zeros(self.n_nodes * sizeof(NodeRecord), np.uint8)
        cdef NodeRecord* records = <NodeRecord*>&room[0]
        cdef int32_t[::1] numbers = np.empty(self.n_nodes, np.int32)
        cdef Py_ssize_t i
        for i in range(self.n_nodes):
            self.write_record(i, &records[i])
            numbers[i] = self.places[i].known.number
            if self.nodes[i].n_rows:
                records[i].weight = self.places[i].known.report.weight / <double>WEIGHT_UNITS
        apply_shrinkage(records, self.n_nodes, shrinkage, round_)
        return room.base.view(NODE_RECORD_DTYPE), numbers.base

    cdef bint divide(self, GrowingNode* node, GrowingNode* children, Cell* totals) noexcept nogil:
        cdef Place* place = &self.places[node - self.nodes]
        cdef Known* pair = place.pair[0]
        cdef int side
        if pair == NULL:
            self.ask(node, place, hessian_of(totals[1]) < hessian_of(totals[0]))
            self.most_nodes -= 2
            return False
        place.pair = &pair.next_pair
        for side in range(2):
            self.places[self.n_nodes + side] = Place(pair + side, &pair[side].children)
            children[side].n_rows, totals[side] = pair[side].report.n_rows, pair[side].report.total
        return True

    cdef void ask(self, const GrowingNode* node, Place* place, int lighter_side) noexcept nogil:
        cdef Division* division = &self.listed[self.n_divisions]
        cdef const Lane* lane = &self.bins.lanes[node.offer.lane]
        cdef Known* pair = <Known*>arena_alloc_zeroed(&self.arena, 2 * sizeof(Known))
        cdef Py_ssize_t bin_
        if pair == NULL:
            self.failed = True
            return
        memset(division.right_bins, 0, sizeof(division.right_bins))
        for bin_ in range(lane.n_bins):
            if goes_right(&node.offer, lane, bin_):
                add_bin(division.right_bins, bin_)
        division.node, division.column = place.known.number, lane.column
        division.reported_side = lighter_side
        pair[0].number, pair[1].number = 2 * self.n_divisions + 1, 2 * self.n_divisions + 2
        place.pair[0] = pair
        self.asked[2 * self.n_asked], self.asked[2 * self.n_asked + 1] = place.known, pair
        self.n_divisions, self.n_asked = self.n_divisions + 1, self.n_asked + 1

    cdef void search(self, GrowingNode* node) noexcept nogil:
        cdef Place* place = &self.places[node - self.nodes]
        cdef Known* known = place.known
        cdef bint is_first = place.pair == &known.children
        if is_first and known.is_searched:
            node.offer, node.is_open = known.offer, known.is_open
            return
        node.histogram = <Cell*>known.report + HEADING_WORDS
        self.draw_columns(node, self.drawn)
        self.offer_lanes(node, 0, self.bins.n_lanes, &node.offer)
        self.weigh_offer(node)
        if is_first:
            known.is_searched, known.offer, known.is_open = True, node.offer, node.is_open
