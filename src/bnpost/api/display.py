"""Show any result as blocks: in a notebook, and among a report's questions."""

import pandas as pd

from bnpost.api import highlights
from bnpost.api.check import Check
from bnpost.api.network import Network
from bnpost.api.posterior import Posterior
from bnpost.api.predictive import FitCheck
from bnpost.api.sensitivity import Sensitivity
from bnpost.api.structure import Structure
from bnpost.core.errors import BnpostError
from bnpost.core.wording import chance
from bnpost.report import answers, background, findings, links, page, tables
from bnpost.report.page import Block, Box, Facts, Figure, Paragraph, Section, Tone
from bnpost.results.answer import Answer, Effect
from bnpost.results.diagnosis import Diagnosis, Explanation
from bnpost.results.held_out import CrossValidation

_TONES: dict[str, Tone] = {"agree": "good", "inconclusive": "doubt", "disagree": "bad"}


def html(subject: object) -> str:
    """Return what a notebook shows for a model or a result."""
    if isinstance(subject, Posterior):
        return page.fragment(_posterior(subject))
    if isinstance(subject, Network):
        listed = tables.section(highlights.known_tables(subject._model), level=None)
        folded = Section(listed.title, listed.blocks, folded=True)
        return page.fragment([*_structure(subject.structure), folded])
    if isinstance(subject, Structure):
        return page.fragment(_structure(subject))
    return page.fragment([result(subject)])


def result(subject: object) -> Section:
    """Lay out the result of a question or of a check."""
    match subject:
        case Answer():
            table = answers.distribution(subject.table, subject.level)
            return Section(subject.title, [table, *answers.notes(subject.notes)])
        case Effect():
            blocks = answers.effect(subject.table, subject.baseline, subject.no_path, subject.level)
            chart = Figure(subject.plot(), "Each bar is a change, and a dark line its interval.")
            return Section(subject.title, [*blocks, chart, *answers.notes(subject.notes)])
        case Diagnosis():
            blocks = answers.diagnosis(subject.table, whole=isinstance(subject, Explanation))
            return Section(subject.title, [*blocks, *answers.notes(subject.notes)])
        case Sensitivity():
            return _sensitivity(subject)
        case CrossValidation():
            return _validation(subject)
        case FitCheck():
            return _fit(subject)
        case Check():
            return _check(subject)
        case pd.DataFrame():
            return Section("A table", [answers.head(subject, rows=answers.MAX_ROWS)])
    raise BnpostError(
        "answers takes the results of query, effect, marginals, explain, influence, information, "
        f"uncertainty, sensitivity, check_fit and cross_validate, not a {type(subject).__name__}."
    )


def _structure(structure: Structure) -> list[Block]:
    graph = structure.variables, structure.edges
    drawn = links.picture(links.plain_graph(*graph))
    return [drawn, links.parent_table(*graph), *answers.notes(structure.notes)]


def _posterior(post: Posterior) -> list[Block]:
    pairs = highlights.pairs(post)
    return [
        *findings.alarms(post._state),
        Facts(background.settings(post._state)),
        *links.graph_with_pairs(
            highlights.graph(post, pairs), pairs if highlights.is_learned(post) else []
        ),
        *answers.notes(post.notes),
    ]


def _sensitivity(moves: Sensitivity) -> Section:
    table = moves.table
    text = (
        "The structure was learned again with the prior counted as more or fewer imagined cases "
        "(its equivalent sample size). An arrow whose probability moves much rests on the prior."
    )
    shown = table.map(chance).rename(columns=lambda size: f"size {size:g}")
    chart = Figure(moves.plot(), "The probability of the arrows that move most, at each size.")
    blocks = [Paragraph(text), chart, answers.head(shown), *answers.notes(moves.notes)]
    return Section("How much does the prior matter?", blocks)


def _validation(scores: CrossValidation) -> Section:
    caption = "Calibration. Where the probabilities can be trusted, the points lie on the diagonal."
    folds = Section("Each fold", [answers.head(scores.folds, rows=answers.MAX_ROWS)], folded=True)
    blocks: list[Block] = [Paragraph(scores.summary), Figure(scores.plot(), caption), folds]
    title = f"How well is {scores.target} predicted in new cases?"
    return Section(title, [*blocks, *answers.notes(scores.notes)])


def _fit(fit: FitCheck) -> Section:
    caption = (
        "Cases were simulated from the model and counted, one or two variables at a time. These "
        "are the counts that differ most from the real ones. A mark beyond its grey bar is more "
        "than chance explains."
    )
    worst = answers.head(fit.table[["first", "second", "flagged", "cell", "observed", "predicted"]])
    cells = Section("The cell that is furthest off in each", [worst], folded=True)
    blocks: list[Block] = [Paragraph(fit.summary), Figure(fit.plot(), caption), cells]
    return Section("Does the model fit?", [*blocks, *answers.notes(fit.notes)])


def _check(check: Check) -> Section:
    method = (
        "bnpost works out its results by formula. The cross-check gives the same prior and cases "
        "to other programs, which get there another way, and compares the two."
    )
    blocks: list[Block] = [
        Box(f"Verdict: {check.verdict}", [Paragraph(check.summary)], _TONES[check.verdict]),
        Paragraph(method),
    ]
    if len(table := check.table):
        caption = "What the sampler drew, with the claimed distribution over it. They should match."
        worst = table.sort_values("z", key=abs, ascending=False, kind="stable")
        blocks += [
            answers.head(check.overview),
            Figure(check.plot(), caption),
            Section("The comparisons that differ most", [answers.head(worst, 30)], folded=True),
        ]
    return Section("The cross-check", [*blocks, *answers.notes(check.notes)])
