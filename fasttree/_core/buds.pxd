# A bud is a node that may yet be split. It owns its `spans`, which come from `malloc`, and a
# claim on its `lot`; `bud_free` gives up both.
#
# `Buds` is a growing array of them, used as a stack or as a heap with the highest `priority` on
# top. Equal priorities are ordered by `rows`, which no two buds share. A zeroed struct is empty.
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc

from .contest cimport Split
from .platform cimport atomic_add
from .sapling cimport Node
from .spans cimport Span


cdef struct Lot:  # the head of a block that holds rows, weights and entries
    int32_t n_claims
    int32_t padding


cdef struct Strays:  # the parent's rows that lack the tested value, and are yet to be taken in
    int32_t offset  # from the bud's own rows and weights
    int32_t n_rows
    double share  # of their weight


cdef struct Bud:
    Node* node
    uint32_t* rows
    int32_t n_rows
    int32_t depth
    int32_t n_spans  # 0 if it is not to be split; without `spans`, only a measure of work
    Span* spans  # followed by as many for any strays; NULL if the search needs none
    double priority
    # In a binary tree:
    uint64_t seed
    double lower, upper  # on its estimate, from monotonic splits above
    Split split  # once it has been searched
    # Where rows are divided by weight:
    Lot* lot  # NULL if its rows are the grower's own
    double* weights  # by position; NULL without a lot
    Strays strays


cdef struct Buds:
    Bud* items
    Py_ssize_t size, capacity


cdef inline void lot_release(Lot* lot) noexcept nogil:
    if lot != NULL and atomic_add(&lot.n_claims, -1) == 0:
        free(lot)


cdef inline void bud_free(const Bud* bud) noexcept nogil:
    free(bud.spans)
    lot_release(bud.lot)


cdef inline Py_ssize_t work_in(const Bud* bud) noexcept nogil:
    return (<Py_ssize_t>bud.n_rows + bud.strays.n_rows) * bud.n_spans


cdef inline bint buds_append(Buds* buds, const Bud* bud) noexcept nogil:
    """Take the bud over. If memory has run out, free it and return False."""
    cdef Bud* items
    if buds.size == buds.capacity:
        items = <Bud*>realloc(buds.items, (2 * buds.size + 16) * sizeof(Bud))
        if items == NULL:
            bud_free(bud)
            return False
        buds.items, buds.capacity = items, 2 * buds.size + 16
    buds.items[buds.size] = bud[0]
    buds.size += 1
    return True


cdef inline void buds_free(Buds* buds) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(buds.size):
        bud_free(&buds.items[i])
    free(buds.items)
    buds[0] = Buds(NULL, 0, 0)


cdef inline bint precedes(const Bud* a, const Bud* b) noexcept nogil:
    return a.priority > b.priority or (a.priority == b.priority and a.rows < b.rows)


cdef inline bint heap_push(Buds* heap, const Bud* bud) noexcept nogil:
    cdef Py_ssize_t hole = heap.size
    if not buds_append(heap, bud):
        return False
    while hole and precedes(bud, &heap.items[(hole - 1) >> 1]):
        heap.items[hole] = heap.items[(hole - 1) >> 1]
        hole = (hole - 1) >> 1
    heap.items[hole] = bud[0]
    return True


cdef inline Bud heap_pop(Buds* heap) noexcept nogil:
    cdef Bud top = heap.items[0]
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
