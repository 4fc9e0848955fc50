"""From the slopes of `best`'s summaries to each row's evidence."""

import numpy as np

from bagmix.data.bags import Bag
from bagmix.encoding.summaries.columns import evenly_spaced_rows, extremes_of
from bagmix.encoding.summaries.encoder import _MOST_PAIRED_ROWS, BagSummaries
from bagmix.encoding.summaries.fourier import FourierFeatures
from bagmix.evidence.assigned import ROWS_TOGETHER
from bagmix.evidence.encoders import row_evidence
from bagmix.evidence.slopes import before_normalising, before_root_shares, credit_for_maxima, credit_for_mean
from bagmix.utils.typing import Floats


@row_evidence.register
def _summaries(encoder: BagSummaries, bag: Bag, slopes: Floats) -> Floats:
    parts, rows = encoder._parts(), encoder._rows(bag)
    blocks = np.split(slopes, np.cumsum([part.length for part in parts])[:-1])
    of = {part.name: block for part, block in zip(parts, blocks, strict=True)}

    words = encoder._words.responsibilities(rows)
    evidence = np.einsum("nk,k->n", words, before_root_shares(of["shares"], words.sum(axis=0, dtype=np.float64)))
    evidence += credit_for_maxima(of["presence"], words)

    # The class token has no place of its own. It sums up the patches, so it is credited to them as their mean is.
    mean_slopes = of["mean"] + of.get("class token", 0)
    evidence += credit_for_mean(np.einsum("nd,d->n", rows, mean_slopes), np.ones(len(rows)))

    extreme_slopes = of["extremes"]
    if encoder._extremes_kernel is not None:
        extreme_slopes = extreme_slopes + _before_kernel(encoder._extremes_kernel, of["kernel on extremes"], rows)
    if extreme_slopes.any():
        least_slopes, greatest_slopes = np.split(extreme_slopes, 2)
        evidence += credit_for_maxima(-least_slopes, -rows) + credit_for_maxima(greatest_slopes, rows)
    if encoder._row_kernel is not None and of["kernel on rows"].any():
        evidence += _credit_for_kernel(encoder._row_kernel, of["kernel on rows"], rows)

    for fisher, block in zip(encoder.encoders_, blocks[len(blocks) - len(encoder.encoders_) :], strict=True):
        if block.any():
            evidence += row_evidence(fisher, Bag(rows), block)
    return np.append(np.zeros(int(encoder.class_token)), evidence)[: len(bag)]


def _before_kernel(kernel: FourierFeatures, slopes: Floats, rows: Floats) -> Floats:
    """The slopes with respect to the rows' extremes."""
    cosines, sines = np.split(kernel(extremes_of(rows)[None])[0], 2)
    cosine_slopes, sine_slopes = np.split(slopes, 2)
    return np.einsum("f,fd->d", sine_slopes * cosines - cosine_slopes * sines, kernel._matrix)


def _credit_for_kernel(kernel: FourierFeatures, slopes: Floats, rows: Floats) -> Floats:
    """The summary samples the rows, but each had the same chance to be in that sample."""
    mean = kernel(evenly_spaced_rows(rows, _MOST_PAIRED_ROWS)).mean(axis=0)
    slopes = before_normalising(slopes, mean, "l2").astype(np.float32)
    starts = range(0, len(rows), ROWS_TOGETHER)
    terms = [np.einsum("nf,f->n", kernel(rows[first : first + ROWS_TOGETHER]), slopes) for first in starts]
    return credit_for_mean(np.concatenate(terms), np.ones(len(rows)))
