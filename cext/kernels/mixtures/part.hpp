// Some of a packed mixture's components, as a mixture of their own. A truncated E step scores a row under those alone.
//
// What is read for every component is copied side by side. What is read for only a few, after the screen, stays where
// it is, and is found through the components' `numbers`.
#pragma once
#include "kernels/api.h"
#include "simd/integer_dot.hpp"

namespace bagmix {
namespace {

// The values that a component has in the strips that are copied.
INLINE size_t strip_depth(const Mixture& m) { return m.screened ? m.features / CODES_PER_LANE : 2 * m.dims; }

size_t part_scratch(const Mixture& whole, int count) { return (count + PAD) / PAD * PAD * (6 + strip_depth(whole)); }

Mixture part_of(const Mixture& whole, const int32_t* numbers, int count, float* scratch) {
    Mixture part = whole;
    const int padded = (count + PAD - 1) / PAD * PAD;
    part.components = count, part.padded_components = padded, part.numbers = numbers;
    const auto taken = [&](const auto* values, auto filler) {
        auto* copy = reinterpret_cast<decltype(filler)*>(scratch);
        for (int k = 0; k < padded; k++) copy[k] = k < count ? values[numbers[k]] : filler;
        scratch += padded;
        return copy;
    };
    const auto taken_strips = [&](auto* strips) {
        const size_t depth = strip_depth(whole);
        const auto lane_of = [&](int k) { return k / LANES * depth * LANES + k % LANES; };
        auto* copy = reinterpret_cast<decltype(strips)>(scratch);
        for (int k = 0; k < padded; k++) {  // the last is repeated as padding, where a constant of -infinity hides it
            const auto* from = strips + lane_of(numbers[min(k, count - 1)]);
            auto* to = copy + lane_of(k);
            for (size_t j = 0; j < depth; j++) to[j * LANES] = from[j * LANES];
        }
        return copy;
    };
    part.reach = taken(whole.reach, 0.0f);
    part.constants = taken(whole.constants, -INFINITE);
    if (whole.screened) {
        part.code_start = taken(whole.code_start, int32_t(0));
        part.code_step = taken(whole.code_step, 0.0f);
        part.code_slack = taken(whole.code_slack, 0.0f);
        part.code_constant = taken(whole.code_constant, -INFINITE);
        part.codes = taken_strips(whole.codes);
    }
    part.by_dimension = whole.screened ? nullptr : taken_strips(whole.by_dimension);
    return part;
}

}  // namespace
}  // namespace bagmix
