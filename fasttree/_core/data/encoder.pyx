"""Encode a matrix for exact split finding: byte codes, presorted indices or ranks, by column.

See encoded_table.pxd for the layouts. There are three parallel passes: hash each dense column to
find those with few distinct values, sort the other columns, and transpose the byte codes.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport calloc
from libc.string cimport memcpy

from ..base.arena cimport Arena, arena_alloc, arena_alloc_or_raise, arena_free
from ..base.fast_math cimport ceil_div
from ..base.fast_paths cimport fast_paths
from ..base.platform cimport bit_length
from ..base.radix_sort cimport SortedEntry, code_of, position_of, sort_keys
from ..base.thread_pool cimport ThreadPool
from .encoded_table cimport (
    BYTE_CODES, MAX_BYTE_CODES, MAX_LOW_CARDINALITY, NO_CODE, PADDING_BYTES, PRESORTED, RANKS, RAW,
    CodeView, EncodedColumn, EncodedTable,
)
from .matrix cimport (
    ColumnView, Matrix, double_at, is_64_bit_integer, is_unmasked_float, load_doubles, load_keys,
    zero_key,
)
from .small_hash cimport (
    SmallHash, small_hash_finish, small_hash_init, small_hash_insert, small_hash_overflowed,
)

cdef enum:
    TILE_ROWS = 512  # a tile of a row-major matrix stays in cache while its columns are read
    TILE_COLUMNS = 16
    HASHED_ROWS = 128  # likewise, beside the hash tables
    N_PROBES = 64
    # A presorted entry costs about as much as sixteen rows of a histogram.
    NEARLY_CONSTANT_PROBES = N_PROBES * 15 // 16
    MIN_ROWS_PER_BYTE_CODE = 4
    MAX_ROW_SPACING_FOR_COPY = 64  # a node whose rows are further apart gains nothing from a copy


cdef struct EncoderScratch:  # one per thread
    SmallHash* hashes  # one per column of a tile
    int64_t* keys
    uint32_t* indices
    SortedEntry* entries
    SortedEntry* sort_scratch
    uint32_t* presorted  # the indices of a RANKS column, until it has its codes


def encode(Matrix matrix not None, ThreadPool pool not None, layout=None):
    """Encode a matrix. `layout` "ranks" allows RANKS columns, and "raw" allows RAW ones as well.

    "byte_codes" and "presorted" force those layouts wherever they can apply.
    "in_place" is "raw" for trees that see few of the rows: a dense matrix, which must hold only
    numbers, is not read at all, and integers past 2**53 are rounded.
    """
    cdef TableEncoder encoder = TableEncoder(matrix, pool, layout)
    with nogil:
        encoder.encode()
    pool.raise_if_stopped()
    return encoder.table


@cython.final
cdef class TableEncoder:
    cdef EncodedTable table
    cdef ThreadPool pool
    cdef Arena arena
    cdef EncoderScratch* scratch
    cdef uint8_t* ids  # column-major; each column's values numbered in order of first appearance
    cdef uint8_t* id_to_code  # MAX_BYTE_CODES per column
    cdef Py_ssize_t tile_columns
    cdef int max_codes  # of a numeric BYTE_CODES column
    cdef int nearly_constant_probes
    cdef uint8_t* copies  # the byte codes in column-major order, or NULL
    cdef bint uses_ranks, is_in_place

    def __cinit__(self, Matrix matrix, ThreadPool pool, layout):
        cdef EncodedTable table = EncodedTable.__new__(EncodedTable)
        cdef Py_ssize_t i, n_rows = matrix.n_rows, n_columns = matrix.n_columns
        cdef Arena* arena = &self.arena
        self.table, self.pool = table, pool
        table.matrix, table.n_rows, table.n_columns = matrix, n_rows, n_columns
        table.arenas = <Arena*>calloc(pool.n_threads, sizeof(Arena))
        if table.arenas == NULL:
            raise MemoryError
        table.n_arenas = pool.n_threads
        table.columns = <EncodedColumn*>arena_alloc(table.arenas, n_columns * sizeof(EncodedColumn))
        table.by_layout = <int32_t*>arena_alloc(table.arenas, n_columns * sizeof(int32_t))

        self.tile_columns = ceil_div(  # equal tiles, and as many for each thread
            n_columns, pool.n_threads * ceil_div(n_columns, TILE_COLUMNS * pool.n_threads)
        )
        self.max_codes = min(MAX_BYTE_CODES, n_rows // MIN_ROWS_PER_BYTE_CODE)
        self.nearly_constant_probes = NEARLY_CONSTANT_PROBES
        table.is_raw, self.is_in_place = layout in ("raw", "in_place"), layout == "in_place"
        self.uses_ranks = table.is_raw or layout == "ranks"
        if self.uses_ranks:
            self.nearly_constant_probes = N_PROBES + 1
        elif layout == "byte_codes":
            self.max_codes, self.nearly_constant_probes = MAX_BYTE_CODES, N_PROBES + 1
        elif layout == "presorted":
            self.max_codes = 0

        self.scratch = <EncoderScratch*>arena_alloc_or_raise(
            arena, pool.n_threads * sizeof(EncoderScratch)
        )
        if not (matrix.sparse or self.is_in_place):
            self.ids = <uint8_t*>arena_alloc(arena, n_rows * n_columns + PADDING_BYTES)
            self.id_to_code = <uint8_t*>arena_alloc(arena, n_columns * MAX_BYTE_CODES)
        for i in range(pool.n_threads):
            self.scratch[i] = EncoderScratch(
                <SmallHash*>arena_alloc(arena, self.tile_columns * sizeof(SmallHash)),
                <int64_t*>arena_alloc(arena, n_rows * sizeof(int64_t)),
                <uint32_t*>arena_alloc(arena, n_rows * sizeof(uint32_t)),
                <SortedEntry*>arena_alloc(arena, n_rows * sizeof(SortedEntry)),
                <SortedEntry*>arena_alloc(arena, n_rows * sizeof(SortedEntry)),
                <uint32_t*>arena_alloc(arena, n_rows * sizeof(uint32_t) * self.uses_ranks),
            )
        if arena.exhausted or table.arenas.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void encode(self) noexcept nogil:
        cdef Py_ssize_t i, width = 0, n_rows = self.table.n_rows, n_columns = self.table.n_columns
        cdef EncodedColumn* column
        for i in range(n_columns):
            column = &self.table.columns[i]
            column.view, column.layout = self.table.matrix.view(i), PRESORTED
            column.missing_code = column.common_code = NO_CODE
            column.common_index, column.indices, column.min_rows_for_copy = -1, NULL, n_rows + 1
            if self.is_in_place and not self.table.matrix.sparse:
                column.layout, column.length = RAW, n_rows
        if not (self.table.matrix.sparse or self.is_in_place):
            self.pool.run(hash_job, <void*>self, ceil_div(n_columns, self.tile_columns))
        self.pool.run(presort_job, <void*>self, n_columns)

        for i in range(n_columns):
            if self.table.columns[i].layout == BYTE_CODES:
                self.table.columns[i].byte_offset, self.table.by_layout[width] = width, i
                width += 1
            else:
                self.table.by_layout[n_columns - 1 - (i - width)] = i
        self.table.n_byte_columns = width
        self.table.codes = <uint8_t*>self.allocate(0, n_rows * width + PADDING_BYTES)
        if self.uses_ranks and fast_paths.column_copies:
            self.copies = <uint8_t*>self.allocate(0, n_rows * width + PADDING_BYTES)
        for i in range(width):
            column = &self.table.columns[self.table.by_layout[i]]
            column.codes = CodeView(self.table.codes + i, width, 0xFF)
            if self.copies != NULL:
                column.copy = self.copies + i * n_rows
                column.min_rows_for_copy = n_rows // MAX_ROW_SPACING_FOR_COPY
        self.pool.run(transpose_job, <void*>self, ceil_div(n_rows, TILE_ROWS))

    cdef void* allocate(self, int thread_id, size_t size) noexcept nogil:
        """Memory that lasts as long as the table."""
        cdef void* memory = arena_alloc(&self.table.arenas[thread_id], size)
        if memory == NULL:
            self.pool.out_of_memory()
        return memory

    cdef void hash_columns(self, Py_ssize_t first, int thread_id) noexcept nogil:
        """Choose the layouts of a tile of columns, and encode those with few distinct values."""
        cdef Py_ssize_t n_rows = self.table.n_rows, start = 0, n, n_common, i
        cdef Py_ssize_t n_columns = min(self.tile_columns, self.table.n_columns - first)
        cdef EncodedColumn* columns = self.table.columns + first
        cdef SmallHash* hashes = self.scratch[thread_id].hashes
        cdef uint8_t* ids = self.ids + first * n_rows
        for i in range(n_columns):
            n = MAX_LOW_CARDINALITY + 1 if columns[i].view.categorical else self.max_codes
            small_hash_init(&hashes[i], n)
        while start < n_rows:
            n = min(HASHED_ROWS, n_rows - start)
            for i in range(n_columns):
                if not small_hash_overflowed(&hashes[i]):
                    small_hash_insert(
                        &hashes[i], &columns[i].view, start, n, ids + i * n_rows + start
                    )
            start += n
        for i in range(n_columns):
            n_common = 0 if columns[i].view.categorical else find_common_value(&columns[i])
            if self.uses_ranks:
                columns[i].layout, columns[i].common_index = RANKS, -1
            if self.table.is_raw and not columns[i].view.categorical:
                columns[i].layout, columns[i].length = RAW, n_rows
                if is_64_bit_integer(&columns[i].view) and has_large_integers(&columns[i].view):
                    columns[i].layout = PRESORTED
                    continue
            if small_hash_overflowed(&hashes[i]):
                continue
            small_hash_finish(&hashes[i], &columns[i].view)
            if n_common < self.nearly_constant_probes:
                self.assign_byte_codes(first + i, &hashes[i], thread_id)
            elif fast_paths.presort_from_ids:
                self.presort_from_ids(first + i, &hashes[i], thread_id)
        if self.table.is_raw and fast_paths.column_copies:
            self.copy_as_floats(columns, n_columns, thread_id)

    cdef void copy_as_floats(
        self, EncodedColumn* columns, int n_columns, int thread_id
    ) noexcept nogil:
        """Copy the RAW columns that are slow to read in place, if float32 holds them exactly."""
        cdef Py_ssize_t i, n, start = 0, n_rows = self.table.n_rows
        cdef EncodedColumn* column
        for i in range(n_columns):
            column = columns + i
            column.copy = NULL
            if column.layout == RAW:
                if column.view.stride > 8 or not is_unmasked_float(&column.view):
                    column.copy = <uint8_t*>self.allocate(thread_id, n_rows * sizeof(float))
        while start < n_rows:
            n = min(TILE_ROWS, n_rows - start)
            for i in range(n_columns):
                if columns[i].copy != NULL and not copy_tile(&columns[i], start, n):
                    columns[i].copy = NULL
            start += n
        for i in range(n_columns):
            if columns[i].copy != NULL:  # a small node reads floats faster from the rows themselves
                n = n_rows // MAX_ROW_SPACING_FOR_COPY
                columns[i].min_rows_for_copy = n if is_unmasked_float(&columns[i].view) else 0

    cdef void assign_byte_codes(
        self, Py_ssize_t index, const SmallHash* values, int thread_id
    ) noexcept nogil:
        """Sort a column's distinct values, and map its ids to codes in that order."""
        cdef EncodedColumn* column = &self.table.columns[index]
        cdef EncoderScratch* scratch = &self.scratch[thread_id]
        cdef uint8_t* codes = self.id_to_code + index * MAX_BYTE_CODES
        cdef uint32_t key_id, n_known = 0
        cdef int i
        if column.view.categorical and count_known(values, &column.view) > MAX_LOW_CARDINALITY:
            return
        sort_keys(values.keys, scratch.entries, scratch.sort_scratch, values.count)
        column.indices = <uint32_t*>self.allocate(thread_id, values.count * sizeof(uint32_t))
        if column.indices == NULL:
            return
        for i in range(values.count):
            key_id = position_of(scratch.entries[i])
            if not (column.view.may_be_missing and values.keys[key_id] == column.view.missing_key):
                if code_of(scratch.entries[i]) == <uint32_t>i:  # the first id with its key
                    column.indices[n_known], n_known = values.first_rows[key_id], n_known + 1
                codes[key_id] = n_known - 1
        for i in range(values.count):
            if column.view.may_be_missing and values.keys[i] == column.view.missing_key:
                codes[i] = column.missing_code = n_known
        column.length = column.n_codes = n_known + (column.missing_code != NO_CODE)
        column.layout = BYTE_CODES
        if self.table.is_raw:
            column.values = <double*>self.allocate(thread_id, column.length * sizeof(double))
            if column.values != NULL:
                for i in range(values.count):
                    column.values[codes[i]] = double_at(&column.view, values.first_rows[i])

    cdef void transpose_tile(self, Py_ssize_t start) noexcept nogil:
        """Turn ids into codes, in the row-major block and in any column-major copies."""
        cdef Py_ssize_t n_rows = self.table.n_rows, width = self.table.n_byte_columns, offset, i
        cdef Py_ssize_t n = min(TILE_ROWS, n_rows - start)
        cdef uint8_t* copies = self.copies
        cdef uint8_t code
        cdef const uint8_t* ids
        cdef const uint8_t* id_to_code
        cdef uint8_t* codes = self.table.codes + start * width
        for offset in range(width):
            ids = self.ids + self.table.by_layout[offset] * n_rows + start
            id_to_code = self.id_to_code + <Py_ssize_t>self.table.by_layout[offset] * MAX_BYTE_CODES
            for i in range(n):
                code = codes[i * width + offset] = id_to_code[ids[i]]
                if copies != NULL:
                    copies[offset * n_rows + start + i] = code

    cdef void presort_from_ids(
        self, Py_ssize_t index, const SmallHash* values, int thread_id
    ) noexcept nogil:
        """Presort a nearly constant column from its ids, which are faster to read than values."""
        cdef EncodedColumn* column = &self.table.columns[index]
        cdef const uint8_t* ids = self.ids + index * self.table.n_rows
        cdef uint8_t common = ids[column.common_index]
        cdef uint32_t* indices = self.scratch[thread_id].indices
        cdef Py_ssize_t i, n = 0
        for i in range(self.table.n_rows):
            indices[n] = i
            n += ids[i] != common
        for i in range(n):  # `presort_keys` leaves out any other id of the common value
            self.scratch[thread_id].keys[i] = values.keys[ids[indices[i]]]
        self.presort_keys(column, n, thread_id)

    cdef void presort_column(self, EncodedColumn* column, int thread_id) noexcept nogil:
        cdef EncoderScratch* scratch = &self.scratch[thread_id]
        cdef Py_ssize_t i
        load_keys(&column.view, 0, column.view.length, scratch.keys)
        for i in range(column.view.length):
            scratch.indices[i] = i
        self.presort_keys(column, column.view.length, thread_id)
        if column.layout == RANKS:
            presorted_to_ranks(column, scratch.indices)
            self.store_ranks(column, scratch.indices, thread_id)

    cdef void store_ranks(
        self, EncodedColumn* column, const uint32_t* ranks, int thread_id
    ) noexcept nogil:
        """In as few bytes as they need, but at least two."""
        cdef size_t row, n_rows = column.length
        cdef size_t width = max(ceil_div(bit_length(column.n_codes - 1), 8), 2)
        cdef uint8_t* codes = <uint8_t*>self.allocate(thread_id, n_rows * width + PADDING_BYTES)
        column.indices, column.codes = NULL, CodeView(codes, width, (1ULL << 8 * width) - 1)
        for row in range(0 if codes == NULL else n_rows):
            memcpy(codes + row * width, ranks + row, 4)  # the next row overwrites any extra bytes

    cdef void presort_keys(self, EncodedColumn* column, Py_ssize_t n, int thread_id) noexcept nogil:
        """Presort the `n` keys and indices in the scratch, leaving out the common value."""
        cdef EncoderScratch* scratch = &self.scratch[thread_id]
        cdef ColumnView view = column.view
        cdef int64_t* keys = scratch.keys
        cdef uint32_t* known = scratch.indices
        cdef uint32_t* missing = <uint32_t*>scratch.sort_scratch
        cdef bint is_missing, has_common = view.indices != NULL or column.common_index >= 0
        cdef int64_t key, common = zero_key(&view)
        cdef Py_ssize_t i, n_known = 0, n_missing = 0, n_below = 0
        cdef SortedEntry entry

        if column.common_index >= 0:
            load_keys(&view, column.common_index, 1, &common)
        while not has_common and n_known < n and keys[n_known] != view.missing_key:
            n_known += 1  # usually to the end: nothing is left out, so nothing has to move
        for i in range(n_known, n):
            key = keys[n_known] = keys[i]
            known[n_known] = missing[n_missing] = known[i]
            is_missing = view.may_be_missing & (key == view.missing_key)
            n_missing += is_missing
            n_known += (not is_missing) & ((key != common) | (not has_common))
            n_below += (not is_missing) & (key < common)

        column.length = n_known + n_missing
        column.common_code = n_below if has_common else NO_CODE
        column.missing_code = n_known + has_common if n_missing else NO_CODE
        column.indices = scratch.presorted
        if column.layout != RANKS:
            column.indices = <uint32_t*>self.allocate(thread_id, column.length * sizeof(uint32_t))
        if column.indices == NULL:
            return
        for i in range(n_missing):
            column.indices[n_known + i] = missing[i] << 1 | (i == 0)
        sort_keys(keys, scratch.entries, scratch.sort_scratch, n_known)
        if n_known == view.length:
            known = NULL
        for i in range(n_known):
            entry = scratch.entries[i]
            column.indices[i] = (
                (position_of(entry) if known == NULL else known[position_of(entry)]) << 1
                | (code_of(entry) == i)
            )


cdef void presorted_to_ranks(EncodedColumn* column, uint32_t* codes) noexcept nogil:
    """Write each row's code."""
    cdef uint32_t i, code = -1, first_missing = column.missing_code
    cdef const uint32_t* presorted = column.indices
    for i in range(<uint32_t>column.length):
        code += presorted[i] & 1
        if column.view.categorical and presorted[i] & 1 and i < first_missing:
            code = <uint32_t>double_at(&column.view, presorted[i] >> 1)
        codes[presorted[i] >> 1] = code
    if first_missing != NO_CODE:
        column.missing_code = code
    column.n_codes = code + 1


cdef bint copy_tile(const EncodedColumn* column, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    """Write some rows of the float32 copy. Returns False if a value was rounded."""
    cdef double[TILE_ROWS] values
    cdef float* floats = <float*>column.copy + start
    cdef Py_ssize_t i
    cdef bint is_rounded = False
    load_doubles(&column.view, start, n, values)
    for i in range(n):
        floats[i] = <float>values[i]
        is_rounded |= (<float>values[i] != values[i]) & (values[i] == values[i])
    return not is_rounded


cdef bint has_large_integers(const ColumnView* view) noexcept nogil:
    """Whether a column of integers has one that a double may not hold exactly."""
    cdef double[TILE_ROWS] values
    cdef Py_ssize_t i, n, start = 0
    cdef bint found = False
    while start < view.length:
        n = min(TILE_ROWS, view.length - start)
        load_doubles(view, start, n, values)
        for i in range(n):
            found |= fabs(values[i]) >= 2.0 ** 53
        start += n
    return found


cdef inline int count_known(const SmallHash* values, const ColumnView* view) noexcept nogil:
    cdef int i, n_known = 0
    for i in range(values.count):
        n_known += values.keys[i] != view.missing_key
    return n_known


cdef int find_common_value(EncodedColumn* column) noexcept nogil:
    """Set `common_index` if most probed rows have one known value, and return how many do."""
    cdef int64_t[N_PROBES] keys
    cdef Py_ssize_t[N_PROBES] rows
    cdef int probe, leader = 0, lead = 0, n_equal = 0
    for probe in range(N_PROBES):
        # Golden-ratio steps cover the column evenly, and do not alias with periodic data.
        rows[probe] = (<int64_t>(<uint32_t>probe * 2654435769U) * column.view.length) >> 32
        load_keys(&column.view, rows[probe], 1, &keys[probe])
    for probe in range(N_PROBES):  # Boyer-Moore majority vote
        if lead == 0:
            leader = probe
        lead += 1 if keys[probe] == keys[leader] else -1
    for probe in range(N_PROBES):
        n_equal += keys[probe] == keys[leader]
    if 2 * n_equal <= N_PROBES or keys[leader] == column.view.missing_key:
        return 0
    column.common_index = rows[leader]
    return n_equal


cdef void hash_job(void* encoder, Py_ssize_t tile, int thread_id) noexcept nogil:
    (<TableEncoder>encoder).hash_columns(tile * (<TableEncoder>encoder).tile_columns, thread_id)


cdef void presort_job(void* encoder, Py_ssize_t index, int thread_id) noexcept nogil:
    cdef EncodedColumn* column = &(<TableEncoder>encoder).table.columns[index]
    if column.indices == NULL and column.layout != RAW:
        (<TableEncoder>encoder).presort_column(column, thread_id)


cdef void transpose_job(void* encoder, Py_ssize_t tile, int _thread_id) noexcept nogil:
    (<TableEncoder>encoder).transpose_tile(tile * TILE_ROWS)
