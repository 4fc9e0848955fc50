# Inner products and intersections of all pairs of rows.

cdef enum:
    LEFT_BLOCK = 384
    RIGHT_BLOCK = 128


def add_pairwise(const float[:, ::1] left not None, const float[:, ::1] right not None, out, Py_ssize_t first_column,
                 Py_ssize_t last_column, bint minimum, bint upper, int threads):
    """Adds the given columns' terms to `out`. With `upper`, blocks wholly below the diagonal are left alone."""
    cdef Py_ssize_t n = left.shape[0], m = right.shape[0], stride = left.shape[1], task, i, j, chunk, d
    require(right.shape[1] == stride and 0 <= first_column <= last_column <= stride, "the rows differ in width")
    require(out.shape == (n, m), "the output has the wrong shape")
    cdef float[:, ::1] out32 = None
    cdef double[:, ::1] out64 = None
    cdef bint wide = minimum or out.dtype == np.float64
    if wide:
        out64 = out
    else:
        out32 = out
    cdef Py_ssize_t across = blocks_of(m, RIGHT_BLOCK), tasks = blocks_of(n, LEFT_BLOCK) * across
    threads = team(threads, tasks)
    cdef Arena arena = Arena()
    cdef Py_ssize_t each = kernels.pairwise_scratch()
    cdef float* scratch = <float*>arena.take(threads * each)
    for task in prange(tasks, nogil=True, num_threads=threads, schedule="dynamic"):
        i = task // across * LEFT_BLOCK
        j = task % across * RIGHT_BLOCK
        if upper and j + RIGHT_BLOCK <= i:
            continue
        for chunk in range(blocks_of(last_column - first_column, PRODUCT_DEPTH)):
            d = first_column + chunk * PRODUCT_DEPTH
            kernels.pairwise(minimum, &left[i, d], min(<Py_ssize_t>LEFT_BLOCK, n - i), &right[j, d],
                             min(<Py_ssize_t>RIGHT_BLOCK, m - j), stride, min(PRODUCT_DEPTH, last_column - d),
                             <float*>NULL if wide else &out32[i, j], &out64[i, j] if wide else <double*>NULL, m,
                             scratch + threadid() * each)
