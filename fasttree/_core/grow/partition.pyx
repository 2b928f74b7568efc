"""Hand a node's rows and sorted entries down to its children."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from ..base.radix_sort cimport code_of, position_of
from ..data.encoded_table cimport (
    BYTE_CODES, NO_CODE, RAW, CodeView, code_at, codes_for_node, view_for_node,
)
from ..data.matrix cimport ColumnView, double_at
from ..split.best_split cimport LEFT, RIGHT
from ..split.node_columns cimport set_slice_length
from ..split.random_split_kernel cimport goes_left


cdef void choose_sides_listed(
    const Split* split, const EncodedColumn* column, const ColumnSlice* slice, Py_ssize_t n_rows,
    uint32_t* destinations,
) noexcept nogil:
    cdef uint32_t code, side = column.common_code > split.cut.low, low = split.cut.low
    cdef uint32_t missing = column.missing_code, missing_side = split.cut.missing, next_left
    cdef Py_ssize_t i, n_passed = 0
    if slice.length < n_rows:
        for i in range(n_rows):
            destinations[i] = side
    for i in range(slice.length):
        code = code_of(slice.entries[i])
        if split.categories == NULL:
            side = code > low
        else:
            n_passed += n_passed < split.n_categories and split.categories[n_passed] < code
            next_left = split.categories[n_passed] if n_passed < split.n_categories else NO_CODE
            side = LEFT if code == next_left else RIGHT
        destinations[position_of(slice.entries[i])] = missing_side if code == missing else side


cdef enum Question:
    ABOVE_CODE
    ABOVE_RANK  # also finds a row on each side of the cut
    ABOVE_VALUE
    IN_FEW
    IN_MANY


cdef void part_rows(
    BinaryPartition* move, const Split* split, const EncodedColumn* column, uint32_t* rows, Py_ssize_t n_rows,
    uint32_t* spill, uint32_t* cut, bint wanted,
) noexcept nogil:
    if split.categories == NULL and column.layout == BYTE_CODES:
        part_by(ABOVE_CODE, move, split, column, rows, n_rows, spill, cut, wanted)
    elif column.layout == RAW:
        part_by(ABOVE_VALUE, move, split, column, rows, n_rows, spill, cut, wanted)
    elif split.categories == NULL:
        part_by(ABOVE_RANK, move, split, column, rows, n_rows, spill, cut, wanted)
    elif column.layout == BYTE_CODES:
        part_by(IN_FEW, move, split, column, rows, n_rows, spill, cut, wanted)
    else:
        part_by(IN_MANY, move, split, column, rows, n_rows, spill, cut, wanted)


cdef inline void part_by(
    Question question, BinaryPartition* move, const Split* split, const EncodedColumn* column, uint32_t* rows,
    Py_ssize_t n_rows, uint32_t* spill, uint32_t* cut, bint wanted,
) noexcept nogil:
    cdef uint32_t low = split.cut.low, high = split.cut.high, lower = 0, higher = 0, row, code = 0
    cdef double threshold = split.threshold.nearest, missing_left = split.cut.missing == LEFT
    cdef uint32_t left_code = column.missing_code if split.cut.missing == LEFT else NO_CODE
    cdef uint32_t first_right = column.missing_code if high == NO_CODE else low + 1
    cdef uint32_t* destinations = move.destinations
    cdef CodeView codes = codes_for_node(column, n_rows)
    cdef ColumnView view = view_for_node(column, n_rows)
    cdef size_t i, side, n_right = 0, going_right = 0
    if question == IN_FEW:
        going_right = ~(<size_t>(left_code != NO_CODE) << (left_code & 31))
        for i in range(<size_t>split.n_categories):
            going_right ^= 1U << split.categories[i]
    for i in range(<size_t>n_rows):
        row = rows[i]
        if question == ABOVE_CODE or question == IN_FEW:
            code = codes.first[<size_t>row * codes.stride]
        elif question != ABOVE_VALUE:
            code = code_at(codes, row)
        if question == ABOVE_VALUE:
            side = not goes_left(double_at(&view, row), threshold, missing_left)
        elif question == IN_FEW:
            side = going_right >> code & 1
        elif question == IN_MANY:
            side = (code != left_code) & (not is_among(code, split.categories, split.n_categories))
        else:
            side = code - first_right < left_code - first_right  # between the two
        if question == ABOVE_RANK:
            lower, higher = row if code == low else lower, row if code == high else higher
        rows[i - n_right] = spill[n_right] = row
        if wanted:
            destinations[i] = destination_of(side, i - n_right, n_right)
        n_right += side
    end_move(move, rows, n_rows - n_right, spill, n_right)
    if question == ABOVE_RANK and high != NO_CODE:
        cut[0], cut[1] = lower, higher


cdef inline uint32_t destination_of(size_t side, size_t n_left, size_t n_right) noexcept nogil:
    return 2 * (n_left ^ ((n_left ^ n_right) & -side)) + side


cdef inline void end_move(
    BinaryPartition* move, uint32_t* rows, size_t n_left, const uint32_t* spill, size_t n_right
) noexcept nogil:
    memcpy(rows + n_left, spill, n_right * sizeof(uint32_t))
    move.n_rows[0], move.n_rows[1] = n_left, n_right


cdef inline bint is_among(uint32_t code, const uint32_t* ascending, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t half
    while n > 1:
        half = n >> 1
        ascending += half if ascending[half] <= code else 0
        n -= half
    return n and ascending[0] == code


cdef void move_rows(BinaryPartition* move, uint32_t* rows, Py_ssize_t n_rows, uint32_t* spill) noexcept nogil:
    cdef uint32_t* destinations = move.destinations
    cdef size_t i, side, n_left = 0, n_right = 0
    for i in range(<size_t>n_rows):
        side = destinations[i]
        rows[n_left] = spill[n_right] = rows[i]
        destinations[i] = destination_of(side, n_left, n_right)
        n_right += side
        n_left += 1 - side
    end_move(move, rows, n_left, spill, n_right)


cdef void partition_slice(const BinaryPartition* move, ColumnSlice* left, ColumnSlice* right, SortedEntry* spill) noexcept nogil:
    cdef const uint32_t* destinations = move.destinations
    cdef SortedEntry* entries = left.entries
    cdef size_t i, n_right = 0, n = left.length
    cdef uint64_t destination
    cdef SortedEntry entry
    for i in range(n):
        entry = entries[i]
        destination = destinations[position_of(entry)]
        entry = entry >> 32 << 32 | destination >> 1
        entries[i - n_right] = entry
        spill[n_right] = entry
        n_right += destination & 1
    right.feature = left.feature
    right.entries = entries + n - n_right
    memcpy(right.entries, spill, n_right * sizeof(SortedEntry))
    set_slice_length(left, n - n_right, move.n_rows[0])
    set_slice_length(right, n_right, move.n_rows[1])
