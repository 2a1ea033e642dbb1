"""Cross-validation: learn without some cases, and predict them. A report's keeps to a budget."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

from bnpost.core import budgets, numbers, parallel, progress
from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases, Reading, Rows, distinct
from bnpost.core.domain import MISSING
from bnpost.core.errors import BnpostError, listing, warn
from bnpost.core.notes import Name, Note, Notes, names
from bnpost.core.wording import counted
from bnpost.data.building import build
from bnpost.data.plan import Plan
from bnpost.data.read import own_rows, prepare
from bnpost.data.refitting import Refitter
from bnpost.models.priors import resolve_prior
from bnpost.models.protocol import Effort, LearnedModel, PosteriorState, Prior
from bnpost.posterior import learning
from bnpost.structure import exact
from bnpost.structure.knowledge import dag_prior
from bnpost.validation.baseline import LinearBaseline
from bnpost.validation.folds import Fold, as_labelled, by_group, deal, rolling_origin
from bnpost.validation.held_out import CrossValidation, Values

Learner = Callable[[Cases], LearnedModel]

FOLDS = 10
_STRUCTURES = 10
# With missing cells each fold runs a sampler, so there are fewer folds, and short chains.
_SAMPLED_FOLDS, _DRAWS, _CHAINS = 5, 50, 2
_FEWEST_FOLDS = 3
_ENOUGH = 2000  # held-out cases, after which a report refits no further regressions


class Predicted(NamedTuple):
    """What was said of the rows of one fold."""

    probabilities: Floats  # [row, state]
    shares: Floats  # the same, ignoring the other variables
    linear: Floats  # the same, by logistic regression
    values: Floats  # [row, field of `Values`]; no field unless the target is a number
    notes: Notes


@dataclass(frozen=True, eq=False)
class Study:
    """A table coded as a whole, and the means to bin it again for each fold."""

    whole: Cases
    rows: Rows
    target: int
    refitter: Refitter | None
    prior: Prior

    @classmethod
    def of(
        cls,
        data: object,
        target: str,
        stated: Prior | None,
        options: dict[str, Any],
    ) -> "Study":
        """Read the table with the options of `read_cases`."""
        if isinstance(data, Cases) and not options:
            prior = resolve_prior(stated, data)[0]
            whole = prior.read(data)
            rows = own_rows(whole, between=prior.measured)
            return cls(whole, rows, _id(whole, target), None, prior)
        plan = Plan.of(**options)
        table = prepare(data, plan)
        if isinstance(stated, Prior) and (network := stated.declared()):
            fixed = {v.name: v for v in network.variables if v.name in table.names}
            plan = replace(plan, known={**fixed, **plan.known})
        whole = build(table, plan)
        if isinstance(stated, Prior):
            stated.refuse_groups(whole)
        v = _id(whole, target)
        refitter = Refitter(table, plan, whole, v)
        return cls(whole, refitter.rows(), v, refitter, resolve_prior(stated, whole)[0])

    @property
    def measured(self) -> bool:
        """Whether the model sees numbers, and not only their bins."""
        return self.prior.measured

    @property
    def actual(self) -> Ints:
        """Each row's state of the target."""
        return self.rows.codes[:, self.target].astype(np.int64)

    @property
    def numeric(self) -> bool:
        """Whether the target is scored as a number too."""
        variable = self.whole.domain.variables[self.target]
        graded = variable.bins.kind != "date" if variable.bins else len(variable.states) > 2
        return self.measured and variable.numeric and graded

    def folds(self, folds: int | Sequence[object], seed: int) -> list[Fold]:
        """Split the cases that can be scored."""
        weights = self.scored_weights()
        if (line := self.whole.timeline) is not None:
            return rolling_origin(weights, line.times[line.usable], folds)
        if not isinstance(folds, int):
            return as_labelled(weights, folds)
        if (name := self.whole.reading.groups) is not None:
            return by_group(weights, self.rows.codes[:, self.whole.domain.id(name)], folds, seed)
        if self.whole.weight_total is None:
            return deal(weights, self.actual, self.keys, folds, seed)
        # A weighted row is one case, unless the rows are so few that they must stand for several.
        pooled = len(weights) < self.whole.n / 2
        cases = np.maximum(weights.round() if pooled else 0.0, weights > 0)
        return [
            replace(fold, counts=weights[fold.rows] * (fold.counts / cases[fold.rows]))
            for fold in deal(cases, self.actual, self.keys, folds, seed)
        ]

    def scored_weights(self) -> Floats:
        """Return each row's count, or zero if its target is missing or was set by an experiment."""
        scored = self.actual != MISSING
        if self.rows.intervened is not None:
            scored &= ~self.rows.intervened[:, self.target]
        return np.where(scored, self.rows.weights, 0.0)

    @cached_property
    def keys(self) -> Ints:
        """Return a number for each row that depends on its cells, and not on their order."""
        parts = [pd.DataFrame(self.rows.codes)]
        if self.rows.intervened is not None:
            parts.append(pd.DataFrame(self.rows.intervened))
        if self.refitter is not None:
            names = [self.whole.domain.names[i] for i in self.refitter.loose]
            parts.append(self.rows.frame[names].reset_index(drop=True))
        cells = pd.concat(parts, axis=1, ignore_index=True)
        keys = pd.util.hash_pandas_object(cells, index=False).to_numpy().view(np.int64)
        if not self.measured:
            return keys
        levels = (np.unique(each, return_inverse=True) for each in (keys, *self.rows.values.T))
        return numbers.ranks(((picks, len(seen)) for seen, picks in levels), len(keys))

    def notes(self) -> list[Note]:
        """Say what is not scored, and what was settled before the split."""
        domain, notes = self.whole.domain, list(self.whole.noted(self.measured))
        name = domain.names[self.target]
        if (unscored := (self.rows.weights - self.scored_weights()).sum()) > 0:
            notes.append(
                Note(
                    f"In {counted(unscored, 'case')}, ",
                    Name(name),
                    " is missing or was set by an experiment. "
                    "Every fold learns from them, and none scores them.",
                )
            )
        if self.whole.reading.groups is not None:
            notes.append(
                Note("Each group stays in one fold, so the scores are those for new groups.")
            )
        if self.whole.timeline is not None:
            notes.append(
                Note(
                    "Each fold is a stretch of time, and is predicted by what was learned from "
                    "earlier rows alone. The first stretch is not scored. A prediction is given "
                    "the earlier steps and also the rest of its own row, so it is no forecast."
                )
            )
        binned = [v.name for v in domain.variables if v.bins and v.name != name and not v.lag]
        if binned and self.refitter is None and not self.measured:
            notes.append(
                Note(
                    "The bins of ",
                    names(binned),
                    " were set before the cases were split.",
                    advice="To learn them inside each fold, give the table itself, with bins=.",
                )
            )
        return notes

    def predict(self, learn: Learner, fold: Fold) -> Predicted:
        """Learn from the other cases, and predict those of a fold."""
        weights = self.rows.weights.copy()
        weights[fold.rows] -= fold.counts
        if fold.future is not None:
            weights[fold.future] = 0.0
        rest, held = self._split(weights, fold)
        model, card = learn(rest), rest.domain.cards[self.target]
        probabilities = np.empty((len(fold.rows), card))
        values = np.empty((len(fold.rows), len(Values._fields) if self.numeric else 0))
        for places, found in model.predictions(held, self.target, Effort(1, model.seed)):
            probabilities[places] = found.by_state()[0].T
            if self.numeric:
                said = found.mean()[0], found.quantile(0.025), found.quantile(0.975)
                values[places, :3] = np.column_stack(said)

        weights[self.scored_weights() == 0] = 0.0
        shares = np.bincount(self.actual.clip(0), weights, card).astype(np.float64) + 1 / card
        shares = np.broadcast_to(shares / shares.sum(), probabilities.shape)
        linear = self._linear.probabilities(self.actual, card, weights, fold.rows)
        if self.numeric:
            actual = np.nan_to_num(self.rows.values[:, self.target])
            values[:, 3] = actual[fold.rows]
            values[:, 4] = np.average(actual, weights=weights)
            values[:, 5] = self._linear.means(actual, weights, fold.rows)
        return Predicted(probabilities, shares, linear, values, model.state.learned.notes)

    def _split(self, weights: Floats, fold: Fold) -> tuple[Cases, Rows]:
        """Return the cases that these weights leave, and the fold's rows without their target."""
        domain, codes, marks = self.whole.domain, self.rows.codes, self.rows.intervened
        raw = self.rows.raw if self.measured else {}
        if self.refitter is not None and not self.measured:
            domain, codes = self.refitter.refit(codes, weights)
        rest = replace(
            distinct(domain, codes, weights, marks, raw),
            hidden=self.whole.hidden,
            reading=Reading(groups=self.whole.reading.groups),
        )
        times = None if self.rows.times is None else self.rows.times[fold.rows]
        if self.measured and times is not None and self.whole.timeline is not None:
            rest = replace(
                rest, timeline=self.whole.timeline.until(times.min()), reading=self.whole.reading
            )

        asked = codes[fold.rows]
        asked[:, self.target] = MISSING
        raw = {name: raw[name][fold.rows] for name in raw.keys() - {domain.names[self.target]}}
        frame = pd.DataFrame(index=self.rows.index[fold.rows])
        cut = None if marks is None else marks[fold.rows]
        return rest, Rows(domain, asked, frame, fold.counts, cut, raw, times)

    @cached_property
    def _linear(self) -> LinearBaseline:
        return LinearBaseline.of(self.rows, self.target, self.keys)


def cross_validate(
    study: Study,
    learn: Learner,
    folds: int | Sequence[object],
    seed: int,
    most: int | None = None,
) -> CrossValidation:
    """Deal the cases into folds, and predict each fold, or the first `most`, from the others."""
    splits, notes = study.folds(folds, seed), study.notes()
    # The last folds of a series have the most to learn from.
    splits = splits[-most:] if most and study.whole.timeline else splits[:most]
    for note in notes:
        warn(note)
    results, wave = [], joblib.cpu_count()
    label = f"Cross-validating {counted(len(splits), 'fold')}"
    with progress.task(label, len(splits)) as advance, warnings.catch_warnings():
        # The baseline need not be exact.
        warnings.filterwarnings("ignore", module="sklearn")
        with parallel.single_threaded_blas():
            for start in range(0, len(splits), wave):
                jobs = [(fold,) for fold in splits[start : start + wave]]
                results += parallel.run(partial(study.predict, learn), jobs)
                advance(len(jobs))
    return _gathered(study, splits, results, notes)


def held_out(
    model: LearnedModel,
    study: Study,
    folds: int | None = None,
) -> CrossValidation:
    """Learn the structure again in each fold if that is cheap, and else keep the leading ones.

    Unless their number is given, the folds are as many as the budget allows.
    """
    state, remarks = model.state, []
    cases, setup = study.whole, state.setup
    kept = state.learned.ranking.dags[: _STRUCTURES if cases.complete else 1]
    most = folds
    if folds is None:
        most = FOLDS if cases.complete else _SAMPLED_FOLDS
        most = min(most, max(int(budgets.REFITTING / max(model.refit_seconds(kept), 1e-9)), 1))
        folds = max(min(max(most, _FEWEST_FOLDS), int(study.scored_weights().sum())), 2)
        if study.measured:
            most = min(most, math.ceil(folds * _ENOUGH / max(study.scored_weights().sum(), 1)))
        if most < folds:
            remarks.append(
                Note(f"To save time only {most} of {folds} folds were held out and scored.")
            )
    if not cases.complete:
        setup = replace(setup, draws=_DRAWS, chains=_CHAINS)
    if reused := setup.method != "given" and not _is_cheap(state, folds):
        setup = replace(setup, candidates=kept)
        remarks.append(
            Note(
                "To save time the graph was not learned again in each fold. It was chosen with the "
                "held-out cases among the rest, so these scores are somewhat too good."
            )
        )
    scores = cross_validate(
        study, lambda rest: learning.learn(rest, setup), folds, setup.seed, most
    )
    # The report has the notes on reading and on the method already.
    notes = [note for note in study.notes() if note not in cases.remarks]
    return replace(scores, _notes=(*remarks, *notes), _reused=reused)


def _id(cases: Cases, target: str) -> int:
    for name, reason in cases.reading.left_out:
        if name == target:
            raise BnpostError(f"The target {target!r} was left out of the cases: {reason}.")
    return cases.domain.id(target, "target")


def _gathered(
    study: Study,
    splits: list[Fold],
    results: list[Predicted],
    notes: list[Note],
) -> CrossValidation:
    *parts, remarks = zip(*results, strict=True)
    rows = np.concatenate([fold.rows for fold in splits])
    order = np.argsort(rows, kind="stable")
    fold = np.repeat(np.arange(len(splits)), [len(each.rows) for each in splits])[order]
    for note in dict.fromkeys(note for each in remarks for note in each):
        where = [split.label for split, each in zip(splits, remarks, strict=True) if note in each]
        notes.append(
            note
            if len(where) == len(splits)
            else Note(f"Fold {listing(where)}: ", note, advice=note.advice)
        )
    probabilities, shares, linear, values = (np.concatenate(each)[order] for each in parts)
    return CrossValidation(
        tuple(notes),
        study.whole.domain.variables[study.target],
        pd.Index([each.label for each in splits], name="fold", tupleize_cols=False),
        study.rows.index[rows[order]],
        fold,
        np.concatenate([each.counts for each in splits])[order],
        study.actual[rows[order]],
        probabilities,
        shares,
        linear,
        Values(*values.T) if study.numeric else None,
    )


def _is_cheap(state: PosteriorState, folds: int) -> bool:
    setup, cases = state.setup, state.cases
    if cases is None or not cases.complete or state.learned.method != "exact":
        return False
    allowed = dag_prior(state.domain, setup.constraints, setup.structure_prior)
    scorer = setup.prior.score(cases)
    seconds = max(exact.cost(scorer, allowed).seconds, 2 * scorer.seconds_for_all(allowed))
    return folds * seconds <= budgets.RELEARNING
