"""Time `bnpost learn` and `bnpost report --target` on real tables, beside an earlier release.

Each run is a process of its own, under a cap on memory and a timeout. The verdict of each page's
cross-check is given too.

    python benchmarks/reports.py DATA_FOLDER [RELEASE_SRC] [--tables titanic student]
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
from prediction import TASKS

ROOT = Path(__file__).parent.parent
OTHERS = {
    "randhie.csv": "mdvis",
    "more/adult.csv.gz": "Income",
    "more/covtype.csv.gz": "Type",
    "more/cytometry.csv.gz": "erk",
    "more/fair.csv.gz": "affairs",
    "cystic_fibrosis.tsv": "sex",
    "more/coping.csv.gz": "DEPRESS",
    "residential.tsv": "V-9",
    "myocardial.tsv": "C124",
}
TABLES = {Path(file).name.split(".")[0]: (file, y) for file, y in (TASKS | OTHERS).items()}
VERDICTS = {
    "The posterior passes all": "agree",
    "The posterior fails": "disagree",
    "misses its tolerance": "misses a tolerance",
    "too poor to decide": "poor samples",
}


def run(source, verb, table, flags, options):
    """Return the wall and CPU seconds, the peak GiB, the outcome and the page's MB."""

    def capped():
        resource.setrlimit(resource.RLIMIT_AS, (int(options.memory * 1e9),) * 2)

    with tempfile.TemporaryDirectory() as scratch:
        page, log = (
            Path(scratch, "page.html" if verb == "report" else "saved.bnpost"),
            Path(scratch, "log"),
        )
        command = [
            sys.executable,
            "-m",
            "bnpost",
            verb,
            table,
            "-o",
            page,
            "--prior",
            "regression",
            *flags,
        ]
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
        markup = page.read_text(encoding="utf-8") if verb == "report" and page.exists() else ""
        if markup and options.keep and source == ROOT / "src":
            (options.keep / f"{table.name.split('.')[0]}.html").write_bytes(page.read_bytes())
        if child.returncode == 0:
            outcome = next((said for text, said in VERDICTS.items() if text in markup), "ok")
            outcome += ", a stage was refused" * ("Not done:" in markup)
            outcome += ", chains disagree" * ("chains disagree" in log.read_text())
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


def compared(name, options):
    file, target = TABLES[name]
    for verb in options.verbs:
        arguments = verb, options.data / file, ["--target", target] * (verb == "report"), options
        row = {"table": name, "command": verb} | run(ROOT / "src", *arguments)
        if options.release and name in (options.beside or [name]):
            before = run(options.release, *arguments)
            row |= {"release, s": before["wall, s"], "ratio": row["wall, s"] / before["wall, s"]}
        print(row, file=sys.stderr, flush=True)
        yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("release", type=Path, nargs="?", help="the src folder of a release")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--verbs", nargs="+", choices=["report", "learn"], default=["report"])
    parser.add_argument("--memory", type=float, default=6, help="the cap, in GB of addresses")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for one run")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the pages here")
    parser.add_argument("--beside", nargs="+", choices=TABLES, help="run the release on just these")
    parser.add_argument("--cold", action="store_true", help="first use: compile everything anew")
    options = parser.parse_args()
    if not options.cold:  # so that no timed run pays for compiling
        for source in filter(None, (ROOT / "src", options.release)):
            run(source, "report", options.data / "auto_mpg.tsv", ["--target", "mpg"], options)
    common.print_table(row for name in options.tables for row in compared(name, options))
    print(common.hardware())


if __name__ == "__main__":
    main()
