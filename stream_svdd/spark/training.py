"""``stream_svdd.training`` for a data frame: the same steps, each as a pass over all the rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame

from stream_svdd.arrays import Ints
from stream_svdd.calibration import Calibration
from stream_svdd.detector import Detector
from stream_svdd.errors import UserError
from stream_svdd.learning.policy import Policy
from stream_svdd.models import ELTRecipe
from stream_svdd.models.elt import ELTModel
from stream_svdd.spark import blocks, distributions
from stream_svdd.spark.census import Census, Split, census
from stream_svdd.spark.passes import Batches, Summary, fold
from stream_svdd.spark.source import Source
from stream_svdd.spark.spheres import fit_spheres
from stream_svdd.spark.survey import Survey, survey
from stream_svdd.training import Training, wander_margin

LEAST_ROWS = 100
_FITTED, _JUDGED = 1, 2  # the bits of a row's uses


def train(
    frame: DataFrame,
    training: Training,
    hold_events: int = Policy.hold_events,
    say: Callable[[str], None] = lambda _: None,
) -> tuple[Detector, int]:
    """Also return how many rows there were. ``say`` is told of each step."""
    source = Source.of(frame, training.roles, hold_events)
    if (rows := source.rows) < LEAST_ROWS:
        raise UserError(f"training on Spark needs at least {LEAST_ROWS} rows, and got {rows}")
    say(f"choosing the fields of {rows:,} rows")
    found = survey(source, training)
    source = source.narrowed(found.fields)
    detector = _fit(source, found, training, say)
    if found.own_fields:
        say("starting again, relative to each entity")
        source = source.by_entity(found.floors)
        own = _fit(source, survey(source, training, found), training, say)
        detector = replace(
            detector, by_entity=own, floors=found.floors, usual_alert_share=own.usual_alert_share
        )
    return replace(detector, time=training.roles.time, entity=training.roles.entity), rows


def _fit(source: Source, found: Survey, training: Training, say: Callable[[str], None]) -> Detector:
    recipe, split = training.recipe, Split(source.reader, found, training.seed)
    assert isinstance(recipe, ELTRecipe)
    say("measuring the fields")
    counted = census(source, split, training, recipe)
    points = source.frame.mapInArrow(partial(_encode, split, counted), "uses long, cells binary")
    points = points.persist(StorageLevel.DISK_ONLY)
    try:
        say("clustering, and fitting the spheres")
        fitted = points.where(points.uses.bitwiseAND(_FITTED) > 0)
        model = fit_spheres(fitted, counted.outline, counted.outlined_rows, recipe, training.seed)
        say("calibrating")
        calibrate = partial(_calibrate, wander_margin(counted.encoder), training.false_alarm_rate)
        calibration, usual = fold(points, partial(_count_distances, model), calibrate)
    finally:
        points.unpersist()
    return Detector(
        encoder=counted.encoder,
        prototypes=counted.prototypes,
        model=model,
        calibration=calibration,
        false_alarm_rate=training.false_alarm_rate,
        usual_alert_share=usual,
        trained_rows=counted.admitted_rows,
        left_out=found.fields.left_out,
    )


def _encode(split: Split, counted: Census, batches: Batches) -> Batches:
    for table, _, _, fitted, judged in split.tables(batches):
        uses = _FITTED * fitted + _JUDGED * judged
        order = uses.argsort(kind="stable")
        keys, cells = blocks.pack(counted.encode(table)[order], uses[order])
        yield pa.record_batch({"uses": keys, "cells": cells})


def _count_distances(model: ELTModel, batches: Batches) -> Iterator[Summary]:
    """Two histograms: of the rows to calibrate on, and of the others."""
    for batch in batches:
        judged = batch["uses"].to_numpy() & _JUDGED > 0
        parts = (blocks.unpack(batch["cells"].filter(m), model.centres.shape[1]) for m in (judged, ~judged))
        yield tuple(distributions.histogram(model.distance(points)) for points in parts)


def _calibrate(margin: float, rate: float, judged: Ints, others: Ints) -> tuple[Calibration, float]:
    """Also return the share of all rows that alert."""
    calibration, everything = distributions.calibration(judged, margin), judged + others
    alerts = everything[calibration.threshold(rate) < distributions.DISTANCES].sum()
    return calibration, float(alerts / everything.sum())
