"""Time reading each BIF file in a folder, against pyAgrum on the same uncompressed file."""

import argparse
import gzip
import tempfile
from pathlib import Path

import common
import pyagrum

import bnpost as bp


def measure(source, folder, repeats):
    plain = Path(folder, source.name.removesuffix(".gz"))
    content = source.read_bytes()
    plain.write_bytes(gzip.decompress(content) if source.suffix == ".gz" else content)
    network = bp.load(plain)
    ours = min(common.timed(bp.load, plain)[1] for _ in range(repeats))
    row = {"network": plain.stem, "variables": len(network.variables), "bnpost (s)": ours}
    try:
        theirs = min(common.timed(pyagrum.loadBN, str(plain))[1] for _ in range(repeats))
    except pyagrum.GumException:
        return {**row, "pyAgrum (s)": "refuses the file"}
    return {**row, "pyAgrum (s)": theirs, "ratio": ours / theirs}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=Path, required=True, help="folder of .bif[.gz] files")
    parser.add_argument("--repeats", type=int, default=5, help="the best of this many is shown")
    options = parser.parse_args()
    sources = sorted([*options.networks.glob("*.bif"), *options.networks.glob("*.bif.gz")])
    print(f"{common.hardware()}, pyAgrum {pyagrum.__version__}\n")
    with tempfile.TemporaryDirectory() as folder:
        common.print_table(measure(source, folder, options.repeats) for source in sources)


if __name__ == "__main__":
    main()
