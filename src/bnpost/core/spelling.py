"""When two ways of writing a name or a state mean the same."""

import re
import unicodedata
from collections.abc import Hashable

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_WHOLE = re.compile(r"[+-]?[0-9]{1,100}")


def tidy(text: str) -> str:
    """Drop stray and invisible spaces, and compose accents."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def folded(text: str) -> str:
    """Drop the letter case of words. Codes of one or two letters, such as Aa, keep theirs."""
    if not text.isascii():
        text = text.translate(_FULL_WIDTH).replace("’", "'")
    lower = text.casefold()
    return lower if lower == "no" or sum(map(str.isalpha, text)) >= 3 else text


def number(text: str) -> float | None:
    """Return the int or float that a text plainly spells, if it does."""
    if _WHOLE.fullmatch(text):
        return int(text)
    return float(text) if _NUMBER.fullmatch(text) else None


def meaning(value: object) -> Hashable:
    """Return a key that is equal for 1, 1.0 and "1", for True and "TRUE", for "Yes " and "yes"."""
    text = folded(tidy(str(value))).removesuffix(" 00:00:00")
    parsed = number(text)
    return text if parsed is None else parsed
