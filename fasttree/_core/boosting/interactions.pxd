# Interaction constraints: which features a node may split on, given the splits above it.
#
# - A column here is one of the binned data. Its sources are the one or two columns of the user's
#   table that it is computed from.
# - Either a path may have a limited number of sources, or its columns must all share a set.
from libc.stdint cimport int32_t, int64_t, uint8_t

from .binned_data cimport BinnedData


cdef class InteractionFilter:
    cdef BinnedData data
    cdef Py_ssize_t max_sources  # 1 or 2; 0 if there are sets instead
    cdef const int32_t[:, ::1] sources  # by column; a single source is repeated
    cdef const int64_t[::1] indptr  # into `sets`, by column
    cdef const int32_t[::1] sets
    # The current path:
    cdef int32_t depth
    cdef int32_t[2] path_sources  # -1 for none
    cdef int32_t[::1] n_splits_in_set

    cdef void start_path(self) noexcept nogil
    cdef void add_split(self, Py_ssize_t column) noexcept nogil
    # Write 1 or 0 for each feature, by rank, and return the number that the path allows.
    cdef Py_ssize_t mark_allowed(self, uint8_t* mask) noexcept nogil
    cdef bint is_within_limit(self, Py_ssize_t column) noexcept nogil
    cdef bint shares_set(self, Py_ssize_t column) noexcept nogil
