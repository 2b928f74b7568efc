# A sample of a table's rows, with each numeric column cut into a few bins of equal weight. The
# splitter searches it several times faster, since every node of it is a few short histograms.
#
# - A known value's code is the number of its bin or, among those in the sample, of its category.
from libc.stdint cimport uint32_t

from ..split.best_split cimport Split
from ..split.splitter cimport Splitter


cdef enum:
    MAX_BINS = 32  # 63 gave no better trees; a set of a column's codes must fit in 64 bits


cdef class CoarseTable:
    cdef readonly Splitter splitter
    cdef uint32_t[:, ::1] exact_codes  # by column and code: the highest that the full table has

    # Restate a split for the full table. `categories` has capacity for those of the split.
    cdef void to_exact(self, Split* split, uint32_t* categories) noexcept nogil
