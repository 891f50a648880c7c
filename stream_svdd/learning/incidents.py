"""Runs of alerts well above the usual share, gathered across partitions into incidents."""

import math
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from stream_svdd.arrays import Mask
from stream_svdd.learning.reports import Report, Sample

_EVIDENCE = 20.0  # the log-likelihood ratio that opens a run: by chance, under once in e**20 events
_SILENCE_MS = 600_000
_LEAST_GAP_MS = 1000  # partitions do not see a change at quite the same time
_KEPT_INCIDENTS = 100


@dataclass
class Span:
    """One partition's part in an incident, from its first alert to its last."""

    first: int
    last: int
    start_ms: float
    end_ms: float
    events_before: int
    events: int = 0
    alerts: int = 0


@dataclass
class Incident:
    id: str
    state: Literal["open", "closed", "accepted"] = "open"
    spans: dict[int, Span] = field(default_factory=dict)
    settled_ms: float = math.nan
    """When it ended, as announced; a lagging partition may add its span later."""

    @property
    def start_ms(self) -> float:
        return min(span.start_ms for span in self.spans.values())

    @property
    def end_ms(self) -> float:
        return max(span.end_ms for span in self.spans.values())

    @property
    def events(self) -> int:
        return sum(span.events for span in self.spans.values())

    @property
    def alerts(self) -> int:
        return sum(span.alerts for span in self.spans.values())

    def settle(self, state: Literal["closed", "accepted"]) -> "Incident":
        """Return a copy to announce."""
        self.state, self.settled_ms = state, self.end_ms
        return deepcopy(self)

    def covers(self, sample: Sample) -> Mask:
        covered = np.zeros(len(sample), dtype=bool)
        for partition, span in self.spans.items():
            covered |= (
                (sample.partitions == partition)
                & (sample.offsets >= span.first)
                & (sample.offsets <= span.last)
            )
        return covered


@dataclass
class Lane:
    """What is known of one partition."""

    last: int = -1
    events: int = 0
    heard_ms: float = 0
    times_ms: list[float] = field(default_factory=list)
    evidence: float = 0
    run: Span | None = None
    incident: str | None = None

    @property
    def clock_ms(self) -> float:
        """The median of the latest times, so that a stray one in the future moves nothing."""
        return sorted(self.times_ms)[(len(self.times_ms) - 1) // 2] if self.times_ms else math.nan

    def end_run(self) -> None:
        self.evidence, self.run, self.incident = 0, None, None


def flood_share(usual: float) -> float:
    """The share of alerts that counts as well above the usual one."""
    return min(max(4 * usual, 0.05), (1 + usual) / 2)


@dataclass
class Watch:
    """Page's CUSUM on each partition's verdicts. Partitions are read unevenly, so only times join them."""

    name: str
    lanes: dict[int, Lane] = field(default_factory=dict)
    incidents: list[Incident] = field(default_factory=list)
    accepted_under: int = 0
    """The version that was serving when an incident was last accepted. Only later ones have learned it."""

    @property
    def open(self) -> Incident | None:
        return next((incident for incident in self.incidents[-1:] if incident.state == "open"), None)

    def observe(self, report: Report, usual: float, quiet_ms: float) -> tuple[int, list[Incident]]:
        """Return how many events were new and outside any incident, and the incidents that changed state."""
        lane = self._lane(report)
        if report.last <= lane.last:
            return 0, []
        # Offsets have gaps on a compacted or transactional topic.
        density = report.events / max(report.last - report.first + 1, 1)
        first = max(report.first, lane.last + 1)
        events, new = round((report.last - first + 1) * density), report.alert_offsets >= first
        places = lane.events + ((report.alert_offsets[new] - first) * density).astype(np.int64)
        hit, miss = _log_ratios(usual)
        changes: list[Incident] = []
        cursor, held = lane.events, 0
        alerts = places.tolist(), report.alert_offsets[new].tolist(), report.alert_times_ms[new].tolist()
        for place, offset, time_ms in zip(*alerts, strict=True):
            lane.evidence -= (place - cursor) * miss
            if lane.run is None or lane.evidence <= 0:
                if lane.incident is not None:
                    lane.end_run()
                lane.evidence, lane.run = 0, Span(offset, offset, time_ms, time_ms, place)
            lane.evidence += hit
            run = lane.run
            run.last, run.events, run.alerts = offset, place + 1 - run.events_before, run.alerts + 1
            if lane.incident is not None:
                held += place + 1 - cursor
            if lane.evidence >= _EVIDENCE:
                lane.evidence = _EVIDENCE
                if lane.incident is None:
                    run.end_ms = time_ms
                    changes += self._attach(report.partition, lane, run, quiet_ms)
            run.end_ms, cursor = time_ms, place + 1
        lane.last, lane.events = report.last, lane.events + events
        lane.evidence -= (lane.events - cursor) * miss
        lane.times_ms = (lane.times_ms + report.sample.times_ms[-5:].tolist())[-5:]
        self._end_runs(report, quiet_ms)
        return events - held, changes + self._close_if_quiet(lane.clock_ms, quiet_ms)

    def settle(self, state: Literal["closed", "accepted"]) -> list[Incident]:
        """End the open incident, if there is one."""
        incident = self.open
        if incident is None:
            return []
        if state == "closed":
            for lane in self.lanes.values():
                if lane.incident == incident.id:
                    lane.end_run()
        return [incident.settle(state)]

    def relink(self) -> None:
        """After loading from storage, make each running span and its incident's copy one object again."""
        for partition, lane in self.lanes.items():
            if incident := self._find(lane.incident):
                lane.run = incident.spans[partition]

    def _lane(self, report: Report) -> Lane:
        lane = self.lanes.setdefault(report.partition, Lane())
        times = report.sample.times_ms
        if (
            report.last < lane.last
            and len(times)
            and times.min() > max(lane.times_ms, default=math.inf) + 60_000
        ):
            # Newer events at older offsets: the topic was made anew.
            lane = self.lanes[report.partition] = Lane()
        incident = self._find(lane.incident)
        if incident and incident.state == "accepted" and (report.version or 0) > self.accepted_under:
            lane.end_run()  # the model that learned it has arrived
        lane.heard_ms = report.sent_ms
        return lane

    def _attach(self, partition: int, lane: Lane, run: Span, quiet_ms: float) -> list[Incident]:
        changes = self._close_if_quiet(run.start_ms, quiet_ms)
        current, gap_ms = self.open, max(quiet_ms, _LEAST_GAP_MS)
        if current and partition in current.spans and run.start_ms > current.end_ms + gap_ms:
            # This partition saw it end. Any that is still in it lags, and keeps its run.
            changes.append(current.settle("closed"))
        overlapping = (
            incident
            for incident in reversed(self.incidents)
            if partition not in incident.spans
            and incident.start_ms - quiet_ms <= run.end_ms
            and run.start_ms <= incident.end_ms + quiet_ms
        )
        incident = next(overlapping, self.open)
        if incident is None:
            stamp = "" if math.isnan(run.start_ms) else f":{run.start_ms:.0f}"
            incident = Incident(
                f"{self.name}:incident:{partition}:{run.first}{stamp}", spans={partition: run}
            )
            self.incidents = [*self.incidents[-_KEPT_INCIDENTS:], incident]
            changes.append(deepcopy(incident))
        elif earlier := incident.spans.get(partition):
            run.first, run.start_ms, run.events_before = (
                earlier.first,
                earlier.start_ms,
                earlier.events_before,
            )
            run.alerts += earlier.alerts
        incident.spans[partition], lane.incident = run, incident.id
        return changes

    def _end_runs(self, report: Report, quiet_ms: float) -> None:
        for lane in self.lanes.values():
            if lane.run is None:
                continue
            incident = self._find(lane.incident)
            # A run that joined a closed incident and outlasts it is an incident of its own.
            outlasts = (
                incident
                and incident.state == "closed"
                and lane.run.end_ms > incident.settled_ms + max(quiet_ms, _LEAST_GAP_MS)
            )
            silent = incident and report.sent_ms - lane.heard_ms > _SILENCE_MS
            if lane.evidence <= 0 or outlasts or silent:
                lane.end_run()

    def _close_if_quiet(self, now_ms: float, quiet_ms: float) -> list[Incident]:
        if self.open is None or self._running(self.open):
            return []
        ended_ms = float(np.median([span.end_ms for span in self.open.spans.values()]))
        # A time somewhat before the end is from a partition that lags; one long before, from a wrong clock.
        return [] if -_SILENCE_MS < now_ms - ended_ms < quiet_ms else self.settle("closed")

    def _running(self, incident: Incident) -> bool:
        return any(lane.incident == incident.id for lane in self.lanes.values())

    def _find(self, incident_id: str | None) -> Incident | None:
        return (
            next((i for i in reversed(self.incidents) if i.id == incident_id), None) if incident_id else None
        )


def _log_ratios(usual: float) -> tuple[float, float]:
    """The evidence for a flood that an alert adds, and that a normal event takes away."""
    usual = min(usual, 0.5)
    flood = flood_share(usual)
    return math.log(flood / usual), math.log((1 - usual) / (1 - flood))
