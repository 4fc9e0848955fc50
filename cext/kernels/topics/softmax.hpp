// Inference for one labelled document under multi-class sLDA (Wang, Blei and Fei-Fei).
//
// With N words, z = sum_w n_w phi_w / N and label y, LDA's bound gains the term
//
//     zeta_y . z - log sum_c P_c,    P_c = prod_w (phi_w . exp(zeta_c / N))^(n_w).
//
// Each factor is within about 1 / N of 1, so it is kept as its excess. With m_c the least entry of zeta_c,
//
//     G_ck = expm1((zeta_ck - m_c) / N),    u_wc = phi_w . G_c,    log P_c = m_c + sum_w n_w log1p(u_wc).
//
// With q = softmax(log P), equation 6 of the css-LDA paper and the gradient are
//
//     phi_wk ~ beta_kw exp(psi(gamma_k) + zeta_yk / N - sum_c q_c G_ck / (1 + u_wc)),
//     d / d zeta_ck = [c = y] z_k - q_c (1 + G_ck) sum_w n_w phi_wk / (1 + u_wc) / N.
//
// Fractional counts that sum to less than 1 take N = 1, and m_c shrinks with their sum.
// All words move at once. That is a direction of ascent but may overshoot, so the step is halved until the bound holds.
#pragma once
#include "kernels/api.h"
#include "kernels/topics/inference.hpp"
#include "simd/gamma.hpp"

namespace bagmix {
namespace {

constexpr float MOST_EXPONENT = 40;  // of G, so that it stays finite

// out = sum_i factors[i] * rows[i]
INLINE void combine_rows(const float* factors, int count, const float* rows, int width, float* out) {
    for_tiles<4>(width / LANES, [&](int first, auto size) {
        constexpr int CHAINS = size < 3 ? 4 : 2;
        vfloat sums[CHAINS][size] = {};
        for_tiles<CHAINS>(count, [&](int i, auto chains) {
            UNROLLED for (int c = 0; c < chains.value; c++) UNROLLED for (int v = 0; v < decltype(size)::value; v++)
                sums[c][v] += factors[i + c] * load(rows + size_t(i + c) * width + (first + v) * LANES);
        });
        UNROLLED for (int c = 1; c < CHAINS; c++)
            UNROLLED for (int v = 0; v < size.value; v++) sums[0][v] += sums[c][v];
        UNROLLED for (int v = 0; v < size.value; v++) store(out + (first + v) * LANES, sums[0][v]);
    });
}

struct SoftmaxDocument {
    const Topics& topics;
    const Document& document;
    const Prior& prior;
    const Softmax& softmax;
    int label;
    float *phi, *topic_counts, *scratch;

    const size_t width = topics.padded, classes = softmax.padded_classes;
    const float per_word = float(1 / max(document.length, 1.0));
    float* take(size_t size) { return (scratch += size) - size; }
    float *by_class = take(classes * width), *by_topic = take(width * classes);  // G, both ways round
    float *shrink = take(document.size * classes);                              // 1 / (1 + u)
    float *previous = take(document.size * width);
    float *least = take(classes), *q = take(classes), *class_row = take(classes);  // least is m
    float *tilt = take(width), *log_weights = take(width), *topic_row = take(width);

    const float* beta(int j) const { return topics.table + document.words[j] * width; }

    void prepare() {
        fill(by_class, 2 * classes * width, 0.0f);
        fill(q, classes, 0.0f);
        for (int c = 0; c < softmax.classes; c++) {
            const float* zeta = softmax.zeta + c * width;
            least[c] = INFINITE;
            for (int k = 0; k < topics.count; k++) least[c] = min(zeta[k], least[c]);
            for (size_t k = 0; k < width; k += LANES) {
                const vfloat excess =
                    expm1(min(max((load(zeta + k) - least[c]) * per_word, vfloat{}), splat(MOST_EXPONENT)));
                store(by_class + c * width + k, excess);
            }
            for (int k = 0; k < topics.count; k++) by_topic[k * classes + c] = by_class[c * width + k];
        }
        // The label's own term has G's ceiling too, or the bound would grow without limit in zeta.
        for (size_t k = 0; k < width; k++)
            tilt[k] = min(softmax.zeta[label * width + k] * per_word, least[label] * per_word + MOST_EXPONENT);
    }

    // The bound at phi. Also sets the topic counts, `shrink` and q.
    double evaluate() {
        double bound = 0;
        fill(topic_counts, width, 0.0f);
        fill(q, classes, 0.0f);
        for (int j = 0; j < document.size; j++) {
            const float count = document.counts[j], *row = phi + j * width;
            vfloat fit{};
            for (int k = 0; k < topics.count; k += LANES) {
                const vfloat value = load(row + k);
                store(topic_counts + k, load(topic_counts + k) + count * value);
                fit += value > 1e-30f ? value * log(load(beta(j) + k) / value) : vfloat{};
            }
            bound += double(count) * sum_of(fit);
            combine_rows(row, topics.count, by_topic, int(classes), class_row);
            for (size_t c = 0; c < classes; c += LANES) {
                store(q + c, load(q + c) + count * log1p(load(class_row + c)));
                store(shrink + j * classes + c, 1.0f / (1.0f + load(class_row + c)));
            }
        }
        float top = -INFINITE, sum = 0;
        for (int c = 0; c < softmax.classes; c++)
            top = max(q[c] += least[c] * float(min(document.length, 1.0)), top);
        for (int c = 0; c < softmax.classes; c++) sum += q[c] = __builtin_expf(q[c] - top);
        for (int c = 0; c < softmax.classes; c++) q[c] /= sum;
        for (int k = 0; k < topics.count; k++) bound += double(tilt[k]) * topic_counts[k];
        return bound + dirichlet_terms(topics.count, prior, topic_counts) - top - __builtin_log(sum);
    }

    // Equation 6, or without `labelled` the update of plain LDA.
    void propose(bool labelled) {
        weigh_topics(topics, AllVectors<int>{topic_vectors(topics)}, prior.alpha, topic_counts,
                     labelled ? tilt : nullptr, log_weights, topic_row);
        fill(topic_row, width, 0.0f);
        for (int j = 0; j < document.size; j++) {
            float* row = phi + j * width;
            if (labelled) {
                for (size_t c = 0; c < classes; c += LANES)
                    store(class_row + c, load(q + c) * load(shrink + j * classes + c));
                combine_rows(class_row, softmax.classes, by_class, int(width), topic_row);
            }
            vfloat highest = splat(-INFINITE), total{};
            for (int k = 0; k < topics.count; k += LANES)
                highest = max(load(log_weights + k) - load(topic_row + k), highest);
            const float top = max_of(highest);
            for (int k = 0; k < topics.count; k += LANES) {
                store(row + k, load(beta(j) + k) * exp(load(log_weights + k) - load(topic_row + k) - top));
                total += load(row + k);
            }
            const float inverse = 1 / sum_of(total);
            for (int k = 0; k < topics.count; k += LANES) store(row + k, load(row + k) * inverse);
        }
    }

    double sweep(double bound) {
        const size_t size = document.size * width;
        __builtin_memcpy(previous, phi, 4 * size);
        propose(true);
        for (int halvings = 0;; halvings++) {
            const double reached = evaluate();
            if (reached >= bound - 2e-7 * __builtin_fabs(bound) || halvings == 8) return reached;
            for (size_t i = 0; i < size; i++) phi[i] = halvings < 7 ? 0.5f * (phi[i] + previous[i]) : previous[i];
        }
    }

    void differentiate(float* gradient) {
        for (int c = 0; c < softmax.classes; c++) {
            for (int j = 0; j < document.size; j++) previous[j] = document.counts[j] * shrink[j * classes + c];
            combine_rows(previous, document.size, phi, int(width), topic_row);
            for (size_t k = 0; k < width; k++)
                gradient[c * width + k] =
                    per_word * ((c == label) * topic_counts[k] -
                                q[c] * (1 + by_class[c * width + k]) * topic_row[k]);
        }
    }
};

// What SoftmaxDocument takes, for a document of `size` distinct words.
size_t softmax_scratch(const Topics& topics, const Softmax& softmax, size_t size) {
    const size_t width = topics.padded, classes = softmax.padded_classes;
    return (size + 3) * (width + classes) + 2 * width * classes;
}

// Returns the bound after the sweeps. If `fresh`, phi holds zeros, and starts from `topic_counts`.
// `gradient` may be null.
double infer_softmax(const Topics& topics, const Document& document, const Prior& prior, const Softmax& softmax,
                     int label, bool fresh, int sweeps, float* phi, float* topic_counts, float* gradient,
                     float* scratch) {
    const FlushDenormals flush;
    SoftmaxDocument state{topics, document, prior, softmax, label, phi, topic_counts, scratch};
    state.prepare();
    if (fresh) state.propose(false);
    double bound = state.evaluate();
    for (int sweep = 0; sweep < sweeps; sweep++) bound = state.sweep(bound);
    if (gradient) state.differentiate(gradient);
    return bound;
}

}  // namespace
}  // namespace bagmix
