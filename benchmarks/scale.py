"""The default search on very wide and very long generated tables, each in a process of its own."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import common

import bnpost as bp

SIZES = ("1000x10000", "50x500000", "50x5000000")


def measure(width, rows, seed):
    bp.search(
        common.generated(30).sample(500, seed=seed), prior=bp.BDeu(1)
    )  # Compile and import off the clock.
    net = common.generated(width, seed)
    frame = net.sample(rows, seed=seed)
    cases, reading = common.timed(bp.read_cases, frame)
    found, searching = common.timed(bp.search, cases, prior=bp.BDeu(1), seed=seed)
    memory = common.peak_memory()
    gain = bp.log_evidence(found, cases, prior=bp.BDeu(1)) - bp.log_evidence(
        net.structure, cases, prior=bp.BDeu(1)
    )
    return {
        "variables": width,
        "cases": rows,
        "reading, s": reading,
        "search, s": searching,
        "peak MiB, with the table": memory,
        "log evidence − generating": f"{gain:+,.1f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="VARIABLESxCASES")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    rows, before = [], {}
    for size in options.sizes:
        width, cases = map(int, size.split("x"))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            row = pool.submit(measure, width, cases, options.seed).result()
        seconds = row["reading, s"] + row["search, s"]
        if width in before:
            fewer, sooner = before[width]
            row["growth"] = f"{cases / fewer:.3g} × the cases, {seconds / sooner:.2g} × the time"
        before[width] = cases, seconds
        rows.append(row)
    print(f"{common.hardware()}. All threads.\n")
    common.print_table(rows)


if __name__ == "__main__":
    main()
