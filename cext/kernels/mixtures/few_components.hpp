// The dense scores, constant - |a y - b|^2, for components so few that their last vector would be largely padding.
// The columns lie across the lanes instead, so no lane is wasted, but each score ends with a sum across them.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/pack.hpp"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

constexpr int STEPS_A_LANE_SUM = 6;  // what that sum costs, in steps of one vector

// Then a is 1, and many processors subtract while they multiply.
INLINE bool is_euclidean(const Mixture& m) { return m.features == m.padded_dims; }

INLINE bool has_few_components(const Mixture& m) {
    const int64_t steps = int64_t{m.components} * (m.padded_dims / LANES + STEPS_A_LANE_SUM);
    return m.components < 3 * PAD && steps < int64_t{m.padded_components / LANES} * m.dims;
}

// For the centred rows from `first` to `last`, rounded up to a whole tile.
template <int ROWS, bool EUCLIDEAN>
void score_few_components(const Mixture& m, const float* centred, size_t first, size_t last, float* scores) {
    const size_t width = m.padded_dims, stride = m.padded_components;
    for (size_t row = first; row < last; row += ROWS) {
        fill(scores + row * stride, ROWS * stride, -INFINITE);
        for_tiles<2>(m.components, [&](int k, auto count) {
            constexpr int COUNT = count;
            vfloat sums[COUNT][ROWS] = {};
            const float* packed[COUNT];
            UNROLLED for (int c = 0; c < COUNT; c++) packed[c] = m.by_component + m.numbers[k + c] * 2 * width;
            for (size_t d = 0; d < width; d += LANES) UNROLLED for (int c = 0; c < COUNT; c++) {
                const vfloat a = load(packed[c] + d), b = load(packed[c] + width + d);
                UNROLLED for (int i = 0; i < ROWS; i++) {
                    const vfloat y = load(centred + (row + i) * width + d);
                    const vfloat t = EUCLIDEAN ? y - b : multiply_add(a, y, -b);
                    sums[c][i] = multiply_add(t, t, sums[c][i]);
                }
            }
            UNROLLED for (int c = 0; c < COUNT; c++) UNROLLED for (int i = 0; i < ROWS; i++)
                scores[(row + i) * stride + k + c] = m.constants[k + c] + max(-sum_of(sums[c][i]), LOWEST_SCORE);
        });
    }
}

}  // namespace
}  // namespace bagmix
