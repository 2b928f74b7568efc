# A tree while it grows: nodes linked by pointers, in the arenas of whichever threads made them.
# `flatten` numbers them by the tree's shape alone, so threads leave no trace.
#
# - A node with a `fork` has both children filled in.
# - A test is in codes. `flatten` turns them all into the matrix's own values in one pass, where
#   their cache misses overlap.
from libc.stdint cimport int32_t, uint32_t

from .arena cimport Arena
from .contest cimport Cut
from .sample cimport Summary
from .table cimport Table
from .team cimport Team


cdef enum Kind:  # of a node; the values are part of the model file
    LEAF = 0
    THRESHOLD = 1
    CATEGORY_SET = 2


cdef struct Node:
    double weight
    double impurity
    Fork* fork
    double* values  # `n_values` of them; in classification, as many int32 classes follow
    int32_t n_values
    int32_t n_rows


cdef struct Fork:
    int32_t feature
    Cut cut
    int32_t n_categories
    const uint32_t* categories  # NULL for a threshold
    Node[2] children


cdef struct Census:  # what has been made, to size the arrays
    Py_ssize_t n_nodes, n_values, n_categories, depth


cdef void describe_node(
    Node* node, const Summary* summary, bint classes, Py_ssize_t n_rows, Arena* arena
) noexcept nogil
cdef dict flatten(const Node* root, Census census, bint classes, Table table, Team team)
