// A row's offset from a float64 origin. It is taken in float64 and only then rounded, so it is accurate however far
// both lie from zero.
#pragma once
#include "kernels/api.h"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

template <class Value, class Origin>
INLINE void subtract(const Value* __restrict x, const Origin* __restrict origin, int count, float* __restrict out) {
    for (int d = 0; d < count; d++) out[d] = float(double(x[d]) - double(origin[d]));
}

// Of `count` columns of one row, from `column` on.
template <class Origin>
INLINE void offsets(Rows rows, size_t row, int column, int count, const Origin* origin, float* out) {
    const size_t at = row * rows.dims + column;
    if (rows.wide) subtract(static_cast<const double*>(rows.values) + at, origin + column, count, out);
    else subtract(static_cast<const float*>(rows.values) + at, origin + column, count, out);
}

// 0, 1, 2 and so on: the row numbers of offsets that have been gathered side by side.
struct Consecutive {
    int32_t numbers[RUN] = {};
    constexpr Consecutive() {
        for (int i = 0; i < RUN; i++) numbers[i] = i;
    }
};
constexpr Consecutive CONSECUTIVE;

}  // namespace
}  // namespace bagmix
