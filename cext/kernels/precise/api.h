// What the kernels that work wholly in float64 offer to the bindings. kernels/api.h has the conventions.
#pragma once
#include <cstddef>
#include <cstdint>

namespace bagmix {

// Whether the components' volumes, shapes and axes are Equal, Variable or the Identity, as in mclust's names.
struct Constraint {
    char volume, shape, axes;
};

struct PreciseMixture {
    int components, dims;
    bool correlated;          // if not, each matrix below is only its diagonal
    const double* means;      // [components][dims]
    const double* whiteners;  // [components][dims][dims], lower triangles
    const double* constants;  // [components]: the log of the weight times the density at the mean
    const double* for_gaps;   // the precisions, or if not correlated -log(2 pi variance). Null unless NaN is a gap
};

// Any may be null. The sums are about the means, and are added to.
struct PreciseOutput {
    double *log_likelihoods, *responsibilities;
    double* filled;  // a copy of the rows, whose gaps get their conditional means
    double *counts, *first, *second;
};

// A sample and the guard, for the fits of a search.
struct SearchRows {
    int n, dims;
    bool has_gaps;
    const double *values, *filled, *weights, *floors;
    double prior_rows, fading_rows;
};

struct SearchFit {
    int components;
    double *weights, *means, *covariances;
    int32_t* labels;
    double log_likelihood, doubt;  // the second is -sum log of each row's greatest responsibility
    int passes;
};

struct PreciseKernels {
    size_t (*expect_scratch)(int components, int dims, bool correlated);
    int (*expect)(const PreciseMixture&, const double* rows, int n, const double* weights, const PreciseOutput&,
                  double* scratch);
    size_t (*constrain_scratch)(int components, int dims, bool correlated);
    void (*constrain)(Constraint, int components, int dims, const double* weights, const double* floors,
                      const double* like, int most_sweeps, double* covariances, double* scratch);
    size_t (*search_scratch)(int components, int dims, bool correlated);
    void (*search_fit)(const SearchRows&, Constraint, const int32_t* starts, int n_starts, int lap, int most_passes,
                       double tol, SearchFit&, double* scratch);
};

}  // namespace bagmix
