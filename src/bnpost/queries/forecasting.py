"""Questions about the steps that follow a series, for any prior."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from bnpost.core import parallel
from bnpost.core.arrays import Floats
from bnpost.core.errors import BnpostError, listing, warn
from bnpost.core.numbers import nearest as nearest_state
from bnpost.core.support import Support, nearest
from bnpost.core.timeline import Timeline
from bnpost.core.wording import counted
from bnpost.families.ancestral import DrawnNetwork
from bnpost.inference.logs import log
from bnpost.queries.by_sampling import Sampling
from bnpost.queries.question import CAUSAL_NOTE
from bnpost.queries.rolling import Origin, Positions, rolled
from bnpost.queries.statement import Statement
from bnpost.results.answer import Answer
from bnpost.results.estimate import Distribution
from bnpost.results.forecast import Forecast

MOST_STEPS = 1000
_SAMPLES, _QUERY_SAMPLES = 128, 1024  # for each drawn network
_MOST_VALUES = 2**26
_SHOWN = 40  # steps of the past

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Forecaster:
    """Drawn networks, the series that they go on from, and what is set on the way."""

    context: Sampling
    line: Timeline
    series: object
    steps: int
    do: Mapping[str, Any] | None

    @cached_property
    def scenario(self) -> list[Statement]:
        """What is set at each step."""
        domain, measured = self.context.domain, not self.context.posterior.state.setup.prior.tabular
        if self.steps > MOST_STEPS:
            raise BnpostError(f"A forecast runs for at most {MOST_STEPS:,} steps.")
        plans: dict[str, list[object]] = {}
        for v, plan in domain.assignment(self.do, "do").items():
            name = domain.names[v]
            if domain.variables[v].lag:
                raise BnpostError(f"A forecast cannot set {name!r}, which is in the past.")
            several = isinstance(plan, list | range | np.ndarray | pd.Series)
            plans[name] = listed = list(cast(Any, plan)) if several else [plan] * self.steps
            if len(listed) != self.steps:
                raise BnpostError(
                    f"do gives {name!r} {counted(len(listed), 'value')} for "
                    f"{counted(self.steps, 'step')}. Give one for all, or one for each, with None "
                    "where it is not set."
                )
        each_step = (
            {name: plan[k] for name, plan in plans.items() if plan[k] is not None}
            for k in range(self.steps)
        )
        return [Statement.of(domain, None, do, None, measured=measured) for do in each_step]

    def forecast(self) -> Forecast:
        """Return the predictive mean and interval of every number at every step."""
        line, context = self.line, self.context
        numeric = line.numeric
        others = [line.domain.names[v] for v in line.domain.declared if v not in numeric]
        advice = "For their probabilities, use query(name, step=...)."
        if not numeric:
            raise BnpostError(f"No variable is a number, so none has a mean to forecast. {advice}")
        ids, networks = line.copies[0, numeric].tolist(), self._networks
        room = _MOST_VALUES // (self.steps * len(ids) * len(networks) * networks[0].draws)
        if not (samples := min(_SAMPLES, room - room % 2)):
            raise BnpostError("The forecast would not fit in memory. Ask for fewer steps.")

        def job(network: DrawnNetwork, steps: Iterator[Positions]) -> Floats:
            shape = network.draws, samples
            return np.array([[np.broadcast_to(at[v], shape).ravel() for v in ids] for at in steps])

        positions, rng = np.concatenate(self._each(job, samples), axis=2), context.rng
        levels = context.level, 0.5 if context.level > 0.5 else context.level / 2
        shares = [(1 + side * level) / 2 for level in levels for side in (-1, 1)]
        table = np.empty((self.steps, len(ids), 5))
        for k, v in enumerate(ids):
            values = self._numbers(context.support(v), positions[:, k], rng)
            table[:, k, 0] = values.mean(axis=1)
            table[:, k, 1:] = np.quantile(values, shares, axis=1).T
            for step, stated in enumerate(self.scenario):
                if v in stated.do and stated.do[v].value is not None:
                    table[step, k] = stated.do[v].value
        notes = [*self._notes]
        if not all(context.support(v).measured for v in ids):
            notes.append(
                "A prior over tables forecasts only a number's bin, and the value is then drawn "
                "from the cases in that bin. bp.Regression() sees the values themselves."
            )
        if others:
            notes.append(f"These are not numbers, and are left out: {listing(others)}. {advice}")
        past = line.recent(self.series, max(_SHOWN, 3 * self.steps))[0][:, numeric]
        past = past[min(np.isnan(past).all(axis=1).argmin(), len(past) - 1) :]
        variables = tuple(line.domain.variables[v] for v in numeric)
        return Forecast(tuple(notes), variables, table, past, levels)

    def query(self, targets: object) -> Answer:
        """Return a variable's distribution at the last step, with a credible interval."""
        context = replace(self.context, stated=self.scenario[-1])
        v, *others = context.targets(targets)
        if others or context.domain.variables[v].lag:
            raise BnpostError("With step=, ask about one variable, named without a lag.")
        context.open_variable(context.domain.names[v], "target")
        samples = 2 * max(_QUERY_SAMPLES // max(self.steps // 4, 1) // 2, 32)

        def job(network: DrawnNetwork, steps: Iterator[Positions]) -> Floats:
            *_, at = steps
            shares = network.conditionals[v].probabilities([at[p] for p in network.dag.parents[v]])
            shares = np.broadcast_to(shares, (network.draws, shares.shape[1], samples))
            halves = shares.reshape(*shares.shape[:2], 1, 2, -1).mean(-1, dtype=np.float64)
            return log(halves.swapaxes(0, 1))

        # The model's error grows with the findings, and the past counts as two.
        found, support = context.pooled(self._each(job, samples)), context.support(v)
        draws = context.widened(found, support, 2)
        error, notes = self.context.accuracy(found, support.bands, draws, 2)
        ahead = f"This is {counted(self.steps, 'step')} after the last row of the series."
        distribution = Distribution(support, found.probability[:, 0], draws[..., 0])
        return context.answer((v,), distribution, error[:, 0], [ahead, *self._notes, *notes])

    @property
    def _networks(self) -> Sequence[DrawnNetwork]:
        return self.context.networks(any(stated.do for stated in self.scenario))

    @cached_property
    def _origin(self) -> Origin:
        return Origin.of(self.line.copies, *self.line.recent(self.series, self.line.lags + 60))

    @cached_property
    def _notes(self) -> tuple[str, ...]:
        settings = {(v, str(f.stated)): f for each in self.scenario for v, f in each.do.items()}
        notes = [*self.context.beyond(list(settings.values())), *[CAUSAL_NOTE] * bool(settings)]
        if np.isnan(self._origin.values).any():
            notes.append("The last rows have missing cells. The forecast averages over them.")
        supports = map(self.context.support, self.line.copies[1].tolist())
        last = zip(self.line.domain.names, self._origin.values[-1], supports, strict=True)
        outside = [name for name, x, support in last if _is_beyond(support, x)]
        if outside and not self.context.posterior.state.setup.prior.tabular:
            notes.append(
                f"The last value of {listing(outside)} lies outside the range of the earlier ones, "
                "and this model does not extrapolate. If the series has a trend, learn from its "
                "changes instead."
            )
            warn(notes[-1])
        return tuple(notes)

    def _each(
        self, job: Callable[[DrawnNetwork, Iterator[Positions]], _Result], samples: int
    ) -> list[_Result]:
        origin, scenario = self._origin, [self.context.positions(each) for each in self.scenario]
        streams = np.random.default_rng([self.context.seed, 12]).spawn(len(self._networks))
        with parallel.single_threaded_blas():
            return [
                job(network, rolled(network, origin, scenario, samples, rng))
                for network, rng in zip(self._networks, streams, strict=True)
            ]

    def _numbers(self, support: Support, positions: Floats, rng: np.random.Generator) -> Floats:
        """Return the values at positions. For a bin, that is the value of a random case in it."""
        if support.measured:
            return support.value(positions)
        cases = self.context.cases
        assert cases is not None
        assert cases.timeline is not None
        column = cases.timeline.values[:, cases.timeline.domain.id(support.variable.name)]
        column, bins = np.sort(column[np.isfinite(column)]), nearest(positions)
        ends = nearest_state(support.variable, column).searchsorted(np.arange(support.size + 1))
        picks = ends[bins] + (np.diff(ends)[bins] * rng.random(bins.shape)).astype(np.int64)
        return np.asarray(column.take(picks, mode="clip"))


def _is_beyond(support: Support, value: float) -> bool:
    """Whether the model takes a value for the end of its range."""
    spread = np.ptp(support.knots)
    return support.measured and bool(
        abs(support.value(support.position(value)) - value) > 1e-6 * spread
    )
