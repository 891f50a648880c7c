"""One thread that asks Kafka once a second, however many tabs are open."""

import logging
import threading
import time
from contextlib import closing
from dataclasses import dataclass, field, replace

from stream_svdd.errors import UserError
from stream_svdd_topology.broker.stretches import Reader
from stream_svdd_topology.broker.topics import Topics
from stream_svdd_topology.console.alerts import Filter
from stream_svdd_topology.console.history import history
from stream_svdd_topology.console.pulse import WINDOWS_S, Pulse
from stream_svdd_topology.console.tail import Recent, Tail
from stream_svdd_topology.operations import incidents, status
from stream_svdd_topology.operations.orders import Operator
from stream_svdd_topology.settings import Settings

log = logging.getLogger(__name__)

_EVERY_S = 1.0
_SILENCE_S = 5.0
_SHOWN_INCIDENTS = 50


@dataclass(frozen=True)
class _View:
    fleet: dict[str, object] | None = None
    """``None`` until Kafka has first answered in full."""
    series: dict[int, dict[str, list[float]]] = field(default_factory=dict)
    recent: Recent = field(default_factory=Recent)
    fault: str | None = None
    heard_s: float = field(default_factory=time.monotonic)


class Monitor:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._view = settings, _View()
        self._pulse, self._tail = Pulse(), Tail(settings.name)
        self._stopping, self._woken = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def state(self, window_s: int, wanted: Filter) -> dict[str, object]:
        """This never waits for Kafka."""
        view, settings = self._view, self._settings
        age_s = time.monotonic() - view.heard_s
        return {
            "detector": {"name": settings.name, "input": settings.input, "output": settings.output},
            "fault": view.fault or ("Kafka does not answer" if view.fleet and age_s > _SILENCE_S else None),
            "fleet": view.fleet,
            "series": view.series.get(window_s),
            "alerts": view.recent.page(wanted),
        }

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        self._stopping.set()
        self.wake()
        self._thread.join(2 * _EVERY_S)  # in an outage it would be much longer

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._follow()
            except Exception as error:  # the page says so, and new connections try again
                if str(error) != self._view.fault:
                    unexpected = not isinstance(error, UserError)
                    log.warning("waiting for Kafka", extra={"reason": str(error)}, exc_info=unexpected)
                self._view = replace(self._view, fault=str(error))
                self._stopping.wait(_EVERY_S)

    def _follow(self) -> None:
        settings = self._settings
        operator = Operator(settings)
        with (
            closing(operator.ledger),
            closing(Reader(settings, operator.admin, Topics.of(settings).samples)) as samples,
            closing(Reader(settings, operator.admin, settings.output)) as output,
        ):
            while not self._stopping.is_set():
                started_s = time.monotonic()
                self._woken.clear()
                self._view = self._look(operator, samples, output)
                self._woken.wait(started_s + _EVERY_S - time.monotonic())

    def _look(self, operator: Operator, samples: Reader, output: Reader) -> _View:
        ledger = operator.ledger
        ledger.catch_up()
        facts = status.report(operator)
        self._pulse.follow(samples, facts["lag"])
        fleet: dict[str, object] = {
            "status": facts,
            "rates": self._pulse.rates(),
            "pinned": ledger.pinned is not None,
            "models": history(operator),
            "incidents": [
                {key: getattr(notice, key) for key in ("id", "state", "start", "end", "events", "alerts")}
                for notice in list(incidents.current(ledger).values())[::-1][:_SHOWN_INCIDENTS]
            ],
            "marks": operator.marks()[::-1],
        }
        series = {window_s: self._pulse.series(window_s) for window_s in WINDOWS_S}
        return _View(fleet, series, self._tail.follow(output))
