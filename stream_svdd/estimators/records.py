"""A detector for raw records, with the worker's verdicts and the worker's model file."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from stream_svdd import model_file
from stream_svdd.detector import Detector
from stream_svdd.estimators.recipes import Preset, choose_recipe
from stream_svdd.estimators.values import plain_record, tabulate
from stream_svdd.features.table import Table
from stream_svdd.reasons import Reason, explain
from stream_svdd.training import Training, train


@dataclass(frozen=True, slots=True)
class Verdict:
    score: float
    """Higher is stranger, and 1 is the alert threshold."""
    p_value: float
    """The chance that a normal record scores at least as high."""
    outlier: bool
    reasons: list[Reason]
    """The fields that make an outlier strange, the largest share first. Empty for other records."""


class RecordDetector:
    """A fitted model that judges dicts as the worker judges events. Get one from ``fit`` or ``load``.

    >>> detector = RecordDetector.fit({"load": n * 7 % 11, "zone": "ab"[n % 2]} for n in range(200))
    >>> verdict = detector.verdict({"load": 90, "zone": "a"})
    >>> verdict.outlier, verdict.reasons[0].field
    (True, 'load')
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    @classmethod
    def fit(
        cls,
        records: Iterable[Mapping[str, Any]],
        *,
        model: str = Training.recipe.kind,
        preset: Preset = "default",
        false_alarm_rate: float = Training.false_alarm_rate,
        ignore: Collection[str] = (),
        seed: int = Training.seed,
    ) -> Self:
        """Learn from records in their order of arrival. They may hold outliers."""
        training = Training(recipe=choose_recipe(model, preset), false_alarm_rate=false_alarm_rate, seed=seed)
        table = Table.of_records(list(map(plain_record, records)))
        ignore = [ignore] if isinstance(ignore, str) else ignore
        table.require(ignore)
        return cls(train(table.without(ignore), training))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls(model_file.load(Path(path)))

    def save(self, path: str | Path) -> None:
        model_file.save(self._detector, Path(path))

    @property
    def fields(self) -> list[str]:
        """Those that the model reads."""
        return list(self._detector.encoder.names)

    @property
    def left_out(self) -> dict[str, str]:
        """Why each of the others is not used."""
        return dict(self._detector.left_out)

    def verdict(self, record: Mapping[str, Any]) -> Verdict:
        return self.verdicts([record])[0]

    def verdicts(self, records: Iterable[Mapping[str, Any]]) -> list[Verdict]:
        """One for each record, in order. Much faster than asking one by one."""
        detector = self._detector
        table = tabulate(records, detector.encoder.names)
        scored = detector.score(table)
        rows = np.flatnonzero(scored.outliers)
        reasons = dict(zip(rows.tolist(), explain(scored, rows), strict=True))
        pairs = zip(scored.scores.tolist(), scored.p_values().tolist(), strict=True)
        return [
            Verdict(score, p, row in reasons, reasons.get(row, [])) for row, (score, p) in enumerate(pairs)
        ]
