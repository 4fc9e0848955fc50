// Rows projected onto a few directions: out = (x - mean) M, as for principal components.
//
// The mean comes off in float64, so an offset costs no digits. M is [dims][padded outputs], so the outputs lie across
// the lanes. Every entry is summed in the order of the columns, and does not depend on the rows beside it.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/offsets.hpp"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

constexpr int PROJECTION_ROWS = 4, PROJECTION_VECTORS = REGISTERS == 32 ? 5 : 3;

// Returns zeros if every result is finite.
template <int ROWS, int VECTORS>
INLINE vfloat project_tile(const float* centred, size_t dims, const float* matrix, size_t padded, int width, float* out,
                           size_t outputs) {
    vfloat sums[ROWS][VECTORS] = {}, zero_if_finite{};
    for (size_t d = 0; d < dims; d++)
        UNROLLED for (int i = 0; i < ROWS; i++) UNROLLED for (int v = 0; v < VECTORS; v++)
            sums[i][v] = multiply_add(splat(centred[i * dims + d]), load(matrix + d * padded + v * LANES), sums[i][v]);
    UNROLLED for (int i = 0; i < ROWS; i++) UNROLLED for (int v = 0; v < VECTORS; v++) {
        const vfloat sum = sums[i][v];
        zero_if_finite += sum * 0.0f;
        if (width >= (v + 1) * LANES) store(out + i * outputs + v * LANES, sum);
        else for (int j = v * LANES; j < width; j++) out[i * outputs + j] = sum[j - v * LANES];
    }
    return zero_if_finite;
}

size_t projection_scratch(int dims) { return PROJECTION_ROWS * size_t(dims); }

// Returns whether every result is finite.
bool project(Rows rows, int n, const double* mean, const float* matrix, int outputs, float* out, float* centred) {
    const size_t dims = rows.dims, padded = (outputs + PAD - 1) / PAD * PAD;
    vfloat zero_if_finite{};
    for_tiles<PROJECTION_ROWS>(n, [&](size_t first, auto count) {
        for (int i = 0; i < count; i++) offsets(rows, first + i, 0, rows.dims, mean, centred + i * dims);
        for_tiles<PROJECTION_VECTORS>((outputs + LANES - 1) / LANES, [&](int v, auto vectors) {
            zero_if_finite += project_tile<decltype(count)::value, vectors>(
                centred, dims, matrix + v * LANES, padded, outputs - v * LANES, out + first * outputs + v * LANES,
                outputs);
        });
    });
    return sum_of(zero_if_finite) == 0;
}

}  // namespace
}  // namespace bagmix
