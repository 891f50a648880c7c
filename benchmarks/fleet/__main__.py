"""Workers at scale, on Apache Kafka: two scorers against one, many entities, and a long soak. Linux only."""

import argparse
import itertools
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import orjson
from confluent_kafka import Producer

from benchmarks.chaos.probes import COMMAND, wait_until
from benchmarks.processes import children, resident_bytes, used_cpu_s
from benchmarks.speed import measure
from benchmarks.speed.peers import shuttle
from benchmarks.speed.rig import PARTITIONS, Contender, Progress, Rig
from deploy.kafka.local import HOST, LocalKafka, free_port

WORKER = [*COMMAND, "worker"]
SPAN = Progress(seconds=6)


def scale(rig: Rig, _: argparse.Namespace) -> Iterator[str]:
    values, model = [orjson.dumps(event) for event in shuttle()], rig.folder / "model"
    data = rig.folder / "shuttle.jsonl"
    data.write_bytes(b"\n".join(values))
    subprocess.run([*COMMAND, "train", str(data), "-o", str(model)], check=True, stdout=subprocess.DEVNULL)
    topic = rig.filled_topic(values, 16_000_000)
    with rig.run([*WORKER, "--role=scorer", f"--model-file={model}"], topic) as first:
        wait_until(lambda: first.progress().events > 200_000, "the first scorer")
        alone = _per_cpu_second([first])
        http, started_s = f"{HOST}:{free_port()}", time.monotonic()
        command = [*cast(list[str], first.process.args), f"--http={http}"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                second = replace(first, process=process, http=http)
                wait_until(lambda: second.progress().alerts, "the second scorer")
                yield f"a new worker's first alert: {time.monotonic() - started_s:.1f} s after it was started"
                together = _per_cpu_second([first, second])
            finally:
                process.kill()
    yield f"events per CPU second: {alone:,.0f} alone, {together:,.0f} with two ({together / alone:.0%})"


def entities(rig: Rig, options: argparse.Namespace) -> Iterator[str]:
    count, rates = 8_000_000, {}
    topic = rig.filled_topic(_readings(100_000, 2_000_000), count)
    for flag in ("--ignore=host", "--entity=host"):
        with rig.run([*WORKER, flag], topic) as worker:
            # By then each entity has a normal of its own, and the model has a part for such entities.
            wait_until(lambda: worker.progress().events > 3_000_000, "the entities to mature")
            rates[flag] = measure.throughput(worker, count, SPAN).rate
    topic = rig.filled_topic(_readings(0, 100_000), 1_000_000)
    with rig.run(
        [options.quix_python, "-m", "benchmarks.speed.peers", "quix", "--alert-share=0.001"], topic
    ) as peer:
        quix = measure.throughput(peer, 1_000_000, SPAN).rate
    shared, own = rates.values()
    yield f"100,000 entities: {own:,.0f} events/s, {own / shared:.0%} of one model's {shared:,.0f}"
    yield f"  and {own / quix:.1f}x the {quix:,.0f} of Quix Streams + River with one model"
    topic, peaks = rig.filled_topic(_readings(1_000_000, 1_000_000), 3_000_000), []
    for flag in rates:
        with rig.run([*WORKER, flag], topic) as worker:
            wait_until(lambda: worker.progress().events >= 3_000_000, "every event")
            peaks.append(measure.memory(worker)[0])
    without, peak = peaks
    yield f"1,000,000 entities: {peak - without:.0f} bytes each ({peak:.0f} MB, against {without:.0f})"


def soak(rig: Rig, options: argparse.Namespace) -> Iterator[str]:
    topic, values = rig.new_topic("events"), itertools.cycle([orjson.dumps(event) for event in shuttle()])
    producer = Producer({"bootstrap.servers": rig.brokers, "linger.ms": 100, "compression.type": "lz4"})
    sent, shown, deadline = 0, 0.0, time.monotonic() + 3600
    with rig.run([*WORKER, "--retrain-interval=0s", f"--model={options.soak_model}"], topic) as worker:
        while shown < 1 and time.monotonic() < deadline:
            now = worker.progress()
            done = min(now.events / options.soak_events, now.swaps / options.soak_swaps)
            if done >= shown + 0.1 or done >= 1:
                shown, own, fits = (
                    done,
                    resident_bytes(worker.process.pid) / 1e6,
                    sum(map(resident_bytes, children(worker.process.pid))) / 1e6,
                )
                yield f"{now.events:,} events, {now.swaps} swaps: {own:.0f} MB, and {fits:.0f} in children"
            # Events keep in step with swaps, so that both run through the whole soak.
            if (
                sent - now.events > 1_000_000
                or sent / options.soak_events > (now.swaps + 3) / options.soak_swaps
            ):
                time.sleep(0.1)
                continue
            for value in itertools.islice(values, 80_000):
                producer.produce(topic, value, None, sent // 80_000 % PARTITIONS)
            producer.flush()
            sent += 80_000


def _readings(hosts: int, count: int) -> list[bytes]:
    """Nine fields around each host's own level. Hosts take turns, so each stays in one partition."""
    rng = np.random.default_rng(0)
    levels = np.resize(rng.uniform(10, 100, max(hosts, 1)), count)
    names = [f"f{number}" for number in range(9)]
    rows = (rng.normal(size=(count, 9)) + levels[:, None]).round(1)
    return [
        orjson.dumps(
            dict(zip(names, row.tolist(), strict=True)) | ({"host": f"h{n % hosts}"} if hosts else {})
        )
        for n, row in enumerate(rows)
    ]


def _per_cpu_second(workers: list[Contender]) -> float:
    def totals() -> np.ndarray:
        used_s = sum(used_cpu_s(worker.process.pid) for worker in workers)
        return np.array([sum(worker.progress().events for worker in workers), used_s])

    before = totals()
    time.sleep(4)
    events, seconds = totals() - before
    return float(events / seconds)


def main() -> None:
    parts = {part.__name__: part for part in (scale, entities, soak)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fleet", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--soak-events", type=int, default=100_000_000)
    parser.add_argument("--soak-swaps", type=int, default=300)
    parser.add_argument("--soak-model", default="elt")
    parser.add_argument("--quix-python", default=".venv-quix/bin/python", help="`make bench` creates it")
    options = parser.parse_args()
    with LocalKafka() as kafka, tempfile.TemporaryDirectory() as folder:
        rig = Rig(kafka.brokers, Path(folder))
        for name in options.parts:
            for line in parts[name](rig, options):
                print(line, flush=True)


if __name__ == "__main__":
    main()
