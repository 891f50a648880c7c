"""Apache Kafka on loopback, without Docker: one KRaft node run from jars that Maven resolves.

``python -m deploy.kafka.local`` serves on localhost:9092 until interrupted. The data is temporary.
"""

import argparse
import contextlib
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

POM = Path(__file__).resolve().with_name("pom.xml")
CACHE = POM.parents[2] / ".cache"
HOST = "127.0.0.1"
START_TIMEOUT_S = 120
# The quick compiler and the serial collector leave the cores to the clients.
JVM_FLAGS = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
CLUSTER_ID = "c3RyZWFtLXN2ZGQtbG9jYQ"  # any 16 bytes, in Base64
SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 2**23,
    # After a kill, the node may register again only once its old session has expired.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
}


class BrokerError(RuntimeError):
    """The broker could not be fetched or started."""


def missing_tools() -> str | None:
    """Say why a broker cannot run on this machine, or return None if it can."""
    missing = [tool for tool in ("java", "mvn") if shutil.which(tool) is None]
    if not missing:
        return None
    return f"Apache Kafka needs Java 17 or newer and Maven; not on PATH: {', '.join(missing)}"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return int(server.getsockname()[1])


class LocalKafka:
    """A one-node cluster that lives for a ``with`` block.

    Inside the block, ``stop`` or ``kill`` takes the broker down, and ``start`` brings it back with the
    same port and data. ``properties`` override the broker's settings. Topics are not created on first use.
    """

    def __init__(
        self, properties: Mapping[str, object] | None = None, *, port: int | None = None, heap_mb: int = 1024
    ) -> None:
        self.port = port or free_port()
        self.brokers = f"{HOST}:{self.port}"
        self._properties = dict(properties or {})
        self._heap = f"-Xms{heap_mb // 2}m", f"-Xmx{heap_mb}m"
        self._running: tuple[subprocess.Popen[bytes], subprocess.Popen[bytes]] | None = None

    def __enter__(self) -> Self:
        if reason := missing_tools():
            raise BrokerError(reason)
        self._java = ["java", *self._heap, *JVM_FLAGS, "-cp", classpath()]
        self._folder = Path(tempfile.mkdtemp(prefix="local-kafka-"))
        self._config, self.log = self._folder / "server.properties", self._folder / "server.log"
        try:
            self._format()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self._folder)

    def start(self) -> None:
        """Start the broker if it is down, and return once it serves requests."""
        if self._running:
            return
        with self.log.open("wb") as output:
            jvm = subprocess.Popen(
                [*self._java, "kafka.Kafka", self._config],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        # The watchdog's input closes when this process ends, even by SIGKILL, and it then clears up.
        watchdog = subprocess.Popen(
            ["sh", "-c", 'read _; kill -9 "$0"; sleep 1; rm -rf "$1"', str(jvm.pid), self._folder],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        self._running = jvm, watchdog
        deadline = time.monotonic() + START_TIMEOUT_S
        while "Kafka Server started" not in (text := self.log.read_text(errors="replace")):
            if jvm.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise BrokerError(f"Kafka did not start on {self.brokers}. Its log ends:\n{text[-3000:]}")
            time.sleep(0.05)

    def stop(self) -> None:
        """Shut the broker down cleanly."""
        if self._running:
            jvm, _ = self._running
            jvm.terminate()
            jvm.wait()
        self.kill()

    def kill(self) -> None:
        """End the broker at once, as a crash would."""
        for process in self._running or ():
            process.kill()
            process.communicate()
        self._running = None

    def _format(self) -> None:
        controller = f"{HOST}:{free_port()}"
        settings = {
            **SINGLE_NODE,
            "listeners": f"PLAINTEXT://{self.brokers},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": self._folder / "data",
            **self._properties,
        }
        self._config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        arguments = ["format", f"--cluster-id={CLUSTER_ID}", f"--config={self._config}"]
        _run("format Kafka's storage", [*self._java, "kafka.tools.StorageTool", *arguments])


def classpath() -> str:
    """Ask Maven for the broker's jars, once for each version of the POM."""
    cached = CACHE / f"kafka-classpath-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not (cached.exists() and all(Path(jar).exists() for jar in cached.read_text().split(os.pathsep))):
        CACHE.mkdir(exist_ok=True)
        print("Fetching Apache Kafka with Maven...", file=sys.stderr)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"
        _run("fetch Kafka", ["mvn", "-q", "-B", "-f", str(POM), goal, f"-Dmdep.outputFile={cached}"])
    return cached.read_text()


def _run(purpose: str, command: list[str]) -> None:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        raise BrokerError(f"Could not {purpose}:\n{result.stdout[-3000:]}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Run Apache Kafka on loopback until interrupted.")
    parser.add_argument("--port", type=int, default=9092)
    broker = LocalKafka({"auto.create.topics.enable": "true"}, port=parser.parse_args().port)
    try:
        with contextlib.suppress(KeyboardInterrupt), broker:
            print(f"Apache Kafka is ready on localhost:{broker.port}. Ctrl-C stops it and drops its data.")
            sys.stdout.flush()
            while True:
                time.sleep(3600)
    except BrokerError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
