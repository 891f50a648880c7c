"""Fits run in a child process, so that scoring never waits for one and survives its crash."""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

from stream_svdd.detector import Detector
from stream_svdd.learning.job import Job, Refusal
from stream_svdd_topology.worker import metrics

log = logging.getLogger(__name__)

_LONGEST_FIT_S = 600


class Fitter:
    """One fit at a time, and a rest as long as each, which holds fitting to half a core."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._pool: ProcessPoolExecutor | None = None
        self._rested_s = 0.0

    @property
    def rested(self) -> bool:
        return time.monotonic() >= self._rested_s

    def start(self) -> ProcessPoolExecutor:
        """Start the child ahead of its first fit, since its imports take seconds."""
        if self._pool is None:
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare, (self._kind,))
            self._pool.submit(int)
        return self._pool

    async def fit(self, job: Job) -> Detector | Refusal:
        started_s = time.monotonic()
        outcome: Detector | Refusal
        try:
            future = asyncio.wrap_future(self.start().submit(_run, job))
            outcome, busy_s = await asyncio.wait_for(future, _LONGEST_FIT_S)
        except Exception as error:  # whatever went wrong there, the old model serves on
            log.exception("a fit crashed")
            self.stop()
            outcome, busy_s = Refusal(f"the fit crashed: {type(error).__name__}"), 1.0
        metrics.FITS.inc()
        metrics.FIT_SECONDS.set(time.monotonic() - started_s)
        self._rested_s = time.monotonic() + busy_s
        return outcome

    def stop(self) -> None:
        if self._pool:
            for child in multiprocessing.active_children():
                child.kill()  # a pool would wait for the running fit
            self._pool.shutdown(cancel_futures=True)
            self._pool = None


def _run(job: Job) -> tuple[Detector | Refusal, float]:
    started_s = time.process_time()
    return job.run(), time.process_time() - started_s


def _prepare(kind: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent stops us
    threading.Thread(target=_die_with_parent, daemon=True).start()
    os.nice(5)
    if kind == "flow":
        import_module("torch")


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
