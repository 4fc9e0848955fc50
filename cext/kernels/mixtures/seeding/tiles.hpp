// Distances from a sample's rows to a few components. The rows lie across the lanes, so every lane is in use however
// few the columns and components are, and nothing is summed across lanes.
#pragma once
#include "kernels/api.h"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

INLINE size_t tile_count(const Sample& sample) { return (sample.rows + TILE - 1) / TILE; }
INLINE const float* tile_of(const Sample& sample, size_t tile) { return sample.tiles + tile * sample.dims * TILE; }
INLINE float value_at(const Sample& sample, size_t row, int d) {
    return tile_of(sample, row / TILE)[d * TILE + row % TILE];
}

// out[k][row] = sum (a x - b)^2 over the columns. a and b are [count][dims], and without SCALED a is 1.
template <bool SCALED>
void tile_distances(const float* tile, size_t dims, const float* a, const float* b, int count, float* out) {
    constexpr int VECTORS = 4;
    for (int row = 0; row < TILE; row += VECTORS * LANES)
        for_tiles<REGISTERS / 8>(count, [&](int first, auto components) {
            constexpr int COMPONENTS = components;
            vfloat sums[COMPONENTS][VECTORS] = {};
            for (size_t d = 0; d < dims; d++) UNROLLED for (int k = 0; k < COMPONENTS; k++) {
                const size_t at = (first + k) * dims + d;
                UNROLLED for (int v = 0; v < VECTORS; v++) {
                    const vfloat x = load(tile + d * TILE + row + v * LANES);
                    const vfloat t = SCALED ? a[at] * x - b[at] : x - b[at];
                    sums[k][v] += t * t;
                }
            }
            UNROLLED for (int k = 0; k < COMPONENTS; k++)
                UNROLLED for (int v = 0; v < VECTORS; v++)
                    store(out + (first + k) * TILE + row + v * LANES, sums[k][v]);
        });
}

}  // namespace
}  // namespace bagmix
