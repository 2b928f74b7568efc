"""Target encoding: hash look-up of derived features from one category, or a pair of them."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from ..base.fast_math cimport ceil_div
from ..base.platform cimport prefetch
from ..base.random cimport splitmix64
from .matrix cimport Matrix, load_doubles

cdef enum:
    TILE_ROWS = 256


cdef struct KeyIndex:  # an open-addressing hash table of positions in `keys`
    int32_t* slots  # 0 is empty, since the key at position 0 is never looked up
    uint64_t mask
    const int64_t* keys


cdef inline int32_t* find_slot(KeyIndex index, int64_t key) noexcept nogil:
    """The key's slot, or the empty slot where it would be inserted."""
    cdef uint64_t slot = splitmix64(key) & index.mask
    while index.slots[slot] and index.keys[index.slots[slot]] != key:
        slot = (slot + 1) & index.mask
    return index.slots + slot


cdef Py_ssize_t count_slots(Py_ssize_t n_keys):
    return 2 << int(n_keys).bit_length()


cdef Py_ssize_t make_keys(
    Matrix matrix, int32_t first, int32_t second, Py_ssize_t start, int64_t* keys
) noexcept nogil:
    """A key is the category code plus 1, or 0 if missing; the second column's is shifted by 31."""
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
    """-1 followed by the distinct keys in order of appearance; and each row's position in those."""
    cdef int64_t[::1] keys = np.full(matrix.n_rows + 1, -1, np.int64)
    cdef Py_ssize_t[::1] positions = np.empty(matrix.n_rows, np.intp)
    cdef int32_t[::1] slots = np.zeros(count_slots(matrix.n_rows), np.int32)
    cdef KeyIndex index = KeyIndex(&slots[0], slots.shape[0] - 1, &keys[0])
    cdef int64_t[TILE_ROWS] out
    cdef Py_ssize_t tile, i, n_keys = 1
    cdef int32_t* slot
    with nogil:
        for tile in range(ceil_div(matrix.n_rows, TILE_ROWS)):
            for i in range(make_keys(matrix, first, second, tile * TILE_ROWS, out)):
                slot = find_slot(index, out[i])
                if slot[0] == 0:
                    slot[0], keys[n_keys] = n_keys, out[i]
                    n_keys += 1
                positions[tile * TILE_ROWS + i] = slot[0]
    return keys.base[:n_keys].copy(), positions.base


@cython.final
cdef class TargetEncodingTables:
    """Table t reads the columns `sources[t]`, and has the `keys` at `starts[t]:starts[t + 1]`.

    A second column of -1 means none. Each key has a row of `values`. The first key of each table
    is -1, which stands for every unseen key.
    """

    cdef const int32_t[:, ::1] sources
    cdef const int64_t[::1] starts, keys, first_slots
    cdef const float[:, ::1] values
    cdef int32_t[::1] slots

    def __cinit__(self, sources, starts, keys, values):
        cdef Py_ssize_t table, position
        cdef KeyIndex index
        self.sources, self.starts, self.keys, self.values = sources, starts, keys, values
        self.first_slots = np.cumsum([0] + [count_slots(n) for n in np.diff(starts)], dtype="i8")
        self.slots = np.zeros(self.first_slots[len(sources)], np.int32)
        for table in range(len(sources)):
            index = self.index_of(table)
            for position in range(1, self.starts[table + 1] - self.starts[table]):
                find_slot(index, index.keys[position])[0] = position

    cdef inline KeyIndex index_of(self, Py_ssize_t table) noexcept nogil:
        cdef Py_ssize_t first = self.first_slots[table], stop = self.first_slots[table + 1]
        return KeyIndex(&self.slots[first], stop - first - 1, &self.keys[self.starts[table]])

    def look_up(self, Matrix matrix not None):
        """The derived features, of shape (rows, tables * values)."""
        cdef Py_ssize_t table, tile, width = self.values.shape[1]
        cdef float[:, ::1] out = np.empty((len(self.sources) * width, matrix.n_rows), np.float32)
        with nogil:
            for table in range(self.sources.shape[0]):
                for tile in range(ceil_div(matrix.n_rows, TILE_ROWS)):
                    self.look_up_tile(matrix, table, tile * TILE_ROWS, &out[table * width, 0])
        return out.base.T

    cdef void look_up_tile(
        self, Matrix matrix, Py_ssize_t table, Py_ssize_t start, float* out
    ) noexcept nogil:
        cdef int64_t[TILE_ROWS] keys
        cdef KeyIndex index = self.index_of(table)
        cdef Py_ssize_t i, j, position
        cdef Py_ssize_t n = make_keys(
            matrix, self.sources[table, 0], self.sources[table, 1], start, keys
        )
        for i in range(n):
            prefetch(index.slots + (splitmix64(keys[i]) & index.mask))
        for i in range(n):
            position = self.starts[table] + find_slot(index, keys[i])[0]
            for j in range(self.values.shape[1]):
                out[j * matrix.n_rows + start + i] = self.values[position, j]
