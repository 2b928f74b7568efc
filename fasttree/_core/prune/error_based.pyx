"""C4.5's error-based pruning, with subtree raising."""

cimport cython
from libc.stdint cimport int32_t, uint32_t

import numpy as np

from ..base.arena cimport Arena, arena_alloc_zeroed, arena_free
from .pessimistic_error cimport Confidence, estimated_errors
from .route_rows cimport NO_NODE, NodeVisit, RowTraversal

cdef double TOLERANCE = 1e-6
cdef double MARGIN = 0.1 + TOLERANCE  # errors by which the smaller tree may be worse


cdef struct PruneFrame:  # an internal node whose children are being pruned
    NodeVisit visit
    Py_ssize_t base  # the height of the stack of visits without them
    int32_t heaviest
    double errors  # estimated, in the children that are finished


cdef struct NodeEstimate:  # from when the node was last pruned
    double errors
    double weight
    Py_ssize_t n_rows


def estimate_errors(const double[::1] weights, const double[::1] errors, Confidence confidence):
    """The pessimistic estimate for each of some leaves."""
    cdef double[::1] estimates = np.empty(len(weights))
    cdef Py_ssize_t i
    for i in range(len(weights)):
        estimates[i] = estimated_errors(confidence, weights[i], errors[i])
    return estimates.base


def prune_and_raise(
    RowTraversal traversal not None, int32_t[::1] split_sources, Py_ssize_t depth,
    Confidence confidence, bint raising,
):
    """Update `split_sources`: for each node, the node whose split it has, or -1 for a leaf."""
    cdef ErrorBasedPruner pruner = ErrorBasedPruner(traversal, depth)
    cdef Py_ssize_t node
    pruner.split_sources, pruner.confidence, pruner.raising = &split_sources[0], confidence, raising
    with nogil:
        pruner.prune()
        for node in range(traversal.nodes.size):
            if pruner.estimates[node].n_rows == 0:
                split_sources[node] = -1
    traversal.pool.raise_if_stopped()


@cython.final
@cython.internal
cdef class ErrorBasedPruner:
    cdef RowTraversal traversal
    cdef Confidence confidence
    cdef bint raising
    cdef Arena arena
    cdef int32_t* split_sources
    cdef PruneFrame* frames  # the first only collects the root's errors
    cdef NodeEstimate* estimates  # by node
    cdef double* class_weights  # zero between calls

    def __cinit__(self, RowTraversal traversal, Py_ssize_t depth):
        cdef Arena* arena = &self.arena
        self.traversal = traversal
        self.frames = <PruneFrame*>arena_alloc_zeroed(arena, (depth + 2) * sizeof(PruneFrame))
        self.estimates = <NodeEstimate*>arena_alloc_zeroed(
            arena, traversal.nodes.size * sizeof(NodeEstimate)
        )
        self.class_weights = <double*>arena_alloc_zeroed(
            arena, traversal.targets.width * sizeof(double)
        )
        if arena.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void prune(self) noexcept nogil:
        cdef PruneFrame* frame = self.frames
        cdef NodeVisit visit
        cdef double errors
        while self.traversal.n_visits or frame != self.frames:
            if self.traversal.n_visits > frame.base:
                visit = self.traversal.pop()
                if not self.is_leaf(visit.node):
                    frame += 1
                    self.expand(frame, visit)
                    continue
                errors = self.errors_as_leaf(visit)
            else:
                visit, errors = frame.visit, self.decide(frame)
                if errors < 0:
                    self.expand(frame, visit)
                    continue
                frame -= 1
            frame.errors += errors
            if visit.node != NO_NODE:
                self.estimates[visit.node] = NodeEstimate(errors, visit.weight, visit.n_rows)

    cdef inline bint is_leaf(self, int32_t node) noexcept nogil:
        return node == NO_NODE or self.split_sources[node] < 0

    cdef void expand(self, PruneFrame* frame, NodeVisit visit) noexcept nogil:
        cdef double heaviest = 0
        cdef Py_ssize_t i
        frame[0] = PruneFrame(visit, self.traversal.n_visits, NO_NODE, 0)
        self.traversal.split_visit(visit, self.split_sources[visit.node])
        for i in range(frame.base, self.traversal.n_visits):
            if self.traversal.visits[i].weight > heaviest - TOLERANCE:  # the last in a tie
                frame.heaviest = self.traversal.visits[i].node
                heaviest = self.traversal.visits[i].weight

    cdef double decide(self, const PruneFrame* frame) noexcept nogil:
        """Return the node's errors, or -1 if a subtree was raised and must be pruned again."""
        cdef double as_leaf = self.errors_as_leaf(frame.visit), if_raised = as_leaf
        cdef bint may_raise = self.raising and not self.is_leaf(frame.heaviest)
        if may_raise:
            if_raised = self.raised_errors(frame.visit, frame.heaviest, frame.errors + MARGIN)
        if as_leaf < min(frame.errors, if_raised) + MARGIN:
            self.split_sources[frame.visit.node] = -1
            return as_leaf
        if may_raise and if_raised < frame.errors + MARGIN:
            self.split_sources[frame.visit.node] = self.split_sources[frame.heaviest]
            return -1
        return frame.errors

    cdef double errors_as_leaf(self, NodeVisit visit) noexcept nogil:
        cdef const int32_t* labels = self.traversal.targets.labels
        cdef const uint32_t* rows = self.traversal.rows
        cdef Py_ssize_t i, n_classes = self.traversal.targets.width
        cdef double heaviest = 0
        for i in range(visit.start, visit.start + visit.n_rows):
            self.class_weights[labels[rows[i]]] += self.traversal.weights[i]
        if visit.n_rows < n_classes:
            for i in range(visit.start, visit.start + visit.n_rows):
                heaviest = max(heaviest, self.class_weights[labels[rows[i]]])
                self.class_weights[labels[rows[i]]] = 0
        else:
            for i in range(n_classes):
                heaviest = max(heaviest, self.class_weights[i])
                self.class_weights[i] = 0
        return estimated_errors(self.confidence, visit.weight, visit.weight - heaviest)

    cdef double raised_errors(self, NodeVisit visit, int32_t branch, double limit) noexcept nogil:
        """The errors if all the rows took one branch. Stops early once they exceed `limit`."""
        cdef Py_ssize_t base = self.traversal.n_visits
        cdef double errors = 0, added = 0, found
        cdef NodeEstimate before
        visit.node = branch
        self.traversal.push(visit)
        while self.traversal.n_visits > base:
            visit = self.traversal.pop()
            before = NodeEstimate(0, 0, 0) if visit.node == NO_NODE else self.estimates[visit.node]
            if visit.n_rows == before.n_rows and visit.weight == before.weight:
                found = before.errors  # no other rows came this way
            elif self.is_leaf(visit.node):
                found = self.errors_as_leaf(visit)
            else:
                self.traversal.split_visit(visit, self.split_sources[visit.node])
                continue
            errors += found
            added += found - before.errors if visit.node != NO_NODE else 0
            # Adding whole rows never lowers an estimate, so the remaining leaves cannot improve.
            if errors > limit or (
                not self.traversal.has_fractional_rows
                and self.estimates[branch].errors + added > limit
            ):
                self.traversal.n_visits = base
                return limit + 1
        return errors
