"""The partitioner: a stable, branch-free partition of a node's rows and presorted slices."""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from ..base.kernels cimport kernels
from ..base.partition_8 cimport PERMUTATIONS
from ..base.radix_sort cimport code_of, position_of
from ..data.encoded_table cimport (
    BYTE_CODES, NO_CODE, PRESORTED, RAW, CodeView, code_at, codes_for_node, view_for_node,
)
from ..data.matrix cimport FLOAT32, ColumnView, double_at, is_unmasked
from ..split.best_split cimport LEFT, RIGHT, Split, lists_category
from ..split.node_columns cimport set_slice_length
from ..split.random_split_kernel cimport goes_left
from .node_builder cimport codes_of


cdef enum:
    BLOCK_ROWS = 512


cdef enum PartitionBy:
    ASSIGNED_SIDE
    BYTE_CODE
    RANK
    RAW_FLOAT
    RAW_VALUE
    CATEGORY_BITSET
    CATEGORY_LIST


cdef void partition_rows(
    BinaryPartition* partition, const OpenNode* node, const EncodedColumn* column,
    const ColumnSlice* slice, uint32_t* scratch,
) noexcept nogil:
    """Each call of `partition_by` is compiled for a constant first argument."""
    cdef ColumnView view = view_for_node(column, node.n_rows)
    cdef bint numeric = node.split.categories == NULL
    if column.layout == PRESORTED:
        assign_sides(&node.split, column, slice, node.n_rows, partition.destinations)
        partition_by(ASSIGNED_SIDE, partition, node, column, scratch)
    elif numeric and column.layout == BYTE_CODES:
        partition_by(BYTE_CODE, partition, node, column, scratch)
    elif column.layout == RAW and is_unmasked(&view, FLOAT32):
        partition_by(RAW_FLOAT, partition, node, column, scratch)
    elif column.layout == RAW:
        partition_by(RAW_VALUE, partition, node, column, scratch)
    elif numeric:
        partition_by(RANK, partition, node, column, scratch)
    elif column.layout == BYTE_CODES:
        partition_by(CATEGORY_BITSET, partition, node, column, scratch)
    else:
        partition_by(CATEGORY_LIST, partition, node, column, scratch)


cdef void assign_sides(
    const Split* split, const EncodedColumn* column, const ColumnSlice* slice, Py_ssize_t n_rows,
    uint32_t* sides,
) noexcept nogil:
    cdef uint32_t code, low = split.point.low, side = column.common_code > low
    cdef uint32_t missing = column.missing_code, missing_side = split.point.missing, next_left
    cdef Py_ssize_t i, cursor = 0
    if slice.length < n_rows:
        for i in range(n_rows):
            sides[i] = side
    for i in range(slice.length):
        code = code_of(slice.entries[i])
        if split.categories == NULL:
            side = code > low
        else:
            cursor += cursor < split.n_categories and split.categories[cursor] < code
            next_left = split.categories[cursor] if cursor < split.n_categories else NO_CODE
            side = LEFT if code == next_left else RIGHT
        sides[position_of(slice.entries[i])] = missing_side if code == missing else side


cdef inline void partition_by(
    PartitionBy by, BinaryPartition* partition, const OpenNode* node, const EncodedColumn* column,
    uint32_t* scratch,
) noexcept nogil:
    cdef const Split* split = &node.split
    cdef uint32_t* rows = node.rows
    cdef uint32_t low = split.point.low, high = split.point.high, low_row = 0, high_row = 0
    cdef double threshold = split.threshold.nearest, missing_left = split.point.missing == LEFT
    cdef uint32_t left_code = column.missing_code if split.point.missing == LEFT else NO_CODE
    cdef uint32_t first_right = column.missing_code if high == NO_CODE else low + 1, row, code = 0
    cdef uint32_t* destinations = partition.destinations
    cdef CodeView codes = codes_for_node(column, node.n_rows)
    cdef ColumnView view = view_for_node(column, node.n_rows)
    cdef size_t i, n, side, start = 0, n_rows = node.n_rows, n_right = 0, right_bitset = 0
    cdef uint8_t[BLOCK_ROWS] sides
    cdef float value
    if by == CATEGORY_BITSET:
        right_bitset = ~(<size_t>(left_code != NO_CODE) << (left_code & 31))
        for i in range(<size_t>split.n_categories):
            right_bitset ^= 1U << split.categories[i]
    while start < n_rows:
        n = min(n_rows - start, <size_t>BLOCK_ROWS)
        for i in range(n):
            row = rows[start + i]
            if by == BYTE_CODE or by == CATEGORY_BITSET:
                code = codes.first[<size_t>row * codes.stride]
            elif by == RANK or by == CATEGORY_LIST:
                code = code_at(codes, row)
            if by == ASSIGNED_SIDE:
                side = destinations[start + i]
            elif by == RAW_FLOAT:
                value = (<const float*>(view.data + row * view.stride))[0]
                side = not goes_left(value, threshold, missing_left)
            elif by == RAW_VALUE:
                side = not goes_left(double_at(&view, row), threshold, missing_left)
            elif by == CATEGORY_BITSET:
                side = right_bitset >> code & 1
            elif by == CATEGORY_LIST:
                side = (code != left_code) & (not lists_category(split, code))
            else:
                # Whether first_right <= code < left_code.
                side = code - first_right < left_code - first_right
            if by == RANK:
                low_row = row if code == low else low_row
                high_row = row if code == high else high_row
            sides[i] = side
        if partition.has_entries:
            write_destinations(sides, start, n, n_right, destinations)
        n_right = kernels.partition_by_sides(
            &PERMUTATIONS, rows + start, sides, n, scratch, n_right
        )
        start += n
    memcpy(rows + n_rows - n_right, scratch, n_right * sizeof(uint32_t))
    partition.n_rows[0], partition.n_rows[1] = n_rows - n_right, n_right
    if by == RANK and high != NO_CODE:
        codes_of(node.record.split)[0], codes_of(node.record.split)[1] = low_row, high_row


cdef inline void write_destinations(
    const uint8_t* sides, size_t start, size_t n, size_t n_right, uint32_t* destinations
) noexcept nogil:
    cdef size_t i, side, n_left
    for i in range(n):
        side, n_left = sides[i], start + i - n_right
        destinations[start + i] = 2 * (n_left ^ ((n_left ^ n_right) & -side)) + side
        n_right += side


cdef void partition_slice(
    const BinaryPartition* partition, ColumnSlice* left, ColumnSlice* right, SortedEntry* scratch
) noexcept nogil:
    cdef const uint32_t* destinations = partition.destinations
    cdef SortedEntry* entries = left.entries
    cdef size_t i, n_right = 0, n = left.length
    cdef uint64_t destination
    cdef SortedEntry entry
    for i in range(n):
        entry = entries[i]
        destination = destinations[position_of(entry)]
        entry = entry >> 32 << 32 | destination >> 1
        entries[i - n_right] = entry
        scratch[n_right] = entry
        n_right += destination & 1
    right.feature, right.entries = left.feature, entries + n - n_right
    memcpy(right.entries, scratch, n_right * sizeof(SortedEntry))
    set_slice_length(left, n - n_right, partition.n_rows[0])
    set_slice_length(right, n_right, partition.n_rows[1])
