# A cell is a sum of gradients and a sum of hessians, as whole numbers in the two halves of a
# word. One addition adds both, sums do not depend on order, and subtraction is exact.
#
# - Each tree's units are such that the sizes of all its gradients sum to under 2**31, and so do
#   its hessians. Every row has at least one unit of hessian.
# - In a histogram each cell holds its own bin and all the lower ones of its lane. The tray that
#   rows are counted into holds each bin alone, and is zero between uses.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from ..base.platform cimport prefetch
from ..base.simd_double cimport round_up_8
from .binned_data cimport WIDEST_SLAB, BinnedData, Lane, Slab

ctypedef int64_t Cell

cdef enum:
    TRAY_STRIDE = 256 + 8  # from byte to byte of a dense slab; off a power of two, for the cache
    ROWS_AHEAD = 24


cdef inline Cell make_cell(int64_t gradient, int64_t hessian) noexcept nogil:
    return gradient * 0x100000000LL + hessian


cdef inline double gradient_of(Cell cell) noexcept nogil:
    return <int32_t>(cell >> 32)


cdef inline double hessian_of(Cell cell) noexcept nogil:
    return <int32_t>cell


cdef inline Py_ssize_t size_of_tray(BinnedData bins) noexcept:
    cdef Py_ssize_t n_cells = WIDEST_SLAB * TRAY_STRIDE
    if bins.n_slabs and bins.slabs[bins.n_slabs - 1].bytes_ == NULL:
        n_cells += bins.n_cells - bins.lanes[bins.slabs[bins.n_slabs - 1].first_lane].first_cell
    return n_cells


cdef inline void count_rows(
    const Slab* slab, const uint32_t* rows, Py_ssize_t n, const Cell* of_row, Cell* tray
) noexcept nogil:
    """`rows` can be read ROWS_AHEAD past its end."""
    if slab.bytes_ == NULL:
        count_listed(slab, rows, n, of_row, tray)
    elif slab.width <= 8:
        count_up_to_eight(slab[0], 0, rows, n, of_row, tray)
    else:
        count_up_to_eight(slab[0], 8, rows, n, of_row, tray)


cdef inline void count_up_to_eight(
    Slab slab, Py_ssize_t base, const uint32_t* rows, Py_ssize_t n, const Cell* of_row, Cell* tray
) noexcept nogil:
    """More than `base`. The tests cost next to nothing, since each goes one way for every row."""
    cdef Py_ssize_t i, place, stride = WIDEST_SLAB if base else slab.stride
    cdef const uint8_t* row
    cdef uint32_t four = 0  # loads are scarcer than shifts
    cdef Cell cell
    for i in range(n):
        prefetch(slab.bytes_ + rows[i + ROWS_AHEAD] * stride)
        prefetch(of_row + rows[i + ROWS_AHEAD])
        row, cell = slab.bytes_ + rows[i] * stride, of_row[rows[i]]
        for place in range(base + 8):
            if place > base and place == slab.width:
                break
            if place % 4 == 0:
                memcpy(&four, row + place, 4)
            (tray + place * TRAY_STRIDE)[<uint8_t>(four >> 8 * (place % 4))] += cell


cdef inline void count_listed(
    const Slab* slab, const uint32_t* rows, Py_ssize_t n, const Cell* of_row, Cell* tray
) noexcept nogil:
    cdef const int64_t* starts = slab.starts
    cdef const uint32_t* cells = slab.cells
    cdef Py_ssize_t i, j
    cdef Cell cell
    for i in range(n):
        prefetch(starts + rows[i + ROWS_AHEAD])
        prefetch(cells + starts[rows[min(i + ROWS_AHEAD // 2, n - 1)]])
        cell = of_row[rows[i]]
        for j in range(starts[rows[i]], starts[rows[i] + 1]):
            tray[cells[j]] += cell


cdef inline void empty_tray(
    const Slab* slab, const Lane* lanes, Cell* tray, Cell total, Cell* histogram
) noexcept nogil:
    """`total` is that of the rows, or of them and others whose histograms will be added."""
    cdef const Lane* lane = lanes + slab.first_lane
    cdef Py_ssize_t i, n_cells, bin_
    cdef Cell* cells
    cdef Cell so_far
    for _ in range(slab.n_lanes):
        cells, so_far, n_cells = histogram + lane.first_cell, 0, round_up_8(lane.n_bins)
        if lane.place_value > 1:
            take_off_digit(lane, tray, cells, n_cells)
            lane += 1
            continue
        for i in range(n_cells >> 3):
            for bin_ in range(8 * i, 8 * i + 8):
                so_far += tray[bin_]
                cells[bin_] = so_far
            for bin_ in range(8 * i, 8 * i + 8):
                tray[bin_] = 0
        if slab.bytes_ == NULL:
            for bin_ in range(n_cells):
                cells[bin_] += total - so_far if bin_ >= lane.common_bin else 0
        tray += n_cells if slab.bytes_ == NULL else TRAY_STRIDE
        lane += 1


cdef inline void take_off_digit(
    const Lane* lane, Cell* tray, Cell* cells, Py_ssize_t n_cells
) noexcept nogil:
    """Sum a byte's cells by its leading digit, and fold them into those of the rest."""
    cdef Py_ssize_t i, bin_, n = lane.place_value
    cdef Cell so_far = 0
    for i in range(n):
        so_far += tray[i]
    cells[0] = so_far
    for bin_ in range(1, lane.radix):
        for i in range(n):
            so_far += tray[bin_ * n + i]
            tray[i] += tray[bin_ * n + i]
            tray[bin_ * n + i] = 0
        cells[bin_] = so_far
    for bin_ in range(lane.radix, n_cells):
        cells[bin_] = so_far


cdef inline void add_cells(Cell* cells, const Cell* others, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(round_up_8(n)):
        cells[i] += others[i]


cdef inline void subtract_cells(Cell* cells, const Cell* others, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(round_up_8(n)):
        cells[i] -= others[i]
