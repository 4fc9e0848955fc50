"""The comparisons by name, under the tables of docs/performance.md that they fill."""

from functools import partial
from itertools import product

from bench.comparisons import (
    classifiers,
    codebooks,
    covariances,
    fits,
    images,
    kernels,
    scaling,
    shapes,
    topic_fits,
    topics,
)

_LDA_SIZES = [*product(["ap", "news"], [20, 100, 500, 1000]), ("few posts", 500), ("scenes", 30)]
_FULL_SIZES = [("speech", 32, 15), ("blobs", 32, 15), ("patches", 64, 15), ("colours", 8, 30)]

TABLES = {
    "diagonal": {
        "mixture-sift": partial(fits.mixture, "sift", 30),
        "mixture-speech": partial(fits.mixture, "speech", 15),
        "mixture-pathology": partial(fits.mixture, "pathology", 5),
        "em-step": kernels.em_step,
        "narrow": shapes.narrow,
    },
    "full": {
        **{f"full-{name}": partial(covariances.full, name, *rest) for name, *rest in _FULL_SIZES},
        "bic": covariances.choice_by_bic,
        "bayesian": covariances.bayesian,
    },
    "k-means": {
        "kmeans": fits.kmeans,
        "centres-8192": partial(codebooks.centres, "sift", 200_000, 8192),
        "centres-1024": partial(codebooks.centres, "sift", 200_000, 1024),
        "centres-wide": partial(codebooks.centres, "pathology", 80_000, 1024),
    },
    "small": {"small": shapes.small, "one-row": shapes.one_row},
    "topics": {
        **{f"lda-{name.split()[-1]}-{size}": partial(topic_fits.default_fit, name, size) for name, size in _LDA_SIZES},
        **{f"lda-online-{corpus}": partial(topic_fits.one_pass, corpus) for corpus in ("ap", "news")},
        "css-lda": topics.css_lda,
    },
    "encoders": {
        "sift": images.sift,
        **{f"fisher-{shape}": partial(images.fisher, shape) for shape in ("sift", "speech", "pathology")},
    },
    "kernels": {
        "statistics": kernels.statistics,
        "avx2": kernels.avx2,
        "unsuited": kernels.unsuited,
        "pairwise": kernels.pairwise,
        "threads": scaling.threads,
    },
    "growth": {
        "growth": scaling.growth,
        "components-8192": codebooks.components,
        "lda-growth": topic_fits.growth,
        "svm-sparse": classifiers.sparse_svm,
        "svm-solvers": classifiers.svm_solvers,
        **{f"classes-{method}": partial(classifiers.many_classes, method) for method in ("fisher-svm", "agmm-sp")},
        "many-bags": classifiers.many_bags,
    },
}
COMPARISONS = {name: comparison for table in TABLES.values() for name, comparison in table.items()}
