# Exact histograms: one bin per code of a BYTE_CODES column, built for one node and then scanned.
#
# - Columns wait in the workspace's batch, so that one pass over the rows serves several, and
#   consecutive additions do not depend on each other.
# - Only SCALAR and MULTICLASS nodes have histograms; see accumulator.pxd for a bin's sums.
from .node_stats cimport SCALAR, NodeStats
from .workspace cimport SplitterWorkspace


cdef void add_to_batch(SplitterWorkspace* workspace, Py_ssize_t draw_index) noexcept nogil

# Build and scan the histograms of the batch, and leave it empty.
cdef void flush_batch(SplitterWorkspace* workspace) noexcept nogil


cdef inline Py_ssize_t sums_per_bin(const NodeStats* stats) noexcept nogil:
    return 2 if stats.kind == SCALAR else stats.n_sums
