// What the kernels offer to the bindings. A kernel works on one block: it does not allocate,
// start threads or touch Python. Arrays are row-major, and "padded" is to a multiple of PAD.
#pragma once
#include <cstddef>
#include <cstdint>

namespace bagmix {

constexpr int PAD = 16;             // floats in the widest vector
constexpr int PRODUCT_DEPTH = 256;  // columns that a pairwise product sums in float32
constexpr int TILE = 64;            // rows of a sample that lie side by side
constexpr int MOST_TRIALS = 16;     // candidates for one centre in k-means++
constexpr int NARROW_COLUMNS = 16;  // the most for which rows may lie across the lanes
constexpr int NARROW_FULL_COLUMNS = 4;  // the same, for the statistics of full covariances

// Rows of float32 or, if `wide`, of float64. An origin is subtracted from wide rows before they are rounded.
struct Rows {
    const void* values;
    int dims;
    bool wide;
};

// Centres, and their offsets from an origin in the form that distances.hpp reads.
struct CentreTable {
    int count, dims;
    const double *centres, *origin;
    double *strips, *lengths;  // each has room for a multiple of PAD centres
};

// A diagonal mixture in the forms that the kernels read. See mixtures/pack.hpp.
struct Mixture {
    int components, dims, padded_components, padded_dims;
    int features;  // of the screen: padded_dims, or twice that when variances differ
    bool screened;
    const float *centre, *scale, *square_mean, *square_scale;  // [padded_dims]
    const float *feature_dither, *weight_dither;               // [features]
    const int32_t* numbers;                                    // [components]: rows of `means` and `by_component`
    const double* means;                                       // [components][dims]
    float remote_square, remote_ratio, largest_reach;          // see mixtures/posterior.hpp
    float* reach;                                              // [padded_components]
    float* constants;                                          // [padded_components]
    float* by_component;                                       // [components][2][padded_dims]
    float* by_dimension;                                       // [strip][dims][2][lane]
    int32_t* codes;                                            // [strip][depth][lane]
    int32_t* code_start;                                       // [padded_components]
    float *code_step, *code_slack, *code_constant;             // [padded_components]
};

// A mixture of a few columns. See mixtures/narrow.hpp.
struct Split {
    float high, low;
};

struct NarrowMixture {
    int components, dims;
    bool is_shifted;         // whether the origin is not 0
    double* origin;          // [dims]
    Split *means, *anchors;  // [components][dims], from the origin. Statistics are taken about the anchors
    float* scales;           // [components][dims]
    float* constants;        // [components]
};

// Gaussians with full covariances. See mixtures/full/score.hpp.
struct FullMixture {
    int components, dims;
    const double *means, *anchors;  // [components][dims]. Statistics are taken about the anchors
    float* whiteners;               // [dims][dims] for each component
    size_t whitener_stride;         // 0 if they all share one
    float* constants;               // [components]
    const double* origin;           // [dims], if rows are whitened only once
    float* whitened_means;          // [components][dims] from the origin, or null without one
};

// A sparse matrix by rows or by columns: line i's entries are start[i] to start[i + 1].
struct Compressed {
    const int64_t* start;
    const int32_t* index;
    const float* value;
};

// Sparse responsibilities: row i's pairs are start[i] to start[i + 1].
struct Pairs {
    int32_t* start;
    int32_t* component;
    float* responsibility;
};

// The components that each row is scored under: row i's are start[i] to start[i + 1].
struct Shortlists {
    const int32_t *start, *component;
};

// Responsibilities by key: key j's are start[j] to start[j + 1], in the order of their rows.
struct Members {
    int32_t* start;
    int32_t* row;
    float* responsibility;
};

// Rows for seeding. See mixtures/seeding/tiles.hpp.
struct Sample {
    float* values;         // [rows, in whole tiles][dims]
    float* tiles;          // the same, as [tile][dims][TILE]
    float* lengths;        // [tile][TILE]: squared
    const float* weights;  // [tile][TILE]. They sum to 1, and are 0 past the last row
    int rows, dims;
    double mean_length;
};

// Clusters that are changed in place.
struct Clusters {
    int count;
    double *weights, *means;
};

// The adapted mixtures of all classes and cells. See mixtures/score_classes.hpp.
struct Classes {
    const float* table;      // [keys][2 dims + 1][padded]
    const double* origins;   // [components][dims]
    const uint8_t* remote;   // [components]: whether its origin is its own mean, and not the common centre
    int keys, components, dims, padded;
};

struct Sift {
    int width, height, step, n_sizes;
    const int32_t* cell_sizes;
    bool root, extra_columns;
};

struct Topics {
    const float* table;  // [words][padded]: each topic's probability of the word, above zero; then zeros
    int count, padded;
};

struct Document {
    const int32_t* words;
    const float* counts;
    int size;
    double length;  // the sum of the counts
};

struct Prior {
    const float* alpha;        // [padded topics]
    const double* log_gammas;  // of each alpha
    double total;
};

struct Sweeps {
    int most;
    float tolerance;
    float negligible;  // the share of a document that may be dropped with the topics that hold it
};

// The sparse counts of the collapsed passes. See topics/collapsed/words.hpp.
struct WordTopic {
    int32_t topic;
    float count, last;  // with momentum, and without
};

struct DocumentTopics {
    float* values;  // [3][size]: the counts, the topics' 1 / t, and their numbers
    size_t place;   // in the tallies, and in `document_last`
    int size, room;
    float to_tally;  // from a count to its integer
};

struct Offer {
    int32_t topic;
    float count;
};

// An entry is a non-zero count in the documents' order, and an occurrence is the same in the words' order.
struct Collapsed {
    int topics, padded, entries;
    float unit;  // 1, or the mean count if that is less
    const int32_t *word_start, *occurrence_document, *document_start, *entry_occurrence;
    const float* occurrence_count;
    const float* inverse_totals;  // [padded + 1]
    const int64_t* word_room;     // where each word's part of `word_topics` starts
    WordTopic* word_topics;
    int32_t* word_sizes;
    DocumentTopics* documents;
    float* document_last;
    Offer* offers;       // [occurrences]
    float* normalisers;  // [occurrences]
};

struct CollapsedStep {
    float alpha, smoothing, momentum;
    float left_out;  // 1, or 0 while the counts hold nothing of the tokens' own
    float inverse_sum;
    bool has_offers;
    uint32_t seed;
};

struct Softmax {
    const float* zeta;  // [classes][padded topics]
    int classes, padded_classes;
};

// A kernel that needs scratch memory has a function before it that says how many floats.
struct PreciseKernels;  // in precise/api.h

struct Kernels {
    const char* name;
    bool screen_pays;
    size_t (*pack_scratch)(const Mixture&);
    void (*pack_component)(const Mixture&, int k, double log_weight, const double* mean, const double* variance,
                           float* scratch);
    size_t (*posterior_scratch)(const Mixture&);
    int (*posterior)(const Mixture&, Rows, int n, float cutoff, double* log_likelihood, int32_t* best,
                     Pairs out, float* scratch);
    size_t (*part_scratch)(const Mixture&, int count);
    Mixture (*part_of)(const Mixture&, const int32_t* numbers, int count, float* scratch);
    void (*pack_narrow)(NarrowMixture&, const double* weights, const double* means, const double* variances,
                        const double* anchors);
    size_t (*narrow_scratch)(const NarrowMixture&);
    int (*narrow_pass)(const NarrowMixture&, Rows, int n, float cutoff, const float* weights, double* log_likelihood,
                       int32_t* best, double* totals, float* scratch);
    void (*sort_pairs)(Pairs, int first_row, int last_row, const int32_t* group, int components, int keys,
                       const float* weight, Members out);
    void (*accumulate)(Rows, Members, int key, const double* anchor, double* count,
                       double* first, double* second);
    bool (*cholesky)(double* matrix, int dims);
    void (*invert_factor)(const double* factor, int dims, double* whitener);
    void (*pack_full)(const FullMixture&, const double* weights, const double* whiteners);
    size_t (*full_scratch)(const FullMixture&);
    int (*full_pass)(const FullMixture&, Rows, int n, float cutoff, const float* weights, double* log_likelihood,
                     int32_t* best, Pairs, double* totals, float* scratch);
    int (*shortlisted)(const Mixture&, Rows, int n, Shortlists, float cutoff, double* log_likelihood, int32_t* best,
                       Pairs out, float* scratch);
    size_t (*shortlisted_full_scratch)(const FullMixture&, size_t pairs);
    void (*shortlisted_full)(const FullMixture&, Rows, int n, Shortlists, float cutoff, double* log_likelihood,
                             int32_t* best, Pairs out, float* scratch);
    void (*residuals)(Rows, int first, int last, Pairs, const double* means, const float* centred, float* out);
    size_t (*products_scratch)(int dims);
    void (*accumulate_products)(Rows, Members, int key, const double* anchor, double* count, double* first,
                                double* second, float* scratch);
    void (*fill_sample)(Sample&, Rows, const int64_t* places, const double* origin, const double* scale);
    size_t (*plus_plus_scratch)(const Sample&, int trials);
    void (*k_means_plus_plus)(const Sample&, int count, int trials, const double* uniforms, double* centres,
                              double* left, float* scratch);
    size_t (*lloyd_scratch)(const Sample&, int count);
    void (*lloyd)(const Sample&, Clusters, int passes, bool hartigan, int32_t* labels, float* scratch);
    size_t (*ward_scratch)(int count);
    void (*ward)(const double* weights, const double* means, int count, int dims, int n_merges, int32_t* pairs,
                 double* rises, float* scratch);
    void (*pack_class)(int dims, double weight, const double* mean, const double* variance, const double* origin,
                       float* lane, size_t classes);
    size_t (*classes_scratch)(const Classes&);
    void (*score_classes)(const Classes&, Rows, const float* centred, int n, Members, float* scores, float* sums,
                          float* scratch);
    void (*fisher_vector)(int components, int dims, const double* counts, const double* first, const double* second,
                          const double* weights, const double* inverse_sigma, float length, float* out, size_t size);
    size_t (*pairwise_scratch)();
    void (*pairwise)(bool minimum, const float* left, int n_left, const float* right, int n_right, size_t stride,
                     int depth, float* out32, double* out64, size_t out_stride, float* scratch);
    void (*sparse_pairwise)(bool minimum, Compressed rows, int row, Compressed columns, float* out);
    size_t (*dual_scratch)(int n);
    bool (*solve_dual)(const float* gram, const float* diagonal, int n, const double* limits, int most_steps,
                       double* multipliers, float* residuals, double* intercept, float* scratch);
    void (*pack_centres)(const CentreTable&);
    size_t (*distances_scratch)(const CentreTable&);
    int (*distances)(const CentreTable&, Rows, int n, float* out32, double* out64, float* scratch);
    size_t (*sift_scratch)(const Sift&);
    void (*dense_sift)(const Sift&, const float* image, float* const* out, float* scratch);
    size_t (*projection_scratch)(int dims);
    bool (*project)(Rows, int n, const double* mean, const float* matrix, int outputs, float* out, float* scratch);
    Prior (*prior_of)(const float* alpha, int count, double* log_gammas);
    size_t (*inference_scratch)(const Topics&);
    double (*infer_topics)(const Topics&, const Document&, const Prior&, const float* tilt, Sweeps, float* topic_counts,
                           float* weights, float* ratios, int32_t* live, float* scratch);
    void (*count_word)(const Topics&, const float* rows, const int32_t* row, const float* factors,
                       const int32_t* factor, int n, const float* scale, float* counts);
    void (*count_word_where_live)(const Topics&, const float* rows, const int32_t* live, const int32_t* row,
                                  const float* factors, const int32_t* factor, int n, const float* scale, float* counts,
                                  float* scratch);
    double (*sum_counts)(const float* counts, int n, int topics, float smoothing, double* totals);
    size_t (*collapsed_scratch)(const Collapsed&);
    void (*collapse_word)(const Collapsed&, const CollapsedStep&, int word, int32_t* tallies, float* scratch);
    void (*relist_document)(const Collapsed&, const CollapsedStep&, int document, int32_t* tallies, size_t tally_size,
                            int threads, float* scratch);
    size_t (*softmax_scratch)(const Topics&, const Softmax&, size_t size);
    double (*infer_softmax)(const Topics&, const Document&, const Prior&, const Softmax&, int label, bool fresh,
                            int sweeps, float* phi, float* topic_counts, float* gradient, float* scratch);
    double (*max_margin_pass)(const double* rows, int n, int dims, const int32_t* labels, const int32_t* order,
                              int classes, double C, double* multipliers, double* weights, double* scratch);
    const PreciseKernels* precise;
};

// The builds that this processor can run, slowest first, and then null.
const Kernels* const* usable_kernels();

}  // namespace bagmix
