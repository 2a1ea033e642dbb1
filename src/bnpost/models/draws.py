"""A posterior drawn as a few hundred networks, whose models are fitted on first use."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from bnpost.core import parallel, progress
from bnpost.core.arrays import Ints
from bnpost.core.graph import Dag
from bnpost.core.mixture import Mixture
from bnpost.models.local import Conditional

GRAPHS, DRAWS_PER_GRAPH = 16, 16

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False)
class Lazy(Generic[_Key, _Value]):
    """Values that are made on first use, side by side."""

    make: Callable[[_Key], _Value]
    made: dict[_Key, _Value] = field(default_factory=dict)

    def of(self, keys: Iterable[_Key]) -> dict[_Key, _Value]:
        """Return some of the values."""
        wanted = list(keys)
        if new := [key for key in dict.fromkeys(wanted) if key not in self.made]:
            with progress.task("Drawing parameters"), parallel.single_threaded_blas():
                found = parallel.run_here(self.make, [(key,) for key in new])
            self.made.update(zip(new, found, strict=True))
        return {key: self.made[key] for key in wanted}


class Lot(NamedTuple):
    """One fit of a variable, with draws for each of the graphs that share it, in turn."""

    graphs: tuple[int, ...]
    conditional: Conditional


@dataclass(frozen=True, eq=False)
class DrawnNetwork:
    """One graph, with a few draws of the parameters of those variables that are needed."""

    dag: Dag
    conditionals: Mapping[int, Conditional]
    draws: int


@dataclass(frozen=True, eq=False)
class Drawn:
    """Equally probable graphs, and each variable's models in them."""

    dags: tuple[Dag, ...]
    draws: int  # for each graph
    lots: Lazy[int, list[Lot]]

    @classmethod
    def of(
        cls,
        dags: Sequence[Dag],
        draws: int,
        kind: Callable[[int, int], _Key],
        draw: Callable[[_Key, Ints, np.random.Generator], Conditional],
        seed: Sequence[int],
    ) -> "Drawn":
        """Fit each `kind(graph, variable)` once. Graph k takes completion k of the cases."""

        def make(v: int) -> list[Lot]:
            users, rng = defaultdict(list), np.random.default_rng([*seed, v])
            for k in range(len(dags)):
                users[kind(k, v)].append(k)
            return [
                Lot(tuple(ks), draw(key, np.repeat(ks, draws), rng)) for key, ks in users.items()
            ]

        return cls(tuple(dags), draws, Lazy(make))

    def networks(self, variables: Iterable[int] | None = None) -> list[DrawnNetwork]:
        """Return the networks, with the models of some variables or of all."""
        wanted = self.lots.of(range(len(self.dags[0])) if variables is None else sorted(variables))
        for v in wanted.keys() - self._dealt.keys():
            self._dealt[v] = {
                k: conditional.take(np.arange(self.draws) + place * self.draws)
                for graphs, conditional in wanted[v]
                for place, k in enumerate(graphs)
            }
        return [
            DrawnNetwork(dag, {v: self._dealt[v][k] for v in wanted}, self.draws)
            for k, dag in enumerate(self.dags)
        ]

    @cached_property
    def kept(self) -> dict[object, Any]:
        """The samples of an earlier question that can serve another."""
        return {}

    @cached_property
    def _dealt(self) -> dict[int, dict[int, Conditional]]:
        return {}


def drawn_graphs(mixture: Mixture, count: int, seed: int) -> list[Dag]:
    """Draw graphs evenly, and shuffle them."""
    return list(
        map(mixture.dag, np.random.default_rng([seed, 4]).permutation(mixture.evenly(count)))
    )
