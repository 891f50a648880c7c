"""What can be seen of a detector from outside: its worker processes, and its topics through kafka-python."""

import json
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from kafka import KafkaConsumer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from deploy.kafka.local import HOST, free_port

PATIENCE_S = 120
COMMAND = [sys.executable, "-m", "stream_svdd_topology"]
T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: object = None, timeout_s: float = PATIENCE_S) -> T:
    """Return the condition's first true result."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what or condition}")
        time.sleep(0.1)
    return result


class WorkerProcess:
    """One ``stream-svdd worker``, in a process group of its own."""

    def __init__(self, arguments: Sequence[str], env: Mapping[str, str] | None, log_path: Path) -> None:
        self.address, self.log_path = f"{HOST}:{free_port()}", log_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "worker", "--http", self.address, *arguments],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        # Its input closes when this process ends, even by SIGKILL, and it then ends the worker's group.
        watchdog = ["sh", "-c", 'read _; kill -9 "-$0" 2>/dev/null', str(self.process.pid)]
        self._watchdog = subprocess.Popen(watchdog, stdin=subprocess.PIPE, start_new_session=True)

    def get(self, path: str) -> tuple[int | None, str]:
        """The status and the body, or ``(None, "")`` if nothing answers."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://{self.address}{path}", timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metrics(self) -> dict[str, float]:
        """Without the prefix and ``_total``, such as ``events_read`` or ``wrong_types{field=bytes}``."""
        found = {}
        for family in text_string_to_metric_families(self.get("/metrics")[1]):
            for sample in family.samples:
                labels = ",".join(f"{key}={value}" for key, value in sample.labels.items())
                name = sample.name.removeprefix("stream_svdd_").removesuffix("_total")
                found[f"{name}{{{labels}}}" if labels else name] = sample.value
        return found

    def metric(self, name: str) -> float:
        return self.metrics().get(name, 0)

    @property
    def output(self) -> str:
        return self.log_path.read_text(errors="replace")

    def logs(self, event: str = "") -> list[dict[str, Any]]:
        """The JSON log lines whose ``event`` contains this text."""
        lines = (line for line in self.output.split("\n")[:-1] if line.startswith("{"))
        return [line for line in map(json.loads, lines) if event in line["event"]]

    def stop(self) -> int:
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def kill(self) -> None:
        """Crash the worker alone: its children have to notice by themselves."""
        self.process.kill()
        self.process.wait()

    def reap(self) -> None:
        self._watchdog.communicate()
        self.process.wait()


def records(client: Mapping[str, Any], topic: str, isolation: str = "read_committed") -> list[Any]:
    """All that the topic holds now, which is nothing before it is made."""
    with closing(KafkaConsumer(**client, isolation_level=isolation, fetch_max_wait_ms=20)) as consumer:
        if not (places := _partitions(consumer, topic)):
            return []
        consumer.assign(places)
        consumer.seek_to_beginning()
        ends, found = consumer.end_offsets(places), []
        while any(consumer.position(place) < end for place, end in ends.items()):
            for batch in consumer.poll(20, max_records=10_000).values():
                found += batch
        return found


def lag(client: Mapping[str, Any], group: str, topic: str) -> int:
    with closing(KafkaConsumer(**client, group_id=group, enable_auto_commit=False)) as consumer:
        ends = consumer.end_offsets(_partitions(consumer, topic))
        return sum(int(end - (consumer.committed(place) or 0)) for place, end in ends.items())


def _partitions(consumer: KafkaConsumer, topic: str) -> list[TopicPartition]:
    return [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
