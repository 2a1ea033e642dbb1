"""Which coefficients a regression has, and their prior.

A *feature* is 1, a parent's basis function, or the product of two parents' functions. A *term*
pairs a feature with one of the child's functions. Its coefficient is Normal(0, σ²), with

    1 / σ² = 1 / s² + floor,    log s = log (its functions' scales) + loadings · λ,    λ ~ N(0, I).

The hyperparameters λ let the cases say how strong the family is, how strong and how rough each
parent's curve is, how rough the child's is, and how much the parents interact. The floor caps
σ for the child's rougher functions. Without it, the huge coefficients of a nearly exact relation
would let those raise false peaks far from any case, where the likelihood's curvature is blind.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.families.regression.basis import Basis

_SCALE = 0.35
_INTERACTIONS = 0.25
_BASELINE = 1.5
_CAP = 1.5
_LEAST = 0.02  # Terms whose scales multiply to less are left out.
_MOST_TERMS = 150
# The standard deviations of the hyperparameters' effects on log σ.
_FAMILY, _PARENT, _ROUGHNESS, _INTERACTING, _LEVELLING = 0.5, 0.7, 0.6, 0.8, 1.2


class Terms(NamedTuple):
    """The coefficients, by child's function and then by feature."""

    used: Ints  # how many of each parent's functions are used
    # Feature f is the product of the rows left[f] and right[f] of [1, the parents' functions].
    left: Ints
    right: Ints
    widths: Ints  # The child's j-th function goes with the first widths[j] features.
    log_scales: Floats
    floors: Floats  # the least precision
    loadings: Floats  # [term, hyperparameter]


def terms_of(child: Basis, parents: Sequence[Basis], strength: float) -> Terms:
    """Choose the terms with the largest prior scales, and lay out their prior."""
    count = len(child.by_cell) - 1
    owner = np.repeat(np.arange(-1, len(parents)), [1, *map(len, parents)])
    scale = np.concatenate([[1.0], *(each.scales for each in parents)])
    rank = np.concatenate([[1.0], *map(_ranks, parents)])
    rough = np.concatenate([[0.0], *map(_roughness, parents)])

    left, right = np.nonzero(owner[:, np.newaxis] > owner)
    share = np.where(right > 0, _INTERACTIONS, 1.0)
    priority = share * rank[left] * rank[right]
    order = np.argsort(-priority.round(9), kind="stable")[: 2 * _MOST_TERMS]
    left, right, share, priority = left[order], right[order], share[order], priority[order]

    products = np.outer(_ranks(child)[:count], priority)
    ranked = np.sort(products, axis=None)[::-1]
    least = max(_LEAST, ranked[_MOST_TERMS] * (1 + 1e-9) if len(ranked) > _MOST_TERMS else 0.0)
    widths = 1 + (products >= least).sum(axis=1)
    features = int(widths.max(initial=1))
    left, right = np.append(0, left)[:features], np.append(0, right)[:features]
    share = np.append(1.0, share)[:features]

    j, f = np.nonzero(np.arange(features) < widths[:, np.newaxis])
    a, b, link = left[f], right[f], f > 0
    scales = strength * _SCALE * share[f] * scale[a] * scale[b] * child.scales[j]
    scales[~link] = _BASELINE
    each = np.arange(len(parents))[:, np.newaxis]
    first, second = owner[a] == each, owner[b] == each
    loadings = np.vstack(
        [  # The intercepts' own scale comes first, so that draws can do without it.
            _LEVELLING * ~link * child.smooth * (not child.support.discrete or count > 4),
            _FAMILY * link,
            _INTERACTING * (b > 0),
            _ROUGHNESS * link * _roughness(child)[j],
            _PARENT * (first | second) * np.where(b > 0, 0.5, 1.0),
            _ROUGHNESS * (first * rough[a] + second * rough[b]),
        ]
    )
    floors = np.where(child.smooth & (j > 1 - link), np.where(link, _CAP, 2 * _CAP) ** -2.0, 1e-6)
    # The rows that no feature reads are dropped, and the rest renumbered.
    read = np.zeros(len(owner), dtype=bool)
    read[[0, *left, *right]] = True
    used = np.bincount(owner[read] + 1, minlength=len(parents) + 1)[1:]
    place = read.cumsum() - 1
    loadings = np.ascontiguousarray(loadings[loadings.any(axis=1)].T)
    return Terms(used, place[left], place[right], widths, np.log(scales), floors, loadings)


def _ranks(basis: Basis) -> Floats:
    """Return what each function is worth keeping. Of labels, the commonest come first."""
    places = np.arange(1.0, len(basis) + 1)
    if basis.smooth:
        # A few numbered levels may well be labels, so none of their functions is far behind.
        return np.asarray(np.maximum(basis.scales, 0.1 * basis.support.discrete * places**-0.25))
    return np.asarray(np.minimum(basis.scales, 1.0) * places**-0.25)


def _roughness(basis: Basis) -> Floats:
    return np.asarray(np.log(np.arange(1.0, len(basis) + 1)) * basis.smooth)
