"""Posteriors over a list of structures, treated as all that there are."""

import numpy as np

from bnpost.learning.local import Local
from bnpost.learning.pool import Pool
from bnpost.learning.ranking import neighbourhood, rank
from bnpost.learning.search.orders import explore
from bnpost.records.belief import Learned, Method, Setup
from bnpost.records.cases import Cases
from bnpost.records.graph import Dag
from bnpost.records.mixture import Mixture
from bnpost.records.space import Space
from bnpost.scores import Scorer
from bnpost.support.arrays import Floats

_KEPT = 500


def among(
    dags: tuple[Dag, ...], log_evidence: Floats, space: Space, method: Method, *notes: str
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


def posterior(cases: Cases, setup: Setup, space: Space) -> Learned:
    """Average over the good structures that a search meets."""
    local = Local(Scorer(cases, setup.prior), space)
    tops = explore(Pool(local), space.least(), walkers=4, seed=setup.seed, deadline=np.inf)
    dags = tuple(neighbourhood(local.scorer, space, tops, _KEPT))
    return among(
        dags,
        np.array([local.scorer.dag(dag) for dag in dags]),
        space,
        "selective",
        f"Selective averaging treats the {len(dags):,} best structures that the search met as all "
        "that there are, so edge probabilities and intervals may be too sure.",
    )
