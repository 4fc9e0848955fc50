"""The README's chart: default settings against each peer."""

from collections.abc import Mapping
from pathlib import Path

from bagmix.benchmark.wording import format_ratio
from bench.comparisons.measuring import Row

# For each comparison, its title and the peers to show. A peer's first row is that of our default settings.
_SHOWN = {
    "mixture-sift-256": ("Diagonal mixture, 100,000 x 128, 256 components", ["scikit-learn"]),
    "full-speech": ("Full covariances, 50,000 x 32, 32 components", ["scikit-learn"]),
    "kmeans": ("k-means, 200,000 x 128, 1,024 centres", ["faiss", "scikit-learn"]),
    "centres-8192": ("k-means, 8,192 centres, with no labels", ["hierarchical SuperKMeans"]),
    "lda-ap-100": ("LDA, 2,000 news articles, 100 topics", ["scikit-learn", "WarpLDA", "tomotopy"]),
    "fisher-sift": ("Fisher vectors, 128 columns, 256 components", ["VLFeat", "scikit-image"]),
    "sift": ("Dense SIFT, one thread", ["OpenCV", "VLFeat"]),
}


def draw_speeds(results: Mapping[str, list[Row]], processor: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure, place = Figure((8.5, 4.6), layout="constrained"), 0.0
    ax, ticks = figure.subplots(), {}
    for name, (title, peers) in _SHOWN.items():
        ticks[place + (len(peers) - 1) / 2] = title
        for peer in peers:
            ratio = next(row.ratio for row in results[name] if row.peer.startswith(peer))
            ax.barh(place, ratio - 1, 0.85, left=1, color="C0" if ratio >= 1 else "C1")
            label = f"{format_ratio(ratio)} times {peer}"
            ax.annotate(label, (max(ratio, 1), place), (4, 0), textcoords="offset points", va="center", fontsize=9)
            place += 1
        place += 0.5
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlim=(0.15, 1500), ylim=(place - 0.7, -0.8))
    ax.set_xticks([1, 10, 100], ["1", "10", "100"])
    ax.set_yticks(list(ticks), list(ticks.values()), fontsize=9)
    ax.set_xlabel(f"Times as fast, at bagmix's default settings\n{processor}", fontsize=9)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    figure.savefig(path, dpi=100)
