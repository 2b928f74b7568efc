# A table is a matrix encoded once, for any number of trees. Each value becomes a code that
# orders like it; a missing value gets the column's highest code. Values are not copied: a
# threshold is read from the matrix, through the index of a value that has the code.
#
# A column is held in one of four ways. The choice changes speed, never a tree.
#
# - COUNTED, for few distinct values: one byte per row, in a row-major block shared by all such
#   columns. Codes run from 0 without holes. A node's rows are counted into buckets.
# - LISTED: the indices of its values in ascending order, missing ones last. A value's code is
#   the place in that list of the first equal one. If one value is common (zero, in a sparse
#   matrix) its rows are left out, and it takes a place of its own.
# - RANKED, in place of LISTED where many CART trees each look at few columns of a node: the
#   code of each row. For a number it counts the lower values, and for a category it is its
#   number. A tree holds no copy of it.
# - RAW, in place of RANKED for the numbers that extra trees read: no codes at all. Integers that
#   doubles cannot hold are LISTED instead.
#
# A categorical column is COUNTED if it has at most FEW_CATEGORIES categories; otherwise it is
# RANKED, or LISTED in full.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from .arena cimport Arena
from .matrix cimport FLOAT32, Matrix, View
from .sorting cimport Entry


cdef enum:
    FEW_CATEGORIES = 10
    MOST_COUNTED_CODES = 256
    SLACK_BYTES = 16  # may be read past the end of any codes
    NO_CODE = 0x7FFFFFFF  # above every code


cdef enum Layout:
    COUNTED
    LISTED
    RANKED
    RAW


cdef struct Codes:  # of one column, by row: of one, two or four bytes
    const uint8_t* first
    uint32_t stride
    uint32_t mask


cdef struct Column:
    View view
    Layout layout
    uint32_t missing_code  # NO_CODE if nothing is missing
    uint32_t common_code  # NO_CODE if no value is left out
    int32_t common_index  # -1 for the zero of a sparse matrix
    int32_t length  # of `indices`
    int32_t n_codes  # RANKED
    int32_t byte  # COUNTED: its place within a row of `Table.codes`
    # COUNTED: one index per code. LISTED: all of them, doubled, plus 1 where a new value starts.
    # RANKED: room for the codes.
    uint32_t* indices
    double* values  # COUNTED, in a raw table: by code
    Codes codes  # COUNTED or RANKED
    const uint8_t* copy  # next to each other, COUNTED codes again or RAW values as floats; or NULL
    Py_ssize_t fewest_for_copy  # rows of a node; fewer are too far apart in it


cdef class Table:
    cdef Matrix matrix
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly Py_ssize_t n_counted
    cdef bint is_raw
    cdef Column* columns
    cdef int32_t* by_layout  # the COUNTED columns in order, and then the others
    cdef uint8_t* codes  # n_rows x n_counted, and SLACK_BYTES
    cdef Entry* by_rows  # sparse: each row's codes and features, once a search has asked for them
    cdef int64_t* row_starts
    cdef Arena* arenas  # one per thread that encoded
    cdef int n_arenas


cdef inline uint32_t code_in(Codes codes, size_t row) noexcept nogil:
    """Read every width alike: which column a forest draws next is anyone's guess."""
    cdef uint32_t word
    memcpy(&word, codes.first + row * codes.stride, 4)
    return word & codes.mask


cdef inline Codes codes_for(const Column* column, Py_ssize_t n_rows) noexcept nogil:
    """The codes as a node of this size reads them quickest."""
    return Codes(column.copy, 1, 0xFF) if n_rows >= column.fewest_for_copy else column.codes


cdef inline View view_for(const Column* column, Py_ssize_t n_rows) noexcept nogil:
    """As `codes_for`, for the values of a RAW column."""
    cdef View view = column.view
    if n_rows >= column.fewest_for_copy:
        view.data, view.stride = <const char*>column.copy, sizeof(float)
        view.dtype, view.gaps = FLOAT32, NULL
    return view


cdef inline Py_ssize_t row_of(const Column* column, Py_ssize_t index) noexcept nogil:
    return index if column.view.indices == NULL else column.view.indices[index]


cdef inline Py_ssize_t index_of_code(const Column* column, uint32_t code) noexcept nogil:
    """Where in the column's view a value with this code is; -1 for a sparse zero.

    A RANKED column cannot tell, so a fork on its numbers holds rows in place of codes.
    """
    if column.layout == RANKED:
        return code
    if column.layout == COUNTED:
        return column.indices[code]
    if code == column.common_code:
        return column.common_index
    return column.indices[code - (code > column.common_code)] >> 1
