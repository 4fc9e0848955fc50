"""Read word counts from LDA-C, UCI bag-of-words, Matrix Market, svmlight and SciPy's .npz files."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from scipy import sparse

from bagmix.io.corpora.checks import MAX_WORDS, Lines, check_document_count
from bagmix.io.corpora.entries import read_matrix_market, read_uci
from bagmix.io.corpora.npz import read_npz
from bagmix.io.corpora.pairs import read_pairs
from bagmix.io.text import numbered_lines
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.typing import FilePath
from bagmix.utils.unpacking import unpacked_suffix
from bagmix.utils.validation import check_choice, check_count

FORMATS = ("ldac", "uci", "mm", "svmlight", "npz")
_SUFFIXES = {".svm": "svmlight", ".svmlight": "svmlight", ".libsvm": "svmlight", ".ldac": "ldac", ".lda-c": "ldac"}


class UnknownFirstId(UnreadableFile):
    pass


@dataclass
class CorpusFile:
    path: FilePath
    counts: sparse.csr_matrix
    labels: list[str] | None  # only svmlight has them
    first_id: int | None  # the id of the word in column 0, or None until `settle_first_ids` if the file leaves it open
    declares_words: bool  # whether a header gives the size of the vocabulary


def read_corpus(
    path: FilePath,
    *,
    format: str | None = None,
    n_words: int | None = None,
    zero_based: bool | None = None,
    encoding: str = "utf-8",
) -> sparse.csr_matrix:
    r"""The counts in a corpus file, with a row for each document, empty or not.

    Column 0 is the vocabulary's first word. LDA-C files call it 0, UCI and Matrix Market files 1, and svmlight files
    either. The counts of a repeated word are added.

    Parameters
    ----------
    path : str or path-like
        The file, which is compressed if its name ends in .gz, .bz2 or .xz.
    format : {"ldac", "uci", "mm", "svmlight", "npz"}, default=None
        By default the content tells. LDA-C and svmlight can look alike, and between them the suffixes .ldac, .svm,
        .svmlight and .libsvm decide.
    n_words : int, default=None
        The number of columns. By default the header's, or just enough for the highest id.
    zero_based : bool, default=None
        Whether the ids of an svmlight file count from 0, or from 1. By default they count as
        scikit-learn's header says, or else from 0 if it has the id 0, or else from 1 if its highest id is `n_words`.
        If nothing tells, it is refused; or with no `n_words` it counts from 0, with a warning.
    encoding : str, default="utf-8"
        The text's encoding, such as "cp1252" or "utf-16".

    Returns
    -------
    counts : scipy.sparse.csr_matrix of shape (n_documents, n_words)
        The count of each word in each document, as float64.

    Raises
    ------
    ValueError
        If the file is malformed, or unpacks to far more than its size. The message gives the cause and the line.

    Examples
    --------
    >>> with open("corpus.ldac", "w") as file:
    ...     print("2 0:3 2:1", "1 1:4", sep="\n", file=file)
    >>> bagmix.read_corpus("corpus.ldac").toarray()
    array([[3., 0., 1.],
           [0., 4., 0.]])
    """
    corpus = read_corpus_file(path, format=format, n_words=n_words, zero_based=zero_based, encoding=encoding)
    settle_first_ids([corpus], n_words)
    if n_words is not None:
        corpus.counts.resize(corpus.counts.shape[0], n_words)
    return corpus.counts


def read_corpus_file(
    path: FilePath,
    *,
    format: str | None = None,
    n_words: int | None = None,
    zero_based: bool | None = None,
    encoding: str = "utf-8",
) -> CorpusFile:
    if format is not None:
        check_choice("format", format, FORMATS)
    if n_words is not None:
        check_count("n_words", n_words, highest=MAX_WORDS)
    if zero_based not in (None, True, False):
        raise ValueError(f"zero_based must be True, False or None, not {zero_based!r}")
    if format == "npz" or (format is None and Path(path).suffix.lower() == ".npz"):
        return CorpusFile(path, read_npz(path, n_words), None, 0, declares_words=True)
    try:
        with closing(numbered_lines(path, encoding)) as file:
            rest = ((number, text.lstrip()) for number, text in file)
            head = _head(rest)
            format = format or _format_of([text for _, text in head if text], Path(path))
            lines = chain(head, rest)
            if format in ("uci", "mm"):
                read = read_uci if format == "uci" else read_matrix_market
                entries = read(lines, n_words)
                check_document_count(path, entries.shape[0], entries.nnz)
                corpus = CorpusFile(path, entries.tocsr(), None, 1, declares_words=True)
            else:
                first_id = None if zero_based is None else int(not zero_based)
                corpus = CorpusFile(path, *read_pairs(lines, format, n_words, first_id), declares_words=False)
    except UnreadableFile:
        raise
    except ValueError as fault:
        raise UnreadableFile(path, str(fault)) from None
    corpus.counts.sum_duplicates()
    corpus.counts.eliminate_zeros()
    return corpus


def settle_first_ids(corpora: Sequence[CorpusFile], n_words: int | None, in_training: int | None = None) -> None:
    """Decides whether the svmlight files that leave it open count from 0 or from 1.

    They follow the other svmlight files that are used with them, and a model's training file, whose first id was
    `in_training`. A highest id of `n_words` fits the vocabulary only if the ids count from 1. A guess would do no harm
    only where no vocabulary or model has numbered the words yet.
    """
    undecided = [corpus for corpus in corpora if corpus.first_id is None]
    signs = {in_training, *(corpus.first_id for corpus in corpora if corpus.labels is not None)} - {None}
    if any(corpus.counts.shape[1] - 1 == n_words for corpus in undecided):
        signs.add(1)
    remedy = "say which with `zero_based=True` or `zero_based=False`"
    for corpus in undecided:
        if n_words is not None and not signs:
            raise UnknownFirstId(corpus.path, f"its word ids could count from 0 or from 1; {remedy}")
        corpus.first_id = int(signs == {1} or corpus.counts.shape[1] - 1 == n_words)
        corpus.counts = corpus.counts[:, corpus.first_id :]
        if len(signs) != 1:
            warnings.warn(
                f"{corpus.path}: its word ids could count from 0 or from 1, and are read as from {corpus.first_id}; "
                + remedy,
                stacklevel=3,
            )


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
    return _SUFFIXES.get(unpacked_suffix(path))
