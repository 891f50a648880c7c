"""The alerts most worth a look: the strongest, without near copies of each other."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from stream_svdd.features.table import Table
from stream_svdd.learning.incidents import Incident
from stream_svdd.reasons import Reason, explain
from stream_svdd.verdicts import Verdicts

_SHOWN = 20
_KEPT_RUNS = 1000
_MOST_FROM_AN_INCIDENT = 3
_RUN_GAP_ROWS = 200

Kind = tuple[str | None, bool]
"""The first reason's field, and whether its value is above the one expected."""
Describe = Callable[[int, Table, list[Reason]], dict[str, object]]
"""From an alert's place among some verdicts, its event and its reasons, to what the page shows of it."""


@dataclass(eq=False)
class Run:
    """Alerts of one kind, each soon after the last. The strongest stands for them all."""

    kind: Kind
    last: int = 0
    alerts: int = 0
    row: int = 0
    score: float = 0
    shown: dict[str, object] = field(default_factory=dict)


class Highlights:
    def __init__(self) -> None:
        self.led: Counter[str] = Counter()
        """How many alerts had each field as their first reason."""
        self._runs: defaultdict[Kind, list[Run]] = defaultdict(list)
        """The strongest of each kind, and then its latest."""

    def add(self, verdicts: Verdicts, describe: Describe) -> None:
        peaks: dict[Run, tuple[Table, int, list[Reason]]] = {}
        rows = np.flatnonzero(verdicts.scores > 1)
        alerts = zip((verdicts.first + rows).tolist(), verdicts.scores[rows].tolist(), strict=True)
        for (row, score), (events, index, reasons) in zip(alerts, _explained(verdicts), strict=True):
            kind = _kind(reasons)
            runs = self._runs[kind]
            if not runs or row - runs[-1].last > _RUN_GAP_ROWS:
                room = min(_SHOWN, 1 + _KEPT_RUNS // len(self._runs))
                runs[:] = [*heapq.nlargest(room, runs, lambda run: run.score), Run(kind)]
            run = runs[-1]
            run.last, run.alerts = row, run.alerts + 1
            if score > run.score:
                run.row, run.score, peaks[run] = row, score, (events, index, reasons)
            if reasons:
                self.led[reasons[0].field] += 1
        for run, (events, index, reasons) in peaks.items():
            run.shown = describe(run.row - verdicts.first, events.take(slice(index, index + 1)), reasons)

    def data(self, incidents: list[Incident]) -> list[dict[str, object]]:
        """Pick by score, discounted for each earlier pick with the same field, or from the same stretch."""
        left = [run for runs in self._runs.values() for run in runs]
        within = {run: _incident_at(run.row, incidents) for run in left}
        picked: list[Run] = []
        repeats = dict.fromkeys(left, 0)
        while left and len(picked) < _SHOWN:
            picked.append(best := max(left, key=lambda run: (run.score - 1) / (1 + repeats[run])))
            left.remove(best)
            for run in left:
                repeats[run] += (run.kind[0] == best.kind[0]) + (abs(run.row - best.row) <= _RUN_GAP_ROWS)
            if incident := within[best]:
                full = sum(within[run] == incident for run in picked) >= _MOST_FROM_AN_INCIDENT
                for run in left:
                    best.alerts += run.alerts * (within[run] == incident and run.kind == best.kind)
                left = [r for r in left if within[r] != incident or not (full or r.kind == best.kind)]
        return [
            {"row": run.row + 1, "score": run.score, "alike": run.alerts - 1, "incident": bool(within[run])}
            | run.shown
            for run in sorted(picked, key=lambda run: -run.score)
        ]


def _explained(verdicts: Verdicts) -> Iterator[tuple[Table, int, list[Reason]]]:
    """Each alert's event, as a table and a row of it, and its reasons.

    Explaining costs far more by the call than by the row, so each model's alerts are gathered first.
    """
    alerting = (piece for piece in verdicts.pieces if piece.outliers.any())
    for _, same_model in groupby(alerting, lambda piece: piece.detector.version):
        pieces = list(same_model)
        events = Table.concat([piece.table.take(piece.outliers) for piece in pieces])
        for index, reasons in enumerate(explain(pieces[0].detector.score(events), np.arange(events.rows))):
            yield events, index, reasons


def _kind(reasons: list[Reason]) -> Kind:
    if not reasons:
        return None, False
    value, expected = reasons[0].value, reasons[0].expected
    return reasons[0].field, isinstance(value, int | float) and isinstance(
        expected, float
    ) and value > expected


def _incident_at(row: int, incidents: list[Incident]) -> str | None:
    return next((i.id for i in incidents if i.spans[0].first <= row <= i.spans[0].last), None)
