"""The broker's topics, and the processes that are measured on them."""

import contextlib
import itertools
import subprocess
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Producer
from kafka import KafkaAdminClient
from prometheus_client.parser import text_string_to_metric_families

from deploy.kafka.local import HOST, free_port

PARTITIONS = 4


@dataclass(frozen=True)
class Progress:
    """A contender's counters at one moment, or the difference between two such readings."""

    seconds: float
    events: int = 0
    alerts: int = 0
    swaps: int = 0

    def __sub__(self, earlier: "Progress") -> "Progress":
        return Progress(
            self.seconds - earlier.seconds,
            self.events - earlier.events,
            self.alerts - earlier.alerts,
            self.swaps - earlier.swaps,
        )

    def covers(self, least: "Progress") -> bool:
        return self.seconds >= least.seconds and self.events >= least.events and self.swaps >= least.swaps

    @property
    def rate(self) -> float:
        return self.events / self.seconds


@dataclass(frozen=True)
class Contender:
    process: subprocess.Popen[bytes]
    http: str
    output: str
    log: Path

    def log_tail(self) -> str:
        return self.log.read_text(errors="replace")[-3000:]

    def progress(self) -> Progress:
        """Read the counters, which are zero until the process serves them."""
        if self.process.poll() is not None:
            raise SystemExit(f"{self.log.stem} has exited. Its log ends:\n{self.log_tail()}")
        totals: Counter[str] = Counter()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError), direct.open(f"http://{self.http}/metrics", timeout=30) as page:
            for family in text_string_to_metric_families(page.read().decode()):
                for sample in family.samples:
                    totals[sample.name] += int(sample.value) if sample.name.endswith("_total") else 0
        names = ("events_scored", "alerts", "model_swaps")
        return Progress(time.monotonic(), *(totals[f"stream_svdd_{name}_total"] for name in names))


class Rig:
    def __init__(self, brokers: str, folder: Path) -> None:
        self.brokers = brokers
        self.folder = folder
        self.partitions = PARTITIONS
        self._numbers = itertools.count()

    def new_topic(self, prefix: str) -> str:
        name = f"{prefix}-{next(self._numbers)}"
        with KafkaAdminClient(bootstrap_servers=self.brokers) as admin:
            spec = {"num_partitions": self.partitions, "configs": {"retention.ms": "-1"}}
            admin.create_topics({name: spec}, wait_for_metadata=True)
        return name

    def filled_topic(self, values: Sequence[bytes], count: int) -> str:
        """Repeat ``values`` over a new topic, with timestamps a millisecond apart that end now."""
        topic = self.new_topic("events")
        producer = Producer({"bootstrap.servers": self.brokers, "linger.ms": 100})
        start_ms = int(time.time() * 1000) - count
        for number, value in zip(range(count), itertools.cycle(values)):
            producer.produce(topic, value, None, number % self.partitions, timestamp=start_ms + number)
            if number % 50_000 == 0:
                producer.flush()
        producer.flush()
        return topic

    @contextlib.contextmanager
    def run(self, command: Sequence[str], topic: str) -> Iterator[Contender]:
        """Run a worker or a peer on ``topic``, in a new consumer group and with a new output topic."""
        output = self.new_topic("outliers")
        name, http = f"detector-of-{output}", f"{HOST}:{free_port()}"
        flags = {"brokers": self.brokers, "name": name, "input": topic, "output": output, "http": http}
        log = self.folder / f"{name}.log"
        with log.open("wb") as file:
            arguments = [f"--{flag}={value}" for flag, value in flags.items()]
            process = subprocess.Popen([*command, *arguments], stdout=file, stderr=file)
        try:
            yield Contender(process, http, output, log)
        finally:
            process.kill()
            process.wait()
