# Feature encoding for linear models: a dense vector of scaled numbers, and a list of sparse terms.
#
# - The dense vector starts with a constant 1, and is padded with zeros to the encoder's `width`.
# - With n columns, sparse feature j is the value of column j, if that is not in the dense vector.
#   Feature n + j says that it is missing. The one-hot features of categories come after those.
# - No value is NaN, or beyond 8 in magnitude.
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..base.arena cimport Arena
from ..data.matrix cimport Matrix


cdef struct SparseTerm:
    int32_t feature
    float value


cdef struct EncodedRow:
    const float* dense
    const SparseTerm* terms
    int32_t n_terms
    float norm  # the sum of its squared values


cdef struct ColumnScale:
    double origin
    double knee  # if not 0, distances from the origin count as log2(1 + distance / knee)
    double center
    double spread  # 0 until the column has varied
    double count  # of the values that the scale was estimated from


cdef struct RowReader:  # one thread's workspace, for one matrix
    Py_ssize_t start, stop, tile_rows  # the loaded rows, and their maximum number
    float* dense  # by row
    int32_t* pending  # the columns that may give those rows sparse terms
    Py_ssize_t n_pending
    double* distances  # from the origin, by pending column and row
    SparseTerm* terms


cdef class RowEncoder:
    cdef readonly Py_ssize_t width, n_features
    cdef Py_ssize_t n_columns
    cdef bint has_dense
    cdef const uint8_t* kinds
    cdef const int32_t* dense_index  # by column; negative if it is not in the dense vector
    cdef const ColumnScale* scales
    cdef const int64_t* category_starts
    cdef const int32_t* category_features
    cdef tuple arguments

    cdef RowReader make_reader(self, Matrix matrix, Arena* arena) noexcept nogil
    # The row is valid until the reader is used again.
    cdef EncodedRow read(self, Matrix matrix, Py_ssize_t index, RowReader* reader) noexcept nogil
