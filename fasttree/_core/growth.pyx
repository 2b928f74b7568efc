"""The order in which buds are grown, and how threads share them."""

cimport cython
from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport calloc, free

from .buds cimport Bud, Buds, buds_append, buds_free, heap_pop, heap_push
from .grower cimport Grower
from .platform cimport atomic_add, atomic_load, atomic_swap
from .search cimport Search
from .targets cimport Targets
from .team cimport Team

cdef enum:  # work is rows times features
    LEAST_SHARED_WORK = 1 << 15
    LEAST_WORK_TO_DEAL_AGAIN = 1 << 12
    WORK_BETWEEN_CHECKS = 1 << 16
    MOST_UNSHARED_WORK = 1 << 21  # above it even a lone thread works in portions, to heed Ctrl-C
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
    cdef Buds dealt  # to be claimed in this round, largest first
    cdef Buds* handed_back  # by each member in this round
    cdef int32_t n_claimed
    cdef int32_t someone_is_idle

    def __cinit__(self, Grower grower):
        self.grower, self.team = grower, grower.team
        self.handed_back = <Buds*>calloc(self.team.size, sizeof(Buds))
        if self.handed_back == NULL:
            raise MemoryError

    def __dealloc__(self):
        buds_free(&self.waiting)
        buds_free(&self.dealt)
        free(self.handed_back)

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
        """Give members whole subtrees, unless one node is most of the work: then its features."""
        cdef Py_ssize_t work = self.wait_by_size(&root), largest
        cdef Bud bud
        cdef Bud[2] children
        cdef bint shared
        while self.waiting.size and not self.team.stopped(0):
            largest = work_in(self.waiting.items)
            if largest < 16 * MOST_UNSHARED_WORK and (
                2 * largest * self.team.size <= 3 * work or largest < LEAST_WORK_TO_DEAL_AGAIN
            ):
                work = self.deal_round()
                continue
            bud = heap_pop(&self.waiting)
            work -= largest
            shared = self.worth_sharing(&bud)
            if self.grower.examine(&bud, 0, shared) and self.grower.divide(
                &bud, children, 0, shared
            ):
                work += self.wait_by_size(&children[0]) + self.wait_by_size(&children[1])

    cdef inline Py_ssize_t wait_by_size(self, Bud* bud) noexcept nogil:
        bud.priority = work_in(bud)
        self.wait(bud)
        return work_in(bud)

    cdef Py_ssize_t deal_round(self) noexcept nogil:
        """Grow subtrees until a member runs out of them, and return the work that is left."""
        cdef Py_ssize_t member, work = 0
        cdef Buds* buds
        cdef Bud bud
        self.dealt.size = self.n_claimed = self.someone_is_idle = 0
        while self.waiting.size:
            bud = heap_pop(&self.waiting)
            if not buds_append(&self.dealt, &bud):
                self.team.out_of_memory()
        self.team.run(round_job, <void*>self, self.team.size)
        for member in range(self.team.size):
            buds = &self.handed_back[member]
            while buds.size:
                buds.size -= 1
                work += self.wait_by_size(&buds.items[buds.size])
            buds_free(buds)
        return work

    cdef void take_part_in_round(self, int member) noexcept nogil:
        cdef Py_ssize_t claimed = atomic_add(&self.n_claimed, 1)
        while claimed <= self.dealt.size:
            self.grow_subtree(&self.dealt.items[claimed - 1], member)
            claimed = atomic_add(&self.n_claimed, 1)
        atomic_swap(&self.someone_is_idle, True)

    cdef void grow_subtree(self, Bud* root, int member) noexcept nogil:
        cdef Bud[DEEPEST_STACK] stack
        cdef Bud[2] children
        cdef Py_ssize_t height = 1, work = 0
        cdef bint right_is_larger
        stack[0] = root[0]
        root.spans = NULL
        while height:
            height -= 1
            work += work_in(&stack[height])
            if self.grower.examine(&stack[height], member, False) and self.grower.divide(
                &stack[height], children, member, False
            ):
                right_is_larger = children[1].n_rows > children[0].n_rows
                stack[height] = children[right_is_larger]
                stack[height + 1] = children[not right_is_larger]
                height += 2
            if work > WORK_BETWEEN_CHECKS:
                work = 0
                if self.team.stopped(member):
                    break
            if height and work_in(stack) >= LEAST_WORK_TO_DEAL_AGAIN:
                if atomic_load(&self.someone_is_idle):
                    break
        while height:
            height -= 1
            if not buds_append(&self.handed_back[member], &stack[height]):
                self.team.out_of_memory()


cdef void round_job(void* schedule, Py_ssize_t _item, int member) noexcept nogil:
    (<Schedule>schedule).take_part_in_round(member)
