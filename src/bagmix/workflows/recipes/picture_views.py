"""The ways in which `best` describes a picture."""

from sklearn.pipeline import Pipeline

from bagmix.encoding.fisher import FisherVector
from bagmix.encoding.summaries.encoder import BagSummaries
from bagmix.features.dct import ColorDCT
from bagmix.features.pca import DescriptorPCA
from bagmix.features.sift import DenseSIFT
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.workflows.recipes.mixture_methods import most_components
from bagmix.workflows.recipes.settings import Settings, Steps

_ROWS_OF_A_PICTURE_A_COMPONENT = 4  # so that a small picture gets a short vector


def picture_views(settings: Settings) -> list[tuple[str, Pipeline]]:
    shared = {"max_side": settings.working_size, "cache": settings.cache}
    most = max(1, int(min(most_components(settings), settings.bag_size / _ROWS_OF_A_PICTURE_A_COMPONENT)))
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
    tone = ColorDCT(8, 3, root=True).set_params(**shared)
    summaries = BagSummaries(n_words=32, kernels=False, usual_weight=0, random_state=settings.seed)
    return [
        ("detail", view(sift(8, (4, 6, 9, 14), 64, mirror=True), count)),
        ("layout", view(sift(12, (10, 14, 20), 48, mirror=True, unsigned=True), count // 2)),
        ("color", view([("features", color)], count)),
        ("shape", view(sift(6, (4, 6, 9, 14), 48), count // 16, levels=3)),
        ("tone", Pipeline([("features", tone), ("encoder", summaries)])),
    ]
