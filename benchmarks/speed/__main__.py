"""The worker's speed beside other stacks: one process each, in turn, on one Apache Kafka broker.

Events are the features of the Statlog (Shuttle) data set, from the UCI repository by way of River, as JSON.
"""

import argparse
import functools
import os
import platform
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import orjson
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.speed import measure
from benchmarks.speed.peers import shuttle
from benchmarks.speed.rig import Progress, Rig
from deploy.kafka.local import BrokerError, LocalKafka

COMMAND = str(Path(sys.executable).with_name("stream-svdd"))
MODELS = ("elt", "flow")
LABELS = {
    "elt": "stream-svdd",
    "flow": "stream-svdd --model flow",
    "quix": "Quix Streams + River",
    "forest": "librdkafka + Isolation Forest",
    "forest1": "the same, on one thread",
    "faust": "stock Faust + River",
    "ceiling": "librdkafka + orjson, no model",
    "bare": "bare consume and produce",
}
PARTS = ("throughput", "latency", "memory", "flood")
LEAST_SPEEDUP = {("elt", "quix"): 12, ("elt", "forest"): 3, ("elt", "ceiling"): 0.85, ("flow", "quix"): 5}
MOST_LATENCY_RATIO = 2
MOST_MEMORY_MB = 250
OUTLIER_SHARE = 0.07  # Shuttle's, and so the share of events for which the peers write an alert
FLOOD_EVENTS = 2_000_000
SHORT_SPAN = Progress(seconds=5)
WORKER_SPAN = Progress(seconds=10, events=3_000_000, swaps=3)


class Benchmark:
    def __init__(self, rig: Rig, args: argparse.Namespace) -> None:
        self.rig = rig
        self.args = args
        self.values = [orjson.dumps(event) for event in shuttle()]

    def throughput(self) -> Table:
        table = _table("Throughput", "events/s", "events", "alerted", "swaps", "ratio (target)")
        spans = {}
        for name in self._chosen(*MODELS, "quix", "forest", "forest1", "faust", "ceiling"):
            with self.rig.run(self._command(name), self._events) as contender:
                least = WORKER_SPAN if name in MODELS else SHORT_SPAN
                spans[name] = measure.throughput(contender, self.args.events, least)
        for name, span in spans.items():
            verdicts = [
                f"{(ratio := span.rate / spans[peer].rate):.2f}x {peer} ({target}x: {_met(ratio >= target)})"
                for (ours, peer), target in LEAST_SPEEDUP.items()
                if ours == name and peer in spans
            ]
            if name in MODELS and not span.covers(WORKER_SPAN):
                verdicts.append("SHORT SPAN: needs 10 s, 3,000,000 events and 3 swaps")
            table.add_row(LABELS[name], f"{span.rate:,.0f}", *_counts(name, span), "\n".join(verdicts))
        return table

    def latency(self) -> Table:
        title = f"From event to alert at {measure.LATENCY_RATE:,} events/s"
        table = _table(title, "p50 ms", "p99 ms", "events", "alerted", "swaps", "p99 ratio (target)")
        p99s = {}
        for name in self._chosen("bare", *MODELS):
            topic = self.rig.new_topic("events")
            least = Progress(seconds=15, swaps=WORKER_SPAN.swaps if name in MODELS else 0)
            with self.rig.run(self._command(name), topic) as contender:
                delays, span = measure.latency(contender, self.rig.brokers, topic, self.values, least)
            p50, p99s[name] = np.percentile(delays, [50, 99])
            verdicts = [] if span.covers(least) else ["SHORT SPAN: needs 3 swaps"]
            if name in MODELS and "bare" in p99s:
                ratio = p99s[name] / p99s["bare"]
                verdicts.append(f"{ratio:.2f}x ({MOST_LATENCY_RATIO}x: {_met(ratio <= MOST_LATENCY_RATIO)})")
            table.add_row(
                LABELS[name], f"{p50:.1f}", f"{p99s[name]:.1f}", *_counts(name, span), "\n".join(verdicts)
            )
        return table

    def memory(self) -> Table:
        table = _table("A scorer at full speed", "events/s", "peak MB", "torch", "target")
        for name in self._chosen(*MODELS):
            with self.rig.run(self._scorer(name), self._events) as contender:
                span = measure.throughput(contender, self.args.events, SHORT_SPAN)
                peak_mb, torch = measure.memory(contender)
            verdict = f"{MOST_MEMORY_MB} MB, no torch: {_met(peak_mb < MOST_MEMORY_MB and not torch)}"
            mapped = "mapped" if torch else "absent"
            table.add_row(LABELS[name], f"{span.rate:,.0f}", f"{peak_mb:.0f}", mapped, verdict)
        return table

    def flood(self) -> Table:
        table = _table("A flood, in which every event alerts", "events/s", "alerted", "ratio")
        far = [orjson.dumps({name: value + 50_000 for name, value in event.items()}) for event in shuttle()]
        topic = self.rig.filled_topic(far, FLOOD_EVENTS)
        rates = {}
        for name in self._chosen("quix", *MODELS):
            command = self._scorer(name) if name in MODELS else self._command(name, alert_share=1)
            with self.rig.run(command, topic) as contender:
                span = measure.throughput(contender, FLOOD_EVENTS, SHORT_SPAN)
            rates[name] = span.rate
            ratio = f"{span.rate / rates['quix']:.2f}x quix" if name in MODELS and "quix" in rates else ""
            table.add_row(LABELS[name], f"{span.rate:,.0f}", f"{span.alerts / span.events:.1%}", ratio)
        return table

    @functools.cached_property
    def _events(self) -> str:
        return self.rig.filled_topic(self.values, self.args.events)

    def _chosen(self, *names: str) -> list[str]:
        return [name for name in names if name in self.args.only]

    def _command(self, name: str, alert_share: float = OUTLIER_SHARE) -> list[str]:
        if name in MODELS:
            return [COMMAND, "worker", f"--model={name}"]
        python = self.args.quix_python if name == "quix" else sys.executable
        return [python, "-m", "benchmarks.speed.peers", name, f"--alert-share={alert_share}"]

    def _scorer(self, model: str) -> list[str]:
        data, file = self.rig.folder / "shuttle.jsonl", self.rig.folder / f"{model}.svdd"
        if not file.exists():
            data.write_bytes(b"\n".join(self.values))
            train = [COMMAND, "train", str(data), f"--model={model}", "-o", str(file)]
            subprocess.run(train, check=True, stdout=sys.stderr)
        return [*self._command(model), "--role=scorer", f"--model-file={file}"]


def _table(title: str, *columns: str) -> Table:
    table = Table("", title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for column in columns:
        table.add_column(column, justify="left" if column == columns[-1] else "right")
    return table


def _counts(name: str, span: Progress) -> tuple[str, str, str]:
    return f"{span.events:,}", f"{span.alerts / span.events:.1%}", str(span.swaps) if name in MODELS else ""


def _met(met: bool) -> str:
    return "met" if met else "MISSED"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="memory needs Linux")
    parser.add_argument(
        "--only", nargs="+", choices=LABELS, default=list(LABELS), help="the contenders to run"
    )
    parser.add_argument("--events", type=int, default=20_000_000, help="on the topic, at 100 bytes each")
    parser.add_argument("--quix-python", default=".venv-quix/bin/python", help="a Python with Quix Streams")
    args = parser.parse_args()

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the contender is ended too
    console = Console(width=120, highlight=False)
    console.print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    try:
        with LocalKafka() as kafka, tempfile.TemporaryDirectory() as folder:
            benchmark = Benchmark(Rig(kafka.brokers, Path(folder)), args)
            for part in args.parts:
                print(f"Measuring {part}...", file=sys.stderr)
                console.print(getattr(benchmark, part)())
    except BrokerError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
