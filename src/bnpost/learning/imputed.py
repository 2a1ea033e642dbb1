"""Learn from cases with missing cells under a prior that is not tabular, by multiple imputation."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from bnpost.core import progress
from bnpost.core.arrays import Floats
from bnpost.core.cases import Cases
from bnpost.core.dag_prior import DagPrior
from bnpost.core.graph import Dag
from bnpost.core.mixture import Mixture
from bnpost.dags import exact
from bnpost.dags.ranking import rank
from bnpost.families.ancestral import DrawnNetwork, Given, weighted
from bnpost.families.protocol import Prior, SampledModels, Score
from bnpost.families.state import Learned, Setup
from bnpost.learning import chained

ONCE = (
    "The missing cells were filled in once, by chained equations, before the search. This assumes "
    "that they are missing at random."
)
_SAMPLES = 256
_ROWS = 64


def learn(
    cases: Cases, setup: Setup, space: DagPrior, learner: Callable[[Score], Learned]
) -> Learned:
    """Run a learner for complete cases on a few completions, and pool what it finds."""
    models = setup.prior.sampled_models(cases)
    completions = chained.completions(models, setup.seed)
    count = _affordable(models.score(cases), setup, space)
    scores = [
        chained.completed(models, each).score(cases, 1 / count) for each in completions[:count]
    ]
    runs = []
    with progress.task("Going through the filled-in tables", count) as advance:
        for each in scores:
            runs.append(learner(each))
            advance(1)
    learned = _pooled(runs)
    if setup.method == "given":
        total = log_evidences(cases, models, completions[0], learned.ranking.dags, setup.seed)
        ranking = replace(learned.ranking, log_evidence=np.array(total))
        learned = replace(learned, ranking=ranking)
    note = (
        f"Missing cells were filled in {len(completions)} ways by chained equations, and answers "
        "average over all of them. This assumes that the cells are missing at random."
    )
    if setup.method != "given":
        ways = "one of them" if count == 1 else f"{count} of them"
        note += (
            f" Structures were weighed on {ways}, and their evidence is that of filled-in cases."
        )
    return replace(learned, completions=completions, notes=(*learned.notes, note))


def score(cases: Cases, prior: Prior, seed: int) -> Score:
    """Prepare to score families on one completion."""
    models = prior.sampled_models(cases)
    return chained.completed(models, chained.completions(models, seed)[0]).score(cases)


def log_evidences(
    cases: Cases, models: SampledModels, completion: Floats, dags: Sequence[Dag], seed: int
) -> list[float]:
    """Approximate log P(D | S) as Cheeseman and Stutz (1996) do, from one completion D′.

    log P(D | S) ≈ log P(D′ | S) + log P(D | θ) − log P(D′ | θ), with θ fitted to D′.
    """
    filled, observed = chained.completed(models, completion), models.observed
    scorer, rows = filled.score(cases), np.flatnonzero(observed.gaps.any(axis=0))
    uniforms = np.random.default_rng([seed, 7]).random((len(observed.supports), _SAMPLES))
    marks = {} if observed.intervened is None else dict(enumerate(observed.intervened.T))

    def log_likelihood(network: DrawnNetwork, positions: Floats) -> float:
        given, total = Given(dict(enumerate(positions)), {}, marks, positions.shape[1]), 0.0
        for part in np.array_split(rows, -(-len(rows) // _ROWS)):
            logs = weighted(network, given.part(part), network.dag.order, uniforms).log_weights[0]
            by_row = logsumexp(logs, axis=1) - np.log(logs.shape[1])
            total += float((observed.weights[part] * by_row).sum())
        return total

    found = []
    for dag in dags:
        fitted = tuple(filled.posterior(*family).predictive() for family in enumerate(dag.parents))
        network = DrawnNetwork(dag, fitted, observed.supports, 1)
        seen, whole = (log_likelihood(network, m.observed.positions) for m in (models, filled))
        found.append(scorer.dag(dag) + seen - whole)
    return found


def _affordable(score: Score, setup: Setup, space: DagPrior) -> int:
    """Choose how many completions share the budget for learning the structure."""
    if setup.method == "given":
        return 1
    if setup.candidates is not None or setup.method == "exact":
        return 4
    seconds = exact.cost(score, space).seconds
    return int(min(4, score.patience / seconds)) or (2 if len(space) <= 12 else 1)


def _pooled(runs: list[Learned]) -> Learned:
    """Average posteriors. Of their diagnostics, the worst stand for all."""
    if len(runs) == 1:
        return runs[0]
    probability: dict[Dag, float] = defaultdict(float)
    evidences = defaultdict(list)
    for run in runs:
        ranking = run.ranking
        for dag, share, log in zip(
            ranking.dags, ranking.probability, ranking.log_evidence, strict=True
        ):
            probability[dag] += share / len(runs)
            evidences[dag].append(log)
    logs = np.log(np.maximum(list(probability.values()), 1e-300))
    means = np.array([np.mean(each) for each in evidences.values()])
    ranking = rank(list(probability), means, logs, len(runs[0].ranking.dags))
    worst = max(runs, key=lambda run: run.diagnostics is not None and not run.diagnostics.converged)
    dags = [run.mixture.dag(k) for run in runs for k in range(len(run.mixture))]
    return replace(
        worst,
        mixture=Mixture.of(dags, np.concatenate([run.mixture.weights for run in runs])).merged(),
        best=Mixture.of(ranking.dags[:1]),
        ranking=ranking,
        edges=np.mean([run.edges for run in runs], axis=0),
        log_total=None,
    )
