# The features that a model splits on, numbered from 0 in order of first use. As in LightGBM, these
# are the inner features. Compiled nodes and workspaces are indexed by them, so that a column that
# is never split on is never read.
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from ..base.arena cimport Arena, arena_alloc
from .tree_view cimport CATEGORY_SET, TreeNodes


cdef struct FeatureMap:
    Py_ssize_t n_inner
    int32_t* to_inner  # by feature; -1 if it is unused
    int32_t* to_real  # by inner feature
    uint8_t* is_categorical  # by inner feature


cdef inline int allocate_feature_map(
    FeatureMap* features, Py_ssize_t n_features, Arena* arena
) except -1:
    features.to_inner = <int32_t*>arena_alloc(arena, n_features * sizeof(int32_t))
    features.to_real = <int32_t*>arena_alloc(arena, n_features * sizeof(int32_t))
    features.is_categorical = <uint8_t*>arena_alloc(arena, n_features)
    if arena.exhausted:
        raise MemoryError
    memset(features.to_inner, -1, n_features * sizeof(int32_t))
    return 0


cdef inline int32_t add_split_feature(
    FeatureMap* features, const TreeNodes* nodes, Py_ssize_t node
) noexcept nogil:
    """The inner feature of an internal node, which is numbered if it is new."""
    cdef int32_t feature = nodes.feature[node]
    if features.to_inner[feature] < 0:
        features.to_inner[feature], features.to_real[features.n_inner] = features.n_inner, feature
        features.is_categorical[features.n_inner] = nodes.kind[node] == CATEGORY_SET
        features.n_inner += 1
    return features.to_inner[feature]
