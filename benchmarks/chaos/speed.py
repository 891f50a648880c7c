"""What ``--exactly-once`` costs: the same worker with and without it, in turn, on Shuttle events."""

import argparse
import statistics
import tempfile
from pathlib import Path

import orjson

from benchmarks.chaos.probes import COMMAND
from benchmarks.speed import measure
from benchmarks.speed.peers import shuttle
from benchmarks.speed.rig import Progress, Rig
from deploy.kafka.local import LocalKafka

_LEAST_SHARE = 0.7


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos.speed", description=__doc__)
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    rates: dict[str, list[float]] = {"--no-exactly-once": [], "--exactly-once": []}
    with LocalKafka() as kafka, tempfile.TemporaryDirectory() as folder:
        rig = Rig(kafka.brokers, Path(folder))
        topic = rig.filled_topic([orjson.dumps(event) for event in shuttle()], args.events)
        for flag in list(rates) * args.rounds:
            with rig.run([*COMMAND, "worker", flag], topic) as worker:
                rates[flag].append(measure.throughput(worker, args.events, Progress(seconds=8)).rate)
            print(f"{flag:18} {rates[flag][-1]:9,.0f} events/s")
    normal, transactional = map(statistics.median, rates.values())
    print(f"--exactly-once runs at {transactional / normal:.0%} of the speed (target: {_LEAST_SHARE:.0%})")


if __name__ == "__main__":
    main()
