// Dense SIFT with a flat window, at several cell sizes in one pass over the image.
//
// A pixel's gradient, of length m and angle t in eighths of a turn, gives orientation o the mass
// m max(0, 1 - |t - o|), the distance taken round the circle. A cell of size b is those eight planes under
// a triangle of half-width b, with the image's edge repeated. A descriptor is 4 x 4 cells, b apart, each weighted by
// the mean over it of a Gaussian of deviation 2b. Its contrast is its sum over (3b + 1)^2. It is scaled to unit
// length, capped at 0.2, and scaled again; RootSIFT then takes the square root of each entry's share of the sum.
//
// A pixel's eight orientations are kept side by side, so both filters are whole-vector sums. The triangle is
// separable, and each half runs only on the rows or columns where cells are centred. Gradient rows live in a ring
// as tall as the largest triangle, which stays in cache.
#pragma once
#include "kernels/api.h"
#include "simd/math.hpp"

namespace bagmix {
namespace {

constexpr int ORIENTATIONS = 8, SIFT_LENGTH = 128;
constexpr int PIXEL_LANES = LANES < ORIENTATIONS ? LANES : ORIENTATIONS;
using vpixel = float __attribute__((vector_size(4 * PIXEL_LANES)));

INLINE int clamp(int x, int size) { return max(0, min(x, size - 1)); }

// `scratch` holds three padded rows.
void orientation_row(const Sift& sift, const float* image, int y, float* out, int padded, float* scratch) {
    const int width = sift.width;
    const float* row = image + size_t(y) * width;
    const float* above = y > 0 ? row - width : row;
    const float* below = y < sift.height - 1 ? row + width : row;
    const float vertical = below - above > width ? 0.5f : 1.0f;
    float *dx = scratch, *lengths = scratch + padded, *angles = scratch + 2 * padded;
    for (int x = 1; x < width - 1; x++) dx[x] = 0.5f * (row[x + 1] - row[x - 1]);
    dx[0] = row[1] - row[0];
    dx[width - 1] = row[width - 1] - row[width - 2];
    for (int x = 0; x < width; x += LANES) {
        const vfloat gx = load_first(dx + x, width - x);
        const vfloat gy = vertical * (load_first(below + x, width - x) - load_first(above + x, width - x));
        const vfloat length = sqrt(gx * gx + gy * gy);
        store(lengths + x, length);
        store(angles + x, angle_in_octants(gx, gy, length));
    }
    static constexpr float centres[ORIENTATIONS] = {0, 1, 2, 3, 4, 5, 6, 7};
    for (int x = 0; x < width; x++)
        UNROLLED for (int o = 0; o < ORIENTATIONS; o += PIXEL_LANES) {
            const vpixel offset = angles[x] - load<vpixel>(centres + o), distance = max(offset, -offset);
            store(out + x * ORIENTATIONS + o, max(max(1.0f - distance, distance - 7.0f), vpixel{}) * lengths[x]);
        }
}

// The Gaussian's mean over the 2b - 1 pixels that cell `index` draws on.
float cell_weight(int index, int b) {
    double sum = 0;
    for (int x = 1 - b; x < b; x++) {
        const double z = (x - b * (index - 1.5)) / (2.0 * b);
        sum += __builtin_exp(-0.5 * z * z);
    }
    return float(sum / (2 * b - 1));
}

INLINE void normalise_descriptor(const Sift& sift, int b, float* descriptor, float* contrast) {
    vfloat sum{}, squares{};
    UNROLLED for (int j = 0; j < SIFT_LENGTH; j += LANES) {
        sum += load(descriptor + j);
        squares += load(descriptor + j) * load(descriptor + j);
    }
    *contrast = sum_of(sum) / float((3 * b + 1) * (3 * b + 1));
    const vfloat cap = splat(0.2f * __builtin_sqrtf(sum_of(squares)));
    vfloat total{};
    UNROLLED for (int j = 0; j < SIFT_LENGTH; j += LANES) {
        const vfloat capped = min(load(descriptor + j), cap);
        total += sift.root ? capped : capped * capped;
    }
    const float size = sift.root ? sum_of(total) : __builtin_sqrtf(sum_of(total));
    const float scale = size > 1e-30f ? 1 / size : 0;
    UNROLLED for (int j = 0; j < SIFT_LENGTH; j += LANES) {
        const vfloat scaled = min(load(descriptor + j), cap) * scale;
        store(descriptor + j, sift.root ? sqrt(scaled) : scaled);
    }
}

// The cells of one size, and the descriptors that they go into.
struct SiftScale {
    const Sift& sift;
    int b;
    float* out;
    const float* weights;  // of the four cells along a side

    int keypoints(int extent) const { return extent > 3 * b ? (extent - 1 - 3 * b) / sift.step + 1 : 0; }

    // The keypoint whose cell `index` is centred at `position`, or -1.
    int keypoint_at(int position, int index, int extent) const {
        const int origin = position - index * b;
        return origin >= 0 && origin % sift.step == 0 && origin + 3 * b < extent ? origin / sift.step : -1;
    }

    void filter_down(const float* ring, int ring_rows, size_t row_size, int y, float* line) const {
        for_tiles<8>(int(row_size / LANES), [&](int first, auto vectors) {
            vfloat sums[vectors] = {};
            for (int dy = 1 - b, slot = clamp(y + dy, sift.height) % ring_rows; dy < b; dy++) {
                const float* row = ring + slot * row_size + first * LANES;
                const float tap = 1 - float(max(dy, -dy)) * (1.0f / b);
                UNROLLED for (int v = 0; v < vectors.value; v++) sums[v] += tap * load(row + v * LANES);
                if (y + dy >= 0 && y + dy < sift.height - 1) slot = slot + 1 < ring_rows ? slot + 1 : 0;
            }
            UNROLLED for (int v = 0; v < vectors.value; v++) store(line + (first + v) * LANES, sums[v]);
        });
    }

    // `line` has b pixels of margin on each side. Cells are centred every `spacing` pixels at most.
    void filter_across(float* line, int spacing, float* cells) const {
        for (int j = 0; j < b * ORIENTATIONS; j++) {
            line[j - b * ORIENTATIONS] = line[j % ORIENTATIONS];
            line[sift.width * ORIENTATIONS + j] = line[(sift.width - 1) * ORIENTATIONS + j % ORIENTATIONS];
        }
        for (int o = 0; o < ORIENTATIONS; o += PIXEL_LANES)
            for_tiles<8>((sift.width - 1) / spacing + 1, [&](int first, auto count) {
                vpixel sums[count] = {};
                for (int dx = 1 - b; dx < b; dx++) {
                    const float tap = 1 - float(max(dx, -dx)) * (1.0f / b);
                    const float* pixels = line + (first * spacing + dx) * ORIENTATIONS + o;
                    UNROLLED for (int i = 0; i < count.value; i++)
                        sums[i] += tap * load<vpixel>(pixels + i * spacing * ORIENTATIONS);
                }
                UNROLLED for (int i = 0; i < count.value; i++)
                    store(cells + (first + i) * spacing * ORIENTATIONS + o, sums[i]);
            });
    }

    // Writes cell row j of a row of keypoints. The last one completes them.
    void place(const float* cells, int keypoint_row, int j, float* contrasts) const {
        const int across = keypoints(sift.width);
        const size_t length = SIFT_LENGTH + 2 * sift.extra_columns;
        float* descriptors = out + size_t(keypoint_row) * across * length;
        for (int n = 0; n < across; n++)
            UNROLLED for (int i = 0; i < 4; i++) UNROLLED for (int o = 0; o < ORIENTATIONS; o += PIXEL_LANES)
                store(descriptors + n * length + (4 * j + i) * ORIENTATIONS + o,
                      weights[i] * weights[j] * load<vpixel>(cells + (n * sift.step + i * b) * ORIENTATIONS + o));
        if (j < 3) return;
        for (int n = 0; n < across; n++) normalise_descriptor(sift, b, descriptors + n * length, contrasts + n);
        if (!sift.extra_columns) return;
        const float log_size = 0.1f * __builtin_logf(float(b));
        for (int n = 0; n < across; n++) {
            descriptors[n * length + SIFT_LENGTH] = 0.1f * __builtin_logf(contrasts[n] + 1e-4f);
            descriptors[n * length + SIFT_LENGTH + 1] = log_size;
        }
    }
};

INLINE int largest_cell(const Sift& sift) {
    int largest = 1;
    for (int s = 0; s < sift.n_sizes; s++) largest = max(largest, sift.cell_sizes[s]);
    return largest;
}

// The ring, three more rows, the line's margins, and the cells' weights.
size_t sift_scratch(const Sift& sift) {
    const size_t largest = largest_cell(sift);
    return ((2 * largest + 2) * (sift.width + 2 * PAD) + 2 * largest) * ORIENTATIONS + 4 * sift.n_sizes;
}

// Every size fits the image. out[s] takes the descriptors of size s, row by row. `scratch` starts as zeros.
void dense_sift(const Sift& sift, const float* image, float* const* out, float* scratch) {
    const int largest = largest_cell(sift), padded = (sift.width + PAD - 1) / PAD * PAD, ring_rows = 2 * largest - 1;
    const size_t row_size = size_t(padded + 2) * ORIENTATIONS;  // not a power of two, or the rows share cache sets
    float* ring = scratch;
    float* cells = ring + ring_rows * row_size;
    float* spare = cells + row_size;
    float* line = spare + row_size + largest * ORIENTATIONS;
    float* weights = line + row_size + largest * ORIENTATIONS;
    for (int j = 0; j < 4 * sift.n_sizes; j++) weights[j] = cell_weight(j % 4, sift.cell_sizes[j / 4]);

    for (int y = 0, ready = 0; y < sift.height; y++) {
        for (; ready < min(y + largest, sift.height); ready++)
            orientation_row(sift, image, ready, ring + ready % ring_rows * row_size, padded, spare);
        for (int s = 0; s < sift.n_sizes; s++) {
            const SiftScale scale{sift, sift.cell_sizes[s], out[s], weights + 4 * s};
            int spacing = scale.b;
            while (scale.b % spacing || sift.step % spacing) spacing--;
            bool filtered = false;
            for (int j = 0; j < 4; j++) {
                const int keypoint_row = scale.keypoint_at(y, j, sift.height);
                if (keypoint_row < 0) continue;
                if (!filtered) {
                    scale.filter_down(ring, ring_rows, row_size, y, line);
                    scale.filter_across(line, spacing, cells);
                    filtered = true;
                }
                scale.place(cells, keypoint_row, j, spare);
            }
        }
    }
}

}  // namespace
}  // namespace bagmix
