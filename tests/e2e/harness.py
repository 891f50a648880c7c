"""Real ``stream-svdd`` processes on Apache Kafka, driven by kafka-python. The fixtures are in conftest.py."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from contextlib import suppress
from functools import cached_property

import numpy as np
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from deploy.kafka.local import free_port

PATIENCE_S = 120
COMMAND = [sys.executable, "-m", "stream_svdd_topology"]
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


def wait_until(condition, what=None, timeout_s=PATIENCE_S):
    """Return the condition's first true result."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(0.05)
    return result


class Worker:
    """One ``stream-svdd worker``, in a process group of its own."""

    def __init__(self, arguments, env, log_path):
        self.address, self.log_path = f"127.0.0.1:{free_port()}", log_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "worker", "--http", self.address, *arguments],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def get(self, path):
        """The status and the body, or ``(None, "")`` if nothing answers."""
        try:
            with urllib.request.urlopen(f"http://{self.address}{path}", timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metrics(self):
        """Without the prefix and ``_total``, such as ``events_read`` or ``wrong_types{field=bytes}``."""
        found = {}
        for family in text_string_to_metric_families(self.get("/metrics")[1]):
            for sample in family.samples:
                labels = ",".join(f"{key}={value}" for key, value in sample.labels.items())
                name = sample.name.removeprefix("stream_svdd_").removesuffix("_total")
                found[f"{name}{{{labels}}}" if labels else name] = sample.value
        return found

    def metric(self, name):
        return self.metrics().get(name, 0)

    @property
    def output(self):
        return self.log_path.read_text(errors="replace")

    def logs(self, event=""):
        """The JSON log lines whose ``event`` contains this text."""
        lines = [json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if event in line["event"]]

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

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def kill(self):
        """Crash the worker alone: its children have to notice by themselves."""
        self.process.kill()
        self.process.wait()

    def reap(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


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
        """All that the topic holds now, which is nothing before it is made."""
        consumer = KafkaConsumer(**self.client, isolation_level=isolation, fetch_max_wait_ms=20)
        try:
            places = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
            if not places:
                return []
            consumer.assign(places)
            consumer.seek_to_beginning()
            ends, records = consumer.end_offsets(places), []
            while any(consumer.position(place) < end for place, end in ends.items()):
                for batch in consumer.poll(20, max_records=10_000).values():
                    records += batch
            return records
        finally:
            consumer.close()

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

        return wait_until(found, f"alerts on {places[:5]}")

    def committed(self):
        """The scorers' committed offset, by partition."""
        offsets = self.admin.list_group_offsets(self.name)[self.name]
        return {place.partition: found.offset for place, found in offsets.items()}

    def lag(self):
        consumer = KafkaConsumer(**self.client)
        try:
            places = [TopicPartition(self.input, n) for n in consumer.partitions_for_topic(self.input)]
            ends, committed = consumer.end_offsets(places), self.committed()
            return sum(end - committed.get(place.partition, 0) for place, end in ends.items())
        finally:
            consumer.close()

    def wait_done(self):
        """Wait until every record so far is committed, and so all that came of it can be read."""
        wait_until(lambda: self.lag() == 0, "the lag to reach zero")

    def close(self):
        for worker in self.workers:
            worker.reap()
            print(f"--- {worker.log_path.name}\n{worker.output[-20_000:]}")  # pytest shows it on a failure
        if "producer" in vars(self):
            self.producer.close(timeout=0)
        if "admin" in vars(self):
            self.admin.close()
