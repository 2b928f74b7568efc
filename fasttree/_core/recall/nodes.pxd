# The state of a Recall Tree (Daumé, Karampatziakis, Langford and Mineiro, 2017).
#
# - The `RouterTree` is trained without reading the `Scorers`, so each can have its own thread. A
#   node's `path` belongs to the scoring thread, and the rest of it to the routing thread.
# - Nodes never move. The root is number 0, and children are added in pairs as they are needed.
# - A node's candidates are its most frequent labels, in no order. The arrays have a capacity of
#   `round_up_8(max_candidates)`, and hold valid labels throughout.
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t

from ..base.arena cimport Arena, arena_alloc_zeroed
from ..base.fast_math cimport bits_to_float, float_to_bits
from ..base.simd_double cimport round_up_8
from .sparse_weights cimport SparseWeights

cdef enum:
    MAX_TREE_DEPTH = 30


cdef struct PathWeights:  # by candidate: its weight for the feature "the row ends at this node"
    int32_t* owners  # a weight is invalid once another label has displaced its owner
    float* weights
    float* squares


cdef struct RecallNode:
    RecallNode* children  # or NULL
    float* router  # its dense weights, if there are children
    float router_squares
    float bound  # its `recall_bound`
    float min_count  # no candidate's is lower
    int32_t number, depth, n_labels
    double total  # the sum of the counts of all labels
    double covered  # likewise, of the candidates
    double squares  # the sum of the squared increments
    int32_t* labels
    float* counts
    PathWeights path


cdef struct RouterTree:
    RecallNode* root
    Py_ssize_t width, max_candidates, max_depth
    double bernstein_factor
    Py_ssize_t n_nodes
    int64_t n_rows_seen
    SparseWeights counts  # by label, then by `pair_of` a node: the counts in it and its sibling
    SparseWeights weights  # by feature, then by node: a weight, and its sum of squared gradients
    Arena arena


cdef struct Scorers:
    Py_ssize_t width
    float* dense  # by label
    float* squares
    SparseWeights weights  # by feature, then by label


cdef inline int32_t pair_of(const RecallNode* node) noexcept nogil:
    return (node.number + 1) >> 1


cdef inline int side_of(const RecallNode* node) noexcept nogil:
    return (node.number + 1) & 1


cdef inline RecallNode* new_nodes(RouterTree* tree, Py_ssize_t n, int32_t depth) noexcept nogil:
    cdef Py_ssize_t i, size = round_up_8(tree.max_candidates)
    cdef RecallNode* nodes = <RecallNode*>arena_alloc_zeroed(&tree.arena, n * sizeof(RecallNode))
    cdef float* words = <float*>arena_alloc_zeroed(&tree.arena, n * 5 * size * sizeof(float))
    if nodes == NULL or words == NULL:
        return NULL
    for i in range(n):
        nodes[i].number, nodes[i].depth = tree.n_nodes + i, depth
        nodes[i].labels, nodes[i].counts = <int32_t*>words, words + size
        nodes[i].path = PathWeights(
            <int32_t*>(words + 2 * size), words + 3 * size, words + 4 * size
        )
        words += 5 * size
    tree.n_nodes += n
    return nodes


cdef inline void add_children(RouterTree* tree, RecallNode* node) noexcept nogil:
    node.router = <float*>arena_alloc_zeroed(&tree.arena, tree.width * sizeof(float))
    if node.router != NULL:
        node.children = new_nodes(tree, 2, node.depth + 1)


cdef inline float recall_bound(const RecallNode* node, double factor) noexcept nogil:
    """An empirical Bernstein lower bound on the fraction of rows whose label is a candidate.

    Rows have unequal weights, so it uses the effective sample size, total ** 2 / squares.
    """
    cdef double inverse, recall, slack
    if node.n_labels == 0 or node.total <= 0:
        return 0
    inverse = 1 / node.total
    recall, slack = min(node.covered * inverse, 1.0), factor * node.squares * inverse * inverse
    return <float>max(0.0, recall - sqrt(slack * recall * (1 - recall)) - 15 / sqrt(18) * slack)


cdef inline bint stops_at(const RecallNode* node, const RecallNode* child) noexcept nogil:
    """Whether descent ends at a node, whose router has chosen `child`.

    The paper compares only that child's bound. But then a child that receives the rare classes is
    never entered, although the node's own candidates serve those rows even worse.
    """
    return child.bound == 0 or node.bound >= max(node.children[0].bound, node.children[1].bound)


cdef inline Py_ssize_t index_of(const int32_t* values, int32_t n, int32_t value) noexcept nogil:
    """The last match, or -1. There is no early exit, so that the loop is vectorised."""
    cdef int32_t i, found = 0
    for i in range(n):
        found = max(found, (i + 1) & -<int32_t>(values[i] == value))
    return found - 1


cdef inline Py_ssize_t find_rarest(RecallNode* node) noexcept nogil:
    """Counts are compared by their bits, since a minimum of floats is not vectorised."""
    cdef int32_t i, found = 0, min_bits = float_to_bits(node.counts[0])
    for i in range(node.n_labels):
        min_bits = min(min_bits, float_to_bits(node.counts[i]))
    for i in range(node.n_labels):
        found = max(found, i & -<int32_t>(float_to_bits(node.counts[i]) == min_bits))
    node.min_count = bits_to_float(min_bits)
    return found


cdef inline void count_label(
    const RouterTree* tree, RecallNode* node, int32_t label, float* count, float increment
) noexcept nogil:
    """Add to the label's `count` in a node. It displaces a candidate only by exceeding it."""
    cdef float new_count = count[0] + increment
    cdef double added = <double>new_count - count[0]
    cdef Py_ssize_t index = -1
    count[0] = new_count
    node.total += added
    node.squares += added * added
    if new_count >= node.min_count:
        index = index_of(node.labels, node.n_labels, label)
        if index < 0 and node.n_labels < tree.max_candidates:
            index = node.n_labels
            node.n_labels += 1
        elif index < 0:
            index = find_rarest(node)
            index = index if new_count > node.min_count else -1
    if index >= 0:
        node.covered += <double>new_count - node.counts[index]
        node.labels[index], node.counts[index] = label, new_count
