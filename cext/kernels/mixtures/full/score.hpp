// The E step for Gaussians with full covariances. With A = W / sqrt 2 for the whitener W of cholesky.hpp, a component
// scores
//
//     log weight + sum log(A_jj / sqrt pi) - |A (x - mean)|^2.
//
// Rows lie across the lanes, so A's entries are broadcast, its zero triangle is never read, and nothing is summed
// across lanes. The offset x - mean is taken in float64 before it is rounded. A row's whitened coordinates are then
// right to about 1e-7 times the root of the condition number, wherever the component lies.
//
// If all components share one A and lie near together, a row is whitened once, from a common origin, and
// compared with the whitened means.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/full/products.hpp"
#include "kernels/mixtures/narrow.hpp"

namespace bagmix {
namespace {

constexpr int WHITENED_OUTPUTS = 6, WHITENED_VECTORS = REGISTERS / 8;  // the register tile

void pack_full(const FullMixture& m, const double* weights, const double* whiteners) {
    const size_t dims = m.dims, count = m.components;
    for (size_t j = 0; j < (count - 1) * m.whitener_stride + dims * dims; j++)
        m.whiteners[j] = float(0.7071067811865476 * whiteners[j]);
    for (size_t k = 0; k < count; k++) {
        const float* a = m.whiteners + k * m.whitener_stride;
        m.constants[k] = float(log_constant(__builtin_log(weights[k]), a, dims + 1, dims));
        for (size_t j = 0; m.origin && j < dims; j++) {
            double sum = 0;
            for (size_t d = 0; d <= j; d++) sum += a[j * dims + d] * (m.means[k * dims + d] - m.origin[d]);
            m.whitened_means[k * dims + j] = float(sum);
        }
    }
}

// As [column][row]. Rows past the last are zeros. Returns the first that float32 cannot hold, or -1.
template <class Value>
INLINE int load_columns(const Value* __restrict x, int dims, int n, double* __restrict tile) {
    const auto copy = [&](auto width, auto count) {
        for (int i = 0; i < count; i++)
            for (int d = 0; d < width; d++) tile[size_t(d) * NARROW_ROWS + i] = x[size_t(i) * width + d];
    };
    if (n < NARROW_ROWS) fill(tile, size_t(dims) * NARROW_ROWS, 0.0);
    if (n == NARROW_ROWS && dims <= NARROW_FULL_COLUMNS)
        for_tiles<NARROW_FULL_COLUMNS>(dims, [&](int, auto width) { copy(width, NARROW_ROWS); });
    else copy(dims, n);
    float zero_if_finite[NARROW_ROWS] = {};
    for (size_t d = 0; d < size_t(dims); d++)
        for (int i = 0; i < NARROW_ROWS; i++) zero_if_finite[i] += float(tile[d * NARROW_ROWS + i]) * 0.0f;
    for (int i = 0; i < NARROW_ROWS; i += LANES)
        if (const unsigned lanes = lanes_not_below(load(zero_if_finite + i), 1)) return i + __builtin_ctz(lanes);
    return -1;
}

INLINE void offset_columns(const double* __restrict tile, size_t dims, const double* mean, float* __restrict out) {
    for (size_t d = 0; d < dims; d++) {
        const double from = mean[d];
        for (int i = 0; i < NARROW_ROWS; i++) out[d * NARROW_ROWS + i] = float(tile[d * NARROW_ROWS + i] - from);
    }
}

// Calls take(j, v, y) with coordinate j of A z, for each vector v of WHITENED_VECTORS vectors of rows.
template <class Take>
INLINE void whiten(const float* a, size_t dims, const float* z, Take take) {
    for_tiles<WHITENED_OUTPUTS>(dims, [&](size_t first, auto outputs) __attribute__((always_inline)) {
        constexpr int OUTPUTS = outputs;
        vfloat y[OUTPUTS][WHITENED_VECTORS] = {};
        const auto add_column = [&](size_t d, int from) __attribute__((always_inline)) {
            UNROLLED for (int j = 0; j < OUTPUTS; j++) UNROLLED for (int v = 0; v < WHITENED_VECTORS; v++)
                if (j >= from)
                    y[j][v] = multiply_add(splat(a[(first + j) * dims + d]), load(z + d * NARROW_ROWS + v * LANES),
                                           y[j][v]);
        };
        for (size_t d = 0; d < first; d++) add_column(d, 0);
        UNROLLED for (int j = 0; j < OUTPUTS; j++) add_column(first + j, j);
        UNROLLED for (int j = 0; j < OUTPUTS; j++)
            UNROLLED for (int v = 0; v < WHITENED_VECTORS; v++) take(first + j, v, y[j][v]);
    });
}

// Both write distances[component][row] = |A (x - mean)|^2. `offsets` has room for two tiles.
INLINE void own_distances(const FullMixture& m, const double* tile, float* offsets, float* distances) {
    const size_t dims = m.dims;
    for (size_t k = 0; k < size_t(m.components); k++) {
        offset_columns(tile, dims, m.means + k * dims, offsets);
        for (int i = 0; i < NARROW_ROWS; i += WHITENED_VECTORS * LANES) {
            vfloat sums[WHITENED_VECTORS] = {};
            whiten(m.whiteners + k * m.whitener_stride, dims, offsets + i,
                   [&](size_t, int v, vfloat y) { sums[v] = multiply_add(y, y, sums[v]); });
            UNROLLED for (int v = 0; v < WHITENED_VECTORS; v++)
                store(distances + k * NARROW_ROWS + i + v * LANES, sums[v]);
        }
    }
}

INLINE void shared_distances(const FullMixture& m, const double* tile, float* offsets, float* distances) {
    const size_t dims = m.dims;
    float* whitened = offsets + dims * NARROW_ROWS;
    offset_columns(tile, dims, m.origin, offsets);
    for (int i = 0; i < NARROW_ROWS; i += WHITENED_VECTORS * LANES)
        whiten(m.whiteners, dims, offsets + i,
               [&](size_t j, int v, vfloat y) { store(whitened + j * NARROW_ROWS + i + v * LANES, y); });
    for (size_t k = 0; k < size_t(m.components); k++) {
        vfloat sums[NARROW_VECTORS] = {};
        for (size_t d = 0; d < dims; d++) UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) {
            const vfloat gap = load(whitened + d * NARROW_ROWS + v * LANES) - m.whitened_means[k * dims + d];
            sums[v] = multiply_add(gap, gap, sums[v]);
        }
        UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) store(distances + k * NARROW_ROWS + v * LANES, sums[v]);
    }
}

// Turns the distances into scores, and writes each row's highest score and its component.
INLINE void rank_components(const FullMixture& m, float* scores, float* tops, int32_t* winners) {
    vfloat top[NARROW_VECTORS];
    vint winner[NARROW_VECTORS] = {}, number{};
    UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) top[v] = splat(-INFINITE);
    for (size_t k = 0; k < size_t(m.components); k++, number += 1) UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) {
        float* place = scores + k * NARROW_ROWS + v * LANES;
        const vfloat score = m.constants[k] - min(load(place), splat(-LOWEST_SCORE));
        store(place, score);
        winner[v] = max((score > top[v]) & number, winner[v]);
        top[v] = max(score, top[v]);
    }
    UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) {
        store(tops + v * LANES, top[v]);
        store(winners + v * LANES, winner[v]);
    }
}

// With a cutoff of 0, a row belongs to its best component alone, even in a tie.
INLINE void keep_winners(int components, const int32_t* winners, float* ratios, float* sums) {
    fill(ratios, size_t(components) * NARROW_ROWS, 0.0f);
    for (int i = 0; i < NARROW_ROWS; i++) ratios[size_t(winners[i]) * NARROW_ROWS + i] = sums[i] = 1;
}

// Appends the tile's first n rows to the pairs, whose `start` points at the first of those rows.
INLINE void list_pairs(int components, const float* ratios, const float* sums, int n, Pairs out) {
    int32_t next[NARROW_ROWS] = {};
    float inverses[NARROW_ROWS];
    for (size_t k = 0; k < size_t(components); k++)
        for (int i = 0; i < NARROW_ROWS; i++) next[i] += ratios[k * NARROW_ROWS + i] > 0;
    for (int i = 0; i < NARROW_ROWS; i++) inverses[i] = 1 / sums[i];
    for (int i = 0; i < n; i++) out.start[i + 1] = out.start[i] + next[i], next[i] = out.start[i];
    const uint64_t wanted = ~uint64_t(0) >> (64 - n);
    for (int k = 0; k < components; k++, ratios += NARROW_ROWS) {
        uint64_t live = 0;
        UNROLLED for (int i = 0; i < NARROW_ROWS; i += LANES)
            live |= uint64_t(lanes_not_below(load(ratios + i), __FLT_MIN__)) << i;
        for (live &= wanted; live; live &= live - 1) {
            const int i = __builtin_ctzll(live), place = next[i]++;
            out.component[place] = k;
            out.responsibility[place] = ratios[i] * inverses[i];
        }
    }
}

INLINE size_t lane_sums_size(const FullMixture& m) {
    return m.dims <= NARROW_FULL_COLUMNS ? m.components * size_t(distinct_moments(m.dims)) * DOUBLE_LANES : 0;
}

size_t full_scratch(const FullMixture& m) {
    return (4 * size_t(m.dims) + m.components) * NARROW_ROWS + 2 * lane_sums_size(m);
}

// The weights and any output may be null. `totals` is [component][count, first moments, products], and is added to. It
// is only for up to NARROW_FULL_COLUMNS columns. Returns the first row that is not finite, or -1.
int full_pass(const FullMixture& m, Rows rows, int n, float cutoff, const float* weights, double* log_likelihood,
              int32_t* best, Pairs pairs, double* totals, float* scratch) {
    const size_t dims = m.dims;
    double *tile = reinterpret_cast<double*>(scratch), *lane_sums = tile + dims * NARROW_ROWS;
    float* offsets = reinterpret_cast<float*>(lane_sums + lane_sums_size(m));
    float* scores = offsets + 2 * dims * NARROW_ROWS;
    float tops[NARROW_ROWS], sums[NARROW_ROWS] = {}, logs[NARROW_ROWS] = {}, factors[NARROW_ROWS];
    int32_t winners[NARROW_ROWS];
    if (totals) fill(lane_sums, lane_sums_size(m), 0.0);
    if (pairs.start) pairs.start[0] = 0;
    for (int first = 0; first < n; first += NARROW_ROWS) {
        const int count = min(NARROW_ROWS, n - first);
        const auto take = [&](auto* values) { return load_columns(values + first * dims, dims, count, tile); };
        const int fault =
            rows.wide ? take(static_cast<const double*>(rows.values)) : take(static_cast<const float*>(rows.values));
        if (fault >= 0) return first + fault;
        if (m.whitened_means) shared_distances(m, tile, offsets, scores);
        else own_distances(m, tile, offsets, scores);
        rank_components(m, scores, tops, winners);
        if (cutoff > 0) exponentiate_tile(m.components, cutoff, tops, scores, sums, logs);
        else if (totals || pairs.start) keep_winners(m.components, winners, scores, sums);
        if (log_likelihood)
            for (int i = 0; i < count; i++) log_likelihood[first + i] = double(tops[i]) + logs[i];
        if (best)
            for (int i = 0; i < count; i++) best[first + i] = winners[i];
        if (pairs.start)
            list_pairs(m.components, scores, sums, count, {pairs.start + first, pairs.component, pairs.responsibility});
        if (!totals) continue;

        for (int i = 0; i < NARROW_ROWS; i += LANES)
            store(factors + i, tile_weights(weights, first, count, i) / load(sums + i));
        for_tiles<NARROW_FULL_COLUMNS>(dims, [&](int, auto width) {
            add_in_lanes<width, NARROW_ROWS>(m, tile, scores, factors, lane_sums);
        });
    }
    if (totals) add_across_lanes(m, lane_sums, totals);
    return -1;
}

}  // namespace
}  // namespace bagmix
