// The Euclidean distance from each row to each centre, in float64.
//
// With y = x - origin and b = centre - origin, for an origin among the centres,
//
//     |x - centre|^2 = |y|^2 + |b|^2 - 2 y . b,
//
// which is a matrix product. Its rounding error is a few units in the last place of |y|^2 + |b|^2. Where the result is
// under LEAST_EXPANDED of that, it is summed again from x - centre. So a distance is good to about 1e-12 of itself,
// wherever the row lies, and a row that is a centre is at 0.
#pragma once
#include "kernels/api.h"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

constexpr double LEAST_EXPANDED = 0x1p-12;
constexpr int DISTANCE_ROWS = 24;  // that are centred together, and meet each strip while it is in the cache
constexpr int DISTANCE_TILE_ROWS = 6, DISTANCE_TILE_VECTORS = REGISTERS == 32 ? 4 : 2;

template <class Value>
INLINE vdouble load_as_doubles(const Value* from) {
    vdouble v;
    UNROLLED for (int lane = 0; lane < DOUBLE_LANES; lane++) v[lane] = from[lane];
    return v;
}

// |x - centre|^2. It hands each vector or last value of x - centre to keep(column, gap).
template <class Value, class Keep>
INLINE double squared_gap(const Value* x, const double* centre, int dims, Keep keep) {
    constexpr int VECTORS = 4;  // independent sums, so that none waits for the last
    double sum = 0;
    int d = 0;
    if (dims >= DOUBLE_LANES) {
        vdouble sums[VECTORS] = {};
        for_tiles<VECTORS>(dims / DOUBLE_LANES, [&](int, auto vectors) {
            constexpr int COUNT = vectors;
            UNROLLED for (int v = 0; v < COUNT; v++, d += DOUBLE_LANES) {
                const vdouble gap = load_as_doubles(x + d) - load<vdouble>(centre + d);
                keep(d, gap);
                sums[v] += gap * gap;
            }
        });
        const vdouble total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        UNROLLED for (int lane = 0; lane < DOUBLE_LANES; lane++) sum += total[lane];
    }
    for (const int last = d + dims % DOUBLE_LANES; d < last; d++) {
        const double gap = x[d] - centre[d];
        keep(d, gap);
        sum += gap * gap;
    }
    return sum;
}

template <class Value>
INLINE double squared_gap(const Value* x, const double* centre, int dims) {
    return squared_gap(x, centre, dims, [](int, auto) {});
}

// Centre k's column d is at strips[(k / DOUBLE_LANES * dims + d) * DOUBLE_LANES + k % DOUBLE_LANES].
void pack_centres(const CentreTable& table) {
    const size_t dims = table.dims;
    for (int first = 0; first < table.count; first += DOUBLE_LANES) {
        const double* centres[DOUBLE_LANES];
        for (int lane = 0; lane < DOUBLE_LANES; lane++) {
            centres[lane] = table.centres + min(first + lane, table.count - 1) * dims;
            table.lengths[first + lane] = squared_gap(centres[lane], table.origin, dims);
        }
        double* strip = table.strips + first * dims;
        for (size_t d = 0; d < dims; d++) UNROLLED for (int lane = 0; lane < DOUBLE_LANES; lane++)
            strip[d * DOUBLE_LANES + lane] = centres[lane][d] - table.origin[d];
    }
}

// y . b, for a tile of centred rows and the centres from `first` on.
template <int VECTORS>
INLINE void product_tile(const CentreTable& table, int first, const double* centred, double* out, size_t out_stride) {
    const size_t dims = table.dims;
    const double* strips = table.strips + first * dims;
    vdouble sums[DISTANCE_TILE_ROWS][VECTORS] = {};
    for (size_t d = 0; d < dims; d++) {
        vdouble b[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) b[v] = load<vdouble>(strips + (v * dims + d) * DOUBLE_LANES);
        UNROLLED for (int i = 0; i < DISTANCE_TILE_ROWS; i++)
            UNROLLED for (int v = 0; v < VECTORS; v++) sums[i][v] += centred[i * dims + d] * b[v];
    }
    UNROLLED for (int i = 0; i < DISTANCE_TILE_ROWS; i++)
        UNROLLED for (int v = 0; v < VECTORS; v++) store(out + i * out_stride + first + v * DOUBLE_LANES, sums[i][v]);
}

// Turns one row's products into squared distances, in place. `length` is its |y|^2.
template <class Value>
INLINE void expand_products(const CentreTable& table, const Value* x, double length, double* products) {
    using vmask = decltype(vdouble{} < vdouble{});
    vmask any_cancelled{};
    for (int k = 0; k < table.count; k += DOUBLE_LANES) {
        const vdouble lengths = length + load<vdouble>(table.lengths + k);
        const vdouble square = lengths - 2.0 * load<vdouble>(products + k);
        const vmask cancelled = ~(square > LEAST_EXPANDED * lengths);  // or overflowed
        store(products + k, (vmask)square | cancelled);                // all ones is a NaN
        any_cancelled |= cancelled;
    }
    if (!lanes_not_below((vfloat)any_cancelled, 1)) return;
    for (int k = 0; k < table.count; k++)
        if (__builtin_isnan(products[k]))
            products[k] = squared_gap(x, table.centres + size_t(k) * table.dims, table.dims);
}

template <class Value>
bool all_finite(const Value* x, int dims) {
    for (int d = 0; d < dims; d++)
        if (!__builtin_isfinite(x[d])) return false;
    return true;
}

INLINE size_t padded_centres(const CentreTable& table) { return (table.count + PAD - 1) / PAD * PAD; }

size_t distances_scratch(const CentreTable& table) { return 2 * DISTANCE_ROWS * (table.dims + padded_centres(table)); }

template <class Value, class Out>
int distances_into(const CentreTable& table, const Value* rows, int n, Out* out, double* scratch) {
    const size_t dims = table.dims, count = table.count, stride = padded_centres(table);
    double* products = scratch;
    double* centred = products + DISTANCE_ROWS * stride;
    for (int first = 0; first < n; first += DISTANCE_ROWS) {
        const int size = min(DISTANCE_ROWS, n - first);
        const Value* x = rows + first * dims;
        double lengths[DISTANCE_ROWS];
        for (int i = 0; i < size; i++) {
            const auto keep = [&](int d, auto gap) { store(centred + i * dims + d, gap); };
            lengths[i] = squared_gap(x + i * dims, table.origin, dims, keep);
            if (!__builtin_isfinite(lengths[i]) && !all_finite(x + i * dims, dims)) return first + i;
        }
        fill(centred + size * dims, (DISTANCE_ROWS - size) % DISTANCE_TILE_ROWS * dims, 0.0);
        for_tiles<DISTANCE_TILE_VECTORS>((count + DOUBLE_LANES - 1) / DOUBLE_LANES, [&](int v, auto vectors) {
            for (int i = 0; i < size; i += DISTANCE_TILE_ROWS)
                product_tile<vectors>(table, v * DOUBLE_LANES, centred + i * dims, products + i * stride, stride);
        });
        for (int i = 0; i < size; i++) {
            double* squares = products + i * stride;
            expand_products(table, x + i * dims, lengths[i], squares);
            for (size_t k = 0; k < count; k++) out[(first + i) * count + k] = Out(__builtin_sqrt(squares[k]));
        }
    }
    return -1;
}

// One of the outputs is null. Returns the first row that is not finite, or -1.
int distances(const CentreTable& table, Rows rows, int n, float* out32, double* out64, float* scratch) {
    const auto from = [&](const auto* values) {
        double* room = reinterpret_cast<double*>(scratch);
        return out64 ? distances_into(table, values, n, out64, room) : distances_into(table, values, n, out32, room);
    };
    return rows.wide ? from(static_cast<const double*>(rows.values)) : from(static_cast<const float*>(rows.values));
}

}  // namespace
}  // namespace bagmix
