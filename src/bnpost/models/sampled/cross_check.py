"""Check the best structure's local models against PyMC, for a prior that is not tabular.

Their posteriors may be approximations, so each comparison has a tolerance.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.special import logit, ndtri

from bnpost.backends import arviz, pymc_models
from bnpost.backends.arviz import refuse_many_draws
from bnpost.backends.pymc_models import Labels, Names
from bnpost.backends.pymc_nuts import CHAINS, Nuts
from bnpost.core import budgets, parallel
from bnpost.core.arrays import Floats
from bnpost.core.errors import warn
from bnpost.core.notes import Name, Note, Phrase, conditional_phrase, equals, names
from bnpost.core.support import Support
from bnpost.core.wording import plain
from bnpost.models.comparison import UNDESIGNED, Claims, Outcome, Sampled, compare
from bnpost.models.local import Inputs, Local, Observations, Sample
from bnpost.models.protocol import PosteriorState
from bnpost.models.sampled.local import SampledModels, Specification

# Estimated seconds for each thousand draws: of all the families if there are several; what one is
# thinned to; and past which one is left out.
_SECONDS, _FAMILY_SECONDS, _MOST_SECONDS = 3.0, 3.0, 5.0
# Chains with a smaller effective share of their draws, or a larger R-hat, may take this long.
_MIXED, _R_HAT, _SLOW_SECONDS = 0.25, 1.04, 15.0
_FEWEST_ROWS, _FIRST_ROWS = 100, 1500
_SETTINGS, _NAMED = 6, 8
# Events are chosen to have about these probabilities, at which an error shows best.
_AIMS = (0.5, 0.2, 0.8)
_GRID = np.arange(0.05, 1, 0.1)
_TINY = 1e-12


class Stated(Protocol):
    """A fitted model whose parts can be stated for PyMC."""

    @property
    def state(self) -> PosteriorState:
        """What was learned."""

    @property
    def models(self) -> SampledModels:
        """The prior, and the completed cases."""

    def specification(self, models: SampledModels, child: int, first: bool) -> Specification:
        """State a variable's model."""


@dataclass(frozen=True, eq=False)
class _Checked:
    names: list[Phrase]
    claimed: Floats  # [quantity, draw]
    found: Floats  # [quantity, chain, draw]


def check(model: Stated, *, first: int | None, draws: int, seed: int) -> Outcome:
    """Compare probabilities at a few settings of the inputs, in as many models as time allows.

    The model of `first` comes first, and then those with the most parents.
    """
    state, rng = model.state, np.random.default_rng(seed)
    dag, nuts = state.learned.ranking.dags[0], Nuts(draws // CHAINS, rng)
    supports, groups = model.models.observed.supports, model.models.observed.groups
    free = [v for v in rng.permutation(len(dag)).tolist() if supports[v].size > 1]
    free = [v for v in free if not groups or v != groups.variable]
    order = sorted(free, key=lambda v: (v != first, -len(dag.parents[v])))
    if not order:
        return Outcome((), None, (Note("No variable has an unknown probability to sample."),))
    checked: dict[str, _Checked] = {}
    cuts, seconds, whole = [], 0.0, model.models.using(model.models.observed.version(0))
    with parallel.single_threaded_blas():
        for child in order:
            if seconds + 1000 * budgets.STEPS_PER_DRAW * budgets.LEAPFROG_STEP > _SECONDS:
                break
            stated = partial(model.specification, child=child, first=child == first)
            specification, cut = _thinned(whole, child, stated, rng)
            if 1000 * specification.seconds > _MOST_SECONDS:
                continue  # It has too many parameters, however few the rows.
            if checked and seconds + 1000 * specification.seconds > _SECONDS:
                break
            seconds += 1000 * specification.seconds
            checked[state.domain.names[child]] = _mixed(whole.observed, child, specification, nuts)
            cuts += cut
            if specification.given:
                cuts.append(Note(f"Both sides took {specification.given}."))
    if not checked:
        return Outcome(
            (), None, (Note("Every model has too many parameters for PyMC to sample in time."),)
        )
    length = min(each.found.shape[2] for each in checked.values())
    claimed = np.concatenate([each.claimed for each in checked.values()])
    found = np.concatenate([each.found[..., :length] for each in checked.values()])
    # Draws may come in mirrored pairs, which tell no more of a spread than one of them does.
    claims = Claims.of_draws(_log_odds(claimed), np.full(len(claimed), claimed.shape[1] / 2))
    quantities = [name for each in checked.values() for name in each.names]
    sampled = Sampled(quantities, claims, _log_odds(found))
    notes = [_coverage(list(checked), len(order)), *nuts.notes, *cuts, *map(Note, _scope(model))]
    if model.models.observed.groups or model.models.observed.scales is not None:
        notes.append(UNDESIGNED)
    return Outcome(tuple(compare(sampled, approximate=True)), sampled, tuple(notes))


def _thinned(
    whole: SampledModels,
    child: int,
    stated: Callable[[SampledModels], Specification],
    rng: np.random.Generator,
) -> tuple[Specification, list[Note]]:
    """Leave rows out at random until PyMC can sample a model in its time, and say so."""
    observed = whole.observed
    every = observed.rows(child, [])
    order = rng.permutation(len(every.rows))

    def of(size: int) -> tuple[Specification, Sample]:
        kept = every.part(np.sort(order[:size]))
        return stated(whole.using(observed.part(kept))), kept

    # A fit to all of many rows would take long, only to show that they are too many.
    specification, kept = of(size := min(len(order), _FIRST_ROWS))
    if size < len(order) and (share := _FAMILY_SECONDS / 1000 / specification.seconds) > 1.5:
        specification, kept = of(size := min(len(order), int(size * share**2)))
    while (share := _FAMILY_SECONDS / 1000 / specification.seconds) < 1 and size > _FEWEST_ROWS:
        specification, kept = of(size := max(int(size * share**1.15 * 0.85), _FEWEST_ROWS))
    note = Note(
        "To save time, both sides fitted ",
        Name(observed.supports[child].variable.name),
        f" to {kept.weights.sum():,.0f} of its {every.weights.sum():,.0f} cases, drawn at random.",
    )
    return specification, [note] if size < len(order) else []


def _mixed(observed: Observations, child: int, stated: Specification, nuts: Nuts) -> _Checked:
    """Sample a model, and once more with longer chains if those were slow to mix."""
    nuts.thin, seed = 1, int(nuts.rng.integers(2**32))  # Both runs answer the same questions.
    found = _compared(observed, child, stated, nuts, seed)
    r_hat, ess = arviz.diagnose(_log_odds(found.found))
    share = ess.min() / (CHAINS * nuts.draws)
    if share >= _MIXED and r_hat.max() <= _R_HAT:
        return found
    most = max(_SLOW_SECONDS / 1000 / stated.seconds, 3)
    nuts.thin = math.ceil(min(max(2 * _MIXED / max(share, 1e-3), 2), most))
    return _compared(observed, child, stated, nuts, seed)


def _compared(
    observed: Observations, child: int, specification: Specification, nuts: Nuts, seed: int
) -> _Checked:
    support, (ours, theirs) = observed.supports[child], specification.sampled(nuts)
    settings = _settings(observed, sorted(ours.needs), np.random.default_rng(seed))
    at = Inputs({v: each.reshape(1, -1, 1) for v, each in settings.items()})
    claimed, found = ours.given(at), theirs.given(at)
    count, events = len(next(iter(settings.values()), [0])), {}
    for turn in range(max(count, len(_AIMS))):
        k, aim = turn % count, _AIMS[turn % len(_AIMS)]
        event, limits, place = _event(support, claimed.pooled(), k, aim)
        given = [
            equals(observed.supports[v].variable.name, _written(observed.supports[v], x[k]))
            for v, x in settings.items()
        ]
        named = (
            given
            if len(given) <= _NAMED
            else [Phrase(f"its {len(given)} inputs at setting {k + 1}")]
        )
        events[conditional_phrase(event, named)] = [
            each.between(limits)[:, place, k, 0] for each in (claimed, found)
        ]
    first, second = (np.array(each, np.float64) for each in zip(*events.values(), strict=True))
    return _Checked(list(events), first, second.reshape(len(events), CHAINS, -1))


def _settings(
    observed: Observations, inputs: list[int], rng: np.random.Generator
) -> dict[int, Floats]:
    """Return values near those of some cases. Numbers are moved to round quantiles."""
    rows = rng.choice(
        len(observed.weights), 8 * _SETTINGS, p=observed.weights / observed.weights.sum()
    )
    settings = observed.values[np.ix_(np.array(inputs, int), rows)]
    for at, v in zip(settings, inputs, strict=True):
        if observed.supports[v].continuous:  # so that a page quotes no case
            grid = observed.supports[v].quantile(_GRID)
            at[:] = grid[np.abs(at[:, np.newaxis] - grid).argmin(axis=1)]
    firsts = np.sort(np.unique(settings, axis=1, return_index=True)[1])
    return dict(zip(inputs, settings[:, firsts[:_SETTINGS]], strict=True))


def _event(child: Support, local: Local, row: int, aim: float) -> tuple[Phrase, Floats, int]:
    """Choose an event of about this probability. Return its name, limits, and stretch."""
    name, limits = child.variable.name, child.halfway.reshape(-1, 1, 1)
    if child.continuous:
        values = local.sample(ndtri(np.array([[[aim, 0.1, 0.9]]])))[0][0, row]
        places = 2 - int(np.floor(np.log10(np.ptp(values) or 1.0)))
        top = limit = round(float(values[0]), places)
    else:
        shares = local.between(limits)[0, :, row, 0]
        if not child.ordered or child.size == 2:
            place = 1 if child.size == 2 else int(np.abs(shares - aim).argmin())
            return equals(name, _written(child, child.knots[place])), limits, place
        place = int(np.abs(shares.cumsum()[:-1] - aim).argmin())
        top, limit = child.knots[place], child.halfway[place]
    return (
        Phrase(Name(name, quoted=False), f" ≤ {_written(child, top)}"),
        np.full((1, 1, 1), limit),
        0,
    )


def _written(support: Support, value: float) -> str:
    variable = support.variable
    if support.measured:
        return plain(variable.written(value))
    return str(variable.states[int(value)])


def _log_odds(probabilities: Floats) -> Floats:
    return np.asarray(logit(np.clip(probabilities, _TINY, 1 - _TINY)))


def _coverage(checked: list[str], total: int) -> Note:
    some = (
        f"{len(checked):,} of the {total:,} variables" if len(checked) < total else "every variable"
    )
    return Note(
        f"The check covers the models of {some} (",
        names(checked),
        "), each at a few settings of its parents.",
    )


def _scope(model: Stated) -> Iterator[str]:
    if model.state.learned.method != "given":
        yield "The check is of the best structure, not of the probabilities of structures."
    if model.models.observed.filled is not None:
        yield (
            "Both sides were given one completion of the missing cells, so the way in which they "
            "were filled in is not checked."
        )


def datatree(model: Stated, draws: int, seed: int) -> Any:
    """Draw the parameters, from each completion in turn."""
    rng, found = np.random.default_rng(seed), {}
    with parallel.single_threaded_blas():
        stated, coords = _stated(model, model.models)
        sizes = [math.prod(map(len, each.axes().values())) for _, each in stated]
        refuse_many_draws(draws, sum(sizes), "parameters")
        for called, specification in stated:
            drawn = specification.posterior.draws(np.arange(CHAINS * draws) // 2, rng)
            values = rng.permutation(specification.parameters(drawn))
            found[called] = values.reshape(CHAINS, draws, *values.shape[1:])
    return arviz.datatree(found, coords)


def pymc_model(model: Stated) -> Any:
    """Build the model of the priors and the likelihoods."""
    if model.models.observed.filled is not None:
        warn(
            "The PyMC model holds one completion of the missing cells, so it leaves out the doubt "
            "about them. to_datatree() includes that doubt."
        )
    stated, coords = _stated(model, model.models.using(model.models.observed.version(0)))
    return pymc_models.assembled(coords, [partial(each.declare, names) for names, each in stated])


def _stated(
    model: Stated, models: SampledModels
) -> tuple[list[tuple[Names, Specification]], dict[str, list[str]]]:
    """Return each variable's names and specification, and the labels along every axis."""
    labels, stated = Labels.of(model.state.domain, model.state.learned.ranking.dags[0]), []
    coords: dict[str, list[str]] = {}
    for v in labels.order:
        specification = model.specification(models, v, False)
        names = labels.local(v, axes := specification.axes())
        stated.append((names, specification))
        coords |= zip(names.dims, axes.values(), strict=True)
    return stated, coords
