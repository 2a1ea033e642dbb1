"""The findings of one question as elimination takes them: codes of states, and likelihoods."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.core.domain import Domain, State
from bnpost.core.finding import Finding
from bnpost.core.mixture import Ensemble
from bnpost.inference.averaging import average
from bnpost.inference.evidence import Evidence
from bnpost.inference.logs import log
from bnpost.inference.targets import Targets
from bnpost.queries.statement import Statement

# Finding the culprits among impossible findings takes a query for each.
_MOST_SUSPECTS = 60


@dataclass(frozen=True, eq=False)
class Findings:
    """A statement, in which a list of states or an interval is a likelihood of zeros and ones."""

    stated: Statement

    @classmethod
    def of(cls, stated: Statement) -> "Findings":
        """Refuse findings that contradict each other on one variable."""
        findings = cls(stated)
        for v, logs in findings.soft.items():
            if logs.max() == -np.inf:
                raise stated.only([v]).impossible()
        for v, code in [*findings.do.items(), *findings.given.items()]:
            barred = v in findings.soft and findings.soft[v][code] == -np.inf
            if barred or findings.given.get(v, code) != code:
                raise stated.only([v]).impossible()
        return findings

    @property
    def domain(self) -> Domain:
        """The variables."""
        return self.stated.domain

    @cached_property
    def given(self) -> dict[int, int]:
        """The state of each variable that was seen."""
        return _codes(self.stated.given)

    @cached_property
    def do(self) -> dict[int, int]:
        """The state of each variable that was set."""
        return _codes(self.stated.do)

    @cached_property
    def soft(self) -> dict[int, Floats]:
        """The log likelihoods of every other finding."""
        soft = dict(self.stated.soft)
        for v, finding in self.stated.given.items():
            if finding.code is None:
                soft[v] = soft.get(v, 0.0) + log(finding.states().astype(np.float64))
        return dict(sorted(soft.items()))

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

    def adding(self, given: Mapping[int, int], do: Mapping[int, int]) -> "Findings":
        """Return these findings, with more states seen and set."""
        seen, forced = (
            {v: Finding.of_code(self.domain.variables[v], code) for v, code in codes.items()}
            for codes in (given, do)
        )
        stated = self.stated
        return Findings(replace(stated, given=stated.given | seen, do=stated.do | forced))

    def culprits(self, ensemble: Ensemble) -> Statement:
        """Narrow impossible findings down to some that cannot hold together."""
        suspects = {*self.given, *self.soft}
        for v in sorted(suspects) if len(suspects) <= _MOST_SUSPECTS else ():
            others = Findings(self.stated.only(suspects - {v})).evidence
            if average(ensemble, Targets(()), others).item() == -np.inf:
                suspects.remove(v)
        return self.stated.only(suspects)


def named(domain: Domain, codes: Mapping[int, int]) -> dict[str, State]:
    """Turn {id: code} into {name: state}, in the user's order of variables."""
    ids = (v for v in domain.declared if v in codes)
    return {domain.names[v]: domain.variables[v].states[codes[v]] for v in ids}


def _codes(findings: Mapping[int, Finding]) -> dict[int, int]:
    return {v: each.code for v, each in findings.items() if each.code is not None}
