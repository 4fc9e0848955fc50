# The choice of instruction set, and what every driver needs.

cdef const Kernels* kernels = usable_kernels()[0]
cdef Py_ssize_t INDEX_LIMIT = 2**31 - 2**10

PAIRWISE_DEPTH = PRODUCT_DEPTH


def instruction_sets():
    """The builds that this processor can run, slowest first."""
    names = []
    while usable_kernels()[len(names)] != NULL:
        names.append(usable_kernels()[len(names)].name.decode("ascii"))
    return names


def instruction_set():
    return kernels.name.decode("ascii")


def use_instruction_set(name):
    global kernels
    cdef int position = instruction_sets().index(name)
    kernels = usable_kernels()[position]


cdef inline Py_ssize_t blocks_of(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return (count + size - 1) // size


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return blocks_of(count, PAD) * PAD


cdef inline int team(int threads, Py_ssize_t tasks) noexcept nogil:
    return <int>max(1, min(threads, tasks))


cdef require(bint condition, str fault):
    if not condition:
        raise ValueError(fault)


cdef require_indices(const int32_t[::1] indices, Py_ssize_t limit, str what):
    cdef Py_ssize_t i
    cdef int32_t lowest = 0, highest = -1
    for i in range(indices.shape[0]):
        lowest = min(lowest, indices[i])
        highest = max(highest, indices[i])
    if lowest < 0 or highest >= limit:
        raise ValueError(f"{what} must lie from 0 to {limit - 1}, but one is {lowest if lowest < 0 else highest}")


cdef padded_rows(values, Py_ssize_t n_rows, Py_ssize_t width):
    """A float32 copy of a matrix of this shape, with each row filled out with zeros to whole vectors."""
    require(np.shape(values) == (n_rows, width), "the arrays differ in shape")
    result = np.zeros((n_rows, padded(width)), np.float32)
    result[:, :width] = values
    return result


cdef void* start_of(array) except? NULL:
    """Of a contiguous, writable array, which the caller must hold on to. It is quicker than making a memoryview."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef class Arena:
    """Scratch memory that lives as long as this object, aligned for the widest vector."""

    cdef list arrays

    def __cinit__(self):
        self.arrays = []

    cdef void* take(self, Py_ssize_t words, bint zeroed=False) except NULL:
        """Room for `words` values of four bytes."""
        memory = (np.zeros if zeroed else np.empty)(words + PAD, np.float32)
        self.arrays.append(memory)
        return <void*>((<uintptr_t>start_of(memory) + 63) & ~<uintptr_t>63)

    cdef float* padded_copy(self, values, Py_ssize_t size, float filler) except NULL:
        cdef const float[::1] source = np.ascontiguousarray(values, np.float32)
        cdef float* copy = <float*>self.take(size)
        cdef Py_ssize_t i
        for i in range(size):
            copy[i] = source[i] if i < source.shape[0] else filler
        return copy
