# What the driver of a boosted tree and its partitions tell each other.
#
# - A tree has a list of divisions that only grows, and may go beyond the finished tree. The root
#   is node 0, and division i makes nodes 2i + 1 and 2i + 2. A node that is divided again has had
#   no child divided.
# - A report on a node is a `Heading` and then a histogram with the columns in order. Reports of
#   partitions add up word by word.
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..boosting.histogram cimport Cell


cdef struct Division:
    uint64_t[4] right_bins
    int32_t node, column
    int64_t reported_side


cdef struct Heading:
    int64_t n_rows
    int64_t weight  # in WEIGHT_UNITS
    Cell total


cdef enum:
    HEADING_WORDS = 3
