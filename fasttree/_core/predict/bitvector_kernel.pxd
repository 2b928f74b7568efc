# The bitvector engine's kernel, which intersects long masks with SIMD.
#
# - `leaves` overlaps none of the masks.
from libc.stdint cimport uint64_t

ctypedef const uint64_t* LeafMask


cdef inline void intersect_masks(
    const LeafMask* masks, Py_ssize_t n_masks, Py_ssize_t n_words, uint64_t* leaves
) noexcept nogil:
    """`n_masks` is a multiple of four, since each pass takes as many."""
    cdef Py_ssize_t first, i
    cdef LeafMask a, b, c, d
    for first in range(0, n_masks, 4):
        a, b, c, d = masks[first], masks[first + 1], masks[first + 2], masks[first + 3]
        for i in range(n_words):
            leaves[i] &= a[i] & b[i] & c[i] & d[i]
