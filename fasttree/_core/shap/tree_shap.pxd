# One call that explains the rows of a matrix, a block at a time. By itself it gives path-dependent
# SHAP values. Interaction values and interventional values are subclasses.
#
# - One thread explains a block and writes its rows of `out`, so threads change no bits.
# - Between blocks, a workspace's sums are zero and no category is marked.
# - The rows of a workspace past the end of a short block hold older values, and are never written.
from libc.stdint cimport int32_t, int64_t

from ..base.arena cimport Arena
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport Matrix
from .compile cimport ShapProgram, ShapPrograms
from .path_kernel cimport ShapWorkspace


cdef struct Sources:  # the input columns that share the credit of an inner feature
    const int32_t* columns
    const double* shares
    Py_ssize_t size


cdef class ShapCall:
    cdef ShapPrograms programs
    cdef Matrix matrix
    cdef const int64_t[::1] source_starts
    cdef const int32_t[::1] sources
    cdef const double[::1] shares
    cdef double divisor
    cdef double[:, :, ::1] out  # by row, column or pair of columns, and output
    cdef Py_ssize_t n_columns  # of the input; the matrix's other columns are derived features
    cdef Arena arena
    cdef ThreadPool pool
    cdef int n_threads
    cdef ShapWorkspace* workspaces  # by thread
    cdef Py_ssize_t block_rows
    cdef Py_ssize_t n_points  # the most in one pass of the kernel

    cdef void* allocate(self, size_t size) except? NULL  # zeroed
    # Each level gets `per_point` arrays for a point. The pairs' sums follow the features'.
    cdef int allocate_workspaces(self, Py_ssize_t per_point, Py_ssize_t n_pairs) except -1
    cdef Py_ssize_t choose_block_size(self, Py_ssize_t n_sums) noexcept
    cdef int allocate_block(  # all of a workspace but its levels and buffers
        self, ShapWorkspace* workspace, Py_ssize_t width, Py_ssize_t n_sums
    ) except -1

    cdef void explain_rows(self) noexcept nogil
    cdef void explain_block(self, Py_ssize_t start, int thread_id) noexcept nogil
    cdef bint run_trees(self, Py_ssize_t n_rows, int thread_id) noexcept nogil  # False if stopped
    cdef void run_kernel(
        self, const ShapProgram* program, Py_ssize_t first_point, int thread_id
    ) noexcept nogil
    cdef void load_block(  # and mark its categories
        self, ShapWorkspace* workspace, Matrix matrix, Py_ssize_t start, Py_ssize_t n_rows
    ) noexcept nogil
    cdef void mark_categories(
        self, ShapWorkspace* workspace, Py_ssize_t n_rows, bint on
    ) noexcept nogil
    cdef void write_values(  # add the sums to `out`, and reset them
        self, ShapWorkspace* workspace, Py_ssize_t start, Py_ssize_t n_rows
    ) noexcept nogil
    cdef Sources find_sources(self, Py_ssize_t inner) noexcept nogil
    cdef void add_scaled(
        self, const ShapWorkspace* workspace, const double* sums, double share, double* values,
        Py_ssize_t n_rows,
    ) noexcept nogil
