"""Split finder: search one feature's histogram."""

from libc.string cimport memset

from ..base.radix_sort cimport SortedEntry, float_key, make_entry, position_of, sort_in_range
from ..base.random cimport splitmix64, uniform_index
from ..base.simd_double cimport round_up_8
from .histogram cimport gradient_of, hessian_of
from .kernels cimport kernels
from .split_gain cimport leaf_gain

cdef enum:
    MAX_CATEGORIES_WITHOUT_L2 = 4
    MAX_CATEGORIES_WITHOUT_PENALTY = 8  # about as many ways to fit noise as a numeric feature has
    MAX_LEFT_CATEGORIES = 32  # a longer list is mostly fitted noise
    SMOOTHING_ROWS = 10  # pull each category's output towards the node's

cdef double PENALTY_PER_CATEGORY = 0.6  # halving k normal draws explains about 2k/pi variances


cdef void find_numeric_split(
    const SplitContext* context, const BinnedFeature* feature, const PackedGradHess* histogram,
    double monotonic, SplitInfo* best,
) noexcept nogil:
    """Scan the thresholds with missing values on the right, and again with them on the left."""
    cdef Py_ssize_t i, side, first, last, n_known = feature.n_bins - 1
    cdef Py_ssize_t n = n_known, start = 0, step = 1
    cdef PackedGradHess extra_left, missing = context.total - histogram[n_known - 1]
    cdef const PackedGradHess* lefts = histogram
    cdef PackedGradHess[256] subsampled
    if n_known - 1 > context.max_thresholds:
        step = (n_known - 2) // context.max_thresholds + 1
        start, lefts = uniform_index(step, splitmix64(context.seed + feature.column)), subsampled
        n = (n_known - 1 - start) // step + 1
        for i in range(round_up_8(n)):
            subsampled[i] = histogram[start + min(i, n - 1) * step]
    for side in range(1, -1 if missing else 0, -1):
        extra_left = 0 if side else missing
        i = kernels.find_best_threshold(
            &context.reg, lefts, n, extra_left, context.total, monotonic,
            context.leaf_gain + best.gain,
        )
        if i < 0 or not keep_if_better(context, feature, lefts[i] + extra_left, best):
            continue
        # If the bins around the threshold are empty, put it in the middle of them.
        first = last = start + i * step
        while first and histogram[first - 1] == histogram[first]:
            first -= 1
        while last + 1 < n_known and histogram[last + 1] == histogram[first]:
            last += 1
        best.threshold_bin = last if last + 1 == n_known else (first + last) >> 1
        best.missing_side = side if missing else -1


cdef void find_categorical_split(
    const SplitContext* context, const BinnedFeature* feature, const PackedGradHess* histogram,
    SplitInfo* best,
) noexcept nogil:
    """Sort the categories by leaf output, and try sending the first few left, and the last few."""
    cdef SortedEntry[257] entries, scratch
    cdef PackedGradHess[MAX_LEFT_CATEGORIES] lefts
    cdef SplitContext penalized = context[0]
    cdef Py_ssize_t i, n_left, from_end, n = list_categories(context, feature, histogram, entries)
    cdef const SortedEntry* order = sort_in_range(entries, scratch, n, 0, (1 << 24) - 2)
    cdef Py_ssize_t max_left = min((n + 1) >> 1, <Py_ssize_t>MAX_LEFT_CATEGORIES)
    cdef PackedGradHess running
    if n == 0:
        return
    if feature.n_bins - 2 > MAX_CATEGORIES_WITHOUT_L2:
        penalized.reg.l2 += context.category_l2
    penalized.leaf_gain += (
        PENALTY_PER_CATEGORY * context.noise_gain * max(n - MAX_CATEGORIES_WITHOUT_PENALTY, 0)
    )
    for from_end in range(2):
        running = 0
        memset(lefts, 0, sizeof(lefts))
        for i in range(max_left):
            running += bin_sums(histogram, position_of(order[n - 1 - i if from_end else i]))
            lefts[i] = running
        n_left = 1 + kernels.find_best_threshold(
            &penalized.reg, lefts, max_left, 0, context.total, 0, penalized.leaf_gain + best.gain
        )
        if n_left == 0 or not keep_if_better(&penalized, feature, lefts[n_left - 1], best):
            continue
        memset(best.left_bins, 0, sizeof(best.left_bins))
        for i in range(n_left):
            add_bin(best.left_bins, position_of(order[n - 1 - i if from_end else i]))
        best.missing_side = not has_bin(best.left_bins, feature.n_bins - 1)


cdef inline bint keep_if_better(
    const SplitContext* context, const BinnedFeature* feature, PackedGradHess left, SplitInfo* best
) noexcept nogil:
    cdef const Regularization* reg = &context.reg
    cdef double gain = leaf_gain(reg, left) + leaf_gain(reg, context.total - left)
    gain -= context.leaf_gain
    if not is_better(gain, feature.column, best):
        return False
    best.gain, best.column, best.left = gain, feature.column, left
    return True


cdef inline Py_ssize_t list_categories(
    const SplitContext* context, const BinnedFeature* feature, const PackedGradHess* histogram,
    SortedEntry* entries,
) noexcept nogil:
    """Those with enough hessian, keyed by smoothed mean gradient. Returns their number."""
    cdef double prior = SMOOTHING_ROWS * context.hessian_per_row
    cdef double mean = gradient_of(context.total) / hessian_of(context.total)
    cdef double min_hessian = min(prior, context.reg.min_hessian), smoothed
    cdef Py_ssize_t bin_, n = 0, other_categories = feature.n_bins - 2  # a split cannot list them
    cdef PackedGradHess sums
    for bin_ in range(feature.n_bins):
        sums = bin_sums(histogram, bin_)
        smoothed = (gradient_of(sums) - mean * hessian_of(sums)) / (hessian_of(sums) + prior)
        entries[n] = make_entry(float_key(smoothed) >> 8, bin_)
        n += (hessian_of(sums) >= min_hessian) & (bin_ != other_categories)
    return n


cdef inline PackedGradHess bin_sums(const PackedGradHess* histogram, size_t bin_) noexcept nogil:
    return histogram[bin_] - (histogram[bin_ - 1] if bin_ else 0)
