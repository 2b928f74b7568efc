# A sparse table of pairs of floats: a row of shelves, each a small hash table of its own, so that
# the look-ups for one feature or one class stay in a few cache lines.
#
# - A pair that was never written reads as zeros. A shelf that was never written is NULL.
# - A hashed shelf is at most half full. One that would outgrow `n_keys` gets a slot for every key.
# - Writing to a shelf may move it. One thread uses a `Shelves` while it is written to.
# - Without memory `slot_to_write` gives a slot that is thrown away, and the arena is `exhausted`.
from libc.stdint cimport int32_t, uint32_t

from ..base.arena cimport Arena
from ..base.platform cimport unlikely


cdef struct Slot:
    int32_t tag  # the key plus 1, or 0 if free
    float[2] pair


cdef struct Shelf:  # its slots follow it
    uint32_t multiplier
    uint32_t shift
    uint32_t size
    uint32_t room  # for more keys


cdef struct Shelves:
    Shelf** shelves
    Py_ssize_t n_shelves
    Py_ssize_t n_keys
    Arena arena
    void* outgrown[32]  # lists of shelves to use again, by `shift`
    Slot waste


cdef int lengthen(Shelves* table, Py_ssize_t n_shelves) except -1
cdef void free_shelves(Shelves* table) noexcept
cdef bint enlarge(Shelves* table, Py_ssize_t index) noexcept nogil
# As the number of keys on each shelf, the keys in order, and their pairs.
cdef tuple list_shelves(const Shelves* table)
cdef int fill_shelves(
    Shelves* table, const int32_t[::1] sizes, const int32_t[::1] keys, const float[:, ::1] pairs
) except -1


cdef inline Slot* slots_of(const Shelf* shelf) noexcept nogil:
    return <Slot*>(shelf + 1)


cdef inline Slot* first_choice(const Shelf* shelf, int32_t key) noexcept nogil:
    return slots_of(shelf) + (<uint32_t>key * shelf.multiplier >> shelf.shift)


cdef inline Slot* slot_of(const Shelf* shelf, int32_t key) noexcept nogil:
    """The key's slot, or the free one that it would take."""
    cdef Slot* slot = first_choice(shelf, key)
    while unlikely(min(<uint32_t>slot.tag, <uint32_t>(slot.tag ^ (key + 1)))):  # one branch for two
        slot = slots_of(shelf) if slot + 1 == slots_of(shelf) + shelf.size else slot + 1
    return slot


cdef inline Slot* slot_to_write(Shelves* table, Py_ssize_t index, int32_t key) noexcept nogil:
    cdef Shelf* shelf = table.shelves[index]
    cdef Slot* slot
    if shelf != NULL:
        slot = slot_of(shelf, key)
        if slot.tag:
            return slot
    if shelf == NULL or not shelf.room:
        if not enlarge(table, index):
            return &table.waste
        shelf = table.shelves[index]
    slot = slot_of(shelf, key)
    slot.tag = key + 1
    shelf.room -= 1
    return slot
