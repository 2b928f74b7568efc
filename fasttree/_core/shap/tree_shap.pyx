"""TreeSHAP: loads blocks of rows, runs each tree's program on them, and writes out the values."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from ..base.arena cimport Arena, arena_alloc, arena_alloc_aligned, arena_alloc_zeroed, arena_free
from ..base.fast_math cimport ceil_div
from ..base.fast_paths cimport fast_paths
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport ColumnView, Matrix, double_at, load_doubles
from .compile cimport ShapProgram, ShapPrograms
from .kernels cimport kernels
from .path_kernel cimport LARGE_BLOCK, MAX_POINTS, REACH, SMALL_BLOCK, PathLevel, ShapWorkspace

cdef enum:
    MAX_LARGE_BLOCK_BYTES = 1 << 26  # of a workspace
    OPERATIONS_BETWEEN_CHECKS = 1 << 12  # for Ctrl-C


def add_shap_values(
    ShapPrograms programs not None, Matrix matrix not None, sources not None, double divisor,
    double[:, :, ::1] out not None, int n_threads,
):
    """Add the SHAP values, divided by `divisor`, to `out`, which is by row, column and output.

    Each column of the matrix past those of `out` is a derived feature. Its value is divided among
    its `sources`, which are the schema's `derived_sources`. If the programs left out the first of
    two outputs, that gets the negative of the second.
    """
    cdef ShapCall call = ShapCall(programs, matrix, sources, divisor, out, n_threads)
    call.pool = ThreadPool(n_threads)
    with call.pool, nogil:
        call.pool.run(explain_job, <void*>call, ceil_div(matrix.n_rows, call.block_rows))


@cython.final
@cython.internal
cdef class ShapCall:
    cdef ShapPrograms programs
    cdef Matrix matrix
    cdef const int64_t[::1] source_starts
    cdef const int32_t[::1] sources
    cdef const double[::1] shares
    cdef double divisor
    cdef double[:, :, ::1] out
    cdef Arena arena
    cdef ThreadPool pool
    cdef ShapWorkspace* workspaces  # by thread
    cdef Py_ssize_t block_rows
    cdef Py_ssize_t n_points  # the most in one pass of the kernel

    def __cinit__(self, ShapPrograms programs, matrix, sources, divisor, out, int n_threads):
        self.programs, self.matrix = programs, matrix
        self.source_starts, self.sources, self.shares = sources
        self.divisor, self.out = divisor, out
        self.n_points = min(programs.max_points, <Py_ssize_t>MAX_POINTS)
        cdef Py_ssize_t i, width = self.choose_block_size(n_threads)
        self.block_rows = 1 if programs.splits_fractions else width
        self.workspaces = <ShapWorkspace*>arena_alloc(
            &self.arena, n_threads * sizeof(ShapWorkspace)
        )
        for i in range(n_threads):
            if not self.arena.exhausted:
                self.allocate(&self.workspaces[i], width)
        if self.arena.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef Py_ssize_t choose_block_size(self, int n_threads) noexcept:
        cdef ShapPrograms programs = self.programs
        cdef Py_ssize_t per_row = programs.features.n_inner * programs.n_outputs
        per_row += (programs.n_levels + programs.n_buffers) * self.n_points
        if programs.splits_fractions or self.matrix.n_rows <= 2 * SMALL_BLOCK * n_threads:
            return SMALL_BLOCK
        if per_row * LARGE_BLOCK * 8 > MAX_LARGE_BLOCK_BYTES:
            return SMALL_BLOCK
        return LARGE_BLOCK if fast_paths.shap_large_blocks else SMALL_BLOCK

    cdef void allocate(self, ShapWorkspace* workspace, Py_ssize_t width) noexcept:
        cdef ShapPrograms programs = self.programs
        cdef Arena* arena = &self.arena
        cdef Py_ssize_t i, n_inner = programs.features.n_inner, size = width * sizeof(double)
        cdef Py_ssize_t n_levels = programs.n_levels + 1, n_points = self.n_points
        workspace[0] = ShapWorkspace(
            <PathLevel*>arena_alloc_aligned(arena, n_levels * sizeof(PathLevel)),
            <double*>arena_alloc_aligned(arena, programs.n_buffers * n_points * size),
            <double*>arena_alloc_zeroed(arena, n_inner * size),
            <double*>arena_alloc_zeroed(arena, n_inner * size * programs.has_wide_thresholds),
            <uint32_t**>arena_alloc(arena, n_inner * sizeof(uint32_t*)),
            <double*>arena_alloc_zeroed(arena, n_inner * programs.n_outputs * size),
            programs.n_outputs, width, programs.splits_fractions,
        )
        if arena.exhausted:
            return
        for i in range(n_levels):
            workspace.levels[i].rows = <double*>arena_alloc_aligned(
                arena, (REACH + n_points) * size
            )
        for i in range(n_inner):
            workspace.rows_with[i] = <uint32_t*>arena_alloc_zeroed(
                arena, programs.n_categories[i] * sizeof(uint32_t)
            )

    cdef void explain_block(self, Py_ssize_t start, int thread_id) noexcept nogil:
        cdef ShapWorkspace* workspace = &self.workspaces[thread_id]
        cdef Py_ssize_t n_rows = min(self.block_rows, self.matrix.n_rows - start)
        cdef Py_ssize_t tree, batch, n_operations = 0
        cdef const ShapProgram* program
        self.load_block(workspace, start, n_rows)
        self.mark_categories(workspace, n_rows, True)
        for tree in range(self.programs.n_trees):
            program = &self.programs.programs[tree]
            for batch in range(ceil_div(program.n_points, MAX_POINTS)):
                kernels.explain(workspace, program, batch * MAX_POINTS)
                n_operations += program.n_splits + program.n_merges
                if n_operations > OPERATIONS_BETWEEN_CHECKS:
                    n_operations = 0
                    if self.pool.should_stop(thread_id):
                        return
        self.mark_categories(workspace, n_rows, False)
        self.write_values(workspace, start, n_rows)

    cdef void load_block(
        self, ShapWorkspace* workspace, Py_ssize_t start, Py_ssize_t n_rows
    ) noexcept nogil:
        cdef Py_ssize_t i, row, inner, width = workspace.n_rows
        cdef Py_ssize_t n_inner = self.programs.features.n_inner
        cdef const int32_t* features = self.programs.features.to_real
        cdef ColumnView view
        if self.matrix.sparse:
            memset(workspace.values, 0, n_inner * width * sizeof(double))
            for row in range(n_rows):
                view = self.matrix.view(start + row)
                for i in range(view.length):
                    inner = self.programs.features.to_inner[view.indices[i]]
                    if inner >= 0:
                        workspace.values[inner * width + row] = double_at(&view, i)
        else:
            for inner in range(n_inner):
                view = self.matrix.views[features[inner]]
                load_doubles(&view, start, n_rows, workspace.values + inner * width)
        if self.programs.has_wide_thresholds:
            for inner in range(n_inner):
                for row in range(n_rows):
                    workspace.remainders[inner * width + row] = (
                        self.matrix.value_at(start + row, features[inner]).remainder
                    )

    cdef void mark_categories(
        self, ShapWorkspace* workspace, Py_ssize_t n_rows, bint on
    ) noexcept nogil:
        cdef Py_ssize_t row, inner, n_categories
        cdef double value
        cdef uint32_t* rows
        for inner in range(self.programs.features.n_inner):
            n_categories = self.programs.n_categories[inner]
            if n_categories == 0:
                continue
            for row in range(n_rows):
                value = workspace.values[inner * workspace.n_rows + row]
                if 0 <= value < n_categories:
                    rows = &workspace.rows_with[inner][<Py_ssize_t>value]
                    rows[0] = rows[0] | <uint32_t>1 << row if on else 0

    cdef void write_values(
        self, ShapWorkspace* workspace, Py_ssize_t start, Py_ssize_t n_rows
    ) noexcept nogil:
        """Add the sums to `out`, and reset them."""
        cdef Py_ssize_t i, inner, column, derived, size = workspace.n_outputs * workspace.n_rows
        cdef double* sums
        for inner in range(self.programs.features.n_inner):
            sums, column = workspace.sums + inner * size, self.programs.features.to_real[inner]
            derived = column - self.out.shape[1]
            if derived < 0:
                self.add_scaled(
                    workspace, sums, 1 / self.divisor, &self.out[start, column, 0], n_rows
                )
            else:
                for i in range(self.source_starts[derived], self.source_starts[derived + 1]):
                    self.add_scaled(
                        workspace, sums, self.shares[i] / self.divisor,
                        &self.out[start, self.sources[i], 0], n_rows,
                    )
            memset(sums, 0, size * sizeof(double))

    cdef inline void add_scaled(
        self, const ShapWorkspace* workspace, const double* sums, double factor, double* values,
        Py_ssize_t n_rows,
    ) noexcept nogil:
        cdef Py_ssize_t row, output, n_outputs = self.out.shape[2]
        for row in range(n_rows):
            if n_outputs > workspace.n_outputs:
                values[0] -= factor * sums[row]
                values[1] += factor * sums[row]
            else:
                for output in range(n_outputs):
                    values[output] += factor * sums[output * workspace.n_rows + row]
            values += self.out.shape[1] * n_outputs


cdef void explain_job(void* call, Py_ssize_t item, int thread_id) noexcept nogil:
    (<ShapCall>call).explain_block(item * (<ShapCall>call).block_rows, thread_id)
