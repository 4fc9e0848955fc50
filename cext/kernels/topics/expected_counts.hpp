// One word's expected count under each topic, sum_d n_dw phi_dwk.
//
// With phi implicit that is beta_kw sum_d (n_dw / Z_dw) e_dk: a weighted sum of the documents' rows, times `scale`.
// sLDA passes its stored phi as the rows, the counts as the factors, and no scale. One thread owns a word and adds its
// occurrences in order, RUN at a time in float32 and those in float64, so the thread count changes nothing.
#pragma once
#include "kernels/api.h"
#include "kernels/topics/inference.hpp"

namespace bagmix {
namespace {

void count_word(const Topics& topics, const float* rows, const int32_t* row, const float* factors,
                const int32_t* factor, int n, const float* scale, double* __restrict counts) {
    const FlushDenormals flush;
    for (int start = 0; start < n; start += RUN)
        for_tiles<TOPIC_TILE>(topic_vectors(topics), [&](int first, auto size) {
            vfloat sums[size] = {};
            for (int j = start; j < min(start + RUN, n); j++) {
                const float* from = rows + size_t(row[j]) * topics.padded + first * LANES;
                UNROLLED for (int v = 0; v < size.value; v++) sums[v] += load(from + v * LANES) * factors[factor[j]];
            }
            float run[size * LANES];
            UNROLLED for (int v = 0; v < size.value; v++)
                store(run + v * LANES, scale ? sums[v] * load(scale + (first + v) * LANES) : sums[v]);
            const int width = min(size * LANES, topics.count - first * LANES);
            for (int k = 0; k < width; k++) counts[first * LANES + k] += run[k];
        });
}

}  // namespace
}  // namespace bagmix
