# Send rows down a Recall Tree, teach the routers and count the labels.
#
# - A row goes where the routers sent it before they learnt from it, as a new row would.
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from ..base.fast_math cimport ONE, exp
from ..base.platform cimport prefetch
from ..base.simd_double cimport round_up_8
from ..base.simd_float8 cimport dot
from .features cimport Row
from .linear cimport add_sparse_scores, matters, prefetch_span, update
from .nodes cimport (
    MOST_DEPTH, Node, Path, Routing, count_label, family_of, halts, place_of, recall_bound, side_of,
    sprout,
)
from .sparse_weights cimport Shelf, Slot, first_choice, slot_to_write

cdef enum:
    ALWAYS_CACHED = 7  # levels


cdef struct Lesson:
    const Row* rows
    const int32_t* labels
    const float* weights  # about 1 on average, or NULL
    float rate


cdef struct Visit:  # all that the scorers need of a row and its final node
    Row row
    Path path
    int32_t* candidates  # a copy
    int32_t n_candidates
    int32_t place  # of the row's label among them, or -1
    float weight


# Each step is taken at every level before the next step, so that the levels' divisions overlap.
cdef struct Trail:
    Py_ssize_t n_routers
    Node* nodes[MOST_DEPTH + 1]  # the root, and each router's choice
    float[MOST_DEPTH + 2] scores
    float[MOST_DEPTH + 2] leans


cdef inline float router_score(
    const Routing* tree, const Node* node, const Row* row
) noexcept nogil:
    """The first child is chosen if this is negative."""
    cdef float score = dot(node.router, row.dense, tree.width)
    add_sparse_scores(&tree.weights, row, &node.number, 1, &score)
    return score


cdef inline float lean(const Node* children, const float* counts, float amount) noexcept nogil:
    """From -1 to 1: how much less the entropy rises if the label joins the second child.

    Adding a to a count of c raises c log c by about a (1 + log(c + a / e)). So the rise is least
    where the label's smoothed share is greatest, and this is tanh of half the difference over a.
    """
    cdef double smoothing = amount * 0.36787944
    cdef double first = (counts[0] + smoothing) * (children[1].total + smoothing)
    cdef double second = (counts[1] + smoothing) * (children[0].total + smoothing)
    return <float>((second - first) / (second + first))


cdef inline Node* walk(
    const Routing* tree, const Row* row, int32_t label, Trail* trail
) noexcept nogil:
    """To the final node. It changes nothing, and sends for what the next steps will change."""
    cdef const Shelf* shelf = tree.counts.shelves[label]
    cdef Node* node = tree.root
    cdef Node* child
    cdef Py_ssize_t i, n = 0
    trail.nodes[0] = node
    while node.children != NULL:
        prefetch_span(node.children, 2 * sizeof(Node))
        trail.scores[n] = router_score(tree, node, row)
        trail.nodes[n + 1] = child = node.children + (trail.scores[n] >= 0)
        n += 1
        if shelf != NULL:
            prefetch(first_choice(shelf, family_of(child)))
        if halts(node, child):
            break
        node = child
    for i in range(ALWAYS_CACHED, n + 1):
        prefetch_span(trail.nodes[i].labels, tree.max_candidates * sizeof(int32_t))
    trail.n_routers = n
    return node


cdef inline void count_along(
    Routing* tree, Trail* trail, int32_t label, float weight
) noexcept nogil:
    """Later rows count for more, since the routers that sent the early ones are gone."""
    cdef float age = <float>((tree.n_rows_seen + 1) * 2.0 ** -20), amount = weight * age * age
    cdef Node* node
    cdef Slot* slot
    cdef Py_ssize_t i
    tree.n_rows_seen += 1
    for i in range(trail.n_routers + 1):
        node = trail.nodes[i]
        slot = slot_to_write(&tree.counts, label, family_of(node))
        if i:
            trail.leans[i - 1] = lean(node - side_of(node), slot.pair, amount)
        count_label(tree, node, label, &slot.pair[side_of(node)], amount)
    for i in range(trail.n_routers + 1):
        trail.nodes[i].bound = recall_bound(trail.nodes[i], tree.bernstein_factor)


cdef inline void teach_routers(
    Routing* tree, const Trail* trail, const Row* row, float weight, float rate
) noexcept nogil:
    """By the logistic loss, towards the side that the label leans to, and as much as it does."""
    cdef float[MOST_DEPTH + 2] errors
    cdef int32_t[MOST_DEPTH] wrong
    cdef Py_ssize_t i, n_wrong = 0
    cdef float margin
    cdef Node* node
    for i in range(round_up_8(trail.n_routers)):
        margin = trail.scores[i] if trail.leans[i] > 0 else -trail.scores[i]
        errors[i] = trail.leans[i] / (ONE + exp(margin))
    for i in range(trail.n_routers):
        wrong[n_wrong] = i
        n_wrong += matters(errors[i])
    for i in range(n_wrong):
        node = trail.nodes[wrong[i]]
        update(
            node.router, &node.router_squares, &tree.weights, node.number, row, tree.width,
            errors[wrong[i]], weight, rate,
        )


cdef inline void route_rows(
    Routing* tree, const Lesson* lesson, const uint32_t* order, Py_ssize_t n, Visit* visits
) noexcept nogil:
    cdef float rate = <float>0.4 * lesson.rate  # slower than the scorers, who rely on them
    cdef Visit* visit
    cdef Node* node
    cdef Py_ssize_t i
    cdef int32_t label
    cdef Trail trail
    memset(&trail, 0, sizeof(Trail))
    for i in range(n):  # apart, so that these scattered reads overlap
        visits[i].row, visits[i].place = lesson.rows[order[i]], lesson.labels[order[i]]
        visits[i].weight = ONE if lesson.weights == NULL else lesson.weights[order[i]]
    for i in range(n):
        if i + 2 < n:
            prefetch_span(visits[i + 2].row.dense, tree.width * sizeof(float))
            prefetch(visits[i + 2].row.terms)
            prefetch(&tree.counts.shelves[visits[i + 2].place])
            prefetch(tree.counts.shelves[visits[i + 1].place])
        visit, label = &visits[i], visits[i].place
        node = walk(tree, &visit.row, label, &trail)
        count_along(tree, &trail, label, visit.weight)
        teach_routers(tree, &trail, &visit.row, visit.weight, rate)
        if node.children == NULL and node.n_labels == tree.max_candidates:
            if node.depth < tree.max_depth:
                sprout(tree, node)
        memcpy(visit.candidates, node.labels, round_up_8(node.n_labels) * sizeof(int32_t))
        visit.path, visit.n_candidates = node.path, node.n_labels
        visit.place = place_of(node.labels, node.n_labels, label)
