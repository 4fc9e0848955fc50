# cython: language_level=3
"""OpenMP's own state. This module is apart from the kernels because it needs no NumPy, and so loads at once."""

cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    static int openmp_threads() { return omp_get_max_threads(); }
    static int openmp_region() {
        int size = 0;
        #pragma omp parallel num_threads(1)
        size = omp_get_num_threads();
        return size;
    }
    #else
    static int openmp_threads() { return 0; }
    static int openmp_region() { return 0; }
    #endif
    """
    int openmp_threads()
    int openmp_region()


def max_threads():
    """OpenMP's thread count for the calling thread, or 0 in a build without OpenMP."""
    return openmp_threads()


def register_thread():
    """Runs an empty parallel region. OpenMP sets a thread up, and may bind it to a core, at its first."""
    openmp_region()
