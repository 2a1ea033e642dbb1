"""A normal distribution, weighted by a step function."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from bnpost.core.arrays import Floats


class Steps(NamedTuple):
    """The stretches of the line on which a finding's likelihood is above zero."""

    lows: Floats
    highs: Floats
    heights: Floats

    @classmethod
    def of(cls, edges: Floats, heights: Floats) -> "Steps":
        """Join neighbours of one height. There is one more edge than there are heights."""
        starts = np.flatnonzero(np.append(True, ~np.isclose(heights[1:], heights[:-1], 1e-9, 0)))
        ends, kept = np.append(starts[1:], len(heights)), heights[starts] > 0
        return cls(edges[starts[kept]], edges[ends[kept]], heights[starts[kept]])

    def standardised(self, mean: float, sd: float) -> "Steps":
        """Return the same stretches in standard scores."""
        return Steps((self.lows - mean) / sd, (self.highs - mean) / sd, self.heights)

    def sample(self, mean: Floats, sd: Floats, uniforms: Floats) -> tuple[Floats, Floats]:
        """Invert the distribution function. Return standard scores, and the log of the mass."""
        mean, sd, uniforms = (a[..., np.newaxis] for a in (mean, sd, uniforms))
        low, high = (self.lows - mean) / sd, (self.highs - mean) / sd
        # Logs of the lower tail keep their digits far out, so an upper tail is mirrored.
        mirrored = low > 0
        top = log_ndtr(np.where(mirrored, -low, high))
        gap = np.maximum(-np.expm1(log_ndtr(np.where(mirrored, -high, low)) - top), 1e-300)
        logs = top + np.log(gap) + np.log(self.heights)
        peak = logs.max(axis=-1, keepdims=True)
        masses = np.exp(logs - peak)
        totals = masses.cumsum(axis=-1)
        marks = np.clip(uniforms, 1e-12, 1 - 1e-12) * totals[..., -1:]
        picks = (totals[..., :-1] < marks).sum(axis=-1, keepdims=True)

        def picked(each: Floats) -> Floats:
            whole = np.broadcast_to(each, (*picks.shape[:-1], len(self.lows)))
            return np.take_along_axis(whole, picks, -1)

        above = np.clip((picked(totals) - marks) / picked(masses), 1e-12, 1 - 1e-12)
        flipped = picked(mirrored.astype(np.float64)) > 0
        scores = ndtri_exp(
            picked(top) + np.log1p(-picked(gap) * np.where(flipped, 1 - above, above))
        )
        return np.where(flipped, -scores, scores)[..., 0], (peak + np.log(totals[..., -1:]))[..., 0]
