"""Fork and join without the GIL, with Ctrl-C."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport NOWAIT_LOCK, PyThread_acquire_lock, PyThread_release_lock
# Before Python 3.13 the monotonic clock of Windows ticks every 15.6 ms, far longer than a spin.
from cpython.time cimport perf_counter_ns
from libc.stdlib cimport calloc, free

from .platform cimport atomic_add, atomic_load, atomic_swap, give_way, pause


cdef extern from "pythread.h" nogil:
    const unsigned long PYTHREAD_INVALID_THREAD_ID
    unsigned long PyThread_start_new_thread(void (*start)(void*) noexcept nogil, void* argument)
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock lock)
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int signals)


cdef enum:
    EAGER_NANOSECONDS = 10_000  # after these a waiting thread offers its core, which may be shared
    SPIN_NANOSECONDS = 200_000  # bridges the serial work between two jobs
    NAP_MICROSECONDS = 50_000
    SIGNAL_CHECK_NANOSECONDS = 50_000_000

ctypedef bint (*Condition)(Crew* crew) noexcept nogil


@cython.final
cdef class ThreadPool:
    """The threads of one call. Use as a context manager."""

    def __cinit__(self, int n_threads):
        cdef Crew* crew = <Crew*>calloc(1, sizeof(Crew) + n_threads * sizeof(Bed))
        cdef int thread_id
        if crew == NULL:
            raise MemoryError
        self.crew = crew
        self.next_signal_check = perf_counter_ns() + SIGNAL_CHECK_NANOSECONDS
        crew.beds = <Bed*>(crew + 1)
        crew.n_present = 1
        crew.size = self.n_threads = n_threads
        if n_threads == 1:
            return
        for thread_id in range(n_threads):
            crew.beds[thread_id].lock = PyThread_allocate_lock()
            if crew.beds[thread_id].lock == NULL:
                raise MemoryError
            PyThread_acquire_lock(crew.beds[thread_id].lock, NOWAIT_LOCK)
        for _ in range(1, n_threads):
            atomic_add(&crew.n_present, 1)
            # A helper that cannot start costs only time: the others claim its items.
            if PyThread_start_new_thread(help_out, crew) == PYTHREAD_INVALID_THREAD_ID:
                atomic_add(&crew.n_present, -1)

    def __dealloc__(self):
        if self.crew != NULL:
            dismiss(self.crew)
            leave(self.crew)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        dismiss(self.crew)
        if exception[0] is None:
            self.raise_if_stopped()

    def interrupt(self):
        """From any thread: stop the work, which then raises KeyboardInterrupt."""
        self.interruption = KeyboardInterrupt()
        atomic_swap(&self.crew.stopped, True)

    cdef int raise_if_stopped(self) except -1:
        interruption, self.interruption = self.interruption, None
        if interruption is not None:
            raise interruption
        if atomic_load(&self.crew.stopped):
            raise MemoryError("fasttree ran out of memory")
        return 0

    cdef void run(self, Job job, void* context, Py_ssize_t n_items) noexcept nogil:
        cdef Crew* crew = self.crew
        cdef int thread_id
        if n_items <= 0:
            return
        crew.job, crew.context = job, context
        crew.n_items = crew.unfinished = <int32_t>n_items
        atomic_swap(&crew.unclaimed, crew.n_items - 1)  # the first stays in this thread's cache
        for thread_id in range(1, min(crew.size, n_items)):
            wake(crew, thread_id)
        do_item(crew, 0, 0)
        self.should_stop(0)
        while do_next_item(crew, 0):
            self.should_stop(0)
        self.idle_since = perf_counter_ns()
        while not wait_a_while(crew, 0, all_finished):
            self.should_stop(0)

    cdef bint should_stop(self, int thread_id) noexcept nogil:
        if thread_id == 0 and perf_counter_ns() > self.next_signal_check:
            self.check_signals()
            self.next_signal_check = perf_counter_ns() + SIGNAL_CHECK_NANOSECONDS
        return self.is_stopped()

    cdef bint is_stopped(self) noexcept nogil:
        return atomic_load(&self.crew.stopped)

    cdef void out_of_memory(self) noexcept nogil:
        atomic_swap(&self.crew.stopped, True)

    cdef void check_signals(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as interruption:
            self.interruption = interruption
            atomic_swap(&self.crew.stopped, True)


cdef void help_out(void* shared) noexcept nogil:
    cdef Crew* crew = <Crew*>shared
    cdef int thread_id = atomic_add(&crew.n_arrived, 1)
    while not atomic_load(&crew.dismissed):
        if wait_a_while(crew, thread_id, has_news):
            do_next_item(crew, thread_id)
    leave(crew)


cdef bint do_next_item(Crew* crew, int thread_id) noexcept nogil:
    cdef int32_t n_left = atomic_add(&crew.unclaimed, -1)
    if n_left >= 0:  # the job cannot change while this item is unfinished
        do_item(crew, crew.n_items - 1 - n_left, thread_id)
    return n_left >= 0


cdef inline void do_item(Crew* crew, Py_ssize_t item, int thread_id) noexcept nogil:
    if not atomic_load(&crew.stopped):
        crew.job(crew.context, item, thread_id)
    if atomic_add(&crew.unfinished, -1) == 0 and thread_id != 0:
        wake(crew, 0)


cdef bint has_news(Crew* crew) noexcept nogil:
    return atomic_load(&crew.unclaimed) > 0 or atomic_load(&crew.dismissed)


cdef bint all_finished(Crew* crew) noexcept nogil:
    return atomic_load(&crew.unfinished) == 0


cdef bint wait_a_while(Crew* crew, int thread_id, Condition holds) noexcept nogil:
    """Spin briefly, then sleep, so that a waiting thread does not starve a working one."""
    cdef Bed* bed = &crew.beds[thread_id]
    cdef int64_t started, waited = 0
    if holds(crew):
        return True
    started = perf_counter_ns()
    while waited < SPIN_NANOSECONDS:
        if holds(crew):
            return True
        if waited < EAGER_NANOSECONDS:
            pause()
        else:
            give_way()
        waited = perf_counter_ns() - started
    atomic_swap(&bed.occupied, True)
    if not holds(crew) and PyThread_acquire_lock_timed(bed.lock, NAP_MICROSECONDS, 0) == 1:
        return holds(crew)
    if not atomic_swap(&bed.occupied, False):
        PyThread_acquire_lock_timed(bed.lock, -1, 0)  # take the wake-up that is on its way
    return holds(crew)


cdef void wake(Crew* crew, int thread_id) noexcept nogil:
    if atomic_swap(&crew.beds[thread_id].occupied, False):
        PyThread_release_lock(crew.beds[thread_id].lock)


cdef void dismiss(Crew* crew) noexcept nogil:
    cdef int thread_id
    atomic_swap(&crew.dismissed, True)
    for thread_id in range(1, crew.size):
        wake(crew, thread_id)


cdef void leave(Crew* crew) noexcept nogil:
    cdef int thread_id
    if atomic_add(&crew.n_present, -1) == 0:
        for thread_id in range(crew.size):
            if crew.beds[thread_id].lock != NULL:
                PyThread_release_lock(crew.beds[thread_id].lock)
                PyThread_free_lock(crew.beds[thread_id].lock)
        free(crew)
