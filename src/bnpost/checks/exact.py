"""Checks with no Monte Carlo error: counts, the evidence, and answers against pgmpy."""

import math

import numpy as np
from scipy.special import gammaln, softmax

from bnpost.backends.pgmpy_queries import eliminate
from bnpost.checks.comparison import Comparison
from bnpost.checks.likelihood import Likelihood
from bnpost.core.arrays import Floats
from bnpost.core.mixture import Ensemble
from bnpost.families.state import PosteriorState
from bnpost.families.tables.parameters import TablePosterior, ensemble, mean_model
from bnpost.inference.averaging import average
from bnpost.inference.evidence import Evidence
from bnpost.inference.targets import Targets

_QUESTIONS = 6
_FIRST_CELLS = 2**16  # of each table, which are compared even if they hold no case
_LARGEST_JOINT = 2**22  # of the variables in a question, which bounds pgmpy's work


def parameters(state: PosteriorState, likelihood: Likelihood) -> list[Comparison]:
    """Compare every table's Dirichlet parameters with prior plus counts, in its worst cell."""
    comparisons = []
    for child in state.domain.declared:
        first = np.arange(min(likelihood.height(child), _FIRST_CELLS // state.domain.cards[child]))
        rows = np.union1d(likelihood.filled[child], first)
        claimed = TablePosterior.of(state, child, rows).parameters[0]
        found = np.add(*likelihood.at(child, rows))
        cell = np.unravel_index(np.argmax(np.abs(claimed - found) / found), found.shape)
        states = likelihood.given((child, rows[cell[0]])) | {child: int(cell[1])}
        name, numbers = (
            likelihood.spell(child, states),
            (claimed[cell], found[cell], 1e-9 * found[cell]),
        )
        comparisons.append(Comparison("tables, against a second count", name, "α + n", *numbers))
    return comparisons


def evidence(state: PosteriorState, likelihood: Likelihood) -> Comparison:
    """Compare the best structure's evidence with the formula on the second count."""
    found = size = 0.0
    for child, rows in enumerate(likelihood.filled):
        alphas, counts = likelihood.at(child, rows)
        for sign, table in ((1, alphas + counts), (-1, alphas)):
            totals = gammaln(table.sum(axis=1))
            found += sign * (gammaln(table).sum() - totals.sum())
            size += np.abs(totals).sum()
    claimed = float(state.learned.ranking.log_evidence[0])
    check = "evidence, against a second count"
    return Comparison(check, "the structure", "log evidence", claimed, found, 1e-6 + 1e-11 * size)


def answers(
    state: PosteriorState, likelihood: Likelihood, rng: np.random.Generator
) -> list[Comparison]:
    """Ask for some parents given their children, which no table stores, and ask pgmpy too."""
    domain, dag = state.domain, likelihood.dag
    # With unseen cells there is no second count, so both sides get the posterior's mean tables.
    model = mean_model(state) if likelihood.gaps else None
    held = ensemble(state, best=True) if model is None else Ensemble.of(model)
    comparisons = []
    for place in rng.permutation(len(dag.edges)):
        parent, child = dag.edges[place]
        kept = sorted(dag.ancestors([child]))
        if math.prod(max(domain.cards[v], 2) for v in kept) > _LARGEST_JOINT:
            continue
        tables = {v: _mean(likelihood, v) if model is None else model.tables[v] for v in kept}
        seen = int(tables[child].reshape(-1, domain.cards[child]).min(axis=0).argmax())
        logs = average(held, Targets((parent,)), Evidence({child: np.array([seen])}))[:, 0]
        claimed = softmax(logs)
        found = eliminate({v: (dag.parents[v], tables[v]) for v in kept}, [parent], {child: seen})
        cell = int(np.abs(claimed - found).round(12).argmax())
        name = f"P({likelihood.finding(parent, cell)} | {likelihood.finding(child, seen)})"
        numbers = claimed[cell], found[cell], 1e-9
        comparisons.append(Comparison("answers, against pgmpy", name, "probability", *numbers))
        if len(comparisons) == _QUESTIONS:
            break
    return comparisons


def _mean(likelihood: Likelihood, child: int) -> Floats:
    total = likelihood.alphas[child] + likelihood.whole_counts(child)
    return np.asarray(total / total.sum(axis=-1, keepdims=True))
