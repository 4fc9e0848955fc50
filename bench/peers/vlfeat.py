"""VLFeat (Debian's libvlfeat-dev) through ctypes, as an oracle and a peer."""

import ctypes
from ctypes import POINTER, c_double, c_float, c_int, c_void_p
from ctypes import c_uint64 as c_size
from ctypes.util import find_library
from functools import cache

import numpy as np

from bench.absence import Unavailable

_FLOAT, _SQUARED_L2, _FISHER_IMPROVED, _GMM_GIVEN_START = 1, 1, 3, 2
_VLAD_INTRA_NORM, _VLAD_ROOT = 1, 2
_FLOATS = np.ctypeslib.ndpointer(np.float32, flags="C")


class _SiftFilter(ctypes.Structure):
    """The start of VlDsiftFilter, whose accessors are inline and so not in the library."""

    _fields_ = (
        ("geometry", c_int * 13),
        ("flat_window", c_int),
        ("window_size", c_double),
        ("n_frames", c_int),
        ("width", c_int),
        ("frames", POINTER(c_double)),
        ("descriptors", POINTER(c_float)),
    )


class _KMeans(ctypes.Structure):
    """The start of VlKMeans."""

    _fields_ = (
        ("data_type", c_int),
        ("sizes", c_size * 4),
        ("initialisation", c_int),
        ("algorithm", c_int),
        ("distance", c_int),
        ("max_iter", c_size),
        ("min_energy_variation", c_double),
        ("repetitions", c_size),
        ("verbosity", c_int),
        ("centres", POINTER(c_float)),
    )


_SIGNATURES = {
    "vl_get_max_threads": (c_size,),
    "vl_set_num_threads": (None, c_size),
    "vl_dsift_new_basic": (POINTER(_SiftFilter), c_int, c_int, c_int, c_int),
    "vl_dsift_process": (None, c_void_p, _FLOATS),
    "vl_dsift_delete": (None, c_void_p),
    "vl_fisher_encode": (c_size, _FLOATS, c_int, _FLOATS, c_size, c_size, _FLOATS, _FLOATS, _FLOATS, c_size, c_int),
    "vl_vlad_encode": (None, _FLOATS, c_int, _FLOATS, c_size, c_size, _FLOATS, c_size, _FLOATS, c_int),
    "vl_kmeans_new": (POINTER(_KMeans), c_int, c_int),
    "vl_kmeans_cluster": (c_double, c_void_p, _FLOATS, c_size, c_size, c_size),
    "vl_kmeans_delete": (None, c_void_p),
    "vl_gmm_new": (c_void_p, c_int, c_size, c_size),
    "vl_gmm_set_initialization": (None, c_void_p, c_int),
    "vl_gmm_set_max_num_iterations": (None, c_void_p, c_size),
    "vl_gmm_set_covariance_lower_bound": (None, c_void_p, c_double),
    "vl_gmm_cluster": (c_double, c_void_p, _FLOATS, c_size),
    "vl_gmm_delete": (None, c_void_p),
    **{f"vl_gmm_set_{part}": (None, c_void_p, _FLOATS) for part in ("priors", "means", "covariances")},
    **{f"vl_gmm_get_{part}": (POINTER(c_float), c_void_p) for part in ("priors", "means", "covariances")},
}


@cache
def available() -> bool:
    return find_library("vl") is not None


@cache
def load() -> ctypes.CDLL:
    if not available():
        raise Unavailable("VLFeat is not installed; on Debian it is libvlfeat-dev")
    library = ctypes.CDLL(find_library("vl"))
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32)


def _copied(pointer: ctypes._Pointer, *shape: int) -> np.ndarray:
    return np.ctypeslib.as_array(pointer, shape).copy()


def thread_count() -> int:
    return load().vl_get_max_threads()


def set_thread_count(count: int) -> None:
    load().vl_set_num_threads(count)


def dense_sift(image: np.ndarray, step: int = 8, cell_size: int = 4) -> tuple[np.ndarray, np.ndarray]:
    """Flat-window descriptors of a grey image, row by row, and their centres as (x, y)."""
    height, width = image.shape
    if min(height, width) <= 3 * cell_size:
        return np.zeros((0, 128), np.float32), np.zeros((0, 2))
    vl = load()
    handle = vl.vl_dsift_new_basic(width, height, step, cell_size)
    try:
        sift = handle.contents
        sift.flat_window = 1
        vl.vl_dsift_process(handle, _floats(image))
        return _copied(sift.descriptors, sift.n_frames, 128), _copied(sift.frames, sift.n_frames, 4)[:, :2]
    finally:
        vl.vl_dsift_delete(handle)


def fisher(
    rows: np.ndarray, weights: np.ndarray, means: np.ndarray, variances: np.ndarray, improved: bool = True
) -> np.ndarray:
    """The terms of all means, then those of all variances."""
    count, width = means.shape
    vector = np.zeros(2 * count * width, np.float32)
    model = (_floats(means), width, count, _floats(variances), _floats(weights))
    load().vl_fisher_encode(vector, _FLOAT, *model, _floats(rows), len(rows), _FISHER_IMPROVED * improved)
    return vector


def vlad(
    rows: np.ndarray, centres: np.ndarray, assignments: np.ndarray, root: bool = False, intra_norm: bool = False
) -> np.ndarray:
    """A unit-length vector. `assignments` is each row's centre, or a rows-by-centres array of shares."""
    count, width = centres.shape
    shares = np.eye(count, dtype=np.float32)[assignments] if np.ndim(assignments) == 1 else _floats(assignments)
    vector = np.zeros(count * width, np.float32)
    flags = _VLAD_ROOT * root | _VLAD_INTRA_NORM * intra_norm
    load().vl_vlad_encode(vector, _FLOAT, _floats(centres), width, count, _floats(rows), len(rows), shares, flags)
    return vector


def kmeans(rows: np.ndarray, n_centres: int, max_iter: int = 20) -> np.ndarray:
    """The centres that Lloyd's algorithm finds from random rows."""
    vl = load()
    handle = vl.vl_kmeans_new(_FLOAT, _SQUARED_L2)
    try:
        handle.contents.max_iter = max_iter
        vl.vl_kmeans_cluster(handle, _floats(rows), rows.shape[1], len(rows), n_centres)
        return _copied(handle.contents.centres, n_centres, rows.shape[1])
    finally:
        vl.vl_kmeans_delete(handle)


def gmm(
    rows: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    n_iter: int = 1,
    least_variance: float = 1e-6,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights, means and variances after EM from the given ones. VLFeat ends with one more E step."""
    vl = load()
    start = {"priors": weights, "means": means, "covariances": variances}
    handle = vl.vl_gmm_new(_FLOAT, means.shape[1], len(means))
    try:
        for part, values in start.items():
            getattr(vl, f"vl_gmm_set_{part}")(handle, _floats(values))
        vl.vl_gmm_set_initialization(handle, _GMM_GIVEN_START)
        vl.vl_gmm_set_max_num_iterations(handle, n_iter)
        vl.vl_gmm_set_covariance_lower_bound(handle, least_variance)
        vl.vl_gmm_cluster(handle, _floats(rows), len(rows))
        return tuple(_copied(getattr(vl, f"vl_gmm_get_{part}")(handle), *start[part].shape) for part in start)
    finally:
        vl.vl_gmm_delete(handle)
