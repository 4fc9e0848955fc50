"""Applying a saved model to the user's files."""

from collections.abc import Sequence
from pathlib import Path

from sklearn.pipeline import Pipeline

from bagmix._errors import UnreadableFile
from bagmix.bag_lists import takes_bags
from bagmix.examples import Examples, unlabelled_examples, usable
from bagmix.features.base import Features
from bagmix.features.descriptor_files import DescriptorFiles
from bagmix.io.model_file import load


def load_pipeline(path: Path) -> Pipeline:
    """The saved model as a pipeline that starts from files."""
    model = load(path)
    steps = model.steps if isinstance(model, Pipeline) else [("model", model)]
    if isinstance(steps[0][1], Features):
        return Pipeline(steps)
    if takes_bags(steps[0][1]):
        return Pipeline([("descriptor_files", DescriptorFiles()), *steps])
    raise ValueError(f"{path}: a model that starts with {type(steps[0][1]).__name__} does not take files")


def inputs_for(model: Pipeline, paths: Sequence[Path], skipped: list[UnreadableFile] | None) -> Examples:
    return usable(unlabelled_examples(paths), model[0], skipped, named=paths)
