"""What each part of `best` adds, by folds of training pictures alone: python -m bench.accuracy.ablation"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

import bagmix
from bagmix.io.folders import labelled_files
from bagmix.runtime.pairwise import inner_products
from bagmix.svm.dual import solve_dual
from bench.datasets import DATA
from bench.pages import DOCS, rewrite, table

EVERY = {"scene15": 1, "corel50": 2}  # half of corel50 is enough


def gram(vectors: np.ndarray) -> np.ndarray:
    return inner_products(vectors, vectors, np.float64)


def view_grams(files: list[Path], mirror: bool) -> dict[str, np.ndarray]:
    """Each view's weighted Gram matrix. These add, so a view is encoded once for all the variants."""
    union = bagmix.recipe("best")["encoder"]
    union.set_params(**{f"{name}__features__mirror": mirror for name, _ in union.views})
    return {
        name: union.weights.get(name, 1) ** 2 * gram(view.transform(files)) for name, view in union.fit(files).views_
    }


def variants(files: list[Path]) -> Iterator[tuple[str, np.ndarray]]:
    def joined(grams: dict[str, np.ndarray], *names: str) -> np.ndarray:
        return sum(grams.get(name, 0) for name in names)

    grams = view_grams(files, mirror=True)
    yield "`best`", joined(grams, "detail", "layout", "color")
    yield "Without mirror images", joined(view_grams(files, mirror=False), "detail", "layout", "color")
    yield "Without `layout`", joined(grams, "detail", "color")
    yield "Without `color`", joined(grams, "detail", "layout")
    yield "`fisher-svm`", gram(bagmix.recipe("fisher").fit_transform(files))


def accuracy(kernel: np.ndarray, codes: np.ndarray) -> float:
    kernel, right = kernel / kernel.diagonal().mean(), []
    for train, test in RepeatedStratifiedKFold(n_splits=10, n_repeats=2, random_state=0).split(codes, codes):
        multipliers, intercepts = solve_dual(kernel[np.ix_(train, train)], codes[train], int(codes.max()) + 1, 10.0)
        right += list((kernel[np.ix_(test, train)] @ multipliers.T + intercepts).argmax(axis=1) == codes[test])
    return 100 * float(np.mean(right))


def main() -> None:
    rows: dict[str, list[str]] = {}
    for data_set, every in EVERY.items():
        files, labels = labelled_files(DATA / data_set / "train")
        codes = np.unique(labels[::every], return_inverse=True)[1]
        for name, kernel in variants(files[::every]):
            rows.setdefault(name, [name]).append(f"{accuracy(kernel, codes):.1f}")
            print(data_set, name, rows[name][-1], flush=True)
    rewrite(DOCS / "methods.md", "ablation", table(["Variant", *EVERY], rows.values()))


if __name__ == "__main__":
    main()
