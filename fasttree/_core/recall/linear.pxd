# Linear models trained by AdaGrad. Each has a dense vector, and sparse weights in a shared table.
#
# - A dense vector has one sum of squared gradients, so that its update is a single axpy. Each
#   sparse weight has its own sum, so that a rare feature learns quickly.
from libc.math cimport sqrtf
from libc.stdint cimport int32_t

from ..base.platform cimport prefetch
from ..base.simd_float8 cimport axpy
from .features cimport EncodedRow
from .sparse_weights cimport (
    HashRow, SparseWeights, WeightSlot, find_or_insert, find_slot, home_slot,
)


cdef inline bint is_worth_updating(float error) noexcept nogil:
    """Ignoring small errors skips most updates."""
    return error * error > <float>1e-4


cdef inline void add_sparse_scores(
    const SparseWeights* weights, const EncodedRow* row, const int32_t* models, Py_ssize_t n,
    float* scores,
) noexcept nogil:
    cdef const HashRow* hash_row
    cdef Py_ssize_t i, j
    cdef float value
    for i in range(row.n_terms):
        if i + 2 < row.n_terms:
            prefetch(weights.rows[row.terms[i + 2].feature])
        hash_row, value = weights.rows[row.terms[i].feature], row.terms[i].value
        if hash_row != NULL and hash_row.shift == 0 and weights.skips_probing:
            for j in range(n):
                scores[j] += value * home_slot(hash_row, models[j]).pair[0]
        elif hash_row != NULL:
            for j in range(n):
                scores[j] += value * find_slot(hash_row, models[j]).pair[0]


cdef inline float adagrad_step(float* squares, float gradient, float norm) noexcept nogil:
    squares[0] += gradient * gradient * norm
    return gradient / sqrtf(squares[0] + norm)


cdef inline void update_model(
    float* dense, float* squares, SparseWeights* weights, int32_t model, const EncodedRow* row,
    Py_ssize_t width, float error, float weight, float rate,
) noexcept nogil:
    """A positive error raises the row's score."""
    cdef float gradient = weight * error
    cdef WeightSlot* slot
    cdef Py_ssize_t i
    axpy(dense, rate * adagrad_step(squares, gradient, row.norm), row.dense, width)
    if not error * error > <float>25e-4:  # sparse weights cost memory, so they need a larger error
        return
    for i in range(row.n_terms):
        slot = find_or_insert(weights, row.terms[i].feature, model)
        slot.pair[0] += rate * adagrad_step(&slot.pair[1], gradient, row.norm) * row.terms[i].value


cdef inline void prefetch_range(const void* first, Py_ssize_t n_bytes) noexcept nogil:
    """Only the start of a long range: the hardware prefetcher does the rest."""
    cdef Py_ssize_t offset
    for offset in range(0, min(n_bytes + 32, 640), 64):
        prefetch(<const char*>first + offset)
