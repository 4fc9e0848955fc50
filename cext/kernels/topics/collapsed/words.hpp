// The collapsed pass over one word. Its cost follows the topics that the word's documents use.
//
// With theta and beta integrated out, a token takes topic k in proportion to (Asuncion et al.'s CVB0)
//
//     (n_dk - own_k + alpha) (c_wk - own_k + s) / t_k,
//
// where n and c are the document's and the word's expected counts, t_k is the topic's total plus the smoothing s for
// every word, and `own` is what the token itself has put in them. Leaving that out is what stops a rare word from
// voting for itself, so the topics do not overfit. It is not stored. The same formula without it gives it anew.
//
// A document lists only the topics that it uses, and a few candidates. For the others n is 0, so together they weigh
// alpha (B - the listed part of B), with B = sum_k (c_wk + s) / t_k. The word's counts get that share exactly. The
// document is offered one topic, drawn in proportion to its part of B, with the whole share: on average that is right.
//
// A word belongs to one thread. Documents are shared, so each thread sums their counts as integers, which add up to
// the same in any order.
#pragma once
#include "kernels/api.h"
#include "simd/gamma.hpp"

namespace bagmix {
namespace {

constexpr float NEGLIGIBLE_COUNT = 0.003f;  // at 0.02, rare words lose enough to raise the perplexity by 4%
constexpr int POOL = 256;  // topics that are drawn for a word, for its documents to pick from

INLINE uint32_t scrambled(uint32_t x) {
    x = (x ^ x >> 16) * 0x9e3779b1u;
    x = (x ^ x >> 15) * 0x85ebca77u;
    return x ^ x >> 13;
}

INLINE uint32_t random_below(uint32_t limit, uint32_t key) { return uint64_t(scrambled(key)) * limit >> 32; }

// Goes on in the direction of the last change. A falling count keeps a part, so that it can recover.
INLINE float with_momentum(float count, float last, float momentum) {
    return max(count + momentum * (count - last), 0.3f * count);
}

// A word's counts, spread out over all the topics. Between words they are all zero.
struct WordRows {
    float *counts, *last, *updated;
    int32_t* pool;
    float* work;  // [2][padded]: the counts, and then the weights, at one document's topics

    WordRows(float* scratch, int padded)
        : counts(scratch), last(counts + padded + PAD), updated(last + padded + PAD),
          pool(reinterpret_cast<int32_t*>(updated + padded + PAD)), work(updated + padded + PAD + POOL) {}
};

size_t collapsed_scratch(const Collapsed& state) { return 5 * size_t(state.padded + PAD) + POOL; }

// Evenly spaced points on the running sum of B's terms. The smoothing's part is taken as equal for all topics.
INLINE void draw_pool(const Collapsed& state, const WordTopic* row, int size, float total, int n, uint32_t key,
                      int32_t* pool) {
    const float step = total / n;
    float ahead = -step * (random_below(1024, key) + 0.5f) / 1024;
    int drawn = 0;
    for (int j = 0; j < size; j++)
        for (ahead += row[j].count * state.inverse_totals[row[j].topic]; ahead > 0 && drawn < n; ahead -= step)
            pool[drawn++] = row[j].topic;
    for (; drawn < n; drawn++) pool[drawn] = random_below(state.topics, key + 0x10001 * (drawn + 1));
}

// Shares out one occurrence, and returns the normaliser Z. With ALL, the document lists every topic in order.
template <bool ALL, class Vectors>
INLINE float share_out(const DocumentTopics& document, Vectors vectors, const CollapsedStep& step, float count,
                       float outside, WordRows word, float* __restrict work, int32_t* __restrict tally) {
    const int size = vectors * LANES;
    const float *own_counts = document.values, *inverses = own_counts + size;
    const int32_t* topics = reinterpret_cast<const int32_t*>(inverses + size);
    const float *word_counts = ALL ? word.counts : work + size, to_tally = count * document.to_tally;
    const vfloat alpha = splat(step.alpha), s = splat(step.smoothing), zero{};

    vfloat sum{};
    for (int j = 0; j < size; j += LANES) {
        if (!ALL) store(work + size + j, gather(word.counts, topics + j));
        const vfloat b = load(inverses + j) * (load(word_counts + j) + s), weight = (load(own_counts + j) + alpha) * b;
        store(work + j, weight);
        sum += ALL ? weight : load(own_counts + j) * b;
    }
    const float plain = sum_of(sum) + (ALL ? 0 : outside), to_own = step.left_out * min(count, 1.0f) / plain;

    sum = zero;
    for (int j = 0; j < size; j += LANES) {
        const vfloat c = load(word_counts + j), inverse = load(inverses + j), own = load(work + j) * to_own;
        const vfloat weight = (max(load(own_counts + j) - own, zero) + alpha) * inverse * (max(c - own, zero) + s);
        store(work + j, weight);
        sum += ALL ? weight : weight - alpha * inverse * (c + s);
    }
    const float normaliser = max(sum_of(sum) + (ALL ? 0 : outside), 1e-5f * plain), reciprocal = 1 / normaliser;

    for (int j = 0; j < size; j += LANES) {
        const vfloat phi = load(work + j) * reciprocal;
        store(tally + j, load<vint>(tally + j) + __builtin_convertvector(phi * to_tally, vint));
        if (ALL) {
            store(word.updated + j, load(word.updated + j) + count * phi);
        } else {  // the word's own topics get alpha c / t later, for all its documents at once
            const vfloat later = alpha * load(inverses + j) * load(word_counts + j) * reciprocal;
            scatter_add(word.updated, topics + j, count * (phi - later));
        }
    }
    return normaliser;
}

// With a short list, a length known to the compiler keeps the work in registers.
template <bool ALL>
INLINE float share_out(const DocumentTopics& document, const CollapsedStep& step, float count, float outside,
                       WordRows word, int32_t* tally) {
    const int vectors = document.size / LANES;
    if (vectors < 1 || vectors > 4)
        return share_out<ALL>(document, vectors, step, count, outside, word, word.work, tally);
    float normaliser = 0;
    for_tiles<4>(vectors, [&](int, auto known) __attribute__((always_inline)) {
        float work[2 * known * LANES];
        normaliser = share_out<ALL>(document, known, step, count, outside, word, work, tally);
    });
    return normaliser;
}

// Keeps the counts that are not negligible, and clears the rows. The threshold makes sure that they fit.
INLINE void keep_word(const Collapsed& state, const CollapsedStep& step, int w, float total, WordRows word) {
    WordTopic* row = state.word_topics + state.word_room[w];
    const int room = int(state.word_room[w + 1] - state.word_room[w]);
    const float least = max(NEGLIGIBLE_COUNT * state.unit, room < state.topics ? total / room : 0);
    for (int j = 0; j < state.word_sizes[w]; j++) word.counts[row[j].topic] = 0;
    int size = 0;
    for (int first = 0; first < state.padded; first += LANES) {
        for (unsigned lanes = lanes_not_below(load(word.updated + first), least); lanes; lanes &= lanes - 1) {
            const int k = first + __builtin_ctz(lanes);
            const float count = word.updated[k];
            if (size < room) row[size++] = {k, with_momentum(count, word.last[k], step.momentum), count};
        }
        store(word.updated + first, vfloat{});
        store(word.last + first, vfloat{});
    }
    state.word_sizes[w] = size;
}

// `tallies` is this thread's own. `scratch` must start as zeros.
void collapse_word(const Collapsed& state, const CollapsedStep& step, int w, int32_t* tallies, float* scratch) {
    const FlushDenormals flush;
    const WordRows word(scratch, state.padded);
    const WordTopic* row = state.word_topics + state.word_room[w];
    const int size = state.word_sizes[w], first = state.word_start[w], last = state.word_start[w + 1];
    for (int j = 0; j < 16; j += 5) __builtin_prefetch(state.word_topics + state.word_room[w + 1] + j);
    float total_weight = step.smoothing * step.inverse_sum;  // B
    for (int j = 0; j < size; j++) {
        word.counts[row[j].topic] = row[j].count;
        word.last[row[j].topic] = row[j].last;
        total_weight += row[j].count * state.inverse_totals[row[j].topic];
    }

    const float outside = step.alpha * total_weight;
    float total = 0, ratios = 0;
    int pool_size = 0;
    for (int i = first; i < last; i++) {
        const DocumentTopics& ahead = state.documents[state.occurrence_document[min(i + 4, state.entries - 1)]];
        for (int j = 0; j < 64; j += 16) __builtin_prefetch(ahead.values + j);
        __builtin_prefetch(tallies + ahead.place);

        const DocumentTopics& document = state.documents[state.occurrence_document[i]];
        const float count = state.occurrence_count[i];
        total += count;
        if (document.size >= state.topics) {
            state.normalisers[i] = share_out<true>(document, step, count, outside, word, tallies + document.place);
            continue;
        }
        state.normalisers[i] = share_out<false>(document, step, count, outside, word, tallies + document.place);
        if (!pool_size) {
            pool_size = min(last - first, POOL);
            draw_pool(state, row, size, total_weight, pool_size, scrambled(step.seed + w), word.pool);
        }
        const float ratio = count / state.normalisers[i];
        state.offers[i] = {word.pool[random_below(pool_size, ~step.seed + i)], outside * ratio};
        ratios += ratio;
    }
    for (int j = 0; j < size && pool_size; j++)
        word.updated[row[j].topic] += step.alpha * row[j].count * state.inverse_totals[row[j].topic] * ratios;
    keep_word(state, step, w, total, word);
}

}  // namespace
}  // namespace bagmix
