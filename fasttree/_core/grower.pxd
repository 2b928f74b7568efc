# A grower holds one tree's rows and sorted entries, and takes the two steps that every order of
# growth is made of: `examine` a bud, then `divide` it.
#
# - Buds cover disjoint rows and entries, so members may work on different ones at once.
# - Only member 0 may pass `shared`, and only while the team is idle.
# - Each step takes over the bud's spans when it ends the bud.
from libc.stdint cimport int32_t, uint32_t, uint64_t

from .arena cimport Arena
from .buds cimport Bud
from .sample cimport Sample
from .sapling cimport Census, Node
from .search cimport Search
from .sorting cimport Entry
from .spans cimport Move, Span
from .table cimport Table
from .targets cimport Targets
from .team cimport Team


cdef struct Rules:
    Py_ssize_t max_depth
    Py_ssize_t min_samples_split
    Py_ssize_t min_samples_leaf
    double min_weight_fraction_leaf
    double min_impurity_decrease
    double total_weight


cdef struct Gardener:  # one member's state
    Sample sample
    Move move
    Entry* spill
    Span* right_spans
    Arena nodes
    Census census


cdef class Grower:
    cdef Table table
    cdef Targets targets
    cdef Team team
    cdef Search search
    cdef Rules rules
    cdef Arena arena
    cdef Gardener** gardeners
    cdef Node root
    cdef uint32_t* rows
    cdef Py_ssize_t n_rows
    cdef int32_t* positions
    cdef Arena workspace  # freed before the tree is laid out
    cdef Span* shared_spans  # what a shared step is working on
    cdef Py_ssize_t n_shared_spans, spans_per_item

    cdef Bud plant(self, uint64_t seed) except *
    cdef bint examine(self, Bud* bud, int member, bint shared) noexcept nogil
    cdef bint divide(self, Bud* bud, Bud* children, int member, bint shared) noexcept nogil
    cdef dict harvest(self)

    cdef bint may_split(self, const Bud* bud) noexcept nogil
    cdef bint hand_down_spans(self, Bud* bud, Bud* children, int member, bint shared) noexcept nogil
    cdef void share_spans(self, Span* spans, Py_ssize_t n, bint starting) noexcept nogil
