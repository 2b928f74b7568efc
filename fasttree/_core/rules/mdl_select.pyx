# cython: initializedcheck=False
"""For each class, the subset of its rules that describes its rows in the fewest bits."""

cimport cython
from libc.math cimport INFINITY, log2
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from ..base.arena cimport Arena, arena_alloc_zeroed, arena_free
from ..base.platform cimport lowest_bit
from .bitset cimport WORD_ROWS, Tally, Word, plus, pop_row, tally
from .conditions cimport END
from .coverage cimport RuleCoverage, weight_of_row


cdef enum:
    MOST_ENUMERATED = 10  # rules; with more, not every subset is tried
    N_STARTS = 11

cdef double THEORY_WEIGHT = 0.5  # columns overlap, so rules take fewer bits than they seem to
cdef double TOLERANCE = 1e-6  # bits


cdef struct Candidate:
    double bits
    Tally stake  # of the rows that it covers and no other chosen rule does


cdef struct Subset:  # of one class's rules, kept up to date as they come and go
    Py_ssize_t n_rules, n_words, n_chosen
    Candidate* candidates
    uint8_t* chosen
    Word* covers  # by word and then by rule, so that a change of rows is one pass over the rules
    int32_t* n_covering  # by row: the chosen rules that cover it
    int32_t* covering  # by row: the XOR of their numbers, which names the rule if there is one
    const Word* of_class
    const double* weights
    Tally everything, covered
    double theory_bits
    uint8_t* best
    double fewest_bits


def select_rules(
    RuleCoverage evidence not None, const int32_t[:, ::1] rules, const int64_t[::1] class_starts,
    const double[::1] condition_bits,
):
    """Which rules to keep. They are sorted by class."""
    cdef Chooser chooser = Chooser()
    chooser.evidence, chooser.rules, chooser.class_starts = evidence, rules, class_starts
    chooser.condition_bits, chooser.kept = condition_bits, np.zeros(len(rules), np.uint8)
    with nogil:
        evidence.pool.run(choose_job, <void*>chooser, evidence.n_classes)
    evidence.pool.raise_if_stopped()
    return chooser.kept.base.view(bool)


@cython.final
@cython.internal
cdef class Chooser:
    cdef RuleCoverage evidence
    cdef const int32_t[:, ::1] rules
    cdef const int64_t[::1] class_starts
    cdef const double[::1] condition_bits
    cdef uint8_t[::1] kept

    cdef void choose(self, Py_ssize_t label, int thread_id) noexcept nogil:
        cdef Arena arena = Arena(NULL, NULL, NULL, 0, 0, False)
        cdef Subset subset
        if self.class_starts[label] == self.class_starts[label + 1]:
            return
        if not self.prepare(&subset, label, &arena):
            self.evidence.pool.out_of_memory()
        elif subset.n_rules <= MOST_ENUMERATED:
            try_every_subset(&subset)
        else:
            self.climb_from_every_start(&subset, thread_id)
        arena_free(&arena)

    cdef bint prepare(self, Subset* subset, Py_ssize_t label, Arena* arena) noexcept nogil:
        """Make the empty subset, if there is the memory."""
        cdef Py_ssize_t rule, word, first = self.class_starts[label]
        cdef Py_ssize_t n = self.class_starts[label + 1] - first
        cdef Py_ssize_t n_words = self.evidence.n_words, n_rows = self.evidence.n_rows
        cdef double class_weight = self.evidence.class_weights[label]
        cdef Word* rows = <Word*>arena_alloc_zeroed(arena, n_words * sizeof(Word))
        subset[0] = Subset(
            n_rules=n, n_words=n_words, n_chosen=0,
            candidates=<Candidate*>arena_alloc_zeroed(arena, n * sizeof(Candidate)),
            chosen=<uint8_t*>arena_alloc_zeroed(arena, n),
            covers=<Word*>arena_alloc_zeroed(arena, n * n_words * sizeof(Word)),
            n_covering=<int32_t*>arena_alloc_zeroed(arena, n_rows * sizeof(int32_t)),
            covering=<int32_t*>arena_alloc_zeroed(arena, n_rows * sizeof(int32_t)),
            of_class=&self.evidence.of_class[label, 0], weights=self.evidence.weights,
            everything=Tally(class_weight, self.evidence.total_weight - class_weight),
            covered=Tally(0, 0), theory_bits=0, best=&self.kept[first], fewest_bits=INFINITY,
        )
        if arena.exhausted:
            return False
        for rule in range(n):
            subset.candidates[rule].bits = self.bits_of_rule(&self.rules[first + rule, 0])
            self.evidence.cover(&self.rules[first + rule, 0], rows)
            for word in range(n_words):
                subset.covers[word * n + rule] = rows[word]
        for word in range(n_words):
            shift_stakes(subset, ~<Word>0, word, -1, 1)
        return True

    cdef double bits_of_rule(self, const int32_t* rule) noexcept nogil:
        """Those of its conditions, less those that their order would carry."""
        cdef Py_ssize_t size = 0
        cdef double bits = 0
        while rule[size] != END:
            bits += self.condition_bits[rule[size]] - log2(size + 1)
            size += 1
        return bits

    cdef void climb_from_every_start(self, Subset* subset, int thread_id) noexcept nogil:
        """Start with none of the rules, a tenth of them, and so on up to all."""
        cdef uint64_t state = 0
        cdef Py_ssize_t start, rule
        cdef double bits
        for start in range(N_STARTS):
            for rule in range(subset.n_rules):
                if self.evidence.pool.should_stop(thread_id):
                    return
                state = state * 6364136223846793005ULL + 1442695040888963407ULL
                if (<Py_ssize_t>((state >> 33) % (N_STARTS - 1)) < start) != subset.chosen[rule]:
                    toggle(subset, rule)
            bits = total_bits(subset)
            while take_best_step(subset, &bits) and not self.evidence.pool.should_stop(thread_id):
                pass
            keep_if_best(subset)


cdef void try_every_subset(Subset* subset) noexcept nogil:
    """In the order of a Gray code, so that each differs from the last by one rule."""
    cdef Py_ssize_t step
    keep_if_best(subset)
    for step in range(1, 1 << subset.n_rules):
        toggle(subset, lowest_bit(step))
        keep_if_best(subset)


cdef bint take_best_step(Subset* subset, double* bits) noexcept nogil:
    """Add or remove the rule that saves the most bits, if any saves some."""
    cdef double after, sign, as_now = exception_bits(subset.covered, subset.everything)
    cdef double[2] order_bits = [log2(subset.n_chosen + 1), log2(max(subset.n_chosen, 1))]
    cdef Py_ssize_t rule, best = -1
    cdef Candidate* candidate
    for rule in range(subset.n_rules):
        candidate, sign = &subset.candidates[rule], -1 if subset.chosen[rule] else 1
        after = THEORY_WEIGHT * (
            subset.theory_bits + sign * (candidate.bits - order_bits[subset.chosen[rule]])
        )
        if candidate.stake.right or candidate.stake.wrong:
            after += exception_bits(plus(subset.covered, candidate.stake, sign), subset.everything)
        else:
            after += as_now
        if after < bits[0] - TOLERANCE:
            best, bits[0] = rule, after
    if best >= 0:
        toggle(subset, best)
    return best >= 0


cdef void toggle(Subset* subset, Py_ssize_t rule) noexcept nogil:
    """Add a rule or remove it. Its own stake stays as it is."""
    cdef int removing = subset.chosen[rule], sign = -1 if removing else 1
    cdef Py_ssize_t word, row, n_others
    cdef Word rows, alone
    subset.theory_bits += sign * (
        subset.candidates[rule].bits - log2(subset.n_chosen - removing + 1)
    )
    subset.covered = plus(subset.covered, subset.candidates[rule].stake, sign)
    subset.n_chosen += sign
    subset.chosen[rule] = not removing
    for word in range(subset.n_words):
        rows, alone = subset.covers[word * subset.n_rules + rule], 0
        while rows:
            row = pop_row(&rows, word)
            n_others = subset.n_covering[row] - removing
            if n_others == 1:
                shift_stake(subset, subset.covering[row] ^ (rule * removing), row, -sign)
            alone |= <Word>(n_others == 0) << row % WORD_ROWS
            subset.n_covering[row] += sign
            subset.covering[row] ^= rule
        if alone:
            shift_stakes(subset, alone, word, rule, -sign)


cdef inline void shift_stake(
    Subset* subset, Py_ssize_t rule, Py_ssize_t row, double sign
) noexcept nogil:
    if subset.of_class[row // WORD_ROWS] >> row % WORD_ROWS & 1:
        subset.candidates[rule].stake.right += sign * weight_of_row(subset.weights, row)
    else:
        subset.candidates[rule].stake.wrong += sign * weight_of_row(subset.weights, row)


cdef void shift_stakes(
    Subset* subset, Word rows, Py_ssize_t word, Py_ssize_t spared, double sign
) noexcept nogil:
    """Give some rows to every rule but one that covers them, or take them away."""
    cdef const Word* covers = subset.covers + word * subset.n_rules
    cdef Py_ssize_t rule
    cdef Tally shared
    for rule in range(subset.n_rules):
        if covers[rule] & rows and rule != spared:
            shared = tally(covers[rule] & rows, subset.of_class[word], word, subset.weights)
            subset.candidates[rule].stake = plus(subset.candidates[rule].stake, shared, sign)


cdef void keep_if_best(Subset* subset) noexcept nogil:
    cdef double bits = total_bits(subset)
    if bits < subset.fewest_bits - TOLERANCE:
        subset.fewest_bits = bits
        memcpy(subset.best, subset.chosen, subset.n_rules)


cdef inline double total_bits(const Subset* subset) noexcept nogil:
    return THEORY_WEIGHT * subset.theory_bits + exception_bits(subset.covered, subset.everything)


cdef inline double exception_bits(Tally covered, Tally everything) noexcept nogil:
    """To point out the false positives among the covered rows, and the false negatives."""
    cdef Tally rest = plus(everything, covered, -1)
    return bits_to_mark(covered.wrong, covered.right) + bits_to_mark(rest.right, rest.wrong)


cdef inline double bits_to_mark(double marked, double others) noexcept nogil:
    """Which rows they are, at the entropy of their share."""
    if marked <= 0 or others <= 0:
        return 0
    return marked * log2(1 + others / marked) + others * log2(1 + marked / others)


cdef void choose_job(void* chooser, Py_ssize_t label, int thread_id) noexcept nogil:
    (<Chooser>chooser).choose(label, thread_id)
