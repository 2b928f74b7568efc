# A small hash table that numbers a column's distinct keys in order of first appearance.
#
# - `slots` uses open addressing, holds ids plus one, and is at most an eighth full.
# - Once more than `limit` keys have been seen, `count` exceeds it and the ids are invalid.
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from ..base.platform cimport bit_length
from .encoded_table cimport MAX_BYTE_CODES


cdef struct SmallHash:
    int count, limit, slot_bits
    int64_t[MAX_BYTE_CODES] keys  # by id
    uint32_t[MAX_BYTE_CODES] first_rows
    uint16_t[8 * MAX_BYTE_CODES] slots


cdef inline size_t fibonacci_hash(uint64_t key, int n_bits) noexcept nogil:
    return ((key ^ key >> 32) * 0x9E3779B97F4A7C15ULL) >> (64 - n_bits)


cdef inline void small_hash_init(SmallHash* table, int limit) noexcept nogil:
    table.count, table.limit, table.slot_bits = 0, limit, bit_length(max(limit, 1) - 1) + 3
    memset(table.slots, 0, sizeof(uint16_t) << table.slot_bits)


cdef inline bint small_hash_overflowed(const SmallHash* table) noexcept nogil:
    return table.count > table.limit


cdef inline void small_hash_insert(
    SmallHash* table, const int64_t* keys, Py_ssize_t first_row, Py_ssize_t n, uint8_t* ids
) noexcept nogil:
    """Insert the keys of consecutive rows, and write their ids."""
    cdef int slot_bits = table.slot_bits
    cdef size_t slot, tag, mask = (<size_t>1 << slot_bits) - 1
    cdef Py_ssize_t i
    cdef int64_t key
    for i in range(n):
        key = keys[i]
        slot = fibonacci_hash(key, slot_bits)
        tag = table.slots[slot]
        while tag and table.keys[tag - 1] != key:
            slot = (slot + 1) & mask
            tag = table.slots[slot]
        if not tag:
            tag = table.count = table.count + 1
            if small_hash_overflowed(table):
                return
            table.slots[slot] = tag
            table.keys[tag - 1], table.first_rows[tag - 1] = key, first_row + i
        ids[i] = tag - 1
