"""UCI bag-of-words and Matrix Market: a header with the sizes, then one count a line."""

import re
from itertools import islice

import numpy as np
from scipy import sparse

from bagmix.io.corpora.checks import MAX_DOCUMENTS, MAX_WORDS, BadLine, Lines, check_count_values, check_ids, quoted

_BANNER = re.compile(
    r"%%matrixmarket matrix (coordinate|array(?! pattern)) (real|double|(?:unsigned-)?integer|pattern) "
    r"(general|symmetric)"
)
_LINES_A_BLOCK = 2**16
_FIELDS = {1: "one count", 2: "a document id and a word id", 3: "a document id, a word id and a count"}


def read_uci(lines: Lines, n_words: int | None) -> sparse.coo_matrix:
    lines = (line for line in lines if line[1])
    sizes = [
        *_sizes(lines, documents=MAX_DOCUMENTS),
        *_sizes(lines, words=MAX_WORDS),
        *_sizes(lines, entries=MAX_DOCUMENTS * MAX_WORDS),
    ]
    documents, words, counts = _entries(lines, 3, sizes, n_words).T
    return _matrix(documents - 1, words - 1, counts, (sizes[0], n_words or sizes[1]))


def read_matrix_market(lines: Lines, n_words: int | None) -> sparse.coo_matrix:
    """SciPy's reader is not used, since it silently rounds or drops entries that do not fit the header."""
    number, text = next((line for line in lines if line[1]), (1, ""))
    if not (banner := _BANNER.fullmatch(" ".join(text.lower().split()))):
        raise BadLine(number, "is not the Matrix Market banner of a real, general or symmetric matrix")
    layout, field, symmetry = banner.groups()
    lines = (line for line in lines if line[1] and not line[1].startswith("%"))
    listed = {"entries": MAX_DOCUMENTS * MAX_WORDS} if layout == "coordinate" else {}
    sizes = _sizes(lines, documents=MAX_DOCUMENTS, words=MAX_WORDS, **listed)
    height, width = sizes[:2]
    if symmetry == "symmetric" and height != width:
        raise BadLine(number, f"a symmetric matrix cannot be {height} by {width}")

    if listed:
        table = _entries(lines, 2 if field == "pattern" else 3, sizes, n_words)
        documents, words = table[:, :2].T - 1
        counts = np.ones(len(table)) if field == "pattern" else table[:, 2]
    elif symmetry == "general":  # every cell, a column at a time
        counts = _entries(lines, 1, [*sizes, height * width], n_words)[:, 0]
        words, documents = np.divmod(np.arange(len(counts)), height)
    else:  # the lower triangle, a column at a time
        counts = _entries(lines, 1, [*sizes, height * (height + 1) // 2], n_words)[:, 0]
        words, documents = np.triu_indices(height)
    if symmetry == "symmetric":
        off = documents != words
        documents, words = np.append(documents, words[off]), np.append(words, documents[off])
        counts = np.append(counts, counts[off])
    used = counts > 0
    if n_words and (words[used] >= n_words).any():
        raise ValueError(f"has {width} words, but the vocabulary has {n_words}")
    return _matrix(documents[used], words[used], counts[used], (height, n_words or width))


def _matrix(documents: np.ndarray, words: np.ndarray, counts: np.ndarray, shape: tuple[int, int]) -> sparse.coo_matrix:
    return sparse.coo_matrix((counts, (documents.astype(np.int32), words.astype(np.int32))), shape)


def _sizes(lines: Lines, **limits: int) -> list[int]:
    """The numbers on the next line of the header."""
    expected = f"the number of {' and '.join(limits)}"
    number, text = next(lines, (0, ""))
    if not text:
        raise ValueError(f"ends before it gives {expected}")
    fields = text.split()
    if len(fields) != len(limits) or not all(re.fullmatch("[0-9]{1,40}", field) for field in fields):
        raise BadLine(number, f"must give {expected}, not {quoted(text)}")
    for field, (name, limit) in zip(fields, limits.items(), strict=True):
        if int(field) > limit:
            raise BadLine(number, f"declares {field} {name}, and the limit is {limit}")
    return list(map(int, fields))


def _entries(lines: Lines, n_fields: int, sizes: list[int], n_words: int | None) -> np.ndarray:
    """A row for each line, checked against the header's numbers of documents, words and entries."""
    height, width, n_entries = sizes
    tables, seen = [np.zeros((0, n_fields))], 0
    while block := list(islice(lines, _LINES_A_BLOCK)):
        numbers, texts = np.array([number for number, _ in block]), [text for _, text in block]
        if (table := _table(texts, n_fields)) is None:
            number, text = next(line for line in block if _table([line[1]], n_fields) is None)
            raise BadLine(number, f"must hold {_FIELDS[n_fields]}, not {quoted(text)}")
        if n_fields != 2:
            check_count_values(table[:, -1], numbers)
        if n_fields != 1:
            check_ids(table[:, 0], numbers, "document", 1, height, "the header's")
            check_ids(table[:, 1], numbers, "word", 1, width, "the header's")
            check_ids(table[:, 1], numbers, "word", 1, n_words or width, "the vocabulary's")
        if seen + len(block) > n_entries:
            raise BadLine(numbers[n_entries - seen], f"lies past the {n_entries} entries that the header declares")
        seen += len(block)
        tables.append(table)
    if seen < n_entries:
        raise ValueError(f"is truncated: it ends after {seen} of the {n_entries} entries that its header declares")
    return np.concatenate(tables)


def _table(texts: list[str], n_fields: int) -> np.ndarray | None:
    try:
        table = np.loadtxt(texts, comments=None, ndmin=2)
    except ValueError:
        return None
    return table if table.shape == (len(texts), n_fields) else None
