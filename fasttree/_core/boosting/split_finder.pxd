# The best split of one lane, from its stretch of a histogram.
#
# - Offers are totally ordered: by gain, then by the lower column.
# - Of categories, the few that stand out go left; so unseen and rare ones go right.
from libc.stdint cimport int32_t, uint64_t

from .binned_data cimport Lane
from .histogram cimport Cell
from .split_gain cimport Objective


cdef struct Offer:
    double gain  # negative if there is none
    Cell left
    int32_t lane, column
    int32_t bin_  # of numbers: the last that goes left
    int32_t missing_side  # 0 or 1; -1 if the node has no missing values
    uint64_t[4] left_bins  # of categories, with missing as one of them


cdef struct Question:  # about one node
    Objective objective
    Cell total
    double score  # as a leaf
    double hessian_per_row
    double category_l2  # added for a column of many categories
    double chance_gain  # what one split gains on average where there is nothing to learn
    Py_ssize_t max_thresholds  # of a column, evenly spaced
    uint64_t seed  # for the first of them


# Both replace `best`, but for its lane, if they find better. `cells` are the lane's own.
cdef void offer_threshold(
    const Question* question, const Lane* lane, const Cell* cells, double trend, Offer* best
) noexcept nogil
cdef void offer_categories(
    const Question* question, const Lane* lane, const Cell* cells, Offer* best
) noexcept nogil


cdef inline bint beats(double gain, int32_t column, const Offer* other) noexcept nogil:
    return gain > other.gain or (gain == other.gain and column < other.column)


cdef inline bint has_bin(const uint64_t* bins, size_t bin_) noexcept nogil:
    return bins[bin_ >> 6] >> (bin_ & 63) & 1


cdef inline void add_bin(uint64_t* bins, size_t bin_) noexcept nogil:
    bins[bin_ >> 6] |= 1ULL << (bin_ & 63)


cdef inline bint goes_right(const Offer* offer, const Lane* lane, Py_ssize_t bin_) noexcept nogil:
    if bin_ == lane.n_bins - 1:
        return offer.missing_side
    return not has_bin(offer.left_bins, bin_) if lane.categorical else bin_ > offer.bin_
