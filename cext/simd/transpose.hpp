// Transposing in registers, by swapping ever smaller blocks across the diagonal.
#pragma once
#include "simd/vector.hpp"

namespace bagmix {
namespace {

// Swaps the lanes of a that have the bit DISTANCE with the lanes of b that lack it.
template <int DISTANCE, size_t... I>
INLINE void swap_lanes(vfloat& a, vfloat& b, std::index_sequence<I...>) {
    const vfloat low = __builtin_shufflevector(a, b, (I & DISTANCE ? LANES + I - DISTANCE : I)...);
    b = __builtin_shufflevector(a, b, (I & DISTANCE ? LANES + I : I + DISTANCE)...);
    a = low;
}

template <int DISTANCE = LANES / 2>
INLINE void transpose_square(vfloat (&square)[LANES]) {
    UNROLLED for (int i = 0; i < LANES; i++)
        if (!(i & DISTANCE)) swap_lanes<DISTANCE>(square[i], square[i | DISTANCE], std::make_index_sequence<LANES>{});
    if constexpr (DISTANCE > 1) transpose_square<DISTANCE / 2>(square);
}

// Lays LANES rows across the lanes: out[d * out_stride + j] = rows[j][d].
INLINE void transpose_rows(const float* const (&rows)[LANES], size_t n_columns, float* out, size_t out_stride) {
    size_t d = 0;
    for (; d + LANES <= n_columns; d += LANES) {
        vfloat square[LANES];
        UNROLLED for (int j = 0; j < LANES; j++) square[j] = load(rows[j] + d);
        transpose_square(square);
        UNROLLED for (int j = 0; j < LANES; j++) store(out + (d + j) * out_stride, square[j]);
    }
    for (; d < n_columns; d++) UNROLLED for (int j = 0; j < LANES; j++) out[d * out_stride + j] = rows[j][d];
}

}  // namespace
}  // namespace bagmix
