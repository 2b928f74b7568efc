# Histograms for distributed CART, as a worker builds them and the driver reads them. They are
# doubles, and those of different partitions add up.
#
# - A node's histogram starts with a header: its row count, its sums, and in regression its sum of
#   squares. Each drawn feature follows, with a bin for every code. The last is for missing values.
# - A bin has its row count and its sums. In a high-cardinality feature it ends with the squares and
#   fourth powers that split/categorical_penalty.pxd needs.
# - The sums are the class weights; or the weight and the weighted residual.
# - A residual is relative to the node's centre, which has a value for each class or for the one
#   output. In regression it is then multiplied by the node's `scale`.
from libc.stdint cimport int32_t, uint8_t, uint64_t


cdef struct PendingNode:  # one whose histogram is yet to be built
    uint64_t seed  # as `grow_cart` takes it
    double scale
    double weight
    int32_t n_rows
    int32_t node_id  # within its tree, in order of creation
    int32_t depth
    int32_t n_features  # to draw; 0 if it is to be a leaf


cdef class CartHistogramBuilder:
    cdef const int32_t[::1] n_codes  # by feature
    cdef const uint8_t[::1] high_cardinality
    cdef Py_ssize_t n_classes  # 0 in regression
    cdef Py_ssize_t n_sums, header_size
    cdef bint shuffle_features
    cdef int32_t[::1] permutation, swaps, drawn

    # The result is valid until the next call.
    cdef const int32_t* draw_features(self, const PendingNode* node) noexcept nogil
    cdef Py_ssize_t bin_size(self, Py_ssize_t feature) noexcept nogil
    cdef Py_ssize_t histogram_size(self, const PendingNode* node) noexcept nogil
