"""Turn a user's table into cases."""

from dataclasses import replace

import numpy as np

from bnpost.formats.tables.column import Column
from bnpost.formats.tables.source import read_table
from bnpost.records.cases import Cases, Rows, distinct
from bnpost.records.domain import Domain, Variable
from bnpost.records.reading import Reading


def read_cases(data, *, counts=None, states=None, ignore=(), hidden=None, interventions=None):
    """Read a table of cases."""
    reading = Reading(counts, interventions)
    frame = read_table(data, reading).frame
    variables = []
    for name in frame.columns:
        if name not in (counts, interventions, *ignore):
            column = Column.of(name, frame[name])
            seen = column.values.tolist() if column.categorical else sorted(column.values.tolist())
            variables.append(Variable(name, tuple((states or {}).get(name, seen))))
    variables += [Variable(name, tuple(range(size))) for name, size in (hidden or {}).items()]
    domain = Domain.of(variables)
    like = distinct(domain, np.zeros((0, len(domain)), np.int16))
    like = replace(like, reading=reading, hidden=tuple(sorted(map(domain.id, hidden or {}))))
    return more_cases(frame, like)


def as_cases(data, states=None) -> Cases:
    """Accept any `data` argument."""
    return data if isinstance(data, Cases) else read_cases(data, states=states)


def more_cases(data, like: Cases) -> Cases:
    """Read a later batch as an earlier one was read."""
    if isinstance(data, Cases):
        return data
    rows = encode_rows(data, like.domain, like)
    cases = distinct(like.domain, rows.codes, rows.weights, rows.intervened)
    return replace(cases, hidden=like.hidden, reading=like.reading)


def encode_rows(data, domain: Domain, like: Cases | None = None) -> Rows:
    """Code a table's rows in their own order."""
    reading = like.reading if like else Reading()
    frame = read_table(data, reading).frame
    codes = np.full((len(domain), len(frame)), -1, np.int16).T
    for i, variable in enumerate(domain.variables):
        if variable.name in frame:
            column = Column.of(variable.name, frame[variable.name])
            lookup = np.array([variable.code(v) for v in column.values.tolist()], np.int16)
            codes[:, i] = column.spread(lookup, -1)
    weights = np.ones(len(frame))
    if reading.counts in frame:
        weights = frame[reading.counts].to_numpy(float)
    marks = None
    if reading.interventions in frame:
        marks = frame[reading.interventions].to_numpy(object)[:, None] == np.array(domain.names)
    return Rows(codes, frame, weights, marks)
