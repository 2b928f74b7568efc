# The partitioner: divides a node's rows and presorted slices between its two children, in place.
#
# - Partitions are stable, so a node's rows ascend and reads by row run forward in memory.
# - `scratch` has capacity for the right side and one more.
from libc.stdint cimport uint32_t

from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from ..split.best_split cimport Split
from ..split.node_columns cimport ColumnSlice


cdef struct BinaryPartition:  # where a node's rows went
    uint32_t* destinations  # by old position: twice the new position, plus the side
    Py_ssize_t[2] n_rows


# For a split on a PRESORTED column, whose slice this is.
cdef void partition_rows_by_slice(
    BinaryPartition* partition, const Split* split, const EncodedColumn* column,
    const ColumnSlice* slice, uint32_t* rows, Py_ssize_t n_rows, uint32_t* scratch,
) noexcept nogil

# For any other column. A threshold on RANKS also has its two `neighbours` codes replaced by rows
# that have them, from which its value can be read.
cdef void partition_rows(
    BinaryPartition* partition, const Split* split, const EncodedColumn* column, uint32_t* rows,
    Py_ssize_t n_rows, uint32_t* scratch, uint32_t* neighbours, bint keep_destinations,
) noexcept nogil

# `left` is the parent's slice on entry.
cdef void partition_slice(
    const BinaryPartition* partition, ColumnSlice* left, ColumnSlice* right, SortedEntry* scratch
) noexcept nogil
