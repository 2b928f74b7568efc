# Search strategy: gets each drawn feature's rows to the scan callbacks in the cheapest way.
#
# - A PRESORTED column is scanned as it is, unless it has too few entries to win.
# - A BYTE_CODES column joins a batch of histograms, unless they would be wide and nearly empty.
# - Any other column is sorted now: only in part where that is enough (bounded_scan.pxd).
from ..base.arena cimport Arena
from ..data.encoded_table cimport EncodedTable
from .targets cimport TargetData
from .workspace cimport SplitterWorkspace


# The workspace's `mode` must be set. Returns the most bins that a callback can be given.
cdef Py_ssize_t allocate_scan_buffers(
    SplitterWorkspace* workspace, EncodedTable table, const TargetData* targets, Arena* arena
) noexcept nogil

# Search `drawn[first:stop]`.
cdef void scan_features(
    SplitterWorkspace* workspace, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil

# Search one feature, or add it to the batch, which the caller must then flush.
cdef void scan_feature(SplitterWorkspace* workspace, Py_ssize_t draw_index) noexcept nogil
