"""A posterior's page on its way: its stages, and the sections that they make."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bnpost.core import progress
from bnpost.display import answers as layout
from bnpost.display import page, tables
from bnpost.display.page import Block, Paragraph, Section
from bnpost.display.words import Words
from bnpost.report import background, drivers, findings, highlights, panel, target, views
from bnpost.report.profiles import LEVEL
from bnpost.report.stages import Stages
from bnpost.report.subject import Subject
from bnpost.results.check import Check
from bnpost.results.fit_check import FitCheck
from bnpost.results.held_out import CrossValidation
from bnpost.results.noted import Shown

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


class Draft:
    """A page on its way. It can be written after any stage."""

    def __init__(self, post: Subject, path: Path, title: str | None, v: int | None) -> None:
        self.post, self.path, self.target, self.stages = post, path, v, Stages()
        state = post._state
        self.target_name = None if v is None else state.domain.names[v]
        self.words = Words().knowing(state.domain.variables)
        self.sections: dict[str, Sequence[Block]] = {}
        self.questions: list[Block] = []
        name = None if v is None else state.domain.variables[v].title
        usual = "What the cases show" + (f" about {name}" if name else "")
        self.title = usual if title is None else str(title)
        self.found = findings.Findings(
            state,
            self.words,
            learned=highlights.is_learned(post),
            pairs=self.stages.run("Weighing the links", lambda: highlights.pairs(post)) or [],
            leader=None,
            thin_rows=(0, 0),
            notes=self.words.notes(background.method_notes(state)),
            target=name,
        )

    def _section(self, stage: str, work: Callable[[], Section]) -> None:
        if made := self.stages.run(stage, lambda: page.prepared(work())):
            self.sections[stage] = [made]

    def begin(self) -> None:
        """Run the stages that need no sampler."""
        post, words, pairs = self.post, self.words, self.found.pairs
        if self.target is not None:
            self._section(_TARGET, self._drivers)
        if self.found.drivers is None:
            examples = self.stages.run(
                "Choosing examples", lambda: highlights.examples(self._light(), pairs)
            )
            self.found = replace(self.found, examples=examples or ())
        if (ahead := post._outlook()) is not None:
            self._section(_FORECAST, lambda: ahead.forecast()._section(words, self.target_name))
        self._section(_GRAPH, lambda: views.graph_section(words, post, pairs))
        self._section(_PANEL, lambda: panel.of_posterior(post))
        if self.found.learned:
            self._section(_LEADING, self._leading)
        if post._state.setup.prior.tabular:
            self._section(_TABLES, self._tables)
        if diagnostics := post._state.learned.diagnostics:
            self._section(_SAMPLER, lambda: background.sampler(words, diagnostics))

    def _drivers(self) -> Section:
        assert self.target is not None
        found = drivers.of(light := self._light(), self.target)
        self.found = replace(self.found, drivers=found)
        return target.charts(light, found)

    def _light(self) -> Subject:
        light, notes = highlights.lightened(self.post)
        self.found = replace(self.found, notes=list(dict.fromkeys([*self.found.notes, *notes])))
        return light

    def _leading(self) -> Section:
        share = float(self.post.structures(1, equivalent=True)["probability"].iloc[0])
        self.found = replace(self.found, leader=share)
        return views.leading(self.words, self.post)

    def _tables(self) -> Section:
        excerpts, thin_rows = highlights.learned_tables(self.post)
        self.found = replace(self.found, thin_rows=thin_rows)
        return tables.section(excerpts, LEVEL)

    def check_fit(self, given: FitCheck | None, seed: int) -> None:
        """Check the fit, unless the user has."""

        def work() -> Section:
            self.found = replace(self.found, fit=(fit := given or self.post.check_fit(seed=seed)))
            return fit._section(self.words)

        self._section(FIT, work)

    def cross_check(self, given: Check | None, seed: int) -> None:
        """Run the cross-check, unless the user has."""

        def work() -> Section:
            check = given or self.post.check(seed=seed, target=self.target_name)
            self.found = replace(self.found, check=check)
            return check._section(self.words)

        self._section(CHECK, work)

    def ask(self, results: Sequence[object]) -> None:
        """Lay out the user's results, and test the prediction of the target unless one does."""
        own = None
        if (name := self.target_name) is not None:
            tests = (each for each in results if isinstance(each, CrossValidation))
            own = next((each for each in tests if each.target == name), None)

            def work() -> Section:
                scores = own or self.post._held_out(name)
                self.found = replace(self.found, prediction=scores._headline(self.words))
                return scores._section(self.words)

            self._section(PREDICTION, work)
        rest = [r for r in results if r is not own and not isinstance(r, FitCheck | Check)]
        made = self.stages.run("Laying out the questions", lambda: questions(self.words, rest))
        self.questions = made or []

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
                *findings.of_posterior(found),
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
        return self.words.note(self.stages.reason(stage))


def questions(words: Words, results: Iterable[object]) -> list[Block]:
    """Lay out the results that a user gave."""
    sections = [
        Section("A table", [layout.head(words, each, layout.MAX_ROWS)])
        if isinstance(each, pd.DataFrame)
        else each._section(words)
        for each in results
        if isinstance(each, Shown | pd.DataFrame)
    ]
    return [page.prepared(Section("Questions asked", sections))] if sections else []
