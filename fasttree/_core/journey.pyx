"""Predict with one tree: read blocks of rows, walk them, and write what their leaves hold."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from .arena cimport Arena, arena_free, arena_take, arena_take_zeroed
from .blend cimport Pending, blend
from .matrix cimport FLOAT64, Matrix, View, double_at, load_doubles, remainder_at
from .nodes cimport EVERY_CHILD, Nodes
from .platform cimport prefetch
from .router cimport Router
from .steps cimport BLOCK_ROWS, Block, is_walkable, walk
from .team cimport Team

cnp.import_array()

cdef enum:
    MOST_STAGED_VALUES = 1 << 16  # stay in the second-level cache
    ROWS_PER_ITEM = 4 * BLOCK_ROWS
    WIDEST_PREFETCHED_ROW = 640  # bytes; a walk reads too little of a wider one


cdef enum Answer:
    ENDS
    BEST_CLASSES
    VALUES


cdef struct Stage:
    const char** columns
    double* values
    Pending* pending
    double* blended


def find_ends(Router router not None, Matrix matrix not None, int n_threads):
    """The last node that each row reaches whole."""
    return Journey(router, matrix, ENDS, n_threads).answers


def find_best_classes(Router router not None, Matrix matrix not None, int n_threads):
    """The class with the largest share for each row; the first of equals."""
    return Journey(router, matrix, BEST_CLASSES, n_threads).answers


def find_values(Router router not None, Matrix matrix not None, int n_threads):
    """The vector that is predicted for each row."""
    return Journey(router, matrix, VALUES, n_threads).answers


cdef inline void prefetch_range(const char* first, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(size // 64):
        prefetch(first + 64 * line)


@cython.final
@cython.internal
cdef class Journey:
    """One call's rows on their way through a router."""

    cdef Router router
    cdef Matrix matrix
    cdef Answer answer
    cdef readonly cnp.ndarray answers
    cdef Arena arena
    cdef Block form  # what all blocks share
    cdef Stage* stages  # one per member
    cdef bint in_place
    cdef bint reads_ahead  # a walk jumps about too much for the hardware to do so
    cdef Py_ssize_t block_rows

    def __cinit__(self, Router router, Matrix matrix, Answer answer, int n_threads):
        cdef cnp.npy_intp[2] shape = [matrix.n_rows, router.tree.nodes.n_values]
        cdef Py_ssize_t n_items = (matrix.n_rows + ROWS_PER_ITEM - 1) // ROWS_PER_ITEM
        cdef Team team
        self.router, self.matrix, self.answer = router, matrix, answer
        if answer == VALUES:
            self.answers = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
        else:
            self.answers = cnp.PyArray_EMPTY(1, shape, cnp.NPY_INTP, False)
        self.prepare_blocks(n_threads)
        if n_items == 1:  # quicker than letting go of the GIL
            self.route_item(0, 0)
        elif n_items:
            team = Team(n_threads)
            with team, nogil:
                team.run(route_job, <void*>self, n_items)

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void choose_form(self) noexcept:
        """Walk the columns' own dtype and stride if they all share them; otherwise doubles."""
        cdef const View* view
        cdef Py_ssize_t slot
        self.form.dtype, self.form.stride = FLOAT64, sizeof(double)
        if self.matrix.sparse or not self.router.n_slots:
            return
        view = &self.matrix.views[self.router.features[0]]
        self.form.dtype, self.form.stride = view.dtype, view.stride
        for slot in range(self.router.n_slots):
            if not is_walkable(view.dtype) or self.must_stage(slot):
                self.form.dtype, self.form.stride = FLOAT64, sizeof(double)
                return
        self.in_place = True

    cdef inline bint must_stage(self, Py_ssize_t slot) noexcept nogil:
        cdef const View* view = &self.matrix.views[self.router.features[slot]]
        return (
            view.dtype != self.form.dtype or view.stride != self.form.stride
            or view.gaps != NULL or view.categorical or self.router.has_wide_thresholds
        )

    cdef int prepare_blocks(self, int n_threads) except -1:
        cdef Py_ssize_t member, n_slots = self.router.n_slots, n_staged = 0
        self.choose_form()
        self.reads_ahead = self.matrix.n_rows > BLOCK_ROWS and not self.matrix.sparse and (
            self.form.stride * (n_slots if self.form.stride <= 8 else 1) <= WIDEST_PREFETCHED_ROW
        )
        self.block_rows = min(BLOCK_ROWS, self.matrix.n_rows)
        if not self.in_place:
            self.block_rows = min(self.block_rows, 1 + MOST_STAGED_VALUES // (n_slots + 1))
            n_staged = n_slots * self.block_rows
        self.form.remainders = n_staged * sizeof(double) * self.router.has_wide_thresholds
        self.stages = <Stage*>arena_take(&self.arena, n_threads * sizeof(Stage))
        for member in range(n_threads if self.stages != NULL else 0):
            self.stages[member].columns = <const char**>arena_take(
                &self.arena, n_slots * sizeof(char*) + 64
            )
            self.stages[member].values = <double*>arena_take_zeroed(
                &self.arena, n_staged * sizeof(double) + self.form.remainders
            )
            if self.router.most_pending:
                self.stages[member].pending = <Pending*>arena_take(
                    &self.arena, self.router.most_pending * sizeof(Pending)
                )
                self.stages[member].blended = <double*>arena_take(
                    &self.arena, self.router.tree.nodes.n_values * sizeof(double)
                )
        if self.arena.exhausted:
            raise MemoryError
        return 0

    cdef void route_item(self, Py_ssize_t item, int member) noexcept nogil:
        cdef int32_t[BLOCK_ROWS] leaves
        cdef Block block = self.form
        cdef Py_ssize_t start = item * ROWS_PER_ITEM
        cdef Py_ssize_t stop = min(start + ROWS_PER_ITEM, self.matrix.n_rows)
        block.columns = self.stages[member].columns
        while start < stop:
            block.n_rows = min(self.block_rows, stop - start)
            self.find_columns(&block, start, self.stages[member].values)
            if self.matrix.sparse:
                self.stage_sparse(&block, start, False)
            walk(&self.router.steps, &block, leaves)
            if self.matrix.sparse:
                self.stage_sparse(&block, start, True)
            self.write_answers(leaves, start, block.n_rows)
            if self.router.most_pending and self.answer != ENDS:
                self.blend_answers(leaves, start, block.n_rows, &self.stages[member])
            start += block.n_rows

    cdef void find_columns(self, Block* block, Py_ssize_t start, double* stage) noexcept nogil:
        """Point each slot at the matrix, or at its place on the stage, converted if dense."""
        cdef Py_ssize_t slot, row
        cdef const View* view
        cdef double* staged
        if self.reads_ahead and block.stride > 8:  # row-major
            view = self.matrix.views
            prefetch_range(view.data + start * block.stride, block.n_rows * block.stride)
        for slot in range(self.router.n_slots):
            staged = stage + slot * self.block_rows
            block.columns[slot] = <const char*>staged
            if self.matrix.sparse:
                continue
            view = &self.matrix.views[self.router.features[slot]]
            if self.in_place or not self.must_stage(slot):
                block.columns[slot] = view.data + start * view.stride
                if self.reads_ahead and view.stride <= 8:
                    prefetch_range(block.columns[slot], block.n_rows * view.stride)
                continue
            load_doubles(view, start, block.n_rows, staged)
            for row in range(block.n_rows if block.remainders else 0):
                (<double*>(<char*>staged + block.remainders))[row] = remainder_at(view, start + row)

    cdef void stage_sparse(self, const Block* block, Py_ssize_t start, bint erase) noexcept nogil:
        """Write the stored values over the staged zeros, or the zeros back over them."""
        cdef Py_ssize_t row, i, slot
        cdef View view
        for row in range(block.n_rows):
            view = self.matrix.view(start + row)
            for i in range(view.length):
                slot = self.router.slots[view.indices[i]]
                if slot < 0:
                    continue
                (<double*>block.columns[slot])[row] = 0 if erase else double_at(&view, i)
                if block.remainders:
                    (<double*>(block.columns[slot] + block.remainders))[row] = (
                        0 if erase else remainder_at(&view, i)
                    )

    cdef void write_answers(
        self, const int32_t* leaves, Py_ssize_t start, Py_ssize_t n
    ) noexcept nogil:
        cdef const Nodes* nodes = self.router.steps.nodes
        cdef Py_ssize_t row, i, width = nodes.n_values
        cdef cnp.npy_intp* numbers = <cnp.npy_intp*>self.answers.data + start
        cdef double* values = <double*>self.answers.data
        cdef const int64_t* value_start = nodes.value_start
        if self.answer == ENDS:
            for row in range(n):
                numbers[row] = leaves[row]
        elif self.answer == BEST_CLASSES:
            for row in range(n):
                numbers[row] = self.router.best_classes[leaves[row]]
        elif width == 1:  # every node has its one value
            for row in range(n):
                values[start + row] = nodes.value_data[leaves[row]]
        else:
            values += start * width
            memset(values, 0, n * width * sizeof(double))
            for row in range(n):
                for i in range(value_start[leaves[row]], value_start[leaves[row] + 1]):
                    values[row * width + nodes.value_index[i]] = nodes.value_data[i]

    cdef void blend_answers(
        self, const int32_t* ends, Py_ssize_t start, Py_ssize_t n, Stage* stage
    ) noexcept nogil:
        """Answer again for the rows that ended at a node which divides them."""
        cdef const Nodes* nodes = self.router.steps.nodes
        cdef Py_ssize_t row, i, best, width = nodes.n_values
        cdef double* values = stage.blended
        for row in range(start, start + n):
            if nodes.missing_child[ends[row - start]] != EVERY_CHILD:
                continue
            if self.answer == VALUES:
                values = <double*>self.answers.data + row * width
            memset(values, 0, width * sizeof(double))
            blend(nodes, self.matrix, row, ends[row - start], stage.pending, values)
            if self.answer == BEST_CLASSES:
                best = 0
                for i in range(width):
                    best = i if values[i] > values[best] else best
                (<cnp.npy_intp*>self.answers.data)[row] = best


cdef void route_job(void* journey, Py_ssize_t item, int member) noexcept nogil:
    (<Journey>journey).route_item(item, member)
