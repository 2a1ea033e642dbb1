"""Cross-validation: learn without some cases, and predict them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd

from bnpost.checks.folds import Fold, as_labelled, deal
from bnpost.core import parallel, progress
from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases, Rows, distinct
from bnpost.core.domain import MISSING
from bnpost.core.errors import BnpostError, listing, warn
from bnpost.core.wording import counted
from bnpost.families.protocol import Prior
from bnpost.io.cases import cases_for, encode_rows, prepare
from bnpost.io.tables.building import build
from bnpost.io.tables.plan import Plan
from bnpost.io.tables.refitting import Refitter
from bnpost.queries.answerer import Answerer
from bnpost.results.held_out import CrossValidation

Learner = Callable[[Cases], Answerer]


def cross_validate(
    study: "Study", learn: Learner, folds: int | Sequence[object], seed: int
) -> CrossValidation:
    """Deal the cases into folds, and predict each fold from the others."""
    weights = study.scored_weights()
    if isinstance(folds, int):
        hands = deal(weights, study.actual, study.keys(), folds, seed)
    else:
        hands = as_labelled(weights, folds)
    notes = study.notes()
    for note in notes:
        warn(note)
    results, wave = [], joblib.effective_n_jobs(-1)
    with progress.task(f"Cross-validating {len(hands)} folds", len(hands)) as advance:
        for start in range(0, len(hands), wave):
            jobs = [(fold,) for fold in hands[start : start + wave]]
            results += parallel.run(partial(study.predict, learn), jobs)
            advance(len(jobs))
    return _gathered(study, hands, results, notes)


@dataclass(frozen=True, eq=False)
class Study:
    """A table coded as a whole, and the means to bin it again for each fold."""

    whole: Cases
    rows: Rows
    target: int
    refitter: Refitter | None

    @classmethod
    def of(cls, data: object, target: str, prior: Prior, options: dict[str, Any]) -> "Study":
        """Read the table with the options of `read_cases`."""
        if isinstance(data, Cases) and not options:
            whole = cases_for(data, prior)
            return cls(whole, encode_rows(whole, whole.domain), _id(whole, target), None)
        plan = Plan.of(**options)
        table = prepare(data, plan)
        if network := prior.declared():
            fixed = {v.name: v for v in network.variables if v.name in table.names}
            plan = replace(plan, known={**fixed, **plan.known})
        whole = build(table, plan)
        v = _id(whole, target)
        refitter = Refitter(table, plan, whole, v)
        return cls(whole, refitter.rows(), v, refitter)

    @property
    def actual(self) -> Ints:
        """Each row's state of the target."""
        return self.rows.codes[:, self.target].astype(np.int64)

    def scored_weights(self) -> Floats:
        """Return each row's count, or zero if its target is missing or was set by an experiment."""
        scored = self.actual != MISSING
        if self.rows.intervened is not None:
            scored &= ~self.rows.intervened[:, self.target]
        return np.where(scored, self.rows.weights, 0.0)

    def keys(self) -> Ints:
        """Return a number for each row that depends on its cells, and not on their order."""
        parts = [pd.DataFrame(self.rows.codes)]
        if self.rows.intervened is not None:
            parts.append(pd.DataFrame(self.rows.intervened))
        if self.refitter is not None:
            names = [self.whole.domain.names[i] for i in self.refitter.loose]
            parts.append(self.rows.frame[names].reset_index(drop=True))
        cells = pd.concat(parts, axis=1, ignore_index=True)
        return pd.util.hash_pandas_object(cells, index=False).to_numpy().view(np.int64)

    def notes(self) -> list[str]:
        """Say what is not scored, and what was settled before the split."""
        domain, notes = self.whole.domain, list(self.whole.notes)
        name = domain.names[self.target]
        if (unscored := (self.rows.weights - self.scored_weights()).sum()) > 0:
            notes.append(
                f"In {counted(unscored, 'case')}, {name!r} is missing or was set by an experiment. "
                "Every fold learns from them, and none scores them."
            )
        binned = [v.name for v in domain.variables if v.bins and v.name != name]
        if binned and self.refitter is None:
            notes.append(
                f"The bins of {listing(binned)} were set before the cases were split. To learn "
                "them inside each fold, give the table itself, with bins=."
            )
        return notes

    def predict(self, learn: Learner, fold: Fold) -> tuple[Floats, Floats, Sequence[str]]:
        """Return the fold's probabilities, the target's shares in the rest, and the notes."""
        weights = self.rows.weights.copy()
        weights[fold.rows] -= fold.counts
        domain, codes, marks = self.whole.domain, self.rows.codes, self.rows.intervened
        if self.refitter is not None:
            domain, codes = self.refitter.refit(codes, weights)
        rest = replace(distinct(domain, codes, weights, marks), hidden=self.whole.hidden)
        post = learn(rest)

        asked = codes[fold.rows]
        asked[:, self.target] = MISSING
        frame = pd.DataFrame(index=self.rows.index[fold.rows])
        held = Rows(domain, asked, frame, fold.counts, None if marks is None else marks[fold.rows])
        answers = post._context().predict(held, self.target, with_bounds=False)
        card, seen = domain.cards[self.target], self.scored_weights() > 0
        shares = np.bincount(self.actual[seen], weights[seen], card) + 1 / card
        return answers.to_numpy(), shares / shares.sum(), post.notes


def _id(cases: Cases, target: str) -> int:
    for name, reason in cases.reading.left_out:
        if name == target:
            raise BnpostError(f"The target {target!r} was left out of the cases: {reason}.")
    return cases.domain.id(target, "target")


def _gathered(
    study: Study,
    hands: list[Fold],
    results: list[tuple[Floats, Floats, Sequence[str]]],
    notes: list[str],
) -> CrossValidation:
    probabilities, shares, remarks = zip(*results, strict=True)
    rows = np.concatenate([fold.rows for fold in hands])
    order = np.argsort(rows, kind="stable")
    fold = np.repeat(np.arange(len(hands)), [len(each.rows) for each in hands])[order]
    for note in dict.fromkeys(note for each in remarks for note in each):
        where = [hand.label for hand, each in zip(hands, remarks, strict=True) if note in each]
        notes.append(note if len(where) == len(hands) else f"Fold {listing(where)}: {note}")
    return CrossValidation(
        tuple(notes),
        study.whole.domain.variables[study.target],
        pd.Index([each.label for each in hands], name="fold", tupleize_cols=False),
        study.rows.index[rows[order]],
        fold,
        np.concatenate([each.counts for each in hands])[order],
        study.actual[rows[order]],
        np.concatenate(probabilities)[order],
        np.array(shares)[fold],
    )
