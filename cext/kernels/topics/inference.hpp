// Variational inference for one document under LDA.
//
// The state is c = gamma - alpha, the document's expected count of each topic. With n_w a word's count, a sweep is
//
//     e_k = exp(psi(alpha_k + c_k) + tilt_k),    Z_w = sum_k beta_kw e_k,    c_k = e_k sum_w beta_kw n_w / Z_w,
//
// which is the usual pair of updates with phi_wk = beta_kw e_k / Z_w left implicit. The tilt is MedLDA's margin
// term, and is zero in plain LDA. After a
// sweep gamma is optimal for phi, so the terms in E[log theta] cancel, and the whole bound is
//
//     log B(alpha + c) - log B(alpha) + sum_w n_w log Z_w - sum_k c_k log e_k,
//
// with B the multivariate beta function. A collapsed sweep takes e = alpha + c. It has no bound. But exp(psi(x))
// is about x - 1/2, which drives a document's minor topics to zero early; without that, far better starts are found.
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

// Fills log e and e, scaled so that the largest is 1.
INLINE void weigh_topics(const Topics& topics, const float* alpha, const float* topic_counts, const float* tilt,
                         bool collapsed, float* log_weights, float* weights) {
    vfloat highest = splat(-INFINITE);
    for (int k = 0; k < topics.count; k += LANES) {
        const vfloat gamma = max(load(alpha + k) + load(topic_counts + k), splat(1e-30f));
        const vfloat value = (collapsed ? log(gamma) : digamma(gamma)) + (tilt ? load(tilt + k) : vfloat{});
        store(log_weights + k, lane_numbers() + k < topics.count ? value : splat(-INFINITE));
        highest = max(load(log_weights + k), highest);
    }
    const float top = max_of(highest);
    for (int k = 0; k < topics.count; k += LANES) {
        store(log_weights + k, load(log_weights + k) - top);
        store(weights + k, exp(load(log_weights + k)));
    }
}

// For LANES words: returns n / Z, and adds beta n / Z to `sums`.
template <class Vectors>
INLINE vfloat visit_words(const Topics& topics, Vectors vectors, const int32_t* words, vfloat counts,
                          const float* weights, float* sums) {
    const auto column = [&](int i, int v) { return load(topics.table + size_t(words[i]) * topics.padded + v * LANES); };
    vfloat products[LANES] = {};
    for_tiles<TOPIC_TILE>(vectors, [&](int first, auto size) {
        UNROLLED for (int i = 0; i < LANES; i++)
            UNROLLED for (int v = 0; v < size.value; v++)
                products[i] += column(i, first + v) * load(weights + (first + v) * LANES);
    });
    float ratios[LANES];
    store(ratios, counts / sums_of(products));
    for_tiles<TOPIC_TILE>(vectors, [&](int first, auto size) {
        vfloat halves[2][size] = {};
        UNROLLED for (int i = 0; i < LANES; i++)
            UNROLLED for (int v = 0; v < size.value; v++) halves[i % 2][v] += column(i, first + v) * ratios[i];
        UNROLLED for (int v = 0; v < size.value; v++)
            store(sums + (first + v) * LANES, load(sums + (first + v) * LANES) + (halves[0][v] + halves[1][v]));
    });
    return load(ratios);
}

template <class Vectors>
void visit_document(const Topics& topics, Vectors vectors, const Document& document, const float* weights, float* sums,
                    float* ratios) {
    fill(sums, vectors * LANES, 0.0f);
    int j = 0;
    for (; j + LANES <= document.size; j += LANES)
        store(ratios + j, visit_words(topics, vectors, document.words + j, load(document.counts + j), weights, sums));
    if (const int left = document.size - j) {
        int32_t words[LANES] = {};
        for (int i = 0; i < left; i++) words[i] = document.words[j + i];
        const vfloat last = visit_words(topics, vectors, words, load_first(document.counts + j, left), weights, sums);
        for (int i = 0; i < left; i++) ratios[j + i] = last[i];
    }
}

// log B(alpha + c) - log B(alpha), given the last term.
INLINE double dirichlet_terms(int count, const Prior& prior, const float* topic_counts) {
    double total = 0, terms = -prior.log_beta;
    for (int k = 0; k < count; k++) {
        total += double(prior.alpha[k]) + topic_counts[k];
        terms += log_gamma(double(prior.alpha[k]) + topic_counts[k]);
    }
    return terms - log_gamma(total);
}

double log_beta(const float* alpha, int count) {
    double total = 0, terms = 0;
    for (int k = 0; k < count; k++) {
        total += alpha[k];
        terms += log_gamma(alpha[k]);
    }
    return terms - log_gamma(total);
}

// Two rows, and a margin that keeps threads off each other's cache lines.
size_t inference_scratch(const Topics& topics) { return 2 * size_t(topics.padded) + 4 * PAD; }

// Sweeps from `topic_counts` until none changes by more than the tolerance times the document's length.
// Leaves e in `weights` and n / Z in `ratios`, and returns the bound.
double infer_topics(const Topics& topics, const Document& document, const Prior& prior, const float* tilt,
                    Sweeps sweeps, float* topic_counts, float* weights, float* ratios, float* scratch) {
    const FlushDenormals flush;
    float *log_weights = scratch, *sums = scratch + topics.padded;
    const int vectors = topic_vectors(topics);
    for (int sweep = 0; sweep < sweeps.most; sweep++) {
        weigh_topics(topics, prior.alpha, topic_counts, tilt, sweeps.collapsed, log_weights, weights);
        // With few topics, a count known to the compiler keeps the sums in registers.
        if (vectors > 4) visit_document(topics, vectors, document, weights, sums, ratios);
        else for_tiles<4>(vectors, [&](int, auto known) {
            visit_document(topics, known, document, weights, sums, ratios);
        });
        vfloat change{};
        for (int k = 0; k < topics.count; k += LANES) {
            const vfloat updated = load(weights + k) * load(sums + k);
            change = max(abs(updated - load(topic_counts + k)), change);
            store(topic_counts + k, updated);
        }
        if (max_of(change) <= sweeps.tolerance * document.length) break;
    }
    if (sweeps.collapsed || document.size == 0) return 0;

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
