# The generic engine: level-synchronous traversal of any tree by a block of dense rows.
#
# - Only internal nodes are stored, in 24 bytes each. A reference to a child is the index of a later
#   node, or the complement (~) of the leaf's number in the tree.
# - The rows descend together, one level at a time, with no branch that depends on the data. The
#   processor overlaps their cache misses, and finished rows drop out.
# - A wide threshold is one of 2**53 or more in size, where integers have remainders.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from ..base.arena cimport Arena
from ..data.matrix cimport Dtype
from ..tree.feature_map cimport FeatureMap
from ..tree.tree_view cimport TreeNodes


cdef enum:
    GENERIC_BATCH = 256  # the most rows in one traversal


cdef struct CategoryBitset:  # in `GenericTree.bitsets`; a category goes right if its bit is set
    uint32_t start  # in bytes
    uint32_t last  # this bit stands for all higher categories too


cdef union SplitOperand:
    double threshold
    CategoryBitset bitset
    uint64_t word
    int64_t node  # for a split that is read from the tree's own arrays


cdef struct GenericNode:
    SplitOperand operand
    int32_t[3] children  # left, right, missing
    uint32_t feature  # the inner feature, with a SplitRule in the top two bits


cdef struct GenericTree:
    GenericNode* nodes
    int32_t* references  # by node of the source tree
    uint8_t* bitsets
    bint compares_only, has_wide_thresholds
    const TreeNodes* source


cdef struct DenseBlock:
    Dtype dtype
    const char** columns  # by inner feature: the address of its value in the block's first row
    Py_ssize_t stride
    Py_ssize_t remainder_offset  # in bytes, from a value to its remainder as a double; or 0


cdef int compile_generic(
    GenericTree* tree, const TreeNodes* source, const FeatureMap* features, Arena* arena
) except -1

# Write the leaves of `n` rows of the block, from row `first` on.
cdef void traverse_generic(
    const GenericTree* tree, const DenseBlock* block, Py_ssize_t first, Py_ssize_t n,
    int32_t* leaves,
) noexcept nogil


cdef inline bint is_block_dtype(Dtype dtype) noexcept nogil:
    """Whether a block may have this dtype. Others are converted to doubles."""
    return dtype in (Dtype.FLOAT32, Dtype.FLOAT64, Dtype.INT32, Dtype.INT64, Dtype.UINT8)
