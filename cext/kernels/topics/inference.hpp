// Variational inference for one document under LDA.
//
// The state is c = gamma - alpha, the document's expected count of each topic. With n_w a word's count, a sweep is
//
//     e_k = exp(psi(alpha_k + c_k) + tilt_k),    Z_w = sum_k beta_kw e_k,    c_k = e_k sum_w beta_kw n_w / Z_w,
//
// which is the usual pair of updates with phi_wk = beta_kw e_k / Z_w left implicit. The tilt is MedLDA's margin
// term, and is zero in plain LDA. After a sweep gamma is optimal for phi, so the terms in E[log theta] cancel, and the
// whole bound is
//
//     log B(alpha + c) - log B(alpha) + sum_w n_w log Z_w - sum_k c_k log e_k,
//
// with B the multivariate beta function.
//
// Under a small alpha, exp(psi(alpha + c)) falls so steeply with c that a topic that has dwindled does not come back.
// So a vector of topics can be dropped once it holds a negligible part of the document. Its c stays 0, which is a valid
// choice of phi, so the bound is still a bound. The cost of a sweep then follows the vectors that are still live.
//
// Topics lie across the lanes and only the document's own words are visited, LANES at a time, so that their Z come
// from one transposed sum and their ratios from one division. Dense counts stay in cache, and sparse ones cost little.
#pragma once
#include "kernels/api.h"
#include "simd/gamma.hpp"

namespace bagmix {
namespace {

constexpr int TOPIC_TILE = REGISTERS == 32 ? 8 : 4;

INLINE int topic_vectors(const Topics& topics) { return (topics.count + LANES - 1) / LANES; }

// Which vectors of topics are visited. `vectors[v]` is the first topic of the v-th.
template <class Count>
struct AllVectors {
    Count count;
    INLINE int operator[](int v) const { return v * LANES; }
};

struct LiveVectors {
    int count;
    const int32_t* firsts;
    INLINE int operator[](int v) const { return firsts[v]; }
};

// A document's list of live vectors is its length, and then their first topics.
INLINE size_t live_list_size(const Topics& topics) { return topics.padded / 4 + 1; }

// Drops the vectors that hold less than `least`, unless that is all of them.
INLINE void drop_vectors(int32_t* live, float least, float* topic_counts, float* weights) {
    int kept = 0;
    for (int v = 1; v <= live[0]; v++) kept += sum_of(load(topic_counts + live[v])) >= least;
    if (kept == 0 || kept == live[0]) return;
    kept = 0;
    for (int v = 1; v <= live[0]; v++) {
        if (sum_of(load(topic_counts + live[v])) >= least) live[++kept] = live[v];
        else store(topic_counts + live[v], vfloat{}), store(weights + live[v], vfloat{});
    }
    live[0] = kept;
}

// Fills log e and e, scaled so that the largest is 1.
template <class Vectors>
INLINE void weigh_topics(const Topics& topics, Vectors vectors, const float* alpha, const float* topic_counts,
                         const float* tilt, float* log_weights, float* weights) {
    vfloat highest = splat(-INFINITE);
    for (int v = 0; v < vectors.count; v++) {
        const int k = vectors[v];
        const vfloat gamma = max(load(alpha + k) + load(topic_counts + k), splat(1e-30f));
        const vfloat value = digamma(gamma) + (tilt ? load(tilt + k) : vfloat{});
        store(log_weights + k, lane_numbers() + k < topics.count ? value : splat(-INFINITE));
        highest = max(load(log_weights + k), highest);
    }
    const float top = max_of(highest);
    for (int v = 0; v < vectors.count; v++) {
        store(log_weights + vectors[v], load(log_weights + vectors[v]) - top);
        store(weights + vectors[v], exp(load(log_weights + vectors[v])));
    }
}

// For LANES words: returns n / Z, and adds beta n / Z to `sums`.
template <class Vectors>
INLINE vfloat visit_words(const Topics& topics, Vectors vectors, const int32_t* words, vfloat counts,
                          const float* weights, float* sums) {
    const size_t stride = topics.padded;
    const auto column = [&](int i, int v) { return load(topics.table + words[i] * stride + vectors[v]); };
    vfloat products[LANES] = {};
    for_tiles<TOPIC_TILE>(vectors.count, [&](int first, auto size) {
        UNROLLED for (int i = 0; i < LANES; i++)
            UNROLLED for (int v = 0; v < size.value; v++)
                products[i] += column(i, first + v) * load(weights + vectors[first + v]);
    });
    float ratios[LANES];
    store(ratios, counts / sums_of(products));
    for_tiles<TOPIC_TILE>(vectors.count, [&](int first, auto size) {
        vfloat halves[2][size] = {};
        UNROLLED for (int i = 0; i < LANES; i++)
            UNROLLED for (int v = 0; v < size.value; v++) halves[i % 2][v] += column(i, first + v) * ratios[i];
        UNROLLED for (int v = 0; v < size.value; v++)
            store(sums + vectors[first + v], load(sums + vectors[first + v]) + (halves[0][v] + halves[1][v]));
    });
    return load(ratios);
}

// One sweep. Returns the largest change in a topic's count.
template <class Vectors>
float sweep_document(const Topics& topics, Vectors vectors, const Document& document, const float* alpha,
                     const float* tilt, float* topic_counts, float* weights, float* ratios, float* scratch) {
    float *log_weights = scratch, *sums = scratch + topics.padded;
    weigh_topics(topics, vectors, alpha, topic_counts, tilt, log_weights, weights);
    for (int v = 0; v < vectors.count; v++) store(sums + vectors[v], vfloat{});
    int j = 0;
    for (; j + LANES <= document.size; j += LANES)
        store(ratios + j, visit_words(topics, vectors, document.words + j, load(document.counts + j), weights, sums));
    if (const int left = document.size - j) {
        int32_t words[LANES] = {};
        for (int i = 0; i < left; i++) words[i] = document.words[j + i];
        const vfloat last = visit_words(topics, vectors, words, load_first(document.counts + j, left), weights, sums);
        for (int i = 0; i < left; i++) ratios[j + i] = last[i];
    }
    vfloat change{};
    for (int v = 0; v < vectors.count; v++) {
        const vfloat updated = load(weights + vectors[v]) * load(sums + vectors[v]);
        change = max(abs(updated - load(topic_counts + vectors[v])), change);
        store(topic_counts + vectors[v], updated);
    }
    return max_of(change);
}

// log B(alpha + c) - log B(alpha). Most topics' counts are too small to add anything.
INLINE double dirichlet_terms(int count, const Prior& prior, const float* topic_counts) {
    double total = prior.total, terms = log_gamma(prior.total);
    for (int k = 0; k < count; k++) {
        if (topic_counts[k] <= 1e-7f * min(prior.alpha[k], 1.0f)) continue;
        total += topic_counts[k];
        terms += log_gamma(double(prior.alpha[k]) + topic_counts[k]) - prior.log_gammas[k];
    }
    return terms - log_gamma(total);
}

Prior prior_of(const float* alpha, int count, double* log_gammas) {
    double total = 0;
    for (int k = 0; k < count; k++) total += alpha[k], log_gammas[k] = log_gamma(alpha[k]);
    return {alpha, log_gammas, total};
}

// Two rows, and a margin that keeps threads off each other's cache lines.
size_t inference_scratch(const Topics& topics) { return 2 * size_t(topics.padded) + 4 * PAD; }

// Sweeps from `topic_counts` until none changes by more than the tolerance times the document's length.
// Leaves e in `weights` and n / Z in `ratios`, and returns the bound. Given room for a `live` list, it drops vectors.
double infer_topics(const Topics& topics, const Document& document, const Prior& prior, const float* tilt,
                    Sweeps sweeps, float* topic_counts, float* weights, float* ratios, int32_t* live, float* scratch) {
    const FlushDenormals flush;
    const float* log_weights = scratch;
    const int all = topic_vectors(topics);
    if (live) live[0] = all;
    for (int v = 0; live && v < all; v++) live[v + 1] = v * LANES;
    for (int sweep = 0; sweep < sweeps.most; sweep++) {
        float change = 0;
        const auto over = [&](auto vectors) {
            const float* alpha = prior.alpha;
            change = sweep_document(topics, vectors, document, alpha, tilt, topic_counts, weights, ratios, scratch);
        };
        if (live) {
            drop_vectors(live, sweeps.negligible * min(float(document.length) / all, 10.0f), topic_counts, weights);
            over(LiveVectors{live[0], live + 1});
        } else if (all > 4) {
            over(AllVectors<int>{all});
        } else {  // a count known to the compiler keeps the sums in registers
            for_tiles<4>(all, [&](int, auto known) { over(AllVectors<decltype(known)>{known}); });
        }
        if (change <= sweeps.tolerance * document.length) break;
    }
    if (document.size == 0) return 0;

    double bound = dirichlet_terms(topics.count, prior, topic_counts);
    for (int k = 0; k < topics.count; k++) bound -= topic_counts[k] > 0 ? double(topic_counts[k]) * log_weights[k] : 0;
    for (int j = 0; j < document.size; j += LANES) {
        const vfloat counts = load_first(document.counts + j, document.size - j);
        const vfloat ratio = load_first(ratios + j, document.size - j);
        bound += sum_of(ratio > 0.0f ? counts * log(counts / ratio) : vfloat{});
    }
    return bound;
}

}  // namespace
}  // namespace bagmix
