# Row partition: which rows each node has. Also row subsampling and gradient quantisation.
#
# - A shard is a range of rows that one thread usually has to itself, and so keeps in its cache.
# - It has two arrays of row indices. The sampled rows are those that the tree learns from. The
#   unsampled rows are partitioned only so that their scores can be updated.
# - A node is a range of each array in every shard. Row indices ascend within a range, unless the
#   node was partitioned for a split that was not made.
# - The sampled array may be read PREFETCH_ROWS past its end.
from libc.math cimport ldexp, logb, rintf
from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from ..base.fast_math cimport bits_to_float, round_to_int
from ..base.partition_8 cimport Permutations, partition_8, partition_by_sides
from .histogram cimport PackedGradHess, pack_grad_hess
from .losses cimport GradHess, GradientSums


cdef enum:
    MAX_INT_FLOAT = 0x7FFFFF80  # the largest float that an int32 holds


cdef struct RowRange:
    int32_t start, n


cdef struct NodeRows:
    RowRange sampled, unsampled


cdef struct Shard:
    Py_ssize_t first_row, n_rows
    uint32_t* sampled
    uint32_t* unsampled
    uint32_t* scratch
    PackedGradHess total  # of the sampled rows
    int64_t squared_gradients  # likewise
    char[128] padding  # against false sharing


cdef struct SplitSides:
    const uint8_t* bins  # by row
    uint8_t[256] sides  # by bin: 0 for left and 1 for right
    const Permutations* permutations


cdef struct QuantizationScale:  # multiplies a float to give its integer
    double gradient, hessian


cdef struct FloatScale:  # a power of two that may be too large for one float
    float first, second


cdef struct Subsampler:  # for one tree
    const uint8_t* held_out
    const int32_t* groups  # by row: each is sampled whole. Or NULL
    uint32_t seed
    uint32_t max_hash  # a row is sampled if its hash is no higher


cdef inline QuantizationScale choose_scale(GradientSums sums, Py_ssize_t n_rows) noexcept nogil:
    """Powers of two, so that the order in which `sums` was added up does not matter."""
    cdef double limit = 2147483647.0 * 0.999 - n_rows  # each row may be rounded up
    return QuantizationScale(
        ldexp(1, <int>logb(limit / max(sums.gradients, 1e-30))),
        ldexp(1, <int>logb(limit / max(sums.hessians, 1e-30))),
    )


cdef inline NodeRows sample_and_quantize(
    Shard* shard, GradHess* grad_hess, Subsampler sampler, QuantizationScale scale,
    const Permutations* permutations,
) noexcept nogil:
    """Draw the root's rows, and quantise gradients in place. Unsampled rows get zero."""
    cdef uint32_t n_sampled = 0
    cdef Py_ssize_t i, n = shard.n_rows, first = shard.first_row
    cdef uint32_t* sampled = shard.sampled
    cdef uint8_t* is_sampled = <uint8_t*>shard.scratch
    cdef uint8_t* is_unsampled = is_sampled + n
    cdef const uint8_t* held_out = sampler.held_out + first
    cdef int32_t* halves = <int32_t*>(grad_hess + first)  # of each `PackedGradHess`
    cdef int32_t gradient, hessian, total_gradient = 0, total_hessian = 0
    cdef FloatScale of_gradient = split_scale(scale.gradient)
    cdef FloatScale of_hessian = split_scale(scale.hessian)
    cdef uint32_t hashed
    cdef int64_t squares = 0

    for i in range(n):
        is_sampled[i] = held_out[i] == 0
    for i in range(n if sampler.max_hash < UINT32_MAX else 0):
        hashed = <uint32_t>(first + i if sampler.groups == NULL else sampler.groups[first + i])
        hashed = (hashed + sampler.seed) * 0x9E3779B1U
        hashed = (hashed ^ hashed >> 15) * 0x85EBCA6BU
        hashed = (hashed ^ hashed >> 13) * 0xC2B2AE35U
        is_sampled[i] &= hashed <= sampler.max_hash
    for i in range(n):
        gradient = scale_to_int(halves[2 * i] & -<int32_t>is_sampled[i], of_gradient)
        hessian = scale_to_int(halves[2 * i + 1] & -<int32_t>is_sampled[i], of_hessian)
        hessian = max(hessian, <int32_t>is_sampled[i])
        halves[2 * i], halves[2 * i + 1] = hessian, gradient
        total_gradient += gradient
        total_hessian += hessian
        squares += <int64_t>gradient * gradient
        n_sampled += is_sampled[i]
    shard.total, shard.squared_gradients = pack_grad_hess(total_gradient, total_hessian), squares
    for i in range(n):
        sampled[i] = first + i
    if n_sampled < n:
        for i in range(n):
            is_unsampled[i] = is_sampled[i] ^ 1
        partition_by_sides(permutations, sampled, is_unsampled, n, shard.unsampled, 0)
    return NodeRows(RowRange(0, n_sampled), RowRange(0, n - n_sampled))


cdef inline FloatScale split_scale(double scale) noexcept nogil:
    cdef double first = min(max(scale, 2.0 ** -100), 2.0 ** 100)
    return FloatScale(first, scale / first)


cdef inline int32_t scale_to_int(int32_t bits, FloatScale scale) noexcept nogil:
    """Of the float with these bits. The products are exact, so `quantize` gives the same."""
    cdef float scaled = bits_to_float(bits) * scale.first * scale.second
    return <int32_t>rintf(min(max(scaled, <float>-MAX_INT_FLOAT), <float>MAX_INT_FLOAT))


cdef inline PackedGradHess quantize(const GradHess* pair, QuantizationScale scale) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, pair, 8)
    return pack_grad_hess(
        round_to_int(bits_to_float(<int32_t>bits) * scale.gradient),
        max(round_to_int(bits_to_float(bits >> 32) * scale.hessian), 1),
    )


cdef inline void partition_node(
    Shard* shard, NodeRows node, const SplitSides* split, NodeRows* left, NodeRows* right
) noexcept nogil:
    cdef int32_t start = node.sampled.start, n = node.sampled.n
    cdef int32_t n_left = stable_partition(shard.sampled + start, n, shard.scratch, split)
    left.sampled, right.sampled = RowRange(start, n_left), RowRange(start + n_left, n - n_left)
    start, n = node.unsampled.start, node.unsampled.n
    n_left = stable_partition(shard.unsampled + start, n, shard.scratch, split)
    left.unsampled, right.unsampled = RowRange(start, n_left), RowRange(start + n_left, n - n_left)


cdef inline Py_ssize_t stable_partition(
    uint32_t* rows, size_t n, uint32_t* scratch, const SplitSides* split
) noexcept nogil:
    """Without branches. Returns how many rows went left."""
    cdef const uint8_t* bins = split.bins
    cdef const uint8_t* sides = &split.sides[0]
    cdef const Permutations* permutations = split.permutations
    cdef size_t i, j, bits, n_right = 0
    cdef uint32_t row
    for i in range(0, n & ~7, 8):
        bits = 0
        for j in range(8):
            bits = 2 * bits + sides[bins[rows[i + 7 - j]]]
        n_right += partition_8(permutations, rows + i, bits, rows + i - n_right, scratch + n_right)
    for i in range(n & ~7, n):
        row = rows[i]
        rows[i - n_right] = scratch[n_right] = row
        n_right += sides[bins[row]]
    memcpy(rows + n - n_right, scratch, n_right * sizeof(uint32_t))
    return n - n_right
