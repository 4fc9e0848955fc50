"""The README's chart: default settings against each peer."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from bench.comparisons.measuring import Row
from bench.table import times

# For each comparison, its title and the peers to show. A peer's first row is that of our default settings.
_SHOWN = {
    "mixture-sift": ("Diagonal mixture, 200,000 x 128, 1,024 components", ["scikit-learn"]),
    "full-speech": ("Full covariances, 50,000 x 32, 32 components", ["scikit-learn"]),
    "kmeans": ("k-means, 200,000 x 128, 1,024 centres", ["faiss", "scikit-learn"]),
    "centres-1024": ("The same, with no labels", ["hierarchical SuperKMeans"]),
    "lda-ap-20": ("LDA, 2,000 news articles, 20 topics", ["gensim", "scikit-learn", "WarpLDA", "tomotopy"]),
    "lda-news-100": ("LDA, 20 Newsgroups, 100 topics", ["scikit-learn", "WarpLDA", "tomotopy"]),
    "fisher-sift": ("Fisher vectors, 128 columns, 256 components", ["VLFeat", "scikit-image"]),
    "sift": ("Dense SIFT, one thread", ["OpenCV", "VLFeat"]),
}


def speed_chart(results: Mapping[str, list[Row]], processor: str) -> Figure | None:
    """None if some of its comparisons have not been run."""
    if not _SHOWN.keys() <= results.keys():
        return None
    figure, place = Figure((8.5, 4.6), layout="constrained"), 0.0
    ax, ticks = figure.subplots(), {}
    for name, (title, peers) in _SHOWN.items():
        ticks[place + (len(peers) - 1) / 2] = title
        for peer in peers:
            ratio = next(row.ratio for row in results[name] if row.peer.startswith(peer))
            ax.barh(place, ratio - 1, 0.85, left=1, color="C0" if ratio >= 1 else "C1")
            label = f"{times(ratio)} times {peer}"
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
    return figure
