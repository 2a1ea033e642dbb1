"""Pack a regression posterior into the page, for `panel.js`.

The script gets the very networks that `query` averages over, rounded far inside their own spread. A
number's cases are stood for by the means of runs of them, so the page does not list the column.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from bnpost.core import parallel
from bnpost.core.arrays import Floats, Ints
from bnpost.core.errors import TooLargeError
from bnpost.core.support import Support
from bnpost.models.ancestral import Placed, even_scores, stretches, weighted
from bnpost.models.draws import Drawn
from bnpost.models.local import Conditional, Inputs
from bnpost.models.packing import as_text, as_varints, sliders
from bnpost.models.regression.basis import Axis, Basis, Clock, Curve, Labels, Levels, Means
from bnpost.models.regression.conditional import Categorical, Continuous, Predictor
from bnpost.models.regression.networks import Networks
from bnpost.models.regression.response import States

MAX_BYTES = 4_000_000
MAX_LINKS = 100_000  # More would not fit however few the draws, so their models are not fitted.
MAX_BLANKET = 3  # A reader seldom states most of a larger one, and its final model is slow to fit.
# The error that rounding may give a predictor, as a share of the draws' spread, past so many
# coefficients in all the draws. The last makes an interval 2% wider.
_ROUNDINGS = {0: 0.015, 5e5: 0.05, 1e6: 0.12, 2e6: 0.2}
_THINNINGS = (1, 2, 4)  # one in how many draws is kept, tried in turn
_FINER = 4  # The draws' centre is rounded so many times as finely, since all share its error.
_NOISE_STEP = 5e-4
_PROBES, _TRIALS = 32, 16
_RUNS, _RUN, _COMMON = 12, 4, 5  # runs in a band; values in a run; cases whose value stands alone
_TOO_LARGE = "its models have too many coefficients for a page"

_Json = dict[str, Any]


def packed(drawn: Networks, size: int, cases: float, seed: int) -> tuple[dict[str, object], str]:
    """Return what the script needs for `size` variables, and a remark on how near it comes."""
    families = {
        each for dag in (*drawn.seeing.dags, *drawn.setting.dags) for each in enumerate(dag.parents)
    }
    if sum(len(parents) for _, parents in families) > MAX_LINKS:
        raise TooLargeError(_TOO_LARGE)
    probes, shown = _probes(drawn.seeing, seed), drawn.supports[:size]
    blankets = drawn.blankets.of(range(size))
    small = {v: each for v, each in blankets.items() if 0 < len(each) <= MAX_BLANKET}
    count = sum(_coefficients(each, len(drawn.supports)) for each in (drawn.seeing, drawn.setting))
    rounding = max(each for least, each in _ROUNDINGS.items() if count >= least)
    for thinning in _THINNINGS:
        with parallel.single_threaded_blas():
            arrays = _Pack(drawn, cases, probes, rounding, thinning).arrays(size, small)
        if sum(map(len, arrays.values())) <= MAX_BYTES:
            break
    else:
        raise TooLargeError(_TOO_LARGE)
    every = len(drawn.seeing.dags) * drawn.seeing.draws
    model: dict[str, object] = {
        "cards": [len(each.variable.states) for each in shown],
        "draws": every // thinning,
        "seed": seed % 2**31,
        "sliders": sliders(shown),
        **arrays,
    }
    return model, _remark(every // thinning, every, max(map(len, blankets.values())))


def _coefficients(drawn: Drawn, size: int) -> int:
    models = [one for each in drawn.lots.of(range(size)).values() for _, one in each]
    parts = (getattr(one, name, None) for one in models for name in ("hurdle", "tilt"))
    every = cast(list[Categorical], [*models, *filter(None, parts)])
    return sum(each.predictor.coefficients.size + each.predictor.effects.size for each in every)


def _remark(kept: int, every: int, blanket: int) -> str:
    if kept < every:
        return (
            f"To stay small, the panel holds {kept} of the {every} draws that bnpost averages "
            "over, so a bar or its interval may differ from bnpost's own by a few points."
        )
    return (
        "The panel answers by simulation, as bnpost does. The two usually agree on a bar to "
        "a point, and on the ends of its interval to two points, or to a fifth of a wide one. "
        "Rare choices can leave larger gaps, and the panel then says that its bars are rough."
    ) + (blanket > MAX_BLANKET) * (
        " If many variables bear directly on one and you state most of them, its bars may differ "
        "from bnpost's own by a few points."
    )


@dataclass(eq=False)
class _Pack:
    """The models, with what they share held once, and their draws as whole numbers."""

    drawn: Networks
    cases: float
    probes: Inputs
    rounding: float
    thinning: int
    shared: dict[str, int] = field(default_factory=dict)
    sources: dict[tuple[int, Basis], int] = field(default_factory=dict)
    centres: list[bytes] = field(default_factory=list)
    deviations: list[bytes] = field(default_factory=list)
    blocks: list[tuple[int, int, float, bool]] = field(default_factory=list)
    levelled: set[int] = field(default_factory=set)  # the variables whose values have effects

    def arrays(self, size: int, blankets: Mapping[int, Sequence[int]]) -> dict[str, str]:
        """Return everything that is large, as text, with a final model for each of `blankets`."""
        drawn = self.drawn
        plan = {
            "seeing": self._networks(drawn.seeing),
            "setting": self._networks(drawn.setting),
            "finals": {
                v: self._model(v, each, drawn.seeing, len(drawn.seeing.dags))
                | {"blanket": blankets[v]}
                for v, each in drawn.finals.of(blankets).items()
                if each
            },
            "allowed": drawn.allowed,
            "ordered": [each.ordered or each.size == 2 for each in drawn.supports],
            "choices": [list(self._choices(v)) for v in range(size)],
            "shared": list(map(json.loads, self.shared)),
            "blocks": self.blocks,
            "finer": _FINER,
        }
        parts = {
            "plan": json.dumps(plan, separators=(",", ":"), default=lambda x: x.tolist()).encode(),
            "centres": b"".join(self.centres),
            "deviations": b"".join(self.deviations),
        }
        return {
            name: as_text(np.frombuffer(each, "u1"), "u1", noisy=name == "deviations")
            for name, each in parts.items()
        }

    def _networks(self, drawn: Drawn) -> _Json:
        """Give each graph's order, and each variable's models with the graphs that share them."""
        lots = drawn.lots.of(range(len(self.drawn.supports)))
        return {
            "draws": drawn.draws // self.thinning,
            "orders": [dag.order for dag in drawn.dags],
            "lots": [
                [self._model(v, one, drawn, len(ks)) | {"graphs": ks} for ks, one in each]
                for v, each in lots.items()
            ],
        }

    def _model(self, v: int, conditional: Conditional, drawn: Drawn, graphs: int) -> _Json:
        every = np.arange(graphs * drawn.draws).reshape(graphs, -1)
        kept, support = every[:, : drawn.draws // self.thinning].ravel(), self.drawn.supports[v]
        if isinstance(conditional, Categorical):
            return {
                "form": self._held(
                    _states(conditional.states)
                    | {"states": support.codes(conditional.states.values)}
                ),
                "predictor": self._predictor(conditional.predictor.take(kept)),
            }
        number = cast(Continuous, conditional)
        noise, hurdle, tilt = number.noise.take(kept), number.hurdle, number.tilt
        return {
            "form": self._held(self._measure(support, number)),
            "predictor": self._predictor(number.predictor.take(kept)),
            "hurdle": hurdle and self._predictor(hurdle.predictor.take(kept)),
            "tilt": tilt and self._predictor(tilt.predictor.take(kept)),
            "logSds": number.log_sds.round(4),
            "reach": noise.reach,
            "quantiles": self._block(noise.quantiles, _NOISE_STEP, mirrored=False),
            "nodes": self._block(noise.nodes, 10 * _NOISE_STEP, mirrored=False),
        }

    def _measure(self, support: Support, number: Continuous) -> _Json:
        """Cut a number's values into stretches: each is a heap, or lies in one state and band."""
        measure, (edges, points) = number.measure, stretches(support, [])
        heaps, g = measure.heaps, measure.transformations[number.choice]
        edges = edges[np.diff(support.codes(points)) != 0]
        cuts = measure.limits if number.tilt else measure.limits[:0]
        limits = np.unique(np.concatenate([edges, cuts, heaps, np.nextafter(heaps, -np.inf)]))
        least = np.floor(limits) + 1 if measure.whole else np.nextafter(limits, np.inf)
        counts = np.interp(measure.lattice, support.knots, support.mass) * self.cases
        return {
            "g": [g.values, g.scores],
            "heaps": heaps,
            "hurdle": number.hurdle and _states(number.hurdle.states),
            "tilt": number.tilt and _states(number.tilt.states),
            "bands": cuts.searchsorted(np.append(limits, np.inf)),
            "extremes": number.extremes,
            "bounds": np.nan_to_num(measure.bounds),
            "whole": measure.whole,
            "lattice": measure.lattice[counts > 1.5],
            "limits": limits,
            "least": least,
            "thresholds": g(measure.thresholds(limits)),
            "states": support.codes(np.append(limits, np.finfo(float).max)),
        }

    def _predictor(self, predictor: Predictor) -> _Json:
        features, found = predictor.features, predictor(self.probes)[:, :, 0].astype(np.float64)
        # The floor is what single precision resolves.
        errors = np.maximum(self.rounding * np.median(found.std(axis=0), axis=1), 1e-7)
        held, picks = np.unique(predictor.picks, return_inverse=True)
        rows = np.split(predictor.coefficients[held], features.widths.cumsum(), axis=1)
        effects, blocks = predictor.effects[held], []
        for k, step in enumerate(errors / self._reach(predictor)):
            absorbed = [effects[..., k]] if features.factor and k < effects.shape[2] else []
            blocks.append(self._block(np.hstack([rows[k], *absorbed]), step))
        self.levelled.update(features.factor)
        self.levelled.update(v for v, basis, _ in features.sources if isinstance(basis, Levels))
        return {
            "sources": [(self._source(v, basis), size) for v, basis, size in features.sources],
            "surface": self._surface(predictor, found, errors),
            "left": np.diff(features.left, prepend=0),
            "right": np.diff(features.right, prepend=0),
            "widths": features.widths,
            "factor": [
                self._held({"v": v, "levels": levels})
                for v, levels in zip(features.factor, features.levels, strict=True)
            ],
            "picks": picks,
            "blocks": blocks,
        }

    def _reach(self, predictor: Predictor) -> Floats:
        """Return how far each predictor is moved by rounding its coefficients to whole numbers."""
        shape = _TRIALS, predictor.coefficients.shape[1]
        slips = np.random.default_rng(0).uniform(-0.5, 0.5, shape).astype(np.float32)
        features = replace(predictor.features, factor=(), levels=())
        trial = Predictor(features, slips, predictor.effects, np.arange(_TRIALS))
        squares = (trial(self.probes)[:, :, 0] ** 2).mean(axis=0)
        # The twelfth is the variance of an absorbed effect's own rounding.
        return np.asarray(np.sqrt(np.median(squares, axis=1) + 1 / 12))

    def _surface(self, predictor: Predictor, found: Floats, errors: Floats) -> _Json | None:
        """Round the centres, which are means of cases, as coarsely as the predictors allow."""
        if (surface := predictor.features.surface) is None:
            return None
        for step in 0.25 ** np.arange(1, 10):
            centres = np.rint(surface.centres / step)
            features = replace(predictor.features, surface=replace(surface, centres=centres * step))
            gaps = replace(predictor, features=features)(self.probes)[:, :, 0] - found
            if (np.sqrt((gaps**2).mean(axis=(0, 2))) <= errors / _FINER).all():
                break
        return {
            "rows": surface.rows,
            "scales": surface.scales,
            "step": step,
            "centres": centres.astype(np.int64).ravel(),
        }

    def _block(self, draws: Any, step: float, mirrored: bool = True) -> int:
        """Hold [draw, column] as a centre and deviations, in steps. Return the block's number."""
        step = float(f"{step:.2g}")
        steps = draws.astype(np.float64) / step
        if not np.isfinite(steps).all():
            raise TooLargeError("one of its models has coefficients that are not finite")
        centre = np.rint(steps.mean(axis=0) * _FINER)
        apart = np.rint(steps - centre / _FINER)
        if mirrored:  # The second of a pair all but cancels the first, and zeros compress well.
            apart[1::2] += apart[:-1:2]
        self.centres.append(as_varints(centre))
        self.deviations.append(as_varints(apart))
        self.blocks.append((len(steps), steps.shape[1], step, mirrored))
        return len(self.blocks) - 1

    def _source(self, v: int, basis: Basis) -> int:
        if (v, basis) not in self.sources:
            self.sources[v, basis] = self._held(_basis(basis) | {"v": v})
        return self.sources[v, basis]

    def _held(self, description: _Json) -> int:
        text = json.dumps(description, default=lambda each: each.tolist())
        return self.shared.setdefault(text, len(self.shared))

    def _choices(self, v: int) -> Iterator[_Json]:
        """Say what each state stands for: one value, or a band with values to be set to."""
        support = self.drawn.supports[v]
        variable = support.variable
        for code, state in enumerate(variable.states):
            inside = np.flatnonzero(support.state == code)
            if variable.numeric and not variable.bins:
                yield {"value": float(cast(float, state))}
            elif variable.bins and not len(inside):
                yield {"value": np.mean(variable.bins.cuts[max(code - 1, 0) : code + 1])}
            elif support.continuous and v not in self.levelled:
                yield _band(*_runs(support, inside, self.cases))
            elif support.continuous or len(inside) > 1:
                yield _band(support.knots[inside], support.mass[inside])
            else:
                yield {"value": support.knots[inside[0]]}


def _probes(drawn: Drawn, seed: int) -> Inputs:
    """Simulate a few cases, at which to measure how far the draws of a predictor spread."""
    network = drawn.networks()[0]
    first = {v: each.take(np.zeros(1, np.int64)) for v, each in network.conditionals.items()}
    scores = even_scores(len(network.dag), _PROBES, np.random.default_rng([seed, 16]))
    one = replace(network, conditionals=first, draws=1)
    return weighted(one, Placed(), network.dag.order, scores).at


def _runs(support: Support, inside: Ints, cases: float) -> tuple[Floats, Floats]:
    """Keep a band's common values, and stand for the others by the rounded means of runs."""
    knots, mass = support.knots, support.mass
    common = mass[inside] >= max(_COMMON / cases, 0.005)
    rare, values, masses = inside[~common], [*knots[inside[common]]], [*mass[inside[common]]]
    if len(rare):
        runs = np.array_split(rare, np.clip(len(rare) // _RUN, 1, _RUNS))
        means = np.array([np.average(knots[run], weights=mass[run]) for run in runs])
        scale = np.ptp(knots[inside]) or np.abs(means[0]) or 1.0
        values += [round(each, 2 - math.floor(math.log10(scale))) for each in means.tolist()]
        masses += [mass[run].sum() for run in runs]
    order = np.argsort(values)
    return np.array(values)[order], np.array(masses)[order]


def _band(values: Floats, masses: Floats) -> _Json:
    return {"values": values, "upTo": (masses.cumsum()[:-1] / masses.sum()).round(4)}


def _states(states: States) -> _Json:
    return {"values": states.values, "offset": states.offset.round(5), "psi": states.psi.round(6)}


def _basis(basis: Basis) -> _Json:
    if isinstance(basis, Curve):
        return {
            "kind": "curve",
            "axis": _axis(basis.axis),
            "straight": _axis(basis.straight),
            "heaps": basis.heaps,
            "stops": basis.stops,
            "sines": basis.sines,
            "trends": basis.trends,
        }
    if isinstance(basis, Clock):
        return {
            "kind": "clock",
            "axis": _axis(basis.axis),
            "trending": basis.trending,
            "frequencies": basis.frequencies,
        }
    if isinstance(basis, Labels):
        return {"kind": "labels", "shares": basis.shares}
    if isinstance(basis, Means):
        return {"kind": "means", "levels": basis.levels, "table": basis.table.round(4)}
    return {"kind": "levels", "levels": basis.levels}


def _axis(axis: Axis) -> Sequence[float]:
    return axis.origin, axis.width, axis.bent, axis.mean, axis.sd
