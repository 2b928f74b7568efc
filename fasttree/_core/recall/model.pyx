"""A Recall Tree's memory, and its conversion to and from the arrays of a model file."""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy

import numpy as np

from ..base.arena cimport arena_alloc_zeroed, arena_free
from ..base.fast_paths cimport fast_paths
from .nodes cimport MAX_TREE_DEPTH, RecallNode, add_children, new_nodes, pair_of, recall_bound
from .sparse_weights cimport export_weights, extend_rows, free_weights, import_weights

MAX_DEPTH = MAX_TREE_DEPTH
BUSY = "a model cannot be used by another thread during partial_fit"


@cython.final
cdef class RecallModel:
    """A Recall Tree, which starts untrained."""

    def __cinit__(
        self, Py_ssize_t n_classes, Py_ssize_t width, Py_ssize_t max_candidates,
        Py_ssize_t max_depth, double bernstein_factor,
    ):
        self.n_classes = self.scorers.weights.n_keys = n_classes
        self.scorers.weights.skips_probing = fast_paths.direct_weight_rows
        self.tree.width = self.scorers.width = width
        self.tree.max_candidates, self.tree.max_depth = max_candidates, max_depth
        self.tree.bernstein_factor = bernstein_factor
        self.tree.counts.n_keys = self.tree.weights.n_keys = INT32_MAX
        self.tree.root = new_nodes(&self.tree, 1, 0)
        self.scorers.dense = <float*>arena_alloc_zeroed(&self.arena, n_classes * width * 4)
        self.scorers.squares = <float*>arena_alloc_zeroed(&self.arena, n_classes * 4)
        extend_rows(&self.tree.counts, n_classes)
        if self.exhausted():
            raise MemoryError

    def __dealloc__(self):
        free_weights(&self.tree.counts)
        free_weights(&self.tree.weights)
        free_weights(&self.scorers.weights)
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

    @cython.critical_section
    cdef int acquire(self, bint to_train) except -1:
        if self.n_readers < 0 or (to_train and self.n_readers):
            raise RuntimeError(BUSY)
        self.n_readers += -1 if to_train else 1
        return 0

    @cython.critical_section
    cdef void release(self) noexcept:
        self.n_readers = max(self.n_readers - 1, 0)

    @cython.critical_section
    cdef int extend_features(self, Py_ssize_t n_features) except -1:
        if self.n_readers > 1 and n_features > self.scorers.weights.n_rows:
            raise RuntimeError(BUSY)
        extend_rows(&self.tree.weights, n_features)
        return extend_rows(&self.scorers.weights, n_features)

    cdef size_t size(self) noexcept nogil:
        return (
            self.arena.total + self.tree.arena.total + self.tree.counts.arena.total
            + self.tree.weights.arena.total + self.scorers.weights.arena.total
            + (self.n_classes + 2 * self.scorers.weights.n_rows) * sizeof(void*)
        )

    cdef bint exhausted(self) noexcept nogil:
        return (
            self.arena.exhausted or self.tree.arena.exhausted or self.tree.counts.arena.exhausted
            or self.tree.weights.arena.exhausted or self.scorers.weights.arena.exhausted
        )

    def arrays(self):
        """All of its state, which `model_from_arrays` takes."""
        self.acquire(False)
        try:
            return export_nodes(&self.tree) | export_model_weights(self)
        finally:
            self.release()


cdef dict export_model_weights(RecallModel model):
    cdef Py_ssize_t n = model.n_classes, width = model.tree.width
    return {
        "scorers": np.array(<float[:n, :width]>model.scorers.dense),
        "scorer_squares": np.array(<float[:n]>model.scorers.squares),
        **export_weights(&model.tree.counts, "count"),
        **export_weights(&model.tree.weights, "router"),
        **export_weights(&model.scorers.weights, "scorer"),
    }


cdef class SavedNodes:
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

    cdef void transfer(self, RecallNode* node, bint to_node) noexcept:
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
            i = pair_of(node.children) - 1
            copy(&node.number, &self.parents[i], 4, to_node)
            copy(node.router, &self.routers[i, 0], 4 * self.routers.shape[1], to_node)
            copy(&node.router_squares, &self.router_squares[i], 4, to_node)


cdef inline void copy(void* in_node, void* in_array, size_t size, bint to_node) noexcept:
    memcpy(in_node if to_node else in_array, in_array if to_node else in_node, size)


cdef dict export_nodes(RouterTree* tree):
    cdef Py_ssize_t n = tree.n_nodes, n_stacked = 1
    cdef RecallNode* stack[MAX_TREE_DEPTH + 2]
    cdef RecallNode* node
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
    cdef SavedNodes saved = SavedNodes(arrays)
    stack[0] = tree.root
    while n_stacked:
        n_stacked -= 1
        node = stack[n_stacked]
        saved.transfer(node, False)
        if node.children != NULL:
            stack[n_stacked], stack[n_stacked + 1] = node.children, node.children + 1
            n_stacked += 2
    return arrays


cdef int import_nodes(RouterTree* tree, SavedNodes saved) except -1:
    cdef size_t[::1] addresses = np.empty(saved.n_labels.shape[0], np.uintp)
    cdef RecallNode** nodes = <RecallNode**>&addresses[0]
    cdef RecallNode* node
    cdef Py_ssize_t i
    nodes[0] = tree.root
    for i in range(saved.parents.shape[0]):
        node = nodes[saved.parents[i]] if 0 <= saved.parents[i] < tree.n_nodes else NULL
        if node == NULL or node.children != NULL or node.depth >= tree.max_depth:
            raise ValueError("its nodes do not form a tree within its depth")
        add_children(tree, node)
        if node.children == NULL:
            raise MemoryError
        nodes[2 * i + 1], nodes[2 * i + 2] = node.children, node.children + 1
    for i in range(tree.n_nodes):
        saved.transfer(nodes[i], True)
        nodes[i].bound = recall_bound(nodes[i], tree.bernstein_factor)
    return 0


def model_from_arrays(dict arrays not None):
    """The model that had these arrays. Only the shape of its tree is checked here."""
    arrays = {name: np.require(array, None, ["C", "A", "W"]) for name, array in arrays.items()}
    cdef const float[:, ::1] scorers = arrays["scorers"]
    cdef const float[::1] squares = arrays["scorer_squares"]
    cdef RecallModel model = RecallModel(
        scorers.shape[0], scorers.shape[1], arrays["labels"].shape[2], arrays["progress"][0],
        arrays["bernstein_factor"][0],
    )
    model.tree.n_rows_seen = arrays["progress"][1]
    memcpy(model.scorers.dense, &scorers[0, 0], 4 * scorers.shape[0] * scorers.shape[1])
    memcpy(model.scorers.squares, &squares[0], 4 * squares.shape[0])
    import_nodes(&model.tree, SavedNodes(arrays))
    model.extend_features(len(arrays["scorer_sizes"]))
    import_weights(&model.tree.counts, "count", arrays)
    import_weights(&model.tree.weights, "router", arrays)
    import_weights(&model.scorers.weights, "scorer", arrays)
    return model
