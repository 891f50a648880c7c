"""Every command and Python entry, on inputs of many shapes, each beside its ceiling or a peer.

Prints Markdown. The last column is how many times as good as the peer we are, so below 1 is a gap.
"""

import argparse
import gc
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.stopwatch import files, python, scorer, streams

_UNITS: dict[str, Callable[[float], str]] = {
    "s": lambda cost: f"{cost:.3f} s" if cost < 0.1 else f"{cost:.2f} s",
    "ms": lambda cost: f"{cost * 1e3:.1f} ms",
    "µs": lambda cost: f"{cost * 1e6:.1f} µs" if cost < 1e-5 else f"{cost * 1e6:,.0f} µs",
    "/s": lambda cost: f"{float(f'{1 / cost:.3g}'):,.0f}/s",
    "%": lambda cost: f"{cost:.1%}",
    "MB": lambda cost: f"{cost / 1e6:,.0f} MB",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stopwatch", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a regular expression for 'heading: row'")
    only = re.compile(parser.parse_args().only, re.IGNORECASE)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
    os.environ["OMP_NUM_THREADS"] = "1"
    with ExitStack() as stack, threadpool_limits(1):
        stack.callback(gc.unfreeze)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stopwatch-")))
        tables = {
            "A scorer, in CPU time": scorer.rows(),
            "Python, in CPU time": python.rows(),
            "Reading files, in CPU time": files.readers(folder),
            "Commands on files": files.commands(folder),
            "With Kafka": streams.Site(folder, stack).rows(),
        }
        for heading, rows in tables.items():
            if chosen := [row for row in rows if only.search(f"{heading}: {row.name}")]:
                print(f"\n### {heading}\n\n| | Ours | Peer | Its figure | Ratio |\n|---|--:|---|--:|--:|")
            for row in chosen:
                gc.freeze()  # or each collection would go through all the inputs
                ours, theirs, spell = row.ours(), row.theirs(), _UNITS[row.unit]
                cells = row.name, spell(ours), row.peer, spell(theirs), f"{theirs / ours:.3g}"
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
