# Items are a node's rows in ascending order of one column's code: single entries, or groups.
# Missing ones come last.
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
    """Sweep an item and return its number of rows."""
    if ScanItem is SortedEntry:
        add_row(acc, position_of(item[0]), 1)
        return 1
    else:
        add_bin(acc, item, 1)
        return item.n_rows


cdef inline Py_ssize_t count_below(const ScanItem* items, Py_ssize_t n, uint32_t code) noexcept nogil:
    cdef Py_ssize_t half, first = 0
    while n > 1:
        half = n >> 1
        first += half if item_code(items + first + half - 1) < code else 0
        n -= half
    return first + (n == 1 and item_code(items + first) < code)


cdef inline Py_ssize_t count_known(
    const ScanItem* items, Py_ssize_t n, const EncodedColumn* column
) noexcept nogil:
    if item_code(items + n - 1) != column.missing_code:
        return n
    return count_below(items, n, column.missing_code)


cdef inline Py_ssize_t entries_to_bins(
    const SortedEntry* entries, Py_ssize_t n, Bin* groups
) noexcept nogil:
    """`groups` needs room for one more than there turn out to be."""
    cdef Py_ssize_t i, n_groups = 1
    groups[0].entries = entries
    for i in range(1, n):
        groups[n_groups].entries = entries + i
        n_groups += code_of(entries[i]) != code_of(entries[i - 1])
    groups[n_groups].entries = entries + n
    for i in range(n_groups):
        groups[i].code = code_of(groups[i].entries[0])
        groups[i].n_rows = groups[i + 1].entries - groups[i].entries
        groups[i].sums = NULL
    return n_groups
