"""Compiles trees into the splits and merges that the TreeSHAP kernel runs."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

from ..base.arena cimport arena_alloc, arena_alloc_or_raise, arena_alloc_zeroed, arena_free
from ..tree.feature_map cimport add_split_feature, allocate_feature_map
from ..tree.tree_view cimport EVERY_CHILD, NO_CHILD, THRESHOLD, TreeNodes, TreeView
from .quadrature cimport count_points, find_points


cdef struct BranchRange:  # of one node; a split if it has two or more
    Py_ssize_t node, start, stop


cdef struct CompileFrame:  # a split on the current path
    ShapSplit* split
    Py_ssize_t node
    BranchRange[2] sides
    Py_ssize_t n_entered  # of the sides
    Py_ssize_t[2] starts  # of the sides' entries in `values`
    Py_ssize_t n_distinct  # columns, down to this split


@cython.final
cdef class ShapPrograms:
    """Trees of the same table, ready to explain. Outputs before `first_output` are left out."""

    def __cinit__(self, list trees not None, Py_ssize_t first_output):
        cdef const TreeNodes* first = &(<TreeView?>trees[0]).nodes
        cdef Py_ssize_t i
        self.trees, self.n_trees = list(trees), len(trees)
        self.n_outputs = first.n_values - first_output
        self.expected_values = np.zeros(self.n_outputs)
        self.programs = <ShapProgram*>arena_alloc_zeroed(
            &self.arena, self.n_trees * sizeof(ShapProgram)
        )
        self.n_categories = <Py_ssize_t*>arena_alloc_zeroed(
            &self.arena, first.n_features * sizeof(Py_ssize_t)
        )
        allocate_feature_map(&self.features, first.n_features, &self.arena)
        cdef ShapCompiler compiler = ShapCompiler(self, first.n_features, first_output)
        for i in range(self.n_trees):
            compiler.compile_tree(&(<TreeView?>trees[i]).nodes, &self.programs[i])
            PyErr_CheckSignals()

    def __dealloc__(self):
        arena_free(&self.arena)


@cython.final
@cython.internal
cdef class ShapCompiler:
    """Compiles one tree after another, depth first."""

    cdef ShapPrograms compiled
    cdef double[::1] expected_values
    cdef Py_ssize_t first_output
    cdef int32_t[::1] last_edges  # by feature
    cdef dict quadratures  # by number of points, their address

    cdef Arena scratch  # this and all below are for one tree
    cdef const TreeNodes* nodes
    cdef ShapProgram* program
    cdef CompileFrame* path  # by level
    cdef Py_ssize_t level, max_distinct
    cdef SubtreeValue* values  # a stack: for each finished side, a run in order of output
    cdef int32_t* free_buffers
    cdef Py_ssize_t n_stacked, n_free, n_buffers, merge_capacity

    def __cinit__(self, ShapPrograms compiled, Py_ssize_t n_features, Py_ssize_t first_output):
        self.compiled, self.expected_values = compiled, compiled.expected_values
        self.first_output, self.quadratures = first_output, {}
        self.last_edges = np.zeros(n_features, np.int32)

    def __dealloc__(self):
        arena_free(&self.scratch)

    cdef int compile_tree(self, const TreeNodes* nodes, ShapProgram* program) except -1:
        cdef ShapPrograms compiled = self.compiled
        cdef Py_ssize_t i
        self.nodes, self.program = nodes, program
        with nogil:
            self.allocate()
            if self.has_memory():
                self.traverse()
                self.move_merges(&compiled.arena, program.n_merges)
        if not self.has_memory():
            raise MemoryError
        for i in range(self.n_stacked):
            self.expected_values[self.values[i].output] += self.values[i].mean
        self.choose_points()
        compiled.n_buffers = max(compiled.n_buffers, self.n_buffers)
        compiled.max_points = max(compiled.max_points, program.n_points)
        compiled.n_operations += (program.n_splits + program.n_merges) * program.n_points
        arena_free(&self.scratch)
        return 0

    cdef inline bint has_memory(self) noexcept nogil:
        return not (self.scratch.exhausted or self.compiled.arena.exhausted)

    cdef void allocate(self) noexcept nogil:
        cdef Py_ssize_t node, n_splits = 0, n_values = self.nodes.value_start[self.nodes.size]
        for node in range(self.nodes.size):
            n_splits += max(all_branches(self.nodes, node).stop - 1, 0)
        self.program.splits = <ShapSplit*>arena_alloc_zeroed(
            &self.compiled.arena, n_splits * sizeof(ShapSplit)
        )
        self.path = <CompileFrame*>arena_alloc(&self.scratch, (n_splits + 1) * sizeof(CompileFrame))
        self.values = <SubtreeValue*>arena_alloc(&self.scratch, n_values * sizeof(SubtreeValue))
        self.free_buffers = <int32_t*>arena_alloc(&self.scratch, n_values * sizeof(int32_t))
        self.max_distinct = self.n_stacked = self.n_free = self.n_buffers = 0
        self.move_merges(&self.scratch, n_splits)

    cdef void move_merges(self, Arena* arena, Py_ssize_t capacity) noexcept nogil:
        cdef ShapMerge* merges = <ShapMerge*>arena_alloc(arena, capacity * sizeof(ShapMerge))
        if merges != NULL and self.program.n_merges:
            memcpy(merges, self.program.merges, self.program.n_merges * sizeof(ShapMerge))
        if merges != NULL:
            self.program.merges, self.merge_capacity = merges, capacity

    cdef void traverse(self) noexcept nogil:
        cdef CompileFrame* frame
        self.path[0].n_distinct = 0
        self.enter(all_branches(self.nodes, 0), 0)
        while self.level and self.has_memory():
            frame = &self.path[self.level]
            if frame.n_entered == 2:
                self.merge_sides(frame)
                self.last_edges[self.nodes.feature[frame.node]] = frame.split.last_edge
                self.level -= 1
                continue
            frame.starts[frame.n_entered] = self.n_stacked
            self.last_edges[self.nodes.feature[frame.node]] = 2 * self.level + frame.n_entered
            frame.n_entered += 1
            self.enter(frame.sides[frame.n_entered - 1], 2 * self.level + frame.n_entered - 1)

    cdef inline void enter(self, BranchRange branches, int32_t edge) noexcept nogil:
        cdef const TreeNodes* nodes = self.nodes
        cdef Py_ssize_t i
        if branches.stop - branches.start == 1 and branches.start < nodes.n_children[branches.node]:
            branches = all_branches(nodes, nodes.first_child[branches.node] + branches.start)
        if branches.stop - branches.start > 1:
            self.add_split(branches, edge)
            return
        for i in range(nodes.value_start[branches.node], nodes.value_start[branches.node + 1]):
            if nodes.value_index[i] >= self.first_output and nodes.value_data[i] != 0:
                self.values[self.n_stacked] = SubtreeValue(
                    nodes.value_data[i], CONSTANT, nodes.value_index[i] - self.first_output
                )
                self.n_stacked += 1

    cdef inline void add_split(self, BranchRange branches, int32_t edge) noexcept nogil:
        cdef const TreeNodes* nodes = self.nodes
        cdef Py_ssize_t node = branches.node, n = nodes.n_children[node]
        cdef Py_ssize_t middle = n if branches.stop > n else (branches.start + branches.stop) // 2
        cdef Py_ssize_t missing = nodes.missing_child[node], feature = nodes.feature[node]
        cdef bint goes_left = 0 <= missing < middle
        cdef ShapSplit* split = &self.program.splits[self.program.n_splits]
        cdef CompileFrame* frame = &self.path[self.level + 1]
        self.program.n_splits += 1
        self.level += 1
        split.inner = add_split_feature(&self.compiled.features, nodes, node)
        split.edge_in, split.last_edge = edge, self.last_edges[feature]
        split.fraction = left_fraction(nodes, branches, middle)
        split.missing = split.fraction if missing == EVERY_CHILD else <double>goes_left
        if nodes.kind[node] == THRESHOLD:
            self.set_threshold(split, nodes.first_child[node] + middle - 1)
        else:
            self.set_lists(split, branches, middle)

        frame.split, frame.node, frame.n_entered = split, node, 0
        frame.sides[0] = BranchRange(node, branches.start, middle)
        frame.sides[1] = BranchRange(node, middle, branches.stop)
        frame.n_distinct = self.path[self.level - 1].n_distinct + (split.last_edge == 0)
        self.max_distinct = max(self.max_distinct, frame.n_distinct)
        self.compiled.n_levels = max(self.compiled.n_levels, self.level)
        if split.last_edge and may_undo_fraction(nodes, self.path[split.last_edge >> 1].node, node):
            self.compiled.splits_fractions = True

    cdef inline void set_threshold(self, ShapSplit* split, Py_ssize_t child) noexcept nogil:
        split.threshold = self.nodes.upper[child]
        split.remainder = self.nodes.upper_remainder[child]
        split.kind = WIDE_NUMERIC if 2.0 ** 53 <= fabs(split.threshold) < INFINITY else NUMERIC
        self.compiled.has_wide_thresholds |= split.kind == WIDE_NUMERIC

    cdef void set_lists(
        self, ShapSplit* split, BranchRange branches, Py_ssize_t middle
    ) noexcept nogil:
        cdef const TreeNodes* nodes = self.nodes
        cdef const int64_t* starts = nodes.category_start + nodes.first_child[branches.node]
        cdef Py_ssize_t i, n = nodes.n_children[branches.node], first = starts[branches.start]
        cdef Py_ssize_t* n_categories = &self.compiled.n_categories[split.inner]
        cdef ShapLists* lists = <ShapLists*>arena_alloc(&self.compiled.arena, sizeof(ShapLists))
        if lists == NULL:
            return
        lists[0] = ShapLists(
            nodes.categories + first, starts[middle] - first, starts[min(branches.stop, n)] - first,
            <double>(middle == n) if starts[n - 1] == starts[n] else split.missing,
        )
        for i in range(lists.n_both):
            n_categories[0] = max(n_categories[0], lists.categories[i] + 1)
        split.kind, split.lists = CATEGORICAL, lists

    cdef inline void merge_sides(self, const CompileFrame* frame) noexcept nogil:
        """Merge the last two runs of `values` into one."""
        cdef ShapProgram* program = self.program
        cdef Py_ssize_t i = frame.starts[0], j = frame.starts[1], first = program.n_merges
        cdef int32_t output
        cdef ShapMerge* merge
        if first + self.n_stacked - i > self.merge_capacity:
            self.move_merges(&self.scratch, 2 * (first + self.n_stacked - i))
        while (i < frame.starts[1] or j < self.n_stacked) and self.has_memory():
            output = self.values[i if i < frame.starts[1] else j].output
            output = min(output, self.values[j if j < self.n_stacked else i].output)
            merge = &program.merges[program.n_merges]
            merge.left = self.next_for_output(&i, frame.starts[1], output)
            merge.right = self.next_for_output(&j, self.n_stacked, output)
            merge.level, merge.buffer = self.level, self.buffer_for(merge)
            program.n_merges += 1
        program.splits[program.n_splits - 1].n_merges += program.n_merges - first
        self.n_stacked = frame.starts[0]
        for i in range(first, program.n_merges):
            merge = &program.merges[i]
            self.values[self.n_stacked] = SubtreeValue(
                merge.right.mean + frame.split.fraction * (merge.left.mean - merge.right.mean),
                merge.buffer, merge.left.output,
            )
            self.n_stacked += 1

    cdef inline SubtreeValue next_for_output(
        self, Py_ssize_t* index, Py_ssize_t stop, int32_t output
    ) noexcept nogil:
        """The next value of a run, if it is for this output; otherwise zero."""
        if index[0] == stop or self.values[index[0]].output != output:
            return SubtreeValue(0, CONSTANT, output)
        index[0] += 1
        return self.values[index[0] - 1]

    cdef inline int32_t buffer_for(self, const ShapMerge* merge) noexcept nogil:
        cdef int32_t kept = max(merge.left.buffer, merge.right.buffer)
        cdef int32_t freed = min(merge.left.buffer, merge.right.buffer)
        if freed != CONSTANT:
            self.free_buffers[self.n_free] = freed
            self.n_free += 1
        if kept != CONSTANT:
            return kept
        if self.n_free:
            self.n_free -= 1
            return self.free_buffers[self.n_free]
        self.n_buffers += 1
        return self.n_buffers - 1

    cdef int choose_points(self) except -1:
        cdef Py_ssize_t n = count_points(self.max_distinct)
        cdef double* points
        if n not in self.quadratures:
            points = <double*>arena_alloc_or_raise(&self.compiled.arena, 2 * n * sizeof(double))
            find_points(n, points, points + n)
            self.quadratures[n] = <size_t>points
        points = <double*><size_t>self.quadratures[n]
        self.program.n_points, self.program.points, self.program.weights = n, points, points + n
        return 0


cdef inline BranchRange all_branches(const TreeNodes* nodes, Py_ssize_t node) noexcept nogil:
    return BranchRange(node, 0, nodes.n_children[node] + (nodes.missing_child[node] == NO_CHILD))


cdef inline double left_fraction(
    const TreeNodes* nodes, BranchRange branches, Py_ssize_t middle
) noexcept nogil:
    """The fraction of the weight before `middle`, or of the branches if none has any weight."""
    cdef const double* weights = nodes.weight + nodes.first_child[branches.node]
    cdef Py_ssize_t i, stop = min(branches.stop, nodes.n_children[branches.node])
    cdef double max_weight = 0, left = 0, total = 0
    for i in range(branches.start, stop):
        max_weight = max(max_weight, weights[i])
    for i in range(branches.start, stop):
        total += weights[i] / max_weight if max_weight else 1  # the weights' own sum may overflow
        left = total if i < middle else left
    return left / total


cdef inline bint may_undo_fraction(
    const TreeNodes* nodes, Py_ssize_t above, Py_ssize_t node
) noexcept nogil:
    """Whether a value that `above` sends down EVERY_CHILD may take a single branch of `node`."""
    return above != node and nodes.missing_child[above] == EVERY_CHILD and not (
        nodes.missing_child[node] == EVERY_CHILD and nodes.kind[above] == THRESHOLD
    )
