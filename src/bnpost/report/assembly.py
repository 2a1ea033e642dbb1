"""Gather what a report says, and write it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import pandas as pd

from bnpost.core import progress
from bnpost.core.errors import BnpostError
from bnpost.core.files import PathLike
from bnpost.core.mixture import Ensemble
from bnpost.core.model import Model
from bnpost.core.wording import counted
from bnpost.display import answers as layout
from bnpost.display import links, page, tables
from bnpost.display.page import Block, Figure, Paragraph, Section
from bnpost.report import background, findings, highlights, panel, views
from bnpost.report.subject import Subject
from bnpost.results.check import Check
from bnpost.results.fit_check import FitCheck
from bnpost.results.noted import Shown

_LEADING = 8
_MOST_SHADED = 80

_Result = TypeVar("_Result")


def posterior_report(
    post: Subject,
    path: PathLike,
    *,
    answers: Iterable[object] = (),
    check: bool | Check = True,
    title: str | None = None,
) -> Path:
    """Write a posterior's report, and return its path."""
    target, results = page.destination(path), _listed(answers)
    if not isinstance(check, bool | Check):
        raise BnpostError(f"check must be True, False or the result of check(), not {check!r}.")
    questions = list(_questions(r for r in results if not isinstance(r, FitCheck | Check)))
    checked = _first(results, Check) if isinstance(check, bool) else check
    if checked is None and check:
        checked = post.check(seed=post._state.setup.seed)
    fit = _first(results, FitCheck) or _fit(post)
    state = post._state
    with progress.task("Writing the report"):
        pairs, (excerpts, thin_rows) = highlights.pairs(post), highlights.learned_tables(post)
        notes = [
            note for note in state.learned.notes if not state.cases or note not in state.cases.notes
        ]
        found = findings.Findings(
            state,
            learned=highlights.is_learned(post),
            pairs=pairs,
            contrasts=highlights.posterior_contrasts(post, pairs),
            leader=float(post.structures(1, equivalent=True)["probability"].iloc[0]),
            thin_rows=thin_rows,
            check=findings.Verdict(checked.verdict, checked.summary) if checked else None,
            missed=None if isinstance(fit, str) else fit.missed,
            notes=notes,
        )
        blocks = [
            *findings.of_posterior(found),
            _graph(post, pairs),
            panel.section(state.domain, post._ensemble, post._state.setup.seed),
            *questions,
            *_leading(post),
            tables.section(excerpts, panel.LEVEL),
            *_checks(post, fit, checked),
            Section("The data", background.data(state)),
            background.assumptions(state, notes),
            background.colophon(background.settings(state)),
        ]
        size = f"{counted(len(state.domain), 'variable')}, learned from {counted(state.n, 'case')}"
        heading = "What the cases show" if title is None else title
        return page.write(target, heading, blocks, subtitle=f"A Bayesian network of {size}")


def network_report(
    model: Model, path: PathLike, *, answers: Iterable[object] = (), title: str | None = None
) -> Path:
    """Write the report of a network whose tables are known, and return its path."""
    target, questions = page.destination(path), list(_questions(_listed(answers)))
    with progress.task("Writing the report"):
        blocks = [
            *findings.of_network(model, highlights.network_contrasts(model)),
            Section("The graph", views.structure(model.domain, model.dag)),
            panel.section(model.domain, Ensemble.of(model), seed=0),
            *questions,
            tables.section(highlights.known_tables(model), level=None),
            Section("The variables", [background.variables(model.domain)]),
            background.colophon({"Method": "structure and tables given; no cases"}),
        ]
        subtitle = f"A Bayesian network of {counted(len(model.domain), 'variable')}, as given"
        heading = "What the network says" if title is None else title
        return page.write(target, heading, blocks, subtitle=subtitle)


def _listed(answers: object) -> list[object]:
    """Accept one result, several, or the dict that `marginals` returns."""
    if isinstance(answers, Mapping):
        return list(answers.values())
    if isinstance(answers, str | pd.DataFrame | pd.Series) or not isinstance(answers, Iterable):
        return [] if answers is None else [answers]
    return list(answers)


def _first(results: Iterable[object], kind: type[_Result]) -> _Result | None:
    return next((result for result in results if isinstance(result, kind)), None)


def _questions(results: Iterable[object]) -> Iterator[Section]:
    if sections := [_section(each) for each in results]:
        yield Section("Questions asked", sections)


def _section(result: object) -> Section:
    if isinstance(result, Shown):
        return result._section()
    if isinstance(result, pd.DataFrame):
        return Section("A table", [layout.head(result, rows=layout.MAX_ROWS)])
    raise BnpostError(
        "answers takes the results of query, effect, marginals, explain, influence, information, "
        f"uncertainty, sensitivity, check_fit and cross_validate, not a {type(result).__name__}."
    )


def _fit(post: Subject) -> FitCheck | str:
    """Check the fit, or say why that cannot be done."""
    try:
        return post.check_fit(seed=post._state.setup.seed)
    except BnpostError as reason:
        return f"The fit was not checked. {reason}"


def _graph(post: Subject, pairs: Sequence[links.Pair]) -> Section:
    graph = highlights.graph(post, pairs)
    if not highlights.is_learned(post):
        listed = links.parent_table(post.variables, post.structures(1)["edges"].iloc[0])
        return Section("The graph", [links.picture(graph), listed])
    blocks = links.graph_with_pairs(graph, pairs)
    if len(post.variables) <= _MOST_SHADED:
        caption = "The probability of an arrow from each variable (row) to each other (column)."
        chart = Figure(views.posterior_plot(post, "edges"), f"{caption} Darker is more probable.")
        blocks.append(Section("Every arrow, as a chart", [chart], folded=True))
    return Section("The graph", blocks)


def _leading(post: Subject) -> Iterator[Section]:
    if not highlights.is_learned(post):
        return
    count = min(_LEADING, len(post._state.learned.ranking.dags))
    drawn = views.structure(post._state.domain, post._state.learned.ranking.dags[0])
    yield Section(
        "Leading structures",
        [
            Paragraph(
                "A structure is one complete choice of arrows. Every answer here averages over "
                "structures, each weighted by its probability. These are the most probable."
            ),
            links.leading(post.structures(count)),
            Section("The most probable structure", drawn, folded=True),
        ],
    )


def _checks(post: Subject, fit: FitCheck | str, checked: Check | None) -> Iterator[Section]:
    fitting: Sequence[Block] = [Paragraph(fit)] if isinstance(fit, str) else fit._section().blocks
    yield Section("Does the model fit?", fitting)
    if checked:
        yield checked._section()
    if diagnostics := post._state.learned.diagnostics:
        yield background.sampler(diagnostics)
