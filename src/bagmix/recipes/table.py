"""The one table of methods, which the command line, the benchmarks and the docs all read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline

from bagmix.encoding.pooling import POOLINGS
from bagmix.encoding.vectors import KERNELS
from bagmix.pyramid import check_levels
from bagmix.recipes import mixture_methods as mixtures
from bagmix.recipes.settings import Settings, Steps
from bagmix.validation import check_choice, check_count

DEFAULT_METHOD = "agmm-sp"
_SHARED_OPTIONS = ("features", "components", "max_side", "seed", "data")


@dataclass(frozen=True)
class Method:
    steps: Callable[[Settings], Steps]
    options: tuple[str, ...]
    summary: str
    classifies: bool = True


METHODS = {
    "gmm": Method(mixtures.gmm, (), "A mixture for each class"),
    "agmm": Method(mixtures.agmm, (), "Class mixtures adapted from a background"),
    "agmm-sp": Method(mixtures.agmm_sp, ("levels",), "Adapted mixtures in each cell of a pyramid"),
    "bow-svm": Method(mixtures.bow_svm, ("levels", "pooling", "kernel"), "Word histograms and an SVM"),
    "ph-svm-sp": Method(
        mixtures.ph_svm_sp,
        ("levels", "pooling", "kernel"),
        "Predictive histograms over a pyramid, and an SVM",
    ),
    "fisher-svm": Method(mixtures.fisher_svm, ("levels", "kernel"), "Improved Fisher vectors and an SVM"),
    "vlad-svm": Method(mixtures.vlad_svm, ("kernel",), "VLAD and an SVM"),
    "bow": Method(mixtures.bow, ("levels", "pooling"), "Word histograms", classifies=False),
    "fisher": Method(mixtures.fisher, ("levels",), "Improved Fisher vectors", classifies=False),
    "vlad": Method(mixtures.vlad, (), "VLAD", classifies=False),
    "supervector": Method(mixtures.supervector, (), "Each bag's adapted means", classifies=False),
}


def checked_method(name: str, options: dict[str, Any], spell: Callable[[str], str] = str) -> Method:
    """Refuses an option that the method does not use. `spell` writes an option as the user did."""
    check_choice(spell("method"), name, METHODS)
    method = METHODS[name]
    for option, value in options.items():
        if value is None:
            continue
        if option not in (*_SHARED_OPTIONS, *method.options):
            raise ValueError(f"the method {name} does not use {spell(option)}")
        if option in ("components", "topics", "max_side"):
            check_count(spell(option), value)
        elif option == "levels":
            check_levels(value)
        elif option in ("pooling", "kernel"):
            check_choice(spell(option), value, POOLINGS if option == "pooling" else KERNELS)
    return method


def recipe(method: str = DEFAULT_METHOD, **options: Any) -> Pipeline:
    """The unfitted pipeline of a named method, from paths or image arrays to labels or vectors.

    Parameters
    ----------
    method : str
    features : str
        "sift" (the default), "sift-plain", "descriptors" for descriptor files or bags, or a Hugging Face model.
    components : int
        Mixture components or visual words.
    levels, pooling, kernel
        For the methods that have a pyramid, histograms or an SVM.
    max_side : int
        Larger pictures are shrunk to this; 512 by default.
    seed : int
        0 by default. `random_state` means the same.
    data : sequence
        The training inputs. A few are looked at, so that the defaults suit their width, number and positions.
    """
    if "random_state" in options:
        options["seed"] = options.pop("random_state")
    steps = checked_method(method, options).steps
    return Pipeline(
        steps(Settings(**{name: value for name, value in options.items() if value is not None or name == "seed"}))
    )
