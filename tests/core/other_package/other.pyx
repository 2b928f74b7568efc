cimport cython
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_start_new_thread, PyThread_type_lock,
)

cimport fasttree_predict as ft

import numpy as np


cdef extern from "pythread.h":
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int signals)


@cython.boundscheck(False)  # there may be no rows
def predict_and_apply(predictor, const double[:, ::1] rows):
    """The values and the nodes."""
    cdef const ft.Model* model = ft.borrow(predictor)
    cdef double[:, ::1] values = np.empty((len(rows), model.n_values))
    cdef Py_ssize_t[:, ::1] nodes = np.empty((len(rows), model.n_trees), np.intp)
    cdef ft.Status predicted, applied
    assert rows.shape[1] == model.n_features
    with nogil:
        predicted = ft.predict(model, &rows[0, 0], rows.shape[0], &values[0, 0])
        applied = ft.apply(model, &rows[0, 0], rows.shape[0], &nodes[0, 0])
    ft.check(predicted)
    ft.check(applied)
    return values.base, nodes.base


cdef struct Task:
    const ft.Model* model
    const double* rows
    Py_ssize_t n_rows
    double* values
    PyThread_type_lock unfinished


cdef void run_task(void* given) noexcept nogil:
    cdef Task* task = <Task*>given
    cdef const ft.Model* model = task.model
    cdef Py_ssize_t i
    for i in range(task.n_rows):
        ft.predict(model, task.rows + i * model.n_features, 1, task.values + i * model.n_values)
    PyThread_release_lock(task.unfinished)


def predict_while_holding_the_gil(predictor, const double[:, ::1] rows):
    """Row by row, on a thread that Python does not know. None if that waited for the GIL."""
    cdef const ft.Model* model = ft.borrow(predictor)
    cdef double[:, ::1] values = np.empty((len(rows), model.n_values))
    cdef PyThread_type_lock unfinished = PyThread_allocate_lock()
    cdef Task task = Task(model, &rows[0, 0], len(rows), &values[0, 0], unfinished)
    PyThread_acquire_lock(unfinished, WAIT_LOCK)
    PyThread_start_new_thread(run_task, &task)
    cdef bint finished = PyThread_acquire_lock_timed(unfinished, 30_000_000, 0)
    if not finished:
        with nogil:
            PyThread_acquire_lock(unfinished, WAIT_LOCK)
    PyThread_release_lock(unfinished)
    PyThread_free_lock(unfinished)
    return values.base if finished else None
