# Find the labels that a new row may have, and their odds.
#
# - The first probe ends where the routers lead. Each further one takes the other turn at the fork
#   that is least against the routers' scores, and adds the candidates of the node where it ends.
from libc.math cimport fabsf
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from ..base.fast_math cimport ZERO
from ..base.simd_double cimport round_up_8
from .features cimport Row
from .linear cimport prefetch_span
from .nodes cimport Node, Routing, Scoring, halts
from .routing cimport router_score
from .scoring cimport find_odds


cdef struct Fork:
    const Node* node
    float cost  # the sum of the routers' scores that were overruled to reach it


cdef struct Field:  # one thread's scratch space, and its findings for one row
    Py_ssize_t n_probes
    Fork* forks
    uint64_t* entered  # a bit for each label, set for those in `labels`
    int32_t* labels
    float* offsets
    float* odds
    Py_ssize_t n_labels
    double miss  # an estimate of the chance that the row's label is none of them


cdef inline bint has_entered(const Field* field, Py_ssize_t label) noexcept nogil:
    return field.entered[label >> 6] >> (label & 63) & 1


cdef inline void enter_candidates(Field* field, const Node* node, float cost) noexcept nogil:
    cdef Py_ssize_t i, start = field.n_labels, n = start
    cdef int32_t label
    for i in range(node.n_labels):
        label = node.labels[i]
        field.labels[n] = label
        field.offsets[n] = node.path.weights[i] * <float>(node.path.owners[i] == label) - cost
        n += not has_entered(field, label)
        field.entered[label >> 6] |= <uint64_t>1 << (label & 63)
    field.n_labels = n


cdef inline double miss_rate(const Node* node) noexcept nogil:
    """By Laplace's rule, from the effective number of rows."""
    cdef double per_row = node.squares / node.total / node.total if node.squares > 0 else 1
    cdef double missed = max(0.0, 1 - node.covered / node.total) if node.total > 0 else 1
    return (missed + per_row) / (1 + 2 * per_row) if per_row < 1 else 0.5


cdef inline void search(
    const Routing* tree, const Scoring* scorers, const Row* row, Field* field
) noexcept nogil:
    cdef Py_ssize_t i, best, n_forks = 1, n_probed = 0
    cdef const Node* node
    cdef const Node* other
    cdef float score, cost
    for i in range(field.n_labels):
        field.entered[field.labels[i] >> 6] = 0
    field.n_labels, field.forks[0] = 0, Fork(tree.root, ZERO)
    while n_forks and n_probed < field.n_probes:
        best = 0
        for i in range(1, n_forks):
            best = i if field.forks[i].cost < field.forks[best].cost else best
        node, cost = field.forks[best].node, field.forks[best].cost
        n_forks -= 1
        field.forks[best] = field.forks[n_forks]
        while node.children != NULL:
            prefetch_span(node.children, 2 * sizeof(Node))
            score = router_score(tree, node, row)
            other = node.children + (not score >= 0)
            field.forks[n_forks] = Fork(other, cost + fabsf(score))
            n_forks += not halts(node, other)
            if halts(node, node.children + (score >= 0)):
                break
            node = node.children + (score >= 0)
        enter_candidates(field, node, cost)
        if n_probed == 0:
            field.miss = miss_rate(node)
        n_probed += 1
    field.miss /= n_probed
    i = field.n_labels
    if i:
        memset(field.labels + i, 0, (round_up_8(i) - i) * sizeof(int32_t))
        find_odds(scorers, row, field.labels, field.offsets, i, field.odds)
