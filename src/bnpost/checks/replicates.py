"""Tables of cases that the posterior could have made, counted two variables at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bnpost.core import parallel
from bnpost.core.arrays import Codes, Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING
from bnpost.core.mixture import Ensemble
from bnpost.core.support import Support, nearest
from bnpost.inference.sampling import forward
from bnpost.learning.networks import DRAWS, DrawnPosterior

Counts = NDArray[np.int32]
Seeds = Sequence[np.random.SeedSequence]


@dataclass(frozen=True, eq=False)
class Design:
    """The cases to imitate, one by one."""

    rows: Ints  # the row that each case came from
    codes: Codes  # [variable, case]
    watched: tuple[int, ...]  # the variables whose tables are counted
    cards: tuple[int, ...]  # of the watched variables

    def tables(self, codes: Codes) -> Counts:
        """Count every pair of watched states, leaving out the cells that the real cases lack.

        The block of two variables is their two-way table; the diagonal holds the one-way tables.
        All pairs are counted at once on bitsets: one call of `count` for each is far slower.
        """
        size = codes.shape[1]
        packed = np.zeros((sum(self.cards), -(-size // 64) * 8), np.uint8)
        start = 0
        for v, card in zip(self.watched, self.cards, strict=True):
            holds = codes[v] == np.arange(card, dtype=np.int16)[:, None]
            holds &= self.codes[v] != MISSING
            packed[start : start + card, : -(-size // 8)] = np.packbits(holds, axis=1)
            start += card
        words = packed.view(np.uint64)
        counts = np.empty((len(words), len(words)), np.int32)
        for k, mask in enumerate(words):
            counts[k, k:] = counts[k:, k] = np.bitwise_count(words[k:] & mask).sum(1, np.int32)
        return counts


class Replicator(Protocol):
    """A posterior that can repeat its cases, under the same experiments."""

    @property
    def weights(self) -> Floats:
        """The number of cases in each row."""

    @property
    def work(self) -> float:
        """The nanoseconds that one case takes, by estimate."""

    def codes(self, rows: Ints) -> Codes:
        """Return the real states in some rows, indexed [variable, case]."""

    def replicates(self, design: Design, seeds: Seeds, first: int) -> list[Counts]:
        """Draw and count a replicate for each seed. They are numbered from `first`."""


@dataclass(frozen=True, eq=False)
class FromTables:
    """Each replicate draws a structure and its tables."""

    ensemble: Ensemble
    cases: Cases

    @property
    def weights(self) -> Floats:
        """The number of cases in each row."""
        return self.cases.weights

    @property
    def work(self) -> float:
        """The nanoseconds that one case takes, by estimate."""
        return 10.0 * len(self.cases.domain)

    def codes(self, rows: Ints) -> Codes:
        """Return the real states in some rows."""
        return self.cases.codes[rows].T.copy()

    def replicates(self, design: Design, seeds: Seeds, first: int) -> list[Counts]:
        """Draw and count a replicate for each seed."""
        forced = None
        if (marks := self.cases.intervened) is not None:
            forced = np.where(marks[design.rows].T, design.codes, np.int16(MISSING))
        return parallel.run(_from_tables, [(self.ensemble, design, forced, s) for s in seeds])


def _from_tables(
    ensemble: Ensemble, design: Design, forced: Codes | None, seed: np.random.SeedSequence
) -> Counts:
    rng = np.random.default_rng(seed)
    mixture = ensemble.mixture
    member = rng.choice(len(mixture), p=mixture.weights)
    network = mixture.members[member], mixture.versions[[member]]
    cases = np.zeros(len(design.rows), np.int64)
    return design.tables(forward(ensemble, *network, cases, rng, drawn=True, forced=forced)[0])


@dataclass(frozen=True, eq=False)
class FromNetworks:
    """Each replicate takes one of the drawn networks, samples values, and counts them by band."""

    posterior: DrawnPosterior

    @property
    def weights(self) -> Floats:
        """The number of cases in each row."""
        return self.posterior.observed.weights

    @property
    def work(self) -> float:
        """The nanoseconds that one case takes, by estimate."""
        edges = len(self.posterior.networks[0].dag.edges)
        return 40 * edges + sum(60.0 + 10 * each.size for each in self.posterior.observed.supports)

    def codes(self, rows: Ints) -> Codes:
        """Return the real states in some rows."""
        observed = self.posterior.observed
        return np.array(list(map(_states, observed.supports, observed.positions[:, rows])))

    def replicates(self, design: Design, seeds: Seeds, first: int) -> list[Counts]:
        """Draw and count a replicate for each seed. Those of one graph are sampled together."""
        observed, networks = self.posterior.observed, self.posterior.networks
        forced = np.full(design.codes.shape, np.nan)
        if (marks := observed.intervened) is not None:
            forced = np.where(marks[design.rows].T, observed.positions[:, design.rows], np.nan)

        def job(start: int) -> list[Counts]:
            network = networks[(first + start) // DRAWS % len(networks)]
            rng, kept = np.random.default_rng(seeds[start]), network.dag.ancestors(design.watched)
            codes = np.zeros((network.draws, *design.codes.shape), np.int16)
            values: dict[int, Floats] = {}
            for v in filter(kept.__contains__, network.dag.order):
                parents = [values[p] for p in network.dag.parents[v]]
                drawn, _ = network.conditionals[v].sample(parents, rng.random(codes[:, v].shape))
                values[v] = np.where(np.isnan(forced[v]), drawn, forced[v])
                codes[:, v] = _states(network.supports[v], values[v])
            return [design.tables(each) for each in codes[: len(seeds) - start]]

        with parallel.single_threaded_blas():
            found = parallel.run_here(job, [(k,) for k in range(0, len(seeds), DRAWS)])
        return [counts for each in found for counts in each]


def _states(support: Support, positions: Floats) -> Codes:
    states = support.state[nearest(np.nan_to_num(positions))]
    return np.where(np.isnan(positions), MISSING, states).astype(np.int16)


def chosen_rows(weights: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Take `size` of the cases without replacement. Fractional counts are rounded."""
    ends = weights.cumsum()
    picks = np.sort(rng.choice(round(ends[-1]), size, replace=False))
    return np.asarray(np.minimum(ends.searchsorted(picks + 0.5), len(ends) - 1))
