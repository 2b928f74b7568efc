# The random splits of extra trees in a small subtree's table, with one feature in each SIMD lane.
# They are those of random_split_kernel.pxd. See small_node_kernel.pxd for the nodes and the lanes.
#
# - Only a SCALAR node may have more than SMALL_ROWS rows.
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from ..base.random cimport uniform_double
from ..base.simd_double cimport N_LANES, SimdDouble, broadcast, load, maximum, minimum
from .node_stats cimport SCALAR, NodeStats, weight_at
from .random_split_kernel cimport draw_threshold, feature_seed, lanes_go_left, sends_missing_left
from .small_node_kernel cimport (
    GROUP_LANES, SMALL_ROWS, LaneGroup, SmallNode, class_gain, highest_lane, max_gain_of,
    scalar_gain, score_of_gain, store_scores, where_allowed,
)


cdef inline double score_random_lanes(
    const SmallNode* node, LaneGroup* groups, Py_ssize_t n_lanes
) noexcept nogil:
    """Fill in the thresholds, missing sides and scores, and return the highest score."""
    cdef SimdDouble score, best = broadcast(-1.0)
    cdef LaneGroup* group
    cdef Py_ssize_t i, lane
    cdef uint64_t seed
    for i in range(n_lanes):
        group, lane = groups + <size_t>i // GROUP_LANES, <size_t>i % GROUP_LANES
        seed = feature_seed(node.seed, group.features[lane])
        group.thresholds[lane] = uniform_double(seed)
        group.missing_left[lane] = sends_missing_left(seed)
    for i in range((n_lanes + N_LANES - 1) // N_LANES):
        draw_in_lanes(node, groups + i * N_LANES // GROUP_LANES, i * N_LANES % GROUP_LANES)
    for i in range((n_lanes + N_LANES - 1) // N_LANES):  # apart, so that more iterations overlap
        group, lane = groups + i * N_LANES // GROUP_LANES, i * N_LANES % GROUP_LANES
        score = score_of_gain(compute_gain(node, group, lane), max_gain_of(node.stats))
        best = maximum(best, store_scores(&group.scores[lane], score, n_lanes - i * N_LANES))
    return highest_lane(best)


cdef inline void draw_in_lanes(
    const SmallNode* node, LaneGroup* group, Py_ssize_t lane
) noexcept nogil:
    cdef SimdDouble values, lowest = broadcast(INFINITY), highest = broadcast(-INFINITY)
    cdef const double* keys = group.keys + lane
    cdef Py_ssize_t i
    for i in range(node.stats.n_rows):
        values = load(keys + node.ids[i] * GROUP_LANES)
        lowest, highest = minimum(values, lowest), maximum(values, highest)
    draw_threshold(lowest, highest, &group.thresholds[lane], &group.missing_left[lane])


cdef inline SimdDouble compute_gain(
    const SmallNode* node, const LaneGroup* group, Py_ssize_t lane
) noexcept nogil:
    cdef const NodeStats* stats = node.stats
    cdef const double* keys = group.keys + lane
    cdef const double* weights = stats.weights
    cdef const double* weighted_y = stats.weighted_y
    cdef SimdDouble thresholds = load(&group.thresholds[lane]), zero = broadcast(0.0)
    cdef SimdDouble missing_left = load(&group.missing_left[lane])
    cdef SimdDouble values, left, n_left = zero, weight = zero, sum_y = zero
    cdef SimdDouble[SMALL_ROWS] by_class
    cdef bint is_scalar = stats.kind == SCALAR
    cdef Py_ssize_t i
    for i in range(0 if is_scalar else stats.n_sums):
        by_class[i] = zero
    for i in range(stats.n_rows):
        values = load(keys + node.ids[i] * GROUP_LANES)
        left = lanes_go_left(values, thresholds, missing_left)
        n_left += left
        if not is_scalar:
            by_class[stats.class_index[i]] += left * broadcast(weight_at(weights, i))
            continue
        sum_y += left * broadcast(weighted_y[i])
        if weights != NULL:
            weight += left * broadcast(weights[i])
    if is_scalar:
        return where_allowed(
            node, n_left, scalar_gain(stats, n_left if weights == NULL else weight, sum_y)
        )
    return where_allowed(node, n_left, class_gain(stats, by_class))
