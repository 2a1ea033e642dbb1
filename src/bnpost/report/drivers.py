"""Find what goes with a target, most important first."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnpost.core import progress, spelling
from bnpost.core.arrays import Floats
from bnpost.core.domain import Variable
from bnpost.display.answers import FEW_CASES
from bnpost.report import profiles, tallies
from bnpost.report.profiles import Profile
from bnpost.report.subject import Subject

MOST_ASKED = 12
_WIDE, _ASKED_IF_WIDE = 40, 8  # The more variables, the more each question costs.
_LINKED = 0.8
_SLIGHT = 0.05  # of the target's standard deviation
_YES = {spelling.meaning(each) for each in (1, True, "yes", "y")}


@dataclass(frozen=True, eq=False)
class Drivers:
    """A target, and its profiles across the other variables that were asked about."""

    target: Variable
    overall: float | None  # its mean or the chance of one state; None if each profile has its own
    found: Sequence[Profile]  # with a clear association, the most important first
    others: Sequence[Profile]
    direct: dict[str, float]  # the probability of each variable's direct link with the target
    linked: Sequence[str]  # the titles of those whose link is probable, the most important first
    unasked: int

    @property
    def every(self) -> list[Profile]:
        """All the profiles."""
        return [*self.found, *self.others]


def of(post: Subject, target: int) -> Drivers:
    """Ask about the variables that the counts and the graph point to."""
    state = post._state
    variable, edges = state.domain.variables[target], state.learned.edges
    direct = np.minimum(edges[target] + edges[:, target], 1)
    rough = {
        v: direct[v] / 50
        + (tallies.beyond_chance(tallies.two_way(state.cases, v, target)) if state.cases else 0)
        for v, card in enumerate(state.domain.cards)
        if v != target and card > 1
    }
    asked = sorted(rough, key=lambda v: -round(rough[v], 9))[
        : MOST_ASKED if len(direct) <= _WIDE else _ASKED_IF_WIDE
    ]
    answer = post.query(variable.name, draws=profiles.DRAWS)
    shares, every = np.array(answer.probability, np.float64), []
    focus = _focus(variable, shares)
    overall = None if focus is None else float(shares[focus])
    if answer._distribution is not None and profiles.has_mean(answer._distribution.support):
        focus, overall = None, answer.mean.value
    with progress.task("Asking about each variable", len(asked)) as advance:
        for v in asked:
            every.append(profiles.of(post, v, target, focus))
            advance(1)
    every.sort(key=lambda profile: -round(profile.importance, 9))
    found = [profile for profile in every if _is_clear(profile)]
    ranked = dict.fromkeys([*(state.domain.id(each.given.name) for each in every), *rough])
    return Drivers(
        variable,
        overall,
        found,
        [profile for profile in every if profile not in found],
        dict(zip(state.domain.names, direct.tolist(), strict=True)),
        [state.domain.variables[v].title for v in ranked if direct[v] >= _LINKED],
        len(rough) - len(asked),
    )


def _focus(target: Variable, overall: Floats) -> int | None:
    """Choose the state to speak of: a yes, the rarer of two, or the top of a scale."""
    states = target.states[: len(target.states) - target.missing_as_state]
    if target.bins or (target.ordered and len(states) > 2):
        return len(states) - 1
    if len(states) > 2:
        return None
    yes = (code for code, state in enumerate(states) if spelling.meaning(state) in _YES)
    return next(yes, int(overall[: len(states)].round(9).argmin()))


def _is_clear(profile: Profile) -> bool:
    gap, lower, _ = profile.gap / max(profile.spread, 1e-300)
    return bool(lower > 1e-9 and gap >= _SLIGHT)


def curve(post: Subject, profile: Profile) -> tuple[Floats, Floats, Floats] | None:
    """Follow a profile along a number whose values the model sees.

    Return the values, the answer with its bounds at each, and points counted in the cases.
    """
    domain, cases, given = post._state.domain, post._state.cases, profile.given
    v = domain.id(given.name)
    if post._drawn is None or cases is None or given.bins is None:
        return None
    if not post._drawn.observed.supports[v].has_mean:
        return None
    found = post.curve(profile.target.name, along=given.name, draws=profiles.DRAWS)
    x = np.array(found._settings, dtype=np.float64)
    if profile.focus is None:
        values = found.table.to_numpy()
    else:
        values = found.probabilities.to_numpy().reshape(len(x), -1, 3)[:, profile.focus]
    target = domain.id(profile.target.name)
    return x, values, tallies.along(cases, v, target, profile.focus, FEW_CASES)
