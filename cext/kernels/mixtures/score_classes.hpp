// Log-likelihoods of rows under every class's adapted mixture, over shortlisted components.
//
// Adapted components stay near the background's, so those that matter to a row are the ones that it kept
// under the background. For class c, summing over the row's shortlist,
//
//     score_c = log sum_k exp(constant_kc - sum (a_kc y - b_kc)^2),
//
// with a, b and y as in pack.hpp. Classes lie across the lanes. The table of all cells' parameters is far
// larger than any cache, so the rows come sorted by key (cell and component), and each key's block,
// [2 dims + 1][classes], is read once. The sum is kept as (top, sum exp(s - top)), and updated in the keys' order.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/pack.hpp"
#include "simd/math.hpp"

namespace bagmix {
namespace {

// Writes one class's component into its lane of a key's block.
void pack_class(int dims, double weight, const double* mean, const double* variance, const float* centre, float* lane,
                size_t classes) {
    for (int d = 0; d < dims; d++) {
        const float a = lane[2 * d * classes] = float(__builtin_sqrt(0.5 / variance[d]));
        lane[(2 * d + 1) * classes] = float(a * (mean[d] - centre[d]));
    }
    lane[2 * dims * classes] = float(log_constant(__builtin_log(weight), lane, 2 * classes, dims));
}

template <int ROWS>
INLINE void score_members(const float* rows, size_t dims, const int32_t* row, const float* block, size_t classes,
                          float* tops, float* sums) {
    const float* y[ROWS];
    UNROLLED for (int i = 0; i < ROWS; i++) y[i] = rows + row[i] * dims;
    vfloat squares[ROWS] = {};
    for (size_t d = 0; d < dims; d++) {
        const vfloat a = load(block + 2 * d * classes), b = load(block + (2 * d + 1) * classes);
        UNROLLED for (int i = 0; i < ROWS; i++) {
            const vfloat t = a * y[i][d] - b;
            squares[i] += t * t;
        }
    }
    UNROLLED for (int i = 0; i < ROWS; i++) {
        const size_t at = row[i] * classes;
        const vfloat score = max(load(block + 2 * dims * classes) - squares[i], splat(LOWEST_SCORE));
        const vfloat top = load(tops + at), sum = load(sums + at), ratio = exp(-abs(score - top));
        store(sums + at, score > top ? sum * ratio + 1.0f : sum + ratio);
        store(tops + at, max(score, top));
    }
}

// `classes` is padded, and `scores` and `scratch` are [n][classes].
void score_classes(const float* rows, int dims, int n, Members members, int keys, const float* table, int classes,
                   float* scores, float* scratch) {
    const size_t size = size_t(n) * classes;
    fill(scores, size, -INFINITE);
    fill(scratch, size, 0.0f);
    for (int key = 0; key < keys; key++) {
        const float* block = table + size_t(key) * (2 * dims + 1) * classes;
        const int first = members.start[key];
        for_tiles<8>(members.start[key + 1] - first, [&](int j, auto count) {
            // The next tile's rows lie anywhere.
            for (int next = first + j + count; next < min(first + j + count + 8, members.start[keys]); next++)
                for (int d = 0; d < dims; d += 16) __builtin_prefetch(rows + size_t(members.row[next]) * dims + d);
            for (int c = 0; c < classes; c += LANES)
                score_members<count>(rows, dims, members.row + first + j, block + c, classes, scores + c, scratch + c);
        });
    }
    for (size_t i = 0; i < size; i += LANES) store(scores + i, load(scores + i) + log(load(scratch + i)));
}

}  // namespace
}  // namespace bagmix
