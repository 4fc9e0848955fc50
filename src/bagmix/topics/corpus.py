"""A source of counts while EM passes over it: in batches for the kernels, each with its state from the last pass."""

from dataclasses import dataclass, field
from functools import partial
from typing import Protocol, Self

import numpy as np

from bagmix.data.blocks import Block
from bagmix.data.source import Source, State
from bagmix.runtime.derived import derived
from bagmix.runtime.memory import require_memory
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.topics.kernels import DocumentBatch, PackedCounts, PackedTopics
from bagmix.topics.lengths import shortened
from bagmix.topics.topics import Topics, WordCounts
from bagmix.utils.typing import Counts, Floats, Integers


@dataclass
class Totals:
    """What a pass sums over the documents."""

    bound: float
    n_tokens: float
    sums: Floats = field(default_factory=lambda: np.zeros(()))  # whatever else the model's M step needs summed
    rows: list[Floats] = field(default_factory=list)  # and whatever it needs of each document
    expected: WordCounts | None = None

    def __add__(self, other: Self) -> Self:
        return self._with(other, self.expected and other.expected and self.expected + other.expected)

    def __iadd__(self, other: Self) -> Self:
        if self.expected and other.expected:
            self.expected += other.expected
        return self._with(other, self.expected)

    def _with(self, other: Self, expected: WordCounts | None) -> Self:
        bound, n_tokens = self.bound + other.bound, self.n_tokens + other.n_tokens
        return type(self)(bound, n_tokens, self.sums + other.sums, self.rows + other.rows, expected)


class EStep(Protocol):
    def __call__(
        self, topics: PackedTopics, batch: DocumentBatch, state: State, expected: Floats | None
    ) -> tuple[Totals, State]:
        """Adds to the `expected` counts of words, if there are any. Returns the other totals, and the new state."""


class Corpus:
    def __init__(self, counts: Source, n_topics: int, longest: float = np.inf) -> None:
        """A document of more than `longest` words is scaled down to that."""
        self.counts, self.n_topics, self.longest = counts, n_topics, longest
        self.n_documents, self.n_words = counts.shape
        self.states: dict[int, State] = {}

    def forget_states(self) -> None:
        self.states = {}

    def rows_at(self, numbers: Integers) -> Counts:
        return shortened(self.counts.rows_at(numbers), self.longest)

    def sum(self, topics: Topics, step: EStep, count_words: bool = True) -> Totals:
        return self.counts.sum_with_states(
            partial(_pass_over_block, topics, step, count_words, self.longest), self.states
        )


def _pass_over_block(
    topics: Topics, step: EStep, count_words: bool, longest: float, block: Block, states: State
) -> tuple[Totals, State]:
    n_topics, states, totals = topics.count, states or {}, Totals(0, 0)

    def pack() -> tuple[int, Integers, list[DocumentBatch]]:
        require_memory(4 * len(block) * max(n_topics, 16), f"{n_topics:,} topics in each of {len(block):,} documents")
        counts = PackedCounts(shortened(block.values, longest))
        # Smaller batches would each spend more on the rows of their words than on their documents.
        return n_topics, counts.words, list(counts.batches(min(n_topics, 128), block.first))

    # The batches live as long as the block, so counts in memory are packed only once.
    _, words, batches = derived(block, pack, lambda packed: packed[0] == n_topics)
    packed = topics.packed(words)
    expected = WordCounts.zeros(words, n_topics, block.n_columns) if count_words else None
    for number, batch in enumerate(batches):
        stop_if_abandoned()
        more, states[number] = step(packed, batch, states.get(number), None if expected is None else expected.values)
        totals += more
    totals.expected = expected
    return totals, states
