"""The steps of `best`. Each setting was chosen on the training images of 15 Scenes and Corel; see docs/methods.md."""

from sklearn.pipeline import Pipeline

from bagmix.encoding.fisher import FisherVector
from bagmix.encoding.views import ViewUnion
from bagmix.features.dct import ColorDCT
from bagmix.features.pca import DescriptorPCA
from bagmix.features.sift import DenseSIFT
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.recipes.mixture_methods import fisher_svm, most_components, svm
from bagmix.recipes.settings import Settings, Steps


def best(settings: Settings) -> Steps:
    if settings.features != "sift":
        return fisher_svm(settings)  # the views below have their own features, and the user chose others
    shared = {"max_side": settings.working_size, "mirror": True, "cache": settings.cache}
    count = settings.n_components(most := most_components(settings), most)

    def view(steps: Steps, n_components: int) -> Pipeline:
        mixture = GaussianMixture(n_components, variance_floor=0.01)
        encoder = FisherVector(mixture, positions=True, max_rows=250_000, random_state=settings.seed)
        return Pipeline([*steps, ("encoder", encoder)])

    def sift(step: int, cell_sizes: tuple[int, ...], width: int, unsigned: bool = False) -> Steps:
        return [
            (
                "features",
                DenseSIFT(step, cell_sizes, root=True, extra_columns=True, unsigned=unsigned).set_params(**shared),
            ),
            ("pca", DescriptorPCA(width, passthrough=2, max_rows=50_000, random_state=settings.seed)),
        ]

    views = [
        ("detail", view(sift(8, (4, 6, 9, 14), 64), count)),
        ("layout", view(sift(12, (10, 14, 20), 48, unsigned=True), max(1, count // 2))),
        ("color", view([("features", ColorDCT(4, 10, root=True, skip_gray=True).set_params(**shared))], count)),
    ]
    return [("encoder", ViewUnion(views, {"layout": 0.7})), *svm(settings, "linear")]
