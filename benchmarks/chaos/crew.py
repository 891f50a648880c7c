"""One detector's workers, two or three at a time, and the harm that can come to them."""

import os
import random
import signal
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.chaos import load
from benchmarks.chaos.probes import WorkerProcess, wait_until

_RETRAIN_S = 10
_SETTINGS = (f"--retrain-interval={_RETRAIN_S}s", "--retrain-events=1000", f"--input={load.TOPIC}")
_STEPS_OF_A_FIT = (
    "fitting a model",
    "publishing a model",
    "candidate model refused",
    "no longer the owning trainer",
)
_PAUSES_S = (3, 15, 15)  # a group drops a worker after 10 s


class Crew:
    def __init__(self, mode: str, brokers: str, folder: Path, seed: int) -> None:
        self.name, self.output, self.exactly_once = mode, f"{mode}-outliers", mode == "exactly-once"
        self.started: list[WorkerProcess] = []
        self.unclean_stops: list[str] = []
        self.agreement_s: list[float] = []
        """For each fault, the time from its end until all workers were ready and served the newest model."""
        self._roles: dict[WorkerProcess, str] = {}
        self._brokers, self._folder, self._random = brokers, folder, random.Random(seed)
        self._newest = 1.0
        self._start("all")
        self._start("all")

    def close(self) -> None:
        for worker in self._roles:
            worker.reap()

    def strike(self, target: str, blow: signal.Signals) -> None:
        """A worker that ends is replaced, and one that is stopped is continued."""
        pause_s = self._random.choice(_PAUSES_S)
        if target == "scorer":
            worker = self._random.choice([w for w, role in self._roles.items() if role != "trainer"])
            pid = worker.process.pid
        else:
            worker, child = self._fitting()
            pid = worker.process.pid if target == "trainer" else child
        if blow == signal.SIGSTOP or target == "child":
            with suppress(ProcessLookupError):  # a child ends with its trainer's term
                os.kill(pid, blow)
                time.sleep(pause_s if blow == signal.SIGSTOP else 0)
                os.kill(pid, signal.SIGCONT)
        else:
            self._start(self._end(worker, blow))

    def join_or_leave(self) -> None:
        if len(self._roles) < 3:
            self._start(self._random.choice(["all", "scorer", "trainer"]))
        else:
            specialists = [worker for worker, role in self._roles.items() if role != "all"]
            self._end(self._random.choice(specialists or list(self._roles)), signal.SIGTERM)

    def wait_for_agreement(self) -> float:
        started_s = time.monotonic()
        wait_until(self._agreed, f"the {self.name} workers to be ready on one model")
        return time.monotonic() - started_s

    def wait_for_next_model(self) -> None:
        """Else, on a slow machine, the faults would spoil every fit and leave nothing to disagree on."""
        known = self._newest
        wait_until(lambda: self._agreed() and self._newest > known, f"the {self.name} trainer to publish")

    def _agreed(self) -> bool:
        for worker in self._roles:
            if worker.process.poll() is not None:
                raise ChildProcessError(f"a worker ended by itself: see {worker.log_path}")
        readings = [worker.metrics() for worker in self._roles]
        versions = {reading.get("model_version", 0) for reading in readings}
        self._newest = max(self._newest, *versions)
        return versions == {self._newest} and all(reading["ready"] for reading in readings)

    def _fitting(self) -> tuple[WorkerProcess, int]:
        """The owning trainer and its child during a fit, when a fault has most to spoil."""

        def found() -> tuple[WorkerProcess, int] | None:
            for worker in self._roles:
                steps = [line for line in worker.logs() if line["event"] in _STEPS_OF_A_FIT]
                if steps and "pid" in steps[-1]:
                    return worker, steps[-1]["pid"]
            return None

        return wait_until(found, f"the {self.name} trainer to fit")

    def _start(self, role: str) -> None:
        names = f"--brokers={self._brokers}", f"--name={self.name}", f"--output={self.output}"
        arguments = [*_SETTINGS, *names, f"--role={role}", *(["--exactly-once"] if self.exactly_once else [])]
        worker = WorkerProcess(arguments, None, self._folder / f"{self.name}-{len(self.started)}.log")
        self.started.append(worker)
        self._roles[worker] = role

    def _end(self, worker: WorkerProcess, blow: signal.Signals) -> str:
        if blow == signal.SIGKILL:
            worker.kill()
        elif worker.stop():
            self.unclean_stops.append(worker.log_path.name)
        worker.reap()
        return self._roles.pop(worker)
