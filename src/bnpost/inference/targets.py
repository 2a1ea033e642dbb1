"""The variables that a question is about."""

import math
from dataclasses import dataclass
from itertools import accumulate

from bnpost.inference.plan import Scope


@dataclass(frozen=True)
class Targets:
    """The unseen variables asked about: their joint table or, if `apart`, each one's own."""

    variables: Scope
    apart: bool = False

    @property
    def kept(self) -> Scope:
        """The variables that the forward pass does not sum out."""
        return () if self.apart else self.variables

    def cells(self, cards: tuple[int, ...]) -> int:
        """Count the cells of the answer, in which tables lie flat and end to end."""
        each = [cards[v] for v in self.variables]
        return sum(each) if self.apart else math.prod(each)

    def spans(self, cards: tuple[int, ...]) -> dict[int, slice]:
        """Return where each variable's own table lies among the cells."""
        ends = accumulate(cards[v] for v in self.variables)
        return {v: slice(end - cards[v], end) for v, end in zip(self.variables, ends, strict=True)}
