"""A family's prior and likelihood, stated for PyMC from the rows and with none of our kernels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bnpost.backends import pymc_models, pymc_nuts, pymc_regression, pymc_sampling
from bnpost.backends.names import Names
from bnpost.backends.pymc_nuts import Nuts
from bnpost.backends.sticks import Sticks
from bnpost.core.arrays import Floats
from bnpost.core.support import nearest
from bnpost.families.protocol import Conditional, LocalPosterior, Observations, Specification
from bnpost.families.regression.posterior import LaplacePosterior, RegressionConditional
from bnpost.families.tables.conditional import DirichletPosterior

_STICKS = 100  # A table's rows are padded to a multiple of this, to share compiled code.


def specified(
    observed: Observations, child: int, parents: tuple[int, ...], fitted: LocalPosterior
) -> Specification:
    """State the model that a fit chose: a regression, or a plain table."""
    rows, support = observed.rows(child, parents), observed.supports[child]
    settings, picks = np.unique(
        observed.positions[np.ix_(np.array(parents, int), rows)], axis=1, return_inverse=True
    )
    counts = np.zeros((support.size, settings.shape[1]))
    cells = support.cell[nearest(observed.positions[child, rows])]
    np.add.at(counts, (cells, picks.ravel()), observed.weights[rows])
    if isinstance(fitted, DirichletPosterior):
        table = np.zeros(fitted.parameters.shape)
        np.add.at(table, tuple(nearest(settings)), counts.T if parents else counts.sum(axis=1))
        return _Table(fitted, float(np.median(fitted.parameters - table)), table)
    assert isinstance(fitted, LaplacePosterior)
    shape = fitted.at_mode
    terms = shape.terms
    places = [j * len(terms.left) + np.arange(width) for j, width in enumerate(terms.widths)]
    prior = (
        terms.log_scales,
        terms.floors,
        terms.loadings,
        np.concatenate([np.zeros(0, int), *places]),
    )
    cases = _features(shape, settings), shape.psi[1:].T, shape.offset, counts
    return _Regression(fitted, pymc_regression.Regression(*prior, *cases))


def _features(shape: RegressionConditional, settings: Floats) -> Floats:
    """Return φ, indexed [feature, setting]."""
    inputs = [np.ones(settings.shape[1])]
    for basis, count, at in zip(shape.bases, shape.terms.used, settings, strict=True):
        inputs += [np.interp(at, np.arange(len(each)), each) for each in basis.functions[:count]]
    return np.asarray(np.array(inputs)[shape.terms.left] * np.array(inputs)[shape.terms.right])


@dataclass(frozen=True, eq=False)
class _Regression:
    fitted: LaplacePosterior
    regression: pymc_regression.Regression

    @property
    def seconds(self) -> float:
        (cells, functions), (features, rows) = (
            self.regression.psi.shape,
            self.regression.features.shape,
        )
        row = 2e-8 + 1.2e-8 * cells + 2e-10 * (functions + 4) * (features + cells)
        return float(pymc_nuts.STEPS_PER_DRAW * (pymc_nuts.STEP_SECONDS + rows * row))

    def axes(self) -> dict[str, list[str]]:
        shape = self.fitted.at_mode
        inputs = [""] + [
            f"{parent.variable.name}[{k + 1}]"
            for parent, count in zip(shape.parents, shape.terms.used, strict=True)
            for k in range(count)
        ]
        pairs = zip(shape.terms.left, shape.terms.right, strict=True)
        features = [" × ".join(filter(None, (inputs[b], inputs[a]))) or "1" for a, b in pairs]
        name, widths = shape.child.variable.name, enumerate(shape.terms.widths, start=1)
        return {"term": [f"{name}[{j}] ~ {f}" for j, width in widths for f in features[:width]]}

    def parameters(self, drawn: Conditional) -> Floats:
        return np.asarray(drawn.arrays()["coefficients"])

    def declare(self, names: Names) -> None:
        pymc_regression.declare(self.regression, names)

    def sampled(self, settings: Floats, nuts: Nuts) -> Floats:
        fitted, regression = self.fitted, self.regression
        guess = fitted.at_mode.coefficients[0], fitted.root, fitted.precision**-0.5
        return self.probabilities(pymc_regression.sample(regression, nuts, *guess), settings)

    def probabilities(self, coefficients: Floats, settings: Floats) -> Floats:
        regression, features = self.regression, _features(self.fitted.at_mode, settings)
        function, feature = np.divmod(regression.places, len(features))
        logits = coefficients[..., np.newaxis, :] * regression.psi[:, function] @ features[feature]
        return np.asarray(softmax(logits + regression.offset[:, np.newaxis], axis=-2))


@dataclass(frozen=True, eq=False)
class _Table:
    fitted: DirichletPosterior
    alpha: float  # in every cell
    counts: Floats  # [*parents, child]

    seconds = 2e-3

    def axes(self) -> dict[str, list[str]]:
        *parents, states = (
            [f"{each.variable.name}={each.variable.states[k]}" for k in each.state]
            for each in (*self.fitted.parents, self.fitted.child)
        )
        rows = np.ndindex(self.counts.shape[:-1])
        named = [", ".join(map(list.__getitem__, parents, row)) for row in rows]
        return {"row": named, "state": states}

    def parameters(self, drawn: Conditional) -> Floats:
        return np.reshape(drawn.arrays()["tables"], (-1, *self._rows.shape))

    def declare(self, names: Names) -> None:
        pymc_models.declare_table(names, np.full(self._rows.shape, self.alpha), self._rows)

    def sampled(self, settings: Floats, nuts: Nuts) -> Floats:
        rows = [self.counts[tuple(setting)] for setting in nearest(settings).T]
        count, size = len(rows), self.counts.shape[-1]
        padding = [np.full(2, 10.0)] * (-count * (size - 1) % _STICKS)
        alphas = [np.full(len(row), self.alpha) for row in rows + padding]
        found = pymc_sampling.sample(
            Sticks.of(alphas, rows + padding), draws=nuts.draws, rng=nuts.rng
        )
        nuts.divergences += found.divergences
        cells = np.exp(found.log_cells[..., : count * size])
        return cells.reshape(*cells.shape[:2], count, size).swapaxes(2, 3)

    @property
    def _rows(self) -> Floats:
        return self.counts.reshape(-1, self.counts.shape[-1])
