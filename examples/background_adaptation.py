"""Verify speakers by a background model, adaptation and likelihood ratios: python examples/background_adaptation.py

The speech is simulated: each frame is one of 32 sounds, and each speaker shifts every sound a little.
"""

import numpy as np
from sklearn.metrics import roc_auc_score

import bagmix

rng = np.random.default_rng(0)
SOUNDS = rng.normal(0, 2, (32, 20))


def new_speaker() -> np.ndarray:
    return SOUNDS + rng.normal(0, 0.15, SOUNDS.shape)


def utterance(speaker: np.ndarray, n_frames: int) -> np.ndarray:
    return rng.normal(speaker[rng.integers(len(speaker), size=n_frames)])


crowd = [utterance(new_speaker(), 500) for _ in range(100)]
background = bagmix.GaussianMixture(32, random_state=0).fit(crowd)

# A speaker has too few frames for a mixture of their own, but enough to move the background's means.
speakers = [new_speaker() for _ in range(10)]
models = [background.adapt(utterance(speaker, 1000), relevance=16, parameters="m") for speaker in speakers]

# A trial's score is the mean log-likelihood ratio of its frames.
trials = [utterance(speaker, 200) for speaker in speakers]
ratios = np.array([[model.score(frames) - background.score(frames) for model in models] for frames in trials])

genuine = np.eye(len(speakers), dtype=bool)
print(f"Nats a frame: {ratios[genuine].mean():+.3f} for the true speaker, {ratios[~genuine].mean():+.3f} for impostors")
print(f"Area under the ROC curve: {roc_auc_score(genuine.ravel(), ratios.ravel()):.2f}")
