# The E step over each row's own candidates.

cdef enum:
    SHORTLISTED_TASK_ROWS = 1024  # enough to fill each full component's tiles, and few enough to stay in the cache


def shortlisted_posterior(packed, array, float cutoff, Candidates lists not None, int threads):
    """Like the `posterior` of `packed`, a diagonal or a full mixture. Each row is a cell of `lists`."""
    cdef bint is_full = isinstance(packed, PackedFullMixture)
    cdef FullMixture full
    cdef Mixture diagonal
    if is_full:
        full = (<PackedFullMixture>packed).m
    else:
        require(isinstance(packed, PackedMixture), "the mixture is not packed for shortlists")
        diagonal = (<PackedMixture>packed).m
    cdef Py_ssize_t n = len(array), tasks = blocks_of(n, SHORTLISTED_TASK_ROWS), task, first, size
    cdef Rows rows = rows_of(array, n, full.dims if is_full else diagonal.dims)
    require(lists.start.shape[0] == n + 1 and lists.components == (full.components if is_full else diagonal.components),
            "the shortlists are not those of these rows and this mixture")
    require(cutoff >= 0, "the cutoff is negative")
    edges = np.minimum(np.arange(tasks + 1) * SHORTLISTED_TASK_ROWS, n)
    cdef PosteriorParts parts = PosteriorParts(edges)
    cdef Py_ssize_t capacity = padded(np.diff(np.asarray(lists.start)[edges]).max()) + PAD
    cdef Py_ssize_t working = padded(kernels.shortlisted_full_scratch(full, capacity) if is_full else diagonal.dims)
    cdef Py_ssize_t each = working + 2 * capacity + SHORTLISTED_TASK_ROWS + PAD
    threads = team(threads, tasks)
    cdef float* scratch = <float*>parts.arena.take(threads * each)
    cdef float* own
    cdef Pairs pairs
    cdef Shortlists listed
    cdef int fault
    for task in prange(tasks, nogil=True, num_threads=threads, schedule="dynamic"):
        first, size, own = parts.edges[task], parts.edges[task + 1] - parts.edges[task], scratch + threadid() * each
        pairs, listed = pairs_at(own + working, capacity), Shortlists(&lists.start[first], &lists.component[0])
        fault = -1
        if is_full:
            kernels.shortlisted_full(full, rows_from(rows, first), size, listed, cutoff, parts.rows.scores + first,
                                     parts.rows.winners + first, pairs, own)
        else:
            fault = kernels.shortlisted(diagonal, rows_from(rows, first), size, listed, cutoff,
                                        parts.rows.scores + first, parts.rows.winners + first, pairs, own)
        parts.keep(task, fault, pairs)
    return parts.joined(lists.components, threads)
