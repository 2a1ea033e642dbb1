"""Hand draws to ArviZ."""

from collections.abc import Mapping, Sequence
from typing import Any

from bnpost.backends.names import Names
from bnpost.core.arrays import Floats


def datatree(draws: Mapping[Names, Floats], coords: Mapping[str, Sequence[Any]]) -> Any:
    """Gather each variable's draws, with the axes (chain, draw, *its own)."""
    from arviz_base import from_dict

    return from_dict(
        {"posterior": {names.parameters: each for names, each in draws.items()}},
        sample_dims=["chain", "draw"],
        coords=coords,
        dims={names.parameters: list(names.dims) for names in draws},
        check_conventions=False,
    )
