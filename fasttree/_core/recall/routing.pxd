# The routing stage of training: send rows down the tree, count their labels and update the routers.
#
# - A row follows the routers as they were before it updated them, as an unseen row would.
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from ..base.fast_math cimport ONE, exp
from ..base.platform cimport prefetch
from ..base.simd_double cimport round_up_8
from ..base.simd_float8 cimport dot
from .features cimport EncodedRow
from .linear cimport add_sparse_scores, is_worth_updating, prefetch_range, update_model
from .nodes cimport (
    MAX_TREE_DEPTH, PathWeights, RecallNode, RouterTree, add_children, count_label, index_of,
    pair_of, recall_bound, side_of, stops_at,
)
from .sparse_weights cimport HashRow, WeightSlot, find_or_insert, home_slot

cdef enum:
    CACHED_LEVELS = 7  # the top levels stay in the cache, and need no prefetch


cdef struct TrainingRows:
    const EncodedRow* rows
    const int32_t* labels
    const float* weights  # about 1 on average, or NULL
    float rate


cdef struct RoutedRow:  # what the scorers need to know about a row and its final node
    EncodedRow row
    PathWeights path
    int32_t* candidates  # a copy
    int32_t n_candidates
    int32_t label_index  # of the row's label among them, or -1
    float weight


# Each step of training is done for all levels before the next, so that their divisions overlap.
cdef struct RowPath:
    Py_ssize_t n_routers
    RecallNode* nodes[MAX_TREE_DEPTH + 1]  # the root, and each router's choice
    float[MAX_TREE_DEPTH + 2] scores
    float[MAX_TREE_DEPTH + 2] targets


cdef inline float router_score(
    const RouterTree* tree, const RecallNode* node, const EncodedRow* row
) noexcept nogil:
    """The first child is chosen if this is negative."""
    cdef float score = dot(node.router, row.dense, tree.width)
    add_sparse_scores(&tree.weights, row, &node.number, 1, &score)
    return score


cdef inline float router_target(
    const RecallNode* children, const float* counts, float increment
) noexcept nogil:
    """From -1 to 1: how much less the entropy rises if the label joins the second child.

    Adding a to a count of c raises c log c by about a (1 + log(c + a / e)). So the rise is least
    where the label's smoothed fraction is highest, and this is tanh of half the difference over a.
    """
    cdef double smoothing = increment * 0.36787944
    cdef double first = (counts[0] + smoothing) * (children[1].total + smoothing)
    cdef double second = (counts[1] + smoothing) * (children[0].total + smoothing)
    return <float>((second - first) / (second + first))


cdef inline RecallNode* descend(
    const RouterTree* tree, const EncodedRow* row, int32_t label, RowPath* path
) noexcept nogil:
    """Find the row's final node, and prefetch what the next steps will update."""
    cdef const HashRow* hash_row = tree.counts.rows[label]
    cdef RecallNode* node = tree.root
    cdef RecallNode* child
    cdef Py_ssize_t i, n = 0
    path.nodes[0] = node
    while node.children != NULL:
        prefetch_range(node.children, 2 * sizeof(RecallNode))
        path.scores[n] = router_score(tree, node, row)
        path.nodes[n + 1] = child = node.children + (path.scores[n] >= 0)
        n += 1
        if hash_row != NULL:
            prefetch(home_slot(hash_row, pair_of(child)))
        if stops_at(node, child):
            break
        node = child
    for i in range(CACHED_LEVELS, n + 1):
        prefetch_range(path.nodes[i].labels, tree.max_candidates * sizeof(int32_t))
    path.n_routers = n
    return node


cdef inline void update_counts(
    RouterTree* tree, RowPath* path, int32_t label, float weight
) noexcept nogil:
    """Later rows count for more, because the routers have changed since the early ones."""
    cdef float age = <float>((tree.n_rows_seen + 1) * 2.0 ** -20), increment = weight * age * age
    cdef RecallNode* node
    cdef WeightSlot* slot
    cdef Py_ssize_t i
    tree.n_rows_seen += 1
    for i in range(path.n_routers + 1):
        node = path.nodes[i]
        slot = find_or_insert(&tree.counts, label, pair_of(node))
        if i:
            path.targets[i - 1] = router_target(node - side_of(node), slot.pair, increment)
        count_label(tree, node, label, &slot.pair[side_of(node)], increment)
    for i in range(path.n_routers + 1):
        path.nodes[i].bound = recall_bound(path.nodes[i], tree.bernstein_factor)


cdef inline void update_routers(
    RouterTree* tree, const RowPath* path, const EncodedRow* row, float weight, float rate
) noexcept nogil:
    """Logistic loss: the sign of the target is the class, and its magnitude is the weight."""
    cdef float[MAX_TREE_DEPTH + 2] errors
    cdef int32_t[MAX_TREE_DEPTH] updated
    cdef Py_ssize_t i, n_updated = 0
    cdef float margin
    cdef RecallNode* node
    for i in range(round_up_8(path.n_routers)):
        margin = path.scores[i] if path.targets[i] > 0 else -path.scores[i]
        errors[i] = path.targets[i] / (ONE + exp(margin))
    for i in range(path.n_routers):
        updated[n_updated] = i
        n_updated += is_worth_updating(errors[i])
    for i in range(n_updated):
        node = path.nodes[updated[i]]
        update_model(
            node.router, &node.router_squares, &tree.weights, node.number, row, tree.width,
            errors[updated[i]], weight, rate,
        )


cdef inline void route_rows(
    RouterTree* tree, const TrainingRows* training, const uint32_t* order, Py_ssize_t n,
    RoutedRow* block,
) noexcept nogil:
    cdef float rate = <float>0.4 * training.rate  # slower than the scorers, which depend on them
    cdef RoutedRow* routed
    cdef RecallNode* node
    cdef Py_ssize_t i
    cdef int32_t label
    cdef RowPath path
    memset(&path, 0, sizeof(RowPath))
    for i in range(n):  # a loop of its own, so that these scattered reads overlap
        block[i].row, block[i].label_index = training.rows[order[i]], training.labels[order[i]]
        block[i].weight = ONE if training.weights == NULL else training.weights[order[i]]
    for i in range(n):
        if i + 2 < n:
            prefetch_range(block[i + 2].row.dense, tree.width * sizeof(float))
            prefetch(block[i + 2].row.terms)
            prefetch(&tree.counts.rows[block[i + 2].label_index])
            prefetch(tree.counts.rows[block[i + 1].label_index])
        routed, label = &block[i], block[i].label_index
        node = descend(tree, &routed.row, label, &path)
        update_counts(tree, &path, label, routed.weight)
        update_routers(tree, &path, &routed.row, routed.weight, rate)
        if node.children == NULL and node.n_labels == tree.max_candidates:
            if node.depth < tree.max_depth:
                add_children(tree, node)
        memcpy(routed.candidates, node.labels, round_up_8(node.n_labels) * sizeof(int32_t))
        routed.path, routed.n_candidates = node.path, node.n_labels
        routed.label_index = index_of(node.labels, node.n_labels, label)
