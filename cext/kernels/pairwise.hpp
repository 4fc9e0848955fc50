// out[i][j] += sum_d left[i][d] * right[j][d], or the same sum of min(left[i][d], right[j][d]).
//
// BLAS has no minimum, and its sums change with the thread count and with a row's place in its batch.
// Here every entry is summed in the order of d: PRODUCT_DEPTH terms in float32, and those in the output's type.
// A panel of `right` is transposed so that its rows lie across the lanes, and tiles of `left` pass over it.
#pragma once
#include "kernels/api.h"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

constexpr int PRODUCT_PANEL = 64;  // rows of `right` that are transposed together
constexpr int PAIRWISE_TILE_ROWS = 6, PAIRWISE_TILE_VECTORS = REGISTERS == 32 ? 4 : 2;

template <bool MINIMUM, int ROWS, int VECTORS, class Out>
INLINE void pairwise_tile(const float* left, size_t stride, int depth, const float* panel, int width, Out* out,
                          size_t out_stride) {
    vfloat sums[ROWS][VECTORS] = {};
    for (int d = 0; d < depth; d++) {
        vfloat right[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) right[v] = load(panel + d * PRODUCT_PANEL + v * LANES);
        UNROLLED for (int i = 0; i < ROWS; i++) {
            const vfloat x = splat(left[i * stride + d]);
            UNROLLED for (int v = 0; v < VECTORS; v++) sums[i][v] += MINIMUM ? min(x, right[v]) : x * right[v];
        }
    }
    float tile[ROWS][VECTORS * LANES];
    UNROLLED for (int i = 0; i < ROWS; i++)
        UNROLLED for (int v = 0; v < VECTORS; v++) store(tile[i] + v * LANES, sums[i][v]);
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < min(width, VECTORS * LANES); j++) out[i * out_stride + j] += tile[i][j];
}

template <bool MINIMUM, class Out>
void pairwise_into(const float* left, int n_left, const float* right, int n_right, size_t stride, int depth, Out* out,
                   size_t out_stride, float* panel) {
    for (int first = 0; first < n_right; first += PRODUCT_PANEL) {
        const int width = min(PRODUCT_PANEL, n_right - first);
        if (width < PRODUCT_PANEL) fill(panel, depth * PRODUCT_PANEL, 0.0f);
        for (int j = 0; j < width; j++)
            for (int d = 0; d < depth; d++) panel[d * PRODUCT_PANEL + j] = right[(first + j) * stride + d];
        for_tiles<PAIRWISE_TILE_ROWS>(n_left, [&](int i, auto rows) {
            for_tiles<PAIRWISE_TILE_VECTORS>((width + LANES - 1) / LANES, [&](int v, auto vectors) {
                pairwise_tile<MINIMUM, decltype(rows)::value, vectors>(
                    left + i * stride, stride, depth, panel + v * LANES, width - v * LANES,
                    out + i * out_stride + first + v * LANES, out_stride);
            });
        });
    }
}

size_t pairwise_scratch() { return PRODUCT_DEPTH * PRODUCT_PANEL; }

// One of the outputs is null.
void pairwise(bool minimum, const float* left, int n_left, const float* right, int n_right, size_t stride, int depth,
              float* out32, double* out64, size_t out_stride, float* scratch) {
    const auto into = [&](auto* out) {
        if (minimum) pairwise_into<true>(left, n_left, right, n_right, stride, depth, out, out_stride, scratch);
        else pairwise_into<false>(left, n_left, right, n_right, stride, depth, out, out_stride, scratch);
    };
    out64 ? into(out64) : into(out32);
}

}  // namespace
}  // namespace bagmix
