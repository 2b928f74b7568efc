# The splitter: finds the best split of one node, exactly.
#
# Glossary
#   code         an integer that orders like a feature's value (data/encoded_table.pxd)
#   position     a row's index within its node
#   entry        a code and a position, packed into one sortable word
#   slice        a node's range of a presorted column (node_columns.pxd)
#   bin          a node's rows that share one code; no two values share a bin
#   accumulator  the running sums of a scan, which give the gain (accumulator.pxd, criteria.pxd)
#   score        the gain as an integer fraction of the node's impurity (criteria.pxd)
#   draw index   a feature's position in the node's draw, which breaks ties (best_split.pxd)
#
# Algorithm
#   1. The grower gathers the node's targets and weights (node_stats).
#   2. The splitter draws `max_features` features.
#   3. Each feature's rows are put in order of code (strategy): they are presorted, or summed into
#      a histogram, or sorted now.
#   4. A callback scans them (numeric, categorical, or random_split for extra trees), and passes
#      promising candidates to `consider_split`.
#   5. If no drawn feature can split the node, the others are tried in a random order.
# The other modules of this package are fast paths, which find the same split. Under Gini or squared
# error, two of them take nearly every node: packed_scan, and small_node for the smallest.
#
# - A thread searches alone, or thread 0 divides the features among the pool. The result is the
#   same either way.
# - The draw depends on the node's seed alone, not on which features are known to be constant.
# - `Split.categories` is valid until the next search by any thread that took part.
# - `drawn[Split.draw_index]` is the best split's slice until the thread next searches or gathers.
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from ..base.arena cimport Arena
from ..base.radix_sort cimport SortedEntry, make_entry
from ..base.random cimport splitmix64
from ..base.thread_pool cimport ThreadPool
from ..data.encoded_table cimport EncodedTable
from .best_split cimport Split, SplitLimits
from .node_columns cimport ColumnSlice
from .node_stats cimport NodeStats
from .workspace cimport ScanCallbacks, SplitterWorkspace


cdef class Splitter:
    cdef EncodedTable table
    cdef ThreadPool pool
    cdef Py_ssize_t max_features
    cdef Py_ssize_t max_bins  # that a callback can be given
    cdef int32_t* allowed  # the features that a tree may use
    cdef Py_ssize_t n_allowed
    cdef bint shuffle_features
    cdef public bint rotate_features  # if they are not shuffled
    cdef public uint64_t tie_seed  # for multiway trees; with 0, the first of equal features wins
    cdef bint gathers_sparse  # see sparse_gather.pxd
    cdef bint needs_slices  # false if it gathers, or draws from all features and none is PRESORTED
    cdef Arena arena
    cdef public bint keep_workspace  # the grower's, between trees: fresh pages are slow to touch
    cdef Arena idle_arena, idle_nodes  # that memory
    cdef SplitterWorkspace** workspaces
    cdef int32_t* chunk_starts  # of a parallel search, as draw indices
    cdef object owners

    cdef void set_callbacks(self, ScanCallbacks callbacks, void* context, int thread_id) noexcept
    cdef Split find_best_split(
        self, const NodeStats* stats, SplitLimits limits, ColumnSlice* slices, Py_ssize_t n_slices,
        uint64_t seed, int thread_id, bint parallel,
    ) noexcept nogil
    cdef void rescan_feature(self, ColumnSlice* slice, int thread_id) noexcept nogil
    cdef const ColumnSlice* gather_slice(
        self, const Split* split, const uint32_t* rows, Py_ssize_t n_rows, int thread_id
    ) noexcept nogil
    cdef Py_ssize_t draw_features(
        self, SplitterWorkspace* workspace, ColumnSlice* slices, Py_ssize_t n_slices
    ) noexcept nogil
    cdef Split scan_in_parallel(self, Py_ssize_t n_drawn) noexcept nogil


# List every feature but the BYTE_CODES ones that are constant in the node. Returns their number.
cdef Py_ssize_t list_varying_features(
    EncodedTable table, const uint8_t* codes, const NodeStats* stats, ColumnSlice* slices
) noexcept nogil


cdef inline void shuffle_step(
    int32_t* permutation, int32_t* swaps, Py_ssize_t i, Py_ssize_t size, uint64_t seed
) noexcept nogil:
    """Step `i` of a Fisher-Yates shuffle, which decides `permutation[i]`."""
    cdef Py_ssize_t j = i + ((splitmix64(seed + 1 + i) >> 32) * (size - i) >> 32)
    permutation[i], permutation[j], swaps[i] = permutation[j], permutation[i], j


cdef inline void undo_shuffle(
    int32_t* permutation, const int32_t* swaps, Py_ssize_t n_draws
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_draws):
        permutation[i], permutation[swaps[i]] = i, swaps[i]


cdef inline SortedEntry fallback_rank(uint64_t seed, int feature, uint32_t index) noexcept nogil:
    """Orders the features, for a node that none of those drawn can split."""
    return make_entry(splitmix64(~seed + feature) >> 40, index)
