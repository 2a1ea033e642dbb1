"""Model averaging over structures: the choice of method, and selective averaging.

Selective averaging treats some structures as all that there are (Madigan and Raftery, 1994).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnpost.core import budgets
from bnpost.core.arrays import Floats
from bnpost.core.graph import Dag, Family
from bnpost.core.knowledge import DagPrior
from bnpost.core.mixture import Mixture
from bnpost.core.notes import Note
from bnpost.structure import exact, mcmc
from bnpost.structure.candidates import CandidateParentSets
from bnpost.structure.learned import DRAWS, Learned, Method, Settings, neighbourhood, rank
from bnpost.structure.score import QUICK, LocalScore, Score
from bnpost.structure.search import order_search

METHODS = ("auto", "exact", "mcmc", "selective")


_KEPT, _FEWEST_RANKED = 500, 10
_DEAR = 5  # times the budget: what the first few structures after the best may cost


def weigh_structures(setup: Settings, space: DagPrior, scorer: Score) -> Learned:
    """Return the posterior over structures, given the score of complete cases."""
    if setup.candidates is not None:
        evidences = np.array([scorer.dag(dag) for dag in setup.candidates])
        given = setup.method == "given"
        return among(setup.candidates, evidences, space, "given" if given else "selective")
    if setup.method == "exact" or (setup.method == "auto" and _can_sum_exactly(scorer, space)):
        draws = (setup.draws or DRAWS) * setup.chains
        return exact.posterior(scorer, space, draws=draws, seed=setup.seed)
    quick = scorer.quick(space)
    if setup.method == "selective":
        return _selective(scorer, quick, setup, space)
    learned = mcmc.posterior(quick, setup, space, rough=quick is not scorer)
    if quick is scorer:
        return learned
    # The leading structures keep their total probability, and share it by the full score.
    leading = _affordable(scorer, learned.ranking.dags)
    ranking = among(leading, np.array([scorer.dag(dag) for dag in leading]), space, "mcmc").ranking
    ranking = replace(
        ranking, probability=ranking.probability * learned.ranking.probability[: len(leading)].sum()
    )
    return replace(
        learned,
        ranking=ranking,
        best=Mixture.of(ranking.dags[:1]),
        notes=(*learned.notes, Note(QUICK)),
    )


def _affordable(scorer: Score, dags: Sequence[Dag]) -> tuple[Dag, ...]:
    """Score the first few structures, and as many more as the budget allows."""
    families, spent, count, most = set[Family](), 0.0, 0, np.inf
    for dag in dags:
        spent += sum(map(scorer.seconds, sorted({*enumerate(dag.parents)} - families)))
        most = min(most, spent + _DEAR * budgets.RESCORING)
        if (spent > budgets.RESCORING and count >= _FEWEST_RANKED) or (spent > most and count > 1):
            break
        families, count = families | {*enumerate(dag.parents)}, count + 1
    scorer.families(sorted(families))
    return tuple(dags[:count])


def _can_sum_exactly(scorer: Score, space: DagPrior) -> bool:
    cost = exact.cost(scorer, space)
    return cost.seconds <= scorer.patience and cost.bytes <= budgets.EXACT_POSTERIOR_BYTES


def among(
    dags: tuple[Dag, ...], log_evidence: Floats, space: DagPrior, method: Method, *notes: Note
) -> Learned:
    """Weigh structures by P(S | D) ∝ P(D | S) P(S)."""
    scores = log_evidence + [space.weight(dag) for dag in dags]
    scores -= scores.max()
    ranking = rank(dags, log_evidence, scores - np.log(np.exp(scores).sum()))
    mixture = Mixture.of(ranking.dags, ranking.probability)
    return Learned(
        method=method,
        mixture=mixture,
        best=Mixture.of(ranking.dags[:1]),
        ranking=ranking,
        edges=mixture.edge_probabilities(),
        log_total=float(log_evidence[0]) if method == "given" else None,
        notes=notes,
    )


def _selective(scorer: Score, quick: Score, setup: Settings, space: DagPrior) -> Learned:
    """Average over the good structures that a search meets."""
    local = LocalScore(quick, space)
    tops = order_search(CandidateParentSets(local), space.least(), walkers=4, seed=setup.seed)
    dags = _affordable(scorer, neighbourhood(quick, space, tops, _KEPT))
    return among(
        dags,
        np.array([scorer.dag(dag) for dag in dags]),
        space,
        "selective",
        Note(
            f"Selective averaging treats the {len(dags):,} best structures that the search met as "
            "all that there are, so edge probabilities and intervals may be too sure."
        ),
    )
