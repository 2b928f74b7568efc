"""The generic prediction engine: compiles any tree, and traverses it with a block of dense rows."""

from libc.math cimport fabs, isinf
from libc.string cimport memset

from ..base.arena cimport arena_alloc
from ..base.fast_paths cimport fast_paths
from ..data.matrix cimport FLOAT32, FLOAT64, INT32, INT64, ExactValue
from ..tree.tree_view cimport CATEGORY_SET, LEAF, THRESHOLD, find_branch

cdef enum:
    FEATURE_BITS = 30
    MAX_BITSET_BYTES = 1 << 30  # for one tree
    BYTES_PER_SPLIT = 512  # these two limit one split's bitset; beyond them its list is searched
    BYTES_PER_CATEGORY = 64


cdef enum SplitRule:  # the first two are also used as masks
    COMPARE = 0
    BITSET = 1  # a set of categories against the rest
    GENERAL = 2  # many branches, a few very high categories, or a wide threshold


ctypedef fused BlockValue:
    float
    double
    int32_t
    int64_t
    uint8_t


cdef struct RowCursor:
    uint32_t row
    int32_t node  # a reference


cdef int compile_generic(
    GenericTree* tree, const TreeNodes* source, const FeatureMap* features, Arena* arena
) except -1:
    cdef Py_ssize_t i, first, missing, n_internal = 0, n_bytes = 0
    cdef uint32_t rule
    cdef GenericNode* node
    for i in range(source.size):
        n_bytes += bitset_bytes(source, i)
    n_bytes = min(n_bytes, <Py_ssize_t>MAX_BITSET_BYTES) if fast_paths.category_bitsets else 0
    tree[0] = GenericTree(
        <GenericNode*>arena_alloc(arena, source.size // 2 * sizeof(GenericNode)),
        <int32_t*>arena_alloc(arena, source.size * sizeof(int32_t)),
        <uint8_t*>arena_alloc(arena, n_bytes + 1), True, False, source,
    )
    if arena.exhausted:
        raise MemoryError
    memset(tree.bitsets, -1, n_bytes + 1)  # a numeric split reads byte 0, and ignores it
    for i in range(source.size):
        tree.references[i] = ~i if source.kind[i] == LEAF else n_internal
        n_internal += source.kind[i] != LEAF
    for i in range(source.size):
        if source.kind[i] == LEAF:
            continue
        first, missing = source.first_child[i], source.missing_child[i]
        node = &tree.nodes[tree.references[i]]
        node.children[0], node.children[1] = tree.references[first], tree.references[first + 1]
        node.children[2] = ~i if missing < 0 else tree.references[first + missing]
        rule = compile_split(tree, i, &node.operand, &n_bytes)
        node.feature = features.to_inner[source.feature[i]] | rule << FEATURE_BITS
        tree.compares_only &= rule == COMPARE
    return 0


cdef SplitRule compile_split(
    GenericTree* tree, Py_ssize_t node, SplitOperand* operand, Py_ssize_t* n_free_bytes
) noexcept:
    cdef const TreeNodes* source = tree.source
    cdef Py_ssize_t i, first = source.first_child[node], n_children = source.n_children[node]
    cdef Py_ssize_t n_bytes = bitset_bytes(source, node)
    cdef bint is_wide = False
    operand.node = node
    if source.kind[node] == THRESHOLD:
        for i in range(first, first + n_children - 1):
            is_wide |= fabs(source.upper[i]) >= 2.0 ** 53 and not isinf(source.upper[i])
        tree.has_wide_thresholds |= is_wide
        if is_wide or n_children > 2:
            return GENERAL
        operand.threshold = source.upper[first]
        return COMPARE
    if not 0 < n_bytes <= n_free_bytes[0]:
        return GENERAL
    n_free_bytes[0] -= n_bytes
    operand.bitset = CategoryBitset(n_free_bytes[0], 8 * n_bytes - 1)
    for i in range(source.category_start[first], source.category_start[first + 1]):
        tree.bitsets[n_free_bytes[0] + (source.categories[i] >> 3)] ^= (
            1 << (source.categories[i] & 7)
        )
    return BITSET


cdef inline Py_ssize_t bitset_bytes(const TreeNodes* nodes, Py_ssize_t node) noexcept:
    """The size of a node's bitset; 0 if it is to have none."""
    cdef const int64_t* starts = nodes.category_start + nodes.first_child[node]
    cdef Py_ssize_t n_bytes
    if nodes.kind[node] != CATEGORY_SET or nodes.n_children[node] > 2 or starts[1] < starts[2]:
        return 0
    n_bytes = 1 if starts[0] == starts[1] else (nodes.categories[starts[1] - 1] + 1) // 8 + 1
    return n_bytes * (n_bytes <= BYTES_PER_SPLIT + BYTES_PER_CATEGORY * (starts[1] - starts[0]))


cdef void traverse_generic(
    const GenericTree* tree, const DenseBlock* block, Py_ssize_t first, Py_ssize_t n,
    int32_t* leaves,
) noexcept nogil:
    if block.dtype == FLOAT32:
        traverse(<float*>NULL, tree, block, first, n, leaves)
    elif block.dtype == FLOAT64:
        traverse(<double*>NULL, tree, block, first, n, leaves)
    elif block.dtype == INT32:
        traverse(<int32_t*>NULL, tree, block, first, n, leaves)
    elif block.dtype == INT64:
        traverse(<int64_t*>NULL, tree, block, first, n, leaves)
    else:
        traverse(<uint8_t*>NULL, tree, block, first, n, leaves)


cdef void traverse(
    BlockValue* dtype, const GenericTree* tree, const DenseBlock* block, Py_ssize_t first,
    Py_ssize_t n, int32_t* leaves,
) noexcept nogil:
    cdef RowCursor[GENERIC_BATCH] cursors
    cdef Py_ssize_t i, n_active
    cdef RowCursor cursor
    cdef int32_t root = tree.references[0]
    for i in range(n):
        cursors[i].row, cursors[i].node, leaves[i] = first + i, root, ~root
    while n and root >= 0:
        if tree.compares_only:
            descend_level(dtype, tree, block[0], cursors, n, True)
        else:
            descend_level(dtype, tree, block[0], cursors, n, False)
        n_active = 0
        while n_active < n and cursors[n_active].node >= 0:
            n_active += 1
        for i in range(n_active, n):
            cursor = cursors[n_active] = cursors[i]
            leaves[cursor.row - first] = ~cursor.node
            n_active += cursor.node >= 0
        n = n_active


cdef inline void descend_level(
    BlockValue* dtype, const GenericTree* tree, DenseBlock block, RowCursor* cursors, Py_ssize_t n,
    bint compares_only,
) noexcept nogil:
    cdef const GenericNode* nodes = tree.nodes
    cdef const GenericNode* node
    cdef const char* address
    cdef Py_ssize_t i
    cdef size_t side, inner
    cdef double value
    for i in range(n):
        node = nodes + cursors[i].node
        inner = node.feature if compares_only else node.feature & ((1 << FEATURE_BITS) - 1)
        address = block.columns[inner] + cursors[i].row * block.stride
        value = (<const BlockValue*>address)[0]
        if compares_only:
            side = value > node.operand.threshold
            cursors[i].node = node.children[side + 2 * (value != value)]
        else:
            cursors[i].node = find_child(tree, node, value, address, block.remainder_offset)


cdef inline int32_t find_child(
    const GenericTree* tree, const GenericNode* node, double value, const char* address,
    Py_ssize_t remainder_offset,
) noexcept nogil:
    cdef uint32_t rule = node.feature >> FEATURE_BITS, category, bit, side
    cdef Py_ssize_t branch, i = node.operand.node
    cdef SplitOperand shifted, operand
    cdef int32_t remainder = 0
    if rule != GENERAL:  # evaluate both rules and select, since a branch would be mispredicted
        shifted.threshold = value + 2.0 ** 52  # leaves a whole number in the low bits
        operand.word = node.operand.word & -<uint64_t>rule
        category = min(<uint32_t>shifted.word, operand.bitset.last)
        bit = tree.bitsets[operand.bitset.start + (category >> 3)] >> (category & 7)
        side = (bit & rule) | ((value > node.operand.threshold) & ~rule)
        return node.children[(side & (value == value)) + 2 * (value != value)]
    if remainder_offset:
        remainder = <int32_t>(<const double*>(address + remainder_offset))[0]
    branch = find_branch(tree.source, i, ExactValue(value, remainder))
    return ~i if branch < 0 else tree.references[tree.source.first_child[i] + branch]
