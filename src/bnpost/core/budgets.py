"""How much work each stage may take, and the cost models that count it.

Work is counted by formula and never by a clock, so that a seed repeats. Unless a comment says
otherwise, it is in seconds of one core of the machine in docs/benchmarks.md. Changing a number here
can change seeded results. Limits that lead to a refusal lie beside the code that refuses.

The budgets are choices of how long a user should wait. The cost models have round constants,
and the timings that they were set from are not on record. "Timed at" gives one thread's real time
over the estimate, from benchmarks/budgets.py. A model without it has not been timed on its own.
"""

import numpy as np

from bnpost.core.arrays import Floats, Ints

# Budgets: the choice of method.

EXACT_POSTERIOR = 60.0  # on two cores: what "auto" gives to the exact posterior
EXACT_REGRESSION = 3.0  # the same, where every family is fitted
EXACT_POSTERIOR_BYTES = 2**31  # and the memory that it gives
EXACT_OPTIMUM = 1.0  # on two cores: what "auto" gives to the proof of the best structure
HILL_CLIMB_PASS = 1.0  # one pass of a search's closing hill climb, past which it is skipped
GAUSSIAN_HILL_CLIMB_PASS = 0.15  # less, since the search before it takes little
GAUSSIAN_KICKS = 600  # per walker and round: scores are cheap, and kicks would take all the time

# Budgets: sampling structures.

MCMC, WIDE_MCMC = 28.0, 90.0  # four chains with their search and warm-up; see `mcmc`
MCMC_SEARCH_SHARE, MCMC_WARM_UP_SHARE = 0.1, 0.3  # of that, gone at most after each stage
CORRECTING = 3.0  # the full fits that correct a regression's quick score
NEIGHBOURS = 3.0  # the surcharge for large families, in ranking the neighbours of the best graphs
RESCORING = 1.0  # the full fits of the leading structures that a quick score found


def mcmc(variables: int) -> float:
    """Return the work that sampling may take, unless more draws are asked for."""
    return MCMC if variables <= 40 else WIDE_MCMC


# Budgets: tables with missing cells.

EM = 20.0  # one run of EM, and likewise the tournament of its starts
STRUCTURAL_EM_CLIMB = 10.0  # the hill climb that follows structural EM
GIBBS_RUN, JOINT_RUN = 3.0, 1.5  # the aims if chains agree at once: for one DAG, and over DAGs
GIBBS_DRAW = 5e-5  # the least for one kept draw: cheaper sweeps are thinned
EXACT_DAG_STEP = 0.02  # one exact draw of a DAG given a completion
RANKING = 2.0  # the evidences of the leading structures
# The shares of `mcmc` for structural EM, the candidate parent sets, the chains, and the best
# structure's tables.
JOINT_START_SHARE, JOINT_CANDIDATES_SHARE = 0.1, 0.08
JOINT_CHAINS_SHARE, JOINT_BEST_SHARE = 0.65, 0.05

# Budgets: numbers with missing cells.

IMPUTATION = 12.0  # the fits of chained equations

# Budgets: questions.

REFINING = 1e-3  # Hamiltonian moves for one draw of a regression, past which it stays normal
REVERSING = 1.0  # the fits that vary the directions of a regression's drawn graphs
DRAWING = 6.0  # the fits behind a posterior's drawn networks
WEAK_LINKS = 30.0  # the fewest of those, past which a model has only its strongest weak links
QUESTION = 2.0  # one question to multivariate normals, past which it takes fewer draws
QUESTION_CELLS = 2**28  # of tables, for an average and as many for its draws: ten seconds each
EXPLANATION_CELLS = 2**24  # joint states × members, up to which every explanation is tried
# The multiplications and the tables up to which pgmpy is given a query. It checks no size itself,
# and its time grows with the square of the variables.
PGMPY_PRODUCTS, PGMPY_TABLES = 2**21, 300

# Budgets: checks and reports.

RELEARNING = 6.0  # learning the structure again, over all the folds of a report
REFITTING = 6.0  # fitting local models one by one, over all the folds of a report
BASELINE_CELLS = 2e6  # rows × variables × classes of a linear baseline, past which rows are thinned
REPLICATE_STEPS = 3e7  # of about a nanosecond, for one replicate of the cases in a check of fit
# Leapfrog steps for each draw that is asked for, the warm-up included: what a regression usually
# takes, and what a chain over the rows of tables may take.
STEPS_PER_DRAW, TABLE_NUTS_STEPS_PER_DRAW = 8, 60
PROFILES, WIDE_PROFILES = 14, 8  # variables that a report asks its target across; see `profiles`
COMPARED_EDGES = 200  # of a network, past which its report looks for no examples
PANEL_ORDERING = 10**7  # members × variables², past which a panel orders only some members


def profiles(variables: int) -> int:
    """Return how many variables a report asks about. The more there are, the more each costs."""
    return PROFILES if variables <= 40 else WIDE_PROFILES


# Budgets: one compiled job, which Ctrl-C waits for.

CHAIN_JOB, EM_JOB, SCORING_JOB = 0.4, 0.1, 0.05


# Cost models: scores.


def bitset_scoring(cells: Floats, members: Ints, rows: int, words: float, columns: int) -> Floats:
    """Estimate counting each family's cells against so many states, on bitsets of `words`.

    Timed at 0.6 to 1.6 of this.
    """
    counted = 4 * np.minimum(cells, rows) + np.minimum(cells * words, rows) / 2
    return np.asarray(1e-9 * columns * counted + 1e-8 * members * words + 5e-7)


def sparse_term(members: int, card: float, variables: int, rows: int) -> float:
    """Estimate, on two cores, the BDeu or K2 term of one set of variables.

    Timed at 0.8 to 1.2 of this.
    """
    # A set's entries also tell apart the variables after its last, variables / members or so.
    entries: float = card**members * card ** min(2 * variables / members - 2, 40)
    return 3e-7 + 4e-9 * min(rows, entries)


def dense_term(members: int, card: float, variables: int, rows: int) -> float:
    """Estimate the BDe term of one set: an inference, a count, and its table.

    Timed at 0.9 to 1.0 of this.
    """
    return 5e-5 * variables + 5e-9 * members * rows + 2e-8 * card**members


def gaussian_terms(variables: int, patterns: int) -> float:
    """Estimate the BGe score of every family, from each pattern's determinants.

    Timed at 0.3 of this.
    """
    return 2.0**variables * (1e-7 * patterns + 1e-8 * variables)


# Cost models: structures.


def best_dag(variables: int, scoring: float) -> float:
    """Estimate, on two cores, the proof of the best DAG: `scoring`, then n² 2ⁿ steps.

    Timed at 0.05 to 0.6 of this.
    """
    return 0.2 + scoring + 5e-10 * variables**2 * 2.0**variables


def dag_sums(variables: int) -> float:
    """Estimate, on two cores, the sums over all DAGs and the draws.

    The passes over 3ⁿ terms are several times quicker than this if the cases show clear
    dependences, and several times slower if they show none. Timed at 0.1 to 0.3 of this.
    """
    return 1.0 + 2.5e-9 * 3.0**variables + 2e-9 * variables**2 * 2.0**variables


ENUMERATION = 0.1  # weighing every DAG of a few variables


def widening(scores: int, candidates: int) -> float:
    """Estimate sifting the scores of added parents, and merging the best with the candidates."""
    return 1e-7 * (scores + 2 * candidates)


def order_search_round(walkers: int, kicks: int, variables: int, candidates: int) -> float:
    """Estimate a round of moves, each over one variable's candidates and its places.

    Timed at 1.0 of this.
    """
    return 4e-8 * walkers * (kicks + variables) * (candidates / variables + 4 * variables)


def block_moves(steps: int, candidates: int, subsample: int) -> float:
    """Estimate block Gibbs moves from the steps that they count, with their subsampling.

    Timed at 0.8 of this.
    """
    return 1.5e-9 * steps + 1e-4 + 4e-9 * candidates + 5e-8 * subsample


def hill_climb_pass(variables: int, paths: float) -> float:
    """Estimate pgmpy's listing of moves: a test for each pair, and `paths` walked.

    Timed at 1.0 to 1.1 of this.
    """
    return 1.5e-5 * variables**2 + 2e-6 * paths


# Cost models: tables with missing cells.

INTERPRETED = 300  # how many times slower plain Python is than a kernel


def circuit_pass(program: int, terms: int, cells: int) -> float:
    """Estimate a pass over a circuit of so many integers, products and table cells.

    Timed at 0.9 to 1.0 of this.
    """
    return 5e-9 * (program + 4 * terms + 6 * cells + 200)


def gibbs_sweep(circuit: float, cells: int, slots: int, gaps: int) -> float:
    """Estimate a sweep: a pass, a count of filled `cells`, and collapsed draws of `gaps`.

    Timed at 1.1 to 1.3 of this.
    """
    return circuit + 5e-9 * (cells + 10 * slots + 40 * gaps)


def em_evidence(circuit: float, hidden: bool) -> float:
    """Estimate scoring one DAG by EM, in passes. A hidden variable needs many starts.

    Timed at 0.4 to 0.6 of this.
    """
    return 5e-3 + circuit * (3000 if hidden else 100)


def exact_dag_step(variables: int, scoring: float) -> float:
    """Estimate an exact draw of a DAG: `scoring` a completion, then 3ⁿ terms."""
    return 1e-3 + 3e-8 * 3.0**variables + scoring


def candidate_dag_step(scoring: float, moves: float, cells: int) -> float:
    """Estimate a step among candidates: `scoring` them, the `moves`, and packing the `cells`."""
    return scoring + (moves + 5e-9 * cells)


def joint_step(variables: int, sweeps: int, sweep: float, gaps: int, dag_step: float) -> float:
    """Estimate a step over cells and DAG: laying the tables out, the sweeps, and the DAG's draw."""
    return 1e-4 * variables + sweeps * (4e-7 * gaps + sweep) + dag_step


REWIRING = 2e-3  # the Metropolis-Hastings move of one variable's edges and cells


# Cost models: questions and checks.

LEAPFROG_STEP = 1e-4  # in PyMC, apart from the density's own arithmetic


def refining(draws: int, rows: int, features: int, predictors: int, states: int) -> float:
    """Estimate sixteen gradients of a regression for states, in each draw."""
    return 16 * (2e-4 + draws * rows * (6e-11 * features * predictors + 5e-9 * states + 4e-9))


def regression_fit(rows: int, terms: int, states: int, blocks: int, levels: int) -> float:
    """Estimate a fit with so many terms in each block. A number counts as having no states."""
    solving = blocks * (1e-10 * terms**2 * (terms + 2 * levels) + 1e-6 * terms + 2e-7 * levels)
    products = rows * (blocks * terms * (2e-11 * terms + 1e-9) + 1e-8 * states + 3e-8)
    return 3e-4 + (7 * (products + solving) if states else 2 * products + 4 * solving)


def gaussian_fit(parents: int, rows: int) -> float:
    """Estimate one linear regression, which sums `rows` if it has no scatter at hand.

    Timed at 0.5 to 0.8 of this.
    """
    return 1.5e-4 + 1e-8 * rows * (parents + 8)


def gaussian_conditioning(variables: int, targets: int, findings: int, rows: int) -> float:
    """Estimate conditioning one drawn multivariate normal on rows of values.

    Timed at 0.5 of this.
    """
    both = targets + findings
    covariances = both * variables * (8 + findings / 10)
    return 3e-6 + 1e-9 * (covariances + findings**3 / 4 + rows * both * (findings + 30))


def truncated_sampling(samples: int, answers: int, ranges: int, targets: int) -> float:
    """Estimate one draw's samples of the findings that are ranges, and the answers under each."""
    return 2e-7 * samples * answers * (1 + 2 * ranges / targets)


def table_leapfrog_step(sticks: int, factors: int, states: float) -> float:
    """Estimate a step over table rows, in steps of a small model: some 70 microseconds each."""
    return 1 + sticks / 400 + factors * states / 2 / 4000


def replicated_cases(variables: int, states: int, measured: bool) -> int:
    """Return the cases that one replicate can draw, and count in pairs of states, in its budget."""
    steps = (1200 if measured else 10) * variables
    fewest = int(np.clip(REPLICATE_STEPS / steps, 200, 1000))
    return max(fewest, int(REPLICATE_STEPS / (steps + states**2 / 64)))
