"""Ancestral sampling with likelihood weighting (Fung and Chang, 1990; Shachter and Peot, 1990).

The draws and rows of one network share their random numbers, so that they differ by their
parameters and findings and hardly by chance. A sharp finding would leave all the weight to a few
samples. The sampler then aims at it, by iterated posterior linearisation (García-Fernández,
Svensson, Morelande and Särkkä, 2015), and the weights correct for that. An exact relation that
bends is too thin for a normal aim, so the aim is bent along it, and the finding blurred a little.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy.special import ndtr, ndtri

from bnpost.core.arrays import Bools, Floats, Ints
from bnpost.core.evidence import Evidence, Finding
from bnpost.core.graph import Dag
from bnpost.core.numbers import boundaries
from bnpost.core.support import Support
from bnpost.models.draws import DrawnNetwork
from bnpost.models.local import Inputs, Local, Steps

_STARVED = 0.06  # of the samples, counted by their effective number
_FED = 0.3  # the share at which an aim is good enough
_ROUNDS = 5
_NEWTON = 3  # steps
_BLUR = 0.02  # of a number's spread: the most that a finding of it is ever blurred
_FENCED = 32  # samples of each draw, from which the quartiles are taken
_WIDER = 1.4  # than the linearised posterior, so that the proposal covers the true one


@dataclass(frozen=True, eq=False)
class Placed:
    """Rows of evidence, as the sampler takes them."""

    values: Mapping[int, Floats] = field(default_factory=dict)  # NaN where not seen
    within: Mapping[int, Steps] = field(default_factory=dict)
    cut: frozenset[int] = frozenset()  # the variables that were set
    # Those that were set to a band, and so to a value drawn from its cases.
    bands: Mapping[int, Sequence[Support]] = field(default_factory=dict)
    rows: int = 1

    @classmethod
    def of(cls, supports: Sequence[Support], rows: Sequence[Evidence]) -> "Placed":
        """Turn findings into values and likelihoods, or refuse those that contradict each other."""
        values, within, bands = {}, {}, {}
        for v in sorted({v for row in rows for v in (*row.given, *row.do, *row.soft)}):
            support = supports[v]
            limits, points = stretches(support, [row.given.get(v) or row.do.get(v) for row in rows])
            at, heights = map(
                np.array, zip(*(_said(support, points, row, v) for row in rows), strict=True)
            )
            if (at == at[0]).all() or (np.isnan(at).all() and (heights == heights[0]).all()):
                at, heights = at[:1], heights[:1]
            steps, blank = Steps(limits, heights.T[..., np.newaxis]), np.isnan(at)
            if v in rows[0].do and blank.any():
                pairs = zip(at, steps.at(support.knots)[..., 0].T, strict=True)
                bands[v] = [
                    support.restricted(each)
                    if np.isnan(x)
                    else Support.of_point(support.variable, 0, x)
                    for x, each in pairs
                ]
                continue
            if not blank.all():
                values[v] = at.reshape(1, -1, 1)
            if (heights[blank] != 1).any():
                edges = np.diff(heights, axis=1).any(axis=0)
                within[v] = Steps(limits[edges], steps.heights[np.append(edges, True)])
        return cls(values, within, frozenset(rows[0].do), bands, len(rows))

    @classmethod
    def of_rows(cls, values: Floats, cut: frozenset[int]) -> "Placed":
        """Take rows of a table, indexed [variable, row]."""
        seen = {
            v: each.reshape(1, -1, 1) for v, each in enumerate(values) if not np.isnan(each).all()
        }
        return cls(seen, {}, frozenset(cut & seen.keys()), {}, values.shape[1])

    @cached_property
    def fixed(self) -> set[int]:
        """The variables that were set, or have a value in every row."""
        return {*self.cut, *(v for v, each in self.values.items() if not np.isnan(each).any())}

    def of_draws(self, draws: Ints) -> "Placed":
        """Keep some draws of any values that differ by draw."""
        return replace(
            self,
            values={
                v: each[draws % len(each) if len(each) > 1 else [0]]
                for v, each in self.values.items()
            },
        )

    def part(self, rows: Ints) -> "Placed":
        """Return some of the rows."""

        def some(array: Floats) -> Floats:
            return array[:, rows] if array.shape[1] > 1 else array

        values = {
            v: some(each) for v, each in self.values.items() if not np.isnan(some(each)).all()
        }
        within = {v: Steps(each.limits, some(each.heights)) for v, each in self.within.items()}
        bands = {v: [each[k % len(each)] for k in rows] for v, each in self.bands.items()}
        return Placed(values, within, self.cut, bands, len(rows))


def stretches(support: Support, findings: Sequence[Finding | None]) -> tuple[Floats, Floats]:
    """Cut a variable's values so that no finding splits a stretch. Return limits, and members."""
    if not support.continuous:
        return support.halfway, support.knots[support.rising]
    ends = [end for each in findings if each for span in each.ranges for end in span[:2]]
    edges = np.union1d(boundaries(support.variable), [end for end in ends if np.isfinite(end)])
    limits = np.union1d(np.nextafter(edges, -np.inf), edges)
    return limits, np.append(limits, np.nextafter(limits.max(initial=-1e300), np.inf))


def _said(support: Support, points: Floats, row: Evidence, v: int) -> tuple[float, Floats]:
    """Return a variable's value in one row, or NaN; and the likelihood of some of its values."""
    codes, values = support.codes(points), set()
    heights = np.exp(row.soft[v])[codes] if v in row.soft else np.ones(len(points))
    for finding in (each[v] for each in (row.given, row.do) if v in each):
        if finding.value is None and finding.knots(support).any():
            met = finding.holds(points, codes) if support.measured else finding.states()[codes]
            heights = heights * met
        else:
            values.add(_middle(finding))
    if not support.continuous and not values and np.count_nonzero(heights) == 1:
        values.add(float(points[heights.argmax()]))
    limits = points[:-1] if support.continuous else support.halfway
    if len(values) > 1 or not heights.any() or not heights[limits.searchsorted([*values])].all():
        raise row.only([v]).impossible()
    return (values.pop(), np.ones(len(points))) if values else (np.nan, heights)


def _middle(finding: Finding) -> float:
    """Return a finding's value; or, for a range that holds no case, its middle or its one end."""
    if finding.value is not None:
        return finding.value
    ends: tuple[float, ...]
    if finding.ranges:
        ends = finding.ranges[0][:2]
    elif finding.variable.bins:
        ends = (-np.inf, *finding.variable.bins.cuts, np.inf)[finding.codes[0] :][:2]
    else:
        ends = (float(cast(float, finding.variable.states[finding.codes[0]])),)
    return float(np.mean([end for end in ends if np.isfinite(end)]))


class Samples(NamedTuple):
    """Weighted samples."""

    at: Inputs
    log_weights: Floats

    def _scaled(self) -> tuple[Floats, Floats]:
        """Return weights that sum to 1, and the log of their mean before that."""
        top = np.maximum(self.log_weights.max(-1, keepdims=True), -1e300)
        weights = np.exp(np.maximum(self.log_weights - top, -700))
        totals = weights.sum(-1, keepdims=True)
        logs = np.where(top > -1e300, top + np.log(totals / weights.shape[-1]), -np.inf)
        return weights / totals, logs

    def weights(self) -> Floats:
        """Return weights that sum to 1 in each draw and row."""
        return self._scaled()[0]

    def pooled_weights(self) -> Floats:
        """Scale the draws' weights together, which spares the bias of a ratio of small sums.

        A draw under which the findings are far likelier than under the rest is held back.
        """
        weights, own = self._scaled()
        own = np.maximum(own, -1e300)
        totals = np.exp((own - np.median(own, axis=0)).clip(-3, 1.5))
        return np.asarray(weights * (totals / totals.mean(axis=0)))

    def log_evidence(self) -> Floats:
        """Return the log probability of the findings in each draw and row, if all were weighed."""
        return self._scaled()[1][..., 0]

    def effective(self) -> Floats:
        """Return each row's effective number of samples, as a share of them."""
        weights = self.weights()
        return np.asarray((1 / (weights**2).sum(-1)).mean(0) / weights.shape[-1])


def even_scores(size: int, samples: int, rng: np.random.Generator, draws: int = 1) -> Floats:
    """Return normal scores for each variable. Each half of the samples is a Latin hypercube."""
    count = draws * (samples // 2)
    strata = rng.permuted(np.tile(np.arange(count), (size, 2, 1)), axis=2)
    scores = ndtri((strata + rng.random(strata.shape)) / count).reshape(size, 2, draws, -1)
    return np.asarray(scores.swapaxes(1, 2).reshape(size, draws, 1, -1))


def needed(dag: Dag, given: Placed, wanted: Collection[int], whole: bool = False) -> list[int]:
    """Return the variables to sample or to weigh, each after its parents."""
    found = bearing(dag.parents, given, wanted, whole)
    return [v for v in dag.order if v in found]


def bearing(
    parents: Sequence[Sequence[int]], given: Placed, wanted: Collection[int], whole: bool = False
) -> set[int]:
    """Return the variables whose models bear on those wanted, or on the `whole` of the findings."""
    families: dict[int, set[int]] = {}
    waiting = [*given.values, *given.within, *wanted]
    while waiting:
        if (v := waiting.pop()) not in families and v not in given.cut:
            families[v] = {v, *parents[v]} - given.fixed
            waiting += parents[v]
    reached, size = set(wanted) - given.fixed, 0
    while len(reached) > size and not whole:
        size = len(reached)
        reached = reached.union(*(each for each in families.values() if each & reached))
    return {v for v, family in families.items() if whole or family & reached}


def weighted(
    network: DrawnNetwork, given: Placed, variables: Sequence[int], scores: Floats
) -> Samples:
    """Sample these variables in turn, where they are not seen."""
    own = dict(enumerate(scores))
    found, sharp = _pass(network, given, variables, own, {})
    starved = np.flatnonzero(np.broadcast_to(found.effective() < _STARVED, given.rows))
    if not sharp or not len(starved):
        return found
    shape = network.draws, given.rows, scores.shape[-1]
    correction, blanks = (
        np.zeros(shape),
        [np.isnan(each[0, :, 0]) for each in given.values.values()],
    )
    blurs: dict[int, Floats] = {}
    patterns = np.array([np.broadcast_to(each, given.rows)[starved] for each in blanks])
    kinds = np.unique(patterns, axis=1, return_inverse=True)[1].ravel()
    for rows in (starved[kinds == kind] for kind in range(kinds.max() + 1)):
        aimed, correction[:, rows], blurred = _aimed(network, given.part(rows), variables, scores)
        for v, each in aimed.items():
            own[v] = np.broadcast_to(own[v], shape).copy()
            own[v][:, rows] = each
        for v, each in blurred.items():
            blurs.setdefault(v, np.ones((*shape[:2], 1)))[:, rows] = each
    at, logs = _pass(network, given, variables, own, blurs)[0]
    return Samples(at, logs + correction)


def _pass(
    network: DrawnNetwork,
    given: Placed,
    variables: Sequence[int],
    scores: Mapping[int, Floats],
    blurs: Mapping[int, Floats],
) -> tuple[Samples, dict[int, Floats]]:
    """Also return the residuals of the numbers that were seen, where the samples move them."""
    at, logs, residuals = Inputs(given.values), np.zeros((1, 1, 1)), {}
    for v, bands in given.bands.items():
        at.set(v, np.concatenate([each.quantile(ndtr(scores[v])) for each in bands], axis=1))
    for v in variables:
        local, seen = network.conditionals[v].given(at), given.values.get(v)
        extremes = network.conditionals[v].extremes
        if seen is None:
            values, mass = local.sample(scores[v], given.within.get(v))
        elif v in given.fixed:
            values, mass = seen, _log_density(local, seen, blurs.get(v), extremes)
        else:
            (values, mass), blank = local.sample(scores[v], given.within.get(v)), np.isnan(seen)
            values = np.where(blank, values, seen)
            mass = np.where(blank, mass, _log_density(local, values, blurs.get(v), extremes))
        if seen is not None and mass.shape[2] > 1 and (gap := local.residual(values)) is not None:
            residuals[v] = gap
        if values is not seen:
            tame = fenced(values, extremes)
            at.set(v, tame if seen is None else np.where(np.isnan(seen), tame, seen))
        logs = logs + mass
    return Samples(at, logs), residuals


def _log_density(local: Local, values: Floats, blur: Floats | None, extremes: Floats) -> Floats:
    """Take the noise as `blur` times as wide, by asking at values so many times nearer the mean."""
    if blur is None:
        return local.log_density(values)
    residual, step = cast(Callable[[Floats], Floats], local.residual), 1e-7 * np.ptp(extremes)
    wanted = residual(values) / blur
    for _ in range(_NEWTON):
        here = residual(values)
        values = values + step * (wanted - here) / np.maximum(residual(values + step) - here, 1e-12)
    return np.asarray(local.log_density(values) - np.log(blur))


def fenced(values: Floats, extremes: Floats) -> Floats:
    """Bring back the samples that lie outside both the cases' range and Tukey's outer fences.

    Curves that go on would otherwise feed on one another, and a few samples would decide a mean.
    """
    if not ((values < extremes[0]) | (values > extremes[1])).any():
        return values
    low, high = np.quantile(values[..., :_FENCED], [0.25, 0.75], axis=(0, 2), keepdims=True)
    reach = 3 * (high - low)
    return np.asarray(
        values.clip(np.minimum(low - reach, extremes[0]), np.maximum(high + reach, extremes[1]))
    )


class _Aim(NamedTuple):
    """Where the samples are sent. The first axes are (draw, row)."""

    scores: Floats  # [free variable, sample]
    logs: Floats  # [1, sample]: the log weights that make up for it
    blurs: Floats  # [number that was seen, 1]

    def where(self, rows: Bools, other: "_Aim") -> "_Aim":
        """Take this aim in some rows, and another in the rest."""
        return _Aim(
            *(np.where(rows.reshape(-1, 1, 1), *pair) for pair in zip(self, other, strict=True))
        )


def _aimed(
    network: DrawnNetwork, given: Placed, variables: Sequence[int], scores: Floats
) -> tuple[dict[int, Floats], Floats, dict[int, Floats]]:
    """Move the scores toward the numbers that were seen. Return them, log weights, and blurs."""
    steps = [v for v in needed(network.dag, given, [], whole=True) if v in variables]
    free = [v for v in steps if v not in given.fixed]
    steps = [v for v in steps if {v, *network.dag.parents[v]} & {*free}]
    shape = network.draws, given.rows, len(free), scores.shape[-1]
    base, own = np.broadcast_to(np.moveaxis(scores[free], 0, 2), shape), dict(enumerate(scores))
    found, first = _pass(network, given, steps, own, {})
    if not (numbers := list(first)) or 2 * len(free) > shape[3]:
        return {}, np.zeros(1), {}

    def stacked(residuals: Mapping[int, Floats]) -> Floats:
        return np.stack([np.broadcast_to(residuals[v], (*shape[:2], shape[3])) for v in numbers], 2)

    def named(aim: _Aim) -> tuple[dict[int, Floats], dict[int, Floats]]:
        blurs = zip(numbers, np.moveaxis(aim.blurs, 2, 0), strict=True)
        moved = zip(free, np.moveaxis(aim.scores, 2, 0), strict=True)
        return dict(moved), {v: each for v, each in blurs if (each > 1).any()}

    def tried(aim: _Aim) -> tuple[Floats, Floats]:
        moved, blurs = named(aim)
        (at, logs), residuals = _pass(network, given, steps, own | moved, blurs)
        return Samples(at, logs + aim.logs[:, :, 0]).effective(), stacked(residuals)

    def toward(moved: Floats, root: Floats, blurs: Floats) -> _Aim:
        volume = np.linalg.slogdet(root)[1][..., np.newaxis, np.newaxis]
        return _Aim(moved, (base**2 - moved**2).sum(2, keepdims=True) / 2 + volume, blurs)

    spreads = (gaps := stacked(first)).std(-1, keepdims=True)
    kept = aim = _Aim(base, np.zeros_like(base[:, :, :1]), np.ones_like(spreads))
    best = np.broadcast_to(found.effective(), given.rows)
    for _ in range(_ROUNDS):
        line = _Line.of(aim.scores, gaps)
        mean, root, _gain = line.posterior(1 + line.rest)
        share, gaps = tried(aim := toward(mean + root @ base, root, aim.blurs))
        kept, best = aim.where((share > best) & (best < _FED), kept), np.maximum(best, share)
        if best.min() >= _FED:
            break
    else:
        blurs = np.maximum(np.minimum(_BLUR * spreads, 0.4 * np.sqrt(line.rest)), 1)
        if (bent := (blurs > 1).any(axis=(0, 2, 3)) & (best < _FED)).any():
            # Each sample's foot on the line is moved onto the relation, and takes the sample with
            # it. That is a shear, which keeps volumes, so the weights hold however well it does.
            mean, root, gain = line.posterior(blurs**2)
            across = np.linalg.pinv(line.slopes) @ line.slopes @ root @ base
            feet = mean + root @ base - across
            for _ in range(_NEWTON):
                feet = feet - gain @ (tried(aim._replace(scores=feet))[1] - line.at(mean))
            aim = toward(feet + across, root, blurs)
            kept = aim.where(bent & (tried(aim)[0] > best), kept)
    moved, blurred = named(kept)
    return moved, kept.logs[:, :, 0], blurred


class _Line(NamedTuple):
    """The regression of the findings' residuals on the scores."""

    intercepts: Floats
    slopes: Floats
    rest: Floats  # the variance that it leaves

    @classmethod
    def of(cls, scores: Floats, residuals: Floats) -> "_Line":
        """Fit it by least squares."""
        (size, samples), centre = scores.shape[-2:], scores.mean(-1, keepdims=True)
        apart, middle = scores - centre, residuals.mean(-1, keepdims=True)
        slopes = np.linalg.solve(
            apart @ apart.mT + 1e-18 * np.eye(size), apart @ (residuals - middle).mT
        ).mT
        squares = ((residuals - middle - slopes @ apart) ** 2).sum(-1, keepdims=True)
        return cls(middle - slopes @ centre, slopes, squares / (samples - size - 1))

    def at(self, scores: Floats) -> Floats:
        """Return the residuals that it expects."""
        return self.intercepts + self.slopes @ scores

    def posterior(self, noise: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the scores' mean, a root of their widened covariance, and the Kalman gain."""
        pull = self.slopes / noise
        values, vectors = np.linalg.eigh(np.eye(pull.shape[-1]) + self.slopes.mT @ pull)
        values = np.maximum(values, 1)[..., np.newaxis, :]
        gain = vectors / values @ vectors.mT @ pull.mT
        root = vectors * np.minimum(_WIDER * values**-0.5, 1.05) @ vectors.mT
        return -gain @ self.intercepts, root, gain
