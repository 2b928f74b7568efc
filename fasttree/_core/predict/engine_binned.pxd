# The binned engine: sums many small trees over a block of binned rows. No row follows a path.
# Each split in turn is evaluated for all the rows with SIMD, and moves those that are at its node.
#
# - A tree has at most 256 nodes, each after its parent. Every node of the forest has one value, or
#   every node has a value for each output.
# - The bins are by inner feature, BINNED_BATCH for each. Those past the last row hold anything.
from libc.stdint cimport int32_t, uint8_t

from .input cimport InputRows
from .leaf_vectors cimport TREES_PER_SUM, LeafVector, add_leaf_vectors


cdef enum:
    BINNED_BATCH = 256  # rows


cdef struct BinnedSplit:
    int32_t feature  # inner
    uint8_t node, left
    uint8_t bias  # is added to the bin, so that the missing bin wraps to zero if it goes left
    uint8_t threshold  # the highest such sum that goes left
    int32_t n_left_bins  # of a categorical split; negative for a numeric one


cdef struct BinnedTree:
    const BinnedSplit* splits
    const uint8_t* left_bins  # of one categorical split after another
    const double* values  # by node, and then by output if leaves are vectors
    int32_t n_splits, output


# `forest.predict_values` on the calling thread, for a BinnedForest. False if memory ran out.
cdef bint predict_binned_rows(object forest, const InputRows* rows, double* values) noexcept nogil


cdef inline void sum_binned_trees(
    void* forest, Py_ssize_t n_trees, const uint8_t* bins, Py_ssize_t n_rows, double* sums
) noexcept nogil:
    """Add each tree's leaf values to `sums`, which has BINNED_BATCH for each output."""
    # Cython declares the table of kernels before this module's structs, so it cannot name them.
    cdef const BinnedTree* trees = <BinnedTree*>forest
    cdef uint8_t[BINNED_BATCH] leaves
    cdef Py_ssize_t tree, i
    cdef const double* values
    cdef double* output_sums
    for tree in range(n_trees):
        find_binned_leaves(trees + tree, bins, leaves)
        values, output_sums = trees[tree].values, sums + trees[tree].output * BINNED_BATCH
        for i in range(n_rows):
            output_sums[i] += values[leaves[i]]


cdef inline void sum_binned_vectors(
    void* forest, Py_ssize_t n_trees, const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t width,
    double* sums,
) noexcept nogil:
    """Likewise for vector leaves, with `sums` by row and output."""
    cdef const BinnedTree* trees = <BinnedTree*>forest
    cdef LeafVector[TREES_PER_SUM * BINNED_BATCH] vectors
    cdef uint8_t[BINNED_BATCH] leaves
    cdef Py_ssize_t tree, i, n = 0
    cdef const double* values
    for tree in range(n_trees):
        find_binned_leaves(trees + tree, bins, leaves)
        values = trees[tree].values
        for i in range(n_rows):
            vectors[n * n_rows + i] = values + leaves[i] * width
        n += 1
        if n == TREES_PER_SUM or tree + 1 == n_trees:
            add_leaf_vectors(vectors, n, n_rows, width, sums)
            n = 0


cdef inline void find_binned_leaves(
    const BinnedTree* tree, const uint8_t* all_bins, uint8_t* leaves
) noexcept nogil:
    cdef uint8_t[BINNED_BATCH] nodes, children
    cdef const uint8_t* left_bins = tree.left_bins
    cdef const uint8_t* bins
    cdef Py_ssize_t index, i, j
    cdef uint8_t child, right, left_bin
    cdef BinnedSplit split
    for i in range(BINNED_BATCH):
        nodes[i] = 0
    for index in range(tree.n_splits):
        split = tree.splits[index]
        bins, right = all_bins + split.feature * BINNED_BATCH, split.left + 1
        if split.n_left_bins < 0:
            for i in range(BINNED_BATCH):
                child = right if <uint8_t>(bins[i] + split.bias) > split.threshold else split.left
                nodes[i] = child if nodes[i] == split.node else nodes[i]
            continue
        for i in range(BINNED_BATCH):
            children[i] = right
        for j in range(split.n_left_bins):
            left_bin = left_bins[j]
            for i in range(BINNED_BATCH):
                children[i] = split.left if bins[i] == left_bin else children[i]
        for i in range(BINNED_BATCH):
            child = children[i]
            nodes[i] = child if nodes[i] == split.node else nodes[i]
        left_bins += split.n_left_bins
    for i in range(BINNED_BATCH):
        leaves[i] = nodes[i]
