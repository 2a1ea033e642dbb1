"""Move cases that are already coded into another domain."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bnpost.core.arrays import Bools, Codes
from bnpost.core.cases import Cases, distinct
from bnpost.core.domain import MISSING, Domain, Variable
from bnpost.core.errors import BnpostError


def redeclared(cases: Cases, known: Mapping[str, Variable]) -> Cases:
    """Give the variables that are in `known` its states."""
    own = [cases.domain.variables[i] for i in cases.domain.declared]
    wanted = [v if known.get(v.name, v).states == v.states else known[v.name] for v in own]
    return cases if wanted == own else recoded(cases, Domain.of(wanted))


def recoded(cases: Cases, domain: Domain) -> Cases:
    """Return the same cases with the states of `domain`."""
    if domain.variables == cases.domain.variables:
        return replace(cases, domain=domain)
    codes, marks = translate(cases, domain)
    moved = distinct(domain, codes, cases.weights, marks)
    unseen = {cases.domain.names[i] for i in cases.hidden}
    hidden = tuple(i for i, name in enumerate(domain.names) if name in unseen)
    return replace(moved, hidden=hidden, remarks=cases.remarks, reading=cases.reading)


def translate(
    cases: Cases, domain: Domain, skip: Collection[str] = ()
) -> tuple[Codes, Bools | None]:
    """Return the codes and interventions of the distinct rows, by the ids of `domain`."""
    codes = np.full((len(cases.codes), len(domain)), MISSING, dtype=np.int16)
    marks = None if cases.intervened is None else np.zeros(codes.shape, dtype=bool)
    ids = {name: i for i, name in enumerate(domain.names) if name not in skip}
    for old, source in enumerate(cases.domain.variables):
        if (new := ids.get(source.name)) is not None:
            codes[:, new] = _moved(cases.codes[:, old], source, domain.variables[new])
            if marks is not None and cases.intervened is not None:
                marks[:, new] = cases.intervened[:, old]
    return codes, marks


def _moved(codes: Codes, source: Variable, target: Variable) -> Codes:
    lookup = np.full(len(source.states) + 1, target.blank, dtype=np.int16)
    for old in np.unique(codes[codes != source.blank]):
        new = target.match(source.states[old])
        if new is None and source.bins:
            raise BnpostError(
                f"These cases have other bins for {source.name!r} than the model has. Pass the "
                "table itself, not the result of read_cases, and it is binned to match."
            )
        lookup[old] = target.code(source.states[old]) if new is None else new
    if source.missing_as_state and (same := target.find(source.states[-1])) is not None:
        lookup[source.blank] = same
    return lookup[codes]


def as_frame(cases: Cases) -> pd.DataFrame:
    """Return the distinct rows with their states written out."""
    columns = {}
    for i in cases.domain.declared:
        variable = cases.domain.variables[i]
        states = pd.Index(variable.states, tupleize_cols=False)
        columns[variable.name] = pd.Categorical.from_codes(cases.codes[:, i], states)
    return pd.DataFrame(columns)
