"""Distributions of targets, by variable elimination."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.core.errors import BnpostError, warn
from bnpost.core.model import Model
from bnpost.core.support import Support
from bnpost.dags import features
from bnpost.inference import averaging, pgmpy_query, weighting
from bnpost.inference.evidence import Evidence
from bnpost.inference.logs import normalised
from bnpost.inference.plan import Scope
from bnpost.inference.targets import Targets
from bnpost.queries.budget import within_budget
from bnpost.queries.context import QueryContext
from bnpost.queries.question import Sweep
from bnpost.results.answer import Answer
from bnpost.results.estimate import Distribution

_FEW_SAMPLES = 100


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
            f"None of {samples:,} samples met the evidence {context.stated.named()[0]}. It is "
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

    errors = None if error is None else spread(error)
    answer = context.answer(ids, (spread(probability), spread(draws)), errors, notes)
    return replace(answer, _weighted=error is not None)


def sweep(context: QueryContext, target: int, v: int, codes: list[int], causal: bool) -> Sweep:
    """Answer for a target at several states of a variable, which is set if `causal`."""
    findings, targets = context.findings, Targets((target,))
    known = findings.evidence
    cut = known.cut | {v} if causal else known.cut
    evidence = Evidence({**known.seen, v: np.array(codes)}, known.soft, cut, len(codes))
    whole, context = context.ensemble.mixture, within_budget(context, targets, evidence)
    ensemble = context.ensemble
    logs = averaging.average(ensemble, targets, evidence)
    if (barred := logs.max(0) == -np.inf).any():
        fault = {v: codes[barred.argmax()]}
        at_fault = findings.adding({}, fault) if causal else findings.adding(fault, {})
        raise at_fault.culprits(ensemble).impossible()
    drawn, picked = logs[:, np.newaxis], context.pick(logs.size)
    if not ensemble.known:
        drawn = averaging.draw(ensemble, picked, targets, evidence, context.rng)
    draws = normalised(drawn)
    # Where the target's distribution does not involve the variable, only rounding differs.
    members = averaging.relevant(ensemble, picked, targets, evidence)
    unmoved = ~averaging.graphs_of(ensemble).mention(members, [v]).any(1)
    draws[:, unmoved] = draws[:, unmoved, :1]
    probability = draws[:, 0] if ensemble.known else normalised(logs)
    found = Distribution(Support.of_states(context.domain.variables[target]), probability, draws)
    return Sweep(found, features.no_path(whole, v, target, cut) if causal else 0.0, context.notes)
