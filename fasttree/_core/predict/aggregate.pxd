# From the nodes at which some rows ended in one tree to what the caller asked for.
#
# `values` holds `n_values` doubles for each of the rows. A negative end adds nothing.
cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..data.matrix cimport Matrix
from ..tree.tree_view cimport EVERY_CHILD, Nodes
from .compiled_model cimport CompiledModel
from .engine_generic cimport Steps
from .fractional cimport Pending, blend


cdef struct Blender:  # one caller's room to mix the answers of a divided row
    Pending* pending  # the router's `most_pending`
    double* values  # of one row


cdef inline void write_best_classes(
    const Steps* steps, const int32_t* ends, Py_ssize_t n, cnp.npy_intp* classes
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(n):
        classes[row] = max(steps.best_classes[ends[row]], ~steps.best_classes[ends[row]])


cdef inline void add_values(
    const Steps* steps, const int32_t* ends, Py_ssize_t n, double* values
) noexcept nogil:
    """Add each end's vector."""
    cdef const Nodes* nodes = steps.nodes
    cdef Py_ssize_t row, i, end, width = nodes.n_values
    for row in range(n):
        end = ends[row]
        if end < 0:
            continue
        if width == 1:  # every node has its one value
            values[row] += nodes.value_data[end]
        elif steps.best_classes[end] >= 0:  # one cache miss rather than three
            values[row * width + steps.best_classes[end]] += 1
        else:
            for i in range(nodes.value_start[end], nodes.value_start[end + 1]):
                values[row * width + nodes.value_index[i]] += nodes.value_data[i]


cdef inline void add_votes(
    const Steps* steps, const int32_t* ends, Py_ssize_t n, double vote, double* values
) noexcept nogil:
    """Add the vote to each end's best class."""
    cdef Py_ssize_t row, width = steps.nodes.n_values
    cdef int32_t best
    for row in range(n):
        if ends[row] >= 0:
            best = steps.best_classes[ends[row]]
            values[row * width + max(best, ~best)] += vote


cdef inline Py_ssize_t first_largest(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    for i in range(n):
        best = i if values[i] > values[best] else best
    return best


cdef inline void add_blend(
    CompiledModel router, Py_ssize_t tree, Py_ssize_t node, Matrix matrix, Py_ssize_t row,
    const Blender* blender, double* values,
) noexcept nogil:
    """Add the answer for one row that `node` divides."""
    cdef Py_ssize_t i, width = router.n_values
    memset(blender.values, 0, width * sizeof(double))
    blend(router.steps[tree].nodes, matrix, row, node, blender.pending, blender.values)
    if router.votes != NULL:
        values[first_largest(blender.values, width)] += router.votes[tree]
    for i in range(width if router.votes == NULL else 0):
        values[i] += blender.values[i]


cdef inline void add_answers(
    CompiledModel router, Py_ssize_t tree, int32_t* ends, Py_ssize_t n, Matrix matrix,
    Py_ssize_t first_row, Py_ssize_t row_step, const Blender* blender, double* values,
) noexcept nogil:
    """Add one tree's answers for `n` rows of the matrix. A divided row's end becomes -1."""
    cdef const Steps* steps = router.steps + tree
    cdef Py_ssize_t i, row
    for i in range(n if router.most_pending else 0):
        if ends[i] >= 0 and steps.nodes.missing_child[ends[i]] == EVERY_CHILD:
            row = first_row + i * row_step
            add_blend(router, tree, ends[i], matrix, row, blender, values + i * router.n_values)
            ends[i] = -1
    if router.votes == NULL:
        add_values(steps, ends, n, values)
    else:
        add_votes(steps, ends, n, router.votes[tree], values)
