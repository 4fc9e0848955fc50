"""Are default fits ever clearly worse than scikit-learn's? A seeded study, which writes its summary into the docs.

python -m bench.default_fits [cases] [first seed]
"""

import sys
import warnings
from dataclasses import dataclass

import numpy as np
from sklearn import cluster, mixture

import bagmix
from bench import pages, quality

TRAITS = ("unequal clusters", "rare clusters", "unequal column scales", "overlap", "outliers")
ENOUGH_ROWS = "100 rows or more a component"


@dataclass
class Case:
    rows: np.ndarray
    held_out: np.ndarray
    count: int
    traits: list[str]


def case(seed: int) -> Case:
    """Gaussian clusters of a random width, size and number, with each trait present by chance."""
    rng = np.random.default_rng(seed)
    width, count = rng.choice([1, 2, 3, 8, 20, 64, 256]), int(rng.choice([2, 3, 5, 8, 16, 40, 150]))
    size = max(rng.choice([200, 1000, 5000, 30_000] if width * count < 2000 else [1000, 5000]), 25 * count)
    traits = [trait for trait in TRAITS if rng.random() < 0.35]
    weights = rng.dirichlet(np.ones(count)) + 0.05 / count if "unequal clusters" in traits else np.ones(count)
    if "rare clusters" in traits:
        weights[: max(1, count // 3)] = weights.sum() * max(0.1 / count**2, 8 / size)
    gap = (3 if "overlap" in traits else 9) * count ** (1 / width) / np.sqrt(2 * width)
    means, deviations = gap * rng.normal(size=(count, width)), rng.uniform(0.6, 1.5, (count, width))
    labels = rng.choice(count, size + 4000, p=weights / weights.sum())
    rows = rng.normal(means[labels], deviations[labels])
    if "outliers" in traits:
        far = rng.random(len(rows)) < 0.005
        rows[far] = rng.normal(size=(far.sum(), width)) * 8 * rows.std(axis=0)
    if "unequal column scales" in traits:
        rows *= 10 ** rng.uniform(-1, 2, width)
    return Case(rows[:size], rows[size:], count, traits)


def leads(each: Case, seed: int) -> list[float]:
    """Ours over scikit-learn's, on training and on held-out rows: in nats a row, and then as a share of inertia."""
    ours = bagmix.GaussianMixture(each.count, random_state=seed).fit(each.rows)
    theirs = mixture.GaussianMixture(each.count, covariance_type="diag", random_state=seed).fit(each.rows)
    models = (ours.weights_, ours.means_, ours.variances_), (theirs.weights_, theirs.means_, theirs.covariances_)
    centres = [
        kind(each.count, random_state=seed).fit(each.rows).cluster_centers_ for kind in (bagmix.KMeans, cluster.KMeans)
    ]
    parts = each.rows, each.held_out
    return [quality.log_likelihood(rows, *models[0]) - quality.log_likelihood(rows, *models[1]) for rows in parts] + [
        1 - quality.inertia(rows, centres[0]) / quality.inertia(rows, centres[1]) for rows in parts
    ]


def main(n_cases: int = 400, first_seed: int = 10_000) -> None:
    warnings.simplefilter("ignore")
    results, traits = [], []
    for seed in range(first_seed, first_seed + n_cases):
        results.append(leads(each := case(seed), seed))
        traits.append([*each.traits, *[ENOUGH_ROWS][: len(each.rows) >= 100 * each.count]])
    table = np.array(results)
    groups = {"All": np.ones(n_cases, bool)} | {
        f"With {name}": np.array([name in t for t in traits]) for name in (ENOUGH_ROWS, *TRAITS)
    }
    rows = [
        [name, str(chosen.sum()), *(f"{share:.1%}" for share in (table[chosen] >= -0.01).mean(axis=0))]
        for name, chosen in groups.items()
    ]
    rows.append(["Clearly better, of all", str(n_cases), *(f"{share:.1%}" for share in (table > 0.01).mean(axis=0))])
    text = pages.table(["Cases", "Number", "Log-likelihood", "held out", "Inertia", "held out"], rows)
    print(text)
    pages.rewrite(pages.DOCS / "mixtures.md", "default fits", text)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
