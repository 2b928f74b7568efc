"""Differentiate a loss."""

cimport cython
from libc.stdint cimport uint8_t

import numpy as np

from ..base.arena cimport arena_alloc, arena_free
from .kernels cimport kernels
from .losses cimport (
    HUBER, LOGISTIC, LOSS_ROWS, N_TOTALS, PINBALL, SOFTMAX, SQUARED, TWEEDIE, GradHess,
)

cdef dict FAMILIES = {
    "squared": SQUARED, "pinball": PINBALL, "huber": HUBER, "tweedie": TWEEDIE,
    "logistic": LOGISTIC, "softmax": SOFTMAX,
}


@cython.final
cdef class Gradients:
    """Borrows its arrays. `scores` is by output and row, and weights are about 1."""

    def __cinit__(
        self, dict loss, const double[::1] targets, const double[::1] weights,
        const uint8_t[::1] held_out, scores, const float[:, ::1] validation_weights=None,
    ):
        cdef Py_ssize_t n_outputs = len(scores), n_rows = len(targets)
        cdef const double[:, ::1] sums = scores
        cdef float[:, :, ::1] values = np.empty((n_outputs, n_rows, 2), np.float32)
        cdef double[:, ::1] sizes = np.empty((n_outputs, 2))
        self.scores, self.values, self.sizes = scores, values.base, sizes.base
        self.owners = targets, weights, held_out, validation_weights
        self.output_sums = <GradientSums*>&sizes[0, 0]
        self.loss = LossContext(
            FAMILIES[loss["family"]], loss["parameter"], loss["unit"], loss["origin"],
            loss["tie_gradient"], n_outputs, n_rows, &targets[0], NULL, &held_out[0], &sums[0, 0],
            <GradHess*>&values[0, 0, 0], NULL,
        )
        self.keeps_total = loss["keeps_total"]
        if weights is not None:
            self.loss.weights = &weights[0]
        if validation_weights is not None:
            if (validation_weights.shape[0], validation_weights.shape[1]) != (2, n_rows):
                raise ValueError(f"validation_weights must be of shape (2, {n_rows})")
            self.loss.validation_weights = &validation_weights[0, 0]
        self.n_blocks = (n_rows - 1) // LOSS_ROWS + 1
        self.block_sizes = <GradientSums*>arena_alloc(
            &self.arena, self.n_blocks * n_outputs * sizeof(GradientSums)
        )
        self.block_totals = <double*>arena_alloc(
            &self.arena, N_TOTALS * self.n_blocks * sizeof(double)
        )
        if self.arena.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    def find(self):
        """For the scores as they are, on this thread."""
        with nogil:
            self.find_blocks(0, self.n_blocks)
            self.add_up()

    cdef void find_blocks(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t block, start
        for block in range(first, stop):
            start = block * LOSS_ROWS
            kernels.compute_gradients(
                &self.loss, start, min(self.loss.n_rows - start, <Py_ssize_t>LOSS_ROWS),
                self.block_totals + N_TOTALS * block,
                self.block_sizes + block * self.loss.n_outputs,
            )

    cdef void predict_blocks(
        self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t n_rows
    ) noexcept nogil:
        """Only the first `n_rows` rows count."""
        cdef Py_ssize_t block, start
        for block in range(first, stop):
            start = min(block * LOSS_ROWS, n_rows)
            self.block_totals[block] = kernels.sum_predictions(
                &self.loss, start, min(n_rows - start, <Py_ssize_t>LOSS_ROWS)
            )

    cdef double add_up_predictions(self) noexcept nogil:
        cdef Py_ssize_t block
        cdef double total = 0
        for block in range(self.n_blocks):
            total += self.block_totals[block]
        return total

    cdef void add_up(self) noexcept nogil:
        cdef Py_ssize_t block, output, i, n_outputs = self.loss.n_outputs
        cdef const GradientSums* sizes
        for i in range(N_TOTALS):
            self.totals[i] = 0
        for output in range(n_outputs):
            self.output_sums[output] = GradientSums(0, 0)
        for block in range(self.n_blocks):
            for i in range(N_TOTALS):
                self.totals[i] += self.block_totals[N_TOTALS * block + i]
            sizes = self.block_sizes + block * n_outputs
            for output in range(n_outputs):
                self.output_sums[output].gradients += sizes[output].gradients
                self.output_sums[output].hessians += sizes[output].hessians
