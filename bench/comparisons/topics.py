"""LDA's time to each peer's held-out bound, and css-LDA against NumPy."""

from functools import cache, partial

import numpy as np
from scipy import sparse

import bagmix
from bench import datasets, quality
from bench.comparisons.measuring import Row, interleaved, once
from bench.peers import topics as peers

LADDER = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 50, 100)
# Each peer's name, fit, iterations and target. gensim gets half the passes, since it is slowest and has no target.
_PEERS = (
    ("scikit-learn, {} iterations", peers.sklearn_lda, datasets.sized(20, 1), 100),
    ("tomotopy, {} sweeps", peers.tomotopy_lda, datasets.sized(200, 2), 3),
    ("gensim, {} passes", peers.gensim_lda, datasets.sized(10, 1), None),
)


class Ladder:
    """Our fits of one corpus at a growing `max_iter`."""

    def __init__(self, corpus: str) -> None:
        self.training, self.held_out = datasets.counts(corpus)
        self.n_topics, self.alpha = datasets.TOPICS_AND_ALPHA[corpus]
        self.bound_after = cache(lambda max_iter: self.bound(self.fit(max_iter=max_iter)))

    def fit(self, **options: int) -> np.ndarray:
        model = bagmix.LDA(self.n_topics, self.alpha, smoothing=peers.SMOOTHING, random_state=0, **options)
        return model.fit(self.training).components_

    def bound(self, topics: np.ndarray) -> float:
        return quality.bound_per_word(self.held_out, topics, self.alpha)

    def first_to_reach(self, bound: float) -> int:
        """The top rung, if none does."""
        return next((rung for rung in LADDER if self.bound_after(rung) >= bound), LADDER[-1])


def lda(corpus: str):
    ladder = Ladder(corpus)
    title = f"`LDA.fit`, {corpus}, {ladder.n_topics} topics"
    rivals = {}
    for label, prepare, n_iter, target in _PEERS:
        name, peer = label.format(n_iter), once(prepare(ladder.training, ladder.n_topics, ladder.alpha, n_iter))
        rival = ladder.bound(peer.result)
        rivals[name] = rival, peer.seconds
        rung = ladder.first_to_reach(rival)
        [ours], bound = interleaved(partial(ladder.fit, max_iter=rung)), ladder.bound_after(rung)
        scores = f"held-out bound {bound:.3f} against {rival:.3f}"
        yield Row(f"{title}, `max_iter={rung}`", ours.seconds, name, peer.seconds, target, scores, bound >= rival)
    name = max(rivals, key=rivals.__getitem__)
    [ours], (rival, seconds) = interleaved(ladder.fit), rivals[name]
    bound = ladder.bound(ours.result)
    scores = f"held-out bound {bound:.3f} against {rival:.3f}"
    yield Row(f"{title}, by default", ours.seconds, name, seconds, None, scores, bound >= rival)


def css_lda():
    (training, held_out), (n_topics, alpha) = datasets.counts("scenes"), datasets.TOPICS_AND_ALPHA["scenes"]
    model = bagmix.ClassSpecificLDA(n_topics, alpha, random_state=0).fit(training, datasets.scenes("train")[1])
    counts = sparse.vstack([training, held_out], "csr", np.float32)
    dense, topics = counts.toarray(), model.components_.astype(np.float32)

    def in_numpy() -> np.ndarray:
        bounds = [peers.numpy_bounds(dense, own, alpha, model.max_sweeps, model.sweep_tol) for own in topics]
        return model.classes_[np.argmax(bounds, axis=0)]

    ours, peer = interleaved(lambda: model.predict(counts), in_numpy)
    same = float(np.mean(ours.result == peer.result))
    work = f"`ClassSpecificLDA.predict`, {len(dense):,} scenes, {n_topics} topics"
    yield Row(work, ours.seconds, "NumPy products", peer.seconds, 3, f"{same:.2%} of labels equal", same >= 0.999)

    n_sweeps = 20
    model.set_params(max_sweeps=n_sweeps, sweep_tol=0)
    ours, peer = interleaved(lambda: model.predict(counts), in_numpy, rounds=3)
    operations = 4 * counts.nnz * n_topics * len(topics) * n_sweeps
    yield Row(f"{work}, {n_sweeps} sweeps each", ours.seconds, "NumPy products", peer.seconds, operations=operations)
