# The splitter of distributed CART: finds a node's best split from its summed histogram (see
# cart_worker.pxd). The bins are converted to those of the local splitter, whose scans then run.
#
# - Weights in histograms are the user's times `weight_unit`, a power of two.
# - `stats.summary` is in the user's units.
from ..base.arena cimport Arena
from ..data.encoded_table cimport EncodedTable
from ..split.accumulator cimport Bin
from ..split.best_split cimport Split, SplitLimits, SplitSearch
from ..split.categorical cimport CategoryScratch
from ..split.node_stats cimport NodeStats
from ..split.targets cimport Targets
from .cart_worker cimport CartHistogramBuilder, PendingNode


cdef class HistogramSplitter:
    cdef CartHistogramBuilder builder
    cdef Targets targets
    cdef readonly EncodedTable value_table, code_table  # each has a row for every numeric code
    cdef double weight_unit
    cdef double rescale  # from the residuals of the node's histogram to those of `stats`
    cdef Arena arena
    cdef NodeStats stats
    cdef SplitSearch search
    cdef CategoryScratch scratch
    cdef Bin* bins
    cdef double* sums
    cdef const double* best_histogram  # of the feature that `find_best_split` chose

    cdef void set_class_stats(self, const double* header) noexcept
    cdef void set_regression_stats(
        self, const double* header, double centre, double scale, double min_y, double max_y
    ) noexcept
    cdef Split find_best_split(
        self, const PendingNode* node, const double* header, SplitLimits limits
    ) noexcept
    cdef Py_ssize_t convert_bins(self, Py_ssize_t feature, const double* histogram) noexcept
