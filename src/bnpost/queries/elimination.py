"""Answer `query`, `marginals` and `effect`."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnpost.core import arguments
from bnpost.core.arrays import Floats
from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError, warn
from bnpost.core.model import Model
from bnpost.inference import averaging, pgmpy_query, weighting
from bnpost.inference.logs import normalised
from bnpost.inference.plan import Scope
from bnpost.inference.relevance import without
from bnpost.inference.targets import Targets
from bnpost.queries.budget import within_budget
from bnpost.queries.context import CAUSAL_NOTE, QueryContext
from bnpost.results.answer import Answer, Effect, bounds

_FEW_SAMPLES = 100


def target_ids(domain: Domain, targets: object) -> Scope:
    """Return the ids of one target or of several distinct ones."""
    names = arguments.names("targets", targets)
    if not names:
        raise BnpostError("Name at least one target. marginals() answers for every variable.")
    if twice := [name for i, name in enumerate(names) if name in names[:i]]:
        raise BnpostError(f"The target {twice[0]!r} is named twice.")
    return tuple(domain.id(name) for name in names)


def exact(context: QueryContext, ids: Scope, model: Model | None) -> Answer:
    """Answer a query by elimination."""
    context.refuse_if_large(Targets(ids).cells(context.domain.cards))
    targets, evidence = Targets(context.unseen(ids)), context.findings.evidence
    found = None if model is None else pgmpy_query.conditional(model, targets.variables, evidence)
    if found is not None:
        return _answer(context, ids, found, found[:, np.newaxis])
    context = within_budget(context, targets, evidence)
    logs = context.average(targets, evidence)
    draws = normalised(context.draw(logs, targets, evidence)[..., 0])
    return _answer(context, ids, normalised(logs[:, 0]), draws)


def weighted(context: QueryContext, ids: Scope, samples: int) -> Answer:
    """Answer a query by likelihood weighting."""
    ensemble, cards, rng = context.ensemble, context.domain.cards, context.rng
    context.refuse_if_large(Targets(ids).cells(cards))
    targets, evidence = Targets(context.unseen(ids)), context.findings.evidence
    found = weighting.estimate(ensemble, targets, evidence, samples, rng)
    if math.isnan(found.effective):
        raise BnpostError(
            f"None of {samples:,} samples met the evidence {context.findings.named()[0]}. It is "
            "impossible, or too rare for likelihood weighting with so few samples."
        )
    notes = [
        f"Estimated by likelihood weighting from {samples:,} samples, worth {found.effective:,.0f} "
        f"unweighted ones. The Monte Carlo standard error is at most {found.error.max():.2g}."
    ]
    if found.effective < _FEW_SAMPLES:
        notes.append(
            "So few samples carry weight that the error may be far larger. Raise samples=."
        )
        warn(" ".join(notes))
    draws = found.probability[:, np.newaxis]
    if not ensemble.known:
        each = math.ceil(samples / 100)
        picked = context.pick(targets.cells(cards))
        draws = normalised(weighting.draw(ensemble, picked, targets, evidence, each, rng))
        notes.append(f"Each draw is estimated from {each:,} samples, which widens the intervals.")
    return _answer(context, ids, found.probability, draws, found.error, notes)


def marginals(context: QueryContext) -> dict[str, Answer]:
    """Answer a query about each variable."""
    domain, evidence = context.domain, context.findings.evidence
    unseen = context.unseen(range(len(domain)))
    targets = Targets(unseen, apart=bool(unseen))
    context.refuse_if_large(targets.cells(domain.cards))
    context = within_budget(context, targets, evidence)
    logs = context.average(targets, evidence)
    drawn = context.draw(logs, targets, evidence)[..., 0]
    spans = targets.spans(domain.cards)
    answers = {}
    for v in domain.declared:
        probability, draws = np.ones(1), np.ones((1, context.draws))
        if v in spans:
            probability, draws = normalised(logs[spans[v], 0]), normalised(drawn[spans[v]])
        answers[domain.names[v]] = _answer(context, (v,), probability, draws)
    return answers


def _answer(
    context: QueryContext,
    ids: Scope,
    probability: Floats,
    draws: Floats,
    error: Floats | None = None,
    notes: Sequence[str] = (),
) -> Answer:
    """Wrap numbers over the unseen targets. A target that was seen or set is sure of its state."""
    fixed, shape = context.findings.fixed, [context.domain.cards[v] for v in ids]
    cells = np.arange(math.prod(shape)).reshape(shape)[*[fixed.get(v, slice(None)) for v in ids]]

    def spread(values: Floats) -> Floats:
        whole = np.zeros((math.prod(shape), *values.shape[1:]))
        whole[cells.ravel()] = values
        return whole

    lower, upper = bounds(draws, context.level)
    if np.maximum(lower - probability, probability - upper).max() > 1e-6:
        notes = [*notes, "A probability lies outside its interval: the posterior is very skewed."]
    return Answer(
        *context.conditions(ids, *notes),
        _variables=tuple(context.domain.variables[v] for v in ids),
        _probability=spread(probability),
        _draws=spread(draws),
        _error=None if error is None else spread(error),
    )


def effect(context: QueryContext, target: int, cause: int, baseline: object) -> Effect:
    """Compare the target under each intervention on the cause with that under the baseline."""
    findings = context.findings
    variable, card = context.domain.variables[cause], context.domain.cards[cause]
    if cause == target or cause in findings.soft:
        raise BnpostError(f"The cause {variable.name!r} cannot also be the target, or in soft.")
    if card == 1:
        raise BnpostError(f"The cause {variable.name!r} has only one state, so nothing to compare.")
    base = 0 if baseline is None else variable.code(baseline)
    targets = Targets((target,))
    evidence = replace(findings.evidence.varied(cause, card), cut=frozenset([*findings.do, cause]))
    context = within_budget(context, targets, evidence)
    ensemble = context.ensemble

    logs = averaging.average(ensemble, targets, evidence)
    if (barred := logs.max(0) == -np.inf).any():
        at_fault = replace(findings, do={**findings.do, cause: int(barred.argmax())})
        raise at_fault.culprits(ensemble).impossible()
    graphs, mixture = averaging.graphs_of(ensemble), ensemble.mixture
    drawn = logs[:, np.newaxis]
    picked = context.pick(logs.size)
    if not ensemble.known:
        drawn = averaging.draw(ensemble, picked, targets, evidence, context.rng)
    change, draws = _changes(logs[:, np.newaxis], base)[:, 0], _changes(drawn, base)
    # Where the target's distribution does not involve the cause, only rounding differs.
    members = averaging.relevant(ensemble, picked, targets, evidence)
    draws[:, ~graphs.mention(members, [cause]).any(1)] = 0
    upstream = graphs.ancestors(without(mixture.members, evidence.cut), [target])[:, cause]

    return Effect(
        *context.conditions((target, cause), CAUSAL_NOTE),
        _target=context.domain.variables[target],
        _cause=variable,
        baseline=variable.states[base],
        no_path=float(mixture.weights[~upstream].sum() / mixture.weights.sum()),
        _change=draws[:, 0] if ensemble.known else change,
        _draws=draws,
    )


def _changes(logs: Floats, base: int) -> Floats:
    """Turn logs by (target, draw, cause) into changes by (cause and target, draw)."""
    by_cause = normalised(logs).transpose(2, 0, 1)
    changes: Floats = np.delete(by_cause, base, 0) - by_cause[base]
    return changes.reshape(-1, logs.shape[1])
