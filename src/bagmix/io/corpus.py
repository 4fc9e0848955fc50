"""Read word counts from LDA-C, UCI bag-of-words, Matrix Market and svmlight files."""

import os
from contextlib import closing
from itertools import chain
from pathlib import Path

from scipy import sparse

from bagmix.io.corpus_checks import MAX_WORDS, Lines
from bagmix.io.corpus_pairs import read_pairs
from bagmix.io.corpus_tables import read_matrix_market, read_uci
from bagmix.io.folders import is_usable
from bagmix.io.text_lines import numbered_lines
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.typing import FilePath
from bagmix.utils.validation import check_choice, check_count

FORMATS = ("ldac", "uci", "mm", "svmlight")
_SUFFIXES = {".svm": "svmlight", ".svmlight": "svmlight", ".libsvm": "svmlight", ".ldac": "ldac", ".lda-c": "ldac"}


def read_corpus(path: FilePath, *, format: str | None = None, n_words: int | None = None) -> sparse.csr_matrix:
    r"""The counts in a corpus file, with a row for each document, empty or not.

    Word i of an LDA-C or svmlight file is column i, so an svmlight file that counts from 1 leaves column 0 empty.
    UCI and Matrix Market files count from 1. The counts of a repeated word are added.

    Parameters
    ----------
    path : str or path-like
        The file, which is gzipped if its name ends in .gz.
    format : {"ldac", "uci", "mm", "svmlight"}, default=None
        By default the content tells. LDA-C and svmlight can look alike, and between them the suffixes .ldac, .svm,
        .svmlight and .libsvm decide.
    n_words : int, default=None
        The number of columns. By default the header's, or just enough for the highest id.

    Returns
    -------
    counts : scipy.sparse.csr_matrix of shape (n_documents, n_words)
        The count of each word in each document, as float64.

    Raises
    ------
    ValueError
        If the file is malformed. The message gives the line.

    Examples
    --------
    >>> with open("corpus.ldac", "w") as file:
    ...     print("2 0:3 2:1", "1 1:4", sep="\n", file=file)
    >>> bagmix.read_corpus("corpus.ldac").toarray()
    array([[3., 0., 1.],
           [0., 4., 0.]])
    """
    return read_labelled_corpus(path, format=format, n_words=n_words)[0]


def read_labelled_corpus(
    path: FilePath, *, format: str | None = None, n_words: int | None = None
) -> tuple[sparse.csr_matrix, list[str] | None, bool]:
    """The counts, an svmlight file's labels, and whether the file declares the size of its vocabulary."""
    if format is not None:
        check_choice("format", format, FORMATS)
    if n_words is not None:
        check_count("n_words", n_words, highest=MAX_WORDS)
    labels = None
    try:
        with closing(numbered_lines(path)) as rest:
            head = _head(rest)
            format = format or _format_of([text for _, text in head if text], Path(path))
            lines = chain(head, rest)
            if format == "uci":
                matrix = read_uci(lines, n_words)
            elif format == "mm":
                matrix = read_matrix_market(lines, n_words)
            else:
                matrix, labels = read_pairs(lines, format, n_words)
    except UnreadableFile:
        raise
    except ValueError as fault:
        raise UnreadableFile(path, str(fault)) from None
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix, labels, format in ("uci", "mm")


def is_corpus_file(path: FilePath) -> bool:
    """Whether this is a regular file that is neither a picture nor a descriptor file."""
    return os.path.isfile(path) and not is_usable(Path(path))


def _head(lines: Lines) -> list[tuple[int, str]]:
    """The lines up to the fourth that is not blank."""
    head, filled = [], 0
    while filled < 4 and (line := next(lines, None)):
        head.append(line)
        filled += bool(line[1])
    return head


def _format_of(head: list[str], path: Path) -> str | None:
    """None leaves the choice between LDA-C and svmlight to the whole file."""
    if head and head[0].startswith("%"):
        return "mm"
    if len(head) >= 3 and all(text.isdigit() for text in head[:3]):
        # UCI's header is three numbers, but so are three documents with no words, in LDA-C or svmlight.
        is_uci = head[0] != "0" if len(head) == 3 else ":" not in head[3] and len(head[3].split()) > 1
        if is_uci:
            return "uci"
    return _SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix)
