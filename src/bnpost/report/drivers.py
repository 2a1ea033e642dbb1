"""Find what goes with a target, most important first."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnpost.core import progress, spelling
from bnpost.core.arrays import Floats
from bnpost.core.domain import Variable
from bnpost.report import profiles, tallies
from bnpost.report.profiles import Profile
from bnpost.report.subject import Subject

MOST_ASKED = 12
_SLIGHT = 0.05  # of the target's standard deviation
_YES = {spelling.meaning(each) for each in (1, True, "yes", "y")}


@dataclass(frozen=True, eq=False)
class Drivers:
    """A target, and its profiles across the other variables that were asked about."""

    target: Variable
    focus: int | None  # the state that all profiles speak of, if they share one
    overall: Floats  # by state
    found: Sequence[Profile]  # with a clear association, the most important first
    others: Sequence[Profile]
    direct: dict[str, float]  # the probability of each variable's direct link with the target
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
    asked = sorted(rough, key=lambda v: -round(rough[v], 9))[:MOST_ASKED]
    overall = np.array(post.query(variable.name, draws=profiles.DRAWS).probability, np.float64)
    focus, every = _focus(variable, overall), []
    with progress.task("Asking about each variable", len(asked)) as advance:
        for v in asked:
            every.append(profiles.of_state(post, v, target, focus))
            advance(1)
    every.sort(key=lambda profile: -round(profile.importance, 9))
    found = [profile for profile in every if _is_clear(profile, overall)]
    return Drivers(
        variable,
        focus,
        overall,
        found,
        [profile for profile in every if profile not in found],
        dict(zip(state.domain.names, direct.tolist(), strict=True)),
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


def _is_clear(profile: Profile, overall: Floats) -> bool:
    gap, lower, _ = profile.gap
    spread = np.sqrt(overall[profile.focus] * (1 - overall[profile.focus]))
    return bool(lower > 1e-9 and gap >= _SLIGHT * spread)
