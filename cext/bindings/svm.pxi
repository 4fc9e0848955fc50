# Support vector machines on a Gram matrix, and linear ones on the rows themselves.

def solve_duals(const float[:, ::1] gram not None, const double[:, ::1] limits not None, int most_steps,
                double[:, ::1] multipliers not None, float[:, ::1] residuals not None, double[::1] intercepts not None,
                int threads):
    """Takes each of several machines further, in place, and returns whether all have reached their optimum."""
    cdef Py_ssize_t n = gram.shape[0], count = limits.shape[0], machine, unfinished = 0
    require(0 < n == gram.shape[1] == limits.shape[1] == multipliers.shape[1] == residuals.shape[1] < INDEX_LIMIT
            and count == multipliers.shape[0] == residuals.shape[0] == intercepts.shape[0] and most_steps >= 0,
            "the arrays differ in shape")
    threads = team(threads, count)
    cdef Arena arena = Arena()
    cdef float* diagonal = arena.padded_copy(np.diagonal(gram), padded(n), 0)
    cdef Py_ssize_t each = padded(n) + padded(kernels.dual_scratch(n))
    cdef float* scratch = <float*>arena.take(threads * each, True)
    cdef float* own
    for machine in prange(count, nogil=True, num_threads=threads, schedule="dynamic"):
        own = scratch + threadid() * each
        memcpy(own, &residuals[machine, 0], 4 * n)
        unfinished += not kernels.solve_dual(&gram[0, 0], diagonal, n, &limits[machine, 0], most_steps,
                                             &multipliers[machine, 0], own, &intercepts[machine], own + padded(n))
        memcpy(&residuals[machine, 0], own, 4 * n)
    return unfinished == 0


cdef class LinearProblem:
    """Rows to train linear machines on: a float32 array, or a CSR matrix."""

    cdef Arena arena
    cdef Compressed rows
    cdef Py_ssize_t n, dims
    cdef const float[::1] squares

    def __cinit__(self, matrix):
        self.arena = Arena()
        self.n, self.dims = matrix.shape
        require(0 < self.n < INDEX_LIMIT and 0 < self.dims < INDEX_LIMIT, "the rows' shape is out of range")
        cdef const float[:, ::1] dense
        cdef const int64_t[::1] start
        if isinstance(matrix, np.ndarray):
            dense, start = matrix, np.arange(self.n + 1, dtype=np.int64) * self.dims
            self.arena.arrays += [dense, start]
            self.rows, self.squares = Compressed(&start[0], NULL, &dense[0, 0]), np.einsum("nd,nd->n", matrix, matrix)
        else:
            self.rows = compressed(self.arena, matrix, self.n, self.dims)
            self.squares = np.asarray(matrix.power(2).sum(axis=1), np.float32).ravel()

    def descend(self, const float[:, ::1] labels not None, float C, Py_ssize_t seed, float[:, ::1] multipliers not None,
                float[:, ::1] weights not None, uint8_t[::1] is_solved not None, int threads):
        """Takes each machine that is not solved further, in place."""
        cdef Py_ssize_t count = labels.shape[0], machine, each = padded(self.n)
        require(count == multipliers.shape[0] == weights.shape[0] == is_solved.shape[0] and C > 0
                and self.n == labels.shape[1] == multipliers.shape[1] and weights.shape[1] == self.dims + 1,
                "the arrays differ in shape")
        threads = team(threads, count)
        cdef Arena arena = Arena()
        cdef int32_t* orders = <int32_t*>arena.take(threads * each)
        for machine in prange(count, nogil=True, num_threads=threads, schedule="dynamic"):
            if not is_solved[machine]:
                is_solved[machine] = kernels.descend_coordinates(
                    self.rows, self.n, self.dims, &self.squares[0], &labels[machine, 0], C, seed,
                    &multipliers[machine, 0], &weights[machine, 0], orders + threadid() * each)
