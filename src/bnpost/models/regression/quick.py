"""A quick score, with which the structures of a wide table are explored.

Each child's plainest functions are regressed on its parents' by a conjugate normal model, all from
one matrix of cross-products, as in the approximate Laplace approximation of Rossell, Abril and
Bhattacharya (2021). Each likely link is then corrected by what full fits make of it.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bnpost.core import budgets, parallel
from bnpost.core.arrays import Floats, Ints
from bnpost.core.compiled import kernel, leaf
from bnpost.core.graph import Family, padded
from bnpost.core.knowledge import DagPrior
from bnpost.models.regression.basis import Labels, Singles
from bnpost.models.regression.design import Fitter
from bnpost.structure.score import ScatterScore, Score

_FUNCTIONS, _DIRECTIONS = 5, 6  # of a number, and of many labels
_SCALES = {"line": 0.4, "label": 0.4, "raw": 0.1, "heap": 0.25, "curve": 0.35}
_CHUNK = 8192  # rows
_MOST_PARENTS, _NEXT, _HOPELESS = 8, 5, -2.5


class _Sums(NamedTuple):
    """The functions of the variables, and their products in each child's rows."""

    starts: Ints  # of each variable's functions
    responses: Ints  # how many of those are regressed, when it is the child
    precisions: Floats  # by function: of its coefficient's prior, in units of the noise
    tiny: Floats  # what keeps a child's own functions apart
    grams: Floats  # [kind of child, function, function]
    kinds: Ints  # by variable
    cases: Floats  # by variable


class QuickScore(ScatterScore):
    """The evidence of normal regressions, plus a term for each link."""

    def __init__(self, full: Score, models: Fitter, space: DagPrior | None) -> None:
        super().__init__(full.cases)
        self._sums = _sums(models)
        self._links = np.zeros((len(self.cards) + 1, len(self.cards)))
        if space is not None:
            self._links[:-1] = self._corrections(full, models, space)

    def batch(self, children: Ints, parents: Ints) -> Floats:
        """Score a batch of families."""
        return self._scores(children, parents, False)[:, -1]

    def additions(self, children: Ints, parents: Ints) -> Floats:
        """Score each family with each further parent."""
        return self._scores(children, parents, True)[:, :-1] + self._links[:-1, children].T

    def surcharge(self, children: Ints, parents: Ints) -> float:
        """Count the factorings of large families. Among near copies, families grow and grow."""
        members, starts = (parents >= 0).sum(axis=1), self._sums.starts
        sizes = np.append(np.diff(starts), 0)[parents].sum(axis=1)
        steps = sizes**2 * (members * sizes / 6 + starts[-1])
        return 1e-9 * float(steps[members > _MOST_PARENTS].sum())

    def add_all(self, table: Floats, space: DagPrior) -> None:
        """Refuse: a sum that is called exact takes the full score."""
        raise NotImplementedError

    def seconds_for_all(self, space: DagPrior) -> float:
        """Rule out the exact methods."""
        return np.inf

    def _scores(self, children: Ints, parents: Ints, more: bool) -> Floats:
        children, parents = children.astype(np.int64), np.ascontiguousarray(parents, np.int64)
        found = np.full((len(children), 1 + more * len(self.cards)), -np.inf)
        step = max(len(children) // 4, 16 if more else 2048)
        parts = [slice(start, start + step) for start in range(0, len(children), step)]
        most = (parents.shape[1] + 2) * int(np.diff(self._sums.starts).max())
        jobs = [
            (children[k], parents[k], found[k], np.zeros(most, np.int64), np.zeros((most, most)))
            for k in parts
        ]
        parallel.run_here(partial(_evidences, self._sums), jobs)
        return np.asarray(
            found + self._links[parents, children[:, np.newaxis]].sum(axis=1, keepdims=True)
        )

    def _corrections(self, full: Score, models: Fitter, space: DagPrior) -> Floats:
        """Compare what a link gains under both scores, alone and beside the child's best parents.

        Only what both comparisons agree on is kept, so that a link earns nothing where it is idle.
        """
        size, trials = len(self.cards), list[tuple[float, int, int, list[Family]]]()
        for child in range(size):
            barred, best = np.where(space.allowed[:, child], 0.0, -np.inf), list[int]()
            while True:
                found = self._scores(*padded([(child, tuple(best))]), True)[0]
                gains = found[:-1] - found[-1] + barred
                if gains.max() < 1 or len(best) == _MOST_PARENTS:
                    break
                best.append(int(gains.argmax()))
            rough = np.flatnonzero(
                models.columns.screen.by_level[:, child] * np.isfinite(barred) > 1
            ).tolist()
            likely = [
                v
                for v in np.argsort(-gains.round(6), kind="stable")[:_NEXT].tolist()
                if gains[v] > _HOPELESS
            ]
            for place, v in enumerate(dict.fromkeys([*rough, *best, *likely])):
                sets = {*best, v}, {*best} - {v}, {v}, set[int]()
                trials.append((place, v, child, [(child, tuple(sorted(each))) for each in sets]))
        trials.sort()
        families, spent, links = dict[Family, float](), 0.0, np.full((size, size), np.nan)
        for done, (*_, four) in enumerate(trials):
            spent += sum(models.seconds(*each) for each in four if each not in families)
            if spent > budgets.CORRECTING:
                del trials[done:]
                break
            families |= dict.fromkeys(four, 0.0)
        if listed := list(families):
            families.update(
                zip(
                    listed,
                    (full.families(listed) - self.batch(*padded(listed))).tolist(),
                    strict=True,
                )
            )
        for _, v, child, (a, b, c, d) in trials:
            links[v, child] = np.median([families[a] - families[b], families[c] - families[d], 0.0])
        # The other links pay what the full score's further terms usually cost that child.
        every = links[~np.isnan(links)]
        for column in links.T:
            tried = np.append(column[~np.isnan(column)], np.median(every) if len(every) else 0.0)
            column[np.isnan(column)] = min(np.median(tried), 0.0)
        return links


def _sums(models: Fitter) -> _Sums:
    columns, observed, size = models.columns, models.observed, len(models.columns.screen.many)
    rows, weights, *_ = observed.rows(None, range(size))
    values, bases = observed.values[:, rows], columns.bases[:size]
    counts = [
        1
        if v in columns.drifting
        else b.sizes[1]
        if isinstance(b, Labels)
        else min(b.sizes[1], _FUNCTIONS)
        for v, b in enumerate(bases)
    ]
    functions = [
        basis.at(each, count) for basis, each, count in zip(bases, values, counts, strict=False)
    ]
    variances = [
        [(_SCALES[kind] * scale * models.strength) ** 2 for kind, scale in basis.terms[:count]]
        for basis, count in zip(bases, counts, strict=True)
    ]
    responses = [
        len(each) - 1 if isinstance(b, Labels) and len(each) > 1 else min(len(each), 1)
        for b, each in zip(bases, functions, strict=True)
    ]
    lines = np.vstack([np.zeros((0, len(rows))), *(each[:1] for each in functions)])
    for v in np.flatnonzero(models.columns.screen.many).tolist():
        functions[v] = _directions(values[v].astype(np.int64), weights, lines)
        variances[v], responses[v] = [_SCALES["label"] ** 2] * len(functions[v]), len(functions[v])
    flat, grams, kinds = np.vstack(functions), list[Floats](), dict[object, int]()
    cases, chosen = np.zeros(size), np.zeros(size, np.int64)
    groups = observed.groups
    places = groups.places(values) if groups else rows
    for v in range(size):
        marks, clock = observed.intervened, columns.clocks.get(v)
        own = weights if marks is None or not marks[:, v].any() else weights * ~marks[rows, v]
        kind, alike = own is not weights and v + 1, 0.0
        if groups and v in groups.shared:
            own, alike = own * min(groups.effective / groups.sizes.sum(), 1.0), -1.0
        elif groups and len(functions[v]):
            alike = min(
                round(
                    groups.correlation(places, functions[v][0].astype(np.float64), own) + 0.04, 1
                ),
                0.95,
            )
        if (clock, kind, alike) not in kinds:
            known: list[Any] = [
                np.ones((1, len(rows))),
                *([clock.at(values[-1], len(clock.terms))] if clock else []),
            ]
            kinds[clock, kind, alike] = len(grams)
            grams.append(_residual_products(np.vstack(known), flat, own, places, alike))
        cases[v], chosen[v] = own.sum(), kinds[clock, kind, alike]
    starts = np.cumsum([0, *map(len, functions)])
    return _Sums(
        starts,
        np.array(responses),
        1 / np.array([x for each in variances for x in each]),
        np.full(starts[-1], 1e-9),
        np.array(grams),
        chosen,
        cases,
    )


def _directions(labels: Ints, weights: Floats, lines: Floats) -> Singles:
    """Give labels the few scores that tell most about the other variables."""
    counts = np.bincount(labels, weights) + 1e-9
    means = np.reshape(
        [np.bincount(labels, weights * each) / counts for each in lines], (len(lines), len(counts))
    )
    scores = np.linalg.svd(means * np.sqrt(counts), full_matrices=False)[2][:_DIRECTIONS]
    return np.asarray((scores * np.sqrt(counts.sum() / counts))[:, labels], np.float32)


def _residual_products(
    known: Floats, functions: Singles, weights: Floats, groups: Ints, alike: float
) -> Floats:
    """Return the cross-products of what the known functions leave of the others.

    If the rows of a group have a correlation, `alike`, they are those of generalised least squares.
    """
    size, gram = len(known), np.zeros((len(known) + len(functions),) * 2)
    for start in range(0, len(weights), _CHUNK):
        some = slice(start, start + _CHUNK)
        x = np.vstack([known[:, some], functions[:, some]]) * np.sqrt(weights[some])
        gram += x @ x.T
    if alike > 0:
        sums = np.array([np.bincount(groups, weights * each) for each in (*known, *functions)])
        gram -= sums * (alike / (1 - alike + alike * sums[0])) @ sums.T
    slopes = np.linalg.solve(gram[:size, :size] + 1e-6 * np.eye(size), gram[:size, size:])
    return np.asarray(gram[size:, size:] - gram[size:, :size] @ slopes)


@leaf
def _extend(
    gram: Floats, ridges: Floats, start: int, stop: int, places: Ints, root: Floats, size: Any
) -> float:
    """Add some functions to a Cholesky factor of `size` rows, and return what its log gains."""
    total = 0.0
    for f in range(start, stop):
        row = size + f - start
        places[row], rest = f, gram[f, f] + ridges[f]
        for i in range(row):
            value = gram[f, places[i]]
            for k in range(i):
                value -= root[row, k] * root[i, k]
            root[row, i] = value / root[i, i]
            rest -= root[row, i] * root[row, i]
        least = 1e-9 * gram[f, f] + ridges[f]
        rest = rest if rest > least else least
        root[row, row] = math.sqrt(rest)
        total += math.log(rest / ridges[f])
    return total


@kernel
def _evidences(
    sums: _Sums, children: Ints, parents: Ints, found: Floats, places: Ints, root: Floats
) -> None:
    """Put each family's score last in its row of `found`, and any additions' before it."""
    starts, responses, precisions, tiny, grams, kinds, cases = sums
    for job in range(len(children)):
        child, size, volume = children[job], np.int64(0), 0.0
        gram, first, last = grams[kinds[child]], starts[child], starts[child] + responses[child]
        alone = _extend(gram, tiny, first, last, places, root, size)
        for k in range(parents.shape[1]):
            u = parents[job, k]
            if u >= 0:
                volume += _extend(gram, precisions, starts[u], starts[u + 1], places, root, size)
                size += starts[u + 1] - starts[u]
        for v in range(-1, found.shape[1] - 1):
            inside = v == child
            for k in range(parents.shape[1] if v >= 0 else 0):
                if v == parents[job, k]:
                    inside = True
            if not inside:
                stop = starts[v + 1]
                start = starts[v] if v >= 0 else stop
                more = _extend(gram, precisions, start, stop, places, root, size)
                left = _extend(gram, tiny, first, last, places, root, size + stop - start)
                found[job, v] = (
                    cases[child] * (alone - left) - (last - first) * (volume + more)
                ) / 2
