"""The notes that every result carries."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False, repr=False)
class Noted:
    """A result with notes."""

    _notes: tuple[str, ...]

    @property
    def notes(self) -> list[str]:
        """Sentences on every assumption, approximation and doubt behind the result."""
        return list(self._notes)
