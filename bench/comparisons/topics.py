"""css-LDA against NumPy."""

import numpy as np
from scipy import sparse

import bagmix
from bench import datasets
from bench.comparisons.measuring import Row, interleaved
from bench.peers import topics as peers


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
    yield Row(f"{work}, {n_sweeps} sweeps each", ours.seconds, "NumPy products", peer.seconds)
