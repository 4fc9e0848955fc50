"""Word counts as `scipy.sparse.save_npz` writes them."""

import zipfile

import numpy as np
from scipy import sparse

from bagmix.data.counts import checked_counts
from bagmix.io.corpus_checks import MAX_DOCUMENTS, MAX_WORDS
from bagmix.utils.arrays import check_sparse
from bagmix.utils.errors import UnreadableFile, one_line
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
            matrix = sparse.load_npz(file)
            if matrix.ndim != 2 or matrix.shape[0] > MAX_DOCUMENTS or matrix.shape[1] > MAX_WORDS:
                raise ValueError(f"its shape is {matrix.shape}")
            checked_counts(counts := check_sparse(matrix))
        except Exception as fault:  # zipfile, NumPy and SciPy each have their own kinds
            raise UnreadableFile(path, f"is not word counts from scipy.sparse.save_npz: {one_line(fault)}") from None
    if n_words is not None and counts[:, n_words:].count_nonzero():
        raise UnreadableFile(path, f"it has counts beyond the first {n_words:,} words")
    (counts := sparse.csr_matrix(counts, dtype=np.float64)).eliminate_zeros()
    return counts
