# The distinct features on the path to a split, kept up while a program is read in order.
#
# - They fill slots 0, 1, ... in the order in which the path first splits on them.
# - Levels count from 1, as in `compile.pxd`, and 0 stands for none.
from libc.stdint cimport int32_t

from ..base.arena cimport Arena, arena_alloc_zeroed


cdef struct PathSlots:
    int32_t depth, n_slots
    int32_t* features  # by slot
    int32_t* last_levels  # by feature: of its lowest split on the path
    int32_t* slots  # by level
    int32_t* previous  # by level: that of the nearest split above on the same feature


cdef inline int allocate_slots(
    PathSlots* path, Py_ssize_t n_features, Py_ssize_t n_levels, Arena* arena
) except -1:
    path.depth = path.n_slots = 0
    path.features = <int32_t*>arena_alloc_zeroed(arena, n_features * sizeof(int32_t))
    path.last_levels = <int32_t*>arena_alloc_zeroed(arena, n_features * sizeof(int32_t))
    path.slots = <int32_t*>arena_alloc_zeroed(arena, (n_levels + 1) * sizeof(int32_t))
    path.previous = <int32_t*>arena_alloc_zeroed(arena, (n_levels + 1) * sizeof(int32_t))
    if arena.exhausted:
        raise MemoryError
    return 0


cdef inline void return_to(PathSlots* path, int32_t level) noexcept nogil:
    """Drop the splits below this level."""
    while path.depth > level:
        path.last_levels[path.features[path.slots[path.depth]]] = path.previous[path.depth]
        path.n_slots -= path.previous[path.depth] == 0
        path.depth -= 1


cdef inline void push_split(PathSlots* path, int32_t edge_in, int32_t feature) noexcept nogil:
    return_to(path, edge_in >> 1)
    cdef int32_t previous = path.last_levels[feature]
    path.depth += 1
    path.previous[path.depth], path.last_levels[feature] = previous, path.depth
    path.slots[path.depth] = path.slots[previous] if previous else path.n_slots
    path.features[path.slots[path.depth]] = feature
    path.n_slots += previous == 0
