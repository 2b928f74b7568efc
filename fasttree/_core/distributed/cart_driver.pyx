"""Grow the top of a binary tree from histograms of rows that are elsewhere."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.stdlib cimport free, realloc

import numpy as np

from ..base.arena cimport Arena, arena_free
from ..base.random cimport splitmix64
from ..base.thread_pool cimport ThreadPool
from ..data.encoded_table cimport EncodedTable
from ..grow.node_builder cimport LinkedNode, TreeSize, children_of, fill_record, flatten
from ..grow.stopping cimport (
    StoppingRules, decrease_in_impurity, is_enough, limits_for, record_split,
)
from ..split.best_split cimport LEFT, Split
from ..split.node_stats cimport NodeStats, NodeSummary, scale_below_one
from .cart_splitter cimport HistogramSplitter
from .cart_worker cimport PendingNode

from .cart_worker import PENDING_NODE


@cython.final
cdef class DriverTree:
    """It starts as shoot 0. A shoot is a leaf of no rows, with its number as its one value."""

    cdef HistogramSplitter splitter
    cdef StoppingRules rules
    cdef Py_ssize_t n_draws
    cdef Arena arena
    cdef TreeSize tree_size
    cdef LinkedNode root
    cdef LinkedNode** nodes  # by number of shoot
    cdef Py_ssize_t n_shoots
    cdef PendingNode[::1] born  # in this call
    cdef double[:, ::1] centres
    cdef Py_ssize_t n_born

    def __cinit__(self, HistogramSplitter splitter not None, StoppingRules rules, Py_ssize_t n_draws):
        self.splitter, self.rules, self.n_draws = splitter, rules, n_draws
        self.make_room(1)
        self.add_shoot(&self.root, 1)

    def __dealloc__(self):
        arena_free(&self.arena)
        free(self.nodes)

    @property
    def root_weight(self):
        """Of the root, once it is described."""
        return self.root.weight

    def to_arrays(self, EncodedTable table not None):
        """Of the tree so far, with thresholds among the values of one of the search's tables."""
        if self.arena.exhausted:
            raise MemoryError
        return flatten(&self.root, self.tree_size, self.splitter.counter.n_classes > 0, table, ThreadPool(1))

    def split_nodes(
        self, const PendingNode[::1] shoots, const double[:, ::1] centres, const double[::1] sums,
        const double[:, ::1] extremes,
    ):
        """Describe and split shoots, and return the shoots that come of them and their centres."""
        cdef const double* heading = &sums[0]
        cdef Py_ssize_t i
        self.make_room(2 * len(shoots))
        self.born, self.n_born = np.zeros(2 * len(shoots), PENDING_NODE), 0
        self.centres = np.zeros((2 * len(shoots), centres.shape[1]))
        for i in range(len(shoots)):
            self.examine(shoots[i], &centres[i, 0], heading, -extremes[i, 0], extremes[i, 1])
            heading += self.splitter.counter.size_of(&shoots[i])
        return self.born.base[:self.n_born], self.centres.base[:self.n_born]

    cdef int make_room(self, Py_ssize_t n_more) except -1:
        cdef LinkedNode** nodes = <LinkedNode**>realloc(self.nodes, (self.n_shoots + n_more) * sizeof(LinkedNode*))
        if nodes == NULL:
            raise MemoryError
        self.nodes = nodes
        return 0

    cdef Py_ssize_t add_shoot(self, LinkedNode* node, double weight) noexcept:
        cdef double number = self.n_shoots
        cdef int32_t first_class = 0
        cdef NodeSummary summary = NodeSummary(True, weight, 0, 1, &number, &first_class)
        fill_record(node, &summary, True, 0, &self.arena)
        self.tree_size.n_nodes += 1
        self.tree_size.n_values += 1
        self.nodes[self.n_shoots], self.n_shoots = node, self.n_shoots + 1
        return self.n_shoots - 1

    cdef int examine(
        self, PendingNode shoot, const double* centre, const double* heading, double lowest,
        double highest,
    ) except -1:
        cdef NodeStats* stats = &self.splitter.stats
        cdef bint has_classes = self.splitter.counter.n_classes > 0
        cdef LinkedNode* node = self.nodes[shoot.number]
        cdef Split split
        cdef double share
        if has_classes:
            self.splitter.take_classes(heading)
        else:
            self.splitter.take_values(heading, centre[0], shoot.scale, lowest, highest)
            if lowest < highest and not (
                lowest <= centre[0] <= highest and (highest - lowest) * shoot.scale > 1e-30
            ):  # an outlier that has gone elsewhere took these sums' precision
                shoot.scale = scale_below_one(highest - lowest)
                return self.ask_again(shoot, stats.summary.values)
        share = stats.summary.weight / self.root.weight if shoot.depth else 1
        split.score = -1
        if shoot.n_draws and not stats.summary.pure:
            split = self.splitter.find_best_split(
                &shoot, heading, limits_for(&self.rules, stats, share, -INFINITY, INFINITY)
            )
            if split.score < 0 and shoot.n_draws < len(self.splitter.counter.n_codes):
                shoot.n_draws = len(self.splitter.counter.n_codes)
                return self.ask_again(shoot, centre)
        fill_record(node, &stats.summary, has_classes, stats.n_rows, &self.arena)
        self.tree_size.n_values += stats.summary.n_values - 1
        if split.score >= 0 and is_enough(
            &self.rules, share * decrease_in_impurity(&split, stats)
        ):
            if not record_split(node, &split, False, &self.tree_size, &self.arena):
                raise MemoryError
            self.add_children(&shoot, centre, &split, highest - lowest)
        return 0

    cdef int ask_again(self, PendingNode shoot, const double* centre) except -1:
        cdef Py_ssize_t i
        for i in range(self.centres.shape[1]):
            self.centres[self.n_born, i] = centre[i]
        self.born[self.n_born], self.n_born = shoot, self.n_born + 1
        return 0

    cdef void add_children(
        self, const PendingNode* parent, const double* centre, const Split* split, double extent
    ) noexcept:
        cdef PendingNode* child
        cdef double* own
        cdef Py_ssize_t side, i
        self.sum_sides(split)
        for side in range(2):
            child, own = &self.born[self.n_born], &self.centres[self.n_born, 0]
            for i in range(self.centres.shape[1]):
                own[i] /= child.weight
            if not self.splitter.counter.n_classes:
                own[0], child.scale = centre[0] + own[0] / parent.scale, scale_below_one(extent)
            child.weight /= self.splitter.weight_unit
            child.seed, child.depth = splitmix64(parent.seed) - 1 - side, parent.depth + 1
            child.n_draws = self.n_draws * (
                child.depth < self.rules.max_depth and child.n_rows >= self.rules.min_samples_split
            )
            child.number = self.add_shoot(
                children_of(self.nodes[parent.number].split) + side, child.weight
            )
            self.n_born += 1

    cdef void sum_sides(self, const Split* split) noexcept:
        """Into the next two shoots and their centres."""
        cdef Py_ssize_t n_codes = self.splitter.counter.n_codes[split.feature]
        cdef Py_ssize_t code, i, child, n_passed = 0, n_classes = self.splitter.counter.n_classes
        cdef const double* cell = self.splitter.best_cells
        cdef bint goes_left
        for code in range(n_codes):
            if code == n_codes - 1:
                goes_left = split.cut.missing == LEFT
            elif split.categories == NULL:
                goes_left = code <= split.cut.low
            else:
                goes_left = n_passed < split.n_categories and split.categories[n_passed] == code
                n_passed += goes_left
            child = self.n_born + (not goes_left)
            self.born[child].n_rows += <int32_t>cell[0]
            for i in range(n_classes or 1):
                self.born[child].weight += cell[1 + i]
                self.centres[child, i] += cell[1 + i if n_classes else 2]
            cell += self.splitter.counter.size_of_cell(split.feature)
