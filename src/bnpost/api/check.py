"""The verb that checks an update of one belief: `check_update`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnpost.checks import update
from bnpost.checks.selection import MAX_STICKS
from bnpost.checks.verdict import checked_draws, judged
from bnpost.conjugate.bayes import Labelled
from bnpost.conjugate.beta import Beta
from bnpost.conjugate.dirichlet import Dirichlet
from bnpost.core import arguments
from bnpost.core.errors import BnpostError, listing
from bnpost.display.cross_check import Update
from bnpost.results.check import Check


def check_update(
    prior: Beta | Dirichlet,
    *,
    successes: float | None = None,
    failures: float | None = None,
    counts: Labelled | None = None,
    claim: Beta | Dirichlet | None = None,
    draws: int = 1000,
    seed: int = 0,
) -> Check:
    """Check an update against PyMC, which is given only the prior and the likelihood.

    The claimed means, spreads and quantiles are compared with NUTS samples, and the evidence
    with an SMC estimate.

    Parameters
    ----------
    prior : Beta or Dirichlet
    successes, failures : float
        What was seen, if the prior is a Beta.
    counts : dict or Series
        What was seen, if the prior is a Dirichlet.
    claim : Beta or Dirichlet, optional
        The posterior to test. By default it is the closed form, ``prior.update(...)``.
    draws : int
        The draws of each of four chains.
    seed : int
    """
    draws, seed = checked_draws(draws), arguments.whole("seed", seed)
    if isinstance(prior, Beta):
        made = _beta_update(prior, successes, failures, counts)
    elif isinstance(prior, Dirichlet):
        made = _dirichlet_update(prior, successes, failures, counts)
    else:
        raise BnpostError(f"check_update takes a Beta or a Dirichlet as its prior, not {prior!r}.")
    if claim is not None:
        if type(claim) is not type(prior):
            raise BnpostError(f"claim must be a {type(prior).__name__} too, not {claim!r}.")
        made = replace(made, claim=claim)
    order = list(made.seen)
    outcome = update.check(
        ["θ", "1 − θ"] if isinstance(prior, Beta) else [f"P({each})" for each in order],
        np.array(_parameters(prior, order)),
        np.array(list(made.seen.values()), dtype=np.float64),
        np.array(_parameters(made.claim, order)),
        made.log_evidence,
        draws=draws,
        seed=seed,
    )
    return judged(outcome, seed, made)


def _beta_update(
    prior: Beta, successes: float | None, failures: float | None, counts: Labelled | None
) -> Update:
    if counts is not None or (successes is None and failures is None):
        raise BnpostError("With a Beta prior, give successes= and failures=, and no counts=.")
    given = {"successes": successes, "failures": failures}
    seen = {name: 0 if count is None else count for name, count in given.items()}
    return Update(prior, seen, prior.update(**seen), prior.log_evidence(**seen))


def _dirichlet_update(
    prior: Dirichlet, successes: float | None, failures: float | None, counts: Labelled | None
) -> Update:
    if counts is None or successes is not None or failures is not None:
        raise BnpostError("With a Dirichlet prior, give counts=, and no successes= or failures=.")
    if (size := len(prior.alpha)) > MAX_STICKS:
        raise BnpostError(f"The check takes at most {MAX_STICKS:,} outcomes, not {size:,}.")
    seen = dict(zip(prior._alpha, prior._counts(counts).tolist(), strict=True))
    return Update(prior, seen, prior.update(counts), prior.log_evidence(counts))


def _parameters(state: Beta | Dirichlet, outcomes: Sequence[object]) -> list[float]:
    if isinstance(state, Beta):
        return [state.alpha, state.beta]
    if set(state._alpha) != set(outcomes):
        raise BnpostError(
            f"claim has the outcomes {listing(state._alpha)}, but the prior {listing(outcomes)}."
        )
    return [state._alpha[outcome] for outcome in outcomes]
