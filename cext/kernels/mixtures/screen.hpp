// The screen: a statistical upper bound on every component's log-density, from one integer product.
//
// It holds with high probability, and not for certain. That goes for k-means too, whose log-density is minus a squared
// distance: on a rare row the screen passes over the nearest centre, for one that is almost as near.
//
// With z = scale (x - centre), a log-density is c_k + f . w_k - |z|^2, where the features are
// f = [z, square_scale (z^2 - square_mean)]; pack.hpp derives w_k and c_k. A vector v is coded as
//
//     q = round(v / step + dither),    so that    v = step (q - dither + e).
//
// Each column has a fixed random dither, u for features and t for weights, which makes the errors e
// uniform on (-1/2, 1/2) and independent, whatever the data. Then, in steps,
//
//     f . w = q_f . q_w - u . q_w - (q_f - u) . t + error,
//
// and the error's deviation is sqrt((|q_f|^2 + |q_w|^2) / 12). The bound adds DEVIATIONS (|q_f| + |q_w|) / sqrt 12,
// which is at least that many deviations and usually 1.4 times more. Every correction belongs to the row
// alone or to the component alone, so each side carries one number, its slack.
#pragma once
#include "kernels/api.h"
#include "simd/integer_dot.hpp"

namespace bagmix {
namespace {

constexpr float DEVIATIONS = 3.5f;
constexpr float SLACK_PER_LENGTH = DEVIATIONS * 0.288675f;
constexpr int SCREEN_TILE_ROWS = 6, SCREEN_TILE_STRIPS = REGISTERS == 32 ? 4 : 2;

struct Coded {
    float step, slack;
    int sum;  // of the codes
};

// Codes `values`, which meet vectors dithered by `other_dither`. A feature vector is the left side.
template <bool LEFT>
INLINE Coded encode(const float* values, int count, const float* dither, const float* other_dither, Code* codes) {
    vfloat largest{}, squares{};
    for (int j = 0; j < count; j += LANES) {
        const vfloat v = load(values + j);
        largest = max(abs(v), largest);
        squares += v * v;
    }
    const float length = __builtin_sqrtf(sum_of(squares));
    // Dither and rounding move each code by up to 1.
    const float longest = LONGEST_CODES - __builtin_sqrtf(float(count));
    const float step = max(max(max_of(largest) / (LARGEST_CODE - 1), length / longest), 1e-30f);
    const float per_step = 1 / step;
    vfloat correction{}, sum{};
    for (int j = 0; j < count; j += LANES) {
        const vint q = round_to_int(load(values + j) * per_step + load(dither + j));
        store_codes(codes + j, LEFT ? q + LEFT_BIAS : q);
        sum += to_float(q);
        if (LEFT) correction += (to_float(q) - load(dither + j)) * load(other_dither + j);
        else correction += to_float(q) * load(other_dither + j);
    }
    return {step, SLACK_PER_LENGTH * length * per_step - sum_of(correction),
            LEFT ? 0 : int(min(max(sum_of(sum), -1e7f), 1e7f))};
}

struct ScreenedRow {
    Coded coded;
    float shared;    // |z|^2, which the bounds leave out
    vfloat highest;  // the largest bound in each lane
};

INLINE ScreenedRow encode_row(const Mixture& m, const float* centred, Code* codes, float* features) {
    vfloat shared{};
    for (int d = 0; d < m.padded_dims; d += LANES) {
        const vfloat z = load(centred + d) * load(m.scale + d);
        shared += z * z;
        store(features + d, z);
        if (m.features > m.padded_dims)
            store(features + m.padded_dims + d, (z * z - load(m.square_mean + d)) * load(m.square_scale + d));
    }
    return {encode<true>(features, m.features, m.feature_dither, m.weight_dither, codes), sum_of(shared),
            splat(-INFINITE)};
}

template <int STRIPS>
INLINE void bound_tile(const Mixture& m, int strip, const Code* codes, ScreenedRow* rows, float* bounds) {
    const size_t depth = m.features / CODES_PER_LANE;
    const int32_t* weights = m.codes + strip * depth * LANES;
    vint sums[SCREEN_TILE_ROWS][STRIPS];
    UNROLLED for (int i = 0; i < SCREEN_TILE_ROWS; i++)
        UNROLLED for (int s = 0; s < STRIPS; s++) sums[i][s] = load<vint>(m.code_start + (strip + s) * LANES);
    for (size_t j = 0; j < depth; j++) {
        vint right[STRIPS];
        UNROLLED for (int s = 0; s < STRIPS; s++) right[s] = load<vint>(weights + (s * depth + j) * LANES);
        UNROLLED for (int i = 0; i < SCREEN_TILE_ROWS; i++) {
            const vint left = load<int32_t>(codes + (i * depth + j) * CODES_PER_LANE) + vint{};
            UNROLLED for (int s = 0; s < STRIPS; s++) sums[i][s] = dot_add(sums[i][s], left, right[s]);
        }
    }
    UNROLLED for (int i = 0; i < SCREEN_TILE_ROWS; i++) {
        const Coded row = rows[i].coded;
        vfloat highest = rows[i].highest;
        UNROLLED for (int s = 0; s < STRIPS; s++) {
            const int k = (strip + s) * LANES;
            const vfloat steps = to_float(dot_total(sums[i][s])) + load(m.code_slack + k) + row.slack;
            const vfloat bound = steps * load(m.code_step + k) * row.step + load(m.code_constant + k);
            store(bounds + size_t(i) * m.padded_components + k, bound);
            highest = max(bound, highest);
        }
        rows[i].highest = highest;
    }
}

// Bounds for n coded rows, n being whole tiles. A panel of components stays in cache while the rows pass.
void bound_rows(const Mixture& m, const Code* codes, ScreenedRow* rows, int n, float* bounds) {
    for_tiles<SCREEN_TILE_STRIPS>(m.padded_components / LANES, [&](int strip, auto strips) {
        for (size_t i = 0; i < size_t(n); i += SCREEN_TILE_ROWS)
            bound_tile<strips>(m, strip, codes + i * m.features, rows + i, bounds + i * m.padded_components);
    });
}

}  // namespace
}  // namespace bagmix
