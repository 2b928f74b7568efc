# A stable partition of row indices, eight at a time, with a table of permutations.
#
# - Bit i of `sides` is set if the i-th of the eight rows goes right.
# - Rows that go left stay in their array, and the others go to a scratch array. Each call writes
#   eight to both, so the scratch needs space for seven more than go right.
from libc.stdint cimport uint8_t, uint32_t

from .platform cimport permute_8


cdef struct Permutations:  # by `sides`
    uint8_t[256][8] left_first
    uint8_t[256] n_right


# A kernel is given its address, since an inline function cannot import a variable.
cdef Permutations PERMUTATIONS


cdef inline size_t partition_8(
    const Permutations* table, const uint32_t* rows, size_t sides, uint32_t* left, uint32_t* right
) noexcept nogil:
    """Return how many went right. `left` may be at or before `rows`."""
    permute_8(right, rows, table.left_first[sides ^ 255])
    permute_8(left, rows, table.left_first[sides])
    return table.n_right[sides]
