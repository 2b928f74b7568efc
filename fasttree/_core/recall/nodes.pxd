# The state of a Recall Tree (Daumé, Karampatziakis, Langford and Mineiro, 2017).
#
# - It has two halves. `Routing` learns without looking at `Scoring`, so a thread can have each.
#   A node's `path` is the scoring half's; all the rest of it is the routing half's.
# - Nodes never move. The root is number 0, and children come in pairs, as they are needed.
# - A node's candidates are its heaviest labels, in no order. The arrays have room for
#   `round_up_8(max_candidates)`, and hold valid labels throughout.
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t

from ..base.arena cimport Arena, arena_alloc_zeroed
from ..base.fast_math cimport bits_to_float, float_to_bits
from ..base.simd_double cimport round_up_8
from .sparse_weights cimport Shelves

cpdef enum:
    MOST_DEPTH = 30


cdef struct Path:  # each candidate's weight for the feature "the row's path ends at this node"
    int32_t* owners  # a weight is void once its place among the candidates has changed hands
    float* weights
    float* squares


cdef struct Node:
    Node* children  # or NULL
    float* router  # its dense weights, if there are children
    float router_squares
    float bound  # its `recall_bound`
    float floor  # no candidate is lighter
    int32_t number
    int32_t depth
    int32_t n_labels
    double total  # of the counts of all labels
    double covered  # of those of the candidates
    double squares  # of all that was added to them
    int32_t* labels
    float* counts
    Path path


cdef struct Routing:
    Node* root
    Py_ssize_t width
    Py_ssize_t max_candidates
    Py_ssize_t max_depth
    double bernstein_factor
    Py_ssize_t n_nodes
    int64_t n_rows_seen
    Shelves counts  # by label, then by `family_of` a node: the counts in it and its sibling
    Shelves weights  # by feature, then by node: a weight, and its sum of squared gradients
    Arena arena


cdef struct Scoring:
    Py_ssize_t width
    float* dense  # by label
    float* squares
    Shelves weights  # by feature, then by label


cdef inline int32_t family_of(const Node* node) noexcept nogil:
    return (node.number + 1) >> 1


cdef inline int side_of(const Node* node) noexcept nogil:
    return (node.number + 1) & 1


cdef inline Node* new_nodes(Routing* tree, Py_ssize_t n, int32_t depth) noexcept nogil:
    cdef Py_ssize_t i, room = round_up_8(tree.max_candidates)
    cdef Node* nodes = <Node*>arena_alloc_zeroed(&tree.arena, n * sizeof(Node))
    cdef float* words = <float*>arena_alloc_zeroed(&tree.arena, n * 5 * room * sizeof(float))
    if nodes == NULL or words == NULL:
        return NULL
    for i in range(n):
        nodes[i].number, nodes[i].depth = tree.n_nodes + i, depth
        nodes[i].labels, nodes[i].counts = <int32_t*>words, words + room
        nodes[i].path = Path(<int32_t*>(words + 2 * room), words + 3 * room, words + 4 * room)
        words += 5 * room
    tree.n_nodes += n
    return nodes


cdef inline void sprout(Routing* tree, Node* node) noexcept nogil:
    node.router = <float*>arena_alloc_zeroed(&tree.arena, tree.width * sizeof(float))
    if node.router != NULL:
        node.children = new_nodes(tree, 2, node.depth + 1)


cdef inline float recall_bound(const Node* node, double factor) noexcept nogil:
    """An empirical Bernstein bound, from below, on the share of rows whose label is a candidate.

    Rows count unequally, so their number is the effective one, total ** 2 / squares.
    """
    cdef double share, recall, doubt
    if node.n_labels == 0 or node.total <= 0:
        return 0
    share = 1 / node.total
    recall, doubt = min(node.covered * share, 1.0), factor * node.squares * share * share
    return <float>max(0.0, recall - sqrt(doubt * recall * (1 - recall)) - 15 / sqrt(18) * doubt)


cdef inline bint halts(const Node* node, const Node* child) noexcept nogil:
    """Whether descent ends at a node, whose router has chosen `child`.

    The paper looks at that child alone. But then one that is sent the rare classes is never
    entered, though the node's own candidates serve its rows still worse.
    """
    return child.bound == 0 or node.bound >= max(node.children[0].bound, node.children[1].bound)


cdef inline Py_ssize_t place_of(const int32_t* values, int32_t n, int32_t value) noexcept nogil:
    """The last, or -1. It does not stop early, so that it is vectorised."""
    cdef int32_t i, found = 0
    for i in range(n):
        found = max(found, (i + 1) & -<int32_t>(values[i] == value))
    return found - 1


cdef inline Py_ssize_t find_lightest(Node* node) noexcept nogil:
    """Counts are compared by their bits, since a minimum of floats is not vectorised."""
    cdef int32_t i, found = 0, least = float_to_bits(node.counts[0])
    for i in range(node.n_labels):
        least = min(least, float_to_bits(node.counts[i]))
    for i in range(node.n_labels):
        found = max(found, i & -<int32_t>(float_to_bits(node.counts[i]) == least))
    node.floor = bits_to_float(least)
    return found


cdef inline void count_label(
    const Routing* tree, Node* node, int32_t label, float* count, float amount
) noexcept nogil:
    """Add to the label's `count` in a node. It displaces a candidate only if it is heavier."""
    cdef float after = count[0] + amount
    cdef double added = <double>after - count[0]
    cdef Py_ssize_t place = -1
    count[0] = after
    node.total += added
    node.squares += added * added
    if after >= node.floor:
        place = place_of(node.labels, node.n_labels, label)
        if place < 0 and node.n_labels < tree.max_candidates:
            place = node.n_labels
            node.n_labels += 1
        elif place < 0:
            place = find_lightest(node)
            place = place if after > node.floor else -1
    if place >= 0:
        node.covered += <double>after - node.counts[place]
        node.labels[place], node.counts[place] = label, after
