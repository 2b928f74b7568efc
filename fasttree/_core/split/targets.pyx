"""The targets, sample weights and criterion of one fit."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint64_t

from ..base.fast_math cimport snap
from ..base.platform cimport bit_length
from .criteria cimport (
    ABSOLUTE_ERROR, ENTROPY, GAIN_RATIO, GINI, MISCLASSIFICATION, POISSON, SQUARED_ERROR,
    uses_entropy, xlogx,
)

cnp.import_array()

cdef dict CRITERIA = {
    "gini": GINI,
    "entropy": ENTROPY,
    "log_loss": ENTROPY,
    "misclassification": MISCLASSIFICATION,
    "gain_ratio": GAIN_RATIO,
    "squared_error": SQUARED_ERROR,
    "poisson": POISSON,
    "absolute_error": ABSOLUTE_ERROR,
}


@cython.final
cdef class Targets:
    """Borrows contiguous int32 labels or float64 values, float64 weights, and a row mask."""

    def __cinit__(
        self, str criterion, cnp.ndarray y not None, width, cnp.ndarray weights,
        cnp.ndarray excluded=None,
    ):
        cdef cnp.ndarray table = None, combined = None
        cdef double grid
        cdef cnp.npy_intp count, n_counts = y.shape[0] + 1
        self.data.criterion = CRITERIA[criterion]
        self.data.width, self.data.max_weight = width, 1
        if self.data.criterion < SQUARED_ERROR:
            self.data.labels = <const int32_t*>y.data
        else:
            self.data.values = <const double*>y.data
        if excluded is not None:
            self.data.excluded = <const uint8_t*>excluded.data
        if weights is not None:
            self.data.weights = <const double*>weights.data
            with nogil:
                n_counts = sum_if_counts(self.data.weights, y.shape[0]) + 1
                self.data.max_weight = find_max(self.data.weights, y.shape[0])
            self.data.fractional = n_counts == 0
        if uses_entropy(self.data.criterion) and not self.data.fractional:
            table = cnp.PyArray_EMPTY(1, &n_counts, cnp.NPY_FLOAT64, False)
            grid = 3 * 2.0 ** bit_length(<uint64_t>xlogx(n_counts))  # so that sums are exact
            for count in range(n_counts):
                (<double*>table.data)[count] = snap(xlogx(count), grid)
            self.data.xlogx_of_count = <const double*>table.data
        if self.data.labels != NULL and not self.data.fractional and (
            max(self.data.max_weight, self.data.width) < 256
        ):
            combined = cnp.PyArray_EMPTY(1, y.shape, cnp.NPY_UINT16, False)
            self.data.weighted_labels = <const uint16_t*>combined.data
            with nogil:
                combine(self.data.labels, self.data.weights, y.shape[0], <uint16_t*>combined.data)
        self.owners = y, weights, excluded, table, combined


cdef void combine(
    const int32_t* labels, const double* weights, Py_ssize_t n, uint16_t* combined
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        combined[i] = 256 * labels[i] + (1 if weights == NULL else <int32_t>weights[i])


cdef Py_ssize_t sum_if_counts(const double* weights, Py_ssize_t n) noexcept nogil:
    """The sum of weights that can be treated as row counts; otherwise -1."""
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += weights[i]
        if snap(weights[i], 3 * 2.0 ** 51) != weights[i]:
            return -1
    return <Py_ssize_t>total if total <= 4 * n else -1


cdef double find_max(const double* weights, Py_ssize_t n) noexcept nogil:
    cdef double even = weights[0], odd = weights[n - 1]  # two independent dependency chains
    cdef Py_ssize_t i
    for i in range(n // 2):
        even, odd = max(even, weights[2 * i]), max(odd, weights[2 * i + 1])
    return max(even, odd)
