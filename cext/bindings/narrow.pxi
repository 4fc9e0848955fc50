# Mixtures whose rows lie across the lanes: the E step and the statistics in one pass.

MOST_NARROW_COLUMNS = NARROW_COLUMNS

cdef enum:
    NARROW_TASK_ROWS = 2048


cdef class PackedForTiles:
    """The drivers that diagonal and full covariances share. A subclass sets the sizes, and calls its kernel."""

    cdef Arena arena
    cdef Py_ssize_t components, dims, task_rows
    cdef Py_ssize_t moments  # of one component, or 0 if the kernel cannot gather them

    cdef Py_ssize_t scratch_size(self):
        return 0

    cdef int one_task(self, Rows rows, int n, float cutoff, const float* weights, double* scores, int32_t* best,
                      double* totals, float* scratch) noexcept nogil:
        return -1

    def scores(self, array, float cutoff, bint wants_scores, bint wants_best, int threads):
        """The rows' log-likelihoods and best components, or None for what is not wanted."""
        cdef RowResults results = RowResults(len(array), wants_scores, wants_best)
        self.run(array, cutoff, NULL, results, NULL, 0, threads)
        return results.log_likelihood, results.best

    cdef gather(self, array, float cutoff, const float[::1] weights, int threads):
        """The log-likelihoods, and [components, moments]."""
        cdef Py_ssize_t n = len(array), size = self.components * self.moments
        require(size > 0, "the rows have too many columns for their statistics to be gathered in lanes")
        require(weights is None or weights.shape[0] == n, "the weights and the rows differ in number")
        cdef RowResults results = RowResults(n, True, False)
        # Each task has its own totals, a cache line apart, which are then added in order.
        cdef double[:, ::1] totals = np.zeros((blocks_of(n, self.task_rows), size + 8))
        self.run(array, cutoff, <const float*>NULL if weights is None else &weights[0], results, &totals[0, 0],
                 size + 8, threads)
        return results.log_likelihood, totals.base.sum(axis=0)[:size].reshape(self.components, -1)

    cdef run(self, array, float cutoff, const float* weights, RowResults results, double* totals, Py_ssize_t stride,
             int threads):
        require(self.task_rows > 0, "no mixture has been packed")
        cdef Py_ssize_t n = len(array), tasks = blocks_of(n, self.task_rows), task, first
        cdef Py_ssize_t each = padded(self.scratch_size()) + PAD
        cdef Rows rows = rows_of(array, n, self.dims)
        require(cutoff >= 0, "the cutoff is negative")
        threads = team(threads, tasks // 2)
        cdef Arena arena = Arena()
        cdef float* scratch = <float*>arena.take(threads * each + tasks)
        cdef int32_t* faults = <int32_t*>scratch + threads * each
        for task in prange(tasks, nogil=True, num_threads=threads, schedule="guided"):
            first = task * self.task_rows
            faults[task] = self.one_task(
                rows_from(rows, first), min(self.task_rows, n - first), cutoff,
                weights + first if weights != NULL else weights, results.scores_from(first), results.best_from(first),
                totals + task * stride, scratch + threadid() * each)
        raise_first_fault(faults, tasks, self.task_rows)


cdef class PackedNarrowMixture(PackedForTiles):
    """Without `variances`, a score is minus a squared distance. Statistics are taken about the `anchors`."""

    cdef NarrowMixture m

    def __cinit__(self, const double[::1] weights not None, const double[:, ::1] means not None,
                  const double[:, ::1] variances, const double[:, ::1] anchors not None):
        cdef Py_ssize_t count = means.shape[0], dims = means.shape[1], size = count * dims
        require(0 < count == weights.shape[0] < 2**20 and 0 < dims <= NARROW_COLUMNS,
                "the mixture's size is out of range")
        require((variances is None or (variances.shape[0] == count and variances.shape[1] == dims))
                and anchors.shape[0] == count and anchors.shape[1] == dims, "the mixture's arrays differ in shape")
        self.arena, self.components, self.dims = Arena(), count, dims
        self.task_rows, self.moments = NARROW_TASK_ROWS, 1 + 2 * dims
        cdef NarrowMixture* m = &self.m
        m.components, m.dims, m.origin = count, dims, <double*>self.arena.take(2 * dims + 6 * size)
        m.means = <Split*>(m.origin + dims)
        m.anchors = m.means + size
        m.scales = <float*>(m.anchors + size)
        m.constants = m.scales + size
        kernels.pack_narrow(m[0], &weights[0], &means[0, 0],
                            <const double*>NULL if variances is None else &variances[0, 0], &anchors[0, 0])

    def statistics(self, array, float cutoff, const float[::1] weights, int threads):
        """The log-likelihoods; and the counts, the first moments and the second."""
        scores, moments = self.gather(array, cutoff, weights, threads)
        return scores, (moments[:, 0], moments[:, 1::2], moments[:, 2::2])

    cdef Py_ssize_t scratch_size(self):
        return kernels.narrow_scratch(self.m)

    cdef int one_task(self, Rows rows, int n, float cutoff, const float* weights, double* scores, int32_t* best,
                      double* totals, float* scratch) noexcept nogil:
        return kernels.narrow_pass(self.m, rows, n, cutoff, weights, scores, best, totals, scratch)
