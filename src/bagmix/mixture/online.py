"""Online EM: one look at each row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bagmix.data.blocks import Block
from bagmix.data.source import Source
from bagmix.mixture.far_rows import FarRows, with_far_rows
from bagmix.mixture.kernels import Family, Scorer
from bagmix.mixture.seeding import step_size
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.runtime.progress import progress
from bagmix.utils.typing import Floats


@dataclass(frozen=True)
class EarlyRows:
    """A stream's first rows. One pass cannot undo a poor start, so the model is seeded again whenever they double."""

    wanted: int
    parts: tuple[tuple[Floats, Floats], ...] = ()  # rows, and their weights
    held: int = 0
    seeded_on: int = 0

    def after(self, rows: Source) -> tuple["EarlyRows | None", Source | None]:
        """What to hold after this batch, and the rows to seed from, if it is time to."""
        fresh = rows.n_weighted()
        if fresh >= (16 if self.parts else 1) * self.wanted:  # too many to copy, and the few held hardly count
            return None, rows
        parts, held = (*self.parts, *_copies(rows)), self.held + fresh
        if held < min(2 * self.seeded_on, self.wanted):
            return EarlyRows(self.wanted, parts, held, self.seeded_on), None
        values, weights = map(np.concatenate, zip(*parts, strict=True))
        early = EarlyRows(self.wanted, ((values, weights),), held, held) if held < self.wanted else None
        return early, Source.of(values, weights)


def _copies(rows: Source) -> Iterator[tuple[Floats, Floats]]:
    for batch in (batch for block in rows.blocks() for batch in block.finite_batches()):
        weights = batch.weights_or_ones()
        yield batch.values[weights > 0], weights[weights > 0]


def online_em(model: Family, weight_seen: float, rows: Source, exact: bool) -> tuple[Family, float]:
    """The model after these rows, and the weight of all the rows that it has then seen.

    Early rows were assigned under a poor model, so a row counts as the square of its place in the stream. That
    makes each step's size 1 - (seen before / seen now)^3, however the stream is cut into batches.
    """
    with progress(f"Updating {model.description}", len(rows)) as advance:
        for batch in (batch for block in rows.blocks() for batch in block.batches(step_size(len(model.means)))):
            if batch.weights is not None and not batch.weights.any():
                continue
            fresh = float(batch.weights_or_ones().sum())
            kept = min((weight_seen / (weight_seen + fresh)) ** 3, 1 - 1e-12)
            model, statistics = _ready_for(model, batch, fresh / (1 - kept), exact)
            model = model.maximised(statistics, fresh * kept / (1 - kept) * model.weights)
            weight_seen += fresh
            advance(len(batch), statistics.log_likelihood / fresh)
    return model, weight_seen


def _ready_for(model: Family, batch: Block, total_weight: float, exact: bool) -> tuple[Family, MixtureStatistics]:
    """The model, with room made for any cluster that this batch is the first to show, and the statistics under it."""
    statistics = model.zero_statistics()
    scores = np.concatenate([each.log_likelihoods for each in Scorer(model, exact).accumulating(batch, statistics)])
    typical = float(np.median(scores))
    repaired = with_far_rows(model, FarRows.of(batch, scores, model.far_score(typical)), typical, total_weight)
    return repaired, statistics if repaired is model else Scorer(repaired, exact).statistics(batch)
