# A tree while it grows: nodes linked by pointers, in the arenas of whichever threads made them.
# `flatten` numbers them by the tree's shape alone, so threads leave no trace.
#
# - A fork is followed in memory by its children, all filled in, and then by its test.
# - A test is in codes. `flatten` turns them all into the matrix's own values in one pass, where
#   their cache misses overlap.
from libc.stdint cimport int32_t, uint32_t

from ..base.arena cimport Arena, arena_alloc
from ..base.thread_pool cimport ThreadPool
from ..data.encoded_table cimport EncodedTable
from ..split.node_stats cimport NodeSummary


cdef enum SplitKind:  # what a fork's codes are
    # For each child but the last, two codes with its upper bound midway between them. A second
    # code of NO_CODE stands for infinity.
    MIDPOINTS
    EQUAL_WIDTHS  # two codes, whose range the children divide evenly
    VALUE  # not codes, but the one threshold as an `ExactValue`
    CATEGORIES  # for each child, how many codes it lists, and then those


cdef enum:
    HEAVIER_CHILD = -3  # of two: for missing values, where the node had none


cdef struct LinkedNode:
    double weight
    double impurity
    SplitRecord* split
    double* values  # `n_values` of them; in classification, as many int32 classes follow
    int32_t n_values
    int32_t n_rows


cdef struct SplitRecord:
    int32_t feature
    int32_t n_children
    int32_t missing_child  # or a Route, or HEAVIER_CHILD
    SplitKind kind


cdef struct TreeSize:  # what has been made, to size the arrays
    Py_ssize_t n_nodes, n_values, n_categories


cdef void fill_record(
    LinkedNode* node, const NodeSummary* summary, bint classes, Py_ssize_t n_rows, Arena* arena
) noexcept nogil
cdef dict flatten(const LinkedNode* root, TreeSize tree_size, bint classes, EncodedTable table, ThreadPool pool)


cdef inline SplitRecord* add_split(LinkedNode* node, SplitRecord fork, Py_ssize_t n_codes, Arena* arena) noexcept nogil:
    """Give a node a fork, with room for its children and codes; NULL if memory ran out."""
    node.split = <SplitRecord*>arena_alloc(
        arena, sizeof(SplitRecord) + fork.n_children * sizeof(LinkedNode) + n_codes * sizeof(uint32_t)
    )
    if node.split != NULL:
        node.split[0] = fork
    return node.split


cdef inline int32_t* classes_of(const LinkedNode* node) noexcept nogil:
    return <int32_t*>(node.values + node.n_values)


cdef inline LinkedNode* children_of(const SplitRecord* fork) noexcept nogil:
    return <LinkedNode*>(fork + 1)


cdef inline uint32_t* codes_of(const SplitRecord* fork) noexcept nogil:
    return <uint32_t*>(children_of(fork) + fork.n_children)
