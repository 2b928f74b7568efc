# Offers the one split that each feature's ticket gives it; see lottery.pxd.
from .contest cimport SplitSearch
from .scanner cimport Scanner
from .sorting cimport SortedEntry
from .spans cimport ColumnSlice
from .table cimport EncodedColumn


# For up to TICKETS features.
cdef void scan_tickets(
    Scanner* scanner, ColumnSlice** drawn, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil

cdef void scan_entries_at_random(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil
