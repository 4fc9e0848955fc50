// Distances from a sample's rows to a few components. The rows lie across the lanes, so every lane is in use however
// few the columns and components are, and nothing is summed across lanes.
#pragma once
#include "kernels/api.h"
#include "simd/transpose.hpp"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

constexpr size_t EXPANDED_COLUMNS = 16;  // the fewest for which the expanded form of a distance is worth having

INLINE size_t tile_count(const Sample& sample) { return (sample.rows + TILE - 1) / TILE; }
INLINE const float* tile_of(const Sample& sample, size_t tile) { return sample.tiles + tile * sample.dims * TILE; }
INLINE float value_at(const Sample& sample, size_t row, int d) { return sample.values[row * sample.dims + d]; }

INLINE float squared_length(const float* x, int dims) {
    vfloat sum{};
    for (int d = 0; d < dims; d += LANES) sum += load_first(x + d, dims - d) * load_first(x + d, dims - d);
    return sum_of(sum);
}

// Fills a sample, whose weights are already there, with (x - origin) * scale of the rows at these places.
void fill_sample(Sample& sample, Rows rows, const int64_t* places, const double* origin, const double* scale) {
    const size_t dims = sample.dims;
    const auto scaled = [&](const auto* __restrict x, float* __restrict out) {
        for (size_t d = 0; d < dims; d++) out[d] = float((x[d] - origin[d]) * scale[d]);
    };
    sample.mean_length = 0;
    for (size_t row = 0; row < tile_count(sample) * TILE; row++) {
        float* values = sample.values + row * dims;
        if (row >= size_t(sample.rows)) fill(values, dims, 0.0f);
        else if (rows.wide) scaled(static_cast<const double*>(rows.values) + places[row] * dims, values);
        else scaled(static_cast<const float*>(rows.values) + places[row] * dims, values);
        if (row % LANES == LANES - 1) {
            const size_t first = row + 1 - LANES;
            const float* latest[LANES];
            for (int j = 0; j < LANES; j++) latest[j] = sample.values + (first + j) * dims;
            transpose_rows(latest, dims, sample.tiles + first / TILE * dims * TILE + first % TILE, TILE);
        }
        sample.lengths[row] = dims >= EXPANDED_COLUMNS ? squared_length(values, dims) : 0;
        sample.mean_length += sample.weights[row] * sample.lengths[row];
    }
}

// out[k][row] = |x - b|^2, for the centres b, which are [count][dims].
void tile_distances(const float* tile, size_t dims, const float* b, int count, float* out) {
    constexpr int VECTORS = 4;
    for (int row = 0; row < TILE; row += VECTORS * LANES)
        for_tiles<REGISTERS / 8>(count, [&](int first, auto components) {
            constexpr int COMPONENTS = components;
            vfloat sums[COMPONENTS][VECTORS] = {};
            for (size_t d = 0; d < dims; d++) UNROLLED for (int k = 0; k < COMPONENTS; k++) {
                const size_t at = (first + k) * dims + d;
                UNROLLED for (int v = 0; v < VECTORS; v++) {
                    const vfloat x = load(tile + d * TILE + row + v * LANES);
                    const vfloat t = x - b[at];
                    sums[k][v] += t * t;
                }
            }
            UNROLLED for (int k = 0; k < COMPONENTS; k++)
                UNROLLED for (int v = 0; v < VECTORS; v++)
                    store(out + (first + k) * TILE + row + v * LANES, sums[k][v]);
        });
}

// The same, as |x|^2 - 2 x.b + |b|^2. It takes half the operations, but cancels for rows that lie near a
// centre and far from the origin. `lengths` are the centres' |b|^2, and `row_lengths` the rows'.
void expanded_tile_distances(const float* tile, size_t dims, const float* row_lengths, const float* b,
                             const float* lengths, int count, float* out) {
    constexpr int VECTORS = REGISTERS / 8;
    for (int row = 0; row < TILE; row += VECTORS * LANES)
        for_tiles<6>(count, [&](int first, auto components) {
            constexpr int COMPONENTS = components;
            vfloat sums[COMPONENTS][VECTORS] = {};
            for (size_t d = 0; d < dims; d++) UNROLLED for (int k = 0; k < COMPONENTS; k++)
                UNROLLED for (int v = 0; v < VECTORS; v++)
                    sums[k][v] += load(tile + d * TILE + row + v * LANES) * b[(first + k) * dims + d];
            UNROLLED for (int k = 0; k < COMPONENTS; k++) UNROLLED for (int v = 0; v < VECTORS; v++) {
                const int at = row + v * LANES;
                store(out + (first + k) * TILE + at, load(row_lengths + at) + lengths[first + k] - 2.0f * sums[k][v]);
            }
        });
}

}  // namespace
}  // namespace bagmix
