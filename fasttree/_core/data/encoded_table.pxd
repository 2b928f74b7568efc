# A table is a matrix encoded once, for any number of trees. Each value becomes a code that
# orders like it; a missing value gets the column's highest code. Values are not copied: a
# threshold is read from the matrix, through the index of a value that has the code.
#
# A column is held in one of four ways. The choice changes speed, never a tree.
#
# - BYTE_CODES, for few distinct values: one byte per row, in a row-major block shared by all such
#   columns. Codes run from 0 without holes. A node's rows are counted into buckets.
# - PRESORTED: the indices of its values in ascending order, missing ones last. A value's code is
#   the place in that list of the first equal one. If one value is common (zero, in a sparse
#   matrix) its rows are left out, and it takes a place of its own.
# - RANKS, in place of PRESORTED where many CART trees each look at few columns of a node: the
#   code of each row. For a number it counts the lower values, and for a category it is its
#   number. A tree holds no copy of it.
# - RAW, in place of RANKS for the numbers that extra trees read: no codes at all. Integers that
#   doubles cannot hold are PRESORTED instead.
#
# A categorical column is BYTE_CODES if it has at most FEW_CATEGORIES categories; otherwise it is
# RANKS, or PRESORTED in full.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from ..base.arena cimport Arena
from ..base.radix_sort cimport SortedEntry
from .matrix cimport FLOAT32, ColumnView, Matrix


cdef enum:
    FEW_CATEGORIES = 10
    MAX_BYTE_CODES = 256
    SLACK_BYTES = 16  # may be read past the end of any codes
    NO_CODE = 0x7FFFFFFF  # above every code


cdef enum ColumnLayout:
    BYTE_CODES
    PRESORTED
    RANKS
    RAW


cdef struct CodeView:  # of one column, by row: of one, two or four bytes
    const uint8_t* first
    uint32_t stride
    uint32_t mask


cdef struct EncodedColumn:
    ColumnView view
    ColumnLayout layout
    uint32_t missing_code  # NO_CODE if nothing is missing
    uint32_t common_code  # NO_CODE if no value is left out
    int32_t common_index  # -1 for the zero of a sparse matrix
    int32_t length  # of `indices`
    int32_t n_codes  # RANKS
    int32_t byte_offset  # BYTE_CODES: its place within a row of `EncodedTable.codes`
    # BYTE_CODES: one index per code. PRESORTED: all of them, doubled, plus 1 where a new value starts.
    # RANKS: room for the codes.
    uint32_t* indices
    double* values  # BYTE_CODES, in a raw table: by code
    CodeView codes  # BYTE_CODES or RANKS
    const uint8_t* copy  # next to each other, BYTE_CODES codes again or RAW values as floats; or NULL
    Py_ssize_t min_rows_for_copy  # rows of a node; fewer are too far apart in it


cdef class EncodedTable:
    cdef Matrix matrix
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly Py_ssize_t n_byte_columns
    cdef bint is_raw
    cdef EncodedColumn* columns
    cdef int32_t* by_layout  # the BYTE_CODES columns in order, and then the others
    cdef uint8_t* codes  # n_rows x n_counted, and SLACK_BYTES
    cdef SortedEntry* csr_entries  # sparse: each row's codes and features, once a search has asked for them
    cdef int64_t* csr_indptr
    cdef Arena* arenas  # one per thread that encoded
    cdef int n_arenas


cdef inline uint32_t code_at(CodeView codes, size_t row) noexcept nogil:
    """Read every width alike: which column a forest draws next is anyone's guess."""
    cdef uint32_t word
    memcpy(&word, codes.first + row * codes.stride, 4)
    return word & codes.mask


cdef inline CodeView codes_for_node(const EncodedColumn* column, Py_ssize_t n_rows) noexcept nogil:
    """The codes as a node of this size reads them quickest."""
    return CodeView(column.copy, 1, 0xFF) if n_rows >= column.min_rows_for_copy else column.codes


cdef inline ColumnView view_for_node(const EncodedColumn* column, Py_ssize_t n_rows) noexcept nogil:
    """As `codes_for_node`, for the values of a RAW column."""
    cdef ColumnView view = column.view
    if n_rows >= column.min_rows_for_copy:
        view.data, view.stride = <const char*>column.copy, sizeof(float)
        view.dtype, view.missing_mask = FLOAT32, NULL
    return view


cdef inline Py_ssize_t row_of(const EncodedColumn* column, Py_ssize_t index) noexcept nogil:
    return index if column.view.indices == NULL else column.view.indices[index]


cdef inline Py_ssize_t index_of_code(const EncodedColumn* column, uint32_t code) noexcept nogil:
    """Where in the column's view a value with this code is; -1 for a sparse zero.

    A RANKS column cannot tell, so a fork on its numbers holds rows in place of codes.
    """
    if column.layout == RANKS:
        return code
    if column.layout == BYTE_CODES:
        return column.indices[code]
    if code == column.common_code:
        return column.common_index
    return column.indices[code - (code > column.common_code)] >> 1
