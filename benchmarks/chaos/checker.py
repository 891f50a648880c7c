"""The verdict, from the topics as kafka-python reads them and from the workers' logs."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Any

import msgspec


@dataclass
class Findings:
    figures: dict[str, object] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def expect_none(self, label: str, faults: Iterable[object]) -> None:
        found = list(faults)
        self.figures[label] = len(found)
        if found:
            self.failures.append(f"{label}: {found[:5]}")


def check_alerts(found: Findings, events: Sequence[Any], alerts: Sequence[Any], exactly_once: bool) -> None:
    """The input topic is the truth on what was sent, whatever its producer heard back."""
    sent = {(event.partition, event.offset): event for event in events}
    ids: dict[tuple[int, int], list[str]] = defaultdict(list)
    astray, delays_s = [], []
    for record in alerts:
        alert = json.loads(record.value)
        place = alert["source"]["partition"], alert["source"]["offset"]
        if place not in sent or sent[place].key != record.key:
            astray.append(alert["id"])
        elif place not in ids:
            delays_s.append((record.timestamp - sent[place].timestamp) / 1000)
        ids[place].append(alert["id"])
    planted = [place for place, event in sent.items() if not event.key.startswith(b"normal")]
    repeats = [name for names in ids.values() for name in names[1:]]
    found.figures |= {"events": len(sent), "planted outliers": len(planted)}
    found.expect_none("planted outliers lost", (place for place in planted if place not in ids))
    found.expect_none("alerts on the wrong event", astray)
    found.expect_none(
        "events alerted under two ids", (names for names in ids.values() if len(set(names)) > 1)
    )
    found.figures["repeats"] = len(repeats)
    if exactly_once:
        found.expect_none("repeats", repeats)
    found.figures["longest from event to alert, s"] = round(max(delays_s, default=0))


def check_incidents(found: Findings, events: Sequence[Any], records: Sequence[Any]) -> None:
    episodes: dict[str, list[float]] = defaultdict(list)
    for event in events:
        if event.key.startswith(b"episode"):
            episodes[event.key.decode().partition(":")[0]].append(event.timestamp / 1000)
    notices = [json.loads(record.value) for record in records]
    incidents: dict[str, list[float]] = defaultdict(list)
    for notice in notices:
        incidents[notice["id"]] += [_seconds(notice["start"]), _seconds(notice["end"] or notice["start"])]
    # An incident starts at its first alert, which may be a stray one some seconds before the episode.
    pairs = [
        (episode, incident)
        for episode, times in episodes.items()
        for incident, span in incidents.items()
        if min(span) <= max(times) and min(times) - 10 <= max(span)
    ]
    found.figures |= {"episodes": len(episodes), "incidents": len(incidents)}
    for label, names, side in (("episodes", episodes, 0), ("incidents", incidents, 1)):
        matched = [pair[side] for pair in pairs]
        found.expect_none(f"{label} without exactly one match", (n for n in names if matched.count(n) != 1))
    ended = {notice["id"] for notice in notices if notice["state"] != "open"}
    found.expect_none("incidents left open", (name for name in list(incidents)[:-1] if name not in ended))


def check_models(
    found: Findings, records: Sequence[Any], swaps: Iterable[Sequence[Mapping[str, Any]]]
) -> None:
    """``swaps`` holds each worker's log lines on the models that it served."""
    ranks, claims, stale = {}, [], 0
    for record in records:
        if record.key == b"owner":
            claims.append(record.offset + 1)
        elif record.key.startswith(b"model:") and record.value:
            _, manifest = msgspec.msgpack.decode(record.value)
            ranks[manifest["id"]] = manifest["epoch"], manifest["version"]
            stale += manifest["epoch"] < claims[-1]
    found.figures |= {
        "models published": len(ranks),
        "trainer takeovers": len(claims) - 1,
        "models written by a replaced trainer": stale,
    }
    steps = [step for lines in swaps for step in pairwise(ranks[line["source"]] for line in lines)]
    found.expect_none("swaps to an older model", ((a, b) for a, b in steps if b[0] < a[0] or b[1] < a[1]))


def _seconds(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
