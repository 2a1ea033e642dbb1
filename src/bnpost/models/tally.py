"""Answer rows of common findings by logic sampling (Henrion, 1988).

One sample with no findings serves every such question, so all but the first cost little.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.core.probability import log
from bnpost.core.support import Support
from bnpost.models.ancestral import Placed, Samples, even_scores, needed, weighted
from bnpost.models.draws import DrawnNetwork
from bnpost.models.local import Inputs
from bnpost.models.pooling import Part, Points

FEWEST = 8  # samples of each draw that must meet a row's findings, on average
_POINTS = 400  # that stand for a variable's cases


def _likelihoods(given: Placed, v: int, values: Floats) -> Floats:
    """Turn values [draw, 1, sample] into each row's likelihood, [draw, row, sample]."""
    if v in given.within:
        return given.within[v].at(values[:, 0])[..., 0].swapaxes(1, 2)
    return np.asarray(values == given.values[v], np.float64)


def may_serve(supports: Sequence[Support], given: Placed, samples: int) -> bool:
    """Say whether so many samples should meet each row's findings, were those independent."""
    if given.cut or any(supports[v].continuous or v not in given.fixed for v in given.values):
        return False
    marks, expected = (np.arange(_POINTS) + 0.5) / _POINTS, np.full(given.rows, float(samples))
    for v in {*given.values, *given.within}:
        expected *= _likelihoods(given, v, supports[v].quantile(marks)[None, None]).mean(axis=2)[0]
    return bool(expected.min() >= FEWEST)


@dataclass(frozen=True, eq=False)
class Tally:
    """One network's sample. A variable is drawn when it is first needed."""

    samples: int
    shared: bool  # whether the draws share their random numbers
    seed: tuple[int, ...]
    values: dict[int, Floats] = field(default_factory=dict)
    shares: dict[int, Any] = field(default_factory=dict)

    def part(
        self, network: DrawnNetwork, target: int, given: Placed, few: bool
    ) -> tuple[Part, Floats]:
        """Weigh the sample, and count what meets each row. With `few` values, sum over them."""
        said = sorted({*given.values, *given.within})
        if steps := [
            v for v in needed(network.dag, Placed(), [target, *said]) if v not in self.values
        ]:
            rng, draws = np.random.default_rng(self.seed), 1 if self.shared else network.draws
            scores = even_scores(len(network.dag), self.samples, rng, draws)
            self.values.update(weighted(network, Placed(self.values), steps, scores).at.values)
        met = reduce(np.multiply, (_likelihoods(given, v, self.values[v]) for v in said))
        found, counts = Samples(Inputs(self.values), log(met)), met.sum(axis=2).mean(axis=0)
        weights = found.weights() if self.shared else found.pooled_weights()
        if not few or target in network.dag.ancestors(said):
            return Part(Points(self.values[target]), weights), counts
        if target not in self.shares:
            self.shares[target] = network.conditionals[target].given(found.at)
        return Part(self.shares[target], weights), counts
