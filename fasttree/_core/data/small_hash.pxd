# Numbers the distinct keys of one column in order of first appearance.
#
# - `slots` is an open-addressing table of ids plus one, at most an eighth full.
# - Once more than `limit` keys have been seen, `count` exceeds it and the ids mean nothing.
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from ..base.platform cimport bit_length
from .encoded_table cimport MAX_BYTE_CODES


cdef struct Distinct:
    int count
    int limit
    int slot_bits
    int64_t[MAX_BYTE_CODES] keys
    uint32_t[MAX_BYTE_CODES] first_rows
    uint16_t[8 * MAX_BYTE_CODES] slots


cdef inline void distinct_start(Distinct* distinct, int limit) noexcept nogil:
    distinct.count = 0
    distinct.limit = limit
    distinct.slot_bits = bit_length(max(limit, 1) - 1) + 3
    memset(distinct.slots, 0, sizeof(uint16_t) << distinct.slot_bits)


cdef inline void distinct_number(
    Distinct* distinct, const int64_t* keys, Py_ssize_t first_row, Py_ssize_t n, uint8_t* ids
) noexcept nogil:
    cdef int shift = 64 - distinct.slot_bits
    cdef size_t slot, held, last_slot = (<size_t>1 << distinct.slot_bits) - 1
    cdef Py_ssize_t i
    cdef uint64_t key
    for i in range(n):
        key = keys[i]
        slot = ((key ^ key >> 32) * 0x9E3779B97F4A7C15ULL) >> shift
        held = distinct.slots[slot]
        while held and <uint64_t>distinct.keys[held - 1] != key:
            slot = (slot + 1) & last_slot
            held = distinct.slots[slot]
        if not held:
            held = distinct.count = distinct.count + 1
            if distinct.count > distinct.limit:
                return
            distinct.slots[slot] = held
            distinct.keys[held - 1] = key
            distinct.first_rows[held - 1] = first_row + i
        ids[i] = held - 1
