"""Sparse weight matrices that grow as they are written to."""

from libc.stdlib cimport free, qsort, realloc
from libc.string cimport memset

import numpy as np

from ..base.arena cimport arena_alloc, arena_free
from ..base.platform cimport bit_length

cdef enum:
    MIN_SLOTS = 4


cdef int extend_rows(SparseWeights* table, Py_ssize_t n_rows) except -1:
    cdef Py_ssize_t n_more = n_rows - table.n_rows
    cdef HashRow** rows
    if n_more > 0:
        rows = <HashRow**>realloc(table.rows, n_rows * sizeof(HashRow*))
        if rows == NULL:
            raise MemoryError
        memset(rows + table.n_rows, 0, n_more * sizeof(HashRow*))
        table.rows, table.n_rows = rows, n_rows
    return 0


cdef void free_weights(SparseWeights* table) noexcept:
    free(table.rows)
    arena_free(&table.arena)


cdef bint grow_row(SparseWeights* table, Py_ssize_t index) noexcept nogil:
    cdef HashRow* old = table.rows[index]
    cdef HashRow* new = allocate_row(table, MIN_SLOTS if old == NULL else 2 * <size_t>old.size)
    cdef Py_ssize_t i
    if new == NULL:
        return False
    table.rows[index] = new
    if old != NULL:
        for i in range(old.size):
            if slots_of(old)[i].tag:
                find_slot(new, slots_of(old)[i].tag - 1)[0] = slots_of(old)[i]
                new.n_free -= 1
        (<void**>slots_of(old))[0] = table.free_lists[old.shift]
        table.free_lists[old.shift] = old
    return True


cdef HashRow* allocate_row(SparseWeights* table, Py_ssize_t size) noexcept nogil:
    cdef HashRow header = HashRow(0x9E3779B1U, 33 - bit_length(size), size, size // 2)
    cdef HashRow* row
    if size >= table.n_keys:
        header = HashRow(1, 0, table.n_keys, table.n_keys)
    row = <HashRow*>table.free_lists[header.shift]
    if row != NULL:
        table.free_lists[header.shift] = (<void**>slots_of(row))[0]
    else:
        row = <HashRow*>arena_alloc(
            &table.arena, sizeof(HashRow) + header.size * sizeof(WeightSlot)
        )
    if row != NULL:
        row[0] = header
        memset(slots_of(row), 0, header.size * sizeof(WeightSlot))
    return row


cdef int compare_tags(const void* a, const void* b) noexcept nogil:
    return (<const WeightSlot*>a).tag - (<const WeightSlot*>b).tag


cdef dict export_weights(const SparseWeights* table, str name):
    cdef int32_t[::1] sizes = np.zeros(table.n_rows, np.int32)
    cdef int32_t[:, ::1] words
    cdef const HashRow* row
    cdef WeightSlot* out
    cdef Py_ssize_t index, i
    for index in range(table.n_rows):
        row = table.rows[index]
        if row != NULL:
            sizes[index] = (row.size // 2 if row.shift else row.size) - row.n_free
    words = slots = np.empty((np.sum(sizes, dtype=np.int64), 3), np.int32)
    out = <WeightSlot*>&words[0, 0] if words.shape[0] else NULL
    for index in range(table.n_rows):
        row = table.rows[index]
        if sizes[index]:
            for i in range(row.size):
                if slots_of(row)[i].tag:
                    out[0] = slots_of(row)[i]
                    out += 1
            qsort(out - sizes[index], sizes[index], sizeof(WeightSlot), compare_tags)
    pairs = slots[:, 1:].copy().view(np.float32)
    return {f"{name}_sizes": sizes.base, f"{name}_keys": slots[:, 0] - 1, f"{name}_pairs": pairs}


cdef int import_weights(SparseWeights* table, str name, dict arrays) except -1:
    cdef const int32_t[::1] sizes = arrays[f"{name}_sizes"], keys = arrays[f"{name}_keys"]
    cdef const float[:, ::1] pairs = arrays[f"{name}_pairs"]
    cdef Py_ssize_t index, i = 0
    cdef WeightSlot* slot
    for index in range(sizes.shape[0]):
        for _ in range(sizes[index]):
            slot = find_or_insert(table, index, keys[i])
            slot.pair[0], slot.pair[1] = pairs[i, 0], pairs[i, 1]
            i += 1
    if table.arena.exhausted:
        raise MemoryError
    return 0
