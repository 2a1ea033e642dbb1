"""Questions about an answer: what explains it, what moved it, and what to find out next."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bnpost.core.arrays import Floats, Ints
from bnpost.core.domain import MISSING
from bnpost.core.errors import BnpostError
from bnpost.inference import explanation, variance
from bnpost.inference.evidence import Evidence, indicator
from bnpost.inference.logs import log, normalised
from bnpost.inference.rows import halving
from bnpost.inference.targets import Targets
from bnpost.queries.budget import within_budget
from bnpost.queries.context import QueryContext
from bnpost.queries.findings import Findings, named
from bnpost.results.answer import bounds, labels, product
from bnpost.results.diagnosis import Diagnosis, Explanation

# A smaller share of a variance is rounding.
_LEAST_SHARE = 1e-12
_CLIMB_NOTE = (
    "The explanation is the best found by climbing from those of a sample of the posterior's "
    "networks. It is not proven to be the most probable."
)


def explain(context: QueryContext) -> Explanation:
    """Find the most probable explanation, and its probability given the findings."""
    domain, evidence = context.domain, context.findings.evidence
    if not (unseen := context.unseen(range(len(domain)))):
        raise BnpostError("Every variable is in given or do, so nothing is left to explain.")
    context = within_budget(context, Targets(unseen), evidence)
    context.average(Targets(()), evidence)
    codes, proven = explanation.most_probable(context.ensemble, unseen, evidence)
    states = dict(zip(unseen, codes.tolist(), strict=True))

    # The first row holds the explanation, and the second only the findings.
    soft = {
        v: indicator(np.array([code, MISSING]), domain.cards[v]) + evidence.soft.get(v, 0.0)
        for v, code in states.items()
    }
    pair = replace(evidence, soft=soft, rows=2)
    logs = context.average(Targets(()), pair)
    drawn = context.draw(logs, Targets(()), pair, whole=True)
    log_probability = min(float(logs[0, 0] - logs[0, 1]), 0.0)
    lower, upper = bounds(np.exp(drawn[..., 0] - drawn[..., 1]), context.level)[:, 0].tolist()
    interval = "" if context.ensemble.known else f" ({lower:.3g} to {upper:.3g})"
    return Explanation(
        *context.conditions(unseen, *([] if proven else [_CLIMB_NOTE])),
        title=f"The most probable explanation: {context.heading('these states')} = "
        f"{np.exp(log_probability):.3g}{interval}",
        _table=pd.DataFrame({"state": named(domain, states)}, dtype=object).rename_axis("variable"),
        log_probability=log_probability,
        lower=lower,
        upper=upper,
    )


def influence(context: QueryContext, target: int) -> Diagnosis:
    """Compare the answer with what it would be without each finding in turn."""
    findings, targets = context.findings, Targets((target,))
    observed = np.array(sorted({*findings.given, *findings.soft} - {*findings.do}))
    if not len(observed):
        raise BnpostError("influence needs at least one finding, in given or soft.")
    context = within_budget(context, targets, findings.evidence)
    context.average(targets, findings.evidence)

    def compare(left_out: Ints) -> Floats:
        evidence = _leaving_out(findings, left_out.tolist())
        logs = context.average(targets, evidence)
        point, draws = normalised(logs), normalised(context.draw(logs, targets, evidence))
        change = point[:, :1] - point[:, 1:]
        lower, upper = bounds(draws[..., :1] - draws[..., 1:], context.level)
        return np.stack([point[:, 1:], change, lower, upper]).T

    values = np.concatenate([each for _, each in halving(observed, compare)])
    order = np.argsort(-np.abs(values[..., 1]).sum(1).round(12), kind="stable")
    variable = context.domain.variables[target]
    names = labels([context.domain.names[v] for v in observed[order]], "finding")
    return Diagnosis(
        *context.conditions([target]),
        title=f"How far each finding moved {context.heading(variable.name)}",
        _table=pd.DataFrame(
            values[order].reshape(-1, 4),
            product([names, labels(variable.states, variable.name)]),
            ["without", "change", "lower", "upper"],
        ),
    )


def _leaving_out(findings: Findings, variables: list[int]) -> Evidence:
    """Return a row with all the findings, then a row without each of these variables' own."""
    evidence, rows = findings.evidence, len(variables) + 1
    seen, soft = dict(evidence.seen), dict(evidence.soft)
    for row, v in enumerate(variables, 1):
        logs = indicator(seen.pop(v), findings.domain.cards[v]) if v in seen else soft[v]
        soft[v] = np.where(np.arange(rows) == row, 0.0, logs)
    return Evidence(seen, soft, evidence.cut, rows)


def information(context: QueryContext, target: int) -> Diagnosis:
    """Rank the unseen variables by their mutual information with the target."""
    domain, evidence = context.domain, context.findings.evidence
    others = context.unseen(
        v for v in range(len(domain)) if v != target and v not in context.hidden
    )
    if not others:
        raise BnpostError(f"No variable but {domain.names[target]!r} is left to observe.")
    context = within_budget(context, Targets((target, *others)), evidence)
    context.average(Targets((target,)), evidence)
    soft = dict(evidence.soft)
    glimpse = soft.pop(target, np.zeros((1, 1)))[:, 0]
    by_state = replace(evidence, soft=soft).varied(target, domain.cards[target])
    targets = Targets(others, apart=True)
    logs = context.average(targets, by_state)
    drawn = context.draw(logs, targets, by_state, whole=True)
    spans = targets.spans(domain.cards).values()
    point = np.array([_bits(logs[cells, np.newaxis] + glimpse)[0] for cells in spans])
    lower, upper = bounds(
        np.array([_bits(drawn[cells] + glimpse) for cells in spans]), context.level
    )
    table = pd.DataFrame(
        {"bits": point, "lower": lower, "upper": upper},
        labels([domain.names[v] for v in others], "variable"),
    )
    return Diagnosis(
        *context.conditions([target]),
        title=f"What each variable would tell about {context.heading(domain.names[target])}",
        _table=table.iloc[np.argsort(-point.round(12), kind="stable")],
    )


def _bits(logs: Floats) -> Floats:
    """Return the mutual information of each draw, from logs by (variable, draw, target)."""
    joint = normalised(logs.transpose(0, 2, 1).reshape(-1, logs.shape[1]))
    joint = joint.reshape(len(logs), -1, logs.shape[1])

    def entropy(shares: Floats) -> Floats:
        terms = shares * log(np.where(shares > 0, shares, 1.0))
        total: Floats = -terms.reshape(-1, logs.shape[1]).sum(0) / np.log(2)
        return total

    return np.maximum(entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint), 0.0)


def uncertainty(context: QueryContext, target: int) -> Diagnosis:
    """Rank the table rows by their share of the answer's posterior variance."""
    context = within_budget(context, Targets((target,)), context.findings.evidence)
    ensemble, domain, findings = context.ensemble, context.domain, context.findings
    if ensemble.known:
        raise BnpostError("A Network's tables are known, so its answers have no uncertainty.")
    parts = variance.split(ensemble, target, findings.evidence, context.draws, context.rng)
    total = parts.between + sum(float(each.sum()) for each in parts.within.values())
    least = max(total * _LEAST_SHARE, 1e-28)
    rows = [(_between(context), "", np.nan, parts.between)] if parts.between > least else []
    for family, within in parts.within.items():
        child, parents = ensemble.mixture.families[family]
        for index in map(tuple, np.argwhere(within > least)):
            codes = {**findings.fixed, **dict(zip(context.unseen(parents), index, strict=True))}
            states = named(domain, {v: codes[v] for v in parents})
            row = ", ".join(f"{name}={state}" for name, state in states.items())
            rows.append((domain.names[child], row, parts.totals[family][index], within[index]))
    table = pd.DataFrame(rows, columns=["variable", "row", "cases", "variance"])
    table = table.assign(share=table["variance"] / total)
    note = "The rows' variances are first-order estimates, rough for rows with very few cases."
    return Diagnosis(
        *context.conditions([target], note),
        title=f"Where the uncertainty of {context.heading(domain.names[target])} comes from",
        _table=table.sort_values("share", ascending=False, kind="stable", ignore_index=True),
    )


def _between(context: QueryContext) -> str:
    """Name what the members of the posterior differ in."""
    mixture = context.ensemble.mixture
    graphs = ["structure"] if (mixture.members != mixture.members[0]).any() else []
    cells = ["missing cells"] if mixture.versions.any() else []
    return f"({' and '.join([*graphs, *cells])})"
