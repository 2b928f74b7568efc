"""Grow a tree from gradients, leaf by leaf."""

from libc.math cimport INFINITY, ceil
from libc.string cimport memcpy

from ..base.arena cimport arena_alloc, arena_alloc_zeroed, arena_free
from ..base.random cimport uniform_index
from .binned_data cimport Lane
from .histogram cimport gradient_of, hessian_of
from .split_finder cimport offer_categories, offer_threshold
from .split_gain cimport Objective, score_of, step_for

cdef double LEAST_HESSIAN = 1e-3  # of a leaf; a row's is at most about 1
cdef double CATEGORY_L2 = 10
cdef double BEYOND_CHANCE = 16  # four standard deviations, squared


cdef class LeafwiseGrower:
    """Scratch for any number of trees, one at a time."""

    def __cinit__(self, BinnedData bins not None, GrowerParams shape, monotonic_cst, *_others):
        cdef Py_ssize_t i
        self.bins, self.shape, self.monotonic_cst = bins, shape, monotonic_cst
        self.nodes = <GrowingNode*>arena_alloc_zeroed(&self.arena, 2 * shape.max_leaves * sizeof(GrowingNode))
        self.drawn = <uint8_t*>arena_alloc(&self.arena, 2 * bins.n_lanes)
        if self.arena.exhausted:
            raise MemoryError
        for i in range(2 * shape.max_leaves if shape.has_heavy_rows else 0):
            self.nodes[i].retries = <Retry*>arena_alloc(&self.arena, MAX_RETRIES * sizeof(Retry))
        if self.arena.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef bint divide(self, GrowingNode* node, GrowingNode* children, Cell* totals) noexcept nogil:
        return False

    cdef void search(self, GrowingNode* node) noexcept nogil:
        pass

    cdef void search_children(self, GrowingNode* node, GrowingNode* smaller, GrowingNode* larger) noexcept nogil:
        if self.may_split(smaller):
            self.search(smaller)
        if self.may_split(larger):
            self.search(larger)

    cdef void close(self, GrowingNode* node) noexcept nogil:
        node.is_open = False

    cdef void grow_from(self, Cell total, double squares, uint64_t seed) noexcept nogil:
        cdef GrowingNode* root = self.nodes
        cdef GrowingNode* leaf
        cdef Py_ssize_t i
        self.n_nodes, self.most_nodes = 1, 2 * self.shape.max_leaves - 1
        self.chance_gain = squares / max(hessian_of(total), 1.0)
        self.max_hessian_per_row = INFINITY
        if self.shape.typical_weight < 1:
            self.max_hessian_per_row = (
                self.shape.typical_weight * hessian_of(total) / max(root.n_rows, 1)
            )
        root.depth, root.question.objective = 0, Objective(
            self.shape.l1 * self.units.per_gradient, self.shape.l2 * self.units.per_hessian + 1e-9,
            1, [0, 0], -INFINITY, INFINITY, self.shape.l1 == 0 and self.monotonic_cst.shape[0] == 0,
        )
        self.open(root, total, seed)
        if self.may_split(root):
            self.search(root)
        while self.n_nodes < self.most_nodes and not self.failed:
            leaf = self.best_leaf()
            if leaf == NULL:
                break
            self.split(leaf)
        for i in range(self.n_nodes):
            self.close(&self.nodes[i])

    cdef void write_record(self, Py_ssize_t place, NodeRecord* record) noexcept nogil:
        """With the node's step as its value, and its rows as its weight."""
        cdef const GrowingNode* node = &self.nodes[place]
        cdef Cell total = node.question.total
        record.node_id, record.n_rows, record.first_child = place, node.n_rows, node.first_child
        record.column, record.bin_, record.missing_side = -1, 0, 0
        record.split_gain = record.gain = 0
        record.weight = max(node.n_rows, 1)  # a sample can be empty
        record.value = step_for(&node.question.objective, gradient_of(total), hessian_of(total))
        record.value *= self.units.per_hessian / self.units.per_gradient
        if node.first_child:
            record.column, record.bin_ = node.offer.column, node.offer.bin_
            record.missing_side, record.split_gain = node.offer.missing_side, self.gain_of(node)
            memcpy(record.left_bins, node.offer.left_bins, sizeof(record.left_bins))

    cdef double gain_of(self, const GrowingNode* node) noexcept nogil:
        """In the units of the slopes."""
        return node.offer.gain * self.units.per_hessian / self.units.per_gradient ** 2

    cdef void open(self, GrowingNode* node, Cell total, uint64_t seed) noexcept nogil:
        """Make a leaf of a node that has its rows, depth and objective."""
        cdef Question* question = &node.question
        cdef double per_typical_row = self.shape.typical_weight * self.units.per_hessian
        node.first_child, node.is_open, node.n_retries = 0, False, 0
        node.histogram, node.offer.gain = NULL, -1
        question.seed = splitmix64(seed)
        question.max_thresholds, question.chance_gain = self.shape.max_thresholds, self.chance_gain
        question.total, question.score = total, score_of(&question.objective, total)
        question.hessian_per_row = min(
            hessian_of(total) / max(node.n_rows, 1), self.max_hessian_per_row
        )
        question.category_l2 = CATEGORY_L2 * per_typical_row
        question.objective.least_hessian = ceil(max(
            (self.shape.min_samples_leaf - 0.5) * question.hessian_per_row,
            LEAST_HESSIAN * per_typical_row, 1.0,
        ))

    cdef bint may_split(self, const GrowingNode* node) noexcept nogil:
        return (
            node.depth < self.shape.max_depth and node.n_rows >= 2 * self.shape.min_samples_leaf
            and self.n_nodes < self.most_nodes and self.bins.n_lanes > 0
            and hessian_of(node.question.total) >= 2 * node.question.objective.least_hessian
        )

    cdef GrowingNode* best_leaf(self) noexcept nogil:
        cdef GrowingNode* best = NULL
        cdef Py_ssize_t i
        cdef double gain = 0
        for i in range(self.n_nodes):
            if self.nodes[i].is_open and self.nodes[i].offer.gain > gain:
                best, gain = &self.nodes[i], self.nodes[i].offer.gain
        return best

    cdef void split(self, GrowingNode* node) noexcept nogil:
        cdef GrowingNode* children = self.nodes + self.n_nodes
        cdef Offer* offer = &node.offer
        cdef int side, trend = self.trend_of(offer.column)
        cdef Cell[2] totals = [offer.left, node.question.total - offer.left]
        cdef double middle = 0
        if offer.missing_side < 0:  # now, since held-out rows may need it
            offer.missing_side = hessian_of(totals[1]) > hessian_of(totals[0])
        if not self.divide(node, children, totals):
            self.close(node)
            return
        for side in range(2):
            children[side].depth = node.depth + 1
            children[side].question.objective = node.question.objective
            middle += step_for(
                &node.question.objective, gradient_of(totals[side]), hessian_of(totals[side])
            ) / 2
        if trend:
            children[trend < 0].question.objective.upper = middle
            children[trend > 0].question.objective.lower = middle
        for side in range(2):
            self.open(&children[side], totals[side], node.question.seed - 1 - side)
        side = children[1].n_rows < children[0].n_rows
        if children[side].n_rows < self.shape.min_samples_leaf:
            self.think_again(node, &children[side], side)
            return
        node.first_child, self.n_nodes = self.n_nodes, self.n_nodes + 2
        self.search_children(node, &children[side], &children[not side])
        self.close(node)

    cdef void think_again(self, GrowingNode* node, const GrowingNode* too_few, int side) noexcept nogil:
        """Histograms count no rows. A side with enough of the hessian turned out to lack them.

        Asking as much of every side could rule out all splits, if that one held a heavy row. So
        then only that side of that column has to grow.
        """
        cdef Objective* objective = &node.question.objective
        cdef Retry* retry = self.retry_of(node, node.offer.lane)
        cdef double hessian = hessian_of(too_few.question.total)
        cdef double n_lacking = self.shape.min_samples_leaf - too_few.n_rows - 0.5
        cdef bint is_heavy = hessian > 2 * objective.least_hessian and node.retries != NULL
        if is_heavy and retry == NULL and node.n_retries < MAX_RETRIES:
            retry, node.n_retries = node.retries + node.n_retries, node.n_retries + 1
            retry[0] = Retry(node.offer.lane, [0, 0])
        if is_heavy and retry != NULL:
            hessian = max(hessian - objective.least_hessian, retry.more_hessian[side])
            retry.more_hessian[side] = hessian + ceil(n_lacking * node.question.hessian_per_row)
        else:
            objective.least_hessian = min(
                max(ceil(1.5 * objective.least_hessian), hessian + 1), 2.0 ** 31 - 1
            )
        node.offer.gain = -1
        if self.may_split(node):
            self.search(node)
        else:
            self.close(node)

    cdef Retry* retry_of(self, const GrowingNode* node, Py_ssize_t lane) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(node.n_retries):
            if node.retries[i].lane == lane:
                return node.retries + i
        return NULL

    cdef const Question* question_for(
        self, const GrowingNode* node, Py_ssize_t lane, Question* scratch
    ) noexcept nogil:
        """The node's, with any retry's demands, of which none exceeds the node's hessian."""
        cdef const Retry* retry = self.retry_of(node, lane)
        cdef double most = hessian_of(node.question.total) - node.question.objective.least_hessian
        cdef int side
        if retry == NULL:
            return &node.question
        scratch[0] = node.question
        for side in range(2):
            scratch.objective.more_hessian[side] = min(retry.more_hessian[side], most)
        return scratch

    cdef void draw_columns(self, GrowingNode* node, uint8_t* flags) noexcept nogil:
        """The same share of those that can be split."""
        cdef Py_ssize_t i, n = self.bins.n_lanes
        cdef Py_ssize_t n_drawn = (self.shape.max_features * n - 1) // self.bins.n_columns + 1
        cdef uint64_t seed = splitmix64(~node.question.seed)
        node.is_drawn = flags if n_drawn < n else NULL
        for i in range(n if node.is_drawn != NULL else 0):
            flags[i] = uniform_index(n - i, splitmix64(seed + i)) < n_drawn
            n_drawn -= flags[i]

    cdef void offer_lanes(
        self, const GrowingNode* node, Py_ssize_t first, Py_ssize_t stop, Offer* best
    ) noexcept nogil:
        cdef const Lane* lane
        cdef const Cell* cells
        cdef const Question* question = &node.question
        cdef Question scratch
        cdef Py_ssize_t place
        for place in range(first, stop):
            lane = &self.bins.lanes[place]
            cells = node.histogram + lane.first_cell
            if node.is_drawn != NULL and not node.is_drawn[lane.rank]:
                continue
            if node.n_retries:
                question = self.question_for(node, place, &scratch)
            if lane.categorical:
                offer_categories(question, lane, cells, best)
            else:
                offer_threshold(question, lane, cells, self.trend_of(lane.column), best)
            if best.column == lane.column:
                best.lane = place

    cdef void weigh_offer(self, GrowingNode* node) noexcept nogil:
        if node.offer.gain > 0:
            self.sharpen(node)
        node.is_open = node.offer.gain > 1e-12 * node.question.score and (
            self.gain_of(node) >= self.shape.min_gain
        )
        if not node.is_open:
            self.close(node)

    cdef void sharpen(self, GrowingNode* node) noexcept nogil:
        """Move the offer to a threshold that was not tried, if that is better beyond chance."""
        cdef const Lane* lane = &self.bins.lanes[node.offer.lane]
        cdef Question scratch, question = self.question_for(node, node.offer.lane, &scratch)[0]
        cdef Offer offer = node.offer
        if lane.categorical or lane.n_bins - 2 <= question.max_thresholds:
            return
        question.max_thresholds = lane.n_bins
        offer.gain += BEYOND_CHANCE * self.chance_gain
        offer_threshold(
            &question, lane, node.histogram + lane.first_cell, self.trend_of(lane.column), &offer
        )
        if offer.left != node.offer.left:
            node.offer = offer

    cdef int trend_of(self, Py_ssize_t column) noexcept nogil:
        return self.monotonic_cst[column] if self.monotonic_cst.shape[0] else 0
