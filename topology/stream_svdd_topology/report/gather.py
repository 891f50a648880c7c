"""Watches a backtest, and gives the page its data."""

from collections.abc import Mapping
from functools import partial
from itertools import islice

import numpy as np

from stream_svdd.arrays import Floats
from stream_svdd.batch import FileBatch
from stream_svdd.detector import Scored
from stream_svdd.evaluation import Evaluator
from stream_svdd.features.derived import is_derived
from stream_svdd.features.table import Table, is_within
from stream_svdd.learning.incidents import Incident
from stream_svdd.local_loop import LocalLoop
from stream_svdd.reasons import Reason
from stream_svdd.verdicts import Verdicts
from stream_svdd_topology.report.budgets import Budgets
from stream_svdd_topology.report.fields import describe_fields
from stream_svdd_topology.report.highlights import Highlights
from stream_svdd_topology.report.history import History
from stream_svdd_topology.report.text import short, shown
from stream_svdd_topology.report.timeline import Timeline
from stream_svdd_topology.settings import Settings

_MOST_EVENT_FIELDS = 40
_CURVE_POINTS = 400


class Report:
    def __init__(self, settings: Settings, loop: LocalLoop, rate: float) -> None:
        self._settings, self._loop, self._rate = settings, loop, rate
        self._timeline, self._budgets = Timeline(), Budgets(rate)
        self._highlights, self._history = Highlights(), History()
        self._by_time = bool(loop.pipeline.roles.time)
        self._place = 0.0
        self._last: Scored | None = None

    def add(self, verdicts: Verdicts, changes: list[Incident]) -> None:
        """``changes`` are the incidents that opened or ended since the last call."""
        places, rows = self._places(verdicts), len(verdicts.scores)
        swaps, refusals = np.zeros((2, rows))
        for verdict in self._history.add_verdicts(self._loop.learner.memory.verdicts):
            counts = refusals if verdict.outcome == "refused" else swaps
            if verdict.events:  # the warm-up's fits come before any row
                counts[min(max(verdict.events - verdicts.first, 0), rows - 1)] += 1
        self._history.add_incidents(incident for incident in changes if incident.state != "open")
        self._timeline.add(
            places,
            verdicts.scores,
            labelled=np.zeros(rows) if verdicts.labels is None else verdicts.labels.astype(np.float64),
            version=verdicts.versions.astype(np.float64),
            swaps=swaps,
            refusals=refusals,
        )
        self._budgets.add(verdicts)
        self._highlights.add(verdicts, partial(self._describe, verdicts, places))
        self._last = verdicts.pieces[-1]

    def finish(
        self, name: str, facts: Mapping[str, object], evaluator: Evaluator | None
    ) -> dict[str, object]:
        assert self._last
        history, roles, settings = self._history, self._loop.pipeline.roles, self._settings
        history.add_incidents(filter(None, [self._loop.learner.memory.watch.open]))
        return {
            "file": short(name),
            "model": self._last.detector.model.kind,
            "rate": self._rate,
            "warmup": 0 if settings.model_file else settings.warmup,
            "by_time": self._by_time,
            "by_entity": bool(roles.entity),
            "labelled": bool(roles.label),
            **facts,
            "rows_in_incidents": history.rows_in_incidents,
            "alerts_in_incidents": history.alerts_in_incidents,
            "largest_incidents": [self._span(incident) for incident in history.incidents],
            "setbacks": [{"outcome": v.outcome, "row": v.events, "why": v.reason} for v in history.setbacks],
            "timeline": self._timeline.data(),
            "budgets": self._budgets.data(),
            "alerts": self._highlights.data(history.incidents),
            "fields": describe_fields(self._last, roles, settings.private, self._highlights.led),
            "curve": _thinned(*evaluator.curve()) if evaluator and facts["episodes"] else None,
        }

    def _places(self, verdicts: Verdicts) -> Floats:
        """Each row's time, or else its number."""
        rows, roles = np.arange(len(verdicts.scores)), self._loop.pipeline.roles
        if self._by_time and roles.time:
            table = Table({roles.time: verdicts.column(roles.time)}, len(rows))
            times_ms = FileBatch(table, roles, 0).times_ms(rows)
            # A --model-file may ask for a time that this file does not have.
            self._by_time = verdicts.first > 0 or not np.isnan(times_ms[0])
            if self._by_time:
                times_ms = np.nan_to_num(times_ms, nan=self._place)
                self._place = times_ms[-1]
                return times_ms
        return (verdicts.first + 1 + rows).astype(np.float64)

    def _describe(
        self, verdicts: Verdicts, places: Floats, index: int, event: Table, reasons: list[Reason]
    ) -> dict[str, object]:
        roles, private = self._loop.pipeline.roles, self._settings.private
        names = [name for name in event.columns if not is_derived(name) and not is_within(name, private)]
        cells = ((short(name), shown(event.columns[name].item())) for name in names)
        return {
            "place": places[index],
            "p_value": verdicts.p_values[index],
            "version": int(verdicts.versions[index]),
            "entity": shown(roles.entities(event)[0]),
            "label": bool(verdicts.labels[index])
            if verdicts.labels is not None and roles.label in names
            else None,
            "reasons": [
                {
                    "field": short(r.field),
                    "value": shown(r.value),
                    "expected": shown(r.expected),
                    "share": r.share,
                }
                for r in reasons
            ],
            "event": list(islice(cells, _MOST_EVENT_FIELDS)),
            "more_fields": max(len(names) - _MOST_EVENT_FIELDS, 0),
        }

    def _span(self, incident: Incident) -> dict[str, object]:
        span = incident.spans[0]  # a file is one partition
        ends = (span.start_ms, span.end_ms) if self._by_time else (span.first + 1, span.last + 1)
        start, end = sorted(ends) if np.isfinite(ends).all() else (None, None)
        return {"from": start, "to": end, "rows": span.events, "alerts": span.alerts, "state": incident.state}


def _thinned(recall: Floats, precision: Floats) -> dict[str, list[float]]:
    """The precision with which each of some evenly spread recalls is first reached."""
    levels = np.linspace(0, 1, _CURVE_POINTS + 1)
    reached = np.searchsorted(recall, np.maximum(levels, 1e-12))
    return {"recall": levels.round(4).tolist(), "precision": precision[reached].round(4).tolist()}
