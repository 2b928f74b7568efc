"""Interaction constraints: the features that a path from the root allows."""

cimport cython

import numpy as np

from .binned_data cimport BinnedFeature


@cython.final
cdef class InteractionFilter:
    """A workspace for one path at a time. `constraints` is a `FeatureInteractions`."""

    def __cinit__(self, BinnedData data not None, constraints):
        self.data, self.max_sources = data, constraints.max_sources
        self.sources = constraints.sources
        self.indptr, self.sets = constraints.indptr, constraints.sets
        self.n_splits_in_set = np.zeros(constraints.sets.max(initial=-1) + 1, np.int32)

    cdef void start_path(self) noexcept nogil:
        cdef Py_ssize_t i
        self.depth = 0
        self.path_sources[0] = self.path_sources[1] = -1
        for i in range(self.n_splits_in_set.shape[0]):
            self.n_splits_in_set[i] = 0

    cdef void add_split(self, Py_ssize_t column) noexcept nogil:
        cdef Py_ssize_t i
        cdef int32_t source
        self.depth += 1
        for i in range(self.indptr[column], self.indptr[column + 1]):
            self.n_splits_in_set[self.sets[i]] += 1
        for i in range(2):
            source = self.sources[column, i]
            if source != self.path_sources[0]:
                self.path_sources[self.path_sources[0] >= 0] = source

    cdef Py_ssize_t mark_allowed(self, uint8_t* mask) noexcept nogil:
        cdef const BinnedFeature* feature
        cdef Py_ssize_t i, n_allowed = 0
        for i in range(self.data.n_features):
            feature = &self.data.features[i]
            if self.max_sources:
                mask[feature.rank] = self.is_within_limit(feature.column)
            else:
                mask[feature.rank] = self.shares_set(feature.column)
            n_allowed += mask[feature.rank]
        return n_allowed

    cdef bint is_within_limit(self, Py_ssize_t column) noexcept nogil:
        cdef int32_t first = self.path_sources[0], second = self.path_sources[1]
        cdef int32_t a = self.sources[column, 0], b = self.sources[column, 1]
        cdef int n_new = (a != first and a != second) + (b != a and b != first and b != second)
        return (first >= 0) + (second >= 0) + n_new <= self.max_sources

    cdef bint shares_set(self, Py_ssize_t column) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.indptr[column], self.indptr[column + 1]):
            if self.n_splits_in_set[self.sets[i]] == self.depth:
                return True
        return False
