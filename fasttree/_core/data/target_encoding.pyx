"""Columns that are looked up from the categories of one column, or of a pair."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from ..base.platform cimport prefetch
from ..base.random cimport splitmix64
from .matrix cimport Matrix, load_doubles

cdef enum:
    TILE_ROWS = 256


cdef struct Index:  # an open-addressing table of places among some keys
    int32_t* slots  # 0 is empty, since the key at place 0 is never looked for
    uint64_t mask
    const int64_t* keys


cdef inline int32_t* slot_for(Index index, int64_t key) noexcept nogil:
    """The key's own, or the empty one that it would get."""
    cdef uint64_t slot = splitmix64(key) & index.mask
    while index.slots[slot] and index.keys[index.slots[slot]] != key:
        slot = (slot + 1) & index.mask
    return index.slots + slot


cdef Py_ssize_t count_slots(Py_ssize_t n_keys):
    return 2 << int(n_keys).bit_length()


cdef Py_ssize_t make_keys(
    Matrix matrix, int32_t first, int32_t second, Py_ssize_t start, int64_t* keys
) noexcept nogil:
    """A category's number plus 1, or 0 if it is missing; the second column's is shifted by 31."""
    cdef Py_ssize_t i, n = min(matrix.n_rows - start, <Py_ssize_t>TILE_ROWS)
    cdef double[TILE_ROWS] values
    load_doubles(&matrix.views[first], start, n, values)
    for i in range(n):
        keys[i] = <int32_t>(values[i] + 1 if values[i] >= 0 else 0)
    if second >= 0:
        load_doubles(&matrix.views[second], start, n, values)
        for i in range(n):
            keys[i] |= <int64_t><int32_t>(values[i] + 1 if values[i] >= 0 else 0) << 31
    return n


def factorize_keys(Matrix matrix not None, int32_t first, int32_t second):
    """-1 and then the distinct keys, as they first occur; and each row's place among them."""
    cdef int64_t[::1] keys = np.full(matrix.n_rows + 1, -1, np.int64)
    cdef Py_ssize_t[::1] places = np.empty(matrix.n_rows, np.intp)
    cdef int32_t[::1] slots = np.zeros(count_slots(matrix.n_rows), np.int32)
    cdef Index index = Index(&slots[0], slots.shape[0] - 1, &keys[0])
    cdef int64_t[TILE_ROWS] found
    cdef Py_ssize_t tile, i, n_keys = 1
    cdef int32_t* slot
    with nogil:
        for tile in range((matrix.n_rows + TILE_ROWS - 1) // TILE_ROWS):
            for i in range(make_keys(matrix, first, second, tile * TILE_ROWS, found)):
                slot = slot_for(index, found[i])
                if slot[0] == 0:
                    slot[0], keys[n_keys] = n_keys, found[i]
                    n_keys += 1
                places[tile * TILE_ROWS + i] = slot[0]
    return keys.base[:n_keys].copy(), places.base


@cython.final
cdef class TargetEncodingTables:
    """Table t reads the columns `sources[t]`, and has the `keys` at `starts[t]:starts[t + 1]`.

    A second column of -1 is none. Each key has a row of `values`. The first key of each table is
    -1, which stands for all that it lacks.
    """

    cdef const int32_t[:, ::1] sources
    cdef const int64_t[::1] starts, keys, first_slots
    cdef const float[:, ::1] values
    cdef int32_t[::1] slots

    def __cinit__(self, sources, starts, keys, values):
        cdef Py_ssize_t table, place
        cdef Index index
        self.sources, self.starts, self.keys, self.values = sources, starts, keys, values
        self.first_slots = np.cumsum([0] + [count_slots(n) for n in np.diff(starts)], dtype="i8")
        self.slots = np.zeros(self.first_slots[len(sources)], np.int32)
        for table in range(len(sources)):
            index = self.index_of(table)
            for place in range(1, self.starts[table + 1] - self.starts[table]):
                slot_for(index, index.keys[place])[0] = place

    cdef inline Index index_of(self, Py_ssize_t table) noexcept nogil:
        cdef Py_ssize_t first = self.first_slots[table], stop = self.first_slots[table + 1]
        return Index(&self.slots[first], stop - first - 1, &self.keys[self.starts[table]])

    def look_up(self, Matrix matrix not None):
        """Of shape (rows, tables times values)."""
        cdef Py_ssize_t table, tile, width = self.values.shape[1]
        cdef float[:, ::1] found = np.empty((len(self.sources) * width, matrix.n_rows), np.float32)
        with nogil:
            for table in range(self.sources.shape[0]):
                for tile in range((matrix.n_rows + TILE_ROWS - 1) // TILE_ROWS):
                    self.look_up_tile(matrix, table, tile * TILE_ROWS, &found[table * width, 0])
        return found.base.T

    cdef void look_up_tile(
        self, Matrix matrix, Py_ssize_t table, Py_ssize_t start, float* found
    ) noexcept nogil:
        cdef int64_t[TILE_ROWS] keys
        cdef Index index = self.index_of(table)
        cdef Py_ssize_t i, j, place
        cdef Py_ssize_t n = make_keys(
            matrix, self.sources[table, 0], self.sources[table, 1], start, keys
        )
        for i in range(n):
            prefetch(index.slots + (splitmix64(keys[i]) & index.mask))
        for i in range(n):
            place = self.starts[table] + slot_for(index, keys[i])[0]
            for j in range(self.values.shape[1]):
                found[j * matrix.n_rows + start + i] = self.values[place, j]
