"""The records of the control, incidents and state topics. docs/formats.md describes them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import msgspec

from stream_svdd.learning.incidents import Incident
from stream_svdd.learning.learner import Memory

PIN, FREEZE, MARK, TRAINER = "pin", "freeze", "mark:", "trainer:"
"""Keys, and prefixes of keys."""


class Range(msgspec.Struct):
    topic: str
    partition: int
    first: int
    last: int


class Notice(msgspec.Struct, kw_only=True):
    """An incident has opened, closed, or been accepted as the new normal."""

    schema: int = 1
    id: str
    state: str
    start: datetime
    end: datetime | None
    events: int
    alerts: int
    ranges: list[Range]
    epoch: int

    @classmethod
    def of(cls, incident: Incident, topic: str, epoch: int) -> Self:
        return cls(
            id=incident.id,
            state=incident.state,
            start=moment(incident.start_ms),
            end=None if incident.state == "open" else moment(incident.end_ms),
            events=incident.events,
            alerts=incident.alerts,
            ranges=[
                Range(topic, number, span.first, span.last) for number, span in sorted(incident.spans.items())
            ],
            epoch=epoch,
        )


@dataclass(frozen=True)
class Serving:
    """The model in use. Of a ``--model-file`` that only the scorers have, a trainer knows the version."""

    version: int
    kind: str | None = None
    false_alarm_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """A trainer's state, for its successor and for ``status``."""

    epoch: int
    saved_ms: float
    memory: Memory
    replay_from: int
    """The offset in the samples topic from which the window can be rebuilt."""
    observed_to: int
    """``memory`` accounts for the reports before this offset."""
    unannounced: list[Incident]
    """Changes of state that may not have reached the incidents topic."""
    window_rows: int
    warm_rows: int
    warmup: int
    fitting: bool
    events_per_s: float
    alerts_per_s: float
    retrain: bool = True
    serving: Serving | None = None


def moment(time_ms: float) -> datetime:
    return datetime.fromtimestamp(max(time_ms, 0) / 1000, UTC)
