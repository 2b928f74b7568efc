"""Memory that is freed all at once."""

from libc.stdlib cimport free, malloc
from libc.string cimport memset

from .platform cimport prefer_huge_pages

# AddressSanitizer sees an overrun only if what lies beyond is forbidden, so in such a build
# no block is shared, and headers and padding are forbidden too.
cdef extern from * nogil:
    """
    #if defined(__SANITIZE_ADDRESS__)
    #include <sanitizer/asan_interface.h>
    #define FT_SHARES_BLOCKS 0
    #define ft_forbid __asan_poison_memory_region
    #else
    #define FT_SHARES_BLOCKS 1
    #define ft_forbid(start, size) ((void)0)
    #endif
    """
    const bint SHARES_BLOCKS "FT_SHARES_BLOCKS"
    void forbid "ft_forbid"(void* start, size_t size)

cdef enum:
    HEADER_SIZE = 64
    SMALLEST_BLOCK = 1 << 14
    LARGEST_SHARED_BLOCK = 1 << 24


cdef void* arena_take_from_new_block(Arena* arena, size_t size) noexcept nogil:
    cdef size_t shared = min(max(<Py_ssize_t>arena.total, SMALLEST_BLOCK), LARGEST_SHARED_BLOCK)
    cdef size_t capacity = max(size, shared) if SHARES_BLOCKS else size
    cdef Header* block = find_block(arena, capacity)
    if block == NULL:
        arena.exhausted = True
        return NULL
    push(&arena.used, block)
    arena.total += capacity
    if capacity - size > arena.room:
        arena.cursor = <char*>block + HEADER_SIZE + size
        arena.room = capacity - size
    return <char*>block + HEADER_SIZE


cdef void* arena_alloc_aligned(Arena* arena, size_t size) noexcept nogil:
    cdef char* padded = <char*>arena_alloc(arena, size + 64)
    if padded == NULL:
        return NULL
    cdef size_t skipped = -<size_t>padded & 63
    forbid(padded, skipped)
    forbid(padded + skipped + size, 64 - skipped)
    return padded + skipped


cdef void* arena_alloc_zeroed(Arena* arena, size_t size) noexcept nogil:
    cdef void* memory = arena_alloc_aligned(arena, size)
    if memory != NULL:
        memset(memory, 0, size)
    return memory


cdef void arena_free(Arena* arena) noexcept nogil:
    free_blocks(arena.used)
    free_blocks(arena.idle)
    memset(arena, 0, sizeof(Arena))


cdef void arena_reset(Arena* arena) noexcept nogil:
    cdef Header* idle = NULL
    while SHARES_BLOCKS and arena.used != NULL:  # which puts the oldest first
        push(&idle, pop(&arena.used))
    arena_free(arena)
    arena.idle = idle


cdef Header* find_block(Arena* arena, size_t capacity) noexcept nogil:
    cdef Header* block
    if arena.idle != NULL and arena.idle.capacity == capacity:
        return pop(&arena.idle)
    free_blocks(arena.idle)
    arena.idle, block = NULL, <Header*>malloc(HEADER_SIZE + capacity)
    if block != NULL:
        prefer_huge_pages(block, HEADER_SIZE + capacity)
        block.capacity = capacity
        forbid(block + 1, HEADER_SIZE - sizeof(Header))
    return block


cdef inline void push(Header** blocks, Header* block) noexcept nogil:
    block.next, blocks[0] = blocks[0], block


cdef inline Header* pop(Header** blocks) noexcept nogil:
    cdef Header* block = blocks[0]
    blocks[0] = block.next
    return block


cdef void free_blocks(Header* blocks) noexcept nogil:
    while blocks != NULL:
        free(pop(&blocks))
