"""Send a block of rows down a tree."""

from ..data.matrix cimport FLOAT32, FLOAT64, INT32, INT64, ExactValue
from ..tree.tree_view cimport branch_for

ctypedef fused Value:
    float
    double
    int32_t
    int64_t
    uint8_t


cdef struct Walker:
    uint32_t row
    int32_t place


cdef void walk(
    const Steps* steps, const Block* block, Py_ssize_t first, int32_t* leaves
) noexcept nogil:
    if block.dtype == FLOAT32:
        walk_values(<float*>NULL, steps, block, first, leaves)
    elif block.dtype == FLOAT64:
        walk_values(<double*>NULL, steps, block, first, leaves)
    elif block.dtype == INT32:
        walk_values(<int32_t*>NULL, steps, block, first, leaves)
    elif block.dtype == INT64:
        walk_values(<int64_t*>NULL, steps, block, first, leaves)
    else:
        walk_values(<uint8_t*>NULL, steps, block, first, leaves)


cdef void walk_values(
    Value* kind, const Steps* tree, const Block* block, Py_ssize_t first, int32_t* leaves
) noexcept nogil:
    cdef Walker[BLOCK_ROWS] walkers
    cdef Py_ssize_t i, n_left, n = min(block.n_rows - first, <Py_ssize_t>BLOCK_ROWS)
    cdef Walker walker
    cdef int32_t root = tree.places[0]
    for i in range(n):
        walkers[i].row, walkers[i].place, leaves[i] = first + i, root, ~root
    while n and root >= 0:
        if tree.compares_only:
            step_down(kind, tree, block[0], walkers, n, True)
        else:
            step_down(kind, tree, block[0], walkers, n, False)
        n_left = 0
        while n_left < n and walkers[n_left].place >= 0:
            n_left += 1
        for i in range(n_left, n):
            walker = walkers[n_left] = walkers[i]
            leaves[walker.row - first] = ~walker.place
            n_left += walker.place >= 0
        n = n_left


cdef inline void step_down(
    Value* kind, const Steps* tree, Block block, Walker* walkers, Py_ssize_t n, bint compares_only
) noexcept nogil:
    cdef const Step* steps = tree.steps
    cdef const Step* step
    cdef const char* address
    cdef Py_ssize_t i
    cdef size_t side
    cdef double value
    for i in range(n):
        step = steps + walkers[i].place
        address = block.columns[step.slot if compares_only else step.slot & ((1 << SLOT_BITS) - 1)]
        address += walkers[i].row * block.stride
        value = (<const Value*>address)[0]
        if compares_only:
            side = value > step.operand.threshold
            walkers[i].place = step.children[side + 2 * (value != value)]
        else:
            walkers[i].place = place_by_rule(tree, step, value, address, block.remainders)


cdef inline int32_t place_by_rule(
    const Steps* tree, const Step* step, double value, const char* address, Py_ssize_t remainders
) noexcept nogil:
    cdef uint32_t rule = step.slot >> SLOT_BITS, category, by_bit, side
    cdef Py_ssize_t branch, node = step.operand.node
    cdef Operand shifted, operand
    cdef int32_t remainder
    if rule != GENERAL:  # take both answers and choose, since a guess would often be wrong
        shifted.threshold = value + 2.0 ** 52  # leaves a whole number in the low bits
        operand.word = step.operand.word & -<uint64_t>rule
        category = min(<uint32_t>shifted.word, operand.bits.last)
        by_bit = tree.bits[operand.bits.start + (category >> 3)] >> (category & 7)
        side = (by_bit & rule) | ((value > step.operand.threshold) & ~rule)
        return step.children[(side & (value == value)) + 2 * (value != value)]
    remainder = <int32_t>(<const double*>(address + remainders))[0] if remainders else 0
    branch = branch_for(tree.nodes, node, ExactValue(value, remainder))
    return ~node if branch < 0 else tree.places[tree.nodes.first_child[node] + branch]
