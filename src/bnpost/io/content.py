"""From the bytes of a file, of cases or of a network, to its text."""

import io

import charset_normalizer
from xopen import xopen

from bnpost.core.errors import BnpostError

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def unpacked(content: bytes, name: str, limit: int) -> bytes:
    """Undo any compression, unless that gives more than `limit` bytes."""
    try:
        with xopen(io.BytesIO(content), "rb", threads=0) as file:
            plain: bytes = file.read(limit + 1)
    except Exception as error:  # Each decompressor has an error class of its own.
        raise BnpostError(f"Cannot unpack {name}: {error}.") from None
    if len(plain) > limit:
        raise too_large(name, limit)
    return plain


def too_large(name: str, limit: int) -> BnpostError:
    """Build the refusal of a file that holds too much."""
    return BnpostError(f"Cannot read {name}: it holds more than the limit of {limit >> 20:,} MiB.")


def decoded(content: bytes, name: str, encoding: str | None, remedy: str) -> tuple[str, list[str]]:
    """Return the text with plain line ends, and a note if its encoding is a guess."""
    # Tables and networks are too unlike prose to judge by their look, so the first fit is taken.
    found = charset_normalizer.from_bytes(
        content,
        cp_isolation=[encoding] if encoding else _ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if found is None:
        raise BnpostError(f"{name} is not text in {encoding or 'UTF-8 or Windows-1252'}. {remedy}")
    text = io.StringIO(str(found), newline=None).read()
    guessed = encoding is None and found.encoding == "cp1252" and not text.isascii()
    return text, [f"{name} was read as Windows-1252, so check its letters. {remedy}"] * guessed
