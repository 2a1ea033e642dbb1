"""Answer across the states of one variable by logic sampling (Henrion, 1988).

One sample with no findings serves every such question, so all but the first cost little.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.core.probability import log
from bnpost.core.support import Support
from bnpost.models.ancestral import Placed, Samples, even_scores, needed, weighted
from bnpost.models.draws import DrawnNetwork
from bnpost.models.local import Inputs
from bnpost.models.pooling import Part, Points

_FEWEST = 10  # samples of each draw that are expected to meet a finding
_POINTS = 400  # that stand for a variable's cases


def _likelihoods(given: Placed, v: int, values: Floats) -> Floats:
    """Turn values [draw, 1, sample] into each row's likelihood, [draw, row, sample]."""
    if v in given.within:
        return given.within[v].at(values[:, 0])[..., 0].swapaxes(1, 2)
    return np.asarray(values == given.values[v], np.float64)


def is_common(support: Support, given: Placed, v: int, samples: int) -> bool:
    """Say whether so many samples will meet each row's finding often enough."""
    if v in given.values and (support.continuous or v not in given.fixed):
        return False
    usual = support.quantile((np.arange(_POINTS) + 0.5) / _POINTS).reshape(1, 1, -1)
    return bool(_likelihoods(given, v, usual).mean(axis=2).min() * samples >= _FEWEST)


@dataclass(frozen=True, eq=False)
class Tally:
    """One network's sample. A variable is drawn when it is first needed."""

    samples: int
    shared: bool  # whether the draws share their random numbers
    seed: tuple[int, ...]
    values: dict[int, Floats] = field(default_factory=dict)
    shares: dict[int, Any] = field(default_factory=dict)

    def part(self, network: DrawnNetwork, target: int, given: Placed, v: int, few: bool) -> Part:
        """Weigh the sample by the findings on `v`. A target with `few` values is summed over."""
        steps = [u for u in needed(network.dag, Placed(), [target, v]) if u not in self.values]
        if steps:
            rng, draws = np.random.default_rng(self.seed), 1 if self.shared else network.draws
            scores = even_scores(len(network.dag), self.samples, rng, draws)
            self.values.update(weighted(network, Placed(self.values), steps, scores).at.values)
        at = Inputs(self.values)
        found = Samples(at, log(_likelihoods(given, v, self.values[v])))
        weights = found.weights() if self.shared else found.pooled_weights()
        if not few or target in network.dag.ancestors([v]):
            return Part(Points(self.values[target]), weights)
        if target not in self.shares:
            self.shares[target] = network.conditionals[target].given(at)
        return Part(self.shares[target], weights)
