# Among many categories some always look different by chance, and the best grouping of them
# beats real features. This measures how much of their difference is more than chance.
#
# Let a_i be row i's weighted residual (a vector, for classes or outputs) and W a category's
# weight. The categories explain B = sum over them of |sum of a_i|^2 / W. The terms |a_i|^2 / W
# are there whatever the categories are. The products between different rows add up to U, which
# by chance has mean 0 and a variance of at most 2 * sum over pairs of |a_i|^2 |a_j|^2 / W^2.
# The credit is (U - 3 standard deviations) / B. A row never vouches for itself, so neither a
# large weight nor an outlier can pass for evidence.
#
# `groups` hold entries, or a bucket that is followed by the sums of its rows' |a_i|^2 and |a_i|^4.
# `lanes` is scratch for one value per lane of the sample.
from libc.stdint cimport uint32_t

from ..base.radix_sort cimport SortedEntry
from .accumulator cimport Bin
from .node_stats cimport NodeStats


cdef enum:
    FEWEST_ROWS_BEYOND_CHANCE = 6  # fewer have under ten pairs in the same category, and no credit


cdef struct Category:  # starts as a bucket does
    double weight, sum_y
    double squares, fourth_powers
    double n_rows


cdef struct Explained:
    double in_all  # B
    double credit


cdef Explained explain_beyond_chance(
    const NodeStats* stats, const Bin* groups, Py_ssize_t n, double* lanes
) noexcept nogil

# Add a PAIR's rows to the `categories` that their codes number, which start at zero. Put an entry
# in `present` for each of those, in no order, and return how many.
cdef Py_ssize_t tally_categories(
    const NodeStats* stats, const uint32_t* codes, Category* categories, SortedEntry* present
) noexcept nogil
