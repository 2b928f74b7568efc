# On-demand slices of a sparse table. If nodes draw few of its features, partitioning every slice
# at every split is most of the work. Nodes then have no slices, and gather those that they draw:
# from whole columns (CSC) if the node is large, and from its own rows (CSR) if it is small.
#
# - Rows ascend, so a gathered slice is the one that partitioning would have given.
# - Its entries are valid until the thread next gathers.
# - Between calls, all of `positions` and `slice_index` are -1.
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..base.arena cimport Arena
from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn, EncodedTable
from .node_columns cimport ColumnSlice


cdef struct SparseGatherer:  # one thread's
    const EncodedColumn* columns
    const int64_t* indptr
    const SortedEntry* csr  # each a code and a feature
    Py_ssize_t n_rows
    double per_row, per_column  # mean numbers of entries
    int32_t* positions  # by row
    int32_t* slice_index  # by feature
    SortedEntry* entries
    SortedEntry* scratch


# May add a CSR copy to a table that other splitters share, in a critical section.
cdef int gatherer_allocate(SparseGatherer* gatherer, EncodedTable table, Arena* arena) except -1

# Fill in `n` slices of which only the features are set, drop the constant ones, and count the rest.
cdef Py_ssize_t gather_slices(
    SparseGatherer* gatherer, const uint32_t* rows, Py_ssize_t n_rows, ColumnSlice* slices,
    Py_ssize_t n,
) noexcept nogil

# The slices of all the features that vary, in ascending order.
cdef Py_ssize_t gather_all_slices(
    SparseGatherer* gatherer, const uint32_t* rows, Py_ssize_t n_rows, ColumnSlice* slices
) noexcept nogil
