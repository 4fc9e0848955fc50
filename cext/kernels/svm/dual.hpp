// One two-class SVM on a Gram matrix K, by sequential minimal optimisation (Platt; Fan, Chen and Lin).
//
// With labels y = +-1, the signed multipliers b minimise b.K b / 2 - y.b, where sum b = 0 and each b_i lies between 0
// and C y_i. The residuals r = y - K b are minus the gradient. A step moves an amount from b_j to b_i. Unless a limit
// stops it, the best amount is (r_i - r_j) / q, with q = K_ii + K_jj - 2 K_ij, and it gains (r_i - r_j)^2 / 2 q. So i
// is the row of highest residual that can rise, and j the one of most gain that can fall. At the optimum no such pair
// has r_i > r_j, and the intercept lies between the two sides' residuals.
//
// The squared losses are this problem with a ridge on K's diagonal and no upper limit: see classify/svm/dual.py.
// A row whose C is 0 takes no part, but its residual is kept up. That gives cross-validation its held-out scores.
#pragma once
#include "kernels/api.h"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

constexpr float DUAL_TOLERANCE = 1e-3f;

struct Highest {
    vfloat values = splat(-INFINITE);
    vint places{};

    INLINE void offer(vfloat v, int first) {
        places = v > values ? first + vint{} : places;
        values = max(v, values);
    }

    // Of equal values it takes the first, so the width of a vector changes nothing.
    INLINE int place() const {
        const float top = max_of(values);
        int found = INT32_MAX;
        for (int lane = 0; lane < LANES; lane++) found = values[lane] == top ? min(found, places[lane] + lane) : found;
        return found;
    }
};

size_t dual_scratch(int n) { return 2 * size_t(n + PAD); }

// `limits` are C y, and `residuals` and `diagonal` are padded. Goes on from the multipliers and residuals that it is
// given, and writes the intercept. Returns whether it reached the optimum.
bool solve_dual(const float* gram, const float* diagonal, int n, const double* limits, int most_steps,
                double* multipliers, float* residuals, double* intercept, float* scratch) {
    float *cannot_rise = scratch, *cannot_fall = scratch + n + PAD;  // 0, or infinity
    const auto room_above = [&](int i) { return max(limits[i], 0.0) - multipliers[i]; };
    const auto room_below = [&](int i) { return multipliers[i] - min(limits[i], 0.0); };
    const auto mark = [&](int i) {
        cannot_rise[i] = room_above(i) > 0 ? 0 : INFINITE;
        cannot_fall[i] = room_below(i) > 0 ? 0 : INFINITE;
    };
    fill(scratch, dual_scratch(n), INFINITE);
    for (int i = 0; i < n; i++) mark(i);

    const float *row_i = gram, *row_j = gram;
    float amount = 0, highest, lowest;
    for (;; most_steps--) {
        Highest rising;
        vfloat least = splat(INFINITE);
        for (int k = 0; k < n; k += LANES) {  // the last step's update, and the search for the next i
            const vfloat change = load_first(row_i + k, n - k) - load_first(row_j + k, n - k);
            const vfloat residual = load(residuals + k) - amount * change;
            store(residuals + k, residual);
            rising.offer(residual - load(cannot_rise + k), k);
            least = min(residual + load(cannot_fall + k), least);
        }
        highest = max_of(rising.values), lowest = -max_of(-least);
        if (!(highest - lowest >= DUAL_TOLERANCE) || most_steps == 0) break;

        const int i = rising.place();
        const float flattest = max(1e-7f * diagonal[i], 1e-30f);  // equal rows have q = 0, or less by rounding
        row_i = gram + size_t(i) * n;
        Highest gains;
        for (int k = 0; k < n; k += LANES) {
            const vfloat gap = max(highest - load(residuals + k) - load(cannot_fall + k), vfloat{});
            const vfloat q = diagonal[i] + load(diagonal + k) - 2.0f * load_first(row_i + k, n - k);
            gains.offer(gap * gap / max(q, splat(flattest)), k);
        }
        const int j = min(gains.place(), n - 1);
        row_j = gram + size_t(j) * n;
        const double best = double(highest - residuals[j]) / max(diagonal[i] + diagonal[j] - 2 * row_i[j], flattest);
        const double above = room_above(i), below = room_below(j), moved = min(best, min(above, below));
        multipliers[i] = moved == above ? max(limits[i], 0.0) : multipliers[i] + moved;
        multipliers[j] = moved == below ? min(limits[j], 0.0) : multipliers[j] - moved;
        mark(i), mark(j);
        amount = float(moved);
    }
    // If one side is empty, as when all the rows have one label, the other's nearest residual serves.
    *intercept = highest == -INFINITE ? lowest : lowest == INFINITE ? highest : (double(highest) + lowest) / 2;
    return !(highest - lowest >= DUAL_TOLERANCE);
}

}  // namespace
}  // namespace bagmix
