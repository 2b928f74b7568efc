# Takes a node's drawn features in turn, or several at once where that is quicker.
from ..base.arena cimport Arena
from ..data.encoded_table cimport EncodedTable
from .node_columns cimport ColumnSlice
from .targets cimport TargetData
from .workspace cimport Scanner


# The scanner is zeroed, but for its `aim`.
cdef void scanner_allocate(
    Scanner* scanner, EncodedTable table, const TargetData* targets, Py_ssize_t most_rows, Arena* arena
) noexcept nogil

# Search `drawn[first:stop]`. A feature's turn is its index in `drawn`.
cdef void scan_features(
    Scanner* scanner, ColumnSlice** drawn, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil
