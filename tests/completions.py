"""Posteriors as sums over every way to fill in the missing cells. No library code is used."""

import itertools
import math

import numpy as np
import pandas as pd
from brute import all_dags, random_frame
from scipy.special import gammaln, logsumexp, softmax


def holed(seed, rows, holes, **options):
    """Return random cases with some cells missing."""
    frame = random_frame(seed, rows, **options)
    gone = np.random.default_rng(seed).permutation(frame.size).reshape(frame.shape) < holes
    return frame.mask(gone)


def frame_of(states, rows):
    """Return cases from words such as "a?b": a letter for each variable, "?" if it is missing."""
    columns = zip(states.items(), zip(*rows, strict=True), strict=True)
    return pd.DataFrame(
        {
            name: pd.Categorical([None if cell == "?" else cell for cell in cells], list(each))
            for (name, each), cells in columns
        }
    )


class Completions:
    """Every completion of a frame of categoricals, under BDeu(ess).

    `set_by` names, for each row, the variable that an experiment set.
    """

    def __init__(self, frame, ess=1.0, set_by=None):
        self.names, self.ess = list(frame), ess
        self.cards = {name: len(frame[name].cat.categories) for name in frame}
        self.set_by = np.array([""] * len(frame) if set_by is None else set_by)
        codes = np.column_stack([frame[name].cat.codes for name in frame]).astype(int)
        rows, columns = np.nonzero(codes < 0)
        fillings = list(itertools.product(*(range(self.cards[self.names[c]]) for c in columns)))
        self.codes = np.repeat(codes[np.newaxis], len(fillings), axis=0)
        self.codes[:, rows, columns] = fillings
        self._terms = {}

    def parameters(self, child, parents):
        """Return α and α + n, with the axes (completion, *parents, child)."""
        family = [*parents, child]
        shape = [self.cards[name] for name in family]
        cells = [self.codes[:, self.set_by != child, self.names.index(name)] for name in family]
        counts = np.zeros((len(self.codes), *shape))
        np.add.at(counts, (np.arange(len(counts))[:, np.newaxis], *cells), 1)
        alpha = self.ess / math.prod(shape)
        return np.full_like(counts, alpha), counts + alpha

    def _term(self, child, parents):
        if (child, parents) not in self._terms:
            before, after = (
                (gammaln(each).sum(-1) - gammaln(each.sum(-1))).reshape(len(each), -1).sum(-1)
                for each in self.parameters(child, parents)
            )
            self._terms[child, parents] = after - before
        return self._terms[child, parents]

    def scores(self, edges):
        """Return each completion's log evidence."""
        return sum(self._term(child, parents_in(edges, child)) for child in self.names)

    def log_evidence(self, edges):
        return logsumexp(self.scores(edges))

    def moments(self, edges, child):
        """Return the posterior mean and standard deviation of a table, its parents sorted."""
        weights = softmax(self.scores(edges))
        a = self.parameters(child, parents_in(edges, child))[1]
        total = a.sum(-1, keepdims=True)
        mean = np.tensordot(weights, a / total, 1)
        square = np.tensordot(weights, a * (a + 1) / (total * (total + 1)), 1)
        return mean, np.sqrt(square - mean**2)

    def structures(self, log_prior=lambda edges: 0.0):
        """Return each DAG's posterior probability."""
        dags = all_dags(tuple(self.names))
        scores = [self.log_evidence(edges) + log_prior(edges) for edges in dags]
        return dict(zip(dags, softmax(scores), strict=True))

    def edge_probabilities(self, log_prior=lambda edges: 0.0):
        table = pd.DataFrame(0.0, self.names, self.names)
        for edges, probability in self.structures(log_prior).items():
            for edge in edges:
                table.loc[edge] += probability
        return table


def parents_in(edges, child):
    return tuple(sorted(parent for parent, each in edges if each == child))
