"""Lend a router to other packages, through include/fasttree_predict.pxd."""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_New
from fasttree_predict cimport BAD_CATEGORY, OK, OUT_OF_MEMORY, Model, Status
from libc.stdint cimport INT32_MAX, int32_t
from libc.stdlib cimport free, malloc

import numpy as np

from ..data.matrix cimport FLOAT64, ExactValue, Matrix
from .aggregate cimport Blender, add_answers
from .compiled_model cimport CompiledModel
from .engine_generic cimport BLOCK_ROWS, Block, walk
from .fractional cimport Pending

cnp.import_array()

cdef enum:
    ROWS_PER_PASS = 16 * BLOCK_ROWS  # each tree has to be fetched again for every pass


cdef struct Loan:
    Model model  # first, so that a pointer to it is one to the loan
    void* lender


cdef struct Call:  # all that a call changes is here, so calls need no lock
    Block block
    const double* rows  # these three are of the block
    double* values  # NULL if the nodes are wanted
    Py_ssize_t* nodes
    Blender blender


@cython.final
cdef class CApiOwner:
    """Its capsules are valid for as long as it is alive."""

    cdef CompiledModel router
    cdef Loan loan
    # `blend` reads a Matrix, and making one takes the GIL. In this one a row's number is its
    # distance in bytes from the bottom of memory, so it is positive for any row that a caller has.
    cdef Matrix anywhere

    def __cinit__(self, CompiledModel router not None):
        cdef Py_ssize_t i, n_features = router.steps.nodes.n_features
        router.compile_steps()
        self.router, self.anywhere = router, Matrix.from_array(np.zeros((1, n_features)))
        for i in range(n_features):
            self.anywhere.views[i].data = <const char*><size_t>((i + 1) * sizeof(double))
            self.anywhere.views[i].stride = 1
        self.loan.lender = <void*>self
        self.loan.model = Model(n_features, router.n_values, router.n_trees, predict, apply)

    def capsule(self):
        return PyCapsule_New(&self.loan.model, "fasttree.Model.1", NULL)

    cdef Status answer(
        self, const double* rows, Py_ssize_t n_rows, double* values, Py_ssize_t* nodes
    ) noexcept nogil:
        cdef Model* model = &self.loan.model
        cdef Py_ssize_t start = 0
        cdef Call call
        cdef double* room = <double*>malloc(
            model.n_values * sizeof(double) + self.router.most_pending * sizeof(Pending)
            + self.router.n_slots * sizeof(char*)
        )
        if room == NULL:
            return OUT_OF_MEMORY
        call.blender = Blender(<Pending*>(room + model.n_values), room)
        call.block = Block(
            0, FLOAT64, <const char**>(call.blender.pending + self.router.most_pending),
            model.n_features * sizeof(double), 0,
        )
        while start < n_rows:
            call.block.n_rows = min(n_rows - start, <Py_ssize_t>ROWS_PER_PASS)
            call.rows = rows + start * model.n_features
            call.values = NULL if values == NULL else values + start * model.n_values
            call.nodes = NULL if nodes == NULL else nodes + start * model.n_trees
            if not self.find_columns(&call):
                break
            self.route(&call)
            start += call.block.n_rows
        free(room)
        return BAD_CATEGORY if start < n_rows else OK

    cdef bint find_columns(self, Call* call) noexcept nogil:
        """Says whether the walk can trust them."""
        cdef Py_ssize_t slot, row
        cdef const double* column
        cdef double value
        for slot in range(self.router.n_slots):
            column = call.rows + self.router.features[slot]
            call.block.columns[slot] = <const char*>column
            for row in range(call.block.n_rows if self.router.categorical[slot] else 0):
                value = column[row * self.loan.model.n_features]
                if value == value and not (0 <= value <= INT32_MAX and value == <int32_t>value):
                    return False
        return True

    cdef void route(self, Call* call) noexcept nogil:
        cdef Py_ssize_t tree, first, n, i, n_rows = call.block.n_rows
        cdef Py_ssize_t n_sums = 0 if call.values == NULL else n_rows * self.router.n_values
        cdef int32_t[BLOCK_ROWS] ends
        for i in range(n_sums):
            call.values[i] = 0
        for tree in range(self.router.n_trees):
            first = 0
            while first < n_rows:
                n = min(n_rows - first, <Py_ssize_t>BLOCK_ROWS)
                walk(self.router.steps + tree, &call.block, first, ends)
                if call.values != NULL:
                    self.record(call, tree, ends, first, n)
                for i in range(n if call.nodes != NULL else 0):
                    call.nodes[(first + i) * self.router.n_trees + tree] = ends[i]
                first += n
        for i in range(n_sums):
            call.values[i] /= self.router.divisor

    cdef void record(
        self, Call* call, Py_ssize_t tree, int32_t* ends, Py_ssize_t first, Py_ssize_t n
    ) noexcept nogil:
        cdef Py_ssize_t stride = call.block.stride
        cdef Py_ssize_t distance = <Py_ssize_t>(
            <size_t>call.rows + first * stride - <size_t>self.anywhere.views.data
        )
        cdef double* sums = call.values + first * self.router.n_values
        add_answers(
            self.router, tree, ends, n, self.anywhere, distance, stride, &call.blender, sums
        )


cdef Status predict(
    const Model* model, const double* rows, Py_ssize_t n_rows, double* values
) noexcept nogil:
    return (<CApiOwner>(<const Loan*>model).lender).answer(rows, n_rows, values, NULL)


cdef Status apply(
    const Model* model, const double* rows, Py_ssize_t n_rows, Py_ssize_t* nodes
) noexcept nogil:
    return (<CApiOwner>(<const Loan*>model).lender).answer(rows, n_rows, NULL, nodes)


def matrix_to_doubles(Matrix matrix not None):
    """The matrix by row and column, and flags on the integers that had to be rounded."""
    cdef cnp.ndarray values = np.empty((matrix.n_rows, matrix.n_columns))
    cdef cnp.ndarray rounded = np.empty((matrix.n_rows, matrix.n_columns), bool)
    cdef Py_ssize_t row, column
    cdef ExactValue cell
    with nogil:
        for row in range(matrix.n_rows):
            for column in range(matrix.n_columns):
                cell = matrix.value_at(row, column)
                (<double*>values.data)[row * matrix.n_columns + column] = cell.nearest
                rounded.data[row * matrix.n_columns + column] = cell.remainder != 0
    return values, rounded
