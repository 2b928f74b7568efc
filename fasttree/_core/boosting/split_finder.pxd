# Split finder: the best numeric or categorical split of one feature, from its histogram.
#
# - Splits are totally ordered: by gain, and then by the lower column.
# - A categorical split sends a few categories left, so rare and unseen ones go right.
from libc.stdint cimport int32_t, uint64_t

from .binned_data cimport BinnedFeature
from .histogram cimport PackedGradHess
from .split_gain cimport Regularization


cdef struct SplitInfo:
    double gain  # negative if there is no split
    PackedGradHess left
    int32_t feature, column
    int32_t threshold_bin  # numeric: the last bin that goes left
    int32_t missing_side  # 0 or 1; -1 if the node has no missing values
    uint64_t[4] left_bins  # categorical: a bitset, in which missing is one of the categories


cdef struct SplitContext:  # what is known about the node
    Regularization reg
    PackedGradHess total
    double leaf_gain
    double hessian_per_row
    double category_l2  # added to l2 for a feature with many categories
    double noise_gain  # the expected gain of one split, if the gradients are pure noise
    Py_ssize_t max_thresholds  # tried per feature, evenly spaced
    uint64_t seed  # chooses the first of those


# Both overwrite `best`, except for its `feature`, if they find a better split. `histogram` starts
# at the feature's own offset.
cdef void find_numeric_split(
    const SplitContext* context, const BinnedFeature* feature, const PackedGradHess* histogram,
    double monotonic, SplitInfo* best,
) noexcept nogil
cdef void find_categorical_split(
    const SplitContext* context, const BinnedFeature* feature, const PackedGradHess* histogram,
    SplitInfo* best,
) noexcept nogil


cdef inline bint is_better(double gain, int32_t column, const SplitInfo* other) noexcept nogil:
    return gain > other.gain or (gain == other.gain and column < other.column)


cdef inline bint has_bin(const uint64_t* bitset, size_t bin_) noexcept nogil:
    return bitset[bin_ >> 6] >> (bin_ & 63) & 1


cdef inline void add_bin(uint64_t* bitset, size_t bin_) noexcept nogil:
    bitset[bin_ >> 6] |= 1ULL << (bin_ & 63)


cdef inline bint goes_right(
    const SplitInfo* split, const BinnedFeature* feature, Py_ssize_t bin_
) noexcept nogil:
    if bin_ == feature.n_bins - 1:
        return split.missing_side
    return not has_bin(split.left_bins, bin_) if feature.categorical else bin_ > split.threshold_bin
