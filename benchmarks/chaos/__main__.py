"""Faults on three brokers and up to three workers under steady load, and an independent check."""

import argparse
import logging
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from benchmarks.chaos.run import MODES, Run, plan
from deploy.kafka.cluster import LocalCluster
from deploy.kafka.local import BrokerError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=100, help="about 20 s each")
    parser.add_argument("--seed", type=int, default=0, help="fixes the faults and events, not their timing")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES, help="a detector for each")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # it remarks on every broker that we kill

    faults, folder = plan(args.faults, args.seed), Path(tempfile.mkdtemp(prefix="chaos-"))
    logging.info("the logs are in %s, and stay there if the run fails", folder)
    try:
        with LocalCluster() as cluster:
            results = Run(cluster, folder, args.seed).go(faults, args.modes)
    except (BrokerError, ChildProcessError, TimeoutError) as error:
        sys.exit(f"FAILED: {error}")

    table = Table("", *(Column(mode, justify="right") for mode in results), box=box.SIMPLE_HEAD)
    for label in results[args.modes[0]].figures:
        table.add_row(label, *(f"{found.figures[label]:,}" for found in results.values()))
    console = Console(width=120, highlight=False)
    console.print(", ".join(f"{fault}: {count}" for fault, count in sorted(Counter(faults).items())), table)
    if failures := [f"FAILED, {mode}: {text}" for mode, found in results.items() for text in found.failures]:
        sys.exit("\n".join(failures))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
