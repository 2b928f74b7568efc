# Counting a sample's rows into one bucket per code, for a batch of BYTE_CODES columns at a time.
# One row feeds all of them, so consecutive additions never wait for each other.
#
# - Only PAIR and CLASSES samples have buckets; see sweeps.pxd for what one holds.
# - All buckets are zero outside `batch_fill` ... `clear_groups`.
from libc.stdint cimport int32_t, uint8_t, uint32_t

from .accumulator cimport Bin
from .node_stats cimport SCALAR, NodeStats


cdef enum:
    WIDEST_BATCH = 64


cdef struct Slot:  # one column's
    uint32_t byte  # its place in a row of codes
    uint32_t start  # of its buckets, in doubles


cdef struct Batch:
    int size
    double* buckets
    Slot[WIDEST_BATCH] slots


cdef void batch_fill(
    const Batch* batch, const NodeStats* stats, const uint8_t* codes, Py_ssize_t width
) noexcept nogil

# Both list the buckets in use, in order, and return how many there are. The first reads the
# buckets, and counts rows only if they are unweighted. The second reads the rows, of which
# `codes` is the column; its `tally` of each code is zero between calls.
cdef Py_ssize_t groups_from_buckets(
    const NodeStats* stats, double* buckets, Py_ssize_t n_codes, Bin* groups
) noexcept nogil
cdef Py_ssize_t groups_from_rows(
    const NodeStats* stats, double* buckets, Py_ssize_t n_codes, Bin* groups,
    const uint8_t* codes, Py_ssize_t width, int32_t* tally,
) noexcept nogil
cdef void clear_groups(const NodeStats* stats, const Bin* groups, Py_ssize_t n) noexcept nogil


cdef inline Py_ssize_t bucket_size(const NodeStats* stats) noexcept nogil:
    return 2 if stats.kind == SCALAR else stats.n_sums
