"""Put a Matplotlib figure into a page."""

from __future__ import annotations

import base64
import io
import re
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEAST_TEXT = 11.05  # pixels
_PIXELS_PER_INCH, _POINTS_PER_INCH = 96, 72


@dataclass(frozen=True)
class Image:
    """A picture as a data address, and the widths in pixels between which it reads well."""

    address: str
    least: int
    most: int


def embed(figure: Figure) -> Image:
    """Save a figure as SVG. The same figure gives the same bytes."""
    import matplotlib

    file = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.hashsalt": "bnpost", "svg.fonttype": "none"}),
        warnings.catch_warnings(),
    ):
        # Text stays text, so the browser draws the letters that Matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(file, format="svg", metadata={"Date": None}, transparent=True)
    svg, inches = file.getvalue(), figure.get_figwidth()
    smallest = min(map(float, re.findall(rb"font(?:-size)?: ([\d.]+)px", svg)), default=10)
    return Image(
        "data:image/svg+xml;base64," + base64.b64encode(svg).decode(),
        least=round(inches * _POINTS_PER_INCH * LEAST_TEXT / smallest + 0.5),
        most=round(inches * _PIXELS_PER_INCH * (1.25 if inches < 5 else 1)),
    )
