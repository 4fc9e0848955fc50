// Sufficient statistics for full covariances. With responsibilities r and offsets z = x - anchor,
//
//     count = sum r,    first = sum r z,    second = sum r z z'.
//
// They are summed in float64. In float32, rounding would be a tenth of the smallest eigenvalue of a covariance whose
// condition number is a million. `second` is symmetric, so only its lower triangle is computed.
//
// There are two ways. With many columns, each component visits only the rows that it is responsible for, and columns
// lie across the lanes. With a few, rows lie across the lanes, and every component visits them all.
#pragma once
#include "kernels/api.h"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

constexpr int PRODUCT_ROWS = 4, PRODUCT_VECTORS = REGISTERS == 32 ? 4 : 2;  // the register tile, of `second`

INLINE size_t whole_vectors(size_t doubles) { return (doubles + DOUBLE_LANES - 1) / DOUBLE_LANES; }

// `weighted` and `offsets` are [n][stride], from the tile's first row and column. `width` columns are left in `out`.
template <int ROWS, int VECTORS>
INLINE void add_product_tile(const double* weighted, const double* offsets, size_t stride, int n, int width,
                             double* out, size_t dims) {
    vdouble sums[ROWS][VECTORS] = {};
    for (int i = 0; i < n; i++, weighted += stride, offsets += stride)
        UNROLLED for (int a = 0; a < ROWS; a++) UNROLLED for (int v = 0; v < VECTORS; v++)
            sums[a][v] += weighted[a] * load<vdouble>(offsets + v * DOUBLE_LANES);
    UNROLLED for (int a = 0; a < ROWS; a++) UNROLLED for (int v = 0; v < VECTORS; v++) {
        double* place = out + a * dims + v * DOUBLE_LANES;
        const vdouble sum = sums[a][v];
        if (width >= (v + 1) * DOUBLE_LANES) store(place, load<vdouble>(place) + sum);
        else for (int d = 0; d < width - v * DOUBLE_LANES; d++) place[d] += sum[d];
    }
}

// One row's z and r z, in whole vectors. The last vector overlaps the one before, so nothing past the row is read.
template <class Value>
INLINE void gather_offsets(const Value* x, size_t dims, const double* anchor, double r, double* offsets,
                           double* weighted) {
    using vvalue [[gnu::vector_size(sizeof(Value) * DOUBLE_LANES)]] = Value;
    if (dims < DOUBLE_LANES)
        for (size_t d = 0; d < dims; d++) weighted[d] = r * (offsets[d] = x[d] - anchor[d]);
    else
        for (size_t next = 0; next < dims; next += DOUBLE_LANES) {
            const size_t d = min(next, dims - DOUBLE_LANES);
            const vdouble z = __builtin_convertvector(load<vvalue>(x + d), vdouble) - load<vdouble>(anchor + d);
            store(offsets + d, z);
            store(weighted + d, r * z);
        }
}

size_t products_scratch(int dims) { return 4 * RUN * whole_vectors(dims) * DOUBLE_LANES; }

// Like `accumulate`. The scratch memory must start as zeros, which then pad each gathered row.
void accumulate_products(Rows rows, Members members, int key, const double* anchor, double* count, double* first,
                         double* second, float* scratch) {
    const size_t dims = rows.dims, stride = whole_vectors(dims) * DOUBLE_LANES;
    double *offsets = reinterpret_cast<double*>(scratch), *weighted = offsets + RUN * stride;
    for (int from = members.start[key], end = members.start[key + 1]; from < end; from += RUN) {
        const int n = min(RUN, end - from);
        const auto gather_run = [&](auto* values) {
            double total = 0;
            for (int i = 0; i < n; i++) {
                const double r = members.responsibility[from + i];
                gather_offsets(values + members.row[from + i] * dims, dims, anchor, r, offsets + i * stride,
                               weighted + i * stride);
                total += r;
            }
            *count += total;
        };
        if (rows.wide) gather_run(static_cast<const double*>(rows.values));
        else gather_run(static_cast<const float*>(rows.values));

        const auto add_tiles = [&](const double* left, auto height, size_t columns, double* out) {
            for_tiles<PRODUCT_VECTORS>(whole_vectors(columns), [&](int vector, auto vectors) {
                const size_t d = vector * DOUBLE_LANES;
                constexpr int ROWS = decltype(height)::value;
                add_product_tile<ROWS, vectors>(left, offsets + d, stride, n, dims - d, out + d, dims);
            });
        };
        for_tiles<PRODUCT_ROWS>(dims, [&](size_t a, auto height) {
            add_tiles(weighted + a, height, a + height, second + a * dims);
        });
        for (size_t d = 0; d < dims; d += DOUBLE_LANES) {
            vdouble sum{};
            for (int i = 0; i < n; i++) sum += load<vdouble>(weighted + i * stride + d);
            for (size_t lane = 0; lane < min(size_t(DOUBLE_LANES), dims - d); lane++) first[d + lane] += sum[lane];
        }
    }
    for (size_t a = 0; a < dims; a++)
        for (size_t b = 0; b < a; b++) second[b * dims + a] = second[a * dims + b];
}

constexpr int distinct_moments(int dims) { return 1 + dims + dims * (dims + 1) / 2; }

// `tile` is [column][row], and r is ratios[component][row] * factors[row]. `lane_sums` is [component][moment][lane].
template <int DIMS, int ROWS>
INLINE void add_in_lanes(const FullMixture& m, const double* tile, const float* ratios, const float* factors,
                         double* lane_sums) {
    constexpr int MOMENTS = distinct_moments(DIMS);
    for (int k = 0; k < m.components; k++, ratios += ROWS, lane_sums += MOMENTS * DOUBLE_LANES) {
        double responsibilities[ROWS];
        for (int i = 0; i < ROWS; i++) responsibilities[i] = ratios[i] * factors[i];
        vdouble sums[MOMENTS];
        UNROLLED for (int j = 0; j < MOMENTS; j++) sums[j] = load<vdouble>(lane_sums + j * DOUBLE_LANES);
        for (int i = 0; i < ROWS; i += DOUBLE_LANES) {
            const vdouble r = load<vdouble>(responsibilities + i);
            vdouble z[DIMS];
            sums[0] += r;
            UNROLLED for (int a = 0; a < DIMS; a++) {
                z[a] = load<vdouble>(tile + a * ROWS + i) - m.anchors[k * DIMS + a];
                const vdouble weighted = r * z[a];
                sums[1 + a] += weighted;
                UNROLLED for (int b = 0; b <= a; b++) sums[1 + DIMS + a * (a + 1) / 2 + b] += weighted * z[b];
            }
        }
        UNROLLED for (int j = 0; j < MOMENTS; j++) store(lane_sums + j * DOUBLE_LANES, sums[j]);
    }
}

// `totals` is [component][count, first, second].
INLINE void add_across_lanes(const FullMixture& m, const double* lane_sums, double* totals) {
    const auto next = [&] {
        double sum = 0;
        for (int lane = 0; lane < DOUBLE_LANES; lane++) sum += *lane_sums++;
        return sum;
    };
    for (int k = 0, dims = m.dims; k < m.components; k++, totals += dims * dims) {
        for (int j = 0; j <= dims; j++) *totals++ += next();
        for (int a = 0; a < dims; a++)
            for (int b = 0; b <= a; b++) totals[b * dims + a] = totals[a * dims + b] += next();
    }
}

}  // namespace
}  // namespace bagmix
