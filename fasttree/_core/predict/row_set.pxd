# A set of 256 rows, with one bit for each, in as few SIMD registers as the CPU allows.
#
# - Any address that is a multiple of 8 may hold one.
# - The shifts move bits within each 64-bit word.
from libc.stdint cimport uint64_t


cdef extern from "platform.h" nogil:
    ctypedef struct RowSet "ft_bits256":
        pass
    RowSet repeated "ft_bits256_repeat"(uint64_t word)
    RowSet both "ft_bits256_and"(RowSet a, RowSet b)
    RowSet either "ft_bits256_or"(RowSet a, RowSet b)
    RowSet one_of "ft_bits256_xor"(RowSet a, RowSet b)
    RowSet shift_left "ft_bits256_left"(RowSet a, int n)
    RowSet shift_right "ft_bits256_right"(RowSet a, int n)
