// The widest float vector of the instruction set being compiled, and what the vector extensions lack.
// Every header keeps its code in an unnamed namespace, since each is compiled once for each instruction set. Otherwise
// the linker could hand the AVX-512 copy of an inline function to the baseline build.
#pragma once
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace bagmix {
namespace {

#if defined(__AVX512F__)
constexpr int LANES = 16, REGISTERS = 32;
#elif defined(__AVX2__)
constexpr int LANES = 8, REGISTERS = 16;
#elif defined(__aarch64__)
constexpr int LANES = 4, REGISTERS = 32;
#else
constexpr int LANES = 4, REGISTERS = 16;
#endif

using vfloat = float __attribute__((vector_size(4 * LANES)));
using vint = int32_t __attribute__((vector_size(4 * LANES)));
using vunsigned = uint32_t __attribute__((vector_size(4 * LANES)));
constexpr int DOUBLE_LANES = LANES / 2;
using vdouble = double __attribute__((vector_size(8 * DOUBLE_LANES)));

#if defined(__SANITIZE_ADDRESS__)  // instrumented tiles take many minutes to compile if they are unrolled
#define INLINE inline
#define UNROLLED
#else
#define INLINE inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#endif

constexpr float INFINITE = __builtin_inff();
constexpr int RUN = 64;  // terms that are summed in float32 before the sum is added to a float64 total

template <class V = vfloat, class T>
INLINE V load(const T* from) {
    V v;
    __builtin_memcpy(&v, from, sizeof v);
    return v;
}

template <class V, class T>
INLINE void store(T* to, V v) {
    __builtin_memcpy(to, &v, sizeof v);
}

template <class T>
INLINE void fill(T* to, size_t count, T value) {
    for (size_t i = 0; i < count; i++) to[i] = value;
}

INLINE vfloat splat(float x) { return x - vfloat{}; }
INLINE vfloat to_float(vint v) { return __builtin_convertvector(v, vfloat); }

// Both give b where a is NaN.
template <class T>
INLINE T max(T a, T b) {
    return a > b ? a : b;
}
template <class T>
INLINE T min(T a, T b) {
    return a < b ? a : b;
}

// a b + c. Whether that is rounded once or twice is fixed by the instruction set, and not left to the optimiser.
INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) {
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

INLINE vfloat abs(vfloat v) { return (vfloat)((vint)v & 0x7fffffff); }

// For |v| < 2^22: adding 1.5 * 2^23 leaves the nearest integer in the low bits.
INLINE vint round_to_int(vfloat v) { return (vint)(v + 12582912.0f) - 0x4b400000; }

INLINE vint lane_numbers() {
    vint numbers;
    for (int i = 0; i < LANES; i++) numbers[i] = i;
    return numbers;
}

// The first `count` floats, then zeros. Nothing past them is read.
INLINE vfloat load_first(const float* from, int count) {
    if (count >= LANES) return load(from);
#if defined(__AVX512F__)
    return _mm512_maskz_loadu_ps((1u << max(count, 0)) - 1, from);
#elif defined(__AVX2__)
    return _mm256_maskload_ps(from, (__m256i)(lane_numbers() < count));
#else
    vfloat v{};
    for (int i = 0; i < count; i++) v[i] = from[i];
    return v;
#endif
}

// Separate loads, since many processors' gather instructions are slower.
INLINE vfloat gather(const float* table, const int32_t* places) {
    vfloat v;
    UNROLLED for (int i = 0; i < LANES; i++) v[i] = table[places[i]];
    return v;
}

INLINE void scatter_add(float* table, const int32_t* places, vfloat v) {
    UNROLLED for (int i = 0; i < LANES; i++) table[places[i]] += v[i];
}

INLINE vfloat sqrt(vfloat v) {
#if defined(__AVX512F__)
    return _mm512_maskz_sqrt_ps(0xffff, v);
#elif defined(__AVX2__)
    return _mm256_sqrt_ps(v);
#elif defined(__SSE2__)
    return _mm_sqrt_ps(v);
#else
    for (int i = 0; i < LANES; i++) v[i] = __builtin_sqrtf(v[i]);
    return v;
#endif
}

// Bit i is set unless v[i] < bound, so NaN sets it.
INLINE unsigned lanes_not_below(vfloat v, float bound) {
#if defined(__AVX512F__)
    return _mm512_cmp_ps_mask(v, splat(bound), _CMP_NLT_UQ);
#elif defined(__AVX2__)
    return _mm256_movemask_ps(_mm256_cmp_ps(v, splat(bound), _CMP_NLT_UQ));
#elif defined(__SSE2__)
    return _mm_movemask_ps(_mm_cmpnlt_ps(v, splat(bound)));
#else
    const vint bits = ~(v < bound) & vint{1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

// Lane i takes lane i ^ DISTANCE.
template <int DISTANCE, size_t... I>
INLINE vfloat exchange(vfloat v, std::index_sequence<I...>) {
    return __builtin_shufflevector(v, v, (I ^ DISTANCE)...);
}

template <int DISTANCE = LANES / 2, class Combine>
INLINE float reduce(vfloat v, Combine combine) {
    if constexpr (DISTANCE == 0) return v[0];
    else return reduce<DISTANCE / 2>(combine(v, exchange<DISTANCE>(v, std::make_index_sequence<LANES>{})), combine);
}

INLINE float sum_of(vfloat v) {
    return reduce(v, [](vfloat a, vfloat b) { return a + b; });
}
INLINE float max_of(vfloat v) {
    return reduce(v, [](vfloat a, vfloat b) { return max(a, b); });
}

// Calls work(first, size) over [0, count) in tiles of SIZE, then one smaller tile. The size is a
// compile-time constant, so that a tile's accumulators can live in registers.
template <int SIZE, class Work>
INLINE void for_tiles(int count, Work work, int first = 0) {
    for (; first + SIZE <= count; first += SIZE) work(first, std::integral_constant<int, SIZE>{});
    if constexpr (SIZE > 1)
        if (first < count) for_tiles<SIZE - 1>(count, work, first);
}

// Adds the lanes DISTANCE apart: a's into the lanes without that bit, and b's into those with it.
template <int DISTANCE, size_t... I>
INLINE vfloat fold_pair(vfloat a, vfloat b, std::index_sequence<I...>) {
    return __builtin_shufflevector(a, b, (I & DISTANCE ? LANES + I : I)...) +
           __builtin_shufflevector(a, b, ((I & DISTANCE ? LANES + I : I) ^ DISTANCE)...);
}

// Lane i is the sum of v[i], at a fraction of the cost of LANES separate sums. Overwrites v.
template <int DISTANCE = LANES / 2>
INLINE vfloat sums_of(vfloat (&v)[LANES]) {
    if constexpr (DISTANCE == 0) return v[0];
    else {
        UNROLLED for (int i = 0; i < DISTANCE; i++)
            v[i] = fold_pair<DISTANCE>(v[i], v[i + DISTANCE], std::make_index_sequence<LANES>{});
        return sums_of<DISTANCE / 2>(v);
    }
}

}  // namespace
}  // namespace bagmix
