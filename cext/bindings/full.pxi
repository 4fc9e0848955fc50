# Gaussians with full covariances: their factors, and the E step.

MOST_NARROW_FULL_COLUMNS = NARROW_FULL_COLUMNS

cdef enum:
    FULL_TASK_TERMS = 262144  # rows times components times the entries of a covariance


def whiteners(const double[:, :, ::1] covariances not None, int threads):
    """The inverses of their lower Cholesky factors, and which are positive definite. The others' mean nothing."""
    cdef double[:, :, ::1] inverses = np.zeros((covariances.shape[0], covariances.shape[1], covariances.shape[2]))
    return inverses.base, factorise(covariances, None, inverses, threads)


def exceed(const double[:, :, ::1] covariances not None, const double[:, ::1] floors not None, int threads):
    """Which are still positive definite once their row of `floors` is taken off the diagonal."""
    require(floors.shape[0] == covariances.shape[0] and floors.shape[1] == covariances.shape[1],
            "the floors have the wrong shape")
    return factorise(covariances, floors, None, threads)


cdef factorise(const double[:, :, ::1] covariances, const double[:, ::1] floors, double[:, :, ::1] inverses,
               int threads):
    cdef Py_ssize_t count = covariances.shape[0], dims = covariances.shape[1], each = padded(dims * dims), k, d
    require(0 < dims == covariances.shape[2] < 2**20, "the covariances are not square")
    cdef bint has_floors = floors is not None, inverts = inverses is not None
    cdef uint8_t[::1] is_definite = np.empty(count, np.uint8)
    threads = team(threads, min(count, count * dims * dims * dims // 65536))
    cdef Arena arena = Arena()
    cdef double* scratch = <double*>arena.take(2 * threads * each)
    cdef double* matrix
    for k in prange(count, nogil=True, num_threads=threads, schedule="dynamic"):
        matrix = scratch + threadid() * each
        memcpy(matrix, &covariances[k, 0, 0], 8 * dims * dims)
        for d in range(dims * has_floors):
            matrix[d * dims + d] -= floors[k, d]
        is_definite[k] = kernels.cholesky(matrix, dims)
        if inverts and is_definite[k]:
            kernels.invert_factor(matrix, dims, &inverses[k, 0, 0])
    return is_definite.base.view(bool)


cdef class PackedFullMixture(PackedForTiles):
    """There is a whitener for each component, or one for all. Statistics are taken about the `anchors`.

    With one whitener, an `origin` has each row whitened only once, from there.
    """

    cdef FullMixture m

    def __cinit__(self, const double[::1] weights not None, const double[:, ::1] means not None,
                  const double[:, :, ::1] whiteners not None, const double[:, ::1] anchors not None,
                  const double[::1] origin=None):
        cdef Py_ssize_t count = means.shape[0], dims = means.shape[1], distinct = whiteners.shape[0]
        cdef bint is_shared = origin is not None
        require(0 < count == weights.shape[0] < 2**19 and 0 < dims < 2**20, "the mixture's size is out of range")
        require((distinct == 1 or (distinct == count and not is_shared)) and (not is_shared or origin.shape[0] == dims)
                and whiteners.shape[1] == whiteners.shape[2] == anchors.shape[1] == dims and anchors.shape[0] == count,
                "the mixture's arrays differ in shape")
        self.arena, self.components, self.dims = Arena(), count, dims
        self.arena.arrays += [means, anchors, origin]
        cdef float* memory = <float*>self.arena.take(count + count * dims + distinct * dims * dims)
        self.m = FullMixture(count, dims, &means[0, 0], &anchors[0, 0], memory + count + count * dims,
                             0 if distinct == 1 else dims * dims, memory, NULL, NULL)
        if is_shared:
            self.m.origin, self.m.whitened_means = &origin[0], memory + count
        kernels.pack_full(self.m, &weights[0], &whiteners[0, 0, 0])
        self.task_rows = TILE * blocks_of(FULL_TASK_TERMS // TILE, count * dims * dims)
        self.task_rows = min(self.task_rows, <Py_ssize_t>NARROW_TASK_ROWS)
        self.moments = 1 + dims + dims * dims if dims <= NARROW_FULL_COLUMNS else 0

    def statistics(self, array, float cutoff, const float[::1] weights, int threads):
        """The log-likelihoods; and the counts, the first moments and the products. It is for a few columns only."""
        scores, moments = self.gather(array, cutoff, weights, threads)
        products = moments[:, 1 + self.dims:].reshape(-1, self.dims, self.dims)
        return scores, (moments[:, 0], moments[:, 1:1 + self.dims], products)

    def posterior(self, array, float cutoff, int threads):
        """Keeps the components within `cutoff` nats of each row's best."""
        cdef Py_ssize_t n = len(array), tasks = blocks_of(n, self.task_rows), task, first
        cdef Rows rows = rows_of(array, n, self.dims)
        require(n * self.components < INDEX_LIMIT, "too many rows for one batch")
        require(cutoff >= 0, "the cutoff is negative")
        cdef PosteriorParts parts = PosteriorParts(np.minimum(np.arange(tasks + 1) * self.task_rows, n))
        threads = team(threads, tasks // 2)
        cdef Py_ssize_t capacity = padded(min(n, self.task_rows) * self.components)
        cdef Py_ssize_t working = padded(self.scratch_size()), each = working + 2 * capacity + self.task_rows + PAD
        cdef float* scratch = <float*>parts.arena.take(threads * each)
        cdef float* own
        cdef Pairs pairs
        for task in prange(tasks, nogil=True, num_threads=threads, schedule="dynamic"):
            first, own = task * self.task_rows, scratch + threadid() * each
            pairs = pairs_at(own + working, capacity)
            parts.keep(task, kernels.full_pass(self.m, rows_from(rows, first), min(self.task_rows, n - first), cutoff,
                                               NULL, parts.rows.scores + first, parts.rows.winners + first, pairs,
                                               NULL, own), pairs)
        return parts.joined(self.components, threads)

    cdef Py_ssize_t scratch_size(self):
        return kernels.full_scratch(self.m)

    cdef int one_task(self, Rows rows, int n, float cutoff, const float* weights, double* scores, int32_t* best,
                      double* totals, float* scratch) noexcept nogil:
        return kernels.full_pass(self.m, rows, n, cutoff, weights, scores, best, Pairs(NULL, NULL, NULL), totals,
                                 scratch)
