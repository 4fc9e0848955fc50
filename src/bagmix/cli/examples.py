"""The examples that a command is given, found and checked before any long work starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from bagmix.data.labels import warn_of_doubtful_labels
from bagmix.data.slicing import Items, take
from bagmix.encoding.views import file_readers
from bagmix.features.base import DESCRIPTOR_SUFFIXES, Features, seen_by_workers
from bagmix.features.cache import file_digest
from bagmix.io.corpus import CorpusFile, is_corpus_file, read_corpus_file, settle_first_ids
from bagmix.io.folders import find_files, labelled_files
from bagmix.io.label_table import read_document_labels, read_label_table
from bagmix.runtime.parallel import map_groups
from bagmix.utils.errors import UnreadableFile


@dataclass
class Examples:
    items: Items  # files or images, or the counts of a corpus
    names: list[str]
    labels: np.ndarray | None = None
    groups: list[str] | None = None
    declares_words: bool = False  # whether a corpus's header gives the size of its vocabulary
    first_id: int | None = None  # whether an svmlight corpus counts its words from 0 or from 1

    def __post_init__(self) -> None:
        if self.labels is not None:
            warn_of_doubtful_labels(self.labels.tolist())

    @classmethod
    def of_files(
        cls, files: list[Path], labels: list[str] | None = None, groups: list[str] | None = None
    ) -> "Examples":
        return cls(
            list(map(seen_by_workers, files)),
            list(map(str, files)),
            None if labels is None else np.array(labels),
            groups,
        )

    @property
    def is_corpus(self) -> bool:
        return sparse.issparse(self.items)

    @property
    def n_classes(self) -> int:
        return 0 if self.labels is None else len(np.unique(self.labels))

    def subset(self, numbers: list[int] | np.ndarray) -> "Examples":
        labels = None if self.labels is None else self.labels[numbers]
        return Examples(
            take(self.items, numbers), take(self.names, numbers), labels, self.groups and take(self.groups, numbers)
        )

    def followed_by(self, other: "Examples") -> "Examples":
        assert self.labels is not None and other.labels is not None
        if self.is_corpus != other.is_corpus:
            raise ValueError(f"{other.names[0]}: a corpus cannot go together with pictures or descriptor files")
        if self.is_corpus:
            if self.declares_words or other.declares_words:
                path, n_words = other.names[0].rpartition(":")[0], self.items.shape[1]
                _check_vocabulary(path, other.items, other.declares_words, n_words, "the training corpus")
            width = max(self.items.shape[1], other.items.shape[1])
            parts = [
                sparse.csr_matrix((m.data, m.indices, m.indptr), (m.shape[0], width)) for m in (self.items, other.items)
            ]
        items = sparse.vstack(parts, format="csr") if self.is_corpus else self.items + other.items
        groups = self.groups + other.groups if self.groups and other.groups else None
        return Examples(items, self.names + other.names, np.concatenate([self.labels, other.labels]), groups)

    def digests(self) -> list[str]:
        """A hash of each file's contents."""
        return list(map_groups(_digests, self.items, "Reading the files", most=64))


def _digests(files: Sequence[Path]) -> list[str]:
    return list(map(file_digest, files))


@dataclass
class Reader:
    """How one command reads its text files."""

    encoding: str = "utf-8"
    zero_based: bool | None = None
    first_id_in_training: int | None = None
    _corpora: dict[Path, CorpusFile] = field(default_factory=dict)

    def read_together(self, paths: Sequence[Path], n_words: int | None) -> None:
        """Corpora that share a vocabulary are read at once, since one can show how the others number their words."""
        unread = dict.fromkeys(path for path in paths if path not in self._corpora)
        corpora = [read_corpus_file(path, zero_based=self.zero_based, encoding=self.encoding) for path in unread]
        settle_first_ids(corpora, n_words, self.first_id_in_training)
        self._corpora.update(zip(unread, corpora, strict=True))

    def corpora(self, paths: Sequence[Path], n_words: int | None) -> list[CorpusFile]:
        self.read_together(paths, n_words)
        handed_over = {path: self._corpora.pop(path) for path in set(paths)}
        return [handed_over[path] for path in paths]


def find_examples(
    data: Path,
    labels: Path | None,
    reader: Reader,
    *,
    labelled: bool,
    n_words: int | None = None,
    one_class_will_do: bool = False,
) -> Examples:
    """A corpus, a folder and a table of its labels, or a folder by itself."""
    if is_corpus_file(data):
        return corpus_examples([data], reader, n_words, labels, labelled, whose="the --vocabulary file")
    if data.is_file() and (labelled or labels is not None):
        raise UnreadableFile(data, "this is a single picture or descriptor file; give a folder of them")
    if labels is not None:
        return Examples.of_files(*read_label_table(labels, data, reader.encoding))
    if labelled:
        return Examples.of_files(*labelled_files(data, one_will_do=one_class_will_do))
    return Examples.of_files(find_files([data]))


def corpus_examples(
    paths: Sequence[Path],
    reader: Reader,
    n_words: int | None,
    label_file: Path | None = None,
    labelled: bool = False,
    whose: str = "the model",
) -> Examples:
    """A document is named by its file and its number there, from 1. `whose` is where `n_words` comes from."""
    for path in paths:
        if path.exists() and not is_corpus_file(path):
            raise UnreadableFile(
                path, "this model takes a corpus of word counts, and not pictures, descriptors or folders"
            )
    corpora, names = reader.corpora(paths, n_words), []
    for path, corpus in zip(paths, corpora, strict=True):
        counts = corpus.counts
        if n_words is not None:
            _check_vocabulary(path, counts, corpus.declares_words, n_words, whose)
            counts.resize(counts.shape[0], n_words)
        if not counts.shape[0]:
            raise UnreadableFile(path, "this corpus has no documents")
        names += [f"{path}:{number + 1}" for number in range(counts.shape[0])]
    first = corpora[0]
    labels, groups = first.labels, None
    if label_file is not None:
        labels, groups = read_document_labels(label_file, len(names), reader.encoding)
    if labelled and labels is None:
        raise UnreadableFile(
            paths[0], "this corpus has no labels; give a file of them, one a line, with --labels or --test-labels"
        )
    counts = sparse.vstack([corpus.counts for corpus in corpora], format="csr")
    first_id = None if first.labels is None else first.first_id
    return Examples(counts, names, np.array(labels) if labelled else None, groups, first.declares_words, first_id)


def _check_vocabulary(path: Path | str, counts: sparse.csr_matrix, declared: bool, n_words: int, whose: str) -> None:
    remedy = "give the corpus's full list of words with --vocabulary when training"
    if declared and counts.shape[1] != n_words:
        cause = f"it declares {counts.shape[1]:,} words, but {whose} has {n_words:,}"
        raise UnreadableFile(path, f"{cause}; if they number their words alike, {remedy}")
    if counts.nnz and counts.indices[place := (counts.indices >= n_words).argmax()] >= n_words:
        document = np.searchsorted(counts.indptr, place, side="right")
        cause = f"document {document} has the word id {counts.indices[place]}, but {whose} has {n_words:,} words"
        raise UnreadableFile(path, f"{cause}, numbered from 0; {remedy}")


def features_for(examples: Examples, asked: str | None) -> str:
    """The features that the user asked for, if they suit the files, or else the default for that kind of file."""
    if examples.is_corpus != (asked == "counts") and asked is not None:
        raise ValueError(f"{examples.names[0]}: the features {asked} do not apply to this kind of input")
    if examples.is_corpus:
        return "counts"
    own = [Path(name).suffix.lower() in DESCRIPTOR_SUFFIXES for name in examples.names]
    if all(own) and asked not in (None, "descriptors"):
        raise ValueError(f"{examples.names[0]} holds descriptors already, so the features {asked} do not apply")
    if asked is None and any(own) and not all(own):
        raise ValueError(
            f"there are both pictures ({examples.names[own.index(False)]}) and descriptor files "
            f"({examples.names[own.index(True)]}); choose one kind with --features sift or --features descriptors"
        )
    return asked or ("descriptors" if all(own) else "sift")


def usable(
    examples: Examples,
    first_step: BaseEstimator,
    skipped: list[UnreadableFile] | None,
    named: Sequence[Path | str] = (),
) -> Examples:
    """Reads every file once. A bad one is an error, or else goes to `skipped`.

    A model of pictures passes over descriptor files, and the reverse. Such files are errors instead if the user
    `named` them, or if there are no others.
    """
    if examples.is_corpus or not file_readers(first_step):
        return examples
    reader = file_readers(first_step)[0]
    asked_for = set(map(str, named))
    kept = [number for number, name in enumerate(examples.names) if name in asked_for or reader._reads(name)]
    examples = examples.subset(kept) if kept else examples
    faults = []
    for fault in map_groups(partial(_faults, reader), examples.items, "Checking the files", most=32):
        if fault is not None and skipped is None:
            raise fault
        faults.append(fault)
    if skipped is not None:
        skipped += [fault for fault in faults if fault is not None]
    if all(faults):
        raise ValueError("none of the files can be used")
    return examples.subset([number for number, fault in enumerate(faults) if fault is None])


def _faults(reader: Features, sources: Sequence[Path]) -> list[UnreadableFile | None]:
    faults: list[UnreadableFile | None] = []
    for source in sources:
        try:
            reader._check(source)
            faults.append(None)
        except UnreadableFile as fault:
            faults.append(fault)
    return faults
