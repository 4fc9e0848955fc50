// out[i][j] += sum_d left[i][d] * right[j][d], or the same sum of min(left[i][d], right[j][d]).
//
// BLAS has no minimum, and its sums change with the thread count and with a row's place in its batch.
// Here every entry is summed in the order of d: PRODUCT_DEPTH terms in float32, and those in the output's type.
// A panel of `right` is transposed so that its rows lie across the lanes, in strips as wide as a tile. A few rows of
// `left` stay in the first cache while the strips stream past them from the second (Goto and van de Geijn).
#pragma once
#include "kernels/api.h"
#include "simd/transpose.hpp"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

constexpr int PRODUCT_PANEL = 256;  // rows of `right` that are transposed together
constexpr int PAIRWISE_TILE_ROWS = 6, PAIRWISE_TILE_VECTORS = REGISTERS == 32 ? 4 : 2;
constexpr int PRODUCT_STRIP = PAIRWISE_TILE_VECTORS * LANES;
constexpr int LINE_FLOATS = 16;  // in a line of the cache

// Where the panel has the first column of this row of `right`. Its others follow, PRODUCT_STRIP apart.
INLINE size_t place_in_panel(int row, int depth) {
    return size_t(row / PRODUCT_STRIP) * depth * PRODUCT_STRIP + row % PRODUCT_STRIP;
}

// The last row is repeated to fill its vector.
void fill_panel(const float* right, int n_rows, size_t stride, int depth, float* panel) {
    for (int first = 0; first < n_rows; first += LANES) {
        const float* rows[LANES];
        for (int j = 0; j < LANES; j++) rows[j] = right + min(first + j, n_rows - 1) * stride;
        transpose_rows(rows, depth, panel + place_in_panel(first, depth), PRODUCT_STRIP);
    }
}

template <class Out>
INLINE void add_lanes(vfloat sums, int count, Out* out) {
    float lanes[LANES];
    store(lanes, sums);
    if (count >= LANES) for (int j = 0; j < LANES; j++) out[j] += lanes[j];
    else for (int j = 0; j < count; j++) out[j] += lanes[j];
}

// The rows of `left` lie PRODUCT_DEPTH apart.
template <bool MINIMUM, int ROWS, int VECTORS, class Out>
INLINE void pairwise_tile(const float* left, int depth, const float* strip, int width, Out* out, size_t out_stride) {
    UNROLLED for (int i = 0; i < ROWS; i++) __builtin_prefetch(out + i * out_stride + min(width, VECTORS * LANES) - 1);
    vfloat sums[ROWS][VECTORS] = {};
    _Pragma("GCC unroll 4") for (int d = 0; d < depth; d++) {
        vfloat right[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) right[v] = load(strip + d * PRODUCT_STRIP + v * LANES);
        UNROLLED for (int i = 0; i < ROWS; i++) {
            const vfloat x = splat(left[i * PRODUCT_DEPTH + d]);
            UNROLLED for (int v = 0; v < VECTORS; v++) sums[i][v] += MINIMUM ? min(x, right[v]) : x * right[v];
        }
    }
    UNROLLED for (int i = 0; i < ROWS; i++) UNROLLED for (int v = 0; v < VECTORS; v++)
        add_lanes(sums[i][v], width - v * LANES, out + i * out_stride + v * LANES);
}

template <bool MINIMUM, class Out>
void pairwise_into(const float* left, int n_left, const float* right, int n_right, size_t stride, int depth, Out* out,
                   size_t out_stride, float* scratch) {
    float* held = scratch;  // a tile's rows of `left`, which a stride of a power of two would crowd out of the cache
    float* panel = held + PAIRWISE_TILE_ROWS * PRODUCT_DEPTH;
    for (int first = 0; first < n_right; first += PRODUCT_PANEL) {
        const int width = min(PRODUCT_PANEL, n_right - first);
        fill_panel(right + first * stride, width, stride, depth, panel);
        for_tiles<PAIRWISE_TILE_ROWS>(n_left, [&](int i, auto rows) {
            for (int row = 0; row < rows; row++)
                __builtin_memcpy(held + row * PRODUCT_DEPTH, left + (i + row) * stride, depth * sizeof(float));
            int upcoming = i + rows;
            for_tiles<PAIRWISE_TILE_VECTORS>((width + LANES - 1) / LANES, [&](int v, auto vectors) {
                if (upcoming < min(i + 2 * rows, n_left)) {
                    for (int d = 0; d < depth; d += LINE_FLOATS) __builtin_prefetch(left + upcoming * stride + d);
                    upcoming++;
                }
                const int j = v * LANES;
                pairwise_tile<MINIMUM, decltype(rows)::value, vectors>(
                    held, depth, panel + place_in_panel(j, depth), width - j, out + i * out_stride + first + j,
                    out_stride);
            });
        });
    }
}

size_t pairwise_scratch() { return PRODUCT_DEPTH * (PAIRWISE_TILE_ROWS + PRODUCT_PANEL); }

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
