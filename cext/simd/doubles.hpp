// Vectors of float64.
#pragma once
#include "simd/vector.hpp"

namespace bagmix {
namespace {

using vlong = int64_t __attribute__((vector_size(8 * DOUBLE_LANES)));

INLINE vdouble doubles_at(const double* from) { return load<vdouble>(from); }

INLINE double total_of(vdouble v) {
    for (int half = DOUBLE_LANES / 2; half; half /= 2)
        for (int i = 0; i < half; i++) v[i] += v[i + half];
    return v[0];
}

// As in math.hpp, for x <= 0. Gives 0 under e^-300, so that no product of two results is denormal.
INLINE vdouble exp_of_negative(vdouble x) {
    constexpr double SHIFT = 6755399441055744.0;  // 1.5 * 2^52, whose sum with x leaves the nearest integer in the low bits
    const vdouble clamped = max(x, vdouble{} - 300.0), shifted = clamped * 1.4426950408889634 + SHIFT, n = shifted - SHIFT;
    const vdouble r = (clamped - n * 0.693145751953125) - n * 1.4286068203094173e-6;
    vdouble series = r * (1.0 / 479001600) + 1.0 / 39916800;
    UNROLLED for (double factorial : {3628800.0, 362880.0, 40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0})
        series = series * r + 1 / factorial;
    return x > -300.0 ? series * (vdouble)((((vlong)shifted + 1023) & 2047) << 52) : vdouble{};
}

// Of `count` positive values that lie `stride` apart. One logarithm serves for as many as a product can hold.
INLINE double sum_of_logs(const double* values, int count, size_t stride) {
    double total = 0, product = 1;
    for (int i = 0; i < count; i++) {
        const double next = product * values[i * stride];
        if (next > 1e-150 && next < 1e150) product = next;
        else total += __builtin_log(values[i * stride]);
    }
    return total + __builtin_log(product);
}

}  // namespace
}  // namespace bagmix
