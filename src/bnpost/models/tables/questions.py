"""Questions put to tables, known or learned. They are answered by variable elimination."""

import math
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bnpost.core import budgets
from bnpost.core.arrays import Bools, Codes, Floats, Ints
from bnpost.core.cases import Rows
from bnpost.core.domain import MISSING
from bnpost.core.errors import BnpostError, warn
from bnpost.core.evidence import Evidence, Finding
from bnpost.core.notes import Note, Notes, equals, joined
from bnpost.core.probability import log, normalised
from bnpost.core.support import Support
from bnpost.core.wording import counted
from bnpost.models.distribution import Distribution
from bnpost.models.protocol import BestStates, Effort, Filling, FittedModel, Scope, Source
from bnpost.models.tables import panel
from bnpost.models.tables.elimination import averaging, diagnosis, weighting
from bnpost.models.tables.elimination.contraction import BATCH_CELLS
from bnpost.models.tables.elimination.ensemble import CodedEvidence, Ensemble, Targets, indicator
from bnpost.models.tables.elimination.factors import table_cells
from bnpost.models.tables.elimination.rows import (
    answer_rows,
    cell_logs,
    cut_cells,
    has_vast_tables,
    log_probabilities,
    most_probable_fillings,
)
from bnpost.render.page import Simulator

# Finding the culprits among impossible findings takes a query for each.
_MOST_SUSPECTS = 60
_FEW_SAMPLES = 100
_LEAST_SHARE = 1e-12  # a smaller share of a variance is rounding
_USUAL_DRAWS = 4000  # more draws than this raise the budget in proportion
_LEAST_MEMBERS, _LEAST_DRAWS = 50, 100


class TableModel(FittedModel):
    """What a network's tables and a posterior over tables share."""

    @property
    @abstractmethod
    def ensemble(self) -> Ensemble:
        """The graphs, and the numbers behind their tables."""

    def support(self, v: int) -> Support:
        """Return a variable's states."""
        return Support.of_states(self.domain.variables[v])

    def placed(self, rows: Rows) -> Floats:
        """Return each state's knot."""
        knots = (np.append(self.support(v).knots, np.nan) for v in range(len(self.domain)))
        return np.array([each[codes] for each, codes in zip(knots, rows.codes.T, strict=True)])

    def distributions(
        self, scopes: Sequence[Scope], rows: Sequence[Evidence], effort: Effort
    ) -> tuple[list[Distribution], Notes]:
        """Eliminate. Single variables, and pairs that share their second, take one pass."""
        cards, ids = self.domain.cards, tuple(scope[0] for scope in scopes if scope)
        paired = all(len(scope) == 2 and scope[1] == scopes[0][1] for scope in scopes)
        if paired and len(scopes) > 1 and len(rows) == 1:
            return self._pairs(ids, scopes[0][1], rows[0], effort)
        apart = len(scopes) > 1 and all(len(scope) == 1 for scope in scopes)
        found: list[Distribution] = []
        notes: Notes = ()
        for targets in [Targets(ids, apart=True)] if apart else map(Targets, scopes):
            effort.refuse_if_large(targets.cells(cards) * len(rows))
            if effort.weighting:
                return self._weighted(targets, rows[0], effort)
            asked = _Asked.of(self.ensemble, targets, rows, effort)
            logs = asked.average(targets)
            drawn, notes = asked.draw(logs, targets), (*notes, *asked.notes)
            spans = targets.spans(cards).items() if apart else [(-1, slice(None))]
            for v, cells in spans:
                scope = (v,) if apart else targets.variables
                found.append(self._over(scope, normalised(logs[cells]), normalised(drawn[cells])))
        if self.known or effort.paired:
            return found, notes
        again = partial(self._paired, rows, replace(effort, paired=True))
        pairs = zip(found, scopes, strict=True)
        return [replace(each, paired=partial(again, scope)) for each, scope in pairs], notes

    def _paired(self, rows: Sequence[Evidence], effort: Effort, scope: Scope) -> Distribution:
        return self.distributions([scope], rows, effort)[0][0]

    def _over(
        self, scope: Scope, probability: Floats, draws: Floats, error: Floats | None = None
    ) -> Distribution:
        if len(scope) == 1:
            return Distribution(self.support(scope[0]), probability, draws, error=error)
        return Distribution.joint(probability, draws, error)

    def _pairs(
        self, firsts: Scope, second: int, evidence: Evidence, effort: Effort
    ) -> tuple[list[Distribution], Notes]:
        """Ask for the others' marginals in each state of the variable that all pairs share."""
        asked = _Asked.of(self.ensemble, Targets((second, *firsts)), [evidence], effort)
        asked.average(Targets((second,)))
        soft, targets = dict(asked.coded.soft), Targets(firsts, apart=True)
        likelihood = soft.pop(second, np.zeros((1, 1)))[:, 0]
        by_state = replace(asked.coded, soft=soft).varied(second, self.domain.cards[second])
        asked = replace(asked, coded=by_state)
        logs = averaging.average(asked.ensemble, targets, by_state)
        drawn = asked.draw(logs, targets, whole=True)

        def joint(each: Floats) -> Floats:
            return normalised((each + likelihood).swapaxes(1, 2).reshape(-1, each.shape[1], 1))

        return [
            Distribution.joint(joint(logs[cells, np.newaxis])[:, 0], joint(drawn[cells]))
            for cells in targets.spans(self.domain.cards).values()
        ], asked.notes

    def _weighted(
        self, targets: Targets, evidence: Evidence, effort: Effort
    ) -> tuple[list[Distribution], Notes]:
        ensemble, samples, rng = self.ensemble, effort.samples, np.random.default_rng(effort.seed)
        coded = coded_evidence([evidence])
        found = weighting.estimate(ensemble, targets, coded, samples, rng)
        if math.isnan(found.effective):
            raise BnpostError(
                f"None of {samples:,} samples met the evidence {evidence.named()[0]}. It is "
                "impossible, or too rare for likelihood weighting with so few samples."
            )
        text = (
            f"Estimated by likelihood weighting from {samples:,} samples, worth "
            f"{found.effective:,.0f} unweighted ones. The Monte Carlo standard error is at most "
            f"{found.error.max():.2g}."
        )
        notes = [Note(text)]
        if found.effective < _FEW_SAMPLES:
            few = " So few samples carry weight that the error may be far larger."
            warn(rough := Note(text, few, advice="Raise samples=."))
            notes = [rough]
        draws = found.probability[:, np.newaxis]
        if not ensemble.known:
            each, picked = math.ceil(samples / 100), averaging.pick(ensemble, effort.draws, rng)
            draws = normalised(weighting.draw(ensemble, picked, targets, coded, each, rng))
            notes.append(
                Note(f"Each draw is estimated from {each:,} samples, which widens the intervals.")
            )
        parts = (each[..., np.newaxis] for each in (found.probability, draws, found.error))
        return [self._over(targets.variables, *parts)], tuple(notes)

    def predictions(
        self, rows: Rows, target: int, effort: Effort
    ) -> Iterator[tuple[Ints, Distribution]]:
        """Eliminate for blocks of distinct rows."""
        ensemble, targets, support = self.ensemble, Targets((target,)), self.support(target)
        shares = np.empty((support.size, len(rows.codes)))
        if has_vast_tables(ensemble):
            codes = rows.codes.copy()
            for state in range(support.size):
                codes[:, target] = state
                shares[state] = log_probabilities(
                    ensemble, codes, cut_cells(rows.codes, rows.intervened)
                )
        else:
            answer = partial(averaging.average, ensemble, targets)
            for places, within, logs in answer_rows(ensemble, rows.codes, rows.intervened, answer):
                shares[:, places] = logs[:, within]
        self._refuse_impossible(rows, shares.max(axis=0) == -np.inf)
        shares = normalised(shares)
        if effort.draws == 1:
            yield np.arange(len(rows.codes)), Distribution(support, shares, shares[:, np.newaxis])
            return
        # A row's draws must not depend on its neighbours. So all rows read the same drawn tables,
        # or else each starts the random numbers afresh.
        held = averaging.drawn_whole(ensemble, effort.draws, np.random.default_rng(effort.seed))

        def draw(coded: CodedEvidence) -> Floats:
            rng = np.random.default_rng(effort.seed)
            picked = (
                np.arange(effort.draws) if held else averaging.pick(ensemble, effort.draws, rng)
            )
            return normalised(averaging.draw(held or ensemble, picked, targets, coded, rng))

        most = max(BATCH_CELLS // (support.size * effort.draws), 1) if held else 1
        for places, within, draws in answer_rows(ensemble, rows.codes, rows.intervened, draw, most):
            for part in np.array_split(np.arange(len(places)), -(-len(places) // 1024)):
                some = places[part]
                yield some, Distribution(support, shares[:, some], draws[..., within[part]])

    def log_probability(self, rows: Rows) -> Floats:
        """Sum each row's missing cells out."""
        return np.minimum(log_probabilities(self.ensemble, rows.codes, rows.intervened), 0.0)

    def fillings(self, rows: Rows, variables: Sequence[int]) -> dict[int, Filling]:
        """Choose each row's states that are most probable together."""
        blank, cuts = rows.codes == MISSING, cut_cells(rows.codes, rows.intervened)
        logs = dict(sorted(cell_logs(self.ensemble, rows.codes, cuts, tuple(variables)).items()))
        impossible = np.zeros(len(rows.codes), dtype=bool)
        for v, each in logs.items():
            impossible[blank[:, v]] |= each.max(1) == -np.inf
        self._refuse_impossible(rows, impossible)
        codes, unproven = most_probable_fillings(self.ensemble, rows.codes, cuts, logs)
        if unproven.any():
            warn(
                f"In {counted(int(unproven.sum()), 'row')} too many fillings are about equally "
                "likely to try them all. The best one found is given, and it is a possible one."
            )
        states = {v: self.domain.variables[v].states for v in variables}
        return {
            v: Filling([states[v][k] for k in codes[blank[:, v], v]], normalised(logs[v], 1))
            for v in variables
        }

    def _refuse_impossible(self, rows: Rows, impossible: Bools) -> None:
        if not impossible.any():
            return
        row = int(impossible.argmax())
        cells = {
            v: Finding.of_code(self.domain.variables[v], code)
            for v, code in enumerate(rows.codes[row].tolist())
            if code != MISSING
        }
        do = {v: cells.pop(v) for v in [*cells] if cut_cells(rows.codes, rows.intervened)[row, v]}
        culprits = _culprits(self.ensemble, Evidence(self.domain, cells, do, {}))
        refusal = culprits.impossible(f"Row {rows.index[row]}")
        if (others := impossible.sum() - 1) > 0:
            raise BnpostError(
                f"{refusal} So have {others:,} more; log_probability gives each −inf."
            )
        raise refusal

    def most_probable(self, variables: Scope, evidence: Evidence, effort: Effort) -> BestStates:
        """Maximise by max-product elimination, and climb from there if the members differ."""
        asked = _Asked.of(self.ensemble, Targets(variables), [evidence], effort)
        coded = asked.coded
        asked.average(Targets(()))
        codes, proven = diagnosis.most_probable(asked.ensemble, variables, coded)
        states = dict(zip(variables, codes.tolist(), strict=True))
        # The first row holds the explanation, and the second only the evidence.
        soft = {
            v: indicator(np.array([code, MISSING]), self.domain.cards[v]) + coded.soft.get(v, 0.0)
            for v, code in states.items()
        }
        asked = replace(asked, coded=replace(coded, soft=soft, rows=2))
        logs = averaging.average(asked.ensemble, Targets(()), asked.coded)
        drawn = asked.draw(logs, Targets(()), whole=True)
        climbed = Note(
            "The explanation is the best found by climbing from those of a sample of the "
            "posterior's networks. It is not proven to be the most probable."
        )
        return BestStates(
            states,
            min(float(logs[0, 0] - logs[0, 1]), 0.0),
            np.exp(drawn[0, :, 0] - drawn[0, :, 1]),
            asked.notes if proven else (climbed, *asked.notes),
        )

    def variances(
        self, target: int, evidence: Evidence, effort: Effort
    ) -> tuple[list[Source], Notes]:
        """Give each row of each table its share."""
        asked = _Asked.of(self.ensemble, Targets((target,)), [evidence], effort)
        mixture, variables = asked.ensemble.mixture, self.domain.variables
        parts = diagnosis.split(asked.ensemble, target, asked.coded, asked.effort.draws, asked.rng)
        total = parts.between + sum(float(each.sum()) for each in parts.within.values())
        least, found = max(total * _LEAST_SHARE, 1e-28), []
        if parts.between > least:
            graphs = bool((mixture.members != mixture.members[0]).any())
            found.append(Source.between(parts.between, graphs, bool(mixture.versions.any())))
        seen = {v: int(codes[0]) for v, codes in asked.coded.seen.items()}
        for family, within in parts.within.items():
            child, parents = mixture.families[family]
            for index in map(tuple, np.argwhere(within > least)):
                codes = seen | dict(zip((v for v in parents if v not in seen), index, strict=True))
                shown = (v for v in self.domain.declared if v in parents)
                row = joined(
                    (equals(variables[v].name, variables[v].states[codes[v]]) for v in shown), 99
                )
                cases = parts.totals[family][index]
                found.append(Source(variables[child].name, row, cases, within[index]))
        note = Note(
            "The rows' variances are first-order estimates, rough for rows with very few cases."
        )
        return found, (note, *asked.notes)

    def replicates(
        self, count: int, size: int, rng: np.random.Generator, forced: Floats | None
    ) -> list[Codes]:
        """Draw each set of cases from a network of its own."""
        return [self.simulate(size, rng, forced) for _ in range(count)]

    def simulate(self, size: int, rng: np.random.Generator, forced: Floats | None = None) -> Codes:
        """Draw by forward sampling."""
        ensemble, mixture = self.ensemble, self.ensemble.mixture
        member = 0 if ensemble.known else rng.choice(len(mixture), p=mixture.weights)
        network = mixture.members[member], mixture.versions[[member]], np.zeros(size, np.int64)
        codes = None if forced is None else np.nan_to_num(forced, nan=MISSING).astype(np.int16)
        return weighting.forward(ensemble, *network, rng, drawn=not ensemble.known, forced=codes)[0]

    def panel(self) -> Simulator:
        """Give the page every member's tables."""
        return Simulator.of(__package__, *panel.packed(self.ensemble, self.seed))


@dataclass(frozen=True, eq=False)
class _Asked:
    """Rows of evidence, and as much of a posterior as the budget allows for them."""

    ensemble: Ensemble
    rows: Sequence[Evidence]
    coded: CodedEvidence
    effort: Effort
    rng: np.random.Generator
    notes: Notes = ()

    @classmethod
    def of(
        cls, ensemble: Ensemble, targets: Targets, rows: Sequence[Evidence], effort: Effort
    ) -> "_Asked":
        """Take fewer networks and draws if the tables are vast, with a note that says so."""
        coded = coded_evidence(rows)
        asked = cls(ensemble, rows, coded, effort, np.random.default_rng(effort.seed))
        if ensemble.known:
            return asked
        mixture = ensemble.mixture
        budget = budgets.QUESTION_CELLS * max(effort.draws / _USUAL_DRAWS, 1)
        members = averaging.graphs_of(ensemble).pruned(mixture.members, targets.variables, coded)
        cells = table_cells(ensemble, members, coded)

        kept, weights, count = np.arange(len(mixture)), mixture.weights, min(len(mixture), 4096)
        while count > _LEAST_MEMBERS and cells[np.unique(members[kept])].sum() > budget:
            count = max(count * 3 // 4, _LEAST_MEMBERS)
            kept, repeats = np.unique(mixture.evenly(count), return_counts=True)
            weights = repeats / count
        each = weights @ cells[members[kept]].sum(1)
        draws = min(max(int(budget / max(each, 1)), _LEAST_DRAWS), effort.draws)

        cuts = []
        if len(kept) < len(mixture):
            cuts.append(f"averages {len(kept):,} of the posterior's {len(mixture):,} networks")
            few = replace(
                mixture,
                members=mixture.members[kept],
                weights=weights,
                versions=mixture.versions[kept],
            )
            ensemble = replace(ensemble, mixture=few)
        if draws < effort.draws:
            cuts.append(f"takes {draws:,} of the {effort.draws:,} draws")
        if not cuts:
            return asked
        note = Note(
            f"The tables are so large that this answer {' and '.join(cuts)}, which adds Monte "
            "Carlo error.",
            advice=f"A draws= above {_USUAL_DRAWS:,} allows more work.",
        )
        warn(note)
        return replace(asked, ensemble=ensemble, effort=replace(effort, draws=draws), notes=(note,))

    def average(self, targets: Targets) -> Floats:
        """Return the predictive log P(targets, evidence) by (cell, row), or refuse the evidence."""
        logs = averaging.average(self.ensemble, targets, self.coded)
        if (barred := logs.max(axis=0) == -np.inf).any():
            raise _culprits(self.ensemble, self.rows[int(barred.argmax())]).impossible()
        return logs

    def draw(self, logs: Floats, targets: Targets, *, whole: bool = False) -> Floats:
        """Return draws by (cell, draw, row) of the answer whose average is `logs`."""
        ensemble, coded, drawn = self.ensemble, self.coded, logs[:, np.newaxis].copy()
        self.effort.refuse_if_large(logs.size)
        count, rng = self.effort.draws, self.rng
        held = averaging.drawn_whole(ensemble, count, deepcopy(rng)) if self.effort.paired else None
        ensemble, picked = (
            (held, np.arange(count)) if held else (ensemble, averaging.pick(ensemble, count, rng))
        )
        if self.effort.paired:  # Tables too vast to be shared must not share random numbers.
            rng = np.random.default_rng([self.effort.seed, zlib.crc32(logs.round(9).tobytes())])
        if not self.ensemble.known:
            drawn = averaging.draw(ensemble, picked, targets, coded, rng, whole=whole)
        varied = [v for v, codes in coded.seen.items() if len(codes) > 1]
        if varied and not whole and all(each.shape[1] == 1 for each in coded.soft.values()):
            # Where the answer does not involve what varies, only rounding differs between rows.
            members = averaging.relevant(ensemble, picked, targets, coded)
            unmoved = ~averaging.graphs_of(ensemble).mention(members, varied).any(1)
            drawn[:, unmoved] = drawn[:, unmoved, :1]
            if ensemble.known:
                logs[:] = drawn[:, 0]
        return drawn


def coded_evidence(rows: Sequence[Evidence]) -> CodedEvidence:
    """Code a variable that every row fixes as seen, and anything else that is said as soft."""
    seen, soft = {}, {}
    for v in sorted({v for row in rows for v in (*row.given, *row.do, *row.soft)}):
        logs = np.column_stack([_log_likelihood(row, v) for row in rows])
        logs = logs[:, :1] if (logs == logs[:, :1]).all() else logs
        if all(v in row.fixed for row in rows):
            seen[v] = logs.argmax(axis=0)
        else:
            soft[v] = logs
    return CodedEvidence(seen, soft, frozenset(rows[0].do), len(rows))


def _log_likelihood(evidence: Evidence, v: int) -> Floats:
    """Join all that is said of a variable, or refuse it if that contradicts itself."""
    logs = evidence.soft.get(v, np.zeros(evidence.domain.cards[v]))
    for finding in (each[v] for each in (evidence.given, evidence.do) if v in each):
        logs = logs + log(finding.states().astype(np.float64))
    if logs.max() == -np.inf:
        raise evidence.only([v]).impossible()
    return logs


def _culprits(ensemble: Ensemble, evidence: Evidence) -> Evidence:
    """Narrow impossible evidence down to some findings that cannot hold together."""
    suspects = {*evidence.given, *evidence.soft}
    for v in sorted(suspects) if len(suspects) <= _MOST_SUSPECTS else ():
        others = coded_evidence([evidence.only(suspects - {v})])
        if averaging.average(ensemble, Targets(()), others).item() == -np.inf:
            suspects.remove(v)
    return evidence.only(suspects)
