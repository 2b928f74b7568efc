"""SHAP values: stage blocks of rows, run every tree's program on them, and credit the columns."""

cimport cython
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from ..base.arena cimport Arena, arena_alloc, arena_alloc_aligned, arena_alloc_zeroed, arena_free
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport ColumnView, Matrix, double_at, load_doubles
from .compile cimport Program, ShapPrograms
from .kernels cimport kernels
from .path_kernel cimport FEW_ROWS, MANY_ROWS, MOST_POINTS, REACH, Level, Workspace

cdef enum:
    MOST_BYTES_FOR_MANY_ROWS = 1 << 26  # of a workspace
    STEPS_BETWEEN_CHECKS = 1 << 12  # for Ctrl-C


def add_shap_values(
    ShapPrograms programs not None, Matrix matrix not None, const int32_t[:, ::1] sources not None,
    double divisor, double[:, :, ::1] answers not None, int n_threads,
):
    """Add the trees' values, over `divisor`, to `answers`, which is by row, column and output.

    The matrix's columns past those of `answers` each have a row of `sources`, padded with -1,
    which share its value. If the programs left out the first of two outputs, it gets the opposite
    of the second.
    """
    Explanation(programs, matrix, sources, divisor, answers).run(n_threads)


@cython.final
@cython.internal
cdef class Explanation:
    """One call's rows on their way through the programs."""

    cdef ShapPrograms programs
    cdef Matrix matrix
    cdef const int32_t[:, ::1] sources
    cdef double divisor
    cdef double[:, :, ::1] answers
    cdef Arena arena
    cdef ThreadPool pool
    cdef Workspace* spaces  # one per member
    cdef int32_t* slots  # by column, for sparse rows; one more than the slot, or 0
    cdef Py_ssize_t block_rows

    def __cinit__(self, programs, matrix, sources, divisor, answers):
        self.programs, self.matrix, self.sources = programs, matrix, sources
        self.divisor, self.answers = divisor, answers

    def __dealloc__(self):
        arena_free(&self.arena)

    def run(self, int n_threads):
        cdef ShapPrograms programs = self.programs
        cdef Py_ssize_t i, width = self.choose_width(n_threads)
        self.block_rows = 1 if programs.retests_blends else width
        cdef Py_ssize_t n_blocks = (self.matrix.n_rows + self.block_rows - 1) // self.block_rows
        self.slots = <int32_t*>arena_alloc_zeroed(
            &self.arena, self.matrix.sparse * self.matrix.n_columns * sizeof(int32_t)
        )
        self.spaces = <Workspace*>arena_alloc(&self.arena, n_threads * sizeof(Workspace))
        for i in range(n_threads):
            if not self.arena.exhausted:
                self.prepare(&self.spaces[i], width)
        if self.arena.exhausted:
            raise MemoryError
        for i in range(programs.n_slots if self.matrix.sparse else 0):
            self.slots[programs.features[i]] = i + 1
        self.pool = ThreadPool(n_threads)
        with self.pool, nogil:
            self.pool.run(explain_job, <void*>self, n_blocks)

    cdef Py_ssize_t count_points(self) noexcept:
        return min(self.programs.most_points, <Py_ssize_t>MOST_POINTS)

    cdef Py_ssize_t choose_width(self, int n_threads) noexcept:
        cdef ShapPrograms programs = self.programs
        cdef Py_ssize_t per_row = programs.n_slots * programs.n_outputs
        per_row += (programs.n_levels + programs.n_buffers) * self.count_points()
        if programs.retests_blends or self.matrix.n_rows <= 2 * FEW_ROWS * n_threads:
            return FEW_ROWS
        return FEW_ROWS if per_row * MANY_ROWS * 8 > MOST_BYTES_FOR_MANY_ROWS else MANY_ROWS

    cdef void prepare(self, Workspace* space, Py_ssize_t width) noexcept:
        cdef ShapPrograms programs = self.programs
        cdef Arena* arena = &self.arena
        cdef Py_ssize_t i, n_slots = programs.n_slots, size = width * sizeof(double)
        cdef Py_ssize_t n_levels = programs.n_levels + 1, n_points = self.count_points()
        space[0] = Workspace(
            <Level*>arena_alloc_aligned(arena, n_levels * sizeof(Level)),
            <double*>arena_alloc_aligned(arena, programs.n_buffers * n_points * size),
            <double*>arena_alloc_zeroed(arena, n_slots * size),
            <double*>arena_alloc_zeroed(arena, n_slots * size * programs.has_wide_bounds),
            <uint32_t**>arena_alloc(arena, n_slots * sizeof(uint32_t*)),
            <double*>arena_alloc_zeroed(arena, n_slots * programs.n_outputs * size),
            programs.n_outputs, width, programs.retests_blends,
        )
        for i in range(0 if arena.exhausted else n_levels):
            space.levels[i].rows = <double*>arena_alloc_aligned(arena, (REACH + n_points) * size)
        for i in range(0 if arena.exhausted else n_slots):
            space.rows_with[i] = <uint32_t*>arena_alloc_zeroed(
                arena, programs.n_categories[i] * sizeof(uint32_t)
            )

    cdef void explain_block(self, Py_ssize_t start, int thread_id) noexcept nogil:
        cdef Workspace* space = &self.spaces[thread_id]
        cdef Py_ssize_t n_rows = min(self.block_rows, self.matrix.n_rows - start)
        cdef Py_ssize_t tree, batch, n_steps = 0
        cdef const Program* program
        self.stage(space, start, n_rows)
        self.mark_categories(space, n_rows, True)
        for tree in range(self.programs.n_trees):
            program = &self.programs.programs[tree]
            for batch in range((program.n_points + MOST_POINTS - 1) // MOST_POINTS):
                kernels.explain(space, program, batch * MOST_POINTS)
                n_steps += program.n_forks + program.n_merges
                if n_steps > STEPS_BETWEEN_CHECKS:
                    n_steps = 0
                    if self.pool.should_stop(thread_id):
                        return
        self.mark_categories(space, n_rows, False)
        self.credit_columns(space, start, n_rows)

    cdef void stage(self, Workspace* space, Py_ssize_t start, Py_ssize_t n_rows) noexcept nogil:
        cdef Py_ssize_t i, row, slot, width = space.n_rows, n_slots = self.programs.n_slots
        cdef const int32_t* features = self.programs.features
        cdef ColumnView view
        if self.matrix.sparse:
            memset(space.values, 0, n_slots * width * sizeof(double))
            for row in range(n_rows):
                view = self.matrix.view(start + row)
                for i in range(view.length):
                    slot = self.slots[view.indices[i]] - 1
                    if slot >= 0:
                        space.values[slot * width + row] = double_at(&view, i)
        else:
            for slot in range(n_slots):
                view = self.matrix.views[features[slot]]
                load_doubles(&view, start, n_rows, space.values + slot * width)
        for slot in range(n_slots if self.programs.has_wide_bounds else 0):
            for row in range(n_rows):
                space.remainders[slot * width + row] = (
                    self.matrix.value_at(start + row, features[slot]).remainder
                )

    cdef void mark_categories(self, Workspace* space, Py_ssize_t n_rows, bint on) noexcept nogil:
        cdef Py_ssize_t row, slot, n_categories
        cdef double value
        cdef uint32_t* rows
        for slot in range(self.programs.n_slots):
            n_categories = self.programs.n_categories[slot]
            for row in range(n_rows if n_categories else 0):
                value = space.values[slot * space.n_rows + row]
                if 0 <= value < n_categories:
                    rows = &space.rows_with[slot][<Py_ssize_t>value]
                    rows[0] = rows[0] | <uint32_t>1 << row if on else 0

    cdef void credit_columns(
        self, Workspace* space, Py_ssize_t start, Py_ssize_t n_rows
    ) noexcept nogil:
        """Move the sums to the answers."""
        cdef Py_ssize_t i, slot, derived, n_sources, size = space.n_outputs * space.n_rows
        cdef const int32_t* sources
        for slot in range(self.programs.n_slots):
            sources, n_sources = &self.programs.features[slot], 1
            derived = sources[0] - self.answers.shape[1]
            if derived >= 0:
                sources = &self.sources[derived, 0]
                while n_sources < self.sources.shape[1] and sources[n_sources] >= 0:
                    n_sources += 1
            for i in range(n_sources):
                self.credit(
                    space, space.sums + slot * size, 1 / (self.divisor * n_sources),
                    &self.answers[start, sources[i], 0], n_rows,
                )
            memset(space.sums + slot * size, 0, size * sizeof(double))

    cdef inline void credit(
        self, const Workspace* space, const double* sums, double factor, double* cells,
        Py_ssize_t n_rows,
    ) noexcept nogil:
        cdef Py_ssize_t row, output, n_outputs = self.answers.shape[2]
        for row in range(n_rows):
            if n_outputs > space.n_outputs:
                cells[0] -= factor * sums[row]
                cells[1] += factor * sums[row]
            else:
                for output in range(n_outputs):
                    cells[output] += factor * sums[output * space.n_rows + row]
            cells += self.answers.shape[1] * n_outputs


cdef void explain_job(void* explanation, Py_ssize_t item, int thread_id) noexcept nogil:
    (<Explanation>explanation).explain_block(item * (<Explanation>explanation).block_rows, thread_id)
