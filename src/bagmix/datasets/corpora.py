"""A data set of word counts, from one corpus file or several."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from bagmix.data.schema import Content, Schema, with_schema
from bagmix.datasets.contents import content_of
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.reading import Reading
from bagmix.io.corpora.files import CorpusFile, read_corpus_file, settle_first_ids
from bagmix.io.corpora.npz import is_sparse_npz
from bagmix.io.text import read_lines
from bagmix.utils.errors import UnreadableFile


def is_corpus_file(path: Path) -> bool:
    return path.is_file() and (content_of(path) not in (Content.PICTURES, Content.DESCRIPTORS) or is_sparse_npz(path))


def counts_in(paths: Sequence[Path], vocabulary: Path | None, reading: Reading) -> Dataset:
    """A document is named by its file and its number there, from 1."""
    words = None if vocabulary is None else read_lines(vocabulary, reading.encoding)
    if words == []:
        raise UnreadableFile(str(vocabulary), "the vocabulary is empty")
    trained = reading.trained
    n_words = len(words) if words else trained.n_words
    zero_based = True if trained.ids_are_columns and reading.zero_based is None else reading.zero_based
    corpora = [read_corpus_file(path, zero_based=zero_based, encoding=reading.encoding) for path in paths]
    settle_first_ids(corpora, n_words, trained.first_word_id)
    for corpus in corpora:
        _check_corpus(corpus, n_words, reading.width, "the vocabulary" if words else "the training corpus")
    width = n_words or max(reading.width or 0, *(corpus.counts.shape[1] for corpus in corpora))
    for corpus in corpora:
        corpus.counts.resize(corpus.counts.shape[0], width)

    first = corpora[0]
    schema = Schema(Content.COUNTS, reading.encoding, vocabulary=words)
    if first.labels is not None:
        schema = replace(schema, first_word_id=first.first_id)
    if n_words or first.declares_words:
        schema = replace(schema, n_words=width)
    numbered = [(corpus.path, row + 1) for corpus in corpora for row in range(corpus.counts.shape[0])]
    labels = [label for corpus in corpora for label in corpus.labels or ()]
    counts = sparse.vstack([corpus.counts for corpus in corpora], format="csr")
    return Dataset(
        with_schema(counts, schema),
        [number for _, number in numbered],
        labels if len(labels) == len(numbered) else None,
        _names=[f"{path}:{number}" for path, number in numbered],
        _remarks=[f"The documents have {counts.sum():,.0f} words, from a vocabulary of {width:,}"],
        _why_unlabelled=f"{paths[0]}: this corpus has no labels; give a file of them, one a line, with `labels`",
    )


def _check_corpus(corpus: CorpusFile, n_words: int | None, trained_width: int | None, whose: str) -> None:
    """A test corpus may have higher ids than a training corpus that declared no size, but no other declared size."""
    counts = corpus.counts
    remedy = "give the corpus's full list of words with `vocabulary` when training"
    if not counts.shape[0]:
        raise UnreadableFile(corpus.path, "this corpus has no documents")
    if corpus.declares_words and counts.shape[1] != (expected := n_words or trained_width or counts.shape[1]):
        cause = f"it declares {counts.shape[1]:,} words, but {whose} has {expected:,}"
        raise UnreadableFile(corpus.path, f"{cause}; if they number their words alike, {remedy}")
    if n_words and len(beyond := np.flatnonzero(counts.indices >= n_words)):
        document = np.searchsorted(counts.indptr, beyond[0], side="right")
        cause = f"document {document} has the word id {counts.indices[beyond[0]]}, but {whose} has {n_words:,} words"
        raise UnreadableFile(corpus.path, f"{cause}, numbered from 0; {remedy}")
