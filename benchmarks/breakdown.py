"""Where the time of the college plans report goes in a new process. Run it twice, to compile."""

import argparse
import importlib
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import common

import bnpost as bp
from bnpost.core import progress

COLLEGE = Path(__file__).parent.parent / "models" / "college_plans.csv"
LIBRARIES = ("numba", "pymc", "arviz_stats", "arviz_plots", "pgmpy.inference", "matplotlib.figure")


class Clock:
    """Charge each moment to the stage that was named last."""

    def __init__(self):
        self.seconds, self.stage, self.since = Counter(), "imports", time.perf_counter()

    def start(self, stage):
        now = time.perf_counter()
        self.seconds[self.stage] += now - self.since
        self.stage, self.since = stage, now

    @contextmanager
    def __call__(self, label, total):
        outer, nuts = self.stage, label == "Sampling with PyMC"
        if "PyMC" in label:
            self.start("building PyMC's model" if nuts else "sampling: SMC, with its model")
        yield lambda steps: self.start("sampling: NUTS") if nuts else None
        self.start(outer)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    clock = Clock()
    for library in LIBRARIES:
        importlib.import_module(library)
    with progress.listening(clock), tempfile.TemporaryDirectory() as folder:
        clock.start("reading and learning")
        known = bp.Constraints(roots=["SEX", "SES"], leaves=["CP"])
        post = bp.learn(bp.read_cases(COLLEGE, counts="count"), prior=bp.BDeu(5), constraints=known)
        clock.start("comparing")
        check = post.check()
        clock.start("check of fit, plots and page")
        post.report(Path(folder, "college.html"), check=check)
        clock.start("done")
    total = clock.seconds.total()
    print(common.hardware(), end="\n\n")
    common.print_table(
        {"stage": stage, "seconds": seconds, "share": f"{seconds / total:.0%}"}
        for stage, seconds in [*clock.seconds.items(), ("all", total)]
    )
    command = [sys.executable, "-m", "bnpost", "--help"]
    print(f"bnpost --help: {common.timed(subprocess.run, command, capture_output=True)[1]:.2f} s")


if __name__ == "__main__":
    main()
