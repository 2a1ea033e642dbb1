"""Gather what a report says. `bnpost.report` lays it out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from bnpost.api import display, highlights
from bnpost.api.check import Check
from bnpost.api.predictive import FitCheck
from bnpost.core import progress
from bnpost.core.errors import BnpostError
from bnpost.core.files import PathLike
from bnpost.core.wording import counted
from bnpost.report import background, findings, links, page, panel, tables
from bnpost.report.page import Block, Figure, Paragraph, Section

if TYPE_CHECKING:
    from bnpost.api.network import Network
    from bnpost.api.posterior import Posterior

_LEADING = 8
_MOST_SHADED = 80

_Result = TypeVar("_Result")


def posterior_report(
    post: Posterior,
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
        checked = post.check(seed=post.seed)
    fit = _first(results, FitCheck) or _fit(post)
    state = post._state
    with progress.task("Writing the report"):
        pairs, (excerpts, thin_rows) = highlights.pairs(post), highlights.learned_tables(post)
        notes = [note for note in post.notes if not state.cases or note not in state.cases.notes]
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
            panel.section(state.domain, post._ensemble, post.seed),
            *questions,
            *_leading(post),
            tables.section(excerpts, panel.LEVEL),
            *_checks(post, fit, checked),
            Section("The data", background.data(state)),
            background.assumptions(state, notes),
            background.colophon(background.settings(state)),
        ]
        size = f"{counted(len(state.domain), 'variable')}, learned from {counted(post.n, 'case')}"
        heading = "What the cases show" if title is None else title
        return page.write(target, heading, blocks, subtitle=f"A Bayesian network of {size}")


def network_report(
    net: Network, path: PathLike, *, answers: Iterable[object] = (), title: str | None = None
) -> Path:
    """Write the report of a network whose tables are known, and return its path."""
    target, questions = page.destination(path), list(_questions(_listed(answers)))
    model, graph = net._model, (net.variables, net.structure.edges)
    with progress.task("Writing the report"):
        blocks = [
            *findings.of_network(model, highlights.network_contrasts(model)),
            Section(
                "The graph", [links.picture(links.plain_graph(*graph)), links.parent_table(*graph)]
            ),
            panel.section(model.domain, net._ensemble, seed=0),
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
    if sections := [display.result(each) for each in results]:
        yield Section("Questions asked", sections)


def _fit(post: Posterior) -> FitCheck | str:
    """Check the fit, or say why that cannot be done."""
    try:
        return post.check_fit(seed=post.seed)
    except BnpostError as reason:
        return f"The fit was not checked. {reason}"


def _graph(post: Posterior, pairs: Sequence[links.Pair]) -> Section:
    graph = highlights.graph(post, pairs)
    if not highlights.is_learned(post):
        listed = links.parent_table(post.variables, post.best.edges)
        return Section("The graph", [links.picture(graph), listed])
    blocks = links.graph_with_pairs(graph, pairs)
    if len(post.variables) <= _MOST_SHADED:
        caption = "The probability of an arrow from each variable (row) to each other (column)."
        chart = Figure(post.plot(kind="edges"), f"{caption} Darker is more probable.")
        blocks.append(Section("Every arrow, as a chart", [chart], folded=True))
    return Section("The graph", blocks)


def _leading(post: Posterior) -> Iterator[Section]:
    if not highlights.is_learned(post):
        return
    count = min(_LEADING, len(post._state.learned.ranking.dags))
    best = post.variables, post.best.edges
    drawn = [links.picture(links.plain_graph(*best)), links.parent_table(*best)]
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


def _checks(post: Posterior, fit: FitCheck | str, checked: Check | None) -> Iterator[Section]:
    fitting: Sequence[Block] = (
        [Paragraph(fit)] if isinstance(fit, str) else display.result(fit).blocks
    )
    yield Section("Does the model fit?", fitting)
    if checked:
        yield display.result(checked)
    if diagnostics := post._state.learned.diagnostics:
        yield background.sampler(diagnostics)
