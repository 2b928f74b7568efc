"""From a matrix to a table: choose each column's layout and give its values codes."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.stdlib cimport calloc
from libc.string cimport memcpy

from ..base.arena cimport Arena, arena_alloc, arena_alloc_zeroed, arena_free
from ..base.radix_sort cimport SortedEntry, code_of, position_of, sort_keys
from ..base.thread_pool cimport ThreadPool
from .encoded_table cimport (
    BYTE_CODES, FEW_CATEGORIES, MAX_BYTE_CODES, NO_CODE, PRESORTED, RANKS, RAW, SLACK_BYTES,
    CodeView, EncodedColumn, EncodedTable,
)
from .matrix cimport (
    FLOAT32, FLOAT64, INT64, UINT64, ColumnView, Matrix, double_at, load_doubles, load_keys,
)
from .small_hash cimport Distinct, distinct_number, distinct_start

cdef enum:
    TILE_ROWS = 512  # a tile of a row-major matrix stays in cache while its columns are read
    TILE_COLUMNS = 16
    N_PROBES = 64
    # Listing an entry costs about as much as counting sixteen rows.
    PROBES_OF_MOSTLY_ONE_VALUE = N_PROBES * 15 // 16
    ROWS_PER_COUNTED_CODE = 4
    ROWS_APART_IN_COPY = 64  # a cache line
    FLOATS_APART = 64


cdef struct Scratch:
    Distinct* distinct  # TILE_COLUMNS of them
    int64_t* keys
    uint32_t* indices
    SortedEntry* entries
    SortedEntry* spare


def encode(Matrix matrix not None, ThreadPool pool not None, layout=None):
    """Encode a matrix, with RANKS columns if `layout` is "ranks", and RAW ones too if "raw".

    "byte_codes" and "presorted" force those wherever they can apply.
    """
    cdef Encoder encoder = Encoder(matrix, pool, layout)
    with nogil:
        encoder.encode()
    pool.raise_if_stopped()
    return encoder.table


@cython.final
cdef class Encoder:
    cdef EncodedTable table
    cdef ThreadPool pool
    cdef Arena arena
    cdef Scratch* scratch  # one per member
    cdef uint8_t* ids  # column-major, in order of first appearance
    cdef uint8_t* codes_of_ids  # MOST_COUNTED_CODES per column
    cdef Py_ssize_t tile_columns
    cdef int code_limit
    cdef int mostly_one_value
    cdef bint ranks

    def __cinit__(self, Matrix matrix, ThreadPool pool, layout):
        cdef EncodedTable table = EncodedTable.__new__(EncodedTable)
        cdef Py_ssize_t n_rows = matrix.n_rows, n_columns = matrix.n_columns
        cdef Scratch* scratch
        cdef int thread_id
        self.table = table
        self.pool = pool
        table.matrix = matrix
        table.n_rows = n_rows
        table.n_columns = n_columns
        table.arenas = <Arena*>calloc(pool.n_threads, sizeof(Arena))
        if table.arenas == NULL:
            raise MemoryError
        table.n_arenas = pool.n_threads
        table.columns = <EncodedColumn*>arena_alloc(table.arenas, n_columns * sizeof(EncodedColumn))
        table.by_layout = <int32_t*>arena_alloc(table.arenas, n_columns * sizeof(int32_t))

        self.tile_columns = min(TILE_COLUMNS, (n_columns + pool.n_threads - 1) // pool.n_threads)
        self.code_limit = min(MAX_BYTE_CODES, n_rows // ROWS_PER_COUNTED_CODE)
        self.mostly_one_value = PROBES_OF_MOSTLY_ONE_VALUE
        self.ranks, table.is_raw = layout in ("ranks", "raw"), layout == "raw"
        if self.ranks:
            self.mostly_one_value = N_PROBES + 1
        elif layout == "byte_codes":
            self.code_limit, self.mostly_one_value = MAX_BYTE_CODES, N_PROBES + 1
        elif layout == "presorted":
            self.code_limit = 0

        self.scratch = <Scratch*>arena_alloc_zeroed(&self.arena, pool.n_threads * sizeof(Scratch))
        if not matrix.sparse:
            self.ids = <uint8_t*>arena_alloc(  # where there are copies, these become them
                table.arenas if self.ranks else &self.arena, n_rows * n_columns + SLACK_BYTES
            )
            self.codes_of_ids = <uint8_t*>arena_alloc(&self.arena, n_columns * MAX_BYTE_CODES)
        for thread_id in range(pool.n_threads if self.scratch != NULL else 0):
            scratch = &self.scratch[thread_id]
            scratch.distinct = <Distinct*>arena_alloc(
                &self.arena, self.tile_columns * sizeof(Distinct)
            )
            scratch.keys = <int64_t*>arena_alloc(&self.arena, n_rows * sizeof(int64_t))
            scratch.indices = <uint32_t*>arena_alloc(&self.arena, n_rows * sizeof(uint32_t))
            scratch.entries = <SortedEntry*>arena_alloc(&self.arena, n_rows * sizeof(SortedEntry))
            scratch.spare = <SortedEntry*>arena_alloc(&self.arena, n_rows * sizeof(SortedEntry))
        if self.arena.exhausted or table.arenas.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void encode(self) noexcept nogil:
        cdef Py_ssize_t i, n_others = 0, n_columns = self.table.n_columns
        cdef EncodedColumn* column
        for i in range(n_columns):
            column = &self.table.columns[i]
            column.view = self.table.matrix.view(i)
            column.layout = PRESORTED
            column.missing_code = column.common_code = NO_CODE
            column.common_index = -1
            column.indices, column.min_rows_for_copy = NULL, self.table.n_rows + 1
        if not self.table.matrix.sparse:
            self.pool.run(count_job, <void*>self, (n_columns - 1) // self.tile_columns + 1)
        self.pool.run(list_job, <void*>self, n_columns)

        for i in range(n_columns):
            if self.table.columns[i].layout == BYTE_CODES:
                self.table.columns[i].byte_offset = self.table.n_byte_columns
                self.table.by_layout[self.table.n_byte_columns] = i
                self.table.n_byte_columns += 1
            else:
                n_others += 1
                self.table.by_layout[n_columns - n_others] = i
        self.table.codes = <uint8_t*>self.take(
            0, self.table.n_rows * self.table.n_byte_columns + SLACK_BYTES
        )
        for i in range(self.table.n_byte_columns):
            column = &self.table.columns[self.table.by_layout[i]]
            column.codes = CodeView(self.table.codes + i, self.table.n_byte_columns, 0xFF)
            if self.ranks:
                column.copy = self.ids + self.table.by_layout[i] * self.table.n_rows
                column.min_rows_for_copy = self.table.n_rows // ROWS_APART_IN_COPY
        self.pool.run(transpose_job, <void*>self, (self.table.n_rows - 1) // TILE_ROWS + 1)

    cdef void* take(self, int thread_id, size_t size) noexcept nogil:
        cdef void* memory = arena_alloc(&self.table.arenas[thread_id], size)
        if memory == NULL:
            self.pool.out_of_memory()
        return memory

    cdef void count_columns(self, Py_ssize_t first, int thread_id) noexcept nogil:
        """Make BYTE_CODES those of a few adjacent columns that turn out to have few values."""
        cdef Py_ssize_t n_rows = self.table.n_rows, start = 0, n, n_common, i
        cdef Py_ssize_t n_columns = min(self.tile_columns, self.table.n_columns - first)
        cdef EncodedColumn* columns = self.table.columns + first
        cdef Distinct* distinct = self.scratch[thread_id].distinct
        cdef int64_t* keys = self.scratch[thread_id].keys
        for i in range(n_columns):
            distinct_start(
                &distinct[i], FEW_CATEGORIES + 1 if columns[i].view.categorical else self.code_limit
            )
        while start < n_rows:
            n = min(TILE_ROWS, n_rows - start)
            for i in range(n_columns):
                if distinct[i].count <= distinct[i].limit:
                    load_keys(&columns[i].view, start, n, keys)
                    distinct_number(
                        &distinct[i], keys, start, n, self.ids + (first + i) * n_rows + start
                    )
            start += n
        for i in range(n_columns):
            n_common = 0 if columns[i].view.categorical else find_common_value(&columns[i])
            if self.ranks:
                columns[i].layout, columns[i].common_index = RANKS, -1
            if self.table.is_raw and not columns[i].view.categorical:
                columns[i].layout, columns[i].length = RAW, n_rows
                if holds_wide_integers(&columns[i].view):
                    columns[i].layout = PRESORTED
                    continue
            if distinct[i].count > distinct[i].limit:
                continue
            if n_common >= self.mostly_one_value:
                self.list_rare_ids(first + i, &distinct[i], thread_id)
            else:
                self.order_ids(first + i, &distinct[i], thread_id)
        if self.table.is_raw:
            self.copy_as_floats(columns, n_columns, thread_id)

    cdef void copy_as_floats(self, EncodedColumn* columns, int n_columns, int thread_id) noexcept nogil:
        """Those RAW columns that are slow to read as they are, if floats hold them exactly."""
        cdef Py_ssize_t i, n, start = 0, n_rows = self.table.n_rows
        cdef EncodedColumn* column
        for i in range(n_columns):
            column = columns + i
            column.copy = NULL
            if column.layout == RAW and (column.view.stride > 8 or not is_plain(&column.view)):
                column.copy = <uint8_t*>self.take(thread_id, n_rows * sizeof(float))
        while start < n_rows:
            n = min(TILE_ROWS, n_rows - start)
            for i in range(n_columns):
                column = columns + i
                if column.copy != NULL and not narrow(&column.view, start, n, <float*>column.copy):
                    column.copy = NULL
            start += n
        for i in range(n_columns):
            if columns[i].copy != NULL:  # a few rows are closer together where they lie
                columns[i].min_rows_for_copy = n_rows // FLOATS_APART * is_plain(&columns[i].view)

    cdef void order_ids(
        self, Py_ssize_t index, const Distinct* distinct, int thread_id
    ) noexcept nogil:
        cdef EncodedColumn* column = &self.table.columns[index]
        cdef Scratch* scratch = &self.scratch[thread_id]
        cdef uint8_t* codes = self.codes_of_ids + index * MAX_BYTE_CODES
        cdef uint32_t key_id, n_known = 0
        cdef int place
        if column.view.categorical and count_known(distinct, &column.view) > FEW_CATEGORIES:
            return
        sort_keys(distinct.keys, scratch.entries, scratch.spare, distinct.count)
        column.indices = <uint32_t*>self.take(thread_id, distinct.count * sizeof(uint32_t))
        if column.indices == NULL:
            return
        for place in range(distinct.count):
            key_id = position_of(scratch.entries[place])
            if column.view.may_be_missing and distinct.keys[key_id] == column.view.missing_key:
                codes[key_id] = column.missing_code = distinct.count - 1
            else:
                codes[key_id] = n_known
                column.indices[n_known] = distinct.first_rows[key_id]
                n_known += 1
        column.length = distinct.count
        column.layout = BYTE_CODES
        if self.table.is_raw:
            column.values = <double*>self.take(thread_id, column.length * sizeof(double))
            for place in range(column.length if column.values != NULL else 0):
                column.values[codes[place]] = double_at(&column.view, distinct.first_rows[place])

    cdef void transpose_tile(self, Py_ssize_t start) noexcept nogil:
        cdef Py_ssize_t n_rows = self.table.n_rows, width = self.table.n_byte_columns, byte, index, i
        cdef uint8_t code
        cdef uint8_t* ids
        cdef const uint8_t* codes_of_ids
        cdef uint8_t* codes = self.table.codes + start * width
        for byte in range(width):
            index = self.table.by_layout[byte]
            ids = self.ids + index * n_rows + start
            codes_of_ids = self.codes_of_ids + index * MAX_BYTE_CODES
            for i in range(min(TILE_ROWS, n_rows - start)):
                code = codes_of_ids[ids[i]]
                ids[i] = codes[i * width + byte] = code

    cdef void list_rare_ids(
        self, Py_ssize_t index, const Distinct* distinct, int thread_id
    ) noexcept nogil:
        """List a column that is mostly one value from its ids, which are quicker to read."""
        cdef EncodedColumn* column = &self.table.columns[index]
        cdef Scratch* scratch = &self.scratch[thread_id]
        cdef const uint8_t* ids = self.ids + index * self.table.n_rows
        cdef uint8_t common = ids[column.common_index]
        cdef uint32_t* indices = scratch.indices
        cdef Py_ssize_t i, n = 0
        for i in range(self.table.n_rows):
            indices[n] = i
            n += ids[i] != common
        for i in range(n):
            scratch.keys[i] = distinct.keys[ids[indices[i]]]
        self.list_keys(column, n, thread_id)

    cdef void list_column(self, EncodedColumn* column, int thread_id) noexcept nogil:
        cdef Scratch* scratch = &self.scratch[thread_id]
        cdef Py_ssize_t i
        load_keys(&column.view, 0, column.view.length, scratch.keys)
        for i in range(column.view.length):
            scratch.indices[i] = i
        self.list_keys(column, column.view.length, thread_id)
        if column.layout == RANKS and column.indices != NULL:
            turn_list_into_codes(column, scratch.indices)

    cdef void list_keys(self, EncodedColumn* column, Py_ssize_t n, int thread_id) noexcept nogil:
        """List the `n` keys and indices in the scratch, which include all but common values."""
        cdef Scratch* scratch = &self.scratch[thread_id]
        cdef ColumnView view = column.view
        cdef int64_t* keys = scratch.keys
        cdef uint32_t* known = scratch.indices
        cdef uint32_t* missing = <uint32_t*>scratch.spare
        cdef bint has_common = view.indices != NULL or column.common_index >= 0
        cdef int64_t key, common = key_of_zero(&view)
        cdef Py_ssize_t i, n_known = 0, n_missing = 0, n_below = 0
        cdef bint is_missing
        cdef SortedEntry entry

        if column.common_index >= 0:
            load_keys(&view, column.common_index, 1, &common)
        while not has_common and n_known < n and keys[n_known] != view.missing_key:
            n_known += 1  # usually all the way: nothing is left out, so nothing moves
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
        column.indices = <uint32_t*>self.take(thread_id, column.length * sizeof(uint32_t) + 2)
        if column.indices == NULL:
            return
        for i in range(n_missing):
            column.indices[n_known + i] = missing[i] << 1 | (i == 0)
        sort_keys(keys, scratch.entries, scratch.spare, n_known)
        if n_known == view.length:
            known = NULL
        for i in range(n_known):
            entry = scratch.entries[i]
            column.indices[i] = (
                (position_of(entry) if known == NULL else known[position_of(entry)]) << 1
                | (code_of(entry) == i)
            )


cdef void turn_list_into_codes(EncodedColumn* column, uint32_t* listed) noexcept nogil:
    cdef uint32_t place, code = -1, first_missing = column.missing_code
    cdef uint32_t* codes = column.indices
    cdef uint16_t narrow
    memcpy(listed, codes, column.length * sizeof(uint32_t))
    for place in range(<uint32_t>column.length):
        code += listed[place] & 1
        if column.view.categorical and listed[place] & 1 and place < first_missing:
            code = <uint32_t>double_at(&column.view, listed[place] >> 1)
        codes[listed[place] >> 1] = code
    if first_missing != NO_CODE:
        column.missing_code = code
    column.n_codes, column.codes = code + 1, CodeView(<uint8_t*>codes, 4, 0xFFFFFFFFU)
    if code <= 0xFFFF:
        column.codes = CodeView(<uint8_t*>codes, 2, 0xFFFF)
        for place in range(<uint32_t>column.length):
            narrow = codes[place]
            memcpy(<uint8_t*>codes + 2 * <size_t>place, &narrow, 2)


cdef bint narrow(const ColumnView* view, Py_ssize_t start, Py_ssize_t n, float* floats) noexcept nogil:
    """Copy a tile, and say whether nothing was rounded."""
    cdef double[TILE_ROWS] values
    cdef Py_ssize_t i
    cdef bint is_rounded = False
    load_doubles(view, start, n, values)
    for i in range(n):
        floats[start + i] = <float>values[i]
        is_rounded |= (<float>values[i] != values[i]) & (values[i] == values[i])
    return not is_rounded


cdef inline bint is_plain(const ColumnView* view) noexcept nogil:
    return (view.dtype == FLOAT32 or view.dtype == FLOAT64) and view.missing_mask == NULL


cdef bint holds_wide_integers(const ColumnView* view) noexcept nogil:
    cdef double[TILE_ROWS] values
    cdef Py_ssize_t i, n, start = 0
    cdef bint found = False
    while start < view.length and (view.dtype == INT64 or view.dtype == UINT64):
        n = min(TILE_ROWS, view.length - start)
        load_doubles(view, start, n, values)
        for i in range(n):
            found |= fabs(values[i]) >= 2.0 ** 53
        start += n
    return found


cdef inline int count_known(const Distinct* distinct, const ColumnView* view) noexcept nogil:
    cdef int i, n_known = 0
    for i in range(distinct.count):
        n_known += distinct.keys[i] != view.missing_key
    return n_known


cdef inline int64_t key_of_zero(const ColumnView* view) noexcept nogil:
    return <int64_t>(1ULL << 63) if view.dtype == UINT64 else 0


cdef int find_common_value(EncodedColumn* column) noexcept nogil:
    """Note a known value that most probes hold, and return how many do."""
    cdef int64_t[N_PROBES] keys
    cdef Py_ssize_t[N_PROBES] rows
    cdef int probe, leader = 0, lead = 0, n_equal = 0
    for probe in range(N_PROBES):
        # Golden-ratio steps cover the column evenly and fall in with no period.
        rows[probe] = (<int64_t>(<uint32_t>probe * 2654435769U) * column.view.length) >> 32
        load_keys(&column.view, rows[probe], 1, &keys[probe])
    for probe in range(N_PROBES):  # Boyer and Moore's majority vote
        if lead == 0:
            leader = probe
        lead += 1 if keys[probe] == keys[leader] else -1
    for probe in range(N_PROBES):
        n_equal += keys[probe] == keys[leader]
    if 2 * n_equal <= N_PROBES or keys[leader] == column.view.missing_key:
        return 0
    column.common_index = rows[leader]
    return n_equal


cdef void count_job(void* encoder, Py_ssize_t tile, int thread_id) noexcept nogil:
    (<Encoder>encoder).count_columns(tile * (<Encoder>encoder).tile_columns, thread_id)


cdef void list_job(void* encoder, Py_ssize_t index, int thread_id) noexcept nogil:
    cdef EncodedColumn* column = &(<Encoder>encoder).table.columns[index]
    if column.indices == NULL and column.layout != RAW:
        (<Encoder>encoder).list_column(column, thread_id)


cdef void transpose_job(void* encoder, Py_ssize_t tile, int thread_id) noexcept nogil:
    (<Encoder>encoder).transpose_tile(tile * TILE_ROWS)
