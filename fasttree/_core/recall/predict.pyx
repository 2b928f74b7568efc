"""A Recall Tree's predictions."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ..base.arena cimport Arena, arena_alloc, arena_alloc_aligned, arena_alloc_zeroed, arena_free
from ..base.fast_math cimport bits_to_float, float_to_bits
from ..base.simd_double cimport round_up_8
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport Matrix
from .features cimport Reader, Row, RowEncoder
from .kernels cimport kernels
from .model cimport RecallModel
from .multi_probe cimport Field, Fork, has_entered

cnp.import_array()

cdef enum:
    MOST_IN_ITEM = 240
    LABELS_IN_ITEM = 1 << 20  # so that Ctrl-C is heard


cdef struct Desk:  # one thread's
    Reader reader
    Field field
    uint64_t* ranks
    char[64] gap


cdef struct Mixture:  # a label's probability is its odds times `factor`, plus `floor`
    double factor
    double floor


def find_top_k(
    RecallModel learner not None, RowEncoder coder not None, Matrix matrix not None, Py_ssize_t n_probes,
    int n_threads, Py_ssize_t k, bint with_probabilities,
):
    """Each row's `k` most probable labels, and their probabilities or None."""
    cdef cnp.npy_intp[2] shape = [matrix.n_rows, k]
    cdef cnp.ndarray labels = cnp.PyArray_EMPTY(2, shape, cnp.NPY_INTP, False), chances = None
    cdef Inquiry inquiry = Inquiry.__new__(Inquiry)
    inquiry.k, inquiry.labels = k, <Py_ssize_t*>labels.data
    if with_probabilities:
        chances = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
        inquiry.chances = <double*>chances.data
    inquiry.run(learner, coder, matrix, n_probes, n_threads)
    return labels, chances


def find_probabilities(
    RecallModel learner not None, RowEncoder coder not None, Matrix matrix not None, Py_ssize_t n_probes,
    int n_threads,
):
    """By row and label."""
    cdef cnp.npy_intp[2] shape = [matrix.n_rows, learner.n_classes]
    cdef cnp.ndarray chances = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
    cdef Inquiry inquiry = Inquiry.__new__(Inquiry)
    inquiry.chances = <double*>chances.data
    inquiry.run(learner, coder, matrix, n_probes, n_threads)
    return chances


@cython.final
cdef class Inquiry:
    cdef RecallModel learner
    cdef RowEncoder coder
    cdef Matrix matrix
    cdef Arena arena
    cdef Desk* desks
    cdef Py_ssize_t item_size
    cdef Py_ssize_t k  # 0 for every label's probability, in their own order
    cdef Py_ssize_t* labels
    cdef double* chances  # or NULL

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef int run(
        self, RecallModel learner, RowEncoder coder, Matrix matrix, Py_ssize_t n_probes, int n_threads
    ) except -1:
        cdef Py_ssize_t most = min(n_probes * learner.tree.max_candidates, learner.n_classes)
        cdef Py_ssize_t thread_id
        cdef ThreadPool pool
        self.learner, self.coder, self.matrix = learner, coder, matrix
        self.item_size = min(1 + LABELS_IN_ITEM // most, MOST_IN_ITEM)
        self.desks = <Desk*>arena_alloc_zeroed(&self.arena, n_threads * sizeof(Desk))
        for thread_id in range(0 if self.desks == NULL else n_threads):
            self.furnish(&self.desks[thread_id], n_probes, round_up_8(most + 1))
        if self.arena.exhausted:
            raise MemoryError
        learner.enter(False)
        try:
            learner.widen(coder.n_features)  # in case its teaching was cut short
            if matrix.n_rows == 1:
                self.answer(0, self.desks)
            else:
                with ThreadPool(n_threads) as pool, nogil:
                    pool.run(answer_rows, <void*>self, 1 + matrix.n_rows // self.item_size)
        finally:
            learner.leave()
        return 0

    cdef void furnish(self, Desk* desk, Py_ssize_t n_probes, Py_ssize_t room) noexcept:
        cdef Arena* arena = &self.arena
        cdef Py_ssize_t n_forks = 1 + n_probes * self.learner.tree.max_depth
        desk.reader = self.coder.open(self.matrix, arena)
        desk.ranks = <uint64_t*>arena_alloc(arena, room * sizeof(uint64_t))
        desk.field.n_probes = n_probes
        desk.field.forks = <Fork*>arena_alloc(arena, n_forks * sizeof(Fork))
        desk.field.entered = <uint64_t*>arena_alloc_zeroed(arena, 8 + self.learner.n_classes // 8)
        desk.field.labels = <int32_t*>arena_alloc_aligned(arena, room * sizeof(int32_t))
        desk.field.offsets = <float*>arena_alloc_aligned(arena, room * sizeof(float))
        desk.field.odds = <float*>arena_alloc_aligned(arena, room * sizeof(float) + 64)

    cdef void answer(self, Py_ssize_t item, Desk* desk) noexcept nogil:
        cdef Py_ssize_t i, start = item * self.item_size, n_classes = self.learner.n_classes
        cdef Row row
        for i in range(start, min(start + self.item_size, self.matrix.n_rows)):
            row = self.coder.read(self.matrix, i, &desk.reader)
            kernels.search(&self.learner.tree, &self.learner.scorers, &row, &desk.field)
            if self.k == 0:
                write_all(&desk.field, n_classes, self.chances + i * n_classes)
            else:
                write_best(
                    &desk.field, desk.ranks, n_classes, self.k, self.labels + i * self.k,
                    NULL if self.chances == NULL else self.chances + i * self.k,
                )


cdef void answer_rows(void* context, Py_ssize_t item, int thread_id) noexcept nogil:
    (<Inquiry>context).answer(item, &(<Inquiry>context).desks[thread_id])


cdef Mixture mix(const Field* field, Py_ssize_t n_classes) noexcept nogil:
    """The chance of a miss is spread over all labels, which leaves their order as it is."""
    cdef double total = 0, miss = field.miss if field.n_labels < n_classes else 0
    cdef Py_ssize_t i
    if field.n_labels == 0:
        return Mixture(0, 1.0 / n_classes)
    for i in range(field.n_labels):
        total += field.odds[i]
    return Mixture((1 - miss) / total, miss / n_classes)


cdef void write_all(const Field* field, Py_ssize_t n_classes, double* chances) noexcept nogil:
    cdef Mixture mixture = mix(field, n_classes)
    cdef Py_ssize_t i
    for i in range(n_classes):
        chances[i] = mixture.floor
    for i in range(field.n_labels):
        chances[field.labels[i]] += field.odds[i] * mixture.factor


cdef void write_best(
    const Field* field, uint64_t* ranks, Py_ssize_t n_classes, Py_ssize_t k, Py_ssize_t* labels,
    double* chances,
) noexcept nogil:
    """Ties go to the lower label, so those outside the field follow it in order."""
    cdef Py_ssize_t i, n = field.n_labels, outsider = 0
    cdef Mixture mixture = Mixture(0, 0) if chances == NULL else mix(field, n_classes)
    cdef uint64_t best = 0
    for i in range(n):
        ranks[i] = <uint64_t>float_to_bits(field.odds[i]) << 32 | <uint32_t>~field.labels[i]
        best = max(best, ranks[i])
    for i in range(n // 2 - 1 if k > 1 else -1, -1, -1):
        sink(ranks, n, i)
    for i in range(k):
        if i >= field.n_labels:
            while has_entered(field, outsider):
                outsider += 1
            best, outsider = <uint32_t>~outsider, outsider + 1
        elif i:
            n -= 1
            ranks[0] = ranks[n]
            sink(ranks, n, 0)
            best = ranks[0]
        labels[i] = ~<int32_t>best
        if chances != NULL:
            chances[i] = mixture.floor + bits_to_float(<int32_t>(best >> 32)) * mixture.factor


cdef inline void sink(uint64_t* heap, Py_ssize_t n, Py_ssize_t place) noexcept nogil:
    cdef Py_ssize_t child = 2 * place + 1
    while child < n:
        child += child + 1 < n and heap[child + 1] > heap[child]
        if heap[place] >= heap[child]:
            return
        heap[place], heap[child] = heap[child], heap[place]
        place, child = child, 2 * child + 1
