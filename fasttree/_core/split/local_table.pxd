# A copy of one node's rows that fits in the cache, from a table that does not. The node's subtree
# is grown from the copy, by the usual search.
#
# - A local row is a position in that node, so local rows are in the same order as the table's.
# - Codes and targets are unchanged. No column is PRESORTED.
from libc.stdint cimport uint8_t, uint32_t

from ..base.arena cimport Arena
from ..data.encoded_table cimport EncodedColumn, EncodedTable
from .targets cimport TargetData


cdef struct LocalTable:  # one thread's
    Py_ssize_t max_rows  # 0 if nothing is to be copied
    uint32_t* rows  # by local row: the table's
    EncodedColumn* columns
    uint8_t* codes  # as in the table
    uint8_t* cells  # of the other columns, row-major
    Py_ssize_t row_bytes  # of `cells`
    TargetData targets


# The bytes of a row, in the columns that are not BYTE_CODES.
cdef Py_ssize_t count_row_bytes(EncodedTable table) noexcept nogil

# The caller checks whether the arena is exhausted.
cdef void local_table_allocate(
    LocalTable* local, EncodedTable table, const TargetData* targets, Py_ssize_t max_rows,
    Arena* arena,
) noexcept nogil

cdef void local_table_fill(
    LocalTable* local, EncodedTable table, const TargetData* targets, const uint32_t* rows,
    Py_ssize_t n_rows,
) noexcept nogil
