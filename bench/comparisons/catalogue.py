"""The comparisons by name: those that fill each table of docs/performance.md, and those that only print their rows.

The page's comparisons take about ten minutes on two cores, and no fit is timed by two of them.
"""

from functools import partial
from itertools import product

from bench.comparisons import (
    classifiers,
    codebooks,
    cores,
    covariances,
    fits,
    images,
    kernels,
    random_shapes,
    releases,
    scaling,
    shapes,
    tables,
    topic_fits,
    topics,
)
from bench.datasets import sized

_LDA_SIZES = [("ap", 20), ("ap", 500), ("ap", 1000), *product(["news"], [20, 100, 500, 1000])]
_LDA_SIZES += [("few posts", 500), ("scenes", 30)]
_FULL_SIZES = [("blobs", 32, 15), ("patches", 64, 15), ("colours", 8, 30)]

TABLES = {
    "shapes": {"random-shapes": random_shapes.compat_at_random_shapes},
    "mixtures": {
        "mixture-sift-256": partial(fits.mixture, "sift", 15, n_rows=100_000, count=sized(256, 8)),
        "full-speech": partial(covariances.full, "speech", 32, 15),
    },
    "k-means": {
        "kmeans": fits.kmeans,
        "centres-8192": partial(codebooks.centres, "sift", 200_000, 8192),
    },
    "small": {"small": shapes.small},
    "topics": {"lda-ap-100": partial(topic_fits.default_fit, "ap", 100, ["tomotopy", "warp", "scikit-learn"])},
    "encoders": {"sift": images.sift, "fisher-sift": partial(images.fisher, "sift")},
    "kernels": {"statistics": kernels.statistics, "pairwise": kernels.pairwise},
    "cores": {"serial-share": cores.serial_shares},
    "growth": {"growth": scaling.growth},
    "release": {
        "release-full-64": partial(releases.speech_mixture, "full", 64, 60, 3),
        "release-full-256": partial(releases.speech_mixture, "full", 256, 40, 5),
        "release-tied": partial(releases.speech_mixture, "tied", 64, 60, 1),
        "release-online-news": partial(releases.online_lda, "news"),
        "release-agmm-sp": partial(releases.files_to_labels, "agmm-sp"),
    },
}
PUBLISHED = {name: comparison for table in TABLES.values() for name, comparison in table.items()}

UNPUBLISHED = {
    "mixture-sift": partial(fits.mixture, "sift", 30),
    "mixture-speech": partial(fits.mixture, "speech", 15),
    "mixture-pathology": partial(fits.mixture, "pathology", 5),
    "em-step": kernels.em_step,
    "narrow": shapes.narrow,
    **{f"full-{name}": partial(covariances.full, name, *rest) for name, *rest in _FULL_SIZES},
    "bic": covariances.choice_by_bic,
    "bayesian": covariances.bayesian,
    "centres-1024": partial(codebooks.centres, "sift", 200_000, 1024),
    "centres-wide": partial(codebooks.centres, "pathology", 80_000, 1024),
    "one-row": shapes.one_row,
    "lda-ap-100-long": partial(topic_fits.default_fit, "ap", 100, ["long-tomotopy"]),
    **{f"lda-{name.split()[-1]}-{size}": partial(topic_fits.default_fit, name, size) for name, size in _LDA_SIZES},
    **{f"lda-online-{corpus}": partial(topic_fits.one_pass, corpus) for corpus in ("ap", "news")},
    "release-online-ap": partial(releases.online_lda, "ap"),
    "css-lda": topics.css_lda,
    **{f"fisher-{shape}": partial(images.fisher, shape) for shape in ("speech", "pathology")},
    "avx2": kernels.avx2,
    "unsuited": kernels.unsuited,
    "threads": scaling.threads,
    "components-8192": codebooks.components,
    "lda-growth": topic_fits.growth,
    "svm-sparse": classifiers.sparse_svm,
    "svm-solvers": classifiers.svm_solvers,
    **{f"classes-{method}": partial(classifiers.many_classes, method) for method in ("fisher-svm", "agmm-sp")},
    "many-bags": classifiers.many_bags,
    "tables": tables.against_pandas,
    "tables-growth": tables.growth,
}
COMPARISONS = PUBLISHED | UNPUBLISHED
