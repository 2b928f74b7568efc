# A team is the calling thread (member 0) and helper threads that last for one `with` block.
# Nothing outlives the block, so a forked child inherits no pool to repair.
#
# - Only member 0 calls `run`. Items are claimed one at a time, so a member that is kept off
#   its core delays nothing but the item it holds.
# - Which member gets an item is arbitrary: a job's result must not depend on it.
# - Once stopped, by Ctrl-C or for want of memory, a team skips all remaining items. Long jobs
#   ask `should_stop` and return early. Results are void until `raise_if_stopped` has passed.
from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int32_t, int64_t

ctypedef void (*Job)(void* context, Py_ssize_t item, int thread_id) noexcept nogil


cdef struct Bed:
    PyThread_type_lock lock  # held, except to wake the sleeper
    int32_t occupied


cdef struct Crew:  # what the threads share; the last one to leave frees it
    Job job
    void* context
    int32_t n_items
    int32_t unclaimed
    int32_t unfinished
    int32_t stopped
    int32_t dismissed
    int32_t n_arrived
    int32_t n_present
    int32_t size
    Bed* beds


cdef class ThreadPool:
    cdef Crew* crew
    cdef readonly int n_threads
    cdef int64_t next_signal_check
    cdef int64_t idle_since  # when member 0 ran out of items in the last run
    cdef object interruption

    cdef void run(self, Job job, void* context, Py_ssize_t n_items) noexcept nogil
    cdef bint should_stop(self, int thread_id) noexcept nogil
    cdef bint is_stopped(self) noexcept nogil
    cdef int raise_if_stopped(self) except -1
    cdef void out_of_memory(self) noexcept nogil
    cdef void check_signals(self) noexcept with gil
