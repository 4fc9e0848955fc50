// EM for diagonal Gaussians on a sample, many passes in one call.
//
// With row weights u that sum to 1 and responsibilities r, a pass gathers n = sum u r, S1 = sum u r (x - mean) and
// S2 = sum u r (x - mean)^2. Each variance has a prior of weight p at the column's value q, so that no component
// becomes a spike on a few rows:
//
//     weight = n,    mean += S1 / n,    variance = max((S2 - S1^2 / n + p q) / (n + p), floor).
//
// That raises the mean log-likelihood less p / 2 sum (log variance + q / variance). Near the top each gain g is a
// fixed fraction c of the one before, so g c / (1 - c) is still to come (Aitken). Where components overlap, c is near
// 1, and that is far more than g. The loop stops when both are under the tolerance.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/pack.hpp"
#include "kernels/mixtures/seeding/tiles.hpp"
#include "simd/math.hpp"

namespace bagmix {
namespace {

// Turns a tile's [count][TILE] squared distances into u r, and returns its sum of u log p(x).
INLINE float weigh_tile(const float* constants, int count, const float* row_weights, float* scores) {
    constexpr float NEGLIGIBLE = -25;  // lower responsibilities would become denormal products, which are slow
    vfloat total{};
    for (int i = 0; i < TILE; i += LANES) {
        vfloat top = splat(LOWEST_SCORE), sum{};
        for (int k = 0; k < count; k++) top = max(constants[k] - load(scores + k * TILE + i), top);
        for (int k = 0; k < count; k++) {
            const vfloat below_top = constants[k] - load(scores + k * TILE + i) - top;
            const vfloat ratio = below_top > NEGLIGIBLE ? exp(below_top) : vfloat{};
            store(scores + k * TILE + i, ratio);
            sum += ratio;
        }
        sum = max(sum, splat(1));
        total += load(row_weights + i) * (top + log(sum));
        const vfloat factor = load(row_weights + i) / sum;
        for (int k = 0; k < count; k++) store(scores + k * TILE + i, load(scores + k * TILE + i) * factor);
    }
    return sum_of(total);
}

// Adds to one component's n, and its S1 and S2 of each column in turn. Each is a vector of partial sums.
INLINE void add_tile(const float* tile, size_t dims, const float* mean, const float* responsibilities, float* sums) {
    vfloat count{};
    UNROLLED for (int i = 0; i < TILE; i += LANES) count += load(responsibilities + i);
    store(sums, load(sums) + count);
    for (size_t d = 0; d < dims; d++) {
        vfloat first{}, second{};
        UNROLLED for (int i = 0; i < TILE; i += LANES) {
            const vfloat offset = load(tile + d * TILE + i) - mean[d], weighted = offset * load(responsibilities + i);
            first += weighted;
            second += weighted * offset;
        }
        float* pair = sums + (1 + 2 * d) * LANES;
        store(pair, load(pair) + first);
        store(pair + LANES, load(pair + LANES) + second);
    }
}

size_t sample_em_scratch(const Sample& sample, int count) {
    return count * (TILE + (2 * size_t(sample.dims) + 1) * LANES + 3 * size_t(sample.dims) + 1);
}

// Returns the mean log-likelihood before the last update.
double sample_em(const Sample& sample, Components model, const VariancePrior& prior, int most_passes, double tolerance,
                 float* scratch) {
    const size_t dims = sample.dims, count = model.count, size = count * dims, sums_each = (2 * dims + 1) * LANES;
    float* scores = scratch;
    float* sums = scores + count * TILE;
    float *a = sums + count * sums_each, *b = a + size, *means = b + size, *constants = means + size;
    double objective = -INFINITE, gain = INFINITE;
    while (true) {
        double penalty = 0, log_likelihood = 0;
        for (size_t k = 0; k < count; k++) {
            for (size_t d = 0, j = k * dims; d < dims; d++, j++) {
                a[j] = float(__builtin_sqrt(0.5 / model.variances[j]));
                means[j] = float(model.means[j]);
                b[j] = a[j] * means[j];
                penalty += prior.variances[d] * a[j] * a[j];
            }
            const double normaliser = log_constant(0, a + k * dims, 1, dims);
            constants[k] = float(normaliser + __builtin_log(max(model.weights[k], 1e-300)));
            penalty -= normaliser;
        }
        fill(sums, count * sums_each, 0.0f);
        for (size_t tile = 0; tile < tile_count(sample); tile++) {
            tile_distances<true>(tile_of(sample, tile), dims, a, b, count, scores);
            log_likelihood += weigh_tile(constants, count, sample.weights + tile * TILE, scores);
            for (size_t k = 0; k < count; k++)
                add_tile(tile_of(sample, tile), dims, means + k * dims, scores + k * TILE, sums + k * sums_each);
        }
        for (size_t k = 0; k < count; k++) {
            const float* own = sums + k * sums_each;
            const double n = model.weights[k] = sum_of(load(own));
            for (size_t d = 0, j = k * dims; d < dims && n > 0; d++, j++) {
                const double first = sum_of(load(own + (1 + 2 * d) * LANES));
                const double second = sum_of(load(own + (2 + 2 * d) * LANES));
                model.means[j] = means[j] + first / n;
                const double scatter = max(second - first * first / n, 0.0) + prior.weight * prior.variances[d];
                model.variances[j] = max(scatter / (n + prior.weight), prior.floors[d]);
            }
        }
        const double gain_before = gain;
        gain = log_likelihood - prior.weight * penalty - objective;
        objective = log_likelihood - prior.weight * penalty;
        const bool little_to_come = gain <= 0 || (gain < tolerance && gain * gain < tolerance * (gain_before - gain));
        if (little_to_come || --most_passes <= 0) return log_likelihood;
    }
}

}  // namespace
}  // namespace bagmix
