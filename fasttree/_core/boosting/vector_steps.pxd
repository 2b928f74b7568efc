# The steps of a round with vector leaves, in order. Local and distributed fits both call them,
# and the kernels of `vector_rows.pxd` between them.
#
# - A row's slot is twice its leaf's number, plus 1 if the row is not sampled. So a leaf's step
#   comes from its even slot alone, and both slots take it.
# - The sums of slots are integers, so those of different rows add up in any order.
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint64_t

from ..base.random cimport splitmix64, uniform_index
from .grower cimport GrowerParams
from .histogram cimport PackedGradHess, gradient_of, hessian_of
from .leaf_values cimport NodeRecord
from .losses cimport LOGISTIC, SQUARED, LossContext
from .row_partition cimport NodeRows, QuantizationScale, Shard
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


cdef inline void assign_slots(
    const Shard* shard, NodeRows rows, Py_ssize_t leaf, int32_t* slots
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(rows.sampled.start, rows.sampled.start + rows.sampled.n):
        slots[shard.sampled[i]] = 2 * leaf
    for i in range(rows.unsampled.start, rows.unsampled.start + rows.unsampled.n):
        slots[shard.unsampled[i]] = 2 * leaf + 1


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
    cdef double gain, step_unit = scale.hessian / scale.gradient
    cdef double gain_unit = step_unit / scale.gradient
    for i in range(n_nodes - 1, -1, -1):
        left = records[i].first_child
        if left:
            sums[2 * i] = sums[2 * left] + sums[2 * left + 2]
            gain = leaf_gain(&reg, sums[2 * left]) + leaf_gain(&reg, sums[2 * left + 2])
            gain -= leaf_gain(&reg, sums[2 * i])
            records[i].split_gain = max(gain, 0.0) * gain_unit
        else:
            records[i].value = leaf_output(&reg, gradient_of(sums[2 * i]), hessian_of(sums[2 * i]))
            records[i].value *= step_unit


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
