# Where nodes draw few of a sparse table's columns, handing down every span is most of the work.
# Buds then have none, and a node gleans those that it needs: out of the columns' whole lists if it
# is large, and out of its own rows if it is small.
#
# - Rows ascend, so a gleaned span is the one that would have been handed down.
# - Its entries last until the member's next gleaning.
# - Between calls every `position` and every `place` is -1.
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..base.arena cimport Arena
from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn, EncodedTable
from .node_columns cimport ColumnSlice


cdef struct Gleaner:  # one member's
    const EncodedColumn* columns
    const int64_t* row_starts
    const SortedEntry* by_rows
    Py_ssize_t n_rows
    double per_row, per_column  # entries, on average
    int32_t* positions  # by row
    int32_t* places  # by feature: among the spans
    SortedEntry* entries
    SortedEntry* spare


# Holds the GIL throughout, since other searches may share the table.
cdef int gleaner_allocate(Gleaner* gleaner, EncodedTable table, Arena* arena) except -1

# Fill in spans of which only the features are given, drop the constant ones, and count the rest.
cdef Py_ssize_t glean(
    Gleaner* gleaner, const uint32_t* rows, Py_ssize_t n_rows, ColumnSlice* slices, Py_ssize_t n_slices
) noexcept nogil

# The spans of all the features that vary, in ascending order.
cdef Py_ssize_t glean_all(
    Gleaner* gleaner, const uint32_t* rows, Py_ssize_t n_rows, ColumnSlice* slices
) noexcept nogil
