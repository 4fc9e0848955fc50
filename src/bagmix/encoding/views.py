"""Several views of each example, as one vector."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import map_bags
from bagmix.data.inputs import as_bags
from bagmix.data.slicing import take
from bagmix.encoding.weighing import weighed, weighing_examples
from bagmix.features.base import Features
from bagmix.runtime.checkpoints import checkpointed
from bagmix.runtime.parallel import machines
from bagmix.runtime.progress import progress
from bagmix.runtime.scratch import release_pages, room_for_vectors
from bagmix.utils import fields
from bagmix.utils.fitting import undone_on_failure
from bagmix.utils.outputs import KeepsIndex
from bagmix.utils.typing import Floats, Integers, Labels
from bagmix.utils.validation import check_amount, check_parameters, choice

_PROBED_PICTURES = 200
_FEWEST_ROWS = 1000
_ENCODED_TOGETHER = 256

Scale = tuple[NDArray[np.bool_], Floats]  # which of a view's columns are kept, and what those are multiplied by


class ViewUnion(KeepsIndex, BaseEstimator):
    """Encodes each picture or bag by several pipelines, and joins their vectors end to end.

    Unlike `FeatureUnion`, it holds the vectors only once, and in a temporary file if they are over 2 GB.
    It leaves out a view that the training examples give too little to learn from: rows in under a tenth of them, or
    under 1,000 rows in all. The first view is always kept.

    Parameters
    ----------
    views : list of (name, Pipeline)
        Each starts with a feature transformer and ends with an encoder. Clones are fitted.
    weights : dict or "auto", default=None
        What to multiply each named view's vector by; 1 by default. With "auto", `fit` weighs each part of each view,
        such as a level of its pyramid, by cross-validation on up to 600 examples, and leaves out a part of weight 0.
        That needs two classes of four groups or more. Otherwise the views' finest levels count equally.
    target : {"classes", "number", "tags"}, default="classes"
        What `y` is, for that cross-validation. Tags are an indicator matrix.

    Attributes
    ----------
    views_ : list of (name, Pipeline)
        Those that were kept.
    weights_ : list of ndarray, or None
        With "auto", what each part of each kept view is multiplied by.
    shares_ : dict or None
        With "auto", the name of each part that is kept, and its share of the vectors' variance.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> pictures = list(np.random.default_rng(0).integers(256, size=(2, 48, 48, 3), dtype=np.uint8))
    >>> view = make_pipeline(bagmix.DenseSIFT(), bagmix.BagOfWords(bagmix.KMeans(4), random_state=0))
    >>> bagmix.ViewUnion([("shape", view)]).fit_transform(pictures).shape
    (2, 4)
    """

    weights_: list[Floats] | None = None
    shares_: dict[str, float] | None = None
    _parameters: ClassVar = {"target": choice("classes", "number", "tags")}
    _fields: ClassVar = {
        "views": fields.list_of(fields.Field(), "views"),
        "weights": fields.list_of(fields.Field(), "views").optional(),
        "shares": fields.satisfying(lambda value: isinstance(value, dict), "a dictionary").optional(),
    }

    def __init__(
        self,
        views: Sequence[tuple[str, Pipeline]],
        weights: Mapping[str, float] | str | None = None,
        *,
        target: str = "classes",
    ) -> None:
        self.views = views
        self.weights = weights
        self.target = target

    def fit(self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Fits a clone of each view that has enough to learn from, and weighs them.

        Parameters
        ----------
        X : sequence
            Pictures or bags, as the views' first steps take them.
        y : array-like of shape (n_samples,) or (n_samples, n_tags), default=None
            What the vectors are to predict.
        groups : array-like of shape (n_samples,), default=None
            Cross-validation holds out a whole group at a time.

        Returns
        -------
        self
            The fitted estimator.
        """
        with undone_on_failure(self):
            self._fit(X, y, groups)
        return self

    def fit_transform(self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Floats:
        """`fit`, then `transform`. No example is encoded twice.

        Parameters
        ----------
        X : sequence
            Pictures or bags, as the views' first steps take them.
        y : array-like of shape (n_samples,) or (n_samples, n_tags), default=None
            What the vectors are to predict.
        groups : array-like of shape (n_samples,), default=None
            Cross-validation holds out a whole group at a time.

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
            The views' weighted vectors, end to end.
        """
        with undone_on_failure(self):
            return self._joined(*self._fit(X, y, groups))

    def transform(self, X: Any) -> Floats:
        """A float32 row for each example.

        Parameters
        ----------
        X : sequence
            Pictures or bags, as the views' first steps take them.

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
            The views' weighted vectors, end to end.
        """
        check_is_fitted(self)
        check_parameters(self)
        sources = self.views_[0][1][0]._listed(X)
        return self._joined([view[:-1].transform(sources) for _, view in self.views_], np.zeros(0, int), [])

    def _fit(self, X: Any, y: ArrayLike | None, groups: ArrayLike | None) -> tuple[list[Any], Integers, list[Floats]]:
        """Returns each view's lazy bags, the places of the examples that were weighed on, and those ones' vectors."""
        check_parameters(self)
        sources = self.views[0][1][0]._listed(X)
        kept = [self.views[0], *(pair for pair in self.views[1:] if _has_enough_rows(pair[1][0], sources))]
        self.views_, self.weights_, self.shares_, bags = [], None, None, []
        for name, view in kept:
            view = clone(view)
            leading = view[:-1]
            bags.append(leading.fit_transform(sources, y))  # the same bags serve throughout, so a network runs once
            encoder = checkpointed(f"view-{name}", partial(view[-1].fit, bags[-1], y))
            view.steps = [*leading.steps, (view.steps[-1][0], encoder)]
            self.views_.append((name, view))
        if self.weights != "auto":
            return bags, np.zeros(0, int), []

        places, targets = weighing_examples(y, self.target, groups, len(sources))
        vectors = [view[-1]._vectors(take(own, places)) for (_, view), own in zip(self.views_, bags, strict=True)]
        parts, blocks, ends = [], [], []
        for (name, view), own in zip(self.views_, vectors, strict=True):
            prefix = name * (len(self.views) > 1)
            parts += [part._replace(name=f"{prefix} {part.name}".strip() or name) for part in view[-1]._parts()]
            blocks += np.hsplit(own, np.cumsum([part.length for part in view[-1]._parts()])[:-1])
            ends.append(len(parts))
        shares, factors = weighed(blocks, parts, targets)
        self.weights_ = np.split(factors, ends[:-1])
        self.shares_ = {part.name: float(share) for part, share in zip(parts, shares, strict=True) if share}
        return bags, places, vectors

    def _joined(self, bags: list[Any], done: Integers, vectors_done: list[Floats]) -> Floats:
        scales = self._column_scales()
        ends = np.cumsum([np.count_nonzero(kept) for kept, _ in scales])
        result = room_for_vectors(len(bags[0]), int(ends[-1]))
        used = [number for number, (kept, _) in enumerate(scales) if kept.any()]
        columns = np.hsplit(result, ends[:-1])
        for number in used if len(done) else ():
            columns[number][done] = _scaled(vectors_done[number], scales[number])
        vectors_done.clear()
        rest, size = np.setdiff1d(np.arange(len(result)), done), _ENCODED_TOGETHER * machines()
        with progress("All inputs", len(rest)) as advance:
            for places in (rest[first : first + size] for first in range(0, len(rest), size)):
                for number in used:
                    vectors = self.views_[number][1][-1]._vectors(take(bags[number], places))
                    columns[number][places] = _scaled(vectors, scales[number])
                release_pages(result)
                advance(len(places))
        return result

    def get_feature_names_out(self, input_features: object = None) -> Labels:
        """A name for each column of the output.

        Parameters
        ----------
        input_features : None, default=None
            Ignored.

        Returns
        -------
        ndarray of shape (n_features_out,)
            Strings.
        """
        check_is_fitted(self)
        names = (f"{name}__" + view[-1].get_feature_names_out() for name, view in self.views_)
        return np.concatenate([own[kept] for own, (kept, _) in zip(names, self._column_scales(), strict=True)])

    def _column_scales(self) -> list[Scale]:
        scales = []
        for number, (name, view) in enumerate(self.views_):
            if (tuned := self.weights_) is None:
                weight = self.weights.get(name, 1) if isinstance(self.weights, Mapping) else 1
                scales.append((np.ones(view[-1]._n_features_out, bool), np.array(weight, np.float32)))
            else:
                lengths = [part.length for part in view[-1]._parts()]
                of_columns = np.repeat(np.asarray(tuned[number], np.float32), lengths)
                scales.append((of_columns > 0, of_columns[of_columns > 0]))
        return scales

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """With `deep`, also each view under its name, and its parameters under `name__parameter`.

        Parameters
        ----------
        deep : bool, default=True
            Include the views' parameters.

        Returns
        -------
        dict
            The parameters, by name.
        """
        parameters = super().get_params(deep=False)
        for name, view in filter(_is_named_view, self.views) if deep and isinstance(self.views, Sequence) else ():
            parameters |= {name: view, **{f"{name}__{key}": value for key, value in view.get_params().items()}}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Takes the names that `get_params` gives.

        Parameters
        ----------
        **parameters : dict
            The new values, by name.

        Returns
        -------
        self
            The estimator.
        """
        self.views = parameters.pop("views", self.views)
        if any("__" not in name and name not in ("weights", "target") for name in parameters):
            self.views = [(name, parameters.pop(name, view)) for name, view in self.views]
        return super().set_params(**parameters)

    def _check_parameters(self) -> None:
        if not isinstance(self.views, list | tuple) or not self.views or not all(map(_is_named_view, self.views)):
            raise ValueError("views must be a list of (name, Pipeline), each from a feature transformer to an encoder")
        names = [name for name, _ in self.views]
        if len({*names, "views", "weights", "target"}) < len(names) + 3 or any("__" in name for name in names):
            raise ValueError(f"views need different names, without '__' and other than the parameters', not {names}")
        if not isinstance(self.weights, Mapping | None) and not (
            isinstance(self.weights, str) and self.weights == "auto"
        ):
            raise ValueError(f"weights must be 'auto' or a dictionary from names to numbers, not {self.weights!r}")
        for name, weight in self.weights.items() if isinstance(self.weights, Mapping) else ():
            if name not in names:
                raise ValueError(f"there is a weight for {name!r}, but the views are {names}")
            check_amount(f"the weight of {name}", weight)

    def _check_fields(self) -> None:
        fields.require(all(map(_is_named_view, self.views_)), "the field views must be a list of (name, Pipeline)")
        if self.weights_ is not None:
            with fields.naming("the field weights"):
                for (_, view), weights in zip(self.views_, self.weights_, strict=True):
                    fields.floats("parts", lowest=0).load(weights, {"parts": len(view[-1]._parts())})
                fields.require(np.concatenate(self.weights_).any(), "must not all be 0")


def _scaled(vectors: Floats, scale: Scale) -> Floats:
    kept, factors = scale
    vectors = vectors if kept.all() else vectors[:, kept]
    return np.multiply(vectors, factors, out=vectors)


def file_readers(step: BaseEstimator) -> list[Features]:
    """The transformers by which a pipeline's first step reads files, if it does."""
    if isinstance(step, ViewUnion):
        return [view[0] for _, view in getattr(step, "views_", step.views)]
    return [step] if isinstance(step, Features) else []


def left_out_views(step: BaseEstimator) -> list[str]:
    return [name for name, _ in step.views if name not in dict(step.views_)] if isinstance(step, ViewUnion) else []


def _is_named_view(pair: object) -> bool:
    match pair:
        case (str(), Pipeline() as view):
            return isinstance(view[0], Features) and hasattr(view[-1], "_parts")
    return False


def _has_enough_rows(features: Features, sources: list[object]) -> bool:
    probed = take(sources, np.random.default_rng(0).permutation(len(sources))[:_PROBED_PICTURES])
    lengths = list(map_bags(len, as_bags(clone(features).fit_transform(probed), None), "Looking at the pictures"))
    return 10 * sum(map(bool, lengths)) >= len(probed) and sum(lengths) * len(sources) >= _FEWEST_ROWS * len(probed)
