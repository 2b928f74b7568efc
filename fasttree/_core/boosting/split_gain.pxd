# The second-order objective, in a tree's own units (see cells.pxd).
#
# - A side's step is -shrunk(G) / (H + l2), within its bounds. Its score is twice what that step
#   takes off the objective. A split's gain is its sides' scores less the node's.
# - A lane's cuts are compared by ratings: the bits of a float, which are negative if the cut is not
#   allowed. The gain of the one that wins is then found in double precision.
# - Cells are read in whole vectors. Those past the last cut may hold `also_left` already: no such
#   cut is allowed, and its sums must not overflow a signed type.
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ..base.fast_math cimport float_to_bits
from ..base.simd_double cimport round_up_8
from .histogram cimport Cell, gradient_of, hessian_of


cdef struct Objective:
    double l1, l2
    double least_hessian  # on each side; whole, and at least 1
    double[2] more_hessian  # that the left and the right side need besides; whole
    double lower, upper  # on steps
    bint is_plain  # no l1, and no bound or trend anywhere in the tree


cdef inline double step_for(const Objective* aim, double gradient, double hessian) noexcept nogil:
    cdef double shrunk = gradient - min(max(gradient, -aim.l1), aim.l1)
    return min(max(-shrunk / (hessian + aim.l2), aim.lower), aim.upper)


cdef inline double score_for(
    const Objective* aim, double gradient, double hessian, double step
) noexcept nogil:
    return -(2 * (gradient * step + aim.l1 * fabs(step)) + (hessian + aim.l2) * step * step)


cdef inline double score_of(const Objective* aim, Cell cell) noexcept nogil:
    cdef double gradient = gradient_of(cell), hessian = hessian_of(cell)
    return score_for(aim, gradient, hessian, step_for(aim, gradient, hessian))


cdef inline Py_ssize_t find_best_cut(
    const Objective* aim, const Cell* cells, Py_ssize_t n, Cell also_left, Cell total,
    double trend, double least_scores,
) noexcept nogil:
    """The first of the cells that are best to send left; -1 if none is allowed.

    It may also give -1 for scores under `least_scores`. A `trend` of 1 lets the step only rise.
    """
    cdef int32_t[256] ratings
    cdef double whole = hessian_of(total) + 2 * aim.l2
    cdef double base = gradient_of(total) * gradient_of(total) / whole
    cdef int32_t i, best, first = 255
    if aim.is_plain:
        best = rate_plain_cuts(aim, cells, n, also_left, total, ratings)
        if best < float_to_bits(max(least_scores - base, 0.0) * 0.999 / whole):
            return -1
    else:
        best = rate_bounded_cuts(aim[0], cells, n, also_left, total, trend, ratings)
    for i in range(<int32_t>round_up_8(n)):
        first = min(first, i if ratings[i] == best else 255)
    return first if best >= 0 else -1


cdef inline int32_t rate_plain_cuts(
    const Objective* aim, const Cell* cells, Py_ssize_t n, Cell also_left, Cell total,
    int32_t* ratings,
) noexcept nogil:
    """With a and b the sides' H + l2, the scores are G²/(a + b), plus (a + b) times the rating."""
    cdef uint32_t more_g = <uint32_t>(also_left >> 32)
    cdef int32_t more_h = <int32_t>also_left, all_h = <int32_t>total
    cdef int32_t left_h, shortfall, best = -1
    cdef int32_t least_left = <int32_t>(aim.least_hessian + aim.more_hessian[0])
    cdef int32_t most_left = all_h - <int32_t>(aim.least_hessian + aim.more_hessian[1])
    cdef float a, b, excess, l2 = min(aim.l2, 1e18)
    cdef float mean = gradient_of(total) / (hessian_of(total) + 2.0 * l2)
    cdef int32_t i
    for i in range(<int32_t>round_up_8(n)):
        left_h = min(<int32_t>cells[i], all_h - more_h) + more_h
        a, b = <float>left_h + l2, <float>(all_h - left_h) + l2
        excess = <float><int32_t>(<uint32_t>(cells[i] >> 32) + more_g) - mean * a
        shortfall = (left_h - least_left) | (most_left - left_h)
        ratings[i] = float_to_bits(excess * excess / (a * b)) | shortfall >> 31
        best = max(best, ratings[i])
    return best


cdef inline int32_t rate_bounded_cuts(
    Objective aim, const Cell* cells, Py_ssize_t n, Cell also_left, Cell total, double trend,
    int32_t* ratings,
) noexcept nogil:
    """By their gains."""
    cdef double left_g, left_h, right_g, right_h, left, right, gain, own = score_of(&aim, total)
    cdef double spare
    cdef int32_t best = -1
    cdef Py_ssize_t i
    cdef Cell sent
    for i in range(round_up_8(n)):
        sent = <Cell>(<uint64_t>cells[i] + <uint64_t>also_left)
        left_g, left_h = gradient_of(sent), hessian_of(sent)
        right_g, right_h = gradient_of(total) - left_g, hessian_of(total) - left_h
        left, right = step_for(&aim, left_g, left_h), step_for(&aim, right_g, right_h)
        gain = score_for(&aim, left_g, left_h, left) + score_for(&aim, right_g, right_h, right)
        spare = min(left_h - aim.more_hessian[0], right_h - aim.more_hessian[1])
        gain = gain - own if spare >= aim.least_hessian else -1.0
        ratings[i] = float_to_bits(gain if trend * (right - left) >= 0 else -1.0)
        best = max(best, ratings[i])
    return best
