"""A mixture's clusters in two dimensions, and the search that chose it."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from sklearn.utils.validation import check_is_fitted

from bagmix.data.frames import column_names
from bagmix.plots.axes import axes_or_new, literal
from bagmix.runtime.machine import one_blas_thread
from bagmix.utils.errors import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CLUSTERS_SIZE = (6.8, 5.2)
_MOST_POINTS = 2000  # more are drawn as pixels, so that a page stays small
_RADIUS = np.sqrt(-2 * np.log(0.05))  # of the circle that holds 95% of a standard Gaussian in the plane
_TIE_BREAK = 1e-3


def plot_clusters(model: Any, X: ArrayLike, ax: "Axes | None" = None) -> "Axes":
    """Draw the rows, coloured by cluster, with the ellipse that holds 95% of each component.

    Two columns are drawn as they are, and one as a histogram. More are projected on the two directions that best
    separate the clusters, and each axis names the columns that it follows most closely.

    Parameters
    ----------
    model : GaussianMixture, AutoGaussianMixture or BayesianGaussianMixture
        A fitted mixture.
    X : array-like or data frame of shape (n_rows, n_features)
        The rows. If the model allows gaps, they are drawn at their imputed values.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(100, 3)) + 6 * (np.arange(100) % 2)[:, None]
    >>> ax = bagmix.plot_clusters(bagmix.GaussianMixture(2, random_state=0).fit(rows), rows)
    >>> len(ax.patches)
    2
    """
    check_is_fitted(model)
    if not hasattr(model, "covariances_"):
        raise ValueError(f"plot_clusters takes a Gaussian mixture, and not a {type(model).__name__}")
    clusters = model.predict(X)
    rows = np.asarray(model.impute(X) if getattr(model, "allow_missing", False) else X, float)
    names = column_names(X) or [f"column {place}" for place in range(rows.shape[1])]
    return draw_clusters(model, rows, clusters, list(names), axes_or_new(ax, CLUSTERS_SIZE))


def draw_clusters(mixture: Any, rows: np.ndarray, clusters: np.ndarray, names: list[str], ax: "Axes") -> "Axes":
    colours = cluster_colours(len(mixture.weights_))
    if len(names) == 1:
        parts = [rows[clusters == k, 0] for k in range(len(colours))]
        ax.hist(parts, 40, stacked=True, color=colours, label=list(map(str, range(len(colours)))))
        ax.set(xlabel=literal(names[0]), ylabel="Rows")
        ax.legend(title="Cluster")
        return ax
    with one_blas_thread():
        covariances = full_covariances(mixture)
        directions, labels = _projection(mixture.weights_, mixture.means_, covariances, names)
        (x, y), centres = (rows @ directions).T, mixture.means_ @ directions
        shapes = directions.T @ covariances @ directions
    is_dense = len(rows) > _MOST_POINTS
    ax.scatter(x, y, s=5 if is_dense else 14, c=np.array(colours)[clusters], alpha=0.6, lw=0, rasterized=is_dense)
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = _RADIUS * np.array([np.cos(angles), np.sin(angles)])
    for k in np.unique(clusters):
        variances, axes = np.linalg.eigh(shapes[k])
        outline = centres[k][:, None] + (axes * np.sqrt(variances.clip(0))) @ circle
        ax.fill(*outline, fill=False, edgecolor=colours[k], linewidth=1.5)
        badge = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": colours[k]}
        ax.text(centres[k, 0], centres[k, 1], str(k), ha="center", va="center", weight="bold", bbox=badge)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return ax


def draw_search(search: Any, ax: "Axes") -> "Axes":
    """A curve of BIC for each family. The legend lists the best first."""
    fitted = search.results_.dropna(subset="bic")
    families = fitted.groupby("covariance_type")["bic"].min().sort_values(kind="stable").index
    for rank, (family, colour) in enumerate(zip(families, cluster_colours(len(families)), strict=True)):
        own = fitted[fitted["covariance_type"] == family].sort_values("n_components")
        style: dict[str, Any] = {"lw": 1, "alpha": 0.7} if rank else {"lw": 2.5, "zorder": 3}
        ax.plot(own["n_components"], own["bic"], ".-", color=colour, label=family, **style)
    ax.plot(search.n_components_, fitted["bic"].min(), "o", markersize=13, fillstyle="none", color="#222")
    ax.set(xlabel="Clusters", ylabel="BIC (lower is better)")
    best = fitted["bic"].min()
    reach = 3 * (fitted["bic"].median() - best)
    if 0 < reach < fitted["bic"].max() - best:  # a family that does not suit the units would flatten the others
        ax.set_ylim(best - reach / 20, best + reach)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.legend(title="Family", loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return ax


def cluster_colours(count: int) -> list[str]:
    """Ten strong colours, and then their pale kin."""
    matplotlib = import_extra("matplotlib", "plot")
    pairs = list(map(matplotlib.colors.to_hex, matplotlib.colormaps["tab20"].colors))
    return np.resize(pairs[::2] + pairs[1::2], count).tolist()


def full_covariances(mixture: Any) -> np.ndarray:
    """A matrix for each component, whatever the family."""
    stored, variances = np.asarray(mixture.covariances_, float), np.asarray(mixture.variances_, float)
    n_components, n_features = variances.shape
    if stored.ndim == 1 or np.array_equal(stored, variances):
        return variances[:, :, None] * np.eye(n_features)
    return np.broadcast_to(stored, (n_components, n_features, n_features))


def _projection(
    weights: np.ndarray, means: np.ndarray, covariances: np.ndarray, names: list[str]
) -> tuple[np.ndarray, list[str]]:
    """Fisher's discriminant directions. Where the means span fewer than two, principal components break the tie."""
    if len(names) == 2:
        return np.eye(2), list(map(literal, names))
    offsets = means - weights @ means
    between, within = (weights * offsets.T) @ offsets, np.tensordot(weights, covariances, 1)
    deviations = np.sqrt(np.diag(between + within))
    between, within = (each / np.outer(deviations, deviations) for each in (between, within))
    total = between + within
    ridge = _TIE_BREAK * np.eye(len(names))
    directions = eigh(between + _TIE_BREAK * within @ within / len(names), within + ridge)[1][:, :-3:-1]
    labels = []
    for direction in directions.T:
        loadings = total @ direction
        closest = np.argsort(-np.abs(loadings), kind="stable")[:2]
        direction *= np.sign(loadings[closest[0]])
        senses = np.where(loadings[closest] * loadings[closest[0]] > 0, "higher", "lower")
        labels.append(
            ", ".join(f"{sense} {literal(names[at])}" for sense, at in zip(senses, closest, strict=True)) + " →"
        )
    return directions / deviations[:, None], labels
