"""SHAP interaction values: finds the pairs of features that can interact, and writes them out."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memset

import numpy as np

from ..base.arena cimport Arena, arena_free
from ..data.matrix cimport Matrix
from .compile cimport ShapProgram, ShapPrograms
from .interaction_kernel cimport PairWorkspace
from .kernels cimport kernels
from .path_kernel cimport ShapWorkspace
from .path_slots cimport PathSlots, allocate_slots, push_split
from .tree_shap cimport ShapCall, Sources


@cython.final
cdef class FeaturePairs:
    """Numbers the pairs of inner features that share a path. No others interact."""

    cdef ShapPrograms programs
    cdef int32_t[:, ::1] numbers  # by two inner features, in either order
    cdef int32_t[:, ::1] members  # by pair
    cdef Arena arena

    def __cinit__(self, ShapPrograms programs not None):
        cdef Py_ssize_t tree, n_inner = programs.features.n_inner
        cdef PathSlots path
        numbers = np.zeros((n_inner, n_inner), np.int32)
        self.programs, self.numbers = programs, numbers
        allocate_slots(&path, n_inner, programs.n_levels, &self.arena)
        for tree in range(programs.n_trees):
            with nogil:
                self.flag_pairs(&programs.programs[tree], &path)
            PyErr_CheckSignals()
        first, second = np.nonzero(numbers)
        if len(first) > INT32_MAX:
            raise MemoryError("the trees have too many pairs of features to explain")
        numbers[first, second] = numbers[second, first] = np.arange(len(first))
        self.members = np.column_stack([first, second]).astype(np.int32)

    def __dealloc__(self):
        arena_free(&self.arena)

    def __len__(self):
        return self.members.shape[0]

    cdef void flag_pairs(self, const ShapProgram* program, PathSlots* path) noexcept nogil:
        cdef Py_ssize_t i, slot
        cdef int32_t own, other
        for i in range(program.n_splits):
            own = program.splits[i].inner
            push_split(path, program.splits[i].edge_in, own)
            if program.splits[i].last_edge == 0:
                for slot in range(path.n_slots - 1):
                    other = path.features[slot]
                    self.numbers[min(own, other), max(own, other)] = True


def add_interaction_values(
    FeaturePairs pairs not None, Matrix matrix not None, sources not None, double divisor,
    out not None, int n_threads,
):
    """As `add_shap_values`, for a C-contiguous `out` by row, two columns and output.

    The value of two features is divided among the pairs of their sources, by the products of their
    shares. So is that of a feature with itself. Sums over a column are then the SHAP values.
    """
    n_rows, n_columns, _, n_outputs = out.shape
    cells = out.reshape(n_rows, n_columns * n_columns, n_outputs)
    cdef InteractionCall call = InteractionCall(
        pairs.programs, matrix, sources, divisor, cells, n_columns, n_threads
    )
    call.allocate_pairs(pairs)
    with call.pool, nogil:
        call.explain_rows()


@cython.final
@cython.internal
cdef class InteractionCall(ShapCall):
    cdef FeaturePairs pairs
    cdef PairWorkspace** pair_workspaces  # by thread; apart, because the kernel writes to them

    cdef int allocate_pairs(self, FeaturePairs pairs) except -1:
        cdef Py_ssize_t i, n_inner = self.programs.features.n_inner
        cdef const ShapWorkspace* workspace
        cdef PairWorkspace* own
        self.pairs = pairs
        self.allocate_workspaces(2, len(pairs))
        self.pair_workspaces = <PairWorkspace**>self.allocate(self.n_threads * sizeof(void*))
        for i in range(self.n_threads):
            workspace = &self.workspaces[i]
            own = self.pair_workspaces[i] = <PairWorkspace*>self.allocate(sizeof(PairWorkspace))
            allocate_slots(&own.path, n_inner, self.programs.n_levels, &self.arena)
            own.pairs, own.n_inner = &pairs.numbers[0, 0] if n_inner else NULL, n_inner
            own.sums = workspace.sums + n_inner * workspace.n_outputs * workspace.n_rows
        return 0

    cdef void run_kernel(
        self, const ShapProgram* program, Py_ssize_t first_point, int thread_id
    ) noexcept nogil:
        kernels.explain_interactions(
            &self.workspaces[thread_id], self.pair_workspaces[thread_id], program, first_point
        )

    cdef void write_values(
        self, ShapWorkspace* workspace, Py_ssize_t start, Py_ssize_t n_rows
    ) noexcept nogil:
        """Half of a pair's index goes to each of its cells, and comes off both main effects."""
        cdef Py_ssize_t n_inner = self.programs.features.n_inner
        cdef Py_ssize_t n_pairs = self.pairs.members.shape[0]
        cdef Py_ssize_t i, pair, first, second, size = workspace.n_outputs * workspace.n_rows
        cdef double* sums
        for pair in range(n_pairs):
            first, second = self.pairs.members[pair, 0], self.pairs.members[pair, 1]
            sums = workspace.sums + (n_inner + pair) * size
            for i in range(size):
                sums[i] *= 0.5
                workspace.sums[first * size + i] -= sums[i]
                workspace.sums[second * size + i] -= sums[i]
            self.add_to_cells(workspace, sums, first, second, start, n_rows)
        for i in range(n_inner):
            self.add_to_cells(workspace, workspace.sums + i * size, i, i, start, n_rows)
        memset(workspace.sums, 0, (n_inner + n_pairs) * size * sizeof(double))

    cdef void add_to_cells(
        self, const ShapWorkspace* workspace, const double* sums, Py_ssize_t first,
        Py_ssize_t second, Py_ssize_t start, Py_ssize_t n_rows,
    ) noexcept nogil:
        cdef Sources down = self.find_sources(first), across = self.find_sources(second)
        cdef Py_ssize_t i, j, a, b, n = self.n_columns
        cdef double share
        for i in range(down.size):
            for j in range(across.size):
                a, b, share = down.columns[i], across.columns[j], down.shares[i] * across.shares[j]
                self.add_scaled(workspace, sums, share, &self.out[start, a * n + b, 0], n_rows)
                if first != second:
                    self.add_scaled(workspace, sums, share, &self.out[start, b * n + a, 0], n_rows)
