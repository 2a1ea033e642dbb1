"""What a cross-check's plots are drawn from."""

from dataclasses import dataclass

from bnpost.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Samples:
    """A sampler's draws of one probability, and what the posterior claims of it."""

    name: str
    draws: Floats  # (chain, draw)
    edges: Floats  # of the histogram's bins
    density: Floats  # as claimed, in each bin
    claimed: Floats  # the mean, then the 5% and 95% quantiles
    closed: bool  # whether the claim is a closed form
