"""Verify speakers by likelihood ratios: python examples/background_adaptation.py [FRAMES.npz]

The file holds `frames`, 100 a second, and each frame's `speaker`. Without one, the speech is simulated: each frame is
one of 32 sounds, and each speaker shifts every sound a little.
"""

import sys

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_curve

import bagmix

if len(sys.argv) > 1:
    with np.load(sys.argv[1]) as file:
        utterances = bagmix.bags_from_table(np.column_stack([file["speaker"], file["frames"]]), by=0)
else:
    rng = np.random.default_rng(0)
    voices = rng.normal(0, 2, (32, 20)) + rng.normal(0, 0.2, (80, 32, 20))
    utterances = [rng.normal(sounds[rng.integers(32, size=1200)]) for sounds in voices]

crowd, clients = utterances[::2], utterances[1::2]
background = bagmix.GaussianMixture(64, random_state=0).fit(crowd)

# Half of an utterance is too little for a mixture of its own, but enough to move the background's means.
enrolment = [frames[: len(frames) // 2] for frames in clients]
verifier = bagmix.AdaptedGMMClassifier(background=FrozenEstimator(background), parameters="m")
verifier.fit(enrolment, range(len(clients)))

# Each second of the other halves is tried against every enrolled speaker.
trials, speakers = [], []
for speaker, frames in enumerate(clients):
    for first in range(len(frames) // 2, len(frames) - 99, 100):
        trials.append(frames[first : first + 100])
        speakers.append(speaker)
ratios = verifier.log_likelihood_ratio(trials)

genuine = np.array(speakers)[:, None] == verifier.classes_
false_accepts, true_accepts, _ = roc_curve(genuine.ravel(), ratios.ravel())
error_rate = np.maximum(false_accepts, 1 - true_accepts).min()
print(f"Nats a frame: {ratios[genuine].mean():+.3f} for the true speaker, {ratios[~genuine].mean():+.3f} for impostors")
print(f"Equal error rate: {error_rate:.1%}, over {len(trials)} pieces and {len(clients)} speakers")
