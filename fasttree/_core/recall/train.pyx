"""Teach a Recall Tree. One thread routes a block of rows while another scores the one before."""

cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..base.arena cimport Arena, arena_alloc, arena_alloc_aligned, arena_alloc_zeroed, arena_free
from ..base.random cimport splitmix64, uniform_index
from ..base.simd_double cimport round_up_8
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport Matrix
from .features cimport Reader, Row, RowEncoder, Term
from .kernels cimport kernels
from .model cimport RecallModel
from .routing cimport Lesson, Visit

cdef enum:
    ROWS_TO_ENCODE = 960
    MOST_IN_BLOCK = 1024
    PRODUCTS_IN_BLOCK = 1 << 24  # so that Ctrl-C is heard


cdef struct Desk:  # one thread's
    Arena arena
    Reader reader
    Py_ssize_t n_terms
    char[64] gap


@cython.final
cdef class TrainingSet:
    """A table encoded once, with its labels and weights, for any number of passes."""

    cdef RowEncoder coder
    cdef Matrix matrix
    cdef ThreadPool pool
    cdef object owners
    cdef Arena arena
    cdef Desk* desks
    cdef Py_ssize_t n_desks
    cdef float* dense
    cdef Row* rows
    cdef Lesson lesson
    cdef Py_ssize_t cost  # of one model on an average row, in products

    def __cinit__(
        self, RowEncoder coder not None, Matrix matrix not None, const int32_t[::1] labels,
        const float[::1] weights, ThreadPool pool not None,
    ):
        cdef Py_ssize_t thread_id, n_terms = 0, n = matrix.n_rows
        self.coder, self.matrix, self.pool, self.owners = coder, matrix, pool, (labels, weights)
        self.desks = <Desk*>arena_alloc_zeroed(&self.arena, pool.n_threads * sizeof(Desk))
        self.dense = <float*>arena_alloc_aligned(&self.arena, n * coder.width * sizeof(float))
        self.rows = <Row*>arena_alloc(&self.arena, n * sizeof(Row))
        self.n_desks = 0 if self.arena.exhausted else pool.n_threads
        for thread_id in range(self.n_desks):
            self.desks[thread_id].reader = coder.open(matrix, &self.arena)
        if self.arena.exhausted:
            raise MemoryError
        with nogil:
            pool.run(encode_rows, <void*>self, (n + ROWS_TO_ENCODE - 1) // ROWS_TO_ENCODE)
        pool.raise_if_stopped()
        for thread_id in range(pool.n_threads):
            n_terms += self.desks[thread_id].n_terms
        self.cost = coder.width + 16 * n_terms // n
        self.lesson = Lesson(self.rows, &labels[0], NULL, 0)
        if weights is not None:
            self.lesson.weights = &weights[0]

    def __dealloc__(self):
        cdef Py_ssize_t thread_id
        for thread_id in range(self.n_desks):
            arena_free(&self.desks[thread_id].arena)
        arena_free(&self.arena)

    def train_epoch(self, RecallModel learner not None, const uint32_t[::1] order, float rate, double room):
        """One pass over the rows in `order`. The learner may grow to `room` bytes."""
        cdef Relay relay = Relay(learner, self.cost)
        cdef Py_ssize_t start = 0, n = order.shape[0]
        relay.lesson = self.lesson
        relay.lesson.rate = rate
        learner.enter(True)
        try:
            learner.widen(self.coder.n_features)
            with nogil:
                while (start < n or relay.n_routed) and not self.pool.is_stopped():
                    relay.advance(&order[0] + start, n - start)
                    start += relay.n_routed
                    self.pool.run(run_half, <void*>relay, 2)
                    if learner.exhausted() or learner.size() > room:
                        self.pool.out_of_memory()
        finally:
            learner.leave()
        self.pool.raise_if_stopped()


cdef void encode_rows(void* context, Py_ssize_t item, int thread_id) noexcept nogil:
    encode_some(<TrainingSet>context, item * ROWS_TO_ENCODE, thread_id)


cdef void encode_some(TrainingSet course, Py_ssize_t start, int thread_id) noexcept nogil:
    cdef Desk* desk = &course.desks[thread_id]
    cdef Py_ssize_t i, width = course.coder.width
    cdef Term* kept
    cdef Row row
    for i in range(start, min(start + ROWS_TO_ENCODE, course.matrix.n_rows)):
        row = course.coder.read(course.matrix, i, &desk.reader)
        row.dense = <float*>memcpy(course.dense + i * width, row.dense, width * sizeof(float))
        if row.n_terms:
            kept = <Term*>arena_alloc(&desk.arena, row.n_terms * sizeof(Term))
            if kept == NULL:
                course.pool.out_of_memory()
                return
            row.terms = <Term*>memcpy(kept, row.terms, row.n_terms * sizeof(Term))
            desk.n_terms += row.n_terms
        course.rows[i] = row


@cython.final
cdef class Relay:
    """The two blocks in hand. Their size changes no result."""

    cdef RecallModel learner
    cdef Lesson lesson
    cdef Arena arena
    cdef Py_ssize_t size, n_routed, n_scored
    cdef const uint32_t* order
    cdef Visit* routed
    cdef Visit* scored
    cdef float* errors
    cdef int32_t* places

    def __cinit__(self, RecallModel learner, Py_ssize_t cost):
        cdef Py_ssize_t i, room = round_up_8(learner.tree.max_candidates)
        cdef int32_t* candidates
        self.learner = learner
        self.size = min(1 + PRODUCTS_IN_BLOCK // (room * cost), MOST_IN_BLOCK)
        self.routed = <Visit*>arena_alloc_aligned(&self.arena, 2 * self.size * sizeof(Visit))
        self.errors = <float*>arena_alloc_aligned(&self.arena, room * sizeof(float))
        self.places = <int32_t*>arena_alloc_aligned(&self.arena, room * sizeof(int32_t))
        candidates = <int32_t*>arena_alloc_aligned(&self.arena, 2 * self.size * room * 4)
        if self.arena.exhausted:
            raise MemoryError
        self.scored = self.routed + self.size
        for i in range(2 * self.size):
            self.routed[i].candidates = candidates + i * room

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void advance(self, const uint32_t* order, Py_ssize_t n_left) noexcept nogil:
        self.routed, self.scored = self.scored, self.routed
        self.order, self.n_routed, self.n_scored = order, min(n_left, self.size), self.n_routed

    cdef void route(self) noexcept nogil:
        kernels.route_rows(&self.learner.tree, &self.lesson, self.order, self.n_routed, self.routed)

    cdef void score(self) noexcept nogil:
        kernels.score_visits(
            &self.learner.scorers, self.scored, self.n_scored, self.lesson.rate, self.errors,
            self.places,
        )


cdef void run_half(void* context, Py_ssize_t item, int _thread_id) noexcept nogil:
    if item == 0:
        (<Relay>context).route()
    else:
        (<Relay>context).score()


def shuffle(uint32_t[::1] order, uint64_t seed):
    """In place, by Fisher and Yates's method."""
    cdef Py_ssize_t i, j
    seed = splitmix64(seed)
    with nogil:
        for i in range(1, order.shape[0]):
            j = uniform_index(i + 1, splitmix64(seed + i))
            order[i], order[j] = order[j], order[i]
