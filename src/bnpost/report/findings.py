"""The first screen, in plain words: what was found, how sure it is, and what to distrust."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bnpost.core.domain import MISSING, State
from bnpost.core.model import Model
from bnpost.core.wording import chance, counted, percent, series
from bnpost.display.links import Pair
from bnpost.display.page import Block, Box, Items, Paragraph, Row
from bnpost.families.state import PosteriorState
from bnpost.report import background

FEW_CASES = 5
_NEAR_CERTAIN = 0.95
_CAUSES = (
    "A link is not proof of cause. Read the arrows as causes only if no two variables share a "
    "cause that is left out of the model."
)


@dataclass(frozen=True)
class Contrast:
    """How far one state's probability moves between two states of a linked variable."""

    target: str
    state: State
    given: str
    high: tuple[State, float]  # the state seen, and the probability that follows
    low: tuple[State, float]
    margin: float  # the furthest that an end of a 95% interval lies from either probability

    def sentence(self) -> str:
        """Say it in words."""
        return (
            f"Where {self.given} is {self.high[0]}, the chance that {self.target} is {self.state} "
            f"comes to {percent(self.high[1])}; where {self.given} is {self.low[0]}, "
            f"{percent(self.low[1])}."
        )


@dataclass(frozen=True)
class Verdict:
    """What a check concluded, as a word and as sentences."""

    word: str
    summary: str


@dataclass(frozen=True, eq=False)
class Findings:
    """What the first screen of a posterior's report is written from."""

    belief: PosteriorState
    learned: bool  # False if one structure was given or selected
    pairs: Sequence[Pair]
    contrasts: Sequence[Contrast]
    leader: float  # the probability of the leading structure and its equivalents
    thin_rows: tuple[int, int]  # the table rows with few cases, and all of them
    check: Verdict | None
    missed: Sequence[Sequence[str]] | None  # the tables that misfit; None if none was checked
    notes: Sequence[str]

    @property
    def likely(self) -> list[Pair]:
        """The links that are more likely there than not."""
        return [pair for pair in self.pairs if pair.probability >= 0.5]


def of_posterior(findings: Findings) -> list[Block]:
    """Return the first screen. What would void the rest comes before it."""
    return [
        *alarms(findings.belief, findings.check),
        Row(
            [
                Box("What was found", [Items(list(_found(findings)))], "good"),
                Box("How sure it is", [Items(list(_sureness(findings)))]),
                Box("What to distrust", [Items(list(_doubts(findings)))], "doubt"),
            ]
        ),
    ]


def of_network(model: Model, contrasts: Sequence[Contrast]) -> list[Block]:
    """Return the first screen for a network whose tables were given."""
    size = f"{counted(len(model.domain), 'variable')} by {counted(len(model.dag.edges), 'arrow')}"
    says = [f"The network joins {size}.", *(contrast.sentence() for contrast in contrasts)]
    doubts = [
        "Its probabilities are taken as given. This report does not test them against any cases, "
        "so it cannot say how sure they are, and shows no intervals.",
        _CAUSES,
    ]
    boxes = (
        Box("What it says", [Items(says)], "good"),
        Box("What to distrust", [Items(doubts)], "doubt"),
    )
    return [Row(boxes)]


def alarms(belief: PosteriorState, check: Verdict | None = None) -> Iterator[Box]:
    """Warn of chains that disagree, and of a cross-check that does."""
    diagnostics = belief.learned.diagnostics
    if diagnostics and not diagnostics.converged:
        text = "The sampler was run several times over, and its runs (chains) have not settled on "
        text += "one result"
        if gap := diagnostics.edge_disagreement:
            text += f": on one arrow they are {100 * gap:.0f} percentage points apart"
        text += ". Treat every probability here as rough, and run it again with more draws."
        yield Box("Warning: the chains disagree", [Paragraph(text)], "bad")
    if check and check.word == "disagree":
        text = f"{check.summary} Do not rely on these results until that is explained."
        yield Box("Warning: the cross-check disagrees", [Paragraph(text)], "bad")


def _found(findings: Findings) -> Iterator[str]:
    domain, likely = findings.belief.domain, findings.likely
    size = f"{counted(len(likely), 'direct link')} among {counted(len(domain), 'variable')}"
    if not findings.learned:
        yield f"The graph was fixed, with {size}. The cases set their strengths."
    elif likely:
        yield f"The cases point to {size}."
    else:
        yield "The cases point to no direct link between any two variables."
    yield from (contrast.sentence() for contrast in findings.contrasts)
    linked = {name for pair in likely for name in (pair.parent, pair.child)}
    if likely and (alone := [name for name in domain.states() if name not in linked]):
        yield f"With no likely link: {series(alone, most=4)}."


def _sureness(findings: Findings) -> Iterator[str]:
    if findings.learned:
        yield from _structure_sureness(findings)
    else:
        yield f"The figures rest on {counted(findings.belief.n, 'case')}, and on that graph."
    if findings.contrasts:
        margin = math.ceil(100 * max(contrast.margin for contrast in findings.contrasts))
        yield (
            f"Each percentage under “What was found” is, with 95% probability, within "
            f"{counted(margin, 'point')} of the truth."
        )
    if findings.check and findings.check.word == "agree":
        yield "The arithmetic was cross-checked by an independent method, and they agree."
    if findings.missed is not None and not findings.missed:
        yield "The model reproduces the patterns in the cases, two variables at a time."


def _structure_sureness(findings: Findings) -> Iterator[str]:
    likely = len(findings.likely)
    sure = sum(pair.probability >= _NEAR_CERTAIN for pair in findings.pairs)
    possible = sum(0.2 <= pair.probability < 0.5 for pair in findings.pairs)
    if likely:
        text = f"Every link is at least {_NEAR_CERTAIN:.0%} probable."
        if sure < likely:
            text = (
                f"At least {_NEAR_CERTAIN:.0%} probable: {sure} of the {counted(likely, 'link')}."
            )
            text += f" Only more likely than not: {likely - sure}."
        yield text + (f" Possible too, at 20 to 50%: {possible} more." if possible else "")
    elif possible:
        yield f"Still possible, at 20 to 50%: {counted(possible, 'link')}."
    if findings.leader >= 0.5:
        yield f"One pattern of links stands out, with a probability of {chance(findings.leader)}."
    else:
        yield (
            f"No one pattern of links stands out: the best has a probability of "
            f"{chance(findings.leader)}. The answers here average over the rivals."
        )
    if unsettled := sum(not pair.settled for pair in findings.likely):
        yield f"The data cannot tell the direction of {counted(unsettled, 'link')}."


def _doubts(findings: Findings) -> Iterator[str]:
    belief = findings.belief
    if findings.missed:
        names, *others = findings.missed
        worst = (
            f"how {' and '.join(names)} go together" if names[1:] else f"the spread of {names[0]}"
        )
        more = f", nor {counted(len(others), 'other pattern')}" if others else ""
        yield f"The model does not fully reproduce {worst}{more}. See “Does the model fit?”"
    if findings.check is None:
        yield "The arithmetic was not cross-checked."
    elif findings.check.word == "inconclusive":
        yield "The cross-check could not confirm all of the arithmetic, though it found no fault."
    yield _CAUSES
    if not findings.learned:
        yield "The intervals leave out any doubt about the graph itself."
    elif rules := background.constraints(belief.setup.constraints):
        yield f"Assumed beforehand, not found: {'; '.join(rules)}."
    yield from _doubts_of_cases(belief)
    if (thin := findings.thin_rows)[0]:
        yield (
            f"Fewer than {FEW_CASES} cases lie behind {thin[0]:,} of the tables' "
            f"{counted(thin[1], 'row')}, so answers about rare situations lean on the prior."
        )
    if findings.notes:
        notes = counted(len(findings.notes), "note")
        yield f"See “Assumptions and notes” for {notes} on the method."


def _doubts_of_cases(belief: PosteriorState) -> Iterator[str]:
    if (cases := belief.cases) is None:
        return
    domain = belief.domain
    gaps = (cases.codes == MISSING).any(axis=0)
    if blank := [domain.names[i] for i in domain.declared if gaps[i] and i not in cases.hidden]:
        yield (
            f"Cells are blank in {series(blank, most=3)}. They are taken as missing at random: if "
            "a value's being blank depends on that value, the results are biased."
        )
    if hidden := [domain.names[i] for i in cases.hidden]:
        yield f"Never observed: {series(hidden)}. Hidden states have no fixed meaning."
    decisions = {
        "Cut into ranges": [variable.name for variable in domain.variables if variable.bins],
        "Left out": [name for name, _ in cases.reading.left_out],
    }
    if said := [f"{what}: {series(names, most=4)}." for what, names in decisions.items() if names]:
        yield " ".join(said)
