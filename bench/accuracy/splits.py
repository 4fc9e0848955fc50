"""A split of a data set, with the descriptors, codebook and counts that its methods share."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

import bagmix
from bagmix.evaluation import Outcome, train_and_test
from bagmix.io.folders import labelled_files

DATA = Path(os.environ.get("BAGMIX_DATA", Path(__file__).parents[3] / "shared" / "data"))
SHARED_MIXTURE = {
    "agmm": "classifier__background",
    "agmm-sp": "classifier__background",
    "bow-svm": "encoder__codebook",
    "ph-svm-sp": "encoder__classifier__background",
}


@dataclass
class Split:
    """A method gives what `bagmix evaluate` would, since each shared step is fitted as its recipe fits it."""

    files: list[Path]
    labels: np.ndarray
    train: np.ndarray
    test: np.ndarray
    features: str

    @classmethod
    def given(cls, folder: str, features: str) -> "Split":
        (train, train_labels), (test, test_labels) = (
            labelled_files(DATA / folder / side) for side in ("train", "test")
        )
        places = np.arange(len(train) + len(test))
        return cls(
            train + test, np.array(train_labels + test_labels), places[: len(train)], places[len(train) :], features
        )

    @cached_property
    def bags(self) -> list[bagmix.Bag]:
        steps = bagmix.recipe("agmm", features=self.features)[:-1]
        return steps.fit([self.files[place] for place in self.train]).transform(self.files)

    @cached_property
    def words(self) -> bagmix.BagOfWords:
        return bagmix.recipe("flat", features=self.features)["words"].fit([self.bags[place] for place in self.train])

    @cached_property
    def counts(self) -> np.ndarray:
        return self.words.transform(self.bags)

    def pipeline(self, method: str, **options: Any) -> tuple[Pipeline, Any]:
        """The method's own steps, and what they take."""
        pipeline = bagmix.recipe(method, features=self.features, **options)
        if method in SHARED_MIXTURE and self.features.startswith("sift"):
            pipeline.set_params(**{SHARED_MIXTURE[method]: FrozenEstimator(self.words.codebook_)})
        steps = Pipeline([(name, step) for name, step in pipeline.steps if name not in ("features", "pca", "words")])
        return steps, self.counts if "words" in pipeline.named_steps else self.bags

    def outcome(self, method: str, **options: Any) -> Outcome:
        return train_and_test(*self.pipeline(method, **options), self.labels, self.train, self.test)
