"""Applying a saved model to the user's files."""

import os
from collections.abc import Sequence
from pathlib import Path

from sklearn.pipeline import Pipeline

from bagmix.cli.examples import Examples, Reader, corpus_examples, usable
from bagmix.cli.options import flag
from bagmix.cli.running import Skipped
from bagmix.data.inputs import takes_bags
from bagmix.encoding.views import file_readers
from bagmix.features.descriptor_files import DescriptorFiles
from bagmix.generative.adapted import AdaptedGMMClassifier
from bagmix.generative.class_specific import ClassSpecificLDA
from bagmix.io.corpus import is_corpus_file, read_corpus_file
from bagmix.io.folders import find_files
from bagmix.io.model_file import load, saved_first_id


def load_pipeline(path: Path, cache: Path | None = None) -> Pipeline:
    """The saved model as a pipeline that starts from files, or from the counts of a corpus."""
    model = load(path)
    steps = model.steps if isinstance(model, Pipeline) else [("model", model)]
    first = steps[0][1]
    if takes_bags(first):
        steps = [("descriptor_files", first := DescriptorFiles()), *steps]
    elif not file_readers(first) and not (
        hasattr(first, "n_features_in_") and first.__sklearn_tags__().input_tags.sparse
    ):
        raise ValueError(f"{path}: a model that starts with {type(first).__name__} takes neither files nor a corpus")
    if cache is not None:
        caching = [reader for reader in file_readers(first) if "cache" in reader.get_params()]
        if not caching:
            raise ValueError(f"{path}: this model computes no descriptors, so it does not use --cache")
        for reader in caching:
            reader.set_params(cache=cache)
    return Pipeline(steps)


def reader_for(model: Path, encoding: str, zero_based: bool | None) -> Reader:
    return Reader(encoding, zero_based, saved_first_id(model))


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
    if not hasattr(pipeline, "classes_"):
        return pipeline
    if len(pipeline) == 1 or takes_bags(pipeline[-1]):
        raise ValueError(f"{path}: this model makes no vectors before it classifies; try the method fisher, or lda")
    return pipeline[:-1]


def class_specific_model(pipeline: Pipeline, path: Path) -> ClassSpecificLDA:
    model = getattr(pipeline[-1], "model_", pipeline[-1])
    if not isinstance(model, ClassSpecificLDA):
        raise ValueError(f"{path}: only a css-lda or css-lda-vec model has topics for each class")
    return model


def inputs_for(
    model: Pipeline, paths: Sequence[Path], reader: Reader, skipped: Skipped, leaving_out: Path | None = None
) -> Examples:
    """`leaving_out` is an output, which an earlier run may have put among the inputs."""
    if not file_readers(model[0]):
        return corpus_examples(paths, reader, model[0].n_features_in_)
    files = find_files(paths)
    if skipped is None and is_corpus_file(paths[0]) and _holds_counts(paths[0], reader.encoding):
        raise ValueError(f"{paths[0]}: this is a corpus, and the model takes pictures or descriptor files")
    if leaving_out is not None and leaving_out.exists():
        files = [file for file in files if file.name != leaving_out.name or not os.path.samefile(file, leaving_out)]
    return usable(Examples.of_files(files), model[0], skipped, named=paths)
