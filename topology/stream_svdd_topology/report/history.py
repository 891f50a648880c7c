"""What the loop did: its incidents, and the gate's verdicts."""

import heapq
from collections import deque
from collections.abc import Iterable
from itertools import takewhile

from stream_svdd.learning.incidents import Incident
from stream_svdd.learning.learner import Verdict

_KEPT_INCIDENTS = 200
_KEPT_SETBACKS = 10


class History:
    def __init__(self) -> None:
        self.incidents: list[Incident] = []
        """Those with the most alerts, the largest first."""
        self.rows_in_incidents = self.alerts_in_incidents = 0
        self.setbacks: deque[Verdict] = deque(maxlen=_KEPT_SETBACKS)
        """The latest refusals and rollbacks."""
        self._last: Verdict | None = None

    def add_incidents(self, ended: Iterable[Incident]) -> None:
        """Each must come once, as it ended or as the file left it."""
        for incident in ended:
            self.rows_in_incidents += incident.events
            self.alerts_in_incidents += incident.alerts
            self.incidents.append(incident)
        self.incidents = heapq.nlargest(_KEPT_INCIDENTS, self.incidents, lambda incident: incident.alerts)

    def add_verdicts(self, latest: list[Verdict]) -> list[Verdict]:
        """Return those that are new."""
        new = list(takewhile(lambda verdict: verdict is not self._last, reversed(latest)))[::-1]
        self._last = latest[-1] if latest else None
        self.setbacks.extend(verdict for verdict in new if verdict.outcome != "passed")
        return new
