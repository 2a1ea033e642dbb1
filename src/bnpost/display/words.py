"""Turn names, states and notes into a reader's words."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from bnpost.core import wording
from bnpost.core.domain import State, Variable

# A string as `repr` writes it. The apostrophe in "the sampler's" starts none.
_QUOTED = r"""(?<![\w'"])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?![\w'"])"""
_EXPONENT = r"(?<![\w.])\d(?:\.\d+)?e[-+]\d\d+\b"
_PYTHON = re.compile(r"\b[a-z_]+=|\b(?:bp|post)\.\w|\b(?:[a-z]+_\w+|[A-Z][a-z]\w+)\(|\w\(\)|`")
_RANGE = re.compile(r" in ([(\[])(-?(?:\d+\.?\d*|inf)), (-?(?:\d+\.?\d*|inf))([)\]])")
_HELD = "\0"


def word(variable: Variable, state: State) -> str:
    """Call a state by its label, or a range in words: ``31 or more`` for ``>=31``."""
    text = variable.word(state)
    if variable.bins is None or state in variable.state_labels:
        return text
    dated = variable.bins.kind == "date"
    if text.startswith(">="):
        return f"{text[2:]} or {'later' if dated else 'more'}"
    return text.replace("<", "before " if dated else "under ")


@dataclass(frozen=True, eq=False)
class Words:
    """The words for some variables. Any other name, and its states, stay as they are.

    Advice that is written in Python is kept only `for_programmers`, as in a notebook.
    """

    variables: dict[str, Variable] = field(default_factory=dict)
    for_programmers: bool = False

    def knowing(self, variables: Iterable[Variable]) -> "Words":
        """Return the words for more variables."""
        return Words({v.name: v for v in variables} | self.variables, self.for_programmers)

    def title(self, name: object) -> str:
        """Call a variable by its label."""
        text = str(name)
        return self.variables[text].title if text in self.variables else text

    def lag(self, name: str) -> int:
        """Say how many steps earlier a variable of a series is."""
        return self.variables[name].lag if name in self.variables else 0

    def state(self, name: object, state: State) -> str:
        """Call a variable's state by its label."""
        variable = self.variables.get(str(name))
        if variable is None or state not in variable.states:
            return wording.finding(state)
        return word(variable, state)

    def index(self, table: pd.DataFrame) -> list[tuple[str, ...]]:
        """Return each row's states in words, where the levels of the index are variables."""
        keys = table.index if table.index.nlevels > 1 else ([key] for key in table.index)
        return [tuple(map(self.state, table.index.names, key)) for key in keys]

    def text(self, text: str) -> str:
        """Reword a name, or a text with terms such as ``Fare=>=31``."""
        if text in self.variables:
            return self.title(text)
        text = _RANGE.sub(_range, text)
        return self._terms.sub(self._term, text) if self.variables else text

    def note(self, note: str) -> str:
        """Reword a note that was written for a programmer. It is empty if nothing else is left."""
        held: list[str] = []

        def hold(match: re.Match[str]) -> str:
            held.append(self._reworded(match))
            return f"{_HELD}{len(held) - 1}{_HELD}"

        text = self._pieces.sub(hold, _RANGE.sub(_range, note))
        if not self.for_programmers:
            text = " ".join(filter(None, map(_without_python, re.split(r"(?<=[^.]\.) ", text))))
        return re.sub(rf"{_HELD}(\d+){_HELD}", lambda match: held[int(match[1])], text)

    def notes(self, notes: Iterable[str]) -> list[str]:
        """Reword several notes."""
        return list(dict.fromkeys(filter(None, map(self.note, notes))))

    @cached_property
    def _terms(self) -> re.Pattern[str]:
        """Match ``name=state``, and a name that opens a probability or lies beside an arrow."""
        terms = [
            f"{re.escape(name)} ?= ?(?:{_any_of(map(str, self.variables[name].states))})(?!\\w)"
            for name in sorted(self.variables, key=len, reverse=True)
        ]
        names = _any_of(self.variables)
        alone = rf"(?:(?<=[PE]\()|(?<=→ ))(?:{names})(?![\w=])|(?:{names})(?= →| ?=| is | varies)"
        return re.compile(rf"(?<!\w)(?:{'|'.join(terms)}|{alone})" if terms else "(?!)")

    @cached_property
    def _pieces(self) -> re.Pattern[str]:
        return re.compile(rf"(?P<quoted>{_QUOTED})|(?P<number>{_EXPONENT})|{self._terms.pattern}")

    @cached_property
    def _meanings(self) -> dict[str, str]:
        """The words for each term that has any but its own."""
        return {
            f"{v.name}{sign}{state}": f"{v.title}{': ' if v.bins else sign}{word(v, state)}"
            for v in self.variables.values()
            if v.bins or v.label or v.state_labels
            for state in v.states
            for sign in ("=", " = ")
        }

    def _term(self, match: re.Match[str]) -> str:
        return self._meanings.get(match[0]) or self.title(match[0])

    def _reworded(self, match: re.Match[str]) -> str:
        if match["number"]:
            return wording.plain(float(match[0]))
        if not match["quoted"]:
            return self._term(match)
        try:
            text = ast.literal_eval(match[0])
        except (SyntaxError, ValueError):  # quotation marks that no `repr` wrote
            return match[0]
        return f"“{self._ranges.get(text) or self.title(text)}”"

    @cached_property
    def _ranges(self) -> dict[State, str]:
        binned = (v for v in self.variables.values() if v.bins and not v.state_labels)
        return {state: word(v, state) for v in binned for state in v.states}


def _range(match: re.Match[str]) -> str:
    """Put an interval as pandas writes it, such as `` in [65, inf)``, into words."""
    ends = {"[]": "both", "[)": "left", "(]": "right", "()": "neither"}
    closed: Any = ends[match[1] + match[4]]
    return f" is {wording.finding(pd.Interval(float(match[2]), float(match[3]), closed))}"


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


def _without_python(sentence: str) -> str:
    """Drop a sentence that holds Python, or only its last clauses if those are where it is."""
    if not (code := _PYTHON.search(sentence)):
        return sentence
    before = re.match(r"(.*)(?:, or |; |: )", sentence[: code.start()])
    return f"{before[1]}." if before else ""
