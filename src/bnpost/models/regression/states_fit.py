"""Fit a regression for states: its evidence, and draws of its posterior."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bnpost.core import budgets
from bnpost.core.arrays import Floats, Ints
from bnpost.models.local import Inputs, Sample
from bnpost.models.regression import kernels, laplace, sandwich
from bnpost.models.regression.basis import Singles
from bnpost.models.regression.coefficients import Coefficients
from bnpost.models.regression.conditional import Categorical, Features, Predictor
from bnpost.models.regression.design import Design
from bnpost.models.regression.response import States
from bnpost.models.regression.terms import Child

# Of more rows than this, a sample gives the information.
_INFORMATION_ROWS, _TILT_INFORMATION_ROWS = 20_000, 2000
# A posterior is not normal if a state has fewer cases than this for each coefficient, or if a
# coefficient is this large.
_CROWDED, _STEEP = 10, 3.0
_SEPARATED = 0.02  # of the cases
_MANY_DRAWS, _FEW_CASES = 64, 100


@dataclass(frozen=True, eq=False)
class StatesFit:
    """The posterior of a regression for states."""

    states: States
    features: Features
    fit: Coefficients
    cells: Ints
    evidence: float
    passes: int

    @classmethod
    def of(
        cls,
        design: Design,
        states: States,
        at: Inputs,
        sample: Sample,
        cells: Ints,
        strength: float,
        base: Singles | None = None,
    ) -> "StatesFit":
        """Climb to the mode. With `base`, the model is a tilt of those log shares."""
        form = Child("ordered" if states.ordered else "labels", states.functions, base is not None)
        features, scales = design.laid_out(form, strength)
        problem, apart = (
            problem_of(features, at, sample),
            not len(states.psi) and states.functions > 0,
        )
        problem = problem if base is None else problem._replace(base=base)
        depth = 1 if apart or states.ordered else states.functions
        normal = laplace.blank(
            states.functions if apart else 1,
            len(scales.groups),
            design.size * bool(states.functions),
            depth,
        )
        evidence, passes = 0.0, 0
        if states.functions:
            enough = _INFORMATION_ROWS if base is None else _TILT_INFORMATION_ROWS
            every = 1 + len(cells) // enough * (not features.factor)
            evidence, passes = laplace.fit_states(
                problem,
                cells,
                states.psi,
                states.offset,
                scales,
                scales.centres.copy(),
                normal,
                every,
            )
        return cls(states, features, Coefficients(problem, normal, sample), cells, evidence, passes)

    def draws(self, versions: Ints, rng: np.random.Generator) -> Categorical:
        """Draw the coefficients."""
        fit, scores = self.fit, self.fit.normals(len(versions), rng)
        if not self.states.functions:
            return self.assembled(scores, len(versions))
        if designed := sandwich.is_needed(fit):
            scores = sandwich.scores(fit, self._residuals(), len(scores), rng)
        # A tilt starts from a fit that is about right, and so is near enough to normal.
        rarest = np.bincount(self.cells, self.problem.weights, len(self.states.values)).min()
        steep = not len(self.problem.base) and self._is_separated(rng)
        if steep or (not len(self.problem.base) and rarest < _CROWDED * fit.normal.mode.size):
            sizes = (
                len(self.cells),
                int(fit.problem.widths[0]),
                self.states.functions,
                len(self.states.values),
            )
            likelihood = partial(self._likelihood, slice(None))
            # A few draws of one of many networks are not worth the moves, unless cases are few.
            worth = not designed and (
                steep or len(scores) >= _MANY_DRAWS or self.problem.weights.sum() < _FEW_CASES
            )
            if worth and budgets.refining(len(scores), *sizes) <= budgets.REFINING * len(scores):
                scores = fit.refined(scores, likelihood, rng)
            else:
                scores += fit.centre(likelihood, rng)
        scores += fit.shifts(
            lambda places, tilts: self._likelihood(places, tilts)[1], versions[: len(scores)]
        )
        return self.assembled(fit.normal.mode + fit.coloured(scores), len(versions))

    def _is_separated(self, rng: np.random.Generator) -> bool:
        """Whether a coefficient is huge, or some rows' odds are extreme and bounded on one side."""
        fit = self.fit
        if np.abs(fit.normal.mode).max() > _STEEP:
            return True
        some = np.arange(0, len(self.cells), 1 + len(self.cells) // _INFORMATION_ROWS)
        rows, weights = fit.rows(some), self.problem.weights[some]
        far = np.abs(rows.forward(fit.normal.mode[np.newaxis])[0]) > _STEEP
        loose = (rows.forward(fit.coloured(fit.normals(32, rng))) ** 2).mean(axis=0) > 0.5
        return bool(np.average((far & loose).any(axis=0), weights=weights) > _SEPARATED)

    def predictive(self) -> Categorical:
        """Return the mode."""
        return self.assembled(self.fit.normal.mode[np.newaxis], 1)

    @property
    def problem(self) -> laplace.Problem:
        """The cases."""
        return self.fit.problem

    @property
    def sample(self) -> Sample:
        """Which rows those are."""
        return self.fit.sample

    def assembled(self, draws: Floats, count: int) -> Categorical:
        """Make so many draws of the model from draws of its coefficients."""
        terms, effects = (each.astype(np.float32) for each in self.fit.split(draws))
        features = self.features if effects.size else replace(self.features, factor=(), levels=())
        return Categorical(
            self.states, Predictor(features, terms, effects, np.arange(count) % len(terms))
        )

    def residuals(self) -> Floats:
        """Return each row's miss in the first predictor."""
        places = np.arange(len(self.cells))
        tilts = self.fit.rows().forward(self.fit.normal.mode[np.newaxis])
        return np.asarray(self._likelihood(places, tilts)[1][0, 0] / self.fit.problem.weights)

    def _residuals(self) -> sandwich.Residuals:
        tilts = self.fit.rows().forward(self.fit.normal.mode[np.newaxis])
        base, psi = self.problem.base if len(self.problem.base) else None, self.states.psi
        shares = self.states.shares(tilts, base)[0].astype(np.float64)
        squares = psi**2 @ shares - (psi @ shares) ** 2 if len(psi) else shares * (1 - shares)

        def simulated(rows: Ints, count: int, rng: np.random.Generator) -> Floats:
            noise = np.sqrt(own := shares[:, rows]) * rng.standard_normal((count, *own.shape))
            noise -= own * noise.sum(axis=1, keepdims=True)
            return np.asarray(psi @ noise if len(psi) else noise)

        seen = self._likelihood(slice(None), tilts)[1][0] / self.problem.weights
        return sandwich.Residuals(seen, np.sqrt(squares.clip(0)), self.features.lines, simulated)

    def expected_fit(self) -> float:
        """Estimate the log likelihood of as many new cases, as Akaike (1974) does."""
        normal = self.fit.normal
        fitted = self._likelihood(slice(None), self.fit.rows().forward(normal.mode[np.newaxis]))[0]
        return float(fitted[0] - (1 - normal.variance * normal.precision).sum())

    def _likelihood(self, places: Any, tilts: Singles) -> tuple[Floats, Any]:
        base = self.problem.base[:, places] if len(self.problem.base) else None
        logs, misses = np.zeros(len(tilts)), np.zeros(tilts.shape, np.float32)
        cases = self.cells[places], self.problem.weights[places]
        kernels.likelihood(self.states.at(tilts, base), *cases, logs, misses)
        return logs, misses


def problem_of(features: Features, at: Inputs, sample: Sample) -> laplace.Problem:
    """Lay some rows out for the kernels."""
    rows = sample.rows
    whole = np.array_equal(rows, np.arange(next(iter(at.values.values())).shape[1]))
    parts = [each.at(at)[:, 0, :, 0] for each in features.sources]
    inputs = features.stack(
        parts if whole else [each.take(rows, axis=1) for each in parts], rows.shape
    )
    levels = features.cells(at)[0, :, 0].take(rows) if features.factor else rows[:0]
    return laplace.Problem(
        inputs,
        features.left,
        features.right,
        features.widths,
        sample.weights,
        levels,
        np.zeros((0, 0), np.float32),
    )
