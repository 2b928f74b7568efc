# A tree under construction: nodes linked by pointers, in the arenas of the threads that made them.
# `flatten` numbers the nodes by the tree's shape alone, so the result does not depend on threads.
#
# - A `SplitRecord` is followed in memory by its children, and then by its codes.
# - `flatten` turns all the codes into the matrix's own values in one pass, where their cache misses
#   overlap.
from libc.stdint cimport int32_t, uint8_t, uint32_t

from ..base.arena cimport Arena, arena_alloc
from ..base.thread_pool cimport ThreadPool
from ..data.encoded_table cimport EncodedTable
from ..split.node_stats cimport NodeSummary


cdef enum SplitKind:  # what a split's codes are
    # For each child but the last, two codes with its upper bound midway between them. A second
    # code of NO_CODE stands for infinity.
    MIDPOINTS
    EQUAL_WIDTHS  # two codes, whose range the children divide evenly
    EXACT_THRESHOLD  # not codes, but the one threshold as an `ExactValue`
    CATEGORIES  # for each child, the number of its codes, and then those


cdef enum:
    HEAVIER_CHILD = -3  # of two: where missing values go if the node had none


cdef struct LinkedNode:
    double weight
    double impurity
    SplitRecord* split  # NULL in a leaf
    double* values  # `n_values` of them; in classification, as many int32 classes follow
    int32_t n_values
    int32_t n_rows


cdef struct SplitRecord:
    int32_t feature
    int32_t n_children
    int32_t missing_child  # a child's index, a route of tree_view.pxd, or HEAVIER_CHILD
    SplitKind kind


cdef struct TreeSize:  # running totals, which size the arrays
    Py_ssize_t n_nodes, n_values, n_categories


# `saw_missing` is by node, and starts as zeros. It flags the binary splits that had missing values.
cdef dict flatten(
    const LinkedNode* root, TreeSize size, bint has_classes, EncodedTable table, ThreadPool pool,
    uint8_t* saw_missing=*,
)


cdef inline SplitRecord* add_split(
    LinkedNode* node, SplitRecord split, Py_ssize_t n_codes, Arena* arena
) noexcept nogil:
    """Give a node a split, with space for its children and codes; NULL if memory ran out."""
    cdef size_t size = split.n_children * sizeof(LinkedNode) + n_codes * sizeof(uint32_t)
    node.split = <SplitRecord*>arena_alloc(arena, sizeof(SplitRecord) + size)
    if node.split != NULL:
        node.split[0] = split
    return node.split


cdef inline int32_t* classes_of(const LinkedNode* node) noexcept nogil:
    return <int32_t*>(node.values + node.n_values)


cdef inline LinkedNode* children_of(const SplitRecord* split) noexcept nogil:
    return <LinkedNode*>(split + 1)


cdef inline uint32_t* codes_of(const SplitRecord* split) noexcept nogil:
    return <uint32_t*>(children_of(split) + split.n_children)


cdef inline void fill_record(
    LinkedNode* node, const NodeSummary* summary, bint has_classes, Py_ssize_t n_rows, Arena* arena
) noexcept nogil:
    """Make the node a leaf. The caller checks whether the arena is exhausted."""
    cdef Py_ssize_t i, n = summary.n_values
    cdef double* values = <double*>arena_alloc(arena, n * (8 + 4 * has_classes))
    node[0] = LinkedNode(summary.weight, summary.impurity, NULL, values, n, n_rows)
    if values == NULL:
        return
    for i in range(n):
        values[i] = summary.values[i]
        if has_classes:
            classes_of(node)[i] = summary.classes[i]
