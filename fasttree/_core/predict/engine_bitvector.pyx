"""The bitvector prediction engine: compiles masks of leaves for each bin, and applies them."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

import numpy as np

from ..base.arena cimport arena_alloc_aligned, arena_alloc_or_raise, arena_free
from ..base.platform cimport lowest_bit
from ..data.matrix cimport ColumnView, ExactValue, Matrix, exact_at
from .binned_trees cimport BinnedSplit, BinnedTree, BinnedTrees, BinRange
from .input cimport input_column, matrix_input
from .kernels cimport kernels
from .leaf_vectors cimport TREES_PER_SUM, LeafVector

cnp.import_array()

cdef enum:
    # So many words of a merged mask take as long as a `WordMask`, and as the end of their loop.
    WORDS_PER_WORD_MASK = 4
    WORDS_PER_LOOP = 64
    # Each category has masks of its own, which is too much if many features have many.
    MAX_BYTES_PER_SPLIT = 512
    ALWAYS_ALLOWED_BYTES = 1 << 22


cdef struct MaskedSplit:  # a split, or the part of its left subtree that is in one word
    WordMask mask
    const int32_t* conditions  # any of which sends a row left
    int32_t n_conditions


@cython.final
cdef class BitvectorForest:
    """What `compile_bitvectors` returns."""

    def __dealloc__(self):
        arena_free(&self.arena)

    def predict_values(self, Matrix matrix not None):
        """The sum of the trees' leaf values, by row and output, for a few dense rows."""
        cdef cnp.npy_intp[2] shape = [matrix.n_rows, self.forest.compiled.n_outputs]
        cdef cnp.ndarray values = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
        cdef InputRows rows = matrix_input(matrix)
        if not predict_bitvector_rows(self, &rows, <double*>values.data):
            raise MemoryError
        return values


def compile_bitvectors(BinnedForest forest not None):
    """None if the masks would take too much memory."""
    cdef BitvectorForest engine = BitvectorForest()
    cdef const BinnedTrees* model = &forest.compiled
    cdef Py_ssize_t inner, n_inner = forest.features.n_inner
    engine.forest = forest
    place_trees(engine)
    # A split's left subtree may cross into each further word of its tree.
    cdef Py_ssize_t tree, capacity = 1
    for tree in range(model.n_trees):
        capacity += model.trees[tree].n_splits * (model.trees[tree].n_splits // 64 + 1)
    cdef uint8_t[:, ::1] storage = np.empty((capacity, sizeof(MaskedSplit)), np.uint8)
    cdef Py_ssize_t[::1] keys = np.empty(capacity, np.intp)
    cdef Py_ssize_t n = list_splits(engine, <MaskedSplit*>&storage[0, 0], &keys[0])
    order = np.argsort(keys[:n], kind="stable")
    cdef Py_ssize_t[::1] starts = keys.base[order].searchsorted(np.arange(n_inner + 1) << 8)
    storage = storage.base.take(np.append(order, 0), axis=0)

    engine.by_bin = <BinMasks**>arena_alloc_or_raise(&engine.arena, n_inner * sizeof(BinMasks*))
    for inner in range(n_inner):
        compile_feature(
            engine, inner, <MaskedSplit*>&storage[starts[inner], 0],
            starts[inner + 1] - starts[inner],
        )
        if engine.n_mask_bytes > ALWAYS_ALLOWED_BYTES + MAX_BYTES_PER_SPLIT * n:
            return None
    return engine


cdef int place_trees(BitvectorForest engine) except -1:
    cdef const BinnedTrees* model = &engine.forest.compiled
    cdef Py_ssize_t tree, n_leaves, bit = 0
    engine.first_bits = <Py_ssize_t*>arena_alloc_or_raise(
        &engine.arena, model.n_trees * sizeof(Py_ssize_t)
    )
    for tree in range(model.n_trees):
        n_leaves = model.trees[tree].n_splits + 1
        if (bit & 63) + n_leaves > 64:
            bit = (bit + 63) & -64
        engine.first_bits[tree] = bit
        bit += n_leaves
    engine.n_words = (bit + 63) >> 6
    return 0


cdef Py_ssize_t list_splits(BitvectorForest engine, MaskedSplit* listed, Py_ssize_t* keys) noexcept:
    """The keys order the splits by feature, and then by the last bin that goes left."""
    cdef const BinnedTrees* model = &engine.forest.compiled
    cdef const BinnedSplit* split
    cdef const int32_t* categories
    cdef MaskedSplit masked
    cdef Py_ssize_t tree, i, key, start, stop, n_bits, n = 0
    for tree in range(model.n_trees):
        categories = model.trees[tree].categories
        for i in range(model.trees[tree].n_splits):
            split = model.trees[tree].splits + i
            if split.condition < model.n_conditions:
                masked.conditions, masked.n_conditions = &split.condition, 1
                key = sort_key(model.conditions[split.condition])
            else:
                masked.conditions, masked.n_conditions = categories + 2, categories[0]
                key = <Py_ssize_t>categories[1] << 8
                categories += categories[0] + 2
            start = engine.first_bits[tree] + split.node
            stop = engine.first_bits[tree] + split.right_child
            while start < stop:
                n_bits = min(stop - start, 64 - (start & 63))
                masked.mask = WordMask(~(~0ULL >> (64 - n_bits) << (start & 63)), start >> 6)
                listed[n], keys[n] = masked, key
                start, n = start + n_bits, n + 1
    return n


cdef inline Py_ssize_t sort_key(BinRange condition) noexcept:
    return <Py_ssize_t>condition.feature << 8 | <uint8_t>(condition.first + condition.span)


cdef int compile_feature(
    BitvectorForest engine, Py_ssize_t inner, const MaskedSplit* splits, Py_ssize_t n_splits
) except -1:
    cdef BinnedForest forest = engine.forest
    cdef Py_ssize_t n_bins = forest.bin_mapper.count_edges(forest.features.to_real[inner]) + 2
    cdef Py_ssize_t n_ordered = 0 if forest.features.is_categorical[inner] else n_bins - 1
    cdef BinMasks* by_bin = <BinMasks*>arena_alloc_or_raise(
        &engine.arena, n_bins * sizeof(BinMasks)
    )
    cdef WordMask* right = <WordMask*>arena_alloc_or_raise(
        &engine.arena, n_splits * sizeof(WordMask)
    )
    cdef Py_ssize_t i, own_bin, n_right
    cdef BinMasks masks
    engine.by_bin[inner] = by_bin
    for own_bin in range(n_ordered, n_bins):  # a category, or the missing bin
        n_right = 0
        for i in range(n_splits):
            right[n_right] = splits[i].mask
            n_right += goes_right(splits + i, forest.compiled.conditions, own_bin)
        masks = merge_if_many(engine, BinMasks(NULL, right, n_right))
        masks.others = <WordMask*>memcpy(
            arena_alloc_or_raise(&engine.arena, masks.n_others * sizeof(WordMask)), right,
            masks.n_others * sizeof(WordMask),
        )
        engine.n_mask_bytes += masks.n_others * sizeof(WordMask)
        by_bin[own_bin] = masks
    # A bin of numbers sends right all that the bin before it does, and the next few splits.
    masks, i = BinMasks(NULL, right, 0), 0
    for own_bin in range(n_ordered):
        while i < n_splits and goes_right(splits + i, forest.compiled.conditions, own_bin):
            right[i] = splits[i].mask
            masks.n_others, i = masks.n_others + 1, i + 1
        masks = merge_if_many(engine, masks)
        by_bin[own_bin] = masks
    return 0


cdef inline bint goes_right(
    const MaskedSplit* split, const BinRange* conditions, uint8_t own_bin
) noexcept:
    cdef Py_ssize_t i
    cdef BinRange condition
    for i in range(split.n_conditions):
        condition = conditions[split.conditions[i]]
        if <uint8_t>(own_bin - condition.first) <= condition.span:
            return False
    return True


cdef BinMasks merge_if_many(BitvectorForest engine, BinMasks masks) except *:
    cdef Py_ssize_t i, n_bytes = engine.n_words * sizeof(uint64_t)
    if masks.n_others <= max(engine.n_words - WORDS_PER_LOOP, 0) // WORDS_PER_WORD_MASK:
        return masks
    cdef uint64_t* merged = <uint64_t*>arena_alloc_aligned(&engine.arena, n_bytes)
    if merged == NULL:
        raise MemoryError
    engine.n_mask_bytes += n_bytes
    if masks.merged == NULL:
        memset(merged, -1, n_bytes)
    else:
        memcpy(merged, masks.merged, n_bytes)
    for i in range(masks.n_others):
        merged[masks.others[i].word] &= masks.others[i].kept
    return BinMasks(merged, masks.others + masks.n_others, 0)


cdef bint predict_bitvector_rows(
    BitvectorForest engine, const InputRows* rows, double* values
) noexcept nogil:
    cdef Py_ssize_t row, n_inner = engine.forest.features.n_inner
    cdef Py_ssize_t n_outputs = engine.forest.compiled.n_outputs
    cdef uint64_t* leaves = <uint64_t*>malloc((engine.n_words + 2 * n_inner + 3) * sizeof(uint64_t))
    if leaves == NULL:
        return False
    cdef const BinMasks** found = <const BinMasks**>(leaves + engine.n_words)
    memset(values, 0, rows.n_rows * n_outputs * sizeof(double))
    for row in range(rows.n_rows):
        find_masks(engine, rows, row, found)
        apply_masks(found, n_inner, engine.n_words, <LeafMask*>(found + n_inner), leaves)
        sum_leaves(&engine.forest.compiled, engine.first_bits, leaves, values + row * n_outputs)
    free(leaves)
    return True


cdef inline void find_masks(
    BitvectorForest engine, const InputRows* rows, Py_ssize_t row, const BinMasks** found
) noexcept nogil:
    cdef Py_ssize_t inner, feature
    cdef ColumnView column
    cdef ExactValue value
    for inner in range(engine.forest.features.n_inner):
        feature = engine.forest.features.to_real[inner]
        column = input_column(rows, engine.forest.sources[feature])
        value = exact_at(&column, row)
        found[inner] = engine.by_bin[inner] + engine.forest.bin_mapper.value_to_bin(feature, value)


cdef inline void apply_masks(
    const BinMasks** found, Py_ssize_t n_features, Py_ssize_t n_words, LeafMask* merged,
    uint64_t* leaves,
) noexcept nogil:
    cdef Py_ssize_t inner, i, n_merged = 0
    cdef BinMasks masks
    memset(leaves, -1, n_words * sizeof(uint64_t))
    for inner in range(n_features):
        masks = found[inner][0]
        merged[n_merged] = masks.merged
        n_merged += masks.merged != NULL
        for i in range(masks.n_others):
            leaves[masks.others[i].word] &= masks.others[i].kept
    while n_merged & 3:
        merged[n_merged], n_merged = merged[0], n_merged + 1
    kernels.intersect_masks(merged, n_merged, n_words, leaves)


cdef inline void sum_leaves(
    const BinnedTrees* model, const Py_ssize_t* first_bits, const uint64_t* leaves, double* sums
) noexcept nogil:
    cdef const BinnedTree* trees = model.trees
    cdef LeafVector[TREES_PER_SUM] vectors
    cdef Py_ssize_t tree = 0, i, n, output, width = model.n_outputs
    cdef double total
    while tree < model.n_trees:
        if model.has_vector_leaves:
            n = min(model.n_trees - tree, <Py_ssize_t>TREES_PER_SUM)
            for i in range(n):
                vectors[i] = trees[tree].values + first_leaf(leaves, first_bits[tree]) * width
                tree += 1
            kernels.add_leaf_vectors(vectors, n, 1, width, sums)
            continue
        output, total = trees[tree].output, 0
        while tree < model.n_trees and trees[tree].output == output:
            total += trees[tree].values[first_leaf(leaves, first_bits[tree])]
            tree += 1
        sums[output] = total


cdef inline Py_ssize_t first_leaf(const uint64_t* leaves, size_t first_bit) noexcept nogil:
    """No split clears a tree's last leaf, so there is one."""
    cdef const uint64_t* word = leaves + (first_bit >> 6)
    cdef uint64_t bits = word[0] >> (first_bit & 63)
    cdef Py_ssize_t n_before = 0
    while not bits:
        word, n_before = word + 1, n_before + 64
        bits = word[0]
    return n_before + lowest_bit(bits)
