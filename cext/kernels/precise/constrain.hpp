// The M steps of Celeux and Govaert (1995). A covariance is volume * axes' * shape * axes, where the shape is diagonal
// with a determinant of 1. Given each component's own covariance S and weight w, a step minimises
//     sum of w (log det C + trace(S / C)).
//
// In given axes only the diagonals s of the S matter, and with g their geometric mean:
//     equal volumes and shapes    c = sum w s
//     equal volumes               c = s (sum w g) / g
//     equal shapes                shape in proportion to sum w s / volume, and volume = mean(s / shape), in turn
// A component's own axes are the eigenvectors of S, in the order of their eigenvalues. Shared axes are turned a pair at
// a time: for fixed variances c, the objective in the plane (i, j) is a quadratic form in (cos, sin) with the matrix
// sum w (1 / c_i - 1 / c_j) S, so its least eigenvector is the best turn. For one matrix that is Jacobi's method, which
// keeps small eigenvalues accurate whatever the columns' units.
//
// Where shapes and axes are both shared or both free, the same formulas hold for whole matrices, and nothing is turned.
#pragma once
#include "kernels/mixtures/full/cholesky.hpp"
#include "kernels/precise/api.h"
#include "kernels/precise/expect.hpp"
#include "simd/doubles.hpp"

namespace bagmix {
namespace {

constexpr double THINNEST = 1e-10;  // of a component's own variances, as in families/full.py
constexpr double SETTLED = 1e-11;   // a smaller change in the objective ends an iteration
constexpr int MOST_JACOBI_SWEEPS = 50;

size_t constrain_scratch(int components, int dims, bool correlated) {
    const size_t count = components, size = dims;
    return (2 * count + 2) * size + 2 * count + correlated * (count + 4) * size * size;
}

INLINE void turn_rows(double* __restrict one, double* __restrict other, size_t dims, double cos, double sin) {
    for (size_t d = 0; d < dims; d++) {
        const double a = one[d], b = other[d];
        one[d] = cos * a + sin * b, other[d] = cos * b - sin * a;
    }
}

// Turns the axes i and j, and the matrices with them, to the least eigenvector of [[half, cross], [cross, -half]].
INLINE void turn(double* matrices, size_t count, double* axes, size_t dims, size_t i, size_t j, double half, double cross) {
    const double ratio = half / __builtin_fabs(cross), root = __builtin_sqrt(1 + ratio * ratio);
    const double tan = __builtin_copysign(ratio > 0 ? root + ratio : 1 / (root - ratio), -cross);
    if (!(__builtin_fabs(tan) < 1e100)) return;
    const double cos = 1 / __builtin_sqrt(1 + tan * tan), sin = tan * cos;
    turn_rows(axes + i * dims, axes + j * dims, dims, cos, sin);
    for (double* matrix = matrices; count--; matrix += dims * dims) {
        double *one = matrix + i * dims, *other = matrix + j * dims;
        turn_rows(one, other, dims, cos, sin);
        const double a = cos * one[i] + sin * one[j], b = cos * one[j] - sin * one[i], c = cos * other[j] - sin * other[i];
        one[i] = a, one[j] = other[i] = b, other[j] = c;
        for (size_t d = 0; d < dims; d++) matrix[d * dims + i] = one[d], matrix[d * dims + j] = other[d];
    }
}

// Leaves the eigenvalues on the diagonal, and the eigenvectors in the rows of `axes`.
void diagonalise(double* matrix, double* axes, size_t dims) {
    fill(axes, dims * dims, 0.0);
    for (size_t d = 0; d < dims; d++) axes[d * dims + d] = 1;
    for (int sweep = 0, n_turns = 1; n_turns && sweep < MOST_JACOBI_SWEEPS; sweep++) {
        n_turns = 0;
        for (size_t i = 0; i < dims; i++)
            for (size_t j = i + 1; j < dims; j++) {
                const double a = matrix[i * dims + i], b = matrix[j * dims + j], cross = matrix[i * dims + j];
                if (!(__builtin_fabs(cross / a) * __builtin_fabs(cross / b) > 1e-15)) continue;
                const double sign = a > b ? -1 : 1;  // for the lesser turn
                turn(matrix, 1, axes, dims, i, j, sign * (a - b) / 2, sign * cross), n_turns++;
            }
    }
}

// Adds axes' diag(variances) axes.
void add_composed(const double* axes, const double* variances, size_t dims, double* matrix) {
    for (size_t j = 0; j < dims; j++)
        for (size_t a = 0; variances[j] && a < dims; a++)
            subtract_multiple(-variances[j] * axes[j * dims + a], axes + j * dims, a + 1, matrix + a * dims);
    mirror_lower_triangle(matrix, dims);
}

class Constrainer {
  public:
    Constrainer(Constraint family, size_t count, size_t dims, const double* weights, int most_sweeps, double* scratch)
        : family(family), count(count), dims(dims), area(dims * dims), most_sweeps(most_sweeps), weights(weights) {
        const auto take = [&](size_t size) { return (scratch += size) - size; };
        variances = take(count * dims), own = take(count * dims), shape = take(dims), roots = take(dims);
        volumes = take(count), factors = take(count);
        if (family.axes != 'I') matrix = take(area), other = take(area), third = take(area), axes = take((count + 1) * area);
    }

    void run(const double* floors, const double* like, double* covariances) {
        if (family.axes == 'I') {
            for (size_t i = 0; i < count * dims; i++) covariances[i] = max(covariances[i], floors[i % dims]);
            return constrain_diagonals(covariances, MOST_JACOBI_SWEEPS * most_sweeps);
        }
        for (size_t k = 0; k < count; k++) raise_to_floors(covariances + k * area, floors);
        if (family.shape == 'V' && family.axes == 'V') return share_volume(covariances);
        if (family.shape == 'E' && family.axes == 'E') return share_matrix(covariances);
        if (family.axes == 'V') find_own_axes(covariances);
        else find_shared_axes(covariances, like);
        fill(covariances, count * area, 0.0);
        for (size_t k = 0; k < count; k++)
            add_composed(axes + (family.axes == 'V') * k * area, variances + k * dims, dims, covariances + k * area);
    }

  private:
    const Constraint family;
    const size_t count, dims, area;
    const int most_sweeps;
    const double* weights;
    double *variances, *own, *shape, *roots, *volumes, *factors;
    double *matrix = nullptr, *other = nullptr, *third = nullptr, *axes = nullptr;

    static void copy(const double* from, size_t size, double* to) { __builtin_memcpy(to, from, size * sizeof *to); }

    double geometric_mean(const double* values, size_t stride = 1) const {
        return __builtin_exp(sum_of_logs(values, int(dims), stride) / dims);
    }

    double weighted_mean(const double* values) const {
        double total = 0;
        for (size_t k = 0; k < count; k++) total += weights[k] * values[k];
        return total;
    }

    // The sum of w S / volume.
    void pool(const double* items, size_t size, double* total) const {
        fill(total, size, 0.0);
        for (size_t k = 0; k < count; k++) subtract_multiple(-weights[k] / volumes[k], items + k * size, size, total);
    }

    // In units of the floors' roots, eigenvalues under 1 become 1.
    void raise_to_floors(double* covariance, const double* floors) {
        copy(covariance, area, matrix);
        for (size_t d = 0; d < dims; d++) {
            const double floor = max(floors[d], THINNEST * covariance[d * dims + d]);
            matrix[d * dims + d] -= floor, roots[d] = __builtin_sqrt(floor);
        }
        if (cholesky(matrix, int(dims))) return;
        for (size_t a = 0; a < dims; a++)
            for (size_t b = 0; b < dims; b++) matrix[a * dims + b] = covariance[a * dims + b] / roots[a] / roots[b] + (a == b);
        diagonalise(matrix, other, dims);  // the identity that was added keeps every eigenvalue away from 0
        for (size_t j = 0; j < dims; j++) {
            shape[j] = max(2 - matrix[j * dims + j], 0.0);
            for (size_t d = 0; d < dims; d++) other[j * dims + d] *= roots[d];
        }
        add_composed(other, shape, dims, covariance);
    }

    // Takes turns between the shared part and the volumes. `distances` sets trace(S / shared) / dims in `factors`.
    template <class Distances>
    void share_shape(double* items, size_t size, double* shared, int most_steps, Distances distances) {
        fill(volumes, count, 1.0);
        pool(items, size, shared);
        for (int step = 0; family.volume == 'V' && step < most_steps; step++) {
            distances();
            double change = 0;
            for (size_t k = 0; k < count; k++) change += weights[k] * __builtin_fabs(factors[k] / volumes[k] - 1);
            copy(factors, count, volumes);
            pool(items, size, shared);
            if (change * change < SETTLED) break;
        }
        for (size_t k = 0; k < count; k++)
            for (size_t i = 0; i < size; i++) items[k * size + i] = volumes[k] * shared[i];
    }

    void set_traces(const double* items, const double* precision, size_t size) {
        for (size_t k = 0; k < count; k++) {
            double trace = 0;
            for (size_t i = 0; i < size; i++) trace += items[k * size + i] * precision[i];
            factors[k] = trace / dims;
        }
    }

    // Scales each item from its own volume, which is in `volumes`, to their mean.
    void equalise_volumes(double* items, size_t size) const {
        const double shared = weighted_mean(volumes);
        for (size_t k = 0; k < count; k++)
            for (size_t i = 0; i < size; i++) items[k * size + i] *= shared / volumes[k];
    }

    void constrain_diagonals(double* diagonals, int most_steps) {
        if (family.shape == 'E')
            return share_shape(diagonals, dims, shape, most_steps, [&] {
                for (size_t d = 0; d < dims; d++) roots[d] = 1 / shape[d];
                set_traces(diagonals, roots, dims);
            });
        if (family.shape == 'I') {
            fill(roots, dims, 1.0);
            set_traces(diagonals, roots, dims);
            for (size_t k = 0; k < count; k++) fill(diagonals + k * dims, dims, factors[k]);
        }
        if (family.volume == 'V') return;
        for (size_t k = 0; k < count; k++) volumes[k] = geometric_mean(diagonals + k * dims);
        equalise_volumes(diagonals, dims);
    }

    void share_volume(double* covariances) {
        if (family.volume == 'V') return;
        for (size_t k = 0; k < count; k++) {
            copy(covariances + k * area, area, matrix);
            cholesky(matrix, int(dims));
            volumes[k] = geometric_mean(matrix, dims + 1) * geometric_mean(matrix, dims + 1);
        }
        equalise_volumes(covariances, area);
    }

    void share_matrix(double* covariances) {
        share_shape(covariances, area, axes, MOST_JACOBI_SWEEPS * most_sweeps, [&] {
            copy(axes, area, matrix);
            cholesky(matrix, int(dims));
            invert_factor(matrix, int(dims), other);
            PreciseTile::precision_of(other, dims, third);
            set_traces(covariances, third, area);
        });
    }

    void find_own_axes(double* covariances) {
        for (size_t k = 0; k < count; k++) {
            double* const covariance = covariances + k * area;
            diagonalise(covariance, other, dims);
            for (size_t j = 0; j < dims; j++) {
                const double value = covariance[j * dims + j];
                size_t rank = 0;
                for (size_t i = 0; i < dims; i++) rank += covariance[i * dims + i] > value || (covariance[i * dims + i] == value && i < j);
                variances[k * dims + rank] = value;
                copy(other + j * dims, dims, axes + k * area + rank * dims);
            }
        }
        constrain_diagonals(variances, MOST_JACOBI_SWEEPS * most_sweeps);
    }

    // The objective has several minima. It starts from the axes of `like`, so that EM never goes to a worse one.
    void find_shared_axes(double* covariances, const double* like) {
        fill(volumes, count, 1.0);
        if (like) copy(like, area, matrix);
        else pool(covariances, area, matrix);
        diagonalise(matrix, axes, dims);
        for (size_t a = 0; a < dims; a++)
            for (size_t b = 0; b < dims; b++) third[a * dims + b] = axes[b * dims + a];
        for (size_t k = 0; k < count; k++) multiply(covariances + k * area, third, other), multiply(axes, other, covariances + k * area);
        double last = __builtin_inf();
        for (int sweep = 0;; sweep++) {
            double objective = 0;  // the traces add to a constant
            for (size_t i = 0; i < count * dims; i++) variances[i] = covariances[i / dims * area + i % dims * (dims + 1)];
            constrain_diagonals(variances, 0);
            for (size_t k = 0; k < count; k++) objective += weights[k] * sum_of_logs(variances + k * dims, int(dims), 1);
            if (sweep == most_sweeps || !(last - objective > SETTLED)) return;
            last = objective;
            for (size_t i = 0; i < count * dims; i++) own[i] = weights[i / dims] / variances[i];
            for (size_t i = 0; i < dims; i++)
                for (size_t j = i + 1; j < dims; j++) turn_shared(covariances, i, j);
        }
    }

    void turn_shared(double* covariances, size_t i, size_t j) {
        double half = 0, cross = 0;
        for (size_t k = 0; k < count; k++) {
            const double *covariance = covariances + k * area, pull = own[k * dims + i] - own[k * dims + j];
            half += pull * (covariance[i * dims + i] - covariance[j * dims + j]) / 2, cross += pull * covariance[i * dims + j];
        }
        if (cross * cross > 1e-16 * __builtin_fabs(half)) turn(covariances, count, axes, dims, i, j, half, cross);
    }

    void multiply(const double* left, const double* right, double* product) const {
        fill(product, area, 0.0);
        for (size_t a = 0; a < dims; a++)
            for (size_t j = 0; j < dims; j++) subtract_multiple(-left[a * dims + j], right + j * dims, dims, product + a * dims);
    }
};

// In place. The weights sum to 1. Each component's own covariance is first raised to the columns' floors.
void constrain(Constraint family, int components, int dims, const double* weights, const double* floors, const double* like,
               int most_sweeps, double* covariances, double* scratch) {
    Constrainer(family, components, dims, weights, most_sweeps, scratch).run(floors, like, covariances);
}

}  // namespace
}  // namespace bagmix
