"""A scorer's work on each format, beside a loop that only decodes it: CPU time, in one process, no broker.

Events are random vectors, or the Statlog (Shuttle) data set, from the UCI repository by way of River.
"""

import argparse
import gc
from functools import partial

from confluent_kafka import Message
from rich import box
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks.formats.cases import Case, cases
from benchmarks.formats.passes import as_messages, least_s, scoring_s, with_schemas
from benchmarks.formats.registry import LocalRegistry
from stream_svdd.training import Training, train
from stream_svdd_topology.broker.topics import RECORD_BYTES
from stream_svdd_topology.formats.registry import Registry
from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker.judge import Judge

LEAST_RATIO = 0.7
DECODE_BATCHES = (50, 500, 5000)  # the loop gets whichever suits it


def measure(case: Case, url: str, seconds: float) -> tuple[float, float, float]:
    """Events a second when decoding only and when scoring, and the share that alerts."""
    messages = as_messages(case.values)
    registry = Registry(url, None) if case.framed else None
    judge = Judge(Settings(payload=case.payload), RECORD_BYTES, registry)

    def decode(size: int) -> None:
        for start in range(0, len(messages), size):
            case.decode_only(list(map(Message.value, messages[start : start + size])))  # type: ignore[arg-type]

    judge.adopt(train(judge.decode(with_schemas(registry, messages[: Settings.warmup])).table, Training()))
    decoding = min(least_s(partial(decode, size), seconds / len(DECODE_BATCHES)) for size in DECODE_BATCHES)
    scoring, alerts = scoring_s(judge, messages, seconds, registry)
    return len(messages) / decoding, len(messages) / scoring, alerts / len(messages)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.formats", description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="of CPU, for each figure")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the rows to run")
    args = parser.parse_args()
    table = Table("", box=box.SIMPLE_HEAD)
    for column in ("decode only /s", "scorer /s", "alerted", f"ratio (target {LEAST_RATIO:.0%})"):
        table.add_column(column, justify="right")
    gc.disable()
    with LocalRegistry() as registry, threadpool_limits(1):
        for case in cases(registry.url):
            if args.only and case.name not in args.only:
                continue
            decoding, scoring, alerted = measure(case, registry.url, args.seconds)
            ratio = scoring / decoding
            verdict = f"{ratio:.0%}: {'met' if ratio >= LEAST_RATIO else 'MISSED'}"
            table.add_row(case.name, f"{decoding:,.0f}", f"{scoring:,.0f}", f"{alerted:.1%}", verdict)
    Console(width=100, highlight=False).print(table)


if __name__ == "__main__":
    main()
