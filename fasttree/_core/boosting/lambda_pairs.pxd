# LambdaMART's loop over the pairs of one query's rows, in a form that vectorises.
#
# - Rows are in descending order of score, in blocks of `RANK_LANES`. Each lane has its own sums, so
#   the order of additions is the same at any SIMD width.
# - A pair counts only if its first row has the higher discount. So the rest of the last block, with
#   discounts of 1, and the earlier lanes of a row's own block add nothing.
from libc.math cimport fabsf

from ..base.fast_math cimport ONE, ZERO, ceil_div, exp


cdef enum:
    RANK_LANES = 16
    MAX_SCORE_DROP = 15  # beyond it, the exponentials are taken again from a lower score


cdef struct RankedBlock:
    float[RANK_LANES] scores, gains, discounts
    float[RANK_LANES] exponentials, gradients, hessians  # written by `add_pair_lambdas`


cdef inline double add_pair_lambdas(
    RankedBlock* blocks, Py_ssize_t n_rows, Py_ssize_t n_top, float min_gap
) noexcept nogil:
    """Sum the derivatives of the pairs that have one of the first `n_top` rows.

    A pair has a logistic loss. Its weight is the change in DCG if its rows were exchanged, over
    `min_gap` plus the gap in their scores. Returns the sum of the sizes of the pairs' gradients.
    """
    cdef Py_ssize_t i, b, lane, n_blocks = ceil_div(n_rows, RANK_LANES)
    cdef float origin = ZERO
    cdef double total = 0
    cdef RankedBlock* own
    for b in range(n_blocks):
        for lane in range(RANK_LANES):
            blocks[b].gradients[lane] = blocks[b].hessians[lane] = ZERO
    for i in range(min(n_top, n_rows - 1)):
        own, lane = blocks + i // RANK_LANES, i % RANK_LANES
        if i == 0 or own.scores[lane] < origin - MAX_SCORE_DROP:
            origin = own.scores[lane]
            exponentiate(own, n_blocks - i // RANK_LANES, origin)
        total += add_pairs_of_row(own, lane, n_blocks - i // RANK_LANES, min_gap)
    return total


cdef inline void exponentiate(RankedBlock* blocks, Py_ssize_t n, float origin) noexcept nogil:
    cdef Py_ssize_t b, lane
    for b in range(n):
        for lane in range(RANK_LANES):
            blocks[b].exponentials[lane] = exp(min(blocks[b].scores[lane] - origin, ZERO))


cdef inline float add_pairs_of_row(
    RankedBlock* blocks, Py_ssize_t own, Py_ssize_t n_blocks, float min_gap
) noexcept nogil:
    """Pair a row of the first block with each row below it."""
    cdef float score = blocks.scores[own], gain = blocks.gains[own]
    cdef float discount = blocks.discounts[own], upper = blocks.exponentials[own]
    cdef float[RANK_LANES] gradients, hessians, sizes
    cdef float weight, gap, lower, inverse, gradient, hessian
    cdef RankedBlock* block
    cdef Py_ssize_t b, lane
    for lane in range(RANK_LANES):
        gradients[lane] = hessians[lane] = sizes[lane] = ZERO
    for b in range(n_blocks):
        block = blocks + b
        for lane in range(RANK_LANES):
            # Positive if the pair is in the right order.
            weight = (gain - block.gains[lane]) * max(discount - block.discounts[lane], ZERO)
            gap, lower = min_gap + fabsf(score - block.scores[lane]), block.exponentials[lane]
            inverse = ONE / ((upper + lower) * gap)  # one division serves both
            gradient = weight * ((lower if weight > ZERO else upper) * inverse)
            hessian = fabsf(weight) * (lower * inverse) * (upper * inverse * gap)
            block.gradients[lane] += gradient
            block.hessians[lane] += hessian
            gradients[lane] += gradient
            hessians[lane] += hessian
            sizes[lane] += fabsf(gradient)
    blocks.gradients[own] -= sum_lanes(gradients)
    blocks.hessians[own] += sum_lanes(hessians)
    return sum_lanes(sizes)


cdef inline float sum_lanes(float* values) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(4):
        values[i] = (values[i] + values[i + 4]) + (values[i + 8] + values[i + 12])
    return (values[0] + values[2]) + (values[1] + values[3])
