# The rows of a table as bins, once by column for dividing them and once by row for counting them.
#
# - Rows past `n_train` only ride along: they are never counted.
# - A lane is a column that could be split. A histogram has a stretch of cells for each, one per
#   bin, rounded up to whole vectors.
# - Lanes come in slabs that are counted together. A dense slab has a few bytes for each row.
#   Adjacent lanes of few bins share a byte, as the digits of a number, and so one addition.
# - Lanes that are mostly one bin may all be in the last slab, which lists each row's other cells.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ..base.arena cimport Arena
from ..data.bin_mapper cimport BinMapper


cdef enum:
    WIDEST_SLAB = 16  # bytes; its histogram stays in the first-level cache


cdef struct Lane:
    int32_t column
    int32_t rank  # among the lanes, by column
    int32_t first_cell
    int32_t n_bins  # the last is for missing values
    int32_t common_bin  # of the counted rows
    int32_t n_uncommon
    int32_t radix  # above every counted bin
    int32_t place_value  # of its digit; 1 in the last lane of a byte
    bint categorical
    uint8_t* bins  # by row; or, given `rows`, of those, which are all that lack the common bin
    uint32_t* rows
    Py_ssize_t n_listed


cdef struct Slab:
    Py_ssize_t first_lane, n_lanes
    Py_ssize_t width, stride  # of a row's bytes; the second is a power of two, to fit a cache line
    uint8_t* bytes_  # can be read 3 past the end; NULL if it lists cells
    int64_t* starts  # by row
    uint32_t* cells  # counted from its first


cdef class BinnedData:
    cdef readonly BinMapper bin_mapper
    cdef readonly Py_ssize_t n_rows, n_train, n_columns
    cdef Py_ssize_t n_lanes, n_slabs, n_cells
    cdef Lane* lanes  # and one more, whose first cell is the end
    cdef Slab* slabs
    cdef double cells_per_row  # how many one row adds to, on average
    cdef Arena arena
    cdef object borrowed

    cdef void* take(self, size_t size) except NULL
