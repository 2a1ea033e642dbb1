"""What cross-validation returns. Each property hands out a fresh copy."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bnpost.core.arrays import Floats, Ints
from bnpost.core.domain import Variable
from bnpost.core.wording import counted, percent
from bnpost.display import checks, page
from bnpost.display.words import Words
from bnpost.results import scoring
from bnpost.results.conditions import labels
from bnpost.results.noted import Noted, Shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Noted, Shown):
    """How well a variable was predicted in cases that the model had not seen."""

    _variable: Variable
    _folds: pd.Index
    # The rest have an item for each row in each fold that holds some of its cases.
    _index: pd.Index
    _fold: Ints
    _counts: Floats
    _actual: Ints
    _probabilities: Floats
    _baseline: Floats
    _reused: bool = False  # whether the folds share a structure that was learned from all cases

    @property
    def target(self) -> str:
        """The variable that was predicted."""
        return self._variable.name

    @property
    def log_loss(self) -> float:
        """The mean of −log P(true state | the rest of the case), in nats. Lower is better."""
        return self._mean(self._losses)

    @property
    def log_loss_error(self) -> float:
        """The standard error of `log_loss`, taking the cases as independent."""
        variance = self._mean((self._losses - self.log_loss) ** 2)
        return float(np.sqrt(variance / max(self._counts.sum() - 1, 1)))

    @property
    def accuracy(self) -> float:
        """The share of cases whose most probable state was the true one."""
        return self._mean(self._hits)

    @property
    def baseline_log_loss(self) -> float:
        """The log-loss of giving every case the target's shares in the other folds."""
        return self._mean(scoring.losses(self._baseline, self._actual))

    @property
    def baseline_accuracy(self) -> float:
        """The accuracy of giving every case the commonest state in the other folds."""
        return self._mean(self._baseline.argmax(axis=1) == self._actual)

    @property
    def folds(self) -> pd.DataFrame:
        """A row per fold: `cases`, `log_loss` and `accuracy`."""
        cases, loss, hits = (
            np.bincount(self._fold, self._counts * each) for each in (1, self._losses, self._hits)
        )
        columns = {"cases": _whole(cases), "log_loss": loss / cases, "accuracy": hits / cases}
        return pd.DataFrame(columns, self._folds.copy())

    @property
    def predictions(self) -> pd.DataFrame:
        """Each scored row, by its label in the table.

        The columns are `fold`, `cases`, the `actual` and the `predicted` state, and the
        `probability` of the actual one. A row with a count appears once for each fold that holds
        some of its cases.
        """
        columns = {
            "fold": self._folds[self._fold],
            "cases": _whole(self._counts),
            "actual": self._states[self._actual],
            "predicted": self._states[self._probabilities.argmax(axis=1)],
            "probability": np.exp(-self._losses),
        }
        return pd.DataFrame(columns).set_axis(self._index.copy())

    @property
    def probabilities(self) -> pd.DataFrame:
        """The rows of `predictions`, with a column per state."""
        return pd.DataFrame(self._probabilities, self._index.copy(), self._states, copy=True)

    @property
    def calibration(self) -> pd.DataFrame:
        """A row for each `state` and each tenth of the probability scale that has `cases`.

        `predicted` is the mean probability given to the state, and `observed` the share of those
        cases that had it, with a 95% interval from `lower` to `upper`.
        """
        table = scoring.calibration(self._probabilities, self._actual, self._counts)
        states = self._states[table["state"].to_numpy()]
        return table.assign(state=states, cases=_whole(table["cases"].to_numpy()))

    @property
    def summary(self) -> str:
        """The scores in plain words."""
        return self._said(self.target)

    def _said(self, target: str) -> str:
        return (
            f"Over {counted(self._counts.sum(), 'held-out case')} in {len(self._folds):,} folds, "
            f"the log-loss of {target} is {self.log_loss:.3f} ± {self.log_loss_error:.3f} and "
            f"the accuracy {percent(self.accuracy)}. Ignoring the other variables gives "
            f"{self.baseline_log_loss:.3f} and {percent(self.baseline_accuracy)}."
        )

    def plot(self) -> "Figure":
        """Draw the calibration: trustworthy probabilities lie on the diagonal."""
        from bnpost.display import validation

        return validation.calibration_figure(
            self.calibration, self.target, Words().knowing([self._variable])
        )

    @property
    def _states(self) -> pd.Index:
        return labels(self._variable.states, self.target)

    @property
    def _losses(self) -> Floats:
        return scoring.losses(self._probabilities, self._actual)

    @property
    def _hits(self) -> Floats:
        return np.asarray(self._probabilities.argmax(axis=1) == self._actual, dtype=float)

    def _mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self._counts))

    def _headline(self, words: Words) -> str:
        """Give the scores to someone who does not know log-loss."""
        gain = self.baseline_log_loss - self.log_loss
        text = (
            f"In cases held out from learning, the model names the right state of "
            f"{words.title(self.target)} {self.accuracy:.0%} of the time. Always guessing the "
            f"commonest state is right {self.baseline_accuracy:.0%} of the time."
        )
        if gain < 0.01 * self.baseline_log_loss:
            return f"{text} Its probabilities are no better than the overall shares."
        flattered = " The graph was chosen on all cases, so the first figure is a little high."
        return text + flattered * self._reused

    def __repr__(self) -> str:
        return f"CrossValidation. {self.summary}"

    def _section(self, words: Words) -> page.Section:
        return checks.cross_validation(
            words,
            self.target,
            self._said(words.title(self.target)),
            self.folds,
            self.plot(),
            self.notes,
        )


def _whole(counts: Floats | Ints) -> Floats | Ints:
    return counts if (counts % 1).any() else counts.astype(np.int64)
