"""Remembered shortlists: few components matter to a row, and they change slowly from one pass to the next.

So each row lists the components that score within a margin of its best, and later passes score it under those alone. As
with cells, this is EM with truncated posteriors, and the score is a lower bound. A few trial rows are scored both ways
before each pass, and the lists are made again once they cost those too much.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from bagmix.data.blocks import Block
from bagmix.data.source import Source
from bagmix.mixture import tuning
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.kernels import Scorer
from bagmix.runtime.machine import kernels, thread_count
from bagmix.utils.typing import Integers

# For each batch of a block: where each row's list starts, and the lists.
Lists: TypeAlias = list[tuple[Integers, Integers]]
Marked: TypeAlias = tuple[int, Lists]  # with a checksum of some of the block's rows

_MARKED_ROWS = 256


def margin_that_pays(model: Mixture, probe: Block, n_rows: int, exact: bool) -> float:
    """In the model's score. It is 0 if the lists would be too long to save time, or too many to keep."""
    count = len(model.means)
    if exact or model.is_narrow or count < 2 * model.listed_cost or n_rows < tuning.FEWEST_SHORTLISTED_ROWS:
        return 0.0
    scorer, probe = Scorer(model, exact=False), probe[: tuning.PROBE_ROWS]
    nats = tuning.SHORTLIST_NATS + tuning.SHORTLIST_NATS_A_COLUMN * probe.n_columns
    margin = nats / model.nats(1.0, float(np.median(scorer.log_likelihoods(probe))))
    length = sum(len(component) for _, component in _lists(scorer, margin, probe)) / len(probe)
    is_worthwhile = length * model.listed_cost < count and length * n_rows <= tuning.MOST_SHORTLISTED_PAIRS
    return margin if is_worthwhile else 0.0


@dataclass
class Shortlists:
    """They follow from the mixture that lists them, so a checkpoint need hold only that."""

    rows: Source
    margin: float
    lister: Scorer[Mixture] = field(init=False)
    of_probe: Lists = field(default_factory=list)
    of_blocks: dict[int, Marked] = field(default_factory=dict)

    def list_under(self, lister: Scorer[Mixture]) -> None:
        self.lister, self.of_probe, self.of_blocks = lister, _lists(lister, self.margin, self._probe), {}

    def loss(self, scorer: Scorer[Mixture]) -> float:
        """In nats a row."""
        whole = np.maximum(scorer.log_likelihoods(self._probe), scorer.noise_level)
        posteriors = _ShortlistScorer(scorer, self.of_probe)._posteriors(self._probe)
        listed = np.maximum(np.concatenate([each.log_likelihood for _, each in posteriors]), scorer.noise_level)
        return scorer.model.nats(float((whole - listed).mean()), float(np.median(whole)))

    def statistics(self, scorer: Scorer[Mixture]) -> MixtureStatistics:
        return self.rows.sum_with_states(partial(_statistics, scorer, self.lister, self.margin), self.of_blocks)

    @cached_property
    def _probe(self) -> Block:
        return self.rows.sample(tuning.PROBE_ROWS, np.random.default_rng(0))


def _lists(lister: Scorer[Mixture], margin: float, rows: Block) -> Lists:
    return [(each.start, each.component) for _, each in lister._posteriors(rows, margin)]


def _statistics(
    scorer: Scorer[Mixture], lister: Scorer[Mixture], margin: float, rows: Block, kept: Marked | None
) -> tuple[MixtureStatistics, Marked]:
    """A loader may shuffle its rows for each pass, so lists serve only the block whose mark they bear."""
    mark = zlib.crc32(np.ascontiguousarray(rows.values[:: len(rows) // _MARKED_ROWS + 1]).data)
    lists = kept[1] if kept and kept[0] == mark else _lists(lister, margin, rows)
    return _ShortlistScorer(scorer, lists).statistics(rows), (mark, lists)


class _ShortlistScorer(Scorer[Mixture]):
    """For the one block whose lists it has."""

    def __init__(self, scorer: Scorer[Mixture], lists: Lists) -> None:
        vars(self).update(vars(scorer), _packed=scorer._packed)
        self.lists, self.is_narrow = lists, False

    def _posteriors(self, rows: Block, cutoff: float | None = None) -> Iterator[tuple[Block, kernels.Posterior]]:
        cutoff = self.cutoff if cutoff is None else cutoff
        for batch, listed in zip(self._batches(rows), self.lists, strict=True):
            levelled, added = self._without_shared(batch)
            candidates = kernels.Candidates(*listed, self.n_components)
            posterior = kernels.shortlisted_posterior(self._packed, levelled.values, cutoff, candidates, thread_count())
            self._in_users_units(posterior.log_likelihood, added)
            yield batch, posterior
