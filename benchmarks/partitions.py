"""Time and worker memory of bp.fit on a folder of Parquet files, on a local Dask cluster.

The folder holds copies of one sampled file, so the right counts are a multiple of that file's.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import common
from distributed import Client

import bnpost as bp


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", metavar="FOLDER", help="holds NAME.bif or NAME.bif.gz")
    parser.add_argument("--network", default="random20")
    parser.add_argument("--files", type=int, default=100)
    parser.add_argument("--rows", type=int, default=1_000_000, help="in each file")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--text", action="store_true", help="store text and not categories")
    options = parser.parse_args()

    net = common.network(options.network, options.networks)
    frame = net.sample(options.rows, seed=0)
    frame = frame.astype("string") if options.text else frame
    with (
        tempfile.TemporaryDirectory() as folder,
        Client(
            n_workers=options.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as client,
    ):
        frame.to_parquet(first := Path(folder, "0.parquet"))
        for copy in range(1, options.files):
            shutil.copy(first, Path(folder, f"{copy}.parquet"))
        post, seconds = common.timed(bp.fit, net.structure, folder, prior=bp.BDeu(1))
        memory = max(client.run(common.peak_memory).values())

    one = bp.fit(net.structure, frame, prior=bp.BDeu(1))
    right = all(
        post.table(name)["count"].eq(one.table(name)["count"] * options.files).all()
        for name in net.variables
    )
    print(f"{common.hardware()}. {options.workers} workers of one thread.\n")
    row = {
        "network": options.network,
        "variables": len(net.variables),
        "rows": options.files * options.rows,
        "fit, s": seconds,
        "peak MiB of a worker": memory,
        "counts": "right" if right else "WRONG",
    }
    common.print_table([row])


if __name__ == "__main__":
    main()
