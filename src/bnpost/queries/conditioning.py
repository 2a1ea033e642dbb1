"""What all questions to multivariate normal networks share: how draws are chosen and weighed."""

import numpy as np
from scipy.special import logsumexp, softmax

from bnpost.core.arrays import Floats
from bnpost.families.gaussian.joint import Conditioned
from bnpost.queries.sampling import SampledContext
from bnpost.results.normals import Normals

_SECONDS = 2.0  # estimated, of one core, past which a question takes fewer draws
_FEWEST_DRAWS = 64
# Log weights that spread more than this would leave the answer to under a tenth of the draws.
SPREAD = 1.5


def ends(context: SampledContext, name: str) -> Floats:
    """Return the least and the greatest value of a variable in the cases."""
    support = context.support(context.domain.id(name))
    return support.value(support.extremes)


def affordable(context: SampledContext, seconds: float) -> int:
    """Choose how many draws of this cost to take: a power of two, so that graphs share evenly."""
    draws = _SECONDS / max(seconds, 1e-9)
    return int(2 ** int(np.log2(np.clip(draws, _FEWEST_DRAWS, len(context.posterior.joint)))))


def weighed(found: Conditioned, place: int) -> Normals:
    """Weigh each draw by the findings' probability, tempered where few draws would count."""
    logs = found.log_weights
    totals = logsumexp(logs, axis=1).round(9)
    shares = softmax(totals * (SPREAD / np.maximum(totals.std(axis=0), SPREAD)), axis=0)
    sds = found.sds[place].reshape(-1, *[1] * (logs.ndim - 1))
    return Normals(found.means[place], sds, softmax(logs, axis=1), shares)
