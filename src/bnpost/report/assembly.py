"""Gather what a report says, stage by stage, and write it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pandas as pd

from bnpost.core import progress
from bnpost.core.errors import BnpostError
from bnpost.core.files import PathLike
from bnpost.core.model import Model
from bnpost.core.wording import counted
from bnpost.display import page, tables
from bnpost.display.page import Section
from bnpost.display.words import Words
from bnpost.report import background, findings, highlights, panel, views
from bnpost.report.draft import CHECK, FIT, PREDICTION, Draft, questions
from bnpost.report.subject import Subject
from bnpost.results.check import Check
from bnpost.results.fit_check import FitCheck
from bnpost.results.noted import Shown

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Written:
    """A report that was written, its cross-check, and the refusal of any question in `later`."""

    path: Path
    check: Check | None
    refusal: BnpostError | None


def posterior_report(
    post: Subject,
    path: PathLike,
    *,
    answers: Iterable[object] = (),
    check: bool | Check = True,
    title: str | None = None,
    target: str | None = None,
    later: Mapping[str, Callable[[], object]] | None = None,
    seed: int | None = None,
) -> Written:
    """Write a posterior's report. `later` names more answers, to be worked out as stages."""
    destination, results = page.destination(path), _listed(answers)
    if not isinstance(check, bool | Check):
        raise BnpostError(f"check must be True, False or the result of check(), not {check!r}.")
    state, later = post._state, later or {}
    v = None if target is None else state.domain.id(target, "target")
    seed = state.setup.seed if seed is None else seed
    draft = Draft(post, destination, title, v)
    draft.begin()
    given = _first(results, Check) if isinstance(check, bool) else check
    checking = [CHECK] if given or check else []
    # What is there by now outlives even a process that is killed.
    draft.write([FIT, *later, *([] if v is None else [PREDICTION]), *checking])
    draft.check_fit(_first(results, FitCheck), seed)
    more = [draft.stages.run(name, work, quiet=False) for name, work in later.items()]
    draft.ask([*results, *filter(_is_result, more)])
    if checking:
        draft.cross_check(given, seed)
    draft.write([])
    draft.stages.finish()
    refusals = (draft.stages.refusals[name] for name in later if name in draft.stages.refusals)
    return Written(destination, draft.found.check, next(refusals, None))


def network_report(
    model: Model, path: PathLike, *, answers: Iterable[object] = (), title: str | None = None
) -> Path:
    """Write the report of a network whose tables are known, and return its path."""
    destination, words = page.destination(path), Words().knowing(model.domain.variables)
    asked = questions(words, _listed(answers))
    with progress.task("Writing the report"):
        blocks = [
            *findings.of_network(model, highlights.network_examples(model)),
            Section("The graph", views.structure(model.domain, model.dag, searchable=True)),
            panel.of_network(model),
            *asked,
            tables.section(highlights.known_tables(model), level=None),
            Section("The variables", [background.variables(model.domain)]),
            background.colophon({"Method": "structure and tables given; no cases"}),
        ]
        subtitle = f"A Bayesian network of {counted(len(model.domain), 'variable')}, as given"
        heading = "What the network says" if title is None else title
        return page.write(destination, heading, blocks, subtitle=subtitle)


def _listed(answers: object) -> list[object]:
    """Accept one result, several, or the dict that `marginals` returns."""
    if isinstance(answers, Mapping):
        results = list(answers.values())
    elif isinstance(answers, str | pd.DataFrame | pd.Series) or not isinstance(answers, Iterable):
        results = [] if answers is None else [answers]
    else:
        results = list(answers)
    for result in results:
        if not _is_result(result):
            raise BnpostError(
                "answers takes the results of query, effect, curve, marginals, explain, influence, "
                "information, uncertainty, sensitivity, check_fit and cross_validate, not a "
                f"{type(result).__name__}."
            )
    return results


def _is_result(result: object) -> bool:
    return isinstance(result, Shown | pd.DataFrame)


def _first(results: Iterable[object], kind: type[_Result]) -> _Result | None:
    return next((result for result in results if isinstance(result, kind)), None)
