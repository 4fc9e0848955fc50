// The E step and the statistics for rows of a few columns, such as a photograph's pixels.
//
// It computes what posterior.hpp and accumulate.hpp do, but the rows lie across the lanes. So every lane is in use
// however few the columns and components are, and no responsibility is stored beyond its tile of rows.
//
// With a = 1 / sqrt(2 variance), a component scores constant - sum (a (x - mean))^2; see pack.hpp. Rows and means are
// taken from a common origin in float64, and each is then split into two floats, high + low. The offset
//
//     x - mean = (x.high - mean.high) + (x.low - mean.low)
//
// keeps 48 bits, so a narrow component is scored accurately even far from the others. The origin is usually 0, and
// float32 rows then have no low part. Leaving it out changes no bit of the result.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/pack.hpp"
#include "simd/math.hpp"

namespace bagmix {
namespace {

constexpr int NARROW_VECTORS = 4;  // of rows, which are independent and so keep the processor busy
constexpr int NARROW_ROWS = NARROW_VECTORS * LANES;
constexpr int NARROW_RUN = 16;  // tiles that are summed in float32 before they join the float64 totals

INLINE Split split(double value) {
    const float high = float(value);
    return {high, float(value - high)};
}

// A column's origin is 0, unless all the means lie far to one side of that. No mean is then larger from it than from 0.
void pack_narrow(NarrowMixture& m, const double* weights, const double* means, const double* variances,
                 const double* anchors) {
    const int dims = m.dims;
    m.is_shifted = false;
    for (int d = 0; d < dims; d++) {
        double lowest = means[d], highest = means[d];
        for (int k = 1; k < m.components; k++)
            lowest = min(lowest, means[k * dims + d]), highest = max(highest, means[k * dims + d]);
        const double nearest = min(max(0.0, lowest), highest);
        m.origin[d] = __builtin_fabs(nearest) > 1024 * (highest - lowest) ? nearest : 0;
        m.is_shifted |= m.origin[d] != 0;
    }
    for (int k = 0; k < m.components; k++) {
        for (int d = 0, j = k * dims; d < dims; d++, j++) {
            m.scales[j] = variances ? float(__builtin_sqrt(0.5 / variances[j])) : 1.0f;
            m.means[j] = split(means[j] - m.origin[d]);
            m.anchors[j] = split(anchors[j] - m.origin[d]);
        }
        m.constants[k] = variances ? float(log_constant(__builtin_log(weights[k]), m.scales + k * dims, 1, dims)) : 0;
    }
}

template <bool HAS_LOW>
struct NarrowTile {
    float high[NARROW_COLUMNS][NARROW_ROWS], low[HAS_LOW ? NARROW_COLUMNS : 1][NARROW_ROWS];

    template <class Value>
    INLINE void set(int d, int i, Value x, double origin) {
        if constexpr (HAS_LOW) {
            const Split value = split(x - origin);
            high[d][i] = value.high, low[d][i] = value.low;
        } else high[d][i] = x;
    }

    template <class V>
    INLINE V offset(int d, int i, Split from) const {
        return (load<V>(high[d] + i) - from.high) + ((HAS_LOW ? load<V>(low[d] + i) : V{}) - from.low);
    }

    INLINE vfloat scaled_offset(int d, int i, Split mean, vfloat a) const {
        const vfloat lows = ((HAS_LOW ? load(low[d] + i) : vfloat{}) - mean.low) * a;
        return multiply_add(load(high[d] + i) - mean.high, a, lows);
    }
};

// `dims` may be a compile-time constant, which lets the compiler transpose whole vectors.
template <class Value, class Dims, class Tile>
INLINE void transpose(const Value* __restrict x, Dims dims, int n, const double* __restrict origin,
                      Tile& __restrict tile) {
    for (int i = 0; i < n; i++)
        for (int d = 0; d < dims; d++) tile.set(d, i, x[i * dims + d], origin[d]);
}

// Rows past the last are zeros. Returns the first that is not finite, or -1.
template <class Value, class Tile>
INLINE int load_tile(const NarrowMixture& m, const Value* x, int n, Tile& tile) {
    if (n == NARROW_ROWS && m.dims == 1)
        UNROLLED for (int v = 0; v < NARROW_VECTORS; v++)  // or the compiler would use a slow string copy
            for (int i = v * LANES; i < (v + 1) * LANES; i++) tile.set(0, i, x[i], m.origin[0]);
    else if (n == NARROW_ROWS && m.dims <= 4)
        for_tiles<4>(m.dims, [&](int, auto dims) { transpose(x, dims, NARROW_ROWS, m.origin, tile); });
    else {
        for (int d = 0; d < m.dims; d++)
            for (int i = n; i < NARROW_ROWS; i++) tile.set(d, i, 0.0f, 0);
        transpose(x, m.dims, n, m.origin, tile);
    }
    vfloat zero_if_finite[NARROW_VECTORS] = {};
    for (int d = 0; d < m.dims; d++)
        UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) zero_if_finite[v] += load(tile.high[d] + v * LANES) * 0.0f;
    UNROLLED for (int v = 0; v < NARROW_VECTORS; v++)
        if (const unsigned lanes = lanes_not_below(zero_if_finite[v], 1)) return v * LANES + __builtin_ctz(lanes);
    return -1;
}

// Writes scores[component][row], and each row's highest score and its component.
template <class Tile>
INLINE void score_narrow_tile(const NarrowMixture& m, const Tile& tile, float* scores, float* tops, int32_t* winners) {
    vfloat top[NARROW_VECTORS];
    vint winner[NARROW_VECTORS] = {}, number{};
    UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) top[v] = splat(-INFINITE);
    for (int k = 0; k < m.components; k++, number += 1) {
        const vfloat constant = splat(m.constants[k]);
        vfloat sums[NARROW_VECTORS] = {};
        for (int d = 0, j = k * m.dims; d < m.dims; d++, j++) UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) {
            const vfloat t = tile.scaled_offset(d, v * LANES, m.means[j], splat(m.scales[j]));
            sums[v] = multiply_add(t, t, sums[v]);
        }
        UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) {
            const vfloat score = constant - min(sums[v], splat(-LOWEST_SCORE));
            store(scores + k * NARROW_ROWS + v * LANES, score);
            winner[v] = max((score > top[v]) & number, winner[v]);
            top[v] = max(score, top[v]);
        }
    }
    UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) {
        store(tops + v * LANES, top[v]);
        store(winners + v * LANES, winner[v]);
    }
}

// Turns the scores into exp(score - top), or 0 past the cutoff, and writes each row's sum and its logarithm.
INLINE void exponentiate_tile(int components, float cutoff, const float* tops, float* scores, float* sums,
                              float* logs) {
    vfloat sum[NARROW_VECTORS] = {};
    for (int k = 0; k < components; k++) UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) {
        float* place = scores + k * NARROW_ROWS + v * LANES;
        const vfloat below_top = load(place) - load(tops + v * LANES);
        const vfloat ratio = below_top >= -cutoff ? exp(below_top) : vfloat{};
        store(place, ratio);
        sum[v] += ratio;
    }
    UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) {
        store(sums + v * LANES, sum[v]);
        store(logs + v * LANES, log(sum[v]));
    }
}

// Of a vector of rows from row i of the tile, which starts at row `first` and has `count`. Rows past those weigh 0.
INLINE vfloat tile_weights(const float* weights, int first, int count, int i) {
    if (weights) return load_first(weights + first + min(i, count), count - i);
    return lane_numbers() + i < count ? splat(1) : vfloat{};
}

// `partial` is [component][count, then the first and second moment of each column][lane].
template <class Tile>
INLINE void add_shared_rows(const NarrowMixture& m, const Tile& tile, const float* ratios, const float* factors,
                            float* partial) {
    for (int k = 0; k < m.components; k++) {
        vfloat weighted[NARROW_VECTORS], count = load(partial);
        UNROLLED for (int v = 0; v < NARROW_VECTORS; v++)
            count += weighted[v] = load(ratios + k * NARROW_ROWS + v * LANES) * load(factors + v * LANES);
        store(partial, count);
        partial += LANES;
        for (int d = 0; d < m.dims; d++, partial += 2 * LANES) {
            vfloat first = load(partial), second = load(partial + LANES);
            UNROLLED for (int v = 0; v < NARROW_VECTORS; v++) {
                const vfloat offset = tile.template offset<vfloat>(d, v * LANES, m.anchors[k * m.dims + d]);
                first = multiply_add(weighted[v], offset, first);
                second = multiply_add(weighted[v] * offset, offset, second);
            }
            store(partial, first);
            store(partial + LANES, second);
        }
    }
}

// Where each row has one component, visiting them all would cost more than adding row by row.
template <class Tile>
INLINE void add_whole_rows(const NarrowMixture& m, const Tile& tile, int n, const int32_t* winners,
                           const float* weights, double* totals) {
    for (int i = 0; i < n; i++) {
        double* own = totals + winners[i] * (1 + 2 * m.dims);
        const Split* anchor = m.anchors + winners[i] * m.dims;
        own[0] += weights[i];
        for (int d = 0; d < m.dims; d++) {
            const float offset = tile.template offset<float>(d, i, anchor[d]), weighted = weights[i] * offset;
            own[1 + 2 * d] += weighted;
            own[2 + 2 * d] += weighted * offset;
        }
    }
}

size_t narrow_scratch(const NarrowMixture& m) { return m.components * size_t(NARROW_ROWS + (1 + 2 * m.dims) * LANES); }

template <class Tile, class Value>
int narrow_rows(const NarrowMixture m, const Value* rows, int n, float cutoff, const float* weights,
                double* log_likelihood, int32_t* best, double* totals, float* scratch) {
    const int n_totals = m.components * (1 + 2 * m.dims);
    float *scores = scratch, *partial = scores + m.components * NARROW_ROWS;
    Tile tile;
    float tops[NARROW_ROWS], sums[NARROW_ROWS] = {}, logs[NARROW_ROWS] = {}, factors[NARROW_ROWS];
    int32_t winners[NARROW_ROWS];
    if (totals) fill(partial, n_totals * LANES, 0.0f);
    for (int first = 0; first < n; first += NARROW_ROWS) {
        const int count = min(NARROW_ROWS, n - first);
        const int fault = load_tile(m, rows + size_t(first) * m.dims, count, tile);
        if (fault >= 0) return first + fault;
        score_narrow_tile(m, tile, scores, tops, winners);
        if (cutoff > 0) exponentiate_tile(m.components, cutoff, tops, scores, sums, logs);
        const auto write = [&](auto size) {
            for (int i = 0; log_likelihood && i < size; i++) log_likelihood[first + i] = double(tops[i]) + logs[i];
            for (int i = 0; best && i + LANES <= size; i += LANES) store(best + first + i, load<vint>(winners + i));
            for (int i = size - size % LANES; best && i < size; i++) best[first + i] = winners[i];
        };
        if (count == NARROW_ROWS) write(std::integral_constant<int, NARROW_ROWS>{});
        else write(count);
        if (!totals) continue;

        for (int i = 0; i < NARROW_ROWS; i += LANES) {
            const vfloat weight = tile_weights(weights, first, count, i);
            store(factors + i, cutoff > 0 ? weight / load(sums + i) : weight);
        }
        if (cutoff == 0) {
            add_whole_rows(m, tile, count, winners, factors, totals);
            continue;
        }
        add_shared_rows(m, tile, scores, factors, partial);
        if (first + count == n || (first / NARROW_ROWS + 1) % NARROW_RUN == 0) {
            for (int j = 0; j < n_totals; j++) totals[j] += sum_of(load(partial + j * LANES));
            fill(partial, n_totals * LANES, 0.0f);
        }
    }
    return -1;
}

// The weights and any output may be null. `totals` is laid out as `partial` is, without the lanes, and is added to.
// Returns the first row that is not finite, or -1.
int narrow_pass(const NarrowMixture& m, Rows rows, int n, float cutoff, const float* weights, double* log_likelihood,
                int32_t* best, double* totals, float* scratch) {
    const auto run = [&](auto pass, auto* values) {
        return pass(m, values, n, cutoff, weights, log_likelihood, best, totals, scratch);
    };
    if (rows.wide) return run(narrow_rows<NarrowTile<true>, double>, static_cast<const double*>(rows.values));
    const auto pass = m.is_shifted ? narrow_rows<NarrowTile<true>, float> : narrow_rows<NarrowTile<false>, float>;
    return run(pass, static_cast<const float*>(rows.values));
}

}  // namespace
}  // namespace bagmix
