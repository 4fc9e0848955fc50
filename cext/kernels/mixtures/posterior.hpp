// The E step: each row's log-likelihood, best component and sparse responsibilities.
//
// With s_k = log(w_k N(x; mean_k, variance_k)) and top = max s_k, a component is kept if s_k >= top - cutoff, and
//
//     log p(x) = top + log sum exp(s_k - top),    responsibility_k = exp(s_k - top) / sum,
//
// summed over the kept ones. The rest hold under K exp(-cutoff) of the row's mass. A cutoff of 0 keeps
// the best alone. The dense path computes every s_k. The screened path bounds them all cheaply, and computes
// only those whose bound reaches top - cutoff; where that is too many, it hands over to the dense path. The
// bound is statistical, so on rare rows the screened path misses a component that should have been kept.
//
// Scores are computed in float32 from y = x - centre, as constant - |a y - b|^2 (see pack.hpp). Rounding y and b moves
// that vector by up to ROUNDING |b|, where |b|, the component's reach, is its distance from the common centre in its
// own deviations. A component is remote if |b|^2 > remote_square + remote_ratio |a y - b|^2: Gaussians set the first
// term, and k-means, which has no deviations, the second. Where a remote component could be kept, it is scored again
// from x - mean, taken in float64. So a row's result is accurate wherever the components lie.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/few_components.hpp"
#include "kernels/mixtures/offsets.hpp"
#include "kernels/mixtures/pack.hpp"
#include "kernels/mixtures/screen.hpp"
#include "simd/math.hpp"

namespace bagmix {
namespace {

constexpr int SCORE_ROWS = 48;  // rows whose scores against all components are held at once
constexpr float ROUNDING = 0x1p-21f;
constexpr int DENSE_TILE_ROWS = REGISTERS == 32 ? 8 : 4;

// Collects each row's candidate components and their scores, then keeps those within the cutoff and normalises them.
// The scores wait in the place that the responsibilities will take.
struct PosteriorWriter {
    Rows input;
    float cutoff;
    double* log_likelihood;
    int32_t* best;
    Pairs out;
    int rows = 0, end = 0;

    INLINE void add(int component, float score) {
        out.component[end] = component;
        out.responsibility[end++] = score;
    }

    INLINE void finish_row(float top) {
        const int first = out.start[rows], candidates = end;
        int winner = -1;
        end = first;
        for (int j = first; j < candidates; j++) {
            const float below_top = out.responsibility[j] - top;
            winner = winner < 0 && below_top == 0 ? out.component[j] : winner;
            out.component[end] = out.component[j];
            out.responsibility[end] = below_top;
            end += below_top >= -cutoff;
        }
        best[rows] = max(winner, 0);
        if (cutoff == 0) {
            end = min(end, first + 1);
            out.responsibility[first] = 1;
            log_likelihood[rows] = top;
        } else log_likelihood[rows] = double(top) + __builtin_logf(normalise(first));
        out.start[++rows] = end;
    }

    // Returns the sum that it divided by.
    INLINE float normalise(int first) {
        vfloat sums{};
        for (int j = first; j < end; j += LANES) {
            const vfloat ratio = exp(lane_numbers() + j < end ? load(out.responsibility + j) : splat(-INFINITE));
            store(out.responsibility + j, ratio);
            sums += ratio;
        }
        const float sum = sum_of(sums), inverse = 1 / sum;
        for (int j = first; j < end; j += LANES) store(out.responsibility + j, load(out.responsibility + j) * inverse);
        return sum;
    }
};

// Returns whether the row is finite.
INLINE bool centre_row(const Mixture& m, const float* row, float* centred) {
    vfloat zero_if_finite{};
    for (int d = 0; d < m.padded_dims; d += LANES) {
        const vfloat x = load_first(row + min(d, m.dims), m.dims - d);
        zero_if_finite += x * 0.0f;
        store(centred + d, x - load(m.centre + d));
    }
    return sum_of(zero_if_finite) == 0;
}

// Centres `count` rows from `first` on, and returns the first that is not finite, or -1.
INLINE int centre_rows(const Mixture& m, Rows rows, size_t first, int count, float* centred) {
    const size_t width = m.padded_dims;
    if (!rows.wide) {
        const float* values = static_cast<const float*>(rows.values) + first * m.dims;
        for (int i = 0; i < count; i++)
            if (!centre_row(m, values + size_t(i) * m.dims, centred + i * width)) return i;
        return -1;
    }
    for (int i = 0; i < count; i++) {
        fill(centred + (i + 1) * width - PAD, PAD, 0.0f);
        offsets(rows, first + i, 0, m.dims, m.centre, centred + i * width);
    }
    for (int i = 0; i < count; i++) {
        vfloat zero_if_finite{};
        for (size_t d = 0; d < width; d += LANES) zero_if_finite += load(centred + i * width + d) * 0.0f;
        if (sum_of(zero_if_finite) != 0) return i;
    }
    return -1;
}

INLINE bool is_remote(const Mixture& m, float reach, float squared_distance) {
    // Capped, so that a reach whose square overflows is always remote.
    return reach * reach > m.remote_square + min(m.remote_ratio * squared_distance, -LOWEST_SCORE);
}

// The score of the writer's present row, from its offset to the component's own mean.
float score_remote(const Mixture& m, const PosteriorWriter& writer, int k) {
    constexpr int COLUMNS = 8 * PAD;
    const float* a = m.by_component + size_t(m.numbers[k]) * 2 * m.padded_dims;
    vfloat sums{};
    for (int first = 0; first < m.dims; first += COLUMNS) {
        const int count = min(COLUMNS, m.dims - first);
        float offset[COLUMNS];
        offsets(writer.input, writer.rows, first, count, m.means + size_t(m.numbers[k]) * m.dims, offset);
        for (int d = 0; d < count; d += LANES) {
            const vfloat t = load(a + first + d) * load_first(offset + d, count - d);
            sums += t * t;
        }
    }
    return m.constants[k] + max(-sum_of(sums), LOWEST_SCORE);
}

// Scores again each remote component that rounding may have moved into the row's kept ones, or out of them.
void rescore_remote(const Mixture& m, const PosteriorWriter& writer, float* scores) {
    const auto error = [&](int k) {
        const vfloat moved = ROUNDING * load(m.reach + k);
        return moved * (2.0f * sqrt(max(load(m.constants + k) - load(scores + k), vfloat{})) + moved);
    };
    vfloat surely_reached = splat(-INFINITE);
    for (int k = 0; k < m.components; k += LANES) surely_reached = max(load(scores + k) - error(k), surely_reached);
    const float bound = max_of(surely_reached) - writer.cutoff;
    for (int first = 0; first < m.components; first += LANES)
        for (unsigned lanes = lanes_not_below(load(scores + first) + error(first), bound); lanes; lanes &= lanes - 1) {
            const int k = first + __builtin_ctz(lanes);
            if (k < m.components && is_remote(m, m.reach[k], m.constants[k] - scores[k]))
                scores[k] = score_remote(m, writer, k);
        }
}

INLINE float top_of(const Mixture& m, const float* scores) {
    vfloat highest = splat(-INFINITE);
    for (int k = 0; k < m.padded_components; k += LANES) highest = max(load(scores + k), highest);
    return max_of(highest);
}

template <int STRIPS, bool EUCLIDEAN>
INLINE void score_tile(const Mixture& m, int strip, const float* centred, float* scores) {
    const size_t dims = m.dims;
    const float* columns = m.by_dimension + strip * dims * 2 * LANES;
    vfloat sums[DENSE_TILE_ROWS][STRIPS] = {};
    for (size_t d = 0; d < dims; d++) {
        vfloat a[STRIPS], b[STRIPS];
        UNROLLED for (int s = 0; s < STRIPS; s++) {
            a[s] = load(columns + (s * dims + d) * 2 * LANES);
            b[s] = load(columns + (s * dims + d) * 2 * LANES + LANES);
        }
        UNROLLED for (int i = 0; i < DENSE_TILE_ROWS; i++) {
            const vfloat y = splat(centred[size_t(i) * m.padded_dims + d]);
            UNROLLED for (int s = 0; s < STRIPS; s++) {
                const vfloat t = EUCLIDEAN ? y - b[s] : a[s] * y - b[s];
                sums[i][s] += t * t;
            }
        }
    }
    UNROLLED for (int i = 0; i < DENSE_TILE_ROWS; i++) UNROLLED for (int s = 0; s < STRIPS; s++) {
        const int k = (strip + s) * LANES;
        store(scores + size_t(i) * m.padded_components + k,
              load(m.constants + k) + max(-sums[i][s], splat(LOWEST_SCORE)));
    }
}

// Calls visit(k) for each component whose value is not below `bound`.
template <class Visit>
INLINE void for_each_reaching(const Mixture& m, const float* values, float bound, Visit visit) {
    for (int first = 0; first < m.components; first += 64) {
        uint64_t reaching = 0;
        const int count = min(64, m.components - first);
        for (int k = 0; k < count; k += LANES)
            reaching |= uint64_t(lanes_not_below(load(values + first + k), bound)) << k;
        for (reaching &= ~uint64_t(0) >> (64 - count); reaching; reaching &= reaching - 1)
            visit(first + __builtin_ctzll(reaching));
    }
}

template <bool EUCLIDEAN>
void score_densely(const Mixture& m, const float* centred, int first, int n, float* scores) {
    const size_t tile_start = first - first % DENSE_TILE_ROWS;
    if (has_few_components(m))
        return score_few_components<DENSE_TILE_ROWS, EUCLIDEAN>(m, centred, tile_start, n, scores);
    for_tiles<2>(m.padded_components / LANES, [&](int strip, auto strips) {
        for (size_t i = tile_start; i < size_t(n); i += DENSE_TILE_ROWS)
            score_tile<strips, EUCLIDEAN>(m, strip, centred + i * m.padded_dims, scores + i * m.padded_components);
    });
}

void dense_rows(const Mixture& m, const float* centred, int first, int n, float* scores, PosteriorWriter& writer) {
    (is_euclidean(m) ? score_densely<true> : score_densely<false>)(m, centred, first, n, scores);
    for (int i = first; i < n; i++) {
        float* row = scores + size_t(i) * m.padded_components;
        float top = top_of(m, row);
        if (is_remote(m, m.largest_reach, -top)) {
            rescore_remote(m, writer, row);
            top = top_of(m, row);
        }
        for_each_reaching(m, row, top - writer.cutoff, [&](int k) { writer.add(k, row[k]); });
        writer.finish_row(top);
    }
}

INLINE float score_one(const Mixture& m, const PosteriorWriter& writer, const float* centred, int k) {
    const float* a = m.by_component + size_t(m.numbers[k]) * 2 * m.padded_dims;
    vfloat sums{};
    for (int d = 0; d < m.padded_dims; d += LANES) {
        const vfloat t = load(a + d) * load(centred + d) - load(a + m.padded_dims + d);
        sums += t * t;
    }
    const float distance = sum_of(sums);
    if (is_remote(m, m.reach[k], distance)) return score_remote(m, writer, k);
    return m.constants[k] + max(-distance, LOWEST_SCORE);
}

// A lower limit on the row's best score, which decides how many components the bounds can rule out. It scores the
// component of highest bound. If that bound was loose, so that others still lie far above the score, it tries those.
INLINE float score_likeliest(const Mixture& m, const PosteriorWriter& writer, const float* centred, const float* bounds,
                             const ScreenedRow& row) {
    constexpr float FAR_ABOVE = 16;
    vfloat untried = row.highest;
    float top = -INFINITE, highest = max_of(untried);
    do {
        const int lane = __builtin_ctz(lanes_not_below(untried, highest));
        int candidate = lane;
        while (bounds[candidate] != highest) candidate += LANES;
        top = max(score_one(m, writer, centred, min(candidate, m.components - 1)), top);
        untried = lane_numbers() == lane ? splat(-INFINITE) : untried;
        highest = max_of(untried);
    } while (highest - row.shared > top + FAR_ABOVE);
    return top;
}

// Returns the number of rows done, which is under n if the screen has stopped paying and there is a dense path.
int screened_rows(const Mixture& m, const float* centred, int n, float* bounds, float* scratch,
                  PosteriorWriter& writer) {
    ScreenedRow rows[SCORE_ROWS];
    Code* codes = reinterpret_cast<Code*>(scratch + 2 * m.padded_dims);
    const int whole_tiles = (n + SCREEN_TILE_ROWS - 1) / SCREEN_TILE_ROWS * SCREEN_TILE_ROWS;
    for (size_t i = 0; i < size_t(whole_tiles); i++)
        rows[i] = encode_row(m, centred + i * m.padded_dims, codes + i * m.features, scratch);
    bound_rows(m, codes, rows, whole_tiles, bounds);

    int64_t rescored = 0;
    for (int i = 0; i < n; i++) {
        const float* row = centred + size_t(i) * m.padded_dims;
        const float* bound = bounds + size_t(i) * m.padded_components;
        const float highest = max_of(rows[i].highest);
        // One rescored component costs about four on the dense path.
        if (m.by_dimension && rescored > int64_t{i + 6} * m.components / 5) return i;
        if (!__builtin_isfinite(highest)) {  // the row is too large to be coded
            float top = -INFINITE;
            for (int k = 0; k < m.components; k++) {
                writer.add(k, score_one(m, writer, row, k));
                top = max(writer.out.responsibility[writer.end - 1], top);
            }
            writer.finish_row(top);
            continue;
        }

        const float top_so_far = score_likeliest(m, writer, row, bound, rows[i]);
        const float margin = rows[i].shared * (1 - 1e-6f) - writer.cutoff - 1e-6f * __builtin_fabsf(top_so_far);
        const int first = writer.end;
        for_each_reaching(m, bound, min(top_so_far + margin, highest),
                          [&](int k) { writer.out.component[writer.end++] = k; });
        float top = -INFINITE;
        for (int j = first; j < writer.end; j++) {
            writer.out.responsibility[j] = score_one(m, writer, row, writer.out.component[j]);
            top = max(writer.out.responsibility[j], top);
        }
        rescored += writer.end - first;
        writer.finish_row(top);
    }
    return n;
}

// The centred rows, their scores, one row's features, and the rows' codes.
size_t posterior_scratch(const Mixture& m) {
    return SCORE_ROWS * (m.padded_components + 2 * size_t(m.padded_dims)) + 2 * m.padded_dims;
}

// `out` has room for n * components + PAD pairs. Returns the first row that is not finite, or -1.
int posterior(const Mixture& m, Rows rows, int n, float cutoff, double* log_likelihood, int32_t* best, Pairs out,
              float* scratch) {
    float* centred = scratch;
    float* scores = centred + size_t(SCORE_ROWS) * m.padded_dims;
    scratch = scores + size_t(SCORE_ROWS) * m.padded_components;
    PosteriorWriter writer{rows, cutoff, log_likelihood, best, out};
    out.start[0] = 0;
    bool screening = m.screened;
    for (int first = 0; first < n; first += SCORE_ROWS) {
        const int count = min(SCORE_ROWS, n - first);
        if (const int fault = centre_rows(m, rows, first, count, centred); fault >= 0) return first + fault;
        fill(centred + size_t(count) * m.padded_dims, size_t(SCORE_ROWS - count) * m.padded_dims, 0.0f);
        const int done = screening ? screened_rows(m, centred, count, scores, scratch, writer) : 0;
        if (done < count) {
            screening = false;
            dense_rows(m, centred, done, count, scores, writer);
        }
    }
    return -1;
}

}  // namespace
}  // namespace bagmix
