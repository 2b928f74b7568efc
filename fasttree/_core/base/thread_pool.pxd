# Fork-join thread pool: the calling thread (id 0) and workers that last for one `with` block.
# No thread outlives the block, so a forked child process inherits no pool to repair.
#
# - Only thread 0 calls `run`, a parallel for loop. Items are claimed one at a time, so a thread
#   that is descheduled delays only the item that it holds.
# - Which thread gets an item is arbitrary: a job's result must not depend on it.
# - Once stopped, by Ctrl-C or a failed allocation, the pool skips all remaining items. Long jobs
#   poll `should_stop` and return early. Results are valid only if `raise_if_stopped` returns.
from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int32_t, int64_t

ctypedef void (*Job)(void* context, Py_ssize_t item, int thread_id) noexcept nogil


cdef struct WorkerSlot:
    PyThread_type_lock lock  # always held; releasing it wakes the thread
    int32_t is_sleeping


cdef struct PoolState:  # shared by the threads; the last one to exit frees it
    Job job
    void* context
    int32_t n_items, n_unclaimed, n_unfinished
    int32_t is_stopped, is_shut_down
    int32_t n_started, n_references, n_threads
    WorkerSlot* slots


cdef class ThreadPool:
    cdef PoolState* state
    cdef readonly int n_threads
    cdef int64_t next_signal_check
    cdef int64_t idle_since  # when thread 0 ran out of items in the last `run`
    cdef object interruption
    cdef object trace  # see `set_trace`

    cdef void run(self, Job job, void* context, Py_ssize_t n_items) noexcept nogil
    cdef void run_traced(self, Job job, void* context, Py_ssize_t n_items) noexcept with gil
    cdef bint should_stop(self, int thread_id) noexcept nogil  # thread 0 also checks for Ctrl-C
    cdef bint is_stopped(self) noexcept nogil
    cdef int raise_if_stopped(self) except -1
    cdef void out_of_memory(self) noexcept nogil
    cdef void check_signals(self) noexcept with gil
