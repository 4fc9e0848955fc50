"""The steps of `best`: summaries of each example, weighed by cross-validation, and an SVM. docs/methods.md has more."""

from sklearn.pipeline import Pipeline

from bagmix.encoding.summaries.encoder import BagSummaries
from bagmix.encoding.views import ViewUnion
from bagmix.workflows.recipes.mixture_methods import most_components, svm
from bagmix.workflows.recipes.picture_views import picture_views
from bagmix.workflows.recipes.settings import Settings, Steps

_SMALL_MIXTURES = 1, 4
_MOST_FOR_EMBEDDINGS = 16


def best(settings: Settings) -> Steps:
    views = picture_views(settings) if settings.features == "sift" else [("bags", _view_of_bags(settings))]
    ((name, classifier),) = svm(settings, "linear")
    return [
        ("encoder", ViewUnion(views, "auto", target=settings.target)),
        (name, classifier.set_params(normalize=False)),
    ]


def _view_of_bags(settings: Settings) -> Pipeline:
    steps = settings.to_bags()
    if settings.is_network:
        steps[0][1].set_params(class_token=True)
    most = most_components(settings)
    largest = settings.n_components(most, min(most, _MOST_FOR_EMBEDDINGS))
    sizes = (*(size for size in _SMALL_MIXTURES if size < largest), largest)
    encoder = BagSummaries(sizes, class_token=settings.is_network, random_state=settings.seed)
    return Pipeline([*steps, ("encoder", encoder)])
