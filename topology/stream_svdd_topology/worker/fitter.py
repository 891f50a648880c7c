"""Fits run in a child process, so that scoring never waits for one and survives its crash."""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
import time
import traceback
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from stream_svdd.detector import Detector
from stream_svdd.learning.job import Job, Refusal
from stream_svdd_topology.worker import metrics

log = logging.getLogger(__name__)

_LONGEST_FIT_S = 600
_EXTRA_REST_S = 2


class Crash(Refusal):
    """The child died or hung, so nothing is known of the job itself."""


class Fitter:
    """One fit at a time, and a rest after each, which holds fitting to between a quarter and half of a core.

    A plain pipe ends the moment the child does. A pool's queue can hang if its child dies half way.
    """

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._child: tuple[BaseProcess, Connection] | None = None
        self._rested_s = 0.0

    @property
    def rested(self) -> bool:
        return time.monotonic() >= self._rested_s

    def start(self) -> tuple[BaseProcess, Connection]:
        """Start the child ahead of its first fit, since its imports take seconds."""
        if self._child is None or not self._child[0].is_alive():
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs, self._kind))
            with theirs:
                process.start()
            self._child = process, ours
        return self._child

    async def fit(self, job: Job) -> Detector | Refusal:
        started_s, (process, pipe) = time.monotonic(), self.start()
        log.info("fitting a model", extra={"rows": job.table.rows, "pid": process.pid})
        try:
            outcome, busy_s = await asyncio.wait_for(asyncio.to_thread(_ask, pipe, job), _LONGEST_FIT_S)
        except (EOFError, OSError) as error:
            self.stop()
            cause = (
                f"it took over {_LONGEST_FIT_S} s" if isinstance(error, TimeoutError) else "its process died"
            )
            outcome, busy_s = Crash(f"the fit crashed: {cause}"), 1.0
        if isinstance(outcome, str):
            log.error("a fit crashed", extra={"exception": outcome})
            outcome = Refusal(f"the fit crashed: {outcome.splitlines()[-1][:200]}")
        metrics.FITS.inc()
        metrics.FIT_SECONDS.set(time.monotonic() - started_s)
        self._rested_s = time.monotonic() + busy_s + min(2 * busy_s, _EXTRA_REST_S)
        return outcome

    def stop(self) -> None:
        if self._child:
            self._child[0].kill()
            threading.Thread(target=self._child[0].join).start()  # on a busy machine, dying takes a while
            self._child = None


def _ask(pipe: Connection, job: Job) -> tuple[Detector | Refusal | str, float]:
    """Return the outcome or a traceback, and the CPU time that it took."""
    pipe.send(job)
    return pipe.recv()  # type: ignore[no-any-return]


def _serve(pipe: Connection, kind: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent stops us
    threading.Thread(target=_die_with_parent, daemon=True).start()
    import_module("torch" if kind == "flow" else "sklearn.cluster")
    niceness = 5
    while True:
        try:
            job = pipe.recv()
        except (EOFError, OSError):
            return
        if job.serving:  # scoring comes first, but before the first model it only waits
            os.nice(niceness)
            niceness = 0
        started_s = time.process_time()
        outcome: Detector | Refusal | str
        try:
            outcome = job.run()
        except Exception:  # whatever went wrong, the old model serves on
            outcome = traceback.format_exc()
        pipe.send((outcome, time.process_time() - started_s))


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
