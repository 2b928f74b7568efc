"""Arrange binned columns so that counting a row takes the fewest additions; see bins.pxd."""

from libc.math cimport log
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from ..base.arena cimport arena_alloc_aligned
from ..base.platform cimport bit_length
from ..base.simd_double cimport round_up_8
from ..base.thread_pool cimport ThreadPool
from .binned_data cimport WIDEST_SLAB, BinnedData, Lane, Slab

cdef enum:
    TILE_ROWS = 512
    ROWS_PER_SHARED_CELL = 64  # taking a byte's cells apart is paid for at every node

cdef double COST_OF_A_LIST = 6, COST_OF_AN_ENTRY = 2  # in additions for bytes


def build_feature_groups(BinnedData bins not None, Py_ssize_t leaf_rows, ThreadPool pool not None):
    """Drop the lanes that cannot give two leaves, order the rest, and fill in the slabs."""
    cdef Py_ssize_t i, most = min(max(bins.n_train // ROWS_PER_SHARED_CELL, 4), 256)
    cdef Lane* columns = bins.lanes
    dense, listed = choose_listed(bins, most, leaf_rows)
    bins.lanes = <Lane*>bins.take((len(dense) + len(listed) + 1) * sizeof(Lane))
    bins.slabs = <Slab*>bins.take((len(dense) // WIDEST_SLAB + 2) * sizeof(Slab))
    make_dense_slabs(bins, pack(bins, columns, dense, most))
    for i in listed:
        add_lane(bins, &columns[i]).place_value = 1
        bins.cells_per_row += <double>columns[i].n_uncommon / bins.n_train
    bins.lanes[bins.n_lanes].first_cell = bins.n_cells
    with nogil:
        pool.run(fill_job, <void*>bins, (bins.n_train - 1) // TILE_ROWS + 1)
    pool.raise_if_stopped()
    if len(listed):
        bins.slabs[bins.n_slabs] = Slab(len(dense), len(listed), 0, 0, NULL, NULL, NULL)
        list_cells(bins, &bins.slabs[bins.n_slabs])
        bins.n_slabs += 1


cdef tuple choose_listed(BinnedData bins, Py_ssize_t most, Py_ssize_t leaf_rows):
    """The columns to keep dense, from the fewest bins up, and those to list."""
    cdef double[::1] savings = np.zeros(bins.n_columns)
    cdef int64_t[::1] radices = np.zeros(bins.n_columns, np.int64)
    cdef Py_ssize_t i, n_kept = 0
    for i in range(bins.n_columns):
        if bins.lanes[i].n_uncommon >= leaf_rows:
            bins.lanes[i].rank, n_kept = n_kept, n_kept + 1
            radices[i] = bins.lanes[i].radix
            savings[i] = min(log(radices[i]) / log(most), 1.0) - (
                COST_OF_AN_ENTRY * bins.lanes[i].n_uncommon / bins.n_train
            )
    is_listed = (savings.base > 0) & (savings.base.clip(0).sum() > COST_OF_A_LIST)
    dense = np.flatnonzero(radices.base * ~is_listed)
    return dense[np.argsort(radices.base[dense], kind="stable")], np.flatnonzero(is_listed)


cdef Py_ssize_t pack(
    BinnedData bins, const Lane* columns, const Py_ssize_t[::1] dense, Py_ssize_t most
) except -1:
    """Each byte gets the lane of most bins, and those of fewest that fit. Returns their number."""
    cdef Py_ssize_t i, first, size, low = 0, high = dense.shape[0] - 1, n_bytes = 0
    while low <= high:
        first, size = bins.n_lanes, add_dense_lane(bins, &columns[dense[high]]).radix
        high, n_bytes = high - 1, n_bytes + 1
        while low <= high and size * columns[dense[low]].radix <= most:
            size *= add_dense_lane(bins, &columns[dense[low]]).radix
            low += 1
        for i in range(first, bins.n_lanes):
            size //= bins.lanes[i].radix
            bins.lanes[i].place_value = size
    return n_bytes


cdef Lane* add_lane(BinnedData bins, const Lane* column) except NULL:
    cdef Lane* lane = &bins.lanes[bins.n_lanes]
    if bins.n_cells >> 30:
        raise ValueError("X has too many columns, or bins in them, for gradient boosting")
    lane[0] = column[0]
    lane.first_cell = bins.n_cells
    bins.n_lanes, bins.n_cells = bins.n_lanes + 1, bins.n_cells + round_up_8(lane.n_bins)
    return lane


cdef Lane* add_dense_lane(BinnedData bins, const Lane* column) except NULL:
    cdef Lane* lane = add_lane(bins, column)
    cdef Py_ssize_t i
    if column.rows != NULL:
        lane.bins, lane.rows = <uint8_t*>bins.take(bins.n_rows), NULL
        memset(lane.bins, lane.common_bin, bins.n_rows)
        for i in range(column.n_listed):
            lane.bins[column.rows[i]] = column.bins[i]
    return lane


cdef int make_dense_slabs(BinnedData bins, Py_ssize_t n_bytes) except -1:
    cdef Py_ssize_t i, first, width, stride, stop = 0
    cdef uint8_t* bytes_
    bins.n_slabs, bins.cells_per_row = (n_bytes + WIDEST_SLAB - 1) // WIDEST_SLAB, n_bytes
    for i in range(bins.n_slabs):
        first, width = stop, (n_bytes + i) // bins.n_slabs
        for _ in range(width):
            while bins.lanes[stop].place_value > 1:
                stop += 1
            stop += 1
        stride = 1 << bit_length(width - 1)
        bytes_ = <uint8_t*>arena_alloc_aligned(&bins.arena, bins.n_train * stride + 3)
        if bytes_ == NULL:
            raise MemoryError
        bins.slabs[i] = Slab(first, stop - first, width, stride, bytes_, NULL, NULL)
    return 0


cdef void fill_job(void* bins, Py_ssize_t tile, int _thread_id) noexcept nogil:
    cdef Py_ssize_t i, start = tile * TILE_ROWS
    cdef Py_ssize_t n = min((<BinnedData>bins).n_train - start, <Py_ssize_t>TILE_ROWS)
    for i in range((<BinnedData>bins).n_slabs):
        fill_tile((<BinnedData>bins).slabs[i], (<BinnedData>bins).lanes, start, n)


cdef void fill_tile(Slab slab, const Lane* lanes, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    cdef uint8_t[TILE_ROWS] numbers
    cdef const Lane* lane = lanes + slab.first_lane
    cdef const uint8_t* digits
    cdef uint8_t radix
    cdef Py_ssize_t place, i
    for place in range(slab.width):
        memcpy(numbers, lane.bins + start, n)
        while lane.place_value > 1:
            lane += 1
            digits, radix = lane.bins + start, lane.radix
            for i in range(n):
                numbers[i] = numbers[i] * radix + digits[i]
        for i in range(n):
            slab.bytes_[(start + i) * slab.stride + place] = numbers[i]
        lane += 1


cdef int list_cells(BinnedData bins, Slab* slab) except -1:
    cdef Py_ssize_t i, n_rows = bins.n_train, base = bins.lanes[slab.first_lane].first_cell
    slab.starts = <int64_t*>bins.take((n_rows + 2) * sizeof(int64_t))
    memset(slab.starts, 0, (n_rows + 2) * sizeof(int64_t))
    for i in range(slab.first_lane, bins.n_lanes):
        visit_uncommon(bins.lanes[i], n_rows, slab.starts + 2, NULL, 0)
    for i in range(n_rows):
        slab.starts[i + 2] += slab.starts[i + 1]
    slab.cells = <uint32_t*>bins.take(slab.starts[n_rows + 1] * sizeof(uint32_t))
    for i in range(slab.first_lane, bins.n_lanes):
        visit_uncommon(
            bins.lanes[i], n_rows, slab.starts + 1, slab.cells, bins.lanes[i].first_cell - base
        )
    return 0


cdef void visit_uncommon(
    Lane lane, Py_ssize_t n_rows, int64_t* cursors, uint32_t* cells, uint32_t first_cell
) noexcept nogil:
    """Advance the cursor of each row that lacks the common bin, writing its cell if asked."""
    cdef Py_ssize_t i, row
    for i in range(n_rows if lane.rows == NULL else lane.n_uncommon):
        row = i if lane.rows == NULL else lane.rows[i]
        if lane.bins[i] != lane.common_bin:
            if cells != NULL:
                cells[cursors[row]] = first_cell + lane.bins[i]
            cursors[row] += 1
