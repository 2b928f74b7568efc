# All-pairs search of a node of at most SMALL_ROWS rows, with one feature in each SIMD lane. Nothing
# is sorted: each row's key is tried as a threshold against all the others.
#
# - The node is SCALAR under Gini or squared error, or MULTICLASS under Gini with integer weights.
# - Keys are indexed by a row's id in its subtree, and gains by its position in the node.
# - `ids` is padded to a multiple of THRESHOLDS_PER_PASS with copies of the last.
# - A number's key is its code. A category's is its code too, which the kernel replaces by its mean.
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

from ..base.simd_double cimport (
    N_LANES, SimdDouble, broadcast, load, maximum, minimum, store, where_equal, where_less,
)
from .criteria cimport GINI, MAX_SCORE
from .node_stats cimport SCALAR, NodeStats, weight_at


cdef enum:
    SMALL_ROWS = 16
    GROUP_LANES = 8
    THRESHOLDS_PER_PASS = 4  # as many as there are registers for


cdef struct LaneGroup:  # unused lanes hold any finite keys
    double[SMALL_ROWS][GROUP_LANES] keys
    double[SMALL_ROWS][GROUP_LANES] gains  # minus infinity if the split is not allowed
    double[GROUP_LANES] is_categorical  # 1 or 0
    double[GROUP_LANES] scores  # of each lane's best split; -1 if it has none
    bint has_categorical
    char[60] padding  # to a cache line


cdef struct SmallNode:
    uint8_t[SMALL_ROWS + THRESHOLDS_PER_PASS] ids
    const NodeStats* stats
    Py_ssize_t min_rows  # on each side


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
    cdef double[GROUP_LANES] highest, indices = [0, 1, 2, 3, 4, 5, 6, 7]
    cdef const double* weights = &ones[0] if stats.weights == NULL else stats.weights
    cdef const double* keys
    cdef SimdDouble score, none = broadcast(-1.0), best = none
    cdef LaneGroup* group
    cdef Py_ssize_t i, lane
    for i in range(SMALL_ROWS):
        ones[i] = 1
    for i in range((n_lanes + N_LANES - 1) // N_LANES):
        group, lane = groups + i * N_LANES // GROUP_LANES, i * N_LANES % GROUP_LANES
        keys = &group.keys[0][lane]
        if stats.n_rows == 2 and node.min_rows == 1:
            score = score_two_rows(node, keys, &group.gains[0][lane])
        else:
            if group.has_categorical and stats.kind == SCALAR:
                use_means_as_keys(node, weights, keys, &group.is_categorical[lane], &means[0][0])
                keys = &means[0][0]
            score = score_of_gain(
                compute_gains(node, weights, ones, keys, &group.gains[0][lane]), max_gain_of(stats)
            )
        score = where_less(load(indices), broadcast(<double>(n_lanes - i * N_LANES)), score, none)
        store(&group.scores[lane], score)
        best = maximum(best, score)
    store(highest, best)
    for i in range(1, N_LANES):
        highest[0] = max(highest[0], highest[i])
    return highest[0]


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
    """The gains of criteria.pxd, for vectors. Returns the highest in each lane."""
    cdef const NodeStats* stats = node.stats
    cdef SimdDouble invalid = broadcast(-INFINITY), best = invalid, rest, contrast, n_left
    cdef SimdDouble weight = broadcast(stats.weight), sum_y = broadcast(stats.totals[0])
    cdef SimdDouble[THRESHOLDS_PER_PASS] found
    cdef LeftSums left
    cdef Py_ssize_t j, first = 0
    while first < stats.n_rows:
        if stats.kind == SCALAR:
            left = sum_left(node, keys, first, weights, stats.weighted_y, False)
            for j in range(THRESHOLDS_PER_PASS):
                rest = weight - left.first[j]
                contrast = left.second[j] * rest - (sum_y - left.second[j]) * left.first[j]
                found[j] = where_less(
                    left.first[j], weight, contrast * contrast / (left.first[j] * rest * weight),
                    invalid,
                )
        else:
            compute_class_gains(node, keys, first, found)
        if node.min_rows > 1:
            left = sum_left(node, keys, first, ones, ones, False)
            for j in range(THRESHOLDS_PER_PASS):
                n_left = minimum(left.first[j], broadcast(<double>stats.n_rows) - left.first[j])
                found[j] = where_less(n_left, broadcast(<double>node.min_rows), invalid, found[j])
        for j in range(THRESHOLDS_PER_PASS):
            store(gains + (first + j) * GROUP_LANES, found[j])
            best = maximum(best, found[j])
        first += THRESHOLDS_PER_PASS
    return best


cdef inline void compute_class_gains(
    const SmallNode* node, const double* keys, Py_ssize_t first, SimdDouble* gains
) noexcept nogil:
    cdef const NodeStats* stats = node.stats
    cdef SimdDouble[SMALL_ROWS] sums
    cdef SimdDouble zero = broadcast(0.0), total = broadcast(stats.weight)
    cdef SimdDouble threshold, added, weight, terms, rest_terms
    cdef Py_ssize_t i, j, k
    for j in range(THRESHOLDS_PER_PASS):
        threshold = load(keys + node.ids[first + j] * GROUP_LANES)
        weight = terms = rest_terms = zero
        for k in range(stats.n_sums):
            sums[k] = zero
        for i in range(stats.n_rows):
            added = broadcast(weight_at(stats.weights, i))
            added = where_less(threshold, load(keys + node.ids[i] * GROUP_LANES), zero, added)
            sums[stats.class_index[i]] += added
        for k in range(stats.n_sums):
            added = broadcast(stats.totals[k]) - sums[k]
            weight += sums[k]
            terms += sums[k] * sums[k]
            rest_terms += added * added
        added = terms / weight + rest_terms / (total - weight)
        added = added - broadcast(stats.terms / stats.weight)
        gains[j] = where_less(weight, total, added, broadcast(-INFINITY))


cdef inline void use_means_as_keys(
    const SmallNode* node, const double* weights, const double* keys,
    const double* is_categorical, double* means,
) noexcept nogil:
    cdef LeftSums category
    cdef Py_ssize_t j, offset, first = 0
    while first < node.stats.n_rows:
        category = sum_left(node, keys, first, weights, node.stats.weighted_y, True)
        for j in range(THRESHOLDS_PER_PASS):
            offset = node.ids[first + j] * GROUP_LANES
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
        thresholds[j] = load(keys + node.ids[start + j] * GROUP_LANES)
        sums.first[j] = sums.second[j] = zero
    for i in range(node.stats.n_rows):
        key, a, b = load(keys + node.ids[i] * GROUP_LANES), broadcast(first[i]), broadcast(second[i])
        for j in range(THRESHOLDS_PER_PASS):
            if only_equal:
                sums.first[j] += where_equal(thresholds[j], key, a, zero)
                sums.second[j] += where_equal(thresholds[j], key, b, zero)
            else:
                sums.first[j] += where_less(thresholds[j], key, zero, a)
                sums.second[j] += where_less(thresholds[j], key, zero, b)
    return sums
