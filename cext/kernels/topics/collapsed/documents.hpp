// Between two collapsed passes (see words.hpp), a document takes up its new counts and chooses which topics to list.
//
// Its listed topics' counts are the sums of the threads' tallies, and any other topic's is the sum of its offers. It
// lists those whose count is worth having, and fills its last vector, with a few lanes at least, from the best of the
// rest. If that is a third of the topics it lists them all, in order, for then nothing need be gathered or scattered.
#pragma once
#include "kernels/api.h"
#include "kernels/topics/collapsed/words.hpp"

namespace bagmix {
namespace {

constexpr float WORTH_LISTING = 0.5f;
constexpr int FEWEST_CANDIDATES = 4;

// The least threshold, to within 2%, that at most `most` of the values exceed. Bisects the bits, which are in order.
INLINE float threshold_for(const float* values, int n, int most, float highest) {
    int32_t low = 0, high = load<int32_t>(&highest);
    while (high - low > 1 << 17) {
        const int32_t middle = low + (high - low) / 2;
        vint above{};
        for (int j = 0; j < n; j += LANES) above -= load<vint>(values + j) > middle;
        const int found = int(sum_of(to_float(above)));
        (found > most ? low : high) = middle;
        if (found == most) break;
    }
    return load<float>(&high);
}

// `tallies` has a part of `tally_size` for each of `threads`, and is cleared. `scratch` is as for `collapse_word`.
void relist_document(const Collapsed& state, const CollapsedStep& step, int d, int32_t* tallies, size_t tally_size,
                     int threads, float* scratch) {
    const FlushDenormals flush;
    DocumentTopics& document = state.documents[d];
    const WordRows rows(scratch, state.padded);
    float *counts = rows.counts, *before = rows.last, *last = state.document_last + document.place;
    int32_t* found = reinterpret_cast<int32_t*>(rows.work);
    float* found_counts = rows.work + state.padded + PAD;
    const int old_size = document.size, all = (state.topics + LANES - 1) / LANES * LANES;
    const int32_t* old_topics = reinterpret_cast<const int32_t*>(document.values + 2 * old_size);

    int n = 0;
    for (int j = 0; j < old_size; j++) found[n] = old_topics[j], n += old_topics[j] < state.topics;
    const int n_listed = n;
    if (old_size < state.topics && step.has_offers) {
        for (int j = 0; j < n; j++) counts[found[j]] = 1;  // so that they are not found again
        for (int i = state.document_start[d]; i < state.document_start[d + 1]; i++) {
            const Offer offer = state.offers[state.entry_occurrence[i]];
            found[n] = offer.topic;
            n += counts[offer.topic] == 0;
            counts[offer.topic] += offer.count + 1e-30f;
        }
    }
    for (int j = 0; j < n_listed; j++) {
        int32_t tally = 0;
        for (int thread = 0; thread < threads; thread++) tally += tallies[thread * tally_size + document.place + j];
        counts[found[j]] = tally / document.to_tally;
        before[found[j]] = last[j];
    }
    for (int thread = 0; thread < threads; thread++) fill(tallies + thread * tally_size + document.place, old_size, 0);

    int wanted = FEWEST_CANDIDATES;
    float highest = 0;
    for (int j = 0; j < n; j++) {
        found_counts[j] = counts[found[j]];
        wanted += found_counts[j] > WORTH_LISTING * state.unit;
        highest = max(found_counts[j], highest);
    }
    store(found_counts + n, vfloat{});
    int size = min((wanted + LANES - 1) / LANES * LANES, document.room);
    if (document.room >= all && 3 * size >= all) size = all;

    int32_t* topics = reinterpret_cast<int32_t*>(document.values + 2 * size);
    int kept = 0;
    if (size == all) {
        for (; kept < state.topics; kept++) topics[kept] = kept;
    } else {
        const float least = n > size ? threshold_for(found_counts, n, size, highest) : 0;
        for (int j = 0; j < n && kept < size; j++) topics[kept] = found[j], kept += found_counts[j] > least;
        // Ties at the threshold, as in a first pass, take any places that are left.
        for (int j = 0; j < n && kept < size; j++)
            if (found_counts[j] <= least && found_counts[j] > 0.97f * least) topics[kept++] = found[j];
    }
    for (; kept < size; kept++) topics[kept] = state.padded;  // a place that no topic has, and whose 1 / t is 0
    for (int j = 0; j < size; j++) {
        document.values[j] = with_momentum(counts[topics[j]], before[topics[j]], step.momentum);
        document.values[size + j] = state.inverse_totals[topics[j]];
        last[j] = counts[topics[j]];
    }
    document.size = size;
    for (int j = 0; j < n; j++) counts[found[j]] = before[found[j]] = 0;
}

}  // namespace
}  // namespace bagmix
