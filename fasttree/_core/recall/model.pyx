"""A Recall Tree's memory, and the plain arrays that it is saved as."""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy

from ..base.arena cimport arena_alloc_zeroed, arena_free
from .nodes cimport MOST_DEPTH, Node, family_of, new_nodes, recall_bound, sprout
from .sparse_weights cimport fill_shelves, free_shelves, lengthen, list_shelves

MAX_DEPTH = MOST_DEPTH
BUSY = "a model cannot be used by another thread during partial_fit"
SHELVES = "count", "router", "scorer"
PARTS = "sizes", "keys", "pairs"


@cython.final
cdef class RecallModel:
    """An untaught tree."""

    def __cinit__(
        self, Py_ssize_t n_classes, Py_ssize_t width, Py_ssize_t max_candidates,
        Py_ssize_t max_depth, double bernstein_factor,
    ):
        self.n_classes = self.scorers.weights.n_keys = n_classes
        self.tree.width = self.scorers.width = width
        self.tree.max_candidates, self.tree.max_depth = max_candidates, max_depth
        self.tree.bernstein_factor = bernstein_factor
        self.tree.counts.n_keys = self.tree.weights.n_keys = INT32_MAX
        self.tree.root = new_nodes(&self.tree, 1, 0)
        self.scorers.dense = <float*>arena_alloc_zeroed(&self.arena, n_classes * width * 4)
        self.scorers.squares = <float*>arena_alloc_zeroed(&self.arena, n_classes * 4)
        lengthen(&self.tree.counts, n_classes)
        if self.exhausted():
            raise MemoryError

    def __dealloc__(self):
        free_shelves(&self.tree.counts)
        free_shelves(&self.tree.weights)
        free_shelves(&self.scorers.weights)
        arena_free(&self.tree.arena)
        arena_free(&self.arena)

    def __reduce__(self):
        return model_from_arrays, (self.arrays(),)

    @property
    def n_nodes(self):
        return self.tree.n_nodes

    @property
    def n_rows_seen(self):
        return self.tree.n_rows_seen

    @property
    def max_candidates(self):
        return self.tree.max_candidates

    @property
    def max_depth(self):
        return self.tree.max_depth

    @property
    def n_bytes(self):
        return self.size()

    cdef int enter(self, bint to_teach) except -1:
        if self.n_readers < 0 or (to_teach and self.n_readers):
            raise RuntimeError(BUSY)
        self.n_readers += -1 if to_teach else 1
        return 0

    cdef void leave(self) noexcept:
        self.n_readers = max(self.n_readers - 1, 0)

    cdef int widen(self, Py_ssize_t n_features) except -1:
        if self.n_readers > 1 and n_features > self.scorers.weights.n_shelves:
            raise RuntimeError(BUSY)
        lengthen(&self.tree.weights, n_features)
        return lengthen(&self.scorers.weights, n_features)

    cdef size_t size(self) noexcept nogil:
        return (
            self.arena.total + self.tree.arena.total + self.tree.counts.arena.total
            + self.tree.weights.arena.total + self.scorers.weights.arena.total
            + (self.n_classes + 2 * self.scorers.weights.n_shelves) * sizeof(void*)
        )

    cdef bint exhausted(self) noexcept nogil:
        return (
            self.arena.exhausted or self.tree.arena.exhausted or self.tree.counts.arena.exhausted
            or self.tree.weights.arena.exhausted or self.scorers.weights.arena.exhausted
        )

    def arrays(self):
        """All of its state, which `model_from_arrays` takes."""
        self.enter(False)
        try:
            return list_nodes(&self.tree) | list_weights(self)
        finally:
            self.leave()


cdef dict list_weights(RecallModel learner):
    cdef Py_ssize_t n = learner.n_classes, width = learner.tree.width
    listed = (
        list_shelves(&learner.tree.counts), list_shelves(&learner.tree.weights),
        list_shelves(&learner.scorers.weights),
    )
    arrays = {
        "scorers": np.array(<float[:n, :width]>learner.scorers.dense),
        "scorer_squares": np.array(<float[:n]>learner.scorers.squares),
    }
    for name, parts in zip(SHELVES, listed):
        arrays.update(zip([f"{name}_{part}" for part in PARTS], parts))
    return arrays


cdef class NodeArrays:
    """By node; or, for `parents` and the routers, by pair of children."""

    cdef int32_t[::1] parents, n_labels
    cdef int32_t[:, :, ::1] labels
    cdef float[:, :, ::1] amounts
    cdef float[:, ::1] routers
    cdef float[::1] router_squares
    cdef double[:, ::1] sums

    def __init__(self, dict arrays):
        self.parents, self.n_labels = arrays["parents"], arrays["n_labels"]
        self.labels, self.amounts, self.sums = arrays["labels"], arrays["amounts"], arrays["sums"]
        self.routers, self.router_squares = arrays["routers"], arrays["router_squares"]

    cdef void exchange(self, Node* node, bint to_node) noexcept:
        cdef Py_ssize_t i = node.number, size = 4 * self.labels.shape[2]
        copy(&node.n_labels, &self.n_labels[i], 4, to_node)
        copy(&node.total, &self.sums[i, 0], 8, to_node)
        copy(&node.covered, &self.sums[i, 1], 8, to_node)
        copy(&node.squares, &self.sums[i, 2], 8, to_node)
        copy(node.labels, &self.labels[i, 0, 0], size, to_node)
        copy(node.path.owners, &self.labels[i, 1, 0], size, to_node)
        copy(node.counts, &self.amounts[i, 0, 0], size, to_node)
        copy(node.path.weights, &self.amounts[i, 1, 0], size, to_node)
        copy(node.path.squares, &self.amounts[i, 2, 0], size, to_node)
        if node.children != NULL:
            i = family_of(node.children) - 1
            copy(&node.number, &self.parents[i], 4, to_node)
            copy(node.router, &self.routers[i, 0], 4 * self.routers.shape[1], to_node)
            copy(&node.router_squares, &self.router_squares[i], 4, to_node)


cdef inline void copy(void* in_node, void* in_array, size_t size, bint to_node) noexcept:
    memcpy(in_node if to_node else in_array, in_array if to_node else in_node, size)


cdef dict list_nodes(Routing* tree):
    cdef Py_ssize_t n = tree.n_nodes, n_waiting = 1
    cdef Node* waiting[MOST_DEPTH + 2]
    cdef Node* node
    arrays = {
        "progress": np.array([tree.max_depth, tree.n_rows_seen], np.int64),
        "bernstein_factor": np.array([tree.bernstein_factor]),
        "parents": np.empty(n // 2, np.int32),
        "n_labels": np.empty(n, np.int32),
        "labels": np.empty((n, 2, tree.max_candidates), np.int32),
        "amounts": np.empty((n, 3, tree.max_candidates), np.float32),
        "sums": np.empty((n, 3)),
        "routers": np.empty((n // 2, tree.width), np.float32),
        "router_squares": np.empty(n // 2, np.float32),
    }
    cdef NodeArrays listed = NodeArrays(arrays)
    waiting[0] = tree.root
    while n_waiting:
        n_waiting -= 1
        node = waiting[n_waiting]
        listed.exchange(node, False)
        if node.children != NULL:
            waiting[n_waiting], waiting[n_waiting + 1] = node.children, node.children + 1
            n_waiting += 2
    return arrays


cdef int fill_nodes(Routing* tree, NodeArrays listed) except -1:
    cdef size_t[::1] addresses = np.empty(listed.n_labels.shape[0], np.uintp)
    cdef Node** nodes = <Node**>&addresses[0]
    cdef Node* node
    cdef Py_ssize_t i
    nodes[0] = tree.root
    for i in range(listed.parents.shape[0]):
        node = nodes[listed.parents[i]] if 0 <= listed.parents[i] < tree.n_nodes else NULL
        if node == NULL or node.children != NULL or node.depth >= tree.max_depth:
            raise ValueError("its nodes do not form a tree within its depth")
        sprout(tree, node)
        if node.children == NULL:
            raise MemoryError
        nodes[2 * i + 1], nodes[2 * i + 2] = node.children, node.children + 1
    for i in range(tree.n_nodes):
        listed.exchange(nodes[i], True)
        nodes[i].bound = recall_bound(nodes[i], tree.bernstein_factor)
    return 0


def model_from_arrays(dict arrays not None):
    """The learner that had these arrays. Only the shape of its tree is checked here."""
    arrays = {name: np.require(array, None, ["C", "A", "W"]) for name, array in arrays.items()}
    cdef const float[:, ::1] scorers = arrays["scorers"]
    cdef const float[::1] squares = arrays["scorer_squares"]
    cdef RecallModel learner = RecallModel(
        scorers.shape[0], scorers.shape[1], arrays["labels"].shape[2], arrays["progress"][0],
        arrays["bernstein_factor"][0],
    )
    learner.tree.n_rows_seen = arrays["progress"][1]
    memcpy(learner.scorers.dense, &scorers[0, 0], 4 * scorers.shape[0] * scorers.shape[1])
    memcpy(learner.scorers.squares, &squares[0], 4 * squares.shape[0])
    fill_nodes(&learner.tree, NodeArrays(arrays))
    learner.widen(len(arrays["scorer_sizes"]))
    for i, name in enumerate(SHELVES):
        sizes, keys, pairs = [arrays[f"{name}_{part}"] for part in PARTS]
        fill_shelves(
            &learner.tree.counts if i == 0 else &learner.tree.weights if i == 1
            else &learner.scorers.weights,
            sizes, keys, pairs,
        )
    return learner
