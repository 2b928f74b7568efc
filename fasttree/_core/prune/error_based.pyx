"""C4.5's error-based pruning, which may raise a subtree into its parent's place."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t

import numpy as np

from ..base.arena cimport Arena, arena_alloc_zeroed, arena_free
from .pessimistic_error cimport Confidence, estimated_errors
from .route_rows cimport NO_NODE, RowTraversal, Visit

cnp.import_array()

cdef double TOLERANCE = 1e-6
cdef double MARGIN = 0.1 + TOLERANCE  # errors by which the smaller tree may be worse


cdef struct Frame:  # an inner node whose children are being pruned
    Visit visit
    Py_ssize_t base  # the height of the stack of visits without them
    int32_t heaviest
    double errors  # estimated, in those that are done


cdef struct Verdict:  # on a node, when it was last pruned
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
    RowTraversal descent not None, int32_t[::1] tests, Py_ssize_t depth, Confidence confidence,
    bint raising,
):
    """Update `tests`: for each node, whose test it has, or -1 if it is a leaf."""
    cdef Pruner pruner = Pruner(descent, depth)
    cdef Py_ssize_t node
    pruner.tests, pruner.confidence, pruner.raising = &tests[0], confidence, raising
    with nogil:
        pruner.prune()
        for node in range(descent.nodes.size):
            if pruner.verdicts[node].n_rows == 0:
                tests[node] = -1
    descent.pool.raise_if_stopped()


@cython.final
@cython.internal
cdef class Pruner:
    cdef RowTraversal descent
    cdef Confidence confidence
    cdef bint raising
    cdef Arena arena
    cdef int32_t* tests
    cdef Frame* frames  # the first only gathers the root's errors
    cdef Verdict* verdicts  # by node
    cdef double* class_weights  # zero between calls

    def __cinit__(self, RowTraversal descent, Py_ssize_t depth):
        cdef Arena* arena = &self.arena
        self.descent = descent
        self.frames = <Frame*>arena_alloc_zeroed(arena, (depth + 2) * sizeof(Frame))
        self.verdicts = <Verdict*>arena_alloc_zeroed(arena, descent.nodes.size * sizeof(Verdict))
        self.class_weights = <double*>arena_alloc_zeroed(arena, descent.goal.width * sizeof(double))
        if arena.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void prune(self) noexcept nogil:
        cdef Frame* frame = self.frames
        cdef Visit visit
        cdef double errors
        while self.descent.n_visits or frame != self.frames:
            if self.descent.n_visits > frame.base:
                visit = self.descent.pop()
                if not self.is_leaf(visit.node):
                    frame += 1
                    self.open(frame, visit)
                    continue
                errors = self.errors_as_leaf(visit)
            else:
                visit, errors = frame.visit, self.decide(frame)
                if errors < 0:
                    self.open(frame, visit)
                    continue
                frame -= 1
            frame.errors += errors
            if visit.node != NO_NODE:
                self.verdicts[visit.node] = Verdict(errors, visit.weight, visit.n_rows)

    cdef inline bint is_leaf(self, int32_t node) noexcept nogil:
        return node == NO_NODE or self.tests[node] < 0

    cdef void open(self, Frame* frame, Visit visit) noexcept nogil:
        cdef double heaviest = 0
        cdef Py_ssize_t i
        frame[0] = Frame(visit, self.descent.n_visits, NO_NODE, 0)
        self.descent.divide(visit, self.tests[visit.node])
        for i in range(frame.base, self.descent.n_visits):
            if self.descent.visits[i].weight > heaviest - TOLERANCE:  # the last of equals
                frame.heaviest = self.descent.visits[i].node
                heaviest = self.descent.visits[i].weight

    cdef double decide(self, const Frame* frame) noexcept nogil:
        """Return the node's errors, or -1 if a subtree was raised and must be pruned again."""
        cdef double as_leaf = self.errors_as_leaf(frame.visit), as_branch = as_leaf
        cdef bint may_raise = self.raising and not self.is_leaf(frame.heaviest)
        if may_raise:
            as_branch = self.errors_in_branch(frame.visit, frame.heaviest, frame.errors + MARGIN)
        if as_leaf < min(frame.errors, as_branch) + MARGIN:
            self.tests[frame.visit.node] = -1
            return as_leaf
        if may_raise and as_branch < frame.errors + MARGIN:
            self.tests[frame.visit.node] = self.tests[frame.heaviest]
            return -1
        return frame.errors

    cdef double errors_as_leaf(self, Visit visit) noexcept nogil:
        cdef const int32_t* labels = self.descent.goal.labels
        cdef double heaviest = 0
        cdef Py_ssize_t i
        for i in range(visit.start, visit.start + visit.n_rows):
            self.class_weights[labels[self.descent.rows[i]]] += self.descent.weights[i]
        if visit.n_rows < self.descent.goal.width:
            for i in range(visit.start, visit.start + visit.n_rows):
                heaviest = max(heaviest, self.class_weights[labels[self.descent.rows[i]]])
                self.class_weights[labels[self.descent.rows[i]]] = 0
        else:
            for i in range(self.descent.goal.width):
                heaviest = max(heaviest, self.class_weights[i])
                self.class_weights[i] = 0
        return estimated_errors(self.confidence, visit.weight, visit.weight - heaviest)

    cdef double errors_in_branch(self, Visit visit, int32_t branch, double enough) noexcept nogil:
        """The errors if all the rows took one branch; or any figure past `enough`, if they are."""
        cdef Py_ssize_t base = self.descent.n_visits
        cdef double errors = 0, added = 0, found
        cdef Verdict before
        visit.node = branch
        self.descent.push(visit)
        while self.descent.n_visits > base:
            visit = self.descent.pop()
            before = Verdict(0, 0, 0) if visit.node == NO_NODE else self.verdicts[visit.node]
            if visit.n_rows == before.n_rows and visit.weight == before.weight:
                found = before.errors  # no other rows came this way
            elif self.is_leaf(visit.node):
                found = self.errors_as_leaf(visit)
            else:
                self.descent.divide(visit, self.tests[visit.node])
                continue
            errors += found
            added += found - before.errors if visit.node != NO_NODE else 0
            # More whole rows never lower an estimate, so the leaves to come keep theirs at least.
            if errors > enough or (
                not self.descent.met_strays and self.verdicts[branch].errors + added > enough
            ):
                self.descent.n_visits = base
                return enough + 1
        return errors
