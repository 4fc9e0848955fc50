"""Gathering each class's statistics from its bags, on threads or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, groupby, islice
from operator import add

import numpy as np

from bagmix.classify.bayes.adapted_models import AdaptedModels
from bagmix.classify.bayes.cell_statistics import CellStatistics
from bagmix.data.bag_lists import CheckedBag
from bagmix.data.bags import Bag, rows_of_bag
from bagmix.data.blocks import Block
from bagmix.data.pyramid import cell_count, cells_at, rows_by_cell
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.noise import accumulate_bags, leaving_noise, level_for_bags
from bagmix.runtime.checkpoints import checkpointed_series
from bagmix.runtime.parallel import ordered_map
from bagmix.utils import fields
from bagmix.utils.typing import Integers

_BAGS_A_JOB = 50
_TINY_BAG = 128

Job = tuple[int, Sequence[CheckedBag]]


def statistics_by_class(
    gather: Callable[[Job], MixtureStatistics], bags: Sequence[CheckedBag], codes: Integers
) -> list[CellStatistics]:
    """For each class that occurs. The jobs are fixed by the labels alone, and added in order."""
    classes: list[list[Job]] = []
    for code in np.unique(codes).tolist():
        members = [bags[number] for number in np.flatnonzero(codes == code).tolist()]
        classes.append([(code, members[first : first + _BAGS_A_JOB]) for first in range(0, len(members), _BAGS_A_JOB)])

    def from_class(first: int) -> Iterator[CellStatistics]:
        jobs = [job for each in classes[first:] for job in each]
        results = ordered_map(gather, jobs, "Adapting the classes", [len(members) for _, members in jobs])
        return (CellStatistics.of(reduce(add, islice(results, len(each)))) for each in classes[first:])

    return list(checkpointed_series("class", len(classes), from_class, fields.record(CellStatistics)))


def in_finest_cells(background: Scorer[Gaussians], levels: int, job: Job) -> MixtureStatistics:
    total = background.model.zero_statistics(4 ** (levels - 1))
    scorer = leaving_noise(background, level_for_bags(background))
    for bags in _in_runs(map(CheckedBag.load, job[1])):
        rows = bags[0].descriptors if len(bags) == 1 else np.concatenate([bag.descriptors for bag in bags])
        cells = np.concatenate([cells_at(bag, levels - 1) for bag in bags])
        accumulate_bags(scorer, rows, total, cells, edges=[0, *accumulate(map(len, bags))])
    return total


def _in_runs(bags: Iterable[Bag]) -> Iterator[list[Bag]]:
    """Tiny bags go together, since a call of the kernels costs as much as a hundred rows."""
    for is_tiny, run in groupby(bags, lambda bag: len(bag) < _TINY_BAG):
        if is_tiny:
            yield list(run)
        else:
            yield from ([bag] for bag in run)


def under_own_models(models: AdaptedModels, job: Job) -> MixtureStatistics:
    """A later step of adaptation: each cell's rows are assigned under that cell's model."""
    code, bags = job
    cells = range(cell_count(models.levels))
    scorers = [Scorer(models.model(code, cell), models.background.exact) for cell in cells]
    total = models.background.model.zero_statistics(len(cells))
    whole_image = scorers[0].with_noise(level_for_bags(models.background))
    for bag in map(CheckedBag.load, bags):
        noise = accumulate_bags(whole_image, bag.descriptors, total, cells_at(bag, 0))
        explained = rows_of_bag(bag, np.delete(np.arange(len(bag)), noise)) if len(noise) else bag
        for cell, rows in rows_by_cell(explained, models.levels):
            if cell > 0:
                scorers[cell].accumulate(Block(rows), total, np.full(len(rows), cell, np.int32))
    return total
