"""Check the best structure's local models against PyMC, for a prior that is not tabular.

Their posteriors may be approximations, so each comparison has a tolerance.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from bnpost.backends.pymc_nuts import Nuts
from bnpost.backends.pymc_sampling import CHAINS
from bnpost.checks.claims import Claims
from bnpost.checks.comparison import Outcome, Sampled, compare
from bnpost.core import parallel
from bnpost.core.arrays import Floats
from bnpost.core.errors import listing
from bnpost.core.graph import Family
from bnpost.core.support import Support, nearest
from bnpost.core.wording import counted, plain
from bnpost.families.protocol import SampledModels, Specification
from bnpost.learning.networks import DrawnPosterior

# Estimated seconds for each thousand draws of NUTS: of all the families, and of one.
_SECONDS, _FAMILY_SECONDS = 12.0, 6.5
_FEWEST_ROWS = 100
_SETTINGS = 6
# Events are chosen to have about these probabilities, at which an error shows best.
_AIMS = (0.5, 0.2, 0.8)
_GRID = np.arange(0.05, 1, 0.1)
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class _Checked:
    names: list[str]
    claimed: Floats  # [quantity, draw]
    found: Floats  # [quantity, chain, draw]


def check(posterior: DrawnPosterior, *, first: int | None, draws: int, seed: int) -> Outcome:
    """Compare probabilities at a few settings of the parents, in as many families as time allows.

    The family of `first` comes first, and then those with the most parents.
    """
    state, rng = posterior.state, np.random.default_rng(seed)
    dag, nuts = state.learned.ranking.dags[0], Nuts(draws // CHAINS, rng)
    free = [
        v for v in rng.permutation(len(dag)).tolist() if posterior.observed.supports[v].size > 1
    ]
    order = sorted(free, key=lambda v: (v != first, -len(dag.parents[v])))
    if not order:
        return Outcome((), None, ("No variable has an unknown probability to sample.",))
    checked: dict[str, _Checked] = {}
    cuts, seconds = [], 0.0
    with parallel.single_threaded_blas():
        for child in order:
            family, name = (child, dag.parents[child]), state.domain.names[child]
            models, specification, cut = _affordable(posterior.versions[0], family, rng)
            if checked and (seconds + 1000 * specification.seconds) > _SECONDS:
                break
            seconds += 1000 * specification.seconds
            checked[name] = _family(models, specification, family, nuts)
            cuts += cut
    length = min(each.found.shape[2] for each in checked.values())
    claimed = np.concatenate([each.claimed for each in checked.values()])
    found = np.concatenate([each.found[..., :length] for each in checked.values()])
    # Draws may come in mirrored pairs, which tell no more of a spread than one of them does.
    claims = Claims.of_draws(_log_odds(claimed), np.full(len(claimed), claimed.shape[1] / 2))
    names = [name for each in checked.values() for name in each.names]
    sampled = Sampled(names, claims, _log_odds(found))
    notes = [*_coverage(list(checked), len(order), length, nuts), *cuts, *_scope(posterior)]
    return Outcome(tuple(compare(sampled, approximate=True)), sampled, tuple(notes))


def _affordable(
    whole: SampledModels, family: Family, rng: np.random.Generator
) -> tuple[SampledModels, Specification, list[str]]:
    """Leave rows out at random until PyMC can sample the family in its time, and say so."""
    observed, models = whole.observed, whole
    rows = rng.permutation(observed.rows(*family))
    specification, size = whole.specification(*family), len(rows)
    while (share := _FAMILY_SECONDS / 1000 / specification.seconds) < 1 and size > _FEWEST_ROWS:
        size = max(int(size * share**1.15 * 0.85), _FEWEST_ROWS)
        unseen = np.ones(observed.positions.shape, bool)
        unseen[:, rows[:size]] = False
        models = whole.completed(observed.positions, unseen)
        specification = models.specification(*family)
    kept, total = (observed.weights[each].sum() for each in (rows[:size], rows))
    note = (
        f"To save time, both sides fitted {observed.supports[family[0]].variable.name!r} to "
        f"{kept:,.0f} of its {total:,.0f} cases, drawn at random."
    )
    return models, specification, [note] * (size < len(rows))


def _family(
    models: SampledModels, specification: Specification, family: Family, nuts: Nuts
) -> _Checked:
    child, parents = models.observed.family(*family)
    settings = _settings(models, family, nuts.rng)
    found = specification.sampled(settings, nuts)
    drawn = models.posterior(*family).draws(CHAINS * nuts.draws, nuts.rng)
    claimed = drawn.probabilities(list(settings[:, np.newaxis]))
    events = {}
    for turn in range(max(settings.shape[1], len(_AIMS))):
        k = turn % settings.shape[1]
        options = dict(_events(child))
        shares = np.array(list(options.values())) @ found[..., k].mean(axis=(0, 1))
        event = list(options)[np.abs(shares - _AIMS[turn % len(_AIMS)]).argmin()]
        given = ", ".join(
            f"{p.variable.name}={_written(p, x)}"
            for p, x in zip(parents, settings[:, k], strict=True)
        )
        events[f"P({event} | {given})" if given else f"P({event})"] = k, options[event]
    return _Checked(
        list(events),
        np.array([claimed[..., k] @ cells for k, cells in events.values()]),
        np.array([found[..., k] @ cells for k, cells in events.values()]),
    )


def _settings(models: SampledModels, family: Family, rng: np.random.Generator) -> Floats:
    """Return positions [parent, setting] near some cases. Numbers are moved to round quantiles."""
    observed, (_, parents) = models.observed, family
    rows = rng.choice(
        len(observed.weights), 8 * _SETTINGS, p=observed.weights / observed.weights.sum()
    )
    settings = observed.positions[np.ix_(np.array(parents, int), rows)]
    for at, v in zip(settings, parents, strict=True):
        if not observed.supports[v].discrete:  # so that a page quotes no case
            grid = observed.supports[v].quantile(_GRID)
            at[:] = grid[np.abs(at[:, np.newaxis] - grid).argmin(axis=1)]
    firsts = np.sort(np.unique(settings, axis=1, return_index=True)[1])
    return np.asarray(settings[:, firsts[:_SETTINGS]])


def _events(child: Support) -> Iterator[tuple[str, Floats]]:
    """Name the events that can be asked about, and mark the cells of each."""
    name, cells = child.variable.name, np.arange(child.size)
    tops = np.searchsorted(child.cell, cells, side="right") - 1
    for cell in cells[:-1] if child.ordered and child.size > 2 else ():
        yield f"{name} ≤ {_written(child, tops[cell])}", (cells <= cell) * 1.0
    for cell in cells[child.size == 2 :] if not child.ordered or child.size == 2 else ():
        yield f"{name}={_written(child, tops[cell])}", (cells == cell) * 1.0


def _written(support: Support, position: float) -> str:
    variable, knot = support.variable, int(nearest(np.asarray(position)))
    if support.measured:
        return plain(variable.written(support.knots[knot]))
    return str(variable.states[support.state[knot]])


def _log_odds(probabilities: Floats) -> Floats:
    return np.asarray(logit(np.clip(probabilities, _TINY, 1 - _TINY)))


def _coverage(names: list[str], total: int, draws: int, nuts: Nuts) -> Iterator[str]:
    some = f"{len(names):,} of the {total:,} variables" if len(names) < total else "every variable"
    yield (
        f"The check covers the models of {some} ({listing(names)}), each at a few settings of its "
        "parents."
    )
    yield (
        f"PyMC was given the prior, with its unknown scales, and the likelihood. For each model it "
        f"ran {CHAINS} chains of {counted(draws, 'draw')} by NUTS. Divergent steps: "
        f"{nuts.divergences:,}."
    )
    if nuts.cut_short:
        yield (
            f"The chains stopped short of {nuts.draws:,} draws, because their steps were too "
            "costly. A larger draws= lets them work for longer."
        )


def _scope(posterior: DrawnPosterior) -> Iterator[str]:
    state = posterior.state
    if state.learned.method != "given":
        yield "The check is of the best structure, not of the probabilities of structures."
    if state.learned.completions is not None:
        yield (
            "Both sides were given one completion of the missing cells, so the way in which they "
            "were filled in is not checked."
        )
    if state.setup.prior.allows_for_error:
        yield "The allowance for the model's own error, which widens answers, is not checked."
