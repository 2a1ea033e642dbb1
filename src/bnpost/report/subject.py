"""What a report asks of a posterior. `Posterior` satisfies it."""

from collections.abc import Sequence
from typing import Protocol

import pandas as pd

from bnpost.core.arrays import Bools
from bnpost.core.evidence import Assignment
from bnpost.models.protocol import LearnedModel, PosteriorState
from bnpost.questions.answer import Answer
from bnpost.questions.curve import Curve
from bnpost.questions.forecast import Forecaster
from bnpost.validation.cross_check import Check
from bnpost.validation.fit_check import FitCheck
from bnpost.validation.held_out import CrossValidation


class Subject(Protocol):
    """A posterior's state, and those of its public questions that a report puts."""

    _model: LearnedModel

    @property
    def _state(self) -> PosteriorState: ...

    @property
    def variables(self) -> list[str]: ...

    def query(
        self, targets: str | Sequence[str], *, given: Assignment | None = ..., draws: int = ...
    ) -> Answer: ...

    def curve(self, target: str, *, along: str, at: object = ..., draws: int = ...) -> Curve: ...

    def _edge_table(self, listed: Bools) -> pd.DataFrame: ...

    def edge_probabilities(self) -> pd.DataFrame: ...

    def structures(self, k: int = ..., *, equivalent: bool = ...) -> pd.DataFrame: ...

    def _fixed_edges(self) -> Bools: ...

    def _outlook(self) -> Forecaster | None: ...

    def _held_out(self, target: str) -> CrossValidation: ...

    def check(self, *, seed: int = ..., target: str | None = ...) -> Check: ...

    def check_fit(self, *, seed: int = ...) -> FitCheck: ...
