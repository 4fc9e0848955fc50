"""Classify a corpus with css-LDA, beside the flat model: python examples/css_lda_corpus.py [CORPUS LABELS]

CORPUS is in any format that bagmix.read_corpus reads, and LABELS has one label a line. Without them the corpus is
simulated: the classes use the same words equally often, and differ only in which words come together.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

import bagmix

if len(sys.argv) not in (1, 3):
    sys.exit("Give a corpus and its labels, or nothing")
if len(sys.argv) == 3:
    corpus, label_file = sys.argv[1:]
    counts, labels = bagmix.read_corpus(corpus), Path(label_file).read_text("utf-8-sig").splitlines()
else:
    rng = np.random.default_rng(0)
    topics = {label: rng.permutation(200).reshape(5, 40) for label in ("news", "sport", "science")}
    labels = rng.choice(list(topics), 600)
    documents = [rng.choice(topics[label][rng.integers(5, size=2)].ravel(), 60) for label in labels]
    counts = np.array([np.bincount(words, minlength=200) for words in documents])

train, test, train_labels, test_labels = train_test_split(counts, labels, stratify=labels, random_state=0)

flat = bagmix.FlatClassifier().fit(train, train_labels)
model = bagmix.ClassSpecificLDA(n_topics=5, random_state=0).fit(train, train_labels)
print(f"Accuracy: {flat.score(test, test_labels):.2f} flat, {model.score(test, test_labels):.2f} css-LDA")

for label, class_topics in zip(model.classes_, model.components_, strict=True):
    print(label, "- the likeliest words of each topic:", np.argsort(-class_topics)[:, :3].tolist())
