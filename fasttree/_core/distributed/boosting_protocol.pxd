# Distributed gradient boosting: the messages between the driver and the workers.
#
# - The driver sends a tree's list of requested splits. It only grows, and may go beyond the final
#   tree. The root is node 0, and split i makes nodes 2i + 1 and 2i + 2. A node is split again only
#   if none of its children has been.
# - A worker's report on a node is a `ReportHeader` and then a histogram with the columns in order.
#   The reports of different partitions are added up word by word.
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..boosting.histogram cimport PackedGradHess


cdef struct SplitRequest:
    uint64_t[4] right_bins
    int32_t node, column
    int64_t reported_side  # the driver finds the other child's report by subtraction


cdef struct ReportHeader:
    int64_t n_rows
    int64_t weight  # in WEIGHT_UNITS
    PackedGradHess total


cdef enum:
    HEADER_WORDS = 3
