from collections.abc import Iterable, Sequence

from numpy import ndarray
from numpy.typing import ArrayLike

PAIRWISE_DEPTH: int
MOST_NARROW_COLUMNS: int
MOST_NARROW_FULL_COLUMNS: int

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str) -> None: ...

class NonFiniteRow(ValueError): ...

class Posterior:
    log_likelihood: ndarray
    best: ndarray
    start: ndarray
    component: ndarray
    responsibility: ndarray
    components: int
    def write_dense(self, out: ndarray, threads: int) -> None: ...
    @staticmethod
    def of_labels(labels: ndarray, components: int) -> Posterior: ...
    @staticmethod
    def joined(parts: Sequence[Posterior]) -> Posterior: ...

class Candidates:
    def __init__(self, start: ndarray, component: ndarray, components: int) -> None: ...

class PackedMixture:
    def __init__(
        self,
        log_weights: ndarray,
        means: ndarray,
        variances: ndarray | None,
        centre: ndarray,
        screen: Sequence[ndarray] | None,
        threads: int,
    ) -> None: ...
    def posterior(
        self,
        rows: ndarray,
        cutoff: float,
        threads: int,
        candidates: Candidates | None = None,
        cells: ndarray | None = None,
    ) -> Posterior: ...
    def scores(
        self, rows: ndarray, cutoff: float, wants_scores: bool, wants_best: bool, threads: int
    ) -> tuple[ndarray, ndarray]: ...

class PackedForTiles:
    def scores(
        self, rows: ndarray, cutoff: float, wants_scores: bool, wants_best: bool, threads: int
    ) -> tuple[ndarray, ndarray]: ...
    def statistics(
        self, rows: ndarray, cutoff: float, weights: ndarray | None, threads: int
    ) -> tuple[ndarray, tuple[ndarray, ndarray, ndarray]]: ...

class PackedNarrowMixture(PackedForTiles):
    def __init__(self, weights: ndarray, means: ndarray, variances: ndarray | None, anchors: ndarray) -> None: ...

class PackedFullMixture(PackedForTiles):
    def __init__(
        self, weights: ndarray, means: ndarray, whiteners: ndarray, anchors: ndarray, origin: ndarray | None = None
    ) -> None: ...
    def posterior(self, rows: ndarray, cutoff: float, threads: int) -> Posterior: ...

def shortlisted_posterior(
    packed: PackedMixture | PackedFullMixture, rows: ndarray, cutoff: float, lists: Candidates, threads: int
) -> Posterior: ...
def accumulate_tied(
    rows: ndarray,
    posterior: Posterior,
    weights: ndarray | None,
    anchors: ndarray,
    counts: ndarray,
    first: ndarray,
    second: ndarray,
    threads: int,
) -> None: ...

class PreciseGaussians:
    def __init__(
        self, constants: ndarray, means: ndarray, whiteners: ndarray, for_gaps: ndarray | None = None
    ) -> None: ...
    def log_likelihoods(self, rows: ndarray, threads: int) -> ndarray: ...
    def responsibilities(self, rows: ndarray, threads: int) -> ndarray: ...
    def filled(self, rows: ndarray, threads: int) -> ndarray: ...
    def statistics(
        self, rows: ndarray, weights: ndarray | None, threads: int
    ) -> tuple[ndarray, tuple[ndarray, ndarray, ndarray]]: ...

class SearchSample:
    def __init__(self, values: ndarray, filled: ndarray, weights: ndarray, floors: ndarray) -> None: ...
    def fit(
        self,
        code: str,
        count: int,
        starts: ndarray,
        prior_rows: float,
        fading_rows: float,
        lap: int,
        most_passes: int,
        tol: float,
    ) -> tuple[float, float, ndarray, tuple[ndarray, ndarray, ndarray]]: ...

def constrained(
    code: str, covariances: ndarray, weights: ndarray, floors: ndarray, like: ndarray | None = None
) -> ndarray: ...
def whiteners(covariances: ndarray, threads: int) -> tuple[ndarray, ndarray]: ...
def exceed(covariances: ndarray, floors: ndarray, threads: int) -> ndarray: ...
def accumulate(
    rows: ndarray,
    posterior: Posterior,
    weights: ndarray | None,
    group: ndarray | None,
    anchors: ndarray,
    counts: ndarray,
    first: ndarray,
    second: ndarray,
    threads: int,
) -> None: ...

class TiledSample:
    def __init__(
        self, rows: ndarray, weights: ndarray, origin: ndarray, scale: ndarray, places: ndarray | None = None
    ) -> None: ...
    def k_means_plus_plus(self, uniforms: ndarray) -> tuple[ndarray, ndarray]: ...
    def lloyd(self, centres: ndarray, passes: int, hartigan: bool = False) -> tuple[ndarray, ndarray, ndarray]: ...

def ward(weights: ndarray, means: ndarray, n_merges: int) -> tuple[ndarray, ndarray]: ...

class ClassTable:
    def __init__(self, cells: int, classes: int, background: PackedMixture) -> None: ...
    @staticmethod
    def n_bytes(cells: int, components: int, classes: int, dims: int) -> int: ...
    def pack(self, cell: int, models: Iterable[tuple[ndarray, ndarray, ndarray]]) -> None: ...
    def score(self, rows: ndarray, posterior: Posterior, cell: ndarray, threads: int) -> ndarray: ...

def add_pairwise(
    left: ndarray,
    right: ndarray,
    out: ndarray,
    first_column: int,
    last_column: int,
    minimum: bool,
    upper: bool,
    threads: int,
) -> None: ...
def add_sparse_pairwise(left: object, right: object, out: ndarray, minimum: bool, threads: int) -> None: ...

class PackedCentres:
    def __init__(self, centres: ndarray, origin: ndarray) -> None: ...
    def distances(self, rows: ndarray, out: ndarray, threads: int) -> None: ...

def solve_duals(
    gram: ndarray,
    limits: ndarray,
    most_steps: int,
    multipliers: ndarray,
    residuals: ndarray,
    intercepts: ndarray,
    threads: int,
) -> bool: ...
def fisher_vector(
    counts: ndarray,
    first: ndarray,
    second: ndarray,
    weights: ndarray,
    inverse_sigma: ndarray,
    length: float,
    out: ndarray,
) -> None: ...
def fisher_vectors(
    mixture: PackedMixture,
    cutoff: float,
    noise_level: float,
    bags: list[ndarray | None],
    means: ndarray,
    weights: ndarray,
    inverse_sigma: ndarray,
    length: float,
    out: ndarray,
    threads: int,
) -> ndarray: ...
def dense_sift(image: ndarray, step: int, cell_sizes: Sequence[int], root: bool, extra_columns: bool) -> ndarray: ...

class PackedProjection:
    def __init__(self, mean: ndarray, matrix: ndarray) -> None: ...
    def project(self, array: ndarray, out: ndarray, threads: int) -> bool: ...

class Documents:
    size: int
    entries: int
    n_words: int
    def __init__(self, start: ArrayLike, words: ArrayLike, counts: ArrayLike, n_words: int) -> None: ...
    @property
    def lengths(self) -> ndarray: ...

class PackedTopics:
    n_topics: int
    probabilities: ndarray
    def __init__(self, probabilities: ndarray) -> None: ...
    @staticmethod
    def from_counts(
        counts: ndarray, rows: ndarray, added: ndarray, scale: ndarray, least: float, threads: int
    ) -> PackedTopics: ...

class TopicFactors:
    weights: ndarray
    ratios: ndarray
    def count_words(self, counts: ndarray, threads: int) -> None: ...

class CollapsedCounts:
    def __init__(
        self, documents: Documents, n_topics: int, words: ndarray, topics: ndarray, counts: ndarray, threads: int
    ) -> None: ...
    def totals(self) -> ndarray: ...
    def update(
        self, alpha: float, smoothing: float, n_words: int, momentum: float, leaves_out: bool, seed: int
    ) -> None: ...
    def log_likelihood(self) -> float: ...
    def word_counts(self) -> ndarray: ...
    def topic_counts(self) -> ndarray: ...

_Four = tuple[ndarray, ndarray, ndarray, ndarray]

def sum_counts(counts: ndarray, smoothing: float, threads: int) -> tuple[ndarray, float]: ...
def infer_topics(
    documents: Documents,
    packed: PackedTopics,
    alphas: ndarray,
    group: ndarray | None,
    tilts: ndarray | None,
    start: ndarray,
    most_sweeps: int,
    tolerance: float,
    negligible: float,
    threads: int,
) -> tuple[ndarray, ndarray, TopicFactors]: ...
def count_words_of_phi(
    documents: Documents, packed: PackedTopics, phi: ndarray, counts: ndarray, threads: int
) -> None: ...
def infer_softmax(
    documents: Documents,
    packed: PackedTopics,
    alphas: ndarray,
    zetas: ndarray,
    labels: ndarray,
    kept_phi: ndarray | None,
    start: ndarray,
    sweeps: int,
    differentiate: bool,
    threads: int,
) -> _Four: ...
def max_margin_pass(
    rows: ndarray, labels: ndarray, order: ndarray, C: float, multipliers: ndarray, weights: ndarray
) -> float: ...
