"""The search over families and sizes, on a sample.

One tree of partitions in each metric gives the starts of every size. A few families race those. Every other model
starts from the partitions that the best models of its size have found, and from one that is merged down from the
largest size. In the end the leaders try each other's partitions again.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bagmix.data.blocks import Block
from bagmix.mixture import tuning
from bagmix.mixture.families import FAMILIES
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.moments import Moments
from bagmix.mixture.fit.gappy_seeding import GappySample
from bagmix.mixture.kernels import ward
from bagmix.mixture.start.candidates import in_metrics, in_order_of_appearance
from bagmix.mixture.start.partition import partition
from bagmix.runtime.machine import kernels
from bagmix.runtime.parallel import on_threads
from bagmix.runtime.progress import progress
from bagmix.utils.typing import Integers

Key = tuple[str, int]  # a family's code, and the number of components


@dataclass(eq=False)
class Entry:
    """A model of the search."""

    code: str
    count: int
    n_parameters: int
    status: str = "a component was left empty"
    log_likelihood: float = math.nan
    bic: float = math.nan
    icl: float = math.nan
    labels: Integers = field(default_factory=lambda: np.zeros(0, np.int32))
    parameters: tuple[Any, ...] = ()  # the weights, means and covariances


class Search:
    def __init__(self, sample: GappySample, guard: Guard, criterion: str, rng: np.random.Generator) -> None:
        self.sample, self.guard, self.criterion, self.rng = sample, guard, criterion, rng
        self.n_rows, self.n_columns = sample.rows.values.shape
        weights = sample.rows.weights_or_ones() / guard.row_weight
        self._rows = kernels.SearchSample(sample.observed.values, sample.rows.values, weights, np.asarray(guard.floors))
        self.entries: dict[Key, Entry] = {}
        self._trees: list[_Tree] = []

    def ranked(self, count: int | None = None) -> list[Entry]:
        """The fitted models, or those of one size, best first. Of equals, the simpler comes first."""
        fitted = (each for each in self.entries.values() if each.parameters and count in (None, each.count))
        return sorted(fitted, key=lambda each: (round(getattr(each, self.criterion), 3), each.n_parameters))

    def add(self, codes: Sequence[str], sizes: Sequence[int]) -> None:
        new = [(code, count) for count in sizes for code in codes if (code, count) not in self.entries]
        keys = [key for key in new if self._enter(*key)]
        if not keys:
            return
        self._trees = self._trees or self._grown_trees(keys)
        firsts = [key for count in sizes for key in _pathfinders([key for key in keys if key[1] == count])]
        cuts = {count: [tree.cut(count) for tree in self._trees] for count in sizes}
        self._fit("Finding partitions", {key: cuts[key[1]] for key in firsts}, tuning.SEARCH_TOLERANCE)
        found = {count: self._best_partitions(count) or cuts[count] for count in sizes}
        merged = self._merged_partitions()
        starts = {key: found[key[1]] * (key not in firsts) + merged.get(key[1], []) for key in keys}
        self._fit("Trying the families", {key: own for key, own in starts.items() if own}, tuning.SEARCH_TOLERANCE)

    def refine_leaders(self) -> None:
        leaders = self.ranked()[: tuning.SEARCH_LEADERS]
        starts = {(each.code, each.count): [each.labels, *self._best_partitions(each.count)] for each in leaders}
        self._fit("Refining the best", starts, tuning.LEADERS_TOLERANCE)

    def _enter(self, code: str, count: int) -> bool:
        """Returns whether the rows can support the model."""
        family = FAMILIES[code]
        of_covariances = family.count_covariance_parameters(count, self.n_columns)
        entry = self.entries[code, count] = Entry(code, count, count * (self.n_columns + 1) - 1 + of_covariances)
        for_full_rank = count + self.n_columns * {"I": 0, "E": 1, "V": count}[code[2]]
        is_least = count == min(size for _, size in self.entries)  # the user may insist on many components
        for_components = count * (1 if is_least else tuning.SEARCHED_ROWS_A_COMPONENT)
        needed = max(for_full_rank, for_components, of_covariances / tuning.COVARIANCE_PARAMETERS_A_ROW)
        if needed > self.n_rows:
            entry.status = "too few rows"
        return needed <= self.n_rows

    def _grown_trees(self, keys: list[Key]) -> list["_Tree"]:
        metrics = {metric for code, _ in keys for metric in FAMILIES[code].metrics} | {0}
        measured = in_metrics(self.sample.rows, self.sample, self.guard, metrics)
        n_leaves = max(tuning.SEARCH_LEAVES, 2 * max(count for _, count in keys))
        return [_Tree(measured[metric], n_leaves, self.rng) for metric in sorted(metrics, key=str)]

    def _best_partitions(self, count: int) -> list[Integers]:
        return _distinct(each.labels for each in self.ranked(count))[: tuning.SHARED_PARTITIONS]

    def _merged_partitions(self) -> dict[int, list[Integers]]:
        """For each smaller size, from the largest size's best model, by merging the pair that loses least."""
        partitions: dict[int, list[Integers]] = {}
        for entry in sorted(self.ranked(), key=lambda each: -each.count)[:1]:
            family = FAMILIES["full" if FAMILIES[entry.code].is_correlated else "diag"]
            model, moments, labels = family(*entry.parameters), Moments(*entry.parameters), entry.labels
            for count in range(entry.count - 1, 1, -1):
                kept, gone = np.triu_indices(count + 1, 1)
                cheapest = model.merging_bounds(moments[kept], moments[gone]).argmin()
                renumbered = np.arange(count + 1)
                renumbered[gone[cheapest]] = kept[cheapest]
                renumbered = np.unique(renumbered, return_inverse=True)[1]
                moments, labels = moments.pooled(renumbered), renumbered[labels]
                partitions[count] = [in_order_of_appearance(labels).astype(np.int32)]
        return partitions

    def _fit(self, stage: str, starts: dict[Key, list[Integers]], tol: float) -> None:
        """The dearest come first, so that the threads end together."""
        jobs = sorted(starts, key=lambda key: -self.entries[key].n_parameters)
        with progress(stage, len(jobs)) as advance:
            for new in on_threads(lambda key: self._fitted(self.entries[key], starts[key], tol), jobs):
                old = self.entries[new.code, new.count]
                if not getattr(old, self.criterion) <= getattr(new, self.criterion):
                    self.entries[new.code, new.count] = new
                advance(1)

    def _fitted(self, entry: Entry, starts: list[Integers], tol: float) -> Entry:
        fading_rows = tuning.PRIOR_FADING * ((self.n_columns if FAMILIES[entry.code].is_correlated else 1) + 3)
        limits = tuning.SEARCH_LAP, tuning.FINAL_STEPS, tol
        log_likelihood, doubt, labels, parameters = self._rows.fit(
            entry.code, entry.count, np.concatenate(_distinct(starts)), self.guard.prior_rows, fading_rows, *limits
        )
        if not math.isfinite(log_likelihood):
            return entry
        bic = entry.n_parameters * math.log(self.n_rows) - 2 * log_likelihood
        labels = in_order_of_appearance(labels).astype(np.int32)
        scores = log_likelihood, bic, bic + 2 * doubt
        return Entry(entry.code, entry.count, entry.n_parameters, "fitted", *scores, labels, parameters)


class _Tree:
    """Ward's method on many small clusters."""

    def __init__(self, rows: Block, n_leaves: int, rng: np.random.Generator) -> None:
        n_leaves = min(n_leaves, len(rows))
        self.leaves = np.unique(partition(rows, n_leaves, n_leaves, rng), return_inverse=True)[1]
        weights = rows.weights_or_ones()
        values = rows.values.astype(np.float64)
        leaves = Moments(weights / weights.sum(), values, np.zeros(values.shape)).pooled(self.leaves)
        self.merges = ward(leaves.counts, leaves.means, len(leaves.counts) - 1)[0].tolist()

    def cut(self, count: int) -> Integers:
        roots = list(range(len(self.merges) + 1))
        for kept, gone in reversed(self.merges[: max(len(roots) - count, 0)]):
            roots[gone] = roots[kept]
        labels = np.unique(roots, return_inverse=True)[1][self.leaves]
        return in_order_of_appearance(labels).astype(np.int32)


def _pathfinders(keys: list[Key]) -> list[Key]:
    """Of the models of one size, those that race the trees' partitions: unlike families, whose passes are cheap."""
    return [key for key in keys if key[0] in ("VII", "VVI", "EEE", "VVV")] or keys


def _distinct(partitions: Iterable[Integers]) -> list[Integers]:
    return list({labels.tobytes(): labels for labels in partitions}.values())
