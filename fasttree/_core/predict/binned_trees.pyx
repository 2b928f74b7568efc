"""Compile small trees to conditions on bins."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

from ..base.arena cimport arena_alloc_or_raise, arena_free
from ..data.matrix cimport ExactValue
from ..tree.feature_map cimport add_split_feature, allocate_feature_map
from ..tree.tree_view cimport CATEGORY_SET, LEAF, TreeNodes, TreeView


cdef struct ConditionUses:  # every use of a condition, and where its number is to be written
    int64_t* keys
    int32_t** places
    Py_ssize_t size


@cython.final
cdef class BinnedForest:
    """Binary trees of at most 256 leaves, whose splits each have one child for missing values.

    Each tree has one output, or else all the trees have vector leaves.
    The first child of a categorical split lists its categories, and the second lists none.
    `bin_mapper` has every threshold and every listed category, and no others.
    `sources` ascends, and gives the input column of each feature. Every column has a feature, and
    if it has several, the trees split on them all.
    """

    def __cinit__(self, list trees not None, BinMapper bin_mapper not None, sources):
        cdef const TreeNodes* first = &(<TreeView?>trees[0]).nodes
        cdef BinnedTrees* model = &self.compiled
        self.bin_mapper, self.sources = bin_mapper, sources
        model.n_trees, model.n_outputs = len(trees), first.n_values
        model.has_vector_leaves = first.value_start[first.size] > first.size
        allocate_feature_map(&self.features, first.n_features, &self.arena)
        by_output = sorted(trees, key=lambda tree: (<TreeView?>tree).nodes.value_index[0])
        compile_trees(self, by_output)
        map_columns(self)

    def __dealloc__(self):
        arena_free(&self.arena)


cdef int compile_trees(BinnedForest forest, list trees) except -1:
    cdef BinnedTrees* model = &forest.compiled
    cdef Py_ssize_t i, capacity = 0
    cdef TreeView tree
    for tree in trees:
        capacity += tree.nodes.size + tree.nodes.category_start[tree.nodes.size]
    cdef int64_t[::1] keys = np.empty(capacity, np.int64)
    cdef Py_ssize_t[::1] places = np.empty(capacity, np.intp)
    cdef ConditionUses uses = ConditionUses(&keys[0], <int32_t**>&places[0], 0)
    model.trees = <BinnedTree*>arena_alloc_or_raise(&forest.arena, len(trees) * sizeof(BinnedTree))
    for i, tree in enumerate(trees):
        compile_tree(forest, model.trees + i, &tree.nodes, &uses)
    number_conditions(forest, keys.base[:uses.size], uses.places)
    return 0


cdef int compile_tree(
    BinnedForest forest, BinnedTree* tree, const TreeNodes* nodes, ConditionUses* uses
) except -1:
    """Until the conditions are numbered, a categorical split holds the complement of its set."""
    cdef Py_ssize_t node, left, n_splits = nodes.size // 2
    cdef Py_ssize_t width = nodes.n_values if forest.compiled.has_vector_leaves else 1
    cdef Arena* arena = &forest.arena
    cdef BinnedSplit* split = <BinnedSplit*>arena_alloc_or_raise(
        arena, n_splits * sizeof(BinnedSplit)
    )
    cdef double* values = <double*>arena_alloc_or_raise(
        arena, (n_splits + 1) * width * sizeof(double)
    )
    cdef Py_ssize_t n_listed = nodes.category_start[nodes.size]
    cdef int32_t[2 * MAX_LEAVES] n_leaves, first_leaf
    for node in reversed(range(nodes.size)):
        left = nodes.first_child[node]
        n_leaves[node] = 1 if nodes.kind[node] == LEAF else n_leaves[left] + n_leaves[left + 1]
        n_listed += 3 * (nodes.kind[node] == CATEGORY_SET)  # with the missing bin
    cdef int32_t* categories = <int32_t*>arena_alloc_or_raise(arena, n_listed * sizeof(int32_t))
    tree[0] = BinnedTree(split, categories, values, n_splits, 0, nodes.value_index[0])
    first_leaf[0] = 0
    for node in range(nodes.size):
        if nodes.kind[node] == LEAF:
            memcpy(
                values + first_leaf[node] * width, nodes.value_data + node * width,
                width * sizeof(double),
            )
            continue
        left = nodes.first_child[node]
        first_leaf[left], first_leaf[left + 1] = first_leaf[node], first_leaf[node] + n_leaves[left]
        split[0] = BinnedSplit(~tree.n_sets, first_leaf[left], first_leaf[left + 1])
        if nodes.kind[node] == CATEGORY_SET:
            use_categories(forest, nodes, node, uses, categories)
            categories += categories[0] + 2
            tree.n_sets += 1
        else:
            use_threshold(forest, nodes, node, uses, &split.condition)
        split += 1
    return 0


cdef void use_threshold(
    BinnedForest forest, const TreeNodes* nodes, Py_ssize_t node, ConditionUses* uses,
    int32_t* place,
) noexcept:
    cdef Py_ssize_t feature = nodes.feature[node], left = nodes.first_child[node]
    cdef ExactValue upper = ExactValue(nodes.upper[left], nodes.upper_remainder[left])
    cdef uint8_t first = 0, last = forest.bin_mapper.value_to_bin(feature, upper)
    if nodes.missing_child[node] == 0:
        first = forest.bin_mapper.count_edges(feature) + 1
    add_use(uses, add_split_feature(&forest.features, nodes, node), first, last, place)


cdef void use_categories(
    BinnedForest forest, const TreeNodes* nodes, Py_ssize_t node, ConditionUses* uses,
    int32_t* listed,
) noexcept:
    cdef Py_ssize_t i, feature = nodes.feature[node], left = nodes.first_child[node]
    cdef int32_t inner = add_split_feature(&forest.features, nodes, node)
    cdef uint8_t own_bin
    listed[0], listed[1] = 0, inner
    for i in range(nodes.category_start[left], nodes.category_start[left + 1]):
        own_bin = forest.bin_mapper.value_to_bin(feature, ExactValue(nodes.categories[i], 0))
        listed[0] += 1
        add_use(uses, inner, own_bin, own_bin, listed + 1 + listed[0])
    if nodes.missing_child[node] == 0:
        own_bin = forest.bin_mapper.count_edges(feature) + 1
        listed[0] += 1
        add_use(uses, inner, own_bin, own_bin, listed + 1 + listed[0])


cdef inline void add_use(
    ConditionUses* uses, int64_t inner, uint8_t first, uint8_t last, int32_t* place
) noexcept:
    uses.keys[uses.size] = inner << 16 | first << 8 | <uint8_t>(last - first)
    uses.places[uses.size] = place
    uses.size += 1


cdef int number_conditions(BinnedForest forest, keys, int32_t** places) except -1:
    cdef BinnedTrees* model = &forest.compiled
    cdef const int64_t[::1] distinct
    cdef const Py_ssize_t[::1] numbers
    cdef Py_ssize_t i, tree
    cdef BinnedSplit* splits
    distinct, numbers = np.unique(keys, return_inverse=True)
    cdef BinRange* conditions = <BinRange*>arena_alloc_or_raise(
        &forest.arena, len(distinct) * sizeof(BinRange)
    )
    model.conditions, model.n_conditions = conditions, len(distinct)
    for i in range(len(distinct)):
        conditions[i] = BinRange(distinct[i] & 255, distinct[i] >> 8 & 255, distinct[i] >> 16)
    for i in range(len(numbers)):
        places[i][0] = numbers[i]
    for tree in range(model.n_trees):
        splits = <BinnedSplit*>model.trees[tree].splits
        for i in range(model.trees[tree].n_splits):
            if splits[i].condition < 0:
                splits[i].condition = model.n_conditions + ~splits[i].condition
    return 0


cdef int map_columns(BinnedForest forest) except -1:
    cdef Py_ssize_t i, run = 0, previous = -1, n_features = len(forest.sources)
    forest.first_inner = <int32_t*>arena_alloc_or_raise(&forest.arena, n_features * sizeof(int32_t))
    for i in reversed(range(n_features)):
        forest.first_inner[forest.sources[i]] = forest.features.to_inner[i]
        run = run + 1 if forest.sources[i] == previous else 1
        previous = forest.sources[i]
        forest.max_features_per_column = max(forest.max_features_per_column, run)
    return 0
