"""The library's objects, as the settings describe them."""

from dataclasses import replace
from importlib.util import find_spec

from stream_svdd import model_file
from stream_svdd.detector import Detector
from stream_svdd.errors import UserError
from stream_svdd.features.roles import Roles
from stream_svdd.learning.policy import Policy
from stream_svdd.models import RECIPES
from stream_svdd.training import Training
from stream_svdd_topology.settings import Settings


def policy(settings: Settings) -> Policy:
    return Policy(
        warmup=settings.warmup,
        retrain_events=settings.retrain_events,
        retrain_interval_s=settings.retrain_interval,
        hold_events=settings.hold_events,
        retrain=settings.retrain,
    )


def training(settings: Settings) -> Training:
    if settings.model == "flow" and find_spec("torch") is None:
        raise UserError("training --model flow needs torch: install stream-svdd with its 'flow' extra")
    rate = settings.false_alarm_rate or Training.false_alarm_rate
    return Training(recipe=RECIPES[settings.model], false_alarm_rate=rate, seed=settings.seed)


def roles(settings: Settings) -> Roles:
    ignore = (*settings.ignore, *settings.private)
    return Roles(ignore=ignore, label=settings.label, entity=settings.entity, time=settings.time)


def at_set_rate(detector: Detector, settings: Settings) -> Detector:
    """A model keeps the false-alarm rate that it was trained for, unless one is set."""
    return replace(detector, false_alarm_rate=settings.false_alarm_rate or detector.false_alarm_rate)


def starting_model(settings: Settings) -> Detector | None:
    return at_set_rate(model_file.load(settings.model_file), settings) if settings.model_file else None
