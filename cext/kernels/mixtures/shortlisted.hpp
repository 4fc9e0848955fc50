// The E step over each row's shortlist. With s_k as in posterior.hpp or full/score.hpp, and S the row's list,
//
//     log p(x) >= log sum over S of exp(s_k),    responsibility_k = exp(s_k) / that sum.
//
// A diagonal component is scored with columns across the lanes, one pair at a time. A full one needs rows across the
// lanes, so the pairs are sorted by component, and each component's rows are gathered into tiles.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/full/score.hpp"
#include "kernels/mixtures/offsets.hpp"
#include "kernels/mixtures/posterior.hpp"
#include "simd/transpose.hpp"

namespace bagmix {
namespace {

constexpr int GATHERED_ROWS = WHITENED_VECTORS * LANES;

// Keeps the listed components that score(j) puts within the cutoff.
template <class Score>
INLINE void write_row(PosteriorWriter& writer, Shortlists lists, int row, Score score) {
    float top = -INFINITE;
    for (int j = lists.start[row]; j < lists.start[row + 1]; j++) {
        const float value = score(j);
        writer.add(lists.component[j], value);
        top = max(value, top);
    }
    writer.finish_row(top);
}

// `out` has room for the listed pairs and PAD more. The scratch memory is one padded row.
int shortlisted(const Mixture& m, Rows rows, int n, Shortlists lists, float cutoff, double* log_likelihood,
                int32_t* best, Pairs out, float* centred) {
    PosteriorWriter writer{rows, cutoff, log_likelihood, best, out};
    out.start[0] = 0;
    for (int i = 0; i < n; i++) {
        if (centre_rows(m, rows, i, 1, centred) >= 0) return i;
        write_row(writer, lists, i, [&](int j) { return score_one(m, writer, centred, lists.component[j]); });
    }
    return -1;
}

// Of whole squares of LANES by LANES.
INLINE void transpose(const float* from, size_t from_stride, size_t height, size_t width, float* to, size_t to_stride) {
    for (size_t i = 0; i < height; i += LANES)
        for (size_t j = 0; j < width; j += LANES) {
            vfloat v[LANES];
            UNROLLED for (int lane = 0; lane < LANES; lane++) v[lane] = load(from + (i + lane) * from_stride + j);
            transpose_square(v);
            UNROLLED for (int lane = 0; lane < LANES; lane++) store(to + (j + lane) * to_stride + i, v[lane]);
        }
}

struct Gathered {
    size_t width;               // the columns, padded
    float *by_row, *by_column;  // [GATHERED_ROWS][width] and [width][NARROW_ROWS]

    // Past `count`, the tile keeps what it held.
    template <class Number>
    INLINE void take(Rows rows, int count, Number number, const double* origin) const {
        for (int i = 0; i < count; i++) offsets(rows, number(i), 0, rows.dims, origin, by_row + i * width);
        transpose(by_row, width, count, rows.dims, by_column, NARROW_ROWS);
    }
};

// Both write each pair's |A (x - mean)|^2, counting pairs from the first row's.
INLINE void own_distances(const FullMixture& m, Rows rows, int n, Shortlists lists, Gathered tile, int32_t* scratch,
                          float* distances) {
    const int first = lists.start[0], pairs = lists.start[n] - first;
    int32_t *next = scratch, *row_of = next + m.components + 1, *pair_of = row_of + pairs;
    fill(next, m.components + 1, 0);
    for (int j = 0; j < pairs; j++) next[lists.component[first + j] + 1]++;
    for (int k = 0; k < m.components; k++) next[k + 1] += next[k];
    for (int i = 0; i < n; i++)
        for (int j = lists.start[i]; j < lists.start[i + 1]; j++) {
            const int place = next[lists.component[j]]++;
            row_of[place] = i, pair_of[place] = j - first;
        }
    for (int k = 0, from = 0; k < m.components; from = next[k++])
        for (; from < next[k]; from += GATHERED_ROWS) {
            const int count = min(GATHERED_ROWS, next[k] - from);
            tile.take(rows, count, [&](int i) { return row_of[from + i]; }, m.means + size_t(k) * m.dims);
            vfloat sums[WHITENED_VECTORS] = {};
            whiten(m.whiteners + k * m.whitener_stride, m.dims, tile.by_column,
                   [&](size_t, int v, vfloat y) { sums[v] = multiply_add(y, y, sums[v]); });
            float found[GATHERED_ROWS];
            UNROLLED for (int v = 0; v < WHITENED_VECTORS; v++) store(found + v * LANES, sums[v]);
            for (int i = 0; i < count; i++) distances[pair_of[from + i]] = found[i];
        }
}

INLINE void shared_distances(const FullMixture& m, Rows rows, int n, Shortlists lists, Gathered tile, float* whitened,
                             float* distances) {
    for (int first = 0; first < n; first += GATHERED_ROWS) {
        const int count = min(GATHERED_ROWS, n - first);
        tile.take(rows, count, [&](int i) { return first + i; }, m.origin);
        whiten(m.whiteners, m.dims, tile.by_column,
               [&](size_t j, int v, vfloat y) { store(whitened + j * NARROW_ROWS + v * LANES, y); });
        transpose(whitened, NARROW_ROWS, m.dims, count, tile.by_row, tile.width);
        for (int i = 0; i < count; i++)
            for (int j = lists.start[first + i]; j < lists.start[first + i + 1]; j++) {
                const float* mean = m.whitened_means + size_t(lists.component[j]) * m.dims;
                vfloat sums{};
                for (int d = 0; d < m.dims; d += LANES) {
                    const vfloat gap = load(tile.by_row + i * tile.width + d) - load_first(mean + d, m.dims - d);
                    sums = multiply_add(gap, gap, sums);
                }
                *distances++ = sum_of(sums);
            }
    }
}

INLINE size_t padded_columns(const FullMixture& m) { return (m.dims + PAD - 1) / PAD * PAD; }

size_t shortlisted_full_scratch(const FullMixture& m, size_t pairs) {
    return 3 * NARROW_ROWS * padded_columns(m) + 3 * pairs + m.components + 1;
}

// Like `shortlisted`, for rows that are known to be finite.
void shortlisted_full(const FullMixture& m, Rows rows, int n, Shortlists lists, float cutoff, double* log_likelihood,
                      int32_t* best, Pairs out, float* scratch) {
    const size_t width = padded_columns(m), size = NARROW_ROWS * width;
    const int first = lists.start[0];
    const Gathered tile{width, scratch, scratch + size};
    float *whitened = scratch + 2 * size, *distances = whitened + size;
    int32_t* places = reinterpret_cast<int32_t*>(distances + lists.start[n] - first);
    fill(scratch, 3 * size, 0.0f);
    if (m.whitened_means) shared_distances(m, rows, n, lists, tile, whitened, distances);
    else own_distances(m, rows, n, lists, tile, places, distances);
    PosteriorWriter writer{rows, cutoff, log_likelihood, best, out};
    out.start[0] = 0;
    for (int i = 0; i < n; i++)
        write_row(writer, lists, i,
                  [&](int j) { return m.constants[lists.component[j]] - min(distances[j - first], -LOWEST_SCORE); });
}

}  // namespace
}  // namespace bagmix
