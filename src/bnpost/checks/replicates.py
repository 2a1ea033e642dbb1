"""Tables of cases that the posterior could have made, counted two variables at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bnpost.core.arrays import Codes
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING
from bnpost.core.mixture import Ensemble
from bnpost.inference.sampling import forward

Counts = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Design:
    """The cases to imitate, one by one. Arrays have the axes (variable, case)."""

    codes: Codes
    forced: Codes | None  # the states that experiments set, and MISSING elsewhere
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
        codes = cases.codes[rows].T.copy()
        marks = cases.intervened
        forced = None if marks is None else np.where(marks[rows].T, codes, np.int16(MISSING))
        cards = tuple(cases.domain.cards[v] for v in watched)
        return cls(codes, forced, watched, cards)

    def tables(self, codes: Codes) -> Counts:
        """Count every pair of watched states, leaving out the cells that the real cases lack.

        The block of two variables is their two-way table; the diagonal holds the one-way tables.
        All pairs are counted at once, since a wide table has thousands in each replicate.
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
    network = mixture.members[member], mixture.versions[[member]]
    cases = np.zeros(design.codes.shape[1], np.int64)
    codes, _ = forward(ensemble, *network, cases, rng, drawn=True, forced=design.forced)
    return design.tables(codes)
