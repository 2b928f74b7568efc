"""One partition's rows in one boosted tree: divide them as told, and report on them."""

cimport cython
from libc.math cimport ldexp
from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t

import numpy as np

from ..base.simd_double cimport round_up_8
from ..boosting.binned_data cimport BinnedData, Lane
from ..boosting.gradients cimport Gradients
from ..boosting.grower cimport units_for
from ..boosting.histogram cimport ROWS_AHEAD, Cell, make_cell, size_of_tray
from ..boosting.kernels cimport kernels
from ..boosting.leaf_values cimport quantize_weight
from ..boosting.row_partition cimport (
    Draw, NodeRows, RowRange, Shard, Units, add_to_scores, divide_slices,
)
from ..boosting.split_finder cimport has_bin
from .boosting_protocol cimport HEADING_WORDS, Division, Heading


@cython.final
cdef class WorkerShard:
    """`columns` has a row of bins for each. Until `start`, it can only step the scores."""

    cdef const uint8_t[:, ::1] columns
    cdef uint32_t[:, ::1] lists
    cdef Shard shard
    cdef int32_t[:, ::1] row_ranges  # by node, as `NodeRows`
    cdef Py_ssize_t n_divided
    cdef Gradients slopes
    cdef const Cell* of_row
    cdef int gradient_shift, hessian_shift  # from this shard's units to the tree's

    def __cinit__(self, const uint8_t[:, ::1] columns):
        cdef Py_ssize_t row, n_rows = columns.shape[1]
        self.columns, self.lists = columns, np.zeros((3, n_rows + ROWS_AHEAD + 1), np.uint32)
        self.shard.n_rows, self.shard.sampled = n_rows, &self.lists[0, 0]
        self.shard.unsampled, self.shard.spill = &self.lists[1, 0], &self.lists[2, 0]
        self.row_ranges = np.array([[0, n_rows, 0, 0]], np.int32)
        for row in range(n_rows):
            self.shard.sampled[row] = row

    def start(
        self, Gradients slopes not None, Py_ssize_t output, tuple units, bint refines,
        const uint8_t[::1] left_out,
    ):
        """Turn the output's slopes into cells, and return the sum of the gradients' squares.

        If it `refines`, they are as fine as this shard allows, and only reports are rounded.
        """
        cdef Units own = units_for(slopes.output_sums[output], self.shard.n_rows)
        cdef Draw draw = Draw(own, &left_out[0], 0, UINT32_MAX)
        # Units that are too fine here are a wrong guess, which the driver will see and correct.
        draw.units = Units(min(units[0], own.per_gradient), min(units[1], own.per_hessian))
        if refines:
            self.gradient_shift = refine(&draw.units.per_gradient, own.per_gradient)
            self.hessian_shift = refine(&draw.units.per_hessian, own.per_hessian)
        self.slopes, self.of_row = slopes, <Cell*>slopes.loss.grad_hess + output * self.shard.n_rows
        with nogil:
            self.node(0)[0] = kernels.start_shard(
                &self.shard, slopes.loss.grad_hess + output * self.shard.n_rows, &draw
            )
        return ldexp(self.shard.squares, -2 * self.gradient_shift)

    def apply_splits(self, const Division[::1] divisions):
        """Make those that have not been made."""
        cdef Py_ssize_t i, bin_, n = len(divisions)
        cdef uint8_t[256] sides
        self.row_ranges = np.resize(self.row_ranges.base, (2 * n + 1, 4))
        with nogil:
            for i in range(self.n_divided, n):
                for bin_ in range(256):
                    sides[bin_] = has_bin(divisions[i].right_bins, bin_)
                divide_slices(
                    &self.shard, self.node(divisions[i].node)[0],
                    &self.columns[divisions[i].column, 0], sides, self.node(2 * i + 1),
                    self.node(2 * i + 2),
                )
        self.n_divided = n

    def add_leaf_values(self, const int32_t[::1] leaves, const double[::1] values, double[::1] scores):
        """Add each leaf's value to the scores of its rows."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(leaves.shape[0]):
                add_to_scores(&self.shard, self.node(leaves[i])[0], values[i], &scores[0])

    def report(
        self, BinnedData bins not None, BinnedData outline not None, const int64_t[::1] nodes,
        int64_t[:, ::1] reports,
    ):
        """On these nodes, of which `bins` has the rows."""
        cdef Cell[::1] tray = np.zeros(size_of_tray(bins), np.int64)
        cdef Cell[::1] histogram = np.empty(bins.n_cells + 1, np.int64)
        cdef Py_ssize_t i, slab
        cdef Heading* heading
        cdef RowRange rows
        with nogil:
            for i in range(nodes.shape[0]):
                heading, rows = <Heading*>&reports[i, 0], self.node(nodes[i]).sampled
                heading[0] = self.add_up(rows)
                for slab in range(bins.n_slabs):
                    kernels.count_rows(
                        &bins.slabs[slab], self.shard.sampled + rows.start, rows.n, self.of_row,
                        &tray[0],
                    )
                    kernels.empty_tray(
                        &bins.slabs[slab], bins.lanes, &tray[0], heading.total, &histogram[0]
                    )
                heading.total = self.coarsened(heading.total)
                self.put_in_order(bins, outline, &histogram[0], heading)

    cdef inline NodeRows* node(self, Py_ssize_t number) noexcept nogil:
        return <NodeRows*>&self.row_ranges[number, 0]

    cdef Heading add_up(self, RowRange part) noexcept nogil:
        cdef const uint32_t* rows = self.shard.sampled + part.start
        cdef const double* weights = self.slopes.loss.weights
        cdef Heading heading = Heading(part.n, 0, 0)
        cdef Py_ssize_t i
        for i in range(part.n):
            heading.weight += quantize_weight(weights, rows[i])
            heading.total += self.of_row[rows[i]]
        return heading

    cdef void put_in_order(
        self, BinnedData bins, BinnedData outline, const Cell* histogram, Heading* heading
    ) noexcept nogil:
        cdef Cell* in_order = <Cell*>heading + HEADING_WORDS
        cdef Cell* cells
        cdef const Lane* lane
        cdef Py_ssize_t i, bin_
        for i in range(outline.n_lanes if bins.n_lanes < outline.n_lanes else 0):
            lane = &outline.lanes[i]  # as if it were constant here, which those without a lane are
            for bin_ in range(round_up_8(lane.n_bins)):
                in_order[lane.first_cell + bin_] = heading.total * (bin_ >= self.columns[i, 0])
        for i in range(bins.n_lanes):
            lane = &bins.lanes[i]
            cells = in_order + outline.lanes[lane.column].first_cell
            for bin_ in range(round_up_8(lane.n_bins)):
                cells[bin_] = self.coarsened(histogram[lane.first_cell + bin_])

    cdef inline Cell coarsened(self, Cell cell) noexcept nogil:
        return make_cell(
            shifted(cell >> 32, self.gradient_shift), shifted(<int32_t>cell, self.hessian_shift)
        )


cdef inline int64_t shifted(int64_t value, int shift) noexcept nogil:
    return (value + (1 << shift >> 1)) >> shift


cdef int refine(double* unit, double finest) noexcept:
    """Double it as often as is allowed, and say how often."""
    cdef int shift = 0
    while 2 * unit[0] <= finest and shift < 30:
        unit[0], shift = 2 * unit[0], shift + 1
    return shift
