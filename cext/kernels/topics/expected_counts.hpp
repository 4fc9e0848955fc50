// One word's expected count under each topic, sum_d n_dw phi_dwk.
//
// With phi implicit that is beta_kw sum_d (n_dw / Z_dw) e_dk: a weighted sum of the documents' rows, times `scale`.
// sLDA passes its stored phi as the rows, the counts as the factors, and no scale. One thread owns a word and adds its
// occurrences in order, so the thread count changes nothing. Summing in runs keeps rounding errors small.
#pragma once
#include "kernels/api.h"
#include "kernels/topics/inference.hpp"

namespace bagmix {
namespace {

void count_word(const Topics& topics, const float* rows, const int32_t* row, const float* factors,
                const int32_t* factor, int n, const float* scale, float* __restrict counts) {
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

// The same, over each row's live vectors alone. `sums` must start as zeros, and is left so.
void count_word_where_live(const Topics& topics, const float* rows, const int32_t* lives, const int32_t* row,
                           const float* factors, const int32_t* factor, int n, const float* scale,
                           float* __restrict counts, float* __restrict sums) {
    const FlushDenormals flush;
    for (int start = 0; start < n; start += 16 * RUN) {
        for (int j = start; j < min(start + 16 * RUN, n); j++) {
            const int32_t* live = lives + row[j] * live_list_size(topics);
            const float* from = rows + size_t(row[j]) * topics.padded;
            for (int v = 1; v <= live[0]; v++)
                store(sums + live[v], load(sums + live[v]) + load(from + live[v]) * factors[factor[j]]);
        }
        for (int first = 0; first < topics.count; first += LANES) {
            if (!lanes_not_below(load(sums + first), 1e-37f)) continue;
            const vfloat added = load(sums + first) * load(scale + first);
            if (first + LANES <= topics.count) store(counts + first, load(counts + first) + added);
            else for (int k = first; k < topics.count; k++) counts[k] += added[k - first];
            store(sums + first, vfloat{});
        }
    }
}

// Adds n words' counts to the topics' padded `totals`, and returns the sum of log(1 + count / smoothing).
double sum_counts(const float* counts, int n, int topics, float smoothing, double* totals) {
    const FlushDenormals flush;
    const vfloat log_smoothing = log(splat(smoothing));
    double logs = 0;
    for (const float* row = counts; row < counts + size_t(n) * topics; row += topics) {
        vfloat sum{};
        for (int first = 0; first < topics; first += LANES) {
            const vfloat count = load_first(row + first, topics - first);
            if (!lanes_not_below(count, 1e-37f)) continue;
            sum += log(count + smoothing) - log_smoothing;
            for (int i = 0; i < LANES; i++) totals[first + i] += count[i];
        }
        logs += sum_of(sum);
    }
    return logs;
}

}  // namespace
}  // namespace bagmix
