"""Fork-join thread pool that runs without the GIL and responds to Ctrl-C."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport NOWAIT_LOCK, PyThread_acquire_lock, PyThread_release_lock
# Before Python 3.13 the monotonic clock of Windows ticks every 15.6 ms, far longer than a spin.
from cpython.time cimport perf_counter_ns
from libc.stdlib cimport calloc, free

from .platform cimport atomic_add, atomic_load, atomic_swap, move_to_other_cpu, pause, yield_cpu


cdef extern from "pythread.h" nogil:
    const unsigned long PYTHREAD_INVALID_THREAD_ID
    unsigned long PyThread_start_new_thread(void (*start)(void*) noexcept nogil, void* argument)
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock lock)
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int signals)


cdef enum:
    BUSY_NANOSECONDS = 10_000  # after this a waiting thread yields its core, which may be shared
    SPIN_NANOSECONDS = 200_000  # longer than the usual serial work between two jobs
    SLEEP_MICROSECONDS = 50_000
    SIGNAL_CHECK_NANOSECONDS = 50_000_000

ctypedef bint (*WaitCondition)(PoolState* state) noexcept nogil

cdef object current_trace = None


def set_trace(trace):
    """Measure how work would divide among cores that this machine lacks; None stops that.

    A new pool of several threads then starts none. The caller runs the items of each parallel loop
    in turn, and passes a list of their times, in nanoseconds, to `trace`.
    """
    global current_trace
    current_trace = trace


@cython.final
cdef class ThreadPool:
    """The threads of one call. Use as a context manager."""

    def __cinit__(self, int n_threads):
        cdef size_t size = sizeof(PoolState) + n_threads * sizeof(WorkerSlot)
        cdef PoolState* state = <PoolState*>calloc(1, size)
        cdef unsigned long thread
        cdef int thread_id
        if state == NULL:
            raise MemoryError
        self.state = state
        self.next_signal_check = perf_counter_ns() + SIGNAL_CHECK_NANOSECONDS
        state.slots = <WorkerSlot*>(state + 1)
        state.n_references = 1
        state.n_threads = self.n_threads = n_threads
        self.trace = current_trace if n_threads > 1 else None
        if n_threads == 1 or self.trace is not None:
            return
        for thread_id in range(n_threads):
            state.slots[thread_id].lock = PyThread_allocate_lock()
            if state.slots[thread_id].lock == NULL:
                raise MemoryError
            PyThread_acquire_lock(state.slots[thread_id].lock, NOWAIT_LOCK)
        for _ in range(1, n_threads):
            atomic_add(&state.n_references, 1)
            thread = PyThread_start_new_thread(worker_main, state)
            # A worker that fails to start costs only time: the others claim its items.
            if thread == PYTHREAD_INVALID_THREAD_ID:
                atomic_add(&state.n_references, -1)
            else:
                move_to_other_cpu(thread)

    def __dealloc__(self):
        if self.state != NULL:
            shut_down(self.state)
            release(self.state)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        shut_down(self.state)
        if exception[0] is None:
            self.raise_if_stopped()

    def interrupt(self):
        """From any thread: stop the work, which then raises KeyboardInterrupt."""
        self.interruption = KeyboardInterrupt()
        atomic_swap(&self.state.is_stopped, True)
        shut_down(self.state)

    cdef int raise_if_stopped(self) except -1:
        interruption, self.interruption = self.interruption, None
        if interruption is not None:
            raise interruption
        if atomic_load(&self.state.is_stopped):
            raise MemoryError("fasttree ran out of memory")
        return 0

    cdef void run(self, Job job, void* context, Py_ssize_t n_items) noexcept nogil:
        cdef PoolState* state = self.state
        cdef int thread_id
        if n_items <= 0:
            return
        if self.trace is not None:
            self.run_traced(job, context, n_items)
            return
        state.job, state.context = job, context
        state.n_items = state.n_unfinished = <int32_t>n_items
        atomic_swap(&state.n_unclaimed, state.n_items - 1)  # item 0 is for this thread's cache
        for thread_id in range(1, min(state.n_threads, n_items)):
            wake(state, thread_id)
        run_item(state, 0, 0)
        self.should_stop(0)
        while run_next_item(state, 0):
            self.should_stop(0)
        self.idle_since = perf_counter_ns()
        while not wait_for(state, 0, all_finished):
            self.should_stop(0)

    cdef void run_traced(self, Job job, void* context, Py_ssize_t n_items) noexcept with gil:
        cdef Py_ssize_t item
        cdef int64_t started
        times = []
        for item in range(n_items):
            started = perf_counter_ns()
            if not self.should_stop(0):
                job(context, item, 0)
            times.append(perf_counter_ns() - started)
        self.trace(times)
        self.idle_since = perf_counter_ns()

    cdef bint should_stop(self, int thread_id) noexcept nogil:
        if thread_id == 0 and perf_counter_ns() > self.next_signal_check:
            self.check_signals()
            self.next_signal_check = perf_counter_ns() + SIGNAL_CHECK_NANOSECONDS
        return self.is_stopped()

    cdef bint is_stopped(self) noexcept nogil:
        return atomic_load(&self.state.is_stopped)

    cdef void out_of_memory(self) noexcept nogil:
        atomic_swap(&self.state.is_stopped, True)

    cdef void check_signals(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as interruption:
            self.interruption = interruption
            atomic_swap(&self.state.is_stopped, True)


cdef void worker_main(void* shared) noexcept nogil:
    cdef PoolState* state = <PoolState*>shared
    cdef int thread_id = atomic_add(&state.n_started, 1)
    while not atomic_load(&state.is_shut_down):
        if wait_for(state, thread_id, has_work_or_shutdown):
            run_next_item(state, thread_id)
    release(state)


cdef bint run_next_item(PoolState* state, int thread_id) noexcept nogil:
    cdef int32_t n_left = atomic_add(&state.n_unclaimed, -1)
    if n_left >= 0:  # the job cannot change while this item is unfinished
        run_item(state, state.n_items - 1 - n_left, thread_id)
    return n_left >= 0


cdef inline void run_item(PoolState* state, Py_ssize_t item, int thread_id) noexcept nogil:
    if not atomic_load(&state.is_stopped):
        state.job(state.context, item, thread_id)
    if atomic_add(&state.n_unfinished, -1) == 0 and thread_id != 0:
        wake(state, 0)


cdef bint has_work_or_shutdown(PoolState* state) noexcept nogil:
    return atomic_load(&state.n_unclaimed) > 0 or atomic_load(&state.is_shut_down)


cdef bint all_finished(PoolState* state) noexcept nogil:
    return atomic_load(&state.n_unfinished) == 0


cdef bint wait_for(PoolState* state, int thread_id, WaitCondition condition) noexcept nogil:
    """Spin briefly, then sleep, so as not to starve a working thread. False on a timeout."""
    cdef WorkerSlot* slot = &state.slots[thread_id]
    cdef int64_t started, waited = 0
    if condition(state):
        return True
    started = perf_counter_ns()
    while waited < SPIN_NANOSECONDS:
        if condition(state):
            return True
        if waited < BUSY_NANOSECONDS:
            pause()
        else:
            yield_cpu()
        waited = perf_counter_ns() - started
    atomic_swap(&slot.is_sleeping, True)
    if not condition(state) and PyThread_acquire_lock_timed(slot.lock, SLEEP_MICROSECONDS, 0) == 1:
        return condition(state)
    if not atomic_swap(&slot.is_sleeping, False):
        PyThread_acquire_lock_timed(slot.lock, -1, 0)  # consume the wake-up that is on its way
    return condition(state)


cdef void wake(PoolState* state, int thread_id) noexcept nogil:
    if atomic_swap(&state.slots[thread_id].is_sleeping, False):
        PyThread_release_lock(state.slots[thread_id].lock)


cdef void shut_down(PoolState* state) noexcept nogil:
    cdef int thread_id
    atomic_swap(&state.is_shut_down, True)
    for thread_id in range(1, state.n_threads):
        wake(state, thread_id)


cdef void release(PoolState* state) noexcept nogil:
    cdef int thread_id
    if atomic_add(&state.n_references, -1) == 0:
        for thread_id in range(state.n_threads):
            if state.slots[thread_id].lock != NULL:
                PyThread_release_lock(state.slots[thread_id].lock)
                PyThread_free_lock(state.slots[thread_id].lock)
        free(state)
