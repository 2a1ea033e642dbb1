"""What a report asks of a posterior. `Posterior` satisfies it."""

from collections.abc import Sequence
from typing import Protocol

import pandas as pd

from bnpost.core.arrays import Bools
from bnpost.core.mixture import Ensemble
from bnpost.families.state import PosteriorState
from bnpost.learning.networks import DrawnPosterior
from bnpost.queries.forecasting import Forecaster
from bnpost.results.answer import Answer
from bnpost.results.check import Check
from bnpost.results.curve import Curve
from bnpost.results.fit_check import FitCheck
from bnpost.results.held_out import CrossValidation


class Subject(Protocol):
    """A posterior's state, and those of its public questions that a report puts."""

    _state: PosteriorState
    _drawn: DrawnPosterior | None

    @property
    def _ensemble(self) -> Ensemble: ...

    @property
    def variables(self) -> list[str]: ...

    def query(self, targets: str | Sequence[str], *, draws: int = ...) -> Answer: ...

    def curve(self, target: str, *, along: str, at: object = ..., draws: int = ...) -> Curve: ...

    def edges(self, *, threshold: float = ...) -> pd.DataFrame: ...

    def edge_probabilities(self) -> pd.DataFrame: ...

    def structures(self, k: int = ..., *, equivalent: bool = ...) -> pd.DataFrame: ...

    def _fixed_edges(self) -> Bools: ...

    def _outlook(self) -> Forecaster | None: ...

    def _held_out(self, target: str) -> CrossValidation: ...

    def check(self, *, seed: int = ..., target: str | None = ...) -> Check: ...

    def check_fit(self, *, seed: int = ...) -> FitCheck: ...
