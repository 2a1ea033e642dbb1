"""Lay out a cross-check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import pandas as pd

from bnpost.conjugate.beta import Beta
from bnpost.conjugate.dirichlet import Dirichlet
from bnpost.core import wording as numbers
from bnpost.display import answers, page
from bnpost.display.page import Block, Box, Figure, Paragraph, Section, Tone
from bnpost.display.samples import Samples
from bnpost.display.words import Words

_TONES: dict[str, Tone] = {"agree": "good", "inconclusive": "doubt", "disagree": "bad"}


@dataclass(frozen=True, eq=False)
class Update:
    """A user's own update: the prior, the count of each outcome, and the posterior claimed."""

    prior: Beta | Dirichlet
    seen: dict[Any, float]
    claim: Beta | Dirichlet
    log_evidence: float


def section(
    words: Words,
    verdict: str,
    summary: str,
    overview: pd.DataFrame,
    table: pd.DataFrame,
    samples: Sequence[Samples],
    notes: Sequence[str],
) -> Section:
    """Give the verdict and its grounds."""
    method = (
        "bnpost works out its results by formula. The cross-check gives the same prior and cases "
        "to other programs, which get there another way, and compares the two. It tests the "
        "arithmetic, and not whether the model suits the cases."
    )
    blocks: list[Block] = [
        Box(f"Verdict: {verdict}", [Paragraph(words.note(summary))], _TONES[verdict]),
        Paragraph(method),
    ]
    if len(table):
        worst = table.sort_values("z", key=abs, ascending=False, kind="stable")
        listed = answers.head(words, worst, 30)
        blocks += [
            answers.head(words, overview),
            *_plots([replace(each, name=words.text(each.name)) for each in samples]),
            Section("The comparisons that differ most", [listed], folded=True),
        ]
    return Section("The cross-check", [*blocks, *answers.notes(words, notes)])


def _plots(samples: Sequence[Samples]) -> Iterator[Block]:
    from bnpost.display import sample_plots

    if samples:
        forest = "The claim beside the sampler, for some of the probabilities. They should match."
        density = "What the sampler drew of the first, with the claimed distribution over it."
        ranks = "A line for each of the sampler's chains. If they agree, they stay in the band."
        yield page.Grid(
            [
                Figure(sample_plots.forest(samples), forest),
                Figure(sample_plots.densities(samples[:1]), density),
                Figure(sample_plots.ranks(samples[:1]), ranks),
            ]
        )


def whole(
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
    from bnpost.display import densities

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
