# The SIMD loops over rows and outputs of a round with vector leaves. See `vector_steps.pxd`.
#
# - Each works through a local buffer, which the compiler knows that no pointer aliases.
from libc.math cimport fabsf
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from .histogram cimport PackedGradHess
from .losses cimport LOSS_BLOCK_ROWS, GradHess, GradientSums, LossContext, prefetch_block
from .row_partition cimport QuantizationScale, quantize


cdef enum:
    QUANTIZED_ROWS = 64  # at a time: so few that one batch is loaded while the last is added


cdef inline GradientSums sketch_block(
    const LossContext* loss, const float* direction, Py_ssize_t block, GradHess* sketch
) noexcept nogil:
    """Write one block's part of `sketch`, and return its sums."""
    cdef Py_ssize_t i, output, start = block * LOSS_BLOCK_ROWS
    cdef Py_ssize_t n = min(loss.n_rows - start, <Py_ssize_t>LOSS_BLOCK_ROWS)
    cdef GradHess[LOSS_BLOCK_ROWS] projected
    cdef GradientSums sums = GradientSums(0, 0)
    cdef const GradHess* pairs
    cdef float factor, square
    for i in range(n):
        projected[i].gradient = projected[i].hessian = 0
    for output in range(loss.n_outputs):
        pairs = loss.grad_hess + output * loss.n_rows + start
        if output + 1 < loss.n_outputs:
            prefetch_block(pairs + loss.n_rows, n)
        factor = direction[output]
        square = factor * factor
        for i in range(n):
            projected[i].gradient += factor * pairs[i].gradient
            projected[i].hessian += square * pairs[i].hessian
    for i in range(n):
        sums.gradients += fabsf(projected[i].gradient)
        sums.hessians += projected[i].hessian
    memcpy(sketch + start, projected, n * sizeof(GradHess))
    return sums


cdef inline void sum_by_slot(
    const GradHess* pairs, QuantizationScale scale, const int32_t* slots, Py_ssize_t n_rows,
    PackedGradHess* sums,
) noexcept nogil:
    """Quantise one output's gradients, and add each to the sum of its row's slot."""
    while n_rows >= QUANTIZED_ROWS:
        sum_batch(pairs, scale, slots, QUANTIZED_ROWS, sums)
        pairs, slots = pairs + QUANTIZED_ROWS, slots + QUANTIZED_ROWS
        n_rows -= QUANTIZED_ROWS
    sum_batch(pairs, scale, slots, n_rows, sums)


cdef inline void sum_batch(
    const GradHess* pairs, QuantizationScale scale, const int32_t* slots, Py_ssize_t n,
    PackedGradHess* sums,
) noexcept nogil:
    cdef PackedGradHess[QUANTIZED_ROWS] quantized
    cdef Py_ssize_t i
    for i in range(n):
        quantized[i] = quantize(pairs + i, scale)
    for i in range(n):
        sums[slots[i]] += quantized[i]


cdef inline void add_by_slot(
    const double* values, const int32_t* slots, Py_ssize_t n_rows, double* scores
) noexcept nogil:
    """Add the value of each row's slot to its score."""
    cdef double[8] steps
    cdef Py_ssize_t first, i
    for first in range(0, n_rows & ~7, 8):
        for i in range(8):
            steps[i] = values[slots[first + i]]
        for i in range(8):
            scores[first + i] += steps[i]
    for i in range(n_rows & ~7, n_rows):
        scores[i] += values[slots[i]]
