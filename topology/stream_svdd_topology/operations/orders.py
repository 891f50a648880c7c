"""An operator's orders. Each is a record in a compacted topic, so it reaches every worker, and lasts."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

from stream_svdd import wire
from stream_svdd.detector import Detector
from stream_svdd.errors import UserError
from stream_svdd.features.clock import iso_time, read_time
from stream_svdd.learning.marks import Mark
from stream_svdd_topology.broker import clients, topics
from stream_svdd_topology.broker.catalog import Manifest, Record
from stream_svdd_topology.broker.ledger import Ledger
from stream_svdd_topology.broker.outbox import Outbox
from stream_svdd_topology.broker.records import FREEZE, MARK, PIN
from stream_svdd_topology.broker.stretches import Extent, Stretches
from stream_svdd_topology.operations.evidence import alerted_events
from stream_svdd_topology.settings import Settings

MOST_MARKS = 200
_FRAMING_BYTES = 300  # a chunk's key, and Kafka's own


class Operator:
    """Each order returns a line that says what it did."""

    def __init__(self, settings: Settings, *, create: bool = False) -> None:
        """With ``create``, an order may come before the detector's first worker."""
        self.settings, self.admin = settings, clients.admin(settings)
        self._topics = own = topics.Topics.of(settings)
        needed = {name: own.configs()[name] for name in (own.models, own.control, own.state, own.incidents)}
        if not create:
            topics.require(self.admin, needed)
        self._record_bytes = topics.ensure(self.admin, needed)
        self.ledger = Ledger(settings, self.admin, with_state=True)
        self.input = Extent(self.admin, settings.input)

    def __enter__(self) -> Self:
        try:
            self.ledger.catch_up()
        except BaseException:
            self.ledger.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.ledger.close()

    def models(self) -> list[dict[str, object]]:
        active = self.ledger.active

        def state(manifest: Manifest) -> str | None:
            if active and manifest.id == active[0].id:
                return "pinned" if manifest.id == self.ledger.pinned else "serving"
            return "rolled back" if manifest.withdrawn else None

        return [
            {
                "version": m.version,
                "kind": m.kind,
                "published": iso_time(m.published_ms),
                "bytes": m.size,
                "state": state(m),
            }
            for m in self.ledger.catalog.history
        ]

    def model(self, version: int | None) -> Detector:
        return self.ledger.catalog.load(self._manifest(version))

    def publish(self, detector: Detector, *, pin: bool) -> str:
        catalog = self.ledger.catalog
        detector = replace(detector, version=catalog.last_version + 1)
        manifest, records = catalog.publish(detector, catalog.epoch, self._record_bytes - _FRAMING_BYTES)
        self._write(models=records, control=[(PIN, wire.pack(manifest.id))] if pin else [])
        if pin:
            return f"Published and pinned model {manifest.version}. Retraining waits for `models unpin`."
        waits = " Another model is pinned, and serves until `models unpin`." if self.ledger.pinned else ""
        return f"Published model {manifest.version}.{waits}"

    def pin(self, version: int | None) -> str:
        return self._pin(self._manifest(version), [])

    def unpin(self) -> str:
        self._write(control=[(PIN, None)])
        retraining = "stays off until `models retraining on`" if self.ledger.frozen else "goes on"
        return f"No model is pinned. Retraining {retraining}."

    def roll_back(self, version: int | None = None) -> str:
        """Naming the version makes it safe to repeat, and safe from a swap in the meantime."""
        serving, history = self._manifest(version), self.ledger.catalog.history
        earlier = [manifest for manifest in history[history.index(serving) + 1 :] if not manifest.withdrawn]
        if not earlier:
            raise UserError(f"there is no model before {serving.version} to go back to")
        pinned = self._pin(earlier[0], [self.ledger.catalog.withdraw(serving)])
        return f"Withdrew model {serving.version}. {pinned}"

    def set_retraining(self, on: bool) -> str:
        self._write(control=[(FREEZE, None if on else wire.pack(True))])
        waits = ", but waits for `models unpin`" if on and self.ledger.pinned else ""
        return f"Retraining is {'on' if on else 'off'}{waits}."

    def marks(self) -> list[dict[str, object]]:
        marks = self.ledger.marks.values()
        return [{"id": mark.subject, "mark": mark.kind, "made": iso_time(mark.made_ms)} for mark in marks]

    def mark(self, kind: Literal["normal", "outlier"], subject: str, place: Stretches | None = None) -> str:
        events = alerted_events(self.settings, self.admin, self.ledger, subject, place)
        return self._add(Mark(kind=kind, subject=subject, events=events))

    def drop(self, start: str, end: str) -> str:
        start_ms, end_ms = read_time(start), read_time(end)
        if end_ms < start_ms:
            raise UserError("the period ends before it starts")
        subject = f"{iso_time(start_ms)}/{iso_time(end_ms)}"
        return self._add(Mark(kind="drop", subject=subject, start_ms=start_ms, end_ms=end_ms))

    def undo(self, subject: str) -> str:
        if subject not in self.ledger.marks:
            raise UserError(f"there is no mark on {subject!r}; `feedback list` shows them")
        self._write(control=[(MARK + subject, None)])
        return f"Removed the mark on {subject}. {self._takes_effect()}"

    def _pin(self, manifest: Manifest, models: list[Record]) -> str:
        self.ledger.catalog.load(manifest)  # one that is damaged must not look pinned
        self._write(models=models, control=[(PIN, wire.pack(manifest.id))])
        return f"Pinned model {manifest.version}. Retraining waits for `models unpin`."

    def _add(self, mark: Mark) -> str:
        if len(self.ledger.marks.keys() | {mark.subject}) > MOST_MARKS:
            raise UserError(f"there are already {MOST_MARKS} marks, which is the limit: undo one first")
        self._write(control=[(MARK + mark.subject, wire.pack(replace(mark, made_ms=time.time() * 1000)))])
        return f"Marked {mark.subject}: {mark.kind}. {self._takes_effect()}"

    def _takes_effect(self) -> str:
        if self.ledger.pinned or self.ledger.frozen:
            return "That takes effect once no model is pinned and retraining is on."
        return "That takes effect with the next model, which the trainer fits at once."

    def _manifest(self, version: int | None) -> Manifest:
        history, active = self.ledger.catalog.history, self.ledger.active
        if not history or (version is None and not active):
            raise UserError("no model has been published yet")
        found = (
            active[0]
            if version is None and active
            else next((m for m in history if m.version == version), None)
        )
        if found is None:
            raise UserError(
                f"there is no model {version}; those kept are {', '.join(str(m.version) for m in history)}"
            )
        return found

    def _write(self, *, models: Sequence[Record] = (), control: Sequence[Record] = ()) -> None:
        orders = {self._topics.models: models, self._topics.control: control}
        topics.check_rights(self.admin, write=[topic for topic, records in orders.items() if records])
        outbox = Outbox(self.settings, self._record_bytes, patient=False)
        for topic, records in orders.items():
            for key, value in records:
                outbox.write(topic, key, value)
            outbox.flush()  # a pin must not arrive before its model
