# Fisher vectors. Bags are spread over threads by the caller.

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
