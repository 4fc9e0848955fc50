"""The steps of the methods built on mixtures."""

from bagmix.classify.bayes.adapted import AdaptedGMMClassifier
from bagmix.classify.bayes.per_class import GMMClassifier
from bagmix.classify.bayes.predictive import PredictiveHistogram
from bagmix.classify.svm.histogram import HistogramSVM
from bagmix.encoding.bag_of_words import BagOfWords
from bagmix.encoding.fisher import FisherVector
from bagmix.encoding.supervector import Supervector
from bagmix.encoding.vlad import VLAD
from bagmix.mixture.kmeans import KMeans
from bagmix.workflows.recipes.settings import Settings, Steps

# Close calls are scored again, so labels and calibrated probabilities need fewer nats than raw scores do.
_SHORTLIST_FOR_LABELS = 5


def svm(settings: Settings, usual_kernel: str) -> Steps:
    kernel = settings.kernel or usual_kernel
    return [("classifier", HistogramSVM(kernel, class_weight="balanced", calibrate=True, random_state=settings.seed))]


def gmm(settings: Settings) -> Steps:
    n_components = settings.n_components(512, 16, shared_by=16)
    rows_each = "auto" if settings.components is None else None
    classifier = GMMClassifier(n_components, calibrate=True, random_state=settings.seed, rows_per_component=rows_each)
    return [*settings.to_bags(), ("classifier", classifier)]


def agmm(settings: Settings, usual_levels: int = 1) -> Steps:
    classifier = AdaptedGMMClassifier(
        settings.n_components(1024, _most_to_adapt(settings, 64)),
        settings.n_levels(usual_levels),
        shortlist=_SHORTLIST_FOR_LABELS,
        calibrate=True,
        random_state=settings.seed,
    )
    return [*settings.to_bags(), ("classifier", classifier)]


def agmm_sp(settings: Settings) -> Steps:
    return agmm(settings, usual_levels=3)


def bow(settings: Settings) -> Steps:
    pooling = settings.pooling or "average"
    # The maximum of hard assignments only says whether a word occurs.
    assignment = "soft" if pooling == "max" else "hard"
    words = BagOfWords(
        settings.mixture(1024, 256), assignment, pooling, settings.n_levels(1), random_state=settings.seed
    )
    return [*settings.to_bags(), ("encoder", words)]


def bow_svm(settings: Settings) -> Steps:
    return bow(settings) + svm(settings, "intersection" if settings.target == "classes" else "hellinger")


def ph_svm_sp(settings: Settings) -> Steps:
    # Count pooling weights a cell's histogram by its fraction of the rows, so each pyramid level sums to the same.
    pooling = settings.pooling or "count"
    classifier = AdaptedGMMClassifier(settings.n_components(1024, 64), random_state=settings.seed)
    encoder = PredictiveHistogram(classifier, pooling, settings.n_levels(3), random_state=settings.seed)
    return [
        *settings.to_bags(),
        ("encoder", encoder),
        *svm(settings, "linear" if pooling == "max" else "hellinger"),
    ]


def fisher(settings: Settings, most: int = 256, most_when_wide: int = 16, shares: bool = False) -> Steps:
    # Embeddings fall into distinct clusters, so the gradients for the mixture weights tell bags apart. SIFT and DCT
    # descriptors gain more from having their positions appended.
    patches = not settings.is_network and settings.features != "descriptors"
    mixture, levels = settings.mixture(most, most_when_wide), settings.n_levels(1)
    encoder = FisherVector(
        mixture, positions=patches, weight_terms=not patches, shares=shares, levels=levels, random_state=settings.seed
    )
    return [*settings.to_bags(), ("encoder", encoder)]


def fisher_svm(settings: Settings) -> Steps:
    most = most_components(settings)
    return fisher(settings, most, min(most, 16), shares=True) + _signed_svm(settings)


def vlad(settings: Settings, most: int = 256, most_when_wide: int = 32, shares: bool = False) -> Steps:
    encoder = VLAD(
        KMeans(settings.n_components(most, most_when_wide)),
        root=True,
        intra_norm=True,
        shares=shares,
        random_state=settings.seed,
    )
    return [*settings.to_bags(), ("encoder", encoder)]


def vlad_svm(settings: Settings) -> Steps:
    most = most_components(settings, entries_a_column=1)
    return vlad(settings, most, min(most, 32), shares=True) + _signed_svm(settings)


def supervector(settings: Settings) -> Steps:
    return [
        *settings.to_bags(),
        ("encoder", Supervector(settings.mixture(256, _most_to_adapt(settings, 16)), random_state=settings.seed)),
    ]


def most_components(settings: Settings, entries_a_column: int = 2) -> int:
    """At most two components for each training bag, and one entry of the vector for every two training rows.

    Fisher vectors and VLAD hold each bag's residuals from the components' means, and these sum to zero over the
    training set. When only a few bags use a component, their residuals are therefore negatively correlated. Bags of
    one class then look unlike each other, which misleads the SVM's cross-validation.

    A component adds two entries for each column to a Fisher vector, and one to VLAD. Four entries for each column are
    always allowed.
    """
    if settings.data is None:
        return 256
    return max(1, min(256, 2 * len(settings.data), max(4, settings.n_supported) // entries_a_column))


def _most_to_adapt(settings: Settings, usual: int) -> int:
    """For embeddings, a row for each parameter. Adapting a component that one class has to itself only fits noise."""
    return max(1, min(usual, settings.n_supported))


def _signed_svm(settings: Settings) -> Steps:
    if settings.kernel == "intersection":
        raise ValueError("this method's vectors have negative entries, which the intersection kernel cannot take")
    return svm(settings, "linear")
