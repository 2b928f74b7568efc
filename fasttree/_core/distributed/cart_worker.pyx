"""Count one partition's rows into the histograms of CART's nodes."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint16_t, uint32_t

import numpy as np

from ..base.platform cimport prefetch
from ..base.random cimport splitmix64
from ..split.splitter cimport gather_deck, shuffle_deck

PENDING_NODE = np.dtype(
    [("seed", "u8"), ("scale", "f8"), ("weight", "f8")]
    + [(name, "i4") for name in ("n_rows", "node_id", "depth", "n_features")]
)

ctypedef fused Code:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    ROWS_AHEAD = 8


cdef struct Stretch:  # one drawn column's
    double* cells
    int32_t column
    int32_t cell_size


def group_rows_by_node(
    const cnp.npy_intp[:] ends, const int32_t[::1] places, Py_ssize_t n, const double[::1] weights
):
    """The rows of positive weight by the place of their node, and where each of `n` places starts.

    A place of -1 leaves a node's rows out.
    """
    cdef int64_t[::1] starts = np.zeros(n + 3, np.int64)
    cdef int32_t[::1] found = np.empty(len(ends), np.int32)
    cdef uint32_t[::1] rows = np.empty(len(ends), np.uint32)
    cdef Py_ssize_t row, i
    with nogil:
        for row in range(ends.shape[0]):
            i = places[ends[row]]
            found[row] = i if (i >= 0) & (weights[row] > 0) else n
            starts[found[row] + 2] += 1
        for i in range(n):
            starts[i + 2] += starts[i + 1]
        for row in range(ends.shape[0]):
            rows[starts[found[row] + 1]] = row
            starts[found[row] + 1] += 1
    return rows.base[:starts[n]], starts.base[:n + 1]


@cython.final
cdef class CartHistogramBuilder:
    """For columns with these numbers of codes, on one thread. Values have 0 classes."""

    def __cinit__(self, n_codes, has_many, Py_ssize_t n_classes, bint shuffles):
        self.n_codes, self.has_many, self.shuffles = n_codes, has_many, shuffles
        self.n_classes, self.n_sums = n_classes, n_classes or 2
        self.deck, self.swaps, self.drawn = np.tile(np.arange(len(n_codes), dtype=np.int32), (3, 1))

    def histogram_sizes(self, const PendingNode[::1] shoots):
        """Of their histograms, in doubles."""
        cdef int64_t[::1] sizes = np.empty(len(shoots), np.int64)
        cdef Py_ssize_t i
        for i in range(len(shoots)):
            sizes[i] = self.size_of(&shoots[i])
        return sizes.base

    def build(
        self, const Code[:, ::1] codes, const double[::1] y, const double[::1] weights,
        const uint32_t[::1] rows, const int64_t[::1] starts, const PendingNode[::1] shoots,
        const double[:, ::1] centres,
    ):
        """The histograms end to end; and by shoot, minus its lowest target, and its highest."""
        cdef double[::1] sums = np.zeros(self.histogram_sizes(shoots).sum())
        cdef double[:, ::1] extremes = np.full((len(shoots), 2), -INFINITY)
        cdef uint8_t[::1] room = np.empty(len(self.n_codes) * sizeof(Stretch), np.uint8)
        cdef Stretch* stretches = <Stretch*>&room[0]
        cdef Py_ssize_t i, j
        cdef const int32_t* drawn
        cdef double* heading = &sums[0]
        cdef double* end
        if rows.shape[0] == 0:
            return sums.base, extremes.base
        with nogil:
            for i in range(shoots.shape[0]):
                drawn, end = self.draw(&shoots[i]), heading + self.n_sums + 2
                for j in range(shoots[i].n_draws):
                    stretches[j] = Stretch(end, drawn[j], self.size_of_cell(drawn[j]))
                    end += <Py_ssize_t>self.n_codes[drawn[j]] * stretches[j].cell_size
                count_node(
                    &codes[0, 0], codes.shape[1], &y[0], &weights[0], &rows[0] + starts[i],
                    starts[i + 1] - starts[i], &shoots[i], &centres[i, 0], self.n_classes,
                    stretches, heading, &extremes[i, 0],
                )
                heading = end
        return sums.base, extremes.base

    cdef const int32_t* draw(self, const PendingNode* shoot) noexcept nogil:
        cdef Py_ssize_t i, n = shoot.n_draws * self.shuffles
        shuffle_deck(&self.deck[0], &self.swaps[0], n, self.deck.shape[0], splitmix64(shoot.seed))
        for i in range(n):
            self.drawn[i] = self.deck[i]
        gather_deck(&self.deck[0], &self.swaps[0], n)
        return &self.drawn[0]

    cdef Py_ssize_t size_of_cell(self, Py_ssize_t column) noexcept nogil:
        return 1 + self.n_sums + 2 * self.has_many[column]

    cdef Py_ssize_t size_of(self, const PendingNode* shoot) noexcept nogil:
        cdef const int32_t* drawn = self.draw(shoot)
        cdef Py_ssize_t i, size = self.n_sums + 2
        for i in range(shoot.n_draws):
            size += self.n_codes[drawn[i]] * self.size_of_cell(drawn[i])
        return size


cdef void count_node(
    const Code* codes, Py_ssize_t width, const double* y, const double* weights,
    const uint32_t* rows, Py_ssize_t n_rows, const PendingNode* shoot, const double* centre,
    Py_ssize_t n_classes, const Stretch* stretches, double* heading, double* extremes,
) noexcept nogil:
    cdef Py_ssize_t i, j, row, lane = 1, plain_size = 1 + (n_classes or 2)
    cdef double weight, residual, sum_y = 0, square, purity = 0
    cdef double* cell
    for i in range(n_classes):
        purity += centre[i] * centre[i]
    for i in range(n_rows):
        row = rows[min(i + ROWS_AHEAD, n_rows - 1)]
        prefetch(codes + row * width)
        prefetch(y + row)
        prefetch(weights + row)
        row = rows[i]
        weight = weights[row]
        if n_classes:
            lane = 1 + <Py_ssize_t>y[row]
            square = weight * weight * (1 - 2 * centre[lane - 1] + purity)
        else:
            residual = (y[row] - centre[0]) * shoot.scale
            sum_y = weight * residual
            square = sum_y * sum_y
            heading[2] += sum_y
            heading[3] += sum_y * residual
            extremes[0], extremes[1] = max(extremes[0], -y[row]), max(extremes[1], y[row])
        heading[0] += 1
        heading[lane] += weight
        for j in range(shoot.n_draws):
            cell = stretches[j].cells
            cell += <Py_ssize_t>codes[row * width + stretches[j].column] * stretches[j].cell_size
            cell[0] += 1
            cell[lane] += weight
            if not n_classes:
                cell[2] += sum_y
            if stretches[j].cell_size > plain_size:
                cell[plain_size] += square
                cell[plain_size + 1] += square * square
