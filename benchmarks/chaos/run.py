"""A run: detectors side by side on one cluster and one input, each hit by the same series of faults."""

import logging
import random
import shutil
import signal
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from kafka import KafkaAdminClient

from benchmarks.chaos import checker, load, probes
from benchmarks.chaos.crew import Crew
from deploy.kafka.cluster import LocalCluster

log = logging.getLogger(__name__)

MODES = ("at-least-once", "exactly-once")
_SIGNALS = [
    f"{blow} {target}" for blow in ("KILL", "TERM", "STOP") for target in ("scorer", "trainer", "child")
]
_ROUND = [*_SIGNALS, "join or leave", "join or leave", "kill a broker", "add a partition"]
_OUTAGE, _OUTAGE_S, _OUTAGE_EVERY = "kill all brokers", 60, 50
_FIRST_PARTITIONS = 3
_SOON_S = 60  # this includes the start of a worker, on a machine that may be busy


def plan(count: int, seed: int) -> list[str]:
    """Round after round of every kind of fault, shuffled, with now and then an outage."""
    draw, faults = random.Random(seed), list[str]()
    while len(faults) < count:
        faults += draw.sample(_ROUND, len(_ROUND))
    for position in range(_OUTAGE_EVERY // 2, count, _OUTAGE_EVERY):
        faults.insert(position, _OUTAGE)
    return faults[:count]


class Run:
    def __init__(self, cluster: LocalCluster, folder: Path, seed: int) -> None:
        self._cluster, self._folder, self._seed, self._random = cluster, folder, seed, random.Random(seed)
        self._client = {"bootstrap_servers": cluster.brokers.split(",")}
        self._partitions = _FIRST_PARTITIONS
        self._crews: list[Crew] = []

    def go(self, faults: Sequence[str], modes: Sequence[str]) -> dict[str, checker.Findings]:
        with KafkaAdminClient(**self._client) as admin:
            spec = {"num_partitions": self._partitions}
            admin.create_topics({load.TOPIC: spec}, wait_for_metadata=True)
        with ExitStack() as stack:
            for number, node in enumerate(self._cluster.nodes):
                stack.callback(shutil.copy, node.log, self._folder / f"broker-{number}.log")
            for mode in modes:
                crew = Crew(mode, self._cluster.brokers, self._folder, self._seed)
                self._crews.append(stack.enter_context(closing(crew)))
            traffic = load.Load(self._cluster.brokers, self._seed)
            traffic.start()
            self._each(Crew.wait_for_agreement)
            for number, fault in enumerate(faults, 1):
                log.info("fault %d of %d: %s", number, len(faults), fault)
                self._inflict(fault)
                self._each(lambda crew: crew.agreement_s.append(crew.wait_for_agreement()))
                if fault.endswith(("trainer", "child")):
                    self._each(Crew.wait_for_next_model)
                time.sleep(self._random.uniform(0, 2))  # too short for a group to settle, so faults overlap
            self._each(partial(self._drain, episodes=traffic.finish()))
        log.info("checking")
        events = probes.records(self._client, load.TOPIC)
        return {crew.name: self._check(crew, events) for crew in self._crews}

    def _inflict(self, fault: str) -> None:
        if fault in _SIGNALS:
            blow, target = fault.split()
            self._each(partial(Crew.strike, target=target, blow=signal.Signals[f"SIG{blow}"]))
        elif fault == "join or leave":
            self._each(Crew.join_or_leave)
        elif fault == "add a partition":
            self._partitions += 1
            with KafkaAdminClient(**self._client) as admin:
                admin.create_partitions({load.TOPIC: self._partitions})
        else:
            (self._cluster if fault == _OUTAGE else self._random.choice(self._cluster.nodes)).kill()
            time.sleep(_OUTAGE_S if fault == _OUTAGE else 5)
            self._cluster.start()

    def _each(self, action: Callable[[Crew], object]) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(action, self._crews))

    def _drain(self, crew: Crew, episodes: int) -> None:
        """Wait until every event is committed, and the trainer has announced the last episode."""
        probes.wait_until(lambda: probes.lag(self._client, crew.name, load.TOPIC) == 0, f"{crew.name}'s lag")

        def announced() -> bool:
            notices = probes.records(self._client, f"{crew.name}.incidents")
            return len({notice.key for notice in notices}) >= episodes

        with suppress(TimeoutError):  # the check says which is missing
            probes.wait_until(announced, timeout_s=_SOON_S)

    def _check(self, crew: Crew, events: Sequence[object]) -> checker.Findings:
        found, read = checker.Findings(), partial(probes.records, self._client)
        alerts = read(crew.output)
        checker.check_alerts(found, events, alerts, crew.exactly_once)
        found.figures["alerts in aborted transactions"] = len(read(crew.output, "read_uncommitted")) - len(
            alerts
        )
        checker.check_incidents(found, events, read(f"{crew.name}.incidents"))
        swaps = [worker.logs("serving a model") for worker in crew.started]
        checker.check_models(found, read(f"{crew.name}.models"), swaps)
        found.figures["until one model serves, median s"] = round(statistics.median(crew.agreement_s), 1)
        found.figures["until one model serves, longest s"] = round(max(crew.agreement_s), 1)
        found.expect_none(f"times that took over {_SOON_S} s", (s for s in crew.agreement_s if s > _SOON_S))
        found.expect_none("unclean stops on SIGTERM", crew.unclean_stops)
        return found
