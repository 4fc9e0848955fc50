"""What every SVM minimises: |w|^2 / 2 + C sum cost shortfall^2, with an intercept that is not penalised.

A row's shortfall is its target less its margin. With a hinge, the targets are 1 and -1, and a margin beyond its target
falls short by nothing.
"""

from dataclasses import dataclass
from typing import Self

from bagmix.utils.typing import Floats, Integers


@dataclass(frozen=True)
class SquaredLoss:
    targets: Floats  # [machines, rows]
    costs: Floats  # [machines, rows], or [1, rows] if the machines share them
    has_hinge: bool = True

    def of_machines(self, some: Integers | slice) -> Self:
        return type(self)(self.targets[some], self.costs[some] if len(self.costs) > 1 else self.costs, self.has_hinge)

    def shortfalls(self, margins: Floats) -> Floats:
        gaps = self.targets - margins
        return gaps * (gaps * self.targets > 0) if self.has_hinge else gaps
