# Rows projected onto principal components.

cdef class PackedProjection:
    """(x - mean) @ matrix.T."""

    cdef Arena arena
    cdef const double[::1] mean
    cdef float* matrix
    cdef Py_ssize_t outputs

    def __cinit__(self, const double[::1] mean not None, matrix):
        cdef Py_ssize_t dims = mean.shape[0]
        self.arena, self.mean, self.outputs = Arena(), mean, len(matrix)
        require(matrix.shape[1] == dims and matrix.size > 0, "the mean and the matrix differ in width")
        self.matrix = <float*>self.arena.take(dims * padded(self.outputs), True)
        np.asarray(<float[:dims, :padded(self.outputs)]>self.matrix)[:, :self.outputs] = matrix.T

    def project(self, array, float[:, ::1] out not None, int threads):
        """Returns whether every result is finite."""
        cdef Py_ssize_t n = out.shape[0], tasks = blocks_of(n, TASK_ROWS), task, first, faults = 0
        cdef Rows rows = rows_of(array, n, self.mean.shape[0])
        require(out.shape[1] == self.outputs, "the output has the wrong width")
        threads = team(threads, tasks)
        cdef Py_ssize_t each = padded(kernels.projection_scratch(rows.dims))
        cdef Arena arena = Arena()
        cdef float* scratch = <float*>arena.take(threads * each)
        for task in prange(tasks, nogil=True, num_threads=threads, schedule="dynamic"):
            first = task * TASK_ROWS
            faults += not kernels.project(rows_from(rows, first), min(<Py_ssize_t>TASK_ROWS, n - first), &self.mean[0],
                                          self.matrix, self.outputs, &out[first, 0], scratch + threadid() * each)
        return faults == 0
