"""The order in which buds are grown, and how threads share them."""

cimport cython
from libc.stdint cimport uint64_t
from libc.stdlib cimport free

from .buds cimport Bud, Buds, buds_append, buds_free, heap_pop, heap_push
from .grower cimport Grower
from .search cimport Search
from .targets cimport Targets
from .team cimport Team

cdef enum:
    SUBTREES_PER_MEMBER = 4
    LEAST_SHARED_WORK = 1 << 14  # rows times features
    WORK_BETWEEN_CHECKS = 1 << 16
    MOST_UNSHARED_WORK = 1 << 20  # above it a node goes through the team, which heeds Ctrl-C
    DEEPEST_STACK = 64  # the smaller child goes first, so sizes at least halve down the stack


def grow(Search search, Targets targets, dict rules, max_leaves, uint64_t seed):
    """Grow a binary tree, best split first if `max_leaves` is not None, and return its arrays."""
    cdef Grower grower = Grower(search, targets, rules)
    cdef Schedule schedule = Schedule(grower)
    cdef Py_ssize_t n_splits = -1 if max_leaves is None else max_leaves - 1
    cdef Bud root = grower.plant(seed)
    with nogil:
        if n_splits < 0:
            schedule.grow_fully(root)
        else:
            schedule.grow_best_first(root, n_splits)
    grower.team.raise_if_stopped()
    return grower.harvest()


cdef inline Py_ssize_t work_in(const Bud* bud) noexcept nogil:
    return <Py_ssize_t>bud.n_rows * bud.n_spans


@cython.final
cdef class Schedule:
    cdef Grower grower
    cdef Team team
    cdef Buds waiting  # a heap
    cdef Buds subtrees

    def __cinit__(self, Grower grower):
        self.grower, self.team = grower, grower.team

    def __dealloc__(self):
        buds_free(&self.waiting)
        buds_free(&self.subtrees)

    cdef inline bint worth_sharing(self, const Bud* bud) noexcept nogil:
        return work_in(bud) >= (LEAST_SHARED_WORK if self.team.size > 1 else MOST_UNSHARED_WORK)

    cdef inline void wait(self, const Bud* bud) noexcept nogil:
        if not heap_push(&self.waiting, bud):
            self.team.out_of_memory()

    cdef void grow_best_first(self, Bud root, Py_ssize_t n_splits) noexcept nogil:
        cdef Bud bud
        cdef Bud[2] children
        cdef int side
        if self.team.stopped(0):
            free(root.spans)
        elif self.grower.examine(&root, 0, self.worth_sharing(&root)):
            self.wait(&root)
        while n_splits and self.waiting.size and not self.team.stopped(0):
            bud = heap_pop(&self.waiting)
            n_splits -= 1
            if not self.grower.divide(&bud, children, 0, self.worth_sharing(&bud)):
                return
            for side in range(2):
                if n_splits == 0 or self.team.stopped(0):
                    children[side].n_spans = 0
                if self.grower.examine(&children[side], 0, self.worth_sharing(&children[side])):
                    self.wait(&children[side])

    cdef void grow_fully(self, Bud root) noexcept nogil:
        """Share out the features of the largest nodes; then share out whole subtrees."""
        cdef Py_ssize_t most_rows = root.n_rows // (SUBTREES_PER_MEMBER * self.team.size)
        cdef Bud bud
        cdef Bud[2] children
        cdef bint shared
        cdef int side
        root.priority = root.n_rows
        self.wait(&root)
        while self.waiting.size and not self.team.stopped(0):
            bud = heap_pop(&self.waiting)
            shared = self.worth_sharing(&bud)
            if bud.n_rows <= most_rows and work_in(&bud) < 16 * MOST_UNSHARED_WORK:
                if not buds_append(&self.subtrees, &bud):
                    self.team.out_of_memory()
            elif self.grower.examine(&bud, 0, shared) and self.grower.divide(
                &bud, children, 0, shared
            ):
                for side in range(2):
                    children[side].priority = children[side].n_rows
                    self.wait(&children[side])
        self.team.run(subtree_job, <void*>self, self.subtrees.size)

    cdef void grow_subtree(self, Py_ssize_t index, int member) noexcept nogil:
        cdef Bud[DEEPEST_STACK] stack
        cdef Bud[2] children
        cdef Py_ssize_t height = 1, work = 0
        cdef bint stopped = False, right_is_larger
        stack[0] = self.subtrees.items[index]
        self.subtrees.items[index].spans = NULL
        while height:
            height -= 1
            work += work_in(&stack[height])
            if work > WORK_BETWEEN_CHECKS:
                work, stopped = 0, self.team.stopped(member)
            if stopped:
                free(stack[height].spans)
            elif self.grower.examine(&stack[height], member, False) and self.grower.divide(
                &stack[height], children, member, False
            ):
                right_is_larger = children[1].n_rows > children[0].n_rows
                stack[height] = children[right_is_larger]
                stack[height + 1] = children[not right_is_larger]
                height += 2


cdef void subtree_job(void* schedule, Py_ssize_t index, int member) noexcept nogil:
    (<Schedule>schedule).grow_subtree(index, member)
