# K-way partition of a node's rows and presorted entries, in place. There is one part for each
# branch, and a last part for the rows whose value is missing.
#
# - With fractional rows (C4.5), each child gets a fraction of the last part too. It copies both
#   into a row buffer of its own, but only when it is grown, so that a thousand branches do not cost
#   a thousand copies at once. Any other child keeps its part where it is.
# - Which slices of a child are constant is not known until its missing rows have been merged in.
from libc.stdint cimport int32_t, uint32_t

from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from ..grow.frontier cimport OpenNode
from ..grow.partition cimport BinaryPartition
from ..split.node_columns cimport ColumnSlice
from ..split.node_stats cimport NodeStats
from ..split.targets cimport TargetData
from .information_gain cimport MultiwaySplit


cdef struct BranchRows:
    int32_t start, n_rows
    double weight  # scaled as in `NodeStats`
    ColumnSlice* slices  # the child's; NULL if it needs none


cdef struct MultiwayPartition:
    Py_ssize_t n_parts
    BranchRows* parts
    SortedEntry* moves  # by old position: the part, and the position in it
    BinaryPartition binary  # `moves` in half the space for two parts; else NULL destinations
    Py_ssize_t n_rows, n_slices
    bint is_fractional  # whether the children get the last part


# `slice` is the split column's. `destinations` and `scratch` have an entry for every row, and
# `cursors` one for every part.
cdef void partition_rows(
    MultiwayPartition* partition, const MultiwaySplit* split, const EncodedColumn* column,
    const ColumnSlice* slice, OpenNode* node, const NodeStats* stats, uint32_t* destinations,
    SortedEntry* scratch,
) noexcept nogil
cdef void partition_column(
    const MultiwayPartition* partition, const ColumnSlice* slices, Py_ssize_t index,
    SortedEntry* scratch, int32_t* cursors,
) noexcept nogil

# False if memory ran out, and then the node is unchanged.
cdef bint merge_missing_rows(OpenNode* node, const TargetData* targets) noexcept nogil
