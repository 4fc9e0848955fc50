from libc.stdint cimport int32_t, int64_t, uint32_t, uint8_t

cdef extern from "kernels/precise/api.h" namespace "bagmix" nogil:
    cdef struct Constraint:
        char volume, shape, axes

    cdef struct PreciseMixture:
        int components, dims
        bint correlated
        const double* means
        const double* whiteners
        const double* constants
        const double* for_gaps

    cdef struct PreciseOutput:
        double* log_likelihoods
        double* responsibilities
        double* filled
        double* counts
        double* first
        double* second

    cdef struct SearchRows:
        int n, dims
        bint has_gaps
        const double* values
        const double* filled
        const double* weights
        const double* floors
        double prior_rows, fading_rows

    cdef struct SearchFit:
        int components
        double* weights
        double* means
        double* covariances
        int32_t* labels
        double log_likelihood, doubt
        int passes

    cdef cppclass PreciseKernels:
        size_t expect_scratch(int, int, bint) const
        int expect(const PreciseMixture&, const double*, int, const double*, const PreciseOutput&, double*) const
        size_t constrain_scratch(int, int, bint) const
        void constrain(Constraint, int, int, const double*, const double*, const double*, int, double*, double*) const
        size_t search_scratch(int, int, bint) const
        void search_fit(const SearchRows&, Constraint, const int32_t*, int, int, int, double, SearchFit&, double*) const

cdef extern from "kernels/api.h" namespace "bagmix" nogil:
    const int PAD, PRODUCT_DEPTH, TILE, MOST_TRIALS, NARROW_COLUMNS, NARROW_FULL_COLUMNS

    cdef struct Rows:
        const void* values
        int dims
        bint wide

    cdef struct Classes:
        const float* table
        const double* origins
        const uint8_t* remote
        int keys, components, dims, padded

    cdef struct CentreTable:
        int count, dims
        const double* centres
        const double* origin
        double* strips
        double* lengths

    cdef struct Mixture:
        int components, dims, padded_components, padded_dims, features
        bint screened
        const float* centre
        const float* scale
        const float* square_mean
        const float* square_scale
        const float* feature_dither
        const float* weight_dither
        const int32_t* numbers
        const double* means
        float remote_square, remote_ratio, largest_reach
        float* reach
        float* constants
        float* by_component
        float* by_dimension
        int32_t* codes
        int32_t* code_start
        float* code_step
        float* code_slack
        float* code_constant

    cdef struct Split:
        float high, low

    cdef struct NarrowMixture:
        int components, dims
        double* origin
        Split* means
        Split* anchors
        float* scales
        float* constants

    cdef struct FullMixture:
        int components, dims
        const double* means
        const double* anchors
        float* whiteners
        size_t whitener_stride
        float* constants
        const double* origin
        float* whitened_means

    cdef struct Compressed:
        const int64_t* start
        const int32_t* index
        const float* value

    cdef struct Shortlists:
        const int32_t* start
        const int32_t* component

    cdef struct Pairs:
        int32_t* start
        int32_t* component
        float* responsibility

    cdef struct Members:
        int32_t* start
        int32_t* row
        float* responsibility

    cdef struct Sample:
        float* values
        float* tiles
        float* lengths
        const float* weights
        int rows, dims
        double mean_length

    cdef struct Clusters:
        int count
        double* weights
        double* means

    cdef struct Sift:
        int width, height, step, n_sizes
        const int32_t* cell_sizes
        bint root, extra_columns

    cdef struct Topics:
        const float* table
        int count, padded

    cdef struct Document:
        const int32_t* words
        const float* counts
        int size
        double length

    cdef struct Prior:
        const float* alpha
        const double* log_gammas
        double total

    cdef struct Sweeps:
        int most
        float tolerance
        float negligible

    cdef struct WordTopic:
        int32_t topic
        float count, last

    cdef struct DocumentTopics:
        float* values
        size_t place
        int size, room
        float to_tally

    cdef struct Offer:
        int32_t topic
        float count

    cdef struct Collapsed:
        int topics, padded, entries
        float unit
        const int32_t* word_start
        const int32_t* occurrence_document
        const int32_t* document_start
        const int32_t* entry_occurrence
        const float* occurrence_count
        const float* inverse_totals
        const int64_t* word_room
        WordTopic* word_topics
        int32_t* word_sizes
        DocumentTopics* documents
        float* document_last
        Offer* offers
        float* normalisers

    cdef struct CollapsedStep:
        float alpha, smoothing, momentum, left_out, inverse_sum
        bint has_offers
        uint32_t seed

    cdef struct Softmax:
        const float* zeta
        int classes, padded_classes

    cdef cppclass Kernels:
        const char* name
        bint screen_pays
        size_t pack_scratch(const Mixture&) const
        size_t posterior_scratch(const Mixture&) const
        size_t pairwise_scratch() const
        size_t sift_scratch(const Sift&) const
        size_t inference_scratch(const Topics&) const
        size_t softmax_scratch(const Topics&, const Softmax&, size_t) const
        void pack_class(int, double, const double*, const double*, const double*, float*, size_t) const
        size_t classes_scratch(const Classes&) const
        void pack_component(const Mixture&, int, double, const double*, const double*, float*) const
        int posterior(const Mixture&, Rows, int, float, double*, int32_t*, Pairs, float*) const
        size_t part_scratch(const Mixture&, int) const
        Mixture part_of(const Mixture&, const int32_t*, int, float*) const
        void pack_narrow(NarrowMixture&, const double*, const double*, const double*, const double*) const
        size_t narrow_scratch(const NarrowMixture&) const
        int narrow_pass(const NarrowMixture&, Rows, int, float, const float*, double*, int32_t*, double*, float*) const
        void pack_centres(const CentreTable&) const
        size_t distances_scratch(const CentreTable&) const
        int distances(const CentreTable&, Rows, int, float*, double*, float*) const
        void sparse_pairwise(bint, Compressed, int, Compressed, float*) const
        size_t dual_scratch(int) const
        bint solve_dual(const float*, const float*, int, const double*, int, double*, float*, double*, float*) const
        void sort_pairs(Pairs, int, int, const int32_t*, int, int, const float*, Members) const
        void accumulate(Rows, Members, int, const double*, double*, double*, double*) const
        bint cholesky(double*, int) const
        void invert_factor(const double*, int, double*) const
        void pack_full(const FullMixture&, const double*, const double*) const
        size_t full_scratch(const FullMixture&) const
        int full_pass(const FullMixture&, Rows, int, float, const float*, double*, int32_t*, Pairs, double*,
                      float*) const
        int shortlisted(const Mixture&, Rows, int, Shortlists, float, double*, int32_t*, Pairs, float*) const
        size_t shortlisted_full_scratch(const FullMixture&, size_t) const
        void shortlisted_full(const FullMixture&, Rows, int, Shortlists, float, double*, int32_t*, Pairs, float*) const
        void residuals(Rows, int, int, Pairs, const double*, const float*, float*) const
        size_t products_scratch(int) const
        void accumulate_products(Rows, Members, int, const double*, double*, double*, double*, float*) const
        void fill_sample(Sample&, Rows, const int64_t*, const double*, const double*) const
        size_t plus_plus_scratch(const Sample&, int) const
        void k_means_plus_plus(const Sample&, int, int, const double*, double*, double*, float*) const
        size_t lloyd_scratch(const Sample&, int) const
        void lloyd(const Sample&, Clusters, int, bint, int32_t*, float*) const
        size_t ward_scratch(int) const
        void ward(const double*, const double*, int, int, int, int32_t*, double*, float*) const
        void score_classes(const Classes&, Rows, const float*, int, Members, float*, float*, float*) const
        void pairwise(bint, const float*, int, const float*, int, size_t, int, float*, double*, size_t, float*) const
        void fisher_vector(int, int, const double*, const double*, const double*, const double*, const double*, float,
                           float*, size_t) const
        void dense_sift(const Sift&, const float*, float**, float*) const
        size_t projection_scratch(int) const
        bint project(Rows, int, const double*, const float*, int, float*, float*) const
        Prior prior_of(const float*, int, double*) const
        double infer_topics(const Topics&, const Document&, const Prior&, const float*, Sweeps, float*, float*, float*,
                            int32_t*, float*) const
        void count_word(const Topics&, const float*, const int32_t*, const float*, const int32_t*, int, const float*,
                        float*) const
        void count_word_where_live(const Topics&, const float*, const int32_t*, const int32_t*, const float*,
                                   const int32_t*, int, const float*, float*, float*) const
        double sum_counts(const float*, int, int, float, double*) const
        size_t collapsed_scratch(const Collapsed&) const
        void collapse_word(const Collapsed&, const CollapsedStep&, int, int32_t*, float*) const
        void relist_document(const Collapsed&, const CollapsedStep&, int, int32_t*, size_t, int, float*) const
        double infer_softmax(const Topics&, const Document&, const Prior&, const Softmax&, int, bint, int, float*,
                             float*, float*, float*) const
        double max_margin_pass(const double*, int, int, const int32_t*, const int32_t*, int, double, double*, double*,
                               double*) const
        const PreciseKernels* precise

    const Kernels** usable_kernels()
