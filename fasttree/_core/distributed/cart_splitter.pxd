# The best split of a node of which only the histogram is here; see remote_counts.pxd. Its cells are
# restated as the buckets of a sample, for the judges that a single machine uses.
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
    cdef CartHistogramBuilder counter
    cdef Targets targets
    cdef readonly EncodedTable value_table, code_table  # each has a row for every code of a number
    cdef double weight_unit
    cdef double rescale  # from the residuals of the node's histogram to its sample's
    cdef Py_ssize_t n_present  # classes
    cdef Arena arena
    cdef NodeStats stats
    cdef SplitSearch search
    cdef CategoryScratch scratch
    cdef Bin* groups
    cdef double* buckets
    cdef const double* best_cells  # of the column that `best_split` chose

    cdef void take_classes(self, const double* heading) noexcept
    cdef void take_values(
        self, const double* heading, double centre, double scale, double lowest, double highest
    ) noexcept
    cdef Split find_best_split(self, const PendingNode* shoot, const double* heading, SplitLimits limits) noexcept
    cdef Py_ssize_t make_groups(self, Py_ssize_t column, const double* cells) noexcept
