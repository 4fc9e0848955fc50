"""A source of counts while EM passes over it: in batches for the kernels, each with its state from the last pass."""

from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import TypeAlias

from bagmix.data.blocks import Block
from bagmix.data.source import Source, State, Total
from bagmix.runtime.derived import derived
from bagmix.runtime.memory import require_memory
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.topics.kernels import DocumentBatch, batches_of

# Takes a batch and its state, and gives a result that adds, and the new state.
Step: TypeAlias = Callable[[DocumentBatch, State], tuple[Total, State]]


class Corpus:
    def __init__(self, counts: Source, n_topics: int) -> None:
        self.counts, self.n_topics = counts, n_topics
        self.n_documents, self.n_words = counts.shape
        self.states: dict[int, State] = {}

    def forget_states(self) -> None:
        self.states = {}

    def sum(self, step: Step[Total]) -> Total:
        return self.counts.sum_with_states(partial(_pass_over_block, step, self.n_topics), self.states)


def _pass_over_block(step: Step[Total], n_topics: int, block: Block, states: State) -> tuple[Total, State]:
    def pack() -> tuple[int, list[DocumentBatch]]:
        require_memory(4 * len(block) * max(n_topics, 16), f"{n_topics:,} topics in each of {len(block):,} documents")
        return n_topics, list(batches_of(block.values, n_topics, block.first))

    def visit(number: int, batch: DocumentBatch) -> Total:
        stop_if_abandoned()
        total, states[number] = step(batch, states.get(number))
        return total

    states = states or {}
    # The batches live as long as the block, so counts in memory are packed only once.
    batches = derived(block, pack, lambda packed: packed[0] == n_topics)[1]
    return reduce(add, (visit(*each) for each in enumerate(batches))), states
