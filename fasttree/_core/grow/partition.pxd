# The partitioner: divides a node's rows and presorted slices between its two children, in place.
#
# - Partitions are stable, so a node's rows ascend and reads by row run forward in memory.
# - `scratch` has capacity for the right side and one more.
from libc.stdint cimport uint32_t

from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from ..split.node_columns cimport ColumnSlice
from .frontier cimport OpenNode


cdef struct BinaryPartition:  # where a node's rows went
    uint32_t* destinations  # for slices; by old position: twice the new position, plus the side
    Py_ssize_t[2] n_rows
    bint has_entries  # whether slices have any, and so need `destinations`


# Apply the node's split. `slice` is the column's, if it is PRESORTED. A threshold on RANKS has its
# two recorded codes replaced by rows that have them, from which its value can be read.
cdef void partition_rows(
    BinaryPartition* partition, const OpenNode* node, const EncodedColumn* column,
    const ColumnSlice* slice, uint32_t* scratch,
) noexcept nogil

# `left` is the parent's slice on entry.
cdef void partition_slice(
    const BinaryPartition* partition, ColumnSlice* left, ColumnSlice* right, SortedEntry* scratch
) noexcept nogil
