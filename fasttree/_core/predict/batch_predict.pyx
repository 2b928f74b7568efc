"""Predict: read blocks of rows, walk them down each tree, and average what their leaves hold."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from ..base.arena cimport Arena, arena_alloc, arena_free
from ..base.platform cimport prefetch
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport FLOAT64, ColumnView, Matrix, load_doubles, remainder_at
from ..tree.tree_view cimport EVERY_CHILD
from .aggregate cimport Blender, add_answers, first_largest, write_best_classes
from .compiled_model cimport CompiledModel
from .engine_generic cimport BLOCK_ROWS, Block, is_walkable, walk
from .engine_packed cimport look_up
from .engine_packed cimport MOST_CLIMBERS, Climb, Ladder
from .engine_sparse cimport follow_strands
from .fractional cimport Pending
from .kernels cimport kernels

cnp.import_array()

cdef enum:
    ROWS_PER_ITEM = 4 * BLOCK_ROWS
    LONE_BLOCK_BYTES = 1 << 19  # of values and sums; they stay in the second-level cache
    SHARED_BLOCK_BYTES = 1 << 22  # each of many trees has to be fetched again for every block
    MOST_ROWS_ONE_BY_ONE = 8  # too few to overlap their cache misses, so their trees do
    WIDEST_PREFETCHED_ROW = 640  # bytes; a walk reads too little of a wider one


cdef enum Answer:
    ENDS
    BEST_CLASSES
    VALUES


cdef struct Stage:
    const char** columns
    double* values
    uint32_t* keys  # in place of the values, to climb
    int64_t* marks  # in place of the values, for sparse rows
    int32_t* ends  # where the block's sparse rows ended, by tree
    Blender blender
    double* sums
    Py_ssize_t first_row  # of the block


def predict_leaves(CompiledModel router not None, Matrix matrix not None, int n_threads):
    """The last node that each row reaches whole, in each tree."""
    return Journey(router, matrix, ENDS, n_threads, None).answers


def predict_classes(CompiledModel router not None, Matrix matrix not None, int n_threads):
    """The class with the largest mean share for each row; the first of equals."""
    return Journey(router, matrix, BEST_CLASSES, n_threads, None).answers


def predict_values(CompiledModel router not None, Matrix matrix not None, int n_threads, in_bag=None):
    """The mean of the vectors that the trees predict for each row.

    Given `in_bag`, a contiguous row of little-endian bits for each tree, it is their sum instead,
    over the trees in which the row's bit is clear.
    """
    return Journey(router, matrix, VALUES, n_threads, in_bag).answers


cdef inline void prefetch_range(const char* first, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(size // 64):
        prefetch(first + 64 * line)


@cython.final
@cython.internal
cdef class Journey:
    """One call's rows on their way through a router."""

    cdef CompiledModel router
    cdef Matrix matrix
    cdef Answer answer
    cdef readonly cnp.ndarray answers
    cdef Arena arena
    cdef Block form  # what all blocks share
    cdef Stage* stages  # one per member
    cdef ThreadPool pool  # None for a job too small to share
    cdef bint climbs, walks  # the router's ladder, or its steps; sparse rows follow its strands
    cdef bint in_place
    cdef bint reads_ahead  # a walk jumps about too much for the hardware to do so
    cdef Py_ssize_t block_rows, item_rows
    cdef cnp.ndarray in_bag

    def __cinit__(self, CompiledModel router, Matrix matrix, Answer answer, int n_threads, in_bag):
        cdef cnp.npy_intp[2] shape = [matrix.n_rows, router.n_values]
        self.router, self.matrix, self.answer, self.in_bag = router, matrix, answer, in_bag
        if answer == VALUES:
            self.answers = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
        else:
            shape[1] = router.n_trees
            self.answers = cnp.PyArray_EMPTY(1 + (answer == ENDS), shape, cnp.NPY_INTP, False)
        self.climbs = router.ladder.rungs != NULL and not matrix.sparse
        self.walks = not (self.climbs or matrix.sparse)
        if matrix.sparse:
            router.compile_strands()
        elif self.walks:
            router.compile_steps()
        self.choose_form()
        self.choose_sizes(n_threads)
        self.prepare_stages(n_threads)
        if matrix.n_rows * router.n_trees <= ROWS_PER_ITEM and matrix.n_rows <= self.item_rows:
            self.route_item(0, 0)  # quicker than letting go of the GIL
        else:
            self.pool = ThreadPool(n_threads)
            with self.pool, nogil:
                self.pool.run(route_job, <void*>self, (matrix.n_rows - 1) // self.item_rows + 1)

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void choose_form(self) noexcept:
        """Walk the columns' own dtype and stride if they all share them; otherwise doubles."""
        cdef const ColumnView* view
        cdef Py_ssize_t slot
        self.form.dtype, self.form.stride = FLOAT64, sizeof(double)
        if not self.walks or not self.router.n_slots:
            return
        view = &self.matrix.views[self.router.features[0]]
        self.form.dtype, self.form.stride = view.dtype, view.stride
        for slot in range(self.router.n_slots):
            if not is_walkable(view.dtype) or self.must_stage(slot):
                self.form.dtype, self.form.stride = FLOAT64, sizeof(double)
                return
        self.in_place = True

    cdef inline bint must_stage(self, Py_ssize_t slot) noexcept nogil:
        cdef const ColumnView* view = &self.matrix.views[self.router.features[slot]]
        return (
            view.dtype != self.form.dtype or view.stride != self.form.stride
            or view.missing_mask != NULL or view.categorical or self.router.has_wide_thresholds
        )

    cdef void choose_sizes(self, int n_threads) noexcept:
        cdef Py_ssize_t n_rows = self.matrix.n_rows, n_slots = self.router.n_slots
        cdef Py_ssize_t per_row = self.router.n_values * sizeof(double), n_blocks
        cdef bint is_alone = self.router.n_trees == 1
        if self.matrix.sparse:
            per_row += self.router.n_trees * sizeof(int32_t)
        else:
            per_row += n_slots * (sizeof(uint32_t) if self.climbs else sizeof(double))
        if is_alone or self.matrix.sparse:
            per_row = self.router.n_values * sizeof(double) if self.in_place else per_row
            self.block_rows = min(n_rows, LONE_BLOCK_BYTES // per_row) + 1
            self.block_rows = min(self.block_rows, <Py_ssize_t>BLOCK_ROWS)
            self.item_rows = ROWS_PER_ITEM if is_alone else self.block_rows
        else:
            n_blocks = n_threads * (1 + n_rows * per_row // (n_threads * SHARED_BLOCK_BYTES))
            self.block_rows = self.item_rows = 1 + n_rows // n_blocks
        self.reads_ahead = n_rows > BLOCK_ROWS and is_alone and self.walks and (
            self.form.stride * (n_slots if self.form.stride <= 8 else 1) <= WIDEST_PREFETCHED_ROW
        )

    cdef int prepare_stages(self, int n_threads) except -1:
        cdef Py_ssize_t n_slots = self.router.n_slots
        cdef Py_ssize_t thread_id, n_keys = (n_slots + 1) * self.block_rows * self.climbs
        cdef Py_ssize_t n_staged = n_slots * self.block_rows * (self.walks and not self.in_place)
        cdef Py_ssize_t n_summed = self.block_rows * (self.answer == BEST_CLASSES)
        cdef Py_ssize_t n_marks = (n_slots + 2) * self.matrix.sparse
        cdef Py_ssize_t n_ends = self.router.n_trees * self.block_rows * self.matrix.sparse
        cdef Arena* arena = &self.arena
        self.form.remainders = n_staged * sizeof(double) * self.router.has_wide_thresholds
        self.stages = <Stage*>arena_alloc(arena, n_threads * sizeof(Stage))
        for thread_id in range(n_threads if self.stages != NULL else 0):
            self.stages[thread_id] = Stage(
                <const char**>arena_alloc(arena, n_slots * sizeof(char*) + 64),
                <double*>arena_alloc(arena, n_staged * sizeof(double) + self.form.remainders),
                <uint32_t*>arena_alloc(arena, n_keys * sizeof(uint32_t)),
                <int64_t*>arena_alloc(arena, n_marks * sizeof(int64_t)),
                <int32_t*>arena_alloc(arena, n_ends * sizeof(int32_t)),
                Blender(
                    <Pending*>arena_alloc(arena, self.router.most_pending * sizeof(Pending)),
                    <double*>arena_alloc(arena, self.router.n_values * sizeof(double)),
                ),
                <double*>arena_alloc(arena, n_summed * self.router.n_values * sizeof(double)),
                0,
            )
            if not arena.exhausted:
                memset(self.stages[thread_id].marks, -1, n_marks * sizeof(int64_t))
        if arena.exhausted:
            raise MemoryError
        return 0

    cdef void route_item(self, Py_ssize_t item, int thread_id) noexcept nogil:
        cdef Block block = self.form
        cdef Py_ssize_t start = item * self.item_rows
        cdef Py_ssize_t stop = min(start + self.item_rows, self.matrix.n_rows)
        cdef Stage* stage = &self.stages[thread_id]
        block.columns = stage.columns
        while start < stop:
            block.n_rows = min(self.block_rows, stop - start)
            if self.walks:
                self.find_columns(&block, start, stage.values)
            elif self.matrix.sparse:
                follow_strands(
                    self.router.strands, self.router.n_trees, self.router.slots,
                    self.router.n_slots, self.matrix, start, block.n_rows, stage.marks + 1,
                    stage.ends,
                )
            self.route_block(&block, start, thread_id)
            start += block.n_rows

    cdef void find_columns(self, Block* block, Py_ssize_t start, double* stage) noexcept nogil:
        """Point each slot at the matrix, or at its place on the stage, converted."""
        cdef Py_ssize_t slot, row
        cdef const ColumnView* view
        cdef double* staged
        if self.reads_ahead and block.stride > 8:  # row-major
            view = self.matrix.views
            prefetch_range(view.data + start * block.stride, block.n_rows * block.stride)
        for slot in range(self.router.n_slots):
            staged = stage + slot * self.block_rows
            block.columns[slot] = <const char*>staged
            view = &self.matrix.views[self.router.features[slot]]
            if self.in_place or not self.must_stage(slot):
                block.columns[slot] = view.data + start * view.stride
                if self.reads_ahead and view.stride <= 8:
                    prefetch_range(block.columns[slot], block.n_rows * view.stride)
                continue
            load_doubles(view, start, block.n_rows, staged)
            for row in range(block.n_rows if block.remainders else 0):
                (<double*>(<char*>staged + block.remainders))[row] = remainder_at(view, start + row)

    cdef bint make_keys(self, Py_ssize_t start, Py_ssize_t n_rows, uint32_t* keys) noexcept nogil:
        """Says whether any number is missing."""
        cdef Py_ssize_t slot, i, n, first = 0, width = self.router.n_slots + 1
        cdef double[BLOCK_ROWS] values
        cdef const ColumnView* view
        cdef bint has_missing = False
        while first < n_rows:
            n = min(n_rows - first, <Py_ssize_t>BLOCK_ROWS)
            for slot in range(self.router.n_slots):
                view = &self.matrix.views[self.router.features[slot]]
                load_doubles(view, start + first, n, values)
                has_missing |= kernels.make_keys(
                    values, n, self.router.ladder.n_categories[slot], keys + slot, width
                )
            for i in range(n):
                keys[i * width + width - 1] = 0
            first, keys = first + n, keys + n * width
        return has_missing

    cdef void route_block(self, const Block* block, Py_ssize_t start, int thread_id) noexcept nogil:
        cdef Py_ssize_t i, width = self.router.n_values, n_rows = block.n_rows
        cdef Stage* stage = &self.stages[thread_id]
        cdef Climb party
        stage.first_row = start
        if self.answer == VALUES:
            stage.sums = <double*>self.answers.data + start * width
        if self.router.n_trees == 1 and self.answer == BEST_CLASSES:
            self.descend(0, block, 0, stage, party.ends)
            if not self.divides(party.ends, n_rows):
                write_best_classes(self.router.steps, party.ends, n_rows, self.numbers() + start)
                return
        if self.answer != ENDS:
            memset(stage.sums, 0, n_rows * width * sizeof(double))
        if self.climbs:
            party.ladder, party.matrix = &self.router.ladder, <void*>self.matrix
            party.look_up = look_up
            party.has_missing = self.make_keys(start, n_rows, stage.keys)
        if self.climbs and n_rows <= MOST_ROWS_ONE_BY_ONE:
            for i in range(n_rows):
                self.route_by_rows(&party, i, stage)
        else:
            self.route_by_trees(&party, block, thread_id)
        if self.answer != ENDS and self.router.divisor != 1 and self.in_bag is None:
            for i in range(n_rows * width):
                stage.sums[i] /= self.router.divisor
        for i in range(n_rows if self.answer == BEST_CLASSES else 0):
            self.numbers()[start + i] = first_largest(stage.sums + i * width, width)

    cdef inline cnp.npy_intp* numbers(self) noexcept nogil:
        return <cnp.npy_intp*>self.answers.data

    cdef inline void route_by_trees(
        self, Climb* party, const Block* block, int thread_id
    ) noexcept nogil:
        cdef Stage* stage = &self.stages[thread_id]
        cdef Py_ssize_t tree, first, n, i
        cdef uint32_t root
        party.width = self.router.n_slots + 1
        for tree in range(self.router.n_trees):
            if block.n_rows > BLOCK_ROWS and self.pool is not None and self.pool.should_stop(thread_id):
                return
            first = 0
            while first < block.n_rows:
                n = min(block.n_rows - first, <Py_ssize_t>BLOCK_ROWS)
                if self.climbs:
                    root = self.router.ladder.roots[tree]
                    party.keys = stage.keys + first * party.width
                    party.first_row = stage.first_row + first
                    for i in range(n):
                        party.ends[i] = root
                    kernels.climb(party, n)
                    for i in range(n):
                        party.ends[i] -= root
                else:
                    self.descend(tree, block, first, stage, party.ends)
                self.record(tree, party.ends, first, n, stage)
                first += n

    cdef inline void descend(
        self, Py_ssize_t tree, const Block* block, Py_ssize_t first, Stage* stage, int32_t* ends
    ) noexcept nogil:
        if self.walks:
            walk(self.router.steps + tree, block, first, ends)
        else:  # sparse rows come in blocks of at most BLOCK_ROWS, so `first` is 0
            memcpy(ends, stage.ends + tree * block.n_rows, block.n_rows * sizeof(int32_t))

    cdef inline void route_by_rows(self, Climb* party, Py_ssize_t row, Stage* stage) noexcept nogil:
        cdef const Ladder* ladder = &self.router.ladder
        cdef Py_ssize_t i, n, first = 0
        party.keys, party.width = stage.keys + row * (self.router.n_slots + 1), 0
        party.first_row = stage.first_row + row
        while first < ladder.n_trees:
            n = min(ladder.n_trees - first, <Py_ssize_t>MOST_CLIMBERS)
            for i in range(n):
                party.ends[i] = ladder.roots[first + i]
            kernels.climb(party, n)
            for i in range(n):
                party.ends[i] -= ladder.roots[first + i]
                self.record(first + i, &party.ends[i], row, 1, stage)
            first += n

    cdef inline bint divides(self, const int32_t* ends, Py_ssize_t n) noexcept nogil:
        """Whether the only tree divides any of these rows."""
        cdef Py_ssize_t i
        for i in range(n if self.router.most_pending else 0):
            if self.router.steps.nodes.missing_child[ends[i]] == EVERY_CHILD:
                return True
        return False

    cdef inline void record(
        self, Py_ssize_t tree, int32_t* ends, Py_ssize_t first, Py_ssize_t n, Stage* stage
    ) noexcept nogil:
        """One tree's ends, for the rows of the block from `first` on."""
        cdef const uint8_t* bits
        cdef Py_ssize_t i, width = self.router.n_values, start = stage.first_row + first
        cdef double* sums = stage.sums + first * width
        if self.answer == ENDS:
            for i in range(n):
                self.numbers()[(start + i) * self.router.n_trees + tree] = ends[i]
            return
        if self.in_bag is not None:
            bits = <const uint8_t*>self.in_bag.data + tree * ((self.matrix.n_rows + 7) >> 3)
            for i in range(n):
                ends[i] |= -(bits[(start + i) >> 3] >> ((start + i) & 7) & 1)
        add_answers(self.router, tree, ends, n, self.matrix, start, 1, &stage.blender, sums)


cdef void route_job(void* journey, Py_ssize_t item, int thread_id) noexcept nogil:
    (<Journey>journey).route_item(item, thread_id)
