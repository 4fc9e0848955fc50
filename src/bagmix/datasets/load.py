"""The one way from files to a `Dataset`."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bagmix.data.schema import Content, with_schema
from bagmix.datasets.contents import content_of
from bagmix.datasets.corpora import counts_in, is_corpus_file
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.digests import digests_of
from bagmix.datasets.files import files_in
from bagmix.datasets.labels import with_label_file
from bagmix.datasets.model_input import ModelInput
from bagmix.datasets.opening import checked_files, texts_in_files
from bagmix.datasets.reading import Reading
from bagmix.datasets.tables import bags_in_files, bags_in_table, has_key_column, texts_in_table
from bagmix.datasets.targets import TARGETS, target_of_model
from bagmix.features.named import named_features
from bagmix.io.models.file import load
from bagmix.io.tables import is_table_file
from bagmix.utils.typing import FilePath
from bagmix.utils.validation import check_choice

Column = str | int


def load_dataset(
    path: FilePath | Sequence[FilePath],
    *,
    labels: FilePath | None = None,
    target: str | None = None,
    bag_column: Column | None = None,
    text_column: Column | None = None,
    label_column: Column | None = None,
    id_column: Column | None = None,
    group_column: Column | None = None,
    ignore: Column | Sequence[Column] | None = None,
    vocabulary: FilePath | None = None,
    encoding: str | None = None,
    zero_based: bool | None = None,
    features: FilePath | None = None,
    skip_unreadable: bool = False,
    model: Any = None,
) -> Dataset:
    r"""Read a folder, a table or a corpus, as the commands do. Print the result to see what was read and left out.

    A column is given by its heading, or by its number from 0.

    Parameters
    ----------
    path : path-like, or a list of them
        A folder of pictures, descriptor files, texts or tables, whose own folders are the classes; a table; a corpus;
        or single files.
    labels : path-like, default=None
        A table of labels, and perhaps of groups, which is joined to the examples by their ids.
    target : {"classes", "number", "tags"}, default=None
        What the labels are, as for `recipe`. An example's tags are one cell, which may be empty.
    bag_column : str or int, default=None
        In a table with a row for each vector, the column that names the vector's bag.
    text_column : str or int, default=None
        In a table with a row for each text, the column of the texts.
    label_column : str or int, default=None
        The column of the labels, in the table or in `labels`.
    id_column : str or int, default=None
        The column that names each example, in the table and in `labels`.
    group_column : str or int, default=None
        The column of the groups, such as patients. By default, a column that can only be one is taken.
    ignore : str, int or a list of them, default=None
        Columns to leave out.
    vocabulary : path-like, default=None
        A corpus's words, one on each line.
    encoding : str, default=None
        Of all the text files. By default, that of the model's training files, or else UTF-8.
    zero_based : bool, default=None
        Whether an svmlight file's word ids count from 0 or from 1.
    features : str, default=None
        As for `recipe`. It chooses among the files of a mixed folder.
    skip_unreadable : bool, default=False
        Leave out the files and rows that cannot be used. Otherwise the first is an error.
    model : fitted estimator, path of a saved one, or Dataset, default=None
        Read the files as this model's training examples were read, or as this data set was.

    Returns
    -------
    Dataset
        Its `labels` are None if the files give none.

    Raises
    ------
    ValueError
        If a file cannot be used, or could be read in two ways. The message names the cause and the remedy.

    Examples
    --------
    >>> with open("molecules.csv", "w") as file:
    ...     print("molecule,active,x,y", "a,yes,0.5,2", "b,no,1.5,7", "a,yes,0.1,4", sep="\n", file=file)
    >>> dataset = bagmix.load_dataset("molecules.csv", bag_column="molecule", label_column="active")
    >>> dataset.ids, dataset.labels.tolist(), dataset.items[0].shape
    (['a', 'b'], ['yes', 'no'], (2, 2))
    """
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else list(map(Path, path))
    if not paths:
        raise ValueError("no path is given")
    for each in paths:
        each.stat()  # so that a missing path is not taken for another kind of input
    if isinstance(model, str | os.PathLike):
        model = load(model)
    if target is None:
        target = model._stated_target if isinstance(model, Dataset) else target_of_model(model)
    else:
        check_choice("`target`", target, TARGETS)
    expected = _expected_by(model, features)
    ignored = [ignore] if isinstance(ignore, Column) else ignore or ()
    reading = Reading(
        None if labels is None else Path(labels),
        bag_column=_as_text(bag_column),
        text_column=_as_text(text_column),
        label_column=_as_text(label_column),
        id_column=_as_text(id_column),
        group_column=_as_text(group_column),
        target=target,
        ignore=list(map(str, ignored)),
        encoding=encoding or expected.schema.encoding,
        zero_based=zero_based,
        skip_unreadable=skip_unreadable,
        trained=expected.schema,
        width=expected.width,
    )

    content = _content_of_whole_files(paths, expected, reading)
    expected.check(content, paths[0])
    if vocabulary is not None and content is not Content.COUNTS:
        raise ValueError(f"`vocabulary` is for a corpus, and {paths[0]} is not one")
    if content is None:
        return replace(_of_files(paths, expected, reading), _stated_target=target)
    if content is Content.COUNTS:
        dataset = counts_in(paths, None if vocabulary is None else Path(vocabulary), reading)
    else:
        dataset = _of_tables(paths, content, reading)
    return replace(dataset if labels is None else with_label_file(dataset, reading), _stated_target=target)


def _as_text(column: Column | None) -> str | None:
    return None if column is None else str(column)


def _expected_by(model: Any, features: FilePath | None) -> ModelInput:
    if model is not None and not isinstance(model, Dataset):
        return ModelInput.of_model(model)
    expected = ModelInput.of_features(None if features is None else os.fspath(features))
    return expected if model is None else replace(ModelInput.of_dataset(model), reader=expected.reader)


def _content_of_whole_files(paths: Sequence[Path], expected: ModelInput, reading: Reading) -> Content | None:
    """What the files hold, if each holds many examples. None if each file is one example, or is a folder."""
    if reading.text_column is not None and reading.bag_column is not None:
        raise ValueError("give `text_column` for a table of texts, or `bag_column` for one of bags, but not both")
    if reading.text_column is not None or reading.bag_column is not None:
        return Content.BAGS if reading.text_column is None else Content.TEXTS
    first, layout = paths[0], expected.schema.table
    if not is_corpus_file(first):
        return None
    has_key = layout is not None and layout.key_column is not None
    if has_key and Content.BAGS in expected.accepted:
        return Content.BAGS
    if has_key and (is_table_file(first) or has_key_column(first, reading)):
        return Content.TEXTS
    if expected.schema.content is Content.BAGS:  # each of the model's training bags was a file
        return None
    if content_of(first) in (Content.BAGS, None) and first.suffix.lower() != ".npz":
        raise ValueError(
            f"{first}: give a folder, a corpus or a table here. A table of texts needs `text_column`, a table of bags "
            "needs `bag_column`, and a table of labels goes with `labels`"
        )
    takes_text = expected.accepted == (Content.TEXTS,)
    return None if takes_text else Content.COUNTS


def _of_tables(paths: Sequence[Path], content: Content, reading: Reading) -> Dataset:
    """Later tables are read as the first one was, so that their columns agree."""
    read = bags_in_table if content is Content.BAGS else texts_in_table
    parts = [read(paths[0], reading)]
    as_first = replace(reading, trained=parts[0].schema, width=ModelInput.of_dataset(parts[0]).width)
    parts += [read(path, as_first) for path in paths[1:]]

    def joined(name: str) -> list[Any] | None:
        columns = [getattr(part, name) for part in parts]
        return None if any(column is None for column in columns) else [each for column in columns for each in column]

    whole: Any = {name: joined(name) for name in ("ids", "labels", "groups", "_names", "_skipped")}
    shared = [name for name in parts[0]._spare if all(name in part._spare for part in parts)]
    whole["_spare"] = {name: np.concatenate([part._spare[name] for part in parts]) for name in shared}
    remarks = list(dict.fromkeys(joined("_remarks") or ()))
    return replace(parts[0], items=with_schema(joined("items"), parts[0].schema), _remarks=remarks, **whole)


def _of_files(paths: Sequence[Path], expected: ModelInput, reading: Reading) -> Dataset:
    if reading.labels is None and (reading.label_column, reading.id_column, reading.group_column) != (None,) * 3:
        raise ValueError("a column of labels, ids or groups needs `labels`, `text_column` or `bag_column`")
    files = files_in(paths, expected.accepted, reading)
    content = files.schema.content
    expected.check(content, files.ids[0])
    if content is Content.TEXTS:
        dataset = texts_in_files(files, reading)
    elif content is Content.BAGS:
        dataset = bags_in_files(files, reading)
    else:
        usual = named_features("sift" if content is Content.PICTURES else "descriptors")
        dataset = checked_files(files, expected.reader or usual, reading)
    if dataset.labels is not None:
        _warn_of_contradictions(dataset)
    return dataset


def _warn_of_contradictions(dataset: Dataset) -> None:
    """Real collections have some, as when one post went to two groups, so they are not an error."""
    first_with: dict[bytes, int] = {}
    firsts = np.array([first_with.setdefault(digest, place) for place, digest in enumerate(digests_of(dataset))])
    if len(repeats := np.flatnonzero(dataset.labels != dataset.labels[firsts])):
        one, other = firsts[repeats[0]], repeats[0]
        warnings.warn(
            f"{dataset.ids[one]} and {dataset.ids[other]} are the same, but have two labels, "
            f"{str(dataset.labels[one])!r} and {str(dataset.labels[other])!r}; files that so repeat another: "
            f"{len(repeats):,}",
            stacklevel=4,
        )
