"""Hold a posterior to an independent sampler."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bnpost.api import check_layout
from bnpost.checks import export, posterior, update
from bnpost.checks.comparison import MIN_ESS, Outcome, Verdict, worst
from bnpost.checks.selection import MAX_STICKS
from bnpost.conjugate.bayes import Labelled
from bnpost.conjugate.beta import Beta
from bnpost.conjugate.dirichlet import Dirichlet
from bnpost.core import arguments
from bnpost.core.errors import BnpostError, listing
from bnpost.core.files import PathLike
from bnpost.families.state import PosteriorState
from bnpost.report import page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_DRAWS = 20_000
_COLUMNS = ["check", "quantity", "statistic", "claimed", "found", "error", "z", "r_hat", "ess"]


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """A posterior set beside what independent methods find.

    Get one from `check_update` or `Posterior.check`.
    """

    _outcome: Outcome
    _seed: int
    _update: check_layout.Update | None = None

    @property
    def verdict(self) -> Verdict:
        """One of "agree", "disagree" and "inconclusive".

        One comparison beyond its Monte Carlo error gives "disagree", with allowance for the number
        of comparisons. Otherwise a poor R-hat or effective sample size gives "inconclusive".
        """
        return worst(self._outcome.verdicts)

    @property
    def summary(self) -> str:
        """The verdict in plain words."""
        return check_layout.summary(self._outcome)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each comparison.

        The columns are check, quantity, statistic, claimed, found, error, z, r_hat, ess and
        verdict. In an exact comparison z is NaN, and error is the rounding that is allowed.
        """
        rows = [[getattr(each, name) for name in _COLUMNS] for each in self._outcome.comparisons]
        return pd.DataFrame(rows, columns=_COLUMNS).assign(verdict=self._outcome.verdicts)

    @property
    def overview(self) -> pd.DataFrame:
        """A row for each kind of check: its comparisons, their largest |z|, and its verdict."""
        kinds = self.table.groupby("check", sort=False)
        columns = {
            "comparisons": kinds.size(),
            "largest_z": kinds["z"].agg(lambda z: z.abs().max()).astype(float).round(1),
            "verdict": kinds["verdict"].agg(worst),
        }
        return pd.DataFrame(columns).reset_index()

    @property
    def notes(self) -> list[str]:
        """Sentences on what was checked, and on what was not."""
        outcome = self._outcome
        return [*outcome.notes, outcome.rule] if outcome.comparisons else list(outcome.notes)

    def plot(self) -> Figure:
        """Draw PyMC's samples of up to six probabilities, with the claimed density over them.

        Those that disagree come first.
        """
        if self._outcome.sampled is None:
            raise BnpostError(f"Nothing was sampled, so there is nothing to plot. {self.notes[0]}")
        return check_layout.figure(self._outcome, self._outcome.sampled)

    def report(self, path: PathLike, *, title: str | None = None) -> Path:
        """Write the check as one HTML file that works offline, and return its path."""
        from bnpost.api import display

        blocks = check_layout.report(display.result(self), self._update, self.table, self._seed)
        default = "A Bayesian update, checked" if self._update else "A posterior, checked"
        return page.write(path, default if title is None else str(title), blocks)

    def __repr__(self) -> str:
        return f"Check({self.verdict}; {len(self._outcome.comparisons):,} comparisons)"

    def _repr_html_(self) -> str:
        from bnpost.api import display

        return display.html(self)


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
    draws, seed = _draws(draws), arguments.whole("seed", seed)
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
    return Check(outcome, seed, made)


def _beta_update(
    prior: Beta, successes: float | None, failures: float | None, counts: Labelled | None
) -> check_layout.Update:
    if counts is not None or (successes is None and failures is None):
        raise BnpostError("With a Beta prior, give successes= and failures=, and no counts=.")
    given = {"successes": successes, "failures": failures}
    seen = {name: 0 if count is None else count for name, count in given.items()}
    return check_layout.Update(prior, seen, prior.update(**seen), prior.log_evidence(**seen))


def _dirichlet_update(
    prior: Dirichlet, successes: float | None, failures: float | None, counts: Labelled | None
) -> check_layout.Update:
    if counts is None or successes is not None or failures is not None:
        raise BnpostError("With a Dirichlet prior, give counts=, and no successes= or failures=.")
    if (size := len(prior.alpha)) > MAX_STICKS:
        raise BnpostError(f"The check takes at most {MAX_STICKS:,} outcomes, not {size:,}.")
    seen = dict(zip(prior._alpha, prior._counts(counts).tolist(), strict=True))
    return check_layout.Update(prior, seen, prior.update(counts), prior.log_evidence(counts))


def _parameters(state: Beta | Dirichlet, outcomes: Sequence[object]) -> list[float]:
    if isinstance(state, Beta):
        return [state.alpha, state.beta]
    if set(state._alpha) != set(outcomes):
        raise BnpostError(
            f"claim has the outcomes {listing(state._alpha)}, but the prior {listing(outcomes)}."
        )
    return [state._alpha[outcome] for outcome in outcomes]


def _draws(draws: object) -> int:
    # With fewer draws than this, no effective sample size could be enough.
    if (clean := arguments.whole("draws", draws, MIN_ESS // 4)) > MAX_DRAWS:
        raise BnpostError(f"draws must be at most {MAX_DRAWS:,}, not {clean:,}.")
    return clean


def check_posterior(
    state: PosteriorState, *, seed: int = 0, draws: int = 1000, rows: int = 100
) -> Check:
    """Check the best structure's tables, its evidence and some answers."""
    seed, rows = arguments.whole("seed", seed), arguments.whole("rows", rows, 1)
    return Check(posterior.check(state, rows=rows, draws=_draws(draws), seed=seed), seed)


def to_datatree(state: PosteriorState, *, draws: int, seed: int) -> Any:
    """Return four chains of independent draws of the best structure's tables."""
    return export.datatree(state, arguments.whole("draws", draws, 1), arguments.whole("seed", seed))


def to_pymc(state: PosteriorState) -> Any:
    """Return the best structure's prior and likelihood as a `pymc.Model`."""
    return export.pymc_model(state)
