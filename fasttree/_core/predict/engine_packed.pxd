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
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..base.platform cimport lowest_bit
from ..base.radix_sort cimport MISSING_KEY, float_key
from ..tree.tree_view cimport Nodes


cdef extern from *:
    const uint32_t LEAF_BAR "0xFFFFFFFFu"


cdef enum:
    MOST_CLIMBERS = 256
    ABREAST = 16  # a rank of climbers fills the widest vector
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
    int32_t[MOST_CLIMBERS] ends  # by climber, among the rungs; at first its root
    const uint32_t* keys  # of the first row
    Py_ssize_t width  # from one climber's keys to the next's: 0 if they share a row
    bint has_missing
    size_t (*look_up)(const Climb*, size_t climber, size_t place) noexcept nogil  # the next place
    const Ladder* ladder
    void* matrix
    Py_ssize_t first_row


cdef struct Climbers:  # those still on their way, and then a rank of leaves
    Rung[MOST_CLIMBERS + ABREAST] rungs
    uint32_t[MOST_CLIMBERS + ABREAST] places, numbers, keys, is_open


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
            made[i] = float_key(values[i])
            highest = max(highest, made[i])
    for i in range(n):
        keys[i * width] = made[i]
    return highest == MISSING_KEY


cdef inline void climb(Climb* party, Py_ssize_t n) noexcept nogil:
    """Take the first `n` from their roots to their ends."""
    if party.ladder.tests == SETS:
        climb_until_done(party, n, SETS)
    elif party.ladder.tests == MASKS or party.has_missing:
        climb_until_done(party, n, MASKS)
    else:
        climb_until_done(party, n, NUMBERS)


cdef inline void climb_until_done(Climb* party, Py_ssize_t n, Tests tests) noexcept nogil:
    """A step is three loops, so that loads overlap, tests fill vectors, and neither branches."""
    cdef Climbers climbers
    cdef Py_ssize_t i
    for i in range(n):
        climbers.places[i], climbers.numbers[i] = party.ends[i], i
    while n:
        for i in range(n, n + ABREAST):
            climbers.rungs[i], climbers.keys[i], climbers.places[i] = Rung(LEAF_BAR, 0), 0, 0
        for _ in range(STEPS_AT_ONCE):
            fetch(&climbers, party, n)
            if advance(&climbers, n, party.ladder.slot_bits, tests):
                settle(&climbers, party, n, tests)
        n = drop_arrived(&climbers, party, n)


cdef inline void fetch(Climbers* climbers, const Climb* party, size_t n) noexcept nogil:
    cdef const Rung* rungs = party.ladder.rungs
    cdef const uint32_t* keys = party.keys
    cdef size_t i, width = party.width, slots = (1U << party.ladder.slot_bits) - 1
    cdef Rung rung
    for i in range(n):
        rung = climbers.rungs[i] = rungs[climbers.places[i]]
        climbers.keys[i] = keys[climbers.numbers[i] * width + (rung.link & slots)]


cdef inline bint advance(
    Climbers* climbers, Py_ssize_t n, uint32_t slot_bits, Tests tests
) noexcept nogil:
    """One whose test is left open goes left for now. Says whether there are any."""
    cdef uint32_t bar, link, key, is_mask, is_open, any_open = False
    cdef Py_ssize_t i
    for i in range(in_whole_ranks(n)):
        bar, link = climbers.rungs[i].bar, climbers.rungs[i].link >> slot_bits
        key = climbers.keys[i]
        if tests != NUMBERS:
            is_mask = -(link >> 1 & 1)
            key = (key + 2 * (link & 1)) & (bar | ~is_mask)
            bar = (bar & ~is_mask) + 2 * ((link & 3) != 0)
        is_open = (key == bar) | ((tests == SETS) & (link & 3 == 3))
        climbers.places[i] += (link >> 2) + ((key > bar) & ~is_open)
        climbers.is_open[i] = is_open
        any_open |= is_open
    return any_open


cdef inline void settle(
    Climbers* climbers, const Climb* party, Py_ssize_t n, Tests tests
) noexcept nogil:
    cdef const uint8_t* sets = party.ladder.sets
    cdef uint32_t link, bit, slot_bits = party.ladder.slot_bits
    cdef uint64_t unsettled
    cdef Py_ssize_t i, first
    for first in range(0, n, 64):
        unsettled = 0
        for i in range(min(64, in_whole_ranks(n - first))):
            unsettled |= <uint64_t>climbers.is_open[first + i] << i
        while unsettled:
            i, unsettled = first + lowest_bit(unsettled), unsettled & (unsettled - 1)
            link = climbers.rungs[i].link >> slot_bits
            if tests == SETS and link & 3 == 3:
                bit = climbers.rungs[i].bar + climbers.keys[i]
                climbers.places[i] += sets[bit >> 3] >> (bit & 7) & 1
            else:
                climbers.places[i] = party.look_up(
                    party, climbers.numbers[i], climbers.places[i] - (link >> 2)
                )


cdef inline Py_ssize_t drop_arrived(Climbers* climbers, Climb* party, Py_ssize_t n) noexcept nogil:
    cdef const Rung* rungs = party.ladder.rungs
    cdef uint32_t place, number, least_inner_link = 4U << party.ladder.slot_bits
    cdef Py_ssize_t i, n_left = 0
    for i in range(n):
        place, number = climbers.places[i], climbers.numbers[i]
        climbers.places[n_left], climbers.numbers[n_left], party.ends[number] = place, number, place
        n_left += rungs[place].link >= least_inner_link
    return n_left


cdef inline Py_ssize_t in_whole_ranks(Py_ssize_t n) noexcept nogil:
    return (n + ABREAST - 1) & -ABREAST


# Makes the rungs of rungs.pxd, and settles the tests that they leave open.
from libc.stdint cimport int32_t

from ..base.arena cimport Arena
from .engine_generic cimport Steps


# Leaves `rungs` NULL if these trees are better walked by their steps. `slots` is by feature.
cdef int build_ladder(
    Ladder* ladder, const Steps* trees, Py_ssize_t n_trees, const int32_t* slots,
    Py_ssize_t n_slots, Arena* arena,
) except -1

cdef size_t look_up(const Climb* party, size_t climber, size_t place) noexcept nogil
