# The packed engine: traverses many paths of an ensemble of binary trees at once, with nodes of 8
# bytes and values rounded to keys of 4. The rounding is monotonic, so a key that differs from a
# node's threshold decides the split. The rare tie is resolved from the input and the source tree.
#
# - A number's key orders like the number, and is rounded up to be even. A threshold that needs no
#   rounding is odd, so that no key ties with it.
# - A category's key is 1 plus a bit of its own, and a categorical split's threshold is a mask.
# - If a feature has too many categories for a mask, the key is the category's number, and the
#   threshold is the offset of the split's bits in `bitsets`. The node's link has both flags.
# - A row of keys has one for each inner feature, and then a zero. A split that cannot be packed
#   compares that zero with zero, so it always ties.
# - A link holds, from the top: the distance to the left child, a flag for a mask, a flag that turns
#   MISSING_KEY into zero, and the inner feature. A leaf has distance 0 and the highest threshold,
#   so a path that reaches it stays there.
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from ..base.arena cimport Arena
from ..base.fast_math cimport ceil_div
from ..base.platform cimport lowest_bit, unlikely
from ..base.radix_sort cimport MISSING_KEY, float_key
from ..tree.feature_map cimport FeatureMap
from ..tree.tree_view cimport TreeNodes
from .input cimport InputRows


cdef extern from *:
    const uint32_t LEAF_THRESHOLD "0xFFFFFFFFu"


cdef enum:
    PACKED_BATCH = 256  # the most paths in one traversal
    PATH_LANES = 16  # so many paths fill the widest vector
    SCALAR_PATHS = 8  # descend together, so that their loads overlap
    VECTOR_LEVELS = 4  # before the finished paths drop out
    SCALAR_LEVELS = 6
    MAX_MASK_CATEGORIES = 28  # all higher ones share the next bit, and missing values have the last


cdef enum PackedSplits:  # what a traversal must handle; each includes those before it
    NUMBERS
    MASKS  # and missing numbers
    BITSETS


cdef struct PackedNode:
    uint32_t threshold, link


cdef struct PackedForest:
    PackedNode* nodes  # tree after tree, each in its own order; NULL if they are not packed
    uint32_t* roots  # by tree, and then the number of nodes
    const TreeNodes** sources
    Py_ssize_t n_trees
    int feature_bits
    PackedSplits splits
    uint32_t* n_categories  # by inner feature: more than any that a split lists; 0 for numbers
    uint8_t* bitsets  # for each split a bit per key, which is set if the key goes right


cdef struct PackedBatch:  # the paths of some rows in one tree, or of one row in some trees
    int32_t[PACKED_BATCH] positions  # by path, among the nodes: first its root, and then its leaf
    const uint32_t* keys  # of the first row
    Py_ssize_t key_stride  # from one path's keys to the next's; 0 if they share a row
    bint has_missing
    const PackedForest* forest
    const InputRows* rows
    Py_ssize_t first_row
    const int32_t* row_offsets  # by path, from `first_row`; NULL if the rows are consecutive


cdef struct ActivePaths:  # the unfinished ones, padded to fill the last vector
    uint32_t[PACKED_BATCH + PATH_LANES] thresholds, links, positions, ids, keys, is_undecided


# Leaves `forest.nodes` NULL if the trees cannot be packed, or the generic engine would be faster.
cdef int compile_packed(
    PackedForest* forest, const TreeNodes** trees, Py_ssize_t n_trees, const FeatureMap* features,
    Arena* arena,
) except -1

# The position of the child that a path takes from the node at `position`.
cdef size_t resolve_tie(const PackedBatch* batch, size_t path, size_t position) noexcept nogil


cdef inline uint32_t category_index(double value, double n_categories) noexcept nogil:
    """All categories from `n_categories` on share an index, and missing values have the next."""
    return <int32_t>(min(value, n_categories) if value >= 0 else n_categories + 1)


cdef inline uint32_t category_bit(double value) noexcept nogil:
    return 4U << category_index(value, MAX_MASK_CATEGORIES)


cdef inline bint make_keys(
    const double* values, Py_ssize_t n, uint32_t n_categories, uint32_t* keys, Py_ssize_t stride
) noexcept nogil:
    """Write one feature's keys for up to PACKED_BATCH rows. Return whether a number is missing."""
    cdef uint32_t[PACKED_BATCH] column
    cdef uint32_t highest = 0
    cdef Py_ssize_t i
    if n_categories > MAX_MASK_CATEGORIES:
        for i in range(n):
            column[i] = category_index(values[i], n_categories)
    elif n_categories:
        for i in range(n):
            column[i] = category_bit(values[i]) | 1
    else:
        for i in range(n):
            column[i] = float_key(values[i])
            highest = max(highest, column[i])
    for i in range(n):
        keys[i * stride] = column[i]
    return highest == MISSING_KEY


cdef inline void traverse_packed(PackedBatch* batch, Py_ssize_t n) noexcept nogil:
    """Move the first `n` paths from their roots to their leaves."""
    if batch.forest.splits == BITSETS:
        traverse_paths(batch, n, BITSETS)
    elif batch.forest.splits == MASKS or batch.has_missing:
        traverse_paths(batch, n, MASKS)
    else:
        traverse_paths(batch, n, NUMBERS)


cdef inline void traverse_paths(
    PackedBatch* batch, Py_ssize_t n, PackedSplits splits
) noexcept nogil:
    cdef ActivePaths paths
    cdef Py_ssize_t i
    for i in range(n):
        paths.positions[i], paths.ids[i] = batch.positions[i], i
    while n:
        if splits == NUMBERS:
            descend_with_scalars(&paths, batch, n)
        else:
            descend_with_vectors(&paths, batch, n, splits)
        n = drop_finished(&paths, batch, n)


cdef inline void descend_with_scalars(
    ActivePaths* paths, const PackedBatch* batch, Py_ssize_t n
) noexcept nogil:
    """A plain comparison takes so few instructions that paths are best kept in registers."""
    cdef Py_ssize_t i
    for i in range(n, n + SCALAR_PATHS):
        paths.positions[i], paths.ids[i] = paths.positions[0], paths.ids[0]
    for i in range(ceil_div(n, SCALAR_PATHS)):
        descend_together(batch, &paths.ids[SCALAR_PATHS * i], &paths.positions[SCALAR_PATHS * i])


cdef inline void descend_together(
    const PackedBatch* batch, const uint32_t* ids, uint32_t* path_positions
) noexcept nogil:
    cdef const PackedNode* nodes = batch.forest.nodes
    cdef const uint32_t* keys[SCALAR_PATHS]
    cdef size_t[SCALAR_PATHS] positions
    cdef uint32_t key, shift = batch.forest.feature_bits + 2
    cdef uint32_t feature_mask = (1U << batch.forest.feature_bits) - 1
    cdef PackedNode node
    cdef Py_ssize_t i
    for i in range(SCALAR_PATHS):
        keys[i], positions[i] = batch.keys + ids[i] * batch.key_stride, path_positions[i]
    for _ in range(SCALAR_LEVELS):
        for i in range(SCALAR_PATHS):
            node = nodes[positions[i]]
            key = keys[i][node.link & feature_mask]
            if unlikely(key == node.threshold):
                positions[i] = resolve_tie(batch, ids[i], positions[i])
            else:
                positions[i] += <size_t>(node.link >> shift) + (node.threshold < key)
    for i in range(SCALAR_PATHS):
        path_positions[i] = positions[i]


cdef inline void descend_with_vectors(
    ActivePaths* paths, const PackedBatch* batch, Py_ssize_t n, PackedSplits splits
) noexcept nogil:
    """A level is three loops, so that loads overlap, splits fill vectors, and neither branches."""
    cdef Py_ssize_t i
    for i in range(n, n + PATH_LANES):
        paths.thresholds[i] = LEAF_THRESHOLD
        paths.links[i] = paths.keys[i] = paths.positions[i] = 0
    for _ in range(VECTOR_LEVELS):
        gather_nodes(paths, batch, n)
        if evaluate_splits(paths, n, batch.forest.feature_bits, splits):
            resolve_undecided(paths, batch, n, splits)


cdef inline void gather_nodes(
    ActivePaths* paths, const PackedBatch* batch, size_t n
) noexcept nogil:
    cdef const PackedNode* nodes = batch.forest.nodes
    cdef const uint32_t* keys = batch.keys
    cdef size_t i, stride = batch.key_stride, feature_mask = (1U << batch.forest.feature_bits) - 1
    cdef PackedNode node
    for i in range(n):
        node = nodes[paths.positions[i]]
        paths.thresholds[i], paths.links[i] = node.threshold, node.link
        paths.keys[i] = keys[paths.ids[i] * stride + (node.link & feature_mask)]


cdef inline bint evaluate_splits(
    ActivePaths* paths, Py_ssize_t n, uint32_t feature_bits, PackedSplits splits
) noexcept nogil:
    """Return whether any path is undecided, by a tie or a bitset. Those go to the left child."""
    cdef uint32_t threshold, link, key, is_mask, is_undecided, any_undecided = False
    cdef Py_ssize_t i
    for i in range(round_up_to_lanes(n)):
        threshold, link = paths.thresholds[i], paths.links[i] >> feature_bits
        key = paths.keys[i]
        is_mask = -(link >> 1 & 1)
        key = (key + 2 * (link & 1)) & (threshold | ~is_mask)
        threshold = (threshold & ~is_mask) + 2 * ((link & 3) != 0)
        is_undecided = (key == threshold) | ((splits == BITSETS) & (link & 3 == 3))
        paths.positions[i] += (link >> 2) + ((key > threshold) & ~is_undecided)
        paths.is_undecided[i] = is_undecided
        any_undecided |= is_undecided
    return any_undecided


cdef inline void resolve_undecided(
    ActivePaths* paths, const PackedBatch* batch, Py_ssize_t n, PackedSplits splits
) noexcept nogil:
    cdef const uint8_t* bitsets = batch.forest.bitsets
    cdef uint32_t link, bit, feature_bits = batch.forest.feature_bits
    cdef uint64_t undecided
    cdef Py_ssize_t i, first
    for first in range(0, n, 64):
        undecided = 0
        for i in range(min(64, round_up_to_lanes(n - first))):
            undecided |= <uint64_t>paths.is_undecided[first + i] << i
        while undecided:
            i, undecided = first + lowest_bit(undecided), undecided & (undecided - 1)
            link = paths.links[i] >> feature_bits
            if splits == BITSETS and link & 3 == 3:
                bit = paths.thresholds[i] + paths.keys[i]
                paths.positions[i] += bitsets[bit >> 3] >> (bit & 7) & 1
            else:
                paths.positions[i] = resolve_tie(
                    batch, paths.ids[i], paths.positions[i] - (link >> 2)
                )


cdef inline Py_ssize_t drop_finished(
    ActivePaths* paths, PackedBatch* batch, Py_ssize_t n
) noexcept nogil:
    cdef const PackedNode* nodes = batch.forest.nodes
    cdef uint32_t position, path, min_internal_link = 4U << batch.forest.feature_bits
    cdef uint32_t[PACKED_BATCH] is_internal
    cdef Py_ssize_t i, n_active = 0
    for i in range(n):  # apart, so that the address of no store waits for a node to load
        is_internal[i] = nodes[paths.positions[i]].link >= min_internal_link
    for i in range(n):
        position, path = paths.positions[i], paths.ids[i]
        paths.positions[n_active], paths.ids[n_active] = position, path
        batch.positions[path] = position
        n_active += is_internal[i]
    return n_active


cdef inline Py_ssize_t round_up_to_lanes(Py_ssize_t n) noexcept nogil:
    return (n + PATH_LANES - 1) & -PATH_LANES
