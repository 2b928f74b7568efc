# An arena hands out memory that is all freed at once.
#
# - A zeroed struct is an empty arena. One thread uses it at a time.
# - Addresses are 8-byte aligned and stay valid until `arena_free` or `arena_reset`.
# - A request that cannot be met returns NULL and sets `exhausted`, so a run of requests
#   needs only one check.

cdef struct Header:  # of a block
    Header* next
    size_t capacity


cdef struct Arena:
    Header* used  # the newest first
    Header* idle  # since `arena_reset`
    char* cursor
    size_t room
    size_t total
    bint exhausted


cdef void* arena_take_from_new_block(Arena* arena, size_t size) noexcept nogil
# These two start on a cache line, where vectors load quickest.
cdef void* arena_alloc_aligned(Arena* arena, size_t size) noexcept nogil
cdef void* arena_alloc_zeroed(Arena* arena, size_t size) noexcept nogil
cdef void arena_free(Arena* arena) noexcept nogil
# Take everything back. The blocks are used again for as long as the same requests come again.
cdef void arena_reset(Arena* arena) noexcept nogil


cdef inline void* arena_alloc(Arena* arena, size_t size) noexcept nogil:
    size = (size + 7) & ~(<size_t>7)
    if size >= arena.room:
        return arena_take_from_new_block(arena, size)
    arena.cursor += size
    arena.room -= size
    return arena.cursor - size
