# The form in which an ensemble of binary trees is walked: every node is a rung of 8 bytes, and
# every value a key of 4. Rounding to those is monotonic, so a key that differs from a rung's bar
# decides the test; the rare one that equals it is looked up in the matrix and the tree.
#
# - A number's key orders like it, and is rounded up to be even. A threshold that needs no
#   rounding has an odd bar, which no key equals.
# - A category's key is 1 plus a bit of its own, and a test of categories has a mask as its bar.
# - In a column with too many categories for that, the key is the category's number, and the bar
#   is where the test's bits start in `sets`. Its link has both flags.
# - A row of keys has one for each slot, and then a zero. A test that fits no rung has that slot,
#   and zero as its bar.
# - A link holds, from the top: how far on the left child is, a flag for a mask, a flag that turns
#   MISSING_KEY into zero, and the slot. A leaf has no distance and the highest bar, so it stays.
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from .nodes cimport Nodes
from .platform cimport rarely


cdef extern from *:
    const uint32_t MISSING_KEY "0xFFFFFFFEu"
    const uint32_t LEAF_BAR "0xFFFFFFFFu"


cdef enum:
    MOST_CLIMBERS = 256
    ABREAST = 4  # climbers whose steps are interleaved, in registers
    STEPS_AT_ONCE = 4  # before those that have arrived drop out
    MASKED_CATEGORIES = 28  # all higher ones share the next bit, and missing has the last


cdef enum Tests:  # what a step must be ready for
    NUMBERS
    MASKS  # or missing numbers
    SETS


cdef struct Rung:
    uint32_t bar, link


cdef struct Ladder:
    Rung* rungs  # of all the trees, each in its own order of nodes
    uint32_t* roots  # by tree, and then the number of rungs
    const Nodes** trees
    Py_ssize_t n_trees
    int slot_bits
    Tests tests
    uint32_t* n_categories  # by slot: more than any that is tested; 0 for numbers
    uint8_t* sets  # for each test a bit per key, which is set if it goes right


cdef struct Climb:  # some rows up one tree, or one row up some trees
    uint32_t[MOST_CLIMBERS + ABREAST] places  # among the rungs
    uint32_t[MOST_CLIMBERS + ABREAST] numbers  # which climber each still is
    int32_t[MOST_CLIMBERS] ends  # by number: its last place
    const uint32_t* keys  # of the first row
    Py_ssize_t width  # from one climber's keys to the next's: 0 if they share a row
    bint has_missing
    size_t (*look_up)(const Climb*, const uint32_t* keys, size_t place) noexcept nogil  # the next
    const Ladder* ladder
    void* matrix
    Py_ssize_t first_row


cdef struct Rope:  # what every step needs, for keeping in registers
    const Rung* rungs
    const uint8_t* sets
    uint32_t shift, slots


cdef inline uint32_t key_of_number(double value) noexcept nogil:
    cdef float rounded = <float>value
    cdef int32_t bits
    memcpy(&bits, &rounded, 4)
    bits = ((bits & 0x7FFFFFFF) ^ (bits >> 31)) - (bits >> 31) + (rounded < value)
    return (<uint32_t>bits + 0x80000001U) & ~1U if value == value else MISSING_KEY


cdef inline uint32_t place_of_category(double value, double n_categories) noexcept nogil:
    """All that are not tested share a place, and missing has the one after it."""
    return <int32_t>(min(value, n_categories) if value >= 0 else n_categories + 1)


cdef inline uint32_t bit_of_category(double value) noexcept nogil:
    return 4U << place_of_category(value, MASKED_CATEGORIES)


cdef inline bint make_keys(
    const double* values, Py_ssize_t n, uint32_t n_categories, uint32_t* keys, Py_ssize_t width
) noexcept nogil:
    """Write one column's, for up to MOST_CLIMBERS rows. Says whether a number is missing."""
    cdef uint32_t[MOST_CLIMBERS] made
    cdef uint32_t highest = 0
    cdef Py_ssize_t i
    if n_categories > MASKED_CATEGORIES:
        for i in range(n):
            made[i] = place_of_category(values[i], n_categories)
    elif n_categories:
        for i in range(n):
            made[i] = bit_of_category(values[i]) | 1
    else:
        for i in range(n):
            made[i] = key_of_number(values[i])
            highest = max(highest, made[i])
    for i in range(n):
        keys[i * width] = made[i]
    return highest == MISSING_KEY


cdef inline void climb(Climb* party, Py_ssize_t n) noexcept nogil:
    """Take the first `n` from their places to their ends."""
    if party.ladder.tests == SETS:
        climb_until_done(party.ladder, party, n, SETS)
    elif party.ladder.tests == MASKS or party.has_missing:
        climb_until_done(party.ladder, party, n, MASKS)
    else:
        climb_until_done(party.ladder, party, n, NUMBERS)


cdef inline void climb_until_done(
    const Ladder* ladder, Climb* party, Py_ssize_t n, Tests tests
) noexcept nogil:
    cdef const Rung* rungs = ladder.rungs
    cdef uint32_t place, number, least_inner_link = 4U << ladder.slot_bits
    cdef Py_ssize_t i, n_left
    for i in range(n):
        party.numbers[i] = i
    while n:
        for i in range(n, n + ABREAST):
            party.places[i], party.numbers[i] = party.places[n - 1], party.numbers[n - 1]
        for i in range((n + ABREAST - 1) // ABREAST):
            climb_abreast(ladder, party, ABREAST * i, tests)
        n_left = 0
        for i in range(n):
            place, number = party.places[i], party.numbers[i]
            party.places[n_left], party.numbers[n_left], party.ends[number] = place, number, place
            n_left += (rungs[place].link >= least_inner_link)
        n = n_left


cdef inline void climb_abreast(
    const Ladder* ladder, Climb* party, Py_ssize_t first, Tests tests
) noexcept nogil:
    cdef Rope rope = Rope(ladder.rungs, ladder.sets, ladder.slot_bits, (1U << ladder.slot_bits) - 1)
    cdef uint32_t* places = &party.places[first]
    cdef const uint32_t* numbers = &party.numbers[first]
    cdef size_t a = places[0], b = places[1], c = places[2], d = places[3]
    cdef const uint32_t* keys_a = party.keys + numbers[0] * party.width
    cdef const uint32_t* keys_b = party.keys + numbers[1] * party.width
    cdef const uint32_t* keys_c = party.keys + numbers[2] * party.width
    cdef const uint32_t* keys_d = party.keys + numbers[3] * party.width
    for _ in range(STEPS_AT_ONCE):
        a = step(rope, party, keys_a, a, tests)
        b = step(rope, party, keys_b, b, tests)
        c = step(rope, party, keys_c, c, tests)
        d = step(rope, party, keys_d, d, tests)
    places[0], places[1], places[2], places[3] = a, b, c, d


cdef inline size_t step(
    Rope rope, const Climb* party, const uint32_t* keys, size_t place, Tests tests
) noexcept nogil:
    cdef uint32_t bar = rope.rungs[place].bar, link = rope.rungs[place].link, is_mask
    cdef uint32_t key = keys[link & rope.slots]
    link >>= rope.shift
    if tests == SETS and rarely(link & 3 == 3):  # twice as quick as reading a bit at every step
        return place + (link >> 2) + (rope.sets[(bar + key) >> 3] >> ((bar + key) & 7) & 1)
    if tests != NUMBERS:
        is_mask = -(link >> 1 & 1)
        key = (key + 2 * (link & 1)) & (bar | ~is_mask)
        bar = (bar & ~is_mask) + 2 * ((link & 3) != 0)
    if rarely(key == bar):
        return party.look_up(party, keys, place)
    return place + (link >> 2) + (key > bar)
