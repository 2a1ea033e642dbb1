"""Every question answered from whole joint tables, and random findings to ask them with."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
from brute import all_dags, joint, sequential_evidence


@dataclass
class Oracle:
    """A weighted list of networks, each the arguments of a Network."""

    specs: list
    weights: list = field(default_factory=lambda: [1.0])

    def __post_init__(self):
        self.states = self.specs[0]["states"]
        self.names = list(self.states)
        self._joints = {}

    @classmethod
    def learned(cls, frame, ess=1.0, dags=None):
        """The posterior under BDeu: every DAG with its mean tables."""
        dags = all_dags(tuple(frame)) if dags is None else dags
        logs = np.array([sequential_evidence(frame, edges, ess) for edges in dags])
        weights = np.exp(logs - logs.max())
        specs = [parameters(frame, edges, ess) for edges in dags]
        for spec in specs:
            spec["tables"] = {v: a / a.sum(-1, keepdims=True) for v, a in spec["tables"].items()}
        return cls(specs, weights / weights.sum())

    def along(self, name, values):
        return np.reshape(values, [-1 if v == name else 1 for v in self.names])

    def weigh(self, given=None, do=None, soft=None):
        """Return P(all variables, findings)."""
        cut = frozenset(do or ())
        if cut not in self._joints:
            self._joints[cut] = sum(
                weight * joint(self.states, spec["parents"], _cut(spec["tables"], cut))
                for weight, spec in zip(self.weights, self.specs, strict=True)
            )
        whole = self._joints[cut]
        for name, state in [*(given or {}).items(), *(do or {}).items()]:
            whole = whole * self.along(name, [each == state for each in self.states[name]])
        for name, likelihood in (soft or {}).items():
            whole = whole * self.along(name, likelihood)
        return whole

    def query(self, targets, **findings):
        axes = [self.names.index(name) for name in targets]
        table = np.einsum(self.weigh(**findings), range(len(self.names)), axes)
        return table / table.sum()

    def bits(self, first, second, **findings):
        table = self.query([first, second], **findings)
        apart = np.outer(table.sum(1), table.sum(0))
        cells = zip(table.ravel(), apart.ravel(), strict=True)
        return sum(p * math.log2(p / q) for p, q in cells if p > 0)

    def no_path(self, cause, target, cut=()):
        def reaches(parents, v):
            return v == cause or (v not in cut and any(reaches(parents, p) for p in parents[v]))

        pairs = zip(self.weights, self.specs, strict=True)
        return sum(weight for weight, spec in pairs if not reaches(spec["parents"], target))

    def findings(self, rng, spare=()):
        """Return random `given`, `do` and `soft` that leave the spare variables unseen."""
        found = {"given": {}, "do": {}, "soft": {}}
        for name, states in self.states.items():
            kind = rng.choice(["given", "do", "soft", ""], p=[0.3, 0.12, 0.18, 0.4])
            if kind == "soft":
                found[kind][name] = (rng.random(len(states)) * 3).tolist()
                found[kind][name][rng.integers(len(states))] *= rng.integers(2)
            elif kind and name not in spare:
                found[kind][name] = states[rng.integers(len(states))]
        return found


def _cut(tables, cut):
    return {name: np.ones_like(table) if name in cut else table for name, table in tables.items()}


def parameters(frame, edges, ess=1.0):
    """Return the arguments of a Network, with BDeu posterior parameters in place of tables."""
    states = {name: list(frame[name].cat.categories) for name in frame}
    codes = {name: frame[name].cat.codes.to_numpy() for name in frame}
    parents = {name: [p for p, child in edges if child == name] for name in frame}
    tables = {}
    for name in frame:
        family = [*parents[name], name]
        shape = [len(states[v]) for v in family]
        tables[name] = np.full(shape, ess / math.prod(shape))
        np.add.at(tables[name], tuple(codes[v] for v in family), 1)
    return {"states": states, "parents": parents, "tables": tables}


def drawn_oracles(frame, count, seed, ess=1.0, dags=None):
    """Draw networks from the posterior, one at a time."""
    dags = all_dags(tuple(frame)) if dags is None else dags
    rng = np.random.default_rng(seed)
    specs = [parameters(frame, edges, ess) for edges in dags]
    for k in rng.choice(len(dags), count, p=Oracle.learned(frame, ess, dags).weights):
        gammas = {name: rng.gamma(alphas) for name, alphas in specs[k]["tables"].items()}
        tables = {name: each / each.sum(-1, keepdims=True) for name, each in gammas.items()}
        yield Oracle([{**specs[k], "tables": tables}])


def grid(size):
    """Return the arguments of a square grid of binary variables, which is hard to eliminate."""
    rng = np.random.default_rng(size)
    cells = list(itertools.product(range(size), repeat=2))
    parents = {
        f"{i}_{j}": [f"{a}_{b}" for a, b in [(i - 1, j), (i, j - 1)] if min(a, b) >= 0]
        for i, j in cells
    }
    tables = {name: rng.dirichlet([2, 2], [2] * len(each)) for name, each in parents.items()}
    return {"states": {name: ["a", "b"] for name in parents}, "parents": parents, "tables": tables}
