"""Sparse tables that grow with what is written to them."""

import numpy as np

from libc.stdlib cimport free, qsort, realloc
from libc.string cimport memset

from ..base.arena cimport arena_alloc, arena_free
from ..base.platform cimport bit_length

cdef enum:
    FEWEST_SLOTS = 4


cdef int lengthen(Shelves* table, Py_ssize_t n_shelves) except -1:
    cdef Py_ssize_t n_more = n_shelves - table.n_shelves
    cdef Shelf** shelves
    if n_more > 0:
        shelves = <Shelf**>realloc(table.shelves, n_shelves * sizeof(Shelf*))
        if shelves == NULL:
            raise MemoryError
        memset(shelves + table.n_shelves, 0, n_more * sizeof(Shelf*))
        table.shelves, table.n_shelves = shelves, n_shelves
    return 0


cdef void free_shelves(Shelves* table) noexcept:
    free(table.shelves)
    arena_free(&table.arena)


cdef bint enlarge(Shelves* table, Py_ssize_t index) noexcept nogil:
    cdef Shelf* old = table.shelves[index]
    cdef Shelf* new = empty_shelf(table, FEWEST_SLOTS if old == NULL else 2 * <size_t>old.size)
    cdef Py_ssize_t i
    if new == NULL:
        return False
    table.shelves[index] = new
    if old != NULL:
        for i in range(old.size):
            if slots_of(old)[i].tag:
                slot_of(new, slots_of(old)[i].tag - 1)[0] = slots_of(old)[i]
                new.room -= 1
        (<void**>slots_of(old))[0] = table.outgrown[old.shift]
        table.outgrown[old.shift] = old
    return True


cdef Shelf* empty_shelf(Shelves* table, Py_ssize_t size) noexcept nogil:
    cdef Shelf header = Shelf(0x9E3779B1U, 33 - bit_length(size), size, size // 2)
    cdef Shelf* shelf
    if size >= table.n_keys:
        header = Shelf(1, 0, table.n_keys, table.n_keys)
    shelf = <Shelf*>table.outgrown[header.shift]
    if shelf != NULL:
        table.outgrown[header.shift] = (<void**>slots_of(shelf))[0]
    else:
        shelf = <Shelf*>arena_alloc(&table.arena, sizeof(Shelf) + header.size * sizeof(Slot))
    if shelf != NULL:
        shelf[0] = header
        memset(slots_of(shelf), 0, header.size * sizeof(Slot))
    return shelf


cdef int compare_tags(const void* a, const void* b) noexcept nogil:
    return (<const Slot*>a).tag - (<const Slot*>b).tag


cdef tuple list_shelves(const Shelves* table):
    cdef int32_t[::1] sizes = np.zeros(table.n_shelves, np.int32)
    cdef int32_t[:, ::1] words
    cdef const Shelf* shelf
    cdef Slot* listed
    cdef Py_ssize_t index, i
    for index in range(table.n_shelves):
        shelf = table.shelves[index]
        if shelf != NULL:
            sizes[index] = (shelf.size // 2 if shelf.shift else shelf.size) - shelf.room
    words = slots = np.empty((np.sum(sizes, dtype=np.int64), 3), np.int32)
    listed = <Slot*>&words[0, 0] if words.shape[0] else NULL
    for index in range(table.n_shelves):
        shelf = table.shelves[index]
        if sizes[index]:
            for i in range(shelf.size):
                if slots_of(shelf)[i].tag:
                    listed[0] = slots_of(shelf)[i]
                    listed += 1
            qsort(listed - sizes[index], sizes[index], sizeof(Slot), compare_tags)
    return np.asarray(sizes), slots[:, 0] - 1, slots[:, 1:].copy().view(np.float32)


cdef int fill_shelves(
    Shelves* table, const int32_t[::1] sizes, const int32_t[::1] keys, const float[:, ::1] pairs
) except -1:
    cdef Py_ssize_t index, i = 0
    cdef Slot* slot
    for index in range(sizes.shape[0]):
        for _ in range(sizes[index]):
            slot = slot_to_write(table, index, keys[i])
            slot.pair[0], slot.pair[1] = pairs[i, 0], pairs[i, 1]
            i += 1
    if table.arena.exhausted:
        raise MemoryError
    return 0
