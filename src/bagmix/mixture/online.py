"""Online EM: one look at each row."""

from bagmix.mixture.parameters import Parameters
from bagmix.mixture.scorer import Scorer
from bagmix.mixture.seeding import step_size
from bagmix.mixture.updates import maximise
from bagmix.rows import Rows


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
