# A switch for each fast path: code that exists only for speed, beside a simpler path.
#
# - A fast path gives the same bits as the path that it bypasses, and a test turns it off to check.
# - A switch is read once for a fit, a node or a call, and never changes during one.

cdef struct FastPaths:
    bint tiny_node
    bint gain_buffer
    bint block_skipping
    bint bounded_scan
    bint exact_histogram
    bint integer_histogram
    bint random_split_kernel
    bint sparse_gather
    bint packed_engine
    bint sparse_engine
    bint binned_engine
    bint counting_sort
    bint slot_sort
    bint small_hash
    bint row_major_groups
    bint sparse_groups
    bint leaf_order


cdef FastPaths fast_paths
