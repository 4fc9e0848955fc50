"""Word counts as `scipy.sparse.save_npz` writes them."""

import math
import zipfile

import numpy as np
from scipy import sparse

from bagmix.data.counts import checked_counts
from bagmix.io.corpora.checks import MAX_DOCUMENTS, MAX_WORDS, check_document_count
from bagmix.utils.arrays import check_sparse
from bagmix.utils.errors import UnreadableFile, one_line
from bagmix.utils.numpy_files import archived_arrays
from bagmix.utils.typing import FilePath


def is_sparse_npz(path: FilePath) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False


def read_npz(path: FilePath, n_words: int | None) -> sparse.csr_matrix:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_sizes(path, archive)
            file.seek(0)
            matrix = sparse.load_npz(file)
            checked_counts(counts := check_sparse(matrix))
        except UnreadableFile:
            raise
        except Exception as fault:  # zipfile, NumPy and SciPy each have their own kinds
            raise UnreadableFile(path, f"is not word counts from scipy.sparse.save_npz: {one_line(fault)}") from None
    if n_words is not None and counts[:, n_words:].count_nonzero():
        raise UnreadableFile(path, f"it has counts beyond the first {n_words:,} words")
    (counts := sparse.csr_matrix(counts, dtype=np.float64)).eliminate_zeros()
    return counts


def _check_sizes(path: FilePath, archive: zipfile.ZipFile) -> None:
    arrays = archived_arrays(archive)
    if len(arrays) != len(archive.namelist()) or not {"shape", "data"} <= arrays.keys():
        raise ValueError("it holds other things")
    for array in arrays.values():
        array.check_size()
    if arrays["shape"].shape != (2,):
        raise ValueError("it is no matrix")
    n_documents, n_words = np.asarray(arrays["shape"]).tolist()
    if n_documents > MAX_DOCUMENTS or n_words > MAX_WORDS:
        raise UnreadableFile(
            path,
            f"it declares {n_documents:,} documents and {n_words:,} words, and the limits are {MAX_DOCUMENTS:,} and "
            f"{MAX_WORDS:,}; leave out the unused ones, or split the corpus",
        )
    check_document_count(path, n_documents, math.prod(arrays["data"].shape))
