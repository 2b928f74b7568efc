# A sparse matrix of float pairs, as one small hash table per row, so that the look-ups for one
# feature or one class stay in a few cache lines.
#
# - A pair that was never written reads as zeros. A row that was never written is NULL.
# - A hashed row is at most half full. One that would outgrow `n_keys` is indexed directly instead.
# - Writing to a row may move it, so no other thread may use the matrix meanwhile.
# - If memory runs out, `find_or_insert` returns a dummy slot and the arena is `exhausted`.
from libc.stdint cimport int32_t, uint32_t

from ..base.arena cimport Arena
from ..base.platform cimport unlikely


cdef struct WeightSlot:
    int32_t tag  # the key plus 1, or 0 if free
    float[2] pair


cdef struct HashRow:  # its slots follow it
    uint32_t multiplier, shift  # of the hash; 1 and 0 if the row is indexed directly
    uint32_t size, n_free


cdef struct SparseWeights:
    HashRow** rows
    Py_ssize_t n_rows, n_keys
    bint skips_probing  # when it reads a directly indexed row
    Arena arena
    void* free_lists[32]  # outgrown rows to reuse, by `shift`
    WeightSlot discarded


cdef int extend_rows(SparseWeights* table, Py_ssize_t n_rows) except -1
cdef void free_weights(SparseWeights* table) noexcept
cdef bint grow_row(SparseWeights* table, Py_ssize_t index) noexcept nogil
# In a model file, a matrix is the number of keys in each row, the sorted keys, and their pairs.
cdef dict export_weights(const SparseWeights* table, str name)
cdef int import_weights(SparseWeights* table, str name, dict arrays) except -1


cdef inline WeightSlot* slots_of(const HashRow* row) noexcept nogil:
    return <WeightSlot*>(row + 1)


cdef inline WeightSlot* home_slot(const HashRow* row, int32_t key) noexcept nogil:
    return slots_of(row) + (<uint32_t>key * row.multiplier >> row.shift)


cdef inline WeightSlot* find_slot(const HashRow* row, int32_t key) noexcept nogil:
    """The key's slot, or the free slot where it would be inserted."""
    cdef WeightSlot* slot = home_slot(row, key)
    while unlikely(min(<uint32_t>slot.tag, <uint32_t>(slot.tag ^ (key + 1)))):  # not free or equal
        slot = slots_of(row) if slot + 1 == slots_of(row) + row.size else slot + 1
    return slot


cdef inline WeightSlot* find_or_insert(
    SparseWeights* table, Py_ssize_t index, int32_t key
) noexcept nogil:
    cdef HashRow* row = table.rows[index]
    cdef WeightSlot* slot
    if row != NULL:
        slot = find_slot(row, key)
        if slot.tag:
            return slot
    if row == NULL or not row.n_free:
        if not grow_row(table, index):
            return &table.discarded
        row = table.rows[index]
    slot = find_slot(row, key)
    slot.tag = key + 1
    row.n_free -= 1
    return slot
