# Extra-trees splitter: considers one random split per feature; see random_split_kernel.pxd.
from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from .accumulator cimport Bin
from .best_split cimport SplitSearch
from .workspace cimport SplitterWorkspace


# Search `drawn[first:stop]`.
cdef void scan_random_splits(
    SplitterWorkspace* workspace, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil

# The callback for PRESORTED columns.
cdef void scan_entries_at_random(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil

# The callback for the histograms of a packed node.
cdef void scan_bins_at_random(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil
