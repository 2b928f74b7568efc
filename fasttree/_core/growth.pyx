"""The order in which buds are grown, and how threads share them."""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free

from .buds cimport Bud, Buds, buds_append, buds_free, heap_pop, heap_push, work_in
from .grower cimport MOST_UNSHARED_WORK
from .platform cimport atomic_add, atomic_load, atomic_swap
from .team cimport Team

cdef enum:
    LEAST_WORK_TO_DEAL_AGAIN = 1 << 12
    WORK_BETWEEN_CHECKS = 1 << 16


cdef dict grow_fully(Grower grower, uint64_t seed):
    cdef Schedule schedule = Schedule(grower)
    cdef Bud root = grower.plant(seed)
    with nogil:
        schedule.grow_fully(root)
    return grower.harvest()


@cython.final
@cython.internal
cdef class Schedule:
    cdef Grower grower
    cdef Team team
    cdef Buds waiting  # a heap
    cdef Buds dealt  # to be claimed in this round, largest first
    cdef Buds* handed_back  # by each member in this round
    cdef int n_members
    cdef int32_t n_claimed
    cdef int32_t someone_is_idle

    def __cinit__(self, Grower grower):
        self.grower, self.team = grower, grower.team
        self.handed_back = <Buds*>calloc(self.team.size, sizeof(Buds))
        if self.handed_back == NULL:
            raise MemoryError
        self.n_members = self.team.size

    def __dealloc__(self):
        buds_free(&self.waiting)
        buds_free(&self.dealt)
        for member in range(self.n_members):
            buds_free(&self.handed_back[member])
        free(self.handed_back)

    cdef void grow_fully(self, Bud root) noexcept nogil:
        """Give members whole subtrees, unless one node is most of the work: then its features."""
        cdef Py_ssize_t work = self.wait_by_size(&root), largest
        cdef Bud bud
        while self.waiting.size and not self.team.stopped(0):
            largest = work_in(self.waiting.items)
            if largest < 16 * MOST_UNSHARED_WORK and (
                2 * largest * self.team.size <= 3 * work or largest < LEAST_WORK_TO_DEAL_AGAIN
            ):
                work = self.deal_round()
                continue
            bud = heap_pop(&self.waiting)
            self.grower.grow(&bud, self.handed_back, 0, self.grower.worth_sharing(&bud))
            work += self.collect(self.handed_back) - largest

    cdef inline Py_ssize_t wait_by_size(self, Bud* bud) noexcept nogil:
        bud.priority = work_in(bud)
        if not heap_push(&self.waiting, bud):
            self.team.out_of_memory()
        return work_in(bud)

    cdef Py_ssize_t collect(self, Buds* buds) noexcept nogil:
        """Make the buds wait, and return the work in them."""
        cdef Py_ssize_t i, work = 0
        for i in range(buds.size):
            work += self.wait_by_size(&buds.items[i])
        buds.size = 0
        return work

    cdef Py_ssize_t deal_round(self) noexcept nogil:
        """Grow subtrees until a member runs out of them, and return the work that is left."""
        cdef Py_ssize_t member, work = 0
        cdef Bud bud
        self.dealt.size = self.n_claimed = self.someone_is_idle = 0
        while self.waiting.size:
            bud = heap_pop(&self.waiting)
            if not buds_append(&self.dealt, &bud):
                self.team.out_of_memory()
        self.team.run(round_job, <void*>self, self.team.size)
        for member in range(self.team.size):
            work += self.collect(&self.handed_back[member])
        return work

    cdef void take_part_in_round(self, int member) noexcept nogil:
        cdef Py_ssize_t claimed = atomic_add(&self.n_claimed, 1)
        while claimed <= self.dealt.size:
            self.grow_subtree(&self.dealt.items[claimed - 1], member)
            claimed = atomic_add(&self.n_claimed, 1)
        atomic_swap(&self.someone_is_idle, True)

    cdef void grow_subtree(self, Bud* root, int member) noexcept nogil:
        """Depth first. What is left on the stack when another member falls idle is handed back."""
        cdef Buds stack = self.handed_back[member]  # a copy, off the cache line that all share
        cdef Py_ssize_t base = stack.size, work = 0
        cdef Bud bud = root[0]
        root.spans, root.lot = NULL, NULL
        while True:
            work += work_in(&bud)
            self.grower.grow(&bud, &stack, member, False)
            if stack.size == base:
                break
            if work > WORK_BETWEEN_CHECKS:
                work = 0
                if self.team.stopped(member):
                    break
            if atomic_load(&self.someone_is_idle) and (
                work_in(stack.items + base) >= LEAST_WORK_TO_DEAL_AGAIN
            ):
                break
            stack.size -= 1
            bud = stack.items[stack.size]
        self.handed_back[member] = stack


cdef void round_job(void* schedule, Py_ssize_t _item, int member) noexcept nogil:
    (<Schedule>schedule).take_part_in_round(member)
