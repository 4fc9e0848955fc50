"""The steps of `best`. docs/defaults.md explains them."""

from sklearn.pipeline import Pipeline

from bagmix.classify.svm.histogram import HistogramSVM
from bagmix.encoding.fisher import FisherVector
from bagmix.encoding.small_bags import SmallBagKernels
from bagmix.encoding.views import ViewUnion
from bagmix.features.dct import ColorDCT
from bagmix.features.pca import DescriptorPCA
from bagmix.features.sift import DenseSIFT
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.workflows.recipes.mixture_methods import fisher_svm, most_components, svm
from bagmix.workflows.recipes.settings import Settings, Steps

_SMALL_BAG = 50  # rows
_FEW_BAGS = 500
_BYTES_A_PICTURE = 400_000  # of all the views, with 256 components
_BYTES_FOR_VECTORS = 2.5e9


def best(settings: Settings) -> Steps:
    if settings.features == "sift":
        return _of_pictures(settings)
    if settings.features == "descriptors" and settings.components is None and settings.bag_size <= _SMALL_BAG:
        return _of_small_bags(settings)
    return fisher_svm(settings)


def _of_small_bags(settings: Settings) -> Steps:
    """Among few bags, cross-validation's choice of C is mostly chance. The vectors have unit variance in all."""
    C = 10.0 if settings.data is not None and len(settings.data) < _FEW_BAGS else None
    classifier = HistogramSVM(C=C, normalize=False, calibrate=True, random_state=settings.seed)
    return [*settings.to_bags(), ("encoder", SmallBagKernels(random_state=settings.seed)), ("classifier", classifier)]


def _of_pictures(settings: Settings) -> Steps:
    shared = {"max_side": settings.working_size, "cache": settings.cache}
    room = _BYTES_FOR_VECTORS / (_BYTES_A_PICTURE * (1 if settings.data is None else max(1, len(settings.data))))
    most = min(most_components(settings), max(128, int(256 * room)))
    count = settings.n_components(most, most)

    def view(steps: Steps, n_components: int, levels: int = 1) -> Pipeline:
        mixture, is_flat = GaussianMixture(max(1, n_components), variance_floor=0.01), levels == 1
        rows = 250_000 if is_flat else 50_000
        encoder = FisherVector(mixture, positions=is_flat, levels=levels, max_rows=rows, random_state=settings.seed)
        return Pipeline([*steps, ("encoder", encoder)])

    def sift(step: int, cell_sizes: tuple[int, ...], width: int, **options: bool) -> Steps:
        features = DenseSIFT(step, cell_sizes, root=True, extra_columns=True).set_params(**shared, **options)
        pca = DescriptorPCA(width, passthrough=2, max_rows=50_000, random_state=settings.seed)
        return [("features", features), ("pca", pca)]

    color = ColorDCT(4, 10, root=True, skip_gray=True, mirror=True).set_params(**shared)
    views = [
        ("detail", view(sift(8, (4, 6, 9, 14), 64, mirror=True), count)),
        ("layout", view(sift(12, (10, 14, 20), 48, mirror=True, unsigned=True), count // 2)),
        ("color", view([("features", color)], count)),
        ("shape", view(sift(6, (4, 6, 9, 14), 48), count // 16, levels=3)),
    ]
    return [("encoder", ViewUnion(views, "auto")), *svm(settings, "linear")]
