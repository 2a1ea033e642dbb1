"""The joint distribution of a few variables of one network."""

from collections.abc import Sequence

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.core.model import Model
from bnpost.inference import contraction
from bnpost.inference.contraction import Factor
from bnpost.inference.logs import log
from bnpost.inference.plan import plan


def marginal(model: Model, variables: Sequence[int]) -> Floats:
    """Return P(variables), with an axis for each in the order given."""
    keep = tuple(variables)
    if not keep:
        return np.ones(())
    factors = [
        Factor((*model.dag.parents[v], v), log(model.tables[v])[..., np.newaxis, np.newaxis])
        for v in sorted(model.dag.ancestors(keep))
    ]
    steps = plan(tuple(factor.scope for factor in factors), keep, model.domain.cards)
    steps.refuse_if_large()
    return np.exp(contraction.joint(factors, steps, keep)[..., 0, 0])
