// One sparse row's inner products, or intersections, with many others:
//
//     out_j += sum_c x_c y_jc,    or    out_j += sum_c min(x_c, y_jc).
//
// Both terms are 0 unless both rows have the column (an intersection has no negative values). The others are stored by
// column, so each of the row's entries visits just the rows that share its column.
#pragma once
#include "kernels/api.h"
#include "simd/vector.hpp"

namespace bagmix {
namespace {

void sparse_pairwise(bool minimum, Compressed rows, int row, Compressed columns, float* out) {
    for (int64_t entry = rows.start[row]; entry < rows.start[row + 1]; entry++) {
        const float x = rows.value[entry];
        const int64_t first = columns.start[rows.index[entry]], last = columns.start[rows.index[entry] + 1];
        if (minimum) for (int64_t j = first; j < last; j++) out[columns.index[j]] += min(x, columns.value[j]);
        else for (int64_t j = first; j < last; j++) out[columns.index[j]] += x * columns.value[j];
    }
}

}  // namespace
}  // namespace bagmix
