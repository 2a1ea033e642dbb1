"""Check the evidence of one row of counts against PyMC's sequential Monte Carlo."""

import numpy as np

from bnpost.backends import pymc_sampling
from bnpost.backends.sticks import Sticks
from bnpost.checks.comparison import Comparison
from bnpost.core.arrays import Floats
from bnpost.inference.draws import log_dirichlet

_RUNS, _PARTICLES = 2, 600
_MOST_STATES = 10
# PyMC's smallest step in temperature is 1e-6, which must not leap from the prior to the posterior.
_MOST_CASES_PER_ALPHA = 5e6
_LARGEST_ERROR = 1.0

UNSUITED = (
    f"No evidence was checked against SMC, which needs some cases, at most {_MOST_STATES} "
    "outcomes, and a prior that is not millions of times weaker than the cases."
)


def suits(alpha: Floats, counts: Floats) -> bool:
    """Say whether SMC can estimate this row's evidence well."""
    most = _MOST_CASES_PER_ALPHA * min(alpha.min(), 1.0)
    return bool(len(alpha) <= _MOST_STATES and 0 < counts.sum() <= most)


def compare_evidence(
    name: str, claimed: float, alpha: Floats, counts: Floats, rng: np.random.Generator
) -> Comparison:
    """Compare a claimed log evidence of a sequence of cases with PyMC's estimate."""
    sticks = Sticks.of([alpha], [counts])
    logs = log_dirichlet(np.tile(sticks.prior, (_RUNS, _PARTICLES, 1, 1)), rng, 2)
    found, error = pymc_sampling.log_evidence(sticks, logs[:, :, 0] - logs[:, :, 1], rng)
    return Comparison(
        "evidence, against PyMC's SMC",
        name,
        "log evidence",
        claimed,
        found,
        error,
        z=(found - claimed) / error,
        trusted=error <= _LARGEST_ERROR,
    )
