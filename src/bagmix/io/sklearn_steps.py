"""scikit-learn's steps in a model file. Their private state changes between releases, so it is left out."""

from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import Normalizer

_MODULES = {
    "pipeline": ("Pipeline", "FeatureUnion"),
    "frozen": ("FrozenEstimator",),
    "feature_extraction.text": ("CountVectorizer", "TfidfTransformer", "TfidfVectorizer"),
    "preprocessing": ("Normalizer", "StandardScaler"),
    "svm": ("LinearSVC",),
    "linear_model": ("LogisticRegression",),
}
# Where `set_output` keeps the user's choice, which no public method reads back.
_OUTPUT_SETTINGS = vars(Normalizer().set_output(transform="default")).keys() - vars(Normalizer()).keys()


def class_named(name: str) -> type | None:
    modules = [module for module, names in _MODULES.items() if name in names]
    return getattr(import_module(f"sklearn.{modules[0]}"), name) if modules else None


def is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def split(attributes: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The public fitted attributes, and what the user has attached or set."""
    fitted = {name: value for name, value in attributes.items() if is_fitted_attribute(name)}
    others = {name: value for name, value in attributes.items() if name not in fitted}
    return fitted, {name: value for name, value in others.items() if name[:1] != "_" or name in _OUTPUT_SETTINGS}


def fitted_and_extra(step: object, attributes: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    fitted, extra = split(attributes)
    if isinstance(step, TfidfVectorizer) and hasattr(step, "idf_"):
        fitted["idf_"] = step.idf_
    return fitted, extra


def with_fitted(step: BaseEstimator, fitted: dict[str, Any]) -> BaseEstimator:
    if isinstance(step, TfidfVectorizer) and "vocabulary_" in fitted:
        # A fit to one empty text sets up its inner transformer, which has no public name.
        parameters = step.get_params()
        weighting = {name: parameters[name] for name in ("norm", "use_idf", "smooth_idf", "sublinear_tf", "dtype")}
        ready = TfidfVectorizer(vocabulary=fitted["vocabulary_"], lowercase=False, **weighting).fit([""])
        vars(step).update(vars(ready.set_params(**parameters)))
    for name, value in fitted.items():
        if not is_fitted_attribute(name):
            raise ValueError(f"{name!r} is not a fitted attribute")
        setattr(step, name, value)
    return step
