"""The BGe score.

With N cases, k parents P and the family F, it is

½ ln(α_μ / (N + α_μ)) − (N/2) ln π + ln Γ((N + δ + k + 1)/2) − ln Γ((δ + k + 1)/2)
+ ((δ + 2k + 1)/2) ln t + ((N + δ + k)/2) ln |R_PP| − ((N + δ + k + 1)/2) ln |R_FF|
"""

import numpy as np
from scipy.special import gammaln

from bnpost.core import parallel
from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.dag_prior import DagPrior
from bnpost.families.gaussian import kernels
from bnpost.families.gaussian.scatter import Scatters
from bnpost.families.protocol import Score

_JOB = 2**19  # scores


class GaussianScore(Score):
    """Scores families from scatter matrices, in a time that does not depend on the cases."""

    def __init__(self, cases: Cases, scatters: Scatters) -> None:
        super().__init__(cases)
        self._scatters, prior = scatters, scatters.prior
        counts, k = scatters.counts[:, np.newaxis], np.arange(len(cases.domain) + 1)
        self._powers = (scatters.counts + prior.spare + 1) / 2
        self._constants = (
            (np.log(prior.alpha_mu / (counts + prior.alpha_mu)) - counts * np.log(np.pi)) / 2
            + gammaln((counts + prior.spare + k + 1) / 2)
            - gammaln((prior.spare + k + 1) / 2)
            + (prior.spare + 2 * k + 1) / 2 * np.log(prior.t)
        )

    @property
    def row_weights(self) -> Floats:
        """One row's: scoring never goes back to the cases."""
        return np.ones(1)

    @property
    def most_kicks(self) -> float:
        """Few: on a wide table the scores are cheap, and kicks would take nearly all the time."""
        return 600

    @property
    def climbing_patience(self) -> float:
        """Little, since the search before it takes little."""
        return 0.15

    def batch(self, children: Ints, parents: Ints) -> Floats:
        """Score a batch of families."""
        return self._scores(children, parents, np.arange(0))[:, 0]

    def additions(self, children: Ints, parents: Ints) -> Floats:
        """Score each family with each variable as one more parent, from one elimination."""
        found = self._scores(children, parents, np.arange(len(self._scatters.pattern)))
        jobs = np.arange(len(children))
        found[jobs[:, np.newaxis], parents] = found[jobs, children] = -np.inf
        return found[:, :-1]

    def add_all(self, table: Floats, space: DagPrior) -> None:
        """Add every family's score, from the determinant of every set of variables."""
        scatters = self._scatters
        sizes = np.bitwise_count(np.arange(table.shape[1], dtype=np.uint32))
        for own, matrix in enumerate(scatters.matrices):
            logs = _log_determinants(matrix, scatters.prior.t)
            constants, powers = self._constants[own][sizes], self._powers[own] + sizes / 2
            for child in np.flatnonzero(scatters.pattern == own):
                halves = logs.reshape(-1, 2, 1 << child)
                without, within = halves[:, 0].ravel(), halves[:, 1].ravel()
                table[child] += constants - without / 2 - powers * (within - without)

    def seconds_for_all(self, space: DagPrior) -> float:
        """Estimate what `add_all` takes."""
        return 2.0 ** len(space) * (1e-7 * len(self._scatters.counts) + 1e-8 * len(space))

    def _scores(self, children: Ints, parents: Ints, extras: Ints) -> Floats:
        scatters = self._scatters
        shared = scatters.matrices, scatters.pattern, self._constants, self._powers
        children, parents = (np.ascontiguousarray(a, np.int64) for a in (children, parents))
        step = max(1, _JOB // (len(extras) + 8))
        jobs = [
            (*shared, scatters.prior.t, children[at : at + step], parents[at : at + step], extras)
            for at in range(0, max(len(children), 1), step)
        ]
        return np.concatenate(parallel.run_here(kernels.scores, jobs))


def _log_determinants(matrix: Floats, floor: float) -> Floats:
    """Return ln |R_SS| for every set S, by bit mask. Each variable is skipped or eliminated."""
    logs, rests = np.zeros(1), matrix[:, :, np.newaxis]
    for _ in matrix:
        pivots, line, rest = np.maximum(rests[0, 0], floor), rests[0, 1:], rests[1:, 1:]
        logs = np.concatenate([logs, logs + np.log(pivots)])
        rests = np.concatenate([rest, rest - line * (line / pivots)[:, np.newaxis]], axis=2)
    return logs
