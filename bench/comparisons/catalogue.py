"""The comparisons by name, in the table's order."""

from functools import partial

from bench.comparisons import fits, images, kernels, scaling, topics

COMPARISONS = {
    "statistics": kernels.statistics,
    "avx2": kernels.avx2,
    "unsuited": kernels.unsuited,
    "pairwise": kernels.pairwise,
    "em-step": kernels.em_step,
    "mixture-sift": partial(fits.mixture, "sift", 30),
    "mixture-speech": partial(fits.mixture, "speech", 15),
    "mixture-pathology": partial(fits.mixture, "pathology", 5),
    "kmeans": fits.kmeans,
    "sift": images.sift,
    **{f"fisher-{shape}": partial(images.fisher, shape) for shape in ("sift", "speech", "pathology")},
    **{f"lda-{corpus}": partial(topics.lda, corpus) for corpus in ("scenes", "ap")},
    "css-lda": topics.css_lda,
    "agmm": images.agmm,
    "threads": scaling.threads,
    "growth": scaling.growth,
}
