# Packed sums: all the sums of a set of rows in one 64-bit word, so that one integer addition adds a
# row to a histogram bin or to a prefix sum. Nothing is rounded: a word unpacks to the same doubles
# that an accumulator would hold.
#
# - The weight is in the lowest bits. The row count follows it, if a limit needs that and the rows
#   have weights. Then comes either a field for each class or, at the top, the signed sum of y.
# - A node is packed only if it has integer weights, Gini or squared error, and sums that fit.
# - A proxy is a split's gain over the node's weight, in units of its own, as the bits of a float32.
#   It is negative if a side has too few rows. Its square root is wrong by less than `tolerance`,
#   which also covers the rounding of scores.
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..base.fast_math cimport bits_to_float, double_to_bits, float_to_bits, round_to_int
from ..base.platform cimport bit_length
from ..base.simd_bits cimport Bits256, either, has_any_bit, repeated, where_greater
from ..base.simd_double cimport round_up_8
from .accumulator cimport Bin
from .best_split cimport SplitLimits
from .criteria cimport GINI, MAX_SCORE, SQUARED_ERROR
from .node_stats cimport MULTICLASS, SCALAR, NodeStats


cdef enum:
    MAX_PACKED_ROWS = 1 << 19  # so that weights are exact as floats, and words take little memory
    MAX_PACKED_CLASSES = 12
    PROXY_BLOCK = 16  # words and proxies may be read this far past their end


cdef struct PackedNode:
    uint64_t* words  # by position
    uint64_t total
    int32_t weight, weight_mask
    int32_t count_shift, count_mask  # the weight's own, if there is no row count
    int32_t min_count, max_count  # of a side
    bint has_row_count  # in one field or the other
    Py_ssize_t n_classes  # 0 in a SCALAR node
    int32_t[MAX_PACKED_CLASSES + 1] shifts  # of each class's field, or of y's
    double y_spacing  # what 1 in y's field stands for
    double proxy_per_score, tolerance


cdef inline bint pack_node(
    PackedNode* node, const NodeStats* stats, const SplitLimits* limits
) noexcept nogil:
    """Return False if the node cannot be packed."""
    cdef int n_bits
    if (
        stats.fractional or limits.min_weight > 0 or stats.weight > 4 * MAX_PACKED_ROWS
        or stats.n_rows > MAX_PACKED_ROWS
        or (stats.criterion != GINI and stats.criterion != SQUARED_ERROR)
    ):
        return False
    node.weight = <int32_t>stats.weight
    n_bits = bit_length(node.weight)
    node.weight_mask = node.count_mask = (1 << n_bits) - 1
    node.count_shift, node.has_row_count = 0, stats.weights == NULL or limits.min_rows > 1
    node.min_count, node.max_count = limits.min_rows, node.weight - limits.min_rows
    if stats.weights != NULL and limits.min_rows > 1:
        node.count_shift, node.count_mask = n_bits, (1 << bit_length(stats.n_rows)) - 1
        node.max_count = stats.n_rows - limits.min_rows
        n_bits += bit_length(stats.n_rows)
    if n_bits > 31:
        return False
    if stats.kind == SCALAR:
        return pack_scalar(node, stats, n_bits)
    return stats.kind == MULTICLASS and pack_classes(node, stats, n_bits)


cdef inline bint pack_scalar(PackedNode* node, const NodeStats* stats, int n_bits) noexcept nogil:
    cdef bint has_classes = stats.criterion == GINI
    cdef double grid = 3 * 2.0 ** 51 if has_classes else stats.grid, max_sum, unit
    cdef const double* weighted_y = stats.weighted_y
    cdef const double* weights = stats.weights
    cdef uint64_t* words = node.words
    cdef uint64_t word, total = 0, one_row = <uint64_t>(node.count_shift > 0) << node.count_shift
    cdef Py_ssize_t i
    cdef int shift
    # No set of residuals sums to more than half their absolute sum, which Cauchy-Schwarz bounds.
    max_sum = fabs(stats.totals[0])
    if not has_classes:
        max_sum += 0.501 * sqrt(stats.weight * stats.total_impurity)
    node.y_spacing = grid / 3 * 2.0 ** -51
    node.shifts[0] = shift = 63 - bit_length(<int64_t>(max_sum / node.y_spacing) + stats.n_rows)
    if shift < n_bits:
        return False
    for i in range(stats.n_rows):
        word = <uint64_t>(double_to_bits(weighted_y[i] + grid) - double_to_bits(grid)) << shift
        word += one_row + (1 if weights == NULL else round_to_int(weights[i]))
        words[i] = word
        total += word
    unit = <double>(1ULL << shift) * 2.0 ** -32 / node.y_spacing  # of y, in a word's upper half
    node.total, node.n_classes = total, 0
    set_units(node, stats, unit * unit * (0.5 if has_classes else 1), 2.0 ** 31)
    return True


cdef inline bint pack_classes(PackedNode* node, const NodeStats* stats, int n_bits) noexcept nogil:
    cdef uint64_t[MAX_PACKED_CLASSES] unit_weights
    cdef uint64_t weight, total = 0, one_row = <uint64_t>(node.count_shift > 0) << node.count_shift
    cdef Py_ssize_t i
    if stats.n_sums > MAX_PACKED_CLASSES:
        return False
    for i in range(stats.n_sums):
        node.shifts[i], unit_weights[i] = n_bits, (1ULL << (n_bits & 63)) + 1
        n_bits += bit_length(<int64_t>stats.totals[i])
    if n_bits > 64:
        return False
    for i in range(stats.n_rows):
        weight = 1 if stats.weights == NULL else round_to_int(stats.weights[i])
        node.words[i] = unit_weights[stats.class_index[i]] * weight + one_row
        total += node.words[i]
    node.total, node.n_classes, node.shifts[stats.n_sums] = total, stats.n_sums, n_bits
    set_units(node, stats, 1, stats.weight)
    return True


cdef inline void set_units(
    PackedNode* node, const NodeStats* stats, double proxy_per_gain, double max_sum
) noexcept nogil:
    """A sum is off by a few float32 roundings of `max_sum`, and a side weighs at least 1."""
    node.proxy_per_score = proxy_per_gain * stats.total_impurity / (MAX_SCORE * stats.weight)
    node.tolerance = 2.0 ** -18 * max_sum / sqrt(stats.weight - 1)


cdef inline Bin unpack(const PackedNode* node, uint64_t word, double* sums) noexcept nogil:
    """A bin with these `sums`. If rows are not counted, no limit needs them, and it claims one."""
    cdef Py_ssize_t k
    if node.n_classes == 0:
        sums[0] = <int32_t>word & node.weight_mask
        sums[1] = (<int64_t>word >> node.shifts[0]) * node.y_spacing
    for k in range(node.n_classes):
        sums[k] = class_weight_in(node, word, k)
    return Bin(0, count_in(node, word) if node.has_row_count else 1, sums, NULL)


cdef inline int32_t count_in(const PackedNode* node, uint64_t word) noexcept nogil:
    return <int32_t>word >> node.count_shift & node.count_mask


cdef inline int32_t class_weight_in(
    const PackedNode* node, uint64_t word, Py_ssize_t k
) noexcept nogil:
    return <int32_t>(word >> node.shifts[k]) & (1 << node.shifts[k + 1] - node.shifts[k]) - 1


cdef inline int32_t compute_packed_proxies(
    const PackedNode* packed, const uint64_t* lefts, Py_ssize_t n, int32_t* proxies
) noexcept nogil:
    """Score each left side, and return the highest proxy. `lefts` is padded with zeros."""
    cdef PackedNode node = packed[0]  # a copy, which the stores cannot change
    cdef float mean, excess, total_weight = node.weight
    cdef int32_t best = -1
    cdef Py_ssize_t i, k
    n = round_up_8(n)
    if node.n_classes == 0:
        mean = <float><int32_t>(node.total >> 32) / total_weight
        for i in range(n):
            excess = <float><int32_t>(lefts[i] >> 32) - mean * weight_in(&node, lefts[i])
            proxies[i] = finish_proxy(&node, lefts[i], excess * excess)
            best = max(best, proxies[i])
        return best
    for i in range(n):
        proxies[i] = 0
    for k in range(node.n_classes):
        mean = <float>class_weight_in(&node, node.total, k) / total_weight
        for i in range(n):
            excess = <float>class_weight_in(&node, lefts[i], k) - mean * weight_in(&node, lefts[i])
            proxies[i] = float_to_bits(bits_to_float(proxies[i]) + excess * excess)
    for i in range(n):
        proxies[i] = finish_proxy(&node, lefts[i], bits_to_float(proxies[i]))
        best = max(best, proxies[i])
    return best


cdef inline float weight_in(const PackedNode* node, uint64_t word) noexcept nogil:
    return <float>(<int32_t>word & node.weight_mask)


cdef inline int32_t finish_proxy(
    const PackedNode* node, uint64_t left, float squared_excess
) noexcept nogil:
    cdef float weight = weight_in(node, left), rest = <float>node.weight - weight
    cdef int32_t count = count_in(node, left)
    cdef int32_t margin = (count - node.min_count) | (node.max_count - count)
    return float_to_bits(squared_excess / (weight * rest)) | margin >> 31


cdef inline int32_t min_proxy_to_match(const PackedNode* node, double proxy) noexcept nogil:
    """A split with a lower proxy than this has a lower score than one with `proxy`."""
    cdef double root = max(sqrt(proxy) * (1 - 2.0 ** -18) - node.tolerance, 0.0)
    return float_to_bits(<float>(root * root))


cdef inline Py_ssize_t find_candidate(
    const uint64_t* lefts, const int32_t* proxies, Py_ssize_t start, Py_ssize_t n,
    int32_t min_proxy, uint64_t skipped, uint64_t also_skipped,
) noexcept nogil:
    """The first index from `start` with a high enough proxy and another word; else `n`."""
    cdef Bits256 limit = repeated(<uint32_t>(min_proxy - 1) * 0x100000001ULL)
    cdef const Bits256* block
    cdef Py_ssize_t i, first = start & -PROXY_BLOCK
    while first < n:
        block = <const Bits256*>(proxies + first)
        if has_any_bit(either(where_greater(block[0], limit), where_greater(block[1], limit))):
            for i in range(max(first, start), min(first + PROXY_BLOCK, n)):
                if (proxies[i] >= min_proxy) & (lefts[i] != skipped) & (lefts[i] != also_skipped):
                    return i
        first += PROXY_BLOCK
    return n
