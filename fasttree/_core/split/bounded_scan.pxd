# A column that is not PRESORTED is in no order when a node comes to it, and most of it never has
# to be.
#
# - `entries` has room for every row of the node, and `spare` for half as many again.
from libc.stdint cimport uint32_t

from ..base.radix_sort cimport SortedEntry
from .best_split cimport SplitSearch
from .bounded_scan_kernel cimport Ranges


# As `scan_entries`, but sorts only the ranges of codes that could hold the best threshold. For a
# PAIR sample that has a `spread`, and a feature with no trend. `spare` starts with its codes, as
# `gather_codes` left them; they are not all equal.
cdef void scan_ranges(
    SplitSearch* search, Ranges* ranges, uint32_t missing_code, SortedEntry* entries, SortedEntry* spare
) noexcept nogil
