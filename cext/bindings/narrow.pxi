# Mixtures of a few columns: the E step and the statistics in one pass.

MOST_NARROW_COLUMNS = NARROW_COLUMNS

cdef enum:
    NARROW_TASK_ROWS = 2048


cdef class PackedNarrowMixture:
    """Without `variances`, a score is minus a squared distance. Statistics are taken about the `anchors`."""

    cdef NarrowMixture m
    cdef Arena arena

    def __cinit__(self, const double[::1] weights not None, const double[:, ::1] means not None,
                  const double[:, ::1] variances, const double[:, ::1] anchors not None):
        cdef Py_ssize_t count = means.shape[0], dims = means.shape[1], size = count * dims
        require(0 < count == weights.shape[0] < 2**20 and 0 < dims <= NARROW_COLUMNS,
                "the mixture's size is out of range")
        require((variances is None or (variances.shape[0] == count and variances.shape[1] == dims))
                and anchors.shape[0] == count and anchors.shape[1] == dims, "the mixture's arrays differ in shape")
        self.arena = Arena()
        cdef NarrowMixture* m = &self.m
        m.components, m.dims, m.origin = count, dims, <double*>self.arena.take(2 * dims + 6 * size)
        m.means = <Split*>(m.origin + dims)
        m.anchors = m.means + size
        m.scales = <float*>(m.anchors + size)
        m.constants = m.scales + size
        kernels.pack_narrow(m[0], &weights[0], &means[0, 0],
                            <const double*>NULL if variances is None else &variances[0, 0], &anchors[0, 0])

    def scores(self, array, float cutoff, bint wants_scores, bint wants_best, int threads):
        """The rows' log-likelihoods and best components, or None for what is not wanted."""
        cdef RowResults results = RowResults(len(array), wants_scores, wants_best)
        self.run(array, cutoff, NULL, results, NULL, 0, threads)
        return results.log_likelihood, results.best

    def statistics(self, array, float cutoff, const float[::1] weights, int threads):
        """The log-likelihoods, and [components][the count, then the first and second moment of each column]."""
        cdef Py_ssize_t n = len(array), size = self.m.components * (1 + 2 * self.m.dims)
        require(weights is None or weights.shape[0] == n, "the weights and the rows differ in number")
        cdef RowResults results = RowResults(n, True, False)
        # Each task has its own totals, a cache line apart, which are then added in order.
        cdef double[:, ::1] totals = np.zeros((blocks_of(n, NARROW_TASK_ROWS), size + 8))
        self.run(array, cutoff, <const float*>NULL if weights is None else &weights[0], results, &totals[0, 0],
                 size + 8, threads)
        return results.log_likelihood, totals.base.sum(axis=0)[:size].reshape(self.m.components, -1)

    cdef run(self, array, float cutoff, const float* weights, RowResults results, double* totals, Py_ssize_t stride,
             int threads):
        cdef Py_ssize_t n = len(array), tasks = blocks_of(n, NARROW_TASK_ROWS), task, first
        cdef Py_ssize_t each = padded(kernels.narrow_scratch(self.m)) + PAD
        cdef Rows rows = rows_of(array, n, self.m.dims)
        require(cutoff >= 0, "the cutoff is negative")
        threads = team(threads, tasks // 2)
        cdef Arena arena = Arena()
        cdef float* scratch = <float*>arena.take(threads * each + tasks)
        cdef int32_t* faults = <int32_t*>scratch + threads * each
        for task in prange(tasks, nogil=True, num_threads=threads, schedule="guided"):
            first = task * NARROW_TASK_ROWS
            faults[task] = kernels.narrow_pass(
                self.m, rows_from(rows, first), min(<Py_ssize_t>NARROW_TASK_ROWS, n - first), cutoff,
                weights + first if weights != NULL else weights, results.scores_from(first), results.best_from(first),
                totals + task * stride, scratch + threadid() * each)
        raise_first_fault(faults, tasks, NARROW_TASK_ROWS)
