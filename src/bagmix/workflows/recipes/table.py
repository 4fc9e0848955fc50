"""The one table of methods, which the command line, the benchmarks and the docs all read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from sklearn.pipeline import Pipeline

from bagmix.classify.svm.heads import SVMRegressor, SVMTagger
from bagmix.classify.svm.vectors import KERNELS
from bagmix.data.pyramid import check_levels
from bagmix.data.schema import Content, Schema, schema_of
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.targets import TARGETS, warn_of_tags
from bagmix.encoding.pooling import POOLINGS
from bagmix.features.lookalikes import refuse_descriptors
from bagmix.utils.validation import check_amount, check_choice, check_count
from bagmix.workflows.pipeline import Recipe
from bagmix.workflows.recipes import mixture_methods as mixtures
from bagmix.workflows.recipes import topic_methods as topics
from bagmix.workflows.recipes.best import best
from bagmix.workflows.recipes.settings import Settings, Steps

_HEADS = {"number": SVMRegressor, "tags": SVMTagger}
_FEATURES_OF: dict[Content | None, str] = {
    Content.DESCRIPTORS: "descriptors",
    Content.BAGS: "descriptors",
    Content.COUNTS: "counts",
    Content.TEXTS: "text",
}
_SHARED_OPTIONS = (
    "features",
    "components",
    "max_side",
    "min_df",
    "max_df",
    "stop_words",
    "language",
    "cache",
    "seed",
    "data",
)


@dataclass(frozen=True)
class Method:
    steps: Callable[[Settings], Steps]
    options: tuple[str, ...] = ()
    classifies: bool = True
    takes_corpus: bool = False
    any_target: bool = False  # it ends in a linear SVM, and nothing before that needs classes


_on_counts = partial(Method, takes_corpus=True)


METHODS = {
    "gmm": Method(mixtures.gmm),
    "agmm": Method(mixtures.agmm),
    "agmm-sp": Method(mixtures.agmm_sp, ("levels",)),
    "bow-svm": Method(mixtures.bow_svm, ("levels", "pooling", "kernel"), any_target=True),
    "ph-svm-sp": Method(mixtures.ph_svm_sp, ("levels", "pooling", "kernel")),
    "fisher-svm": Method(mixtures.fisher_svm, ("levels", "kernel"), any_target=True),
    "vlad-svm": Method(mixtures.vlad_svm, ("kernel",), any_target=True),
    "best": Method(best, any_target=True),
    "flat": _on_counts(topics.flat),
    "clda": _on_counts(topics.clda, ("topics", "topic_source")),
    "slda": _on_counts(topics.slda, ("topics", "alpha", "topic_source")),
    "medlda": _on_counts(topics.medlda, ("topics", "alpha")),
    "ts-lda": _on_counts(topics.ts_lda, ("alpha",)),
    "ts-clda": _on_counts(topics.ts_clda),
    "ts-slda": _on_counts(topics.ts_slda, ("alpha",)),
    "lda-svm": _on_counts(topics.lda_svm, ("topics", "alpha", "kernel"), any_target=True),
    "css-lda": _on_counts(topics.css_lda, ("topics", "alpha")),
    "bow-vec": _on_counts(topics.bow_vec, ("kernel",), any_target=True),
    "lda-vec": _on_counts(topics.lda_vec, ("topics", "alpha", "kernel"), any_target=True),
    "css-lda-vec": _on_counts(topics.css_lda_vec, ("topics", "alpha", "kernel")),
    "lda": _on_counts(topics.lda, ("topics", "alpha", "passage_words", "seed_words"), classifies=False),
    "bow": Method(mixtures.bow, ("levels", "pooling", "dimensions"), classifies=False),
    "fisher": Method(mixtures.fisher, ("levels", "dimensions"), classifies=False),
    "vlad": Method(mixtures.vlad, ("dimensions",), classifies=False),
    "supervector": Method(mixtures.supervector, ("dimensions",), classifies=False),
}


def default_method(schema: Schema, target: str = "classes") -> str:
    if schema.content not in (Content.COUNTS, Content.TEXTS):
        return "best"
    return "css-lda" if target == "classes" else "bow-vec"


def check_options(name: str | None, options: Mapping[str, object]) -> None:
    """Refuses a bad value, and an option that the method does not use. The method may not be known yet."""
    if name is not None:
        check_choice("`method`", name, METHODS)
    for option, value in options.items():
        if value is None:
            continue
        if name is not None and option not in (*_SHARED_OPTIONS, "target", *METHODS[name].options):
            raise ValueError(f"the method {name} does not use `{option}`{_methods_that_use(option, METHODS[name])}")
        if option == "target":
            check_choice(f"`{option}`", value, TARGETS)
        elif option in ("components", "topics", "max_side", "dimensions", "passage_words"):
            check_count(f"`{option}`", value)
        elif option in ("min_df", "max_df"):
            check_amount(f"`{option}`", value, positive=True)
            if cast(float, value) > 1 and cast(float, value) % 1:
                raise ValueError(f"`{option}` must be a share of the texts, or a whole number, not {value}")
        elif option == "alpha":
            check_amount(f"`{option}`", value, positive=True)
        elif option == "topic_source":
            check_choice(f"`{option}`", value, ("joint", "unsupervised"))
        elif option == "levels":
            check_levels(value)
        elif option in ("pooling", "kernel"):
            check_choice(f"`{option}`", value, POOLINGS if option == "pooling" else KERNELS)


def _methods_that_use(option: str, refusing: Method) -> str:
    alike = (refusing.classifies, refusing.takes_corpus)
    names = [name for name, each in METHODS.items() if (each.classifies, each.takes_corpus) == alike]
    takers = [f'`method="{name}"`' for name in names if option in METHODS[name].options]
    return f"; give {' or '.join(takers)}" if takers else ""


def _steps_for_target(method: str, settings: Settings) -> Steps:
    """For a number or tags, the SVM that suits them takes the place of the method's own."""
    if settings.target == "classes" or not METHODS[method].classifies:
        return METHODS[method].steps(settings)
    wanted = "a number" if settings.target == "number" else "tags"
    if not METHODS[method].any_target:
        remedy = f'`method="{"bow-vec" if settings.has_words else "best"}"`'
        raise ValueError(
            f'the method {method} cannot predict {wanted}; give {remedy}, or `target="classes"` if they are classes'
        )
    if settings.kernel == "intersection":
        raise ValueError(f'the intersection kernel cannot predict {wanted}; give `kernel="hellinger"`')
    *steps, (name, svm) = METHODS[method].steps(settings)
    return [*steps, (name, _HEADS[settings.target](svm.kernel, normalize=svm.normalize, random_state=settings.seed))]


def recipe(method: str | None = None, **options: Any) -> Pipeline:
    """Build the unfitted pipeline of a named method, from pictures, bags or counts to labels or vectors.

    An option that the method does not use is refused. Where a default is None, the method chooses.

    Parameters
    ----------
    method : str, default=None
        Such as "best", "fisher-svm" or "css-lda". The page on methods lists them all, and the default for each kind of
        `data`.
    **options : dict
        Any of these:

        features : str or path-like, default="sift"
            "sift", "sift-plain", "sift-keypoints", "orb", "dct", or a Hugging Face model's name or folder for pictures;
            "descriptors" for descriptor files or bags; "counts" for a matrix of word counts; or "text" for strings.
        target : {"classes", "number", "tags"}, default=None
            What to predict. Tags are an indicator matrix, and a data frame's headings become the model's `classes_`.
            By default classes, unless `data` is a `Dataset` of continuous values or of tags.
        components : int, default=None
            Mixture components or visual words.
        topics : int, default=None
            The topics of a topic model.
        alpha : float, default=None
            The Dirichlet prior on a document's topic proportions.
        topic_source : {"joint", "unsupervised"}, default="joint"
            Whether the labels shape the topics of cLDA and sLDA.
        levels : int, default=None
            The levels of the spatial pyramid.
        pooling : {"average", "count", "max"}, default=None
            How a histogram combines its rows' assignments.
        kernel : {"linear", "hellinger", "intersection"}, default=None
            The SVM's kernel.
        dimensions : int, default=None
            Shortens an encoder's vectors to this length, by a partly whitened PCA, and scales them to unit length.
        max_side : int, default=512
            Larger pictures are shrunk to this.
        min_df, max_df : float, default=None
            A word is kept if this many texts have it, at least and at most: a number, or a share. By default, 2 to 5
            texts, and half of them. 1 is one text for `min_df`, and all for `max_df`.
        language : str, default=None
            Whose stop list to use, as a code such as "de". By default, the lists that fit the texts.
        stop_words : str or sequence of str, default=None
            Words to leave out of texts in place of those lists: "english", "none", a file of them, or a list.
        passage_words : int, default=200
            "lda" is fitted to passages of about this many words.
        seed_words : path-like, dict or sequence, default=None
            Words from which the first topics of "lda" grow: a file with a line `name: word word` for each, a
            dictionary from names to words, or lists of words.
        cache : path-like, default=None
            A folder in which to keep each picture's descriptors for later runs.
        seed : int or None, default=0
            Seeds every step. `random_state` means the same.
        data : Dataset or sequence, default=None
            The training inputs. A `Dataset` sets `features`. A few are looked at, so that the defaults suit their
            width, number and positions. Matrices that look like descriptors are refused, unless `features`
            says what they are.

    Returns
    -------
    pipeline : sklearn.pipeline.Pipeline
        Its `fit` also takes `groups`, which cross-validation within its steps keeps whole. It takes a `Dataset` too,
        and remembers how that was read.

    Examples
    --------
    >>> list(bagmix.recipe("fisher-svm").named_steps)
    ['features', 'pca', 'encoder', 'classifier']
    >>> bags = list(np.random.default_rng(0).normal(size=(6, 50, 8)))
    >>> bagmix.recipe("vlad", features="descriptors", components=4).fit_transform(bags).shape
    (6, 32)
    """
    if "random_state" in options:
        options["seed"] = options.pop("random_state")
    if isinstance(dataset := options.get("data"), Dataset):
        is_guessed = options.get("target") is None and dataset._stated_target is None
        options |= {"data": dataset.items, "target": options.get("target") or dataset._target}
        is_labelled = dataset.labels is not None and (method not in METHODS or METHODS[method].classifies)
        if is_guessed and is_labelled and options["target"] == "classes":
            warn_of_tags(dataset.labels)
    schema = schema_of(options.get("data")) or Schema()
    method = default_method(schema, options.get("target") or "classes") if method is None else method
    check_options(method, options)
    if options.get("features") is None:
        options["features"] = _FEATURES_OF.get(schema.content)
    if options["features"] is None and options.get("data") is not None:
        refuse_descriptors(options["data"])
    given = {name: value for name, value in options.items() if value is not None or name == "seed"}
    settings = Settings(**given, encoding=schema.encoding)
    return Recipe(_steps_for_target(method, settings) + settings.shortening(), seed_words=settings.seeds)
