"""Check one Beta or Dirichlet update."""

from collections.abc import Sequence

import numpy as np

from bnpost.backends import pymc_sampling
from bnpost.backends.sticks import Sticks
from bnpost.checks import smc
from bnpost.checks.claims import Claims, cell_log_odds, tested_cells
from bnpost.checks.comparison import Outcome, Sampled, compare
from bnpost.conjugate.dirichlet import others
from bnpost.core.arrays import Floats


def check(
    names: Sequence[str],
    alpha: Floats,
    counts: Floats,
    claim: Floats,
    log_evidence: float,
    *,
    draws: int,
    seed: int,
) -> Outcome:
    """Test the claim that a Dirichlet(`alpha`) prior and `counts` give Dirichlet(`claim`)."""
    rng = np.random.default_rng(seed)
    samples = pymc_sampling.sample(Sticks.of([alpha], [counts]), draws=draws, rng=rng)
    cells = list(tested_cells(len(alpha)))
    sampled = Sampled(
        [names[cell] for cell in cells],
        Claims.of_betas(claim[cells], others(claim)[cells]),
        np.moveaxis(cell_log_odds(samples.log_cells), -1, 0)[cells],
    )
    comparisons, notes = compare(sampled), list(samples.notes)
    if smc.suits(alpha, counts):
        comparisons.append(smc.compare_evidence("the cases", log_evidence, alpha, counts, rng))
    else:
        notes.append(smc.UNSUITED)
    return Outcome(tuple(comparisons), sampled, tuple(notes))
