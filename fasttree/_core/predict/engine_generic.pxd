# The form of a tree that prediction walks: its inner nodes only, 24 bytes each.
#
# - A child is a later step, or the complement (~) of the node at which the row ends.
# - Features are renumbered as slots: only those that the tree tests.
# - A block of rows descends together, one level per round, with no branch that depends on the
#   data. The processor overlaps their cache misses, and finished rows drop out.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from ..data.matrix cimport Dtype
from ..tree.tree_view cimport Nodes


cdef enum:
    BLOCK_ROWS = 256
    SLOT_BITS = 30


cdef enum Rule:
    COMPARE
    LOOK_UP  # a set of categories against the rest
    GENERAL  # many branches, a few very high categories, or a threshold past 2**53


cdef struct Bits:  # in `Steps.bits`: one per category, set if it goes right
    uint32_t start  # a byte
    uint32_t last  # stands for all higher categories too


cdef union Operand:
    double threshold
    Bits bits
    uint64_t word
    int64_t node  # GENERAL reads the tree's own arrays


cdef struct Step:
    Operand operand
    int32_t[3] children  # left, right, missing
    uint32_t slot  # with the Rule above SLOT_BITS


cdef struct Steps:
    Step* steps
    int32_t* places  # by node: what a child that is this node holds
    uint8_t* bits
    int32_t* best_classes  # by node, where a row can end; complemented unless it has all the share
    bint compares_only
    const Nodes* nodes


cdef struct Block:
    Py_ssize_t n_rows
    Dtype dtype
    const char** columns  # by slot: the value in the block's first row
    Py_ssize_t stride
    Py_ssize_t remainders  # how far on the value's remainder is, as a double; 0 if it has none


# Walk the block's rows from `first` on, or BLOCK_ROWS of them if there are more.
cdef void walk(
    const Steps* steps, const Block* block, Py_ssize_t first, int32_t* leaves
) noexcept nogil


cdef inline bint is_walkable(Dtype dtype) noexcept nogil:
    """Whether a block may have this dtype; others are converted to doubles."""
    return dtype in (Dtype.FLOAT32, Dtype.FLOAT64, Dtype.INT32, Dtype.INT64, Dtype.UINT8)
