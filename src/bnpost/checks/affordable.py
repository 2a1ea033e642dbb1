"""A cross-validation whose work is bounded, for a posterior that is already learned."""

from collections.abc import Callable
from dataclasses import replace

from bnpost.checks.cross_validation import Study, cross_validate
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


def held_out(
    state: PosteriorState,
    study: Study,
    answerer: Callable[[PosteriorState], Answerer],
    folds: int | None = None,
) -> CrossValidation:
    """Learn the structure again in each fold if that is cheap, and else keep the leading ones."""
    cases, setup, remarks = study.whole, state.setup, []
    if folds is None:
        usual = FOLDS if cases.complete else _SAMPLED_FOLDS
        folds = max(min(usual, int(study.scored_weights().sum())), 2)
    if not cases.complete:
        setup = replace(setup, draws=_DRAWS, chains=_CHAINS)
    if setup.method != "given" and not _is_cheap(state, folds):
        kept = state.learned.ranking.dags[: _STRUCTURES if cases.complete else 1]
        setup = replace(setup, candidates=kept)
        remarks.append(
            "To save time the graph was not learned again in each fold. It was chosen with the "
            "held-out cases among the rest, so these scores are somewhat too good."
        )
    scores = cross_validate(
        study, lambda rest: answerer(fit_posterior(rest, setup)), folds, setup.seed
    )
    # The report has the notes on reading and on the method already.
    notes = [note for note in study.notes() if note not in cases.notes]
    return replace(scores, _notes=(*remarks, *notes), _reused=bool(remarks))


def _is_cheap(state: PosteriorState, folds: int) -> bool:
    setup, cases = state.setup, state.cases
    if cases is None or state.learned.method != "exact":
        return False
    allowed = space(state.domain, setup.constraints, setup.structure_prior)
    return folds * exact.cost(setup.prior.score(cases), allowed).seconds <= _RELEARNING
