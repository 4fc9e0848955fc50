# The kernels that work wholly in float64: the E step with gaps, mclust's M steps, and the fits of a search.

cdef enum:
    PRECISE_LANES = 16  # sums are gathered in so many runs of rows, whatever the number of threads
    PRECISE_TASK_TERMS = 131072
    MOST_SWEEPS = 200


cdef Constraint constraint_of(str code) except *:
    require(len(code) == 3 and code[0] in "EV" and code[1] in "EVI" and code[2] in "EVI", "the family has no such code")
    require(code[1] != "I" or code[2] == "I", "a sphere has no axes")
    return Constraint(ord(code[0]), ord(code[1]), ord(code[2]))


cdef double* doubles_of(array) except? NULL:
    if array is None:
        return NULL
    return <double*>start_of(array)


cdef inline double* offset_by(double* start, Py_ssize_t offset) noexcept nogil:
    return start + offset if start != NULL else start


cdef class PreciseGaussians:
    """kernels/precise/api.h describes the arrays. Whiteners are [components, columns] if columns are independent."""

    cdef PreciseMixture mixture
    cdef tuple arrays

    def __cinit__(self, constants, means, whiteners, for_gaps=None):
        self.arrays = tuple([None if each is None else np.array(each, np.float64, order="C")
                             for each in (means, whiteners, constants, for_gaps)])
        count, dims = np.shape(means)
        shape = np.shape(whiteners)
        require(0 < count < 2**24 and 0 < dims < 2**20 and np.shape(constants) == (count,), "the mixture has the wrong shape")
        require(shape in ((count, dims), (count, dims, dims)), "the whiteners have the wrong shape")
        require(for_gaps is None or np.shape(for_gaps) == shape, "the terms for gaps have the wrong shape")
        self.mixture = PreciseMixture(count, dims, len(shape) == 3, doubles_of(self.arrays[0]), doubles_of(self.arrays[1]),
                                      doubles_of(self.arrays[2]), doubles_of(self.arrays[3]))

    def log_likelihoods(self, const double[:, ::1] rows not None, int threads):
        scores = np.empty(rows.shape[0])
        self.run(rows, None, PreciseOutput(doubles_of(scores), NULL, NULL, NULL, NULL, NULL), threads)
        return scores

    def responsibilities(self, const double[:, ::1] rows not None, int threads):
        shares = np.empty((rows.shape[0], self.mixture.components))
        self.run(rows, None, PreciseOutput(NULL, doubles_of(shares), NULL, NULL, NULL, NULL), threads)
        return shares

    def filled(self, const double[:, ::1] rows not None, int threads):
        """A copy, with each gap's conditional mean."""
        copy = np.array(rows)
        self.run(rows, None, PreciseOutput(NULL, NULL, doubles_of(copy), NULL, NULL, NULL), threads)
        return copy

    def statistics(self, const double[:, ::1] rows not None, const double[::1] weights, int threads):
        """The rows' log-likelihoods; and the counts, and the expected first and second moments about the means."""
        require(weights is None or weights.shape[0] == rows.shape[0], "the rows and the weights differ in number")
        scores, lanes = np.empty(rows.shape[0]), self.n_lanes(rows.shape[0])
        counts, first, second = [np.zeros((lanes, *self.arrays[place].shape)) for place in (2, 0, 1)]
        self.run(rows, weights, PreciseOutput(doubles_of(scores), NULL, NULL, doubles_of(counts), doubles_of(first),
                                              doubles_of(second)), threads)
        return scores, (counts.sum(axis=0), first.sum(axis=0), second.sum(axis=0))

    cdef Py_ssize_t n_lanes(self, Py_ssize_t n):
        return max(1, min(PRECISE_LANES, n // (4 * TILE), n * (self.arrays[1].size + 8) // PRECISE_TASK_TERMS))

    cdef run(self, const double[:, ::1] rows, const double[::1] weights, PreciseOutput out, int threads):
        cdef Py_ssize_t n = rows.shape[0], dims = self.mixture.dims, count = self.mixture.components
        require(rows.shape[1] == dims and n < INDEX_LIMIT, "the rows differ in number or width from what is expected")
        if n == 0:
            return
        cdef Py_ssize_t n_tasks = self.n_lanes(n), entries = self.arrays[1].size, task, first
        if out.counts == NULL:
            n_tasks = max(1, min(n // TILE, n * (entries + 8) // PRECISE_TASK_TERMS))
        cdef Py_ssize_t size = blocks_of(blocks_of(n, n_tasks), TILE) * TILE
        n_tasks = blocks_of(n, size)
        threads = team(threads, n_tasks)
        cdef Py_ssize_t each = padded(kernels.precise.expect_scratch(count, dims, self.mixture.correlated))
        cdef Arena arena = Arena()
        cdef double* scratch = <double*>arena.take(2 * threads * each)
        cdef int32_t[::1] faults = np.empty(n_tasks, np.int32)
        cdef double* weight = NULL
        if weights is not None:
            weight = <double*>&weights[0]
        for task in prange(n_tasks, nogil=True, num_threads=threads, schedule="dynamic"):
            first = task * size
            faults[task] = kernels.precise.expect(self.mixture, &rows[first, 0], min(size, n - first), offset_by(weight, first),
                                                  part_of_output(out, first, task, count, dims, entries),
                                                  scratch + threadid() * each)
        for task in range(n_tasks):
            if faults[task] >= 0:
                raise NonFiniteRow(task * size + faults[task])


cdef inline PreciseOutput part_of_output(PreciseOutput out, Py_ssize_t first, Py_ssize_t lane, Py_ssize_t count,
                                         Py_ssize_t dims, Py_ssize_t entries) noexcept nogil:
    out.log_likelihoods = offset_by(out.log_likelihoods, first)
    out.responsibilities = offset_by(out.responsibilities, first * count)
    out.filled = offset_by(out.filled, first * dims)
    out.counts = offset_by(out.counts, lane * count)
    out.first = offset_by(out.first, lane * count * dims)
    out.second = offset_by(out.second, lane * entries)
    return out


def constrained(str code, covariances, const double[::1] weights not None, const double[::1] floors not None,
                const double[:, ::1] like=None):
    """The family's most likely covariances. The weights sum to 1. Shared axes are sought from those of `like`."""
    cdef Constraint family = constraint_of(code)
    cdef Py_ssize_t count = weights.shape[0], dims = floors.shape[0]
    cdef bint correlated = code[2] != "I"
    result = np.array(covariances, np.float64, order="C")
    require(0 < count < 2**24 and 0 < dims < 2**20 and result.shape == (count, dims, dims)[: 2 + correlated],
            "the covariances have the wrong shape")
    require(like is None or like.shape[0] == like.shape[1] == dims, "the starting axes have the wrong shape")
    cdef Arena arena = Arena()
    cdef double* scratch = <double*>arena.take(2 * kernels.precise.constrain_scratch(count, dims, correlated))
    cdef double* values = doubles_of(result)
    cdef const double* start = NULL
    if like is not None:
        start = &like[0, 0]
    with nogil:
        kernels.precise.constrain(family, count, dims, &weights[0], &floors[0], start, MOST_SWEEPS, values, scratch)
    return result


cdef class SearchSample:
    """Rows that may have gaps, the same with none, and their weights, whose mean is 1. A fit runs on one thread."""

    cdef SearchRows rows
    cdef tuple arrays

    def __cinit__(self, values, filled, weights, floors):
        self.arrays = tuple([np.array(each, np.float64, order="C") for each in (values, filled, weights, floors)])
        n, dims = np.shape(values)
        require(0 < n < INDEX_LIMIT and 0 < dims < 2**20, "the sample is empty")
        require([each.shape for each in self.arrays] == [(n, dims), (n, dims), (n,), (dims,)], "the arrays differ in shape")
        require(np.isfinite(filled).all() and not np.isinf(values).any(), "the rows are not finite")
        self.rows = SearchRows(n, dims, np.isnan(values).any(), doubles_of(self.arrays[0]), doubles_of(self.arrays[1]),
                               doubles_of(self.arrays[2]), doubles_of(self.arrays[3]), 0, 1)

    def fit(self, str code, int count, const int32_t[::1] starts not None, double prior_rows, double fading_rows, int lap,
            int most_passes, double tol):
        """`starts` has partitions end to end. Gives the log-likelihood, the doubt, the labels and the parameters."""
        cdef Constraint family = constraint_of(code)
        cdef SearchRows rows = self.rows
        cdef bint correlated = code[2] != "I"
        require(0 < count < 2**15 and starts.shape[0] > 0 and starts.shape[0] % rows.n == 0, "the starts have the wrong shape")
        require_indices(starts, count, "labels")
        rows.prior_rows, rows.fading_rows = prior_rows, fading_rows
        weights, means, labels = np.zeros(count), np.zeros((count, rows.dims)), np.zeros(rows.n, np.int32)
        covariances = np.zeros((count, rows.dims, rows.dims)[: 2 + correlated])
        cdef SearchFit fit = SearchFit(count, doubles_of(weights), doubles_of(means), doubles_of(covariances),
                                       <int32_t*>start_of(labels), 0, 0, 0)
        cdef Arena arena = Arena()
        cdef double* scratch = <double*>arena.take(2 * kernels.precise.search_scratch(count, rows.dims, correlated))
        with nogil:
            kernels.precise.search_fit(rows, family, &starts[0], starts.shape[0] // rows.n, lap, most_passes, tol, fit, scratch)
        return fit.log_likelihood, fit.doubt, labels, (weights, means, covariances)
