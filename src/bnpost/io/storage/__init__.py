"""A whole posterior in one file. `docs/files.md` describes the format."""

from pathlib import Path

from bnpost.core.files import PathLike, as_path, write_atomically
from bnpost.families.state import PosteriorState
from bnpost.io.storage import archive, packing, unpacking


def save(state: PosteriorState, path: PathLike) -> Path:
    """Write a posterior, and return the path. The same posterior always gives the same bytes."""
    return write_atomically(path, archive.pack(packing.posterior(state)))


def load(path: PathLike, priors: unpacking.Priors) -> PosteriorState:
    """Read a posterior under one of `priors`, and check all that the file says."""
    with archive.opened(as_path(path)) as manifest:
        return unpacking.posterior(manifest, priors)
