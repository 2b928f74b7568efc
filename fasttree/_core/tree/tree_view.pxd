# The C view of a valid `Tree`'s arrays, and the reference evaluation of a split. That class says
# what each array holds.
#
# - Nothing here changes once it is made, so any number of threads may share it.
# - `category_lookup` pairs each of `categories` with its branch, sorted within each split.
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t

from ..base.radix_sort cimport SortedEntry, code_of, position_of
from ..data.matrix cimport ExactValue, exceeds


cdef enum NodeKind:  # these values, and those of MissingRoute, are part of the model file
    LEAF = 0
    THRESHOLD = 1
    CATEGORY_SET = 2


cdef enum MissingRoute:  # for a missing value that takes no single branch
    EVERY_CHILD = -1
    NO_CHILD = -2


cdef struct TreeNodes:
    Py_ssize_t size
    Py_ssize_t n_features, n_values
    const uint8_t* kind
    const int32_t* feature
    const int32_t* first_child
    const int32_t* n_children
    const int32_t* missing_child
    const double* upper
    const int16_t* upper_remainder
    const double* weight
    const int64_t* category_start
    const int32_t* categories
    const int64_t* value_start
    const int32_t* value_index
    const double* value_data
    SortedEntry* category_lookup


cdef class TreeView:
    cdef TreeNodes nodes
    cdef dict arrays

    cdef int borrow(self, dict arrays, Py_ssize_t n_features, Py_ssize_t n_values) except -1
    cdef const void* array_data(self, str name) except? NULL
    cdef int sort_categories(self) except -1


cdef inline int32_t find_branch(
    const TreeNodes* nodes, Py_ssize_t node, ExactValue value
) noexcept nogil:
    """The child that a value goes to, counted from 0, or a MissingRoute."""
    if value.nearest != value.nearest:
        return nodes.missing_child[node]
    if nodes.kind[node] == THRESHOLD:
        return find_numeric_branch(nodes, node, value)
    return find_categorical_branch(nodes, node, <uint32_t>value.nearest)


cdef inline int32_t find_numeric_branch(
    const TreeNodes* nodes, Py_ssize_t node, ExactValue value
) noexcept nogil:
    cdef Py_ssize_t half, child = nodes.first_child[node], n = nodes.n_children[node]
    cdef ExactValue upper
    while n > 1:
        half = n >> 1
        upper = ExactValue(nodes.upper[child + half - 1], nodes.upper_remainder[child + half - 1])
        child += half & -<Py_ssize_t>exceeds(value, upper)
        n -= half
    return child - nodes.first_child[node]


cdef inline int32_t find_categorical_branch(
    const TreeNodes* nodes, Py_ssize_t node, uint32_t category
) noexcept nogil:
    cdef const int64_t* starts = nodes.category_start + nodes.first_child[node]
    cdef const SortedEntry* entry = nodes.category_lookup + starts[0]
    cdef Py_ssize_t half, last = nodes.n_children[node] - 1, n = starts[last + 1] - starts[0]
    if category < n and code_of(entry[category]) == category:  # usual with one branch per category
        return position_of(entry[category])
    while n > 1:
        half = n >> 1
        entry += half if code_of(entry[half]) <= category else 0
        n -= half
    if n and code_of(entry[0]) == category:
        return position_of(entry[0])
    return last if starts[last] == starts[last + 1] else nodes.missing_child[node]


cdef inline double weight_of_children(const TreeNodes* nodes, Py_ssize_t node) noexcept nogil:
    cdef Py_ssize_t child, first = nodes.first_child[node]
    cdef double total = 0
    for child in range(first, first + nodes.n_children[node]):
        total += nodes.weight[child]
    return total


cdef inline int32_t best_class(const TreeNodes* nodes, Py_ssize_t node) noexcept nogil:
    """The most probable class; the first in a tie."""
    cdef Py_ssize_t i, best = nodes.value_start[node]
    for i in range(best + 1, nodes.value_start[node + 1]):
        if nodes.value_data[i] > nodes.value_data[best]:
            best = i
    return nodes.value_index[best]
