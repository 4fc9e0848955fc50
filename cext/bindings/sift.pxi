# Dense SIFT. Images are spread over threads by the caller, so one image takes one thread.

def dense_sift(const float[:, ::1] image not None, int step, cell_sizes, bint root, bint extra_columns):
    """The descriptors of each cell size in turn, row by row."""
    cdef Py_ssize_t height = image.shape[0], width = image.shape[1], s
    require(step > 0 and all([size > 0 for size in cell_sizes]), "the step and the cell sizes must be positive")
    require(max(height, width) < 2**26, "the image is too large")
    fitting = [size for size in cell_sizes if 3 * size < min(height, width)]
    counts = [len(range(0, height - 3 * size, step)) * len(range(0, width - 3 * size, step)) for size in fitting]
    result = np.empty((sum(counts), 130 if extra_columns else 128), np.float32)
    if not fitting:
        return result
    cdef float[:, ::1] descriptors = result
    cdef const int32_t[::1] sizes = np.array(fitting, np.int32)
    cdef Sift sift = Sift(width, height, step, len(fitting), &sizes[0], root, extra_columns)
    cdef Arena arena = Arena()
    cdef float** out = <float**>arena.take(2 * sift.n_sizes)
    for s in range(sift.n_sizes):
        out[s] = &descriptors[<Py_ssize_t>sum(counts[:s]), 0]
    cdef float* scratch = <float*>arena.take(kernels.sift_scratch(sift), True)
    with nogil:
        kernels.dense_sift(sift, &image[0, 0], out, scratch)
    return result
