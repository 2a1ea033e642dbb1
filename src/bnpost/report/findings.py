"""The first screen, in plain words: what was found, how sure it is, and what to distrust."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bnpost.core.model import Model
from bnpost.core.timeline import present
from bnpost.core.wording import chance, counted, series
from bnpost.display.links import Pair
from bnpost.display.page import Block, Box, Items, Paragraph, Row
from bnpost.display.words import Words
from bnpost.families.state import PosteriorState
from bnpost.report import doubts, target
from bnpost.report.drivers import Drivers
from bnpost.report.profiles import Profile
from bnpost.results.check import Check
from bnpost.results.fit_check import FitCheck

_NEAR_CERTAIN = 0.95
_NO_TARGET = (
    "This page is about the table as a whole. For a page about one column, name that column as "
    "the target when the report is made: on the command line, with --target."
)


@dataclass(frozen=True, eq=False)
class Findings:
    """What the first screen of a posterior's report is written from. None was not done."""

    state: PosteriorState
    words: Words
    learned: bool  # False if one structure was given or selected
    pairs: Sequence[Pair]
    leader: float | None  # the probability of the leading structure and its equivalents
    thin_rows: tuple[int, int]  # the table rows with few cases, and all of them
    notes: Sequence[str]
    examples: Sequence[Profile] = ()
    target: str | None = None
    drivers: Drivers | None = None
    prediction: str = ""
    check: Check | None = None
    fit: FitCheck | None = None
    undone: Sequence[str] = ()  # stages that have no result

    @property
    def likely(self) -> list[Pair]:
        """The links that are more likely there than not."""
        return [pair for pair in self.pairs if pair.probability >= 0.5]

    @property
    def profiles(self) -> Sequence[Profile]:
        """The answers that the page leads with."""
        return self.drivers.every if self.drivers else self.examples


def of_posterior(findings: Findings) -> list[Block]:
    """Return the first screen. What would void the rest comes before it."""
    warnings = doubts.alarms(findings.words, findings.state, findings.check)
    sure = Box("How sure it is", [Items(list(_sureness(findings)))])
    distrust = Box("What to distrust", [Items(list(_doubts(findings)))], "doubt")
    if findings.drivers is None:
        found = Box("What was found", [Items(list(_found(findings)))], "good")
        how = [] if findings.target else [Paragraph(_NO_TARGET, quiet=True)]
        return [*warnings, Row([found, sure, distrust]), *how]
    name = findings.drivers.target.title
    meaning = (
        f"These are associations. They show what comes with {name}, and not what would happen to "
        "it if something were changed: two things can go together because a third drives both."
    )
    beside = Box(f"Predicting {name}", [Paragraph(findings.prediction), Paragraph(meaning)])
    return [*warnings, Row([target.summary(findings.drivers), beside]), Row([distrust, sure])]


def of_network(model: Model, examples: Sequence[Profile]) -> list[Block]:
    """Return the first screen for a network whose tables were given."""
    size = f"{counted(len(model.domain), 'variable')} by {counted(len(model.dag.edges), 'arrow')}"
    says = [f"The network joins {size}.", *map(target.sentence, examples)]
    given = (
        "Its probabilities are taken as given. This report does not test them against any cases, "
        "so it cannot say how sure they are, and shows no intervals."
    )
    distrust = Box("What to distrust", [Items([given, doubts.CAUSES])], "doubt")
    return [Row([Box("What it says", [Items(says)], "good"), distrust])]


def _found(findings: Findings) -> Iterator[str]:
    domain, likely = present(findings.state.domain), findings.likely
    size = f"{counted(len(likely), 'direct link')} among {counted(len(domain), 'variable')}"
    if not findings.learned:
        yield f"The graph was fixed, with {size}. The cases set their strengths."
    elif likely:
        yield f"The cases point to {size}."
    else:
        yield "The cases point to no direct link between any two variables."
    yield from map(target.sentence, findings.examples)
    linked = {name for pair in likely for name in (pair.parent, pair.child)}
    alone = [findings.words.title(name) for name in domain.states() if name not in linked]
    if likely and alone:
        yield f"With no likely link: {series(alone, most=4)}."


def _sureness(findings: Findings) -> Iterator[str]:
    text = "Figures and bars are the model's answers, and not counts of the cases."
    yield text if findings.learned else f"{text} They rest on the graph that was fixed."
    if findings.learned:
        yield from _structure_sureness(findings)
    fits = findings.fit is not None and not list(doubts.of_fit(findings.words, findings.fit))
    diagnostics = findings.state.learned.diagnostics
    sound = fits and (diagnostics is None or diagnostics.converged)
    shares = [each for each in findings.examples if each.focus is not None]
    if sound and shares and all(each.contradicted is None for each in findings.examples):
        values = np.vstack([each.values[list(each.ends)] for each in shares])
        margin = math.ceil(100 * np.abs(values[:, 1:] - values[:, :1]).max())
        yield (
            f"If the model is right, each percentage under “What was found” is, with 95% "
            f"probability, within {counted(margin, 'point')} of the truth."
        )
    if findings.check and findings.check.verdict == "agree":
        yield (
            "An independent program agrees with the arithmetic, on a sample of the figures of the "
            "most probable graph. That tests neither the choice of graph nor the model's fit."
        )
    if fits:
        yield "No pair of variables was flagged as fitting badly. A smaller misfit could go unseen."


def _structure_sureness(findings: Findings) -> Iterator[str]:
    likely = len(findings.likely)
    sure = sum(pair.probability >= _NEAR_CERTAIN for pair in findings.pairs)
    possible = sum(0.2 <= pair.probability < 0.5 for pair in findings.pairs)
    if likely:
        text = f"Every link is at least {_NEAR_CERTAIN:.0%} probable."
        if sure < likely:
            text = f"At least {_NEAR_CERTAIN:.0%} probable: {sure} of the "
            text += f"{counted(likely, 'likely link')}."
        text += f" Possible too, at 20 to 50%: {possible} more." if possible else ""
        if unsettled := sum(not pair.settled for pair in findings.likely):
            text += f" The data cannot tell the direction of {counted(unsettled, 'link')}."
        yield text
    elif possible:
        yield f"Still possible, at 20 to 50%: {counted(possible, 'link')}."
    if findings.leader is not None and findings.drivers is None:
        rivals = "" if findings.leader >= 0.5 else " The answers here average over its rivals too."
        yield (
            "The best pattern of links, which counts together all the graphs that differ from "
            f"it only in open directions, has a probability of {chance(findings.leader)}.{rivals}"
        )


def _doubts(findings: Findings) -> Iterator[str]:
    state, words = findings.state, findings.words
    yield from words.notes(state.cases.resemblance if state.cases else ())
    yield from list(filter(None, map(target.contradiction, findings.profiles)))[:2]
    if findings.fit:
        yield from doubts.of_fit(words, findings.fit)
    if findings.undone:
        yield f"Not done: {series([name[0].lower() + name[1:] for name in findings.undone])}."
    if findings.check is None:
        yield "The arithmetic was not cross-checked."
    elif findings.check.verdict == "inconclusive":
        yield "The cross-check could not confirm all of the arithmetic, though it found no fault."
    if findings.drivers is None:
        yield doubts.CAUSES
    yield from doubts.of_setup(words, state, learned=findings.learned)
    yield from doubts.of_cases(words, state, findings.thin_rows)
    if findings.notes:
        notes = counted(len(findings.notes), "note")
        yield f"See “Assumptions and notes” for {notes} on the method."
