# Inner products, intersections and distances of all pairs of rows.

cdef enum:
    LEFT_BLOCK = 384
    RIGHT_BLOCK = 256
    DISTANCE_TASK_TERMS = 262144  # the least work that is worth a thread


def add_pairwise(const float[:, ::1] left not None, const float[:, ::1] right not None, out, Py_ssize_t first_column,
                 Py_ssize_t last_column, bint minimum, bint upper, int threads):
    """Adds the given columns' terms to `out`. With `upper`, blocks wholly below the diagonal are left alone."""
    cdef Py_ssize_t n = left.shape[0], m = right.shape[0], stride = left.shape[1], task, i, j, chunk, d
    require(right.shape[1] == stride and 0 <= first_column <= last_column <= stride, "the rows differ in width")
    require(out.shape == (n, m), "the output has the wrong shape")
    cdef float[:, ::1] out32 = None
    cdef double[:, ::1] out64 = None
    cdef bint wide = out.dtype == np.float64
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


cdef class PackedCentres:
    """Centres laid out for the instruction set in use. Any `origin` is right, and one among them is quickest."""

    cdef CentreTable table
    cdef const Kernels* kernels
    cdef Arena arena

    def __cinit__(self, const double[:, ::1] centres not None, const double[::1] origin not None):
        cdef Py_ssize_t count = centres.shape[0], dims = centres.shape[1]
        require(0 < count < INDEX_LIMIT and 0 < dims == origin.shape[0] < INDEX_LIMIT, "the shapes do not fit")
        self.arena, self.kernels = Arena(), kernels
        self.arena.arrays += [centres, origin]
        cdef double* lengths = <double*>self.arena.take(2 * padded(count) * (dims + 1))
        self.table = CentreTable(count, dims, &centres[0, 0], &origin[0], lengths + padded(count), lengths)
        self.kernels.pack_centres(self.table)

    def distances(self, array, out, int threads):
        """Writes each row's Euclidean distance to each centre."""
        cdef Py_ssize_t n = len(array), count = self.table.count, task, first
        cdef Rows rows = rows_of(array, n, self.table.dims)
        require(out.shape == (n, count) and out.dtype in (np.float32, np.float64), "the output does not fit")
        cdef bint wide = out.dtype == np.float64
        cdef void* start = start_of(out)
        cdef Py_ssize_t tasks = blocks_of(n, TASK_ROWS)
        threads = team(threads, min(tasks, n * padded(count) * padded(self.table.dims) // DISTANCE_TASK_TERMS))
        cdef Arena arena = Arena()
        cdef Py_ssize_t each = self.kernels.distances_scratch(self.table)
        cdef float* scratch = <float*>arena.take(threads * each)
        cdef int32_t* faults = <int32_t*>arena.take(tasks)
        for task in prange(tasks, nogil=True, num_threads=threads, schedule="guided"):
            first = task * TASK_ROWS
            faults[task] = self.kernels.distances(
                self.table, rows_from(rows, first), min(<Py_ssize_t>TASK_ROWS, n - first),
                <float*>NULL if wide else <float*>start + first * count,
                <double*>start + first * count if wide else <double*>NULL, scratch + threadid() * each)
        raise_first_fault(faults, tasks, TASK_ROWS)


cdef Compressed compressed(Arena arena, matrix, Py_ssize_t n_lines, Py_ssize_t length) except *:
    """From the arrays of a CSR or CSC matrix, which has `n_lines` rows or columns of this length."""
    cdef const int64_t[::1] start = np.ascontiguousarray(matrix.indptr, np.int64)
    cdef const int32_t[::1] index = np.ascontiguousarray(matrix.indices, np.int32)
    cdef const float[::1] value = np.ascontiguousarray(matrix.data, np.float32)
    require(start.shape[0] == n_lines + 1 and start[0] == 0 and (np.diff(start) >= 0).all()
            and start[n_lines] <= min(index.shape[0], value.shape[0]), "the sparse matrix is malformed")
    require_indices(index, length, "a sparse matrix's indices")
    arena.arrays += [start, index, value]
    return Compressed(&start[0], &index[0], &value[0])


def add_sparse_pairwise(left, right, float[:, ::1] out not None, bint minimum, int threads):
    """`left` is CSR and `right` is CSC."""
    cdef Py_ssize_t n = out.shape[0], row
    cdef Arena arena = Arena()
    cdef Compressed rows = compressed(arena, left, n, left.shape[1])
    cdef Compressed columns = compressed(arena, right, left.shape[1], out.shape[1])
    for row in prange(n, nogil=True, num_threads=team(threads, n // 8), schedule="dynamic", chunksize=4):
        kernels.sparse_pairwise(minimum, rows, row, columns, &out[row, 0])
