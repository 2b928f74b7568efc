"""Least-significant-digit radix sort, with faster sorts for short inputs."""

from libc.string cimport memcpy, memset

from .fast_math cimport ceil_div
from .fast_paths cimport fast_paths
from .kernels cimport kernels
from .platform cimport bit_length, lowest_bit

cdef enum:
    MAX_INSERTION_SORT_SIZE = 24
    MAX_DIGIT_BITS = 11
    MIN_RANK_SORT_SIZE = 6


cdef void sort_entries(
    SortedEntry* entries, SortedEntry* scratch, Py_ssize_t n, int code_bits
) noexcept nogil:
    cdef int digit_bits, digit, n_passes
    cdef SortedEntry* source = entries
    cdef SortedEntry* target = scratch
    if n <= MAX_INSERTION_SORT_SIZE:
        insertion_sort(entries, n)
    elif code_bits:
        n_passes = ceil_div(code_bits, min(bit_length(n) + 1, MAX_DIGIT_BITS))
        digit_bits = ceil_div(code_bits, n_passes)
        for digit in range(n_passes):
            sort_by_digit(source, target, n, 32 + digit * digit_bits, 1 << digit_bits)
            source, target = target, source
        if source != entries:
            memcpy(entries, source, n * sizeof(SortedEntry))


cdef inline void insertion_sort(SortedEntry* entries, Py_ssize_t n) noexcept nogil:
    """With min and max: more steps than stopping early, but no mispredicted branches."""
    cdef Py_ssize_t i, j
    cdef SortedEntry entry, other
    for i in range(1, n):
        entry = entries[i]
        for j in range(i, 0, -1):
            other = entries[j - 1]
            entries[j] = max(other, entry)
            entry = min(other, entry)
        entries[0] = entry


cdef void sort_by_digit(
    const SortedEntry* source, SortedEntry* target, Py_ssize_t n, int shift, uint32_t radix
) noexcept nogil:
    cdef uint32_t[1 << MAX_DIGIT_BITS] cursors
    cdef uint32_t digit, count, start = 0
    cdef Py_ssize_t i
    cdef SortedEntry entry
    memset(cursors, 0, radix * sizeof(uint32_t))
    for i in range(n):
        cursors[(source[i] >> shift) & (radix - 1)] += 1
    for digit in range(radix):
        count, cursors[digit] = cursors[digit], start
        start += count
    for i in range(n):
        entry = source[i]
        digit = (entry >> shift) & (radix - 1)
        start = cursors[digit]
        cursors[digit] = start + 1
        target[start] = entry


cdef void sort_keys(
    const int64_t* keys, SortedEntry* entries, SortedEntry* scratch, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i, start = 0
    cdef int64_t min_key, max_key
    cdef uint64_t varying = 0, offset
    cdef int unused_bits, bits, low_bits
    if n == 0:
        return
    min_key = max_key = keys[0]
    for i in range(n):
        min_key, max_key = min(min_key, keys[i]), max(max_key, keys[i])
        varying |= keys[i] ^ keys[0]
    unused_bits = lowest_bit(varying) if varying else 0
    bits = bit_length((<uint64_t>max_key - <uint64_t>min_key) >> unused_bits)

    # Sort by the leading 32 bits, then each run of ties by the remaining bits.
    low_bits = max(bits - 32, 0)
    for i in range(n):
        offset = <uint64_t>keys[i] - <uint64_t>min_key
        entries[i] = make_entry(offset >> (unused_bits + low_bits), i)
    sort_entries(entries, scratch, n, bits - low_bits)
    if low_bits == 0:
        assign_run_codes(entries, 0, n)
        return
    for i in range(1, n + 1):
        if i == n or code_of(entries[i]) != code_of(entries[start]):
            if i - start > 1:
                sort_ties(keys, min_key, unused_bits, entries + start, scratch, i - start)
            assign_run_codes(entries, start, i)
            start = i


cdef inline void sort_ties(
    const int64_t* keys, uint64_t min_key, int unused_bits, SortedEntry* ties, SortedEntry* scratch,
    Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t position, varying = 0
    for i in range(n):
        position = position_of(ties[i])
        ties[i] = make_entry((<uint64_t>keys[position] - min_key) >> unused_bits, position)
        varying |= code_of(ties[i] ^ ties[0])
    if varying:
        sort_entries(ties, scratch, n, bit_length(varying))


cdef inline void assign_run_codes(
    SortedEntry* entries, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Replace each code with the index at which its run of equal codes starts."""
    cdef Py_ssize_t i
    cdef uint32_t code, first = start, previous = code_of(entries[start])
    for i in range(start, stop):
        code = code_of(entries[i])
        first = max(first, <uint32_t>i & -<uint32_t>(code != previous))
        previous = code
        entries[i] = make_entry(first, position_of(entries[i]))


cdef SortedEntry* sort_in_range(
    SortedEntry* entries, SortedEntry* scratch, Py_ssize_t n, uint32_t lowest, uint32_t highest
) noexcept nogil:
    if (
        MIN_RANK_SORT_SIZE <= n <= MAX_RANK_SORT_SIZE and highest - lowest < MAX_RANK_SORT_RANGE
        and fast_paths.rank_sort
    ):
        kernels.rank_sort(entries, scratch, n, lowest)
        return scratch
    sort_entries(entries, scratch, n, bit_length(lowest ^ highest))
    return entries
