"""Hand draws to ArviZ."""

from collections.abc import Sequence
from typing import Any

from bnpost.backends.names import Labels
from bnpost.core.arrays import Floats


def datatree(labels: Labels, tables: Sequence[Floats]) -> Any:
    """Gather each variable's draws, with the axes (chain, draw, *parents, child)."""
    from arviz_base import from_dict

    return from_dict(
        {"posterior": {labels.tables[v]: tables[v] for v in labels.order}},
        sample_dims=["chain", "draw"],
        coords=labels.coords,
        dims={labels.tables[v]: list(labels.dims[v]) for v in labels.order},
        check_conventions=False,
    )
