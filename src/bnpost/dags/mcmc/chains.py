"""Chains on a shared pool of parent sets, and the warm-up that widens it."""

from dataclasses import dataclass

import numpy as np

from bnpost.core import parallel, progress
from bnpost.core.arrays import Floats, Ints
from bnpost.core.graph import Dag
from bnpost.dags.candidates import CandidateParentSets, Sets
from bnpost.dags.mcmc import blocks

# A parent that costs more than this in log score is left out of a widened set's additions.
_MARGIN = 9.0
_ADDITIONS = 48
_MOST_SETS = 400_000
SPENT = 0.95  # the share of the score's budget at which widening stops
_WARM_ROUNDS = 40
_HEATS = (1.0, 1.25, 1.6, 2.5)


@dataclass(frozen=True, eq=False)
class Stretch:
    """A piece of every chain."""

    kept: Ints  # [chain, draw, variable]: the pool's numbers
    shares: Floats  # [chain, set]
    work: int


class Chains:
    """Several chains' present graphs. They are named by keys, since widening renumbers the pool."""

    def __init__(
        self, pool: CandidateParentSets, starts: list[Dag], rng: np.random.Generator
    ) -> None:
        self.pool, self._rng = pool, rng
        self._keys = np.array([pool.include(dag) for dag in starts])
        # What the search leaned on shows which variables should move together.
        self._links = np.minimum(0.1 * edge_weights(pool, pool.widened.astype(float)), 0.3)
        self.ties = _ties(self._links + sum(dag.matrix() for dag in starts) / len(starts))

    def advance(self, draws: int, moves: int, heats: tuple[float, ...] = (1.0,)) -> Stretch:
        """Run every chain on, each at the next of `heats` in turn."""
        sets, seeds = self.pool.sets(), self._rng.integers(2**63, size=len(self._keys)).tolist()
        jobs = [
            (sets, start, self.ties, heats[chain % len(heats)], draws, moves, seeds[chain])
            for chain, start in enumerate(self.pool.locate(self._keys))
        ]
        kept, shares, work = zip(*parallel.run(_run, jobs, brief=True), strict=True)
        self._keys = self.pool.keys[np.array(kept)[:, -1]]
        return Stretch(np.array(kept), np.array(shares), sum(work))

    def warm_up(self) -> None:
        """Widen the pool until the chains, even when heated, seldom reach its edge."""
        pool, calm = self.pool, 0
        pool.widened[:] = False
        with progress.task("Choosing candidate parents", _WARM_ROUNDS) as advance:
            for turn in range(_WARM_ROUNDS):
                heats = _HEATS if turn % 4 == 1 and turn < _WARM_ROUNDS - 8 and not calm else (1.0,)
                shares = self.advance(1, 10 * pool.size, heats).shares.mean(axis=0)
                if len(heats) == 1:
                    calm = calm + 1 if turn > 8 and edge_share(pool, shares) < 0.01 else 0
                    self.ties = _ties(self._links + np.sqrt(edge_weights(pool, shares)))
                waiting = np.flatnonzero((shares > 0) & ~pool.widened)
                if len(pool) < _MOST_SETS:
                    wanted = waiting[np.argsort(-shares[waiting], kind="stable")[: 12 * pool.size]]
                    pool.widen(wanted, margin=_MARGIN, most=_ADDITIONS, until=SPENT)
                advance(1)
                if calm == 4 or (pool.local.scorer.spent >= SPENT and turn % 4 == 3):
                    return


def edge_weights(pool: CandidateParentSets, weights: Floats) -> Floats:
    """Sum the weights of the sets that hold each edge, indexed [parent, child]."""
    used = np.flatnonzero(weights)
    sums = np.zeros((pool.size + 1, pool.size))
    np.add.at(sums, (pool.parents[used], pool.children[used, None]), weights[used, None])
    return sums[:-1]


def edge_share(pool: CandidateParentSets, shares: Floats) -> float:
    """Return the most time that a variable spent on sets whose neighbours may be absent."""
    return float(np.bincount(pool.children, shares * ~pool.widened).max())


def _ties(links: Floats) -> Floats:
    """Return for each variable the cumulative chances that a block grows to each other one."""
    ties = (links + links.T + 0.1 / len(links)).cumsum(axis=1)
    return np.asarray(ties / ties[:, -1:])


def _run(
    sets: Sets, start: Ints, ties: Floats, heat: float, draws: int, moves: int, seed: int
) -> tuple[Ints, Floats, int]:
    return blocks.run(sets, start, ties, heat, draws, moves, np.random.default_rng(seed))
