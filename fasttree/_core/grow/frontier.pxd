# A bud is a node that may yet be split. It owns its `slices`, which come from `malloc`, and a
# claim on its `row_buffer`; `open_node_free` gives up both.
#
# `Frontier` is a growing array of them, used as a stack or as a heap with the highest `priority` on
# top. Equal priorities are ordered by `rows`, which no two buds share. A zeroed struct is empty.
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc

from ..base.platform cimport atomic_add
from ..split.best_split cimport Split
from ..split.node_columns cimport ColumnSlice
from .node_builder cimport LinkedNode


cdef struct SharedRowBuffer:  # the head of a block that holds rows, weights and entries
    int32_t ref_count
    int32_t padding


cdef struct MissingRows:  # the parent's rows that lack the tested value, and are yet to be taken in
    int32_t offset  # from the bud's own rows and weights
    int32_t n_rows
    double fraction  # of their weight


cdef struct OpenNode:
    LinkedNode* record
    uint32_t* rows
    int32_t n_rows
    int32_t depth
    int32_t n_slices  # 0 if it is not to be split; without `slices`, only a measure of work
    ColumnSlice* slices  # followed by as many for any strays; NULL if the search needs none
    double priority
    # In a binary tree:
    uint64_t seed
    double lower, upper  # on its estimate, from monotonic splits above
    Split split  # once it has been searched
    # Where rows are divided by weight:
    SharedRowBuffer* row_buffer  # NULL if its rows are the grower's own
    double* weights  # by position; NULL without a lot
    MissingRows missing_rows


cdef struct Frontier:
    OpenNode* items
    Py_ssize_t size, capacity


cdef inline void row_buffer_release(SharedRowBuffer* row_buffer) noexcept nogil:
    if row_buffer != NULL and atomic_add(&row_buffer.ref_count, -1) == 0:
        free(row_buffer)


cdef inline void open_node_free(const OpenNode* node) noexcept nogil:
    free(node.slices)
    row_buffer_release(node.row_buffer)


cdef inline Py_ssize_t work_in(const OpenNode* node) noexcept nogil:
    return (<Py_ssize_t>node.n_rows + node.missing_rows.n_rows) * node.n_slices


cdef inline bint frontier_append(Frontier* buds, const OpenNode* node) noexcept nogil:
    """Take the bud over. If memory has run out, free it and return False."""
    cdef OpenNode* items
    if buds.size == buds.capacity:
        items = <OpenNode*>realloc(buds.items, (2 * buds.size + 16) * sizeof(OpenNode))
        if items == NULL:
            open_node_free(node)
            return False
        buds.items, buds.capacity = items, 2 * buds.size + 16
    buds.items[buds.size] = node[0]
    buds.size += 1
    return True


cdef inline void buds_free(Frontier* buds) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(buds.size):
        open_node_free(&buds.items[i])
    free(buds.items)
    buds[0] = Frontier(NULL, 0, 0)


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
