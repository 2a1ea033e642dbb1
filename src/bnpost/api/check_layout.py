"""Put a check into words, tables and a figure."""

from __future__ import annotations

import math
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit

from bnpost.checks.comparison import Comparison, Outcome, Sampled, Verdict
from bnpost.conjugate.beta import Beta
from bnpost.conjugate.dirichlet import Dirichlet
from bnpost.core import wording as numbers
from bnpost.report import page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS, _BINS = 6, 32


@dataclass(frozen=True, eq=False)
class Update:
    """A user's own update: the prior, the count of each outcome, and the posterior claimed."""

    prior: Beta | Dirichlet
    seen: dict[Any, float]
    claim: Beta | Dirichlet
    log_evidence: float


def summary(outcome: Outcome) -> str:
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
    if doubtful := _with(outcome, "inconclusive"):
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


def figure(outcome: Outcome, sampled: Sampled) -> Figure:
    """Draw the quantities that fail, then an even spread of the others."""
    from bnpost.report import densities

    failed = [each.quantity for each in _with(outcome, "disagree")]
    places = {name: place for place, name in enumerate(sampled.names)}
    # A probability that is nearly always 0 or 1 makes a poor picture.
    clear = np.flatnonzero(np.abs(sampled.claims.quantiles).max(axis=1) < 9)
    others = clear if len(clear) else np.arange(len(places))
    spread = others[np.linspace(0, len(others) - 1, _PANELS).astype(int)].tolist()
    chosen = dict.fromkeys([*(places[name] for name in failed if name in places), *spread])
    panels = []
    for place in list(chosen)[:_PANELS]:
        draws = expit(sampled.log_odds[place])
        shown = [draws.min(), draws.max(), *expit(sampled.claims.quantiles[place])]
        low, high = max(min(shown) - 1e-12, 0), min(max(shown) + 1e-12, 1)
        edges = np.linspace(low, high, _BINS + 1)
        # The claim's mass in each bin, as the samples' is, since its density may be infinite.
        density = np.diff(sampled.claims.below(place, edges)) / np.diff(edges)
        middles = (edges[1:] + edges[:-1]) / 2
        panels.append(densities.Overlay(sampled.names[place], draws, edges, middles, density))
    return densities.overlays(panels, "closed form" if sampled.claims.closed else "Gibbs sampler")


def report(
    checked: page.Section, update: Update | None, table: pd.DataFrame, seed: int
) -> list[page.Block]:
    """Lay out a page around a check's own section."""
    blocks: list[page.Block] = [checked]
    if update:
        blocks.insert(0, page.Section("The update", _update_blocks(update)))
    if len(table):
        shown = table.drop(columns="check").round({"z": 1, "r_hat": 3, "ess": 0})
        listed = page.Table.of(shown, index=False)
        blocks.append(page.Section("Every comparison", [listed], folded=len(table) > 30))
    versions = ", ".join(f"{name} {version(name)}" for name in ("bnpost", "pymc", "arviz-stats"))
    return [*blocks, page.Paragraph(f"Seed {seed}; {versions}.", quiet=True)]


def _update_blocks(update: Update) -> list[page.Block]:
    from bnpost.report import densities

    prior, seen = update.prior, update.seen
    caption = "The observed share with its 95% confidence interval, and the posterior mean with "
    caption += "its 95% credible interval"
    after: Beta | Dirichlet
    if isinstance(prior, Beta):
        after = prior.update(**seen)
        curves = densities.beliefs({f"posterior, {after}": after, f"prior, {prior}": prior})
        shown: list[page.Block] = [
            page.Table.of(prior.estimates(**seen), caption),
            page.Figure(curves, "The belief about θ, the chance of a success, before and after."),
        ]
    else:
        after = prior.update(seen)
        rows = [
            [str(outcome), page.Bar(*row[:3]) if sum(seen.values()) else "", page.Bar(*row[3:])]
            for outcome, row in zip(seen, prior.estimates(seen).to_numpy(), strict=True)
        ]
        shown = [page.Table(["outcome", "classical", "bayesian"], rows, caption)]
    facts = {
        "Prior": repr(prior),
        "Seen": ", ".join(f"{name}: {numbers.plain(count)}" for name, count in seen.items()),
        "Posterior": repr(after),
        **({} if update.claim == after else {"Claimed": repr(update.claim)}),
        "Log evidence": numbers.plain(update.log_evidence),
    }
    return [page.Facts(facts), *shown]
