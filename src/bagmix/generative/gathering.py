"""Gathering each class's statistics from its bags, on threads or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import add

import numpy as np

from bagmix.data.bag_lists import Slot
from bagmix.data.blocks import Rows
from bagmix.data.pyramid import cell_count, cells_at, rows_by_cell
from bagmix.generative.adapted_models import AdaptedModels
from bagmix.generative.cell_statistics import CellStatistics
from bagmix.mixture.scorer import Scorer
from bagmix.mixture.statistics import MixtureStatistics, no_statistics
from bagmix.runtime.checkpoints import checkpointed_series
from bagmix.runtime.parallel import ordered_map
from bagmix.utils import fields

_BAGS_A_JOB = 50

Job = tuple[int, Sequence[Slot]]


def statistics_by_class(
    gather: Callable[[Job], MixtureStatistics], slots: Sequence[Slot], codes: np.ndarray
) -> list[CellStatistics]:
    """For each class that occurs. The jobs are fixed by the labels alone, and added in order."""
    classes: list[list[Job]] = []
    for code in np.unique(codes).tolist():
        members = [slots[number] for number in np.flatnonzero(codes == code).tolist()]
        classes.append([(code, members[first : first + _BAGS_A_JOB]) for first in range(0, len(members), _BAGS_A_JOB)])

    def from_class(first: int) -> Iterator[CellStatistics]:
        jobs = [job for each in classes[first:] for job in each]
        results = ordered_map(gather, jobs, "Adapting the classes", [len(members) for _, members in jobs])
        return (CellStatistics.of(reduce(add, islice(results, len(each)))) for each in classes[first:])

    return list(checkpointed_series("class", len(classes), from_class, fields.record(CellStatistics)))


def in_finest_cells(background: Scorer, levels: int, job: Job) -> MixtureStatistics:
    total = no_statistics(background.model, 4 ** (levels - 1))
    for slot in job[1]:
        bag = slot.load()
        background.gather(Rows(bag.descriptors), total, cells_at(bag, levels - 1))
    return total


def under_own_models(models: AdaptedModels, job: Job) -> MixtureStatistics:
    """A later step of adaptation: each cell's rows are assigned under that cell's model."""
    code, slots = job
    cells = range(cell_count(models.levels))
    scorers = [Scorer(models.model(code, cell), models.background.exact) for cell in cells]
    total = no_statistics(models.background.model, len(cells))
    for slot in slots:
        for cell, rows in rows_by_cell(slot.load(), models.levels):
            scorers[cell].gather(Rows(rows), total, np.full(len(rows), cell, np.int32))
    return total
