"""What other false-alarm rates would have flagged, by the same models."""

import numpy as np

from stream_svdd.verdicts import Verdicts

_RATES = (0.01, 0.003, 0.001, 0.0003, 0.0001, 0.00001)


class Budgets:
    def __init__(self, chosen: float) -> None:
        self._chosen, self._rates = chosen, sorted({*_RATES, chosen}, reverse=True)
        self._alerts, self._hits = np.zeros((2, len(self._rates)), np.int64)
        self._outliers = 0

    def add(self, verdicts: Verdicts) -> None:
        scores, labels = verdicts.scores, verdicts.labels
        p_values = np.where(scores == 1, 1, verdicts.p_values)  # a muted row stays muted at any rate
        for index, rate in enumerate(self._rates):
            alerts = scores > 1 if rate == self._chosen else p_values < rate
            self._alerts[index] += np.count_nonzero(alerts)
            if labels is not None:
                self._hits[index] += np.count_nonzero(alerts & labels)
        self._outliers += 0 if labels is None else int(labels.sum())

    def data(self) -> list[dict[str, object]]:
        return [
            {
                "rate": rate,
                "alerts": alerts,
                "precision": hits / alerts if alerts and self._outliers else None,
                "recall": hits / self._outliers if self._outliers else None,
            }
            for rate, alerts, hits in zip(
                self._rates, self._alerts.tolist(), self._hits.tolist(), strict=True
            )
        ]
