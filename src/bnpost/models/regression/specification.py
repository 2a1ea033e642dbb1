"""A regression's prior and likelihood, written for PyMC.

The coefficients are w ~ N(0, τ²), with the scales τ that the fit chose. With predictors m = W φ(x),
where W holds each coefficient at its place, and any absorbed effect added:

    states:    counts of a row ~ Multinomial(softmax(offset + ψᵀ m))
    a number:  g(y) ~ N(m, σ² / weight),  p(σ) ∝ 1 / σ,  |residual| ~ Gamma with the log mean m′
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.linalg import block_diag

from bnpost.backends.pymc_models import Names
from bnpost.backends.pymc_nuts import CHAINS, Nuts, quiet_pymc
from bnpost.core import budgets
from bnpost.core.arrays import Floats, Ints
from bnpost.models.local import Conditional
from bnpost.models.regression.coefficients import Coefficients
from bnpost.models.regression.conditional import Categorical, Continuous, Features, Predictor
from bnpost.models.regression.noise import Noise
from bnpost.models.regression.number_fit import Fit, NumberFit
from bnpost.models.regression.states_fit import StatesFit
from bnpost.models.sampled.local import Specification

_FLAT = 100.0  # the prior standard deviation of log σ


class Linear(NamedTuple):
    """The prior of some coefficients, and the map from them to each row's predictors."""

    sds: Floats
    features: Floats  # φ, indexed [feature, row]
    terms: Ints  # [predictor, feature]: the coefficient's place
    has_term: Floats
    effects: Ints  # [predictor, row]: the place of the row's absorbed effect
    has_effect: Floats

    @classmethod
    def of(cls, fit: Coefficients, start: int = 0, rows: Ints | None = None) -> "Linear":
        """Lay out a fit whose coefficients begin at some place."""
        mode, map_ = fit.normal.mode, fit.rows(rows)
        own, absorbed = fit.split(start + np.arange(mode.size).reshape(1, *mode.shape))
        terms = np.zeros(map_.present.shape, np.int64)
        terms[map_.present] = own[0]
        effects = np.full((len(terms), map_.features.shape[1]), -1)
        if absorbed.size:
            effects[: absorbed.shape[2]] = absorbed[0, map_.levels].T
        sds, features = fit.normal.precision.ravel() ** -0.5, map_.features.astype(np.float64)
        return cls(
            sds,
            features,
            terms,
            map_.present.astype(np.float64),
            effects.clip(0),
            np.where(effects >= 0, 1.0, 0.0),
        )

    def named(self, prefix: str) -> dict[str, Any]:
        """Return the arrays that the predictors need."""
        return {prefix + name: each for name, each in self._asdict().items() if name != "sds"}


def _predictors(pm: Any, x: Any, data: Mapping[str, Any], prefix: str = "") -> Any:
    features, terms, has_term, effects, has_effect = (data[prefix + k] for k in Linear._fields[1:])
    return pm.math.dot(_at(x, terms) * has_term, features) + _at(x, effects) * has_effect


def _at(x: Any, places: Any) -> Any:
    return x[places.ravel()].reshape(places.shape)  # Numba indexes only by vectors.


def _states(pm: Any, x: Any, data: Mapping[str, Any]) -> Any:
    pt, disconnected_grad = pm.pytensorf.pt, pm.pytensorf.pytensor.gradient.disconnected_grad
    logits = pt.dot(data["psi"], _predictors(pm, x, data)) + data["offset"][:, None]
    # By hand, each exponential is taken once; the gradient of `logsumexp` takes it again.
    peak = disconnected_grad(logits.max(axis=0))
    log_sums = peak + pt.log(pt.dot(data["ones"], pt.exp(logits - peak)))
    return (data["counts"] * logits).sum() - (data["totals"] * log_sums).sum()


def _number(pm: Any, x: Any, data: Mapping[str, Any]) -> Any:
    log_sigma, logs = x[data["sigma"]], _predictors(pm, x, data, "spread_")
    squares = (data["weights"] * (data["response"] - _predictors(pm, x, data)) ** 2).sum()
    mean = (
        data["cases"] * log_sigma + (squares + data["rounding"]) * pm.math.exp(-2 * log_sigma) / 2
    )
    return -mean.sum() - (data["shapes"] * (data["sizes"] * pm.math.exp(-logs) + logs)).sum()


def _states_density(pm: Any, x: Any, data: Mapping[str, Any]) -> Any:
    return pm.logp(pm.Normal.dist(0, data["sds"]), x).sum() + _states(pm, x, data)


def _number_density(pm: Any, x: Any, data: Mapping[str, Any]) -> Any:
    return pm.logp(pm.Normal.dist(0, data["sds"]), x).sum() + _number(pm, x, data)


def specified(fit: Fit, variables: Sequence[str], child: int) -> Specification:
    """State the model that a fit chose. `variables` are the names of all."""
    return (_Number if isinstance(fit, NumberFit) else _States)(fit, variables, child)  # type: ignore[arg-type]


def _labels(
    features: Features, variables: Sequence[str], names: Sequence[str], levels: int, depth: int
) -> list[str]:
    """Label each predictor's terms, and then the absorbed effects by level and predictor."""
    inputs = [
        "",
        *(
            f"{variables[each.variable]}[{k + 1}]"
            for each in features.sources
            for k in range(each.size)
        ),
    ]
    inputs += [
        f"surface[{k + 1}]" for k in range(len(features.surface.centres) if features.surface else 0)
    ]
    pairs = zip(features.left, features.right, strict=True)
    terms = [" × ".join(filter(None, (inputs[a], inputs[b]))) or "1" for a, b in pairs]
    factor = " × ".join(variables[v] for v in features.factor)
    found = [
        f"{name} ~ {term}"
        for name, width in zip(names, features.widths, strict=True)
        for term in terms[:width]
    ]
    return found + [
        f"{name} ~ {factor}[level {k + 1}]" for k in range(levels) for name in names[:depth]
    ]


def _seconds(size: int, linear: Linear, cells: int) -> float:
    (functions, features), rows = linear.terms.shape, linear.features.shape[1]
    row = 2e-8 + 1.2e-8 * (cells + functions) + 2e-10 * (functions + 3) * (features + cells)
    return budgets.STEPS_PER_DRAW * float(budgets.LEAPFROG_STEP + rows * row + 2e-7 * size)


def _root(fit: Coefficients) -> Floats:
    size = fit.normal.mode.size
    return fit.coloured(np.eye(size).reshape(size, *fit.normal.mode.shape)).reshape(size, size)


def _flat(predictor: Predictor) -> Floats:
    held = np.hstack(
        [predictor.coefficients, predictor.effects.reshape(len(predictor.effects), -1)]
    )
    return held[predictor.picks].astype(np.float64)


@dataclass(frozen=True, eq=False)
class _States:
    posterior: StatesFit
    variables: Sequence[str]
    child: int

    given = "the prior scales that the cases chose"

    @cached_property
    def _stated(self) -> tuple[Linear, dict[str, Any]]:
        """Rows with equal inputs are gathered."""
        fit, states = self.posterior.fit, self.posterior.states
        keys = np.vstack(
            [fit.problem.inputs, *([fit.problem.levels] if len(fit.problem.levels) else [])]
        )
        _, firsts, picks = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        counts, linear = np.zeros((len(states.values), len(firsts))), Linear.of(fit, 0, firsts)
        np.add.at(counts, (self.posterior.cells, picks.ravel()), fit.problem.weights)
        psi = states.psi.T if len(states.psi) else np.eye(len(counts), states.functions)
        cases = {"counts": counts, "totals": counts.sum(axis=0), "ones": np.ones(len(counts))}
        return linear, linear.named("") | cases | {
            "sds": linear.sds,
            "psi": psi,
            "offset": states.offset,
        }

    @property
    def seconds(self) -> float:
        return _seconds(
            len(self._stated[0].sds), self._stated[0], len(self.posterior.states.values)
        )

    def axes(self) -> dict[str, list[str]]:
        fit, normal = self.posterior, self.posterior.fit.normal
        names = [f"{self.variables[self.child]}[{j + 1}]" for j in range(fit.states.functions)]
        blocks, levels, depth = normal.own.shape[:3]
        return {"term": _labels(fit.features, self.variables, names, levels, blocks * depth)}

    def parameters(self, drawn: Conditional) -> Floats:
        return _flat(cast(Categorical, drawn).predictor)

    def declare(self, names: Names) -> None:
        (linear, data), fit = self._stated, self.posterior.fit
        places = fit.split(np.arange(len(linear.sds)).reshape(1, *fit.normal.mode.shape))
        order = np.concatenate([each.ravel() for each in places])
        with quiet_pymc() as pm:
            if len(order):
                x = pm.Normal(names.parameters, 0, linear.sds[order], dims=names.dims)
                pm.Potential(names.counts, _states(pm, x[order.argsort()], data))

    def sampled(self, nuts: Nuts) -> tuple[Conditional, Conditional]:
        fit, mode = self.posterior, self.posterior.fit.normal.mode
        linear, data = self._stated
        drawn = nuts.sample(_states_density, data, mode.ravel(), _root(fit.fit), linear.sds)
        drawn = drawn.reshape(-1, *mode.shape)
        ours = fit.draws(np.zeros(CHAINS * nuts.draws, np.int64), nuts.rng)
        return ours, fit.assembled(drawn, len(drawn))


@dataclass(frozen=True, eq=False)
class _Number:
    posterior: NumberFit
    variables: Sequence[str]
    child: int

    given = (
        "the prior scales, the transformation and the heaps that the cases chose, with normal "
        "noise and no tilt"
    )

    @cached_property
    def _stated(self) -> tuple[Linear, dict[str, Any]]:
        """The parameters are the mean's coefficients, then the spread's, then log σ."""
        fit, mean = self.posterior, Linear.of(self.posterior.mean)
        spread, weights = Linear.of(fit.spread, len(mean.sds)), fit.mean.sample.weights
        sds = np.concatenate([mean.sds, spread.sds, [_FLAT]])
        # What rounding adds to the sum of squares, where the fit is closer than the values.
        rounding = fit.variance * max(fit.freedom - float(weights @ fit.residuals() ** 2), 0.0)
        return mean, mean.named("") | spread.named("spread_") | {
            "sds": sds,
            "sigma": np.array([len(sds) - 1]),
            "response": fit.response[np.newaxis].astype(np.float64),
            "weights": fit.mean.problem.weights[np.newaxis],
            "cases": np.array([max(weights.sum(), 1.0)]),
            "rounding": np.array([rounding]),
            "sizes": fit.sizes[np.newaxis],
            "shapes": fit.shape * weights[np.newaxis] * self._uneven,
        }

    @property
    def _uneven(self) -> bool:
        return bool(self.posterior.spread.normal.root.any())

    @property
    def seconds(self) -> float:
        return _seconds(len(self._stated[1]["sds"]), self._stated[0], 3)

    def axes(self) -> dict[str, list[str]]:
        fit, name = self.posterior, self.variables[self.child]
        names, levels = [name, f"log sd({name})"], fit.mean.normal.own.shape[1]
        return {"term": _labels(fit.features, self.variables, names, levels, 1)}

    def parameters(self, drawn: Conditional) -> Floats:
        return _flat(cast(Continuous, drawn).predictor)

    def declare(self, names: Names) -> None:
        fit, data = self.posterior, self._stated[1]
        terms, start, last = fit.features.widths[0], fit.mean.normal.mode.size, len(data["sds"]) - 1
        with quiet_pymc() as pm:
            x = pm.Normal(names.standardized, 0, data["sds"], initval=self._centre)
            slopes = x[start + 1 : last] * float(self._uneven)
            usual = x[last:] - (slopes * fit.log_spreads[1][1:]).sum()
            shown = pm.math.concatenate([x[:terms], usual, slopes, x[terms:start]])
            pm.Deterministic(names.parameters, shown, dims=names.dims)
            pm.Potential(names.counts, _number(pm, x, data))

    @property
    def _centre(self) -> Floats:
        fit = self.posterior
        return np.concatenate(
            [fit.mean.normal.mode[0], fit.spread.normal.mode[0], [np.log(fit.variance) / 2]]
        )

    def sampled(self, nuts: Nuts) -> tuple[Conditional, Conditional]:
        fit, start = self.posterior, self.posterior.mean.normal.mode.size
        spread = _root(fit.spread) if self._uneven else np.eye(fit.spread.normal.mode.size)
        root = block_diag(_root(fit.mean), spread, (2 * fit.freedom) ** -0.5)
        data = self._stated[1]
        drawn = np.concatenate(nuts.sample(_number_density, data, self._centre, root, data["sds"]))
        means, spreads = drawn[:, np.newaxis, :start], drawn[:, np.newaxis, start:-1] * self._uneven
        ratios, hurdle = (
            np.exp(drawn[:, -1]) / fit.variance**0.5,
            fit.hurdle.predictive() if fit.hurdle else None,
        )
        ours = replace(fit, roots=(), hurdle=None, tilt=None).draws(
            np.zeros(CHAINS * nuts.draws, np.int64), nuts.rng, shaped=False
        )
        return replace(ours, hurdle=hurdle), fit.assembled(
            means, spreads, ratios, Noise.normal(), hurdle
        )
