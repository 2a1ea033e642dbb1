"""Linear-Gaussian networks under BGe: agreement with R's bnlearn, calibration, and speed.

Times are CPU seconds on one thread, after a small run that compiles and imports.
"""

import argparse
import itertools
import resource
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import common
import joblib
import numpy as np
import pandas as pd
from calibration import NAMES, PAIRS, random_graph
from scipy import stats
from search import distance
from threadpoolctl import threadpool_limits

import bnpost as bp

PRIOR = bp.BGe()


def generated(size, rows, seed):
    """Return standardised cases and their graph: up to three parents, and slopes of ±0.3 to 1."""
    rng = np.random.default_rng([seed, size])
    order, columns, edges = [f"X{i:04}" for i in rng.permutation(size)], {}, []
    noise = np.random.default_rng([seed, size, rows])
    for place, name in enumerate(order):
        column = noise.standard_normal(rows)
        for parent in rng.choice(place, min(place, rng.integers(4)), replace=False):
            column += rng.choice([-1, 1]) * rng.uniform(0.3, 1) * columns[order[parent]]
            edges.append((order[parent], name))
        columns[name] = (column - column.mean()) / column.std(ddof=1)
    return pd.DataFrame(columns).sort_index(axis=1), edges


def cpu(function, *arguments, **options):
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def bnlearn(options, *arguments):
    """Return the lines that gaussian.R prints, or None if it used up its CPU seconds."""
    limit = options.timeout
    done = subprocess.run(
        [options.rscript, Path(__file__).with_suffix(".R"), *arguments],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (limit, limit)),
    )
    if done.returncode == -9:  # The signal that the limit sends.
        return None
    done.check_returncode()
    return done.stdout.splitlines()


def agreement(options, folder):
    """Score random graphs with both tools, and complete graphs, which are all equivalent."""
    bnlearn(options, "export", folder / "gaussian.test.csv")
    rng = np.random.default_rng(options.seed)
    for path in [*options.tables, folder / "gaussian.test.csv"]:
        frame = pd.read_csv(path)
        complete = [
            list(itertools.combinations(rng.permutation(list(frame)), 2)) for _ in range(50)
        ]
        graphs = [[edge for edge in each if rng.random() < 0.5] for each in complete]
        lines = (
            "".join(f"[{v}|{':'.join(a for a, b in edges if b == v)}]" for v in frame)
            for edges in graphs
        )
        (folder / "graphs").write_text("\n".join(lines).replace("|]", "]") + "\n")
        for standardize in (False, True):
            theirs = (frame - frame.mean()) / frame.std() if standardize else frame
            theirs.to_csv(folder / "cases.csv", index=False)
            expected = bnlearn(options, "score", folder / "cases.csv", folder / "graphs")
            prior, cases = bp.BGe(standardize=standardize), bp.read_cases(frame)
            found = np.array([bp.log_evidence(g, cases, prior=prior) for g in graphs + complete])
            yield {
                "table": path.stem,
                "standardize": standardize,
                "largest gap to bnlearn": np.abs(found[:50] - np.float64(expected)).max(),
                "largest gap among equivalent graphs": np.ptp(found[50:]),
            }


def trial(seed, rows, missing):
    """Draw a network from BGe's defaults, where t = ½, and say which intervals hold the truth."""
    rng = np.random.default_rng([*seed, rows])
    graph = random_graph(rng).T
    sd = np.sqrt(0.5 / rng.chisquare(3 + graph.sum(axis=1)))
    slopes = graph * rng.normal(0, sd[:, np.newaxis] / np.sqrt(0.5), graph.shape)
    paths = np.linalg.inv(np.eye(len(sd)) - slopes)
    mean, root = paths @ rng.normal(0, sd), paths * sd
    *values, case = mean + rng.standard_normal((rows + 1, len(sd))) @ root.T
    frame = pd.DataFrame(values, columns=NAMES)
    post = bp.learn(frame.mask(rng.random(frame.shape) < missing), prior=bp.BGe(standardize=False))

    (y, x), covariance = PAIRS[rng.integers(len(PAIRS))], root @ root.T
    slope = covariance[y, x] / covariance[x, x]
    spread = np.sqrt(covariance[y, y] - slope * covariance[y, x])
    truth = stats.norm(mean[y] + slope * (case[x] - mean[x]), spread)
    answer = post.query(NAMES[y], given={NAMES[x]: case[x]}, draws=1000)
    above = answer.probability_in(pd.Interval(cut := values[0][y], np.inf))
    effect = post.effect(NAMES[y], cause=NAMES[x], baseline=0, to=1, draws=1000).means.iloc[0]
    low, high = answer.prediction_interval()
    held = effect["lower"] - 1e-9 <= paths[y, x] <= effect["upper"] + 1e-9
    return {
        "mean": answer.mean.lower <= truth.mean() <= answer.mean.upper,
        "probability of a range": above.lower <= truth.sf(cut) <= above.upper,
        "next case": low <= case[y] <= high,
        "effect per unit": held,
    }


def calibration(options, folder):
    for rows, missing in ((50, 0), (500, 0), (200, 0.2)):
        count = options.trials // (4 if missing else 1)
        held = pd.DataFrame(trial((options.seed, i), rows, missing) for i in range(count))
        shares = {name: f"{share:.1%}" for name, share in held.mean().items()}
        yield {"cases": rows, "missing": f"{missing:.0%}", "trials": count} | shares


def search(options, folder):
    for size in options.widths:
        frame, truth = generated(size, options.cases, options.seed)
        frame.to_csv(folder / "cases.csv", index=False)
        best, ours = cpu(bp.search, frame, prior=PRIOR)
        cases = bp.read_cases(frame)
        for tool in options.tools:
            row = {"variables": size, "tool": tool}
            if tool == "bnpost":
                edges, seconds = best.edges, ours
            elif lines := bnlearn(options, tool, folder / "cases.csv"):
                edges, seconds = [tuple(line.split()) for line in lines[1:]], float(lines[0])
            else:
                yield row | {"CPU s": f"over {options.timeout}"}
                continue
            found, true = (bp.log_evidence(each, cases, prior=PRIOR) for each in (edges, truth))
            yield row | {
                "CPU s": seconds,
                "bnpost's time ÷ this": ours / seconds,
                "log evidence − generating": f"{found - true:+,.1f}",
                "distance": distance(frame.columns, edges, truth),
            }


def posteriors(options, folder):
    sparse = {"structure_prior": bp.StructurePrior(sparse=True)}
    runs = (20, "exact", {}), (20, "mcmc", {}), (100, "mcmc", {}), (100, "mcmc", sparse)
    for size, method, more in runs:
        frame, truth = generated(size, options.cases, options.seed)
        post, seconds = cpu(bp.learn, frame, prior=PRIOR, method=method, **more)
        links, asking = cpu(post.edge_probabilities)
        row = {"variables": size, "method": method, "sparse": bool(more), "CPU s": seconds + asking}
        if method == "exact":
            exact = links
        elif size == 20:
            row["largest gap to exact"] = float((links - exact).abs().max(axis=None))
        if method == "mcmc":
            row |= post.diagnostics.attrs
        likely = (links + links.T) > 0.5
        true = sum(likely.loc[edge] for edge in truth)
        yield row | {
            "true links above ½": f"{true} of {len(truth)}",
            "others above ½": int(likely.sum(axis=None) // 2 - true),
        }


def cases(options, folder):
    """Time the one pass alone, as the evidence of the empty graph, and then with a search."""
    for rows in (1_000, 100_000, 1_000_000):
        frame = generated(50, rows, options.seed)[0]
        (parts := folder / str(rows)).mkdir()
        for at in range(0, rows, 100_000):
            frame[at : at + 100_000].to_parquet(parts / f"{at}.parquet")
        held = {"frame": frame} if rows < 1_000_000 else {}
        for name, data in (held | {"Parquet folder": parts}).items():
            reading = cpu(bp.log_evidence, [], data, prior=PRIOR)[1]
            whole = cpu(bp.search, data, prior=PRIOR)[1]
            yield {
                "cases": rows,
                "from": name,
                "reading, s": reading,
                "reading and search, s": whole,
            }


PARTS = {each.__name__: each for each in (agreement, calibration, search, posteriors, cases)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=list(PARTS))
    add("--tables", nargs="+", type=Path, default=[], help="more CSV files to score with bnlearn")
    add("--widths", nargs="+", type=int, default=[50, 200, 1000])
    add("--tools", nargs="+", choices=["bnpost", "hc", "tabu"], default=["bnpost", "hc", "tabu"])
    add("--cases", type=int, default=1000)
    add("--trials", type=int, default=1000)
    add("--rscript", default="Rscript", help="the Rscript that has bnlearn")
    add("--timeout", type=int, default=150, help="CPU seconds allowed to each run of bnlearn")
    add("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bp.BnpostWarning)
    print(f"{common.hardware()}\n")
    with (
        tempfile.TemporaryDirectory() as folder,
        joblib.parallel_config(n_jobs=1),
        threadpool_limits(1),
    ):
        small = generated(6, 100, 0)[0]
        for method in ("orders", "hill-climb"):
            bp.search(small, prior=PRIOR, method=method)
        for method in ("exact", "mcmc") if "posteriors" in options.only else ():
            bp.learn(small, prior=PRIOR, method=method).edge_probabilities()
        for name in options.only:
            common.print_table(PARTS[name](options, Path(folder)))


if __name__ == "__main__":
    main()
