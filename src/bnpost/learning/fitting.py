"""From cases and a setup to a posterior: the choice of method."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.core.cases import Cases
from bnpost.core.dag_prior import DagPrior
from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError, warn
from bnpost.core.graph import Dag, Family
from bnpost.core.limits import table_shape
from bnpost.core.timeline import lags_of, reported
from bnpost.dags import exact, selective
from bnpost.dags.features import fixed_edges
from bnpost.dags.knowledge import space as build_space
from bnpost.dags.search import Found, find
from bnpost.families.protocol import Prior, Score
from bnpost.families.state import DRAWS, Learned, PosteriorState, Setup
from bnpost.learning import evidence, history, imputed

METHODS = ("auto", "exact", "mcmc", "selective")

# What "auto" gives to the exact posterior, by its estimate.
_EXACT_BYTES = 2**31

SHAPE_NOTE = (
    "Under this prior the shape of a curve can favour one of two structures that state the same "
    "independences. Such a direction has no causal meaning."
)
_SPREAD_NOTE = (
    "Directions and causal answers rest only on independences, constraints and experiments. The "
    "ranking of whole structures also heeds the shape of curves, which has no causal meaning."
)
_WIDE = (
    "With so many variables for so few cases, chance alone gives many of them parents when every "
    "structure is equally likely beforehand. StructurePrior(sparse=True) allows for that, and is "
    "faster."
)
_NOT_EXACT = (
    'method="exact" needs complete cases, and these have missing cells or hidden variables. Use '
    'method="auto", or make "missing" a state with read_cases(..., missing_as_state=True).'
)


def fit_posterior(cases: Cases, setup: Setup) -> PosteriorState:
    """Learn what the setup leaves open."""
    space = build_space(cases.domain, setup.constraints, setup.structure_prior)
    if setup.candidates is None:
        space = _announced(space, cases, setup.prior)
    if lagged := lags_of(cases.domain).any():
        among = history.links(cases, setup.prior, space.max_parents)
        space = history.requiring(space, among)
        if setup.candidates is not None:
            dags = (history.grafted(cases.domain, dag, among) for dag in setup.candidates)
            setup = replace(setup, candidates=tuple(dags))
    learn = _with_tables if setup.prior.tabular else _with_sampled_models
    learned = learn(cases, setup, space)
    if setup.prior.shape_sensitive and setup.method != "given":
        learned = _regardless_of_shape(learned, cases, setup, space)
    if lagged:
        learned = replace(learned, edges=learned.edges * (lags_of(cases.domain) == 0))
    if setup.method == "given":
        learned = replace(learned, log_total=float(learned.ranking.log_evidence[0]))
    notes = (*learned.notes, *space.notes, *_selection_notes(setup))
    notes += (
        *setup.prior.doubts(cases, learned.ranking.dags[0]),
        *reading_notes(cases, setup.prior),
    )
    learned = replace(learned, notes=tuple(dict.fromkeys(notes)))
    held, stand_in = (None, cases) if cases.made_up else (cases, None)
    return PosteriorState(cases.domain, cases.n, held, setup, learned, stand_in)


def reading_notes(cases: Cases, prior: Prior) -> tuple[str, ...]:
    """Return the cases' notes, less those on bins if the prior sees the numbers themselves."""
    moot = set() if prior.tabular else set(cases.binning_notes)
    return tuple(note for note in cases.notes if note not in moot)


def fit_counts(
    domain: Domain, n: float, counts: Mapping[Family, Floats], setup: Setup, notes: Iterable[str]
) -> PosteriorState:
    """Learn a given structure's tables from their counts, when the cases are too many to hold."""
    assert setup.candidates is not None
    total = np.array([evidence.of_counts(domain, setup.candidates[0], counts, setup.prior)])
    learned = selective.among(setup.candidates, total, DagPrior.free(len(domain)), "given")
    held = tuple(counts[family][np.newaxis] for family in learned.mixture.families)
    mixture = replace(learned.mixture, counts=held)
    note = "The cases were counted where they lay. The posterior holds their counts and no rows."
    learned = replace(
        learned, mixture=mixture, best=mixture, notes=tuple(dict.fromkeys((note, *notes)))
    )
    return PosteriorState(domain, n, None, setup, learned)


def best(
    cases: Cases,
    prior: Prior,
    space: DagPrior,
    *,
    method: str,
    seed: int,
    start: Dag | None,
    restarts: int | None,
    time_limit: float | None,
) -> Found:
    """Search for one structure."""
    space = _announced(space, cases, prior)
    if cases.complete or (not prior.tabular and method != "exact"):
        found = find(
            prior.score(cases) if cases.complete else imputed.score(cases, prior, seed),
            space,
            method=method,
            seed=seed,
            start=start,
            restarts=restarts,
            time_limit=time_limit,
        )
        notes = [SHAPE_NOTE] * prior.shape_sensitive + [imputed.ONCE] * (not cases.complete)
        return Found(found.dag, (*found.notes, *notes))
    from bnpost import missing

    if method == "exact":
        raise BnpostError(_NOT_EXACT)
    if lags_of(
        cases.domain
    ).any():  # The missing cells are filled in with the links among the copies.
        among = history.links(cases, prior, space.max_parents)
        space = history.requiring(space, among)
        start = start and history.grafted(cases.domain, start, among)
    dag = missing.search(
        cases,
        prior,
        space,
        seed=seed,
        start=start,
        time_limit=time_limit,
        method=method,
        restarts=restarts,
    )
    note = (
        "Structural EM found this structure, since some cells are not seen; a better one may "
        "exist. It assumes that they are missing at random."
    )
    return Found(reported(cases.domain, dag), (note, *space.notes))


def _announced(space: DagPrior, cases: Cases, prior: Prior) -> DagPrior:
    """Warn of what is doubtful about a prior over structures, before the work starts.

    Under a linear prior, N cases make about one in 20 √N unrelated variables a parent.
    """
    flat = not (space.edge_weights.any() or space.size_weights.any())
    rivals = space.allowed.sum() / len(space)
    if prior.linear and flat and space.max_parents >= rivals > max(20, 5 * cases.n**0.5):
        space = replace(space, notes=(*space.notes, _WIDE), warnings=(*space.warnings, _WIDE))
    for each in space.warnings:
        warn(each)
    return space


def _with_tables(cases: Cases, setup: Setup, space: DagPrior) -> Learned:
    for dag in setup.candidates or ():
        for family in enumerate(dag.parents):
            table_shape(cases.domain, *family)
    if cases.complete:
        return _from_scores(setup, space, setup.prior.score(cases))
    return _from_incomplete(cases, setup, space)


def _with_sampled_models(cases: Cases, setup: Setup, space: DagPrior) -> Learned:
    if cases.complete:
        return _from_scores(setup, space, setup.prior.score(cases))
    if setup.method == "exact":
        raise BnpostError(_NOT_EXACT)
    return imputed.learn(cases, setup, space, partial(_from_scores, setup, space))


def _regardless_of_shape(learned: Learned, cases: Cases, setup: Setup, space: DagPrior) -> Learned:
    """Take the say that the shape of a curve has out of directions and causal answers."""
    if setup.candidates is not None:
        return replace(learned, notes=(*learned.notes, SHAPE_NOTE))
    from bnpost.dags.directions import spread

    rng = np.random.default_rng([setup.seed, 11])
    learned = spread(learned, space, fixed_edges(space, cases), rng)
    return replace(learned, notes=(*learned.notes, _SPREAD_NOTE))


def _from_scores(setup: Setup, space: DagPrior, scorer: Score) -> Learned:
    if setup.candidates is not None:
        evidences = np.array([scorer.dag(dag) for dag in setup.candidates])
        given = setup.method == "given"
        return selective.among(
            setup.candidates, evidences, space, "given" if given else "selective"
        )
    if setup.method == "selective":
        return selective.posterior(scorer, setup, space)
    if setup.method == "exact" or (setup.method == "auto" and _affordable(scorer, space)):
        draws = (setup.draws or DRAWS) * setup.chains
        return exact.posterior(scorer, space, draws=draws, seed=setup.seed)
    from bnpost.dags import mcmc

    return mcmc.posterior(scorer, setup, space)


def _from_incomplete(cases: Cases, setup: Setup, space: DagPrior) -> Learned:
    from bnpost import missing

    if setup.candidates is not None:
        return missing.fit(cases, setup)
    if setup.method == "exact":
        raise BnpostError(_NOT_EXACT)
    if setup.method == "selective":
        dag = missing.search(
            cases, setup.prior, space, seed=setup.seed, start=None, time_limit=None
        )
        return missing.fit(cases, replace(setup, candidates=(dag,)))
    return missing.learn(cases, setup, space)


def _affordable(scorer: Score, space: DagPrior) -> bool:
    cost = exact.cost(scorer, space)
    return cost.seconds <= scorer.patience and cost.bytes <= _EXACT_BYTES


def _selection_notes(setup: Setup) -> tuple[str, ...]:
    if setup.candidates is None or setup.method == "given":
        return ()
    if len(setup.candidates) == 1:
        return ("One structure was selected, so the intervals leave out all doubt about it.",)
    return (
        f"{len(setup.candidates):,} structures were selected and are treated as all that there "
        "are, so the intervals leave out the doubt about the others.",
    )
