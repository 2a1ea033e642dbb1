"""The prior from an expert's network, and the priors that a user may give."""

from dataclasses import replace

import numpy as np

from bnpost.api.network import Network
from bnpost.core import arguments
from bnpost.core.errors import BnpostError
from bnpost.core.model import Model
from bnpost.families.gaussian.prior import BGe
from bnpost.families.protocol import Prior
from bnpost.families.regression.prior import Regression
from bnpost.families.tables.priors import K2, BDeu, NetworkPrior


class BDe(NetworkPrior):
    """The prior that counts an expert's network as a number of imagined cases.

    Whatever the structure, a cell gets the pseudo-count α = ess · P(parents, child), with P taken
    from the network. Structures that state the same independences get the same evidence.

    Parameters
    ----------
    network : Network
        What is believed before the cases. Its states become the declared ones.
    ess : float
        The equivalent sample size: how many cases that belief is worth.
    smooth : float
        The share of each table row that is spread evenly over its states. A network with a zero
        needs it, since no number of cases could change a zero.
    """

    def __init__(self, network: Network, ess: float, *, smooth: float = 0.0) -> None:
        if not isinstance(network, Network):
            raise BnpostError(f"BDe takes a Network, such as bp.load(path), not {network!r}.")
        share = arguments.fraction("smooth", smooth) if smooth else 0.0
        tables = tuple((1 - share) * t + share / t.shape[-1] for t in network._model.tables)
        model = replace(network._model, tables=tables)
        _refuse_zeros(model)
        super().__init__(model, arguments.positive("The equivalent sample size", ess))

    @property
    def network(self) -> Network:
        """The prior network, after any smoothing."""
        return Network._of(self.model)


def _refuse_zeros(model: Model) -> None:
    for child, table in enumerate(model.tables):
        if not table.all():
            family = [model.domain.variables[v] for v in (*model.dag.parents[child], child)]
            cell = np.argwhere(table == 0)[0]
            *given, own = (f"{v.name}={v.states[k]}" for v, k in zip(family, cell, strict=True))
            row = f" | {', '.join(given)}" if given else ""
            raise BnpostError(
                f"The prior network has a zero, P({own}{row}), which no cases could change. "
                "Smooth it: BDe(network, ess, smooth=0.01) spreads 1% of each row evenly."
            )


PRIORS: tuple[type[Prior], ...] = (BDeu, K2, BDe, Regression, BGe)


def as_prior(prior: object) -> Prior:
    """Accept a prior over tables; None is BDeu(1)."""
    if prior is None:
        return BDeu(1)
    if not isinstance(prior, Prior):
        raise BnpostError(
            "prior must be bp.BDeu(ess), bp.K2(), bp.BDe(network, ess), bp.Regression() or "
            f"bp.BGe(), not {prior!r}."
        )
    return prior
