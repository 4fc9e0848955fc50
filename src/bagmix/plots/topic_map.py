"""A class's topics and its flat model, laid out by their divergences (Figure 5 of the css-LDA paper)."""

from typing import TYPE_CHECKING

import numpy as np
from sklearn.manifold import smacof
from sklearn.utils.validation import check_is_fitted

from bagmix.classify.topics.class_specific import ClassSpecificLDA
from bagmix.data.inputs import as_count_matrix
from bagmix.plots.axes import axes_or_new, literal
from bagmix.plots.topic_sets import TopicSet
from bagmix.runtime.machine import one_blas_thread
from bagmix.topics.divergence import divergences
from bagmix.utils.typing import CountsLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TOPIC_MAP_SIZE = (5.2, 4.8)
MOST_MAPPED = 100


def plot_topic_map(model: ClassSpecificLDA, label: object, counts: CountsLike, ax: "Axes | None" = None) -> "Axes":
    """Draw one class's topics, numbered from 1, and its flat model.

    The layout is non-metric multidimensional scaling of the symmetrised KL divergences. A topic's area is its share
    of the words. Only the hundred largest are drawn.

    Parameters
    ----------
    model : ClassSpecificLDA
        A fitted model.
    label : str or int
        One of its classes.
    counts : array-like or sparse matrix of shape (n_documents, n_words)
        Documents of that class.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default a new figure is made.

    Returns
    -------
    ax : matplotlib.axes.Axes

    Examples
    --------
    >>> counts = np.random.default_rng(0).poisson(3, (20, 12))
    >>> model = bagmix.ClassSpecificLDA(3, random_state=0).fit(counts, ["coast"] * 10 + ["forest"] * 10)
    >>> ax = bagmix.plot_topic_map(model, "coast", counts[:10])
    >>> [number.get_text() for number in ax.texts]
    ['1', '2', '3']
    """
    check_is_fitted(model)
    counts = as_count_matrix(model, counts, reset=False)
    if label not in model.classes_.tolist():
        raise ValueError(f"{label!r} is not one of the model's classes")
    return draw_topic_map(TopicSet.of(model, counts, model.classes_.tolist().index(label)), label, ax)


def draw_topic_map(found: TopicSet, title: object, ax: "Axes | None") -> "Axes":
    shown = np.sort(np.argsort(-found.shares, kind="stable")[:MOST_MAPPED])
    places = _laid_out(np.vstack([found.topics[shown], found.flat]))
    ax, (x, y) = axes_or_new(ax, TOPIC_MAP_SIZE), places.T
    areas = 40 + 220 * min(len(shown), 30) * found.shares[shown]
    ax.scatter(x[:-1], y[:-1], s=areas, color="#9ecae1", edgecolor="#3182bd", label="topic")
    for number, place in zip(shown, places, strict=False):
        ax.annotate(str(number + 1), place, ha="center", va="center", size=8)
    ax.scatter(x[-1], y[-1], s=200, marker="*", color="#d94801", label="flat model")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, markerscale=0.7)
    ax.set(xticks=[], yticks=[], title=literal(title))
    ax.set_aspect("equal", "datalim")
    ax.margins(0.1)
    return ax


def _laid_out(distributions: np.ndarray) -> np.ndarray:
    one_way = divergences(distributions, distributions)
    distances = np.sqrt(np.maximum(one_way + one_way.T, 0))
    np.fill_diagonal(distances, 0)
    centring = np.eye(len(distances)) - 1 / len(distances)
    with one_blas_thread():
        # Classical scaling is the start, so that the same model always gives the same map.
        values, vectors = np.linalg.eigh(-0.5 * centring @ distances**2 @ centring)
        start = vectors[:, -2:] * np.sqrt(np.maximum(values[-2:], 0))
        if len(distances) < 4 or not distances.any():
            return start
        return smacof(distances, metric=False, init=start, n_init=1, eps=1e-6)[0]
