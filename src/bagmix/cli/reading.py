"""Finding and reading a command's examples, whatever their kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bagmix.cli.examples import Examples, Kind, check_vocabulary
from bagmix.io.bag_table import read_bag_table
from bagmix.io.corpora.files import CorpusFile, is_corpus_file, read_corpus_file, settle_first_ids
from bagmix.io.delimited import is_table_file
from bagmix.io.folders import PICTURES, TEXTS, find_files, holds_texts, labelled_files
from bagmix.io.label_table import read_document_labels, read_label_table
from bagmix.io.notes import Notes
from bagmix.io.texts import read_text, read_text_table, warn_of_lost_bytes
from bagmix.runtime.progress import progress
from bagmix.utils.errors import UnreadableFile, one_line

Skipped = list[UnreadableFile] | None
_OPTIONS = "encoding", "zero_based", "text_column", "bag_column", "label_column"


@dataclass
class Reader:
    """How one command reads its files."""

    encoding: str = "utf-8"
    zero_based: bool | None = None
    text_column: str | None = None
    bag_column: str | None = None
    label_column: str | None = None
    output: Path | None = None
    in_training: Notes = field(default_factory=Notes)
    _corpora: dict[Path, CorpusFile] = field(default_factory=dict)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Reader":
        output = options.get("output") or options.get("report") or options.get("evidence")
        return cls(**{name: options[name] for name in _OPTIONS}, output=output and Path(output))

    def without_output(self, files: Examples) -> Examples:
        """An earlier run may have put this run's output in a folder that it reads."""
        if self.output is None or not self.output.exists():
            return files
        paths = map(Path, files.names)
        kept = [number for number, path in enumerate(paths) if not (path.exists() and path.samefile(self.output))]
        return files.subset(kept)

    def kind_of(self, data: Path, features: object = None) -> Kind:
        """What the user gave, as the options say, or else as the files show."""
        data.stat()  # so that a missing path is not taken for the wrong kind of input
        if self.text_column is not None and self.bag_column is not None:
            raise ValueError("give --text-column for a table of texts, or --bag-column for one of bags, but not both")
        if self.text_column is not None or self.bag_column is not None:
            return Kind.BAGS if self.text_column is None else Kind.TEXTS
        if self.label_column is not None:
            raise ValueError("--label-column goes with --text-column or --bag-column")
        if data.is_dir():
            return Kind.TEXTS if features == "text" or (features is None and holds_texts(data)) else Kind.FILES
        if is_table_file(data) or data.suffix.lower() in (".zip", ".bagmix"):
            raise ValueError(
                f"{data}: give a folder or a corpus here. A table of texts needs --text-column, a table of bags "
                "needs --bag-column, and a table of labels goes with --labels"
            )
        if features == "text":
            raise ValueError(f"{data}: give a folder of text files, or a table and its --text-column")
        return Kind.COUNTS if is_corpus_file(data) else Kind.FILES

    def examples(
        self,
        data: Path,
        kind: Kind,
        labels: Path | None,
        skipped: Skipped,
        *,
        labelled: bool,
        n_words: int | None = None,
        one_class_will_do: bool = False,
    ) -> Examples:
        """A corpus or a table; a folder and a table of its labels; or a folder by itself."""
        if kind is Kind.COUNTS:
            found = self.corpora([data], n_words, labels, whose="the --vocabulary file")
            if labelled and found.labels is None:
                raise UnreadableFile(
                    data, "this corpus has no labels; give a file of them, one a line, with --labels or --test-labels"
                )
            return found if labelled else replace(found, labels=None)
        if self._key_column is not None:
            return self._with_labels(self._table(data), data, labels, labelled)
        if data.is_file() and (labelled or labels is not None):
            raise UnreadableFile(data, "this is a single picture, text or descriptor file; give a folder of them")
        wanted = TEXTS if kind is Kind.TEXTS else PICTURES
        if labels is not None:
            found = Examples.of_files(*read_label_table(labels, data, self.encoding))
        elif labelled:
            found = Examples.of_files(*labelled_files(data, wanted, one_will_do=one_class_will_do))
        else:
            found = Examples.of_files(find_files([data], wanted))
        found = self.without_output(found)
        return self._texts_in(found, skipped) if kind is Kind.TEXTS else found

    def joined(self, paths: Sequence[Path], skipped: Skipped) -> Examples:
        """Texts or bags from several files, without labels."""
        if self._key_column is not None:
            return reduce(Examples.followed_by, map(self._table, paths))
        if tables := list(filter(is_table_file, paths)):
            raise UnreadableFile(tables[0], "a table of texts needs --text-column")
        return self._texts_in(self.without_output(Examples.of_files(find_files(paths, TEXTS))), skipped)

    @property
    def _key_column(self) -> str | None:
        return self.bag_column if self.text_column is None else self.text_column

    def _texts_in(self, files: Examples, skipped: Skipped) -> Examples:
        texts: dict[int, str] = {}
        with progress("Reading the texts", len(files.names)) as advance:
            for number, name in enumerate(files.names):
                try:
                    if PICTURES.accepts(Path(name)) and not TEXTS.accepts(Path(name)) and Path(name).exists():
                        raise UnreadableFile(name, "this model takes text, and not pictures or arrays")
                    texts[number] = read_text(Path(name), self.encoding)
                except (UnreadableFile, OSError) as fault:
                    if skipped is None:
                        raise
                    skipped.append(
                        fault if isinstance(fault, UnreadableFile) else UnreadableFile(name, one_line(fault))
                    )
                advance(1)
        if not texts:
            raise ValueError("none of the files can be used")
        found = replace(files.subset(list(texts)), items=list(texts.values()), kind=Kind.TEXTS)
        warn_of_lost_bytes(found.items, found.names, self.encoding)
        return found

    def _table(self, path: Path) -> Examples:
        """A text is named by its file and its number there, from 1; and a bag by its file and its own name."""
        if self.text_column is not None:
            texts, labels, heading = read_text_table(path, self.text_column, self.label_column, self.encoding)
            names = [f"{path}:{number + 1}" for number in range(len(texts))]
            warn_of_lost_bytes(texts, names, self.encoding)
            return Examples(
                texts, names, None if labels is None else np.array(labels), kind=Kind.TEXTS, notes=Notes(None, heading)
            )
        assert self.bag_column is not None
        wanted = self.in_training.feature_columns
        table = read_bag_table(path, self.bag_column, self.label_column, wanted, self.encoding)
        notes = Notes(None, table.bag_heading, wanted or table.feature_headings)
        self.in_training = replace(self.in_training, feature_columns=notes.feature_columns)  # for a test table
        return Examples(table.bags, [f"{path}:{bag}" for bag in table.ids], table.labels, kind=Kind.BAGS, notes=notes)

    def _with_labels(self, found: Examples, data: Path, label_file: Path | None, labelled: bool) -> Examples:
        if label_file is not None:
            if found.labels is not None:
                raise ValueError("give the labels with --label-column or with --labels, but not both")
            labels, groups = read_document_labels(label_file, len(found.names), self.encoding)
            found = replace(found, labels=np.array(labels), groups=groups)
        if labelled and found.labels is None:
            unlabelled = "lda" if found.kind is Kind.TEXTS else "fisher"
            raise UnreadableFile(data, f"name its labels with --label-column, or do without by --method {unlabelled}")
        return found if labelled else replace(found, labels=None)

    def read_together(self, paths: Sequence[Path], n_words: int | None) -> None:
        """Corpora that share a vocabulary are read at once, since one can show how the others number their words."""
        unread = dict.fromkeys(path for path in paths if path not in self._corpora)
        corpora = [read_corpus_file(path, zero_based=self.zero_based, encoding=self.encoding) for path in unread]
        settle_first_ids(corpora, n_words, self.in_training.svmlight_first_id)
        self._corpora.update(zip(unread, corpora, strict=True))

    def corpora(
        self,
        paths: Sequence[Path],
        n_words: int | None,
        label_file: Path | None = None,
        whose: str = "the model",
    ) -> Examples:
        """A document is named by its file and its number there, from 1. `whose` is where `n_words` comes from."""
        for path in paths:
            if path.exists() and not is_corpus_file(path):
                raise UnreadableFile(
                    path,
                    "this model was trained on a corpus, so it takes a corpus of word counts, and no other files",
                )
        self.read_together(paths, n_words)
        handed_over = {path: self._corpora.pop(path) for path in set(paths)}
        corpora, names = [handed_over[path] for path in paths], []
        for path, corpus in zip(paths, corpora, strict=True):
            counts = corpus.counts
            if n_words is not None:
                check_vocabulary(path, counts, corpus.declares_words, n_words, whose)
                counts.resize(counts.shape[0], n_words)
            if not counts.shape[0]:
                raise UnreadableFile(path, "this corpus has no documents")
            names += [f"{path}:{number + 1}" for number in range(counts.shape[0])]
        first = corpora[0]
        labels, groups = first.labels if len(paths) == 1 else None, None
        if label_file is not None:
            labels, groups = read_document_labels(label_file, len(names), self.encoding)
        counts = sparse.vstack([corpus.counts for corpus in corpora], format="csr")
        notes = Notes(None if first.labels is None else first.first_id)
        return Examples(
            counts,
            names,
            None if labels is None else np.array(labels),
            groups,
            Kind.COUNTS,
            first.declares_words,
            notes,
        )
