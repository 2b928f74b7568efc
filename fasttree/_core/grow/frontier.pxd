# The frontier: the open nodes of a growing tree, as a stack or as a max-heap on `priority`.
#
# - An open node owns its `slices`, which come from `malloc`, and a reference to its `row_buffer`.
#   `open_node_free` releases both.
# - Equal priorities are ordered by the address `rows`, which no two open nodes share.
# - A zeroed `Frontier` is empty.
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport free

from ..base.arena cimport reserve
from ..base.platform cimport atomic_add
from ..base.random cimport splitmix64
from ..split.best_split cimport Split
from ..split.node_columns cimport ColumnSlice
from .node_builder cimport LinkedNode


cdef struct SharedRowBuffer:  # the header of a block that holds rows, weights and entries
    int32_t ref_count
    int32_t padding


cdef struct MissingRows:  # the parent's rows with a missing split value, yet to be copied in
    int32_t offset  # from the node's own rows and weights
    int32_t n_rows
    double fraction  # of their weight


cdef struct OpenNode:
    LinkedNode* record
    uint32_t* rows
    int32_t n_rows
    int32_t depth
    int32_t n_slices  # 0 if it is not to be split; without `slices`, only a measure of work
    ColumnSlice* slices  # followed by as many for any missing rows; NULL if the search needs none
    double priority
    # In a binary tree:
    uint64_t seed
    double lower, upper  # on its prediction, from monotonic splits above
    Split split  # once it has been searched
    # With C4.5's fractional rows:
    SharedRowBuffer* row_buffer  # NULL if its rows are the grower's own
    double* weights  # by position; NULL without a row buffer
    MissingRows missing_rows


cdef struct Frontier:
    OpenNode* items
    Py_ssize_t size, capacity


cdef inline void row_buffer_release(SharedRowBuffer* buffer) noexcept nogil:
    if buffer != NULL and atomic_add(&buffer.ref_count, -1) == 0:
        free(buffer)


cdef inline void open_node_free(const OpenNode* node) noexcept nogil:
    free(node.slices)
    row_buffer_release(node.row_buffer)


cdef inline uint64_t child_seed(uint64_t seed, int side) noexcept nogil:
    return splitmix64(seed - 1 - side)


cdef inline Py_ssize_t work_in(const OpenNode* node) noexcept nogil:
    """Rows times features."""
    return (<Py_ssize_t>node.n_rows + node.missing_rows.n_rows) * node.n_slices


cdef inline bint frontier_append(Frontier* frontier, const OpenNode* node) noexcept nogil:
    """Take ownership of the node. If memory has run out, free it and return False."""
    cdef Py_ssize_t size = frontier.size + 1
    if not reserve(<void**>&frontier.items, &frontier.capacity, size, sizeof(OpenNode)):
        open_node_free(node)
        return False
    frontier.items[size - 1], frontier.size = node[0], size
    return True


cdef inline void frontier_free(Frontier* frontier) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(frontier.size):
        open_node_free(&frontier.items[i])
    free(frontier.items)
    frontier[0] = Frontier(NULL, 0, 0)


cdef inline bint precedes(const OpenNode* a, const OpenNode* b) noexcept nogil:
    return a.priority > b.priority or (a.priority == b.priority and a.rows < b.rows)


cdef inline bint heap_push(Frontier* heap, const OpenNode* node) noexcept nogil:
    cdef Py_ssize_t hole = heap.size
    if not frontier_append(heap, node):
        return False
    while hole and precedes(node, &heap.items[(hole - 1) >> 1]):
        heap.items[hole] = heap.items[(hole - 1) >> 1]
        hole = (hole - 1) >> 1
    heap.items[hole] = node[0]
    return True


cdef inline OpenNode heap_pop(Frontier* heap) noexcept nogil:
    cdef OpenNode top = heap.items[0]
    cdef Py_ssize_t hole = 0, child = 1
    heap.size -= 1
    while child < heap.size:
        child += child + 1 < heap.size and precedes(&heap.items[child + 1], &heap.items[child])
        if not precedes(&heap.items[child], &heap.items[heap.size]):
            break
        heap.items[hole] = heap.items[child]
        hole, child = child, 2 * child + 1
    heap.items[hole] = heap.items[heap.size]
    return top
