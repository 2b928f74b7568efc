"""The compiled model: trees in the layouts of the prediction engines, and the choice among them."""

cimport cython

from ..base.arena cimport arena_alloc, arena_free
from ..base.fast_paths cimport fast_paths
from ..tree.feature_map cimport add_split_feature, allocate_feature_map
from ..tree.tree_view cimport EVERY_CHILD, LEAF, TreeView, best_class
from .engine_generic cimport compile_generic
from .engine_packed cimport compile_packed
from .engine_sparse cimport compile_sparse
from .fractional cimport max_fractional_stack


@cython.final
cdef class CompiledModel:
    """Trees that are ready to predict the mean of their leaf values, or else the sum.

    Given `votes`, each tree predicts its vote for its most probable class, and zero for the others.
    """

    def __cinit__(self, list trees not None, votes=None, bint average=True):
        cdef const TreeNodes* first = &(<TreeView?>trees[0]).nodes
        cdef CompiledTrees* model = &self.compiled
        cdef Py_ssize_t tree, n_trees = len(trees)
        self.views, model.n_trees, model.n_values = list(trees), n_trees, first.n_values
        model.trees = <const TreeNodes**>arena_alloc(&self.arena, n_trees * sizeof(TreeNodes*))
        model.best_classes = <int32_t**>arena_alloc(&self.arena, n_trees * sizeof(int32_t*))
        model.generic = <GenericTree*>arena_alloc(&self.arena, n_trees * sizeof(GenericTree))
        model.sparse = <SparseTree*>arena_alloc(&self.arena, n_trees * sizeof(SparseTree))
        model.max_remaining_lead = <double*>arena_alloc(&self.arena, (n_trees + 1) * sizeof(double))
        if votes is not None:
            model.votes = <double*>arena_alloc(&self.arena, n_trees * sizeof(double))
        allocate_feature_map(&model.features, first.n_features, &self.arena)
        model.has_vector_leaves = first.n_values > 1 and votes is None
        for tree in range(n_trees):
            self.add_tree(tree, &(<TreeView?>trees[tree]).nodes)
            if votes is not None:
                model.votes[tree] = votes[tree]
            model.divisor += 1 if votes is None else model.votes[tree]
        if not average:
            model.divisor = 1
        compile_packed(&model.packed, model.trees, n_trees, &model.features, &self.arena)
        if model.packed.nodes != NULL:
            find_remaining_leads(model)

    def __dealloc__(self):
        arena_free(&self.arena)

    @property
    def is_packed(self):
        """Whether dense rows go to the packed engine."""
        return self.compiled.packed.nodes != NULL and fast_paths.packed_engine

    cdef int add_tree(self, Py_ssize_t tree, const TreeNodes* nodes) except -1:
        """Record what all the engines need to know about a tree."""
        cdef CompiledTrees* model = &self.compiled
        cdef int32_t* best = <int32_t*>arena_alloc(&self.arena, nodes.size * sizeof(int32_t))
        cdef const int32_t* to_inner = model.features.to_inner
        cdef Py_ssize_t node
        cdef bint is_fractional = False
        if self.arena.exhausted:
            raise MemoryError
        model.trees[tree], model.best_classes[tree] = nodes, best
        if (nodes.n_features, nodes.n_values) != (model.trees[0].n_features, model.n_values):
            raise ValueError("the trees do not all have the same columns and values")
        for node in range(nodes.size):
            is_fractional |= nodes.missing_child[node] == EVERY_CHILD
            if (nodes.kind[node] != LEAF) & (to_inner[max(nodes.feature[node], 0)] < 0):
                add_split_feature(&model.features, nodes, node)
        if is_fractional or nodes.value_start[nodes.size] < nodes.size * nodes.n_values:
            model.has_vector_leaves = False
        if is_fractional:
            model.stack_size = max(model.stack_size, max_fractional_stack(nodes, best))
        for node in range(nodes.size):
            if nodes.n_values == 1:
                best[node] = 0
            elif nodes.kind[node] == LEAF or nodes.missing_child[node] < 0:
                best[node] = best_class(nodes, node) ^ -<int32_t>(not is_pure_leaf(nodes, node))
        return 0

    @cython.critical_section
    cdef Engine choose_engine(self, bint sparse, bint may_pack) except *:
        """The engine for sparse or for dense rows, compiled."""
        cdef CompiledTrees* model = &self.compiled
        cdef Py_ssize_t tree
        self.arena.exhausted = False  # an earlier call may have run out of memory
        if sparse and not fast_paths.sparse_engine:
            return REFERENCE
        if sparse:
            for tree in range(self.n_sparse, model.n_trees):
                compile_sparse(model.sparse + tree, model.trees[tree], &model.features, &self.arena)
                self.n_sparse += 1
            return SPARSE
        if may_pack and model.packed.nodes != NULL and fast_paths.packed_engine:
            return PACKED
        for tree in range(self.n_generic, model.n_trees):
            compile_generic(model.generic + tree, model.trees[tree], &model.features, &self.arena)
            model.has_wide_thresholds |= model.generic[tree].has_wide_thresholds
            self.n_generic += 1
        return GENERIC


cdef inline bint is_pure_leaf(const TreeNodes* nodes, Py_ssize_t node) noexcept:
    cdef Py_ssize_t start = nodes.value_start[node]
    return (
        nodes.kind[node] == LEAF and nodes.value_start[node + 1] <= start + 1
        and nodes.value_data[start] == 1
    )


cdef void find_remaining_leads(CompiledTrees* model) noexcept:
    cdef Py_ssize_t tree
    model.max_remaining_lead[model.n_trees] = 0
    for tree in range(model.n_trees - 1, -1, -1):
        model.max_remaining_lead[tree] = model.max_remaining_lead[tree + 1] + (
            value_range(model.trees[tree]) if model.votes == NULL else model.votes[tree]
        )


cdef double value_range(const TreeNodes* nodes) noexcept:
    """Of the classes' values, including the zeros that are not stored."""
    cdef double lowest = 0, highest = 0
    cdef Py_ssize_t i
    for i in range(nodes.value_start[nodes.size] if nodes.n_values > 1 else 0):
        lowest, highest = min(lowest, nodes.value_data[i]), max(highest, nodes.value_data[i])
    return highest - lowest
