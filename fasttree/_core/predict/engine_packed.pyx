"""Compile an ensemble into rungs."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from ..base.arena cimport arena_alloc, arena_alloc_zeroed
from ..base.platform cimport bit_length
from ..base.radix_sort cimport float_key
from ..data.matrix cimport Matrix
from ..tree.tree_view cimport CATEGORY_SET, LEAF, THRESHOLD, Nodes, branch_for

cdef enum:
    SLOTS_PER_TREE = 12  # with more, making the keys takes longer than they save
    SET_BYTES_PER_RUNG = 64  # past this the steps, whose sets are no longer than need be, take over
    MOST_SET_BYTES = 1 << 28


cdef int build_ladder(
    Ladder* ladder, const Steps* trees, Py_ssize_t n_trees, const int32_t* slots,
    Py_ssize_t n_slots, Arena* arena,
) except -1:
    cdef Py_ssize_t tree, node, n_rungs = 0, n_bytes
    cdef const Nodes* nodes
    cdef int slot_bits = bit_length(n_slots)
    if n_trees == 1 or n_slots > SLOTS_PER_TREE * n_trees or slot_bits > 24:
        return 0
    for tree in range(n_trees):
        n_rungs += trees[tree].nodes.size
        if n_rungs >> 31 or not fits_links(trees[tree].nodes, 30 - slot_bits):
            return 0
    ladder.n_categories = <uint32_t*>arena_alloc_zeroed(arena, n_slots * sizeof(uint32_t))
    if arena.exhausted:
        raise MemoryError
    n_bytes = measure_sets(trees, n_trees, slots, ladder.n_categories)
    if n_bytes > min(SET_BYTES_PER_RUNG * n_rungs, <Py_ssize_t>MOST_SET_BYTES):
        return 0

    ladder.roots = <uint32_t*>arena_alloc(arena, (n_trees + 1) * sizeof(uint32_t))
    ladder.trees = <const Nodes**>arena_alloc(arena, n_trees * sizeof(Nodes*))
    ladder.sets = <uint8_t*>arena_alloc(arena, n_bytes)
    ladder.rungs = <Rung*>arena_alloc(arena, n_rungs * sizeof(Rung))
    if arena.exhausted:
        raise MemoryError
    memset(ladder.sets, -1, n_bytes)
    ladder.n_trees, ladder.slot_bits, ladder.roots[0] = n_trees, slot_bits, 0
    for tree in range(n_trees):
        nodes = ladder.trees[tree] = trees[tree].nodes
        ladder.roots[tree + 1] = ladder.roots[tree] + nodes.size
        for node in range(nodes.size):
            ladder.rungs[ladder.roots[tree] + node] = make_rung(
                ladder, nodes, node, slots, n_slots, &n_bytes
            )
    return 0


cdef Py_ssize_t measure_sets(
    const Steps* trees, Py_ssize_t n_trees, const int32_t* slots, uint32_t* n_categories
) noexcept:
    """Fill in `n_categories`, and return the room that the sets take."""
    cdef Py_ssize_t tree, node, n_bytes = 0
    cdef const Nodes* nodes
    cdef const int64_t* starts
    cdef uint32_t* n
    cdef bint is_measured
    for is_measured in range(2):
        for tree in range(n_trees):
            nodes = trees[tree].nodes
            for node in range(nodes.size):
                if nodes.kind[node] != CATEGORY_SET:
                    continue
                n = &n_categories[slots[nodes.feature[node]]]
                starts = nodes.category_start + nodes.first_child[node]
                if is_measured:
                    n_bytes += bytes_of_set(n[0])
                elif starts[0] < starts[1]:
                    n[0] = max(n[0], <uint32_t>nodes.categories[starts[1] - 1] + 1)
                n[0] = max(n[0], 1U)
    return n_bytes


cdef inline Py_ssize_t bytes_of_set(Py_ssize_t n_categories) noexcept:
    return (n_categories + 9) >> 3 if n_categories > MASKED_CATEGORIES else 0


cdef bint fits_links(const Nodes* nodes, int distance_bits) noexcept:
    """Whether every test has two children, near enough, and one of them takes missing values."""
    cdef Py_ssize_t node
    cdef bint fits = True
    for node in range(nodes.size):
        fits &= (nodes.n_children[node] <= 2) & (nodes.missing_child[node] >= 0)
        fits &= nodes.first_child[node] - node < 1 << distance_bits
    return fits


cdef inline Rung make_rung(
    Ladder* ladder, const Nodes* nodes, Py_ssize_t node, const int32_t* slots, uint32_t zero_slot,
    Py_ssize_t* n_bytes_left,
) noexcept:
    cdef Py_ssize_t i, first = nodes.first_child[node]
    cdef const int64_t* starts = nodes.category_start + max(first, 0)
    cdef uint32_t bar, slot, flags, missing_left = nodes.missing_child[node] == 0
    if nodes.kind[node] == LEAF:
        return Rung(LEAF_BAR, zero_slot)
    slot = slots[nodes.feature[node]]
    if nodes.kind[node] == THRESHOLD:
        bar, flags = bar_for(nodes.upper[first]), missing_left
    elif starts[1] < starts[2]:  # the right child has a list too
        bar, slot, flags = 0, zero_slot, 0
    elif ladder.n_categories[slot] <= MASKED_CATEGORIES:
        bar, flags, ladder.tests = ~(missing_left << 31), 2, max(ladder.tests, MASKS)
        for i in range(starts[0], starts[1]):
            bar ^= bit_of_category(nodes.categories[i])
    else:
        n_bytes_left[0] -= bytes_of_set(ladder.n_categories[slot])
        bar, flags, ladder.tests = 8 * n_bytes_left[0], 3, SETS
        for i in range(starts[0], starts[1]):
            send_left(ladder.sets, bar + nodes.categories[i])
        if missing_left:
            send_left(ladder.sets, bar + ladder.n_categories[slot] + 1)
    return Rung(bar, (<uint32_t>(first - node) << 2 | flags) << ladder.slot_bits | slot)


cdef inline void send_left(uint8_t* sets, uint32_t place) noexcept:
    sets[place >> 3] &= ~(1 << (place & 7))


cdef inline uint32_t bar_for(double threshold) noexcept:
    cdef uint32_t bits, key = float_key(threshold)
    cdef float rounded = <float>threshold
    memcpy(&bits, &rounded, 4)
    if fabs(threshold) >= 2.0 ** 53:  # an integer beside it may have the same double
        return key + (threshold == INFINITY)
    return key + ((rounded == threshold) & ~bits & 1)


cdef size_t look_up(const Climb* party, size_t climber, size_t place) noexcept nogil:
    cdef const Ladder* ladder = party.ladder
    cdef Py_ssize_t half, node, tree = 0, n = ladder.n_trees
    cdef Py_ssize_t row = party.first_row + (climber if party.width else 0)
    cdef const Nodes* nodes
    while n > 1:
        half = n >> 1
        tree += half if ladder.roots[tree + half] <= place else 0
        n -= half
    nodes, node = ladder.trees[tree], place - ladder.roots[tree]
    return ladder.roots[tree] + nodes.first_child[node] + branch_for(
        nodes, node, (<Matrix>party.matrix).value_at(row, nodes.feature[node])
    )
