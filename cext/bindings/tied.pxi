# Statistics for a tied covariance. See kernels/mixtures/full/tied.hpp.

cdef enum:
    TIED_PARTS = 16  # sums of the residuals' products, each of which one thread owns


def accumulate_tied(rows, Posterior posterior not None, const float[::1] weights, const double[:, ::1] anchors not None,
                    counts, first, second, int threads):
    """Like `accumulate`, but only the sum of `second` over the components is right. They share it by their counts."""
    cdef Py_ssize_t n = posterior.rows, count = anchors.shape[0], dims = anchors.shape[1], task
    cdef Rows values = rows_of(rows, n, dims)
    cdef Py_ssize_t tasks = blocks_of(n, TASK_ROWS)
    require(count == posterior.components and np.diff(posterior.start).all(), "the anchors or the pairs do not match")
    own_counts, (sums, residual_sums, unused, zeros) = np.zeros(count), np.zeros((4, count, dims))
    accumulate(rows, posterior, weights, None, anchors, own_counts, sums, unused, threads)
    shares = own_counts / max(own_counts.sum(), 1e-300)
    from_origin = np.asarray(anchors) - np.einsum("k,kd->d", shares, anchors)
    cdef float[:, ::1] centred = from_origin.astype(np.float32), residuals = np.empty((n, dims), np.float32)
    for task in prange(tasks, nogil=True, num_threads=team(threads, tasks), schedule="static"):
        kernels.residuals(values, task * TASK_ROWS, min((task + 1) * TASK_ROWS, n), posterior.pairs, &anchors[0, 0],
                          &centred[0, 0], &residuals[0, 0])
    accumulate(residuals.base, posterior, weights, None, zeros, np.zeros(count), residual_sums, unused, threads)

    parts = Posterior.of_labels((np.arange(n) * TIED_PARTS // n).astype(np.int32), TIED_PARTS)
    products, (origins, part_sums) = np.zeros((TIED_PARTS, dims, dims)), np.zeros((2, TIED_PARTS, dims))
    accumulate(residuals.base, parts, weights, None, origins, np.zeros(TIED_PARTS), part_sums, products, threads)
    between = np.einsum("ka,kb->ab", residual_sums - sums, from_origin)
    counts += own_counts
    first += sums
    second += shares[:, None, None] * (products.sum(axis=0) + (between + between.T) / 2)
