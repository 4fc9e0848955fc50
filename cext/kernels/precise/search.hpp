// One model of a search: each starting partition gets a lap of EM, and the best runs on until a pass gains under `tol`
// nats a row. A search makes thousands of passes over a small sample, each far shorter than a call from Python.
//
// The guard is that of families/guard.py: a component of n rows borrows p / (n + p) of the pooled covariance, where
// p = prior_rows exp(-n / fading_rows).
#pragma once
#include "kernels/precise/constrain.hpp"
#include "kernels/precise/expect.hpp"

namespace bagmix {
namespace {

constexpr int SWEEPS_A_PASS = 2;  // the axes need only improve, since the next pass goes on from them
constexpr double LEAST_ROWS = 1e-3;

size_t search_scratch(int components, int dims, bool correlated) {
    const size_t size = size_t(dims) * (correlated ? dims : 1), model = components * (1 + dims + size);
    return expect_scratch(components, dims, correlated) + constrain_scratch(components, dims, correlated) + 4 * model + 2 * size + components;
}

class SearchEM {
  public:
    SearchEM(const SearchRows& rows, Constraint family, int components, double* scratch)
        : rows(rows), family(family), correlated(family.axes != 'I'), count(components), dims(rows.dims),
          size(correlated ? dims * dims : dims), tile(components, rows.dims, correlated, scratch) {
        scratch += expect_scratch(components, rows.dims, correlated);
        const auto take = [&](size_t length) { return (scratch += length) - length; };
        weights = take(count), means = take(count * dims), covariances = take(count * size);
        sums.counts = take(count), sums.first = take(count * dims), sums.second = take(count * size);
        constants = take(count), whiteners = take(count * size), for_gaps = take(count * size);
        pooled = take(size), factor = take(size), for_constraint = scratch;
        mixture = {components, rows.dims, correlated, means, whiteners, constants, rows.has_gaps ? for_gaps : nullptr};
    }

    bool start_from(const int32_t* labels) {
        fill(means, count * dims, 0.0);
        for (int i = 0; i < rows.n; i++) copy(rows.filled + i * dims, dims, means + labels[i] * dims);
        clear_sums();
        for (int first = 0; first < rows.n; first += TILE) {
            tile.read(rows.filled + first * dims, min(TILE, rows.n - first), false);
            fill(tile.shares, count * TILE, 0.0);
            for (int i = 0; i < tile.n; i++) tile.shares[size_t(labels[first + i]) * TILE + i] = 1;
            tile.accumulate(mixture, rows.weights + first, sums);
        }
        return maximise(false);
    }

    // Returns the log-likelihood before the last M step, or -infinity if a component has emptied.
    double run(int most_passes, double tol, int& passes) {
        double score = -__builtin_inf(), gain = __builtin_inf();
        for (int pass = 0; pass < most_passes && !(__builtin_fabs(gain) < tol * rows.n); pass++, passes++) {
            if (!prepare()) return -__builtin_inf();
            clear_sums();
            const double last = score;
            score = assign_rows([&](int first) { tile.accumulate(mixture, rows.weights + first, sums); });
            gain = score - last;
            if (!maximise(true)) return -__builtin_inf();
        }
        return score;
    }

    void write(SearchFit& fit) const {
        copy(weights, count, fit.weights), copy(means, count * dims, fit.means), copy(covariances, count * size, fit.covariances);
    }

    void resume(const SearchFit& fit) {
        copy(fit.weights, count, weights), copy(fit.means, count * dims, means), copy(fit.covariances, count * size, covariances);
    }

    void finish(SearchFit& fit) {
        if (!prepare()) return;
        write(fit);
        fit.log_likelihood = assign_rows([&](int first) {
            for (int i = 0; i < tile.n; i++) {
                size_t best = 0;
                for (size_t k = 1; k < count; k++) best = tile.shares[k * TILE + i] > tile.shares[best * TILE + i] ? k : best;
                fit.labels[first + i] = int32_t(best);
                fit.doubt += rows.weights[first + i] * __builtin_log(tile.totals[i]);
            }
        });
    }

  private:
    const SearchRows& rows;
    const Constraint family;
    const bool correlated;
    const size_t count, dims, size;
    PreciseTile tile;
    PreciseMixture mixture;
    PreciseOutput sums{};
    double *weights, *means, *covariances, *constants, *whiteners, *for_gaps, *pooled, *factor, *for_constraint;

    static void copy(const double* from, size_t length, double* to) { __builtin_memcpy(to, from, length * sizeof *to); }

    void clear_sums() { fill(sums.counts, count * (1 + dims + size), 0.0); }

    template <class Work>
    double assign_rows(Work after_tile) {
        double score = 0;
        for (int first = 0; first < rows.n; first += TILE) {
            tile.read(rows.values + first * dims, min(TILE, rows.n - first), true);
            tile.assign(mixture);
            for (int i = 0; i < tile.n; i++) score += rows.weights[first + i] * (tile.best[i] + __builtin_log(tile.totals[i]));
            after_tile(first);
        }
        return score;
    }

    bool prepare() {
        for (size_t k = 0; k < count; k++) {
            double* const whitener = whiteners + k * size;
            if (correlated) {
                copy(covariances + k * size, size, factor);
                if (!cholesky(factor, int(dims))) return false;
                invert_factor(factor, int(dims), whitener);
                if (rows.has_gaps) PreciseTile::precision_of(whitener, dims, for_gaps + k * size);
            } else {
                for (size_t d = 0; d < dims; d++) whitener[d] = 1 / __builtin_sqrt(covariances[k * dims + d]);
                for (size_t d = 0; rows.has_gaps && d < dims; d++) for_gaps[k * dims + d] = 2 * __builtin_log(whitener[d]) - LOG_TWO_PI;
            }
            constants[k] = __builtin_log(weights[k]) + sum_of_logs(whitener, int(dims), correlated ? dims + 1 : 1) - dims * LOG_TWO_PI / 2;
        }
        return true;
    }

    bool maximise(bool has_axes) {
        fill(pooled, size, 0.0);
        for (size_t k = 0; k < count; k++) {
            if (!(sums.counts[k] > LEAST_ROWS)) return false;
            double *const shift = sums.first + k * dims, *const own = sums.second + k * size, scale = 1 / sums.counts[k];
            weights[k] = sums.counts[k] / rows.n;
            for (size_t d = 0; d < dims; d++) means[k * dims + d] += shift[d] *= scale;
            for (size_t a = 0; a < dims; a++) {
                if (!correlated) own[a] = own[a] * scale - shift[a] * shift[a];
                for (size_t b = 0; correlated && b <= a; b++) own[a * dims + b] = own[a * dims + b] * scale - shift[a] * shift[b];
            }
            if (correlated) mirror_lower_triangle(own, dims);
            subtract_multiple(-weights[k], own, size, pooled);
        }
        if (has_axes) copy(covariances, size, factor);
        for (size_t k = 0; k < count; k++) {
            const double prior = rows.prior_rows * __builtin_exp(-sums.counts[k] / rows.fading_rows);
            const double borrowed = prior / (sums.counts[k] + prior), *own = sums.second + k * size;
            for (size_t i = 0; i < size; i++) covariances[k * size + i] = own[i] + borrowed * (pooled[i] - own[i]);
        }
        constrain(family, int(count), int(dims), weights, rows.floors, has_axes ? factor : nullptr, SWEEPS_A_PASS, covariances,
                  for_constraint);
        return true;
    }
};

// The rows' weights have a mean of 1. The log-likelihood is -infinity if no start keeps all its components.
void search_fit(const SearchRows& rows, Constraint family, const int32_t* starts, int n_starts, int lap, int most_passes,
                double tol, SearchFit& fit, double* scratch) {
    SearchEM em(rows, family, fit.components, scratch);
    double best = fit.log_likelihood = -__builtin_inf();
    fit.doubt = 0, fit.passes = 0;
    for (size_t start = 0; start < size_t(n_starts); start++) {
        if (!em.start_from(starts + start * rows.n)) continue;
        if (const double score = em.run(lap, tol, fit.passes); score > best) best = score, em.write(fit);
    }
    if (!(best > -__builtin_inf())) return;
    em.resume(fit);
    if (em.run(most_passes, tol, fit.passes) > -__builtin_inf()) em.finish(fit);
}

}  // namespace
}  // namespace bagmix
