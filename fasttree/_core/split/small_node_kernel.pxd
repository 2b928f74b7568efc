# All-pairs search of a node of at most SMALL_ROWS rows, with one feature in each SIMD lane. Nothing
# is sorted: each row's key is tried as a threshold against all the others.
#
# - The node is SCALAR under Gini or squared error, or MULTICLASS under Gini with integer weights.
# - Keys are indexed by a row's id in its subtree, and gains by its position in the node.
# - A number's key is its code. A category's is its code too, which the kernel replaces by its mean.
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint16_t, uint64_t

from ..base.simd_double cimport (
    N_LANES, SimdDouble, broadcast, load, maximum, minimum, store, where_equal, where_less,
)
from .criteria cimport GINI, MAX_SCORE
from .node_stats cimport SCALAR, NodeStats, weight_at


cdef enum:
    SMALL_ROWS = 16
    GROUP_LANES = 8
    THRESHOLDS_PER_PASS = 4  # as many as there are registers for


cdef struct LaneGroup:  # unused lanes hold any keys
    double[SMALL_ROWS][GROUP_LANES] gains  # minus infinity if the split is not allowed
    double[GROUP_LANES] scores  # of each lane's best split; -1 if it has none
    double[GROUP_LANES] is_categorical  # 1 or 0
    double[GROUP_LANES] thresholds  # of random splits, as is the next
    double[GROUP_LANES] missing_left
    int32_t[GROUP_LANES] features
    double* keys  # by id, and then by lane
    bint has_categorical
    char[20] padding  # to a cache line


cdef struct SmallNode:
    const uint16_t* ids  # by position
    const NodeStats* stats
    Py_ssize_t min_rows  # on each side
    uint64_t seed


cdef struct LeftSums:  # of two quantities, at each threshold of a pass
    SimdDouble[THRESHOLDS_PER_PASS] first, second


cdef inline double max_gain_of(const NodeStats* stats) noexcept nogil:
    """Of a perfect split. Two classes are treated as a regression, which halves their gains."""
    return stats.total_impurity * (0.5 if stats.criterion == GINI and stats.kind == SCALAR else 1)


cdef inline double score_lanes(
    const SmallNode* node, LaneGroup* groups, Py_ssize_t n_lanes
) noexcept nogil:
    """Fill in the gains and scores, and return the highest score."""
    cdef const NodeStats* stats = node.stats
    cdef double[SMALL_ROWS][GROUP_LANES] means
    cdef double[SMALL_ROWS] ones
    cdef const double* weights = &ones[0] if stats.weights == NULL else stats.weights
    cdef const double* keys
    cdef SimdDouble score, best = broadcast(-1.0)
    cdef LaneGroup* group
    cdef Py_ssize_t i, lane
    for i in range(SMALL_ROWS):
        ones[i] = 1
    for i in range((n_lanes + N_LANES - 1) // N_LANES):
        group, lane = groups + i * N_LANES // GROUP_LANES, i * N_LANES % GROUP_LANES
        keys = group.keys + lane
        if stats.n_rows == 2 and node.min_rows == 1:
            score = score_two_rows(node, keys, &group.gains[0][lane])
        else:
            if group.has_categorical and stats.kind == SCALAR:
                use_means_as_keys(node, weights, keys, &group.is_categorical[lane], &means[0][0])
                keys = &means[0][0]
            score = score_of_gain(
                compute_gains(node, weights, ones, keys, &group.gains[0][lane]), max_gain_of(stats)
            )
        best = maximum(best, store_scores(&group.scores[lane], score, n_lanes - i * N_LANES))
    return highest_lane(best)


cdef inline SimdDouble store_scores(
    double* target, SimdDouble scores, Py_ssize_t n_used
) noexcept nogil:
    """With -1 in any lanes past the used ones. Returns what was stored."""
    cdef double[GROUP_LANES] indices
    cdef int i
    for i in range(GROUP_LANES):
        indices[i] = i
    scores = where_less(load(indices), broadcast(<double>n_used), scores, broadcast(-1.0))
    store(target, scores)
    return scores


cdef inline double highest_lane(SimdDouble values) noexcept nogil:
    cdef double[GROUP_LANES] lanes
    cdef Py_ssize_t i
    store(lanes, values)
    for i in range(1, N_LANES):
        lanes[0] = max(lanes[0], lanes[i])
    return lanes[0]


# The gains of criteria.pxd, for vectors, from the sums of the left side. That must not be empty.
cdef inline SimdDouble scalar_gain(
    const NodeStats* stats, SimdDouble weight, SimdDouble sum_y
) noexcept nogil:
    cdef SimdDouble total = broadcast(stats.weight), rest = total - weight
    cdef SimdDouble contrast = sum_y * rest - (broadcast(stats.totals[0]) - sum_y) * weight
    return where_less(
        weight, total, contrast * contrast / (weight * rest * total), broadcast(-INFINITY)
    )


cdef inline SimdDouble class_gain(const NodeStats* stats, const SimdDouble* sums) noexcept nogil:
    cdef SimdDouble weight = broadcast(0.0), terms = weight, rest_terms = weight, rest, gain
    cdef SimdDouble total = broadcast(stats.weight)
    cdef Py_ssize_t k
    for k in range(stats.n_sums):
        rest = broadcast(stats.totals[k]) - sums[k]
        weight += sums[k]
        terms += sums[k] * sums[k]
        rest_terms += rest * rest
    gain = terms / weight + rest_terms / (total - weight) - broadcast(stats.terms / stats.weight)
    return where_less(weight, total, gain, broadcast(-INFINITY))


cdef inline SimdDouble where_allowed(
    const SmallNode* node, SimdDouble n_left, SimdDouble gain
) noexcept nogil:
    cdef SimdDouble fewer = minimum(n_left, broadcast(<double>node.stats.n_rows) - n_left)
    return where_less(fewer, broadcast(<double>node.min_rows), broadcast(-INFINITY), gain)


cdef inline SimdDouble score_of_gain(SimdDouble gain, double max_gain) noexcept nogil:
    """`round_score`, for vectors."""
    cdef SimdDouble rounder = broadcast(3 * 2.0 ** 51), score = gain / broadcast(max_gain)
    score = (maximum(score * broadcast(MAX_SCORE), broadcast(0.0)) + rounder) - rounder
    score = minimum(score, broadcast(MAX_SCORE))
    return where_less(broadcast(-INFINITY), gain, score, broadcast(-1.0))


cdef inline SimdDouble score_two_rows(
    const SmallNode* node, const double* keys, double* gains
) noexcept nogil:
    """A third of a full tree's splits are of two rows, and all are perfect."""
    cdef SimdDouble first = load(keys + node.ids[0] * GROUP_LANES)
    cdef SimdDouble second = load(keys + node.ids[1] * GROUP_LANES)
    cdef SimdDouble perfect = broadcast(INFINITY), invalid = broadcast(-INFINITY)
    store(gains, where_less(first, second, perfect, invalid))
    store(gains + GROUP_LANES, where_less(second, first, perfect, invalid))
    return where_equal(first, second, broadcast(-1.0), broadcast(MAX_SCORE))


cdef inline SimdDouble compute_gains(
    const SmallNode* node, const double* weights, const double* ones, const double* keys,
    double* gains,
) noexcept nogil:
    """Returns the highest in each lane."""
    cdef const NodeStats* stats = node.stats
    cdef SimdDouble best = broadcast(-INFINITY)
    cdef SimdDouble[THRESHOLDS_PER_PASS] found
    cdef LeftSums left
    cdef Py_ssize_t j, first = 0
    while first < stats.n_rows:
        if stats.kind == SCALAR:
            left = sum_left(node, keys, first, weights, stats.weighted_y, False)
            for j in range(THRESHOLDS_PER_PASS):
                found[j] = scalar_gain(stats, left.first[j], left.second[j])
        else:
            compute_class_gains(node, keys, first, found)
        if node.min_rows > 1:
            left = sum_left(node, keys, first, ones, ones, False)
            for j in range(THRESHOLDS_PER_PASS):
                found[j] = where_allowed(node, left.first[j], found[j])
        for j in range(THRESHOLDS_PER_PASS):
            store(gains + (first + j) * GROUP_LANES, found[j])
            best = maximum(best, found[j])
        first += THRESHOLDS_PER_PASS
    return best


cdef inline Py_ssize_t offset_of(const SmallNode* node, Py_ssize_t position) noexcept nogil:
    """Of a row's keys. A position past the end stands for the last."""
    return node.ids[min(position, node.stats.n_rows - 1)] * GROUP_LANES


cdef inline void compute_class_gains(
    const SmallNode* node, const double* keys, Py_ssize_t first, SimdDouble* gains
) noexcept nogil:
    cdef const NodeStats* stats = node.stats
    cdef SimdDouble[THRESHOLDS_PER_PASS][SMALL_ROWS] sums
    cdef SimdDouble[THRESHOLDS_PER_PASS] thresholds
    cdef SimdDouble key, weight, zero = broadcast(0.0)
    cdef Py_ssize_t i, j, k
    for j in range(THRESHOLDS_PER_PASS):
        thresholds[j] = load(keys + offset_of(node, first + j))
    for k in range(stats.n_sums):
        for j in range(THRESHOLDS_PER_PASS):
            sums[j][k] = zero
    for i in range(stats.n_rows):
        key, k = load(keys + node.ids[i] * GROUP_LANES), stats.class_index[i]
        weight = broadcast(weight_at(stats.weights, i))
        for j in range(THRESHOLDS_PER_PASS):
            sums[j][k] += where_less(thresholds[j], key, zero, weight)
    for j in range(THRESHOLDS_PER_PASS):
        gains[j] = class_gain(stats, sums[j])


cdef inline void use_means_as_keys(
    const SmallNode* node, const double* weights, const double* keys,
    const double* is_categorical, double* means,
) noexcept nogil:
    cdef LeftSums category
    cdef Py_ssize_t j, offset, first = 0
    while first < node.stats.n_rows:
        category = sum_left(node, keys, first, weights, node.stats.weighted_y, True)
        for j in range(THRESHOLDS_PER_PASS):
            offset = offset_of(node, first + j)
            store(means + offset, where_less(
                broadcast(0.0), load(is_categorical), category.second[j] / category.first[j],
                load(keys + offset),
            ))
        first += THRESHOLDS_PER_PASS


cdef inline LeftSums sum_left(
    const SmallNode* node, const double* keys, Py_ssize_t start, const double* first,
    const double* second, bint only_equal,
) noexcept nogil:
    """Over the rows whose key is at most that of each position from `start`, or equal to it."""
    cdef SimdDouble[THRESHOLDS_PER_PASS] thresholds
    cdef SimdDouble key, a, b, zero = broadcast(0.0)
    cdef LeftSums sums
    cdef Py_ssize_t i, j
    for j in range(THRESHOLDS_PER_PASS):
        thresholds[j] = load(keys + offset_of(node, start + j))
        sums.first[j] = sums.second[j] = zero
    for i in range(node.stats.n_rows):
        key = load(keys + node.ids[i] * GROUP_LANES)
        a, b = broadcast(first[i]), broadcast(second[i])
        for j in range(THRESHOLDS_PER_PASS):
            if only_equal:
                sums.first[j] += where_equal(thresholds[j], key, a, zero)
                sums.second[j] += where_equal(thresholds[j], key, b, zero)
            else:
                sums.first[j] += where_less(thresholds[j], key, zero, a)
                sums.second[j] += where_less(thresholds[j], key, zero, b)
    return sums
