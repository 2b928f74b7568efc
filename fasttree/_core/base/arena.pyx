"""Arena (bump) allocator."""

from libc.stdlib cimport free, malloc
from libc.string cimport memset

from .platform cimport HUGE_PAGE, allocate_block, free_block

# AddressSanitizer detects an overrun only into poisoned memory. So in such a build each allocation
# has a block of its own, and padding is poisoned.
cdef extern from * nogil:
    """
    #if defined(__SANITIZE_ADDRESS__)
    #include <sanitizer/asan_interface.h>
    #define FT_SHARES_BLOCKS 0
    #define ft_poison __asan_poison_memory_region
    #else
    #define FT_SHARES_BLOCKS 1
    #define ft_poison(start, size) ((void)0)
    #endif
    """
    const bint SHARES_BLOCKS "FT_SHARES_BLOCKS"
    void poison "ft_poison"(void* start, size_t size)

cdef enum:
    MIN_BLOCK_SIZE = 1 << 14
    MAX_BLOCK_SIZE = 1 << 22
    MAX_SHARED_SIZE = MIN_BLOCK_SIZE


cdef void* arena_alloc_from_new_block(Arena* arena, size_t size) noexcept nogil:
    """A large buffer has a block of its own, since much of it may never be touched."""
    cdef size_t capacity = size
    cdef BlockHeader* block
    if SHARES_BLOCKS and size <= MAX_SHARED_SIZE:
        capacity = max(arena.shared // 2, <size_t>MIN_BLOCK_SIZE)
        capacity = min(capacity, <size_t>MAX_BLOCK_SIZE)
        if arena.shared > HUGE_PAGE:
            capacity += -capacity % HUGE_PAGE
        arena.shared += capacity
    block = acquire_block(arena, capacity)
    if block == NULL:
        arena.exhausted = True
        return NULL
    push(&arena.used, block)
    arena.total += capacity
    if capacity - size > arena.available:
        arena.cursor = block.memory + size
        arena.available = capacity - size
    return block.memory


cdef void* arena_alloc_aligned(Arena* arena, size_t size) noexcept nogil:
    cdef char* padded = <char*>arena_alloc(arena, size + 64)
    if padded == NULL:
        return NULL
    cdef size_t offset = -<size_t>padded & 63
    poison(padded, offset)
    poison(padded + offset + size, 64 - offset)
    return padded + offset


cdef void* arena_alloc_zeroed(Arena* arena, size_t size) noexcept nogil:
    cdef void* memory = arena_alloc_aligned(arena, size)
    if memory != NULL:
        memset(memory, 0, size)
    return memory


cdef void* arena_alloc_or_raise(Arena* arena, size_t size) except NULL:
    cdef void* memory = arena_alloc(arena, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef void arena_free(Arena* arena) noexcept nogil:
    free_blocks(arena.used)
    free_blocks(arena.idle)
    memset(arena, 0, sizeof(Arena))


cdef void arena_reset(Arena* arena) noexcept nogil:
    cdef BlockHeader* idle = NULL
    while SHARES_BLOCKS and arena.used != NULL:  # reversed, so the oldest is first
        push(&idle, pop(&arena.used))
    arena_free(arena)
    arena.idle = idle


cdef BlockHeader* acquire_block(Arena* arena, size_t capacity) noexcept nogil:
    cdef BlockHeader* block
    if arena.idle != NULL and arena.idle.capacity == capacity:
        return pop(&arena.idle)
    free_blocks(arena.idle)
    arena.idle, block = NULL, <BlockHeader*>malloc(sizeof(BlockHeader))
    if block == NULL:
        return NULL
    block.memory, block.capacity = <char*>allocate_block(max(capacity, 1U)), capacity
    if block.memory == NULL:
        free(block)
        return NULL
    return block


cdef inline void push(BlockHeader** blocks, BlockHeader* block) noexcept nogil:
    block.next, blocks[0] = blocks[0], block


cdef inline BlockHeader* pop(BlockHeader** blocks) noexcept nogil:
    cdef BlockHeader* block = blocks[0]
    blocks[0] = block.next
    return block


cdef void free_blocks(BlockHeader* blocks) noexcept nogil:
    while blocks != NULL:
        free_block(blocks.memory, blocks.capacity)
        free(pop(&blocks))
