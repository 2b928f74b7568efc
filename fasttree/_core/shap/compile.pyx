"""Restate trees as the forks and merges that SHAP runs."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

from ..base.arena cimport arena_alloc, arena_alloc_zeroed, arena_free
from ..tree.tree_view cimport EVERY_CHILD, NO_CHILD, THRESHOLD, Nodes, TreeView
from .quadrature cimport count_points, find_points


cdef struct Branches:  # a run of one node's; it is a fork if there are two or more
    Py_ssize_t node, start, stop


cdef struct Frame:  # a fork on the current path
    Fork* fork
    Py_ssize_t node
    Branches[2] sides
    Py_ssize_t n_begun  # of the sides
    Py_ssize_t[2] starts  # of the sides' subtotals
    Py_ssize_t n_distinct  # columns, down to this fork


@cython.final
cdef class ShapPrograms:
    """Trees of the same table, ready to explain. Outputs before `first_output` are left out."""

    def __cinit__(self, list trees not None, Py_ssize_t first_output):
        cdef const Nodes* first = &(<TreeView?>trees[0]).nodes
        cdef Py_ssize_t i
        self.trees, self.n_trees = list(trees), len(trees)
        self.n_outputs = first.n_values - first_output
        self.expected_values = np.zeros(self.n_outputs)
        self.programs = <Program*>arena_alloc_zeroed(&self.arena, self.n_trees * sizeof(Program))
        self.features = <int32_t*>arena_alloc(&self.arena, first.n_features * sizeof(int32_t))
        self.n_categories = <Py_ssize_t*>arena_alloc_zeroed(
            &self.arena, first.n_features * sizeof(Py_ssize_t)
        )
        if self.arena.exhausted:
            raise MemoryError
        cdef Writer writer = Writer(self, first.n_features, first_output)
        for i in range(self.n_trees):
            writer.write(&(<TreeView?>trees[i]).nodes, &self.programs[i])
            PyErr_CheckSignals()

    def __dealloc__(self):
        arena_free(&self.arena)


@cython.final
@cython.internal
cdef class Writer:
    """Walks one tree after another, depth first."""

    cdef ShapPrograms whole
    cdef double[::1] expected_values
    cdef Py_ssize_t first_output
    cdef int32_t[::1] slots, last_ways  # by feature
    cdef dict rules  # by number of points, their address

    cdef Arena scratch  # this and all below are for one tree
    cdef const Nodes* nodes
    cdef Program* program
    cdef Frame* path  # by level
    cdef Py_ssize_t level, most_distinct
    cdef Subtotal* subtotals  # a stack, with a run in order of output for each finished side
    cdef int32_t* spare_buffers
    cdef Py_ssize_t n_subtotals, n_spare, n_buffers, room_for_merges

    def __cinit__(self, ShapPrograms whole, Py_ssize_t n_features, Py_ssize_t first_output):
        self.whole, self.expected_values, self.first_output, self.rules = whole, whole.expected_values, first_output, {}
        self.slots = np.full(n_features, -1, np.int32)
        self.last_ways = np.zeros(n_features, np.int32)

    def __dealloc__(self):
        arena_free(&self.scratch)

    cdef int write(self, const Nodes* nodes, Program* program) except -1:
        cdef ShapPrograms whole = self.whole
        cdef Py_ssize_t i
        self.nodes, self.program = nodes, program
        with nogil:
            self.allocate()
            if self.has_room():
                self.walk()
                self.move_merges(&whole.arena, program.n_merges)
        if not self.has_room():
            raise MemoryError
        for i in range(self.n_subtotals):
            self.expected_values[self.subtotals[i].output] += self.subtotals[i].mean
        self.choose_points()
        whole.n_buffers = max(whole.n_buffers, self.n_buffers)
        whole.most_points = max(whole.most_points, program.n_points)
        whole.n_operations += (program.n_forks + program.n_merges) * program.n_points
        arena_free(&self.scratch)
        return 0

    cdef inline bint has_room(self) noexcept nogil:
        return not (self.scratch.exhausted or self.whole.arena.exhausted)

    cdef void allocate(self) noexcept nogil:
        cdef Py_ssize_t node, n_forks = 0, n_held = self.nodes.value_start[self.nodes.size]
        for node in range(self.nodes.size):
            n_forks += max(all_branches(self.nodes, node).stop - 1, 0)
        self.program.forks = <Fork*>arena_alloc_zeroed(&self.whole.arena, n_forks * sizeof(Fork))
        self.path = <Frame*>arena_alloc(&self.scratch, (n_forks + 1) * sizeof(Frame))
        self.subtotals = <Subtotal*>arena_alloc(&self.scratch, n_held * sizeof(Subtotal))
        self.spare_buffers = <int32_t*>arena_alloc(&self.scratch, n_held * sizeof(int32_t))
        self.most_distinct = self.n_subtotals = self.n_spare = self.n_buffers = 0
        self.move_merges(&self.scratch, n_forks)

    cdef void move_merges(self, Arena* arena, Py_ssize_t room) noexcept nogil:
        cdef Merge* merges = <Merge*>arena_alloc(arena, room * sizeof(Merge))
        if merges != NULL and self.program.n_merges:
            memcpy(merges, self.program.merges, self.program.n_merges * sizeof(Merge))
        if merges != NULL:
            self.program.merges, self.room_for_merges = merges, room

    cdef void walk(self) noexcept nogil:
        cdef Frame* frame
        self.path[0].n_distinct = 0
        self.begin(all_branches(self.nodes, 0), 0)
        while self.level and self.has_room():
            frame = &self.path[self.level]
            if frame.n_begun == 2:
                self.merge_sides(frame)
                self.last_ways[self.nodes.feature[frame.node]] = frame.fork.last_way
                self.level -= 1
                continue
            frame.starts[frame.n_begun] = self.n_subtotals
            self.last_ways[self.nodes.feature[frame.node]] = 2 * self.level + frame.n_begun
            frame.n_begun += 1
            self.begin(frame.sides[frame.n_begun - 1], 2 * self.level + frame.n_begun - 1)

    cdef inline void begin(self, Branches run, int32_t way) noexcept nogil:
        cdef const Nodes* nodes = self.nodes
        cdef Py_ssize_t i
        if run.stop - run.start == 1 and run.start < nodes.n_children[run.node]:
            run = all_branches(nodes, nodes.first_child[run.node] + run.start)
        if run.stop - run.start > 1:
            self.add_fork(run, way)
            return
        for i in range(nodes.value_start[run.node], nodes.value_start[run.node + 1]):
            if nodes.value_index[i] >= self.first_output and nodes.value_data[i] != 0:
                self.subtotals[self.n_subtotals] = Subtotal(
                    nodes.value_data[i], CONSTANT, nodes.value_index[i] - self.first_output
                )
                self.n_subtotals += 1

    cdef inline void add_fork(self, Branches run, int32_t way) noexcept nogil:
        cdef const Nodes* nodes = self.nodes
        cdef Py_ssize_t node = run.node, n = nodes.n_children[node]
        cdef Py_ssize_t middle = n if run.stop > n else (run.start + run.stop) // 2
        cdef Py_ssize_t missing = nodes.missing_child[node], feature = nodes.feature[node]
        cdef Fork* fork = &self.program.forks[self.program.n_forks]
        cdef Frame* frame = &self.path[self.level + 1]
        self.program.n_forks += 1
        self.level += 1
        fork.slot, fork.way_in, fork.last_way = self.slot_of(feature), way, self.last_ways[feature]
        fork.share = share_before(nodes, run, middle)
        fork.missing = fork.share if missing == EVERY_CHILD else <double>(0 <= missing < middle)
        if nodes.kind[node] == THRESHOLD:
            self.set_bound(fork, nodes.first_child[node] + middle - 1)
        else:
            self.set_lists(fork, run, middle)

        frame.fork, frame.node, frame.n_begun = fork, node, 0
        frame.sides[0] = Branches(node, run.start, middle)
        frame.sides[1] = Branches(node, middle, run.stop)
        frame.n_distinct = self.path[self.level - 1].n_distinct + (fork.last_way == 0)
        self.most_distinct = max(self.most_distinct, frame.n_distinct)
        self.whole.n_levels = max(self.whole.n_levels, self.level)
        if fork.last_way and may_reunite(nodes, self.path[fork.last_way >> 1].node, node):
            self.whole.retests_blends = True

    cdef inline int32_t slot_of(self, Py_ssize_t feature) noexcept nogil:
        if self.slots[feature] < 0:
            self.slots[feature] = self.whole.n_slots
            self.whole.features[self.whole.n_slots] = feature
            self.whole.n_slots += 1
        return self.slots[feature]

    cdef inline void set_bound(self, Fork* fork, Py_ssize_t child) noexcept nogil:
        fork.bound, fork.remainder = self.nodes.upper[child], self.nodes.upper_remainder[child]
        fork.test = WIDE_BOUND if 2.0 ** 53 <= fabs(fork.bound) < INFINITY else BOUND
        self.whole.has_wide_bounds |= fork.test == WIDE_BOUND

    cdef void set_lists(self, Fork* fork, Branches run, Py_ssize_t middle) noexcept nogil:
        cdef const Nodes* nodes = self.nodes
        cdef const int64_t* starts = nodes.category_start + nodes.first_child[run.node]
        cdef Py_ssize_t i, n = nodes.n_children[run.node], first = starts[run.start]
        cdef Py_ssize_t* n_categories = &self.whole.n_categories[fork.slot]
        cdef Lists* lists = <Lists*>arena_alloc(&self.whole.arena, sizeof(Lists))
        if lists == NULL:
            return
        lists[0] = Lists(
            nodes.categories + first, starts[middle] - first, starts[min(run.stop, n)] - first,
            <double>(middle == n) if starts[n - 1] == starts[n] else fork.missing,
        )
        for i in range(lists.n_both):
            n_categories[0] = max(n_categories[0], lists.categories[i] + 1)
        fork.test, fork.lists = LISTS, lists

    cdef inline void merge_sides(self, const Frame* frame) noexcept nogil:
        """Replace the last two runs of subtotals with one."""
        cdef Program* program = self.program
        cdef Py_ssize_t i = frame.starts[0], j = frame.starts[1], first = program.n_merges
        cdef int32_t output
        cdef Merge* merge
        if first + self.n_subtotals - i > self.room_for_merges:
            self.move_merges(&self.scratch, 2 * (first + self.n_subtotals - i))
        while (i < frame.starts[1] or j < self.n_subtotals) and self.has_room():
            output = self.subtotals[i if i < frame.starts[1] else j].output
            output = min(output, self.subtotals[j if j < self.n_subtotals else i].output)
            merge = &program.merges[program.n_merges]
            merge.left = self.take(&i, frame.starts[1], output)
            merge.right = self.take(&j, self.n_subtotals, output)
            merge.level, merge.buffer = self.level, self.buffer_for(merge)
            program.n_merges += 1
        program.forks[program.n_forks - 1].n_merges += program.n_merges - first
        self.n_subtotals = frame.starts[0]
        for i in range(first, program.n_merges):
            merge = &program.merges[i]
            self.subtotals[self.n_subtotals] = Subtotal(
                merge.right.mean + frame.fork.share * (merge.left.mean - merge.right.mean),
                merge.buffer, merge.left.output,
            )
            self.n_subtotals += 1

    cdef inline Subtotal take(
        self, Py_ssize_t* place, Py_ssize_t stop, int32_t output
    ) noexcept nogil:
        """The next of a run, if it is for this output; otherwise zero."""
        if place[0] == stop or self.subtotals[place[0]].output != output:
            return Subtotal(0, CONSTANT, output)
        place[0] += 1
        return self.subtotals[place[0] - 1]

    cdef inline int32_t buffer_for(self, const Merge* merge) noexcept nogil:
        cdef int32_t kept = max(merge.left.buffer, merge.right.buffer)
        cdef int32_t freed = min(merge.left.buffer, merge.right.buffer)
        if freed != CONSTANT:
            self.spare_buffers[self.n_spare] = freed
            self.n_spare += 1
        if kept != CONSTANT:
            return kept
        if self.n_spare:
            self.n_spare -= 1
            return self.spare_buffers[self.n_spare]
        self.n_buffers += 1
        return self.n_buffers - 1

    cdef int choose_points(self) except -1:
        cdef Py_ssize_t n = count_points(self.most_distinct)
        cdef double* points
        if n not in self.rules:
            points = <double*>arena_alloc(&self.whole.arena, 2 * n * sizeof(double))
            if points == NULL:
                raise MemoryError
            find_points(n, points, points + n)
            self.rules[n] = <size_t>points
        points = <double*><size_t>self.rules[n]
        self.program.n_points, self.program.points, self.program.weights = n, points, points + n
        return 0


cdef inline Branches all_branches(const Nodes* nodes, Py_ssize_t node) noexcept nogil:
    return Branches(node, 0, nodes.n_children[node] + (nodes.missing_child[node] == NO_CHILD))


cdef inline double share_before(const Nodes* nodes, Branches run, Py_ssize_t middle) noexcept nogil:
    """By weight, or by number if none of the branches has any."""
    cdef const double* weights = nodes.weight + nodes.first_child[run.node]
    cdef Py_ssize_t i, stop = min(run.stop, nodes.n_children[run.node])
    cdef double heaviest = 0, left = 0, total = 0
    for i in range(run.start, stop):
        heaviest = max(heaviest, weights[i])
    for i in range(run.start, stop):
        total += weights[i] / heaviest if heaviest else 1  # the weights' own sum may overflow
        left = total if i < middle else left
    return left / total


cdef inline bint may_reunite(const Nodes* nodes, Py_ssize_t above, Py_ssize_t node) noexcept nogil:
    """Whether a value that one node divides among its children may take one child of the other."""
    return above != node and nodes.missing_child[above] == EVERY_CHILD and not (
        nodes.missing_child[node] == EVERY_CHILD and nodes.kind[above] == THRESHOLD
    )
