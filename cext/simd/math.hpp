// Elementary functions on vectors, to a few units in the last place.
#pragma once
#include "simd/vector.hpp"

namespace bagmix {
namespace {

// e^x = 2^n e^r, with n the integer nearest to x / ln 2, and Taylor's series for |r| <= ln 2 / 2.
// Gives 0 below the normal range, for denormals are slow. x must be under 88.
INLINE vfloat exp(vfloat x) {
    const vfloat clamped = max(x, splat(-87.0f));
    const vint n = round_to_int(clamped * 1.44269504f);
    // ln 2 in two parts, the first so short that its product is exact.
    const vfloat r = (clamped - to_float(n) * 0.693359375f) + to_float(n) * 2.12194440e-4f;
    vfloat series = r * (1.0f / 5040) + 1.0f / 720;
    for (float coefficient : {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) series = series * r + coefficient;
    return x > -87.0f ? series * (vfloat)((n + 127) << 23) : vfloat{};
}

// ln x = n ln 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^n m and m is within a factor sqrt 2 of 1.
// x must be positive and normal.
INLINE vfloat log(vfloat x) {
    const vint n = ((vint)x - 0x3f3504f3) >> 23;
    const vfloat m = (vfloat)((vint)x - n * (1 << 23));
    const vfloat s = (m - 1.0f) / (m + 1.0f), s2 = s * s;
    vfloat series = s2 * (2.0f / 9) + 2.0f / 7;
    for (float coefficient : {2.0f / 5, 2.0f / 3, 2.0f}) series = series * s2 + coefficient;
    return to_float(n) * 0.693147181f + s * series;
}

// The angle of (x, y) in eighths of a turn, from 0 to 8. In the first octant atan t is
// 2 atan u with u = t / (1 + sqrt(1 + t^2)) <= 0.42, where Gregory's series converges quickly.
INLINE vfloat angle_in_octants(vfloat x, vfloat y, vfloat length) {
    const vfloat u = min(abs(x), abs(y)) / max(max(abs(x), abs(y)) + length, splat(1e-30f)), u2 = u * u;
    vfloat series = u2 * (1.0f / 13) - 1.0f / 11;
    for (float coefficient : {1.0f / 9, -1.0f / 7, 1.0f / 5, -1.0f / 3, 1.0f}) series = series * u2 + coefficient;
    vfloat angle = u * series * 2.54647909f;  // 8 / pi
    angle = abs(y) > abs(x) ? 2.0f - angle : angle;
    angle = x < 0.0f ? 4.0f - angle : angle;
    return y < 0.0f ? 8.0f - angle : angle;
}

}  // namespace
}  // namespace bagmix
