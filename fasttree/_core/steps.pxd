# The form of a tree that prediction walks: its inner nodes only, 24 bytes each.
#
# - A child is a later step, or the complement (~) of the node at which the row ends.
# - Features are renumbered as slots: only those that the tree tests.
# - A block of rows descends together, one level per round, with no branch that depends on the
#   data. The processor overlaps their cache misses, and finished rows drop out.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from .matrix cimport Dtype
from .nodes cimport Nodes


cdef enum:
    BLOCK_ROWS = 256
    SLOT_BITS = 30
    MASKED_CATEGORIES = 63  # the last bit of a mask stands for all higher categories


cdef enum Rule:
    COMPARE
    MASK  # a set of low categories, as the bits of those that go right
    SEARCH  # any other set against the rest
    GENERAL  # many branches, or a threshold past 2**53, where remainders break ties


cdef union Operand:
    double threshold
    uint64_t mask
    int64_t node  # to read the tree's own arrays at: this node, or for SEARCH its first child


cdef struct Step:
    Operand operand
    int32_t[3] children  # left, right, missing
    uint32_t slot  # with the Rule above SLOT_BITS


cdef struct Steps:
    Step* steps
    int32_t* places  # by node: what a child that is this node holds
    bint compares_only
    const Nodes* nodes


cdef struct Block:
    Py_ssize_t n_rows
    Dtype dtype
    const char** columns  # by slot: the value in the block's first row
    Py_ssize_t stride
    Py_ssize_t remainders  # how far on the value's remainder is, as a double; 0 if it has none


cdef void walk(const Steps* steps, const Block* block, int32_t* leaves) noexcept nogil


cdef inline bint is_walkable(Dtype dtype) noexcept nogil:
    """Whether a block may have this dtype; others are converted to doubles."""
    return dtype in (Dtype.FLOAT32, Dtype.FLOAT64, Dtype.INT32, Dtype.INT64, Dtype.UINT8)
