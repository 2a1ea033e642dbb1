"""`search` under the default prior beside bnlearn's, on tables of numbers and labels.

bnlearn has conditional Gaussian networks. The loss is the negative log density of a held-out row.

    python benchmarks/mixed.py DATA_FOLDER [--rscript Rscript]
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path

import common
import joblib
import numpy as np
import pandas as pd

import bnpost as bp

# No column of these has a heap, whose probability could not be set beside a density.
TABLES = ["abalone.tsv", "more/diamonds.csv.gz"]
PEER = """
suppressMessages(library(bnlearn))
cases <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
cases[] <- lapply(cases, function(x) if (is.integer(x)) as.numeric(x) else x)
train <- cases[cases$held == 0, names(cases) != "held"]
test <- cases[cases$held == 1, names(cases) != "held"]
seconds <- system.time(graph <- get(commandArgs(TRUE)[2])(train))[["elapsed"]]
cat(seconds, narcs(graph), logLik(bn.fit(graph, train), test, by.sample = TRUE))
"""


def row(table, tool, seconds, edges, logs):
    found = {"table": table, "tool": tool, "seconds": float(seconds), "edges": int(edges)}
    kept = logs[np.isfinite(logs)]
    return found | {
        "loss": -kept.mean(),
        "median": -np.median(kept),
        "no density": len(logs) - len(kept),
    }


def compared(name, options):
    table = pd.read_csv(options.data / name, sep="\t" if name.endswith(".tsv") else ",")
    table = table.sample(min(len(table), 6000), random_state=0)
    held = np.random.default_rng(0).random(len(table)) < 0.25
    found, seconds = common.timed(bp.search, train := table[~held])
    logs = bp.fit(found, train).log_probability(table[held]).to_numpy()
    per_unit = np.log(train.select_dtypes("number").std(ddof=0)).sum()
    yield row(name, "bnpost", seconds, len(found.edges), logs - per_unit)
    with tempfile.TemporaryDirectory() as folder:
        table.assign(held=1 * held).to_csv(path := Path(folder, "cases.csv"), index=False)
        (script := Path(folder, "peer.R")).write_text(PEER)
        for tool in ("hc", "tabu"):
            said = subprocess.check_output([options.rscript, script, path, tool], text=True)
            seconds, edges, *logs = pd.to_numeric(said.split(), errors="coerce")
            yield row(name, f"bnlearn {tool}", seconds, edges, np.array(logs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rscript", default="Rscript", help="the Rscript that has bnlearn")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bp.BnpostWarning)
    with joblib.parallel_config(n_jobs=1):
        bp.search(options.data / "auto_mpg.tsv", method="orders")  # so that no import is timed
        bp.search(pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=[*"abc"]))
        common.print_table(each for name in TABLES for each in compared(name, options))
    print(common.hardware())


if __name__ == "__main__":
    main()
