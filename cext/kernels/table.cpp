// One build of all the kernels. Everything but the table is internal, or the linker could hand an
// AVX-512 copy of an inline function to the baseline.
#include <initializer_list>
#include <type_traits>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "api.h"

namespace bagmix {
namespace {

#include "../simd/vector.hpp"
#include "../simd/math.hpp"
#include "../simd/gamma.hpp"
#include "../simd/integer_dot.hpp"

#include "screen.hpp"
#include "pack_mixture.hpp"
#include "posterior.hpp"
#include "accumulate.hpp"
#include "score_classes.hpp"
#include "pairwise.hpp"
#include "fisher.hpp"
#include "dense_sift.hpp"
#include "topic_inference.hpp"
#include "expected_counts.hpp"
#include "softmax_topics.hpp"
#include "max_margin.hpp"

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

extern const Kernels KERNEL_TABLE;
const Kernels KERNEL_TABLE = {
    NAME, SCREEN_PAYS, pack_component, posterior, sort_pairs, accumulate, score_classes, pairwise,
    fisher_vector, dense_sift, log_beta, infer_topics, count_word, infer_softmax, max_margin_pass,
};

}  // namespace bagmix
