"""Checks with no Monte Carlo error: counts, the evidence, and answers against pgmpy."""

import math

import numpy as np
from scipy.special import gammaln, softmax

from bnpost.backends.pgmpy_queries import eliminate
from bnpost.checks.comparison import Comparison
from bnpost.checks.likelihood import Likelihood
from bnpost.core.mixture import Ensemble
from bnpost.core.model import Model
from bnpost.families.state import PosteriorState
from bnpost.families.tables.parameters import ensemble, mean_model
from bnpost.inference.averaging import average
from bnpost.inference.evidence import Evidence
from bnpost.inference.targets import Targets

_QUESTIONS = 6
_LARGEST_JOINT = 2**22  # of the variables in a question, which bounds pgmpy's work


def parameters(belief: PosteriorState, likelihood: Likelihood) -> list[Comparison]:
    """Compare every table's Dirichlet parameters with prior plus counts, in its worst cell."""
    held, comparisons = ensemble(belief, best=True), []
    for child in belief.domain.declared:
        claimed = held.parameters(held.mixture.members[0, child]).ravel()
        found = (likelihood.alphas[child] + likelihood.counts[child]).ravel()
        cell = int(np.argmax(np.abs(claimed - found) / found))
        row, state = divmod(cell, belief.domain.cards[child])
        name = likelihood.spell(child, likelihood.given((child, row)) | {child: state})
        numbers = claimed[cell], found[cell], 1e-9 * found[cell]
        comparisons.append(Comparison("tables, against a second count", name, "α + n", *numbers))
    return comparisons


def evidence(belief: PosteriorState, likelihood: Likelihood) -> Comparison:
    """Compare the best structure's evidence with the formula on the second count."""
    found = size = 0.0
    for alphas, counts in zip(likelihood.alphas, likelihood.counts, strict=True):
        seen = counts.any(axis=1)
        for sign, table in ((1, alphas[seen] + counts[seen]), (-1, alphas[seen])):
            totals = gammaln(table.sum(axis=1))
            found += sign * (gammaln(table).sum() - totals.sum())
            size += np.abs(totals).sum()
    claimed = float(belief.learned.ranking.log_evidence[0])
    check = "evidence, against a second count"
    return Comparison(check, "the structure", "log evidence", claimed, found, 1e-6 + 1e-11 * size)


def answers(
    belief: PosteriorState, likelihood: Likelihood, rng: np.random.Generator
) -> list[Comparison]:
    """Ask for some parents given their children, which no table stores, and ask pgmpy too."""
    domain, dag = belief.domain, likelihood.dag
    if likelihood.gaps:
        model = mean_model(belief)
        held = Ensemble.of(model)
    else:
        model, held = _mean_model(likelihood), ensemble(belief, best=True)
    comparisons = []
    for place in rng.permutation(len(dag.edges)):
        parent, child = dag.edges[place]
        kept = sorted(dag.ancestors([child]))
        if math.prod(max(domain.cards[v], 2) for v in kept) > _LARGEST_JOINT:
            continue
        state = int(model.tables[child].reshape(-1, domain.cards[child]).min(axis=0).argmax())
        logs = average(held, Targets((parent,)), Evidence({child: np.array([state])}))[:, 0]
        claimed = softmax(logs)
        found = eliminate(
            {v: (dag.parents[v], model.tables[v]) for v in kept}, [parent], {child: state}
        )
        cell = int(np.abs(claimed - found).round(12).argmax())
        name = f"P({likelihood.finding(parent, cell)} | {likelihood.finding(child, state)})"
        numbers = claimed[cell], found[cell], 1e-9
        comparisons.append(Comparison("answers, against pgmpy", name, "probability", *numbers))
        if len(comparisons) == _QUESTIONS:
            break
    return comparisons


def _mean_model(likelihood: Likelihood) -> Model:
    tables = []
    for child, (alphas, counts) in enumerate(
        zip(likelihood.alphas, likelihood.counts, strict=True)
    ):
        total = (alphas + counts).reshape(likelihood.shape(child))
        tables.append(total / total.sum(axis=-1, keepdims=True))
    return Model(likelihood.domain, likelihood.dag, tuple(tables))
