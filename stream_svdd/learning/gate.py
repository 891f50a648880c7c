"""The checks that a candidate passes before it serves. None needs a label."""

import numpy as np

from stream_svdd.detector import Detector
from stream_svdd.features.table import Table

_SURE_SCORE = 2.0
_LEAST_SURE = 20


def unsound(
    candidate: Detector, held_back: Table, screened_share: float, rng: np.random.Generator
) -> str | None:
    """Name what is wrong with a candidate, judged on rows that it has never seen."""
    scored = candidate.score(held_back)
    if not np.isfinite(scored.scores).all():
        return "its scores are not finite"
    directions = rng.normal(size=(200, scored.points.shape[1]))
    radius = 1000 + 10 * np.median(np.linalg.norm(scored.points, axis=1))
    probes = (radius * directions / np.linalg.norm(directions, axis=1, keepdims=True)).astype(np.float32)
    if not np.mean(candidate.model.distance(probes) > candidate.threshold) > 0.9:
        return "it has collapsed: points far from all traffic pass as normal"
    allowed = (3 * candidate.false_alarm_rate + screened_share) * held_back.rows
    alerts = int(scored.outliers.sum())
    if alerts > allowed + 4 * np.sqrt(allowed) + 3:
        return f"it is over budget: it flags {alerts} of {held_back.rows} held-back events"
    return None


def forgetful(candidate: Detector, serving: Detector, recent: Table) -> str | None:
    """Say so if a candidate has learned the outliers that the serving model is sure of."""
    sure = recent.take(serving.score(recent).scores > _SURE_SCORE)
    flagged = int(candidate.score(sure).outliers.sum())
    if sure.rows >= _LEAST_SURE and flagged < 0.7 * sure.rows:
        return f"it flags only {flagged} of {sure.rows} outliers that the serving model is sure of"
    return None
