"""Real ``stream-svdd`` processes on Apache Kafka, driven by kafka-python. The fixtures are in conftest.py."""

import json
import os
import subprocess
import uuid
from functools import cached_property

import numpy as np
from kafka import KafkaAdminClient, KafkaProducer

from benchmarks.chaos import probes
from benchmarks.chaos.probes import COMMAND, PATIENCE_S, wait_until

SPIKE = {"latency": 500, "bytes": 2000, "region": "eu"}
"""A gross outlier among ``baseline`` events."""


def baseline(count=5000, seed=0, latency=100):
    rng = np.random.default_rng(seed)
    columns = (
        rng.normal(latency, 5, count),
        rng.normal(2000, 100, count),
        rng.choice(["eu", "us", "ap"], count),
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [{"latency": round(a, 2), "bytes": round(b), "region": c} for a, b, c in rows]


class Worker(probes.WorkerProcess):
    def wait_until(self, condition, what=None):
        """Fails at once if the worker dies meanwhile."""

        def checked():
            assert self.process.poll() is None, f"the worker ended with {self.process.returncode}"
            return condition()

        return wait_until(checked, what or condition)

    def wait_ready(self):
        self.wait_until(lambda: self.get("/readyz")[0] == 200, "readiness")
        return self

    def wait_for(self, metric, at_least=1):
        self.wait_until(lambda: self.metric(metric) >= at_least, f"{metric} >= {at_least}")

    def wait_log(self, event):
        return self.wait_until(lambda: self.logs(event), f"the log line {event!r}")[-1]


class Site:
    """One detector, with a name and topics of its own. ``client`` goes to each kafka-python client."""

    def __init__(self, brokers, folder, **client):
        self.name = f"d{uuid.uuid4().hex[:10]}"
        self.input, self.output = f"{self.name}-events", f"{self.name}-outliers"
        self.folder, self.workers = folder, []
        self.client = {"bootstrap_servers": brokers, **client}
        settings = {"BROKERS": brokers, "NAME": self.name, "INPUT": self.input, "OUTPUT": self.output}
        self.env = os.environ | {f"STREAM_SVDD_{key}": value for key, value in settings.items()}

    def worker(self, *arguments, **env):
        """Start a worker, without waiting for it."""
        log_path = self.folder / f"{self.name}-worker-{len(self.workers)}.log"
        self.workers.append(Worker(list(map(str, arguments)), self.env | env, log_path))
        return self.workers[-1]

    def run(self, *arguments, check=True, **env):
        """Run any other command against this detector."""
        command = [*COMMAND, *map(str, arguments)]
        result = subprocess.run(
            command, env=self.env | env, capture_output=True, text=True, timeout=PATIENCE_S
        )
        assert not (check and result.returncode), result.stderr
        return result

    @cached_property
    def admin(self):
        return KafkaAdminClient(**self.client)

    @cached_property
    def producer(self):
        return KafkaProducer(**self.client, linger_ms=20, batch_size=2**17, max_request_size=2**24)

    def create(self, topic=None, partitions=1, configs=None):
        """Make a topic, by default the input, before a worker does."""
        spec = {"num_partitions": partitions, "configs": {k: str(v) for k, v in (configs or {}).items()}}
        self.admin.create_topics({topic or self.input: spec}, wait_for_metadata=True)

    def send(self, events, *, topic=None, **options):
        """Bytes and ``None`` go as they are, the rest as JSON. Returns each one's ``(partition, offset)``."""
        values = (e if e is None or isinstance(e, bytes) else json.dumps(e).encode() for e in events)
        # kafka-python takes a tombstone only with a key.
        sent = [
            self.producer.send(
                topic or self.input, value, **({"key": b"gone"} if value is None else {}) | options
            )
            for value in values
        ]
        self.producer.flush()
        return [(place.partition, place.offset) for place in (future.get() for future in sent)]

    def records(self, topic, isolation="read_committed"):
        return probes.records(self.client, topic, isolation)

    def read(self, topic):
        return [json.loads(record.value) for record in self.records(topic)]

    def alerts(self):
        return self.read(self.output)

    def incidents(self):
        return self.read(f"{self.name}.incidents")

    def rejects(self):
        return self.read(f"{self.name}.rejected")

    def wait_alerts(self, places):
        """The alerts on the events at these places, as ``send`` returned them."""

        def found():
            alerts = {(a["source"]["partition"], a["source"]["offset"]): a for a in self.alerts()}
            return alerts.keys() >= set(places) and [alerts[place] for place in places]

        return self._wait_on_workers(found, f"alerts on {places[:5]}")

    def lag(self):
        return probes.lag(self.client, self.name, self.input)

    def wait_done(self):
        """Wait until every record so far is committed, and so all that came of it can be read."""
        self._wait_on_workers(lambda: self.lag() == 0, "the lag to reach zero")

    def _wait_on_workers(self, condition, what):
        def checked():
            all_ended = self.workers and all(worker.process.poll() is not None for worker in self.workers)
            result = condition()
            assert result or not all_ended, f"no worker is left to bring about {what}"
            return result

        return wait_until(checked, what)

    def close(self):
        for worker in self.workers:
            worker.reap()
            print(f"--- {worker.log_path.name}\n{worker.output[-20_000:]}")  # pytest shows it on a failure
        if "producer" in vars(self):
            self.producer.close(timeout=0)
        if "admin" in vars(self):
            self.admin.close()
