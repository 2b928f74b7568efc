# Compiler and operating-system intrinsics.
#
# - The atomics are sequentially consistent.
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t


cdef extern from "platform.h" nogil:
    int32_t atomic_load "ft_atomic_load" (int32_t* target)
    int32_t atomic_swap "ft_atomic_swap" (int32_t* target, int32_t value)  # returns the old value
    int32_t atomic_add "ft_atomic_add" (int32_t* target, int32_t value)  # returns the new value
    int lowest_bit "ft_lowest_bit" (uint64_t word)  # its index; the word must not be zero
    int bit_length "ft_bit_length" (uint64_t word)
    # 2 * bits + (a < b)
    uint64_t append_less "ft_append_less" (uint64_t bits, uint64_t a, uint64_t b)
    void prefetch "ft_prefetch" (const void* address)
    int vector_level "ft_vector_level" ()  # 0, 1 with AVX2, 2 with AVX-512
    bint unlikely "ft_unlikely" (bint condition)
    void pause "ft_pause" ()
    void yield_cpu "ft_yield_cpu" ()  # to any thread that waits for this core
    void move_to_other_cpu "ft_move_to_other_cpu" (unsigned long thread)  # by Python's id for it
    void permute_8 "ft_permute_8" (uint32_t* target, const uint32_t* source, const uint8_t* order)
    const size_t HUGE_PAGE "FT_HUGE_PAGE"  # bytes; 1 where there are none
    void* allocate_block "ft_allocate_block" (size_t size)  # as malloc; large ones on huge pages
    void free_block "ft_free_block" (void* block, size_t size)
