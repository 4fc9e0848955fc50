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
//
// A remote component (see posterior.hpp) is packed about its own background mean, and its rows are centred on that.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/offsets.hpp"
#include "kernels/mixtures/pack.hpp"
#include "simd/math.hpp"

namespace bagmix {
namespace {

// Writes one class's component into its lane of a key's block.
void pack_class(int dims, double weight, const double* mean, const double* variance, const double* origin,
                float* lane, size_t classes) {
    for (int d = 0; d < dims; d++) {
        const float a = lane[2 * d * classes] = float(__builtin_sqrt(0.5 / variance[d]));
        lane[(2 * d + 1) * classes] = float(a * (mean[d] - origin[d]));
    }
    lane[2 * dims * classes] = float(log_constant(__builtin_log(weight), lane, 2 * classes, dims));
}

// Row `row[i]` is read from `place[i]` of `rows`.
template <int ROWS>
INLINE void score_members(const float* rows, const int32_t* place, size_t dims, const int32_t* row, const float* block,
                          size_t classes, float* tops, float* sums) {
    const float* y[ROWS];
    UNROLLED for (int i = 0; i < ROWS; i++) y[i] = rows + place[i] * dims;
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

constexpr int MEMBER_TILE = 8;

// One tile of rows, centred on a remote component.
size_t classes_scratch(const Classes& classes) { return MEMBER_TILE * size_t(classes.dims); }

// `centred` is the rows less the common centre. `scores` and `sums` are [n][padded classes].
void score_classes(const Classes& classes, Rows rows, const float* centred, int n, Members members, float* scores,
                   float* sums, float* scratch) {
    const size_t width = classes.padded, dims = classes.dims, size = n * width;
    fill(scores, size, -INFINITE);
    fill(sums, size, 0.0f);
    for (int key = 0; key < classes.keys; key++) {
        const float* block = classes.table + key * (2 * dims + 1) * width;
        const int first = members.start[key], end = members.start[classes.keys];
        for_tiles<MEMBER_TILE>(members.start[key + 1] - first, [&](int j, auto count) {
            const int32_t* row = members.row + first + j;
            const int k = key % classes.components;
            const bool remote = classes.remote[k];
            for (int i = 0; remote && i < count; i++)
                offsets(rows, row[i], 0, classes.dims, classes.origins + k * dims, scratch + i * dims);
            // The next tile's rows lie anywhere.
            for (int next = first + j + count; next < min(first + j + count + MEMBER_TILE, end); next++) {
                for (size_t d = 0; d < dims; d += 16) __builtin_prefetch(centred + members.row[next] * dims + d);
                __builtin_prefetch(scores + members.row[next] * width);
                __builtin_prefetch(sums + members.row[next] * width);
            }
            for (size_t c = 0; c < width; c += LANES)
                score_members<count>(remote ? scratch : centred, remote ? CONSECUTIVE.numbers : row, dims, row,
                                     block + c, width, scores + c, sums + c);
        });
    }
    for (size_t i = 0; i < size; i += LANES) store(scores + i, load(scores + i) + log(load(sums + i)));
}

}  // namespace
}  // namespace bagmix
