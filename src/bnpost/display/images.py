"""Put a Matplotlib figure into a page."""

from __future__ import annotations

import base64
import io
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PIXELS_PER_INCH = 96


@dataclass(frozen=True)
class Image:
    """A picture as a data address, and its natural width in pixels."""

    address: str
    width: int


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
        figure.savefig(file, format="svg", metadata={"Date": None}, bbox_inches="tight")
    address = "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
    return Image(address, round(figure.get_figwidth() * _PIXELS_PER_INCH))
