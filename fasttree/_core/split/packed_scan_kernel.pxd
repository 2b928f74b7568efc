# Kernels that sum a node's packed rows at every threshold of a feature; see packed_scan.pxd.
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint32_t, uint64_t

from ..base.fast_math cimport ceil_div
from ..base.radix_sort cimport SortedEntry, count_lower_keys, position_of
from ..base.simd_bits cimport Bits256, both, repeated, subtract_words, where_greater
from ..data.encoded_table cimport CodeView, code_at


cdef enum:
    MAX_PAIRED_VECTORS = 6  # of four rows. In a larger node, ranking the rows first is faster
    MAX_RANKED_ROWS = 128
    MAX_BATCH_COLUMNS = 64
    COLUMNS_PER_PASS = 8  # enough to hide the latency of adding to the bin of the row before
    HISTOGRAM_STRIDE = 256 + 8  # a power of two would conflict in the cache
    ROWS_PER_BLOCK = 256  # stay in the L1 cache for all the passes


cdef struct ColumnBatch:  # columns that wait for one call of a kernel
    Py_ssize_t size
    CodeView[MAX_BATCH_COLUMNS] codes
    uint64_t* sums[MAX_BATCH_COLUMNS]  # for `sum_by_row`: where each one's output goes


cdef inline void sum_by_code(
    const ColumnBatch* batch, const uint32_t* rows, const uint64_t* words, Py_ssize_t n_rows,
    uint64_t* histograms,
) noexcept nogil:
    """Add the rows to a histogram for each column. Codes are bytes, all with the same stride."""
    cdef Py_ssize_t n_passes = ceil_div(batch.size, COLUMNS_PER_PASS), first, n
    cdef Py_ssize_t n_columns = ceil_div(batch.size, n_passes)
    while n_rows > 0:
        first, n = 0, min(n_rows, <Py_ssize_t>ROWS_PER_BLOCK)
        while first < batch.size:
            add_rows(
                &batch.codes[first], min(n_columns, batch.size - first), rows, words, n,
                histograms + first * HISTOGRAM_STRIDE,
            )
            first += n_columns
        rows, words, n_rows = rows + n, words + n, n_rows - n


cdef inline void add_rows(
    const CodeView* columns, Py_ssize_t n_columns, const uint32_t* rows, const uint64_t* words,
    Py_ssize_t n_rows, uint64_t* histograms,
) noexcept nogil:
    """The inner loop is unrolled, and its early exit is the same for every row."""
    cdef const uint8_t* codes[COLUMNS_PER_PASS]
    cdef size_t offset, stride = columns.stride
    cdef Py_ssize_t i, j
    cdef uint64_t word
    for j in range(COLUMNS_PER_PASS):
        codes[j] = columns[min(j, n_columns - 1)].first
    for i in range(n_rows):
        offset, word = rows[i] * stride, words[i]
        for j in range(COLUMNS_PER_PASS):
            if j and j == n_columns:
                break
            (histograms + j * HISTOGRAM_STRIDE)[codes[j][offset]] += word


cdef inline void sum_by_wide_code(
    CodeView column, const uint32_t* rows, const uint64_t* words, Py_ssize_t n_rows,
    uint64_t* histogram,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        histogram[code_at(column, rows[i])] += words[i]


cdef inline void take_prefix_sums(
    uint64_t* histogram, Py_ssize_t n, uint64_t* lefts
) noexcept nogil:
    """Also clear the histogram. `n` is a multiple of 4."""
    cdef uint64_t running = 0
    cdef Py_ssize_t i, j
    for i in range(n >> 2):
        for j in range(4 * i, 4 * i + 4):
            running += histogram[j]
            lefts[j] = running
        (<Bits256*>histogram)[i] = repeated(0)


cdef inline void sum_by_row(
    const ColumnBatch* batch, const uint32_t* rows, const uint64_t* words, Py_ssize_t n_rows,
    uint64_t total,
) noexcept nogil:
    """For each row, sum those whose code is no higher. The output is padded to a multiple of 4."""
    cdef Py_ssize_t column
    if n_rows <= 4:  # each call is compiled for a constant number of vectors
        sum_pairs(batch, rows, words, n_rows, total, 1)
    elif n_rows <= 8:
        sum_pairs(batch, rows, words, n_rows, total, 2)
    elif n_rows <= 12:
        sum_pairs(batch, rows, words, n_rows, total, 3)
    elif n_rows <= 16:
        sum_pairs(batch, rows, words, n_rows, total, 4)
    elif n_rows <= 20:
        sum_pairs(batch, rows, words, n_rows, total, 5)
    elif n_rows <= 4 * MAX_PAIRED_VECTORS:
        sum_pairs(batch, rows, words, n_rows, total, MAX_PAIRED_VECTORS)
    else:
        for column in range(batch.size):
            sum_by_rank(batch.codes[column], rows, words, n_rows, batch.sums[column])


cdef inline void sum_pairs(
    const ColumnBatch* batch, const uint32_t* rows, const uint64_t* words, Py_ssize_t n_rows,
    uint64_t total, Py_ssize_t n_vectors,
) noexcept nogil:
    """Compare every row with every other. The output first holds each code, in both its halves."""
    cdef Bits256[MAX_PAIRED_VECTORS] keys, lefts
    cdef Bits256 key, word
    cdef Py_ssize_t column, i, j
    cdef uint64_t* sums
    cdef CodeView codes
    for column in range(batch.size):  # all first, since a vector load would wait for these stores
        codes, sums = batch.codes[column], batch.sums[column]
        (<Bits256*>sums)[n_vectors - 1] = repeated(INT32_MAX * 0x100000001ULL)
        for i in range(n_rows):
            sums[i] = code_at(codes, rows[i]) * 0x100000001ULL
    for column in range(batch.size):
        sums = batch.sums[column]
        for j in range(n_vectors):
            keys[j], lefts[j] = (<Bits256*>sums)[j], repeated(total)
        for i in range(n_rows):
            key, word = repeated(sums[i]), repeated(words[i])
            for j in range(n_vectors):
                lefts[j] = subtract_words(lefts[j], both(word, where_greater(key, keys[j])))
        for j in range(n_vectors):
            (<Bits256*>sums)[j] = lefts[j]


cdef inline void sum_by_rank(
    CodeView column, const uint32_t* rows, const uint64_t* words, Py_ssize_t n_rows, uint64_t* lefts
) noexcept nogil:
    """A row's rank is the number of lower codes, and serves as its bin in a histogram."""
    cdef int32_t[MAX_RANKED_ROWS + 8] codes, ranks
    cdef uint64_t[MAX_RANKED_ROWS] sums
    cdef Py_ssize_t i
    cdef uint64_t running = 0
    for i in range(n_rows):
        codes[i], sums[i] = code_at(column, rows[i]), 0
    count_lower_keys(codes, n_rows, 8, ranks)
    for i in range(n_rows):
        sums[ranks[i]] += words[i]
    for i in range(n_rows):
        running += sums[i]
        sums[i] = running
    for i in range(n_rows):
        lefts[i] = sums[ranks[i]]


cdef inline void sum_by_entry(
    const SortedEntry* entries, const uint64_t* words, Py_ssize_t n, uint64_t* lefts
) noexcept nogil:
    """Prefix sums, but zero for an entry with the code of the next."""
    cdef uint64_t running = 0
    cdef Py_ssize_t i
    for i in range(n):
        running += words[position_of(entries[i])]
        lefts[i] = running & -<uint64_t>((entries[i] ^ entries[i + 1]) >> 32 != 0)
