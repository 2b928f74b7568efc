"""From scores to probabilities."""

cimport numpy as cnp

from ..base.thread_pool cimport ThreadPool
from .kernels cimport kernels

cnp.import_array()

cdef enum:
    TILE_VALUES = 4096


cdef struct Sheet:
    double* values
    Py_ssize_t n_rows, width, tile_rows


def probabilities(cnp.ndarray scores not None, int n_threads):
    """Of contiguous float64 scores by row and class, which it may overwrite.

    A lone score is the second class's log-odds.
    """
    cdef cnp.npy_intp[2] shape = [scores.shape[0], max(scores.shape[1], 2)]
    cdef cnp.ndarray shares = scores
    cdef Py_ssize_t row
    cdef Sheet sheet
    cdef ThreadPool pool
    if scores.shape[1] == 1:
        shares = cnp.PyArray_ZEROS(2, shape, cnp.NPY_FLOAT64, False)
        for row in range(shape[0]):
            (<double*>shares.data)[2 * row + 1] = (<double*>scores.data)[row]
    sheet = Sheet(<double*>shares.data, shape[0], shape[1], TILE_VALUES // shape[1] + 1)
    if sheet.n_rows <= sheet.tile_rows:
        share_job(&sheet, 0, 0)
        return shares
    pool = ThreadPool(n_threads)
    with pool, nogil:
        pool.run(share_job, &sheet, (sheet.n_rows - 1) // sheet.tile_rows + 1)
    return shares


cdef void share_job(void* context, Py_ssize_t tile, int _thread_id) noexcept nogil:
    cdef const Sheet* sheet = <Sheet*>context
    cdef Py_ssize_t first = tile * sheet.tile_rows
    kernels.softmax_rows(
        sheet.values + first * sheet.width, min(sheet.n_rows - first, sheet.tile_rows), sheet.width
    )
