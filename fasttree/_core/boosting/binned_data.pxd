# The binned dataset: by column for partitioning rows, and by row for building histograms.
#
# - Rows after the first `n_train` are validation rows: they are partitioned but never summed.
# - A feature is a column that can be split. A histogram has a range for each feature, with one
#   entry per bin, padded to a multiple of eight.
# - Features are in groups, whose histograms are built together. A dense group has a few bytes per
#   row. Adjacent features with few bins are packed into one byte, as the digits of a mixed-radix
#   number, and so cost one addition between them.
# - Features that mostly have one bin may be in a last, sparse group. It lists each row's other
#   bins in CSR form.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ..base.arena cimport Arena
from ..data.bin_mapper cimport BinMapper


cdef enum:
    MAX_GROUP_WIDTH = 16  # bytes, so that a group's histogram stays in the L1 cache


cdef struct BinnedFeature:
    int32_t column
    int32_t rank  # among the features, in order of column
    int32_t offset  # in a histogram
    int32_t n_bins  # the last is for missing values
    int32_t common_bin  # the most frequent among the training rows; zero's, if the input is sparse
    int32_t n_uncommon  # training rows in other bins
    int32_t radix  # exceeds the bin of every training row
    int32_t multiplier  # of its digit; 1 for the last feature of a byte
    bint categorical
    uint8_t* bins  # of every row, or of each of `rows`
    uint32_t* rows  # those outside the common bin; NULL if the column is dense
    Py_ssize_t n_stored


cdef struct FeatureGroup:
    Py_ssize_t first_feature, n_features
    Py_ssize_t width, stride  # bytes per row; the stride is a power of two, to fit a cache line
    uint8_t* dense  # may be read 3 bytes past its end; NULL in the sparse group
    int64_t* indptr
    uint32_t* indices  # into a histogram, from the offset of the group's first feature


cdef class BinnedData:
    cdef readonly BinMapper bin_mapper
    cdef readonly Py_ssize_t n_rows, n_train, n_columns
    cdef Py_ssize_t n_features, n_groups, histogram_size
    cdef BinnedFeature* features  # and one more, whose offset is the histogram's size
    cdef FeatureGroup* groups
    cdef double additions_per_row  # to a histogram, on average
    cdef Arena arena
    cdef object borrowed


cdef inline size_t stride_for_width(size_t width) noexcept nogil:
    return width if width <= 2 else 4 if width <= 4 else 8 if width <= 8 else MAX_GROUP_WIDTH


cdef inline bint has_sparse_group(BinnedData data) noexcept nogil:
    return data.n_groups > 0 and data.groups[data.n_groups - 1].dense == NULL
