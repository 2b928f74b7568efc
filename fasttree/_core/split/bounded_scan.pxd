# Branch and bound for a column that is not presorted. The node's rows are summed into a coarse
# histogram, whose bins hold codes with the same leading bits. The prefix sums at a bin's edges and
# its absolute residuals bound the gain of every threshold inside it, so only the rows of bins that
# could win have to be sorted.
#
# - The node is SCALAR with a `bound_scale`, and the feature has no monotonic constraint.
from libc.stdint cimport uint32_t

from ..base.radix_sort cimport SortedEntry
from .best_split cimport SplitSearch
from .bounded_scan_kernel cimport CoarseHistogram


# Finds the same split as `scan_entries`. `entries` has capacity for the node's rows, and `scratch`
# for half as many again. It starts with the codes from `gather_codes`, which are not all equal.
cdef void scan_with_bounds(
    SplitSearch* search, CoarseHistogram* coarse, uint32_t missing_code, SortedEntry* entries,
    SortedEntry* scratch,
) noexcept nogil
