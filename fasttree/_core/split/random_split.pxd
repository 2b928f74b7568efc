# Offers the one split that each feature's ticket gives it; see lottery.pxd.
from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from .best_split cimport SplitSearch
from .node_columns cimport ColumnSlice
from .workspace cimport Scanner


# For up to TICKETS features.
cdef void scan_tickets(
    Scanner* scanner, ColumnSlice** drawn, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil

cdef void scan_entries_at_random(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil
