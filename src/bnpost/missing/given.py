"""The evidence and the posterior for structures that are given."""

from functools import lru_cache

import numpy as np

from bnpost.core.cases import Cases
from bnpost.core.errors import warn
from bnpost.core.graph import Dag
from bnpost.dags.knowledge import space
from bnpost.dags.ranking import rank
from bnpost.families.protocol import Prior
from bnpost.families.state import Diagnostics, Learned, Setup
from bnpost.missing import gibbs, verdict
from bnpost.missing.em import estimate
from bnpost.missing.layout import layouts
from bnpost.missing.members import MAX_KEPT_CELLS, Members

# A candidate this much less probable than the best changes no answer, and is not sampled.
_NEGLIGIBLE = 1e-9


def log_evidence(cases: Cases, prior: Prior, dag: Dag, seed: int) -> float:
    """Return the Cheeseman-Stutz estimate of log P(D | S)."""
    return estimate(cases, dag, layouts(cases.domain, prior)(dag), seed).log_evidence()


def fit(cases: Cases, setup: Setup) -> Learned:
    """Sample the tables of each candidate structure, and weigh the candidates by their evidence."""
    assert setup.candidates is not None
    lay_out = layouts(cases.domain, setup.prior)
    estimated = lru_cache(4)(lambda dag: estimate(cases, dag, lay_out(dag), setup.seed))
    evidences = np.array([estimated(dag).log_evidence() for dag in setup.candidates])
    allowed = space(cases.domain, setup.constraints, setup.structure_prior)
    scores = evidences + [allowed.weight(dag) for dag in setup.candidates]
    ranking = rank(setup.candidates, evidences, scores - np.logaddexp.reduce(scores))

    shares = ranking.probability / ranking.probability[0]
    sampled = int((shares > _NEGLIGIBLE).sum())
    every, best, verdicts = Members(), Members(), []
    for place, dag in enumerate(ranking.dags[:sampled]):
        found = estimated(dag)
        sample = gibbs.sample(found, setup, MAX_KEPT_CELLS // sampled, shares[place])
        verdicts.append(sample.diagnostics)
        for counts in sample.counts:
            every.add(dag, found.layout, counts, shares[place] / len(sample.counts))
            if place == 0 and sampled > 1:
                best.add(dag, found.layout, counts)

    diagnostics = next((each for each in verdicts if not each.converged), verdicts[0])
    notes = _notes(cases, diagnostics)
    if not diagnostics.converged:
        warn(notes[0])
    mixture = every.mixture()
    return Learned(
        "given" if setup.method == "given" else "selective",
        mixture,
        best.mixture() if sampled > 1 else mixture,
        ranking,
        mixture.edge_probabilities(),
        diagnostics=diagnostics,
        notes=notes,
    )


def _notes(cases: Cases, diagnostics: Diagnostics) -> tuple[str, ...]:
    _, chains, draws = diagnostics.traces.shape
    return (
        *([] if diagnostics.converged else [verdict.doubt(diagnostics)]),
        *verdict.assumptions(cases),
        f"The tables' posterior is estimated by Gibbs sampling from an EM start: {chains} × "
        f"{draws:,} draws of the missing cells.",
        verdict.EVIDENCE,
    )
