"""Several views of each picture, as one vector."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import map_bags
from bagmix.data.inputs import as_bags, as_pictures
from bagmix.data.slicing import chunks, take
from bagmix.encoding.base import BagEncoder
from bagmix.features.base import Features
from bagmix.runtime.checkpoints import checkpoint_scope, checkpointed
from bagmix.runtime.memory import require_memory
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Labels, PicturesLike
from bagmix.utils.validation import check_amount

_PROBED_PICTURES = 200
_FEWEST_ROWS = 1000
_ENCODED_TOGETHER = 256


class ViewUnion(TransformerMixin, BaseEstimator):
    """Encodes each picture by several pipelines, and joins their vectors end to end.

    Unlike scikit-learn's `FeatureUnion`, it holds the vectors only once, and it leaves out a view that the training
    pictures give too little to learn from: rows in under a tenth of them, or under 1,000 rows in all. The first view is
    always kept.

    Parameters
    ----------
    views : list of (name, Pipeline)
        Each starts with a feature transformer and ends with an encoder. Clones are fitted.
    weights : dict, default=None
        What to multiply each named view's vector by; 1 by default.

    Attributes
    ----------
    views_ : list of (name, Pipeline)
        Those that were kept.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> pictures = list(np.random.default_rng(0).integers(256, size=(2, 48, 48, 3), dtype=np.uint8))
    >>> view = make_pipeline(bagmix.DenseSIFT(), bagmix.BagOfWords(bagmix.KMeans(4), random_state=0))
    >>> bagmix.ViewUnion([("shape", view)]).fit_transform(pictures).shape
    (2, 4)
    """

    _fields: ClassVar = {"views": fields.list_of(fields.Field(), "views")}

    def __init__(self, views: Sequence[tuple[str, Pipeline]], weights: Mapping[str, float] | None = None) -> None:
        self.views = views
        self.weights = weights

    def fit(self, X: PicturesLike, y: object = None) -> Self:
        """Fits a clone of each view that has enough to learn from.

        Parameters
        ----------
        X : sequence of paths, arrays or PIL images
            The pictures.
        y : array-like of shape (n_samples,), default=None
            The labels, which only `PredictiveHistogram` needs.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        sources = as_pictures(X)
        kept = [self.views[0], *(pair for pair in self.views[1:] if _has_enough_rows(pair[1][0], sources))]
        self.views_ = [
            (name, checkpointed(f"view-{name}", partial(clone(view).fit, sources, y))) for name, view in kept
        ]
        return self

    def fit_transform(self, X: PicturesLike, y: object = None) -> Floats:
        """`fit`, then `transform`.

        Parameters
        ----------
        X : sequence of paths, arrays or PIL images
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
        X : sequence of paths, arrays or PIL images
            The pictures.

        Returns
        -------
        ndarray of shape (n_pictures, n_features_out)
            The views' weighted vectors, end to end.
        """
        check_is_fitted(self)
        self._check_parameters()
        sources = as_pictures(X)
        ends = np.cumsum([view[-1]._n_features_out for _, view in self.views_])
        require_memory(4 * len(sources) * int(ends[-1]), f"{len(sources):,} vectors of length {ends[-1]:,}")
        result = np.empty((len(sources), ends[-1]), np.float32)
        for (name, view), columns in zip(self.views_, np.hsplit(result, ends[:-1]), strict=True):
            weight, first = np.float32((self.weights or {}).get(name, 1)), 0
            for bags in chunks(view[:-1].transform(sources), _ENCODED_TOGETHER):
                with checkpoint_scope(f"view-{name}-from-{first}"):
                    np.multiply(view[-1].transform(bags), weight, out=columns[first : first + len(bags)])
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
        return np.concatenate([f"{name}__" + view[-1].get_feature_names_out() for name, view in self.views_])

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
        if not isinstance(self.weights, Mapping | None):
            raise ValueError(f"weights must be a dictionary from names to numbers, not {self.weights!r}")
        for name, weight in (self.weights or {}).items():
            if name not in names:
                raise ValueError(f"there is a weight for {name!r}, but the views are {names}")
            check_amount(f"the weight of {name}", weight)

    def _check_fields(self) -> None:
        fields.require(all(map(_is_named_view, self.views_)), "the field views must be a list of (name, Pipeline)")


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
    lengths = list(map_bags(len, as_bags(features.transform(probed), None), "Looking at the pictures"))
    return 10 * sum(map(bool, lengths)) >= len(probed) and sum(lengths) * len(sources) >= _FEWEST_ROWS * len(probed)
