"""What goes with a target: its answer across each other variable, beside the counted cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import betaincinv, stdtrit

from bnpost.core import budgets, counts, progress
from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.domain import Variable
from bnpost.core.evidence import Assignment, Evidence
from bnpost.core.notes import event
from bnpost.core.support import FEW_LEVELS, Support
from bnpost.models.distribution import bounds
from bnpost.models.protocol import Effort
from bnpost.questions.curve import values_at
from bnpost.render.page import FEW_CASES, LEVEL
from bnpost.report.subject import Subject

DRAWS = 1000
_COMMON = 0.02  # a state that is rarer than this makes a poor example
MOST_STATES = 200
_MANY_STATES = 12  # Among more, a few cases are enough for a state to be the highest.
_BY_CHANCE = 0.001  # that a count's own interval misses the truth on one side

_CHARTED = 12  # ranges with equal shares of the cases, which are the points of a curve
_LINKED = 0.8
_SLIGHT = 0.05  # of the target's standard deviation


@dataclass(frozen=True, eq=False)
class Profile:
    """The probability of one state of a target, or its mean, in some states of `given`."""

    target: Variable
    focus: int | None  # the target's state; None for its mean
    given: Variable
    states: Ints
    shares: Floats  # of those states
    figures: Floats  # [1 + draw, state]: the answer, then its draws
    importance: float  # the mutual information; for a mean, the share of variance explained
    spread: float  # the standard deviation of what is averaged
    # [state, (cases, their own figure, the bounds beyond which they contradict an answer)]
    counted: Floats | None = None

    @property
    def values(self) -> Floats:
        """The answer and its bounds in each state."""
        return _with_bounds(self.figures)

    @cached_property
    def ends(self) -> tuple[int, int]:
        """The places of the common states with the highest and the lowest answer.

        If their gap is in doubt, a rare state at an end gives way to the pair with the surest gap.
        """
        met = self.shares >= min(_COMMON, np.sort(self.shares)[-2:][0])
        if self.counted is not None:
            met |= self.counted[:, 0] >= (FEW_CASES if len(met) > _MANY_STATES else 6 * FEW_CASES)
        common = np.flatnonzero(met)
        answers = self.figures[0, common]
        high, low = answers.argmax(), answers.argmin()
        if len(common) <= _MANY_STATES:
            draws = self.figures[1:, common]
            least = bounds(draws.T[..., np.newaxis] - draws, LEVEL)[0]
            if least[high, low] <= 0 < least.max():
                high, low = np.unravel_index(least.argmax(), least.shape)
        return int(common[high]), int(common[low])

    @property
    def gap(self) -> Floats:
        """The difference between the ends, and its bounds."""
        gaps = np.subtract(*self.figures[:, self.ends].T)
        return np.append(gaps[0], bounds(gaps[np.newaxis, 1:], LEVEL))

    @property
    def contradicted(self) -> int | None:
        """The place of the state whose cases lie furthest from the interval, if beyond chance."""
        if self.counted is None:
            return None
        (cases, seen, least, most), (value, lower, upper) = self.counted.T, self.values.T
        above = np.hypot(seen - least, upper - value)
        allowed = np.where(seen > value, above, np.hypot(most - seen, value - lower))
        apart = np.where(cases >= FEW_CASES, np.abs(seen - value) - allowed, 0)
        return int(apart.argmax()) if apart.max() > 0 else None


@dataclass(frozen=True, eq=False)
class Drivers:
    """A target, and its profiles across the other variables that were asked about."""

    target: Variable
    overall: float | None  # its mean or the chance of one state; None if each profile has its own
    found: Sequence[Profile]  # with a clear association, the most important first
    others: Sequence[Profile]
    direct: dict[str, float]  # the probability of each variable's direct link with the target
    linked: Sequence[str]  # the titles of those whose link is probable, the most important first
    unasked: Sequence[str]  # titles

    @property
    def every(self) -> list[Profile]:
        """All the profiles."""
        return [*self.found, *self.others]


def drivers_of(post: Subject, target: int) -> Drivers:
    """Ask about the variables that the counts and the graph point to."""
    state = post._state
    variable, edges = state.domain.variables[target], state.learned.edges
    direct = np.minimum(edges[target] + edges[:, target], 1)
    by_mean = has_mean(post._model.support(target))
    rough = {
        v: direct[v] / 50 + (_promise(state.cases, v, target, by_mean) if state.cases else 0)
        for v, card in enumerate(state.domain.cards)
        if v not in (target, post._model.group) and card > 1
    }
    asked = sorted(rough, key=lambda v: -round(rough[v], 9))[: budgets.profiles(len(direct))]
    answer = post.query(variable.name, draws=DRAWS)
    shares, every = np.array(answer.probability, np.float64), []
    focus = _focus(variable, shares)
    overall = None if focus is None else float(shares[focus])
    if has_mean(answer._distribution.support):
        focus, overall = None, answer.mean.value
    with progress.task("Asking about each variable", len(asked)) as advance:
        for v in asked:
            every.append(profile_of(post, v, target, focus))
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
        [
            state.domain.variables[v].title
            for v in state.domain.declared
            if v in rough.keys() - asked
        ],
    )


def _promise(cases: Cases, v: int, target: int, by_mean: bool) -> float:
    """Guess from the counts what a variable tells of the target, or of its mean, in nats."""
    if not by_mean:
        return counts.beyond_chance(counts.two_way(cases, v, target))
    sizes, means, variances = np.nan_to_num(counts.moments(cases, v, target)).T
    total = max(sizes.sum(), 1.0)
    between = sizes @ (means - sizes @ means / total) ** 2
    explained = between / max(between + sizes @ variances, 1e-300)
    return float(explained - (np.count_nonzero(sizes) - 1) / total) / 2


def profile_of(post: Subject, given: int, target: int, focus: int | None) -> Profile:
    """Ask about a target across another variable: its mean if it has one, or else a state.

    With no `focus`, the state of the target that moves most is chosen.
    """
    domain, cases = post._state.domain, post._state.cases
    along, asked = domain.variables[given], domain.variables[target]
    if cases is None or not (shares := counts.two_way(cases, given, given).diagonal()).any():
        shares = np.array(post.query(along.name, draws=2).probability)
    states, shares = _commonest(shares)
    at = [along.states[code] for code in states]
    found = post.curve(asked.name, along=along.name, at=at, draws=DRAWS)._distribution
    if not has_mean(found.support):
        point, draws = found.by_state()
        rows = np.concatenate([point[:, np.newaxis], draws], axis=1).transpose(1, 2, 0)
        profile = _of_rows(along, asked, states, shares, rows, focus)
        return profile if cases is None else _with_shares(profile, cases, given, target)
    means = np.vstack(found.mean())
    centre = shares @ means[0]
    variance = shares @ found.expectation(lambda values: (values - centre) ** 2)[0]
    explained = float(shares @ (means[0] - centre) ** 2 / variance)
    profile = Profile(asked, None, along, states, shares, means, explained, float(variance**0.5))
    return profile if cases is None else _with_means(profile, cases, given, target)


def of_joint(given: Variable, target: Variable, joint: Floats) -> Profile:
    """Read a profile off a joint distribution about which there is no doubt."""
    states, shares = _commonest(joint.sum(axis=1))
    rows = joint[states] / joint[states].sum(axis=1, keepdims=True)
    return _of_rows(given, target, states, shares, np.stack([rows, rows]), None)


def curve(post: Subject, profile: Profile) -> tuple[Floats, Floats, Floats] | None:
    """Follow a profile along a number whose values the model sees.

    Return the means of some ranges, the answer with its bounds in each, and points counted in the
    cases.
    """
    domain, cases, given = post._state.domain, post._state.cases, profile.given
    v = domain.id(given.name)
    if not post._model.measured or cases is None or not has_mean(post._model.support(v)):
        return None
    if given.bins is None and not post._model.support(v).continuous:
        return None
    support = post._model.support(v)
    x = support.knots[support.rising]
    at: Sequence[object] = values_at(support, x)
    if support.continuous:
        usual = support.quantile((np.arange(40 * _CHARTED) + 0.5) / (40 * _CHARTED))
        cuts = np.setdiff1d(usual[39::40], usual[-1:])
        if len(cuts) < 2:
            return None
        at = [pd.Interval(*ends) for ends in pairwise([-np.inf, *cuts.tolist(), np.inf])]
        places = cuts.searchsorted(usual)
        x = np.bincount(places, usual) / np.bincount(places)
    values = _with_bounds(figures_in(post, profile, [{given.name: each} for each in at]))
    target = domain.id(profile.target.name)
    return x, values, counts.along(cases, v, target, profile.focus, FEW_CASES)


def figures_in(post: Subject, profile: Profile, rows: Sequence[Assignment]) -> Floats:
    """Return a profile's kind of figure under each row of findings, indexed [1 + draw, row]."""
    model = post._model
    stated = [Evidence.of(model.domain, each, None, None, measured=True) for each in rows]
    scope = (model.domain.id(profile.target.name),)
    (found,), _ = model.distributions([scope], stated, Effort(DRAWS, model.seed))
    if profile.focus is None:
        return np.vstack(found.mean())
    return np.vstack([each[profile.focus] for each in found.by_state()])


def _with_bounds(figures: Floats) -> Floats:
    return np.column_stack([figures[0], *bounds(figures[1:].T, LEVEL)])


def has_mean(support: Support) -> bool:
    """Say whether a variable is better told by its mean than by the chance of one state."""
    return support.has_mean and len(support.knots) > FEW_LEVELS


def _commonest(masses: Floats) -> tuple[Ints, Floats]:
    states = np.sort(np.argsort(-masses.round(12), kind="stable")[:MOST_STATES])
    states = states[masses[states] > 0]
    return states, masses[states] / masses[states].sum()


def _of_rows(
    given: Variable, target: Variable, states: Ints, shares: Floats, rows: Floats, focus: int | None
) -> Profile:
    """Choose from distributions of the target, indexed [1 + draw, state of `given`, its own]."""
    joint = shares[:, np.newaxis] * rows[0]
    information, overall = counts.information(joint), joint.sum(axis=0)

    def at(state: int) -> Profile:
        spread = float(np.sqrt(max(overall[state] * (1 - overall[state]), 0)))
        return Profile(target, state, given, states, shares, rows[..., state], information, spread)

    if focus is None:
        moves = [np.ptp(rows[0, at(state).ends, state]) for state in range(len(overall))]
        # Of states that move equally far, as two states do, the rarer is the event to speak of.
        focus = int(np.lexsort((overall, -np.round(moves, 9)))[0])
    return at(focus)


def _with_means(profile: Profile, cases: Cases, given: int, target: int) -> Profile:
    count, mean, variance = counts.moments(cases, given, target)[profile.states].T
    freedom = np.maximum(count - 1, 1)
    # A few equal values do not show that there is no spread.
    variance = (count * variance + profile.spread**2) / (freedom + 1)
    reach = stdtrit(freedom, 1 - _BY_CHANCE) * np.sqrt(variance / np.maximum(count, 1))
    return replace(profile, counted=np.column_stack([count, mean, mean - reach, mean + reach]))


def _with_shares(profile: Profile, cases: Cases, given: int, target: int) -> Profile:
    table = counts.two_way(cases, given, target)[profile.states]
    total, hits = table.sum(axis=1), table[:, profile.focus]
    # Clopper and Pearson's interval.
    least = np.nan_to_num(betaincinv(hits, total - hits + 1, _BY_CHANCE), nan=0)
    most = np.nan_to_num(betaincinv(hits + 1, total - hits, 1 - _BY_CHANCE), nan=1)
    shares = hits / np.maximum(total, 1e-300)
    return replace(profile, counted=np.column_stack([total, shares, least, most]))


def _focus(target: Variable, overall: Floats) -> int | None:
    """Choose the state to speak of: a yes, the rarer of two, or the top of a scale."""
    states = target.states[: len(target.states) - target.missing_as_state]
    if target.bins or (target.ordered and len(states) > 2):
        return len(states) - 1
    if len(states) > 2:
        return None
    yes = event(target)
    return int(overall[: len(states)].round(9).argmin()) if yes is None else yes


def _is_clear(profile: Profile) -> bool:
    gap, lower, _ = profile.gap / max(profile.spread, 1e-300)
    return bool(lower > 1e-9 and gap >= _SLIGHT)
