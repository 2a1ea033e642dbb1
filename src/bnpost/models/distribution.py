"""The distribution of a variable under each draw of the posterior."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.core.domain import Variable
from bnpost.core.errors import BnpostError
from bnpost.core.evidence import Finding
from bnpost.core.support import Support


def bounds(draws: Floats, level: float) -> Floats:
    """Return the lower and upper equal-tailed quantiles of draws that lie along the second axis."""
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)


@dataclass(frozen=True, eq=False)
class Distribution:
    """One variable's distribution over the knots of its support. Any further axes are rows.

    A subclass for a number that takes other values too holds the probabilities of its states.
    """

    support: Support
    probability: Floats  # [knot, ...]
    draws: Floats  # [knot, draw, ...]
    # The standard error that sampling leaves in each state's probability, indexed [state, ...].
    error: Floats | None = field(default=None, kw_only=True)
    # If other questions have other draws: what gives it again, under draws that they all share.
    paired: "Callable[[], Distribution] | None" = field(default=None, kw_only=True)

    @classmethod
    def joint(cls, probability: Floats, draws: Floats, error: Floats | None = None) -> Self:
        """Take the joint states of several variables as the states of one."""
        variable = Variable("", tuple(map(str, range(len(probability)))))
        return cls(Support.of_states(variable), probability, draws, error=error)

    def row(self, k: int) -> "Distribution":
        """Return one row."""
        error = None if self.error is None else self.error[..., k]
        probability, draws = self.probability[..., k], self.draws[..., k]
        paired = partial(_row, self.paired, k) if self.paired else None
        return replace(self, probability=probability, draws=draws, error=error, paired=paired)

    @property
    def numeric(self) -> bool:
        """Whether the knots are the variable's own numbers."""
        return self.support.measured

    def by_state(self) -> tuple[Floats, Floats]:
        """Return the probability and the draws, summed over each state."""
        if self.support.continuous:
            return self.probability, self.draws
        return self._weighted(self.support.bands.T)

    def expectation(self, function: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """Return the mean of a smooth function of the value, and its draws."""
        return self._weighted(function(self.numbers()))

    def share(self, finding: Finding) -> tuple[Floats, Floats]:
        """Return the probability that the variable meets a finding, and its draws."""
        return self._weighted(finding.knots(self.support).astype(np.float64))

    def mean(self) -> tuple[Floats, Floats]:
        """Return the mean, and its draws."""
        return self._weighted(self.numbers())

    def quantile(self, share: float) -> Floats:
        """Return the least value that the next case stays at or below with this probability."""
        knots, order = self.numbers(), self.support.rising
        below = (self.probability[order].cumsum(axis=0)[:-1] < share - 1e-12).sum(axis=0)
        return np.asarray(knots[order][below])

    def numbers(self) -> Floats:
        """Return the knots, or say why the variable has no numbers."""
        variable = self.support.variable
        if self.numeric:
            return self.support.knots
        if variable.numeric:
            raise BnpostError(
                f"A prior over tables sees only the bins of {variable.name!r}, so it gives no mean "
                "or quantile. Read probability, or learn with prior=bp.Regression()."
            )
        raise BnpostError(
            f"The states of {variable.name!r} are not all numbers, so it has no mean or quantile. "
            "Read probability, or probability_in([...]) for several states together."
        )

    def _weighted(self, weights: Floats) -> tuple[Floats, Floats]:
        return np.tensordot(weights, self.probability, 1), np.tensordot(weights, self.draws, 1)


def _row(whole: Callable[[], Distribution], k: int) -> Distribution:
    return whole().row(k)
