"""Tables of cases that the posterior could have made, counted two variables at a time."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bnpost.core.arrays import Bools, Codes
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING
from bnpost.core.mixture import Ensemble
from bnpost.inference.draws import dirichlet
from bnpost.inference.sampling import choose

Counts = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Design:
    """The cases to imitate, one by one. Arrays have the axes (variable, case)."""

    codes: Codes
    intervened: Bools | None
    watched: tuple[int, ...]  # the variables whose tables are counted
    cards: tuple[int, ...]  # of the watched variables

    @classmethod
    def of(
        cls, cases: Cases, watched: tuple[int, ...], size: int, rng: np.random.Generator
    ) -> "Design":
        """Take `size` of the cases without replacement. Fractional counts are rounded."""
        ends = cases.weights.cumsum()
        picks = np.sort(rng.choice(round(ends[-1]), size, replace=False))
        rows = ends.searchsorted(picks + 0.5)
        marks = None if cases.intervened is None else cases.intervened[rows].T.copy()
        cards = tuple(cases.domain.cards[v] for v in watched)
        return cls(cases.codes[rows].T.copy(), marks, watched, cards)

    def tables(self, codes: Codes) -> Counts:
        """Count every pair of watched states, leaving out the cells that the real cases lack.

        The block of two variables is their two-way table; the diagonal holds the one-way tables.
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


def replicate(ensemble: Ensemble, design: Design, seed: np.random.SeedSequence) -> Counts:
    """Draw a structure and its tables, then cases under the same experiments, and count them."""
    rng = np.random.default_rng(seed)
    mixture = ensemble.mixture
    member = rng.choice(len(mixture), p=mixture.weights)
    dag = mixture.dag(member)
    codes = np.empty_like(design.codes)
    for child in dag.order:
        family, parents = int(mixture.members[member, child]), dag.parents[child]
        shape = [ensemble.cards[parent] for parent in parents]
        rows = np.zeros(codes.shape[1], np.int64)
        for parent in parents:
            rows *= ensemble.cards[parent]
            rows += codes[parent]
        if parents and math.prod(shape) > len(rows):  # draw only the rows that some case reads
            occurring, rows = np.unique(rows, return_inverse=True)
            settings = dict(zip(parents, np.unravel_index(occurring, shape), strict=True))
            versions = ensemble.parameters.at(family, settings)
        else:
            versions = ensemble.parameters(family)
        parameters = versions[mixture.versions[member, child]]
        table = dirichlet(parameters.reshape(-1, ensemble.cards[child]), rng)
        codes[child] = choose(table, rows, rng)
        if design.intervened is not None:
            was_set = design.intervened[child] & (design.codes[child] != MISSING)
            np.copyto(codes[child], design.codes[child], where=was_set)
    return design.tables(codes)
