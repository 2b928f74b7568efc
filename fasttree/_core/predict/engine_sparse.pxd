# The form of a tree that sparse rows follow. A row is zero in nearly every column that it is asked
# about, so each node is a bead on a strand, and the child that takes zero is the next bead. The row
# runs along the strand, with no load that waits for another, until it has a value for one.
#
# - A strand ends in a bead whose slot is the one past the last, which every row has.
# - A row `marks` the slot of each value that it stores with the value's index plus the row's
#   number. So no two rows share a mark, and none needs to be erased.
from libc.stdint cimport int32_t, int64_t

from ..base.arena cimport Arena
from ..data.matrix cimport Matrix
from ..tree.tree_view cimport Nodes


cdef struct Bead:
    double threshold  # NaN for a test that is more than one comparison
    int32_t slot
    int32_t other  # the place of the child that does not take zero; at an end, the node


cdef struct Strands:  # of one tree
    Bead* beads
    int32_t* places  # by node
    int32_t* nodes_at  # by place
    const Nodes* nodes


cdef int string_beads(
    Strands* tree, const Nodes* nodes, const int32_t* slots, int32_t n_slots, Arena* arena
) except -1

# Write where some rows of a CSR matrix end, `n_rows` for one tree and then for the next. `marks`
# has a place before the first slot and one after the last; all start as -1 for a matrix.
cdef void follow_strands(
    const Strands* trees, Py_ssize_t n_trees, const int32_t* slots, int32_t n_slots, Matrix matrix,
    Py_ssize_t start, Py_ssize_t n_rows, int64_t* marks, int32_t* ends,
) noexcept nogil
