"""The order in which buds are grown, and how threads share them."""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free

from ..base.platform cimport atomic_add, atomic_load, atomic_swap
from ..base.thread_pool cimport ThreadPool
from .frontier cimport Frontier, OpenNode, buds_free, frontier_append, heap_pop, heap_push, work_in
from .grower cimport MOST_UNSHARED_WORK

cdef enum:
    LEAST_WORK_TO_DEAL_AGAIN = 1 << 12
    WORK_BETWEEN_CHECKS = 1 << 16


cdef dict grow_depth_first(Grower grower, uint64_t seed):
    cdef Schedule schedule = Schedule(grower)
    cdef OpenNode root = grower.plant(seed)
    with nogil:
        schedule.grow_depth_first(root)
    return grower.harvest()


@cython.final
@cython.internal
cdef class Schedule:
    cdef Grower grower
    cdef ThreadPool pool
    cdef Frontier waiting  # a heap
    cdef Frontier dealt  # to be claimed in this round, largest first
    cdef Frontier* handed_back  # by each member in this round
    cdef int n_members
    cdef int32_t n_claimed
    cdef int32_t someone_is_idle

    def __cinit__(self, Grower grower):
        self.grower, self.pool = grower, grower.pool
        self.handed_back = <Frontier*>calloc(self.pool.n_threads, sizeof(Frontier))
        if self.handed_back == NULL:
            raise MemoryError
        self.n_members = self.pool.n_threads

    def __dealloc__(self):
        buds_free(&self.waiting)
        buds_free(&self.dealt)
        for thread_id in range(self.n_members):
            buds_free(&self.handed_back[thread_id])
        free(self.handed_back)

    cdef void grow_depth_first(self, OpenNode root) noexcept nogil:
        """Give members whole subtrees, unless one node is most of the work: then its features."""
        cdef Py_ssize_t work = self.wait_by_size(&root), largest
        cdef OpenNode node
        while self.waiting.size and not self.pool.should_stop(0):
            largest = work_in(self.waiting.items)
            if largest < 16 * MOST_UNSHARED_WORK and (
                2 * largest * self.pool.n_threads <= 3 * work or largest < LEAST_WORK_TO_DEAL_AGAIN
            ):
                work = self.deal_round()
                continue
            node = heap_pop(&self.waiting)
            self.grower.grow_node(&node, self.handed_back, 0, self.grower.worth_sharing(&node))
            work += self.collect(self.handed_back) - largest

    cdef inline Py_ssize_t wait_by_size(self, OpenNode* node) noexcept nogil:
        node.priority = work_in(node)
        if not heap_push(&self.waiting, node):
            self.pool.out_of_memory()
        return work_in(node)

    cdef Py_ssize_t collect(self, Frontier* buds) noexcept nogil:
        """Make the buds wait, and return the work in them."""
        cdef Py_ssize_t i, work = 0
        for i in range(buds.size):
            work += self.wait_by_size(&buds.items[i])
        buds.size = 0
        return work

    cdef Py_ssize_t deal_round(self) noexcept nogil:
        """Grow subtrees until a member runs out of them, and return the work that is left."""
        cdef Py_ssize_t thread_id, work = 0
        cdef OpenNode node
        self.dealt.size = self.n_claimed = self.someone_is_idle = 0
        while self.waiting.size:
            node = heap_pop(&self.waiting)
            if not frontier_append(&self.dealt, &node):
                self.pool.out_of_memory()
        self.pool.run(round_job, <void*>self, self.pool.n_threads)
        for thread_id in range(self.pool.n_threads):
            work += self.collect(&self.handed_back[thread_id])
        return work

    cdef void take_part_in_round(self, int thread_id) noexcept nogil:
        cdef Py_ssize_t claimed = atomic_add(&self.n_claimed, 1)
        while claimed <= self.dealt.size:
            self.grow_subtree(&self.dealt.items[claimed - 1], thread_id)
            claimed = atomic_add(&self.n_claimed, 1)
        atomic_swap(&self.someone_is_idle, True)

    cdef void grow_subtree(self, OpenNode* root, int thread_id) noexcept nogil:
        """Depth first. What is left on the stack when another member falls idle is handed back."""
        cdef Frontier stack = self.handed_back[thread_id]  # a copy, off the cache line that all share
        cdef Py_ssize_t base = stack.size, work = 0
        cdef OpenNode node = root[0]
        root.slices, root.row_buffer = NULL, NULL
        while True:
            work += work_in(&node)
            self.grower.grow_node(&node, &stack, thread_id, False)
            if stack.size == base:
                break
            if work > WORK_BETWEEN_CHECKS:
                work = 0
                if self.pool.should_stop(thread_id):
                    break
            if atomic_load(&self.someone_is_idle) and (
                work_in(stack.items + base) >= LEAST_WORK_TO_DEAL_AGAIN
            ):
                break
            stack.size -= 1
            node = stack.items[stack.size]
        self.handed_back[thread_id] = stack


cdef void round_job(void* schedule, Py_ssize_t _item, int thread_id) noexcept nogil:
    (<Schedule>schedule).take_part_in_round(thread_id)
