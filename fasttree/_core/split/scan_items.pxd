# What a scan iterates over: a node's rows in ascending order of one column's code, either as
# single sorted entries or as histogram bins. Missing values come last.
from libc.stdint cimport uint32_t

from ..base.radix_sort cimport SortedEntry, code_of, position_of
from ..data.encoded_table cimport EncodedColumn
from .accumulator cimport Accumulator, Bin, add_bin, add_row

ctypedef fused ScanItem:
    SortedEntry
    Bin


cdef inline uint32_t item_code(const ScanItem* item) noexcept nogil:
    if ScanItem is SortedEntry:
        return code_of(item[0])
    else:
        return item.code


cdef inline Py_ssize_t add_item(Accumulator* acc, const ScanItem* item) noexcept nogil:
    """Return its number of rows."""
    if ScanItem is SortedEntry:
        add_row(acc, position_of(item[0]), 1)
        return 1
    else:
        add_bin(acc, item, 1)
        return item.n_rows


cdef inline Py_ssize_t count_below(
    const ScanItem* items, Py_ssize_t n, uint32_t code
) noexcept nogil:
    cdef Py_ssize_t half, first = 0
    while n > 1:
        half = n >> 1
        first += half if item_code(items + first + half - 1) < code else 0
        n -= half
    return first + (n == 1 and item_code(items + first) < code)


cdef inline Py_ssize_t count_known(
    const ScanItem* items, Py_ssize_t n, const EncodedColumn* column
) noexcept nogil:
    """The number of items that are not missing."""
    if item_code(items + n - 1) != column.missing_code:
        return n
    return count_below(items, n, column.missing_code)


cdef inline Py_ssize_t entries_to_bins(
    const SortedEntry* entries, Py_ssize_t n, Bin* bins
) noexcept nogil:
    """Return the number of bins. `bins` needs capacity for one more."""
    cdef Py_ssize_t i, n_bins = 1
    bins[0].entries = entries
    for i in range(1, n):
        bins[n_bins].entries = entries + i
        n_bins += code_of(entries[i]) != code_of(entries[i - 1])
    bins[n_bins].entries = entries + n
    for i in range(n_bins):
        bins[i].code, bins[i].sums = code_of(bins[i].entries[0]), NULL
        bins[i].n_rows = bins[i + 1].entries - bins[i].entries
    return n_bins
