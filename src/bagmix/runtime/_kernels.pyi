from collections.abc import Sequence

from numpy import ndarray
from numpy.typing import ArrayLike

PADDING: int

def max_threads() -> int: ...
def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str) -> None: ...

class NonFiniteRow(ValueError): ...

class Posterior:
    log_likelihood: ndarray
    best: ndarray
    start: ndarray
    component: ndarray
    share: ndarray
    components: int
    @staticmethod
    def joined(parts: Sequence[Posterior]) -> Posterior: ...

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
    def posterior(self, rows: ndarray, cutoff: float, threads: int) -> Posterior: ...

def accumulate(
    rows: ndarray,
    live: Posterior,
    weights: ndarray | None,
    group: ndarray | None,
    anchors: ndarray,
    counts: ndarray,
    first: ndarray,
    second: ndarray,
    threads: int,
) -> None: ...
def score_classes(centred: ndarray, live: Posterior, cell: ndarray | None, table: ndarray, threads: int) -> ndarray: ...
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
    bags: list[ndarray | None],
    means: ndarray,
    weights: ndarray,
    inverse_sigma: ndarray,
    length: float,
    out: ndarray,
    threads: int,
) -> ndarray: ...
def dense_sift(image: ndarray, step: int, cell_sizes: Sequence[int], root: bool, extra_columns: bool) -> ndarray: ...

class Documents:
    size: int
    entries: int
    n_words: int
    def __init__(self, start: ArrayLike, words: ArrayLike, counts: ArrayLike, n_words: int) -> None: ...
    @property
    def lengths(self) -> ndarray: ...

def infer_topics(
    documents: Documents,
    table: ndarray,
    n_topics: int,
    alphas: ndarray,
    group: ndarray | None,
    tilts: ndarray | None,
    topic_counts: ndarray,
    most_sweeps: int,
    tolerance: float,
    collapsed: bool,
    threads: int,
) -> tuple[ndarray, ndarray, ndarray]: ...
def expected_counts(
    documents: Documents, rows: ndarray, ratios: ndarray | None, table: ndarray | None, threads: int
) -> ndarray: ...
def infer_softmax(
    documents: Documents,
    table: ndarray,
    n_topics: int,
    alpha: ndarray,
    zeta: ndarray,
    labels: ndarray,
    phi: ndarray,
    topic_counts: ndarray,
    fresh: bool,
    sweeps: int,
    differentiate: bool,
    threads: int,
) -> tuple[ndarray, ndarray]: ...
def max_margin_pass(
    rows: ndarray, labels: ndarray, order: ndarray, C: float, multipliers: ndarray, weights: ndarray
) -> float: ...
def normalise_topics(expected: ndarray, n_topics: int, smoothing: float, least: float, threads: int) -> ndarray: ...
def shake(
    expected: ndarray, previous: ndarray, noise: ndarray, momentum: float, amount: float, threads: int
) -> None: ...
