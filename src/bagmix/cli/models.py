"""Applying a saved model to the user's files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline

from bagmix.classify.bayes.adapted import AdaptedGMMClassifier
from bagmix.cli.checking import usable
from bagmix.cli.examples import Examples, Kind
from bagmix.cli.options import flag
from bagmix.cli.reading import Reader, Skipped
from bagmix.data.inputs import takes_bags
from bagmix.encoding.views import file_readers
from bagmix.features.descriptor_files import DescriptorFiles
from bagmix.io.corpora.files import is_corpus_file, read_corpus_file
from bagmix.io.delimited import is_table_file
from bagmix.io.folders import find_files
from bagmix.io.models.file import load
from bagmix.io.notes import Notes
from bagmix.mixture.gaussian import GaussianMixture


def load_pipeline(path: Path, cache: Path | None = None) -> Pipeline:
    """The saved model as a pipeline that starts from files, texts, or the counts of a corpus."""
    model = load(path)
    steps = model.steps if isinstance(model, Pipeline) else [("model", model)]
    first = steps[0][1]
    if takes_bags(first):
        steps = [("descriptor_files", first := DescriptorFiles()), *steps]
    elif (
        not file_readers(first)
        and not _takes_text(first)
        and not (hasattr(first, "n_features_in_") and first.__sklearn_tags__().input_tags.sparse)
    ):
        raise ValueError(f"{path}: a model that starts with {type(first).__name__} takes neither files nor a corpus")
    if cache is not None:
        caching = [reader for reader in file_readers(first) if "cache" in reader.get_params()]
        if not caching:
            raise ValueError(f"{path}: this model computes no descriptors, so it does not use --cache")
        for reader in caching:
            reader.set_params(cache=cache)
    return Pipeline(steps)


def _takes_text(step: object) -> bool:
    return isinstance(step, CountVectorizer) and step.input == "content"


def reader_for(model: Pipeline, file: Path, data: Path, options: Mapping[str, Any]) -> tuple[Reader, Kind]:
    """How to read `data` for a saved model. A table's columns need not be named again if they are as in training."""
    reader = replace(Reader.of(options), in_training=Notes.of_model(file))
    if reader.in_training.svmlight_ids_are_columns and reader.zero_based is None:
        reader.zero_based = True
    takes = Kind.TEXTS if _takes_text(model[0]) else Kind.FILES if file_readers(model[0]) else Kind.COUNTS
    takes_table = isinstance(model[0], DescriptorFiles)
    is_table = is_table_file(data) or (takes_table and reader.in_training.key_column and is_corpus_file(data))
    if is_table and reader.text_column is None and reader.bag_column is None:
        setattr(reader, "bag_column" if takes_table else "text_column", reader.in_training.key_column)
        if takes_table and reader.bag_column is None:
            raise ValueError(f"{data}: a table of bags needs --bag-column")
    if (reader.text_column, reader.bag_column, reader.label_column) == (None, None, None):
        return reader, takes
    if (given := reader.kind_of(data)) is not (Kind.BAGS if takes_table else takes):
        raise ValueError(f"{file}: this model takes {takes.value}, and not {given.value}")
    return reader, given


def extendable_pipeline(path: Path, cache: Path | None, options: dict[str, object]) -> Pipeline:
    for option, value in options.items():
        if value is not None:
            raise ValueError(f"{flag(option)} does not go with --add-to, which keeps the model's own settings")
    pipeline = load_pipeline(path, cache)
    if not isinstance(pipeline[-1], AdaptedGMMClassifier):
        raise ValueError(f"{path}: examples can be added only to an agmm or agmm-sp model")
    return pipeline


def _holds_counts(path: Path, encoding: str) -> bool:
    try:
        return read_corpus_file(path, encoding=encoding).counts.nnz > 0
    except ValueError:
        return False


def encoder_of(pipeline: Pipeline, path: Path) -> Pipeline:
    if isinstance(pipeline[-1], GaussianMixture):
        raise ValueError(f"{path}: this model makes no vectors, but bagmix predict gives each input's score under it")
    if not hasattr(pipeline, "classes_"):
        return pipeline
    if len(pipeline) == 1 or takes_bags(pipeline[-1]):
        raise ValueError(f"{path}: this model makes no vectors before it classifies; try the method fisher, or lda")
    return pipeline[:-1]


def inputs_for(model: Pipeline, paths: Sequence[Path], reader: Reader, kind: Kind, skipped: Skipped) -> Examples:
    if kind is Kind.COUNTS:
        return reader.corpora(paths, model[0].n_features_in_)
    if kind is not Kind.FILES:
        return check_width(reader.joined(paths, skipped), model)
    files = find_files(paths)
    if skipped is None and is_corpus_file(paths[0]) and _holds_counts(paths[0], reader.encoding):
        raise ValueError(f"{paths[0]}: this is a corpus, and the model takes pictures or descriptor files")
    return usable(reader.without_output(Examples.of_files(files)), model[0], skipped, named=paths)


def check_width(examples: Examples, model: Pipeline) -> Examples:
    if examples.kind is Kind.BAGS and (width := examples.items[0].shape[1]) != (wanted := model[1].n_features_in_):
        hint = "; if one holds labels, name it with --label-column" * (width == wanted + 1)
        raise ValueError(f"{examples.names[0]}: has {width} columns of features, but the model takes {wanted}{hint}")
    return examples
