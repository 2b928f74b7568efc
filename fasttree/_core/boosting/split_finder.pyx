"""Search one lane of a histogram."""

from libc.string cimport memset

from ..base.radix_sort cimport SortedEntry, float_key, make_entry, position_of, sort_in_range
from ..base.random cimport splitmix64, uniform_index
from ..base.simd_double cimport round_up_8
from .histogram cimport gradient_of, hessian_of
from .kernels cimport kernels
from .split_gain cimport score_of

cdef enum:
    MOST_UNPENALISED = 4
    FREE_CATEGORIES = 8  # about as many ways to fit noise as a column of numbers has
    MOST_LEFT = 32  # categories; a longer list is mostly fitted noise
    PRIOR_ROWS = 10  # of the node's own step, which each category starts with

cdef double CHANCE_PER_CATEGORY = 0.6  # halving k normal draws explains about 2k/pi variances


cdef void offer_threshold(
    const Question* question, const Lane* lane, const Cell* cells, double trend, Offer* best
) noexcept nogil:
    cdef Py_ssize_t side, first, last, n_known = lane.n_bins - 1, n = n_known, start = 0, step = 1
    cdef Cell also_left, missing = question.total - cells[n_known - 1]
    cdef const Cell* tried = cells
    cdef Cell[256] some
    if n_known - 1 > question.max_thresholds:
        step = (n_known - 2) // question.max_thresholds + 1
        start, tried = uniform_index(step, splitmix64(question.seed + lane.column)), some
        n = (n_known - 1 - start) // step + 1
        for first in range(round_up_8(n)):
            some[first] = cells[start + min(first, n - 1) * step]
    for side in range(1, -1 if missing else 0, -1):
        also_left = 0 if side else missing
        first = kernels.find_best_cut(
            &question.objective, tried, n, also_left, question.total, trend,
            question.score + best.gain,
        )
        if first < 0 or not accept(question, lane, tried[first] + also_left, best):
            continue
        first = last = start + first * step
        while first and cells[first - 1] == cells[first]:
            first -= 1
        while last + 1 < n_known and cells[last + 1] == cells[first]:
            last += 1
        best.bin_ = last if last + 1 == n_known else (first + last) >> 1  # midway through a gap
        best.missing_side = side if missing else -1


cdef inline bint accept(
    const Question* question, const Lane* lane, Cell left, Offer* best
) noexcept nogil:
    """If it is better."""
    cdef const Objective* aim = &question.objective
    cdef double gain = score_of(aim, left) + score_of(aim, question.total - left) - question.score
    if not beats(gain, lane.column, best):
        return False
    best.gain, best.column, best.left = gain, lane.column, left
    return True


cdef void offer_categories(
    const Question* question, const Lane* lane, const Cell* cells, Offer* best
) noexcept nogil:
    """Order the categories by their steps, and try the first few, and the last few."""
    cdef SortedEntry[257] entries, spare
    cdef Cell[MOST_LEFT] lefts
    cdef Question stricter = question[0]
    cdef Py_ssize_t i, n_left, end, n = list_categories(question, lane, cells, entries)
    cdef const SortedEntry* order = sort_in_range(entries, spare, n, 0, (1 << 24) - 2)
    cdef Py_ssize_t most = min((n + 1) >> 1, <Py_ssize_t>MOST_LEFT)
    cdef Cell so_far
    if lane.n_bins - 2 > MOST_UNPENALISED:
        stricter.objective.l2 += question.category_l2
    stricter.score += CHANCE_PER_CATEGORY * question.chance_gain * max(n - FREE_CATEGORIES, 0)
    for end in range(2 if n else 0):
        so_far = 0
        memset(lefts, 0, sizeof(lefts))
        for i in range(most):
            so_far += cell_of(cells, position_of(order[n - 1 - i if end else i]))
            lefts[i] = so_far
        n_left = 1 + kernels.find_best_cut(
            &stricter.objective, lefts, most, 0, question.total, 0, stricter.score + best.gain
        )
        if n_left == 0 or not accept(&stricter, lane, lefts[n_left - 1], best):
            continue
        memset(best.left_bins, 0, sizeof(best.left_bins))
        for i in range(n_left):
            add_bin(best.left_bins, position_of(order[n - 1 - i if end else i]))
        best.missing_side = not has_bin(best.left_bins, lane.n_bins - 1)


cdef inline Py_ssize_t list_categories(
    const Question* question, const Lane* lane, const Cell* cells, SortedEntry* entries
) noexcept nogil:
    """Those with enough rows to judge, keyed by their steps."""
    cdef double prior = PRIOR_ROWS * question.hessian_per_row
    cdef double mean = gradient_of(question.total) / hessian_of(question.total)
    cdef double least = min(prior, question.objective.least_hessian), step
    cdef Py_ssize_t bin_, n = 0
    cdef Cell cell
    for bin_ in range(lane.n_bins):
        cell = cell_of(cells, bin_)
        step = (gradient_of(cell) - mean * hessian_of(cell)) / (hessian_of(cell) + prior)
        entries[n] = make_entry(float_key(step) >> 8, bin_)
        n += (hessian_of(cell) >= least) & (bin_ != lane.n_bins - 2)  # that one has no name
    return n


cdef inline Cell cell_of(const Cell* cells, Py_ssize_t bin_) noexcept nogil:
    return cells[bin_] - (cells[bin_ - 1] if bin_ else 0)
