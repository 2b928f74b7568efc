"""The base class of the losses whose gradients depend on other rows."""

from ..base.arena cimport arena_alloc_or_raise, arena_free


cdef class ListwiseLoss:
    """The loss of some rows. `Gradients` points it at their scores, and runs its passes."""

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void run_task(self, Py_ssize_t index) noexcept nogil:
        pass

    cdef int divide_into_tasks(self, const int64_t[::1] list_ends) except -1:
        """A task stops only at one of these ascending positions, or anywhere if they are None."""
        cdef Py_ssize_t start = 0, stop, i = 0, n = len(self.rows)
        cdef Py_ssize_t size = max(n // MAX_TASKS, <Py_ssize_t>MIN_TASK_ROWS)
        self.tasks = <ListwiseTask*>self.allocate((n // size + 1) * sizeof(ListwiseTask))
        while start < n:
            stop = min(start + size, n)
            if list_ends is not None:
                while list_ends[i] < stop:
                    i += 1
                stop = list_ends[i]
            self.tasks[self.n_tasks] = ListwiseTask(start, stop, 0, GradientSums(0, 0))
            self.n_tasks += 1
            start = stop
        return 0

    cdef void* allocate(self, size_t size) except NULL:
        return arena_alloc_or_raise(&self.arena, size)

    cdef ListwiseTask sum_tasks(self) noexcept nogil:
        cdef ListwiseTask total = ListwiseTask(0, self.rows.shape[0], 0, GradientSums(0, 0))
        cdef Py_ssize_t i
        for i in range(self.n_tasks):
            total.loss += self.tasks[i].loss
            total.sums.gradients += self.tasks[i].sums.gradients
            total.sums.hessians += self.tasks[i].sums.hessians
        return total
