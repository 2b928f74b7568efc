"""Predict with one tree: read blocks of rows, walk them, and write what their leaves hold."""

cimport cython
cimport numpy as cnp
from libc.math cimport fabs, isinf
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from .arena cimport Arena, arena_free, arena_take, arena_take_zeroed
from .matrix cimport FLOAT64, Matrix, View, double_at, load_doubles, remainder_at
from .platform cimport prefetch
from .sapling cimport LEAF, THRESHOLD
from .steps cimport (
    BLOCK_ROWS, COMPARE, COMPARE_WIDE, MASK, MASKED_CATEGORIES, SEARCH, SLOT_BITS, Block, Step,
    Steps, is_walkable, walk,
)
from .team cimport Team

cnp.import_array()

cdef enum:
    MOST_STAGED_VALUES = 1 << 16  # stay in the second-level cache
    ROWS_PER_ITEM = 4 * BLOCK_ROWS
    WIDEST_PREFETCHED_ROW = 640  # bytes; a walk reads too little of a wider one


cdef enum Answer:
    LEAVES
    BEST_CLASSES
    VALUES


cdef struct Stage:
    const char** columns
    double* values


cdef inline void prefetch_range(const char* first, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(size // 64):
        prefetch(first + 64 * line)


cdef inline const void* data_of(cnp.ndarray array) noexcept:
    return array.data


@cython.final
cdef class Router:
    """A valid `Tree`, ready to predict. Immutable, so any number of threads may share one."""

    cdef Arena arena
    cdef Steps steps
    cdef bint has_wide_thresholds
    cdef Py_ssize_t n_slots, width
    cdef int32_t* features  # by slot
    cdef int32_t* slots  # by feature; -1 if it is not tested
    cdef int32_t* best_classes  # by node
    cdef const int64_t* value_start
    cdef const int32_t* value_index
    cdef const double* value_data
    cdef dict arrays

    def __cinit__(self, dict arrays, Py_ssize_t n_features, Py_ssize_t width):
        cdef Py_ssize_t n_nodes = len(arrays["kind"])
        self.arrays, self.width = dict(arrays), width
        self.steps.thresholds = <const double*>data_of(arrays["threshold"])
        self.steps.remainders = <const int16_t*>data_of(arrays["threshold_remainder"])
        self.steps.category_start = <const int64_t*>data_of(arrays["category_start"])
        self.steps.categories = <const int32_t*>data_of(arrays["categories"])
        self.value_start = <const int64_t*>data_of(arrays["value_start"])
        self.value_index = <const int32_t*>data_of(arrays["value_index"])
        self.value_data = <const double*>data_of(arrays["value_data"])
        self.steps.steps = <Step*>arena_take(&self.arena, n_nodes // 2 * sizeof(Step))
        self.features = <int32_t*>arena_take(&self.arena, n_features * sizeof(int32_t))
        self.slots = <int32_t*>arena_take(&self.arena, n_features * sizeof(int32_t))
        self.best_classes = <int32_t*>arena_take(&self.arena, n_nodes * sizeof(int32_t))
        if self.arena.exhausted:
            raise MemoryError
        memset(self.slots, -1, n_features * sizeof(int32_t))
        self.compile(n_nodes)

    def __dealloc__(self):
        arena_free(&self.arena)

    def leaves(self, Matrix matrix not None, int n_threads):
        """The node that each row ends in."""
        return Journey(self, matrix, LEAVES, n_threads).answers

    def best_classes_of(self, Matrix matrix not None, int n_threads):
        """The class with the largest share in each row's leaf; the first of equals."""
        return Journey(self, matrix, BEST_CLASSES, n_threads).answers

    def values(self, Matrix matrix not None, int n_threads):
        """The vector in each row's leaf."""
        return Journey(self, matrix, VALUES, n_threads).answers

    cdef void compile(self, Py_ssize_t n_nodes):
        cdef const uint8_t* kind = <const uint8_t*>data_of(self.arrays["kind"])
        cdef const int32_t* feature = <const int32_t*>data_of(self.arrays["feature"])
        cdef const int32_t* first_child = <const int32_t*>data_of(self.arrays["first_child"])
        cdef const int32_t* missing_child = <const int32_t*>data_of(self.arrays["missing_child"])
        cdef int32_t* places = self.best_classes  # borrowed until the steps are linked
        cdef Py_ssize_t node, n_steps = 0
        cdef uint32_t rule
        cdef Step* step
        for node in range(n_nodes):
            places[node] = ~node if kind[node] == LEAF else n_steps
            n_steps += kind[node] != LEAF
        self.steps.root = places[0]
        self.steps.compares_only = True
        for node in range(n_nodes):
            if kind[node] == LEAF:
                places[node] = self.best_class(node)
                continue
            step = &self.steps.steps[places[node]]
            step.children[0] = places[first_child[node]]
            step.children[1] = places[first_child[node] + 1]
            step.children[2] = step.children[missing_child[node]]
            rule = self.compile_test(step, node, kind[node] == THRESHOLD)
            step.slot = self.slot_of(feature[node]) | rule << SLOT_BITS
            self.steps.compares_only &= rule == COMPARE
            self.has_wide_thresholds |= rule == COMPARE_WIDE

    cdef uint32_t compile_test(self, Step* step, Py_ssize_t node, bint is_threshold) noexcept:
        cdef double threshold = self.steps.thresholds[node]
        cdef Py_ssize_t i
        if is_threshold and (fabs(threshold) < 2.0 ** 53 or isinf(threshold)):
            step.operand.threshold = threshold
            return COMPARE
        if is_threshold:
            step.operand.node = node
            return COMPARE_WIDE
        step.operand.mask = ~0ULL
        for i in range(self.steps.category_start[node], self.steps.category_start[node + 1]):
            if self.steps.categories[i] >= MASKED_CATEGORIES:
                step.operand.node = node
                return SEARCH
            step.operand.mask &= ~(1ULL << self.steps.categories[i])
        return MASK

    cdef inline uint32_t slot_of(self, int32_t feature) noexcept:
        if self.slots[feature] < 0:
            self.slots[feature] = self.n_slots
            self.features[self.n_slots] = feature
            self.n_slots += 1
        return self.slots[feature]

    cdef inline int32_t best_class(self, Py_ssize_t node) noexcept:
        cdef Py_ssize_t i, best = self.value_start[node]
        for i in range(best + 1, self.value_start[node + 1]):
            if self.value_data[i] > self.value_data[best]:
                best = i
        return self.value_index[best]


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
        cdef cnp.npy_intp[2] shape = [matrix.n_rows, router.width]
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
        cdef Py_ssize_t row, i, width = self.router.width
        cdef cnp.npy_intp* numbers = <cnp.npy_intp*>self.answers.data + start
        cdef double* values = <double*>self.answers.data
        cdef const int64_t* value_start = self.router.value_start
        if self.answer == LEAVES:
            for row in range(n):
                numbers[row] = leaves[row]
        elif self.answer == BEST_CLASSES:
            for row in range(n):
                numbers[row] = self.router.best_classes[leaves[row]]
        elif width == 1:  # every node has its one value
            for row in range(n):
                values[start + row] = self.router.value_data[leaves[row]]
        else:
            values += start * width
            memset(values, 0, n * width * sizeof(double))
            for row in range(n):
                for i in range(value_start[leaves[row]], value_start[leaves[row] + 1]):
                    values[row * width + self.router.value_index[i]] = self.router.value_data[i]


cdef void route_job(void* journey, Py_ssize_t item, int member) noexcept nogil:
    (<Journey>journey).route_item(item, member)
