# A division sorts a bud's rows and entries, in place, into one part per branch and a last part
# of strays, which lack the tested value.
#
# - A child without strays keeps its part where it is. One with strays copies both into a lot of
#   its own, but only when its turn comes: a thousand branches cost no thousand copies at once.
# - The spans of a part are not known to be constant until its strays have been taken in.
from libc.stdint cimport int32_t, uint8_t, uint32_t

from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from ..grow.frontier cimport OpenNode
from ..partition cimport BinaryPartition
from ..split.node_columns cimport ColumnSlice
from ..split.node_stats cimport NodeStats
from ..split.targets cimport TargetData
from .information_gain cimport Plan


cdef struct Part:
    int32_t start, n_rows
    double weight  # in the sample's units
    ColumnSlice* slices  # the child's; NULL if it needs none


cdef struct Division:
    Py_ssize_t n_parts
    Part* parts
    SortedEntry* moves  # by old position: the part, and the position in it
    BinaryPartition halving  # the same in half the space, if all rows are in two parts; else no destinations
    Py_ssize_t n_rows, n_slices
    bint with_strays  # whether the children get them


# Write each row's part into `destinations`. `codes` points at the column's byte in row 0.
cdef void choose_parts_counted(
    const Plan* plan, const EncodedColumn* column, const uint8_t* codes, Py_ssize_t width,
    const OpenNode* node, uint32_t* destinations,
) noexcept nogil
cdef void choose_parts_listed(
    const Plan* plan, const EncodedColumn* column, const ColumnSlice* slice, const OpenNode* node,
    uint32_t* destinations,
) noexcept nogil

# `spill` has room for every row, and `cursors` for every part.
cdef void divide_rows(
    Division* division, OpenNode* node, const NodeStats* stats, uint32_t* destinations, SortedEntry* spill
) noexcept nogil
cdef void divide_span(
    const Division* division, const ColumnSlice* slices, Py_ssize_t index, SortedEntry* spill, int32_t* cursors
) noexcept nogil

# False if memory ran out, and then the bud is as it was.
cdef bint take_in_strays(OpenNode* node, const TargetData* goal) noexcept nogil
