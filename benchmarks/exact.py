"""Time and peak memory of the exact method, by number of variables, with no cap on parents."""

import argparse
import multiprocessing
import time

import common
import numpy as np

import bnpost as bp
from bnpost.core.knowledge import DagPrior
from bnpost.structure import exact


def measure(size, rows, verb, independent):
    """Run in a process of its own, so that the peak of memory is this problem's."""
    getattr(bp, verb)(
        common.generated(6).sample(100, seed=0), method="exact", prior=bp.BDeu(1)
    )  # load the kernels
    frame = common.generated(size).sample(rows, seed=0)
    if independent:
        rng = np.random.default_rng(0)
        frame = frame.apply(lambda column: rng.permutation(column.to_numpy()))
    cases = bp.read_cases(frame)
    estimate = exact.cost if verb == "learn" else exact.optimum_cost
    cost = estimate(bp.BDeu().score(cases), DagPrior.free(size))
    began = time.process_time()
    _, seconds = common.timed(getattr(bp, verb), cases, method="exact", prior=bp.BDeu(1))
    return {
        "variables": size,
        "cases": rows,
        "seconds": seconds,
        "processor seconds": time.process_time() - began,
        "estimated seconds": cost.seconds,
        "peak MiB": common.peak_memory(),
        "estimated MiB": cost.bytes / 2**20,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=int, nargs="+", default=[12, 16, 18, 20, 22])
    parser.add_argument("--cases", type=int, nargs="+", default=[5000])
    parser.add_argument("--verb", choices=["learn", "search"], default="learn")
    parser.add_argument(
        "--independent", action="store_true", help="shuffle each column: the slowest kind of table"
    )
    options = parser.parse_args()
    jobs = [
        (size, rows, options.verb, options.independent)
        for size in options.variables
        for rows in options.cases
    ]
    print(common.hardware(), end="\n\n")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        common.print_table(pool.starmap(measure, jobs, chunksize=1))


if __name__ == "__main__":
    main()
