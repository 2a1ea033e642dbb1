"""Time `bnpost report` on every table in a folder, beside an earlier release.

Each run is a process of its own, under a cap on memory and a timeout. The release has one model,
so its one run is set against both of ours.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import common

ROOT = Path(__file__).parent.parent
COLLEGE = ROOT / "models" / "college_plans.csv"
OPTIONS = {
    "college_plans": ["--counts", "count", "--ess", "5", "--roots", "SEX,SES", "--leaves", "CP"],
}
GROWN = {
    "usual": (1000, 10, 4),
    "rows": (10_000, 10, 4),
    "columns": (1000, 100, 4),
    "states": (1000, 10, 40),
}
MODELS = {"default": [], "bdeu": ["--prior", "bdeu"]}


def run(source, table, flags, options):
    """Return the wall and CPU seconds, the peak GiB, the outcome and the page's MB."""

    def capped():
        resource.setrlimit(resource.RLIMIT_AS, (int(options.memory * 1e9),) * 2)

    with tempfile.TemporaryDirectory() as scratch:
        page, log = Path(scratch, "page.html"), Path(scratch, "log")
        command = [sys.executable, "-m", "bnpost", "report", table, "-o", page, *flags]
        environment = os.environ | {"PYTHONPATH": str(source)}
        if options.cold:
            environment |= {"NUMBA_CACHE_DIR": scratch}
            environment |= {"PYTENSOR_FLAGS": f"base_compiledir={scratch}"}
        began = time.perf_counter()
        with log.open("w") as output:
            child = subprocess.Popen(
                command, env=environment, stdout=output, stderr=output, preexec_fn=capped
            )
        (deadline := threading.Timer(options.timeout, child.kill)).start()
        _, status, usage = os.wait4(child.pid, 0)
        deadline.cancel()
        wall, child.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        markup = page.read_text(encoding="utf-8") if page.exists() else ""
        if child.returncode == 0:
            outcome = f"{n} stages not run" if (n := markup.count("This was not run")) else "ok"
        else:
            last = log.read_text().strip().splitlines()[-1:]
            outcome = "timed out" if wall >= options.timeout else "".join(last)[:60]
    return {
        "wall, s": wall,
        "CPU, s": usage.ru_utime + usage.ru_stime,
        "GiB": usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20),
        "page, MB": len(markup.encode()) / 1e6,
        "outcome": outcome,
    }


def compared(table, options):
    flags = [*OPTIONS.get(table.stem, []), *options.flags.split()]
    before = run(options.release, table, flags, options) if options.release else None
    for model in ["bdeu"] if table == COLLEGE else options.models:
        row = {"table": table.stem, "model": model}
        row |= run(ROOT / "src", table, [*flags, *MODELS[model]], options)
        if before:
            finished = before["outcome"] == "ok"
            row["release, s"] = before["wall, s"] if finished else before["outcome"]
            row["release, GiB"] = before["GiB"]
            for name, column in (("wall ratio", "wall, s"), ("CPU ratio", "CPU, s")):
                row[name] = row[column] / before[column] if finished else ""
        print(row, file=sys.stderr, flush=True)
        yield row


def grown(folder):
    """Write a usual table, and one with ten times its rows, its columns or its states."""
    folder.mkdir(exist_ok=True)
    for name, (rows, columns, states) in GROWN.items():
        net = common.generated(columns, most_parents=2, most_states=states)
        net.sample(rows).to_csv(folder / f"{name}.csv", index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of .csv and .tsv tables")
    parser.add_argument("release", type=Path, nargs="?", help="the src folder of a release")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="all, and college_plans")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--flags", default="", help="more for every run: --flags=--no-check")
    parser.add_argument("--memory", type=float, default=6, help="the cap, in GB of addresses")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for one run")
    parser.add_argument("--cold", action="store_true", help="first use: compile everything anew")
    parser.add_argument("--grown", action="store_true", help="write generated tables there first")
    options = parser.parse_args()
    if options.grown:
        grown(options.data)
    tables = {path.stem: path for path in (COLLEGE, *sorted(options.data.glob("*.[ct]sv")))}
    if unknown := set(options.tables or ()) - tables.keys():
        parser.error(f"no such table: {', '.join(sorted(unknown))}")
    chosen = [tables[name] for name in options.tables or tables]
    if not options.cold:  # so that no timed run pays for the compiling that most runs need
        for source in filter(None, (ROOT / "src", options.release)):
            run(source, COLLEGE, OPTIONS["college_plans"], options)
            if "titanic" in tables:  # for the code of missing cells
                run(source, tables["titanic"], ["--ess", "1"], options)
    common.print_table(row for table in chosen for row in compared(table, options))
    print(common.hardware())


if __name__ == "__main__":
    main()
