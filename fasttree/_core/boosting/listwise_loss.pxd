# Listwise losses: a row's gradient depends on the scores of other rows, so no kernel of
# `losses.pxd` can compute it from one block.
#
# - An instance covers the rows of one loss total: those that are fitted, or some held-out ones. It
#   keeps them in its own order, and a position is an index in that order.
# - Its work is `n_passes` parallel loops over the same tasks, each a range of positions. A task may
#   read whatever earlier passes wrote.
# - The tasks depend only on the rows, and their sums are added in order, so the result is the same
#   on any number of threads.
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..base.arena cimport Arena
from .losses cimport GradHess, GradientSums


cdef enum:
    MIN_TASK_ROWS = 1024
    MAX_TASKS = 1024


cdef struct ListwiseTask:
    Py_ssize_t start, stop  # positions
    double loss
    GradientSums sums


cdef class ListwiseLoss:
    cdef const uint32_t[::1] rows  # by position
    cdef const int32_t* sampling_groups  # by row: a subsample takes each whole. Or NULL
    cdef const double* scores  # by row
    cdef GradHess* grad_hess  # by row; NULL if only the loss is needed
    cdef ListwiseTask* tasks
    cdef Py_ssize_t n_tasks
    cdef int n_passes, current_pass
    cdef double work  # of a pass, as `LocalGrower.run` measures it
    cdef Arena arena

    # One task of the current pass. After the last pass, each task has its loss and its sums.
    cdef void run_task(self, Py_ssize_t index) noexcept nogil

    cdef int divide_into_tasks(self, const int64_t[::1] list_ends) except -1
    cdef void* allocate(self, size_t size) except NULL
    cdef ListwiseTask sum_tasks(self) noexcept nogil


cdef inline void listwise_job(void* loss, Py_ssize_t task, int _thread_id) noexcept nogil:
    (<ListwiseLoss>loss).run_task(task)
