// A Fisher vector from statistics about the means. With z = (x - mean) / sigma and N = sum of the counts,
//
//     sum r z / (N sqrt w)              = first / sigma / (N sqrt w),
//     sum r (z^2 - 1) / (N sqrt(2 w))   = (second / sigma^2 - count) / (N sqrt(2 w)),
//
// and the weight terms are (count / N - w) / sqrt w. The improved vector is sign(v) sqrt(|v| / sum |v|).
#pragma once
#include "simd/vector.hpp"

namespace bagmix {
namespace {

// `size` has room for the weight terms, or not. A `length` of 0 leaves the vector plain.
void fisher_vector(int components, int dims, const double* counts, const double* first, const double* second,
                   const double* weights, const double* inverse_sigma, float length, float* out, size_t size) {
    const size_t block = size_t(components) * dims;
    double rows = 0;
    for (int k = 0; k < components; k++) rows += counts[k];
    for (int k = 0; k < components; k++) {
        const double scale = rows > 0 && weights[k] > 0 ? 1 / (rows * __builtin_sqrt(weights[k])) : 0;
        const double count = counts[k];
        for (size_t j = size_t(k) * dims, end = j + dims; j < end; j++) {
            out[j] = float(first[j] * inverse_sigma[j] * scale);
            const double excess = second[j] * inverse_sigma[j] * inverse_sigma[j] - count;
            out[block + j] = float(excess * scale * 0.7071067811865476);
        }
        if (size > 2 * block) out[2 * block + k] = float((count - rows * weights[k]) * scale);
    }
    if (length == 0) return;

    double total = 0;
    for (size_t run = 0; run < size; run += 1024) {
        vfloat sums{};
        for (size_t j = run; j < min(run + 1024, size); j += LANES)
            sums += abs(load_first(out + j, int(min<size_t>(size - j, LANES))));
        total += sum_of(sums);
    }
    const float scale = total > 0 ? float(length / __builtin_sqrt(total)) : 0;
    for (size_t j = 0; j < size; j++)
        out[j] = __builtin_copysignf(__builtin_sqrtf(__builtin_fabsf(out[j])) * scale, out[j]);
}

}  // namespace
}  // namespace bagmix
