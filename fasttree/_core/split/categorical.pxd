# Categorical splits: the best subset of one feature's categories. Missing is one more category.
#
# - Up to MAX_LOW_CARDINALITY the result is exact: by sorting the categories by mean where that is
#   known to be enough, otherwise by trying every subset. A high-cardinality feature is sorted
#   along the first principal component of its category means, and its score is penalised.
# - `bins` are in ascending order of code, at least two, and cover the node.
# - The search's `context` is a `CategoryScratch`.
# - If the feature has the best split, `Split.categories` points at `chosen`: the lighter side.
from libc.stdint cimport int64_t, uint8_t, uint32_t

from ..base.arena cimport Arena
from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from .accumulator cimport Bin
from .best_split cimport SplitSearch


cdef struct CategoryScratch:  # by bin, except `direction`
    double* projections
    int64_t* keys
    SortedEntry* order
    SortedEntry* scratch
    uint8_t* in_part
    uint32_t* chosen
    double* direction  # by sum


cdef void category_scratch_allocate(
    CategoryScratch* scratch, Py_ssize_t max_bins, Py_ssize_t max_sums, Arena* arena
) noexcept nogil
cdef void scan_categories(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil

# Only the subset that the feature's seed gives; see random_split_kernel.pxd.
cdef void scan_categories_at_random(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil
