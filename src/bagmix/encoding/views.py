"""Several views of each picture, as one vector."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import map_bags
from bagmix.data.inputs import as_bags, as_pictures
from bagmix.data.labels import encode_labels
from bagmix.data.pyramid import cell_count
from bagmix.data.slicing import chunks, take
from bagmix.encoding.base import BagEncoder
from bagmix.encoding.kernel_weights import FEWEST_IN_A_CLASS, tuned_weights
from bagmix.features.base import Features
from bagmix.runtime.checkpoints import checkpoint_scope, checkpointed
from bagmix.runtime.memory import require_memory
from bagmix.runtime.pairwise import inner_products
from bagmix.utils import fields
from bagmix.utils.outputs import KeepsIndex
from bagmix.utils.typing import Floats, Integers, Labels, PicturesLike
from bagmix.utils.validation import check_amount, check_parameters

_PROBED_PICTURES = 200
_FEWEST_ROWS = 1000
_ENCODED_TOGETHER = 256
_TUNING_PICTURES = 600


class ViewUnion(KeepsIndex, BaseEstimator):
    """Encodes each picture by several pipelines, and joins their vectors end to end.

    Unlike scikit-learn's `FeatureUnion`, it holds the vectors only once, and it leaves out a view that the training
    pictures give too little to learn from: rows in under a tenth of them, or under 1,000 rows in all. The first view is
    always kept.

    Parameters
    ----------
    views : list of (name, Pipeline)
        Each starts with a feature transformer and ends with an encoder. Clones are fitted.
    weights : dict or "auto", default=None
        What to multiply each named view's vector by; 1 by default. With "auto", `fit` weighs each level of each view's
        pyramid by cross-validation on up to 600 pictures, and leaves out a level of weight 0. That needs two classes of
        four pictures or more. Otherwise the views' finest levels count equally.

    Attributes
    ----------
    views_ : list of (name, Pipeline)
        Those that were kept.
    weights_ : list of ndarray, or None
        With "auto", what each level of each kept view is multiplied by.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> pictures = list(np.random.default_rng(0).integers(256, size=(2, 48, 48, 3), dtype=np.uint8))
    >>> view = make_pipeline(bagmix.DenseSIFT(), bagmix.BagOfWords(bagmix.KMeans(4), random_state=0))
    >>> bagmix.ViewUnion([("shape", view)]).fit_transform(pictures).shape
    (2, 4)
    """

    weights_: list[Floats] | None = None
    _fields: ClassVar = {
        "views": fields.list_of(fields.Field(), "views"),
        "weights": fields.list_of(fields.Field(), "views").optional(),
    }

    def __init__(self, views: Sequence[tuple[str, Pipeline]], weights: Mapping[str, float] | str | None = None) -> None:
        self.views = views
        self.weights = weights

    def fit(self, X: PicturesLike, y: object = None) -> Self:
        """Fits a clone of each view that has enough to learn from.

        Parameters
        ----------
        X : sequence of paths, files, bytes, arrays or PIL images
            The pictures.
        y : array-like of shape (n_samples,), default=None
            The labels, which only `PredictiveHistogram` needs.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        sources = as_pictures(X)
        kept = [self.views[0], *(pair for pair in self.views[1:] if _has_enough_rows(pair[1][0], sources))]
        self.views_ = [
            (name, checkpointed(f"view-{name}", partial(clone(view).fit, sources, y))) for name, view in kept
        ]
        self.weights_ = checkpointed("weights", partial(self._tuned, sources, y)) if self.weights == "auto" else None
        return self

    def fit_transform(self, X: PicturesLike, y: object = None) -> Floats:
        """`fit`, then `transform`.

        Parameters
        ----------
        X : sequence of paths, files, bytes, arrays or PIL images
            The pictures.
        y : array-like of shape (n_samples,), default=None
            The labels, which only `PredictiveHistogram` needs.

        Returns
        -------
        ndarray of shape (n_pictures, n_features_out)
            The views' weighted vectors, end to end.
        """
        sources = as_pictures(X)  # an iterator can be read only once
        return self.fit(sources, y).transform(sources)

    def transform(self, X: PicturesLike) -> Floats:
        """A float32 row for each picture.

        Parameters
        ----------
        X : sequence of paths, files, bytes, arrays or PIL images
            The pictures.

        Returns
        -------
        ndarray of shape (n_pictures, n_features_out)
            The views' weighted vectors, end to end.
        """
        check_is_fitted(self)
        check_parameters(self)
        sources = as_pictures(X)
        scales = self._column_scales()
        ends = np.cumsum([np.count_nonzero(kept) for kept, _ in scales])
        require_memory(4 * len(sources) * int(ends[-1]), f"{len(sources):,} vectors of length {ends[-1]:,}")
        result = np.empty((len(sources), ends[-1]), np.float32)
        for (name, view), (kept, scale), columns in zip(self.views_, scales, np.hsplit(result, ends[:-1]), strict=True):
            first = 0
            for bags in chunks(view[:-1].transform(sources), _ENCODED_TOGETHER) if kept.any() else ():
                with checkpoint_scope(f"view-{name}-from-{first}"):
                    vectors = view[-1]._vectors(bags)
                np.multiply(vectors if kept.all() else vectors[:, kept], scale, out=columns[first : first + len(bags)])
                first += len(bags)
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

    def _column_scales(self) -> list[tuple[NDArray[np.bool_], Floats]]:
        """For each view, which of its columns are kept, and what those are multiplied by."""
        scales = []
        for number, (name, view) in enumerate(self.views_):
            if (tuned := self.weights_) is None:
                weight = self.weights.get(name, 1) if isinstance(self.weights, Mapping) else 1
                scales.append((np.ones(view[-1]._n_features_out, bool), np.array(weight, np.float32)))
            else:
                of_columns = np.asarray(tuned[number], np.float32)[_levels_of_columns(view[-1])]
                scales.append((of_columns > 0, of_columns[of_columns > 0]))
        return scales

    def _tuned(self, sources: list[object], y: object) -> list[Floats]:
        """The search starts from the finest level of each view, all of one size."""
        codes = (
            np.zeros(len(sources), int) if y is None else encode_labels(cast(ArrayLike, y), len(sources), "pictures")[1]
        )
        chosen = _tuning_examples(codes)
        grams, sizes = [], []
        for name, view in self.views_:
            with checkpoint_scope(f"view-{name}"):
                vectors = view[-1]._vectors(view[:-1].transform(take(sources, chosen)))
            levels = _levels_of_columns(view[-1])
            for level in range(view[-1].levels):
                gram = inner_products(part := vectors[:, levels == level], part)
                sizes.append(float(gram.diagonal().max()) or 1.0)
                grams.append(gram / sizes[-1])
        n_levels = [view[-1].levels for _, view in self.views_]
        start = [float(level == count - 1) for count in n_levels for level in range(count)]
        weights = tuned_weights(grams, np.unique(codes[chosen], return_inverse=True)[1], start)
        return np.split(np.sqrt(weights / sizes), np.cumsum(n_levels)[:-1])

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
        if any("__" not in name and name != "weights" for name in parameters):
            self.views = [(name, parameters.pop(name, view)) for name, view in self.views]
        return super().set_params(**parameters)

    def _check_parameters(self) -> None:
        if not isinstance(self.views, list | tuple) or not self.views or not all(map(_is_named_view, self.views)):
            raise ValueError("views must be a list of (name, Pipeline), each from a feature transformer to an encoder")
        names = [name for name, _ in self.views]
        if len({*names, "views", "weights"}) < len(names) + 2 or any("__" in name for name in names):
            raise ValueError(f"views need different names, without '__' and other than views and weights, not {names}")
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
                    fields.floats("levels", lowest=0).load(weights, {"levels": view[-1].levels})
                fields.require(np.concatenate(self.weights_).any(), "must not all be 0")


def _levels_of_columns(encoder: BagEncoder) -> Integers:
    cell_length = encoder._n_features_out // cell_count(encoder.levels)
    return np.repeat(np.arange(encoder.levels), cell_length * 4 ** np.arange(encoder.levels))


def _tuning_examples(codes: Integers) -> Integers:
    """Evenly from the classes; or, if they are very many, from as many of them as can have several examples each."""
    rng = np.random.default_rng(0)
    classes, is_small = rng.permutation(codes.max() + 1), np.bincount(codes) < FEWEST_IN_A_CLASS
    classes = classes[np.argsort(is_small[classes], kind="stable")][: _TUNING_PICTURES // 8]
    each = _TUNING_PICTURES // len(classes)
    return np.sort(np.concatenate([rng.permutation(np.flatnonzero(codes == code))[:each] for code in classes]))


def chosen_weights(step: BaseEstimator) -> dict[str, float]:
    """What cross-validation chose, as each part's share of a picture's squared length."""
    if not isinstance(step, ViewUnion) or step.weights_ is None:
        return {}
    parts = {
        f"{name} in {2**level} x {2**level} cells" if level else name: weight**2 / len(weights)
        for (name, _), weights in zip(step.views_, step.weights_, strict=True)
        for level, weight in enumerate(weights)
    }
    return {name: size / sum(parts.values()) for name, size in parts.items() if size}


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
            return isinstance(view[0], Features) and isinstance(view[-1], BagEncoder)
    return False


def _has_enough_rows(features: Features, sources: list[object]) -> bool:
    probed = take(sources, np.random.default_rng(0).permutation(len(sources))[:_PROBED_PICTURES])
    lengths = list(map_bags(len, as_bags(clone(features).fit_transform(probed), None), "Looking at the pictures"))
    return 10 * sum(map(bool, lengths)) >= len(probed) and sum(lengths) * len(sources) >= _FEWEST_ROWS * len(probed)
