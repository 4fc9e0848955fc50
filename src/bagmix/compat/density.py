"""The density that a mixture's fitted attributes describe, read as scikit-learn reads them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from bagmix.data.blocks import Block
from bagmix.mixture.families import family_named
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.kernels import Scorer, run_kernel
from bagmix.runtime.machine import kernels
from bagmix.utils.arrays import as_float64
from bagmix.utils.typing import Floats, Integers

_FLOAT32_NATS = 80  # a responsibility any further below the largest is lost to underflow


@dataclass(eq=False)
class Density:
    """Its methods take the type that the rows were given in, which sets the precision, and the type of the result."""

    covariance_type: str
    log_weights: Floats  # the weights need not sum to 1
    means: Floats
    factors: Floats  # U, where U U' is a precision

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_precise"}

    def best(self, given: type, wanted: type, rows: Block) -> Integers:
        return self._scorer.best(rows).astype(np.intp)

    def log_likelihoods(self, given: type, wanted: type, rows: Block) -> Floats:
        if given is np.float64:
            return self._in_float64(self._precise.log_likelihoods, rows)
        return (self._scorer.log_likelihoods(rows) + self._log_total).astype(wanted, copy=False)

    def responsibilities(self, given: type, wanted: type, rows: Block) -> Floats:
        if given is np.float64:
            return self._in_float64(self._precise.responsibilities, rows)
        return self._scorer.responsibilities(rows, _FLOAT32_NATS, wanted)

    @cached_property
    def mixture(self) -> Gaussians:
        family = family_named(self.covariance_type)
        return family.checked(softmax(self.log_weights), self.means, family.from_precision_factors(self.factors))

    @cached_property
    def _scorer(self) -> Scorer[Gaussians]:
        return Scorer(self.mixture, exact=True)

    @cached_property
    def _log_total(self) -> float:
        return float(logsumexp(self.log_weights))

    @cached_property
    def _precise(self) -> kernels.PreciseGaussians:
        (count, width), family = self.means.shape, family_named(self.covariance_type)
        if not family.is_correlated:
            diagonals = whiteners = family.from_shown(self.factors, count, width)
        else:
            whiteners = np.broadcast_to(self.factors, (count, width, width)).swapaxes(1, 2)
            diagonals = whiteners.diagonal(0, 1, 2)
            if np.triu(whiteners, 1).any():  # programs also set lower triangles
                whiteners = self.mixture.own_whiteners()
        peaks = self.log_weights + np.log(diagonals).sum(axis=1) - width * math.log(2 * math.pi) / 2
        return kernels.PreciseGaussians(peaks, self.means, whiteners)

    def _in_float64(self, driver: Callable[[Floats, int], Floats], rows: Block) -> Floats:
        parts = [run_kernel(driver, batch) for batch in rows.batches(self._batch_rows, as_float64)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @property
    def _batch_rows(self) -> int:
        """Few enough that Ctrl-C is soon seen."""
        return max(2**32 // (len(self.means) * family_named(self.covariance_type).terms(self.means.shape[1])), 512)
