"""Questions put to drawn networks, by likelihood weighting.

A target may have a model of its own, given all the other variables. That model then takes the last
step, as in Gibbs sampling, and the answer averages its distributions (Gelfand and Smith, 1990). So
the answer does not hang on which way a drawn graph runs, nor on the weak links that it leaves out.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import logsumexp

from bnpost.core import parallel
from bnpost.core.arrays import Codes, Floats
from bnpost.core.evidence import Evidence
from bnpost.core.graph import Dag
from bnpost.core.notes import Note, Notes
from bnpost.core.probability import log
from bnpost.core.support import Support
from bnpost.models.ancestral import Placed, bearing, even_scores, needed, weighted
from bnpost.models.distribution import Distribution
from bnpost.models.draws import Drawn, DrawnNetwork
from bnpost.models.local import Conditional, Inputs, Local
from bnpost.models.pooling import Part, Points, Pool, roughness
from bnpost.models.protocol import BestStates, Effort, Scope
from bnpost.models.tally import FEWEST, Tally, may_serve

_SAMPLES = 1 / 1000  # in each draw, of those that the user asks for
_VARIABLES = 10  # With more than this to sample, a draw gets fewer samples.
_FEWEST_SAMPLES = 32
_CASES = 2000  # More cases than this give narrower intervals, which need more samples.
_ALONE = 4  # times the usual samples, for a single row
_TALLIED, _WIDE = 5, 40  # times the usual samples; and fewer with more variables than this
_CANDIDATES = 6  # for the most probable explanation

_Result = TypeVar("_Result")
Finals = Mapping[int, Conditional]


@dataclass(frozen=True, eq=False)
class Weighting:
    """Drawn networks, and how hard to work on them."""

    supports: Sequence[Support]
    drawn: Drawn
    effort: Effort
    cases: float

    def samples(self, variables: int, rows: int = 1) -> int:
        """Return the samples for each draw."""
        asked = self.effort.samples * _SAMPLES
        count = asked * np.clip(self.cases / _CASES, 1, 16) ** 0.5 / max(variables / _VARIABLES, 1)
        return 2 * math.ceil(max(count / rows**0.6, min(asked, _FEWEST_SAMPLES)) / 2)

    def each(
        self,
        job: Callable[[int, DrawnNetwork, Floats], _Result],
        variables: Iterable[int] | None,
        samples: int,
        most: int | None = None,
        shared: bool = True,
    ) -> list[_Result]:
        """Call a function on each network's number, the network, and its own normal scores.

        Unless they are `shared`, each draw has scores of its own.
        """

        def scored(k: int, network: DrawnNetwork) -> _Result:
            rng, draws = (
                np.random.default_rng([self.effort.seed, 8, k, shared]),
                1 if shared else network.draws,
            )
            return job(k, network, even_scores(len(network.dag), samples, rng, draws))

        with parallel.single_threaded_blas():
            return parallel.run_here(scored, enumerate(self.drawn.networks(variables)[:most]))

    def distributions(
        self, scopes: Sequence[Scope], given: Placed, finals: Finals
    ) -> tuple[list[Distribution], Notes]:
        """Answer for each scope from one weighted sample."""
        sizes = [math.prod(len(self.supports[v].variable.states) for v in each) for each in scopes]
        for size in sizes:
            self.effort.refuse_if_large(size * given.rows)
        steps = max(len(_Plan.of(dag, given, scopes, finals).steps) for dag in self.drawn.dags)

        def answered(shared: int, apart: int) -> list[Distribution]:
            spread = self.parts(scopes, given, finals, shared)
            if not steps:
                return pooled(spread, [[]] * len(sizes))
            return pooled(spread, self.parts(scopes, given, finals, apart, False))

        def pooled(spread: list[list[Part]], central: list[list[Part]]) -> list[Distribution]:
            pools = (
                Pool(
                    parts,
                    self.drawn.draws,
                    given.rows,
                    self.effort.draws,
                    True,
                    each,
                    True,
                    self.cases,
                )
                for parts, each in zip(spread, central, strict=True)
            )
            return [
                pool.distribution(
                    self.supports[scope[0]]
                    if len(scope) == 1
                    else Distribution.joint(np.ones(size), np.ones(0)).support
                )
                for pool, scope, size in zip(pools, scopes, sizes, strict=True)
            ]

        count = self.samples(steps, given.rows)
        fewest = min(count, _FEWEST_SAMPLES)
        if given.rows > 1 and steps and not finals and (tallied := self._tallied(scopes, given)):
            answers = pooled(tallied[:1], tallied[1:])
        elif given.rows > 1:
            answers = answered(max(count // 4 * 2, fewest), count)
        else:
            # A pass over the networks costs much the same for a few samples as for a few hundred.
            each = self.effort.samples * _SAMPLES * _ALONE / max(steps / (2 * _VARIABLES), 1)
            count = 4 * math.ceil(max(each, count) / 4)
            answers = answered(count, max(count // 2, fewest))
        return answers, tuple(dict.fromkeys(note for each in answers for note in roughness(each)))

    def _tallied(self, scopes: Sequence[Scope], given: Placed) -> list[list[Part]]:
        """Return the parts with shared random numbers and without, if a tally can answer."""
        said, asked = {*given.values, *given.within}, [v for each in scopes for v in each]
        more = np.clip(self.cases / _CASES, 1, 4) ** 0.5 / max(len(self.supports) / _WIDE, 1)
        samples = 2 * math.ceil(_TALLIED * self.effort.samples * _SAMPLES * more / 2)
        if len(asked) != 1 or not said or asked[0] in said:
            return []
        if not may_serve(self.supports, given, samples):
            return []
        (target,), drawn = asked, self.drawn
        if (key := (self.effort.seed, samples)) not in drawn.kept:
            drawn.kept.clear()
            drawn.kept[key] = [
                Tally(samples, shared, (self.effort.seed, 8, k, shared))
                for shared in (True, False)
                for k in range(len(drawn.dags))
            ]
        networks = drawn.networks(
            {u for dag in drawn.dags for u in needed(dag, given, asked, True)}
        )
        few = not self.supports[target].continuous
        jobs = [
            (*pair, target, given, few) for pair in zip(drawn.kept[key], 2 * networks, strict=True)
        ]
        with parallel.single_threaded_blas():
            parts, counts = zip(*parallel.run_here(Tally.part, jobs), strict=True)
        if np.mean(counts, axis=0).min() < FEWEST:
            return []
        return [[*parts[: len(networks)]], [*parts[len(networks) :]]]

    def parts(
        self,
        scopes: Sequence[Scope],
        given: Placed,
        finals: Finals,
        samples: int,
        shared: bool = True,
    ) -> list[list[Part]]:
        """Return each scope's part in each network."""
        plans = [_Plan.of(dag, given, scopes, finals) for dag in self.drawn.dags]

        def job(k: int, network: DrawnNetwork, scores: Floats) -> list[Part]:
            own = np.arange(network.draws) + k * network.draws
            lasts = {v: each.take(own) for v, each in finals.items()}
            return self._parts(network, plans[k], given.of_draws(own), scopes, lasts, scores)

        variables = {v for plan in plans for v in (*plan.steps, *plan.summed)}
        return list(map(list, zip(*self.each(job, variables, samples, shared=shared), strict=True)))

    def _parts(
        self,
        network: DrawnNetwork,
        plan: "_Plan",
        given: Placed,
        scopes: Sequence[Scope],
        finals: Finals,
        scores: Floats,
    ) -> list[Part]:
        found = weighted(network, given, plan.steps, scores)
        at, parts = found.at, []
        weights = (
            found.pooled_weights()
            if scores.shape[1] > 1 and found.log_weights.shape[2] > 1
            else found.weights()
        )
        lasts = {**{v: network.conditionals[v] for v in plan.summed}, **finals}

        def step(v: int) -> Floats:
            # Scores that no other step has: each half, turned round.
            fresh = scores[v].reshape(-1, scores.shape[-1] // 2)[:, ::-1].reshape(scores.shape[1:])
            return lasts[v].given(at).sample(fresh, given.within.get(v))[0]

        if joint := [scope for scope in scopes if len(scope) > 1]:
            for v in sorted(set(finals).intersection(*joint)):
                at.set(v, step(v))
        for scope in scopes:
            local: Local | Points
            if len(scope) != 1:
                codes = np.zeros((1, 1, 1))
                for v in scope:
                    codes = codes * len(self.supports[v].variable.states) + self.supports[v].codes(
                        at.values[v]
                    )
                local = Points(codes)
            elif (v := scope[0]) not in lasts:
                local = Points(at.values[v])
            else:
                local = Points(step(v)) if v in given.within else lasts[v].given(at)
            parts.append(Part(local, weights))
        return parts

    def sketch(
        self, target: int, given: Placed, final: Conditional, graphs: int, samples: int
    ) -> list[Part]:
        """Answer many rows with no interval: one draw of a few networks feeds all of `final`'s."""
        steps = [needed(dag, given, final.needs) for dag in self.drawn.dags[:graphs]]

        def job(k: int, network: DrawnNetwork, scores: Floats) -> Part:
            draws, first = network.draws, np.array([k % 2])
            one = DrawnNetwork(
                network.dag, {v: network.conditionals[v].take(first) for v in steps[k]}, 1
            )
            found = weighted(one, given, steps[k], scores)

            def dealt(values: Floats) -> Floats:
                return (
                    values
                    if values.shape[2] == 1
                    else values[0].reshape(values.shape[1], draws, -1).swapaxes(0, 1)
                )

            at, weights = (
                Inputs({v: dealt(found.at.values[v]) for v in final.needs}),
                found.weights(),
            )
            shares = dealt(weights) * (draws if weights.shape[2] > 1 else 1)
            return Part(final.take(np.arange(draws) + k * draws).given(at), shares)

        return self.each(job, {v for each in steps for v in each}, samples, graphs)

    def log_evidence(self, given: Placed, samples: int) -> Floats:
        """Return the log probability of the findings, indexed [draw, row]."""

        def job(k: int, network: DrawnNetwork, scores: Floats) -> Floats:
            own = given.of_draws(np.arange(network.draws) + k * network.draws)
            found = weighted(network, own, needed(network.dag, own, [], whole=True), scores)
            return np.broadcast_to(found.log_evidence(), (network.draws, given.rows))

        return np.concatenate(self.each(job, None, samples))

    def most_probable(self, variables: Scope, evidence: Evidence) -> BestStates:
        """Take the joint states that weigh most in a sample, and work out the chance of each."""
        given = Placed.of(self.supports, [evidence])

        def job(k: int, network: DrawnNetwork, scores: Floats) -> tuple[Codes, Floats]:
            found = weighted(network, given, needed(network.dag, given, variables), scores)
            states = (self.supports[v].codes(found.at.values[v]) for v in variables)
            weights, *columns = (
                each.ravel() for each in np.broadcast_arrays(found.weights(), *states)
            )
            return np.array(columns, dtype=np.int16).T, weights / weights.sum()

        rows, weights = (
            np.concatenate(each) for each in zip(*self.each(job, None, 256), strict=True)
        )
        distinct, which = np.unique(rows, axis=0, return_inverse=True)
        leading = np.argsort(-np.bincount(which.ravel(), weights), kind="stable")[:_CANDIDATES]
        options = np.vstack(
            [distinct[leading], [np.bincount(column, weights).argmax() for column in rows.T]]
        )
        before, found = self.log_evidence(given, 256)[:, 0], []
        for codes in np.unique(options, axis=0).tolist():
            states = dict(zip(variables, codes, strict=True))
            sure = {
                v: evidence.soft.get(v, 0.0) + log(np.eye(evidence.domain.cards[v])[code])
                for v, code in states.items()
            }
            placed = Placed.of(self.supports, [replace(evidence, soft=evidence.soft | sure)])
            # A variable that is left one value is no longer weighed by its soft evidence.
            lost = sum(sure[v][states[v]] for v in states if v in placed.values) - sum(
                evidence.soft[v][states[v]]
                for v in states
                if v in given.values and v in evidence.soft
            )
            found.append(
                (states, np.minimum(self.log_evidence(placed, 256)[:, 0] + lost - before, 0.0))
            )
        states, logs = max(found, key=lambda each: float(logsumexp(each[1])))
        note = Note(
            "The explanation is the best of those that came up most in a weighted sample, with a "
            "band for each number. It is not proven to be the most probable."
        )
        chance = min(float(logsumexp(logs) - np.log(len(logs))), 0.0)
        return BestStates(states, chance, np.resize(np.exp(logs), self.effort.draws), (note,))

    def variances(self, target: int, given: Placed, finals: Finals) -> tuple[Floats, float]:
        """Return the answer's variance from each variable's parameters alone, and the rest."""
        support, scopes = self.supports[target], [(target,)]
        whole = self.distributions(scopes, given, finals)[0][0].by_state()[1].var(axis=1).sum()

        def job(k: int, network: DrawnNetwork, scores: Floats) -> Floats:
            plan, own = _Plan.of(network.dag, given, scopes, finals), np.arange(network.draws)
            # Key −1 stands for the target's own model, which takes the last step.
            drawn = {v: network.conditionals[v] for v in (*plan.steps, *plan.summed)}
            if finals:
                drawn[-1] = finals[target].take(own + k * len(own))
            still, found = (
                {v: each.take(own[:1]) for v, each in drawn.items()},
                np.zeros(len(network.dag)),
            )
            for v, each in drawn.items():
                one = still | {v: each}
                lasts = {target: one[-1]} if finals else {}
                parts = self._parts(
                    replace(network, conditionals=one), plan, given, scopes, lasts, scores
                )
                draws = Pool(parts, len(own), 1, len(own), True).distribution(support).by_state()[1]
                found[target if v < 0 else v] += draws[:, ::2].var(axis=1, ddof=1).sum()
            return found

        parts = np.mean(self.each(job, None, 128, most=6), axis=0)
        return parts, float(whole - parts.sum())


class _Plan(NamedTuple):
    steps: list[int]  # the variables to sample or to weigh
    summed: set[int]  # the targets with no finding below them, whose distributions are averaged

    @classmethod
    def of(cls, dag: Dag, given: Placed, scopes: Sequence[Scope], finals: Finals) -> "_Plan":
        above = bearing(dag.parents, given, [], whole=True)
        summed = {each[0] for each in scopes if len(each) == 1} - above - finals.keys()
        wanted = {
            v for each in scopes for v in each if len(each) > 1 or v not in {*summed, *finals}
        }
        wanted.update(*(dag.parents[v] for v in summed), *(each.needs for each in finals.values()))
        return cls(needed(dag, given, wanted), summed)
