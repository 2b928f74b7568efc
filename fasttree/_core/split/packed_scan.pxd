# The search of a packed node (packed_sums.pxd). The left side of every threshold of many features
# is written to one array, which SIMD scores approximately. Only the few thresholds that could win
# are then scored exactly, so the split is the one that the general scans find.
#
# A feature's thresholds are a segment of that array, with a word for each:
# - code, from a histogram, if it has few codes for the size of the node;
# - row, in a small node, where a row's own code is the threshold;
# - entry, if it is presorted and the node is not large.
#
# - Segments are in the order of the draw. If a feature has missing values, a second segment has
#   the same thresholds with those on the left.
# - A word that is zero or the node's total stands for no threshold.
# - Low-cardinality categorical features, and those of random splits, share the histograms but are
#   unpacked into bins for a callback. All others get the general scans.
from ..base.arena cimport Arena
from ..data.encoded_table cimport EncodedTable
from .workspace cimport SplitterWorkspace


cdef void allocate_packed_scan(
    SplitterWorkspace* workspace, EncodedTable table, Arena* arena
) noexcept nogil

# Search `drawn[first:stop]`, for the workspace's `packed` node.
cdef void scan_packed_features(
    SplitterWorkspace* workspace, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil

# Add a BYTE_CODES feature for a callback. Flush after at most MAX_BATCH_COLUMNS.
cdef void add_binned(SplitterWorkspace* workspace, Py_ssize_t draw_index) noexcept nogil
cdef void flush_packed(SplitterWorkspace* workspace) noexcept nogil
