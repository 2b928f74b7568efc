# Multi-probe search: a row's candidate labels, and their odds.
#
# - The first probe follows the routers. Each further probe takes the untried branch that goes least
#   against the routers' scores, and adds the candidates of the node where it ends.
from libc.math cimport fabsf
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from ..base.fast_math cimport ZERO
from ..base.simd_double cimport round_up_8
from .features cimport EncodedRow
from .linear cimport prefetch_range
from .nodes cimport RecallNode, RouterTree, Scorers, stops_at
from .routing cimport router_score
from .scoring cimport compute_odds


cdef struct Probe:
    const RecallNode* node
    float cost  # the sum of the routers' scores that were overruled to reach it


cdef struct Candidates:  # one thread's workspace, and its result for one row
    Py_ssize_t n_probes
    Probe* probes
    uint64_t* label_set  # a bit for each label, set for those in `labels`
    int32_t* labels
    float* offsets
    float* odds
    Py_ssize_t n_labels
    double miss  # the estimated probability that the row's label is none of them


cdef inline bint is_candidate(const Candidates* found, Py_ssize_t label) noexcept nogil:
    return found.label_set[label >> 6] >> (label & 63) & 1


cdef inline void add_candidates(
    Candidates* found, const RecallNode* node, float cost
) noexcept nogil:
    cdef Py_ssize_t i, n = found.n_labels
    cdef int32_t label
    for i in range(node.n_labels):
        label = node.labels[i]
        found.labels[n] = label
        found.offsets[n] = node.path.weights[i] * <float>(node.path.owners[i] == label) - cost
        n += not is_candidate(found, label)
        found.label_set[label >> 6] |= <uint64_t>1 << (label & 63)
    found.n_labels = n


cdef inline double miss_rate(const RecallNode* node) noexcept nogil:
    """By Laplace's rule, from the effective number of rows."""
    cdef double per_row = node.squares / node.total / node.total if node.squares > 0 else 1
    cdef double missed = max(0.0, 1 - node.covered / node.total) if node.total > 0 else 1
    return (missed + per_row) / (1 + 2 * per_row) if per_row < 1 else 0.5


cdef inline void multi_probe_search(
    const RouterTree* tree, const Scorers* scorers, const EncodedRow* row, Candidates* found
) noexcept nogil:
    cdef Py_ssize_t i, best, n_queued = 1, n_probed = 0
    cdef const RecallNode* node
    cdef const RecallNode* other
    cdef float score, cost
    for i in range(found.n_labels):
        found.label_set[found.labels[i] >> 6] = 0
    found.n_labels, found.probes[0] = 0, Probe(tree.root, ZERO)
    while n_queued and n_probed < found.n_probes:
        best = 0
        for i in range(1, n_queued):
            best = i if found.probes[i].cost < found.probes[best].cost else best
        node, cost = found.probes[best].node, found.probes[best].cost
        n_queued -= 1
        found.probes[best] = found.probes[n_queued]
        while node.children != NULL:
            prefetch_range(node.children, 2 * sizeof(RecallNode))
            score = router_score(tree, node, row)
            other = node.children + (not score >= 0)
            found.probes[n_queued] = Probe(other, cost + fabsf(score))
            n_queued += not stops_at(node, other)
            if stops_at(node, node.children + (score >= 0)):
                break
            node = node.children + (score >= 0)
        add_candidates(found, node, cost)
        if n_probed == 0:
            found.miss = miss_rate(node)
        n_probed += 1
    found.miss /= n_probed
    i = found.n_labels
    if i:
        memset(found.labels + i, 0, (round_up_8(i) - i) * sizeof(int32_t))
        compute_odds(scorers, row, found.labels, found.offsets, i, found.odds)
