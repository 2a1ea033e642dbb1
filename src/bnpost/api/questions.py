"""The questions that a Network and a Posterior both answer."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd

from bnpost.core import arguments
from bnpost.io.cases import encode_rows
from bnpost.queries import diagnosis, prediction
from bnpost.queries import elimination as queries
from bnpost.queries.context import Answerer
from bnpost.queries.findings import Assignment, SoftFindings
from bnpost.results.answer import Answer, Effect
from bnpost.results.diagnosis import Diagnosis, Explanation
from bnpost.results.imputation import Imputation


class Questions(Answerer):
    """Queries, causes, predictions and diagnosis."""

    def query(
        self,
        targets: str | Sequence[str],
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftFindings | None = None,
        level: float = 0.95,
        draws: int = 4000,
        seed: int | None = None,
        method: Literal["exact", "weighting"] = "exact",
        samples: int = 100_000,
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
            The states that were seen. A binned variable also takes a raw value.
        do : dict, optional
            The states that are set from outside. Each cuts the edges into its variable.
        soft : dict, optional
            Uncertain findings: for a variable, the likelihood of the finding under each state, as
            a dict or a list. A list of these is several independent findings.
        level : float
            The posterior probability that each interval holds.
        draws : int
            How many posterior draws the intervals rest on.
        seed : int, optional
            By default the posterior's own, so that a query repeats.
        method : {"exact", "weighting"}
            Variable elimination, or likelihood weighting for a query too large for it.
        samples : int
            How many samples likelihood weighting takes. Each draw takes a hundredth as many.

        Raises
        ------
        BnpostError
            If the evidence has probability zero, or the query would not fit in memory.
        """
        ids = queries.target_ids(self._domain, targets)
        context = self._context(given, do, soft, level, draws, seed)
        count = arguments.whole("samples", samples, 1)
        if arguments.choice("method", method, ("exact", "weighting")) == "exact":
            return queries.exact(context, ids, self._model)
        return queries.weighted(context, ids, count)

    def marginals(
        self,
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftFindings | None = None,
        level: float = 0.95,
        draws: int = 1000,
        seed: int | None = None,
    ) -> dict[str, Answer]:
        """Return an Answer for every variable, by name, from one pass over the network.

        The options are those of `query`.
        """
        return queries.marginals(self._context(given, do, soft, level, draws, seed))

    def effect(
        self,
        target: str,
        *,
        cause: str,
        baseline: object = None,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftFindings | None = None,
        level: float = 0.95,
        draws: int = 4000,
        seed: int | None = None,
    ) -> Effect:
        """Return P(target | do(cause = state)) − P(target | do(cause = baseline)) for each state.

        Both terms of a draw use the same structure and tables. The edges are read as causes, and
        no common cause may be hidden. The other options are those of `query`.

        Parameters
        ----------
        target, cause : str
            The variable that is measured, and the one that is set.
        baseline : state, optional
            The state of the cause to compare with; by default its first.
        """
        context = self._context(given, do, soft, level, draws, seed)
        ids = context.open_variable(target, "target"), context.open_variable(cause, "cause")
        return queries.effect(context, *ids, baseline)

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
        context = self._context(level=level, draws=draws, seed=seed)
        coded = encode_rows(rows, self._domain, self._cases, skip=[target])
        return prediction.predict(context, coded, v, bool(bounds))

    def log_probability(self, rows: object) -> "pd.Series[float]":
        """Return the log posterior predictive probability of each row, as the next case.

        Missing cells are summed over, a cell that an experiment set is taken as given, and an
        impossible row gets −inf.
        """
        coded = encode_rows(rows, self._domain, self._cases)
        return prediction.log_probability(self._context(), coded)

    def impute(self, rows: object) -> Imputation:
        """Fill the blank cells of each row with the states that are most probable together.

        The result has the `filled` table and the `probabilities` of every state of every blank
        cell. Cells are assumed to be missing at random.
        """
        return prediction.impute(self._context(), encode_rows(rows, self._domain, self._cases))

    def explain(
        self,
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftFindings | None = None,
        level: float = 0.95,
        draws: int = 1000,
        seed: int | None = None,
    ) -> Explanation:
        """Return the most probable states of all the unseen variables together.

        They maximise the posterior predictive. The options are those of `query`.
        """
        return diagnosis.explain(self._context(given, do, soft, level, draws, seed))

    def influence(
        self,
        target: str,
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftFindings | None = None,
        level: float = 0.95,
        draws: int = 4000,
        seed: int | None = None,
    ) -> Diagnosis:
        """Return how far each finding moved the answer, the largest first.

        For each finding and state of the target, the table has the probability `without` that
        finding, the `change` P(target | all findings) − P(target | the others), and the change's
        `lower` and `upper` bounds. The options are those of `query`.
        """
        context = self._context(given, do, soft, level, draws, seed)
        return diagnosis.influence(context, context.open_variable(target, "target"))

    def information(
        self,
        target: str,
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftFindings | None = None,
        level: float = 0.95,
        draws: int = 1000,
        seed: int | None = None,
    ) -> Diagnosis:
        """Return how much each unseen variable would tell about the target, the most first.

        The table has the mutual information H(target) − H(target | variable) in `bits`, given the
        findings, and its `lower` and `upper` bounds. The options are those of `query`.
        """
        context = self._context(given, do, soft, level, draws, seed)
        return diagnosis.information(context, context.open_variable(target, "target"))

    def uncertainty(
        self,
        target: str,
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftFindings | None = None,
        draws: int = 200,
        seed: int | None = None,
    ) -> Diagnosis:
        """Return the table rows that a Posterior's answer owes its variance to, the largest first.

        The table has the `variable`, the `row` of its table, the `cases` behind that row (the
        prior's included), the `variance` that it adds and its `share`. Doubt about the structure
        or the missing cells has a line of its own. If more than `draws` of the posterior's
        networks differ in what the answer needs, a sample of that many stands for them.
        """
        context = self._context(given, do, soft, draws=draws, seed=seed)
        return diagnosis.uncertainty(context, context.open_variable(target, "target"))
