# The search of one node of a small subtree, in its compact table (small_table.pxd). Most nodes of a
# full tree are small. The split is the one that the splitter finds, but its score is not set.
from .best_split cimport Split
from .small_table cimport SmallTable
from .splitter cimport Splitter


# Search `table.node`. Fills in `split` and `table.sides`, or returns False if there is no split.
cdef bint find_small_split(
    SmallTable* table, Splitter splitter, int thread_id, Split* split
) noexcept nogil
