"""A row of a table, and the two clocks that fill it in."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

OURS = (str(Path(sys.executable).with_name("stream-svdd")),)
PEER = (sys.executable, "-m", "benchmarks.stopwatch.peers")


@dataclass(frozen=True)
class Row:
    """``ours`` and ``theirs`` each measure a cost, so less is better. Nothing is set up before they run."""

    name: str
    unit: str
    ours: Callable[[], float]
    peer: str
    theirs: Callable[[], float]


def cpu_s(work: Callable[[], object], each_of: int = 1) -> float:
    """The CPU time of all threads, in the best of as many passes as fit in a moment."""
    return _least(work, time.process_time, enough_s=0.3, passes=2000) / each_of


def wall_s(*command: object) -> float:
    """From a process's start to its end. A quick one is run again, and its best time counts."""
    return _least(lambda: run(*command), time.monotonic, enough_s=1.5, passes=3)


def run(*command: object) -> bytes:
    result = subprocess.run(list(map(str, command)), capture_output=True, timeout=300)
    if result.returncode:
        raise SystemExit(f"{command} failed:\n{result.stderr.decode()[-3000:]}")
    return result.stdout


def _least(work: Callable[[], object], clock: Callable[[], float], *, enough_s: float, passes: int) -> float:
    times: list[float] = []
    while sum(times) < enough_s and len(times) < passes:
        started_s = clock()
        work()
        times.append(clock() - started_s)
    return min(times)
