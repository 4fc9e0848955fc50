# Support vector machines on a Gram matrix.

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
