"""From the slopes of an encoder's vector to each row's evidence. Each function retraces its encoder's equations."""

from collections.abc import Callable, Iterator
from functools import singledispatch

import numpy as np
from scipy import sparse
from scipy.special import softmax

from bagmix.classify.bayes.base import bag_scores
from bagmix.classify.bayes.predictive import _NEGLIGIBLE_POSTERIOR, PredictiveHistogram
from bagmix.data.bag_lists import CheckedBag
from bagmix.data.bags import Bag
from bagmix.data.pyramid import cell_count, cells_at, level_of
from bagmix.encoding.assignment import assigner
from bagmix.encoding.bag_of_words import BagOfWords
from bagmix.encoding.base import with_positions
from bagmix.encoding.diagonals import diagonal_scorer
from bagmix.encoding.fisher import FisherVector
from bagmix.encoding.normalising import normalise
from bagmix.encoding.supervector import Supervector
from bagmix.encoding.vlad import VLAD
from bagmix.evidence.assigned import Assigned, responsibilities
from bagmix.evidence.slopes import before_normalising, before_root_shares, credit_for_maxima, credit_for_mean
from bagmix.utils.typing import Floats, Integers


@singledispatch
def row_evidence(encoder: object, bag: Bag, slopes: Floats) -> Floats:
    """For a loaded bag that has rows."""
    raise NotImplementedError


def is_traceable(encoder: object) -> bool:
    return row_evidence.dispatch(type(encoder)) is not row_evidence.dispatch(object)


@row_evidence.register
def _fisher(encoder: FisherVector, bag: Bag, slopes: Floats) -> Floats:
    scorer = diagonal_scorer(encoder, encoder._model())
    rows = with_positions(bag) if encoder.positions else bag.descriptors
    divided, evidence = responsibilities(scorer, rows), np.zeros(len(bag))
    model = scorer.model
    roots = np.sqrt(np.where(model.weights > 0, model.weights, np.inf))
    mean_units = model.inverse_deviations / roots[:, None]
    variance_units = 1 / (np.sqrt(2) * roots[:, None] * model.variances)
    ends = np.cumsum([model.means.size, model.means.size, len(roots) * bool(encoder.weight_terms)])
    for cell, places in _cells(bag, encoder.levels):
        own = slopes.reshape(cell_count(encoder.levels), -1)[cell]
        if not own.any():
            continue
        assigned = Assigned(rows[places], divided[places], model.means)
        counts, sums, squares = assigned.statistics()
        total, length = counts.sum() or 1, (encoder.levels * 4 ** level_of(cell)) ** -0.5
        gradient_slopes, share_slopes = np.split(own, ends[-1:])
        if encoder.improved:
            blocks = [
                sums * mean_units,
                (squares - counts[:, None] * model.variances) * variance_units,
                (counts - total * model.weights) / roots,
            ]
            gradient = np.concatenate([block.ravel() for block in blocks])[: ends[-1]] / total
            gradient_slopes = before_normalising(length * gradient_slopes, gradient, "l2", root=True)
        mean_slopes, variance_slopes, weight_slopes = np.split(gradient_slopes, ends[:-1])
        square_slopes = variance_slopes.reshape(sums.shape) * variance_units
        count_slopes = -(square_slopes * model.variances).sum(axis=1)
        if encoder.weight_terms:
            count_slopes += weight_slopes / roots
        terms = assigned.credit(count_slopes, mean_slopes.reshape(sums.shape) * mean_units, square_slopes)
        evidence[places] += credit_for_mean(terms, assigned.responsibilities.sum(axis=1))
        if encoder.shares:
            evidence[places] += assigned.responsibilities @ before_root_shares(length * share_slopes, counts)
    return evidence


@row_evidence.register
def _vlad(encoder: VLAD, bag: Bag, slopes: Floats) -> Floats:
    scorer, cutoff = assigner(encoder, encoder._model())
    assigned = Assigned(bag.descriptors, responsibilities(scorer, bag.descriptors, cutoff), scorer.model.means)
    counts, sums, _ = assigned.statistics()
    slopes, share_slopes = np.split(slopes, [sums.size])
    intra_norm = "l2" if encoder.intra_norm else None
    slopes = before_normalising(slopes, normalise(sums.copy(), intra_norm, encoder.root).ravel(), encoder.norm)
    sum_slopes = before_normalising(slopes.reshape(sums.shape), sums, intra_norm, encoder.root)
    count_slopes = before_root_shares(share_slopes, counts) if encoder.shares else np.zeros_like(counts)
    return assigned.credit(count_slopes, sum_slopes, np.zeros_like(sums))


@row_evidence.register
def _supervector(encoder: Supervector, bag: Bag, slopes: Floats) -> Floats:
    scorer = diagonal_scorer(encoder, encoder._model())
    model = scorer.model
    assigned = Assigned(bag.descriptors, responsibilities(scorer, bag.descriptors), model.means)
    counts, sums, squares = assigned.statistics()
    roots = np.sqrt(model.weights)
    units = {
        "w": 1 / np.where(roots > 0, roots, 1),
        "m": roots[:, None] * model.inverse_deviations,
        "v": roots[:, None] / np.sqrt(2) / model.variances,
    }
    adapted = {letter: np.zeros(unit.shape) for letter, unit in units.items()}  # the slopes of w', m' and v'
    for letter in filter(encoder.parameters.__contains__, units):
        own, slopes = np.split(slopes, [units[letter].size])
        adapted[letter] = own.reshape(units[letter].shape) * (1 if encoder.raw else units[letter])

    sizes = np.maximum(counts + encoder.relevance, 1e-12)[:, None]
    shifts, spreads = sums / sizes, (squares + encoder.relevance * model.variances) / sizes
    shift_slopes = adapted["m"] - 2 * shifts * adapted["v"] * ("m" in encoder.parameters)
    count_slopes = -((shift_slopes * shifts + adapted["v"] * spreads) / sizes).sum(axis=1)
    total = (counts.sum() + encoder.weight_prior) or 1
    weights = (counts + encoder.weight_prior * model.weights) / total
    count_slopes += (adapted["w"] - (adapted["w"] * weights).sum()) / total
    return assigned.credit(count_slopes, shift_slopes / sizes, adapted["v"] / sizes)


@row_evidence.register
def _bag_of_words(encoder: BagOfWords, bag: Bag, slopes: Floats) -> Floats:
    scorer, cutoff = assigner(encoder, encoder._model())
    divided = responsibilities(scorer, bag.descriptors, cutoff)
    levels = np.array([level_of(cell) for cell in range(cell_count(encoder.levels))])
    cell_weights = 2.0 ** (np.maximum(levels, 1) - encoder.levels)[:, None] if encoder.weight_levels else 1.0
    return _histograms(encoder, bag, slopes, lambda _, places: divided[places], cell_weights)


@row_evidence.register
def _predictive_histogram(encoder: PredictiveHistogram, bag: Bag, slopes: Floats) -> Floats:
    """The classes' posterior is held as it is. It is all but 0 or 1, where it has no slope."""
    models = encoder._model()._row_scorer()
    (scored,) = bag_scores(models, encoder._model().class_log_prior_, [CheckedBag(bag, 0, finite=False)])
    posterior = softmax(scored.totals)

    def divided_in(cell: int, places: Integers) -> sparse.csr_array:
        own_cell = cell if cell < cell_count(models.levels) else 0
        return sum(
            posterior[code]
            * responsibilities(models.scorer(code, own_cell).with_noise(scored.noise_level), bag.descriptors[places])
            for code in np.flatnonzero(posterior > _NEGLIGIBLE_POSTERIOR)
        )

    return _histograms(encoder, bag, slopes, divided_in)


def _histograms(
    encoder: BagOfWords | PredictiveHistogram,
    bag: Bag,
    slopes: Floats,
    divided_in: Callable[[int, Integers], sparse.csr_array],
    cell_weights: Floats | float = 1.0,
) -> Floats:
    cells = [(cell, places, divided_in(cell, places)) for cell, places in _cells(bag, encoder.levels)]
    histograms = np.zeros((cell_count(encoder.levels), encoder._n_components))
    for cell, _, divided in cells:
        histograms[cell] = divided.max(axis=0).toarray() if encoder.pooling == "max" else divided.sum(axis=0)
        if encoder.pooling == "average":
            histograms[cell] /= divided.sum() or 1
    slopes = before_normalising(slopes, (histograms * cell_weights).ravel(), encoder.norm, encoder.root)
    slopes = slopes.reshape(histograms.shape) * cell_weights
    evidence = np.zeros(len(bag))
    for cell, places, divided in cells:
        if encoder.pooling == "max":
            evidence[places] += credit_for_maxima(slopes[cell], divided.toarray())
        elif encoder.pooling == "average":
            evidence[places] += credit_for_mean(divided @ slopes[cell], divided.sum(axis=1))
        else:
            evidence[places] += divided @ slopes[cell]
    return evidence


def _cells(bag: Bag, levels: int) -> Iterator[tuple[int, Integers]]:
    """Each cell of the pyramid that has rows, and their places."""
    for level in range(levels):
        cells = cells_at(bag, level)
        for cell in np.unique(cells).tolist():
            yield cell_count(level) + cell, np.flatnonzero(cells == cell)
