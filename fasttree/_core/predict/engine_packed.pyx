"""The packed prediction engine: compiles an ensemble of binary trees, and resolves ties."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ..base.arena cimport arena_alloc, arena_alloc_zeroed
from ..base.platform cimport bit_length, prefetch
from ..tree.tree_view cimport CATEGORY_SET, LEAF, THRESHOLD, find_branch
from .input cimport input_value

cdef enum:
    MAX_FEATURES_PER_TREE = 12  # with more, making the keys takes longer than they save
    MAX_BITSET_BYTES_PER_NODE = 64  # the generic engine's bitsets are no longer than need be
    MAX_BITSET_BYTES = 1 << 28


cdef int compile_packed(
    PackedForest* forest, const TreeNodes** trees, Py_ssize_t n_trees, const FeatureMap* features,
    Arena* arena,
) except -1:
    cdef Py_ssize_t tree, node, n_nodes = 0, n_bytes = 0
    cdef int feature_bits = bit_length(features.n_inner)
    if n_trees == 1 or features.n_inner > MAX_FEATURES_PER_TREE * n_trees or feature_bits > 24:
        return 0
    for tree in range(n_trees):
        n_nodes += trees[tree].size
        if n_nodes >> 31 or not can_pack(trees[tree], 30 - feature_bits):
            return 0
    forest.n_categories = <uint32_t*>arena_alloc_zeroed(arena, features.n_inner * sizeof(uint32_t))
    if arena.exhausted:
        raise MemoryError
    for tree in range(n_trees):
        count_categories(trees[tree], features, forest.n_categories)
    for tree in range(n_trees):
        for node in range(trees[tree].size):
            if trees[tree].kind[node] == CATEGORY_SET:
                n_bytes += bitset_bytes(forest, features.to_inner[trees[tree].feature[node]])
    if n_bytes > min(MAX_BITSET_BYTES_PER_NODE * n_nodes, <Py_ssize_t>MAX_BITSET_BYTES):
        return 0

    forest.roots = <uint32_t*>arena_alloc(arena, (n_trees + 1) * sizeof(uint32_t))
    forest.bitsets = <uint8_t*>arena_alloc(arena, n_bytes)
    forest.nodes = <PackedNode*>arena_alloc(arena, n_nodes * sizeof(PackedNode))
    if arena.exhausted:
        raise MemoryError
    memset(forest.bitsets, -1, n_bytes)
    forest.sources, forest.n_trees, forest.feature_bits = trees, n_trees, feature_bits
    forest.roots[0] = 0
    for tree in range(n_trees):
        forest.roots[tree + 1] = forest.roots[tree] + trees[tree].size
        for node in range(trees[tree].size):
            forest.nodes[forest.roots[tree] + node] = pack_node(
                forest, trees[tree], node, features, &n_bytes
            )
    return 0


cdef bint can_pack(const TreeNodes* nodes, int distance_bits) noexcept:
    """Whether every split has two children, near enough, and one of them takes missing values."""
    cdef Py_ssize_t node
    cdef bint fits = True
    for node in range(nodes.size):
        fits &= (nodes.n_children[node] <= 2) & (nodes.missing_child[node] >= 0)
        fits &= nodes.first_child[node] - node < 1 << distance_bits
    return fits


cdef void count_categories(
    const TreeNodes* nodes, const FeatureMap* features, uint32_t* n_categories
) noexcept:
    """Raise each inner feature's count to cover the categories that this tree sends left."""
    cdef Py_ssize_t node, inner
    cdef const int64_t* starts
    cdef uint32_t highest
    for node in range(nodes.size):
        if nodes.kind[node] == CATEGORY_SET:
            inner = features.to_inner[nodes.feature[node]]
            starts = nodes.category_start + nodes.first_child[node]
            highest = nodes.categories[starts[1] - 1] if starts[0] < starts[1] else 0
            n_categories[inner] = max(n_categories[inner], highest + 1)


cdef inline Py_ssize_t bitset_bytes(const PackedForest* forest, Py_ssize_t inner) noexcept:
    cdef Py_ssize_t n_categories = forest.n_categories[inner]
    return (n_categories + 9) >> 3 if n_categories > MAX_MASK_CATEGORIES else 0


cdef inline PackedNode pack_node(
    PackedForest* forest, const TreeNodes* nodes, Py_ssize_t node, const FeatureMap* features,
    Py_ssize_t* n_free_bytes,
) noexcept:
    cdef Py_ssize_t i, first = nodes.first_child[node]
    cdef const int64_t* starts = nodes.category_start + max(first, 0)
    cdef uint32_t threshold, inner, flags, missing_left = nodes.missing_child[node] == 0
    if nodes.kind[node] == LEAF:
        return PackedNode(LEAF_THRESHOLD, features.n_inner)
    inner = features.to_inner[nodes.feature[node]]
    if nodes.kind[node] == THRESHOLD:
        threshold, flags = threshold_key(nodes.upper[first]), missing_left
    elif starts[1] < starts[2]:  # the right child lists categories too
        threshold, inner, flags = 0, features.n_inner, 0
    elif forest.n_categories[inner] <= MAX_MASK_CATEGORIES:
        threshold, flags, forest.splits = ~(missing_left << 31), 2, max(forest.splits, MASKS)
        for i in range(starts[0], starts[1]):
            threshold ^= category_bit(nodes.categories[i])
    else:
        n_free_bytes[0] -= bitset_bytes(forest, inner)
        threshold, flags, forest.splits = 8 * n_free_bytes[0], 3, BITSETS
        for i in range(starts[0], starts[1]):
            clear_bit(forest.bitsets, threshold + nodes.categories[i])
        if missing_left:
            clear_bit(forest.bitsets, threshold + forest.n_categories[inner] + 1)
    flags |= <uint32_t>(first - node) << 2
    return PackedNode(threshold, flags << forest.feature_bits | inner)


cdef inline void clear_bit(uint8_t* bits, uint32_t index) noexcept:
    bits[index >> 3] &= ~(1 << (index & 7))


cdef inline uint32_t threshold_key(double threshold) noexcept:
    cdef uint32_t bits, key = float_key(threshold)
    cdef float rounded = <float>threshold
    memcpy(&bits, &rounded, 4)
    if fabs(threshold) >= 2.0 ** 53:  # a neighbouring integer may round to the same double
        return key + (threshold == INFINITY)
    return key + ((rounded == threshold) & ~bits & 1)


cdef size_t resolve_tie(const PackedBatch* batch, size_t path, size_t position) noexcept nogil:
    cdef const PackedForest* forest = batch.forest
    cdef Py_ssize_t half, node, tree = 0, n = forest.n_trees
    cdef Py_ssize_t row = batch.first_row + (path if batch.key_stride else 0)
    cdef const TreeNodes* nodes
    if batch.row_offsets != NULL:
        row = batch.first_row + batch.row_offsets[path]
    while n > 1:
        half = n >> 1
        tree += half if forest.roots[tree + half] <= position else 0
        n -= half
    nodes, node = forest.sources[tree], position - forest.roots[tree]
    prefetch(nodes.upper + node + (forest.nodes[position].link >> forest.feature_bits + 2))
    return forest.roots[tree] + nodes.first_child[node] + find_branch(
        nodes, node, input_value(batch.rows, row, nodes.feature[node])
    )
