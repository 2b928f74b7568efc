# Makes the rungs of rungs.pxd, and settles the tests that they leave open.
from libc.stdint cimport int32_t

from ..base.arena cimport Arena
from .engine_generic cimport Steps
from .engine_packed_kernel cimport Climb, Ladder


# Leaves `rungs` NULL if these trees are better walked by their steps. `slots` is by feature.
cdef int build_ladder(
    Ladder* ladder, const Steps* trees, Py_ssize_t n_trees, const int32_t* slots,
    Py_ssize_t n_slots, Arena* arena,
) except -1

cdef size_t look_up(const Climb* party, size_t climber, size_t place) noexcept nogil
