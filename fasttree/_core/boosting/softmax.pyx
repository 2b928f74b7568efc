"""Softmax: from raw scores to class probabilities."""

cimport numpy as cnp

from ..base.thread_pool cimport ThreadPool
from .kernels cimport kernels

cnp.import_array()

cdef enum:
    TILE_VALUES = 4096


cdef struct SoftmaxTiles:
    double* values
    const double* log_odds  # of two classes, or NULL if `values` holds the scores
    Py_ssize_t n_rows, width, tile_rows


def probabilities(cnp.ndarray scores not None, int n_threads):
    """The softmax of contiguous float64 scores by row and class, which it may overwrite.

    A single score is the log-odds of the second class.
    """
    cdef cnp.npy_intp[2] shape = [scores.shape[0], max(scores.shape[1], 2)]
    cdef cnp.ndarray proba = scores
    cdef SoftmaxTiles tiles = SoftmaxTiles(NULL, NULL, shape[0], shape[1], 0)
    cdef ThreadPool pool
    if scores.shape[1] == 1:
        proba = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
        tiles.log_odds = <double*>scores.data
    tiles.values, tiles.tile_rows = <double*>proba.data, TILE_VALUES // shape[1] + 1
    if tiles.n_rows <= tiles.tile_rows:
        softmax_job(&tiles, 0, 0)
        return proba
    pool = ThreadPool(n_threads)
    with pool, nogil:
        pool.run(softmax_job, &tiles, (tiles.n_rows - 1) // tiles.tile_rows + 1)
    return proba


cdef void softmax_job(void* context, Py_ssize_t tile, int _thread_id) noexcept nogil:
    cdef const SoftmaxTiles* tiles = <SoftmaxTiles*>context
    cdef Py_ssize_t row, first = tile * tiles.tile_rows
    cdef Py_ssize_t n = min(tiles.n_rows - first, tiles.tile_rows)
    if tiles.log_odds != NULL:
        for row in range(first, first + n):
            tiles.values[2 * row], tiles.values[2 * row + 1] = 0, tiles.log_odds[row]
    kernels.softmax_rows(tiles.values + first * tiles.width, n, tiles.width)
