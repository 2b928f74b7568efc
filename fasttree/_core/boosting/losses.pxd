# Loss kernels: the loss, gradient and hessian of a block of rows, in loops that vectorise.
#
# - Scores and `GradHess` pairs are laid out by output, then by row. A pair is multiplied by the
#   row's weight. The grower later quantises it in place.
# - A residual is computed in double precision and multiplied by `unit`, which brings it near 1.
#   The rest is in single precision.
from libc.math cimport fabsf
from libc.stdint cimport uint8_t

from ..base.fast_math cimport ONE, ZERO, exp, log, log1p
from ..base.platform cimport prefetch


cdef enum:
    LOSS_BLOCK_ROWS = 512
    N_PARTIAL_SUMS = 32
    N_TOTALS = 3  # of the loss: over the training rows, and over two weightings of the held-out


cdef enum LossKernel:
    NO_KERNEL  # the caller writes the gradients
    SQUARED
    PINBALL  # the parameter is the quantile
    PINBALLS  # of one target, with a quantile for each output
    HUBER  # the parameter is the residual beyond which the loss is linear
    TWEEDIE  # the parameter is the power, from 1 to 2; scores are logarithms
    LOGISTIC  # with several outputs, each is a binary label
    SOFTMAX
    LISTWISE  # none of these kernels; see `listwise_loss.pxd`


cdef struct GradHess:
    float gradient, hessian


cdef struct OutputQuantile:
    double level
    double tie_gradient  # as in `LossContext`
    Py_ssize_t rank  # of its level among those of all the outputs


cdef struct LossContext:
    LossKernel kernel
    double parameter
    double unit
    double origin  # TWEEDIE: the score that predicts 1 / unit
    double tie_gradient  # PINBALL: at a residual of zero, where the loss has a kink
    Py_ssize_t n_outputs, n_rows
    const double* targets  # values, or class indices; of several outputs, by row and then output
    const double* weights  # or NULL
    const uint8_t* held_out  # 1 for a row that is evaluated and not fitted
    const double* scores
    GradHess* grad_hess
    const float* validation_weights  # by weighting and row; NULL for `weights`, and zeros
    const OutputQuantile* quantiles  # PINBALLS: by output


cdef struct GradientSums:  # of absolute gradients, and of hessians
    double gradients, hessians


cdef struct LossBlock:
    Py_ssize_t start, n
    float[LOSS_BLOCK_ROWS] weights  # zero for held-out rows
    float[LOSS_BLOCK_ROWS] losses
    float[LOSS_BLOCK_ROWS] gradients
    float[LOSS_BLOCK_ROWS] hessians


cdef inline void compute_gradients(
    const LossContext* loss, Py_ssize_t start, Py_ssize_t n, double* totals, GradientSums* sums
) noexcept nogil:
    """Write the rows' gradients and hessians, the N_TOTALS loss totals, and each output's sums."""
    cdef LossBlock block
    cdef float[LOSS_BLOCK_ROWS] held_weights
    cdef const uint8_t* held_out = loss.held_out + start
    cdef Py_ssize_t i
    block.start, block.n = start, n
    for i in range(n):
        held_weights[i] = ONE if loss.weights == NULL else <float>loss.weights[start + i]
    for i in range(n):
        block.weights[i] = held_weights[i] * <float>(1 - held_out[i])
        held_weights[i] -= block.weights[i]
    if loss.kernel == SOFTMAX:
        softmax_loss(loss, &block, sums)
    elif loss.kernel == PINBALLS:
        summed_pinball_loss(loss, &block, sums)
    elif loss.kernel == LOGISTIC:
        logistic_loss(loss, &block, sums)
    elif loss.n_outputs > 1:
        summed_squared_loss(loss, &block, sums)
    else:
        single_output_loss(loss, &block)
        sums[0] = store_gradients(&block, loss.grad_hess + start)
    totals[0] = dot(block.losses, block.weights, n)
    if loss.validation_weights == NULL:
        totals[1], totals[2] = dot(block.losses, held_weights, n), 0
    else:
        for i in range(2):
            totals[1 + i] = dot(block.losses, loss.validation_weights + i * loss.n_rows + start, n)


cdef inline void single_output_loss(const LossContext* loss, LossBlock* block) noexcept nogil:
    cdef const double* scores = loss.scores + block.start
    cdef const double* targets = loss.targets + block.start
    cdef double unit = loss.unit, origin = loss.origin
    cdef float a, b, s, parameter = loss.parameter, tie = loss.tie_gradient
    cdef float up = 2 - parameter, down = parameter - 1  # the exponents of the Tweedie deviance
    cdef Py_ssize_t i, n = block.n
    if loss.kernel == SQUARED:
        for i in range(n):
            a = clip((scores[i] - targets[i]) * unit)
            block.losses[i], block.gradients[i], block.hessians[i] = a * a, a, ONE
    elif loss.kernel == PINBALL:
        for i in range(n):
            a = clip((scores[i] - targets[i]) * unit)
            b = pinball_gradient(a, parameter, tie)
            block.losses[i], block.gradients[i], block.hessians[i] = a * b, b, ONE
    elif loss.kernel == HUBER:
        for i in range(n):
            a = clip((scores[i] - targets[i]) * unit)
            b = min(max(a, -parameter), parameter)
            block.losses[i], block.gradients[i] = b * (a - <float>0.5 * b), b
            block.hessians[i] = ONE  # the booster corrects each leaf's step
    else:  # TWEEDIE
        for i in range(n):
            s = <float>(scores[i] - origin)
            a, b = exp(up * s), clip(targets[i] * unit) * exp(-down * s)
            block.gradients[i], block.hessians[i] = a - b, up * a + down * b
            block.losses[i] = (a / up if up else s) + (b / down if down else -b * s)


cdef inline void logistic_loss(
    const LossContext* loss, LossBlock* block, GradientSums* sums
) noexcept nogil:
    """The sum of the log losses of one binary label or several."""
    cdef const double* scores = loss.scores + block.start
    cdef const double* targets = loss.targets + block.start * loss.n_outputs
    cdef Py_ssize_t i, output, n = block.n, stride = loss.n_rows, n_outputs = loss.n_outputs
    cdef float[LOSS_BLOCK_ROWS] signs  # towards the wrong class
    cdef float[LOSS_BLOCK_ROWS] margins, odds
    cdef float a, b, s
    for i in range(n):
        block.losses[i] = ZERO
    for output in range(n_outputs):
        if n_outputs == 1:  # contiguous, so that it vectorises
            for i in range(n):
                signs[i] = <float>(1 - 2 * targets[i])
        else:
            for i in range(n):
                signs[i] = <float>(1 - 2 * targets[i * n_outputs + output])
        for i in range(n):  # in several loops, since iterations of one long loop would not overlap
            margins[i] = <float>scores[output * stride + i] * signs[i]
        for i in range(n):
            odds[i] = exp(-fabsf(margins[i]))
        for i in range(n):
            block.losses[i] += max(margins[i], ZERO) + log1p(odds[i])
        for i in range(n):
            s, a = margins[i], odds[i]
            b = ONE / (ONE + a)
            block.gradients[i], block.hessians[i] = (b if s > ZERO else a * b) * signs[i], a * b * b
        sums[output] = store_gradients(block, loss.grad_hess + output * stride + block.start)


cdef inline void summed_squared_loss(
    const LossContext* loss, LossBlock* block, GradientSums* sums
) noexcept nogil:
    """SQUARED with several outputs, which the caller has scaled."""
    cdef const double* scores = loss.scores + block.start
    cdef const double* targets = loss.targets + block.start * loss.n_outputs
    cdef Py_ssize_t i, output, n = block.n, stride = loss.n_rows, n_outputs = loss.n_outputs
    cdef float residual
    for i in range(n):
        block.losses[i], block.hessians[i] = ZERO, ONE
    for output in range(n_outputs):
        for i in range(n):
            residual = clip(scores[output * stride + i] - targets[i * n_outputs + output])
            block.gradients[i] = residual
            block.losses[i] += residual * residual
        sums[output] = store_gradients(block, loss.grad_hess + output * stride + block.start)


cdef inline float pinball_gradient(float error, float level, float tie) noexcept nogil:
    return ONE - level if error > ZERO else -level if error < ZERO else tie


cdef inline void summed_pinball_loss(
    const LossContext* loss, LossBlock* block, GradientSums* sums
) noexcept nogil:
    """The loss is that of the predictions, which are the scores sorted.

    Each gradient is that of the output's own score, which so remains an estimate of its quantile.
    Until the gradients are written, the `GradHess` storage holds the errors in ascending order.
    """
    cdef const double* scores = loss.scores + block.start
    cdef const double* targets = loss.targets + block.start
    cdef GradHess* grad_hess = loss.grad_hess + block.start
    cdef Py_ssize_t i, output, rank, n = block.n, stride = loss.n_rows
    cdef double unit = loss.unit
    cdef float error, level, tie
    cdef float* errors
    for output in range(loss.n_outputs):
        errors = <float*>(grad_hess + loss.quantiles[output].rank * stride)
        for i in range(n):
            errors[i] = clip((scores[output * stride + i] - targets[i]) * unit)
    for output in range(1, loss.n_outputs):  # an insertion sort: few scores cross, and not by far
        for rank in range(output, 0, -1):
            errors = <float*>(grad_hess + rank * stride)
            if not order_pairs(errors - 2 * stride, errors, n):
                break
    for i in range(n):
        block.losses[i], block.hessians[i] = ZERO, ONE
    for output in range(loss.n_outputs):
        errors = <float*>(grad_hess + loss.quantiles[output].rank * stride)
        level = loss.quantiles[output].level
        for i in range(n):
            block.losses[i] += errors[i] * pinball_gradient(errors[i], level, ZERO)
    for output in range(loss.n_outputs):
        level, tie = loss.quantiles[output].level, loss.quantiles[output].tie_gradient
        for i in range(n):
            error = clip((scores[output * stride + i] - targets[i]) * unit)
            block.gradients[i] = pinball_gradient(error, level, tie)
        sums[output] = store_gradients(block, grad_hess + output * stride)


cdef inline bint order_pairs(float* lower, float* upper, Py_ssize_t n) noexcept nogil:
    """Exchange the values that are in the wrong order. False if there were none."""
    cdef Py_ssize_t i
    cdef int n_exchanged = 0
    cdef float a, b
    for i in range(n):
        a, b = lower[i], upper[i]
        lower[i], upper[i] = min(a, b), max(a, b)
        n_exchanged += a > b
    return n_exchanged != 0


cdef inline void softmax_loss(
    const LossContext* loss, LossBlock* block, GradientSums* sums
) noexcept nogil:
    """Each output's `GradHess` storage holds its exponentials until their total is known."""
    cdef float[LOSS_BLOCK_ROWS] labels, max_scores, totals
    cdef float proba, factor = loss.n_outputs / (loss.n_outputs - 1.0)  # one score is redundant
    cdef const double* scores = loss.scores + block.start
    cdef GradHess* grad_hess = loss.grad_hess + block.start
    cdef Py_ssize_t i, output, n = block.n, stride = loss.n_rows
    cdef float* exps
    for i in range(n):
        labels[i] = <float>loss.targets[block.start + i]
        max_scores[i] = <float>scores[<Py_ssize_t>labels[i] * stride + i]
        block.losses[i], totals[i] = -max_scores[i], 0
    for output in range(loss.n_outputs):
        if output + 1 < loss.n_outputs:
            prefetch_block(scores + (output + 1) * stride, n)
        for i in range(n):
            max_scores[i] = max(max_scores[i], <float>scores[output * stride + i])
    for output in range(loss.n_outputs):
        exps = <float*>(grad_hess + output * stride)
        prefetch_block(exps, n)
        for i in range(n):
            exps[i] = exp(<float>scores[output * stride + i] - max_scores[i])
            totals[i] += exps[i]
    for i in range(n):
        block.losses[i] += max_scores[i] + log(totals[i])
        totals[i] = ONE / totals[i]
    for output in range(loss.n_outputs):
        exps = <float*>(grad_hess + output * stride)
        for i in range(n):
            proba = exps[i] * totals[i]
            block.gradients[i] = proba - (ONE if labels[i] == <float>output else ZERO)
            block.hessians[i] = factor * proba * (ONE - proba)
        sums[output] = store_gradients(block, grad_hess + output * stride)


cdef inline double sum_predictions(
    const LossContext* loss, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    """Under a log link, the weighted sum of a block's predictions over that of the origin."""
    cdef float[LOSS_BLOCK_ROWS] predictions, weights
    cdef const double* scores = loss.scores + start
    cdef double origin = loss.origin
    cdef Py_ssize_t i
    for i in range(n):
        weights[i] = ONE if loss.weights == NULL else <float>loss.weights[start + i]
    for i in range(n):
        predictions[i] = exp(<float>(scores[i] - origin))
    return dot(predictions, weights, n)


cdef inline void prefetch_block(const void* first, Py_ssize_t n) noexcept nogil:
    """One output's scores or pairs: too short a run for the hardware's prefetcher to help."""
    cdef Py_ssize_t line
    for line in range(n // 8):
        prefetch(<const char*>first + 64 * line)


cdef inline float clip(double value) noexcept nogil:
    """Clip a value so that a block's squares can be summed in single precision."""
    return min(max(<float>value, <float>-1e13), <float>1e13)


cdef inline GradientSums store_gradients(LossBlock* block, GradHess* out) noexcept nogil:
    cdef Py_ssize_t i, n = block.n
    for i in range(n):
        out[i].gradient = block.gradients[i] * block.weights[i]
        out[i].hessian = block.hessians[i] * block.weights[i]
        block.gradients[i] = fabsf(block.gradients[i])
    return GradientSums(
        dot(block.gradients, block.weights, n), dot(block.hessians, block.weights, n)
    )


cdef inline double dot(const float* a, const float* b, Py_ssize_t n) noexcept nogil:
    """A fixed number of partial sums gives the same order of additions at any SIMD width."""
    cdef float[N_PARTIAL_SUMS] sums
    cdef double total = 0
    cdef Py_ssize_t i, part, quarter = N_PARTIAL_SUMS // 4
    for i in range(N_PARTIAL_SUMS):
        sums[i] = 0
    for part in range(n // N_PARTIAL_SUMS):
        for i in range(N_PARTIAL_SUMS):
            sums[i] += a[part * N_PARTIAL_SUMS + i] * b[part * N_PARTIAL_SUMS + i]
    part = n // N_PARTIAL_SUMS * N_PARTIAL_SUMS
    for i in range(n - part):
        sums[i] += a[part + i] * b[part + i]
    for i in range(quarter):
        total += (sums[i] + sums[i + quarter]) + (sums[i + 2 * quarter] + sums[i + 3 * quarter])
    return total
