"""Questions about an answer, put to tables."""

from dataclasses import replace

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.domain import MISSING
from bnpost.core.errors import BnpostError
from bnpost.inference import explanation, variance
from bnpost.inference.evidence import Evidence, indicator
from bnpost.inference.logs import normalised
from bnpost.inference.rows import halving
from bnpost.inference.targets import Targets
from bnpost.queries import diagnoses
from bnpost.queries.budget import within_budget
from bnpost.queries.context import QueryContext
from bnpost.queries.findings import Findings, named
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
    unseen = diagnoses.unexplained(context)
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
    draws = np.exp(drawn[0, :, 0] - drawn[0, :, 1])
    return diagnoses.explained(
        context, states, log_probability, draws, [_CLIMB_NOTE] * (not proven)
    )


def influence(context: QueryContext, target: int) -> Diagnosis:
    """Compare the answer with what it would be without each finding in turn."""
    findings, targets = context.findings, Targets((target,))
    observed = diagnoses.observed(context)
    context = within_budget(context, targets, findings.evidence)
    context.average(targets, findings.evidence)

    def compare(left_out: Ints) -> Floats:
        evidence = _leaving_out(findings, left_out.tolist())
        logs = context.average(targets, evidence)
        draws = normalised(context.draw(logs, targets, evidence))
        return diagnoses.changes(context, normalised(logs), draws)

    values = np.concatenate([each for _, each in halving(np.array(observed), compare)])
    return diagnoses.influences(context, target, observed, values)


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
    others = diagnoses.informants(context, target)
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
    draws = np.array([_bits(drawn[cells] + glimpse) for cells in spans])
    return diagnoses.informative(context, target, others, point, draws)


def _bits(logs: Floats) -> Floats:
    """Return the mutual information of each draw, from logs by (variable, draw, target)."""
    joint = normalised(logs.transpose(0, 2, 1).reshape(-1, logs.shape[1]))
    return diagnoses.bits(joint.reshape(len(logs), -1, logs.shape[1]))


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
    note = "The rows' variances are first-order estimates, rough for rows with very few cases."
    return diagnoses.shares(context, target, rows, note)


def _between(context: QueryContext) -> str:
    """Name what the members of the posterior differ in."""
    mixture = context.ensemble.mixture
    graphs = ["structure"] if (mixture.members != mixture.members[0]).any() else []
    cells = ["missing cells"] if mixture.versions.any() else []
    return f"({' and '.join([*graphs, *cells])})"
