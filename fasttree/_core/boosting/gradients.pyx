"""Gradient and hessian buffers for every row and output."""

cimport cython
from libc.stdint cimport uint8_t

import numpy as np

from ..base.arena cimport arena_alloc_or_raise, arena_free
from .kernels cimport kernels
from .listwise_loss cimport ListwiseLoss, ListwiseTask, listwise_job
from .losses cimport LOSS_BLOCK_ROWS, N_TOTALS, GradHess, LossKernel, OutputQuantile

cdef dict LOSS_KERNELS = {
    None: LossKernel.NO_KERNEL, "squared": LossKernel.SQUARED, "pinball": LossKernel.PINBALL,
    "huber": LossKernel.HUBER, "tweedie": LossKernel.TWEEDIE, "logistic": LossKernel.LOGISTIC,
    "softmax": LossKernel.SOFTMAX, "pinballs": LossKernel.PINBALLS,
    "listwise": LossKernel.LISTWISE,
}


@cython.final
cdef class Gradients:
    """It borrows its arrays. `scores` is by output and row, and the weights are about 1.

    For a listwise kernel, `loss["listwise"]` has a `ListwiseLoss` or None for each total.
    """

    def __cinit__(
        self, dict loss, const double[::1] targets, const double[::1] weights,
        const uint8_t[::1] held_out, scores, const float[:, ::1] validation_weights=None,
    ):
        cdef Py_ssize_t n_outputs = len(scores), n_rows = len(held_out)
        cdef const double[:, ::1] score_view = scores
        cdef float[:, :, ::1] values = np.zeros((n_outputs, n_rows, 2), np.float32)
        cdef double[:, ::1] sums = np.empty((n_outputs, 2))
        cdef OutputQuantile* quantiles
        cdef ListwiseLoss listwise
        cdef tuple by_total = tuple(loss.get("listwise", ()))[:N_TOTALS]
        self.scores, self.values, self.sums = scores, values.base, sums.base
        self.owners = targets, weights, held_out, validation_weights, by_total
        self.output_sums = <GradientSums*>&sums[0, 0]
        self.loss = LossContext(
            LOSS_KERNELS[loss["kernel"]], loss["parameter"], loss["unit"], loss["origin"],
            loss["tie_gradient"], n_outputs, n_rows, &targets[0], NULL, &held_out[0],
            &score_view[0, 0], <GradHess*>&values[0, 0, 0], NULL, NULL,
        )
        if self.loss.kernel == LossKernel.PINBALLS:
            self.loss.quantiles = quantiles = <OutputQuantile*>arena_alloc_or_raise(
                &self.arena, n_outputs * sizeof(OutputQuantile)
            )
            for output in range(n_outputs):
                quantiles[output] = loss["quantiles"][output]
        for total, listwise in enumerate(by_total):
            if listwise is not None:
                self.listwise[total], listwise.scores = <void*>listwise, self.loss.scores
                if total == 0:
                    listwise.grad_hess = self.loss.grad_hess
                    self.sampling_groups = listwise.sampling_groups
        if weights is not None:
            self.loss.weights = &weights[0]
        if validation_weights is not None:
            if (validation_weights.shape[0], validation_weights.shape[1]) != (2, n_rows):
                raise ValueError(f"validation_weights must be of shape (2, {n_rows})")
            self.loss.validation_weights = &validation_weights[0, 0]
        self.n_blocks = (n_rows - 1) // LOSS_BLOCK_ROWS + 1
        self.block_sums = <GradientSums*>arena_alloc_or_raise(
            &self.arena, self.n_blocks * n_outputs * sizeof(GradientSums)
        )
        self.block_totals = <double*>arena_alloc_or_raise(
            &self.arena, N_TOTALS * self.n_blocks * sizeof(double)
        )

    def __dealloc__(self):
        arena_free(&self.arena)

    @property
    def parameter(self):
        """The kernel's parameter, which a booster may refit."""
        return self.loss.parameter

    @property
    def origin(self):
        """Under a log link, a booster moves this in place of shifting all the scores."""
        return self.loss.origin

    @origin.setter
    def origin(self, double origin):
        self.loss.origin = origin

    def compute(self):
        """Run the kernel on the current scores, on this thread."""
        with nogil:
            if self.loss.kernel == LossKernel.LISTWISE:
                self.compute_listwise(None)
            else:
                self.compute_blocks(0, self.n_blocks)
                self.sum_blocks()

    cdef void compute_listwise(self, LocalGrower runner) noexcept nogil:
        """On the threads of a grower, or on this one if it is None."""
        cdef ListwiseTask summed
        cdef Py_ssize_t total
        self.output_sums[0] = GradientSums(0, 0)
        for total in range(N_TOTALS):
            if self.listwise[total] != NULL:
                summed = run_passes(<ListwiseLoss>self.listwise[total], runner)
                self.totals[total] = summed.loss
                if total == 0:
                    self.output_sums[0] = summed.sums

    cdef void compute_blocks(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t block, start
        for block in range(first, stop):
            start = block * LOSS_BLOCK_ROWS
            kernels.compute_gradients(
                &self.loss, start, min(self.loss.n_rows - start, <Py_ssize_t>LOSS_BLOCK_ROWS),
                self.block_totals + N_TOTALS * block, self.block_sums + block * self.loss.n_outputs,
            )

    cdef void sum_blocks(self) noexcept nogil:
        cdef Py_ssize_t block, output, i, n_outputs = self.loss.n_outputs
        cdef const GradientSums* sums
        for i in range(N_TOTALS):
            self.totals[i] = 0
        for output in range(n_outputs):
            self.output_sums[output] = GradientSums(0, 0)
        for block in range(self.n_blocks):
            for i in range(N_TOTALS):
                self.totals[i] += self.block_totals[N_TOTALS * block + i]
            sums = self.block_sums + block * n_outputs
            for output in range(n_outputs):
                self.output_sums[output].gradients += sums[output].gradients
                self.output_sums[output].hessians += sums[output].hessians

    cdef void predict_blocks(
        self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t n_rows
    ) noexcept nogil:
        """Sum each block's predictions, over the first `n_rows` rows only."""
        cdef Py_ssize_t block, start
        for block in range(first, stop):
            start = min(block * LOSS_BLOCK_ROWS, n_rows)
            self.block_totals[block] = kernels.sum_predictions(
                &self.loss, start, min(n_rows - start, <Py_ssize_t>LOSS_BLOCK_ROWS)
            )

    cdef double sum_block_predictions(self) noexcept nogil:
        cdef Py_ssize_t block
        cdef double total = 0
        for block in range(self.n_blocks):
            total += self.block_totals[block]
        return total


cdef ListwiseTask run_passes(ListwiseLoss loss, LocalGrower runner) noexcept nogil:
    cdef Py_ssize_t task
    cdef int current
    for current in range(loss.n_passes):
        loss.current_pass = current
        if runner is not None:
            runner.run(listwise_job, <void*>loss, loss.n_tasks, loss.work)
        else:
            for task in range(loss.n_tasks):
                loss.run_task(task)
    return loss.sum_tasks()
