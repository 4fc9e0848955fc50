// Sufficient statistics from sparse responsibilities r:
//
//     count = sum r,    first = sum r (x - anchor),    second = sum r (x - anchor)^2.
//
// The anchor is the component's own mean, so a narrow component far from the origin loses nothing to
// cancellation. Pairs are first sorted by component. One thread then owns a component and adds its rows in
// their order, which needs no merging and gives the same bits on any number of threads. Runs of up to RUN rows are
// summed in float32 registers about h = float32(anchor), and moved into the float64 totals with l = anchor - h:
//
//     first += S1 - l S0,    second += S2 - l (2 S1 - l S0).
//
// For float64 rows h may be too coarse, so a run's offsets from the anchor itself are first gathered side by side.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/offsets.hpp"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

// A counting sort on key = group[row] * components + component. `group` and `weight` may be null.
void sort_pairs(Pairs pairs, int first_row, int last_row, const int32_t* group, int components, int keys,
                const float* weight, Members out) {
    int32_t* next = out.start + 1;
    fill(out.start, keys + 1, 0);
    for (int i = first_row; i < last_row; i++) {
        int32_t* counts = next + (group ? group[i] * components : 0);
        for (int j = pairs.start[i], end = pairs.start[i + 1]; j < end; j++) counts[pairs.component[j]]++;
    }
    for (int key = 0, total = 0; key < keys; key++) {
        const int count = next[key];
        next[key] = total;
        total += count;
    }
    for (int i = first_row; i < last_row; i++) {
        int32_t* places = next + (group ? group[i] * components : 0);
        const float row_weight = weight ? weight[i] : 1.0f;
        for (int j = pairs.start[i], end = pairs.start[i + 1]; j < end; j++) {
            const int place = places[pairs.component[j]]++;
            out.row[place] = i - first_row;
            out.responsibility[place] = pairs.responsibility[j] * row_weight;
        }
    }
}

struct Run {
    const float* rows;
    size_t dims;
    const int32_t* row;
    const float* responsibility;
    int size;
    double count;
};

// Adds `width` columns from `column` on. They fill VECTORS vectors, or part of one.
template <int VECTORS>
INLINE void accumulate_columns(const Run& run, int column, int width, const double* __restrict anchor,
                               double* __restrict first, double* __restrict second) {
    float near[VECTORS * LANES] = {}, sums[VECTORS * LANES], squares[VECTORS * LANES];
    for (int d = 0; d < width; d++) near[d] = float(anchor[column + d]);
    vfloat s1[VECTORS] = {}, s2[VECTORS] = {};
    for (int j = 0; j < run.size; j++) {
        const float* x = run.rows + run.row[j] * run.dims + column;
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            const vfloat t = load_first(x + v * LANES, width - v * LANES) - load(near + v * LANES);
            const vfloat weighted = t * run.responsibility[j];
            s1[v] += weighted;
            s2[v] += weighted * t;
        }
    }
    UNROLLED for (int v = 0; v < VECTORS; v++) {
        store(sums + v * LANES, s1[v]);
        store(squares + v * LANES, s2[v]);
    }
    for (int d = 0; d < width; d++) {
        const double low = anchor[column + d] - near[d], moved = sums[d] - low * run.count;
        first[column + d] += moved;
        second[column + d] += squares[d] - low * (sums[d] + moved);
    }
}

INLINE void accumulate_run(const Run& run, int dims, const double* anchor, double* first, double* second) {
    for_tiles<REGISTERS / 4>(dims / LANES, [&](int vector, auto vectors) {
        accumulate_columns<vectors>(run, vector * LANES, vectors * LANES, anchor, first, second);
    });
    if (dims % LANES) accumulate_columns<1>(run, dims - dims % LANES, dims % LANES, anchor, first, second);
}

void accumulate_wide_run(Rows rows, const Run& run, const double* anchor, double* first, double* second) {
    constexpr int COLUMNS = 4 * PAD;
    static constexpr double ZEROS[COLUMNS] = {};
    float gathered[RUN * COLUMNS];
    for (int column = 0; column < rows.dims; column += COLUMNS) {
        const int width = min(COLUMNS, rows.dims - column);
        for (int j = 0; j < run.size; j++) offsets(rows, run.row[j], column, width, anchor, gathered + j * COLUMNS);
        const Run side_by_side{gathered, COLUMNS, CONSECUTIVE.numbers, run.responsibility, run.size, run.count};
        accumulate_run(side_by_side, width, ZEROS, first + column, second + column);
    }
}

void accumulate(Rows rows, Members members, int key, const double* anchor, double* count, double* first,
                double* second) {
    const float* values = static_cast<const float*>(rows.values);
    for (int j = members.start[key], end = members.start[key + 1]; j < end; j += RUN) {
        Run run{values, size_t(rows.dims), members.row + j, members.responsibility + j, min(RUN, end - j), 0};
        for (int i = 0; i < run.size; i++) run.count += run.responsibility[i];
        *count += run.count;
        if (rows.wide) accumulate_wide_run(rows, run, anchor, first, second);
        else accumulate_run(run, rows.dims, anchor, first, second);
    }
}

}  // namespace
}  // namespace bagmix
