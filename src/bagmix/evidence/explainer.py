"""A fitted pipeline, taken apart to give the evidence for its answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bagmix.classify.bayes.base import BagBayesClassifier
from bagmix.data.bags import Bag, name_of
from bagmix.data.inputs import as_bags, names_in
from bagmix.encoding.views import ViewUnion
from bagmix.evidence import heads, summaries  # noqa: F401 (it registers with row_evidence)
from bagmix.evidence.encoders import is_traceable, row_evidence
from bagmix.features.base import Features
from bagmix.features.descriptor_files import DescriptorFiles
from bagmix.features.pca import DescriptorPCA
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.utils.fitting import unwrapped
from bagmix.utils.typing import Floats


class Evidence(NamedTuple):
    answer: str | None  # a plain mixture gives none
    unit: str
    rows: list[Floats]  # for each view's bag

    @property
    def of_each_row(self) -> Floats:
        """For views that all read the same descriptors."""
        return np.sum(self.rows, axis=0)


@dataclass
class View:
    features: Features
    projections: list[Any]
    model: Any  # an encoder, a Bayes classifier or a mixture

    def bag_of(self, item: object) -> Bag:
        bags = [given := self.features.transform([item])[0].load()]
        for step in self.projections:
            bags = step.transform(bags)
        bag = as_bags(bags, None, names_in(self.model))[0].load()
        return bag if bag.xy is not None else Bag(bag.descriptors, _positions_of(given))


class Explainer:
    """Refuses a model that has no evidence."""

    def __init__(self, model: object) -> None:
        steps = _steps_of(model)
        check_is_fitted(steps[-1])
        if isinstance(steps[0], ViewUnion):
            self.views = [_split(_steps_of(view))[0] for _, view in steps[0].views_]
            self._scales, self._head = steps[0]._column_scales(), steps[1:]
        else:
            view, self._head = _split(steps)
            self.views, self._scales = [view], [(np.ones(1, bool), np.ones(1))]
        scores_rows = isinstance(steps[-1], BagBayesClassifier | GaussianMixture) and not self._head
        if not scores_rows and not (
            all(is_traceable(view.model) for view in self.views) and heads.is_linear(self._head)
        ):
            raise ValueError(
                "this model gives no evidence for its rows; that needs the method best, fisher-svm, vlad-svm, bow-svm, "
                "ph-svm-sp, gmm, agmm or agmm-sp, an encoder followed by a linear model, or a GaussianMixture"
            )
        if isinstance(steps[-1], BagBayesClassifier) and len(steps[-1].classes_) < 2:
            raise ValueError("an evidence map compares classes, but the model has only one")

    @property
    def takes_pictures(self) -> bool:
        return self.views[0].features._takes_pictures()

    def check_positions(self, items: Sequence[object], names: Sequence[str | None] | None = None) -> None:
        for place in range(0 if self.takes_pictures else len(items)):
            if _positions_of(self.views[0].features.transform([items[place]])[0].load()) is None:
                raise ValueError(
                    f"{name_of(items[place]) or (names[place] if names else 'the bag')} has no positions, which an "
                    "evidence map needs: the array 'coords' of a .npz or HDF5 file, a table's columns 'x' and 'y', "
                    "or a Bag's xy"
                )

    def bags_of(self, item: object) -> list[Bag]:
        return [view.bag_of(item) for view in self.views]

    def evidence(self, bags: list[Bag]) -> Iterator[Evidence]:
        """For each answer: there are several if they are tags."""
        if self._head:
            yield from self._linear_evidence(bags)
        elif isinstance(model := self.views[0].model, GaussianMixture):
            scores = model.score_samples(bags[0].descriptors)
            yield Evidence(None, "Log-likelihood below the median (nats)", [np.median(scores) - scores])
        else:
            label, scores = model.predict(bags)[0], model.row_log_likelihoods(bags[0])
            code = model.classes_.tolist().index(label)
            others = logsumexp(np.delete(scores, code, axis=1), axis=1) - np.log(scores.shape[1] - 1)
            yield Evidence(str(label), "Log-likelihood ratio (nats)", [scores[:, code] - others])

    def _linear_evidence(self, bags: list[Bag]) -> Iterator[Evidence]:
        vectors = [view.model._vectors([bag])[0] for view, bag in zip(self.views, bags, strict=True)]
        masks = [np.broadcast_to(kept, len(own)) for own, (kept, _) in zip(vectors, self._scales, strict=True)]
        blocks = [own[kept] * factors for own, kept, (_, factors) in zip(vectors, masks, self._scales, strict=True)]
        ends = np.cumsum([len(block) for block in blocks])[:-1]
        for answer, slopes in heads.answers(self._head, np.concatenate(blocks, dtype=np.float32)):
            rows = []
            for number, block in enumerate(np.split(slopes, ends)):
                own, bag = np.zeros(len(vectors[number])), bags[number]
                own[masks[number]] = block * self._scales[number][1]
                is_used = len(bag) and own.any()
                rows.append(row_evidence(self.views[number].model, bag, own) if is_used else np.zeros(len(bag)))
            yield Evidence(answer, "Contribution to the score", rows)


def _positions_of(bag: Bag) -> Floats | None:
    """A table has no place for them but its columns."""
    names = [name.lower() for name in bag._columns or ()]
    if bag.xy is None and {"x", "y"} <= set(names):
        return bag.descriptors[:, [names.index("x"), names.index("y")]]
    return bag.xy


def _steps_of(model: object) -> list[Any]:
    if not isinstance(model := unwrapped(model), Pipeline):
        return [model]
    return [step for _, part in model.steps if part not in (None, "passthrough") for step in _steps_of(part)]


def _split(steps: list[Any]) -> tuple[View, list[Any]]:
    """The steps up to the one that sums up a bag, and the rest."""
    features, *steps = steps if isinstance(steps[0], Features) else [DescriptorFiles(), *steps]
    place = next((place for place, step in enumerate(steps) if not isinstance(step, DescriptorPCA)), len(steps))
    return View(features, steps[:place], steps[place] if steps[place:] else None), steps[place + 1 :]
