// Reduces a mixture by merging the cheapest pair of components, again and again. A merged pair keeps its weight, mean
// and variance: with w = w1 + w2, f = w2 / w and the gap g = mean2 - mean1,
//
//     mean = mean1 + f g,    variance = (1 - f) variance1 + f variance2 + f (1 - f) g^2.
//
// For centres the cost is the rise in inertia, w f (1 - f) |g|^2 (Ward). For Gaussians it is Runnalls' bound on the
// log-likelihood lost, (w log |variance| - w1 log |variance1| - w2 log |variance2|) / 2.
#pragma once
#include "kernels/api.h"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

// The sum of log term(d). One logarithm serves four terms, whose product cannot overflow a double.
template <class Term>
INLINE double log_of_product(int dims, Term term) {
    double sum = 0;
    for (int first = 0; first < dims; first += 4) {
        double product = 1;
        for (int d = first; d < min(first + 4, dims); d++) product *= term(d);
        sum += __builtin_log(product);
    }
    return sum;
}

struct Pair {
    Components model;
    size_t one, other;  // where each one's columns start
    double weight, fraction;

    Pair(Components model, int dims, size_t i, size_t j)
        : model(model), one(i * dims), other(j * dims), weight(model.weights[i] + model.weights[j]),
          fraction(weight > 0 ? model.weights[j] / weight : 0) {}

    INLINE double gap(int d) const { return model.means[other + d] - model.means[one + d]; }
    INLINE double variance(int d) const {
        const double* own = model.variances + d;
        return (1 - fraction) * (own[one] + fraction * gap(d) * gap(d)) + fraction * own[other];
    }
};

size_t merge_scratch(int count) { return 2 * size_t(count) * (count + 1); }

// Leaves `target` components. A pair takes the lower of its places, and the weight at the other becomes -1.
void merge_down(Components model, int dims, int target, float* scratch) {
    const size_t count = model.count;
    double* costs = reinterpret_cast<double*>(scratch);  // of i and j at [j][i], for i < j
    double* volumes = costs + count * count;             // w log |variance|
    const auto measure = [&](size_t k) {
        if (model.variances)
            volumes[k] = model.weights[k] * log_of_product(dims, [&](int d) { return model.variances[k * dims + d]; });
    };
    const auto price = [&](size_t i, size_t j) {
        const Pair pair(model, dims, i, j);
        double cost = 0;
        if (model.variances) {
            cost = pair.weight * log_of_product(dims, [&](int d) { return pair.variance(d); });
            cost -= volumes[i] + volumes[j];
        } else {
            for (int d = 0; d < dims; d++) cost += pair.gap(d) * pair.gap(d);
            cost *= pair.weight * pair.fraction * (1 - pair.fraction);
        }
        costs[j * count + i] = min(cost, 1e300);
    };
    for (size_t j = 0; j < count; j++) {
        measure(j);
        for (size_t i = 0; i < j; i++) price(i, j);
    }
    for (int left = count; left > target; left--) {
        size_t kept = 0, gone = 0;
        double least = INFINITE;
        for (size_t j = 0; j < count; j++)
            for (size_t i = 0; i < j && model.weights[j] >= 0; i++)
                if (costs[j * count + i] < least) least = costs[j * count + i], kept = i, gone = j;
        const Pair pair(model, dims, kept, gone);
        for (int d = 0; d < dims; d++) {
            if (model.variances) model.variances[pair.one + d] = pair.variance(d);
            model.means[pair.one + d] += pair.fraction * pair.gap(d);
        }
        model.weights[kept] = pair.weight;
        model.weights[gone] = -1;
        measure(kept);
        for (size_t k = 0; k < count; k++) {
            if (k > gone) costs[k * count + gone] = INFINITE;
            if (k != kept && model.weights[k] >= 0) price(min(k, kept), max(k, kept));
        }
    }
}

}  // namespace
}  // namespace bagmix
