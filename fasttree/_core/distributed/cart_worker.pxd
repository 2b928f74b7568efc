# Histograms of CART's nodes, as a partition counts them and the driver reads them. They are
# doubles, and those of partitions add up.
#
# - A node's starts with a heading: its rows, its lanes, and for values its sum of squares. Each of
#   its drawn columns follows, with a cell for every code. The last code is for missing values.
# - A cell has its rows and its lanes. In a column of many categories it ends with the squares and
#   fourth powers that chance.pxd needs.
# - The lanes are the classes' weights; or the weight, and the weighted residual.
# - A residual is taken from the node's `centre`, which has a value for each class or the one
#   output, and for values it is then multiplied by the node's `scale`.
from libc.stdint cimport int32_t, uint8_t, uint64_t


cdef struct PendingNode:  # a node that is yet to be described
    uint64_t seed  # as `grow_cart` takes it
    double scale
    double weight
    int32_t n_rows
    int32_t number  # among its tree's shoots
    int32_t depth
    int32_t n_draws  # of columns; 0 if it is to be a leaf


cdef class CartHistogramBuilder:
    cdef const int32_t[::1] n_codes  # by column
    cdef const uint8_t[::1] has_many
    cdef Py_ssize_t n_classes  # 0 for values
    cdef Py_ssize_t n_sums
    cdef bint shuffles
    cdef int32_t[::1] deck, swaps, drawn

    cdef const int32_t* draw(self, const PendingNode* shoot) noexcept nogil  # valid until the next
    cdef Py_ssize_t size_of_cell(self, Py_ssize_t column) noexcept nogil
    cdef Py_ssize_t size_of(self, const PendingNode* shoot) noexcept nogil
