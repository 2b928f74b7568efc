# The search for one node's split: draw features, scan them, keep the best.
#
# - A member searches alone, or member 0 shares the features out to the team. The result is the
#   same either way.
# - The draw depends on the node's seed alone, not on which features are known to be constant.
# - `Split.categories` is valid until the next search by any member that took part.
# - `drawn[Split.turn]` is the winner's span until the member next searches or gleans.
from libc.stdint cimport int32_t, uint64_t

from .arena cimport Arena
from .buds cimport Bud
from .contest cimport Limits, Split
from .gleaning cimport Gleaner
from .sample cimport Sample
from .scanner cimport Judge, Scanner
from .seeds cimport scramble
from .sorting cimport Entry
from .spans cimport Span
from .table cimport Table
from .team cimport Team


cdef struct Seeker:  # one member's state
    Scanner scanner
    Span** drawn
    Span* stand_ins  # for the drawn features of a bud that has no spans
    int32_t* deck  # every feature in order, between draws
    int32_t* swaps
    Entry* order
    Gleaner gleaner


cdef class Search:
    cdef Table table
    cdef Team team
    cdef Py_ssize_t max_features
    cdef int32_t* allowed  # the features that a tree may use
    cdef Py_ssize_t n_allowed
    cdef bint shuffles
    cdef public bint rotates  # the columns, if it does not shuffle them
    cdef public uint64_t tie_seed  # for multiway trees; with 0, the first of equal columns wins
    cdef bint gleans  # the few columns of a sparse table that a node draws
    cdef bint needs_spans  # or buds have none: it gleans, or draws from all and none is LISTED
    cdef Arena arena
    cdef public bint keeps_workspace  # from tree to tree, since fresh pages are slow to touch
    cdef Arena idle_workspace
    cdef Seeker** seekers
    cdef int32_t* portions  # of a shared search: where each starts in member 0's draw
    cdef object owners

    cdef void appoint(self, Judge judge, void* bench, int member) noexcept
    cdef Split best_split(
        self, const Sample* sample, Limits limits, Span* spans, Py_ssize_t n_spans, uint64_t seed,
        int member, bint shared,
    ) noexcept nogil
    cdef const Span* span_of(self, const Bud* bud, int member) noexcept nogil
    cdef void scan_one(self, Span* span, int member) noexcept nogil
    cdef Py_ssize_t draw(
        self, Seeker* seeker, const Sample* sample, Span* spans, Py_ssize_t n_spans, uint64_t seed
    ) noexcept nogil
    cdef Split scan_together(self, Py_ssize_t n_drawn) noexcept nogil


cdef inline void shuffle_deck(
    int32_t* deck, int32_t* swaps, Py_ssize_t n_draws, Py_ssize_t size, uint64_t seed
) noexcept nogil:
    """Bring a random few to the front of a deck that is in order."""
    cdef Py_ssize_t i, other
    for i in range(n_draws):
        other = i + ((scramble(seed + 1 + i) >> 32) * (size - i) >> 32)
        deck[i], deck[other], swaps[i] = deck[other], deck[i], other


cdef inline void gather_deck(int32_t* deck, const int32_t* swaps, Py_ssize_t n) noexcept nogil:
    """Put it back in order."""
    cdef Py_ssize_t i
    for i in range(n):
        deck[i], deck[swaps[i]] = i, swaps[i]
