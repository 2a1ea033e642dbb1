"""Time and memory of reading a table, as it grows tenfold, beside pandas.read_csv.

Each measurement runs in a process of its own, so that its peak memory is its own. pandas only
parses the file; bnpost also chooses states and bins, codes the cells and gathers equal rows.
"""

import argparse
import multiprocessing
import tempfile
import warnings
from pathlib import Path

import common
import numpy as np
import pandas as pd

import bnpost as bp

WORDS = np.array(["low", "medium", "high"])


def make(kind, rows, columns):
    """Return a frame of one kind of column. In a mixed one, every tenth holds measurements."""
    rng = np.random.default_rng(0)
    cells = {}
    for i in range(columns):
        codes = rng.integers(0, 3, rows, dtype=np.int8)
        if kind == "mixed" and i % 10 == 0:
            cells[f"V{i}"] = rng.normal(50, 10, rows).round(3)
        elif kind == "integer" or (kind == "mixed" and i % 2):
            cells[f"V{i}"] = codes
        else:
            words = pd.Series(pd.Categorical.from_codes(codes, WORDS))
            cells[f"V{i}"] = words.astype(str) if kind == "text" else words
    return pd.DataFrame(cells, copy=False)


def write(path, rows, columns):
    make("mixed", rows, columns).to_csv(path, index=False)


def read_file(reader, path, warm_up):
    read = pd.read_csv if reader == "pandas" else bp.read_cases
    warnings.simplefilter("ignore", bp.BnpostWarning)
    read(warm_up)
    before = common.peak_memory()
    _, seconds = common.timed(read, path)
    return seconds, common.peak_memory() - before


def read_frame(kind, rows, columns):
    frame = make(kind, rows, columns)
    bp.read_cases(frame.head(100))
    before = common.peak_memory()
    repeats = 7 if rows * columns < 10**7 else 1
    seconds = min(common.timed(bp.read_cases, frame)[1] for _ in range(repeats))
    return seconds, common.peak_memory() - before


def alone(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def files(rows, columns, folder):
    small = folder / "small.csv"
    write(small, 100, columns)
    for size in (rows // 10, rows):
        path = folder / f"{size}.csv"
        alone(write, path, size, columns)
        ours, theirs = (alone(read_file, reader, path, small) for reader in ("bnpost", "pandas"))
        yield {
            "CSV rows × columns": f"{size:,} × {columns}",
            "bnpost s": f"{ours[0]:.2f}",
            "pandas s": f"{theirs[0]:.2f}",
            "time ratio": f"{ours[0] / theirs[0]:.2f}",
            "bnpost MiB": f"{ours[1]:,.0f}",
            "pandas MiB": f"{theirs[1]:,.0f}",
        }


def frames(longest):
    sizes = [("text", 100, 4), *((kind, 20_000, 223) for kind in ("category", "integer", "text"))]
    for kind, rows, columns in [*sizes, ("category", 10_000, 1_000), ("category", longest, 50)]:
        seconds, memory = alone(read_frame, kind, rows, columns)
        yield {
            "frame": kind,
            "rows × columns": f"{rows:,} × {columns:,}",
            "ms": f"{1000 * seconds:,.1f}",
            "more MiB": f"{memory:,.0f}",
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the larger file")
    parser.add_argument("--columns", type=int, default=20, help="of both files")
    parser.add_argument("--frame-rows", type=int, default=5_000_000, help="of the longest frame")
    options = parser.parse_args()
    print(common.hardware(), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        common.print_table(list(files(options.rows, options.columns, Path(folder))))
    print()
    common.print_table(list(frames(options.frame_rows)))


if __name__ == "__main__":
    main()
