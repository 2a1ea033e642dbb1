"""Keep a question on a posterior with vast tables within a budget of counted work."""

from dataclasses import replace

import numpy as np

from bnpost.core.errors import warn
from bnpost.inference import averaging
from bnpost.inference.evidence import Evidence
from bnpost.inference.factor_batch import table_cells
from bnpost.inference.targets import Targets
from bnpost.queries.context import QueryContext

# The table cells that the average may make, and as many for the draws: some ten seconds each.
_CELLS = 2**28
_USUAL_DRAWS = 4000  # more draws than this raise the budget in proportion
_LEAST_MEMBERS, _LEAST_DRAWS = 50, 100


def within_budget(context: QueryContext, targets: Targets, evidence: Evidence) -> QueryContext:
    """Return the context, with fewer networks and draws if need be, and a note that says so."""
    ensemble, mixture = context.ensemble, context.ensemble.mixture
    if ensemble.known:
        return context
    budget = _CELLS * max(context.draws / _USUAL_DRAWS, 1)
    members = averaging.graphs_of(ensemble).pruned(mixture.members, targets.variables, evidence)
    cells = table_cells(ensemble, members, evidence)

    kept, weights, count = np.arange(len(mixture)), mixture.weights, min(len(mixture), 4096)
    while count > _LEAST_MEMBERS and cells[np.unique(members[kept])].sum() > budget:
        count = max(count * 3 // 4, _LEAST_MEMBERS)
        kept, repeats = np.unique(mixture.evenly(count), return_counts=True)
        weights = repeats / count
    each = weights @ cells[members[kept]].sum(1)
    draws = min(max(int(budget / max(each, 1)), _LEAST_DRAWS), context.draws)

    cuts = []
    if len(kept) < len(mixture):
        cuts.append(f"averages {len(kept):,} of the posterior's {len(mixture):,} networks")
        few = replace(
            mixture, members=mixture.members[kept], weights=weights, versions=mixture.versions[kept]
        )
        ensemble = replace(ensemble, mixture=few)
    if draws < context.draws:
        cuts.append(f"takes {draws:,} of the {context.draws:,} draws")
    if not cuts:
        return context
    note = (
        f"The tables are so large that this answer {' and '.join(cuts)}, which adds Monte Carlo "
        f"error. A draws= above {_USUAL_DRAWS:,} allows more work."
    )
    warn(note)
    return replace(context, ensemble=ensemble, draws=draws, notes=(*context.notes, note))
