"""The encoded dataset for exact trees."""

cimport cython
from libc.stdlib cimport free

from ..base.arena cimport arena_free


@cython.final
cdef class EncodedTable:
    """Made by `encoder.encode`."""

    def __dealloc__(self):
        cdef int i
        for i in range(self.n_arenas):
            arena_free(&self.arenas[i])
        free(self.arenas)
