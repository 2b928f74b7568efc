/* Preloaded by failing_malloc.py: fails one chosen request that the watched code makes. */
#include <stddef.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

long countdown = -1; /* the requests to grant before the one that fails */
static struct { size_t start, stop; } watched[1024];
static int n_watched;

void watch(size_t start, size_t stop) {
    watched[n_watched].start = start;
    watched[n_watched++].stop = stop;
}

static int fails(size_t caller) {
    for (int i = 0; countdown >= 0 && i < n_watched; i++)
        if (watched[i].start <= caller && caller < watched[i].stop)
            return __atomic_fetch_sub(&countdown, 1, __ATOMIC_SEQ_CST) == 0;
    return 0;
}

#define FAILS fails((size_t)__builtin_return_address(0))

void *malloc(size_t size) { return FAILS ? NULL : __libc_malloc(size); }
void *calloc(size_t n, size_t size) { return FAILS ? NULL : __libc_calloc(n, size); }
void *realloc(void *old, size_t size) { return FAILS ? NULL : __libc_realloc(old, size); }
