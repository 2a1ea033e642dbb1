"""Questions put to each row of a table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bnpost.core.arrays import Bools, Floats, Ints
from bnpost.core.cases import Rows
from bnpost.core.domain import MISSING, Domain, State, Variable
from bnpost.core.errors import BnpostError, warn
from bnpost.core.wording import counted
from bnpost.inference import imputation
from bnpost.inference.averaging import average
from bnpost.inference.evidence import Evidence
from bnpost.inference.logs import normalised
from bnpost.inference.plan import BATCH_CELLS
from bnpost.inference.rows import MOST_ROWS, answer_rows, has_vast_tables, log_probabilities
from bnpost.inference.targets import Targets
from bnpost.queries.context import QueryContext
from bnpost.results.conditions import labels, product
from bnpost.results.estimate import bounds
from bnpost.results.imputation import Imputation


def predict(context: QueryContext, rows: Rows, target: int, with_bounds: bool) -> pd.DataFrame:
    """Return the target's distribution in each row. The rows hold no state of the target."""
    variable, targets = context.domain.variables[target], Targets((target,))
    card = len(variable.states)

    def answer(evidence: Evidence) -> Floats:
        logs = average(context.ensemble, targets, evidence)
        with np.errstate(invalid="ignore"):  # an impossible row becomes NaN
            parts = [normalised(logs)]
            if with_bounds:
                drawn = normalised(context.draw(logs, targets, evidence))
                parts.extend(bounds(drawn, context.level))
        return np.concatenate(parts).T

    columns = labels(variable.states, variable.name)
    most = MOST_ROWS
    if with_bounds:
        columns = product([pd.Index(["probability", "lower", "upper"]), columns])
        most = max(BATCH_CELLS // (card * context.draws), 1)
    values = np.empty((len(rows.codes), len(columns)))
    if not with_bounds and has_vast_tables(context.ensemble):
        codes = rows.codes.copy()
        for state in range(card):
            codes[:, target] = state
            values[:, state] = log_probabilities(context.ensemble, codes, _cuts(rows))
        with np.errstate(invalid="ignore"):
            values = normalised(values, 1)
    else:
        blocks = answer_rows(context.ensemble, rows.codes, rows.intervened, answer, most)
        for places, within, block in blocks:
            values[places] = block[within]
    _refuse_impossible(context, rows, np.isnan(values[:, 0]))
    return pd.DataFrame(values, rows.index, columns)


def log_probability(context: QueryContext, rows: Rows) -> "pd.Series[float]":
    """Return the log posterior predictive of the cells that each row has."""
    logs = log_probabilities(context.ensemble, rows.codes, rows.intervened)
    return pd.Series(np.minimum(logs, 0.0), rows.index, name="log_probability")


def impute(context: QueryContext, rows: Rows) -> Imputation:
    """Fill the blank cells of the columns that the rows have, each row's together."""
    domain = context.domain
    present = tuple(v for v in domain.declared if domain.names[v] in rows.frame)
    blank, cuts = rows.codes == MISSING, _cuts(rows)
    logs = imputation.cell_logs(context.ensemble, rows.codes, cuts, present)
    logs = {v: each for v, each in sorted(logs.items()) if len(each)}
    if not logs:
        return filled_in(domain, rows, {})
    impossible = np.zeros(len(rows.codes), dtype=bool)
    for v, each in logs.items():
        impossible[blank[:, v]] |= each.max(1) == -np.inf
    _refuse_impossible(context, rows, impossible)
    codes, unproven = imputation.most_probable_fillings(context.ensemble, rows.codes, cuts, logs)
    if unproven.any():
        warn(
            f"In {counted(int(unproven.sum()), 'row')} too many fillings are about equally likely "
            "to try them all. The best one found is given, and it is a possible one."
        )

    fillings = {}
    for v in filter(logs.__contains__, present):
        places, states = blank[:, v].nonzero()[0], domain.variables[v].states
        fillings[v] = places, [states[k] for k in codes[places, v]], normalised(logs[v], 1)
    return filled_in(domain, rows, fillings)


def filled_in(
    domain: Domain, rows: Rows, fillings: Mapping[int, tuple[Ints, list[State], Floats]]
) -> Imputation:
    """Build the result from each variable's blank rows, their fillings and their probabilities."""
    filled, lines = rows.frame.copy(), []
    for v, (places, chosen, shares) in fillings.items():
        variable = domain.variables[v]
        states = labels(variable.states, "state").to_numpy(object)
        values = np.fromiter(chosen, dtype=object, count=len(chosen))
        filled[variable.name] = _with(filled[variable.name], variable, places, values)
        index = np.repeat(places, len(states))
        state = pd.Series(np.tile(states, len(places)), index, dtype=object)
        lines.append(
            pd.DataFrame({"variable": variable.name, "state": state, "probability": shares.ravel()})
        )
    if not lines:
        return Imputation(filled, pd.DataFrame(columns=["variable", "state", "probability"]))
    table = pd.concat(lines).sort_index(kind="stable")
    return Imputation(filled, table.set_axis(rows.index[table.index]))


def _cuts(rows: Rows) -> Bools:
    """Mark the cells that an experiment set to a known state."""
    known: Bools = rows.codes != MISSING
    return np.zeros_like(known) if rows.intervened is None else known & rows.intervened


def _with(
    column: pd.Series, variable: Variable, places: Ints, states: NDArray[np.object_]
) -> pd.Series:
    """Put states into a column, which keeps its type if that can hold them."""
    values = column.to_numpy(object, copy=True)
    values[places] = states
    filled = pd.Series(values, column.index, dtype=object)
    if isinstance(column.dtype, pd.CategoricalDtype):
        lacking = set(states) - set(column.dtype.categories)
        fresh = [state for state in variable.states if state in lacking]
        return filled.astype(column.cat.add_categories(fresh).dtype)
    return filled.infer_objects()


def _refuse_impossible(context: QueryContext, rows: Rows, impossible: Bools) -> None:
    if not impossible.any():
        return
    row = int(impossible.argmax())
    cells = {v: code for v, code in enumerate(rows.codes[row].tolist()) if code != MISSING}
    do = {
        v: cells.pop(v) for v in [*cells] if rows.intervened is not None and rows.intervened[row, v]
    }
    findings = context.findings.adding(cells, do)
    refusal = findings.culprits(context.ensemble).impossible(f"Row {rows.index[row]}")
    if (others := impossible.sum() - 1) > 0:
        raise BnpostError(f"{refusal} So have {others:,} more; log_probability gives each −inf.")
    raise refusal
