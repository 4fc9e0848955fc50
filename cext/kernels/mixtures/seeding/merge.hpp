// Ward's method: the pair of clusters whose merging adds least to the inertia is merged, again and again. With weights
// w and means m, that rise is
//
//     cost(i, j) = w_i w_j / (w_i + w_j) |m_i - m_j|^2.
//
// After a merge, the new cluster's costs follow from the old ones alone (Lance and Williams):
//
//     cost(i + j, k) = ((w_i + w_k) cost(i, k) + (w_j + w_k) cost(j, k) - w_k cost(i, j)) / (w_i + w_j + w_k).
//
// That is never under the lesser of the two old costs. So only a cluster whose cheapest partner was i or j needs to
// look for another, and the merges come in the order of rising cost.
#pragma once
#include "kernels/api.h"
#include "kernels/distances.hpp"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

size_t ward_scratch(int count) { return 2 * size_t(count) * (count + 3); }

// Makes `n_merges`. Merge t joins the cluster pairs[t][1] to pairs[t][0], at the cost rises[t].
void ward(const double* given_weights, const double* means, int size, int dims, int n_merges, int32_t* pairs,
          double* rises, float* scratch) {
    const size_t count = size;
    double* costs = reinterpret_cast<double*>(scratch);  // infinite on the diagonal, and for a cluster that is gone
    double *weights = costs + count * count, *cheapest = weights + count;
    int32_t* partners = reinterpret_cast<int32_t*>(cheapest + count);
    const auto find_partner = [&](size_t k) {
        size_t best = 0;
        for (size_t j = 1; j < count; j++) best = costs[k * count + j] < costs[k * count + best] ? j : best;
        partners[k] = best, cheapest[k] = costs[k * count + best];
    };
    for (size_t i = 0; i < count; i++) {
        weights[i] = max(given_weights[i], 1e-100);
        costs[i * count + i] = INFINITE;
        for (size_t j = 0; j < i; j++) {
            const double gap = min(squared_gap(means + i * dims, means + j * dims, dims), 1e200);
            costs[i * count + j] = costs[j * count + i] = weights[i] * weights[j] / (weights[i] + weights[j]) * gap;
        }
    }
    for (size_t k = 0; k < count; k++) find_partner(k);
    for (int merge = 0; merge < n_merges; merge++) {
        size_t kept = 0;
        for (size_t k = 1; k < count; k++) kept = cheapest[k] < cheapest[kept] ? k : kept;
        const size_t gone = partners[kept];
        const double rise = rises[merge] = cheapest[kept], joint = weights[kept] + weights[gone];
        pairs[2 * merge] = kept, pairs[2 * merge + 1] = gone;
        double *of_kept = costs + kept * count, *of_gone = costs + gone * count;
        for (size_t k = 0; k < count; k++) {
            const double sum = (weights[kept] + weights[k]) * of_kept[k] + (weights[gone] + weights[k]) * of_gone[k];
            of_kept[k] = (sum - weights[k] * rise) / (joint + weights[k]);
        }
        for (size_t k = 0; k < count; k++) costs[k * count + kept] = of_kept[k], costs[k * count + gone] = INFINITE;
        weights[kept] = joint, cheapest[gone] = INFINITE, partners[gone] = -1;
        for (size_t k = 0; k < count; k++)
            if (partners[k] == int32_t(kept) || partners[k] == int32_t(gone)) find_partner(k);
    }
}

}  // namespace
}  // namespace bagmix
