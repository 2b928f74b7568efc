# Four 64-bit words, in as few SIMD registers as the CPU allows.
#
# - Any address that is a multiple of 8 may hold them.
# - Shifts and subtraction work within each word.
from libc.stdint cimport uint64_t


cdef extern from "platform.h" nogil:
    ctypedef struct Bits256 "ft_bits256":
        pass
    Bits256 repeated "ft_bits256_repeat"(uint64_t word)
    Bits256 both "ft_bits256_and"(Bits256 a, Bits256 b)
    Bits256 either "ft_bits256_or"(Bits256 a, Bits256 b)
    Bits256 one_of "ft_bits256_xor"(Bits256 a, Bits256 b)
    Bits256 shift_left "ft_bits256_left"(Bits256 a, int n)
    Bits256 shift_right "ft_bits256_right"(Bits256 a, int n)
    Bits256 subtract_words "ft_bits256_subtract"(Bits256 a, Bits256 b)
    # Compares each half of a word as an int32, and gives all ones or zero for it.
    Bits256 where_greater "ft_bits256_greater"(Bits256 a, Bits256 b)


cdef inline bint has_any_bit(Bits256 bits) noexcept nogil:
    cdef uint64_t[4] words
    (<Bits256*>words)[0] = bits
    return words[0] | words[1] | words[2] | words[3] != 0
