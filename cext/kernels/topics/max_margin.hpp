// One pass of dual coordinate descent for the Crammer-Singer SVM,
//
//     minimise  |W|^2 / 2 + C sum_i max_c ([c != y_i] + w_c . x_i - w_y . x_i),    where W = sum_i a_i x_i'.
//
// Given the other rows, with A = |x_i|^2 and B_c = w_c . x_i + [c != y_i] - A a_ic, row i's multipliers minimise
// A |a|^2 / 2 + B . a subject to sum a = 0 and a_c <= C [c = y_i]. So a_c = min(limit_c, (t - B_c) / A) for the t that
// makes them sum to zero. Starting with none at its limit, t only rises as those that pass theirs are pinned.
#pragma once
#include "simd/vector.hpp"

namespace bagmix {
namespace {

// Returns the largest change in a score. `B` is room for `classes` values.
double max_margin_pass(const double* rows, int n, int dims, const int32_t* labels, const int32_t* order, int classes,
                       double C, double* __restrict multipliers, double* __restrict weights, double* __restrict B) {
    double largest_change = 0;
    for (int place = 0; place < n; place++) {
        const int label = labels[order[place]];
        const double* x = rows + size_t(order[place]) * dims;
        double* a = multipliers + size_t(order[place]) * classes;
        double A = 0;
        for (int d = 0; d < dims; d++) A += x[d] * x[d];
        if (!(A > 0)) continue;
        for (int c = 0; c < classes; c++) B[c] = (c != label) - A * a[c];
        for (int d = 0; d < dims; d++)
            for (int c = 0; c < classes; c++) B[c] += weights[size_t(d) * classes + c] * x[d];

        const auto limit = [&](int c) { return c == label ? C : 0.0; };
        double t = -INFINITE;
        for (int round = 0; round < classes; round++) {
            double total = 0;
            int free = 0;
            for (int c = 0; c < classes; c++) {
                const bool pinned = t - B[c] >= A * limit(c);
                total += pinned ? -A * limit(c) : B[c];
                free += !pinned;
            }
            if (!free || total / free <= t) break;
            t = total / free;
        }
        for (int c = 0; c < classes; c++) {
            const double change = min(limit(c), (t - B[c]) / A) - a[c];
            if (__builtin_fabs(change) * A < 1e-12) continue;
            a[c] += change;
            for (int d = 0; d < dims; d++) weights[size_t(d) * classes + c] += change * x[d];
            largest_change = max(largest_change, __builtin_fabs(change) * A);
        }
    }
    return largest_change;
}

}  // namespace
}  // namespace bagmix
