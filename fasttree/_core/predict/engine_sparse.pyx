"""Send sparse rows down trees."""

from libc.math cimport NAN, fabs
from libc.stdint cimport uint32_t
from libc.string cimport memset

from ..base.arena cimport arena_alloc
from ..base.platform cimport prefetch, unlikely
from ..data.matrix cimport ColumnView, ExactValue, column_at, double_at, exact_at
from ..tree.tree_view cimport LEAF, THRESHOLD, branch_for

cdef enum:
    BYTES_AHEAD = 1024


cdef int string_beads(
    Strands* tree, const Nodes* nodes, const int32_t* slots, int32_t n_slots, Arena* arena
) except -1:
    cdef Py_ssize_t node, n_beads = 0, room = nodes.size + nodes.size // 2
    cdef int32_t first
    cdef Bead* bead
    tree.beads = <Bead*>arena_alloc(arena, room * sizeof(Bead))
    tree.nodes_at = <int32_t*>arena_alloc(arena, room * sizeof(int32_t))
    tree.places, tree.nodes = <int32_t*>arena_alloc(arena, nodes.size * sizeof(int32_t)), nodes
    if arena.exhausted:
        arena.exhausted = False  # a later call may find room
        raise MemoryError
    memset(tree.places, -1, nodes.size * sizeof(int32_t))
    for node in range(nodes.size):  # a parent comes before its children
        if tree.places[node] < 0:
            n_beads = string_strand(tree, node, n_beads, slots, n_slots)
    for node in range(nodes.size):
        bead, first = tree.beads + tree.places[node], nodes.first_child[node]
        if nodes.kind[node] == THRESHOLD and nodes.n_children[node] == 2:
            if fabs(nodes.upper[first]) < 2.0 ** 53:
                bead.threshold = nodes.upper[first]
                bead.other = tree.places[first + (tree.places[first] == tree.places[node] + 1)]
    return 0


cdef Py_ssize_t string_strand(
    Strands* tree, Py_ssize_t node, Py_ssize_t place, const int32_t* slots, int32_t n_slots
) noexcept:
    """Returns the place after its end."""
    cdef const Nodes* nodes = tree.nodes
    cdef int32_t branch
    tree.places[node] = place
    while nodes.kind[node] != LEAF:
        tree.beads[place], tree.nodes_at[place] = Bead(NAN, slots[nodes.feature[node]], 0), node
        place, branch = place + 1, branch_for(nodes, node, ExactValue(0, 0))
        if branch < 0:
            break
        node = nodes.first_child[node] + branch
        tree.places[node] = place
    tree.beads[place] = Bead(NAN, n_slots, node)
    return place + 1


cdef void follow_strands(
    const Strands* trees, Py_ssize_t n_trees, const int32_t* slots, int32_t n_slots, Matrix matrix,
    Py_ssize_t start, Py_ssize_t n_rows, int64_t* marks, int32_t* ends,
) noexcept nogil:
    cdef ColumnView row
    cdef Py_ssize_t i, tree, number
    cdef int64_t first_mark
    cdef const int32_t* indices
    cdef uint32_t last_column = matrix.n_columns - 1
    for number in range(n_rows):
        row = matrix.view(start + number)
        indices = row.indices  # in a register, whatever is written to the marks
        first_mark = matrix.indptr[start + number] + start + number
        for i in range(0, row.length * row.stride, 64):  # too few are read for the hardware to see
            prefetch(row.data + i + BYTES_AHEAD)
        for i in range(row.length):
            marks[slots[column_at(indices, i, last_column)]] = first_mark + i
        marks[n_slots] = first_mark + row.length
        for tree in range(n_trees):
            ends[tree * n_rows + number] = follow(trees + tree, &row, marks, first_mark)


cdef inline int32_t follow(
    const Strands* tree, const ColumnView* row, const int64_t* marks, int64_t first_mark
) noexcept nogil:
    cdef const Bead* bead = tree.beads
    cdef size_t index, length = row.length
    cdef int32_t node, branch
    cdef double value
    while True:
        index = marks[bead.slot] - first_mark
        while index > length:
            bead += 1
            index = marks[bead.slot] - first_mark
        if index == length:
            return bead.other
        value = double_at(row, index)
        if unlikely(value != value or bead.threshold != bead.threshold):
            node = tree.nodes_at[bead - tree.beads]
            branch = branch_for(tree.nodes, node, exact_at(row, index))
            if branch < 0:
                return node
            bead = tree.beads + tree.places[tree.nodes.first_child[node] + branch]
        elif (value > bead.threshold) == (0 > bead.threshold):
            bead += 1
        else:
            bead = tree.beads + bead.other
