"""The encoded table that trees are grown from."""

cimport cython
from libc.stdlib cimport free

from ..base.arena cimport arena_free

MAX_LOW_CARDINALITY = FEW_CATEGORIES


@cython.final
cdef class EncodedTable:
    """A matrix as codes. Made by `encode`."""

    def __dealloc__(self):
        cdef int i
        for i in range(self.n_arenas):
            arena_free(&self.arenas[i])
        free(self.arenas)
