# Stable partition of a node's rows and presorted slices between two children.
from libc.stdint cimport int32_t, uint32_t

from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from ..split.best_split cimport Split
from ..split.node_columns cimport ColumnSlice


cdef struct BinaryPartition:  # how a node's rows went to its children
    uint32_t* destinations  # by old position: twice the new position, plus the side
    Py_ssize_t[2] n_rows


# Write each row's side into `destinations`.
cdef void choose_sides_listed(
    const Split* split, const EncodedColumn* column, const ColumnSlice* slice, Py_ssize_t n_rows,
    uint32_t* destinations,
) noexcept nogil

# Stable partitions. `spill` has room for the right side and one more.
cdef void move_rows(BinaryPartition* move, uint32_t* rows, Py_ssize_t n_rows, uint32_t* spill) noexcept nogil
# Choose the sides too, on any other column, and keep `destinations` only if they are `wanted`.
# Also turns the codes of a RANKS threshold in `cut` into rows that have them.
cdef void part_rows(
    BinaryPartition* move, const Split* split, const EncodedColumn* column, uint32_t* rows, Py_ssize_t n_rows,
    uint32_t* spill, uint32_t* cut, bint wanted,
) noexcept nogil
cdef void partition_slice(const BinaryPartition* move, ColumnSlice* left, ColumnSlice* right, SortedEntry* spill) noexcept nogil
