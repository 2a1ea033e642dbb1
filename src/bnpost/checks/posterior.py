"""Check a network's posterior, given its best structure."""

import numpy as np
from scipy.special import expit

from bnpost.backends import pymc_sampling
from bnpost.checks import exact, smc
from bnpost.checks.claims import Claims
from bnpost.checks.comparison import Comparison, Outcome, Sampled, compare
from bnpost.checks.likelihood import MAX_TERMS, Likelihood
from bnpost.checks.selection import MAX_STICKS, Selection
from bnpost.conjugate.dirichlet import others
from bnpost.core.arrays import Floats, Ints
from bnpost.families.state import PosteriorState
from bnpost.families.tables.dense import table_evidence
from bnpost.families.tables.parameters import ensemble
from bnpost.inference.draws import log_dirichlet

_CLAIM_PAIRS = 4000

TOO_LARGE = (
    "PyMC cannot sum out the missing cells here: the limits are "
    f"{MAX_TERMS:,} terms and {MAX_STICKS:,} free probabilities in the rows that they touch."
)


def check(state: PosteriorState, *, rows: int, draws: int, seed: int) -> Outcome:
    """Compare up to `rows` table rows with PyMC's draws, and run the exact checks."""
    rng = np.random.default_rng(seed)
    selection = Selection.of(Likelihood.of(state), rows, rng)
    likelihood = selection.likelihood
    if not selection.names and not likelihood.summed:
        return Outcome((), None, (TOO_LARGE, "The sampler's own diagnostics are the only guide."))
    if not selection.names:
        return Outcome((), None, ("No table has an unknown probability that PyMC could sample.",))

    samples = pymc_sampling.sample(selection.sticks(), draws=draws, rng=rng)
    closed = state.cases is None or state.cases.complete
    # Without the sums, only tables that no blank cell touches are left, and they have closed forms.
    drawn = not closed and likelihood.summed
    claims = _drawn_claims(state, selection, rng) if drawn else _closed_claims(state, selection)
    sampled = Sampled(selection.names, claims, selection.log_odds(samples.log_cells))
    diagnostics = state.learned.diagnostics
    converged = not drawn or diagnostics is None or diagnostics.converged
    comparisons = compare(sampled, converged=converged)
    notes = [*samples.notes, *selection.notes(), *_scope(state, likelihood, drawn, converged)]
    if closed:
        evidence = _against_smc(likelihood, selection, rng)
        notes += [] if evidence else [smc.UNSUITED]
        comparisons += [*evidence, exact.evidence(state, likelihood)]
    if closed and state.cases is not None:
        comparisons += exact.parameters(state, likelihood)
    comparisons += exact.answers(state, likelihood, rng) if likelihood.summed else []
    return Outcome(tuple(comparisons), sampled, tuple(notes))


def _parameters(state: PosteriorState, selection: Selection) -> list[tuple[Floats, Ints]]:
    """Return each sampled row's Dirichlet parameters by version, and each member's version."""
    held, found = ensemble(state, best=True), []
    for child, row in selection.sampled:
        given = {v: np.array([k]) for v, k in selection.likelihood.given((child, row)).items()}
        values, _ = held.rows(held.mixture.members[0, child], given)
        found.append((values[:, 0], held.mixture.versions[:, child]))
    return found


def _closed_claims(state: PosteriorState, selection: Selection) -> Claims:
    rows = [versions[used[0]] for versions, used in _parameters(state, selection)]
    alpha, beta = np.concatenate(rows), np.concatenate([others(row) for row in rows])
    return Claims.of_betas(alpha[selection.cells], beta[selection.cells])


def _drawn_claims(state: PosteriorState, selection: Selection, rng: np.random.Generator) -> Claims:
    """Describe a posterior that was itself sampled, which has a Monte Carlo error of its own."""
    best, diagnostics = state.learned.best, state.learned.diagnostics
    members = np.tile(rng.choice(len(best), _CLAIM_PAIRS, p=best.weights), 2)
    parameters = _parameters(state, selection)
    rows = [log_dirichlet(versions[used[members]], rng, 1) for versions, used in parameters]
    log_odds = selection.log_odds(np.hstack(rows))
    # Only the spread between completions of the cases carries the sampler's error. Its share is
    # the correlation of two draws from one completion, here with a margin for its own error.
    first, second = np.split(expit(log_odds), 2, axis=1)
    within = np.mean((first - second) ** 2, axis=1) / np.maximum(2 * first.var(axis=1), 1e-300)
    between = np.clip(1.05 - within, 0.05, 1)
    # The members no longer say which chain they came from, so all get the slowest trace's ESS.
    ess = np.inf if diagnostics is None else np.clip(diagnostics.ess.min(), 1, 1000)
    return Claims.of_draws(log_odds, 1 / (between / ess + (1 + between) / len(members)))


def _against_smc(
    likelihood: Likelihood, selection: Selection, rng: np.random.Generator
) -> list[Comparison]:
    """Check the evidence of the fullest row that suits SMC, if any does."""
    rows = {row: likelihood.row(row) for row in selection.sampled}
    for (child, row), (alpha, counts) in sorted(rows.items(), key=lambda each: -each[1][1].sum()):
        if smc.suits(alpha, counts):
            name = f"the cases of {likelihood.spell(child, likelihood.given((child, row)))}"
            claimed = table_evidence(counts[np.newaxis], alpha[np.newaxis])
            return [smc.compare_evidence(name, claimed, alpha, counts, rng)]
    return []


def _scope(
    state: PosteriorState, likelihood: Likelihood, drawn: bool, converged: bool
) -> list[str]:
    said = {
        "The check is of the best structure's tables, not of the probabilities of structures.": (
            state.learned.method != "given"
        ),
        "The cases are not held, so PyMC was given the posterior's own counts.": (
            state.cases is None
        ),
        "PyMC summed out the unseen cells. The posterior was itself sampled, and the errors allow "
        "for that. Its evidence is an approximation, and was not checked.": drawn,
        f"{TOO_LARGE} So only the tables whose variables have no missing cell were checked.": (
            not likelihood.summed
        ),
        f"For {likelihood.borrowed:,} of the tables the prior was too costly to work out a second "
        "time, so PyMC was given the posterior's own pseudo-counts.": likelihood.borrowed > 0,
        "The posterior's own chains did not converge, so no comparison with PyMC decides "
        "anything.": not converged,
    }
    return [sentence for sentence, applies in said.items() if applies]
