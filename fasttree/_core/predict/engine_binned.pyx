"""Sum many small trees over binned rows; see meshes.pxd."""

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

import numpy as np

from ..base.arena cimport Arena, arena_alloc, arena_alloc_zeroed, arena_free
from ..base.thread_pool cimport ThreadPool
from ..data.bin_mapper cimport BinMapper
from ..data.matrix cimport ExactValue, Matrix, exact_at
from ..tree.tree_view cimport CATEGORY_SET, LEAF, Nodes, TreeView
from .kernels cimport kernels

# Sparse rows are sifted on a dense block that holds the bins of zero between uses. Their stored
# values are listed once, written over it, and then erased by the same list.
from libc.stdint cimport int32_t, uint32_t

from ..data.matrix cimport Matrix, column_at


cdef struct Stored:
    Py_ssize_t index  # in the matrix's `stored`
    int32_t slot, row  # in the block


cdef inline size_t room_to_list(Matrix matrix, Py_ssize_t block_rows) noexcept:
    """For all the values of any block, whatever their columns turn out to be, and one more."""
    cdef Py_ssize_t start = 0, stop, most = 0
    while matrix.sparse and start < matrix.n_rows:
        stop = min(start + block_rows, matrix.n_rows)
        most, start = max(most, matrix.indptr[stop] - matrix.indptr[start] + 1), stop
    return most


cdef inline Py_ssize_t list_stored(
    Matrix matrix, Py_ssize_t start, Py_ssize_t n_rows, const int32_t* slots, Stored* listed
) noexcept nogil:
    """Those in columns whose slot is not negative. Returns how many there are."""
    cdef const int32_t* columns = matrix.stored.indices
    cdef Py_ssize_t row, index, n = 0
    cdef int32_t slot
    cdef uint32_t last_column = matrix.n_columns - 1
    for row in range(n_rows):
        for index in range(matrix.indptr[start + row], matrix.indptr[start + row + 1]):
            slot = slots[column_at(columns, index, last_column)]
            listed[n] = Stored(index, slot, row)
            n += slot >= 0
    return n


@cython.final
cdef class BinnedForest:
    """Binary trees whose nodes each have one value, and one child for missing values.

    They have at most 256 nodes each. The first child of a category test lists its categories and
    the other none. `bin_mapper` has every threshold and every such category, and no others.
    """

    cdef list trees
    cdef BinMapper bin_mapper
    cdef Arena arena
    cdef Mesh* meshes
    cdef readonly Py_ssize_t n_trees
    cdef Py_ssize_t n_outputs, n_slots
    cdef int32_t[::1] columns  # by slot
    cdef int32_t[::1] slots  # by column; -1 if it is not tested

    def __cinit__(self, list trees not None, BinMapper bin_mapper not None):
        cdef const Nodes* first = &(<TreeView?>trees[0]).nodes
        cdef Py_ssize_t i
        self.trees, self.bin_mapper = list(trees), bin_mapper
        self.n_trees, self.n_outputs = len(trees), first.n_values
        self.columns = np.empty(first.n_features, np.int32)
        self.slots = np.full(first.n_features, -1, np.int32)
        self.meshes = <Mesh*>arena_alloc(&self.arena, self.n_trees * sizeof(Mesh))
        for i in range(self.n_trees):
            self.weave(i, &(<TreeView?>trees[i]).nodes, &self.slots[0])

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef int weave(self, Py_ssize_t tree, const Nodes* nodes, int32_t* slots) except -1:
        cdef Py_ssize_t node, column, first, i, n_listed = nodes.category_start[nodes.size]
        cdef Hole* hole = <Hole*>arena_alloc(&self.arena, nodes.size // 2 * sizeof(Hole))
        cdef uint8_t* listed = <uint8_t*>arena_alloc(&self.arena, n_listed + nodes.size // 2)
        cdef int missing_bin
        if self.arena.exhausted:
            raise MemoryError
        self.meshes[tree] = Mesh(
            hole, listed, nodes.value_data, nodes.size // 2, nodes.value_index[0]
        )
        for node in range(nodes.size):
            if nodes.kind[node] == LEAF:
                continue
            column, first = nodes.feature[node], nodes.first_child[node]
            if slots[column] < 0:
                slots[column], self.columns[self.n_slots] = self.n_slots, column
                self.n_slots += 1
            missing_bin = self.bin_mapper.count_edges(column) + 1
            hole[0] = Hole(slots[column], node, first, 0, 0, -1)
            if nodes.kind[node] == CATEGORY_SET:
                hole.n_listed = 0
                for i in range(nodes.category_start[first], nodes.category_start[first + 1]):
                    listed[hole.n_listed] = self.bin_mapper.value_to_bin(column, ExactValue(nodes.categories[i], 0))
                    hole.n_listed += 1
                if nodes.missing_child[node] == 0:
                    listed[hole.n_listed] = missing_bin
                    hole.n_listed += 1
                listed += hole.n_listed
            else:
                hole.bias = 256 - missing_bin if nodes.missing_child[node] == 0 else 0
                hole.bar = hole.bias + self.bin_mapper.value_to_bin(
                    column, ExactValue(nodes.upper[first], nodes.upper_remainder[first])
                )
            hole += 1
        return 0

    def predict_values(self, Matrix matrix not None, int n_threads):
        """For each row and each output."""
        cdef Sifting sifting = Sifting(self, matrix, n_threads)
        cdef Py_ssize_t n_tiles = (matrix.n_rows + SIFTED_ROWS - 1) // SIFTED_ROWS
        cdef ThreadPool pool = ThreadPool(n_threads)
        with pool, nogil:
            pool.run(sift_job, <void*>sifting, n_tiles)
        return sifting.answers.base


@cython.final
@cython.internal
cdef class Sifting:
    cdef BinnedForest sieve
    cdef Matrix matrix
    cdef double[:, ::1] answers
    cdef Arena arena
    cdef uint8_t* bins  # by member
    cdef double* sums
    cdef Stored* stored
    cdef size_t room  # in each member's part of that
    cdef uint8_t* zero_bins  # by slot, for a sparse matrix

    def __cinit__(self, BinnedForest sieve, Matrix matrix, int n_threads):
        cdef size_t n_rows = n_threads * SIFTED_ROWS
        cdef Py_ssize_t slot, thread_id
        self.sieve, self.matrix = sieve, matrix
        self.answers = np.empty((matrix.n_rows, sieve.n_outputs))
        self.bins = <uint8_t*>arena_alloc_zeroed(&self.arena, n_rows * sieve.n_slots)
        self.sums = <double*>arena_alloc_zeroed(&self.arena, n_rows * sieve.n_outputs * 8)
        self.room = room_to_list(matrix, SIFTED_ROWS)
        self.stored = <Stored*>arena_alloc(&self.arena, n_threads * self.room * sizeof(Stored))
        self.zero_bins = <uint8_t*>arena_alloc(&self.arena, sieve.n_slots)
        if self.arena.exhausted:
            raise MemoryError
        for slot in range(sieve.n_slots if matrix.sparse else 0):
            self.zero_bins[slot] = sieve.bin_mapper.value_to_bin(sieve.columns[slot], ExactValue(0, 0))
            for thread_id in range(n_threads):
                memset(self.transform(thread_id) + slot * SIFTED_ROWS, self.zero_bins[slot], SIFTED_ROWS)

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef inline uint8_t* transform(self, Py_ssize_t thread_id) noexcept nogil:
        return self.bins + thread_id * SIFTED_ROWS * self.sieve.n_slots

    cdef void sift_tile(self, Py_ssize_t start, int thread_id) noexcept nogil:
        cdef Py_ssize_t n = min(self.matrix.n_rows - start, <Py_ssize_t>SIFTED_ROWS)
        cdef Py_ssize_t i, slot, column, row, output, n_stored = 0, n_outputs = self.sieve.n_outputs
        cdef uint8_t* bins = self.transform(thread_id)
        cdef double* sums = self.sums + thread_id * SIFTED_ROWS * n_outputs
        cdef Stored* stored = self.stored + thread_id * self.room
        if self.matrix.sparse:
            n_stored = list_stored(self.matrix, start, n, &self.sieve.slots[0], stored)
        for i in range(n_stored):
            bins[stored[i].slot * SIFTED_ROWS + stored[i].row] = self.sieve.bin_mapper.value_to_bin(
                self.sieve.columns[stored[i].slot], exact_at(&self.matrix.stored, stored[i].index)
            )
        for slot in range(0 if self.matrix.sparse else self.sieve.n_slots):
            column = self.sieve.columns[slot]
            self.sieve.bin_mapper.values_to_bins(
                column, &self.matrix.views[column], start, n, bins + slot * SIFTED_ROWS
            )
        memset(sums, 0, SIFTED_ROWS * n_outputs * sizeof(double))
        kernels.sift(self.sieve.meshes, self.sieve.n_trees, bins, n, sums)
        for i in range(n_stored):
            bins[stored[i].slot * SIFTED_ROWS + stored[i].row] = self.zero_bins[stored[i].slot]
        for row in range(n):
            for output in range(n_outputs):
                self.answers[start + row, output] = sums[output * SIFTED_ROWS + row]


cdef void sift_job(void* sifting, Py_ssize_t tile, int thread_id) noexcept nogil:
    (<Sifting>sifting).sift_tile(tile * SIFTED_ROWS, thread_id)
