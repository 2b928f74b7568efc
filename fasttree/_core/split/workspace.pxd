# A scanner is one thread's means of searching features.
#
# - The `judge` gets each one's rows in order of code. Results gather in `search`, which the
#   caller opens for each node.
# - A span found to be constant is given length 0.
from libc.stdint cimport int8_t, int32_t, uint8_t

from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from .accumulator cimport Bin
from .best_split cimport SplitSearch
from .bounded_scan_kernel cimport Ranges
from .categorical_penalty cimport Category
from .criteria cimport PERFECT
from .histogram cimport WIDEST_BATCH, Batch
from .node_columns cimport ColumnSlice
from .random_split_kernel cimport Lottery
from .tiny_node cimport Twig


ctypedef void (*OnEntries)(SplitSearch*, const EncodedColumn*, const SortedEntry*, Py_ssize_t) noexcept nogil
ctypedef void (*OnGroups)(SplitSearch*, const EncodedColumn*, const Bin*, Py_ssize_t) noexcept nogil


cdef struct ScanCallbacks:
    OnEntries on_entries  # of numbers, without those of the common value
    OnGroups on_bins  # of numbers: two or more buckets
    OnGroups on_categories  # two or more groups


cdef enum Aim:  # where the judge's aim is known, it need not see every feature in full
    AS_THE_JUDGE_SAYS
    FOR_THE_BEST
    AT_RANDOM


cdef struct Scanner:
    ScanCallbacks judge
    Aim aim
    SplitSearch search
    const EncodedColumn* columns
    const uint8_t* codes
    Py_ssize_t width
    const int8_t* trends  # per feature, or NULL

    Py_ssize_t bucket_room  # in doubles; 0 forces sorting
    Batch batch
    int32_t[WIDEST_BATCH] batch_turns
    Py_ssize_t batch_room
    bint has_copies, fetches_ahead
    int32_t* counts
    int32_t* tally
    Ranges* ranges
    Twig* twig
    Lottery* lottery
    double* sums
    Category* categories  # by code; zero between calls
    Bin* groups
    SortedEntry* entries
    SortedEntry* spare
    Py_ssize_t most_groups


cdef inline bint is_beaten(const SplitSearch* search, Py_ssize_t draw_index) noexcept nogil:
    return search.best.score == PERFECT and search.best.draw_index < draw_index


cdef inline void enter(Scanner* scanner, const ColumnSlice* slice, Py_ssize_t draw_index) noexcept nogil:
    scanner.search.draw_index = draw_index
    scanner.search.feature = slice.feature
    scanner.search.trend = 0 if scanner.trends == NULL else scanner.trends[slice.feature]
    scanner.search.credit = 1
