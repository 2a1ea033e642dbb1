"""Notes on assumptions, approximations and doubts, and the words in which they are shown.

A note holds names and states as such, and its advice apart. Python, the command line and a page
each put it into their own words.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from bnpost.core import spelling, wording
from bnpost.core.domain import State, Variable

Topic = Literal["general", "bins", "weights", "series", "groups", "warning"]


@dataclass(frozen=True)
class Name:
    """A variable or a column, inside a phrase."""

    name: str
    quoted: bool = True


@dataclass(frozen=True)
class StateOf:
    """A variable's state or value, inside a phrase. `text` is what `str` makes of it."""

    name: str
    text: str
    quoted: bool = False


@dataclass(frozen=True)
class Either:
    """What Python prints, and what a page says in its place."""

    python: str
    page: str


Part = str | Name | StateOf | Either


@dataclass(frozen=True, init=False)
class Phrase:
    """Text, names and states in a row."""

    parts: tuple[Part, ...]

    def __init__(self, *parts: "Part | Phrase") -> None:
        flat = (each for p in parts for each in (p.parts if isinstance(p, Phrase) else [p]))
        object.__setattr__(self, "parts", tuple(flat))

    def said(self, words: "Words") -> str:
        """Put it into some audience's words."""
        return "".join(map(words.part, self.parts))

    def __str__(self) -> str:
        return self.said(PYTHON)


@dataclass(frozen=True, init=False)
class Note(Phrase):
    """Sentences for anyone, and any `advice` for the programmer, which may hold Python."""

    advice: str
    topic: Topic

    def __init__(self, *parts: Part | Phrase, advice: str = "", topic: Topic = "general") -> None:
        super().__init__(*parts)
        vars(self).update(advice=advice, topic=topic)

    def said(self, words: "Words") -> str:
        """Put it into some audience's words. A reader gets no advice."""
        text = super().said(words)
        return f"{text} {self.advice}" if self.advice and words.audience != "reader" else text


Notes = tuple[Note, ...]


def joined(items: Iterable[Part | Phrase], most: int = 12, by: str = ", ") -> Phrase:
    """Join the first few items, and count the rest."""
    every = list(items)
    parts = [part for item in every[:most] for part in (by, item)][1:]
    return Phrase(*parts, f" and {len(every) - most} more" if len(every) > most else "")


def names(items: Iterable[str], most: int = 12) -> Phrase:
    """List the first few names, and count the rest."""
    return joined(map(Name, items), most)


def equals(name: str, state: object) -> Phrase:
    """Say that a variable has a state or a value, as in ``Rain=yes``."""
    text = str(state)
    sign = Either("=", ": ") if "<" in text or text.startswith(">=") else "="  # as a range starts
    return Phrase(Name(name, quoted=False), sign, StateOf(name, text))


def conditional_phrase(
    subject: Part | Phrase, given: Sequence[Phrase], letter: str = "P"
) -> Phrase:
    """Write P(subject | given)."""
    return Phrase(f"{letter}(", subject, " | " if given else "", joined(given, len(given)), ")")


def word(variable: Variable, state: State) -> str:
    """Call a state by its label, or a range in words: ``31 or more`` for ``>=31``."""
    text = variable.word(state)
    if state in variable.state_labels:
        return text
    if isinstance(state, float):
        return text.removesuffix(".0")
    if variable.bins is None:
        return text
    dated = variable.bins.kind == "date"
    if text.startswith(">="):
        return f"{text[2:]} or {'later' if dated else 'more'}"
    return text.replace("<", "before " if dated else "under ")


def event(variable: Variable) -> int | None:
    """Return the code of the state that says that something is so, such as "yes" or 1."""
    yes = {spelling.meaning(each) for each in (1, True, "yes", "y")}
    return next(
        (k for k, state in enumerate(variable.states) if spelling.meaning(state) in yes), None
    )


def outcome(variable: Variable, state: str) -> str:
    """Name a state, given in words, so that it can follow "the chance of"."""
    code = event(variable) if len(variable.states) == 2 else None
    if code is not None and state == str(variable.states[code]):
        return f"“{variable.title}”"
    return f"{variable.title} being {state}"


@dataclass(frozen=True, eq=False)
class Words:
    """How one audience calls some variables. Any other name, and its states, stay as they are."""

    audience: Literal["reader", "notebook", "python"] = "reader"
    variables: Mapping[str, Variable] = field(default_factory=dict)

    def knowing(self, variables: Iterable[Variable]) -> "Words":
        """Return the words for more variables."""
        return Words(self.audience, {v.name: v for v in variables} | dict(self.variables))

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

    def part(self, part: Part) -> str:
        """Put one part of a phrase into words."""
        if isinstance(part, str):
            return part
        if isinstance(part, Either):
            return part.python if self.audience == "python" else part.page
        text = self.title(part.name) if isinstance(part, Name) else part.text
        if isinstance(part, StateOf) and (variable := self.variables.get(part.name)):
            text = next((word(variable, s) for s in variable.states if str(s) == text), text)
        if not part.quoted:
            return text
        return repr(text) if self.audience == "python" else f"“{text}”"

    def notes(self, notes: Iterable[Phrase]) -> list[str]:
        """Put notes into words, each once."""
        return list(dict.fromkeys(note.said(self) for note in notes))


PYTHON = Words("python")
