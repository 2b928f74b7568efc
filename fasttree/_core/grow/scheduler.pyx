"""Depth-first growth: threads get whole subtrees, or share the features of one dominant node."""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free

from ..base.platform cimport atomic_load, atomic_swap
from ..base.thread_pool cimport ThreadPool
from .frontier cimport (
    Frontier, OpenNode, frontier_append, frontier_free, heap_pop, heap_push, work_in,
)
from .grower cimport MAX_SERIAL_WORK

cdef enum:
    MIN_WORK_TO_REBALANCE = 1 << 12
    WORK_BETWEEN_SIGNAL_CHECKS = 1 << 16


cdef dict grow_depth_first(Grower grower, uint64_t seed):
    cdef Scheduler scheduler = Scheduler(grower)
    cdef OpenNode root = grower.make_root(seed)
    with nogil:
        scheduler.run(root)
    return grower.to_arrays()


@cython.final
@cython.internal
cdef class Scheduler:
    cdef Grower grower
    cdef ThreadPool pool
    cdef Frontier waiting  # a heap, by work
    cdef Frontier queue  # to be claimed in this round, largest first
    cdef Frontier* unfinished  # what each thread leaves of this round
    cdef int n_threads
    cdef int32_t has_idle_thread

    def __cinit__(self, Grower grower):
        self.grower, self.pool = grower, grower.pool
        self.unfinished = <Frontier*>calloc(self.pool.n_threads, sizeof(Frontier))
        if self.unfinished == NULL:
            raise MemoryError
        self.n_threads = self.pool.n_threads

    def __dealloc__(self):
        frontier_free(&self.waiting)
        frontier_free(&self.queue)
        for i in range(self.n_threads):
            frontier_free(&self.unfinished[i])
        free(self.unfinished)

    cdef void run(self, OpenNode root) noexcept nogil:
        cdef Py_ssize_t work = self.push(&root), largest
        cdef OpenNode node
        while self.waiting.size and not self.pool.should_stop(0):
            largest = work_in(self.waiting.items)
            if largest < 16 * MAX_SERIAL_WORK and (
                2 * largest * self.n_threads <= 3 * work or largest < MIN_WORK_TO_REBALANCE
            ):
                work = self.run_round()
            else:
                node = heap_pop(&self.waiting)
                self.grower.grow_node(&node, self.unfinished, 0, self.grower.is_large(&node))
                work += self.push_all(self.unfinished) - largest

    cdef inline Py_ssize_t push(self, OpenNode* node) noexcept nogil:
        node.priority = work_in(node)
        if not heap_push(&self.waiting, node):
            self.pool.out_of_memory()
        return work_in(node)

    cdef Py_ssize_t push_all(self, Frontier* nodes) noexcept nogil:
        """Move the nodes to `waiting`, and return the work in them."""
        cdef Py_ssize_t i, work = 0
        for i in range(nodes.size):
            work += self.push(&nodes.items[i])
        nodes.size = 0
        return work

    cdef Py_ssize_t run_round(self) noexcept nogil:
        """Grow subtrees until a thread runs out of them, and return the work that is left."""
        cdef Py_ssize_t i, work = 0
        cdef OpenNode node
        self.queue.size = self.has_idle_thread = 0
        while self.waiting.size:
            node = heap_pop(&self.waiting)
            if not frontier_append(&self.queue, &node):
                self.pool.out_of_memory()
        self.pool.run(round_job, <void*>self, self.queue.size + 1)
        for i in range(self.n_threads):
            work += self.push_all(&self.unfinished[i])
        return work

    cdef void grow_subtree(self, OpenNode* root, int thread_id) noexcept nogil:
        """When another thread becomes idle, the nodes on the stack are left for the next round."""
        cdef Frontier stack = self.unfinished[thread_id]  # a copy, against false sharing
        cdef Py_ssize_t base = stack.size, work = 0
        cdef OpenNode node = root[0]
        root.slices, root.row_buffer = NULL, NULL  # `node` owns them
        while True:
            work += work_in(&node)
            self.grower.grow_node(&node, &stack, thread_id, False)
            if stack.size == base:
                break
            if work > WORK_BETWEEN_SIGNAL_CHECKS:
                work = 0
                if self.pool.should_stop(thread_id):
                    break
            if atomic_load(&self.has_idle_thread) and (
                work_in(stack.items + base) >= MIN_WORK_TO_REBALANCE
            ):
                break
            stack.size -= 1
            node = stack.items[stack.size]
        self.unfinished[thread_id] = stack


cdef void round_job(void* scheduler, Py_ssize_t item, int thread_id) noexcept nogil:
    """The item after the subtrees goes to the first thread that finds none left."""
    if item < (<Scheduler>scheduler).queue.size:
        (<Scheduler>scheduler).grow_subtree(&(<Scheduler>scheduler).queue.items[item], thread_id)
    else:
        atomic_swap(&(<Scheduler>scheduler).has_idle_thread, True)
