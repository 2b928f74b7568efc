# Rows as a linear model wants them: a dense vector of scaled numbers, and a list of terms.
#
# - The dense vector starts with a constant 1, and is padded with zeros to the coder's `width`.
# - Of a table of n columns, feature j is the value of column j if that has no dense place, and
#   feature n + j is a gap in it. The categories' features come after those.
# - No value is NaN or beyond 8 in size.
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..base.arena cimport Arena
from ..data.matrix cimport Matrix


cdef struct Term:
    int32_t feature
    float value


cdef struct Row:
    const float* dense
    const Term* terms
    int32_t n_terms
    float norm  # the sum of all its squares


cdef struct Scale:
    double origin
    double knee  # if not 0, distances from the origin count as log2(1 + distance / knee)
    double centre
    double spread  # 0 until the column has varied
    double count  # of the values that those come from


cdef struct Reader:  # one thread's scratch space, for one matrix
    Py_ssize_t start  # of the rows in hand
    Py_ssize_t stop
    Py_ssize_t height  # the most of them
    float* dense  # by row
    int32_t* pending  # the columns that may give those rows terms
    Py_ssize_t n_pending
    double* cells  # by pending column, as distances from its origin
    Term* terms


cdef class RowEncoder:
    cdef readonly Py_ssize_t width, n_features
    cdef Py_ssize_t n_columns
    cdef bint has_places
    cdef const uint8_t* kinds
    cdef const int32_t* places
    cdef const Scale* scales
    cdef const int64_t* category_starts
    cdef const int32_t* category_features
    cdef tuple arguments

    cdef Reader open(self, Matrix matrix, Arena* arena) noexcept nogil
    # A row lasts until the reader's next one.
    cdef Row read(self, Matrix matrix, Py_ssize_t index, Reader* reader) noexcept nogil
