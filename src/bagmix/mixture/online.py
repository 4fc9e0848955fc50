"""Online EM: one look at each row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bagmix.data.blocks import Rows
from bagmix.mixture.parameters import Parameters
from bagmix.mixture.scorer import Scorer
from bagmix.mixture.seeding import step_size
from bagmix.mixture.updates import maximise


@dataclass(frozen=True)
class EarlyRows:
    """One pass cannot undo a start from a handful of rows, so they are held, and seed again whenever they double."""

    wanted: int
    parts: tuple[tuple[np.ndarray, np.ndarray], ...] = ()  # rows, and their weights
    held: int = 0
    seeded_on: int = 0

    def after(self, rows: Rows) -> tuple["EarlyRows | None", Rows | None]:
        """What to hold after this batch, and the rows to start again from, if it is time to."""
        fresh = rows.n_weighted()
        if fresh >= (16 if self.parts else 1) * self.wanted:  # too many to copy, and the few held hardly count
            return None, rows
        parts, held = (*self.parts, *_copies(rows)), self.held + fresh
        if held < min(2 * self.seeded_on, self.wanted):
            return EarlyRows(self.wanted, parts, held, self.seeded_on), None
        values, weights = map(np.concatenate, zip(*parts, strict=True))
        early = EarlyRows(self.wanted, ((values, weights),), held, held) if held < self.wanted else None
        return early, Rows(values, weights)


def _copies(rows: Rows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for batch in rows.finite_batches():
        weights = np.ones(len(batch.values)) if batch.weights is None else batch.weights
        yield batch.values[weights > 0], weights[weights > 0]


def online_em(model: Parameters, seen: float, rows: Rows, *, floor: float, exact: bool) -> tuple[Parameters, float]:
    """The model after these rows, and the weight of all the rows that it has `seen`.

    Early rows were assigned under a poor model, so a row counts as the square of its place in the stream. That
    makes each step's share 1 - (seen before / seen now)^3, however the stream is cut into batches.
    """
    for batch in rows.batches(step_size(len(model.means))):
        if batch.weights is not None and not batch.weights.any():
            continue
        statistics = Scorer(model, exact).statistics(Rows(batch.values, batch.weights, batch.first))
        fresh = float(statistics.counts.sum())
        kept = min((seen / (seen + fresh)) ** 3, 1 - 1e-12)
        model = maximise(statistics, floor, fresh * kept / (1 - kept) * model.weights)
        seen += fresh
    return model, seen
