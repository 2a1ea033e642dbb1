"""Read and write whole files, with refusals in place of tracebacks."""

import os
import secrets
from pathlib import Path

from bnpost.core.errors import BnpostError

PathLike = str | os.PathLike[str]


def as_path(path: object) -> Path:
    """Accept a path, with `~` for the home folder."""
    if not isinstance(path, str | os.PathLike):
        raise BnpostError(f"Expected the path of a file, not a {type(path).__name__}.")
    return Path(path).expanduser()


def read_bytes(path: PathLike, limit: int) -> bytes:
    """Return a file's bytes, unless there are more than `limit` of them."""
    source = as_path(path)
    try:
        with source.open("rb") as file:
            fits = os.fstat(file.fileno()).st_size <= limit
            content = file.read(limit + 1) if fits else b""
    except OSError as error:
        raise BnpostError(f"Cannot read {source}: {error.strerror}.") from error
    if not fits or len(content) > limit:
        raise BnpostError(f"{source} is larger than the limit of {limit / 2**20:,.0f} MiB.")
    return content


def write_atomically(path: PathLike, content: bytes) -> Path:
    """Write a file so that a failure leaves the old one whole, and return its path."""
    named = as_path(path)
    target = named.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.is_file():
                mode = target.stat().st_mode
                if not (mode & 0o222 and os.access(target, os.W_OK)):
                    raise BnpostError(f"Cannot write {named}: it is read-only.")
                draft.chmod(mode)
            elif target.exists():
                raise BnpostError(f"Cannot write {named}: it is a folder or a device.")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BnpostError(f"Cannot write {named}: {error.strerror}.") from error
    return named
