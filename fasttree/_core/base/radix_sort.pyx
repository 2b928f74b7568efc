"""Radix sorts of entries and keys."""

from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memset

from .kernels cimport kernels
from .platform cimport bit_length, lowest_bit

cdef enum:
    FEWEST_TO_SPREAD = 6
    SPREAD_BITS = 11
    MOST_IN_A_SLOT = 48
    LONGEST_INSERTION_SORT = 24
    WIDEST_DIGIT = 11


cdef void sort_entries(SortedEntry* entries, SortedEntry* spare, Py_ssize_t n, int code_bits) noexcept nogil:
    cdef int widest = min(bit_length(n) + 1, WIDEST_DIGIT)
    cdef int n_passes = (code_bits + widest - 1) // widest
    cdef int digit_bits, digit
    cdef SortedEntry* source = entries
    cdef SortedEntry* target = spare
    if n <= LONGEST_INSERTION_SORT:
        sort_by_insertion(entries, n)
    elif code_bits:
        digit_bits = (code_bits + n_passes - 1) // n_passes
        for digit in range(n_passes):
            sort_by_digit(source, target, n, 32 + digit * digit_bits, 1 << digit_bits)
            source, target = target, source
        if source != entries:
            memcpy(entries, source, n * sizeof(SortedEntry))


cdef inline void sort_by_insertion(SortedEntry* entries, Py_ssize_t n) noexcept nogil:
    """Sink each entry with min and max: more steps than stopping early, but no guessing."""
    cdef Py_ssize_t i, j
    cdef SortedEntry sinking, other
    for i in range(1, n):
        sinking = entries[i]
        for j in range(i, 0, -1):
            other = entries[j - 1]
            entries[j] = max(other, sinking)
            sinking = min(other, sinking)
        entries[0] = sinking


cdef void sort_by_digit(
    const SortedEntry* source, SortedEntry* target, Py_ssize_t n, int shift, uint32_t radix
) noexcept nogil:
    cdef uint32_t[1 << WIDEST_DIGIT] cursors
    cdef uint32_t digit, count, start = 0
    cdef Py_ssize_t i
    cdef SortedEntry entry
    memset(cursors, 0, radix * sizeof(uint32_t))
    for i in range(n):
        cursors[(source[i] >> shift) & (radix - 1)] += 1
    for digit in range(radix):
        count = cursors[digit]
        cursors[digit] = start
        start += count
    for i in range(n):
        entry = source[i]
        digit = (entry >> shift) & (radix - 1)
        start = cursors[digit]
        cursors[digit] = start + 1
        target[start] = entry


cdef void sort_keys(const int64_t* keys, SortedEntry* entries, SortedEntry* spare, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, start = 0
    cdef int64_t least, greatest
    cdef uint64_t varying = 0, offset
    cdef int unused_bits, bits, fine_bits
    if n == 0:
        return
    least = greatest = keys[0]
    for i in range(n):
        least = min(least, keys[i])
        greatest = max(greatest, keys[i])
        varying |= keys[i] ^ keys[0]
    unused_bits = lowest_bit(varying) if varying else 0
    bits = bit_length((<uint64_t>greatest - <uint64_t>least) >> unused_bits)

    # Sort by the leading 32 bits, then each run of ties by the bits that are left.
    fine_bits = max(bits - 32, 0)
    for i in range(n):
        offset = <uint64_t>keys[i] - <uint64_t>least
        entries[i] = make_entry(offset >> (unused_bits + fine_bits), i)
    sort_entries(entries, spare, n, bits - fine_bits)
    if fine_bits == 0:
        number_runs(entries, 0, n)
        return
    for i in range(1, n + 1):
        if i == n or code_of(entries[i]) != code_of(entries[start]):
            if i - start > 1:
                sort_ties(keys, least, unused_bits, entries + start, spare, i - start)
            number_runs(entries, start, i)
            start = i


cdef inline void sort_ties(
    const int64_t* keys, int64_t least, int unused_bits, SortedEntry* ties, SortedEntry* spare, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t position, varying = 0
    for i in range(n):
        position = position_of(ties[i])
        ties[i] = make_entry((<uint64_t>keys[position] - <uint64_t>least) >> unused_bits, position)
        varying |= code_of(ties[i] ^ ties[0])
    if varying:
        sort_entries(ties, spare, n, bit_length(varying))


cdef inline void number_runs(SortedEntry* entries, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t code, first = start, previous = code_of(entries[start])
    for i in range(start, stop):
        code = code_of(entries[i])
        first = max(first, <uint32_t>i & -<uint32_t>(code != previous))
        previous = code
        entries[i] = make_entry(first, position_of(entries[i]))


cdef SortedEntry* sort_in_range(
    SortedEntry* entries, SortedEntry* spare, Py_ssize_t n, uint32_t lowest, uint32_t highest
) noexcept nogil:
    cdef int width = highest - lowest
    if FEWEST_TO_SPREAD <= n <= MOST_TO_COUNT_LOWER and width < WIDEST_TO_COUNT_LOWER:
        kernels.sort_by_counting_lower(entries, spare, n, lowest)
        return spare
    return sort_into_slots(entries, spare, n, lowest, highest)


cdef SortedEntry* sort_into_slots(
    SortedEntry* entries, SortedEntry* spare, Py_ssize_t n, uint32_t lowest, uint32_t highest
) noexcept nogil:
    """Few entries over many codes: one pass puts each near its place, and insertion ends it."""
    cdef int slot_bits = bit_length(n) + 1
    cdef int shift = max(bit_length(highest - lowest) - slot_bits, 0)
    cdef Py_ssize_t i, j, slot, n_slots = ((highest - lowest) >> shift) + 1
    cdef uint16_t[1 << SPREAD_BITS] cursors
    cdef uint16_t count, start = 0, most = MOST_IN_A_SLOT + 1
    cdef SortedEntry entry
    if FEWEST_TO_SPREAD <= n and slot_bits <= SPREAD_BITS:
        memset(cursors, 0, n_slots * sizeof(uint16_t))
        for i in range(n):
            cursors[(code_of(entries[i]) - lowest) >> shift] += 1
        most = 0
        for slot in range(n_slots):
            count, cursors[slot] = cursors[slot], start
            start += count
            most = max(most, count)
        most *= shift > 0
    if most > MOST_IN_A_SLOT:
        sort_entries(entries, spare, n, bit_length(lowest ^ highest))
        return entries
    for i in range(n):
        slot = (code_of(entries[i]) - lowest) >> shift
        spare[cursors[slot]] = entries[i]
        cursors[slot] += 1
    if shift == 0:
        return spare
    entries[0] = spare[0]
    for i in range(1, n):
        entry, j = min(spare[i], entries[i - 1]), i - 1  # one step without a branch is often enough
        entries[i] = max(spare[i], entries[i - 1])
        while j and entries[j - 1] > entry:
            entries[j] = entries[j - 1]
            j -= 1
        entries[j] = entry
    return entries
