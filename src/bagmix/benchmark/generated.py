"""Seeded rows and documents, drawn from the models that are then fitted to them."""

import numpy as np
from scipy import sparse


def correlated_blobs(n_rows: int, n_columns: int, count: int, spread: float = 2) -> np.ndarray:
    """Float32 rows of `count` Gaussians, whose means have the deviation `spread` in each column."""
    rng = np.random.default_rng(0)
    labels = rng.integers(count, size=n_rows)
    values = rng.normal(size=(n_rows, n_columns))
    for label in range(count):
        mixing = rng.normal(size=(n_columns, n_columns)) / np.sqrt(n_columns) + np.eye(n_columns)
        values[labels == label] = values[labels == label] @ mixing + spread * rng.normal(size=n_columns)
    return values.astype(np.float32)


def documents(n_documents: int, n_words: int, n_topics: int, alpha: float, length: int) -> sparse.csr_matrix:
    """Word counts of documents of `length` tokens."""
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(n_words, 0.05), n_topics)
    proportions = rng.dirichlet(np.full(n_topics, alpha), n_documents)
    tokens_by_topic = rng.multinomial(length, proportions).T
    owners = np.concatenate([np.repeat(np.arange(n_documents), tokens) for tokens in tokens_by_topic])
    totals = tokens_by_topic.sum(axis=1)
    words = np.concatenate([rng.choice(n_words, total, p=topic) for total, topic in zip(totals, topics, strict=True)])
    return sparse.csr_matrix((np.ones(len(words)), (owners, words)), shape=(n_documents, n_words))
