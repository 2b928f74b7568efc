"""Recall Tree training, pipelined: one thread routes a block while another scores the last."""

cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..base.arena cimport Arena, arena_alloc, arena_alloc_aligned, arena_alloc_zeroed, arena_free
from ..base.fast_math cimport ceil_div
from ..base.random cimport splitmix64, uniform_index
from ..base.simd_double cimport round_up_8
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport Matrix
from .features cimport EncodedRow, RowEncoder, RowReader, SparseTerm
from .kernels cimport kernels
from .model cimport RecallModel
from .routing cimport RoutedRow, TrainingRows

cdef enum:
    ENCODING_ROWS = 960
    MAX_BLOCK_ROWS = 1024
    MAX_BLOCK_PRODUCTS = 1 << 24  # so that Ctrl-C is checked often


cdef struct EncodingWorkspace:  # one per thread
    Arena arena
    RowReader reader
    Py_ssize_t n_terms
    char[64] padding


@cython.final
cdef class TrainingSet:
    """A table encoded once, with its labels and weights, for any number of epochs."""

    cdef RowEncoder encoder
    cdef Matrix matrix
    cdef ThreadPool pool
    cdef object owners
    cdef Arena arena
    cdef EncodingWorkspace* workspaces
    cdef Py_ssize_t n_workspaces
    cdef float* dense
    cdef EncodedRow* rows
    cdef TrainingRows training
    cdef Py_ssize_t cost  # of one model on an average row, in products

    def __cinit__(
        self, RowEncoder encoder not None, Matrix matrix not None, const int32_t[::1] labels,
        const float[::1] weights, ThreadPool pool not None,
    ):
        cdef Py_ssize_t thread_id, n_terms = 0, n = matrix.n_rows
        self.encoder, self.matrix, self.pool, self.owners = encoder, matrix, pool, (labels, weights)
        self.workspaces = <EncodingWorkspace*>arena_alloc_zeroed(
            &self.arena, pool.n_threads * sizeof(EncodingWorkspace)
        )
        self.dense = <float*>arena_alloc_aligned(&self.arena, n * encoder.width * sizeof(float))
        self.rows = <EncodedRow*>arena_alloc(&self.arena, n * sizeof(EncodedRow))
        if not self.arena.exhausted:
            self.n_workspaces = pool.n_threads
            for thread_id in range(self.n_workspaces):
                self.workspaces[thread_id].reader = encoder.make_reader(matrix, &self.arena)
        if self.arena.exhausted:
            raise MemoryError
        with nogil:
            pool.run(encode_job, <void*>self, ceil_div(n, ENCODING_ROWS))
        pool.raise_if_stopped()
        for thread_id in range(pool.n_threads):
            n_terms += self.workspaces[thread_id].n_terms
        self.cost = encoder.width + 16 * n_terms // n
        self.training = TrainingRows(self.rows, &labels[0], NULL, 0)
        if weights is not None:
            self.training.weights = &weights[0]

    def __dealloc__(self):
        cdef Py_ssize_t thread_id
        for thread_id in range(self.n_workspaces):
            arena_free(&self.workspaces[thread_id].arena)
        arena_free(&self.arena)

    def train_epoch(
        self, RecallModel model not None, const uint32_t[::1] order, float rate, double max_bytes
    ):
        """One pass over the rows in `order`. The model may grow to `max_bytes`."""
        cdef Pipeline pipeline = Pipeline(model, self.cost)
        cdef Py_ssize_t start = 0, n = order.shape[0]
        pipeline.training = self.training
        pipeline.training.rate = rate
        model.acquire(True)
        try:
            model.extend_features(self.encoder.n_features)
            with nogil:
                while (start < n or pipeline.n_routed) and not self.pool.is_stopped():
                    pipeline.advance(&order[0] + start, n - start)
                    start += pipeline.n_routed
                    self.pool.run(stage_job, <void*>pipeline, 2)
                    if model.exhausted() or model.size() > max_bytes:
                        self.pool.out_of_memory()
        finally:
            model.release()
        self.pool.raise_if_stopped()


cdef void encode_job(void* context, Py_ssize_t item, int thread_id) noexcept nogil:
    encode_rows(<TrainingSet>context, item * ENCODING_ROWS, thread_id)


cdef void encode_rows(TrainingSet training_set, Py_ssize_t start, int thread_id) noexcept nogil:
    cdef EncodingWorkspace* workspace = &training_set.workspaces[thread_id]
    cdef Py_ssize_t i, width = training_set.encoder.width
    cdef SparseTerm* terms
    cdef EncodedRow row
    for i in range(start, min(start + ENCODING_ROWS, training_set.matrix.n_rows)):
        row = training_set.encoder.read(training_set.matrix, i, &workspace.reader)
        row.dense = <float*>memcpy(training_set.dense + i * width, row.dense, width * sizeof(float))
        if row.n_terms:
            terms = <SparseTerm*>arena_alloc(&workspace.arena, row.n_terms * sizeof(SparseTerm))
            if terms == NULL:
                training_set.pool.out_of_memory()
                return
            row.terms = <SparseTerm*>memcpy(terms, row.terms, row.n_terms * sizeof(SparseTerm))
            workspace.n_terms += row.n_terms
        training_set.rows[i] = row


@cython.final
cdef class Pipeline:
    """The block being routed and the block being scored. Their size changes no result."""

    cdef RecallModel model
    cdef TrainingRows training
    cdef Arena arena
    cdef Py_ssize_t size, n_routed, n_scored
    cdef const uint32_t* order
    cdef RoutedRow* routed
    cdef RoutedRow* scored
    cdef float* errors
    cdef int32_t* updated

    def __cinit__(self, RecallModel model, Py_ssize_t cost):
        cdef Py_ssize_t i, capacity = round_up_8(model.tree.max_candidates)
        cdef int32_t* candidates
        self.model = model
        self.size = min(1 + MAX_BLOCK_PRODUCTS // (capacity * cost), MAX_BLOCK_ROWS)
        self.routed = <RoutedRow*>arena_alloc_aligned(
            &self.arena, 2 * self.size * sizeof(RoutedRow)
        )
        self.errors = <float*>arena_alloc_aligned(&self.arena, capacity * sizeof(float))
        self.updated = <int32_t*>arena_alloc_aligned(&self.arena, capacity * sizeof(int32_t))
        candidates = <int32_t*>arena_alloc_aligned(&self.arena, 2 * self.size * capacity * 4)
        if self.arena.exhausted:
            raise MemoryError
        self.scored = self.routed + self.size
        for i in range(2 * self.size):
            self.routed[i].candidates = candidates + i * capacity

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void advance(self, const uint32_t* order, Py_ssize_t n_left) noexcept nogil:
        self.routed, self.scored = self.scored, self.routed
        self.order, self.n_routed, self.n_scored = order, min(n_left, self.size), self.n_routed

    cdef void route(self) noexcept nogil:
        kernels.route_rows(&self.model.tree, &self.training, self.order, self.n_routed, self.routed)

    cdef void score(self) noexcept nogil:
        kernels.train_scorers(
            &self.model.scorers, self.scored, self.n_scored, self.training.rate, self.errors,
            self.updated,
        )


cdef void stage_job(void* context, Py_ssize_t item, int _thread_id) noexcept nogil:
    if item == 0:
        (<Pipeline>context).route()
    else:
        (<Pipeline>context).score()


def shuffle(uint32_t[::1] order, uint64_t seed):
    """Fisher-Yates shuffle, in place."""
    cdef Py_ssize_t i, j
    seed = splitmix64(seed)
    with nogil:
        for i in range(1, order.shape[0]):
            j = uniform_index(i + 1, splitmix64(seed + i))
            order[i], order[j] = order[j], order[i]
