"""The engine for every family but tables: questions are answered by ancestral sampling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.core.finding import Finding
from bnpost.core.support import Support, nearest
from bnpost.dags import features
from bnpost.families import ancestral
from bnpost.families.ancestral import DrawnNetwork, Given
from bnpost.queries import sampled_diagnosis, sampled_rows
from bnpost.queries.question import Engine, Sweep
from bnpost.queries.sampling import Pooled, SampledContext
from bnpost.results.answer import Answer
from bnpost.results.estimate import Distribution


@dataclass(frozen=True, eq=False)
class Sampling(SampledContext, Engine):
    """A question put to a posterior that is drawn as networks."""

    measured = True

    def query(self, ids: tuple[int, ...], method: str, samples: int) -> Answer:
        """Answer by likelihood weighting, with a hundredth of `samples` in each draw."""
        given = self.given
        if len(ids) > 1 or ids[0] in given.values or ids[0] in given.cut:
            return self._tallied([ids], samples / 100)[0]

        def job(network: DrawnNetwork, uniforms: Floats) -> Floats:
            return ancestral.distribution(network, given, ids[0], uniforms)

        return self._answer(ids, self.each(job, given, ids, samples=samples / 100))

    def marginals(self) -> dict[str, Answer]:
        """Answer for every variable, from the same samples."""
        answers = self._tallied([(v,) for v in self.domain.declared], 2048)
        return {answer.targets[0]: answer for answer in answers}

    def sweep(self, target: int, v: int, settings: Sequence[Finding], *, causal: bool) -> Sweep:
        """Answer at each setting, with the same networks and the same random numbers."""
        role = "do" if causal else "given"
        rows = [
            self.positions(replace(self.stated, **{role: getattr(self.stated, role) | {v: each}}))
            for each in settings
        ]
        places = [
            row.values.get(v, row.within.get(v, self.support(v)).quantile(np.full(1, 0.5)))
            for row in rows
        ]
        at = np.concatenate(places)
        if all(v in row.values for row in rows):
            rows = [replace(rows[0], values={**rows[0].values, v: at}, rows=len(at))]

        def job(network: DrawnNetwork, uniforms: Floats) -> Floats:
            each = [ancestral.distribution(network, row, target, uniforms) for row in rows]
            return np.concatenate(each, axis=2)

        samples = 1024 * min(1.0, 1.5 / len(settings) ** 0.9)
        logs = self.each(job, rows[0], [target], samples=samples, causal=causal)
        networks, no_path, unmoved = self.networks(causal), 0.0, None
        if causal:
            unmoved = np.array([not _depends(each, rows[0], target, v) for each in networks])
            logs = [
                each[:, :, [0] * len(at)] if same else each
                for each, same in zip(logs, unmoved, strict=True)
            ]
            unmoved = unmoved.repeat(networks[0].draws)
            learned = self.posterior.state.learned
            no_path = features.no_path(learned.causal or learned.mixture, v, target, rows[0].cut)
        found, support = self.pooled(logs), self.given.within.get(target, self.support(target))
        count = self.findings + 1
        draws = self.widened(found, support, count, _mixing(self.support(v), at), unmoved)
        notes = (*self.beyond(settings), *self.accuracy(found, support.bands, draws, count)[1])
        return Sweep(Distribution(support, found.probability, draws), no_path, notes)

    predict = sampled_rows.predict
    predictive = sampled_rows.predictive
    log_probability = sampled_rows.log_probability
    impute = sampled_rows.impute
    explain = sampled_diagnosis.explain
    influence = sampled_diagnosis.influence
    information = sampled_diagnosis.information
    uncertainty = sampled_diagnosis.uncertainty

    def _tallied(self, scopes: Sequence[tuple[int, ...]], samples: float) -> list[Answer]:
        """Answer for each set of targets from one weighted sample: by cell, or by joint state."""
        given, wanted = self.given, sorted({v for ids in scopes for v in ids})
        for ids in scopes:
            self.refuse_if_large(math.prod(self.domain.cards[v] for v in ids))

        def job(network: DrawnNetwork, uniforms: Floats) -> list[Floats]:
            variables = ancestral.needed(network.dag, given, wanted)
            found = ancestral.weighted(network, given, variables, uniforms)
            return [found.tally(*self._codes(ids, found.values), 2) for ids in scopes]

        by_network = self.each(job, given, wanted, samples=samples)
        return [
            self._answer(ids, logs)
            for ids, logs in zip(scopes, zip(*by_network, strict=True), strict=True)
        ]

    def _codes(self, ids: tuple[int, ...], values: dict[int, Floats]) -> tuple[object, int]:
        if len(ids) == 1:
            support = self._support(ids[0])
            return support.cell[
                nearest(values[ids[0]]) * (ids[0] not in self.given.values)
            ], support.size
        states = [
            self._support(v).state[nearest(values[v]) * (v not in self.given.values)] for v in ids
        ]
        shape = [self.domain.cards[v] for v in ids]
        return np.ravel_multi_index(np.broadcast_arrays(*states), shape), math.prod(shape)

    def _support(self, v: int) -> Support:
        """Return the values that the findings leave a target."""
        if v in self.given.values:
            finding = self.stated.given.get(v) or self.stated.do.get(v)
            value = None if finding is None else finding.value
            return self.support(v).at(float(self.given.values[v][0]), value)
        return self.given.within.get(v, self.support(v))

    def _answer(self, ids: tuple[int, ...], logs: Sequence[Floats]) -> Answer:
        found: Pooled = self.pooled(logs)
        support = self._support(ids[0]) if len(ids) == 1 else None
        draws = self.widened(found, support, self.findings)
        if support is None:
            error, notes = self.accuracy(found, None, draws, self.findings)
            return self.answer(ids, (found.probability[:, 0], draws[..., 0]), error[:, 0], notes)
        error, notes = self.accuracy(found, support.bands, draws, self.findings)
        distribution = Distribution(support, found.probability[:, 0], draws[..., 0])
        return self.answer(ids, distribution, error[:, 0], notes)


def _depends(network: DrawnNetwork, given: Given, target: int, cause: int) -> bool:
    """Whether the setting of a cause can reach the target, or a finding that bears on it."""
    dag = given.graph(network.dag)
    variables = ancestral.needed(network.dag, given, [target])
    families = [{v, *dag.parents[v]} for v in variables]
    reached, size = {target}, 0
    while len(reached) > size:
        size, open_ = len(reached), reached - given.values.keys() - {cause}
        reached = reached.union(*(family for family in families if family & open_))
    return cause in reached


def _mixing(support: Support, positions: Floats) -> Floats | None:
    """Let the model's errors at nearby values be alike, and at the two extremes independent."""
    if not support.ordered:
        return None
    ranks = np.interp(positions, np.arange(len(support.knots)), support.ranks)
    angles = np.pi / 2 * (ranks - support.ranks[0]) / np.ptp(support.ranks)
    return np.array([np.cos(angles), np.sin(angles)])
