"""How edge probabilities move with the weight of the prior."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bnpost.core import arguments
from bnpost.core.errors import BnpostError, warn
from bnpost.core.wording import counted
from bnpost.families.state import PosteriorState
from bnpost.learning import revision
from bnpost.results.sensitivity import Sensitivity

_SHOWN = 0.05


def sensitivity(state: PosteriorState, ess: Iterable[float]) -> Sensitivity:
    """Learn again under each size."""
    given = list(ess) if isinstance(ess, Iterable) and not isinstance(ess, str) else [ess]
    sizes = sorted({arguments.positive("An equivalent sample size", size) for size in given})
    if not sizes:
        raise BnpostError("ess must list at least one equivalent sample size.")
    runs = [revision.reweighted(state, size).learned for size in sizes]
    edges = np.stack([run.edges for run in runs], axis=-1)
    pairs = np.argwhere(edges.max(axis=-1) >= _SHOWN)
    values = edges[tuple(pairs.T)]
    order = np.argsort(-np.ptp(values, axis=1).round(9), kind="stable")
    names = np.array(state.domain.names, dtype=object)
    index = pd.MultiIndex.from_arrays(list(names[pairs[order].T]), names=["parent", "child"])
    doubts = tuple(
        f"The chains disagree at the size {size:g}, so that column is rough."
        for size, run in zip(sizes, runs, strict=True)
        if run.diagnostics is not None and not run.diagnostics.converged
    )
    if (kept := state.setup.candidates) is not None:
        note = (
            f"Only the selected {counted(len(kept), 'structure')} could be weighed, so an edge "
            "that is in all of them stays at 1 whatever the prior. To see which edges rest on the "
            "prior, ask before selecting."
        )
        warn(note)
        doubts = (*doubts, note)
    return Sensitivity(doubts, pd.DataFrame(values[order], index, pd.Index(sizes, name="ess")))
