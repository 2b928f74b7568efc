# A loss and its two derivatives, for a block of rows, in loops that compilers vectorise.
#
# - Scores and slopes are by output, then by row. A slope is a gradient and a hessian, times the
#   row's weight; a tree turns it into a cell in the same place.
# - A residual is taken in double precision, and `unit` brings it near to 1. Floats do the rest.
from libc.math cimport fabsf
from libc.stdint cimport uint8_t

from ..base.fast_math cimport ONE, ZERO, exp, log, log1p


cdef enum:
    LOSS_ROWS = 512
    STRANDS = 32
    N_TOTALS = 3  # of the loss: over the fitted rows, and under two weightings of the held-out


cdef enum Family:
    SQUARED
    PINBALL  # the parameter is the quantile
    HUBER  # where the loss turns straight
    TWEEDIE  # the power, from 1 to 2; scores are logarithms
    LOGISTIC
    SOFTMAX


cdef struct GradHess:
    float gradient, hessian


cdef struct LossContext:
    Family family
    double parameter
    double unit
    double origin  # TWEEDIE: the score that predicts 1 / unit
    double tie_gradient  # PINBALL: at a residual of zero, where the loss has a kink
    Py_ssize_t n_outputs, n_rows
    const double* targets  # values, or labels
    const double* weights  # or NULL
    const uint8_t* held_out  # 1 for a row that only judges the model
    const double* scores
    GradHess* grad_hess
    const float* validation_weights  # by weighting and row; or NULL for the rows' own, and zeros


cdef struct GradientSums:  # the sums of some rows' gradients, without their signs, and hessians
    double gradients, hessians


cdef struct Block:
    Py_ssize_t start, n
    float[LOSS_ROWS] weights  # for fitting
    float[LOSS_ROWS] losses
    float[LOSS_ROWS] gradients
    float[LOSS_ROWS] hessians


cdef inline void compute_gradients(
    const LossContext* loss, Py_ssize_t start, Py_ssize_t n, double* totals, GradientSums* sizes
) noexcept nogil:
    """Write the slopes, the N_TOTALS totals of the loss, and each output's sizes."""
    cdef Block block
    cdef float[LOSS_ROWS] judged
    cdef const uint8_t* held_out = loss.held_out + start
    cdef Py_ssize_t i
    block.start, block.n = start, n
    for i in range(n):
        judged[i] = ONE if loss.weights == NULL else <float>loss.weights[start + i]
    for i in range(n):
        block.weights[i] = judged[i] * <float>(1 - held_out[i])
        judged[i] -= block.weights[i]
    if loss.family == SOFTMAX:
        softmax(loss, &block, sizes)
    else:
        one_output(loss, &block)
        sizes[0] = keep_slopes(&block, loss.grad_hess + start)
    totals[0] = dot(block.losses, block.weights, n)
    if loss.validation_weights == NULL:
        totals[1], totals[2] = dot(block.losses, judged, n), 0
    else:
        for i in range(2):
            totals[1 + i] = dot(block.losses, loss.validation_weights + i * loss.n_rows + start, n)


cdef inline void one_output(const LossContext* loss, Block* block) noexcept nogil:
    cdef const double* scores = loss.scores + block.start
    cdef const double* targets = loss.targets + block.start
    cdef double unit = loss.unit, origin = loss.origin
    cdef float a, b, s, sign, level = loss.parameter, up = 2 - level, down = level - 1
    cdef float tie = loss.tie_gradient
    cdef Py_ssize_t i, n = block.n
    for i in range(n if loss.family == SQUARED else 0):
        a = bounded((scores[i] - targets[i]) * unit)
        block.losses[i], block.gradients[i], block.hessians[i] = a * a, a, ONE
    for i in range(n if loss.family == PINBALL else 0):
        a = bounded((scores[i] - targets[i]) * unit)
        b = ONE - level if a > ZERO else -level if a < ZERO else tie
        block.losses[i], block.gradients[i], block.hessians[i] = a * b, b, ONE
    for i in range(n if loss.family == HUBER else 0):
        a = bounded((scores[i] - targets[i]) * unit)
        b = level / max(fabsf(a), level)
        s = a * b
        block.losses[i], block.gradients[i], block.hessians[i] = s * (a - <float>0.5 * s), s, b
    for i in range(n if loss.family == TWEEDIE else 0):
        s = <float>(scores[i] - origin)
        a, b = exp(up * s), bounded(targets[i] * unit) * exp(-down * s)
        block.gradients[i], block.hessians[i] = a - b, up * a + down * b
        block.losses[i] = (a / up if up else s) + (b / down if down else -b * s)
    for i in range(n if loss.family == LOGISTIC else 0):
        sign = <float>(1 - 2 * targets[i])  # towards the wrong class
        s = <float>scores[i] * sign
        a = exp(-fabsf(s))
        b = ONE / (ONE + a)
        block.losses[i] = max(s, ZERO) + log1p(a)
        block.gradients[i], block.hessians[i] = (b if s > ZERO else a * b) * sign, a * b * b


cdef inline double sum_predictions(const LossContext* loss, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    """TWEEDIE: of a block of rows, weighted, and as multiples of the origin's."""
    cdef float[LOSS_ROWS] predictions, weights
    cdef const double* scores = loss.scores + start
    cdef double origin = loss.origin
    cdef Py_ssize_t i
    for i in range(n):
        weights[i] = ONE if loss.weights == NULL else <float>loss.weights[start + i]
    for i in range(n):
        predictions[i] = exp(<float>(scores[i] - origin))
    return dot(predictions, weights, n)


cdef inline float bounded(double value) noexcept nogil:
    """So that a block's squares can be summed."""
    return min(max(<float>value, <float>-1e13), <float>1e13)


cdef inline void softmax(const LossContext* loss, Block* block, GradientSums* sizes) noexcept nogil:
    """Each output's odds wait in its slopes until their total is known."""
    cdef float[LOSS_ROWS] labels, highest, totals
    cdef float share, factor = loss.n_outputs / (loss.n_outputs - 1.0)  # one score is redundant
    cdef const double* scores = loss.scores + block.start
    cdef GradHess* slopes = loss.grad_hess + block.start
    cdef Py_ssize_t i, output, n = block.n, stride = loss.n_rows
    cdef float* odds
    for i in range(n):
        labels[i] = <float>loss.targets[block.start + i]
        highest[i] = <float>scores[<Py_ssize_t>labels[i] * stride + i]
        block.losses[i], totals[i] = -highest[i], 0
    for output in range(loss.n_outputs):
        for i in range(n):
            highest[i] = max(highest[i], <float>scores[output * stride + i])
    for output in range(loss.n_outputs):
        odds = <float*>(slopes + output * stride)
        for i in range(n):
            odds[i] = exp(<float>scores[output * stride + i] - highest[i])
            totals[i] += odds[i]
    for i in range(n):
        block.losses[i] += highest[i] + log(totals[i])
        totals[i] = ONE / totals[i]
    for output in range(loss.n_outputs):
        odds = <float*>(slopes + output * stride)
        for i in range(n):
            share = odds[i] * totals[i]
            block.gradients[i] = share - (ONE if labels[i] == <float>output else ZERO)
            block.hessians[i] = factor * share * (ONE - share)
        sizes[output] = keep_slopes(block, slopes + output * stride)


cdef inline GradientSums keep_slopes(Block* block, GradHess* slopes) noexcept nogil:
    cdef Py_ssize_t i, n = block.n
    for i in range(n):
        slopes[i].gradient = block.gradients[i] * block.weights[i]
        slopes[i].hessian = block.hessians[i] * block.weights[i]
        block.gradients[i] = fabsf(block.gradients[i])
    return GradientSums(dot(block.gradients, block.weights, n), dot(block.hessians, block.weights, n))


cdef inline double dot(const float* a, const float* b, Py_ssize_t n) noexcept nogil:
    """In strands, so that the order is the same whatever the width of the CPU's vectors."""
    cdef float[STRANDS] strands
    cdef double total = 0
    cdef Py_ssize_t i, part
    for i in range(STRANDS):
        strands[i] = 0
    for part in range(n // STRANDS):
        for i in range(STRANDS):
            strands[i] += a[part * STRANDS + i] * b[part * STRANDS + i]
    part = n // STRANDS * STRANDS
    for i in range(n - part):
        strands[i] += a[part + i] * b[part + i]
    for i in range(STRANDS // 4):
        total += (strands[i] + strands[i + STRANDS // 4]) + (
            strands[i + STRANDS // 2] + strands[i + 3 * STRANDS // 4]
        )
    return total
