# K-means and Ward's method on a sample, each in one call on one thread. The caller runs several side by side.

cdef class TiledSample:
    """The rows as (x - origin) * scale, in which units all its methods work."""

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

    def lloyd(self, centres, int passes, bint hartigan=False):
        """The rows' labels, and the clusters' weights and means."""
        cdef double[:, ::1] means = np.array(centres, np.float64, order="C")
        require(0 < means.shape[0] < 2**15 and means.shape[1] == self.sample.dims, "the centres have the wrong shape")
        cdef double[::1] weights = np.empty(means.shape[0])
        cdef int32_t[::1] labels = np.empty(blocks_of(self.sample.rows, TILE) * TILE, np.int32)
        cdef Clusters clusters = Clusters(means.shape[0], &weights[0], &means[0, 0])
        cdef Arena arena = Arena()
        cdef float* scratch = <float*>arena.take(kernels.lloyd_scratch(self.sample, clusters.count))
        with nogil:
            kernels.lloyd(self.sample, clusters, passes, hartigan, &labels[0], scratch)
        return np.maximum(labels.base[:self.sample.rows], 0), weights.base, means.base


def ward(const double[::1] weights not None, const double[:, ::1] means not None, int n_merges):
    """The first merges, as the cluster that is kept and the one that joins it; and the rise in inertia by each."""
    cdef Py_ssize_t count = means.shape[0]
    require(0 <= n_merges < count == weights.shape[0] < 2**15 and means.shape[1] > 0, "the shapes do not fit")
    require((np.asarray(weights) < 1e30).all(), "a weight is too large")
    cdef int32_t[:, ::1] pairs = np.empty((n_merges + 1, 2), np.int32)
    cdef double[::1] rises = np.empty(n_merges + 1)
    cdef Arena arena = Arena()
    cdef float* scratch = <float*>arena.take(kernels.ward_scratch(count))
    with nogil:
        kernels.ward(&weights[0], &means[0, 0], count, means.shape[1], n_merges, &pairs[0, 0], &rises[0], scratch)
    return pairs.base[:n_merges], rises.base[:n_merges]
