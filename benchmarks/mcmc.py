"""The structure sampler: against the exact posterior, and against itself on wide networks."""

import argparse
import itertools
import warnings

import common
import numpy as np
import pandas as pd

import bnpost as bp

TABLES = bp.BDeu(1)


def sampled(frame, seed, prior=TABLES):
    """Return the posterior at default settings, its seconds, and whether it warned."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bp.BnpostWarning)
        post, seconds = common.timed(bp.learn, frame, method="mcmc", seed=seed, prior=prior)
    return post, seconds, any(each.category is bp.BnpostWarning for each in caught)


def gap(first, second):
    return float((first.edge_probabilities() - second.edge_probabilities()).abs().max(axis=None))


def region(net, size, rng):
    """Choose variables that mostly hang together, so that there is structure to find."""
    chosen = [rng.choice(net.variables)]
    while len(chosen) < size:
        near = {b for edge in net.structure.edges for a, b in (edge, edge[::-1]) if a in chosen}
        chosen.append(rng.choice(sorted((near - set(chosen)) or set(net.variables) - set(chosen))))
    return chosen


def against_exact(options):
    sizes = itertools.cycle([11, 18, 14, 16])
    runs = itertools.product(options.names, options.cases or [200, 2000, 20_000])
    for seed, (name, cases) in enumerate(runs, options.seed):
        net, size = common.network(name, options.networks), next(sizes)
        frame = net.sample(cases, seed=seed)[region(net, size, np.random.default_rng(seed))]
        post, seconds, warned = sampled(frame, seed)
        yield {
            "network": name,
            "variables": size,
            "cases": cases,
            "largest error": f"{gap(post, bp.learn(frame, method='exact', prior=TABLES)):.3f}",
            "warned": warned,
            "seconds": f"{seconds:.0f}",
        }


def regressions(options):
    """Hold the sampler to the exact sum over full fits, on seven columns of some files."""
    for name, cases in itertools.product(options.names, options.cases or [400]):
        frame = pd.read_csv(name, sep="\t" if name.endswith(".tsv") else ",").dropna()
        frame = frame.sample(min(cases, len(frame)), random_state=options.seed).iloc[:, -7:]
        post, _, warned = sampled(frame, options.seed, bp.Regression())
        exact = bp.learn(frame, method="exact")
        links = post.adjacency_probabilities() - exact.adjacency_probabilities()
        yield {
            "table": name.rpartition("/")[2],
            "cases": len(frame),
            "quick score": any("quick" in each for each in post.notes),
            "largest error of an edge": f"{gap(post, exact):.3f}",
            "of a link": f"{links.abs().max(axis=None):.3f}",
            "warned": warned,
        }


def between_seeds(options):
    for name, cases in itertools.product(options.names, options.cases or [1000, 20_000]):
        frame = common.network(name, options.networks).sample(cases, seed=options.seed)
        posts, seconds, warned = zip(
            *(sampled(frame, seed) for seed in range(options.seeds)), strict=True
        )
        apart = max(post.diagnostics.attrs["edge_disagreement"] for post in posts)
        yield {
            "network": name,
            "cases": cases,
            "gap between seeds": f"{gap(posts[0], posts[-1]):.3f}" if options.seeds > 1 else "",
            "gap between chains": f"{apart:.3f}",
            "R-hat": f"{max(post.diagnostics.r_hat.max() for post in posts):.3f}",
            "warned": any(warned),
            "seconds": ", ".join(f"{each:.0f}" for each in seconds),
        }


def main():
    studies = {"exact": against_exact, "seeds": between_seeds, "regression": regressions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("names", nargs="+", help="networks in the folder, random50, or tables")
    parser.add_argument("--networks", help="a folder of BIF files")
    parser.add_argument("--cases", type=int, nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=2, help="runs compared by the study 'seeds'")
    options = parser.parse_args()
    bp.learn(common.generated(6, 0).sample(100, seed=0), method="mcmc", prior=bp.BDeu(1))  # compile
    print(common.hardware())
    common.print_table(list(studies[options.study](options)))


if __name__ == "__main__":
    main()
