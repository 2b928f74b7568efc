"""Cox's partial likelihood, with Breslow's treatment of tied times.

Positions run from the latest time to the earliest, so the rows at risk at a time are a prefix, and
a row's cumulative hazard is the sum of a suffix. A task adds to its own sums those of the others.

The gradient is the expected number of events less the actual one. The hessian is the expected
number: the exact diagonal is slightly lower, and is no bound on the curvature of a whole leaf.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint8_t, uint32_t

import numpy as np

from ..base.fast_math cimport exp_nonpositive
from ..base.platform cimport prefetch
from .cox_kernels cimport clip_log_risk
from .kernels cimport kernels
from .listwise_loss cimport ListwiseLoss, ListwiseTask
from .losses cimport LOSS_BLOCK_ROWS, GradHess, GradientSums

cdef enum:
    PREFETCH_DISTANCE = 32

cdef double MIN_WEIGHT = 1e-20  # keeps the total risk above zero


def relative_risks(const double[:] scores not None):
    """The exponentials of scores, as the loss takes them: clipped, and the same on any CPU."""
    cdef double[::1] risks = np.empty(len(scores))
    cdef Py_ssize_t i
    with nogil:
        for i in range(scores.shape[0]):
            risks[i] = exp_nonpositive(clip_log_risk(scores[i]))
    return risks.base


@cython.final
cdef class CoxLoss(ListwiseLoss):
    """`rows` descend in time, and the other arrays are by position.

    The loss is 0 if each time's events have all the risk, in proportion to their weights.
    """

    cdef const uint8_t[::1] is_event
    cdef float* weights
    cdef float* event_weights  # at the last position of each time, the total of its events
    cdef double* risks  # weighted
    cdef double* hazards  # where `event_weights` are
    cdef double* task_risks
    cdef double* task_hazards

    def __cinit__(
        self, const uint32_t[::1] rows not None, const double[::1] times not None,
        const uint8_t[::1] is_event not None, const double[::1] weights not None,
    ):
        cdef Py_ssize_t i, n = len(rows)
        cdef double total = 0
        self.rows, self.is_event, self.n_passes, self.work = rows, is_event, 3, 4.0 * n
        self.divide_into_tasks(None)
        self.weights = <float*>self.allocate(2 * n * sizeof(float))
        self.risks = <double*>self.allocate(2 * (n + self.n_tasks) * sizeof(double))
        self.event_weights, self.hazards = self.weights + n, self.risks + n
        self.task_risks, self.task_hazards = self.hazards + n, self.hazards + n + self.n_tasks
        for i in range(n):
            self.weights[i], self.event_weights[i] = max(weights[i], MIN_WEIGHT), 0
            total += self.weights[i] * is_event[i]
            if i + 1 == n or times[i + 1] != times[i]:
                self.event_weights[i], total = total, 0

    cdef void run_task(self, Py_ssize_t index) noexcept nogil:
        if self.current_pass == 0:
            self.find_risks(index)
        elif self.current_pass == 1:
            self.find_hazards(index)
        elif self.grad_hess != NULL:
            self.write_gradients(index)

    cdef void find_risks(self, Py_ssize_t index) noexcept nogil:
        cdef ListwiseTask* task = &self.tasks[index]
        cdef const uint32_t* rows = &self.rows[0]
        cdef const uint8_t* is_event = &self.is_event[0]
        cdef const double* scores = self.scores
        cdef double* risks = self.risks
        cdef double score, loss = 0, total = 0
        cdef Py_ssize_t i, stop = task.stop
        for i in range(task.start, stop):
            prefetch(scores + rows[min(i + PREFETCH_DISTANCE, stop - 1)])
            risks[i] = score = clip_log_risk(scores[rows[i]])
            loss -= self.weights[i] * is_event[i] * score
        kernels.weigh_risks(risks + task.start, self.weights + task.start, stop - task.start)
        for i in range(task.start, stop):
            total += risks[i]
        task.loss, self.task_risks[index] = loss, total

    cdef void find_hazards(self, Py_ssize_t index) noexcept nogil:
        cdef ListwiseTask* task = &self.tasks[index]
        cdef double[LOSS_BLOCK_ROWS] losses
        cdef double* hazards = self.hazards
        cdef double at_risk = 0, loss = 0, total = 0
        cdef Py_ssize_t i, n, start = task.start
        for i in range(index):
            at_risk += self.task_risks[i]
        while start < task.stop:
            n = min(task.stop - start, <Py_ssize_t>LOSS_BLOCK_ROWS)
            for i in range(start, start + n):
                at_risk += self.risks[i]
                hazards[i] = at_risk
            kernels.compute_hazards(hazards + start, self.event_weights + start, losses, n)
            for i in range(n):
                loss += losses[i]
                total += hazards[start + i]
            start += n
        task.loss += loss
        self.task_hazards[index] = total

    cdef void write_gradients(self, Py_ssize_t index) noexcept nogil:
        cdef ListwiseTask* task = &self.tasks[index]
        cdef const uint32_t* rows = &self.rows[0]
        cdef const uint8_t* is_event = &self.is_event[0]
        cdef GradHess* grad_hess = self.grad_hess
        cdef GradientSums sums = GradientSums(0, 0)
        cdef double expected, gradient, cumulative_hazard = 0
        cdef Py_ssize_t i, start = task.start
        for i in range(index + 1, self.n_tasks):
            cumulative_hazard += self.task_hazards[i]
        for i in range(task.stop - 1, start - 1, -1):
            prefetch(grad_hess + rows[max(i - PREFETCH_DISTANCE, start)])
            cumulative_hazard += self.hazards[i]
            expected = self.risks[i] * cumulative_hazard
            gradient = expected - self.weights[i] * is_event[i]
            grad_hess[rows[i]] = GradHess(gradient, expected)
            sums.gradients += fabs(gradient)
            sums.hessians += expected
        task.sums = sums
