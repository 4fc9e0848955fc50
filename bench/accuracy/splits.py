"""A split of a data set, with the descriptors, codebooks and counts that its methods share."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

import bagmix
from bagmix.data.bag_lists import map_bags
from bagmix.data.bags import LazyBag
from bagmix.data.inputs import as_bags
from bagmix.data.outcome import Outcome
from bagmix.workflows.evaluation import train_and_test
from bagmix.workflows.splits import random_split
from bench.datasets import DATA, labelled_files

N8 = ("Coast", "Forest", "Highway", "InsideCity", "Mountain", "OpenCountry", "Street", "TallBuilding")
N13 = (*N8, "Bedroom", "Kitchen", "LivingRoom", "Office", "Suburb")
SCENE_CLASSES = {"N8": N8, "N13": N13, "N15": (*N13, "Industrial", "Store")}
TRAINING_IMAGES = 100  # of each class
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
    _words: dict[int, bagmix.BagOfWords] = field(default_factory=dict)
    _counts: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def given(cls, folder: str, features: str) -> "Split":
        (train, train_labels), (test, test_labels) = (
            labelled_files(DATA / folder / side) for side in ("train", "test")
        )
        places = np.arange(len(train) + len(test))
        return cls(
            train + test, np.array(train_labels + test_labels), places[: len(train)], places[len(train) :], features
        )

    @classmethod
    def of_scenes(cls, name: str, features: str, seed: int) -> "Split":
        """A random split of one of the papers' scene sets, with duplicate images on one side."""
        whole = cls.given("scene15", features)
        kept = np.flatnonzero(np.isin(whole.labels, SCENE_CLASSES[name]))
        files, labels = [whole.files[place] for place in kept], whole.labels[kept]
        first_with: dict[bytes, int] = {}
        groups = [first_with.setdefault(file.read_bytes(), place) for place, file in enumerate(files)]
        return cls(files, labels, *random_split(labels, groups, TRAINING_IMAGES, np.random.default_rng(seed)), features)

    @cached_property
    def bags(self) -> list[bagmix.Bag]:
        """Computed once, at a cost of up to 4 GB. They still look lazy, since held bags are sampled differently."""
        steps = bagmix.recipe("agmm", features=self.features)[:-1]
        bags = steps.fit([self.files[place] for place in self.train]).transform(self.files)
        return [LazyBag(None, bag.load) for bag in map_bags(bagmix.Bag.load, as_bags(bags, None), "Describing")]

    def words(self, n_words: int = 1024) -> bagmix.BagOfWords:
        if n_words not in self._words:
            unfitted = bagmix.recipe("flat", features=self.features, components=n_words)["words"]
            self._words[n_words] = unfitted.fit([self.bags[place] for place in self.train])
        return self._words[n_words]

    def counts(self, n_words: int = 1024) -> np.ndarray:
        if n_words not in self._counts:
            self._counts[n_words] = self.words(n_words).transform(self.bags)
        return self._counts[n_words]

    def pipeline(self, method: str, n_words: int = 1024, **options: Any) -> tuple[Pipeline, Any]:
        """The method's own steps, and what they take."""
        pipeline = bagmix.recipe(method, features=self.features, **options)
        if method in SHARED_MIXTURE and self.features.startswith("sift"):
            pipeline.set_params(**{SHARED_MIXTURE[method]: FrozenEstimator(self.words(n_words).codebook_)})
        steps = Pipeline([(name, step) for name, step in pipeline.steps if name not in ("features", "pca", "words")])
        return steps, self.counts(n_words) if "words" in pipeline.named_steps else self.bags

    def outcome(self, pipeline: Pipeline, items: Any) -> Outcome:
        return train_and_test(pipeline, items, self.labels, self.train, self.test)
