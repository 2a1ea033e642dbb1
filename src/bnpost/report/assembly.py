"""Gather what a report says, stage by stage, and write it.

A stage that is refused, fails or is interrupted leaves its reason on the page, and the rest stands.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from bnpost.core import files, progress
from bnpost.core.errors import BnpostError, BnpostWarning, warn, was_interrupted
from bnpost.core.files import PathLike
from bnpost.core.notes import Words
from bnpost.core.parallel import beside
from bnpost.core.wording import counted
from bnpost.models.protocol import FittedModel
from bnpost.questions.effect import Effect
from bnpost.questions.forecast import Forecaster
from bnpost.render import page
from bnpost.render.page import LEVEL, Block, Paragraph, Section
from bnpost.render.results import MAX_ROWS, Shown, head, table_section
from bnpost.report import background, highlights, nuances, panel, profiles, summary, target, views
from bnpost.report.subject import Subject
from bnpost.validation.cross_check import Check
from bnpost.validation.fit_check import FitCheck
from bnpost.validation.held_out import CrossValidation

_Result = TypeVar("_Result")

_TARGET, _GRAPH, _PANEL = "Studying the target", "Drawing the graph", "Packing the panel"
_TABLES, _LEADING, _FORECAST = "Listing the tables", "Ranking the structures", "Forecasting"
_SAMPLER = "Plotting the chains"
FIT, PREDICTION, CHECK = "Checking the fit", "Testing the predictions", "Cross-checking"
# The stages that have a section, in the order of the page, and its title if it stays empty.
_ORDER = {
    _TARGET: "The target, variable by variable",
    PREDICTION: "How well is the target predicted?",
    _FORECAST: "The forecast",
    _GRAPH: "The graph",
    _PANEL: "Ask the report",
    _LEADING: "Leading structures",
    _TABLES: "Tables",
    FIT: "Does the model fit?",
    CHECK: "The cross-check",
    _SAMPLER: "The sampler",
}


@dataclass(frozen=True)
class Written:
    """A report that was written, its cross-check, and the refusal of any question in `later`."""

    path: Path
    check: Check | None
    refusal: BnpostError | None
    crashed: Sequence[str] = ()  # the stages that a fault stopped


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
    destination, results = files.destination(path), _listed(answers)
    if not isinstance(check, bool | Check):
        raise BnpostError(f"check must be True, False or the result of check(), not {check!r}.")
    state, later = post._state, later or {}
    v = None if target is None else state.domain.id(target, "target")
    seed = state.setup.seed if seed is None else seed
    given = _first(results, Check) if isinstance(check, bool) else check
    checking = [CHECK] if given or check else []
    tests = (each for each in results if isinstance(each, CrossValidation))
    own = next((each for each in tests if each.target == target), None)
    with ExitStack() as processes:
        draft = Draft(post, destination, title, v, Stages(processes))
        checked = draft.cross_check(given, seed) if checking else None
        tested = None if target is None else draft.test(target, own)
        packed = draft.begin()
        # What is there by now outlives even a process that is killed.
        draft.write([_PANEL, FIT, *later, *([] if v is None else [PREDICTION]), *checking])
        draft.check_fit(_first(results, FitCheck), seed)
        more = [draft.stages.run(name, work, quiet=False) for name, work in later.items()]
        draft.ask([each for each in (*results, *filter(_is_result, more)) if each is not own])
        for collect in filter(None, (packed, tested, checked)):
            collect()
    draft.write([])
    draft.stages.finish()
    refusals = (draft.stages.refusals[name] for name in later if name in draft.stages.refusals)
    return Written(destination, draft.found.check, next(refusals, None), [*draft.stages.faults])


def network_report(
    model: FittedModel, path: PathLike, *, answers: Iterable[object] = (), title: str | None = None
) -> Path:
    """Write the report of a network whose tables are known, and return its path."""
    destination, words = files.destination(path), Words().knowing(model.domain.variables)
    dag = model.graphs().dag(0)
    asked = questions(words, _listed(answers))
    with progress.task("Writing the report"):
        blocks = [
            *summary.of_network(model, highlights.network_examples(model)),
            Section("The graph", views.structure(model.domain, dag, searchable=True)),
            panel.section(model),
            *asked,
            table_section(model.excerpts(), level=None),
            Section("The variables", [background.variables(model.domain)]),
            background.colophon({"Method": "structure and tables given; no cases"}),
        ]
        subtitle = f"A Bayesian network of {counted(len(model.domain), 'variable')}, as given"
        heading = "What the network says" if title is None else title
        return page.write(destination, heading, blocks, subtitle=subtitle)


class Stages:
    """Remembers why each stage that gave no result gave none."""

    def __init__(self, processes: ExitStack) -> None:
        self.processes = processes
        self.reasons: dict[str, str] = {}
        self.refusals: dict[str, BnpostError] = {}
        self.faults: dict[str, Exception] = {}
        self.interruption: KeyboardInterrupt | None = None

    def run(self, name: str, work: Callable[[], _Result], *, quiet: bool = True) -> _Result | None:
        """Return the result of a stage, or None. After Ctrl-C no further stage starts.

        A `quiet` stage asks the report's own questions, whose doubts go on the page.
        """
        try:
            if self.interruption is None:
                with progress.task(name), warnings.catch_warnings():
                    if quiet:
                        warnings.simplefilter("ignore", BnpostWarning)
                    return work()
        except KeyboardInterrupt as interruption:
            self.interruption = interruption
        except BnpostError as refusal:
            self.reasons[name], self.refusals[name] = str(refusal), refusal
            return None
        except Exception as fault:
            if was_interrupted(fault):
                self.interruption = KeyboardInterrupt()
                return self.run(name, work)
            self.faults[name] = fault
            memory = isinstance(fault, MemoryError)
            self.reasons[name] = "Memory ran out." if memory else "A fault in bnpost stopped it."
            warn(f"{name} failed, and the report goes without it: {fault!r}")
            return None
        self.reasons[name] = "The work was interrupted."
        return None

    def start(self, name: str, work: Callable[[], _Result]) -> Callable[[], _Result | None]:
        """Start a stage beside the others, and return the function that waits for it."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BnpostWarning)
            result = work if self.interruption else self.processes.enter_context(beside(work))
        return partial(self.run, name, result)

    def reason(self, name: str) -> str:
        """Say why a stage has no result."""
        return self.reasons.get(name, "This page was saved before that stage had run.")

    def finish(self) -> None:
        """Pass on an interruption, now that the page is safe."""
        if self.interruption is not None:
            raise self.interruption


class Draft:
    """A page on its way. It can be written after any stage."""

    def __init__(
        self, post: Subject, path: Path, title: str | None, v: int | None, stages: Stages
    ) -> None:
        self.post, self.path, self.target, self.stages = post, path, v, stages
        state = post._state
        self.target_name = None if v is None else state.domain.names[v]
        self.words = Words().knowing(state.domain.variables)
        self.sections: dict[str, Sequence[Block]] = {}
        self.questions: list[Block] = []
        name = None if v is None else state.domain.variables[v].title
        usual = "What the cases show" + (f" about {name}" if name else "")
        self.title = usual if title is None else str(title)
        self.found = summary.Summary(
            state,
            self.words,
            learned=highlights.is_learned(post),
            pairs=[],
            leader=None,
            thin_rows=(0, 0),
            notes=self.words.notes(background.method_notes(post._model)),
            target=name,
            oddities=self.words.notes(
                state.setup.prior.oddities(state.cases) if state.cases else ()
            ),
        )

    def _section(self, stage: str, work: Callable[[], Section]) -> None:
        if made := self.stages.run(stage, lambda: page.prepared(work())):
            self.sections[stage] = [made]

    def begin(self) -> Callable[[], None]:
        """Run the stages that need no sampler. Return what waits for the panel."""
        post, words = self.post, self.words
        pairs = self.stages.run("Weighing the links", lambda: highlights.pairs(post)) or []
        self.found = replace(self.found, pairs=pairs)
        if self.target is not None:
            self._section(_TARGET, self._drivers)
        if self.found.drivers is None:
            examples = self.stages.run(
                "Choosing examples", lambda: highlights.examples(post, pairs)
            )
            self.found = replace(self.found, examples=examples or ())
        packed = self.stages.start(_PANEL, partial(panel.section, post._model, self.found))
        if (ahead := post._outlook()) is not None:
            self._section(_FORECAST, partial(self._forecast, ahead))
        self._section(_GRAPH, lambda: views.graph_section(words, post, pairs))
        if self.found.learned:
            self._section(_LEADING, self._leading)
        if excerpts := self.stages.run(_TABLES, post._model.excerpts):
            thin = sum(each.thin for each in excerpts), sum(each.height for each in excerpts)
            self.found = replace(self.found, thin_rows=thin)
            self._section(_TABLES, lambda: table_section(excerpts, LEVEL))
        if diagnostics := post._state.learned.diagnostics:
            self._section(_SAMPLER, lambda: background.sampler(diagnostics))

        def collect() -> None:
            if asking := packed():
                self.sections[_PANEL] = [asking]

        return collect

    def _drivers(self) -> Section:
        assert self.target is not None
        found = profiles.drivers_of(self.post, self.target)
        self.found = replace(self.found, drivers=found)
        self.found = replace(self.found, nuances=nuances.nuances(self.post, found))
        return target.charts(self.post, found)

    def _forecast(self, ahead: Forecaster) -> Section:
        found = ahead.forecast()
        self.found = replace(self.found, outlook=found._headlines(self.target_name))
        return found._section(self.words, self.target_name)

    def _leading(self) -> Section:
        share = float(self.post.structures(1, equivalent=True)["probability"].iloc[0])
        self.found = replace(self.found, leader=share)
        return views.leading(self.words, self.post)

    def check_fit(self, given: FitCheck | None, seed: int) -> None:
        """Check the fit, unless the user has."""

        def work() -> Section:
            self.found = replace(self.found, fit=(fit := given or self.post.check_fit(seed=seed)))
            return fit._section(self.words)

        self._section(FIT, work)

    def cross_check(self, given: Check | None, seed: int) -> Callable[[], None]:
        """Start the cross-check, unless the user has run it."""

        def work() -> tuple[Check, Section]:
            check = given or self.post.check(seed=seed, target=self.target_name)
            return check, page.prepared(check._section(self.words))

        return self._started(CHECK, "check", work)

    def test(self, name: str, given: CrossValidation | None) -> Callable[[], None]:
        """Start to test the prediction of the target, unless the user has."""

        def work() -> tuple[str, Section]:
            scores = given or self.post._held_out(name)
            return scores._headline(self.words), page.prepared(scores._section(self.words))

        return self._started(PREDICTION, "prediction", work)

    def _started(
        self, stage: str, field: str, work: Callable[[], tuple[Any, Section]]
    ) -> Callable[[], None]:
        """Return what waits for a stage's part of the summary, and for its section."""
        result = self.stages.start(stage, work)

        def collect() -> None:
            if made := result():
                self.found = replace(self.found, **{field: made[0]})
                self.sections[stage] = [made[1]]

        return collect

    def ask(self, results: Sequence[object]) -> None:
        """Lay out the user's results."""
        rest = [each for each in results if not isinstance(each, FitCheck | Check)]
        made = self.stages.run("Laying out the questions", lambda: questions(self.words, rest))
        self.questions = made or []
        effects = (each for each in rest if made and isinstance(each, Effect))
        self.found = replace(
            self.found, effects=[each._headline(self.words) for each in effects][:3]
        )

    def write(self, waiting: Sequence[str]) -> None:
        """Write the page as it stands. `waiting` names the stages that are still to come."""
        state, undone = self.post._state, list(dict.fromkeys([*self.stages.reasons, *waiting]))
        found = replace(
            self.found,
            undone=[name for name in undone if name != CHECK],
            prediction=self.found.prediction or f"This was not tested. {self._why(PREDICTION)}",
        )
        with progress.task("Writing the report"):
            others = [f"{name} was not done. {self._why(name)}" for name in undone]
            blocks = [
                *summary.of_posterior(found),
                *self._body(undone),
                Section("The data", background.data(self.words, state)),
                background.assumptions(state, [*found.notes, *others]),
                background.colophon(background.settings(self.words, state)),
            ]
            page.write(self.path, self.title, blocks, subtitle=background.subtitle(state))

    def _body(self, undone: Sequence[str]) -> Iterator[Block]:
        for stage, title in _ORDER.items():
            if stage in undone:
                yield Section(title, [Paragraph(f"This was not run. {self._why(stage)}")])
            yield from self.sections.get(stage, ())
            if stage == _PANEL:
                yield from self.questions

    def _why(self, stage: str) -> str:
        return self.stages.reason(stage)


def questions(words: Words, results: Iterable[object]) -> list[Block]:
    """Lay out the results that a user gave."""
    sections = [
        Section("A table", [head(words, each, MAX_ROWS)])
        if isinstance(each, pd.DataFrame)
        else each._section(words)
        for each in results
        if isinstance(each, Shown | pd.DataFrame)
    ]
    return [page.prepared(Section("Questions asked", sections))] if sections else []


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
                "answers takes Estimates, and the results of query, effect, mediation, curve, "
                "marginals, explain, influence, information, uncertainty, sensitivity, check_fit "
                "and cross_validate, not a "
                f"{type(result).__name__}."
            )
    return results


def _is_result(result: object) -> bool:
    return isinstance(result, Shown | pd.DataFrame)


def _first(results: Iterable[object], kind: type[_Result]) -> _Result | None:
    return next((result for result in results if isinstance(result, kind)), None)
