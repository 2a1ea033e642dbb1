"""One search by one Python tool under BDeu(1). search.py runs this and reads its last JSON line.

The cases are loaded before the clock starts. Importing the tool counts towards the first call.
"""

import argparse
import importlib
import importlib.util
import json
import sys
from functools import partial

import common
import joblib
import pandas as pd

import bnpost as bp

NOT_INSTALLED = 3


def load_bnpost(path, threads, **options):
    frame = pd.read_csv(path, dtype="category")

    def search():
        with joblib.parallel_config(n_jobs=threads):
            return bp.search(frame, prior=bp.BDeu(1), **options).edges

    return search


def load_pgmpy(path, threads):
    from pgmpy.causal_discovery import HillClimbSearch
    from pgmpy.structure_score import BDeu

    frame = pd.read_csv(path, dtype="category")

    def search():
        score = BDeu(frame, equivalent_sample_size=1)
        climb = HillClimbSearch(scoring_method=score, return_type="dag", show_progress=False)
        return list(climb.fit(frame).causal_graph_.edges())

    return search


def load_pyagrum(path, threads):
    import pyagrum

    learner = pyagrum.BNLearner(path)
    learner.setNumberOfThreads(threads)
    learner.useGreedyHillClimbing()
    learner.useScoreBDeu()  # Its equivalent sample size is 1 unless a prior is added.
    learner.useNoPrior()
    return lambda: [tuple(map(learner.nameFromId, arc)) for arc in learner.learnDAG().arcs()]


TOOLS = {
    "default": ("bnpost", load_bnpost),
    "orders": ("bnpost", partial(load_bnpost, method="orders")),
    "climb": ("bnpost", partial(load_bnpost, method="hill-climb", restarts=0)),
    "pgmpy": ("pgmpy.causal_discovery", load_pgmpy),
    "pyagrum": ("pyagrum", load_pyagrum),
}


def time_to_reach(goal, path, unlimited):
    """Return the seconds taken under the shortest time limit that is enough to score `goal`."""
    cases = bp.read_cases(path)
    limit = 0.005
    while limit < 1.5 * unlimited:
        edges, seconds = common.timed(load_bnpost(path, 1, method="orders", time_limit=limit))
        if bp.log_evidence(edges, cases, prior=bp.BDeu(1)) >= goal:
            return seconds
        limit *= 1.5
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=TOOLS)
    parser.add_argument("cases")
    parser.add_argument("repeat_below", type=float, help="a peer's slower call is not repeated")
    parser.add_argument("--goal", type=float, help="also find the time to reach this evidence")
    parser.add_argument("--threads", type=int, default=1, help="also time this many threads")
    options = parser.parse_args()
    module, load = TOOLS[options.tool]
    if not importlib.util.find_spec(module.partition(".")[0]):
        sys.exit(NOT_INSTALLED)

    _, importing = common.timed(importlib.import_module, module)
    edges, first = common.timed(load(options.cases, 1))
    result = {"first": importing + first, "later": first, "memory": common.peak_memory()}
    if first < options.repeat_below or module == "bnpost":
        result["later"] = common.timed(load(options.cases, 1))[1]
    if options.goal is not None:
        result["reach"] = time_to_reach(options.goal, options.cases, result["later"])
    # Printed twice, so that a timeout on several threads does not lose the result on one.
    print(json.dumps({**result, "edges": edges}), flush=True)
    if options.threads > 1 and options.tool in ("default", "orders", "pyagrum"):
        result["threaded"] = common.timed(load(options.cases, options.threads))[1]
        print(json.dumps({**result, "edges": edges}))


if __name__ == "__main__":
    main()
