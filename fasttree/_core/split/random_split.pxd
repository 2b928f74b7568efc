# Offers the one split that each feature's ticket gives it; see lottery.pxd.
from .best_split cimport SplitSearch
from .workspace cimport Scanner
from ..base.radix_sort cimport SortedEntry
from .node_columns cimport ColumnSlice
from ..data.encoded_table cimport EncodedColumn


# For up to TICKETS features.
cdef void scan_tickets(
    Scanner* scanner, ColumnSlice** drawn, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil

cdef void scan_entries_at_random(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil
