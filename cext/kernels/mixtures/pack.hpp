// Writes one component in the forms that the other kernels read.
//
// With y = x - centre, a = 1 / sqrt(2 variance) and b = a (mean - centre),
//
//     log(w N(x)) = constant - sum (a y - b)^2,    constant = log w + sum log(a / sqrt pi).
//
// That takes two multiply-adds a column, as the expanded form in [x, x^2] does, but does not cancel
// when the component is narrow. A null `variance` gives k-means: a = 1, and the score is -|x - mean|^2.
//
// The screen does expand it. With z = scale y, p = (a / scale)^2, n = scale (mean - centre) and r = square_mean,
//
//     -p (z - n)^2 = 2 p n z + (1 - p)(z^2 - r) + (1 - p) r - p n^2 - z^2.
//
// A typical component has p near 1, so this leaves small weights on the squares, and little to round.
// One very narrow column would swamp the codes of the rest, so p is capped, which can only raise the bound.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/screen.hpp"

namespace bagmix {
namespace {

constexpr float LARGEST_ROOT_P = 5;
constexpr float LOWEST_SCORE = -3e38f;  // stands in for a score that overflows, so that the row stays finite

// log w + sum log(a / sqrt pi). Logarithms are slow, so one serves seven factors, which cannot overflow a double.
INLINE double log_constant(double log_weight, const float* a, size_t stride, int dims) {
    for (int d = 0; d < dims; d += 7) {
        double product = 1;
        for (int j = d; j < min(d + 7, dims); j++) product *= a[j * stride];
        log_weight += __builtin_log(product);
    }
    return log_weight - dims * 0.5723649429247001;  // log sqrt pi
}

// The screen's weights, and their codes.
size_t pack_scratch(const Mixture& m) { return 3 * size_t(m.padded_dims); }

void pack_component(const Mixture& m, int k, double log_weight, const double* mean, const double* variance,
                    float* scratch) {
    const int dims = m.dims, padded = m.padded_dims, strip = k / LANES, lane = k % LANES;
    float* a = m.by_component + size_t(k) * 2 * padded;
    float* b = a + padded;
    fill(a, 2 * padded, 0.0f);
    for (int d = 0; d < dims; d++) a[d] = variance ? float(__builtin_sqrt(0.5 / variance[d])) : 1.0f;
    for (int d = 0; d < dims; d++) b[d] = float(a[d] * (mean[d] - m.centre[d]));

    double reach = 0;
    for (int d = 0; d < padded; d += LANES) reach += sum_of(load(b + d) * load(b + d));
    m.reach[k] = float(__builtin_sqrt(reach));

    const double constant = variance ? log_constant(log_weight, a, 1, dims) : log_weight;
    m.constants[k] = float(constant);

    float* columns = m.by_dimension + size_t(strip) * dims * 2 * LANES + lane;
    for (int d = 0; d < dims; d++) {
        columns[2 * d * LANES] = a[d];
        columns[(2 * d + 1) * LANES] = b[d];
    }
    if (!m.screened) return;

    float* weights = scratch;
    vfloat offset{}, magnitude{};
    for (int d = 0; d < padded; d += LANES) {
        const vfloat uncapped = load(a + d) / load(m.scale + d), root_p = min(uncapped, splat(LARGEST_ROOT_P));
        const vfloat root_pn = load(b + d) * (LARGEST_ROOT_P / max(uncapped, splat(LARGEST_ROOT_P)));
        const vfloat excess = lane_numbers() + d < dims ? 1.0f - root_p * root_p : vfloat{};
        store(weights + d, 2.0f * root_p * root_pn);
        store(weights + padded + d, excess / load(m.square_scale + d));
        offset += excess * load(m.square_mean + d) - root_pn * root_pn;
        magnitude += abs(excess) * load(m.square_mean + d) + root_pn * root_pn;
    }
    Code* codes = reinterpret_cast<Code*>(scratch + 2 * padded);
    const Coded coded = encode<false>(weights, m.features, m.weight_dither, m.feature_dither, codes);
    const size_t depth = m.features / CODES_PER_LANE;
    for (size_t j = 0; j < depth; j++)
        m.codes[(strip * depth + j) * LANES + lane] = load<int32_t>(codes + j * CODES_PER_LANE);
    m.code_start[k] = dot_start(-LEFT_BIAS * coded.sum);
    m.code_step[k] = coded.step;
    m.code_slack[k] = coded.slack;
    // The last term covers float32 rounding.
    m.code_constant[k] = float(constant + sum_of(offset) + 1e-6 * sum_of(magnitude));
}

}  // namespace
}  // namespace bagmix
