"""The calibration of intervals and of edge probabilities.

Each trial draws a structure and its tables from the prior, then cases, and asks one question at
random. A calibrated 95% interval holds the true answer in 95% of the trials.
"""

import argparse
import itertools

import common
import numpy as np
import pandas as pd

import bnpost as bp

NAMES = ["A", "B", "C", "D"]
PAIRS = list(itertools.permutations(range(len(NAMES)), 2))
BANDS = [0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1]


def random_graph(rng):
    """Draw an adjacency matrix uniformly from the acyclic ones, which are the nilpotent ones."""
    while True:
        matrix = (rng.random((len(NAMES),) * 2) < 0.5) & ~np.eye(len(NAMES), dtype=bool)
        if not np.linalg.matrix_power(matrix, len(NAMES)).any():
            return matrix


def random_joint(graph, ess, rng):
    """Draw binary tables from BDeu(ess), and multiply them out."""
    operands = []
    for child, column in enumerate(graph.T):
        parents = np.flatnonzero(column).tolist()
        alphas = np.full(2, ess / 2 ** (len(parents) + 1))
        operands += [rng.dirichlet(alphas, (2,) * len(parents)), [*parents, child]]
    return np.einsum(*operands, range(len(NAMES)))


def trial(seed, rows, options):
    """Return whether each interval holds the truth, and each edge's probabilities and presence."""
    rng = np.random.default_rng([options.seed, seed, rows])
    graph = random_graph(rng)
    joint = random_joint(graph, options.ess, rng)
    cells = pd.DataFrame(itertools.product([0, 1], repeat=len(NAMES)), columns=NAMES)
    cases = bp.read_cases(
        cells.assign(n=rng.multinomial(rows, joint.ravel())),
        counts="n",
        states={name: [0, 1] for name in NAMES},
    )
    post = bp.learn(cases, prior=bp.BDeu(options.ess), seed=seed)
    target, given = PAIRS[rng.integers(len(PAIRS))]
    pair = np.einsum(joint, range(len(NAMES)), [given, target])[1]
    held = {}
    for name, each in {"averaged": post, "best structure": post.select(1)}.items():
        answer = each.query(NAMES[target], given={NAMES[given]: 1}, draws=options.draws)
        held[name] = answer.lower[1] <= pair[1] / pair.sum() <= answer.upper[1]
    edges, best = post.edge_probabilities().to_numpy(), post.best.edges
    return held, [(edges[a, b], (NAMES[a], NAMES[b]) in best, graph[a, b]) for a, b in PAIRS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--cases", type=int, nargs="+", default=[50, 500])
    parser.add_argument("--ess", type=float, default=1.0)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    coverage, calibration = [], []
    for rows in options.cases:
        held, edges = zip(*(trial(i, rows, options) for i in range(options.trials)), strict=True)
        shares = pd.DataFrame(held).mean()
        errors = np.sqrt(shares * (1 - shares) / options.trials)
        coverage.append(
            {"cases": rows} | {k: f"{shares[k]:.1%} ± {errors[k]:.1%}" for k in shares.index}
        )
        table = pd.DataFrame(itertools.chain(*edges), columns=["stated", "in_best", "present"])
        bands = np.digitize(table.stated, BANDS[1:-1])
        groups = [
            (f"probability {BANDS[band]} to {BANDS[band + 1]}", group, group.stated.mean())
            for band, group in table.groupby(bands)
        ]
        groups += [("in the best structure", table[table.in_best], 1.0)]
        groups += [("not in the best structure", table[~table.in_best], 0.0)]
        calibration += [
            {"cases": rows, "edges": label, "count": len(group)}
            | {"stated": f"{stated:.3f}", "present": f"{group.present.mean():.3f}"}
            for label, group, stated in groups
        ]
    print(f"How often a 95% interval holds the truth, in {options.trials:,} trials:\n")
    common.print_table(coverage)
    common.print_table(calibration)


if __name__ == "__main__":
    main()
