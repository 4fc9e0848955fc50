// One two-class linear SVM with the squared hinge loss, by dual coordinate descent (Hsieh et al., 2008).
//
// It minimises |w|^2 / 2 + C sum max(0, 1 - y w.x)^2, where each row x ends with a 1 for the intercept. The dual has a
// multiplier a >= 0 for each row, with w = sum a y x. With r = 1 / (2 C), the dual's gradient in one multiplier is
//
//     g = y w.x - 1 + r a,    and its best value is    max(0, a - g / (|x|^2 + r)).
//
// A step costs one row's entries, since w is kept up. Most rows end with a = 0, so a pass over all the rows is followed
// by passes over only those with a > 0. Each pass is in a fresh random order, without which it is far slower.
#pragma once
#include "kernels/api.h"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

constexpr float LINEAR_TOLERANCE = 0.05f;  // of the gradient, in units of the margin

INLINE float row_product(const Compressed& rows, int i, const float* w) {
    const int64_t first = rows.start[i], size = rows.start[i + 1] - first;
    const float* x = rows.value + first;
    float sum = 0;
    if (rows.index) {
        for (int64_t j = 0; j < size; j++) sum += x[j] * w[rows.index[first + j]];
        return sum;
    }
    vfloat sums[4] = {};
    int64_t j = 0;
    for (; j + 4 * LANES <= size; j += 4 * LANES)
        UNROLLED for (int v = 0; v < 4; v++) sums[v] += load(x + j + v * LANES) * load(w + j + v * LANES);
    for (; j < size; j += LANES) sums[0] += load_first(x + j, int(size - j)) * load_first(w + j, int(size - j));
    return sum_of((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

INLINE void add_row(const Compressed& rows, int i, float factor, float* __restrict w) {
    const int64_t first = rows.start[i], size = rows.start[i + 1] - first;
    const float* __restrict x = rows.value + first;
    if (rows.index) for (int64_t j = 0; j < size; j++) w[rows.index[first + j]] += factor * x[j];
    else for (int64_t j = 0; j < size; j++) w[j] += factor * x[j];
}

// The rows are dense if they have no `index`. `squares` are their |x|^2 without the 1, and `weights` end with the
// intercept. Goes on from the multipliers and weights that it is given, for about five passes' work, and returns
// whether they were already optimal. `order` is scratch, of n numbers.
bool descend_coordinates(Compressed rows, int n, int dims, const float* squares, const float* labels, float C,
                         uint64_t seed, float* multipliers, float* weights, int32_t* order) {
    const float ridge = 0.5f / C;
    for (int i = 0; i < n; i++) order[i] = i;
    for (int64_t active = n, visits = 0; active && visits < 5 * int64_t(n);) {
        float worst = 0;
        int kept = 0;
        for (int place = 0; place < active; place++) {
            seed = seed * 6364136223846793005u + 1442695040888963407u;  // Knuth's congruential generator
            const int drawn = place + int(((seed >> 32) * uint64_t(active - place)) >> 32), i = order[drawn];
            order[drawn] = order[place];
            const float before = multipliers[i];
            const float gradient = labels[i] * (row_product(rows, i, weights) + weights[dims]) - 1 + ridge * before;
            if (before == 0 && gradient >= 0) continue;
            worst = max(worst, __builtin_fabsf(gradient));
            multipliers[i] = max(0.0f, before - gradient / (squares[i] + 1 + ridge));
            add_row(rows, i, (multipliers[i] - before) * labels[i], weights);
            weights[dims] += (multipliers[i] - before) * labels[i];
            order[kept++] = i;
        }
        if (worst < LINEAR_TOLERANCE) return visits == 0;
        visits += active, active = kept;
    }
    return false;
}

}  // namespace
}  // namespace bagmix
