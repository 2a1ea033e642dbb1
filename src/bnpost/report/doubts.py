"""What a reader should distrust, in plain sentences."""

from collections.abc import Iterator

from bnpost.core.domain import MISSING
from bnpost.core.wording import counted, series
from bnpost.display.answers import FEW_CASES
from bnpost.display.page import Box, Paragraph
from bnpost.display.words import Words
from bnpost.families.state import PosteriorState
from bnpost.report import background
from bnpost.results.check import Check
from bnpost.results.fit_check import FitCheck

CAUSES = (
    "A link is not proof of cause, and nor is an arrow's direction. Read the arrows as causes only "
    "if no two variables share a cause that is left out of the model."
)
_NAMED = 3
_SUSPECT = 0.01  # a table's own p-value, before any allowance for the number of tables


def alarms(words: Words, state: PosteriorState, check: Check | None = None) -> Iterator[Box]:
    """Warn of chains that disagree, and of a cross-check that does."""
    diagnostics = state.learned.diagnostics
    if diagnostics and not diagnostics.converged:
        text = "The sampler was run several times over, and its runs (chains) have not settled on "
        text += "one result"
        if gap := diagnostics.edge_disagreement:
            text += f": on one arrow they are {100 * gap:.0f} percentage points apart"
        text += ". Treat every probability here as rough, and run it again with more draws."
        yield Box("Warning: the chains disagree", [Paragraph(text)], "bad")
    if check and check.verdict == "disagree":
        text = f"{words.note(check.summary)} Do not rely on these results until that is explained."
        yield Box("Warning: the cross-check disagrees", [Paragraph(text)], "bad")


def of_fit(words: Words, fit: FitCheck) -> Iterator[str]:
    """Name the pairs that fit worst, also those that are suspect and not flagged."""
    table = fit.table
    worst = table[table["flagged"] if fit.missed else table["p_value"] <= _SUSPECT]
    pairs = zip(worst["first"], worst["second"], strict=True)
    names = [" with ".join(map(words.title, filter(None, pair))) for pair in pairs]
    listed = "; ".join(names[:_NAMED])
    listed += f"; and {len(names) - _NAMED:,} more" if names[_NAMED:] else ""
    if fit.missed:
        yield f"The model does not fully reproduce {listed}. See “Does the model fit?”"
    elif names:
        yield f"Fitting worst, though chance could explain it among so many pairs: {listed}."


def of_setup(words: Words, state: PosteriorState, *, learned: bool) -> Iterator[str]:
    """Say what was taken for granted about the graph."""
    if not learned:
        yield "The intervals leave out any doubt about the graph itself."
    elif rules := background.constraints(words, state.setup.constraints):
        yield f"Assumed beforehand, not found: {'; '.join(rules)}."


def of_cases(words: Words, state: PosteriorState, thin_rows: tuple[int, int]) -> Iterator[str]:
    """Say what is missing from the cases, and what was decided about their columns."""
    if thin_rows[0]:
        yield (
            f"Fewer than {FEW_CASES} cases lie behind {thin_rows[0]:,} of the tables' "
            f"{counted(thin_rows[1], 'row')}, so answers about rare situations lean on the prior."
        )
    if (cases := state.cases) is None:
        return
    titles = [variable.title for variable in state.domain.variables]
    gaps = (cases.codes == MISSING).any(axis=0)
    if blank := [titles[i] for i in state.domain.declared if gaps[i] and i not in cases.hidden]:
        yield (
            f"Cells are blank in {series(blank, most=3)}. They are taken as missing at random: if "
            "a value's being blank depends on that value, the results are biased."
        )
    if hidden := [titles[i] for i in cases.hidden]:
        yield f"Never observed: {series(hidden)}. Hidden states have no fixed meaning."
    decisions = {
        "Cut into ranges": [v.title for v in state.domain.variables if background.is_cut(state, v)],
        "Left out": [name for name, _ in cases.reading.left_out],
    }
    if said := [f"{what}: {series(names, most=4)}." for what, names in decisions.items() if names]:
        yield " ".join(said)
