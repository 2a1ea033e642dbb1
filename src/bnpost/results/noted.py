"""What every result has: its notes, and a section of a page."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from bnpost.display import page
from bnpost.display.words import Words


@dataclass(frozen=True, eq=False, repr=False)
class Noted:
    """A result with notes."""

    _notes: tuple[str, ...]

    @property
    def notes(self) -> list[str]:
        """Sentences on every assumption, approximation and doubt behind the result."""
        return list(self._notes)


class Shown(ABC):
    """A result that a notebook shows, and that a report takes among its `answers`."""

    @abstractmethod
    def _section(self, words: Words) -> page.Section:
        """Lay the result out."""

    def _repr_html_(self) -> str:
        return page.fragment([self._section(Words(for_programmers=True))])
