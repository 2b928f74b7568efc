# The best division in two of one feature's categories. Missing is one more category.
#
# - Up to FEW_CATEGORIES the result is exact: by ordering them where that is known to be enough,
#   otherwise by trying every subset. A column with more is ordered along the direction in which
#   its categories differ most, and its score is discounted for chance.
# - `groups` are in ascending order of code, at least two, and cover the sample.
# - The contest's bench is a `CategoryScratch`.
# - If the feature takes the lead, `Split.categories` points at `chosen`: the lighter side.
from libc.stdint cimport int64_t, uint8_t, uint32_t

from ..base.arena cimport Arena
from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from .accumulator cimport Bin
from .best_split cimport SplitSearch


cdef struct CategoryScratch:
    double* scores  # per group
    int64_t* keys
    SortedEntry* order
    SortedEntry* spare
    uint8_t* swept
    uint32_t* chosen
    double* direction  # per lane


cdef void categories_allocate(
    CategoryScratch* scratch, Py_ssize_t most_groups, Py_ssize_t most_lanes, Arena* arena
) noexcept nogil
cdef void scan_categories(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil

# Only the division that the feature's ticket gives; see lottery.pxd.
cdef void scan_categories_at_random(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil
