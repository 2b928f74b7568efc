# A small hash table that numbers a column's distinct values in order of first appearance.
#
# - `slots` uses open addressing, holds ids plus one, and is at most a sixteenth full.
# - Once more than `limit` keys have been seen, `count` exceeds it and the ids are invalid.
# - It hashes values as they are stored, and `small_hash_finish` turns those into keys. Two ids can
#   then have the same key: those of 0.0 and -0.0, or of two NaNs.
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ..base.platform cimport bit_length, prefetch, unlikely
from .encoded_table cimport MAX_BYTE_CODES
from .matrix cimport (
    FLOAT32, INT8, INT16, INT32, UINT8, UINT16, UINT32, ColumnView, gather_keys, load_keys,
)

ctypedef fused Word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef enum:
    MAX_INSERTED_ROWS = 512


cdef struct SmallHash:
    int count, limit, slot_bits
    int64_t[MAX_BYTE_CODES] keys  # by id
    uint32_t[MAX_BYTE_CODES] first_rows
    uint16_t[16 * MAX_BYTE_CODES] slots


cdef inline size_t fibonacci_hash(uint64_t key, int n_bits) noexcept nogil:
    return ((key ^ key >> 32) * 0x9E3779B97F4A7C15ULL) >> (64 - n_bits)


cdef inline void small_hash_init(SmallHash* table, int limit) noexcept nogil:
    table.count, table.limit, table.slot_bits = 0, limit, bit_length(max(limit, 1) - 1) + 4
    memset(table.slots, 0, sizeof(uint16_t) << table.slot_bits)


cdef inline bint small_hash_overflowed(const SmallHash* table) noexcept nogil:
    return table.count > table.limit


cdef inline void small_hash_insert(
    SmallHash* table, const ColumnView* view, Py_ssize_t start, Py_ssize_t n, uint8_t* ids
) noexcept nogil:
    """Insert the values of at most MAX_INSERTED_ROWS consecutive rows, and write their ids."""
    cdef int64_t[MAX_INSERTED_ROWS] keys
    cdef const char* first = view.data + start * view.stride
    if view.missing_mask != NULL:
        load_keys(view, start, n, keys)
        insert_words(table, <const uint64_t*>keys, sizeof(int64_t), start, n, ids)
    elif view.dtype == INT8 or view.dtype == UINT8:
        insert_words(table, <const uint8_t*>first, view.stride, start, n, ids)
    elif view.dtype == INT16 or view.dtype == UINT16:
        insert_words(table, <const uint16_t*>first, view.stride, start, n, ids)
    elif view.dtype == FLOAT32 or view.dtype == INT32 or view.dtype == UINT32:
        insert_words(table, <const uint32_t*>first, view.stride, start, n, ids)
    else:
        insert_words(table, <const uint64_t*>first, view.stride, start, n, ids)


cdef inline void small_hash_finish(SmallHash* table, const ColumnView* view) noexcept nogil:
    gather_keys(view, table.first_rows, table.count, table.keys)


cdef inline void insert_words(
    SmallHash* table, const Word* words, Py_ssize_t stride, Py_ssize_t first_row, Py_ssize_t n,
    uint8_t* ids,
) noexcept nogil:
    cdef int slot_bits = table.slot_bits
    cdef size_t slot, tag, mask = (<size_t>1 << slot_bits) - 1
    cdef Py_ssize_t i
    cdef int64_t key
    cdef Word word
    for i in range(n):
        memcpy(&word, <const char*>words + i * stride, sizeof(Word))
        prefetch(<const char*>(<size_t>words + (i + n) * stride))  # for the next call
        key = <int64_t>word
        slot = fibonacci_hash(key, slot_bits)
        tag = table.slots[slot]
        if unlikely(tag == 0 or table.keys[tag - 1] != key):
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
