"""Adaptive integration of a function that is known by its logarithm.

SciPy's `quad` and `tanhsinh` leave out a panel's ends, so at a jump they can err by 1e-5 where this
errs by 1e-12. Nor do they give the weighted nodes, from which every moment is then cheap.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import Legendre
from scipy.special import logsumexp

from bnpost.core.arrays import Floats
from bnpost.core.errors import BnpostError

LogFunction = Callable[[Floats], Floats]

# The seven-point Gauss-Lobatto rule on [0, 1]. It includes both ends, so no jump hides by an edge.
_ROOTS = np.array([-1, *np.real(Legendre.basis(6).deriv().roots()), 1])
_NODES = (_ROOTS + 1) / 2
_LOG_WEIGHTS = -np.log(42 * Legendre.basis(6)(_ROOTS) ** 2)

_HALVINGS = 50
_MOST_PANELS = 20_000


@dataclass(frozen=True, eq=False)
class Mesh:
    """Panels in order, with the axes (panel, node): where each node is, and its log mass."""

    nodes: Floats
    log_masses: Floats

    @property
    def log_total(self) -> float:
        """The log of the whole integral."""
        return float(logsumexp(self.log_masses))


def panels(function: LogFunction, left: Floats, right: Floats) -> Mesh:
    """Apply the rule once to each panel."""
    width = (right - left)[:, None]
    nodes = left[:, None] + width * _NODES
    with np.errstate(divide="ignore"):
        return Mesh(nodes, function(nodes) + _LOG_WEIGHTS + np.log(width))


def integrate(function: LogFunction, edges: Floats) -> Mesh:
    """Halve the panels between sorted edges until halving changes the integral no more."""
    nodes, masses = [], []
    settled = -np.inf
    left, right = edges[:-1], edges[1:]
    whole = np.logaddexp.reduce(panels(function, left, right).log_masses, axis=1)
    for halving in range(_HALVINGS, -1, -1):
        middle = (left + right) / 2
        left, right = np.column_stack([left, middle]), np.column_stack([middle, right])
        halves = panels(function, left.ravel(), right.ravel())
        parts = np.logaddexp.reduce(halves.log_masses, axis=1).reshape(-1, 2)
        total = max(np.logaddexp(settled, halves.log_total), whole.max(), -1e300)
        error = np.abs(np.exp(parts - total).sum(axis=1) - np.exp(whole - total))
        # The mass can pile up where the function falls to zero, however small it looks nearby.
        zero = np.isneginf(halves.log_masses).reshape(len(parts), -1)
        rough = (error > 1e-12 + 1e-15 * min(abs(total), 1e12)) | (zero.any(1) & ~zero.all(1))
        again = np.repeat(rough & (halving > 0), 2)
        nodes.append(halves.nodes[~again])
        masses.append(halves.log_masses[~again])
        settled = np.logaddexp.reduce(masses[-1], axis=None, initial=settled)
        left, right, whole = left.ravel()[again], right.ravel()[again], parts.ravel()[again]
        if not again.any():
            break
        if len(left) > _MOST_PANELS:
            raise BnpostError("The density is too rough to integrate.")
    every = np.concatenate(nodes)
    order = np.argsort(every[:, 0], kind="stable")
    return Mesh(every[order], np.concatenate(masses)[order])
