"""What explains an answer, what moved it, and what to find out next, for either engine."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from bnpost.core.arrays import Floats
from bnpost.core.errors import BnpostError
from bnpost.queries.findings import named
from bnpost.queries.question import Question
from bnpost.results.conditions import labels, product
from bnpost.results.diagnosis import Diagnosis, Explanation
from bnpost.results.estimate import bounds


def unexplained(question: Question) -> tuple[int, ...]:
    """Return the variables that an explanation gives states to."""
    if not (unseen := question.unseen(range(len(question.domain)))):
        raise BnpostError("Every variable is in given or do, so nothing is left to explain.")
    return unseen


def explained(
    question: Question, states: Mapping[int, int], log: float, draws: Floats, notes: Sequence[str]
) -> Explanation:
    """Wrap the most probable states, with their log probability and draws of the probability."""
    lower, upper = bounds(draws[np.newaxis], question.level)[:, 0].tolist()
    interval = "" if question.draws == 1 else f" ({lower:.3g} to {upper:.3g})"
    table = pd.DataFrame({"state": named(question.domain, states)}, dtype=object)
    return Explanation(
        *question.conditions(states, *notes),
        title=f"The most probable explanation: {question.heading('these states')} = "
        f"{np.exp(log):.3g}{interval}",
        _table=table.rename_axis("variable"),
        log_probability=log,
        lower=lower,
        upper=upper,
    )


def observed(question: Question) -> list[int]:
    """Return the variables whose findings can be left out."""
    stated = question.stated
    if not (found := sorted({*stated.given, *stated.soft} - {*stated.do})):
        raise BnpostError("influence needs at least one finding, in given or soft.")
    return found


def changes(question: Question, point: Floats, draws: Floats) -> Floats:
    """Compare the first row of an answer with each other one, as [row, state, figure]."""
    lower, upper = bounds(draws[..., :1] - draws[..., 1:], question.level)
    return np.stack([point[:, 1:], point[:, :1] - point[:, 1:], lower, upper]).T


def influences(question: Question, target: int, left_out: list[int], values: Floats) -> Diagnosis:
    """Rank the findings by their `changes`."""
    order = np.argsort(-np.abs(values[..., 1]).sum(1).round(12), kind="stable")
    variable = question.domain.variables[target]
    names = labels([question.domain.names[left_out[k]] for k in order], "finding")
    return Diagnosis(
        *question.conditions([target]),
        title=f"How far each finding moved {question.heading(variable.name)}",
        _table=pd.DataFrame(
            values[order].reshape(-1, 4),
            product([names, labels(variable.states, variable.name)]),
            ["without", "change", "lower", "upper"],
        ),
    )


def informants(question: Question, target: int) -> tuple[int, ...]:
    """Return the variables that could still be observed."""
    others = (v for v in range(len(question.domain)) if v != target and v not in question.hidden)
    if not (found := question.unseen(others)):
        raise BnpostError(f"No variable but {question.domain.names[target]!r} is left to observe.")
    return found


def bits(joint: Floats) -> Floats:
    """Return the mutual information of distributions indexed [first, second, draw]."""
    apart = entr(joint.sum(0)).sum(0) + entr(joint.sum(1)).sum(0)
    return np.asarray(np.maximum(apart - entr(joint).sum((0, 1)), 0.0) / np.log(2))


def informative(
    question: Question, target: int, others: Sequence[int], point: Floats, draws: Floats
) -> Diagnosis:
    """Rank variables by their bits."""
    names = question.domain.names
    lower, upper = bounds(draws, question.level)
    index = labels([names[v] for v in others], "variable")
    table = pd.DataFrame({"bits": point, "lower": lower, "upper": upper}, index)
    return Diagnosis(
        *question.conditions([target]),
        title=f"What each variable would tell about {question.heading(names[target])}",
        _table=table.iloc[np.argsort(-point.round(12), kind="stable")],
    )


def shares(question: Question, target: int, rows: Sequence[Any], note: str) -> Diagnosis:
    """Rank the sources of an answer's variance."""
    table = pd.DataFrame(rows, columns=["variable", "row", "cases", "variance"])
    table = table.assign(share=table["variance"] / table["variance"].sum())
    subject = question.heading(question.domain.names[target])
    return Diagnosis(
        *question.conditions([target], note),
        title=f"Where the uncertainty of {subject} comes from",
        _table=table.sort_values("share", ascending=False, kind="stable", ignore_index=True),
    )
