// K-means on a sample. With row weights u that sum to 1, the inertia is sum u min_k |x - centre_k|^2.
//
// Greedy k-means++ draws a few rows in proportion to u times their squared distance from the centres so far, and keeps
// the one that lowers the inertia most. Lloyd's algorithm then gives each row to its nearest centre, and moves each
// centre to its rows' mean. Few rows change cluster in a pass, so the clusters' sums are corrected for those alone.
//
// A row pulls its own centre towards it. With many columns and few rows to a centre, that alone holds it in place. Its
// leaving a cluster of n rows would really save n / (n - 1) of its squared distance, and its joining another cost only
// n / (n + 1) of that one (Hartigan). Passes that compare those go further. All rows move at once, so they may not
// settle.
#pragma once
#include "kernels/api.h"
#include "kernels/mixtures/seeding/tiles.hpp"

namespace bagmix {
namespace {

// The row at which the running sum of u * nearest passes `target`. `masses` holds each tile's sum.
INLINE size_t draw_row(const Sample& sample, const float* nearest, const float* masses, double target) {
    size_t tile = 0;
    while (tile + 1 < tile_count(sample) && target >= masses[tile]) target -= masses[tile++];
    size_t row = tile * TILE;
    const size_t last = min(row + TILE, size_t(sample.rows)) - 1;
    while (row < last && (target -= sample.weights[row] * nearest[row]) >= 0) row++;
    return row;
}

size_t plus_plus_scratch(const Sample& sample, int trials) {
    return tile_count(sample) * ((trials + 1) * TILE + 1) + size_t(trials) * sample.dims;
}

// `uniforms` is [count][trials], and there are MOST_TRIALS at most. `left` is the inertia after each centre.
void k_means_plus_plus(const Sample& sample, int count, int trials, const double* uniforms, double* centres,
                       double* left, float* scratch) {
    const size_t tiles = tile_count(sample), dims = sample.dims;
    float* nearest = scratch;
    float* distances = nearest + tiles * TILE;  // [tile][trial][TILE]
    float* masses = distances + tiles * trials * TILE;
    float* candidates = masses + tiles;
    fill(nearest, tiles * TILE, 1.0f);  // so that the first centre is drawn by the weights alone
    for (int k = 0; k < count; k++) {
        double total = 0;
        for (size_t tile = 0; tile < tiles; tile++) {
            vfloat mass{};
            for (size_t i = tile * TILE; i < (tile + 1) * TILE; i += LANES)
                mass += load(sample.weights + i) * load(nearest + i);
            total += masses[tile] = sum_of(mass);
        }
        const int drawn = k ? trials : 1;
        for (int trial = 0; trial < drawn; trial++) {
            const size_t row = draw_row(sample, nearest, masses, total * uniforms[k * trials + trial]);
            for (size_t d = 0; d < dims; d++) candidates[trial * dims + d] = value_at(sample, row, d);
        }
        if (k == 0) fill(nearest, tiles * TILE, INFINITE);
        vfloat inertias[MOST_TRIALS] = {};
        for (size_t tile = 0; tile < tiles; tile++) {
            float* after = distances + tile * trials * TILE;
            tile_distances(tile_of(sample, tile), dims, candidates, drawn, after);
            for (int trial = 0; trial < drawn; trial++, after += TILE)
                for (int i = 0; i < TILE; i += LANES) {
                    store(after + i, min(load(after + i), load(nearest + tile * TILE + i)));
                    inertias[trial] += load(after + i) * load(sample.weights + tile * TILE + i);
                }
        }
        int best = 0;
        for (int trial = 1; trial < drawn; trial++)
            best = sum_of(inertias[trial]) < sum_of(inertias[best]) ? trial : best;
        left[k] = sum_of(inertias[best]);
        for (size_t tile = 0; tile < tiles; tile++)
            __builtin_memcpy(nearest + tile * TILE, distances + (tile * trials + best) * TILE, TILE * sizeof(float));
        for (size_t d = 0; d < dims; d++) centres[k * dims + d] = candidates[best * dims + d];
    }
}

// The clusters' sums of u and u x, and their numbers of rows, which tell an empty cluster from rounding error.
struct ClusterSums {
    double *weights, *sums;
    int32_t* sizes;
    bool has_changed = false;

    // From the row as it was given, since its values lie far apart in its tile.
    INLINE void add(const Sample& sample, size_t row, size_t k, int sign) {
        const double weight = sign * sample.weights[row];
        const float* __restrict x = sample.values + row * sample.dims;
        double* __restrict own = sums + k * sample.dims;
        has_changed = true;
        sizes[k] += sign;
        weights[k] += weight;
        for (int d = 0; d < sample.dims; d++) own[d] += weight * x[d];
    }
};

// Scales a tile's distances to what moving each row would change. `sizes` are the clusters' before the pass.
INLINE void leave_rows_out(const int32_t* sizes, int count, const int32_t* labels, float* distances) {
    for (int k = 0; k < count; k++) {
        const float n = sizes[k], joining = n / (n + 1), leaving = n > 1 ? n / (n - 1) : 0;
        for (int i = 0; i < TILE; i += LANES, distances += LANES)
            store(distances, load(distances) * (load<vint>(labels + i) == k ? splat(leaving) : splat(n ? joining : 1)));
    }
}

// Returns the inertia. Given the centres' squared `lengths`, it takes the distances in their expanded form.
INLINE double reassign(const Sample& sample, const float* centres, const float* lengths, int count, int32_t* labels,
                       ClusterSums& clusters, const int32_t* hartigan_sizes, float* distances) {
    double inertia = 0;
    for (size_t tile = 0; tile < tile_count(sample); tile++) {
        const float *rows = tile_of(sample, tile), *row_lengths = sample.lengths + tile * TILE;
        if (lengths) expanded_tile_distances(rows, sample.dims, row_lengths, centres, lengths, count, distances);
        else tile_distances(rows, sample.dims, centres, count, distances);
        if (hartigan_sizes) leave_rows_out(hartigan_sizes, count, labels + tile * TILE, distances);
        constexpr int VECTORS = 4;  // independent minima, so that none waits for the last
        vfloat sum{};
        for (int i = 0; i < TILE; i += VECTORS * LANES) {
            vfloat least[VECTORS];
            vint nearest[VECTORS] = {};
            UNROLLED for (int v = 0; v < VECTORS; v++) least[v] = load(distances + i + v * LANES);
            for (int k = 1; k < count; k++) UNROLLED for (int v = 0; v < VECTORS; v++) {
                const vfloat distance = load(distances + k * TILE + i + v * LANES);
                nearest[v] = distance < least[v] ? k + vint{} : nearest[v];
                least[v] = min(distance, least[v]);
            }
            for (int v = 0; v < VECTORS; v++) {
                const size_t first = tile * TILE + i + v * LANES;
                sum += least[v] * load(sample.weights + first);
                const vint moved = nearest[v] != load<vint>(labels + first);
                const vfloat changed = moved ? load(sample.weights + first) : vfloat{};
                for (unsigned lanes = lanes_not_below(changed, 1e-37f); lanes; lanes &= lanes - 1) {
                    const size_t lane = __builtin_ctz(lanes), row = first + lane;
                    if (labels[row] >= 0) clusters.add(sample, row, labels[row], -1);
                    clusters.add(sample, row, labels[row] = nearest[v][lane], 1);
                }
            }
        }
        inertia += sum_of(sum);
    }
    return inertia;
}

size_t lloyd_scratch(const Sample& sample, int count) { return count * (TILE + 3 * size_t(sample.dims) + 3); }

// From the means alone. Writes the weights, and the `labels` of whole tiles of rows. An empty cluster stays where it is.
void lloyd(const Sample& sample, Clusters clusters, int passes, bool hartigan, int32_t* labels, float* scratch) {
    const size_t dims = sample.dims, count = clusters.count, size = count * dims;
    float* distances = scratch;
    double* sums = reinterpret_cast<double*>(distances + count * TILE);
    float* centres = distances + count * TILE + 2 * size;
    int32_t* sizes = reinterpret_cast<int32_t*>(centres + size);
    float* lengths = dims >= EXPANDED_COLUMNS ? centres + size + 2 * count : nullptr;
    int32_t* sizes_before = nullptr;
    fill(labels, tile_count(sample) * TILE, -1);
    fill(sums, size, 0.0);
    fill(sizes, count, 0);
    fill(clusters.weights, count, 0.0);
    ClusterSums totals{clusters.weights, sums, sizes};
    do {
        totals.has_changed = false;
        for (size_t j = 0; j < size; j++) centres[j] = float(clusters.means[j]);
        for (size_t k = 0; lengths && k < count; k++) lengths[k] = squared_length(centres + k * dims, dims);
        const double inertia = reassign(sample, centres, lengths, count, labels, totals, sizes_before, distances);
        if (lengths && !(inertia > 0.01 * sample.mean_length)) {  // the expanded form has lost too many digits
            lengths = nullptr;
            reassign(sample, centres, lengths, count, labels, totals, sizes_before, distances);
        }
        for (size_t k = 0; k < count; k++) {
            if (sizes[k] == 0 || clusters.weights[k] <= 0) clusters.weights[k] = 0;
            else for (size_t j = k * dims; j < (k + 1) * dims; j++) clusters.means[j] = sums[j] / clusters.weights[k];
        }
        if (hartigan) __builtin_memcpy(sizes_before = sizes + count, sizes, count * sizeof(int32_t));
    } while (--passes > 0 && totals.has_changed);  // or each later pass would be this one again
}

}  // namespace
}  // namespace bagmix
