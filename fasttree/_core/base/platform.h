/* Everything that depends on the compiler or the operating system. */
#ifndef FASTTREE_PLATFORM_H
#define FASTTREE_PLATFORM_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(_MSC_VER)
#include <intrin.h>
#define ft_atomic_load(p) _InterlockedOr((volatile long *)(p), 0)
#define ft_atomic_swap(p, v) _InterlockedExchange((volatile long *)(p), (v))
#define ft_atomic_add(p, v) (_InterlockedExchangeAdd((volatile long *)(p), (v)) + (v))
#define ft_prefetch(p) ((void)(p))
#define ft_unlikely(x) (x)
static __inline int ft_lowest_bit(uint64_t x) { unsigned long i; _BitScanForward64(&i, x); return (int)i; }
static __inline int ft_bit_length(uint64_t x) { unsigned long i; return _BitScanReverse64(&i, x) ? (int)i + 1 : 0; }
#else
#define ft_atomic_load(p) __atomic_load_n((p), __ATOMIC_SEQ_CST)
#define ft_atomic_swap(p, v) __atomic_exchange_n((p), (v), __ATOMIC_SEQ_CST)
#define ft_atomic_add(p, v) __atomic_add_fetch((p), (v), __ATOMIC_SEQ_CST)
#define ft_prefetch(p) __builtin_prefetch(p)
#define ft_unlikely(x) __builtin_expect(!!(x), 0)
#define ft_lowest_bit(x) __builtin_ctzll(x)
static inline int ft_bit_length(uint64_t x) { return x ? 64 - __builtin_clzll(x) : 0; }
#endif

#if defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
#define ft_pause() _mm_pause()
#elif defined(__aarch64__)
#define ft_pause() __asm__ volatile("isb")
#else
#define ft_pause() ((void)0)
#endif

/* Returns 2 * bits + (a < b). Compilers take four instructions for it. */
static inline uint64_t ft_append_less(uint64_t bits, uint64_t a, uint64_t b) {
#if defined(__x86_64__) && defined(__GNUC__)
    __asm__("cmp %2, %1; adc %0, %0" : "+r"(bits) : "rm"(a), "r"(b) : "cc");
    return bits;
#else
    return 2 * bits + (a < b);
#endif
}

#if defined(_WIN32)
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define ft_yield_cpu() ((void)SwitchToThread())
#else
#include <sched.h>
#define ft_yield_cpu() ((void)sched_yield())
#endif

/* Linux may queue a new thread behind its creator for milliseconds, while another core is idle.
   A change of affinity moves it at once. It then gets back the affinity that it inherited. */
#if defined(__linux__) && !defined(__ANDROID__)
#include <pthread.h>
static inline void ft_move_to_other_cpu(unsigned long thread) {
    cpu_set_t allowed, others;
    int cpu = sched_getcpu();
    if (cpu < 0 || sched_getaffinity(0, sizeof allowed, &allowed)) return;
    others = allowed;
    CPU_CLR(cpu, &others);
    if (pthread_setaffinity_np((pthread_t)thread, sizeof others, &others) == 0)
        pthread_setaffinity_np((pthread_t)thread, sizeof allowed, &allowed);
}
#else
#define ft_move_to_other_cpu(thread) ((void)(thread))
#endif

#if defined(__x86_64__) && defined(__GNUC__)
static inline int ft_vector_level(void) {
#define HAS(feature) __builtin_cpu_supports(feature)
    if (!(HAS("avx2") && HAS("bmi") && HAS("bmi2") && HAS("popcnt"))) return 0;
    return 1 + (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"));
#undef HAS
}
#else
#define ft_vector_level() 0
#endif

/* SIMD vectors of doubles, as wide as the instruction set allows: two lanes are SSE2 or NEON. */
#if defined(__GNUC__)
#if defined(__AVX512F__)
#include <immintrin.h>
#define FT_N_LANES 8
#elif defined(__AVX2__)
#include <immintrin.h>
#define FT_N_LANES 4
#else
#define FT_N_LANES 2
#endif
typedef double ft_simd_double __attribute__((vector_size(8 * FT_N_LANES)));
typedef int64_t ft_mask __attribute__((vector_size(8 * FT_N_LANES)));
#define ft_broadcast(x) ((x) - (ft_simd_double){0})
#define ft_select(c, a, b) ((ft_simd_double)(((ft_mask)(c) & (ft_mask)(a)) | (~(ft_mask)(c) & (ft_mask)(b))))
#else
#define FT_N_LANES 1
typedef double ft_simd_double;
#define ft_broadcast(x) (x)
#define ft_select(c, a, b) ((c) ? (a) : (b))
#endif
#if FT_N_LANES == 8
#define ft_minimum _mm512_min_pd
#define ft_maximum _mm512_max_pd
#elif FT_N_LANES == 4
#define ft_minimum _mm256_min_pd
#define ft_maximum _mm256_max_pd
#else
#define ft_minimum(a, b) ft_select((a) < (b), a, b)
#define ft_maximum(a, b) ft_select((a) > (b), a, b)
#endif
#define ft_where_less(a, b, then, otherwise) ft_select((a) < (b), then, otherwise)
#define ft_where_equal(a, b, then, otherwise) ft_select((a) == (b), then, otherwise)
#define ft_where_nan(a, then, otherwise) ft_select((a) != (a), then, otherwise)
static inline ft_simd_double ft_simd_load(const double *p) { ft_simd_double x; memcpy(&x, p, sizeof x); return x; }
static inline void ft_simd_store(double *p, ft_simd_double x) { memcpy(p, &x, sizeof x); }

/* SIMD vectors of eight floats. Every version adds in the same order, and so gives the same bits. */
#if FT_N_LANES >= 4
typedef __m256 ft_float8;
#define ft_float8_broadcast _mm256_set1_ps
#define ft_float8_load _mm256_loadu_ps
#define ft_float8_store _mm256_storeu_ps
#define ft_float8_add _mm256_add_ps
#define ft_float8_mul _mm256_mul_ps
#define ft_float8_max _mm256_max_ps

static inline __m128 ft_four_sums(ft_float8 a, ft_float8 b, ft_float8 c, ft_float8 d) {
    ft_float8 halves = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
    return _mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps(halves, 1));
}
static inline void ft_float8_load_halves(const int64_t *p, ft_float8 *low, ft_float8 *high) {
    ft_float8 a = _mm256_loadu_ps((const float *)p), b = _mm256_loadu_ps((const float *)(p + 4));
    *low = _mm256_cvtepi32_ps(_mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88)));
    *high = _mm256_cvtepi32_ps(_mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xDD)));
}
#define ft_float8_sum(a) _mm_cvtss_f32(ft_four_sums(a, a, a, a))
#define ft_float8_store_sums(p, a, b, c, d) _mm_storeu_ps(p, ft_four_sums(a, b, c, d))

#elif defined(__aarch64__)
#include <arm_neon.h>
typedef struct { float32x4_t low, high; } ft_float8;
#define FT_BOTH(f) { return (ft_float8){f(a.low, b.low), f(a.high, b.high)}; }
#define FT_GREATER(a, b) vbslq_f32(vcgtq_f32(a, b), a, b) /* vmaxq_f32 treats NaN differently */
static inline ft_float8 ft_float8_broadcast(float a) { return (ft_float8){vdupq_n_f32(a), vdupq_n_f32(a)}; }
static inline ft_float8 ft_float8_load(const float *p) { return (ft_float8){vld1q_f32(p), vld1q_f32(p + 4)}; }
static inline void ft_float8_store(float *p, ft_float8 a) { vst1q_f32(p, a.low), vst1q_f32(p + 4, a.high); }
static inline ft_float8 ft_float8_add(ft_float8 a, ft_float8 b) FT_BOTH(vaddq_f32)
static inline ft_float8 ft_float8_mul(ft_float8 a, ft_float8 b) FT_BOTH(vmulq_f32)
static inline ft_float8 ft_float8_max(ft_float8 a, ft_float8 b) FT_BOTH(FT_GREATER)
#undef FT_BOTH
#undef FT_GREATER

static inline float32x4_t ft_two_half_sums(ft_float8 a, ft_float8 b) {
    return vpaddq_f32(vpaddq_f32(a.low, a.high), vpaddq_f32(b.low, b.high));
}
#define ft_four_sums(a, b, c, d) vpaddq_f32(ft_two_half_sums(a, b), ft_two_half_sums(c, d))
#define ft_float8_sum(a) vgetq_lane_f32(ft_four_sums(a, a, a, a), 0)
#define ft_float8_store_sums(p, a, b, c, d) vst1q_f32(p, ft_four_sums(a, b, c, d))

#else
typedef struct { float at[8]; } ft_float8;
#define FT_EACH(value) { ft_float8 x; for (int i = 0; i < 8; i++) x.at[i] = (value); return x; }
static inline ft_float8 ft_float8_broadcast(float a) FT_EACH(a)
static inline ft_float8 ft_float8_load(const float *p) FT_EACH(p[i])
static inline ft_float8 ft_float8_add(ft_float8 a, ft_float8 b) FT_EACH(a.at[i] + b.at[i])
static inline ft_float8 ft_float8_mul(ft_float8 a, ft_float8 b) FT_EACH(a.at[i] * b.at[i])
static inline ft_float8 ft_float8_max(ft_float8 a, ft_float8 b) FT_EACH(a.at[i] > b.at[i] ? a.at[i] : b.at[i])
#undef FT_EACH

static inline void ft_float8_store(float *p, ft_float8 a) {
    for (int i = 0; i < 8; i++) p[i] = a.at[i];
}
static inline float ft_float8_sum(ft_float8 a) {
    return ((a.at[0] + a.at[1]) + (a.at[2] + a.at[3])) + ((a.at[4] + a.at[5]) + (a.at[6] + a.at[7]));
}
static inline void ft_float8_store_sums(float *p, ft_float8 a, ft_float8 b, ft_float8 c, ft_float8 d) {
    p[0] = ft_float8_sum(a), p[1] = ft_float8_sum(b), p[2] = ft_float8_sum(c), p[3] = ft_float8_sum(d);
}
#endif

#if FT_N_LANES < 4
static inline void ft_float8_load_halves(const int64_t *p, ft_float8 *low, ft_float8 *high) {
    float halves[2][8];
    for (int i = 0; i < 8; i++) halves[0][i] = (float)(int32_t)p[i], halves[1][i] = (float)(int32_t)(p[i] >> 32);
    *low = ft_float8_load(halves[0]), *high = ft_float8_load(halves[1]);
}
#endif

/* 256 bits. GCC and Clang divide such a vector among as many registers as it takes. */
#if defined(__GNUC__)
typedef uint64_t ft_bits256 __attribute__((vector_size(32), aligned(8), may_alias));
#define ft_bits256_repeat(word) ((ft_bits256){0} + (uint64_t)(word))
#define ft_bits256_and(a, b) ((a) & (b))
#define ft_bits256_or(a, b) ((a) | (b))
#define ft_bits256_xor(a, b) ((a) ^ (b))
#define ft_bits256_left(a, n) ((a) << (n))
#define ft_bits256_right(a, n) ((a) >> (n))
#define ft_bits256_subtract(a, b) ((a) - (b))
typedef int32_t ft_halves256 __attribute__((vector_size(32))); /* SSE2 cannot compare whole words */
#define ft_bits256_greater(a, b) ((ft_bits256)((ft_halves256)(a) > (ft_halves256)(b)))
#else
typedef struct { uint64_t at[4]; } ft_bits256;
#define FT_EACH(value) { ft_bits256 x; for (int i = 0; i < 4; i++) x.at[i] = (value); return x; }
static inline ft_bits256 ft_bits256_repeat(uint64_t word) FT_EACH(word)
static inline ft_bits256 ft_bits256_and(ft_bits256 a, ft_bits256 b) FT_EACH(a.at[i] & b.at[i])
static inline ft_bits256 ft_bits256_or(ft_bits256 a, ft_bits256 b) FT_EACH(a.at[i] | b.at[i])
static inline ft_bits256 ft_bits256_xor(ft_bits256 a, ft_bits256 b) FT_EACH(a.at[i] ^ b.at[i])
static inline ft_bits256 ft_bits256_left(ft_bits256 a, int n) FT_EACH(a.at[i] << n)
static inline ft_bits256 ft_bits256_right(ft_bits256 a, int n) FT_EACH(a.at[i] >> n)
static inline ft_bits256 ft_bits256_subtract(ft_bits256 a, ft_bits256 b) FT_EACH(a.at[i] - b.at[i])
static inline ft_bits256 ft_bits256_greater(ft_bits256 a, ft_bits256 b) FT_EACH(
    ((int32_t)a.at[i] > (int32_t)b.at[i] ? 0xFFFFFFFFull : 0)
    | ((int32_t)(a.at[i] >> 32) > (int32_t)(b.at[i] >> 32) ? ~0xFFFFFFFFull : 0))
#undef FT_EACH
#endif

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "fasttree needs a little-endian CPU"
#endif

/* Copy eight integers in another order. All are read first, so the two ranges may overlap. */
static inline void ft_permute_8(uint32_t *target, const uint32_t *source, const uint8_t *order) {
#if FT_N_LANES >= 4
    __m256i indices = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)order));
    __m256i values = _mm256_loadu_si256((const __m256i *)source);
    _mm256_storeu_si256((__m256i *)target, _mm256_permutevar8x32_epi32(values, indices));
#else
    uint32_t values[8];
    memcpy(values, source, sizeof values);
    for (int i = 0; i < 8; i++) target[i] = values[order[i]];
#endif
}

/* Huge pages make the first touch of a large block several times cheaper. It is mapped directly,
   because malloc would touch a whole huge page for each header. */
#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
#include <sys/mman.h>
#define FT_HUGE_PAGE ((size_t)2 << 20)
#define FT_MAPPED(size) (((size) + 0xFFFF) & ~(size_t)0xFFFF) /* whole pages, of up to 64 KiB */
static inline void *ft_allocate_block(size_t size) {
    if (size < FT_HUGE_PAGE) return malloc(size);
    size = FT_MAPPED(size);
    char *start = mmap(NULL, size + FT_HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    size_t skip = -(uintptr_t)start % FT_HUGE_PAGE;
    if (skip) munmap(start, skip);
    munmap(start + skip + size, FT_HUGE_PAGE - skip);
    madvise(start + skip, size, MADV_HUGEPAGE);
    return start + skip;
}
static inline void ft_free_block(void *block, size_t size) {
    if (size < FT_HUGE_PAGE) free(block);
    else if (block) munmap(block, FT_MAPPED(size));
}
#else
#define FT_HUGE_PAGE ((size_t)1)
#define ft_allocate_block malloc
#define ft_free_block(block, size) free(block)
#endif

#endif
