# The scoring stage: a softmax over a few candidate labels, and the update of their scorers.
#
# - Arrays of labels and of scores have a capacity of `round_up_8(n)`. Every label is valid.
from libc.stdint cimport int32_t

from ..base.fast_math cimport ONE, ZERO, exp
from ..base.simd_double cimport round_up_8
from ..base.simd_float8 cimport dot_rows, vector_max, vector_sum
from .features cimport EncodedRow
from .linear cimport (
    adagrad_step, add_sparse_scores, is_worth_updating, prefetch_range, update_model,
)
from .nodes cimport PathWeights, Scorers
from .routing cimport RoutedRow


cdef inline void compute_odds(
    const Scorers* scorers, const EncodedRow* row, const int32_t* labels, const float* offsets,
    Py_ssize_t n, float* odds,
) noexcept nogil:
    """The odds of each of one or more labels against the best of them."""
    cdef Py_ssize_t i
    cdef float highest
    dot_rows(scorers.dense, labels, n, row.dense, scorers.width, odds)
    for i in range(n):
        odds[i] += offsets[i]
    add_sparse_scores(&scorers.weights, row, labels, n, odds)
    for i in range(n, round_up_8(n)):
        odds[i] = -1e30
    highest = vector_max(odds, round_up_8(n))
    for i in range(round_up_8(n)):
        odds[i] = exp(odds[i] - highest)


cdef inline void reset_displaced_weights(
    const PathWeights* path, const int32_t* labels, Py_ssize_t n
) noexcept nogil:
    cdef int32_t changed = 0
    cdef Py_ssize_t i
    for i in range(n):
        changed |= path.owners[i] ^ labels[i]
    if not changed:
        return
    for i in range(n):
        if path.owners[i] != labels[i]:
            path.owners[i], path.weights[i], path.squares[i] = labels[i], ZERO, ZERO


cdef inline void train_on_row(
    Scorers* scorers, const RoutedRow* routed, float rate, float* errors, int32_t* updated
) noexcept nogil:
    cdef Py_ssize_t i, j, n = routed.n_candidates, n_updated = 0
    cdef float normalizer, change
    cdef int32_t label
    reset_displaced_weights(&routed.path, routed.candidates, n)
    compute_odds(scorers, &routed.row, routed.candidates, routed.path.weights, n, errors)
    normalizer = -ONE / vector_sum(errors, round_up_8(n))
    for i in range(n):
        errors[i] *= normalizer
    errors[routed.label_index] += ONE
    if not is_worth_updating(errors[routed.label_index]):  # no other error is larger
        return
    for i in range(n):
        updated[n_updated] = i
        n_updated += is_worth_updating(errors[i])
    for i in range(n_updated):
        j, label = updated[i], routed.candidates[updated[i]]
        update_model(
            scorers.dense + label * scorers.width, scorers.squares + label, &scorers.weights,
            label, &routed.row, scorers.width, errors[j], routed.weight, rate,
        )
        change = adagrad_step(routed.path.squares + j, routed.weight * errors[j], ONE)
        routed.path.weights[j] += <float>0.3 * rate * change


cdef inline void train_scorers(
    Scorers* scorers, const RoutedRow* block, Py_ssize_t n, float rate, float* errors,
    int32_t* updated,
) noexcept nogil:
    """`errors` and `updated` are scratch, with one entry per candidate."""
    cdef const RoutedRow* ahead
    cdef Py_ssize_t i
    for i in range(n):
        if i + 1 < n:
            ahead = &block[i + 1]
            prefetch_range(ahead.row.dense, scorers.width * sizeof(float))
            prefetch_range(ahead.candidates, ahead.n_candidates * sizeof(int32_t))
            prefetch_range(ahead.path.owners, ahead.n_candidates * sizeof(int32_t))
            prefetch_range(ahead.path.weights, ahead.n_candidates * sizeof(float))
        if block[i].label_index >= 0:
            train_on_row(scorers, &block[i], rate, errors, updated)
