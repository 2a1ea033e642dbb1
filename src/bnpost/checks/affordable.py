"""A cross-validation whose work is bounded, for a posterior that is already learned."""

from collections.abc import Callable
from dataclasses import replace

from bnpost.checks.cross_validation import Study, cross_validate
from bnpost.core.graph import Dag
from bnpost.dags import exact
from bnpost.dags.knowledge import space
from bnpost.families.state import PosteriorState
from bnpost.learning.fitting import fit_posterior
from bnpost.queries.answerer import Answerer
from bnpost.results.held_out import CrossValidation

FOLDS = 10
_RELEARNING = 8.0  # estimated seconds, over all folds
_STRUCTURES = 10
# With missing cells each fold runs a sampler, so there are fewer folds, and short chains.
_SAMPLED_FOLDS, _DRAWS, _CHAINS = 5, 50, 2
# Where local models are fitted one by one: the estimated seconds, of one core, for all folds.
_FITTING = 14.0
_FEWEST_FOLDS = 3
_SWEEPS, _COMPLETIONS, _PREDICTORS = 28, 16, 10  # of chained equations, as is usual


def held_out(
    state: PosteriorState,
    study: Study,
    answerer: Callable[[PosteriorState], Answerer],
    folds: int | None = None,
) -> CrossValidation:
    """Learn the structure again in each fold if that is cheap, and else keep the leading ones.

    Unless their number is given, the folds are as many as the budget allows.
    """
    cases, setup, remarks = study.whole, state.setup, []
    kept = state.learned.ranking.dags[: _STRUCTURES if cases.complete else 1]
    most = folds
    if folds is None:
        most = FOLDS if cases.complete else _SAMPLED_FOLDS
        if not setup.prior.tabular:
            most = min(most, max(int(_FITTING / _fold_seconds(state, kept)), 1))
        folds = max(min(max(most, _FEWEST_FOLDS), int(study.scored_weights().sum())), 2)
        if most < folds:
            remarks.append(f"To save time only {most} of {folds} folds were held out and scored.")
    if not cases.complete:
        setup = replace(setup, draws=_DRAWS, chains=_CHAINS)
    if reused := setup.method != "given" and not _is_cheap(state, folds):
        setup = replace(setup, candidates=kept)
        remarks.append(
            "To save time the graph was not learned again in each fold. It was chosen with the "
            "held-out cases among the rest, so these scores are somewhat too good."
        )
    scores = cross_validate(
        study, lambda rest: answerer(fit_posterior(rest, setup)), folds, setup.seed, most
    )
    # The report has the notes on reading and on the method already.
    notes = [note for note in study.notes() if note not in cases.notes]
    return replace(scores, _notes=(*remarks, *notes), _reused=reused)


def _fold_seconds(state: PosteriorState, dags: tuple[Dag, ...]) -> float:
    """Estimate filling in a fold's cases, and scoring and drawing these structures."""
    assert state.cases is not None
    models = state.setup.prior.sampled_models(state.cases)
    families = sorted({family for dag in dags for family in enumerate(dag.parents)})
    fits = sum(models.seconds(*family) for family in families)
    gaps = [v for v, column in enumerate(models.observed.gaps) if column.any()]
    others = [tuple(u for u in range(len(dags[0])) if u != v)[:_PREDICTORS] for v in gaps]
    filling = sum(1e-3 + each for each in map(models.seconds, gaps, others))
    return 1.0 + 0.02 * len(dags[0]) + _SWEEPS * filling + fits * (_COMPLETIONS if gaps else 2)


def _is_cheap(state: PosteriorState, folds: int) -> bool:
    setup, cases = state.setup, state.cases
    if cases is None or state.learned.method != "exact":
        return False
    allowed = space(state.domain, setup.constraints, setup.structure_prior)
    if setup.prior.tabular:
        return folds * exact.cost(setup.prior.score(cases), allowed).seconds <= _RELEARNING
    if not cases.complete:
        return False
    scorer = setup.prior.score(cases)
    seconds = max(exact.cost(scorer, allowed).seconds, 2 * scorer.seconds_for_all(allowed))
    return folds * seconds <= _RELEARNING
