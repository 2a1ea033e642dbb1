"""A whole posterior in one file. `docs/files.md` describes the format."""

from pathlib import Path

from bnpost.formats.storage import archive, packing, unpacking
from bnpost.records.belief import Belief
from bnpost.support.files import PathLike, as_path, write_atomically


def save(belief: Belief, path: PathLike) -> Path:
    """Write a posterior, and return the path. The same posterior always gives the same bytes."""
    return write_atomically(path, archive.pack(packing.belief(belief)))


def load(path: PathLike) -> Belief:
    """Read a posterior, and check all that the file says."""
    with archive.opened(as_path(path)) as manifest:
        return unpacking.belief(manifest)
