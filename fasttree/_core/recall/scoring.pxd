# Score a few labels against each other, by a softmax, and teach their scorers.
#
# - Arrays of labels and of scores have room for `round_up_8(n)`, and hold valid labels throughout.
from libc.stdint cimport int32_t

from ..base.fast_math cimport ONE, ZERO, exp
from ..base.simd_double cimport round_up_8
from ..base.simd_float8 cimport dot_chosen, highest_of, sum_of
from .features cimport Row
from .linear cimport add_sparse_scores, matters, prefetch_span, step, update
from .nodes cimport Path, Scoring
from .routing cimport Visit


cdef inline void find_odds(
    const Scoring* scorers, const Row* row, const int32_t* labels, const float* offsets,
    Py_ssize_t n, float* odds,
) noexcept nogil:
    """Of each of one or more labels, against the best of them."""
    cdef Py_ssize_t i
    cdef float highest
    dot_chosen(scorers.dense, labels, n, row.dense, scorers.width, odds)
    for i in range(n):
        odds[i] += offsets[i]
    add_sparse_scores(&scorers.weights, row, labels, n, odds)
    for i in range(n, round_up_8(n)):
        odds[i] = -1e30
    highest = highest_of(odds, round_up_8(n))
    for i in range(round_up_8(n)):
        odds[i] = exp(odds[i] - highest)


cdef inline void claim_path(const Path* path, const int32_t* labels, Py_ssize_t n) noexcept nogil:
    """Clear the weights of candidates that have been displaced."""
    cdef int32_t changed = 0
    cdef Py_ssize_t i
    for i in range(n):
        changed |= path.owners[i] ^ labels[i]
    for i in range(n if changed else 0):
        if path.owners[i] != labels[i]:
            path.owners[i], path.weights[i], path.squares[i] = labels[i], ZERO, ZERO


cdef inline void score_visit(
    Scoring* scorers, const Visit* visit, float rate, float* errors, int32_t* places
) noexcept nogil:
    cdef Py_ssize_t i, place, n = visit.n_candidates, n_wrong = 0
    cdef float share, change
    cdef int32_t label
    claim_path(&visit.path, visit.candidates, n)
    find_odds(scorers, &visit.row, visit.candidates, visit.path.weights, n, errors)
    share = -ONE / sum_of(errors, round_up_8(n))
    for i in range(n):
        errors[i] *= share
    errors[visit.place] += ONE
    for i in range(n if matters(errors[visit.place]) else 0):  # no other error is larger
        places[n_wrong] = i
        n_wrong += matters(errors[i])
    for i in range(n_wrong):
        place = places[i]
        label = visit.candidates[place]
        update(
            scorers.dense + label * scorers.width, scorers.squares + label, &scorers.weights,
            label, &visit.row, scorers.width, errors[place], visit.weight, rate,
        )
        change = step(visit.path.squares + place, visit.weight * errors[place], ONE)
        visit.path.weights[place] += <float>0.3 * rate * change


cdef inline void score_visits(
    Scoring* scorers, const Visit* visits, Py_ssize_t n, float rate, float* errors, int32_t* places
) noexcept nogil:
    """`errors` and `places` are scratch space, for as many as there are candidates."""
    cdef const Visit* ahead
    cdef Py_ssize_t i
    for i in range(n):
        if i + 1 < n:
            ahead = &visits[i + 1]
            prefetch_span(ahead.row.dense, scorers.width * sizeof(float))
            prefetch_span(ahead.candidates, ahead.n_candidates * sizeof(int32_t))
            prefetch_span(ahead.path.owners, ahead.n_candidates * sizeof(int32_t))
            prefetch_span(ahead.path.weights, ahead.n_candidates * sizeof(float))
        if visits[i].place >= 0:
            score_visit(scorers, &visits[i], rate, errors, places)
