// A tied covariance needs only the sum of the components' products. Let a row have responsibilities r_k, offsets
// z_k = x - m_k, and the residual y = sum r_k z_k. Since z_k - y = (o - m_k) - sum r_l (o - m_l) for any origin o,
//
//     sum r_k z_k z_k' = y y' + sum r_k (z_k - y) (o - m_k)'.
//
// So a row has one outer product, and the rest follows from each component's sums of r z and of r y.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/offsets.hpp"

namespace bagmix {
namespace {

// Writes y, starting from one of the row's own means. `centred` holds m - o.
void residuals(Rows rows, int first, int last, Pairs pairs, const double* means, const float* centred, float* out) {
    const size_t dims = rows.dims;
    for (int i = first; i < last; i++) {
        const size_t own = pairs.component[pairs.start[i]] * dims;
        float* __restrict y = out + i * dims;
        offsets(rows, i, 0, dims, means + own, y);
        for (int j = pairs.start[i] + 1; j < pairs.start[i + 1]; j++) {
            const float r = pairs.responsibility[j], *other = centred + pairs.component[j] * dims;
            for (size_t d = 0; d < dims; d++) y[d] -= r * (other[d] - centred[own + d]);
        }
    }
}

}  // namespace
}  // namespace bagmix
