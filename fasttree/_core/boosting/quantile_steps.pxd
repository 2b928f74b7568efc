# The steps of a vector leaf under several pinball losses: a quantile of each output's residuals.
#
# - A large leaf is sampled once for all the outputs. A row's probability is its weight over a
#   threshold, and a lighter row that is drawn takes the threshold as its weight. So every heavy row
#   is kept, and each row's expected weight is its own.
# - Whether a row is drawn depends only on the seed, its index and the weights, not on the shards.
from libc.stdint cimport int64_t, uint32_t, uint64_t

from ..base.quickselect cimport WeightedValue, select_quantile
from ..base.random cimport splitmix64, uniform_double
from .leaf_values cimport quantize_weight
from .losses cimport LossContext
from .row_partition cimport NodeRows, RowRange, Shard


cdef struct LeafSample:  # both arrays have room for all the leaf's rows
    uint32_t* rows
    WeightedValue* residuals
    Py_ssize_t n
    int64_t threshold  # in the units of `quantize_weight`; 0 keeps every row


cdef inline void draw_leaf_sample(
    LeafSample* sample, const LossContext* loss, const Shard* shards, const NodeRows* ranges,
    Py_ssize_t n_shards, uint64_t seed,
) noexcept nogil:
    cdef Py_ssize_t shard, i, n = 0
    cdef double threshold = sample.threshold
    cdef uint32_t row
    cdef RowRange rows
    for shard in range(n_shards):
        rows = ranges[shard].sampled
        for i in range(rows.start, rows.start + rows.n):
            row = sample.rows[n] = shards[shard].sampled[i]
            n += (
                uniform_double(splitmix64(seed + row)) * threshold
                < quantize_weight(loss.weights, row)
            )
    sample.n = n


cdef inline double find_quantile_step(
    LeafSample* sample, const LossContext* loss, Py_ssize_t output
) noexcept nogil:
    cdef const double* scores = loss.scores + output * loss.n_rows
    cdef Py_ssize_t i, row
    for i in range(sample.n):
        row = sample.rows[i]
        sample.residuals[i] = WeightedValue(
            (loss.targets[row] - scores[row]) * loss.unit,
            max(quantize_weight(loss.weights, row), sample.threshold),
        )
    if not sample.n:
        return 0
    return select_quantile(sample.residuals, sample.n, loss.quantiles[output].level)
