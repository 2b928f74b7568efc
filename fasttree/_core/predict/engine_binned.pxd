# The binned engine: bins blocks of rows, and sums a `BinnedForest` over them.
#
# - The forest is only read, so threads may share it.
from .binned_trees cimport BinnedForest
from .input cimport InputRows


# `predict_in_blocks` on the calling thread. False if memory ran out.
cdef bint predict_binned_rows(
    BinnedForest forest, const InputRows* rows, double* values
) noexcept nogil
