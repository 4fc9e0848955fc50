// One build of all the kernels, and its table of pointers. Meson compiles this file once for each instruction set.
#include "kernels/api.h"
#include "kernels/distances.hpp"
#include "kernels/features/dense_sift.hpp"
#include "kernels/features/projection.hpp"
#include "kernels/mixtures/accumulate.hpp"
#include "kernels/mixtures/fisher.hpp"
#include "kernels/mixtures/full/cholesky.hpp"
#include "kernels/mixtures/full/products.hpp"
#include "kernels/mixtures/full/score.hpp"
#include "kernels/mixtures/full/tied.hpp"
#include "kernels/mixtures/narrow.hpp"
#include "kernels/mixtures/pack.hpp"
#include "kernels/mixtures/part.hpp"
#include "kernels/mixtures/posterior.hpp"
#include "kernels/mixtures/score_classes.hpp"
#include "kernels/mixtures/seeding/k_means.hpp"
#include "kernels/mixtures/seeding/merge.hpp"
#include "kernels/mixtures/shortlisted.hpp"
#include "kernels/pairwise.hpp"
#include "kernels/sparse_pairwise.hpp"
#include "kernels/svm/dual.hpp"
#include "kernels/topics/collapsed/documents.hpp"
#include "kernels/topics/collapsed/words.hpp"
#include "kernels/topics/expected_counts.hpp"
#include "kernels/topics/inference.hpp"
#include "kernels/topics/max_margin.hpp"
#include "kernels/topics/softmax.hpp"

namespace bagmix {
namespace {

#if defined(__AVX512VNNI__)
constexpr auto NAME = "avx512vnni";
#elif defined(__AVX512F__)
constexpr auto NAME = "avx512";
#elif defined(__AVX2__)
constexpr auto NAME = "avx2";
#elif defined(__ARM_FEATURE_DOTPROD)
constexpr auto NAME = "neondot";
#else
constexpr auto NAME = "baseline";
#endif

// Plain NEON multiplies integers no faster than floats.
#if defined(__SSE2__) || defined(__ARM_FEATURE_DOTPROD)
constexpr bool SCREEN_PAYS = true;
#else
constexpr bool SCREEN_PAYS = false;
#endif

}  // namespace

extern const PreciseKernels PRECISE_TABLE;
extern const Kernels KERNEL_TABLE;
const Kernels KERNEL_TABLE = {
    NAME, SCREEN_PAYS,
    pack_scratch, pack_component, posterior_scratch, posterior, part_scratch, part_of,
    pack_narrow, narrow_scratch, narrow_pass, sort_pairs, accumulate,
    cholesky, invert_factor, pack_full, full_scratch, full_pass,
    shortlisted, shortlisted_full_scratch, shortlisted_full, residuals, products_scratch, accumulate_products,
    fill_sample, plus_plus_scratch, k_means_plus_plus, lloyd_scratch, lloyd, ward_scratch, ward,
    pack_class, classes_scratch, score_classes, fisher_vector,
    pairwise_scratch, pairwise, sparse_pairwise, dual_scratch, solve_dual,
    pack_centres, distances_scratch, distances,
    sift_scratch, dense_sift, projection_scratch, project,
    prior_of, inference_scratch, infer_topics, count_word, count_word_where_live, sum_counts,
    collapsed_scratch, collapse_word, relist_document, softmax_scratch, infer_softmax, max_margin_pass,
    &PRECISE_TABLE,
};

}  // namespace bagmix
