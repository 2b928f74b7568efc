# Arena (bump) allocator: memory that is all freed at once.
#
# - A zeroed struct is an empty arena. One thread uses it at a time.
# - Addresses are 8-byte aligned and stay valid until `arena_free` or `arena_reset`.
# - A failed allocation returns NULL and sets `exhausted`, so several need only one check.
from libc.stdlib cimport realloc


cdef struct BlockHeader:  # apart from its memory, which stays untouched until it is used
    BlockHeader* next
    char* memory
    size_t capacity


cdef struct Arena:
    BlockHeader* used  # newest first
    BlockHeader* idle  # kept by `arena_reset`
    char* cursor
    size_t available  # bytes after the cursor
    size_t total, shared  # bytes: in all blocks, and in those for small allocations
    bint exhausted


cdef void* arena_alloc_from_new_block(Arena* arena, size_t size) noexcept nogil
cdef void* arena_alloc_or_raise(Arena* arena, size_t size) except NULL
# These two are aligned to a cache line, where SIMD loads are fastest.
cdef void* arena_alloc_aligned(Arena* arena, size_t size) noexcept nogil
cdef void* arena_alloc_zeroed(Arena* arena, size_t size) noexcept nogil
cdef void arena_free(Arena* arena) noexcept nogil
# Release every allocation. The blocks are reused for as long as the same requests repeat.
cdef void arena_reset(Arena* arena) noexcept nogil


cdef inline void* arena_alloc(Arena* arena, size_t size) noexcept nogil:
    size = (size + 7) & ~(<size_t>7)
    if size >= arena.available:
        return arena_alloc_from_new_block(arena, size)
    arena.cursor += size
    arena.available -= size
    return arena.cursor - size


cdef inline bint reserve(
    void** array, Py_ssize_t* capacity, Py_ssize_t n_items, size_t item_size
) noexcept nogil:
    """Grow a malloc'ed array to hold `n_items`. If that fails, return False and leave it intact."""
    cdef void* grown
    if n_items > capacity[0]:
        grown = realloc(array[0], (2 * n_items + 16) * item_size)
        if grown == NULL:
            return False
        array[0], capacity[0] = grown, 2 * n_items + 16
    return True
