# A grower holds one tree's rows and sorted entries. A subclass says how a bud is split.
#
# - Buds cover disjoint rows and entries, so members may work on different ones at once.
# - Only member 0 may pass `shared`, and only while the team is idle.
from libc.stdint cimport int32_t, uint32_t, uint64_t

from .arena cimport Arena
from .buds cimport Bud, Buds
from .sample cimport Sample
from .sapling cimport Census, Node
from .search cimport Search
from .sorting cimport Entry
from .spans cimport Span
from .table cimport Table
from .targets cimport Targets
from .team cimport Job, Team


cdef enum:  # work is rows times features
    LEAST_SHARED_WORK = 1 << 15
    MOST_UNSHARED_WORK = 1 << 21  # above it even a lone thread works in portions, to heed Ctrl-C
    CACHE_LINES = 128  # of padding, so that two members never write to the same one


cdef struct Gardener:  # one member's state
    Sample sample
    uint32_t* destinations  # one per row
    Entry* spill  # one per row, and one more
    Arena nodes
    Census census


cdef class Grower:
    cdef Table table
    cdef Targets targets
    cdef Team team
    cdef Search search
    cdef Arena arena
    cdef Gardener** gardeners
    cdef Node root
    cdef Py_ssize_t n_rows  # that take part
    cdef uint32_t[::1] rows  # those first; each node of a binary tree is a stretch of them
    cdef int32_t* positions
    cdef Arena workspace  # freed, or left with the search, before the tree is laid out
    cdef Span* shared_spans  # what a shared step is working on
    cdef Py_ssize_t n_shared_spans, spans_per_item

    # Describe the bud's node, append its children if it has any, and free it.
    cdef void grow(self, Bud* bud, Buds* children, int member, bint shared) noexcept nogil

    cdef void* take(self, size_t size) except NULL
    cdef Bud plant(self, uint64_t seed) except *
    cdef void record(self, const Bud* bud, int member) noexcept nogil
    cdef bint worth_sharing(self, const Bud* bud) noexcept nogil
    cdef void share_spans(self, Job job, Span* spans, Py_ssize_t n) noexcept nogil
    cdef dict harvest(self)


cdef inline (Py_ssize_t, Py_ssize_t) spans_of_item(Grower grower, Py_ssize_t item) noexcept nogil:
    """The first and the end of the spans that one item of `share_spans` covers."""
    cdef Py_ssize_t first = item * grower.spans_per_item
    return first, min(first + grower.spans_per_item, grower.n_shared_spans)
