# Depth-first growth on a thread pool. A subtree depends only on its open node, so the tree does not
# depend on the order of growth or on the number of threads.
from libc.stdint cimport uint64_t

from .grower cimport Grower


# Split every node that can be split, and return the tree's arrays.
cdef dict grow_depth_first(Grower grower, uint64_t seed)
