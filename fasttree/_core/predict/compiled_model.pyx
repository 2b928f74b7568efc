"""Compile trees into the steps, rungs or strands that prediction follows."""

cimport cython
from libc.math cimport fabs, isinf
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..base.arena cimport arena_alloc, arena_free
from ..tree.tree_view cimport CATEGORY_SET, EVERY_CHILD, LEAF, THRESHOLD, TreeView, best_class
from .engine_generic cimport COMPARE, GENERAL, LOOK_UP, SLOT_BITS, Bits
from .engine_packed cimport build_ladder
from .engine_sparse cimport string_beads
from .fractional cimport count_most_pending

cdef enum:
    MOST_BYTES = 1 << 30
    BYTES_PER_SET = 512  # these two cap a set's bits; past them, it is searched
    BYTES_PER_CATEGORY = 64


@cython.final
cdef class CompiledModel:
    """Trees, ready to predict. Given `votes`, each tree casts its own for its best class.

    Answers are averaged over the trees, unless it `sums` them.
    Tests turn `climbs` off to force an ensemble to be walked by its steps.
    """

    def __cinit__(self, list trees not None, votes=None, bint climbs=True, bint average=True):
        cdef const Nodes* first = &(<TreeView?>trees[0]).nodes
        cdef Py_ssize_t i
        self.trees, self.n_trees, self.n_values = list(trees), len(trees), first.n_values
        self.steps = <Steps*>arena_alloc(&self.arena, self.n_trees * sizeof(Steps))
        self.strands = <Strands*>arena_alloc(&self.arena, self.n_trees * sizeof(Strands))
        self.features = <int32_t*>arena_alloc(&self.arena, first.n_features * sizeof(int32_t))
        self.slots = <int32_t*>arena_alloc(&self.arena, first.n_features * sizeof(int32_t))
        self.categorical = <uint8_t*>arena_alloc(&self.arena, first.n_features)
        if votes is not None:
            self.votes = <double*>arena_alloc(&self.arena, self.n_trees * sizeof(double))
        if self.arena.exhausted:
            raise MemoryError
        for i in range(self.n_trees):
            if votes is not None:
                self.votes[i] = votes[i]
            self.divisor += 1 if votes is None else self.votes[i]
        if not average:
            self.divisor = 1
        memset(self.slots, -1, first.n_features * sizeof(int32_t))
        for i in range(self.n_trees):
            self.survey(self.steps + i, &(<TreeView?>trees[i]).nodes)
        if climbs:
            build_ladder(
                &self.ladder, self.steps, self.n_trees, self.slots, self.n_slots, &self.arena
            )

    def __dealloc__(self):
        arena_free(&self.arena)

    @property
    def is_packed(self):
        """Whether dense rows take the rungs."""
        return self.ladder.rungs != NULL

    cdef int survey(self, Steps* steps, const Nodes* nodes) except -1:
        """Note what the tree tests and answers, however it is to be walked."""
        cdef Py_ssize_t node
        cdef bint blends = False
        if (nodes.n_features, nodes.n_values) != (
            (<TreeView>self.trees[0]).nodes.n_features, self.n_values
        ):
            raise ValueError("the trees do not all have the same columns and values")
        steps.nodes = nodes
        steps.best_classes = <int32_t*>arena_alloc(&self.arena, nodes.size * sizeof(int32_t))
        if self.arena.exhausted:
            raise MemoryError
        for node in range(nodes.size):
            blends |= nodes.missing_child[node] == EVERY_CHILD
            if (nodes.kind[node] != LEAF) & (self.slots[max(nodes.feature[node], 0)] < 0):
                self.slots[nodes.feature[node]] = self.n_slots
                self.features[self.n_slots] = nodes.feature[node]
                self.categorical[self.n_slots] = nodes.kind[node] == CATEGORY_SET
                self.n_slots += 1
        if blends:
            self.most_pending = max(
                self.most_pending, count_most_pending(nodes, steps.best_classes)
            )
        for node in range(nodes.size):
            if nodes.n_values == 1:
                steps.best_classes[node] = 0
            elif nodes.kind[node] == LEAF or nodes.missing_child[node] < 0:
                steps.best_classes[node] = best_class(nodes, node) ^ -<int32_t>is_mixed(nodes, node)
        return 0

    cdef int compile_steps(self) except -1:
        while self.n_compiled < self.n_trees:
            self.allocate(self.steps + self.n_compiled)
            self.compile(self.steps + self.n_compiled)
            self.n_compiled += 1
        return 0

    cdef int compile_strands(self) except -1:
        while self.n_strung < self.n_trees:
            string_beads(
                self.strands + self.n_strung, self.steps[self.n_strung].nodes, self.slots,
                self.n_slots, &self.arena,
            )
            self.n_strung += 1
        return 0

    cdef int allocate(self, Steps* steps) except -1:
        cdef const Nodes* nodes = steps.nodes
        cdef Py_ssize_t node, n_bytes = 1
        for node in range(nodes.size):
            n_bytes += count_bytes(nodes, node)
        self.bytes_left = min(n_bytes, MOST_BYTES)
        steps.bits = <uint8_t*>arena_alloc(&self.arena, self.bytes_left)
        steps.steps = <Step*>arena_alloc(&self.arena, nodes.size // 2 * sizeof(Step))
        steps.places = <int32_t*>arena_alloc(&self.arena, nodes.size * sizeof(int32_t))
        if self.arena.exhausted:
            self.arena.exhausted = False  # a later call may find room
            raise MemoryError
        memset(steps.bits, -1, self.bytes_left)
        return 0

    cdef void compile(self, Steps* steps) noexcept:
        cdef const Nodes* nodes = steps.nodes
        cdef int32_t* places = steps.places
        cdef Py_ssize_t node, first, missing, n_steps = 0
        cdef uint32_t rule
        cdef Step* step
        for node in range(nodes.size):
            places[node] = ~node if nodes.kind[node] == LEAF else n_steps
            n_steps += nodes.kind[node] != LEAF
        steps.compares_only = True
        for node in range(nodes.size):
            if nodes.kind[node] == LEAF:
                continue
            first, missing = nodes.first_child[node], nodes.missing_child[node]
            step = &steps.steps[places[node]]
            step.children[0], step.children[1] = places[first], places[first + 1]
            step.children[2] = ~node if missing < 0 else places[first + missing]
            rule = self.compile_test(steps, step, node)
            step.slot = self.slots[nodes.feature[node]] | rule << SLOT_BITS
            steps.compares_only &= rule == COMPARE

    cdef uint32_t compile_test(self, Steps* steps, Step* step, Py_ssize_t node) noexcept:
        cdef const Nodes* nodes = steps.nodes
        cdef Py_ssize_t i, first = nodes.first_child[node], n = nodes.n_children[node]
        cdef const int64_t* starts = nodes.category_start + first
        cdef Py_ssize_t n_bytes = count_bytes(nodes, node)
        cdef bint wide = False
        step.operand.node = node
        if nodes.kind[node] == THRESHOLD:
            for i in range(first, first + n - 1):
                wide |= fabs(nodes.upper[i]) >= 2.0 ** 53 and not isinf(nodes.upper[i])
            self.has_wide_thresholds |= wide
            if wide or n > 2:
                return GENERAL
            step.operand.threshold = nodes.upper[first]
            return COMPARE
        if not 0 < n_bytes <= self.bytes_left:
            return GENERAL
        self.bytes_left -= n_bytes
        step.operand.bits = Bits(self.bytes_left, 8 * n_bytes - 1)
        for i in range(starts[0], starts[1]):
            steps.bits[self.bytes_left + (nodes.categories[i] >> 3)] ^= (
                1 << (nodes.categories[i] & 7)
            )
        return LOOK_UP


cdef inline Py_ssize_t count_bytes(const Nodes* nodes, Py_ssize_t node) noexcept:
    """The room for a node's Bits; 0 if it is to have none."""
    cdef const int64_t* starts = nodes.category_start + nodes.first_child[node]
    cdef Py_ssize_t n_bytes
    if nodes.kind[node] != CATEGORY_SET or nodes.n_children[node] > 2 or starts[1] < starts[2]:
        return 0
    n_bytes = 1 if starts[0] == starts[1] else (nodes.categories[starts[1] - 1] + 1) // 8 + 1
    return n_bytes * (n_bytes <= BYTES_PER_SET + BYTES_PER_CATEGORY * (starts[1] - starts[0]))


cdef inline bint is_mixed(const Nodes* nodes, Py_ssize_t node) noexcept:
    cdef Py_ssize_t start = nodes.value_start[node]
    return (
        nodes.kind[node] != LEAF or nodes.value_start[node + 1] > start + 1
        or nodes.value_data[start] != 1
    )
