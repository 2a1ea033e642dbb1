"""How a target's answer moves across the states of another variable, beside the counted cases."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv

from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.domain import Variable
from bnpost.report import tallies
from bnpost.report.subject import Subject
from bnpost.results.estimate import bounds

LEVEL = 0.95
FEW_CASES = 5
DRAWS = 1000
_COMMON = 0.02  # a state that is rarer than this makes a poor example
_MOST_STATES = 12
_BY_CHANCE = 0.001  # that a count's own interval misses the truth on one side


@dataclass(frozen=True, eq=False)
class Profile:
    """The probability of one state of a target, or its mean, in some states of `given`."""

    target: Variable
    focus: int | None  # the target's state; None for its mean
    given: Variable
    states: Ints
    shares: Floats  # of those states
    figures: Floats  # [1 + draw, state]: the answer, then its draws
    importance: float  # the mutual information; for a mean, the variance that `given` explains
    # [state, (cases, their own figure, the bounds beyond which they contradict an answer)]
    counted: Floats | None = None

    @property
    def values(self) -> Floats:
        """The answer and its bounds in each state."""
        return np.column_stack([self.figures[0], *bounds(self.figures[1:].T, LEVEL)])

    @property
    def ends(self) -> tuple[int, int]:
        """The places of the common states with the highest and the lowest answer."""
        common = np.flatnonzero(self.shares >= min(_COMMON, np.sort(self.shares)[-2:][0]))
        answers = self.figures[0, common]
        return int(common[answers.argmax()]), int(common[answers.argmin()])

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


def of_joint(given: Variable, target: Variable, joints: Floats, focus: int | None) -> Profile:
    """Read a profile off a joint distribution and its draws, indexed [1 + draw, given, target].

    With no `focus`, the state of the target that moves most is chosen.
    """
    joint = joints[0]
    shares = joint.sum(axis=1)
    states = np.sort(np.argsort(-shares.round(12), kind="stable")[:_MOST_STATES])
    states = states[shares[states] > 0]
    rows = joints[:, states] / np.maximum(joints[:, states].sum(-1, keepdims=True), 1e-300)
    information = tallies.information(joint)

    def at(state: int) -> Profile:
        return Profile(target, state, given, states, shares[states], rows[..., state], information)

    if focus is None:
        moves = [np.ptp(rows[0, at(state).ends, state]) for state in range(joint.shape[1])]
        # Of states that move equally far, as two states do, the rarer is the event to speak of.
        focus = int(np.lexsort((joint.sum(axis=0), -np.round(moves, 9)))[0])
    return at(focus)


def of_state(post: Subject, given: int, target: int, focus: int | None) -> Profile:
    """Ask for the probability of a state of the target across another variable."""
    domain, cases = post._state.domain, post._state.cases
    pair = domain.variables[given], domain.variables[target]
    answer = post.query([each.name for each in pair], draws=DRAWS)
    joints = np.vstack([answer.probability, answer.draws])
    profile = of_joint(*pair, joints.reshape(len(joints), domain.cards[given], -1), focus)
    return profile if cases is None else _with_shares(profile, cases, given, target)


def _with_shares(profile: Profile, cases: Cases, given: int, target: int) -> Profile:
    counts = tallies.two_way(cases, given, target)[profile.states]
    total, hits = counts.sum(axis=1), counts[:, profile.focus]
    # Clopper and Pearson's interval.
    least = np.nan_to_num(betaincinv(hits, total - hits + 1, _BY_CHANCE), nan=0)
    most = np.nan_to_num(betaincinv(hits + 1, total - hits, 1 - _BY_CHANCE), nan=1)
    shares = hits / np.maximum(total, 1e-300)
    return replace(profile, counted=np.column_stack([total, shares, least, most]))
