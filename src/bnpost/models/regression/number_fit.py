"""Fit a number's regression: its evidence, and draws of its posterior.

Its mean is fitted by least squares, and its spread to the sizes of the residuals, as a
gamma regression. For draws, the mean is then fitted again with weights from that spread (Davidian
and Carroll, 1987). A series that drifts is a mixture of fits with and without a unit root, weighed
by the ratio of Savage and Dickey (Dickey, 1971).
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from scipy.special import chdtri, softmax

from bnpost.core.arrays import Floats, Ints
from bnpost.models.local import Inputs, Sample
from bnpost.models.regression import laplace, sandwich
from bnpost.models.regression.basis import Clock, Singles
from bnpost.models.regression.coefficients import EXACT, Allowance, Coefficients
from bnpost.models.regression.conditional import Categorical, Continuous, Features, Predictor
from bnpost.models.regression.design import Design
from bnpost.models.regression.noise import Noise
from bnpost.models.regression.response import Measure
from bnpost.models.regression.states_fit import StatesFit, problem_of
from bnpost.models.regression.terms import Child, Scales

_ROUNDS = 14
_RIVALS = 3.0  # Transformations that a rough fit puts this near the best are fitted in full.
_TILTED_ROWS = 6000
# Of a band, in fitting a tilt. So a stray case calls for no huge factor, and no band is left so
# unlikely that the cases say nothing of its factor.
_LEAST_MASS = 1e-4
_WORTH = 2.0  # what a tilt must be expected to gain in log likelihood
_WIDEST = np.log(30.0)  # how far a spread may lie from the usual one
_UNIT_ROOT = 1.5  # the log prior odds of a unit root, less the log of a slope's prior density


@dataclass(frozen=True, eq=False)
class NumberFit:
    """The posterior of a regression for a number."""

    measure: Measure
    choice: int  # of the transformation
    features: Features
    response: Singles  # g(y)
    mean: Coefficients
    variance: float  # of the noise, where the spread is the usual one
    least: float  # that it can be, since the values are rounded
    freedom: float
    spread: Coefficients
    sizes: Floats  # of the residuals that the spread was fitted to
    shape: float  # of their gamma distribution
    hurdle: StatesFit | None
    evidence: float
    scales: Scales
    logs: Floats
    tilt: StatesFit | None = None
    roots: tuple[tuple[Floats, ...], ...] = ()  # for each form of unit root, the sums that it fixes
    ordinary: "NumberFit | None" = None  # the fit whose mean is drawn, if it is not this one

    @classmethod
    def of(
        cls,
        design: Design,
        measure: Measure,
        at: Inputs,
        sample: Sample,
        strength: float,
        choices: Sequence[int] = (),
    ) -> "NumberFit":
        """Choose the transformation, and fit the mean and then the spread."""
        child, hurdle = design.plan.child, None
        if len(measure.heaps):
            cells = measure.cell(at.values[child][0, sample.rows, 0])
            hurdle = StatesFit.of(design, measure.hurdle, at, sample, cells, strength)
            sample = sample.part(cells == len(measure.heaps))
        features, scales = design.laid_out(Child("number", 2), strength)
        problem, (size, spreading) = problem_of(features, at, sample), features.widths.tolist()
        choices = list(choices or range(len(measure.transformations)))
        responses, slopes = _transformed(measure, at, child)
        responses = responses[choices].take(sample.rows, axis=1)
        gram, sums = _cross_products(problem, responses, design.size)
        cases = float(sample.weights.sum())
        own, others = (
            scales._replace(relative=scales.relative[part], groups=scales.groups[part])
            for part in (slice(size), slice(size, None))
        )
        slopes = slopes[choices].take(sample.rows, axis=1) @ sample.weights
        leasts = (
            np.exp(2 * slopes / max(cases, 1e-9)) * measure.resolution**2 / 12
            if cases
            else np.full(len(choices), 1e-6)
        )
        extras = slopes + cases * np.log(measure.unit) - measure.penalties[choices]
        rough = (
            extras - cases / 2 * np.log(_squares(gram, sums, size) / max(cases, 1.0) + leasts)
            if len(choices) > 1
            else extras
        )
        best: Any = None
        for k in np.flatnonzero(rough >= rough.max() - _RIVALS).tolist():
            normal, logs = laplace.blank(1, size, design.size, 1), scales.centres.copy()
            evidence, variance, used = laplace.fit_mean(
                gram, sums, size + k, cases, leasts[k], own, logs, normal, _ROUNDS
            )
            if best is None or evidence + extras[k] > best[0] + 1e-7:
                best = evidence + extras[k], k, normal, logs, variance, used
        evidence, k, normal, logs, variance, used = best
        sizes = (
            np.abs(laplace.residuals(problem, responses[k], normal.mode[0]))
            + 0.3 * leasts[k] ** 0.5
        )
        sizes /= max(sizes @ sample.weights / max(cases, 1e-9), 1e-300)
        spread, shape = laplace.blank(1, spreading, 0, 1), 1.75
        spread.information[0] = gram[:spreading, :spreading]
        if spreading > 1 and cases - used > 8:
            gain, shape = laplace.fit_spread(problem, sizes, others, scales.centres.copy(), spread)
            evidence += gain
        else:
            spread.precision[:] = 1.0
        return cls(
            measure,
            choices[k],
            features,
            responses[k],
            Coefficients(problem, normal, sample),
            variance,
            leasts[k],
            max(cases - used, 1.0),
            Coefficients(
                problem._replace(widths=features.widths[1:], levels=problem.levels[:0]),
                spread,
                sample,
            ),
            sizes,
            shape,
            hurdle,
            evidence + (hurdle.evidence if hurdle else 0.0),
            own,
            logs,
        )

    @cached_property
    def log_spreads(self) -> tuple[Floats, Floats]:
        """Each row's log spread less the usual one, and the means of the spread's features."""
        normal, problem = self.spread.normal, self.spread.problem
        centres = normal.information[0, 0] / max(normal.information[0, 0, 0], 1e-9)
        logs = -laplace.residuals(problem, np.zeros(len(self.sizes), np.float32), normal.mode[0])
        return np.clip(logs - centres @ normal.mode[0], -_WIDEST, _WIDEST), centres

    def reweighted(self) -> "NumberFit":
        """Fit the mean again, with less weight on the rows whose spread is wide."""
        mean, (logs, _) = self.mean, self.log_spreads
        problem = mean.problem._replace(
            widths=self.features.widths[:1], weights=mean.sample.weights * np.exp(-2 * logs)
        )
        if not logs.any():
            return replace(self, mean=replace(mean, problem=problem))
        size, levels = len(self.scales.groups), mean.normal.own.shape[1]
        normal, scales, cases = (
            laplace.blank(1, size, levels, 1),
            self.logs.copy(),
            float(mean.sample.weights.sum()),
        )
        gram, sums = _cross_products(problem, self.response[np.newaxis], levels)
        _, variance, used = laplace.fit_mean(
            gram, sums, size, cases, self.least, self.scales, scales, normal, _ROUNDS
        )
        return replace(
            self,
            mean=Coefficients(problem, normal, mean.sample),
            variance=variance,
            freedom=max(cases - used, 1.0),
            logs=scales,
        )

    def with_mean_of(self, ordinary: "NumberFit") -> "NumberFit":
        """Draw the mean from least squares, in which every case counts alike.

        Where an effect differs between cases, weights would favour those whose spread is narrow.
        """
        if not self.log_spreads[0].any():
            return self
        problem = ordinary.mean.problem._replace(widths=self.features.widths[:1])
        return replace(
            self, ordinary=replace(ordinary, mean=replace(ordinary.mean, problem=problem))
        )

    def residuals(self) -> Floats:
        """Return what the mean leaves of each row, in units of its spread."""
        left = laplace.residuals(self.mean.problem, self.response, self.mean.normal.mode[0])
        return np.asarray(
            left * np.sqrt(self.mean.problem.weights / self.mean.sample.weights / self.variance)
        )

    def squared_error(self, at: Inputs, child: int) -> float:
        """Estimate the mean's final prediction error (Akaike, 1970), in the number's own units."""
        g, weights = self.measure.transformations[self.choice], self.sample.weights
        left = laplace.residuals(self.mean.problem, self.response, self.mean.normal.mode[0])
        # Duan's (1983) smearing, over a few of the residuals.
        noise = np.quantile(left, (np.arange(20) + 0.5) / 20)[:, np.newaxis]
        fitted = g.inverse(self.response - left + noise).mean(axis=0)
        gaps = at.values[child][0, self.sample.rows, 0] - fitted
        squares = weights @ (gaps - np.average(gaps, weights=weights)) ** 2
        return float(squares * (2 * weights.sum() - self.freedom) / self.freedom)

    def draws(
        self,
        versions: Ints,
        rng: np.random.Generator,
        allowance: Allowance = EXACT,
        shaped: bool = True,
    ) -> Continuous:
        """Draw the mean, the spread and the shape of the noise. The fit has been reweighted."""
        source, spread, residuals = self.ordinary or self, self.spread, self.residuals()
        mean = source.mean
        weights, count = mean.sample.weights, len(versions)
        noise, kurtosis = self._noise(count, rng) if shaped else (Noise.normal(), 3.0)
        scores, tilts = (
            np.resize(each.normals(count, rng), (count, *each.normal.mode.shape))
            for each in (mean, spread)
        )
        factors = mean.problem.weights / source.variance
        if self.ordinary or sandwich.is_needed(mean):
            sds = (factors / weights * np.sqrt(self.variance * weights / self.problem.weights))[
                np.newaxis
            ]
            seen = (source.residuals() * np.sqrt(factors / weights))[np.newaxis]
            sizes = sds
            if self.ordinary:  # A fitted spread misses heavy tails, which the residuals show.
                sizes = np.sqrt(sds**2 / 4 + 3 / 4 * seen**2 * weights.sum() / source.freedom)
            misses = sandwich.Residuals(seen, sds, self.features.lines, partial(_normal, sizes))
            scores = sandwich.scores(mean, misses, count, rng)
        ratios = self.ratios(count, rng, kurtosis)
        scores *= ratios.reshape(-1, 1, 1)
        scores += mean.shifts(
            lambda rows, fitted: factors[rows] * (self.response[rows] - fitted), versions
        )
        tilts += spread.shifts(
            lambda rows, logs: self.shape * weights[rows] * (self.sizes[rows] * np.exp(-logs) - 1),
            versions,
        )
        if (own := mean.sample.versions) is not None and (ways := mean.sample.completions) > 1:
            totals = np.bincount(own + 1, weights * residuals**2, ways + 1)
            ratios *= np.sqrt((totals[0] + ways * totals[1:] + 1) / (totals.sum() + 1))[
                versions % ways
            ]
        if self.roots:
            scores, ratios = self._rooted(scores, ratios, rng)
        hurdle, tilt = (
            each.draws(versions, rng, Allowance(states=times)) if each else None
            for each, times in ((self.hurdle, allowance.number), (self.tilt, allowance.shape))
        )
        means, spreads = (
            each.normal.mode + each.widened(each.coloured(own), allowance.number)
            for each, own in ((mean, scores), (spread, tilts))
        )
        return replace(self.assembled(means, spreads, ratios, noise, hurdle), tilt=tilt)

    def _noise(self, count: int, rng: np.random.Generator) -> tuple[Noise, float]:
        """Draw shapes of the noise. Also return its kurtosis."""
        weights, residuals = self.mean.sample.weights, self.residuals()
        squares = weights @ residuals**2 / max(cases := weights.sum(), 1e-9)
        if squares <= 0.3 or self.freedom <= cases / 2:
            return Noise.normal(), 3.0
        scaled = (residuals - weights @ residuals / cases) / squares**0.5
        return Noise.of(scaled, weights, count, rng), max(weights @ scaled**4 / cases, 3.0)

    def tilted(self, design: Design, at: Inputs, strength: float, always: bool) -> "NumberFit":
        """Correct the probabilities of the number's bands: `always`, or if the cases ask for it."""
        measure, sample = self.measure, self.mean.sample
        if len(measure.limits) < 3:
            return self
        # Shuffled, any chunks of the rows are a fair sample.
        kept = np.arange(0, len(sample.rows), -(-len(sample.rows) // _TILTED_ROWS))
        sample = sample.part(np.random.default_rng(0).permutation(kept))
        noise = self._noise(32, np.random.default_rng(0))[0].pooled()
        rest = replace(measure, heaps=measure.heaps[:0])
        plain = replace(self.predictive(), measure=rest, noise=noise, hurdle=None)
        seen = Inputs({v: at.values[v][:, sample.rows] for v in plain.needs})
        masses = plain.given(seen).between(measure.limits.reshape(-1, 1, 1))[0, :, :, 0]
        base = np.log(masses.clip(_LEAST_MASS)).astype(np.float32)
        base = np.ascontiguousarray(np.broadcast_to(base, (len(base), len(sample.rows))))
        cells = measure.limits.searchsorted(at.values[design.plan.child][0, sample.rows, 0])
        tilt = StatesFit.of(design, measure.bands, at, sample, cells, strength, base)
        gain = tilt.expected_fit() - sample.weights @ base[cells, np.arange(len(cells))]
        return replace(self, tilt=tilt) if always or gain > _WORTH else self

    def ratios(self, count: int, rng: np.random.Generator, kurtosis: float = 3.0) -> Floats:
        """Draw σ over its estimate. Heavy tails leave it less sure."""
        freedom = max(2 * self.freedom / (kurtosis - 1), min(self.freedom, 20.0))
        halves = -(-count // 2)
        shares = rng.permutation(np.arange(halves) + rng.random(halves)) / halves
        return np.asarray(
            np.sqrt(freedom / chdtri(freedom, shares.clip(1e-6, 1 - 1e-6))).repeat(2)[:count]
        )

    def predictive(self) -> Continuous:
        """Return the mode, with normal noise."""
        mean, spread = (each.normal.mode[np.newaxis] for each in (self.mean, self.spread))
        hurdle = self.hurdle.predictive() if self.hurdle else None
        return self.assembled(mean, spread, np.ones(1), Noise.normal(), hurdle)

    @property
    def problem(self) -> laplace.Problem:
        """The cases that are in no heap."""
        return self.mean.problem

    @property
    def sample(self) -> Sample:
        """Which rows those are."""
        return self.mean.sample

    def assembled(
        self,
        means: Floats,
        spreads: Floats,
        ratios: Floats,
        noise: Noise,
        hurdle: Categorical | None,
    ) -> Continuous:
        """Make the model from draws of its parts."""
        (terms, effects), tilts, (logs, centres) = (
            self.mean.split(means),
            spreads[:, 0].copy(),
            self.log_spreads,
        )
        usual = np.log(self.variance) / 2 + np.log(ratios)
        tilts[:, 0] = usual - tilts[:, 1:] @ centres[1:]
        limits = np.array(
            [usual.min() + logs.min(initial=0) - 0.3, usual.max() + logs.max(initial=0) + 0.3]
        )
        predictor = Predictor(
            self.features,
            np.hstack([terms, tilts]).astype(np.float32),
            effects.astype(np.float32),
            np.arange(len(terms)),
        )
        return Continuous(self.measure, self.choice, predictor, limits, noise, hurdle)

    def _rooted(
        self, scores: Floats, ratios: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Condition some draws on a unit root: the earlier values' slopes sum to 1."""
        mode, precision, logs, options = (
            self.mean.normal.mode,
            self.mean.normal.precision[0],
            [0.0],
            [],
        )
        for sums in self.roots:
            rows = np.pad(sums, ((0, 0), (0, mode.shape[1] - len(sums[0]))))
            axes, gap = (
                self.mean.whitened(rows[:, np.newaxis])[:, 0],
                np.eye(len(rows))[0] - rows @ mode[0],
            )
            inverse = np.linalg.inv(axes @ axes.T)
            misfit = gap @ inverse @ gap
            volume = (
                np.linalg.slogdet(inverse)[1]
                - np.log(2 * np.pi)
                - np.log(rows[1:] @ precision).sum()
            )
            logs.append(_UNIT_ROOT + (volume - misfit) / 2 - 2 * (3 - len(rows)))
            options.append((axes, gap, inverse, misfit))
        marks = rng.permutation((np.arange(len(scores)) + rng.random()) / len(scores))
        picks = softmax(logs).cumsum()[:-1].searchsorted(marks)
        for k, (axes, gap, inverse, misfit) in enumerate(options, 1):
            scores[picks == k, 0] += (gap - scores[picks == k, 0] @ axes.T) @ inverse @ axes
            ratios[picks == k] *= np.sqrt((self.freedom + misfit) / (self.freedom + len(gap)))
        return scores, ratios


Fit = StatesFit | NumberFit


def unit_roots(fit: NumberFit, copies: Collection[int]) -> NumberFit:
    """Let a series that drifts have a unit root: with a steady drift, or one that changes."""
    sums, features, start = np.zeros((3, fit.features.widths[0])), fit.features, 1
    for source in features.sources:
        for k in range(2 if isinstance(source.basis, Clock) else int(source.variable in copies)):
            own = (features.left == start + k) & (features.right == 0)
            sums[(2 - k) * isinstance(source.basis, Clock)] += own[: sums.shape[1]]
        start += source.size
    return replace(fit, roots=(tuple(sums), tuple(sums[:2]))) if sums.any(axis=1).all() else fit


def _normal(sds: Floats, rows: Ints, count: int, rng: np.random.Generator) -> Floats:
    return sds[:, rows] * rng.standard_normal((count, 1, len(rows)))


def _transformed(measure: Measure, at: Inputs, child: int) -> tuple[Singles, Floats]:
    """Return each transformation of the child, and its log slope, in every row."""
    if measure not in (kept := at.derived[child]):
        values, every = at.values[child][0, :, 0], measure.transformations
        kept[measure] = (
            np.array([g(values) for g in every], np.float32),
            np.array([g.log_slope(values) for g in every]),
        )
    return cast(tuple[Singles, Floats], kept[measure])


def _cross_products(
    problem: laplace.Problem, responses: Singles, levels: int
) -> tuple[Floats, Floats]:
    size = problem.widths[0] + len(responses)
    gram, sums = np.zeros((size, size)), np.zeros((levels, size))
    laplace.cross_products(problem, responses, gram, sums)
    return gram, sums


def _squares(gram: Floats, sums: Floats, size: int) -> Floats:
    """Return the sums of squares that a light ridge leaves of each response."""
    if len(sums):
        gram = gram - sums.T @ (sums / (sums[:, :1] + 0.1))
    ridge = 0.01 + size**2 / max(gram[0, 0] + sums[:, 0].sum(), 1.0) / 100
    slopes = np.linalg.solve(gram[:size, :size] + ridge * np.eye(size), gram[:size, size:])
    explained = (slopes * (gram[:size, size:] + ridge * slopes)).sum(axis=0)
    return np.asarray(np.maximum(gram.diagonal()[size:] - explained, 0.0))
