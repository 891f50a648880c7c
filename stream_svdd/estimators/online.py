"""The worker's learning loop as a River anomaly detector."""

from collections import deque
from collections.abc import Hashable, Iterator
from typing import Any

from river.base import AnomalyDetector

from stream_svdd.estimators.recipes import choose_recipe
from stream_svdd.estimators.values import plain_record, tabulate
from stream_svdd.features.table import Table
from stream_svdd.learning.policy import LEAST_WARMUP, Policy
from stream_svdd.local_loop import LocalLoop
from stream_svdd.training import Training

_BATCH = 100


class OnlineSVDD(AnomalyDetector):
    """Learns from a stream as the worker does: it refits on a window, and keeps bursts of outliers out.

    A higher score is stranger, and 1 is the alert threshold. Scores are 0 until the warm-up is over.
    Hand every record to ``learn_one``, outliers too.

    Parameters
    ----------
    model
        "elt", "lt" or "flow".
    false_alarm_rate
        The share of normal records that may score above 1.
    warmup
        How many records the first model is fitted on.
    retrain_events
        How many new records come between fits.
    seed
        The same seed and records give the same scores.

    Examples
    --------
    >>> detector = OnlineSVDD(warmup=200)
    >>> for n in range(200):
    ...     detector.learn_one({"load": n * 7 % 11})
    >>> detector.score_one({"load": 5}) < 1 < detector.score_one({"load": 90})
    True

    """

    def __init__(
        self,
        model: str = Training.recipe.kind,
        false_alarm_rate: float = Training.false_alarm_rate,
        warmup: int = Policy.warmup,
        retrain_events: int = Policy.retrain_events,
        seed: int = Training.seed,
    ) -> None:
        self.model = model
        self.false_alarm_rate = false_alarm_rate
        self.warmup = warmup
        self.retrain_events = retrain_events
        self.seed = seed
        self._loop = LocalLoop(
            Policy(warmup=warmup, retrain_events=retrain_events),
            Training(recipe=choose_recipe(model), false_alarm_rate=false_alarm_rate, seed=seed),
        )
        self._pending: list[dict[str, Any]] = []
        self._seen = 0

    def learn_one(self, x: dict[Hashable, Any]) -> None:
        self._pending.append(plain_record(x))
        self._seen += 1
        if self._seen % _BATCH == 0 or self._seen == self.warmup:
            table, self._pending = Table.of_records(self._pending), []
            # In River the order of a record's keys means nothing.
            deque(self._loop.feed(Table(dict(sorted(table.columns.items())), table.rows)), maxlen=0)

    def score_one(self, x: dict[Hashable, Any]) -> float:
        if (detector := self._loop.detector) is None:
            return 0.0
        return float(detector.score(tabulate([x], detector.encoder.names)).scores[0])

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"warmup": LEAST_WARMUP}
