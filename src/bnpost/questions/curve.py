"""`curve`: one target across the values of another variable. `effect` varies its cause so too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bnpost.core.arrays import Floats
from bnpost.core.domain import State, Variable
from bnpost.core.errors import BnpostError
from bnpost.core.evidence import Finding, refuse_several
from bnpost.core.notes import Name, Notes, Phrase, Words, word
from bnpost.core.support import Support
from bnpost.core.wording import is_number
from bnpost.models.distribution import Distribution, bounds
from bnpost.questions.question import CAUSAL_NOTE, Conditions, Question, heading, labels, product
from bnpost.render import page
from bnpost.render.page import Section
from bnpost.render.results import MAX_ROWS, Shown, head, small_print

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_POINTS = 21


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Conditions, Shown):
    """An answer across the values of another variable, with a credible interval at each.

    Attributes
    ----------
    causal : bool
        Whether that variable is set from outside, and not merely seen.
    level : float
        The posterior probability between the bounds, at each point.
    """

    _along: Variable
    _settings: tuple[State, ...]
    _distribution: Distribution
    causal: bool

    @property
    def target(self) -> str:
        """The variable that is asked about."""
        return self._distribution.support.variable.name

    @property
    def along(self) -> str:
        """The variable that varies."""
        return self._along.name

    @property
    def title(self) -> str:
        """The question, in words."""
        return str(self._heading)

    @property
    def _heading(self) -> Phrase:
        letter = "E" if self._distribution.support.measured else "P"
        subject = heading(Name(self.target, quoted=False), self._evidence, letter)
        along = Name(self.along, quoted=False)
        return Phrase(subject, " as ", along, " is set" if self.causal else " varies")

    @property
    def table(self) -> pd.DataFrame:
        """For a number, its `mean`, `lower` and `upper` at each point; else `probabilities`."""
        if not self._distribution.support.measured:
            return self.probabilities
        mean, draws = self._distribution.mean()
        lower, upper = bounds(draws.T, self.level)
        index = labels(self._settings, self.along)
        return pd.DataFrame({"mean": mean, "lower": lower, "upper": upper}, index)

    @property
    def probabilities(self) -> pd.DataFrame:
        """`probability`, `lower` and `upper`, indexed by (point, state of the target)."""
        probability, draws = self._distribution.by_state()
        columns = probability, *bounds(draws, self.level)
        states = labels(self._distribution.support.variable.states, self.target)
        return pd.DataFrame(
            np.column_stack([each.T.ravel() for each in columns]),
            product([labels(self._settings, self.along), states]),
            ["probability", "lower", "upper"],
        )

    def plot(self) -> "Figure":
        """Draw the mean with its band; or the probability of the state that moves most."""
        from bnpost.render import charts

        target, table = self._distribution.support.variable, self.table
        answer, share = f"Mean of {target.title}", not self._distribution.support.measured
        values: Floats = table.to_numpy()
        if share:
            values = values.reshape(len(self._settings), -1, 3)
            moved = np.ptp(values[:, ::-1, 0], axis=0).round(9)
            state = len(moved) - 1 - int(moved.argmax())
            answer = f"Probability that {target.title} is {word(target, target.states[state])}"
            values = values[:, state]
        x: Floats | list[str] = [word(self._along, each) for each in self._settings]
        if len(x) > 2 and all(map(is_number, self._settings)):
            x = np.array(self._settings, dtype=np.float64)
        return charts.curve(self._along.title, answer, x, values, share=share)

    def __repr__(self) -> str:
        return "\n".join([self.title, repr(self.table), *self.notes])

    def _section(self, words: Words) -> Section:
        words = self._words(words)
        chart = page.Figure(self.plot(), "The model's answer, with its interval.")
        listed = Section("The curve as a table", [head(words, self.table, MAX_ROWS)], folded=True)
        return Section(self._heading.said(words), [chart, listed, *small_print(words, self._notes)])


def curve(question: Question, target: int, along: int, at: object, causal: bool) -> Curve:
    """Answer at evenly spaced values of a number, or at each state."""
    support = varied(question, target, along, "variable of the curve")
    measured = question.model.measured
    if at is None and measured and support.continuous:
        at = points(support, _POINTS)
    elif at is None:
        at = (
            [support.variable.states[code] for code in support.state[support.rising]]
            if not support.variable.bins
            else list(support.variable.states)
        )
    settings = settings_of(support, at, measured, "at")
    found, notes = across(question, target, along, settings, causal)
    return Curve(
        *question.conditions((target, along), *([CAUSAL_NOTE] if causal else []), *notes),
        _along=support.variable,
        _settings=tuple(each.stated for each in settings),
        _distribution=found,
        causal=causal,
    )


def points(support: Support, count: int) -> list[object]:
    """Return values of the cases that are about evenly spaced, and leave out the far ends."""
    low, high = support.quantile(np.array([0.01, 0.99]))
    low, high = (low, high) if low < high else support.extremes
    grid = np.linspace(low, high, count)
    return values_at(support, np.unique(support.knots[support.place(grid)]))


def across(
    question: Question, target: int, v: int, settings: Sequence[Finding], causal: bool
) -> tuple[Distribution, Notes]:
    """Answer at each setting of a variable, with the same draws of the posterior."""
    each = (({}, {v: setting}) if causal else ({v: setting}, {}) for setting in settings)
    (found,), notes = question.ask([(target,)], [question.evidence.adding(*said) for said in each])
    return found, notes


def varied(question: Question, target: int, v: int, role: str) -> Support:
    """Return the support of the variable that is to vary, or refuse it."""
    support, stated = question.model.support(v), question.evidence
    name = support.variable.name
    if v == target or v in stated.soft or v in stated.given:
        raise BnpostError(f"The {role} {name!r} cannot also be the target, or in soft or given.")
    if len(support.knots) == 1:
        raise BnpostError(f"The {role} {name!r} has only one state, so nothing to compare.")
    return support


def values_at(support: Support, knots: Floats) -> list[object]:
    """Return some knots as a user would write them."""
    return [support.variable.written(value) for value in knots.tolist()]


def setting_of(support: Support, stated: object, measured: bool, where: str) -> Finding:
    """Read one state or value."""
    return refuse_several(Finding.of(support.variable, stated, measured=measured), where)


def settings_of(support: Support, stated: object, measured: bool, where: str) -> list[Finding]:
    """Read one state or value, or several."""
    several = isinstance(stated, Iterable) and not isinstance(stated, str | bytes | pd.Interval)
    if several and isinstance(stated, tuple) and stated in support.variable.states:
        several = False
    items = list(stated) if several and isinstance(stated, Iterable) else [stated]
    if not items:
        raise BnpostError(f"{where} must name at least one state or value.")
    found = [setting_of(support, each, measured, where) for each in items]
    return list({each.stated: each for each in found}.values())
