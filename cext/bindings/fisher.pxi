# Fisher vectors: of one bag from its statistics, or of many small bags at once.

def fisher_vector(const double[::1] counts not None, const double[:, ::1] first not None,
                  const double[:, ::1] second not None, const double[::1] weights not None,
                  const double[:, ::1] inverse_sigma not None, float length, float[::1] out not None):
    cdef Py_ssize_t count = first.shape[0], dims = first.shape[1]
    require(counts.shape[0] == weights.shape[0] == second.shape[0] == inverse_sigma.shape[0] == count
            and second.shape[1] == inverse_sigma.shape[1] == dims, "the statistics and the mixture differ in shape")
    require(out.shape[0] in (2 * count * dims, count * (2 * dims + 1)), "the output has the wrong length")
    with nogil:
        kernels.fisher_vector(count, dims, &counts[0], &first[0, 0], &second[0, 0], &weights[0], &inverse_sigma[0, 0],
                              length, &out[0], out.shape[0])


def fisher_vectors(PackedMixture mixture not None, float cutoff, double noise_level, list bags not None,
                   const double[:, ::1] means not None, const double[::1] weights not None,
                   const double[:, ::1] inverse_sigma not None, float length, float[:, ::1] out not None, int threads):
    """The E step, the statistics and the vector of each of many small bags, with a thread's scratch serving them all.

    Returns whether each was done, to the same bits as by the separate drivers. A bag is left to those if it is None,
    is not finite, has a row that scores under `noise_level`, or has more pairs than one segment.
    """
    cdef const Mixture* m = &mixture.m
    cdef Py_ssize_t n = len(bags), size = m.components * <Py_ssize_t>m.dims, longest = 0, b
    require(means.shape[0] == weights.shape[0] == inverse_sigma.shape[0] == m.components
            and means.shape[1] == inverse_sigma.shape[1] == m.dims and cutoff >= 0,
            "the arrays do not match the mixture")
    require(out.shape[0] == n and out.shape[1] in (2 * size, 2 * size + m.components), "the output has the wrong shape")
    cdef Arena arena = Arena()
    cdef const float** starts = <const float**>arena.take(2 * n)
    cdef int32_t* lengths = <int32_t*>arena.take(n)
    cdef const float[:, ::1] rows
    for b in range(n):
        rows = bags[b]
        lengths[b] = -1
        if rows is not None and rows.shape[0] < SEGMENT_PAIRS:
            require(rows.shape[1] == m.dims, "a bag and the mixture differ in width")
            arena.arrays.append(rows)
            starts[b], lengths[b], longest = &rows[0, 0], rows.shape[0], max(longest, rows.shape[0])

    threads = team(threads, n)
    cdef Py_ssize_t capacity = padded(SEGMENT_PAIRS + min(longest, <Py_ssize_t>TASK_ROWS) * m.components) + PAD
    cdef Py_ssize_t each = padded(mixture.kernels.posterior_scratch(m[0]) + 4 * capacity + padded(longest + 1)
                                  + padded(m.components + 1) + 2 * (m.components + 2 * size))
    cdef float* scratch = <float*>arena.take(threads * each)
    result = np.zeros(n, np.uint8)
    cdef unsigned char[::1] done = result
    cdef float* memory
    cdef double* totals
    # Guided, so that threads write far apart, and neither waits for a fresh page that the other is clearing.
    for b in prange(n, nogil=True, num_threads=threads, schedule="guided"):
        memory = scratch + threadid() * each
        totals = <double*>(memory + each) - (m.components + 2 * size)
        if lengths[b] >= 0 and small_statistics(mixture.kernels, m, cutoff, noise_level, starts[b], lengths[b],
                                                &means[0, 0], capacity, memory, totals):
            mixture.kernels.fisher_vector(m.components, m.dims, totals, totals + m.components,
                                          totals + m.components + size, &weights[0], &inverse_sigma[0, 0], length,
                                          &out[b, 0], out.shape[1])
            done[b] = True
    return result.view(bool)


cdef bint small_statistics(const Kernels* kernels, const Mixture* m, float cutoff, double noise_level,
                           const float* rows, Py_ssize_t n, const double* means, Py_ssize_t capacity, float* memory,
                           double* totals) noexcept nogil:
    """Sets `totals` to the counts, the first moments and the second, unless the bag is noisy, large or not finite."""
    cdef Pairs pairs = pairs_at(memory + kernels.posterior_scratch(m[0]), capacity)
    cdef Members members = members_at(<float*>pairs.start + padded(n + 1), capacity)
    cdef double[TASK_ROWS] log_likelihood
    cdef int32_t[TASK_ROWS] best
    cdef Py_ssize_t task, first, count, i, k, used = 0, dims = m.dims
    pairs.start[0] = 0
    for task in range(blocks_of(n, TASK_ROWS)):
        first = task * TASK_ROWS
        count = min(<Py_ssize_t>TASK_ROWS, n - first)
        if kernels.posterior(m[0], Rows(rows + first * dims, dims, False), count, cutoff, log_likelihood, best,
                             Pairs(pairs.start + first, pairs.component + used, pairs.responsibility + used),
                             memory) >= 0:
            return False
        for i in range(count):
            if log_likelihood[i] < noise_level:
                return False
        for i in range(first, first + count + 1):
            pairs.start[i] += used
        used = pairs.start[first + count]
        if used > SEGMENT_PAIRS:
            return False
    kernels.sort_pairs(pairs, 0, n, NULL, m.components, m.components, NULL, members)
    memset(totals, 0, 8 * m.components * (1 + 2 * dims))
    for k in range(m.components):
        kernels.accumulate(Rows(rows, dims, False), members, k, means + k * dims, totals + k,
                           totals + m.components + k * dims, totals + m.components + (m.components + k) * dims)
    return True
