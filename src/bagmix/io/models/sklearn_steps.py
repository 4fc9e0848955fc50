"""The steps of scikit-learn's that a model file can hold, and the fields that each needs in order to predict.

A step is saved by its parameters and public fitted attributes. A few keep part of the model where no public name
gives it. Those parts are saved under names of our own, and `.at` says where scikit-learn has them.
"""

import math
from collections.abc import Mapping
from importlib import import_module

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import LabelBinarizer, Normalizer, StandardScaler

from bagmix.text.word_counter import WordCounter
from bagmix.utils import fields
from bagmix.utils.fields import Field, array, count, flag, labels, number, require


def _vocabulary(value: object, sizes: fields.Sizes) -> object:
    numbers = list(value.values()) if isinstance(value, dict) else []
    is_sound = sorted(count().load(each, sizes) for each in numbers) == list(range(len(numbers)))
    require(numbers and is_sound, "must number its words from 0")
    return count(of="features").load(len(numbers), sizes) and value


_COLUMN, _SCALE = array("features"), array("features", lowest=1e-300)
_INPUT = {"n_features_in_": count(1, of="features"), "feature_names_in_": labels("features").optional()}
_CLASSES = {**_INPUT, "classes_": labels("classes")}
_BY_CLASS = array("classes", "features")
_WORDS = {"vocabulary_": Field(_vocabulary), "idf_": _COLUMN.optional()}
_PROJECTION = {**_INPUT, "components_": array("components", "features")}
_COEF = fields.either(array("outputs", "features", kinds="fs"), _COLUMN)
_LINEAR = {**_INPUT, "coef_": _COEF, "intercept_": fields.either(number(), array("outputs"), array("one"))}
_BINARIZER = fields.estimator(LabelBinarizer)
_EXAMPLES = {**_INPUT, "rows": array("rows", "features", kinds="biufs").at("_fit_X")}
_LIBSVM = {
    **_CLASSES,
    "class_weight_": array("classes", kinds="f"),
    "support_": array("support vectors", lowest=0, kinds="i"),
    "support_vectors_": array("stored vectors", "stored columns", kinds="fs", empty=True),
    "dual_coef_": array("other classes", "support vectors", kinds="fs"),
    "intercept_": array("pairs of classes", kinds="f"),
    "n_support": array("classes", lowest=0, highest=2**31, kinds="i").at("_n_support"),
    "gamma": number(0).at("_gamma"),
    "sigmoid_slopes": array("sigmoids", kinds="f", empty=True).at("_probA"),
    "sigmoid_offsets": array("sigmoids", kinds="f", empty=True).at("_probB"),
}
_TABLE: dict[tuple[str, str], dict[str, Field]] = {
    ("pipeline", "Pipeline FeatureUnion"): {},
    ("frozen", "FrozenEstimator"): {},
    ("feature_extraction.text", "CountVectorizer TfidfVectorizer WordCounter"): _WORDS,
    ("feature_extraction.text", "TfidfTransformer"): {**_INPUT, "idf_": _COLUMN.optional()},
    ("feature_selection", "VarianceThreshold"): {**_INPUT, "variances_": _COLUMN},
    ("kernel_approximation", "AdditiveChi2Sampler"): _INPUT,
    ("preprocessing", "Normalizer Binarizer FunctionTransformer"): _INPUT,
    ("preprocessing", "StandardScaler"): {**_INPUT, "mean_": _COLUMN.optional(), "scale_": _SCALE.optional()},
    ("preprocessing", "RobustScaler"): {**_INPUT, "center_": _COLUMN.optional(), "scale_": _SCALE.optional()},
    ("preprocessing", "MinMaxScaler"): {**_INPUT, "min_": _COLUMN, "scale_": _SCALE},
    ("preprocessing", "MaxAbsScaler"): {**_INPUT, "scale_": _SCALE},
    ("preprocessing", "QuantileTransformer"): {
        **_INPUT,
        "references_": fields.probabilities("quantiles"),
        "quantiles_": array("quantiles", "features"),
    },
    ("preprocessing", "PowerTransformer"): {
        **_INPUT,
        "lambdas_": _COLUMN,
        "scaler": fields.estimator(StandardScaler, columns="features").at("_scaler").optional(),
    },
    ("preprocessing", "LabelBinarizer"): {
        "classes_": labels("classes"),
        "y_type_": fields.choice("binary", "multiclass", "multilabel-indicator"),
        "sparse_input_": flag(),
    },
    ("decomposition", "TruncatedSVD"): _PROJECTION,
    ("decomposition", "NMF"): {**_INPUT, "components_": fields.floats("components", "features", lowest=0)},
    ("decomposition", "PCA IncrementalPCA"): {
        **_PROJECTION,
        "n_components_": count(1, of="components"),
        "mean_": _COLUMN,
        "explained_variance_": array("components", lowest=0),
        "noise_variance_": number(),
    },
    ("svm", "SVC NuSVC"): _LIBSVM,
    ("svm", "LinearSVC"): _CLASSES | _LINEAR,
    ("svm", "LinearSVR"): _LINEAR,
    ("linear_model", "LogisticRegression LogisticRegressionCV SGDClassifier Perceptron"): _CLASSES | _LINEAR,
    ("linear_model", "LinearRegression Ridge RidgeCV Lasso ElasticNet SGDRegressor"): _LINEAR,
    ("linear_model", "RidgeClassifier RidgeClassifierCV"): {
        **(_CLASSES | _LINEAR),
        "binarizer": _BINARIZER.at("_label_binarizer"),
    },
    ("discriminant_analysis", "LinearDiscriminantAnalysis"): {
        **(_CLASSES | _LINEAR),
        "xbar_": _COLUMN.optional(),
        "scalings_": array("features", "directions").optional(),
        "max_components": count().at("_max_components"),
    },
    ("multiclass", "OneVsRestClassifier"): {
        **_CLASSES,
        "estimators_": fields.list_of(fields.estimator(BaseEstimator, columns="features"), "machines"),
        "label_binarizer_": _BINARIZER,
    },
    ("naive_bayes", "MultinomialNB ComplementNB BernoulliNB"): {
        **_CLASSES,
        "feature_log_prob_": _BY_CLASS,
        "class_log_prior_": array("classes", lowest=-math.inf),
    },
    ("naive_bayes", "GaussianNB"): {
        **_CLASSES,
        "theta_": _BY_CLASS,
        "var_": array("classes", "features", lowest=0),
        "class_prior_": fields.probabilities("classes"),
    },
    ("neighbors", "NearestCentroid"): {
        **_CLASSES,
        "centroids_": _BY_CLASS,
        "class_prior_": fields.probabilities("classes"),
        "within_class_std_dev_": _COLUMN,
    },
    ("neighbors", "NearestNeighbors"): _EXAMPLES,
    ("neighbors", "KNeighborsClassifier"): {
        **(_CLASSES | _EXAMPLES),
        "targets": array("rows", lowest=0, kinds="i").at("_y"),
    },
    ("neighbors", "KNeighborsRegressor"): {
        **_EXAMPLES,
        "targets": fields.either(array("rows"), array("rows", "outputs")).at("_y"),
    },
}
STEPS = {name: (module, declared) for (module, names), declared in _TABLE.items() for name in names.split()}
# The optional field that each of these parameters calls for, if it is true.
_NEEDED_BY = {
    "with_mean": "mean_",
    "with_std": "scale_",
    "with_centering": "center_",
    "with_scaling": "scale_",
    "use_idf": "idf_",
    "standardize": "scaler",
}
# Where `set_output` keeps the user's choice, which no public method reads back.
OUTPUT_SETTINGS = vars(Normalizer().set_output(transform="default")).keys() - vars(Normalizer()).keys()


def class_named(name: str) -> type | None:
    if name == "WordCounter":  # our subclass, which has the same parameters and fields
        return WordCounter
    return getattr(import_module(f"sklearn.{STEPS[name][0]}"), name) if name in STEPS else None


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def is_extra(name: str) -> bool:
    """Whether the user may have attached or set an attribute of this name."""
    return name in OUTPUT_SETTINGS or not (name.startswith("_") or name.endswith("_"))


def split(name: str, attributes: Mapping[str, object]) -> tuple[dict[str, object], dict[str, object]]:
    """A step's fitted fields, and what the user has attached or set."""
    fitted = {key: value for key, value in attributes.items() if _is_fitted_attribute(key)}
    for key, field in STEPS[name][1].items():
        if field.attribute and field.attribute in attributes:
            fitted[key] = attributes[field.attribute]
    return fitted, {key: value for key, value in attributes.items() if is_extra(key)}


def fitted_and_extra(step: BaseEstimator, attributes: Mapping[str, object]) -> tuple[dict[str, object], ...]:
    """`attributes` are all but the parameters."""
    made = vars(clone(step)) if STEPS[type(step).__name__][1] else {}  # constants that the constructor sets
    fitted, extra = split(type(step).__name__, attributes)
    for name in ("idf_", "classes_"):  # properties, in some steps
        if name in STEPS[type(step).__name__][1] and hasattr(step, name):
            fitted[name] = getattr(step, name)
    return fitted, {name: value for name, value in extra.items() if name not in made or name in OUTPUT_SETTINGS}


def set_fitted(step: BaseEstimator, fitted: Mapping[str, object]) -> None:
    """Public attributes that prediction does not read are set as they are, since they differ between releases."""
    declared = {name: field.at(field.attribute or name) for name, field in STEPS[type(step).__name__][1].items()}
    for name in fitted.keys() - declared.keys():
        require(_is_fitted_attribute(name), f"{name!r} is not a fitted attribute")
        vars(step)[name] = fitted[name]
    fields.load(step, {name: fitted[name] for name in declared if name in fitted}, declared)
    for parameter, name in _NEEDED_BY.items():
        require(not vars(step).get(parameter) or fitted.get(name) is not None, f"the field {name} is missing")
    if isinstance(step, TfidfVectorizer):
        _rebuild_weighting(step)
    elif "support_" in declared:
        _complete_libsvm(step)
    elif "rows" in declared:
        _rebuild_index(step)
    elif "coef_" in declared:
        _check_linear(step)
    elif "estimators_" in declared:
        require(len(step.estimators_) == _n_machines(step), "the fields estimators_ and classes_ disagree")


def _n_machines(step: BaseEstimator) -> int:
    require(len(step.classes_) >= 2, "the field classes_ must have two classes or more")
    return 1 if len(step.classes_) == 2 and not getattr(step, "multilabel_", False) else len(step.classes_)


def _check_linear(step: BaseEstimator) -> None:
    n_outputs = step.coef_.shape[0] if step.coef_.ndim == 2 else 1
    require(np.size(step.intercept_) in (1, n_outputs), "the fields intercept_ and coef_ disagree")
    if type(step).__name__ == "LinearDiscriminantAnalysis":  # its solver says what `transform` reads
        for name in {"svd": ("xbar_", "scalings_"), "eigen": ("scalings_",)}.get(step.solver, ()):
            require(vars(step).get(name) is not None, f"the field {name} is missing")
    if hasattr(step, "classes_"):
        require(n_outputs in (_n_machines(step), len(step.classes_)), "the fields coef_ and classes_ disagree")


def _rebuild_weighting(step: TfidfVectorizer) -> None:
    """A fit to one empty text sets up the inner transformer, which has no public name."""
    parameters, idf = step.get_params(), vars(step).pop("idf_", None)
    weighting = {name: parameters[name] for name in ("norm", "use_idf", "smooth_idf", "sublinear_tf", "dtype")}
    ready = TfidfVectorizer(vocabulary=step.vocabulary_, lowercase=False, **weighting).fit([""])
    if step.use_idf:
        ready.idf_ = idf
    vars(step).update(vars(ready.set_params(**parameters)) | vars(step))


def _rebuild_index(step: BaseEstimator) -> None:
    """A search tree is built again from its rows, so that no file can hold a malformed one."""
    targets, names = vars(step).get("_y", ()), vars(step).get("feature_names_in_")
    if hasattr(step, "classes_"):
        require(np.max(targets) < len(step.classes_), "the fields targets and classes_ disagree")
        targets = step.classes_[targets]
    step.fit(step._fit_X, targets)
    if names is not None:
        step.feature_names_in_ = names


def _complete_libsvm(step: BaseEstimator) -> None:
    """libsvm takes the length of every array on trust, and would read past the end of a short one."""
    n_classes, n_vectors, is_sparse = len(step.classes_), len(step.support_), sparse.issparse(step.support_vectors_)
    n_pairs, is_gram, dual = math.comb(n_classes, 2), step.kernel == "precomputed", step.dual_coef_
    has_sigmoids = step.probability in (True,)
    for name, is_sound in {
        "n_support": step._n_support.sum() == n_vectors,
        "support_": not is_gram or (not is_sparse and step.support_.max() < step.n_features_in_),
        "support_vectors_": step.support_vectors_.shape == ((0, 0) if is_gram else (n_vectors, step.n_features_in_)),
        "dual_coef_": sparse.issparse(dual) == is_sparse and dual.size == (n_classes - 1) * n_vectors,
        "intercept_": len(step.intercept_) == n_pairs,
        "sigmoid_slopes": len(step._probA) == n_pairs * has_sigmoids,
        "shape_fit_": not is_gram or vars(step).get("shape_fit_") == (step.n_features_in_,) * 2,
    }.items():
        require(is_sound, f"the field {name} does not suit the parameters and the other fields")
    sign = -1 if n_classes == 2 else 1  # with two classes, the public attributes are the negatives of libsvm's
    step._dual_coef_, step._intercept_ = sign * dual, sign * step.intercept_
    step._sparse, step._effective_probability = is_sparse, has_sigmoids
