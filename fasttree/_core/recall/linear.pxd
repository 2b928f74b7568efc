# The linear models of a Recall Tree: a dense vector each, and sparse weights on shared shelves.
#
# - A step is AdaGrad's. A dense vector has one sum of squared gradients, so that updating it
#   is one multiply and add; each sparse weight has its own, so that a rare one learns quickly.
from libc.math cimport sqrtf
from libc.stdint cimport int32_t

from ..base.platform cimport prefetch
from ..base.simd_float8 cimport add_multiple
from .features cimport Row
from .sparse_weights cimport Shelf, Shelves, Slot, first_choice, slot_of, slot_to_write


cdef inline bint matters(float error) noexcept nogil:
    """Smaller errors are let be, which spares most updates."""
    return error * error > <float>1e-4


cdef inline void add_sparse_scores(
    const Shelves* weights, const Row* row, const int32_t* models, Py_ssize_t n, float* scores
) noexcept nogil:
    cdef const Shelf* shelf
    cdef Py_ssize_t i, j
    cdef float value
    for i in range(row.n_terms):
        if i + 2 < row.n_terms:
            prefetch(weights.shelves[row.terms[i + 2].feature])
        shelf, value = weights.shelves[row.terms[i].feature], row.terms[i].value
        if shelf != NULL and shelf.shift == 0:
            for j in range(n):
                scores[j] += value * first_choice(shelf, models[j]).pair[0]
        elif shelf != NULL:
            for j in range(n):
                scores[j] += value * slot_of(shelf, models[j]).pair[0]


cdef inline float step(float* squares, float gradient, float norm) noexcept nogil:
    squares[0] += gradient * gradient * norm
    return gradient / sqrtf(squares[0] + norm)


cdef inline void update(
    float* dense, float* squares, Shelves* weights, int32_t model, const Row* row,
    Py_ssize_t width, float error, float weight, float rate,
) noexcept nogil:
    """A positive error raises the row's score."""
    cdef float gradient = weight * error
    cdef Slot* slot
    cdef Py_ssize_t i
    add_multiple(dense, rate * step(squares, gradient, row.norm), row.dense, width)
    # Sparse weights cost memory, so it takes more to move them.
    for i in range(row.n_terms if error * error > <float>25e-4 else 0):
        slot = slot_to_write(weights, row.terms[i].feature, model)
        slot.pair[0] += rate * step(&slot.pair[1], gradient, row.norm) * row.terms[i].value


cdef inline void prefetch_span(const void* first, Py_ssize_t n_bytes) noexcept nogil:
    """The hardware takes over on a long one."""
    cdef Py_ssize_t offset
    for offset in range(0, min(n_bytes + 32, 640), 64):
        prefetch(<const char*>first + offset)
