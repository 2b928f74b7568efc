# One thread's state and scratch memory for the split search.
#
# - The callbacks receive each feature's rows in order of code. CART's callbacks leave their result
#   in `search`, which the splitter begins for each node.
# - `drawn` lists the features to scan; a feature's draw index is its index there. In a parallel
#   search it points at thread 0's list.
# - A slice found to be constant is given length 0.
from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t

from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from .accumulator cimport Bin
from .best_split cimport SplitSearch
from .bounded_scan_kernel cimport CoarseHistogram
from .categorical_penalty cimport CategorySums
from .node_columns cimport ColumnSlice
from .packed_sums cimport PackedNode
from .random_split_kernel cimport RandomSplitBatch
from .sparse_gather cimport SparseGatherer

ctypedef void (*EntryScan)(
    SplitSearch*, const EncodedColumn*, const SortedEntry*, Py_ssize_t
) noexcept nogil
ctypedef void (*BinScan)(SplitSearch*, const EncodedColumn*, const Bin*, Py_ssize_t) noexcept nogil


cdef enum:
    MAX_BATCH_SIZE = 64


cdef struct ScanCallbacks:
    EntryScan on_entries  # numeric, without the rows of the common value
    BinScan on_bins  # numeric: two or more bins with sums
    BinScan on_categories  # two or more bins


cdef enum SplitMode:
    ALL_FEATURES  # the callbacks see every feature in full, as C4.5 and ID3 need
    BEST_SPLIT  # work that cannot change the best split may be skipped
    RANDOM_SPLIT  # the same, with one random split per feature


cdef struct BatchSlot:  # one column's
    uint32_t byte_offset  # in a row of codes
    uint32_t start  # of its histogram in `sums`


cdef struct HistogramBatch:  # BYTE_CODES columns that wait for one pass over the rows
    int size
    Py_ssize_t capacity, available  # of `sums`
    double* sums  # zero between batches, as are the next two
    int32_t* int_sums  # see histogram_int.pxd
    int32_t* row_counts  # by code
    BatchSlot[MAX_BATCH_SIZE] slots
    int32_t[MAX_BATCH_SIZE] draw_indices


cdef struct SplitterWorkspace:
    ScanCallbacks callbacks
    SplitMode mode
    SplitSearch search
    const EncodedColumn* columns  # the table's, or those of a copy (local_table.pxd)
    const uint8_t* codes  # of the BYTE_CODES columns, row-major
    Py_ssize_t codes_per_row
    const int8_t* monotonic_cst  # per feature, or NULL
    bint has_column_copies

    # Drawing features:
    ColumnSlice** drawn
    ColumnSlice** own_drawn
    ColumnSlice* temporary_slices  # for a node that has no slices
    int32_t* permutation  # the identity between draws
    int32_t* swaps
    SortedEntry* fallback_order
    SparseGatherer gatherer

    # Scanning them:
    const PackedNode* packed  # NULL if the node is not; shared like `drawn`
    PackedNode own_packed
    void* packed_scan  # private to that module
    HistogramBatch batch
    CoarseHistogram* coarse
    RandomSplitBatch* random
    CategorySums* categories  # by code; zero between calls
    Bin* bins
    SortedEntry* entries
    SortedEntry* scratch


cdef inline const EncodedColumn* drawn_column(
    const SplitterWorkspace* workspace, Py_ssize_t draw_index
) noexcept nogil:
    return &workspace.columns[workspace.drawn[draw_index].feature]


cdef inline void begin_feature(SplitterWorkspace* workspace, Py_ssize_t draw_index) noexcept nogil:
    cdef SplitSearch* search = &workspace.search
    cdef const int8_t* constraints = workspace.monotonic_cst
    search.draw_index, search.feature = draw_index, workspace.drawn[draw_index].feature
    search.monotonic_cst = 0 if constraints == NULL else constraints[search.feature]
    search.score_factor = 1
