# The encoded dataset for exact trees: a matrix encoded once, for any number of trees.
#
# Each value becomes a code that orders like it, and a missing value gets the column's highest code.
# Values are not copied: a threshold is read from the matrix, at the index of a value with the code.
#
# A column has one of four layouts. The choice changes speed, but never a tree.
#
# - BYTE_CODES, for few distinct values: one byte per row, in a row-major block shared by all such
#   columns. Codes are consecutive from 0. Splits are found from a histogram of the node's rows.
# - PRESORTED: the indices of its values in ascending order, missing values last. A value's code is
#   the position of the first equal value. If one value is common (zero, in a sparse matrix), its
#   rows are left out and it takes up one position.
# - RANKS, instead of PRESORTED where many CART trees each try few features per node: the code of
#   each row, which is a number's dense rank or a category's own code. Trees do not copy it.
# - RAW, instead of RANKS for the numeric features of extra trees: no codes at all. Integers that
#   doubles cannot hold are PRESORTED instead.
#
# A categorical column has BYTE_CODES if it has at most MAX_LOW_CARDINALITY categories. Otherwise
# it has RANKS, or is PRESORTED with no value left out.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from ..base.arena cimport Arena
from ..base.radix_sort cimport SortedEntry
from .matrix cimport FLOAT32, ColumnView, Matrix


cpdef enum:
    MAX_LOW_CARDINALITY = 10


cdef enum:
    MAX_BYTE_CODES = 256
    PADDING_BYTES = 16  # may be read past the end of any codes
    NO_CODE = 0x7FFFFFFF  # above every code


cdef enum ColumnLayout:
    BYTE_CODES
    PRESORTED
    RANKS
    RAW


cdef struct CodeView:  # one column's codes by row, of one to four bytes each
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
    int32_t n_codes  # BYTE_CODES or RANKS
    int32_t byte_offset  # BYTE_CODES: within a row of `EncodedTable.codes`
    # BYTE_CODES: one index per code. PRESORTED: every index, doubled, plus 1 where a new value
    # starts.
    uint32_t* indices
    double* values  # BYTE_CODES, in a raw table: by code
    CodeView codes  # BYTE_CODES or RANKS
    const uint8_t* copy  # contiguous: the byte codes, or RAW values as float32
    Py_ssize_t min_rows_for_copy  # the rows of a smaller node are too far apart in the copy


cdef class EncodedTable:
    cdef Matrix matrix
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly Py_ssize_t n_byte_columns
    cdef bint is_raw
    cdef EncodedColumn* columns
    cdef int32_t* by_layout  # the BYTE_CODES columns in order, and then the others
    cdef uint8_t* codes  # n_rows x n_byte_columns, and PADDING_BYTES
    cdef SortedEntry* csr_entries  # sparse: (code, feature) by row, built on first use
    cdef int64_t* csr_indptr
    cdef Arena* arenas  # one per thread of the encoder
    cdef int n_arenas


cdef inline uint32_t code_at(CodeView codes, size_t row) noexcept nogil:
    """Reads every width the same way, since a branch on a random feature would be mispredicted."""
    cdef uint32_t word
    memcpy(&word, codes.first + row * codes.stride, 4)
    return word & codes.mask


cdef inline CodeView codes_for_node(const EncodedColumn* column, Py_ssize_t n_rows) noexcept nogil:
    """The copy of the codes that is fastest for a node of this size."""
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
    """The index in the column's view of a value with this code; -1 for a sparse zero.

    A RANKS column has no such map, so its numeric splits record rows instead of codes.
    """
    if column.layout == RANKS:
        return code
    if column.layout == BYTE_CODES:
        return column.indices[code]
    if code == column.common_code:
        return column.common_index
    return column.indices[code - (code > column.common_code)] >> 1
