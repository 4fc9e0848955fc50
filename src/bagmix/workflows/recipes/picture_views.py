"""The ways in which `best` describes a picture. docs/methods.md says what each is for."""

from sklearn.pipeline import Pipeline

from bagmix.encoding.fisher import FisherVector
from bagmix.features.dct import ColorDCT
from bagmix.features.pca import DescriptorPCA
from bagmix.features.sift import DenseSIFT
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.workflows.recipes.mixture_methods import most_components
from bagmix.workflows.recipes.settings import Settings, Steps

_ROWS_OF_A_PICTURE_A_COMPONENT = 4  # so that a small picture gets a short vector
_SAMPLED_ROWS_A_COMPONENT = 1000
_FEWEST_SAMPLED_ROWS = 30_000


def picture_views(settings: Settings) -> list[tuple[str, Pipeline]]:
    most = max(1, int(min(most_components(settings), settings.bag_size / _ROWS_OF_A_PICTURE_A_COMPONENT)))
    count = settings.n_components(most, most)

    def sized(side: int | None) -> dict[str, object]:
        return {"max_side": min(side or settings.working_size, settings.working_size), "cache": settings.cache}

    def sift(step: int, cell_sizes: tuple[int, ...], width: int, side: int | None = None, **options: bool) -> Steps:
        features = DenseSIFT(step, cell_sizes, root=True, extra_columns=True).set_params(**sized(side), **options)
        pca = DescriptorPCA(width, passthrough=2, max_rows=_FEWEST_SAMPLED_ROWS, random_state=settings.seed)
        return [("features", features), ("pca", pca)]

    def dct(step: int, side: int | None = None, **options: bool) -> Steps:
        return [("features", ColorDCT(step, 10, root=True).set_params(**sized(side), **options))]

    def view(steps: Steps, n_components: int, **options: object) -> Pipeline:
        mixture = GaussianMixture(max(1, n_components), variance_floor=0.01)
        rows = max(_SAMPLED_ROWS_A_COMPONENT * n_components, _FEWEST_SAMPLED_ROWS)
        encoder = FisherVector(mixture, max_rows=rows, random_state=settings.seed).set_params(**options)
        return Pipeline([*steps, ("encoder", encoder)])

    return [
        ("detail", view(sift(8, (4, 6, 9, 14), 64, mirror=True), count, positions=True)),
        ("layout", view(sift(12, (10, 14, 20), 48, mirror=True, unsigned=True), count // 2, positions=True)),
        ("color", view(dct(6, skip_gray=True, mirror=True), count // 2, positions=True, shares=True)),
        ("shape", view(sift(3, (3, 5), 48, side=128), count // 16, levels=3)),
        ("outline", view(sift(3, (3, 5), 40, side=96, unsigned=True), count // 16, levels=3)),
        ("tone", view(dct(1, side=48), count // 16, levels=3, shares=True)),
    ]
