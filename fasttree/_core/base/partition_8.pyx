"""The table of permutations for a stable partition of eight rows."""


cdef void fill_permutations(Permutations* table) noexcept:
    cdef int sides, side, i, n
    for sides in range(256):
        n = 0
        for side in range(2):
            table.n_right[sides] = 8 - n
            for i in range(8):
                if sides >> i & 1 == side:
                    table.left_first[sides][n], n = i, n + 1


fill_permutations(&PERMUTATIONS)
