"""The findings of one question as they were stated: `given`, `do` and `soft`, checked, by id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bnpost.core import arguments
from bnpost.core.arrays import Floats
from bnpost.core.domain import Domain, State, Variable
from bnpost.core.errors import BnpostError, listing, warn
from bnpost.core.finding import Finding
from bnpost.inference.logs import log

Assignment = Mapping[str, object]
Likelihood = Mapping[Any, float] | Sequence[float]
SoftFindings = Mapping[str, Likelihood | Sequence[Likelihood]]
Named = tuple[dict[str, State], dict[str, State], dict[str, dict[State, float]]]


@dataclass(frozen=True, eq=False)
class Statement:
    """What was seen, what was set, and the log likelihoods of what was only glimpsed."""

    domain: Domain
    given: dict[int, Finding]
    do: dict[int, Finding]
    soft: dict[int, Floats]

    @classmethod
    def of(
        cls,
        domain: Domain,
        given: Assignment | None,
        do: Assignment | None,
        soft: SoftFindings | None,
        *,
        measured: bool,
    ) -> "Statement":
        """Check a caller's findings. Unless numbers are `measured`, each stands for its bin."""
        seen, forced = (
            _findings(domain, stated, where, measured)
            for stated, where in ((given, "given"), (do, "do"))
        )
        for finding in forced.values():
            refuse_several(finding, "do")
        if soft is not None and not isinstance(soft, Mapping):
            raise BnpostError(f"soft must be a dict of variable to likelihoods, not {soft!r}.")
        glimpses = {domain.id(name, "soft"): value for name, value in (soft or {}).items()}
        logs = {v: _combined(domain.variables[v], glimpses[v]) for v in sorted(glimpses)}
        return cls(domain, seen, forced, logs)

    @property
    def fixed(self) -> set[int]:
        """The variables that were set, or seen to have one state or value."""
        single = (v for v, each in self.given.items() if (each.code, each.value) != (None, None))
        return {*self.do, *single}

    def only(self, variables: Sequence[int] | set[int]) -> "Statement":
        """Keep the interventions, and what was observed of these variables."""
        given = {v: each for v, each in self.given.items() if v in variables}
        soft = {v: each for v, each in self.soft.items() if v in variables}
        return Statement(self.domain, given, self.do, soft)

    def named(self) -> Named:
        """Return `given`, `do` and `soft` by name, in the user's order of variables."""
        domain = self.domain
        given, do = (
            {domain.names[v]: each[v].stated for v in domain.declared if v in each}
            for each in (self.given, self.do)
        )
        soft = {
            variable.name: dict(zip(variable.states, np.exp(logs).tolist(), strict=True))
            for variable, logs in ((domain.variables[v], self.soft[v]) for v in self.soft)
        }
        return given, do, soft

    def impossible(self, subject: str = "The evidence") -> BnpostError:
        """Build the refusal of these findings."""
        given, do, soft = self.named()
        terms = [
            *(f"{name}={state}" for name, state in given.items()),
            *(f"the soft finding on {name}" for name in soft),
            *(f"do({name}={state})" for name, state in do.items()),
        ]
        return BnpostError(f"{subject} is impossible: {', '.join(terms)} has probability zero.")


def refuse_several(finding: Finding, where: str) -> Finding:
    """Accept a finding that a variable could be set to."""
    if finding.code is None and finding.value is None:
        name = finding.variable.name
        raise BnpostError(f"{where} sets {name!r} to one state or value, not to {finding.stated}.")
    return finding


def _findings(
    domain: Domain, stated: Assignment | None, where: str, measured: bool
) -> dict[int, Finding]:
    found = {}
    for v, value in domain.assignment(stated, where).items():
        variable = domain.variables[v]
        blank = pd.api.types.is_scalar(value) and variable.means_missing(value)
        if where == "given" and blank and not variable.missing_as_state:
            warn(f"{value!r} means a missing cell of {variable.name!r}, so it is no finding.")
        else:
            found[v] = Finding.of(variable, value, measured=measured)
    return found


def _combined(variable: Variable, value: Any) -> Floats:
    """Return the log likelihoods of one finding, or of a list of independent ones."""
    several = isinstance(value, list | tuple) and value and not isinstance(value[0], Real)
    logs: Floats = np.sum(
        [log(_likelihood(variable, v)) for v in (value if several else [value])], 0
    )
    if logs.max() == -np.inf:
        raise BnpostError(f"The soft evidence on {variable.name!r} rules out every state.")
    return logs - float(logs.max())


def _likelihood(variable: Variable, value: Any) -> Floats:
    name, states = variable.name, variable.states
    if hasattr(value, "items"):
        by_code = {variable.code(state): number for state, number in value.items()}
        if absent := [state for code, state in enumerate(states) if code not in by_code]:
            raise BnpostError(f"The soft finding on {name!r} has no number for {listing(absent)}.")
        numbers = [by_code[code] for code in range(len(states))]
    else:
        value = value.tolist() if isinstance(value, np.ndarray) else value
        numbers = list(value) if isinstance(value, list | tuple) else []
    if len(numbers) != len(states) or len(value) != len(states):
        raise BnpostError(
            f"A soft finding on {name!r} needs one likelihood for each of {listing(states)}, "
            f"as a dict or a list, not {value!r}."
        )
    return np.array([arguments.non_negative(f"A likelihood of {name!r}", x) for x in numbers])
