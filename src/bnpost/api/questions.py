"""The questions that a Network and a Posterior both answer, and a Posterior's forecasts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import pandas as pd

from bnpost.core import arguments
from bnpost.core.cases import Rows
from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError
from bnpost.core.evidence import Assignment, Evidence, SoftEvidence
from bnpost.data.read import encode_rows, history_rows
from bnpost.models.protocol import FittedModel, LearnedModel
from bnpost.models.unrolled import Unrolled
from bnpost.questions import answer, curve, diagnosis, effect, mediation, prediction
from bnpost.questions.answer import Answer
from bnpost.questions.contrast import Contrast
from bnpost.questions.curve import Curve
from bnpost.questions.diagnosis import Diagnosis, Explanation
from bnpost.questions.effect import Effect
from bnpost.questions.forecast import Forecaster
from bnpost.questions.mediation import Mediation
from bnpost.questions.prediction import Imputation
from bnpost.questions.question import Question

if TYPE_CHECKING:
    from matplotlib.figure import Figure


NO_SERIES = (
    "Only a posterior that was learned from a series can look ahead. Read the table with "
    "read_cases(..., time=...) or read_cases(..., lags=...)."
)

_SHOWN_STEPS = 8


class Questions:
    """Queries, causes, predictions and diagnosis."""

    _model: FittedModel

    @property
    def _domain(self) -> Domain:
        return self._model.domain

    def _setting(self, do: object, *causes: object) -> FittedModel:
        """Return the model in which these variables are to be set. Only a series needs another."""
        return self._model

    def query(
        self,
        targets: str | Sequence[str],
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftEvidence | None = None,
        level: float = 0.95,
        draws: int = 4000,
        seed: int | None = None,
        method: Literal["exact", "weighting"] = "exact",
        samples: int = 100_000,
        step: int | None = None,
        series: object = None,
    ) -> Answer:
        """Return the distribution of the targets, with a credible interval for each state.

        The probability is E[P(targets, given)] / E[P(given)] over structures and tables. The
        bounds are quantiles of P(targets | given, tables, structure) under the posterior; for a
        Network they equal the probability.

        Parameters
        ----------
        targets : str or list of str
            One variable, or several for their joint distribution.
        given : dict, optional
            What was seen of each variable: a state, a value, a list of states, or a pandas
            Interval, whose ends may be infinite. To tables, a value is the bin that holds it.
        do : dict, optional
            The states or values that are set from outside. Each cuts the edges into its variable.
        soft : dict, optional
            Soft evidence: for a variable, the likelihood of the finding under each state, as a
            dict or a list. A list of these is several independent findings.
        level : float
            The posterior probability that each interval holds.
        draws : int
            How many posterior draws the intervals rest on.
        seed : int, optional
            By default the posterior's own, so that a query repeats.
        method : {"exact", "weighting"}
            For tables: variable elimination, or likelihood weighting for a query too large for
            it. Other local models are always sampled.
        samples : int
            How many samples likelihood weighting takes. For tables, each draw takes a hundredth as
            many. Regressions take what the question needs, in proportion to this.
        step, series : optional
            Ask about one variable this many steps after the end of a series. `series` and `do`
            are then those of `forecast`.

        Raises
        ------
        BnpostError
            If the evidence has probability zero, or the query would not fit in memory.
        """
        if step is not None or series is not None:
            if step is None or given or soft:
                raise BnpostError(
                    "A question about the future needs step=, and takes do= but no given= or "
                    "soft=: what was seen is the series itself."
                )
            ahead = arguments.whole("step", step, 1)
            return self._forecaster(ahead, series, do, level, seed, draws=draws).query(targets)
        question = Question.of(self._setting(do), given, do, soft, level, draws, seed)
        ids, count = question.targets(targets), arguments.whole("samples", samples, 1)
        way = arguments.choice("method", method, ("exact", "weighting"))
        effort = replace(question.effort, samples=count, weighting=way == "weighting")
        return answer.query(replace(question, effort=effort), ids)

    def marginals(
        self,
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftEvidence | None = None,
        level: float = 0.95,
        draws: int = 1000,
        seed: int | None = None,
    ) -> dict[str, Answer]:
        """Return an Answer for every variable, by name, from one pass over the network.

        The options are those of `query`.
        """
        return answer.marginals(Question.of(self._setting(do), given, do, soft, level, draws, seed))

    def effect(
        self,
        target: str,
        *,
        cause: str,
        baseline: object = None,
        to: object = None,
        shift: float | None = None,
        among: Assignment | None = None,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftEvidence | None = None,
        level: float = 0.95,
        draws: int = 4000,
        seed: int | None = None,
    ) -> Effect:
        """Return P(target | do(cause = to)) − P(target | do(cause = baseline)).

        Both terms of a draw use the same structure and parameters. The edges are read as causes,
        and no common cause may be hidden. The other options are those of `query`.

        Parameters
        ----------
        target, cause : str
            The variable that is measured, and the one that is set.
        baseline : state or value, optional
            The setting of the cause to compare with; by default its first state. For a
            number with many values that the model sees as such, it is the lower quartile.
        to : state, value or list of them, optional
            The settings to compare; by default every other state, or the upper quartile.
        shift : float, optional
            In place of those two: add this to each case's own value of the cause.
        among : dict, optional
            Findings that pick the cases as they were seen. Unlike `given`, which describes the
            world after the intervention, they may name the cause or its consequences.
        """
        question = Question.of(self._setting(do, cause), given, do, soft, level, draws, seed)
        contrasted = self._contrast(question, target, cause, baseline, to, shift)
        return effect.effect(question, *contrasted, self._picking(among))

    def mediation(
        self,
        target: str,
        *,
        cause: str,
        through: str | Sequence[str],
        baseline: object = None,
        to: object = None,
        shift: float | None = None,
        among: Assignment | None = None,
        level: float = 0.95,
        draws: int = 4000,
        seed: int | None = None,
    ) -> Mediation:
        """Split an effect into the part that runs through some variables, and the rest.

        The result has the natural effects `total`, `direct` and `indirect`, and the indirect
        `share`, as Estimates. It needs one setting of the cause, and a target that is a number or
        has two states. The other options are those of `effect`.

        Parameters
        ----------
        through : str or list of str
            The mediators, taken together.
        """
        question = Question.of(self._setting(None, cause), level=level, draws=draws, seed=seed)
        contrasted = self._contrast(question, target, cause, baseline, to, shift)
        ids = [self._domain.id(name, "through") for name in arguments.names("through", through)]
        return mediation.mediation(
            question, *contrasted, self._picking(among), [*dict.fromkeys(ids)]
        )

    def predict_effects(
        self,
        rows: object,
        target: str,
        *,
        cause: str,
        baseline: object = None,
        to: object = None,
        shift: float | None = None,
        level: float = 0.95,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Return the effect that each row of a table may expect, with its credible interval.

        A row is told by what the cause cannot move in it. The options are those of `effect`, with
        one setting of the cause and a target that is a number or has two states.

        Parameters
        ----------
        rows : DataFrame or path
            Any cells or columns may be missing. The target's own column is ignored.

        Returns
        -------
        DataFrame
            `effect`, `lower` and `upper`: the change in the mean, or in the probability of the
            second state. The interval is for the mean effect in such rows, and not for one case's.
        """
        question = Question.of(self._setting(None, cause), level=level, seed=seed)
        v, contrast = self._contrast(question, target, cause, baseline, to, shift)
        contrast.refuse_several(self._model.support(v), "predict_effects")
        return prediction.predict_effects(question, self._rows(rows, target), v, contrast)

    def _contrast(
        self, question: Question, target: str, cause: str, *how: object
    ) -> tuple[int, Contrast]:
        v = question.open_variable(target, "target")
        return v, Contrast.of(question, v, question.open_variable(cause, "cause"), *how)

    def _picking(self, among: Assignment | None) -> Evidence:
        self._domain.assignment(among, "among")
        return Evidence.of(self._domain, among, None, None, measured=self._model.measured)

    def curve(
        self,
        target: str,
        *,
        along: str,
        at: object = None,
        given: Assignment | None = None,
        causal: bool = False,
        level: float = 0.95,
        draws: int = 2000,
        seed: int | None = None,
    ) -> Curve:
        """Return the answer across the values of another variable, with a band.

        The result's `table` has the mean of a number, and otherwise each state's probability. The
        other options are those of `query`.

        Parameters
        ----------
        target, along : str
            The variable that is asked about, and the one that varies.
        at : list, optional
            The points; by default every state, or about twenty values across a number's range.
        causal : bool
            Set `along` from outside, as `do` does, instead of seeing it.
        """
        model = self._setting(None, along) if causal else self._model
        question = Question.of(model, given, None, None, level, draws, seed)
        ids = question.open_variable(target, "target"), question.open_variable(along, "variable")
        return curve.curve(question, *ids, at, bool(causal))

    def predict(
        self,
        rows: object,
        target: str,
        *,
        bounds: bool = False,
        level: float = 0.95,
        draws: int = 1000,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Return the target's distribution in each row of a table, a column per state.

        Each row is answered as `query` would answer it, given the cells that it has.

        Parameters
        ----------
        rows : DataFrame or path
            Any cells or columns may be missing. The target's own column is ignored.
        target : str
            The variable to predict.
        bounds : bool
            Add credible intervals, drawn with `level`, `draws` and `seed`. The columns then have
            a first level: "probability", "lower" and "upper".
        """
        v = self._domain.id(target, "target")
        question = Question.of(self._model, level=level, draws=draws, seed=seed)
        return prediction.predict(question, self._rows(rows, target), v, bool(bounds))

    def predict_values(
        self, rows: object, target: str, *, level: float = 0.95, seed: int | None = None
    ) -> pd.DataFrame:
        """Predict a number in each row of a table.

        Parameters
        ----------
        rows : DataFrame or path
            Any cells or columns may be missing. The target's own column is ignored.
        target : str
            A variable that the model sees as a number.
        level : float
            The probability that the next case lies between `lower` and `upper`.

        Returns
        -------
        DataFrame
            The predictive `mean`, and the prediction interval's `lower` and `upper`.
        """
        v = self._domain.id(target, "target")
        return prediction.predict_values(
            Question.of(self._model, level=level, seed=seed), self._rows(rows, target), v
        )

    def log_probability(self, rows: object) -> "pd.Series[float]":
        """Return the log posterior predictive probability of each row, as the next case.

        Missing cells are summed over, a cell that an experiment set is taken as given, and an
        impossible row gets −inf. Where the model sees a number with many values, that counts by
        its density, per standard deviation of its column.
        """
        return prediction.log_probability(self._model, self._rows(rows))

    def impute(self, rows: object) -> Imputation:
        """Fill the blank cells of each row with the states that are most probable together.

        The result has the `filled` table and the `probabilities` of every state of every blank
        cell. Cells are assumed to be missing at random.
        """
        return prediction.impute(self._model, self._rows(rows))

    def explain(
        self,
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftEvidence | None = None,
        level: float = 0.95,
        draws: int = 1000,
        seed: int | None = None,
    ) -> Explanation:
        """Return the most probable states of all the unseen variables together.

        They maximise the posterior predictive. The options are those of `query`.
        """
        return diagnosis.explain(
            Question.of(self._setting(do), given, do, soft, level, draws, seed)
        )

    def influence(
        self,
        target: str,
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftEvidence | None = None,
        level: float = 0.95,
        draws: int = 4000,
        seed: int | None = None,
    ) -> Diagnosis:
        """Return how far each finding moved the answer, the largest first.

        For each finding and state of the target, the table has the probability `without` that
        finding, the `change` P(target | all findings) − P(target | the others), and the change's
        `lower` and `upper` bounds. The options are those of `query`.
        """
        question = Question.of(self._setting(do), given, do, soft, level, draws, seed)
        return diagnosis.influence(question, question.open_variable(target, "target"))

    def information(
        self,
        target: str,
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftEvidence | None = None,
        level: float = 0.95,
        draws: int = 1000,
        seed: int | None = None,
    ) -> Diagnosis:
        """Return how much each unseen variable would tell about the target, the most first.

        The table has the mutual information H(target) − H(target | variable) in `bits`, given the
        findings, and its `lower` and `upper` bounds. The options are those of `query`.
        """
        question = Question.of(self._setting(do), given, do, soft, level, draws, seed)
        return diagnosis.information(question, question.open_variable(target, "target"))

    def uncertainty(
        self,
        target: str,
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftEvidence | None = None,
        draws: int = 200,
        seed: int | None = None,
    ) -> Diagnosis:
        """Return the table rows that a Posterior's answer owes its variance to, the largest first.

        The table has the `variable`, the `row` of its table, the `cases` behind that row (the
        prior's included), the `variance` that it adds and its `share`. Doubt about the structure
        or the missing cells has a line of its own. If more than `draws` of the posterior's
        networks differ in what the answer needs, a sample of that many stands for them.
        """
        question = Question.of(self._setting(do), given, do, soft, draws=draws, seed=seed)
        return diagnosis.uncertainty(question, question.open_variable(target, "target"))

    def _forecaster(
        self,
        steps: object,
        series: object = None,
        do: Assignment | None = None,
        level: float = 0.95,
        seed: int | None = None,
        history: object = None,
        draws: int = 2,
    ) -> Forecaster:
        raise BnpostError(NO_SERIES)

    def _rows(self, rows: object, *unread: str) -> Rows:
        model = self._model
        return encode_rows(rows, model.domain, model.cases, skip=unread, between=model.measured)


class Forecasts(Questions):
    """The part of `Posterior` that looks ahead."""

    _model: LearnedModel

    def forecast(
        self,
        steps: int = 1,
        *,
        series: object = None,
        do: Assignment | None = None,
        level: float = 0.95,
        history: object = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Forecast every number for the steps that follow a series.

        Networks are drawn from the posterior and rolled forward, so the intervals carry the doubt
        about the structure, the parameters and the noise. For a variable's probabilities, use
        ``query(name, step=...)``.

        Parameters
        ----------
        steps : int
            How many steps to look ahead.
        series : optional
            Which series to continue, if there are several.
        do : dict, optional
            A scenario: for a variable, the value that it is set to at every step, or a list with
            one for each step, in which None leaves it alone.
        level : float
            The probability that a value lies between `lower` and `upper`.
        history : DataFrame or path, optional
            Other rows to go on from, in place of the cases. Nothing is learned from them.
        seed : int, optional
            By default the posterior's own.

        Returns
        -------
        DataFrame
            `mean`, `lower` and `upper`, indexed by (step, variable), with steps from 1. Its
            `attrs` hold the `notes`.
        """
        return self._forecaster(steps, series, do, level, seed, history).forecast().table

    def plot_forecast(
        self,
        steps: int = _SHOWN_STEPS,
        *,
        variables: Iterable[str] | None = None,
        series: object = None,
        do: Assignment | None = None,
        level: float = 0.95,
        history: object = None,
        seed: int | None = None,
    ) -> "Figure":
        """Draw the last steps and the forecast as a fan chart, of the first six numbers by default.

        The other options are those of `forecast`.
        """
        names = None if variables is None else arguments.names("variables", variables)
        return self._forecaster(steps, series, do, level, seed, history).forecast().plot(names)

    def _outlook(self) -> Forecaster | None:
        """Return the forecast that a report shows: of a single series that has numbers."""
        line = None if self._model.cases is None else self._model.cases.timeline
        if line is None or len(line.names) > 1 or not line.numeric:
            return None
        return self._forecaster(_SHOWN_STEPS)

    def _forecaster(
        self,
        steps: object,
        series: object = None,
        do: Assignment | None = None,
        level: float = 0.95,
        seed: int | None = None,
        history: object = None,
        draws: int = 2,
    ) -> Forecaster:
        if (cases := self._model.cases) is None or (line := cases.timeline) is None:
            raise BnpostError(NO_SERIES)
        if history is not None:
            line = history_rows(history, cases, between=self._model.measured)
        question = Question.of(self._model, level=level, draws=draws, seed=seed)
        return Forecaster(
            question, self._model, line, series, arguments.whole("steps", steps, 1), do
        )

    def _setting(self, do: object, *causes: object) -> FittedModel:
        """Unroll a series as far back as a lagged copy is set."""
        names = [*(do if isinstance(do, Mapping) else ()), *causes]
        depth = max((each.lag for each in self._domain.variables if each.name in names), default=0)
        return Unrolled(self._model, depth) if depth else self._model
