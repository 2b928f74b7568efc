# The order of growth leaves no trace: a bud's subtree depends on nothing but the bud.
from libc.stdint cimport uint64_t

from .grower cimport Grower


# Grow every bud that can be split, and return the tree's arrays.
cdef dict grow_depth_first(Grower grower, uint64_t seed)
