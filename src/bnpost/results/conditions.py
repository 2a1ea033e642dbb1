"""The terms on which a question was answered, and the labels of its result."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from bnpost.core.domain import State
from bnpost.results.noted import Noted


def labels(states: Sequence[State], name: str) -> pd.Index:
    """Return an index in which states keep their types."""
    mixed = len({type(state) for state in states}) > 1
    return pd.Index(list(states), name=name, dtype=object if mixed else None, tupleize_cols=False)


def product(levels: Sequence[pd.Index]) -> pd.Index:
    """Return the index of all combinations, in the levels' own order."""
    if len(levels) == 1:
        return levels[0]
    codes = np.indices([len(level) for level in levels]).reshape(len(levels), -1)
    return pd.MultiIndex(cast(Any, levels), list(codes), names=[level.name for level in levels])


def heading(
    subject: str, given: Mapping[str, State], do: Mapping[str, State], soft: Iterable[str]
) -> str:
    """Write a question as P(subject | findings)."""
    terms = [
        *(f"do({name}={state})" for name, state in do.items()),
        *(_seen(name, state) for name, state in given.items()),
        *(f"a soft finding on {name}" for name in soft),
    ]
    return f"P({subject} | {', '.join(terms)})" if terms else f"P({subject})"


def _seen(name: str, finding: object) -> str:
    if isinstance(finding, list):
        return f"{name} is {' or '.join(map(str, finding))}"
    return f"{name} in {finding}" if isinstance(finding, pd.Interval) else f"{name}={finding}"


@dataclass(frozen=True, eq=False, repr=False)
class Conditions(Noted):
    """The terms on which a question was answered."""

    _given: dict[str, State]
    _do: dict[str, State]
    _soft: dict[str, dict[State, float]]
    level: float

    @property
    def given(self) -> dict[str, State]:
        """What was seen: states, values, lists of states or intervals."""
        return {name: copy(each) for name, each in self._given.items()}

    @property
    def do(self) -> dict[str, State]:
        """The states that were set from outside."""
        return dict(self._do)

    @property
    def soft(self) -> dict[str, dict[State, float]]:
        """The likelihoods of the soft findings, scaled so that each variable's largest is one."""
        return {name: dict(likelihood) for name, likelihood in self._soft.items()}
