# Fits to a sample, each in one call on one thread. The caller runs several side by side.

cdef Components components_of(double[::1] weights, double[:, ::1] means, double[:, ::1] variances,
                              Py_ssize_t dims) except *:
    """The caller must hold on to the arrays."""
    cdef Py_ssize_t count = means.shape[0]
    require(0 < count < 2**15 and weights.shape[0] == count and 0 < means.shape[1] == dims,
            "the mixture's arrays differ in shape")
    require(variances is None or (variances.shape[0] == count and variances.shape[1] == dims),
            "the mixture's arrays differ in shape")
    cdef Components model = Components(count, &weights[0], &means[0, 0], NULL)
    if variances is not None:
        model.variances = &variances[0, 0]
    return model


cdef class TiledSample:
    """The rows as (x - origin) * scale, in which units all its methods work. They change their arguments in place."""

    cdef Sample sample
    cdef Arena arena

    def __cinit__(self, array, const double[::1] weights not None, const double[::1] origin not None,
                  const double[::1] scale not None, const int64_t[::1] places=None):
        """Of the rows at `places`, or of all. There is a weight for each row that is taken."""
        cdef Py_ssize_t n = weights.shape[0], dims = origin.shape[0], room = blocks_of(n, TILE) * TILE, i
        require(0 < n < INDEX_LIMIT and 0 < dims == scale.shape[0], "the sample is empty, or its shapes differ")
        cdef Py_ssize_t n_given = len(array)
        cdef Rows rows = rows_of(array, n_given, dims)
        if places is None:
            places = np.arange(n_given, dtype=np.int64)
        require(places.shape[0] == n, "the rows and the weights differ in number")
        cdef double total = 0
        for i in range(n):
            total += weights[i]
            if not 0 <= places[i] < n_given:
                raise ValueError("a place is out of range")
        self.arena = Arena()
        cdef float* memory = <float*>self.arena.take(room * (2 * dims + 2))
        self.sample = Sample(memory + 2 * room, memory + (2 + dims) * room, memory + room, memory, n, dims, 0)
        with nogil:
            for i in range(room):
                memory[i] = weights[i] / total if i < n else 0
            kernels.fill_sample(self.sample, rows, &places[0], &origin[0], &scale[0])

    def k_means_plus_plus(self, const double[:, ::1] uniforms not None):
        """A centre for each row of `uniforms`, whose columns draw the candidates; and the inertia after each."""
        cdef Py_ssize_t count = uniforms.shape[0], trials = uniforms.shape[1]
        require(0 < count < 2**15 and 0 < trials <= MOST_TRIALS, "too few or too many centres or trials")
        cdef double[:, ::1] centres = np.empty((count, self.sample.dims))
        cdef double[::1] left = np.empty(count)
        cdef Arena arena = Arena()
        cdef float* scratch = <float*>arena.take(kernels.plus_plus_scratch(self.sample, trials))
        with nogil:
            kernels.k_means_plus_plus(self.sample, count, trials, &uniforms[0, 0], &centres[0, 0], &left[0], scratch)
        return centres.base, left.base

    def lloyd(self, weights not None, means not None, variances, int most_passes, double tolerance,
              bint hartigan=False):
        """Returns the inertia of a row."""
        cdef Components clusters = components_of(weights, means, variances, self.sample.dims)
        cdef Arena arena = Arena()
        cdef float* scratch = <float*>arena.take(kernels.lloyd_scratch(self.sample, clusters.count))
        cdef double inertia
        with nogil:
            inertia = kernels.lloyd(self.sample, clusters, most_passes, tolerance, hartigan, scratch)
        return inertia

    def em(self, weights not None, means not None, variances not None, const double[::1] prior_variances not None,
           double prior_weight, const double[::1] floors not None, int most_passes, double tolerance):
        """Returns the mean log-likelihood."""
        cdef Components model = components_of(weights, means, variances, self.sample.dims)
        require(prior_variances.shape[0] == floors.shape[0] == self.sample.dims, "the prior has the wrong shape")
        cdef VariancePrior prior = VariancePrior(&prior_variances[0], &floors[0], prior_weight)
        cdef Arena arena = Arena()
        cdef float* scratch = <float*>arena.take(kernels.sample_em_scratch(self.sample, model.count))
        cdef double score
        with nogil:
            score = kernels.sample_em(self.sample, model, prior, most_passes, tolerance, scratch)
        return score


def merge_down(int target, weights not None, means not None, variances=None):
    """Merges components in place, and returns the places of the `target` that are left."""
    cdef int dims = means.shape[1]
    cdef Components model = components_of(weights, means, variances, dims)
    require(target > 0 and (weights >= 0).all(), "the target must be positive, and no weight negative")
    cdef Arena arena = Arena()
    cdef float* scratch = <float*>arena.take(kernels.merge_scratch(model.count))
    with nogil:
        kernels.merge_down(model, dims, target, scratch)
    return (weights >= 0).nonzero()[0]
