"""Questions about an answer, put to drawn networks."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from bnpost.core.arrays import Codes, Floats
from bnpost.core.support import nearest
from bnpost.families import ancestral
from bnpost.families.ancestral import DrawnNetwork, Given
from bnpost.queries import diagnoses
from bnpost.queries.sampling import SampledContext
from bnpost.results.diagnosis import Diagnosis, Explanation

_CANDIDATES = 6
_SAMPLED = (
    "The explanation is the best of those that came up most in a weighted sample, with a band for "
    "each number. It is not proven to be the most probable."
)


def explain(context: SampledContext) -> Explanation:
    """Take the joint states that weigh most in a sample, and work out the probability of each."""
    unseen, given = diagnoses.unexplained(context), context.given

    def job(network: DrawnNetwork, uniforms: Floats) -> tuple[Codes, Floats]:
        found = ancestral.weighted(network, given, network.dag.order, uniforms)
        states = (context.support(v).state[nearest(found.values[v])] for v in unseen)
        logs, *columns = (each.ravel() for each in np.broadcast_arrays(found.log_weights, *states))
        return np.array(columns, dtype=np.int16).T, logs

    parts = zip(*context.each(job, given, unseen, samples=256), strict=True)
    rows, logs = (np.concatenate(each) for each in parts)
    weights = np.exp(logs - logs.max())
    distinct, which = np.unique(rows, axis=0, return_inverse=True)
    leading = distinct[
        np.argsort(-np.bincount(which.ravel(), weights), kind="stable")[:_CANDIDATES]
    ]
    modes = [np.bincount(column, weights).argmax() for column in rows.T]
    before, found = _log_findings(context, given), []
    for codes in np.vstack([leading, modes]).tolist():
        states = dict(zip(unseen, codes, strict=True))
        within = {
            v: given.within.get(v, context.support(v)).restricted(context.support(v).state == code)
            for v, code in states.items()
            if v not in given.values
        }
        found.append(
            (states, _log_findings(context, replace(given, within={**given.within, **within})))
        )
    states, after = max(found, key=lambda each: float(logsumexp(each[1])))
    log_probability = float(logsumexp(after) - logsumexp(before))
    draws = np.exp(np.minimum(after - before, 0.0))
    return diagnoses.explained(
        context, states, log_probability, draws, [_SAMPLED, *context.remarks]
    )


def influence(context: SampledContext, target: int) -> Diagnosis:
    """Compare the answer with what it would be without each finding, in the same networks."""
    observed, stated = diagnoses.observed(context), context.stated
    rows = [context.given, *(context.positions(stated.only({*observed} - {v})) for v in observed)]

    def job(network: DrawnNetwork, uniforms: Floats) -> Floats:
        each = [ancestral.distribution(network, row, target, uniforms) for row in rows]
        return np.concatenate(each, axis=2)

    found = context.pooled(context.each(job, rows[0], [target], samples=2048 / len(rows)))
    support = context.support(target)
    # The answers share most of their findings, and so most of the model's error.
    mixing = np.vstack([np.full(len(rows), 0.8), 0.6 * np.eye(len(rows))])
    draws = context.widened(found, support, context.findings, mixing)
    point, draws = (np.tensordot(support.bands.T, each, 1) for each in (found.probability, draws))
    return diagnoses.influences(context, target, observed, diagnoses.changes(context, point, draws))


def information(context: SampledContext, target: int) -> Diagnosis:
    """Rank the unseen variables by their mutual information with the target, band by band."""
    others, given, cards = (
        diagnoses.informants(context, target),
        context.given,
        context.domain.cards,
    )

    def job(network: DrawnNetwork, uniforms: Floats) -> list[Floats]:
        found = ancestral.weighted(network, given, network.dag.order, uniforms)
        states = {v: context.support(v).state[nearest(found.values[v])] for v in (target, *others)}
        joint = (states[v] * cards[target] + states[target] for v in others)
        return [
            found.tally(each, cards[v] * cards[target], 2)
            for v, each in zip(others, joint, strict=True)
        ]

    points, draws = [], []
    for v, logs in zip(
        others, zip(*context.each(job, given, others, samples=2048), strict=True), strict=True
    ):
        found = context.pooled(logs)
        point, each, noisier = (
            diagnoses.bits(shares.reshape(cards[v], cards[target], -1))
            for shares in (
                found.probability,
                found.draws,
                np.maximum(found.draws + found.halves, 0),
            )
        )
        points.append(point[0])
        # Noise adds information, and half of the samples add twice as much.
        draws.append(np.maximum(each - max((noisier - each).mean(), 0.0), 0.0))
    return diagnoses.informative(context, target, others, np.array(points), np.array(draws))


def uncertainty(context: SampledContext, target: int) -> Diagnosis:
    """Split the variance among each variable's parameters, the structure and the model's error.

    A variable's part is the variance of the answer when only its parameters are drawn afresh.
    """
    given, bands, size = context.given, context.support(target).bands, len(context.domain)

    def job(network: DrawnNetwork, uniforms: Floats) -> tuple[Floats, Floats]:
        def answers(varied: DrawnNetwork) -> Floats:
            logs = ancestral.distribution(varied, given, target, uniforms)
            return np.asarray(bands.T @ context.pooled([logs]).draws[..., 0])

        still = [each.take(np.zeros(network.draws, np.int64)) for each in network.conditionals]
        parts = np.zeros(size)
        for v in ancestral.needed(network.dag, given, [target]):
            one = (*still[:v], network.conditionals[v], *still[v + 1 :])
            parts[v] = answers(replace(network, conditionals=one))[:, ::2].var(axis=1, ddof=1).sum()
        return parts, ancestral.distribution(network, given, target, uniforms)

    parts, logs = zip(*context.each(job, given, [target], samples=256), strict=True)
    found, within = context.pooled(logs), np.mean(parts, axis=0)
    draws, noise = (bands.T @ each[..., 0] for each in (found.draws, found.halves))
    between = draws.var(axis=1).sum() - (noise**2).mean(axis=1).sum() - within.sum()
    shares = bands.T @ found.probability[:, 0]
    error = context.sigma(context.findings) ** 2 * float(shares @ (1 - shares))
    seen = ~context.posterior.observed.gaps @ context.posterior.observed.weights
    rows = [(context.domain.names[v], "(its parameters)", seen[v], within[v]) for v in range(size)]
    learned = context.posterior.state.learned
    differ = ["structure"] * (len(learned.mixture) > 1) + ["missing cells"] * (
        learned.completions is not None
    )
    rows += [(f"({' and '.join(differ)})", "", np.nan, between)] * bool(differ)
    rows.append(("(the model's own error)", "", np.nan, error))
    note = "The variances come from a few draws of each graph's parameters, so they are rough."
    return diagnoses.shares(context, target, [row for row in rows if row[-1] > 1e-14], note)


def _log_findings(context: SampledContext, given: Given) -> Floats:
    """Return log P(findings) under each draw."""

    def job(network: DrawnNetwork, uniforms: Floats) -> Floats:
        variables = ancestral.needed(network.dag, given, [])
        return ancestral.weighted(network, given, variables, uniforms).tally(0, 1).ravel()

    return np.concatenate(context.each(job, given, [], samples=128))
