# The best threshold on one feature, from a node's items.
#
# Rows that no item covers hold the column's common value. They are never visited: the items
# below it are swept upwards, and those above it downwards.
from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from .accumulator cimport Bin
from .best_split cimport SplitSearch


cdef enum:
    MOST_CACHED_ROWS = 1 << 17  # a sweep over a larger sample fetches its rows ahead


cdef void scan_entries(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil
cdef void scan_groups(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil
