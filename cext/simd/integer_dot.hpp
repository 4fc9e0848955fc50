// The instruction set's fastest integer multiply-add. Each 32-bit lane holds CODES_PER_LANE codes, and dot_add
// adds their products to that lane's sum, which dot_total reads. The left side's codes carry a bias of LEFT_BIAS.
// No code may exceed LARGEST_CODE, nor a vector of them LONGEST_CODES: by Cauchy-Schwarz, no total then overflows.
#pragma once
#include "simd/vector.hpp"

namespace bagmix {
namespace {

#if defined(__AVX512VNNI__)
using Code = int8_t;
constexpr int LEFT_BIAS = 128, LARGEST_CODE = 127, LONGEST_CODES = 32767;
INLINE vint dot_add(vint sum, vint left, vint right) {
    // GCC copies the accumulator around the intrinsic, and spills the tile.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
    return sum;
}
INLINE vint dot_total(vint sum) { return sum; }

#elif defined(__AVX2__)
// Sums stay in 16 bits, which is twice as fast as widening them. They may wrap on the way, for the total fits.
using Code = int8_t;
using vshort = uint16_t __attribute__((vector_size(4 * LANES)));
constexpr int LEFT_BIAS = 128, LARGEST_CODE = 63, LONGEST_CODES = 181;
INLINE vint dot_add(vint sum, vint left, vint right) {
    vint products;
    asm("vpmaddubsw %3, %2, %1\n vpaddw %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(left), "v"(right));
    return sum;
}
INLINE vint dot_total(vint sum) { return (vint)((vshort)sum + (vshort)((vunsigned)sum << 16)) >> 16; }

#elif defined(__ARM_FEATURE_DOTPROD)
using Code = int8_t;
constexpr int LEFT_BIAS = 0, LARGEST_CODE = 127, LONGEST_CODES = 32767;
INLINE vint dot_add(vint sum, vint left, vint right) {
    return (vint)vdotq_s32((int32x4_t)sum, (int8x16_t)left, (int8x16_t)right);
}
INLINE vint dot_total(vint sum) { return sum; }

#else
using Code = int16_t;
constexpr int LEFT_BIAS = 0, LARGEST_CODE = 32767, LONGEST_CODES = 32767;
INLINE vint dot_add(vint sum, vint left, vint right) {
#if defined(__SSE2__)
    return sum + (vint)_mm_madd_epi16((__m128i)left, (__m128i)right);
#else
    for (int i = 0; i < LANES; i++) sum[i] += int16_t(left[i]) * int16_t(right[i]) + (left[i] >> 16) * (right[i] >> 16);
    return sum;
#endif
}
INLINE vint dot_total(vint sum) { return sum; }
#endif

constexpr int CODES_PER_LANE = 4 / sizeof(Code);

// A starting sum that dot_total reads as `value`, up to wrapping.
INLINE int32_t dot_start(int32_t value) { return LONGEST_CODES < 256 ? value & 0xffff : value; }

// Stores the low bits of each lane.
INLINE void store_codes(Code* to, vint codes) {
#if defined(__AVX2__) && !defined(__AVX512F__)
    const __m256i low_bytes = _mm256_shuffle_epi8((__m256i)codes, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64((__m128i*)to,
                     _mm_unpacklo_epi32(_mm256_castsi256_si128(low_bytes), _mm256_extracti128_si256(low_bytes, 1)));
#else
    using vcode = Code __attribute__((vector_size(sizeof(Code) * LANES)));
    store(to, __builtin_convertvector(codes, vcode));
#endif
}

}  // namespace
}  // namespace bagmix
