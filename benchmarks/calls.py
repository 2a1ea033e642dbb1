"""Time `learn`, a query, a saved posterior and `predict_values`, beside an earlier release.

Each table and source gets a process of its own, which first learns a small table so that no timed
call pays for imports. A name such as 200000x10 is a generated table of mixed columns.

    python benchmarks/calls.py DATA_FOLDER [RELEASE_SRC] [--tables student acic 200000x10]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import common
import numpy as np
import pandas as pd

import bnpost as bp
from reports import ROOT, TABLES


def generated(rows, columns):
    """Curves and products of earlier columns. Every third column is cut into three labels."""
    rng, values = np.random.default_rng(0), []
    for place in range(columns):
        a, b = (values[k] for k in rng.integers(place, size=2)) if place else (0, 0)
        values.append(np.tanh(a) + 0.4 * b + 0.2 * a * np.tanh(b) + rng.normal(size=rows))
    table = pd.DataFrame({f"x{k}": each for k, each in enumerate(values)})
    cut = {name: pd.qcut(table[name], 3, list("abc")).astype(str) for name in table.columns[1::3]}
    return table.assign(**cut)


def read(name, folder):
    """Return a table, and the name of its target."""
    if name[0].isdigit():
        return (table := generated(*map(int, name.split("x")))), table.columns[-1]
    if name == "acic":
        x, own = (pd.read_csv(folder / f"causal/acic2016_{k}.csv.gz") for k in ("x", "zymu_1"))
        return x.join(own[["z", "y"]]), "y"
    file, target = TABLES[name]
    return pd.read_csv(folder / file, sep="\t" if file.endswith(".tsv") else ","), target


def measured(name, options):
    """Yield the seconds of each call that is asked for."""
    for method in ("exact", "mcmc"):
        bp.learn(generated(100, 3), prior=bp.Regression(), method=method).query(
            "x2", given={"x0": 0}
        )
    table, target = read(name, options.data)
    post, seconds = common.timed(bp.learn, table, prior=bp.Regression())
    yield "learn", seconds
    yield "chains agree", not any("chains disagree" in each for each in post.notes)
    others = table[[each for each in post.variables if each != target]].dropna()
    given = [others.iloc[k, :2].to_dict() for k in range(6)]
    if "query" in options.calls:
        times = [common.timed(post.query, target, given=each)[1] for each in given]
        yield from {"first query": times[0], "query": np.median(times[1:])}.items()
    if "predict" in options.calls and table[target].nunique() > 10:
        rows = others.sample(100_000, replace=True, random_state=0)
        yield "predict_values", common.timed(post.predict_values, rows, target)[1]
    if "saved" in options.calls:
        with tempfile.TemporaryDirectory() as scratch:
            yield "save", common.timed(post.save, path := Path(scratch, "saved.bnpost"))[1]
            flags = [f"--given={name}={value}" for name, value in given[0].items()]
            command = [sys.executable, "-m", "bnpost", "query", path, target, *flags]
            done = common.timed(subprocess.run, command, check=True, capture_output=True)
            yield "bnpost query", done[1]
    yield "GiB", common.peak_memory() / 1024


def compared(name, options):
    def run(source):
        command = [sys.executable, __file__, options.data, "--inside", name, "--calls"]
        environment = os.environ | {"PYTHONPATH": str(source)}
        return json.loads(subprocess.check_output([*command, *options.calls], env=environment))

    now, before = run(ROOT / "src"), run(options.release) if options.release else {}
    row = {"table": name} | now
    for call in before.keys() - {"chains agree", "GiB"}:
        row[call] = f"{now[call]:.2f} / {before[call]:.2f} = {now[call] / before[call]:.2f}"
    print(row, file=sys.stderr, flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("release", type=Path, nargs="?", help="the src folder of a release")
    parser.add_argument("--tables", nargs="+", default=list(TABLES))
    parser.add_argument("--calls", nargs="+", default=["query", "predict", "saved"])
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bp.BnpostWarning)
    if options.inside:
        print(json.dumps(dict(measured(options.inside, options))))
    else:
        common.print_table(compared(name, options) for name in options.tables)
        print(common.hardware())


if __name__ == "__main__":
    main()
