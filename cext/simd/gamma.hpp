// The gamma function's relatives, and the forms of exp and log that stay accurate near zero.
#pragma once
#include "simd/math.hpp"

namespace bagmix {
namespace {

// psi(x) = psi(x + 4) - sum of 1 / (x + i) for i < 4, and the asymptotic series at x + 4.
// The four fractions pair up over x (x + 3) and (x + 1)(x + 2). x must be positive.
INLINE vfloat digamma(vfloat x) {
    const vfloat pair = x * (x + 3.0f), inverse = 1.0f / (x + 4.0f), square = inverse * inverse;
    vfloat series = square * (1.0f / 240) - 1.0f / 252;
    for (float coefficient : {1.0f / 120, -1.0f / 12}) series = series * square + coefficient;
    return log(x + 4.0f) + (series * square - 0.5f * inverse) -
           ((2.0f * x + 3.0f) / pair + (2.0f * x + 3.0f) / (pair + 2.0f));
}

// Stirling's series, after shifting x past 7. The C library's writes to a global, which threads must not.
inline double log_gamma(double x) {
    double product = 1;
    for (; x < 7; x++) product *= x;
    const double square = 1 / (x * x);
    const double series = (1.0 / 12 - square * (1.0 / 360 - square * (1.0 / 1260 - square / 1680))) / x;
    return (x - 0.5) * __builtin_log(x) - x + 0.9189385332046727 + series - (product == 1 ? 0 : __builtin_log(product));
}

// For u >= 0. The second term restores what the sum rounded away.
INLINE vfloat log1p(vfloat u) {
    const vfloat sum = 1.0f + u;
    return log(sum) + (u - (sum - 1.0f)) / sum;
}

// For x >= 0.
INLINE vfloat expm1(vfloat x) {
    vfloat series = x * (1.0f / 5040) + 1.0f / 720;
    for (float coefficient : {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f}) series = series * x + coefficient;
    return x < 0.35f ? series * x : exp(x) - 1.0f;
}

// Products of small probabilities underflow all the time, and on x86 a denormal costs a hundred cycles.
struct FlushDenormals {
#if defined(__SSE2__)
    const unsigned before = _mm_getcsr();
    FlushDenormals() { _mm_setcsr(before | 0x8040); }
    ~FlushDenormals() { _mm_setcsr(before); }
#else
    FlushDenormals() {}
#endif
};

}  // namespace
}  // namespace bagmix
