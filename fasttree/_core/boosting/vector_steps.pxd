# The steps of a round with vector leaves, in order. Local and distributed fits both call them.
#
# - A row's slot is twice its leaf's number, plus 1 if the row is not sampled. So a leaf's step
#   comes from its even slot alone, and both slots take it.
# - The sums of slots are integers, so those of different rows add up in any order.
from libc.math cimport INFINITY, fabsf, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from ..base.fast_math cimport bits_to_double, double_to_bits
from ..base.random cimport splitmix64, uniform_index
from .grower cimport GrowerParams
from .histogram cimport PackedGradHess, gradient_of, hessian_of, pack_grad_hess
from .leaf_values cimport NodeRecord, Shrinkage, apply_shrinkage
from .losses cimport LOGISTIC, LOSS_BLOCK_ROWS, SQUARED, GradHess, GradientSums, LossContext
from .row_partition cimport NodeRows, QuantizationScale, Shard, round_to_int
from .split_gain cimport Regularization, leaf_gain, leaf_output


cdef inline void draw_direction(
    const LossContext* loss, uint64_t seed, float* direction
) noexcept nogil:
    """A unit vector of random signs, from the tree's seed.

    Of classes, half are raised, since raising them all would change no probability.
    """
    cdef Py_ssize_t output, n = loss.n_outputs, n_raised = n // 2
    cdef float size = <float>(1 / sqrt(n))
    cdef bint is_raised
    seed = splitmix64(seed + 1)
    for output in range(n):
        if loss.kernel == SQUARED or loss.kernel == LOGISTIC:
            is_raised = splitmix64(seed + output) & 1
        else:
            is_raised = uniform_index(n - output, splitmix64(seed + output)) < n_raised
        direction[output] = size if is_raised else -size
        n_raised -= is_raised


cdef inline GradientSums sketch_block(
    const LossContext* loss, const float* direction, Py_ssize_t block, GradHess* sketch
) noexcept nogil:
    """Write one block's part of `sketch`, and return its sums."""
    cdef Py_ssize_t i, output, start = block * LOSS_BLOCK_ROWS
    cdef Py_ssize_t n = min(loss.n_rows - start, <Py_ssize_t>LOSS_BLOCK_ROWS)
    cdef GradientSums sums = GradientSums(0, 0)
    cdef const GradHess* pairs
    cdef float factor, square
    sketch += start
    memset(sketch, 0, n * sizeof(GradHess))
    for output in range(loss.n_outputs):
        pairs = loss.grad_hess + output * loss.n_rows + start
        factor = direction[output]
        square = factor * factor
        for i in range(n):
            sketch[i].gradient += factor * pairs[i].gradient
            sketch[i].hessian += square * pairs[i].hessian
    for i in range(n):
        sums.gradients += fabsf(sketch[i].gradient)
        sums.hessians += sketch[i].hessian
    return sums


cdef inline void assign_slots(
    const Shard* shard, NodeRows rows, Py_ssize_t leaf, int32_t* slots
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(rows.sampled.start, rows.sampled.start + rows.sampled.n):
        slots[shard.sampled[i]] = 2 * leaf
    for i in range(rows.unsampled.start, rows.unsampled.start + rows.unsampled.n):
        slots[shard.unsampled[i]] = 2 * leaf + 1


cdef inline void sum_by_slot(
    const GradHess* pairs, QuantizationScale scale, const int32_t* slots, Py_ssize_t n_rows,
    PackedGradHess* sums,
) noexcept nogil:
    """Quantise one output's gradients, and add each to the sum of its row's slot."""
    cdef Py_ssize_t i
    for i in range(n_rows):
        sums[slots[i]] += pack_grad_hess(
            round_to_int(pairs[i].gradient * scale.gradient),
            max(round_to_int(pairs[i].hessian * scale.hessian), 1),
        )


cdef inline void find_steps(
    NodeRecord* records, Py_ssize_t n_nodes, PackedGradHess* sums, QuantizationScale scale,
    const GrowerParams* params,
) noexcept nogil:
    """Give a copy of the tree one output's steps and gains, as its own grower would."""
    cdef Regularization reg = Regularization(
        params.l1 * scale.gradient, params.l2 * scale.hessian + 1e-9, 1, [0, 0], -INFINITY,
        INFINITY, False,
    )
    cdef Py_ssize_t i, left
    cdef double gain
    for i in range(n_nodes - 1, -1, -1):
        left = records[i].first_child
        if left:
            sums[2 * i] = sums[2 * left] + sums[2 * left + 2]
            gain = leaf_gain(&reg, sums[2 * left]) + leaf_gain(&reg, sums[2 * left + 2])
            gain -= leaf_gain(&reg, sums[2 * i])
            records[i].split_gain = max(gain, 0.0) * scale.hessian / scale.gradient ** 2
        else:
            records[i].value = leaf_output(&reg, gradient_of(sums[2 * i]), hessian_of(sums[2 * i]))
            records[i].value *= scale.hessian / scale.gradient


cdef inline void shrink_steps(
    NodeRecord* records, Py_ssize_t n_nodes, Shrinkage shrinkage, Py_ssize_t round_
) noexcept nogil:
    cdef Py_ssize_t i
    apply_shrinkage(records, n_nodes, shrinkage, round_)
    for i in range(n_nodes):
        records[i].value = shorten(records[i].value)


cdef inline double shorten(double value) noexcept nogil:
    """Keep 13 significant bits. A step's noise is far larger, and zeros compress in a file."""
    return bits_to_double(double_to_bits(value) & -(1LL << 40))


cdef inline void add_by_slot(
    const double* values, const int32_t* slots, Py_ssize_t n_rows, double* scores
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        scores[i] += values[slots[i]]


cdef inline void join_records(
    const NodeRecord* records, Py_ssize_t stride, Py_ssize_t n_outputs, Py_ssize_t n_nodes,
    char* out,
) noexcept nogil:
    """From each output's copy of the tree, write each record followed by its values."""
    cdef Py_ssize_t i, output
    cdef const NodeRecord* part
    cdef NodeRecord* record
    cdef double* values
    for i in range(n_nodes):
        record, values = <NodeRecord*>out, <double*>(out + sizeof(NodeRecord))
        record[0] = records[i]
        record.value = record.split_gain = record.gain = 0
        for output in range(n_outputs):
            part = records + output * stride + i
            values[output] = part.value
            record.split_gain += part.split_gain
            record.gain += part.gain
        out = <char*>(values + n_outputs)
