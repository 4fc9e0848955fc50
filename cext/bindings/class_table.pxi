# The adapted mixtures of all classes and cells, and rows' scores under them.

cdef class ClassTable:
    """Laid out as [cell * components + k][2 dims + 1][padded classes], for kernels/mixtures/score_classes.hpp."""

    cdef float[:, :, ::1] table
    cdef float[::1] centre
    cdef Py_ssize_t cells, components, dims, classes

    def __cinit__(self, Py_ssize_t cells, Py_ssize_t components, Py_ssize_t classes, centre):
        self.centre = np.array(centre, np.float32)
        self.cells, self.components, self.dims, self.classes = cells, components, len(centre), classes
        require(min(cells, components, classes, self.dims) > 0, "the table's size is out of range")
        self.table = np.zeros((cells * components, 2 * self.dims + 1, padded(classes)), np.float32)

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
                                       &self.centre[0], &self.table[cell * self.components + k, 0, first + c],
                                       self.table.shape[2])

    def score(self, rows, Posterior posterior not None, const int32_t[::1] cell not None, int threads):
        """Each row's log-likelihood under each class's mixture for the row's cell, over the posterior's components."""
        require(np.shape(rows) == (posterior.rows, self.dims) and posterior.components == self.components,
                "the posterior belongs to other rows")
        cdef const float[:, ::1] centred = rows - self.centre.base
        cdef Py_ssize_t n = posterior.rows, keys = self.table.shape[0], classes = self.table.shape[2], s, first
        # A row's result does not depend on its segment, so here there is one segment for each thread.
        threads = team(threads, n // 256)
        cdef Py_ssize_t segment_pairs = posterior.pairs.start[n] // threads + 1
        cdef SortedPairs by_key = SortedPairs(posterior, cell, keys, None, segment_pairs, threads)
        result = np.empty((n, classes), np.float32)
        cdef float[:, ::1] scores = result, sums = np.empty_like(result)
        for s in prange(by_key.count, nogil=True, num_threads=threads, schedule="static"):
            first = by_key.edges[s]
            kernels.score_classes(&centred[first, 0], self.dims, by_key.edges[s + 1] - first, by_key.segments[s], keys,
                                  &self.table[0, 0, 0], classes, &scores[first, 0], &sums[first, 0])
        return result[:, :self.classes]
