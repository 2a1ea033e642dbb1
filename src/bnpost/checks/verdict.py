"""From what a cross-check found to the result that its user gets."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit

from bnpost.checks import local_models, posterior
from bnpost.checks.comparison import MIN_ESS, Comparison, Outcome, Sampled, Verdict, worst
from bnpost.core import arguments
from bnpost.core import wording as numbers
from bnpost.core.errors import BnpostError
from bnpost.display.cross_check import Update
from bnpost.display.samples import Samples
from bnpost.families.state import PosteriorState
from bnpost.learning.networks import DrawnPosterior
from bnpost.results.check import Check

MAX_DRAWS = 20_000
_COLUMNS = ["check", "quantity", "statistic", "claimed", "found", "error", "z", "r_hat", "ess"]
_PANELS, _BINS = 6, 32


def check_posterior(
    state: PosteriorState,
    drawn: DrawnPosterior | None,
    *,
    seed: int,
    draws: int,
    rows: int,
    target: str | None,
) -> Check:
    """Check the best structure's local models, and of tables the evidence and some answers too."""
    seed, rows = arguments.whole("seed", seed), arguments.whole("rows", rows, 1)
    draws, first = (
        checked_draws(draws),
        None if target is None else state.domain.id(target, "target"),
    )
    if drawn is None:
        return judged(posterior.check(state, rows=rows, draws=draws, seed=seed), seed)
    return judged(local_models.check(drawn, first=first, draws=draws, seed=seed), seed)


def checked_draws(draws: object) -> int:
    """Accept the number of draws of each chain."""
    # With fewer draws than this, no effective sample size could be enough.
    if (clean := arguments.whole("draws", draws, MIN_ESS // 4)) > MAX_DRAWS:
        raise BnpostError(f"draws must be at most {MAX_DRAWS:,}, not {clean:,}.")
    return clean


def judged(outcome: Outcome, seed: int, update: Update | None = None) -> Check:
    """Reach the verdict."""
    rows = [[getattr(each, name) for name in _COLUMNS] for each in outcome.comparisons]
    table = pd.DataFrame(rows, columns=_COLUMNS).assign(verdict=outcome.verdicts)
    return Check(
        (*outcome.notes, outcome.rule) if outcome.comparisons else outcome.notes,
        worst(outcome.verdicts),
        _summary(outcome),
        table,
        _overview(table),
        () if outcome.sampled is None else tuple(_samples(outcome, outcome.sampled)),
        seed,
        update,
    )


def _overview(table: pd.DataFrame) -> pd.DataFrame:
    kinds = table.groupby("check", sort=False)
    columns = {
        "comparisons": kinds.size(),
        "largest_z": kinds["z"].agg(lambda z: z.abs().max()).astype(float).round(1),
        "verdict": kinds["verdict"].agg(worst),
    }
    return pd.DataFrame(columns).reset_index()


def _summary(outcome: Outcome) -> str:
    """Say the verdict and its ground."""
    total = len(outcome.comparisons)
    if not total:
        return f"Nothing could be checked. {outcome.notes[0]}"
    if failed := _with(outcome, "disagree"):
        first = failed[0]
        return (
            f"The posterior fails {len(failed):,} of {total:,} comparisons with independent "
            f"methods. The {first.statistic} of {first.quantity} is claimed to be "
            f"{numbers.plain(first.claimed)}, and found to be {numbers.plain(first.found)}."
        )
    doubtful = _with(outcome, "inconclusive")
    if rough := [each for each in doubtful if each.trusted]:
        first = rough[0]
        return (
            f"The approximation misses its tolerance in {len(rough):,} of {total:,} comparisons, "
            f"and fails none clearly. The {first.statistic} of {first.quantity} is claimed to be "
            f"{numbers.plain(first.claimed)}, and found to be {numbers.plain(first.found)}."
        )
    if doubtful:
        return (
            f"The samples are too poor to decide {len(doubtful):,} of {total:,} comparisons, and "
            "none of the others fails. More draws may help."
        )
    return f"The posterior passes all {total:,} comparisons with independent methods."


def _with(outcome: Outcome, verdict: Verdict) -> list[Comparison]:
    """Return the comparisons that have a verdict, the farthest off first."""
    pairs = zip(outcome.comparisons, outcome.verdicts, strict=True)
    found = [each for each, its in pairs if its == verdict]
    return sorted(found, key=lambda each: math.inf if math.isnan(each.z) else -abs(each.z))


def _samples(outcome: Outcome, sampled: Sampled) -> Iterator[Samples]:
    """Choose what to draw: the quantities that fail, then an even spread of the others."""
    failed = [each.quantity for each in _with(outcome, "disagree")]
    places = {name: place for place, name in enumerate(sampled.names)}
    # A probability that is nearly always 0 or 1 makes a poor picture.
    clear = np.flatnonzero(np.abs(sampled.claims.quantiles).max(axis=1) < 9)
    others = clear if len(clear) else np.arange(len(places))
    spread = others[np.linspace(0, len(others) - 1, _PANELS).astype(int)].tolist()
    chosen = dict.fromkeys([*(places[name] for name in failed if name in places), *spread])
    claims = sampled.claims
    for place in list(chosen)[:_PANELS]:
        draws = expit(sampled.log_odds[place])
        shown = [draws.min(), draws.max(), *expit(sampled.claims.quantiles[place])]
        low, high = max(min(shown) - 1e-12, 0), min(max(shown) + 1e-12, 1)
        edges = np.linspace(low, high, _BINS + 1)
        # The claim's mass in each bin, as the samples' is, since its density may be infinite.
        density = np.diff(sampled.claims.below(place, edges)) / np.diff(edges)
        claimed = np.array([claims.mean[place], *expit(claims.quantiles[place, [0, -1]])])
        yield Samples(sampled.names[place], draws, edges, density, claimed, claims.closed)
