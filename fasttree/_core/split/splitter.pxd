# The search for one node's split: draw features, scan them, keep the best.
#
# - A member searches alone, or member 0 shares the features out to the team. The result is the
#   same either way.
# - The draw depends on the node's seed alone, not on which features are known to be constant.
# - `Split.categories` is valid until the next search by any member that took part.
# - `drawn[Split.turn]` is the winner's span until the member next searches or gleans.
from libc.stdint cimport int32_t, uint64_t

from ..base.arena cimport Arena
from ..base.radix_sort cimport SortedEntry
from ..base.random cimport splitmix64
from ..base.thread_pool cimport ThreadPool
from ..data.encoded_table cimport EncodedTable
from ..grow.frontier cimport OpenNode
from .best_split cimport Split, SplitLimits
from .node_columns cimport ColumnSlice
from .node_stats cimport NodeStats
from .sparse_gather cimport Gleaner
from .workspace cimport ScanCallbacks, Scanner


cdef struct Seeker:  # one member's state
    Scanner scanner
    ColumnSlice** drawn
    ColumnSlice* stand_ins  # for the drawn features of a bud that has no spans
    int32_t* deck  # every feature in order, between draws
    int32_t* swaps
    SortedEntry* order
    Gleaner gleaner


cdef class Splitter:
    cdef EncodedTable table
    cdef ThreadPool pool
    cdef Py_ssize_t max_features
    cdef Py_ssize_t max_bins  # that a scan callback can be given
    cdef int32_t* allowed  # the features that a tree may use
    cdef Py_ssize_t n_allowed
    cdef bint shuffle_features
    cdef public bint rotate_features  # the columns, if it does not shuffle them
    cdef public uint64_t tie_seed  # for multiway trees; with 0, the first of equal columns wins
    cdef bint gleans  # the few columns of a sparse table that a node draws
    cdef bint needs_spans  # or buds have none: it gleans, or draws from all and none is PRESORTED
    cdef Arena arena
    cdef public bint keep_workspace  # from tree to tree, since fresh pages are slow to touch
    cdef Arena idle_workspace
    cdef Seeker** seekers
    cdef int32_t* portions  # of a shared search: where each starts in member 0's draw
    cdef object owners

    cdef void set_callbacks(self, ScanCallbacks judge, void* bench, int thread_id) noexcept
    cdef Split find_best_split(
        self, const NodeStats* stats, SplitLimits limits, ColumnSlice* slices, Py_ssize_t n_slices, uint64_t seed,
        int thread_id, bint parallel,
    ) noexcept nogil
    cdef const ColumnSlice* span_of(self, const OpenNode* node, int thread_id) noexcept nogil
    cdef void rescan_feature(self, ColumnSlice* slice, int thread_id) noexcept nogil
    cdef Py_ssize_t draw(
        self, Seeker* seeker, const NodeStats* stats, ColumnSlice* slices, Py_ssize_t n_slices, uint64_t seed
    ) noexcept nogil
    cdef Split scan_together(self, Py_ssize_t n_drawn) noexcept nogil


cdef inline void shuffle_deck(
    int32_t* deck, int32_t* swaps, Py_ssize_t n_draws, Py_ssize_t size, uint64_t seed
) noexcept nogil:
    """Bring a random few to the front of a deck that is in order."""
    cdef Py_ssize_t i, other
    for i in range(n_draws):
        other = i + ((splitmix64(seed + 1 + i) >> 32) * (size - i) >> 32)
        deck[i], deck[other], swaps[i] = deck[other], deck[i], other


cdef inline void gather_deck(int32_t* deck, const int32_t* swaps, Py_ssize_t n) noexcept nogil:
    """Put it back in order."""
    cdef Py_ssize_t i
    for i in range(n):
        deck[i], deck[swaps[i]] = i, swaps[i]
