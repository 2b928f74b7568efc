# A stable partition of row indices, eight at a time, with a table of permutations.
#
# - Bit i of `sides` is set if the i-th of the eight rows goes right.
# - Rows that go left stay in their array, and the others go to a scratch array. Each call writes
#   eight to both, so the scratch needs space for all the rows.
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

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


cdef inline size_t partition_by_sides(
    const Permutations* table, uint32_t* rows, const uint8_t* sides, size_t n, uint32_t* scratch,
    size_t n_right,
) noexcept nogil:
    """Continue a partition in which `n_right` earlier rows went right. Each side is 0 or 1."""
    cdef uint64_t eight
    cdef uint32_t row
    cdef size_t i
    for i in range(0, n & ~7, 8):
        memcpy(&eight, sides + i, 8)
        eight = eight * 0x0102040810204080ULL >> 56  # collects the low bit of each byte
        n_right += partition_8(table, rows + i, eight, rows + i - n_right, scratch + n_right)
    for i in range(n & ~7, n):
        row = rows[i]
        (rows + i - n_right)[0] = scratch[n_right] = row
        n_right += sides[i]
    return n_right
