# The adapted mixtures of all classes and cells, and rows' scores under them.

cdef aligned_zeros(shape):
    """In float32. It starts on a cache line, or else every other load of a vector would straddle two."""
    size = np.prod(shape, dtype=np.intp)
    memory = np.zeros(size + PAD, np.float32)
    skipped = -memory.ctypes.data // 4 % PAD
    return memory[skipped:skipped + size].reshape(shape)


cdef class ClassTable:
    """Laid out as [cell * components + k][2 dims + 1][padded classes], for kernels/mixtures/score_classes.hpp."""

    cdef float[:, :, ::1] table
    cdef double[:, ::1] origins
    cdef uint8_t[::1] remote
    cdef object centre
    cdef Py_ssize_t cells, components, dims, classes

    def __cinit__(self, Py_ssize_t cells, Py_ssize_t classes, PackedMixture background not None):
        cdef const Mixture* m = &background.m
        require(min(cells, classes) > 0, "the table's size is out of range")
        self.cells, self.components, self.dims, self.classes = cells, m.components, m.dims, classes
        self.centre = np.array(<float[:m.dims]><float*>m.centre)
        remote = np.asarray(<float[:m.components]>m.reach) > REMOTE_DEVIATIONS
        means = np.asarray(<double[:m.components, :m.dims]><double*>m.means)
        self.origins, self.remote = np.where(remote[:, None], means, self.centre), remote.view(np.uint8)
        self.table = aligned_zeros((cells * m.components, 2 * self.dims + 1, padded(classes)))

    @staticmethod
    def n_bytes(cells, components, classes, dims):
        return 4 * cells * components * (2 * dims + 1) * padded(classes)

    def pack(self, Py_ssize_t cell, models):
        """Takes each class's (weights, means, variances), and holds only as many at once as share a cache line."""
        require(0 <= cell < self.cells, "there is no such cell")
        models = iter(models)
        for first in range(0, self.classes, PAD):
            group = list(islice(models, min(<Py_ssize_t>PAD, self.classes - first)))
            self.pack_group(cell, first, group)

    cdef pack_group(self, Py_ssize_t cell, Py_ssize_t first, list group):
        cdef const double[::1] weights
        cdef const double[:, ::1] means, variances
        cdef const double* parts[16][3]
        cdef Py_ssize_t n = len(group), dims = self.dims, c, k
        require(0 < n <= 16, "there are too few classes")
        for c in range(n):
            weights, means, variances = group[c]
            require(weights.shape[0] == means.shape[0] == variances.shape[0] == self.components
                    and means.shape[1] == variances.shape[1] == dims, "a class's mixture has the wrong shape")
            parts[c][0], parts[c][1], parts[c][2] = &weights[0], &means[0, 0], &variances[0, 0]
        with nogil:
            for k in range(self.components):
                for c in range(n):
                    kernels.pack_class(dims, parts[c][0][k], parts[c][1] + k * dims, parts[c][2] + k * dims,
                                       &self.origins[k, 0], &self.table[cell * self.components + k, 0, first + c],
                                       self.table.shape[2])

    def score(self, rows, Posterior posterior not None, const int32_t[::1] cell not None, int threads):
        """Each row's log-likelihood under each class's mixture for the row's cell, over the posterior's components."""
        require(posterior.components == self.components, "the posterior belongs to another mixture")
        cdef Rows values = rows_of(rows, posterior.rows, self.dims)
        cdef const float[:, ::1] centred = np.subtract(rows, self.centre, out=aligned_zeros(rows.shape))
        cdef Py_ssize_t n = posterior.rows, keys = self.table.shape[0], classes = self.table.shape[2], s, first
        # A row's result does not depend on its segment, so here there is one segment for each thread.
        threads = team(threads, n // 256)
        cdef Py_ssize_t segment_pairs = posterior.pairs.start[n] // threads + 1
        cdef SortedPairs by_key = SortedPairs(posterior, cell, keys, None, segment_pairs, threads)
        result = aligned_zeros((n, classes))
        cdef float[:, ::1] scores = result, sums = aligned_zeros((n, classes))
        cdef Classes table = Classes(&self.table[0, 0, 0], &self.origins[0, 0], &self.remote[0], keys, self.components,
                                     self.dims, classes)
        cdef Py_ssize_t each = padded(kernels.classes_scratch(table))
        cdef Arena arena = Arena()
        cdef float* scratch = <float*>arena.take(threads * each)
        for s in prange(by_key.count, nogil=True, num_threads=threads, schedule="static"):
            first = by_key.edges[s]
            kernels.score_classes(table, rows_from(values, first), &centred[first, 0], by_key.edges[s + 1] - first,
                                  by_key.segments[s], &scores[first, 0], &sums[first, 0], scratch + threadid() * each)
        return result[:, :self.classes]
