# The binned engine's kernel: sums many small trees over a block of rows. No row follows a path.
# Each distinct condition is evaluated once for the block, into a set with one bit for each row.
# A split then divides the set of its node between its children, in a few SIMD instructions.
#
# - The bins are by inner feature, BINNED_BATCH for each. Those past the last row hold anything.
# - Row `bit * SET_BYTES + byte` is that bit of that byte of a set.
from libc.stdint cimport int8_t, int32_t, uint8_t, uint64_t

from ..base.simd_bits cimport Bits256, both, either, one_of, repeated, shift_left, shift_right
from .binned_trees cimport MAX_LEAVES, BinnedSplit, BinnedTree, BinnedTrees, BinRange
from .leaf_vectors cimport TREES_PER_SUM, LeafVector, add_leaf_vectors

ctypedef Bits256 RowSet  # one bit for each row of a block


cdef enum:
    BINNED_BATCH = 256  # rows
    SET_BYTES = 32


cdef inline void sum_binned_trees(
    const void* forest, const uint8_t* bins, Py_ssize_t n_rows, void* workspace, double* sums
) noexcept nogil:
    """Add the leaf values to `sums`: by row and output if they are vectors, and otherwise with
    BINNED_BATCH for each output. `workspace` has `n_conditions + MAX_LEAVES` sets.
    """
    # Cython declares the table of kernels before this module's structs, so it cannot name them.
    cdef const BinnedTrees* model = <const BinnedTrees*>forest
    cdef const BinnedTree* trees = model.trees
    cdef const BinnedTree* end = trees + model.n_trees
    cdef RowSet* sets = <RowSet*>workspace
    cdef RowSet[TREES_PER_SUM][8] leaves  # a byte for each row
    cdef Py_ssize_t i, n
    for i in range(model.n_conditions):
        evaluate_condition(model.conditions[i], bins, sets + i)
    while trees < end:
        n = 0
        while n < TREES_PER_SUM and trees + n < end and trees[n].output == trees[0].output:
            unite_categories(trees + n, sets, sets + model.n_conditions)
            find_binned_leaves(trees + n, sets, leaves[n])
            n += 1
        if model.has_vector_leaves:
            add_vectors(trees, n, <uint8_t*>leaves, n_rows, model.n_outputs, sums)
        else:
            add_values(trees, n, <uint8_t*>leaves, n_rows, sums + trees.output * BINNED_BATCH)
        trees += n


cdef inline void evaluate_condition(
    BinRange condition, const uint8_t* all_bins, RowSet* result
) noexcept nogil:
    cdef const uint8_t* bins = all_bins + <Py_ssize_t>condition.feature * BINNED_BATCH
    # Shifted by 128, since x86 compares only signed bytes.
    cdef uint8_t first = condition.first ^ 128, outside, mask
    cdef int8_t span = <int8_t>(condition.span ^ 128)
    cdef RowSet found
    cdef Py_ssize_t byte, bit
    for byte in range(SET_BYTES):
        outside = 0
        for bit in range(8):
            mask = -<uint8_t>(<int8_t>(bins[bit * SET_BYTES + byte] - first) > span)
            outside |= mask & <uint8_t>(1 << bit)
        (<uint8_t*>&found)[byte] = ~outside
    result[0] = found


cdef inline void unite_categories(
    const BinnedTree* tree, const RowSet* sets, RowSet* unions
) noexcept nogil:
    cdef const int32_t* categories = tree.categories
    cdef Py_ssize_t i, member
    cdef RowSet rows
    for i in range(tree.n_sets):
        rows = repeated(0)
        for member in range(2, categories[0] + 2):
            rows = either(rows, sets[categories[member]])
        unions[i] = rows
        categories += categories[0] + 2


cdef inline void find_binned_leaves(
    const BinnedTree* tree, const RowSet* sets, RowSet* leaves
) noexcept nogil:
    """Write each row's leaf, as the bytes of eight sets."""
    cdef RowSet[MAX_LEAVES + 1] at_node
    cdef RowSet rows, left, odd
    cdef BinnedSplit split
    cdef Py_ssize_t i, bit, n = tree.n_splits + 1
    at_node[0] = repeated(~0ULL)
    for i in range(n - 1):
        split = tree.splits[i]
        rows = at_node[split.node]
        left = both(rows, sets[split.condition])
        at_node[split.node], at_node[split.right_child] = left, one_of(rows, left)
    # A bit of the leaf's number is set for the rows in odd leaves. Pairs then merge for the next.
    for bit in range(8):
        odd = repeated(0)
        if n > 1:
            at_node[n], n = odd, (n + 1) >> 1
            for i in range(n):
                rows = at_node[2 * i + 1]
                odd, at_node[i] = either(odd, rows), either(at_node[2 * i], rows)
        leaves[bit] = odd
    transpose_bits(leaves)


cdef inline void transpose_bits(RowSet* sets) noexcept nogil:
    """In every byte, exchange bit `i` of set `j` with bit `j` of set `i`."""
    exchange_bits(sets, 4, 0x0F0F0F0F0F0F0F0FULL)
    exchange_bits(sets, 2, 0x3333333333333333ULL)
    exchange_bits(sets, 1, 0x5555555555555555ULL)


cdef inline void exchange_bits(RowSet* sets, int gap, uint64_t mask) noexcept nogil:
    cdef Py_ssize_t i
    cdef RowSet changed
    for i in range(8):
        if not i & gap:
            changed = both(one_of(shift_right(sets[i], gap), sets[i + gap]), repeated(mask))
            sets[i] = one_of(sets[i], shift_left(changed, gap))
            sets[i + gap] = one_of(sets[i + gap], changed)


cdef inline void add_values(
    const BinnedTree* trees, Py_ssize_t n_trees, const uint8_t* leaves, Py_ssize_t n_rows,
    double* sums,
) noexcept nogil:
    cdef LeafVector[TREES_PER_SUM] values
    cdef Py_ssize_t tree, row
    cdef double total
    for tree in range(n_trees):
        values[tree] = trees[tree].values
    if n_trees < TREES_PER_SUM:
        for tree in range(n_trees):
            for row in range(n_rows):
                sums[row] += values[tree][leaves[tree * BINNED_BATCH + row]]
        return
    for row in range(n_rows):
        total = sums[row]
        for tree in range(TREES_PER_SUM):
            total += values[tree][leaves[tree * BINNED_BATCH + row]]
        sums[row] = total


cdef inline void add_vectors(
    const BinnedTree* trees, Py_ssize_t n_trees, const uint8_t* leaves, Py_ssize_t n_rows,
    Py_ssize_t width, double* sums,
) noexcept nogil:
    cdef LeafVector[TREES_PER_SUM * BINNED_BATCH] vectors
    cdef Py_ssize_t tree, row
    cdef const double* values
    for tree in range(n_trees):
        values = trees[tree].values
        for row in range(n_rows):
            vectors[tree * n_rows + row] = values + leaves[tree * BINNED_BATCH + row] * width
    add_leaf_vectors(vectors, n_trees, n_rows, width, sums)
