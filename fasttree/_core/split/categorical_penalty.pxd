# Significance penalty for high-cardinality features. Among many categories some always differ by
# chance, and their best subset would beat informative features. So the score is multiplied by the
# fraction of the between-category variance that exceeds chance.
#
# Let a_i be row i's weighted residual (a vector, for classes or outputs) and W a category's
# weight. The categories explain B = sum over them of |sum of a_i|^2 / W. The terms |a_i|^2 / W
# are there whatever the categories are. The products between different rows add up to U, which
# by chance has mean 0 and a variance of at most 2 * sum over pairs of |a_i|^2 |a_j|^2 / W^2.
# The factor is (U - 3 standard deviations) / B. U has no product of a row with itself, so neither
# a large weight nor an outlier counts as evidence.
from libc.stdint cimport uint32_t

from ..base.radix_sort cimport SortedEntry
from .accumulator cimport Bin
from .node_stats cimport NodeStats


cdef enum:
    MIN_SIGNIFICANT_ROWS = 6  # fewer have under ten pairs within a category, and a factor of 0


cdef struct CategorySums:  # begins like the `sums` of a SCALAR bin
    double weight, sum_y
    double squares, fourth_powers
    double n_rows


cdef struct Significance:
    double explained  # B
    double score_factor


# A bin has entries, or `sums` that are followed by the sums of its rows' |a_i|^2 and |a_i|^4.
# `scratch` has capacity for `n_sums`.
cdef Significance compute_significance(
    const NodeStats* stats, const Bin* bins, Py_ssize_t n, double* scratch
) noexcept nogil

# Add the rows of a SCALAR node to `categories`, which is indexed by code and starts at zero. Put an
# entry in `present` for each category, in no order, and return their number.
cdef Py_ssize_t build_category_histogram(
    const NodeStats* stats, const uint32_t* codes, CategorySums* categories, SortedEntry* present
) noexcept nogil
