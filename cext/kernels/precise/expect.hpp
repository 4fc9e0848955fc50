// The E step in float64, for rows that may have gaps (Ghahramani and Jordan, 1994).
//
// Let z = x - mean have observed part o and missing part m, under a component of precision P. Given z_o, the missing
// part is Gaussian with covariance C = 1 / P_mm and mean -C P_mo z_o. Put that mean in the gaps, and call the row z*.
// Since p(z*) = p(z_o) p(z*_m | z_o), and the last factor is a Gaussian's peak,
//     log p(z_o) = log p(z*) + log det(2 pi C) / 2.
// So a filled row is scored like any other. Its expected statistics are z*, and z* z*' with C added in the gaps. Only a
// matrix as small as the gaps is factorised, and neighbouring rows with the same gaps share it.
//
// Rows lie across the lanes, a tile at a time.
#pragma once
#include "kernels/mixtures/full/cholesky.hpp"
#include "kernels/precise/api.h"
#include "simd/doubles.hpp"

namespace bagmix {
namespace {

constexpr int STRIP = 4 * DOUBLE_LANES;  // rows that are worked on together
constexpr double LOG_TWO_PI = 1.8378770664093453;
constexpr double FARTHEST = 1e300;  // a squared distance that overflows counts as this

size_t expect_scratch(int components, int dims, bool correlated) {
    return (size_t(3) * dims + components + 6) * TILE + correlated * size_t(3) * dims * dims + 2 * size_t(dims);
}

class PreciseTile {
  public:
    int n = 0, width = 0;   // the rows, and those with padding
    double* shares;         // [components][TILE]: scores, then responsibilities
    double *best, *totals;  // a row's log-likelihood is best + log total, and its greatest responsibility 1 / total

    PreciseTile(int components, int dims, bool correlated, double* scratch) : dims(dims) {
        const auto take = [&](size_t size) { return (scratch += size) - size; };
        columns = take(this->dims * TILE), offsets = take(this->dims * TILE), weighted = take(TILE);
        shares = take(size_t(components) * TILE), best = take(TILE), totals = take(TILE), added = take(TILE);
        first_gap = reinterpret_cast<int32_t*>(take(2 * TILE)), gaps = reinterpret_cast<int32_t*>(take(this->dims * TILE));
        pulls = take(dims), row_offsets = take(dims);
        const size_t area = correlated * this->dims * dims;
        factor = take(area), inverse = take(area), conditional = take(area);
    }

    // Returns the first row that holds infinity or a forbidden gap, or else -1.
    int read(const double* rows, int count, bool allows_gaps) {
        n = count, width = (n + STRIP - 1) / STRIP * STRIP, n_gaps = 0;
        for (int i = 0; i < n; i++) {
            first_gap[i] = n_gaps;
            for (size_t d = 0; d < dims; d++) {
                const double value = columns[d * TILE + i] = rows[i * dims + d];
                if (__builtin_fabs(value) < __builtin_inf()) continue;
                if (value == value || !allows_gaps) return i;
                gaps[n_gaps++] = int32_t(d);
            }
        }
        first_gap[n] = n_gaps;
        for (size_t d = 0; d < dims; d++) fill(columns + d * TILE + n, width - n, 0.0);
        return -1;
    }

    void assign(const PreciseMixture& mixture) {
        for (int k = 0; k < mixture.components; k++) {
            if (mixture.correlated) score_correlated(mixture, k);
            else if (n_gaps) score_independent<true>(mixture, k);
            else score_independent<false>(mixture, k);
        }
        for (int i = 0; i < width; i += DOUBLE_LANES) {
            vdouble highest = doubles_at(shares + i), total{};
            double* const end = shares + size_t(mixture.components) * TILE;
            for (double* at = shares + i; at < end; at += TILE) highest = max(doubles_at(at), highest);
            for (double* at = shares + i; at < end; at += TILE) {
                store(at, exp_of_negative(doubles_at(at) - highest));
                total += doubles_at(at);
            }
            const vdouble scale = 1 / total;
            for (double* at = shares + i; at < end; at += TILE) store(at, doubles_at(at) * scale);
            store(best + i, highest), store(totals + i, total);
        }
    }

    // Only lower triangles are added to. It leaves the responsibilities multiplied by the weights.
    void accumulate(const PreciseMixture& mixture, const double* weights, const PreciseOutput& out) {
        for (size_t k = 0; k < size_t(mixture.components); k++) {
            double* const r = shares + k * TILE;
            for (int i = 0; weights && i < n; i++) r[i] *= weights[i];
            fill(r + n, width - n, 0.0);
            vdouble count{};
            for (int i = 0; i < width; i += DOUBLE_LANES) count += doubles_at(r + i);
            if (!(total_of(count) > 0)) continue;
            out.counts[k] += total_of(count);
            double* const second = out.second + k * dims * (mixture.correlated ? dims : 1);
            if (mixture.correlated) add_products(mixture, k, r, out.first + k * dims, second);
            else add_squares(mixture, k, r, out.first + k * dims, second);
        }
    }

    void fill_gaps(const PreciseMixture& mixture, double* rows) {
        for_each_gap([&](int i, size_t d) { rows[i * dims + d] = 0; });
        for (size_t k = 0; n_gaps && k < size_t(mixture.components); k++) {
            find_offsets(mixture, k);
            const double* mean = mixture.means + k * dims;
            for_each_gap([&](int i, size_t d) { rows[i * dims + d] += shares[k * TILE + i] * (mean[d] + offsets[d * TILE + i]); });
        }
    }

  private:
    const size_t dims;
    int n_gaps = 0;
    int32_t *first_gap, *gaps;  // for each row, where its missing columns begin in the list of them
    double *columns, *offsets, *weighted, *added, *factor, *inverse, *conditional, *pulls, *row_offsets;

    template <class Work>
    INLINE void for_each_gap(Work work) const {
        for (int i = 0; n_gaps && i < n; i++)
            for (int gap = first_gap[i]; gap < first_gap[i + 1]; gap++) work(i, gaps[gap]);
    }

    INLINE void store_scores(const PreciseMixture& mixture, size_t k, int i, const vdouble (&distances)[4]) {
        UNROLLED for (int v = 0; v < 4; v++)
            store(shares + k * TILE + i + v * DOUBLE_LANES, mixture.constants[k] - 0.5 * min(distances[v], vdouble{} + FARTHEST));
    }

    template <bool HAS_GAPS>
    void score_independent(const PreciseMixture& mixture, size_t k) {
        const double *mean = mixture.means + k * dims, *whitener = mixture.whiteners + k * dims;
        for (int i = 0; i < width; i += STRIP) {
            vdouble distances[4] = {};
            for (size_t d = 0; d < dims; d++)
                UNROLLED for (int v = 0; v < 4; v++) {
                    const vdouble z = (doubles_at(columns + d * TILE + i + v * DOUBLE_LANES) - mean[d]) * whitener[d];
                    if constexpr (HAS_GAPS) distances[v] += z == z ? z * z : vdouble{} + mixture.for_gaps[k * dims + d];
                    else distances[v] += z * z;
                }
            store_scores(mixture, k, i, distances);
        }
    }

    void score_correlated(const PreciseMixture& mixture, size_t k) {
        find_offsets(mixture, k);
        const double* whitener = mixture.whiteners + k * dims * dims;
        for (int i = 0; i < width; i += STRIP) {
            vdouble distances[4];
            UNROLLED for (int v = 0; v < 4; v++) distances[v] = doubles_at(added + i + v * DOUBLE_LANES);
            for_tiles<3>(int(dims), [&](size_t first, auto size) {
                constexpr int SIZE = decltype(size)::value;
                vdouble z[SIZE][4] = {};
                for (size_t d = 0; d < first + SIZE; d++)
                    UNROLLED for (int v = 0; v < 4; v++) {
                        const vdouble offset = doubles_at(offsets + d * TILE + i + v * DOUBLE_LANES);
                        UNROLLED for (int j = 0; j < SIZE; j++) z[j][v] += offset * whitener[(first + j) * dims + d];
                    }
                UNROLLED for (int j = 0; j < SIZE; j++)
                    UNROLLED for (int v = 0; v < 4; v++) distances[v] += z[j][v] * z[j][v];
            });
            store_scores(mixture, k, i, distances);
        }
    }

    // Sets z*, and in `added` -log det(2 pi C). With responsibilities, it adds r C to the second moments.
    void find_offsets(const PreciseMixture& mixture, size_t k, const double* r = nullptr, double* second = nullptr) {
        for (size_t d = 0; d < dims; d++)
            for (int i = 0; i < width; i += DOUBLE_LANES) {
                const vdouble z = doubles_at(columns + d * TILE + i) - mixture.means[k * dims + d];
                store(offsets + d * TILE + i, z == z ? z : vdouble{});
            }
        fill(added, width, 0.0);
        if (!n_gaps || !mixture.correlated) return;
        const double* precision = mixture.for_gaps + k * dims * dims;
        const int32_t* factorised = nullptr;
        int n_factorised = 0;
        double log_determinant = 0;
        for (int i = 0; i < n; i++) {
            const int32_t* missing = gaps + first_gap[i];
            const int m = first_gap[i + 1] - first_gap[i];
            if (!m || (r && !r[i])) continue;
            if (m != n_factorised || __builtin_memcmp(missing, factorised, m * sizeof *missing))
                log_determinant = find_conditional(precision, factorised = missing, n_factorised = m);
            added[i] = log_determinant - m * LOG_TWO_PI;
            for (size_t d = 0; d < dims; d++) row_offsets[d] = offsets[d * TILE + i];
            for (int a = 0; a < m; a++) {
                double pull = 0;
                for (size_t d = 0; d < dims; d++) pull += precision[missing[a] * dims + d] * row_offsets[d];
                pulls[a] = pull;
            }
            for (int a = 0; a < m; a++) {
                double offset = 0;
                for (int b = 0; b < m; b++) offset -= conditional[size_t(a) * m + b] * pulls[b];
                offsets[size_t(missing[a]) * TILE + i] = offset;
                for (int b = 0; r && b <= a; b++) second[missing[a] * dims + missing[b]] += r[i] * conditional[size_t(a) * m + b];
            }
        }
    }

    // Sets C, and returns log det P_mm. Should rounding leave that singular, its diagonal serves.
    double find_conditional(const double* precision, const int32_t* missing, size_t m) {
        for (bool whole : {true, false}) {
            for (size_t a = 0; a < m; a++)
                for (size_t b = a; b < m; b++) factor[a * m + b] = whole || a == b ? precision[missing[a] * dims + missing[b]] : 0;
            if (cholesky(factor, int(m))) break;
        }
        invert_factor(factor, int(m), inverse);
        precision_of(inverse, m, conditional);
        return 2 * sum_of_logs(factor, int(m), m + 1);
    }

    void add_squares(const PreciseMixture& mixture, size_t k, const double* r, double* first, double* second) const {
        for (size_t d = 0; d < dims; d++) {
            vdouble sums[2] = {}, squares[2] = {};
            for (int i = 0; i < width; i += 2 * DOUBLE_LANES)
                UNROLLED for (int v = 0; v < 2; v++) {
                    vdouble z = doubles_at(columns + d * TILE + i + v * DOUBLE_LANES) - mixture.means[k * dims + d];
                    z = z == z ? z : vdouble{};
                    const vdouble share = z * doubles_at(r + i + v * DOUBLE_LANES);
                    sums[v] += share, squares[v] += share * z;
                }
            first[d] += total_of(sums[0] + sums[1]), second[d] += total_of(squares[0] + squares[1]);
        }
        for_each_gap([&](int i, size_t d) {
            const double whitener = mixture.whiteners[k * dims + d];
            second[d] += r[i] / (whitener * whitener);
        });
    }

    void add_products(const PreciseMixture& mixture, size_t k, const double* r, double* first, double* second) {
        find_offsets(mixture, k, r, second);
        for (size_t a = 0; a < dims; a++) {
            vdouble sum{};
            for (int i = 0; i < width; i += DOUBLE_LANES) {
                store(weighted + i, doubles_at(offsets + a * TILE + i) * doubles_at(r + i));
                sum += doubles_at(weighted + i);
            }
            first[a] += total_of(sum);
            for_tiles<6>(int(a) + 1, [&](size_t b, auto size) {
                constexpr int SIZE = decltype(size)::value;
                vdouble sums[SIZE] = {};
                for (int i = 0; i < width; i += DOUBLE_LANES)
                    UNROLLED for (int j = 0; j < SIZE; j++) sums[j] += doubles_at(weighted + i) * doubles_at(offsets + (b + j) * TILE + i);
                UNROLLED for (int j = 0; j < SIZE; j++) second[a * dims + b + j] += total_of(sums[j]);
            });
        }
    }

  public:
    // W'W, from a lower triangle W.
    static void precision_of(const double* whitener, size_t size, double* precision) {
        fill(precision, size * size, 0.0);
        for (size_t j = 0; j < size; j++)
            for (size_t a = 0; a <= j; a++)
                subtract_multiple(-whitener[j * size + a], whitener + j * size, j + 1, precision + a * size);
    }
};

INLINE void mirror_lower_triangle(double* matrix, size_t dims) {
    for (size_t a = 0; a < dims; a++)
        for (size_t b = 0; b < a; b++) matrix[b * dims + a] = matrix[a * dims + b];
}

// Returns the first row that cannot be scored, or -1.
int expect(const PreciseMixture& mixture, const double* rows, int n, const double* weights, const PreciseOutput& out,
           double* scratch) {
    const size_t dims = mixture.dims, components = mixture.components;
    PreciseTile tile(mixture.components, mixture.dims, mixture.correlated, scratch);
    for (int first = 0; first < n; first += TILE) {
        if (const int bad = tile.read(rows + first * dims, min(TILE, n - first), mixture.for_gaps); bad >= 0) return first + bad;
        tile.assign(mixture);
        for (int i = 0; out.log_likelihoods && i < tile.n; i++)
            out.log_likelihoods[first + i] = tile.best[i] + __builtin_log(tile.totals[i]);
        for (int i = 0; out.responsibilities && i < tile.n; i++)
            for (size_t k = 0; k < components; k++) out.responsibilities[(first + i) * components + k] = tile.shares[k * TILE + i];
        if (out.filled) tile.fill_gaps(mixture, out.filled + first * dims);
        if (out.counts) tile.accumulate(mixture, weights ? weights + first : nullptr, out);
    }
    for (size_t k = 0; out.counts && mixture.correlated && k < components; k++)
        mirror_lower_triangle(out.second + k * dims * dims, dims);
    return -1;
}

}  // namespace
}  // namespace bagmix
