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

// A tile's ten sums, with its parameters, fill sixteen registers.
constexpr int CLASS_STRIPS = LANES < PAD ? 2 : 1, MEMBER_TILE = 10 / CLASS_STRIPS;

// What will be read next: a tile's rows, which lie anywhere, and a key's block. Asking for it all at once would stall
// the processor, so it is fetched a little at each column.
struct Upcoming {
    const float* rows[MEMBER_TILE];
    const float* block;
};

INLINE void add_to_sums(vfloat score, float* tops, float* sums) {
    const vfloat top = load(tops), sum = load(sums), ratio = exp(-abs(score - top));
    store(sums, score > top ? sum * ratio + 1.0f : sum + ratio);
    store(tops, max(score, top));
}

// Scores the rows at `place` under some classes' component. Inlined, it would have its sums spilled from the registers.
template <int ROWS>
__attribute__((noinline)) void score_members(const float* rows, const int32_t* place, size_t dims, const float* block,
                                             size_t classes, const Upcoming& upcoming, vfloat (*scores)[CLASS_STRIPS]) {
    const float* y[ROWS];
    UNROLLED for (int i = 0; i < ROWS; i++) y[i] = rows + place[i] * dims;
    vfloat squares[ROWS][CLASS_STRIPS] = {};
    for (size_t first = 0; first < dims; first += PAD) {
        UNROLLED for (const float* next : upcoming.rows) __builtin_prefetch(next + first);
        for (size_t d = first; d < min(first + PAD, dims); d++) {
            __builtin_prefetch(upcoming.block + 2 * d * classes);
            __builtin_prefetch(upcoming.block + (2 * d + 1) * classes);
            vfloat a[CLASS_STRIPS], b[CLASS_STRIPS];
            UNROLLED for (int s = 0; s < CLASS_STRIPS; s++) {
                a[s] = load(block + 2 * d * classes + s * LANES);
                b[s] = load(block + (2 * d + 1) * classes + s * LANES);
            }
            UNROLLED for (int i = 0; i < ROWS; i++) UNROLLED for (int s = 0; s < CLASS_STRIPS; s++) {
                const vfloat t = a[s] * y[i][d] - b[s];
                squares[i][s] += t * t;
            }
        }
    }
    UNROLLED for (const float* next : upcoming.rows) __builtin_prefetch(next + dims - 1);
    UNROLLED for (int i = 0; i < ROWS; i++) UNROLLED for (int s = 0; s < CLASS_STRIPS; s++) {
        const vfloat score = load(block + 2 * dims * classes + s * LANES) - squares[i][s];
        scores[i][s] = max(score, splat(LOWEST_SCORE));
    }
}

INLINE int next_with_members(const Classes& classes, Members members, int key) {
    while (key < classes.keys && members.start[key] == members.start[key + 1]) key++;
    return key;
}

// One tile of rows, centred on a remote component.
size_t classes_scratch(const Classes& classes) { return MEMBER_TILE * size_t(classes.dims); }

// `centred` is the rows less the common centre. `scores` and `sums` are [n][padded classes].
void score_classes(const Classes& classes, Rows rows, const float* centred, int n, Members members, float* scores,
                   float* sums, float* scratch) {
    const size_t width = classes.padded, dims = classes.dims, size = n * width;
    fill(scores, size, -INFINITE);
    fill(sums, size, 0.0f);
    const size_t block_size = (2 * dims + 1) * width;
    const int last_member = members.start[classes.keys] - 1;
    for (int key = next_with_members(classes, members, 0), next; key < classes.keys; key = next) {
        next = next_with_members(classes, members, key + 1);
        const float* block = classes.table + key * block_size;
        const float* next_block = classes.table + min(next, classes.keys - 1) * block_size;
        const int first = members.start[key], k = key % classes.components;
        const bool remote = classes.remote[k];
        for_tiles<MEMBER_TILE>(members.start[key + 1] - first, [&](int j, auto count) {
            const int32_t* row = members.row + first + j;
            for (int i = 0; remote && i < count; i++)
                offsets(rows, row[i], 0, classes.dims, classes.origins + k * dims, scratch + i * dims);
            Upcoming upcoming;
            UNROLLED for (int i = 0; i < MEMBER_TILE; i++)
                upcoming.rows[i] = centred + members.row[min(first + j + count + i, last_member)] * dims;
            for (size_t c = 0; c < width; c += CLASS_STRIPS * LANES) {
                for (int i = 0; i < count; i++) {
                    __builtin_prefetch(scores + row[i] * width + c);
                    __builtin_prefetch(sums + row[i] * width + c);
                }
                upcoming.block = next_block + c;
                vfloat tile[MEMBER_TILE][CLASS_STRIPS];
                score_members<count>(remote ? scratch : centred, remote ? CONSECUTIVE.numbers : row, dims, block + c,
                                     width, upcoming, tile);
                for (int i = 0; i < count; i++)
                    for (int s = 0; s < CLASS_STRIPS; s++) {
                        const size_t at = row[i] * width + c + s * LANES;
                        add_to_sums(tile[i][s], scores + at, sums + at);
                    }
            }
        });
    }
    for (size_t i = 0; i < size; i += LANES) store(scores + i, load(scores + i) + log(load(sums + i)));
}

}  // namespace
}  // namespace bagmix
