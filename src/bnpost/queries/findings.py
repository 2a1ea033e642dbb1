"""The findings of one question: `given`, `do` and `soft`, checked and turned into ids."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from bnpost.core import arguments
from bnpost.core.arrays import Floats
from bnpost.core.domain import Domain, State, Variable
from bnpost.core.errors import BnpostError, listing
from bnpost.core.mixture import Ensemble
from bnpost.inference.averaging import average
from bnpost.inference.evidence import Evidence
from bnpost.inference.logs import log
from bnpost.inference.targets import Targets

Assignment = Mapping[str, object]
Likelihood = Mapping[Any, float] | Sequence[float]
SoftFindings = Mapping[str, Likelihood | Sequence[Likelihood]]
Named = tuple[dict[str, State], dict[str, State], dict[str, dict[State, float]]]

# Finding the culprits among impossible findings takes a query for each.
_MOST_SUSPECTS = 60


@dataclass(frozen=True, eq=False)
class Findings:
    """What was seen, what was set, and the log likelihoods of what was only glimpsed."""

    domain: Domain
    given: dict[int, int]
    do: dict[int, int]
    soft: dict[int, Floats]

    @classmethod
    def of(
        cls,
        domain: Domain,
        given: Assignment | None,
        do: Assignment | None,
        soft: SoftFindings | None,
    ) -> "Findings":
        """Check a caller's findings."""
        seen, forced = domain.assignment(given, "given"), domain.assignment(do, "do")
        if soft is not None and not isinstance(soft, Mapping):
            raise BnpostError(f"soft must be a dict of variable to likelihoods, not {soft!r}.")
        glimpses = {domain.id(name, "soft"): value for name, value in (soft or {}).items()}
        logs = {v: _combined(domain.variables[v], glimpses[v]) for v in sorted(glimpses)}
        findings = cls(domain, seen, forced, logs)
        for v, code in [*forced.items(), *seen.items()]:
            if seen.get(v, code) != code or (v in logs and logs[v][code] == -np.inf):
                raise findings.only([v]).impossible()
        return findings

    @property
    def fixed(self) -> dict[int, int]:
        """The state of each variable that was seen or set."""
        return dict(sorted({**self.given, **self.do}.items()))

    @property
    def evidence(self) -> Evidence:
        """The findings as one row of evidence."""
        seen = {v: np.array([code]) for v, code in self.fixed.items()}
        soft = {v: logs[:, np.newaxis] for v, logs in self.soft.items() if v not in seen}
        return Evidence(seen, soft, frozenset(self.do))

    def only(self, variables: Iterable[int]) -> "Findings":
        """Keep the interventions, and what was observed of these variables."""
        kept = set(variables)
        given = {v: code for v, code in self.given.items() if v in kept}
        return replace(self, given=given, soft={v: self.soft[v] for v in self.soft if v in kept})

    def named(self) -> Named:
        """Return `given`, `do` and `soft` by name."""
        soft = {
            variable.name: dict(zip(variable.states, np.exp(logs).tolist(), strict=True))
            for variable, logs in ((self.domain.variables[v], self.soft[v]) for v in self.soft)
        }
        return named(self.domain, self.given), named(self.domain, self.do), soft

    def culprits(self, ensemble: Ensemble) -> "Findings":
        """Narrow impossible findings down to some that cannot hold together."""
        suspects = {*self.given, *self.soft}
        for v in sorted(suspects) if len(suspects) <= _MOST_SUSPECTS else ():
            others = self.only(suspects - {v}).evidence
            if average(ensemble, Targets(()), others).item() == -np.inf:
                suspects.remove(v)
        return self.only(suspects)

    def impossible(self, subject: str = "The evidence") -> BnpostError:
        """Build the refusal of these findings."""
        given, do, soft = self.named()
        terms = [
            *(f"{name}={state}" for name, state in given.items()),
            *(f"the soft finding on {name}" for name in soft),
            *(f"do({name}={state})" for name, state in do.items()),
        ]
        return BnpostError(f"{subject} is impossible: {', '.join(terms)} has probability zero.")


def named(domain: Domain, codes: Mapping[int, int]) -> dict[str, State]:
    """Turn {id: code} into {name: state}, in the user's order of variables."""
    ids = (v for v in domain.declared if v in codes)
    return {domain.names[v]: domain.variables[v].states[codes[v]] for v in ids}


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
