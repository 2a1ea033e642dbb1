"""What the benchmark scripts share: networks, clocks, memory and Markdown."""

import os
import platform
import re
import resource
import sys
import time
from pathlib import Path

import numpy as np

import bnpost as bp


def network(name, folder=None):
    """Load NAME.bif or NAME.bif.gz from a folder; a name such as ``random50`` is generated."""
    if match := re.fullmatch(r"random(\d+)", name):
        return generated(int(match[1]))
    if folder is None:
        sys.exit(f"Give --networks FOLDER for {name}, or use a generated one such as random50.")
    for suffix in (".bif", ".bif.gz"):
        if (path := Path(folder, name + suffix)).exists():
            return bp.load(path)
    sys.exit(f"{folder} has no {name}.bif or {name}.bif.gz.")


def generated(size, seed=0, most_parents=3, most_states=4):
    """Return a random network with Dirichlet(1/2) rows. Names and columns hide its order."""
    rng = np.random.default_rng([seed, size])
    order = [f"X{i:0{len(str(size))}}" for i in rng.permutation(size)]
    states = {v: [f"s{k}" for k in range(rng.integers(2, most_states + 1))] for v in sorted(order)}
    parents, tables = {}, {}
    for place, name in enumerate(order):
        chosen = rng.choice(place, min(place, rng.integers(most_parents + 1)), replace=False)
        parents[name] = [order[i] for i in chosen]
        rows = tuple(len(states[parent]) for parent in parents[name])
        tables[name] = rng.dirichlet(np.full(len(states[name]), 0.5), rows)
    return bp.Network(states=states, parents=parents, tables=tables)


def timed(function, *arguments, **options):
    """Return the result of a call, and the seconds that it took."""
    began = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - began


def peak_memory():
    """Return the most memory that this process has held, in MiB."""
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, ru_maxrss starts from the peak of the parent process.
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def hardware():
    """Return one line on the machine and the versions."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*:\s*(.*)", info.read_text()) if info.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}, bnpost {bp.__version__}"
    )


def print_table(rows):
    """Print dicts as a Markdown table. Floats get three digits: format others yourself."""
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    body = ([row.get(column, "") for column in columns] for row in rows)
    for line in (columns, ["---"] * len(columns), *body):
        print("| " + " | ".join(map(_cell, line)) + " |")
    print(flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else str(value)
