"""Recall Tree prediction: the top k labels, or every label's probability."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ..base.arena cimport Arena, arena_alloc, arena_alloc_aligned, arena_alloc_zeroed, arena_free
from ..base.fast_math cimport bits_to_float, float_to_bits
from ..base.simd_double cimport round_up_8
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport Matrix
from .features cimport EncodedRow, RowEncoder, RowReader
from .kernels cimport kernels
from .model cimport RecallModel
from .multi_probe cimport Candidates, Probe, is_candidate

cnp.import_array()

cdef enum:
    MAX_ITEM_ROWS = 240
    MAX_ITEM_LABELS = 1 << 20  # so that Ctrl-C is checked often


cdef struct ProbeWorkspace:  # one per thread
    RowReader reader
    Candidates found
    uint64_t* heap
    char[64] padding


cdef struct ProbabilityMap:  # a label's probability is its odds times `factor`, plus `floor`
    double factor, floor


def find_top_k(
    RecallModel model not None, RowEncoder encoder not None, Matrix matrix not None,
    Py_ssize_t n_probes, int n_threads, Py_ssize_t k, bint with_probabilities,
):
    """Each row's `k` most probable labels, and their probabilities or None."""
    cdef cnp.npy_intp[2] shape = [matrix.n_rows, k]
    cdef cnp.ndarray labels = cnp.PyArray_EMPTY(2, shape, cnp.NPY_INTP, False), proba = None
    cdef RecallPredictor predictor = RecallPredictor.__new__(RecallPredictor)
    predictor.k, predictor.labels = k, <Py_ssize_t*>labels.data
    if with_probabilities:
        proba = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
        predictor.probabilities = <double*>proba.data
    predictor.run(model, encoder, matrix, n_probes, n_threads)
    return labels, proba


def find_probabilities(
    RecallModel model not None, RowEncoder encoder not None, Matrix matrix not None,
    Py_ssize_t n_probes, int n_threads,
):
    """By row and label."""
    cdef cnp.npy_intp[2] shape = [matrix.n_rows, model.n_classes]
    cdef cnp.ndarray probabilities = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
    cdef RecallPredictor predictor = RecallPredictor.__new__(RecallPredictor)
    predictor.probabilities = <double*>probabilities.data
    predictor.run(model, encoder, matrix, n_probes, n_threads)
    return probabilities


@cython.final
cdef class RecallPredictor:
    cdef RecallModel model
    cdef RowEncoder encoder
    cdef Matrix matrix
    cdef Arena arena
    cdef ProbeWorkspace* workspaces
    cdef Py_ssize_t item_size
    cdef Py_ssize_t k  # 0 for every label's probability, in order of label
    cdef Py_ssize_t* labels
    cdef double* probabilities  # or NULL

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef int run(
        self, RecallModel model, RowEncoder encoder, Matrix matrix, Py_ssize_t n_probes,
        int n_threads,
    ) except -1:
        cdef Py_ssize_t i, max_labels = min(n_probes * model.tree.max_candidates, model.n_classes)
        cdef ThreadPool pool
        self.model, self.encoder, self.matrix = model, encoder, matrix
        self.item_size = min(1 + MAX_ITEM_LABELS // max_labels, MAX_ITEM_ROWS)
        self.workspaces = <ProbeWorkspace*>arena_alloc_zeroed(
            &self.arena, n_threads * sizeof(ProbeWorkspace)
        )
        if self.workspaces != NULL:
            for i in range(n_threads):
                self.allocate_workspace(&self.workspaces[i], n_probes, round_up_8(max_labels + 1))
        if self.arena.exhausted:
            raise MemoryError
        model.acquire(False)
        try:
            model.extend_features(encoder.n_features)  # in case training was interrupted
            if matrix.n_rows == 1:
                self.predict_rows(0, self.workspaces)
            else:
                with ThreadPool(n_threads) as pool, nogil:
                    pool.run(predict_job, <void*>self, 1 + matrix.n_rows // self.item_size)
        finally:
            model.release()
        return 0

    cdef void allocate_workspace(
        self, ProbeWorkspace* workspace, Py_ssize_t n_probes, Py_ssize_t capacity
    ) noexcept:
        cdef Arena* arena = &self.arena
        cdef Candidates* found = &workspace.found
        cdef Py_ssize_t n_queued = 1 + n_probes * self.model.tree.max_depth
        workspace.reader = self.encoder.make_reader(self.matrix, arena)
        workspace.heap = <uint64_t*>arena_alloc(arena, capacity * sizeof(uint64_t))
        found.n_probes = n_probes
        found.probes = <Probe*>arena_alloc(arena, n_queued * sizeof(Probe))
        found.label_set = <uint64_t*>arena_alloc_zeroed(arena, 8 + self.model.n_classes // 8)
        found.labels = <int32_t*>arena_alloc_aligned(arena, capacity * sizeof(int32_t))
        found.offsets = <float*>arena_alloc_aligned(arena, capacity * sizeof(float))
        found.odds = <float*>arena_alloc_aligned(arena, capacity * sizeof(float) + 64)

    cdef void predict_rows(self, Py_ssize_t item, ProbeWorkspace* workspace) noexcept nogil:
        cdef Py_ssize_t i, start = item * self.item_size, n_classes = self.model.n_classes
        cdef Candidates* found = &workspace.found
        cdef EncodedRow row
        for i in range(start, min(start + self.item_size, self.matrix.n_rows)):
            row = self.encoder.read(self.matrix, i, &workspace.reader)
            kernels.multi_probe_search(&self.model.tree, &self.model.scorers, &row, found)
            if self.k == 0:
                write_all(found, n_classes, self.probabilities + i * n_classes)
            else:
                write_top_k(
                    found, workspace.heap, n_classes, self.k, self.labels + i * self.k,
                    NULL if self.probabilities == NULL else self.probabilities + i * self.k,
                )


cdef void predict_job(void* context, Py_ssize_t item, int thread_id) noexcept nogil:
    (<RecallPredictor>context).predict_rows(item, &(<RecallPredictor>context).workspaces[thread_id])


cdef ProbabilityMap find_probability_map(
    const Candidates* found, Py_ssize_t n_classes
) noexcept nogil:
    """The probability of a miss is spread evenly over all labels, which preserves their order."""
    cdef double total = 0, miss = found.miss if found.n_labels < n_classes else 0
    cdef Py_ssize_t i
    if found.n_labels == 0:
        return ProbabilityMap(0, 1.0 / n_classes)
    for i in range(found.n_labels):
        total += found.odds[i]
    return ProbabilityMap((1 - miss) / total, miss / n_classes)


cdef void write_all(
    const Candidates* found, Py_ssize_t n_classes, double* probabilities
) noexcept nogil:
    cdef ProbabilityMap mapping = find_probability_map(found, n_classes)
    cdef Py_ssize_t i
    for i in range(n_classes):
        probabilities[i] = mapping.floor
    for i in range(found.n_labels):
        probabilities[found.labels[i]] += found.odds[i] * mapping.factor


cdef void write_top_k(
    const Candidates* found, uint64_t* heap, Py_ssize_t n_classes, Py_ssize_t k, Py_ssize_t* labels,
    double* probabilities,
) noexcept nogil:
    """Ties go to the lower label, so labels that are not candidates follow in order."""
    cdef Py_ssize_t i, n = found.n_labels, next_label = 0
    cdef ProbabilityMap mapping = ProbabilityMap(0, 0)
    cdef uint64_t best = 0
    if probabilities != NULL:
        mapping = find_probability_map(found, n_classes)
    for i in range(n):
        heap[i] = <uint64_t>float_to_bits(found.odds[i]) << 32 | <uint32_t>~found.labels[i]
        best = max(best, heap[i])
    if k > 1:
        for i in range(n // 2 - 1, -1, -1):
            sift_down(heap, n, i)
    for i in range(k):
        if i >= found.n_labels:
            while is_candidate(found, next_label):
                next_label += 1
            best, next_label = <uint32_t>~next_label, next_label + 1
        elif i:
            n -= 1
            heap[0] = heap[n]
            sift_down(heap, n, 0)
            best = heap[0]
        labels[i] = ~<int32_t>best
        if probabilities != NULL:
            probabilities[i] = mapping.floor + bits_to_float(<int32_t>(best >> 32)) * mapping.factor


cdef inline void sift_down(uint64_t* heap, Py_ssize_t n, Py_ssize_t parent) noexcept nogil:
    cdef Py_ssize_t child = 2 * parent + 1
    while child < n:
        child += child + 1 < n and heap[child + 1] > heap[child]
        if heap[parent] >= heap[child]:
            return
        heap[parent], heap[child] = heap[child], heap[parent]
        parent, child = child, 2 * child + 1
