# cython: initializedcheck=False
"""C4.5rules' selection: the subset of each class's rules with the minimum description length."""

cimport cython
from libc.math cimport INFINITY, log2
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from ..base.arena cimport Arena, arena_alloc_zeroed, arena_free
from ..base.platform cimport lowest_bit
from ..split.node_stats cimport weight_at
from .bitset cimport WORD_ROWS, RuleCounts, Word, add_counts, count_rows, pop_row
from .conditions cimport END
from .coverage cimport RuleCoverage


cdef enum:
    MAX_EXHAUSTIVE_RULES = 10  # with more, subsets are searched by hill climbing
    N_STARTS = 11

cdef double THEORY_WEIGHT = 0.5  # columns are redundant, so rules take fewer bits than they seem to
cdef double TOLERANCE = 1e-6  # bits


cdef struct CandidateRule:
    double bits
    RuleCounts exclusive  # of the rows that it covers and no other chosen rule does


cdef struct RuleSubset:  # of one class's rules, updated as they are added and removed
    Py_ssize_t n_rules, n_words, n_chosen
    CandidateRule* candidates
    uint8_t* chosen
    Word* covers  # by word and then by rule, so that a change of rows is one pass over the rules
    int32_t* n_covering  # by row: the chosen rules that cover it
    int32_t* covering  # by row: the XOR of their numbers, which names the rule if it is alone
    const Word* of_class
    const double* weights
    RuleCounts totals, covered
    double theory_bits
    uint8_t* best
    double best_bits


def select_rules(
    RuleCoverage coverage not None, const int32_t[:, ::1] rules, const int64_t[::1] class_starts,
    const double[::1] condition_bits,
):
    """Which rules to keep. They are sorted by class."""
    cdef RuleSelector selector = RuleSelector()
    selector.coverage, selector.rules, selector.class_starts = coverage, rules, class_starts
    selector.condition_bits, selector.kept = condition_bits, np.zeros(len(rules), np.uint8)
    with nogil:
        coverage.pool.run(select_job, <void*>selector, coverage.n_classes)
    coverage.pool.raise_if_stopped()
    return selector.kept.base.view(bool)


@cython.final
@cython.internal
cdef class RuleSelector:
    cdef RuleCoverage coverage
    cdef const int32_t[:, ::1] rules
    cdef const int64_t[::1] class_starts
    cdef const double[::1] condition_bits
    cdef uint8_t[::1] kept

    cdef void select(self, Py_ssize_t label, int thread_id) noexcept nogil:
        cdef Arena arena = Arena(NULL, NULL, NULL, 0, 0, 0, False)
        cdef RuleSubset subset
        if self.class_starts[label] == self.class_starts[label + 1]:
            return
        if not self.prepare(&subset, label, &arena):
            self.coverage.pool.out_of_memory()
        elif subset.n_rules <= MAX_EXHAUSTIVE_RULES:
            try_every_subset(&subset)
        else:
            self.hill_climb(&subset, thread_id)
        arena_free(&arena)

    cdef bint prepare(self, RuleSubset* subset, Py_ssize_t label, Arena* arena) noexcept nogil:
        """Make the empty subset. Return False if memory ran out."""
        cdef Py_ssize_t rule, word, first = self.class_starts[label]
        cdef Py_ssize_t n = self.class_starts[label + 1] - first
        cdef Py_ssize_t n_words = self.coverage.n_words, n_rows = self.coverage.n_rows
        cdef double class_weight = self.coverage.class_weights[label]
        cdef Word* rows = <Word*>arena_alloc_zeroed(arena, n_words * sizeof(Word))
        subset[0] = RuleSubset(
            n_rules=n, n_words=n_words, n_chosen=0,
            candidates=<CandidateRule*>arena_alloc_zeroed(arena, n * sizeof(CandidateRule)),
            chosen=<uint8_t*>arena_alloc_zeroed(arena, n),
            covers=<Word*>arena_alloc_zeroed(arena, n * n_words * sizeof(Word)),
            n_covering=<int32_t*>arena_alloc_zeroed(arena, n_rows * sizeof(int32_t)),
            covering=<int32_t*>arena_alloc_zeroed(arena, n_rows * sizeof(int32_t)),
            of_class=&self.coverage.of_class[label, 0], weights=self.coverage.weights,
            totals=RuleCounts(class_weight, self.coverage.total_weight - class_weight),
            covered=RuleCounts(0, 0), theory_bits=0, best=&self.kept[first], best_bits=INFINITY,
        )
        if arena.exhausted:
            return False
        for rule in range(n):
            subset.candidates[rule].bits = self.bits_of_rule(&self.rules[first + rule, 0])
            self.coverage.cover(&self.rules[first + rule, 0], rows)
            for word in range(n_words):
                subset.covers[word * n + rule] = rows[word]
        for word in range(n_words):
            update_exclusive(subset, ~<Word>0, word, -1, 1)
        return True

    cdef double bits_of_rule(self, const int32_t* rule) noexcept nogil:
        """The bits of its conditions, less those that would encode their order."""
        cdef Py_ssize_t size = 0
        cdef double bits = 0
        while rule[size] != END:
            bits += self.condition_bits[rule[size]] - log2(size + 1)
            size += 1
        return bits

    cdef void hill_climb(self, RuleSubset* subset, int thread_id) noexcept nogil:
        """Start with none of the rules, a tenth of them, and so on up to all."""
        cdef uint64_t state = 0
        cdef Py_ssize_t start, rule
        cdef double bits
        for start in range(N_STARTS):
            for rule in range(subset.n_rules):
                if self.coverage.pool.should_stop(thread_id):
                    return
                state = state * 6364136223846793005ULL + 1442695040888963407ULL
                if (<Py_ssize_t>((state >> 33) % (N_STARTS - 1)) < start) != subset.chosen[rule]:
                    toggle(subset, rule)
            bits = total_bits(subset)
            while take_best_step(subset, &bits) and not self.coverage.pool.should_stop(thread_id):
                pass
            keep_if_best(subset)


cdef void try_every_subset(RuleSubset* subset) noexcept nogil:
    """In the order of a Gray code, so that each differs from the last by one rule."""
    cdef Py_ssize_t step
    keep_if_best(subset)
    for step in range(1, 1 << subset.n_rules):
        toggle(subset, lowest_bit(step))
        keep_if_best(subset)


cdef bint take_best_step(RuleSubset* subset, double* bits) noexcept nogil:
    """Add or remove the rule that saves the most bits, if any saves some."""
    cdef double after, sign, unchanged = exception_bits(subset.covered, subset.totals)
    cdef double[2] order_bits = [log2(subset.n_chosen + 1), log2(max(subset.n_chosen, 1))]
    cdef Py_ssize_t rule, best = -1
    cdef CandidateRule* candidate
    for rule in range(subset.n_rules):
        candidate, sign = &subset.candidates[rule], -1 if subset.chosen[rule] else 1
        after = THEORY_WEIGHT * (
            subset.theory_bits + sign * (candidate.bits - order_bits[subset.chosen[rule]])
        )
        if candidate.exclusive.correct or candidate.exclusive.wrong:
            after += exception_bits(
                add_counts(subset.covered, candidate.exclusive, sign), subset.totals
            )
        else:
            after += unchanged
        if after < bits[0] - TOLERANCE:
            best, bits[0] = rule, after
    if best >= 0:
        toggle(subset, best)
    return best >= 0


cdef void toggle(RuleSubset* subset, Py_ssize_t rule) noexcept nogil:
    """Add a rule or remove it. Its own exclusive counts do not change."""
    cdef int removing = subset.chosen[rule], sign = -1 if removing else 1
    cdef Py_ssize_t word, row, n_others
    cdef Word rows, alone
    subset.theory_bits += sign * (
        subset.candidates[rule].bits - log2(subset.n_chosen - removing + 1)
    )
    subset.covered = add_counts(subset.covered, subset.candidates[rule].exclusive, sign)
    subset.n_chosen += sign
    subset.chosen[rule] = not removing
    for word in range(subset.n_words):
        rows, alone = subset.covers[word * subset.n_rules + rule], 0
        while rows:
            row = pop_row(&rows, word)
            n_others = subset.n_covering[row] - removing
            if n_others == 1:
                update_exclusive_row(subset, subset.covering[row] ^ (rule * removing), row, -sign)
            alone |= <Word>(n_others == 0) << row % WORD_ROWS
            subset.n_covering[row] += sign
            subset.covering[row] ^= rule
        if alone:
            update_exclusive(subset, alone, word, rule, -sign)


cdef inline void update_exclusive_row(
    RuleSubset* subset, Py_ssize_t rule, Py_ssize_t row, double sign
) noexcept nogil:
    cdef RuleCounts* counts = &subset.candidates[rule].exclusive
    if subset.of_class[row // WORD_ROWS] >> row % WORD_ROWS & 1:
        counts.correct += sign * weight_at(subset.weights, row)
    else:
        counts.wrong += sign * weight_at(subset.weights, row)


cdef void update_exclusive(
    RuleSubset* subset, Word rows, Py_ssize_t word, Py_ssize_t skipped, double sign
) noexcept nogil:
    """Add some rows to the exclusive counts of the rules that cover them, or subtract them."""
    cdef const Word* covers = subset.covers + word * subset.n_rules
    cdef Py_ssize_t rule
    cdef RuleCounts counts
    cdef RuleCounts* exclusive
    for rule in range(subset.n_rules):
        if covers[rule] & rows and rule != skipped:
            counts = count_rows(covers[rule] & rows, subset.of_class[word], word, subset.weights)
            exclusive = &subset.candidates[rule].exclusive
            exclusive[0] = add_counts(exclusive[0], counts, sign)


cdef void keep_if_best(RuleSubset* subset) noexcept nogil:
    cdef double bits = total_bits(subset)
    if bits < subset.best_bits - TOLERANCE:
        subset.best_bits = bits
        memcpy(subset.best, subset.chosen, subset.n_rules)


cdef inline double total_bits(const RuleSubset* subset) noexcept nogil:
    return THEORY_WEIGHT * subset.theory_bits + exception_bits(subset.covered, subset.totals)


cdef inline double exception_bits(RuleCounts covered, RuleCounts totals) noexcept nogil:
    """The bits that encode the false positives among the covered rows, and the false negatives."""
    cdef RuleCounts rest = add_counts(totals, covered, -1)
    return bits_to_mark(covered.wrong, covered.correct) + bits_to_mark(rest.correct, rest.wrong)


cdef inline double bits_to_mark(double marked, double others) noexcept nogil:
    """The bits that say which rows are marked, at the entropy of their fraction."""
    if marked <= 0 or others <= 0:
        return 0
    return marked * log2(1 + others / marked) + others * log2(1 + marked / others)


cdef void select_job(void* selector, Py_ssize_t label, int thread_id) noexcept nogil:
    (<RuleSelector>selector).select(label, thread_id)
