// A covariance C = L L', with L lower triangular (Cholesky), and its whitener W = 1 / L, which is lower triangular too.
// The Mahalanobis distance of an offset z is then |W z|, and log det C = -2 sum log W_jj.
//
// Both are found in float64 by subtracting multiples of whole rows, so the loops vectorise without reordering any sum.
#pragma once
#include "kernels/api.h"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

INLINE void subtract_multiple(double factor, const double* __restrict row, size_t count, double* __restrict out) {
    for (size_t d = 0; d < count; d++) out[d] -= factor * row[d];
}

// Replaces the upper triangle by L'. Returns false, part of the way, unless the matrix is positive definite.
bool cholesky(double* matrix, int size) {
    const size_t dims = size;
    for (size_t j = 0; j < dims; j++) {
        double* row = matrix + j * dims;
        for (const double* above = matrix + j; above < row; above += dims)
            subtract_multiple(*above, above, dims - j, row + j);
        if (!(row[j] > 0 && row[j] < INFINITE)) return false;
        const double scale = 1 / __builtin_sqrt(row[j]);
        for (size_t d = j; d < dims; d++) row[d] *= scale;
    }
    return true;
}

// From what `cholesky` left. Row j of L W = I gives W_j = (e_j - sum of L_ji W_i for i < j) / L_jj.
void invert_factor(const double* factor, int size, double* whitener) {
    const size_t dims = size;
    for (size_t j = 0; j < dims; j++) {
        double* row = whitener + j * dims;
        const double scale = 1 / factor[j * dims + j];
        fill(row, dims, 0.0);
        row[j] = scale;
        for (size_t i = 0; i < j; i++) subtract_multiple(scale * factor[i * dims + j], whitener + i * dims, i + 1, row);
    }
}

}  // namespace
}  // namespace bagmix
