"""HELT-SVDD: ELT-SVDD, fitted on Apache Spark over all of a data frame's rows. See docs/spark.md."""

from collections.abc import Collection
from importlib.util import find_spec
from typing import TYPE_CHECKING

from stream_svdd.errors import UserError
from stream_svdd.estimators.records import RecordDetector
from stream_svdd.features.roles import Roles
from stream_svdd.training import Training

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

if find_spec("pyspark") is None:
    raise UserError("HELT-SVDD needs pyspark: install stream-svdd with its 'spark' extra")

__all__ = ["fit"]


def fit(
    frame: "DataFrame",
    *,
    false_alarm_rate: float = Training.false_alarm_rate,
    ignore: Collection[str] = (),
    entity: str | None = None,
    time: str | None = None,
    all_normal: bool = False,
    seed: int = Training.seed,
) -> RecordDetector:
    """Learn from a Spark data frame, which may hold outliers. Its session is left as it was."""
    from stream_svdd.spark.training import train

    roles = Roles(ignore=[ignore] if isinstance(ignore, str) else ignore, entity=entity, time=time)
    training = Training(false_alarm_rate=false_alarm_rate, seed=seed, all_normal=all_normal, roles=roles)
    return RecordDetector(train(frame, training)[0])
