"""TreeSHAP: loads blocks of rows, runs each tree's program on them, and writes out the values."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from ..base.arena cimport arena_alloc_aligned, arena_alloc_zeroed, arena_free
from ..base.fast_math cimport ceil_div
from ..base.fast_paths cimport fast_paths
from ..data.matrix cimport ColumnView, double_at, load_doubles
from .kernels cimport kernels
from .path_kernel cimport LARGE_BLOCK, MAX_POINTS, REACH, SMALL_BLOCK, PathLevel

cdef enum:
    MAX_LARGE_BLOCK_BYTES = 1 << 26  # of a workspace
    OPERATIONS_BETWEEN_CHECKS = 1 << 12  # for Ctrl-C

cdef double WHOLE_SHARE = 1


def add_shap_values(
    ShapPrograms programs not None, Matrix matrix not None, sources not None, double divisor,
    double[:, :, ::1] out not None, int n_threads,
):
    """Add the SHAP values, divided by `divisor`, to `out`, which is by row, column and output.

    Each column of the matrix past those of `out` is a derived feature. Its value is divided among
    its `sources`, which are the schema's `derived_sources`. If the programs left out the first of
    two outputs, that gets the negative of the second.
    """
    cdef ShapCall call = ShapCall(programs, matrix, sources, divisor, out, out.shape[1], n_threads)
    call.allocate_workspaces(1, 0)
    with call.pool, nogil:
        call.explain_rows()


cdef class ShapCall:
    def __init__(
        self, ShapPrograms programs, matrix, sources, divisor, out, n_columns, int n_threads
    ):
        self.programs, self.matrix = programs, matrix
        self.source_starts, self.sources, self.shares = sources
        self.divisor, self.out, self.n_columns = divisor, out, n_columns
        self.n_points = min(programs.max_points, <Py_ssize_t>MAX_POINTS)
        self.n_threads, self.pool = n_threads, ThreadPool(n_threads)
        self.workspaces = <ShapWorkspace*>self.allocate(n_threads * sizeof(ShapWorkspace))

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void* allocate(self, size_t size) except? NULL:
        cdef void* memory = arena_alloc_zeroed(&self.arena, size)
        if self.arena.exhausted:
            raise MemoryError
        return memory

    cdef int allocate_workspaces(self, Py_ssize_t per_point, Py_ssize_t n_pairs) except -1:
        cdef ShapPrograms programs = self.programs
        cdef Py_ssize_t n_sums = (programs.features.n_inner + n_pairs) * programs.n_outputs
        cdef Py_ssize_t i, level, n_levels = programs.n_levels + 1
        cdef Py_ssize_t width = self.choose_block_size(n_sums), size = width * sizeof(double)
        cdef ShapWorkspace* workspace
        self.block_rows = 1 if programs.splits_fractions else width
        for i in range(self.n_threads):
            workspace = &self.workspaces[i]
            self.allocate_block(workspace, width, n_sums)
            workspace.levels = <PathLevel*>self.allocate(n_levels * sizeof(PathLevel))
            workspace.buffers = <double*>arena_alloc_aligned(
                &self.arena, programs.n_buffers * self.n_points * size
            )
            for level in range(n_levels):
                workspace.levels[level].rows = <double*>arena_alloc_aligned(
                    &self.arena, (REACH + per_point * self.n_points) * size
                )
        if self.arena.exhausted:
            raise MemoryError
        return 0

    cdef Py_ssize_t choose_block_size(self, Py_ssize_t n_sums) noexcept:
        cdef ShapPrograms programs = self.programs
        cdef Py_ssize_t per_row = n_sums + (programs.n_levels + programs.n_buffers) * self.n_points
        if programs.splits_fractions or self.matrix.n_rows <= 2 * SMALL_BLOCK * self.n_threads:
            return SMALL_BLOCK
        if per_row * LARGE_BLOCK * 8 > MAX_LARGE_BLOCK_BYTES:
            return SMALL_BLOCK
        return LARGE_BLOCK if fast_paths.shap_large_blocks else SMALL_BLOCK

    cdef int allocate_block(
        self, ShapWorkspace* workspace, Py_ssize_t width, Py_ssize_t n_sums
    ) except -1:
        cdef ShapPrograms programs = self.programs
        cdef Py_ssize_t i, n_inner = programs.features.n_inner, size = width * sizeof(double)
        workspace.values = <double*>self.allocate(n_inner * size)
        workspace.remainders = <double*>self.allocate(n_inner * size * programs.has_wide_thresholds)
        workspace.rows_with = <uint32_t**>self.allocate(n_inner * sizeof(uint32_t*))
        workspace.sums = <double*>self.allocate(n_sums * size)
        workspace.n_outputs, workspace.n_rows = programs.n_outputs, width
        workspace.is_single_row = programs.splits_fractions
        for i in range(n_inner):
            workspace.rows_with[i] = <uint32_t*>self.allocate(
                programs.n_categories[i] * sizeof(uint32_t)
            )
        return 0

    cdef void explain_rows(self) noexcept nogil:
        self.pool.run(explain_job, <void*>self, ceil_div(self.matrix.n_rows, self.block_rows))

    cdef void explain_block(self, Py_ssize_t start, int thread_id) noexcept nogil:
        cdef ShapWorkspace* workspace = &self.workspaces[thread_id]
        cdef Py_ssize_t n_rows = min(self.block_rows, self.matrix.n_rows - start)
        self.load_block(workspace, self.matrix, start, n_rows)
        if self.run_trees(n_rows, thread_id):
            self.mark_categories(workspace, n_rows, False)
            self.write_values(workspace, start, n_rows)

    cdef bint run_trees(self, Py_ssize_t n_rows, int thread_id) noexcept nogil:
        cdef Py_ssize_t tree, batch, n_operations = 0
        cdef const ShapProgram* program
        for tree in range(self.programs.n_trees):
            program = &self.programs.programs[tree]
            for batch in range(ceil_div(program.n_points, MAX_POINTS)):
                self.run_kernel(program, batch * MAX_POINTS, thread_id)
                n_operations += program.n_splits + program.n_merges
                if n_operations > OPERATIONS_BETWEEN_CHECKS:
                    n_operations = 0
                    if self.pool.should_stop(thread_id):
                        return False
        return True

    cdef void run_kernel(
        self, const ShapProgram* program, Py_ssize_t first_point, int thread_id
    ) noexcept nogil:
        kernels.explain(&self.workspaces[thread_id], program, first_point)

    cdef void load_block(
        self, ShapWorkspace* workspace, Matrix matrix, Py_ssize_t start, Py_ssize_t n_rows
    ) noexcept nogil:
        cdef Py_ssize_t i, row, inner, width = workspace.n_rows
        cdef Py_ssize_t n_inner = self.programs.features.n_inner
        cdef const int32_t* features = self.programs.features.to_real
        cdef ColumnView view
        if matrix.sparse:
            memset(workspace.values, 0, n_inner * width * sizeof(double))
            for row in range(n_rows):
                view = matrix.view(start + row)
                for i in range(view.length):
                    inner = self.programs.features.to_inner[view.indices[i]]
                    if inner >= 0:
                        workspace.values[inner * width + row] = double_at(&view, i)
        else:
            for inner in range(n_inner):
                view = matrix.views[features[inner]]
                load_doubles(&view, start, n_rows, workspace.values + inner * width)
        if self.programs.has_wide_thresholds:
            for inner in range(n_inner):
                for row in range(n_rows):
                    workspace.remainders[inner * width + row] = (
                        matrix.value_at(start + row, features[inner]).remainder
                    )
        self.mark_categories(workspace, n_rows, True)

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
        cdef Py_ssize_t i, inner, size = workspace.n_outputs * workspace.n_rows
        cdef double* sums
        cdef Sources sources
        for inner in range(self.programs.features.n_inner):
            sums, sources = workspace.sums + inner * size, self.find_sources(inner)
            for i in range(sources.size):
                self.add_scaled(
                    workspace, sums, sources.shares[i], &self.out[start, sources.columns[i], 0],
                    n_rows,
                )
            memset(sums, 0, size * sizeof(double))

    cdef Sources find_sources(self, Py_ssize_t inner) noexcept nogil:
        cdef const int32_t* column = &self.programs.features.to_real[inner]
        cdef Py_ssize_t derived = column[0] - self.n_columns
        if derived < 0:
            return Sources(column, &WHOLE_SHARE, 1)
        cdef Py_ssize_t start = self.source_starts[derived], stop = self.source_starts[derived + 1]
        return Sources(&self.sources[start], &self.shares[start], stop - start)

    cdef void add_scaled(
        self, const ShapWorkspace* workspace, const double* sums, double share, double* values,
        Py_ssize_t n_rows,
    ) noexcept nogil:
        cdef Py_ssize_t row, output, n_outputs = self.out.shape[2]
        cdef double factor = share / self.divisor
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
