"""The C API: implements include/fasttree_predict.pxd, which other packages call without the GIL."""

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from fasttree_predict cimport BAD_CATEGORY, OK, OUT_OF_MEMORY, Model, Status
from libc.stdint cimport INT32_MAX, int32_t, uint8_t

import numpy as np

from ..base.fast_paths cimport fast_paths
from ..data.matrix cimport ExactValue, Matrix
from .batch_predict cimport LEAVES, VALUES, PredictionKind, predict_rows
from .binned_trees cimport BinnedForest
from .compiled_model cimport CompiledModel, CompiledTrees, Engine
from .engine_binned cimport predict_binned_rows
from .engine_bitvector cimport BitvectorForest, predict_bitvector_rows
from .input cimport InputRows

cdef enum:
    CHECKED_ROWS = 4096  # at a time, so that they are still in the cache when they are predicted
    FEW_ROWS = 16  # the binned engine takes nearly as long for fewer as for a full batch


cdef struct CApiModel:
    Model public_part  # first, so that its address is that of the whole
    const CompiledTrees* trees
    Engine engine, few_rows_engine
    void* binned  # a BinnedForest, or NULL
    void* bitvectors  # a BitvectorForest, or NULL
    const int32_t* categorical_features  # those that are split on
    Py_ssize_t n_categorical
    const int32_t* ascending  # the outputs, in the order that their values must have; or NULL


@cython.final
cdef class CApiOwner:
    """Keeps alive all that its capsules point to. The engines have the same trees as `model`.

    Every engine is compiled here, so calls change nothing that they share and need no lock.
    Any `ranks` give each output's place when a row's values are sorted.
    """

    cdef CApiModel api
    cdef tuple owners

    def __cinit__(
        self, CompiledModel model not None, BinnedForest binned=None,
        BitvectorForest bitvectors=None, ranks=(),
    ):
        cdef const CompiledTrees* trees = &model.compiled
        cdef int32_t[::1] categorical = np.empty(trees.features.n_inner + 1, np.int32)
        cdef int32_t[::1] ascending = np.argsort(ranks).astype(np.int32)
        cdef Py_ssize_t inner, n_categorical = 0
        # For a few rows, only many trees fill the packed engine's vectors and repay its keys.
        cdef bint has_many_trees = trees.n_trees >= max(16, trees.features.n_inner // 2)
        if len(ascending) not in (0, trees.n_values):
            raise ValueError("ranks must have an entry for each output")
        for inner in range(trees.features.n_inner):
            categorical[n_categorical] = trees.features.to_real[inner]
            n_categorical += trees.features.is_categorical[inner]
        self.owners = model, binned, bitvectors, categorical.base, ascending.base
        self.api = CApiModel(
            Model(trees.trees[0].n_features, trees.n_values, trees.n_trees, predict, apply),
            trees, model.choose_engine(False, True), model.choose_engine(False, has_many_trees),
            NULL, NULL, &categorical[0], n_categorical, NULL,
        )
        if len(ascending):
            self.api.ascending = &ascending[0]
        if binned is not None and fast_paths.binned_engine:
            self.api.binned = <void*>binned
        if bitvectors is not None:
            self.api.bitvectors = <void*>bitvectors

    def capsule(self):
        return PyCapsule_New(&self.api, "fasttree.Model.1", NULL)


cdef Status predict(
    const Model* model, const double* rows, Py_ssize_t n, double* out
) noexcept nogil:
    cdef const int32_t* ascending = (<const CApiModel*>model).ascending
    cdef Status status = run(model, rows, n, VALUES, <char*>out, model.n_values * sizeof(double))
    cdef Py_ssize_t row
    if status == OK and ascending != NULL:
        for row in range(n):
            sort_outputs(out + row * model.n_values, ascending, model.n_values)
    return status


cdef inline void sort_outputs(double* values, const int32_t* order, Py_ssize_t n) noexcept nogil:
    """An insertion sort, since few quantiles cross."""
    cdef Py_ssize_t i, j
    cdef double value
    for i in range(1, n):
        value, j = values[order[i]], i
        while j and values[order[j - 1]] > value:
            values[order[j]] = values[order[j - 1]]
            j -= 1
        values[order[j]] = value


cdef Status apply(
    const Model* model, const double* rows, Py_ssize_t n, Py_ssize_t* out
) noexcept nogil:
    return run(model, rows, n, LEAVES, <char*>out, model.n_trees * sizeof(Py_ssize_t))


cdef inline Status run(
    const Model* model, const double* array, Py_ssize_t n_rows, PredictionKind kind, char* out,
    Py_ssize_t out_stride,
) noexcept nogil:
    cdef const CApiModel* api = <const CApiModel*>model
    cdef InputRows rows = InputRows(0, model.n_features, False, NULL, array)
    cdef bint has_memory
    while n_rows > 0:
        rows.n_rows = min(n_rows, <Py_ssize_t>CHECKED_ROWS)
        if not has_valid_categories(api, &rows):
            return BAD_CATEGORY
        if rows.n_rows < FEW_ROWS and kind == VALUES and api.bitvectors != NULL:
            has_memory = predict_bitvector_rows(
                <BitvectorForest>api.bitvectors, &rows, <double*>out
            )
        elif rows.n_rows < FEW_ROWS:
            has_memory = predict_rows(api.trees, api.few_rows_engine, &rows, kind, out)
        elif kind == VALUES and api.binned != NULL:
            has_memory = predict_binned_rows(<BinnedForest>api.binned, &rows, <double*>out)
        else:
            has_memory = predict_rows(api.trees, api.engine, &rows, kind, out)
        if not has_memory:
            return OUT_OF_MEMORY
        n_rows -= rows.n_rows
        rows.array += rows.n_rows * rows.n_features
        out += rows.n_rows * out_stride
    return OK


cdef inline bint has_valid_categories(const CApiModel* api, const InputRows* rows) noexcept nogil:
    """The engines use categories as indices, without checking them."""
    cdef Py_ssize_t i, row
    cdef double value
    for i in range(api.n_categorical):
        for row in range(rows.n_rows):
            value = rows.array[row * rows.n_features + api.categorical_features[i]]
            if value == value and not (0 <= value <= INT32_MAX and value == <int32_t>value):
                return False
    return True


def matrix_to_doubles(Matrix matrix not None):
    """The matrix as a row-major array, and a mask of the integers that had to be rounded."""
    cdef double[:, ::1] values = np.empty((matrix.n_rows, matrix.n_columns))
    cdef uint8_t[:, ::1] rounded = np.empty((matrix.n_rows, matrix.n_columns), np.uint8)
    cdef Py_ssize_t row, column
    cdef ExactValue value
    with nogil:
        for row in range(matrix.n_rows):
            for column in range(matrix.n_columns):
                value = matrix.value_at(row, column)
                values[row, column], rounded[row, column] = value.nearest, value.remainder != 0
    return values.base, rounded.base.view(bool)
